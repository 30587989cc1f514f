package store_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/base/store/storetest"
	"github.com/lakefeed/lakefeed/internal/testenv"
)

// The tests in this file put a proxy before MinIO, which gives the answers that other stores document.

type requestKind func(*http.Request) bool

func isCopy(r *http.Request) bool { return r.Header.Get("X-Amz-Copy-Source") != "" }
func isHead(r *http.Request) bool { return r.Method == http.MethodHead }
func isList(r *http.Request) bool { return r.URL.Query().Has("list-type") }
func isBegin(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Query().Has("uploads")
}
func isComplete(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
}

func isConditionalCopy(r *http.Request) bool {
	return isCopy(r) && r.Header.Get("If-None-Match") == "*"
}

type answer func(http.ResponseWriter)

func okWith(body string) answer {
	return func(w http.ResponseWriter) {
		w.Header().Set("ETag", `"a header proves nothing"`)
		_, _ = io.WriteString(w, body)
	}
}

func refusal(status int, code string) answer {
	return func(w http.ResponseWriter) { testenv.Refuse(w, status, code) }
}

// answering returns a store whose first requests of a kind get the answers, one each, and do not reach the server.
// The test fails unless all answers are used.
func answering(t *testing.T, server *testenv.S3, client string, kind requestKind, answers ...answer) store.Store {
	var seen atomic.Int64
	endpoint := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if kind(r) {
			turn := int(seen.Add(1))
			if turn <= len(answers) {
				answers[turn-1](w)
				return
			}
		}
		forward.ServeHTTP(w, r)
	})
	t.Cleanup(func() {
		if int(seen.Load()) < len(answers) {
			t.Errorf("only %d of %d answers were asked for", seen.Load(), len(answers))
		}
	})
	return store.Retry(openBucket(t, client, endpoint, server.Bucket(t)), time.Minute)
}

// deliver takes content the way of a data file, and makes sure that it arrives.
func deliver(t *testing.T, s store.Store, key string, content []byte) {
	t.Helper()
	ctx := t.Context()
	putErr := s.Put(ctx, "stage/1", [][]byte{content})
	publishErr := s.Publish(ctx, "stage/1", key)
	deleteErr := s.Delete(ctx, "stage/1")
	size, sizeErr := s.Size(ctx, key)
	listed, listErr := s.List(ctx, key)
	got, getErr := s.Get(ctx, key, 0, -1)
	if err := errors.Join(putErr, publishErr, deleteErr, sizeErr, listErr, getErr); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, content) || size != int64(len(content)) || len(listed) != 1 {
		t.Errorf("%d of %d bytes have arrived, the size is %d, and the listing is %v", len(got), len(content), size, listed)
	}
}

const xmlHeader = `<?xml version="1.0" encoding="UTF-8"?>` + "\n"

func passingAnswers(t *testing.T, server *testenv.S3, client string) {
	small := []byte("rows")
	large := make([]byte, 17<<20)
	for name, c := range map[string]struct {
		kind    requestKind
		content []byte
		answers []answer
	}{
		"copy without a result": {isCopy, small, []answer{
			okWith(""), okWith("  \n "), okWith(xmlHeader), okWith("<CopyObjectResult><ET"), okWith("<CopyObjectResult/>"), okWith("<html>OK</html>"),
		}},
		"completion without a result": {isComplete, large, []answer{
			okWith(""), okWith(xmlHeader), okWith("<CompleteMultipartUploadResult><Bucket>b</Bucket></CompleteMultipartUploadResult>"),
		}},
		"upload without an id":     {isBegin, large, []answer{okWith(""), okWith("<InitiateMultipartUploadResult/>")}},
		"listing without a result": {isList, small, []answer{okWith(""), okWith(xmlHeader), okWith("<ListBucketResult><Name>b</Name><Cont")}},
		"throttling": {isCopy, small, []answer{
			refusal(400, "ThrottlingException"), refusal(400, "KMS.ThrottlingException"), refusal(403, "RequestThrottled"), refusal(400, "RequestLimitExceeded"),
		}},
		"expired token on a HEAD":           {isHead, small, []answer{refusal(400, "ExpiredToken"), refusal(403, "ExpiredToken")}},
		"the same for an object of 0 bytes": {isHead, nil, []answer{refusal(400, "ExpiredToken")}},
	} {
		t.Run(name, func(t *testing.T) {
			deliver(t, answering(t, server, client, c.kind, c.answers...), "final", c.content)
		})
	}
}

