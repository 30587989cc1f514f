package store_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
	miniogo "github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/base/store/awss3"
	"github.com/lakefeed/lakefeed/internal/base/store/bucket"
	"github.com/lakefeed/lakefeed/internal/base/store/dir"
	"github.com/lakefeed/lakefeed/internal/base/store/minio"
	"github.com/lakefeed/lakefeed/internal/base/store/storetest"
	"github.com/lakefeed/lakefeed/internal/testenv"
)

func TestDirectory(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return dir.New(t.TempDir()+"/new/lake", "tmp/") })
	storetest.PublishKeepsTarget(t, dir.New(t.TempDir(), "tmp/"))
}

// Stores that share only the folder stand for separate processes.
func TestDirectorySwapsTakeTheLock(t *testing.T) {
	root := t.TempDir()
	storetest.SwapRace(t, dir.New(root, "tmp/"), dir.New(root, "tmp/"), dir.New(root, "tmp/"), dir.New(root, "tmp/"))

	s := dir.New(root, "tmp/")
	other := flock.New(root + "/tmp.lock")
	if err := errors.Join(s.Put(t.Context(), "hint", nil), other.Lock(), s.Sweep(t.Context(), "tmp/")); err != nil {
		t.Fatal(err)
	}
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := s.Swap(impatient, "hint", nil, []byte("1")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while another has the lock, Swap returns %v", err)
	}
	if err := errors.Join(other.Unlock(), s.Swap(t.Context(), "hint", nil, []byte("1"))); err != nil {
		t.Error(err)
	}
}

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return storetest.Memory() })
	storetest.PublishKeepsTarget(t, storetest.Memory())
}

// stall is how long a connection may be silent in these tests.
const stall = 3 * time.Second

const lakePrefix = "some/lake/"

func openBucket(t *testing.T, client, endpoint, name string) store.Store {
	t.Helper()
	config := bucket.Config{Bucket: name, Prefix: lakePrefix, Region: "us-east-1", Credentials: func(context.Context) (bucket.Credentials, error) {
		return bucket.Credentials{AccessKey: testenv.AccessKey, SecretKey: testenv.SecretKey}, nil
	}}
	config.Endpoint, _ = url.Parse(endpoint)
	config.Transport, _ = bucket.NewTransport("", stall)
	if client == "aws" {
		return bucket.New(awss3.New(config), config)
	}
	c, err := minio.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return bucket.New(c, config)
}

func TestBucket(t *testing.T) {
	server := testenv.MinIO(t)
	for _, client := range []string{"aws", "minio"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			t.Run("plain", func(t *testing.T) {
				storetest.Run(t, func(t *testing.T) store.Store {
					return store.Retry(openBucket(t, client, server.Endpoint(), server.Bucket(t)), time.Minute)
				})
			})
			t.Run("odd answers", func(t *testing.T) { oddAnswers(t, server, client) })
			t.Run("passing answers", func(t *testing.T) { passingAnswers(t, server, client) })
			t.Run("refused HEAD", func(t *testing.T) { refusedHead(t, server, client) })
			t.Run("deleting many", func(t *testing.T) { deleteMany(t, server, client) })
			t.Run("conditional copy", func(t *testing.T) { conditionalCopy(t, server, client) })
			t.Run("listing pages", func(t *testing.T) { listingPages(t, server, client) })
			t.Run("missing conditions", func(t *testing.T) { missingConditions(t, server, client) })
			t.Run("abandoned upload, swept", func(t *testing.T) { abandonedUpload(t, server, client, store.Store.Sweep, "stage/") })
			t.Run("abandoned upload, deleted", func(t *testing.T) { abandonedUpload(t, server, client, store.Store.Delete, "stage/1.upload") })
		})
	}
}

// oddAnswers runs the suite against a store that is strict about the request's form, and fails in every way in turn.
func oddAnswers(t *testing.T, server *testenv.S3, client string) {
	faults := []func(http.ResponseWriter, *http.Request, http.Handler){
		func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { testenv.Refuse(w, 503, "SlowDown") },
		func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			testenv.Refuse(w, 409, "ConditionalRequestConflict")
		},
		func(_ http.ResponseWriter, r *http.Request, forward http.Handler) { // The reply is lost.
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		},
		func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			testenv.Refuse(w, 429, "TooManyRequests")
		},
		func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			http.Error(w, "<html>Bad Gateway", http.StatusBadGateway)
		},
	}
	var mu sync.Mutex
	requests := 0
	seen := map[string]int{}
	shortParts := map[string]string{}
	endpoint := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		query := r.URL.Query()
		kind := r.Method
		if r.Header.Get("X-Amz-Copy-Source") != "" {
			kind = "copy"
		} else if query.Has("uploadId") || query.Has("uploads") {
			kind += fmt.Sprint(" upload ", query.Has("uploadId"))
		}
		mu.Lock()
		seen[kind]++
		turn := seen[kind]
		n := requests
		requests++
		if query.Has("partNumber") && r.ContentLength != 8<<20 {
			shortParts[query.Get("partNumber")] = r.URL.Path
		}
		mu.Unlock()
		switch {
		case r.Header.Get("X-Amz-Trailer") != "" || strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING"):
			testenv.Refuse(w, 400, "InvalidArgument")
		case kind == "copy" && turn%2 == 1, kind == "POST upload true" && turn == 1:
			testenv.Refuse(w, 200, "InternalError")
		case kind == "GET" && turn == 2:
			<-r.Context().Done() // It stalls until the client gives up.
		case kind == "PUT upload true" && turn == 2:
			faults[3](w, r, forward)
		case n%4 == 0 && !strings.Contains(kind, "upload"):
			faults[n/4%len(faults)](w, r, forward)
		default:
			forward.ServeHTTP(w, r)
		}
	})
	storetest.Run(t, func(t *testing.T) store.Store {
		return store.Retry(openBucket(t, client, endpoint, server.Bucket(t)), 2*time.Minute)
	})
	if len(shortParts) != 1 || shortParts["3"] == "" {
		t.Errorf("only the last of three parts may have another size: %v", shortParts)
	}
}