// refusedHead has a token stay expired for a while, and a denial stay for good.
func refusedHead(t *testing.T, server *testenv.S3, client string) {
	anyRequest := func(*http.Request) bool { return true }
	expired := refusal(400, "ExpiredToken")
	_, err := answering(t, server, client, anyRequest, expired, expired, expired, expired).Size(t.Context(), "absent")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after the token was renewed: %v", err)
	}
	denied := refusal(403, "AccessDenied")
	_, err = answering(t, server, client, anyRequest, denied, denied).Size(t.Context(), "absent")
	if err == nil || !strings.Contains(err.Error(), "403 AccessDenied") {
		t.Errorf("a denial gives %v", err)
	}
}

func conditionalCopy(t *testing.T, server *testenv.S3, client string) {
	t.Run("honoured", func(t *testing.T) {
		name := server.Bucket(t)
		direct := openBucket(t, client, server.Endpoint(), name)
		endpoint := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if isConditionalCopy(r) {
				key := r.URL.Path[len("/"+name+"/"+lakePrefix):]
				if exists, _ := store.Exists(r.Context(), direct, key); exists {
					testenv.Refuse(w, 412, "PreconditionFailed")
					return
				}
			}
			forward.ServeHTTP(w, r)
		})
		s := openBucket(t, client, endpoint, name)
		deliver(t, s, "final", []byte("rows"))
		storetest.PublishKeepsTarget(t, s)
	})
	// A store may reject the header, or test the source with it. Copies must then go on without it.
	for _, status := range []int{http.StatusNotImplemented, http.StatusPreconditionFailed, http.StatusNotModified} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			var refused atomic.Int64
			endpoint := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
				if isConditionalCopy(r) {
					refused.Add(1)
					testenv.Refuse(w, status, "Refused")
					return
				}
				forward.ServeHTTP(w, r)
			})
			s := openBucket(t, client, endpoint, server.Bucket(t))
			deliver(t, s, "first", []byte("rows"))
			deliver(t, s, "second", []byte("more rows"))
			if refused.Load() != 1 {
				t.Errorf("%d copies had the condition, want only the first", refused.Load())
			}
		})
	}
}

func isDeleteMany(r *http.Request) bool { return r.URL.Query().Has("delete") }

// deleteMany has objects go in one request, and one by one if the reply does not confirm each.
func deleteMany(t *testing.T, server *testenv.S3, client string) {
	const onlyFirst = "<DeleteResult><Deleted><Key>" + lakePrefix + "a</Key></Deleted>"
	for name, reply := range map[string]answer{
		"understood":      nil,
		"not understood":  refusal(501, "NotImplemented"),
		"ignored":         okWith(""),
		"cut short":       okWith(onlyFirst),
		"refused in part": okWith(onlyFirst + "<Error><Key>" + lakePrefix + "b</Key><Code>InvalidArgument</Code></Error></DeleteResult>"),
	} {
		t.Run(name, func(t *testing.T) {
			var singles atomic.Int64
			endpoint := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
				switch {
				case r.Method == http.MethodDelete:
					singles.Add(1)
				case isDeleteMany(r) && r.Header.Get("Content-MD5") == "":
					t.Error("the request lacks Content-MD5")
				case isDeleteMany(r) && reply != nil:
					reply(w)
					return
				}
				forward.ServeHTTP(w, r)
			})
			s := store.Retry(openBucket(t, client, endpoint, server.Bucket(t)), time.Minute)
			keys := []string{"a", "b", "größe/<&> +%'"}
			putErr := store.PutAll(t.Context(), s, keys, []byte("rows"))
			deleteErr := store.DeleteAll(t.Context(), s, keys)
			left, listErr := s.List(t.Context(), "")
			if err := errors.Join(putErr, deleteErr, listErr); err != nil || len(left) > 0 {
				t.Errorf("%v is left (%v)", left, err)
			}
			if wentOneByOne := singles.Load() > 0; wentOneByOne != (reply != nil) {
				t.Errorf("%d objects were deleted one by one", singles.Load())
			}
		})
	}
}