func listingPages(t *testing.T, server *testenv.S3, client string) {
	const objects = 1003
	s := store.Retry(openBucket(t, client, server.Endpoint(), server.Bucket(t)), time.Minute)
	var group errgroup.Group
	group.SetLimit(16)
	for i := range objects {
		group.Go(func() error { return s.Put(t.Context(), fmt.Sprintf("many/%04d", i), nil) })
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if listed, err := s.List(t.Context(), "many/"); err != nil || len(listed) != objects || listed[objects-1].Key != "many/1002" {
		t.Errorf("listed %d objects, %v", len(listed), err)
	}
}

// missingConditions probes servers that refuse a conditional header, or that write whatever it says.
func missingConditions(t *testing.T, server *testenv.S3, client string) {
	for _, header := range []string{"If-None-Match", "If-Match"} {
		for status, verb := range map[int]string{http.StatusOK: "ignores", http.StatusNotImplemented: "refuses"} {
			endpoint := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
				switch {
				case r.Header.Get(header) == "":
					forward.ServeHTTP(w, r)
				case status == http.StatusOK:
					forward.ServeHTTP(httptest.NewRecorder(), r)
				default:
					testenv.Refuse(w, status, "NotImplemented")
				}
			})
			s := store.Retry(openBucket(t, client, endpoint, server.Bucket(t)), time.Minute)
			err := store.TrySwap(t.Context(), s, "scratch/")
			if !errors.Is(err, store.ErrNoCondition) || !strings.Contains(err.Error(), verb+" "+header) {
				t.Errorf("a server that %s %s gives %v", verb, header, err)
			}
			if left, err := s.List(t.Context(), ""); len(left) != 0 || err != nil {
				t.Errorf("the probe has left %v, %v", left, err)
			}
		}
	}
}

// abandonedUpload has a writer die after its parts, and the next one remove the target.
func abandonedUpload(t *testing.T, server *testenv.S3, client string, remove func(store.Store, context.Context, string) error, target string) {
	name := server.Bucket(t)
	dying := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Method != http.MethodPut && (r.Method != http.MethodPost || !r.URL.Query().Has("uploads")) {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	})
	if err := openBucket(t, client, dying, name).Put(t.Context(), "stage/1", [][]byte{make([]byte, 17<<20)}); err == nil {
		t.Fatal("the upload was completed")
	}
	uploads := func() int {
		result, err := miniogo.Core{Client: server.Client}.ListMultipartUploads(t.Context(), name, "some/lake/stage/1", "", "", "", 10)
		if err != nil {
			t.Fatal(err)
		}
		return len(result.Uploads)
	}
	before := uploads()
	s := store.Retry(openBucket(t, client, server.Endpoint(), name), time.Minute)
	if err := remove(s, t.Context(), target); err != nil {
		t.Fatal(err)
	}
	if left, err := s.List(t.Context(), ""); before != 1 || uploads() != 0 || len(left) != 0 || err != nil {
		t.Errorf("%d uploads before and %d after, objects %v, %v", before, uploads(), left, err)
	}
}

// down is a store that fails until a time.
type down struct {
	store.Store
	until time.Time
	err   error
	calls int
}

func (d *down) Sync(context.Context) error {
	d.calls++
	if time.Now().Before(d.until) {
		return d.err
	}
	return nil
}

func TestRetry(t *testing.T) {
	// A day's outage logs thousands of warnings.
	defer slog.SetLogLoggerLevel(slog.SetLogLoggerLevel(slog.LevelError))
	passing := store.TransientError{Err: errors.New("connection refused")}
	for name, c := range map[string]struct {
		err                   error
		patience              time.Duration
		succeeds              bool
		leastCalls, mostCalls int
	}{
		"a follower outlives a day's outage": {passing, store.Forever, true, 8640, 2 * 8640},
		"anyone else gives up":               {passing, time.Minute, false, 10, 25},
		"a refusal is not repeated":          {errors.New("access denied"), store.Forever, false, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				inner := &down{until: time.Now().Add(24 * time.Hour), err: c.err}
				s := store.Retry(inner, c.patience)
				err := s.Sync(t.Context())
				if (err == nil) != c.succeeds || inner.calls < c.leastCalls || inner.calls > c.mostCalls || s.Outage() != 0 {
					t.Errorf("%d calls, outage %s, error %v", inner.calls, s.Outage(), err)
				}
			})
		})
	}
}
