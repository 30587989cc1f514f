//go:build linux

package e2e

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/testenv"
	"github.com/lakefeed/lakefeed/internal/testenv/laketest"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

const shopSample = "../../testdata/shop.jsonl"

// bucketTest is one client before a MinIO that has a KMS key, "lake", and knows its buckets as *.s3.test.
type bucketTest struct {
	*testenv.S3
	client string
	// large is an input that makes one file of three parts, and largeLake what it gives.
	large                 string
	largeLake, sampleLake laketest.Lake
}

// TestBuckets holds docs/stores.md to its word.
func TestBuckets(t *testing.T) {
	t.Parallel()
	b := bucketTest{S3: testenv.MinIO(t, "MINIO_DOMAIN=s3.test", "MINIO_KMS_SECRET_KEY=lake:"+base64.StdEncoding.EncodeToString(make([]byte, 32)))}
	b.large = filepath.Join(t.TempDir(), "large.jsonl")
	for id := range 17 {
		succeed(t, appendFile(b.large, fmt.Sprintf(`{"op":"i","table":"t","ts":"2026-03-01T09:00:00Z","after":{"v":"%d%s"}}`+"\n", id, strings.Repeat("x", 1<<20))))
	}
	for from, want := range map[string]*laketest.Lake{b.large: &b.largeLake, shopSample: &b.sampleLake} {
		l := folderLake(t)
		l.run(from).start(t).exits(t, 0)
		*want = laketest.Read(t, l)
	}
	for _, b.client = range []string{"aws", "minio"} {
		for name, test := range map[string]func(*testing.T){
			"policy": b.policy, "encryption": b.encryption, "wrong options": b.wrongOptions,
			"private CA": b.privateCA, "virtual host": b.virtualHost, "versions": b.versions, "requests": b.requests,
			"object lock": b.objectLock, "rotated credentials": b.rotatedCredentials,
		} {
			t.Run(b.client+"/"+name, test)
		}
	}
}

// lake returns an empty lake that is written through endpoint, and its bucket's name.
func (b bucketTest) lake(t *testing.T, endpoint string) (testLake, string) {
	l := bucketLake(t, b.S3, endpoint, b.client)
	return l, strings.TrimPrefix(l.flags[1], "s3://")
}

func (p *process) with(env ...string) *process {
	p.Env = append(os.Environ(), env...)
	return p
}

func (p *process) says(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.stderr.String(), text) {
			t.Errorf("no %q in\n%s", text, &p.stderr)
		}
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	succeed(t, err)
	return string(content)
}

// assume returns the environment of a session that may do only what the policy allows.
func (b bucketTest) assume(t *testing.T, policy string) []string {
	session, err := credentials.NewSTSAssumeRole(b.Endpoint(), credentials.STSAssumeRoleOptions{AccessKey: testenv.AccessKey, SecretKey: testenv.SecretKey, Policy: policy})
	succeed(t, err)
	c, err := session.GetWithContext(nil)
	succeed(t, err)
	return []string{"AWS_ACCESS_KEY_ID=" + c.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + c.SecretAccessKey, "AWS_SESSION_TOKEN=" + c.SessionToken}
}

func (b bucketTest) policy(t *testing.T) {
	// restricted makes a lake whose run must also abort an upload, as after a crash. A useless action stands in for the one taken away.
	restricted := func(takenAway string) (name string, flags, env []string) {
		name = b.Bucket(t)
		const abandoned = "shop/_lakefeed/staging/00000000000000000001/9"
		_, err := minio.Core{Client: b.Client}.NewMultipartUpload(t.Context(), name, abandoned, minio.PutObjectOptions{})
		succeed(t, err)
		_, err = b.Client.PutObject(t.Context(), name, abandoned+".upload", strings.NewReader("x"), 1, minio.PutObjectOptions{})
		succeed(t, err)
		policy := strings.NewReplacer("my-bucket", name, `"`+takenAway+`"`, `"s3:GetObjectTagging"`).Replace(readText(t, "../../docs/examples/iam-policy.json"))
		return name, []string{"s3://" + name + "/shop", "--endpoint", b.Endpoint(), "--s3-client", b.client}, b.assume(t, policy)
	}
	run := func(from string, flags, env []string) *process {
		return newProcess(slices.Concat([]string{"run", "--from", from, "--compression", "none", "--to"}, flags)...).with(env...).start(t)
	}
	name, flags, env := restricted("nothing")
	run(b.large, flags, env).exits(t, 0)
	run(shopSample, flags, env).exits(t, 0)
	newProcess(append([]string{"check", "--from", shopSample, "--to"}, flags...)...).with(env...).start(t).exits(t, 0)
	merge := []string{"--warehouse", "s3://" + name + "/warehouse", "--cache", t.TempDir(), "--keep-snapshots", "0"}
	newProcess(slices.Concat([]string{"merge"}, flags, merge)...).with(env...).start(t).exits(t, 0)
	reader := b.assume(t, `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["s3:GetObject","s3:ListBucket"],"Resource":"arn:aws:s3:::*"}]}`)
	for _, c := range []struct {
		command, want string
		env           []string
	}{{"verify", "2 batches, 3 files, 26 rows", env}, {"verify", "is sound", reader}, {"status", "shop.orders", reader}, {"sql", "VIEW", reader}} {
		if out := newProcess(append([]string{c.command}, flags...)...).with(c.env...).start(t).exits(t, 0).stdout.String(); !strings.Contains(out, c.want) {
			t.Errorf("%s says %s", c.command, out)
		}
	}
	newProcess(slices.Concat([]string{"cat"}, flags, []string{"shop.orders"})...).with(reader...).start(t).exits(t, 0)
	b.policyOfExpire(t, name, flags, env)
	flags[0] = "s3://" + name + "/other"
	run(shopSample, flags, env).exits(t, 1).says(t, "403 AccessDenied", "s3:PutObject")

	for _, action := range []string{"s3:ListBucket", "s3:ListBucketMultipartUploads", "s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"} {
		name, flags, env := restricted(action)
		run(shopSample, flags, env).exits(t, 1).says(t, "s3://"+name+"/shop/", ": 403 ", action)
	}
}

// policyOfExpire goes on with the lake of policy, whose warehouse has all its batches.
func (b bucketTest) policyOfExpire(t *testing.T, name string, flags, env []string) {
	command := func(env []string, args ...string) *process {
		return newProcess(slices.Concat(args, flags)...).with(env...).start(t)
	}
	policy := strings.ReplaceAll(readText(t, "../../docs/examples/iam-policy.json"), "my-bucket", name)
	withoutExpire := b.assume(t, strings.ReplaceAll(policy, "*.parquet", "nothing"))
	merged := []string{"expire", "--retain", "1ms", "--warehouse", "s3://" + name + "/warehouse"}
	command(withoutExpire, merged...).exits(t, 1).says(t, ".parquet", ": 403 ", "s3:DeleteObject")
	command(env, merged...).exits(t, 0)

	// A second expiry deletes the first one's marks too.
	more := filepath.Join(t.TempDir(), "more.jsonl")
	succeed(t, appendFile(more, insert("shop.orders", `"id":4`)+"\nnot a change\n"))
	command(env, "run", "--from", more, "--on-error", "reject", "--to").exits(t, 0)
	command(env, "expire", "--retain", "1ms", "--force").exits(t, 0)
	if out := command(env, "verify").exits(t, 0).stdout.String(); !strings.Contains(out, " 0 files") || !strings.Contains(out, "5 files expired") {
		t.Errorf("verify says %s", out)
	}
}

func (b bucketTest) encryption(t *testing.T) {
	for _, c := range []struct{ flags, kind, key, class string }{
		{"--sse s3 --storage-class reduced_redundancy", "AES256", "", "REDUCED_REDUNDANCY"},
		{"--sse kms", "aws:kms", "arn:aws:kms:lake", ""},
		{"--sse-kms-key lake --compression none", "aws:kms", "arn:aws:kms:lake", ""},
	} {
		// Staged files are gone by the end, so their requests are looked at.
		l, name := b.lake(t, b.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			begins := r.URL.Query().Has("uploads") && r.Method == http.MethodPost || r.Method == http.MethodPut && r.URL.RawQuery == ""
			if got := r.Header.Get("X-Amz-Server-Side-Encryption"); begins && got != c.kind {
				t.Errorf("%s: %s %s asks for the encryption %q", c.flags, r.Method, r.URL, got)
			}
			forward.ServeHTTP(w, r)
		}))
		from, want := shopSample, b.sampleLake
		if strings.Contains(c.flags, "none") {
			from, want = b.large, b.largeLake
		}
		l.run(from, strings.Fields(c.flags)...).start(t).exits(t, 0)
		laketest.Read(t, l).MustEqual(t, want)
		objects, err := l.List(t.Context(), "")
		succeed(t, err)
		for _, object := range objects {
			info, err := b.Client.StatObject(t.Context(), name, object.Key, minio.StatObjectOptions{})
			succeed(t, err)
			want := []string{c.kind, c.key, ""}
			if strings.HasSuffix(object.Key, ".parquet") {
				want[2] = c.class
			}
			h := info.Metadata
			got := []string{h.Get("X-Amz-Server-Side-Encryption"), h.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"), h.Get("X-Amz-Storage-Class")}
			if !slices.Equal(got, want) {
				t.Errorf("%s: %s has %q, want %q", c.flags, object.Key, got, want)
			}
		}
	}
}

func (b bucketTest) wrongOptions(t *testing.T) {
	l, _ := b.lake(t, b.Endpoint())
	l.run(shopSample, "--sse-kms-key", "absent").start(t).exits(t, 1).says(t, "check --sse and --sse-kms-key")
	check := func(class string) *process {
		return newProcess(slices.Concat([]string{"check", "--from", shopSample, "--storage-class", class}, l.flags)...).start(t)
	}
	check("STANDARD_IA").exits(t, 1).says(t, "InvalidStorageClass", "--storage-class")
	check("REDUCED_REDUNDANCY").exits(t, 0)
	if left, err := l.List(t.Context(), ""); len(left) > 0 || err != nil {
		t.Errorf("check has left %v (%v)", left, err)
	}
	// A run first uses the class after its commit, which the next run finishes.
	l.run(shopSample, "--storage-class", "STANDARD_IA").start(t).exits(t, 1).says(t, "InvalidStorageClass", "--storage-class")
	l.run(shopSample).start(t).exits(t, 0)
	laketest.Read(t, l).MustEqual(t, b.sampleLake)
}

// Such a MinIO answers 501, as does a store with no conditional write.
func TestEncryptionWithoutKMS(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	for _, client := range []string{"aws", "minio"} {
		p := bucketLake(t, server, server.Endpoint(), client).run(shopSample, "--sse", "s3").start(t).exits(t, 1)
		p.says(t, "check --sse and --sse-kms-key")
		if strings.Contains(p.stderr.String(), "--single-writer") {
			t.Errorf("the advice is wrong:\n%s", &p.stderr)
		}
	}
}

func (b bucketTest) privateCA(t *testing.T) {
	proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.Address}))
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0)
	proxy.StartTLS()
	defer proxy.Close()
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	succeed(t, appendFile(bundle, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}))))
	l, _ := b.lake(t, proxy.URL)
	l.run(shopSample).start(t).exits(t, 1).says(t, "unknown authority", "--ca-bundle")
	l.run(shopSample, "--ca-bundle", shopSample).start(t).exits(t, 2).says(t, "holds no certificate")
	l.run(shopSample, "--ca-bundle", bundle).start(t).exits(t, 0)
	l.run(shopSample).with("AWS_CA_BUNDLE="+bundle).start(t).exits(t, 0)
	laketest.Read(t, l).MustEqual(t, b.sampleLake)
}

// virtualHost goes through HTTP_PROXY, so that no name is looked up.
func (b bucketTest) virtualHost(t *testing.T) {
	l, name := b.lake(t, "http://s3.test")
	proxy := b.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Host != name+".s3.test" || strings.Contains(r.URL.Path, name) {
			t.Errorf("a request for %s", r.URL)
		}
		forward.ServeHTTP(w, r)
	})
	l.run(shopSample, "--s3-addressing", "virtual").with("HTTP_PROXY="+proxy, "http_proxy="+proxy, "NO_PROXY=", "no_proxy=").start(t).exits(t, 0)
	laketest.Read(t, l).MustEqual(t, b.sampleLake)
}

func (b bucketTest) versions(t *testing.T) {
	l, name := b.lake(t, b.Endpoint())
	succeed(t, b.Client.EnableVersioning(t.Context(), name))
	l.run(shopSample).start(t).exits(t, 0)
	l.run(shopSample).start(t).exits(t, 0)
	laketest.Read(t, l).MustEqual(t, b.sampleLake)
	laketest.MustBeSound(t, l)
}

// objectLock uses a bucket that keeps every version for a day. MinIO does not insist on a checksum there, so the proxy does, as S3 would.
func (b bucketTest) objectLock(t *testing.T) {
	name := "locked-" + b.client
	succeed(t, b.Client.MakeBucket(t.Context(), name, minio.MakeBucketOptions{ObjectLocking: true}))
	succeed(t, b.Client.SetObjectLockConfig(t.Context(), name, new(minio.Compliance), new(uint(1)), new(minio.Days)))
	endpoint := b.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		uploads := r.Method == http.MethodPut && r.Header.Get("X-Amz-Copy-Source") == ""
		if uploads && r.Header.Get("Content-MD5") == "" {
			testenv.Refuse(w, http.StatusBadRequest, "InvalidRequest")
			return
		}
		forward.ServeHTTP(w, r)
	})
	l := lakeInBucket(b.S3, name, endpoint, b.client)
	l.run(b.large, "--compression", "none").start(t).exits(t, 0)
	l.run(b.large, "--compression", "none").start(t).exits(t, 0)
	laketest.Read(t, l).MustEqual(t, b.largeLake)
	laketest.MustBeSound(t, l)
	mode, _, err := b.Client.GetObjectRetention(t.Context(), name, ps.ManifestPath(1), "")
	if err != nil || *mode != minio.Compliance {
		t.Errorf("the manifest is not locked: %v", err)
	}
}

// rotatedCredentials revokes a follower's key, and writes the next one to its file only after the store has refused the old.
func (b bucketTest) rotatedCredentials(t *testing.T) {
	file := filepath.Join(t.TempDir(), "credentials")
	write := func(env []string) {
		profile := "[default]\n"
		for _, setting := range env {
			name, value, _ := strings.Cut(setting, "=")
			profile += strings.ToLower(name) + " = " + value + "\n"
		}
		succeed(t, os.WriteFile(file, []byte(profile), 0o600))
	}
	var revoked, refused atomic.Bool
	l, _ := b.lake(t, b.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if revoked.Load() && strings.Contains(r.Header.Get("Authorization"), testenv.AccessKey) {
			refused.Store(true)
			testenv.Refuse(w, http.StatusForbidden, "InvalidAccessKeyId")
			return
		}
		forward.ServeHTTP(w, r)
	}))
	waitForBatch := func(batch int64) {
		testenv.WaitFor(t, "a manifest", func() bool {
			exists, _ := store.Exists(t.Context(), l, ps.ManifestPath(batch))
			return exists
		})
	}
	input := filepath.Join(t.TempDir(), "in.jsonl")
	succeed(t, appendFile(input, numbered(0)))
	write([]string{"AWS_ACCESS_KEY_ID=" + testenv.AccessKey, "AWS_SECRET_ACCESS_KEY=" + testenv.SecretKey})
	follower := l.run(input, "--follow", "--batch-time", "100ms").
		with("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SHARED_CREDENTIALS_FILE="+file).start(t)
	waitForBatch(1)

	revoked.Store(true)
	succeed(t, appendFile(input, numbered(1)))
	testenv.WaitFor(t, "the old key to be refused", refused.Load)
	write(b.assume(t, ""))
	waitForBatch(2)
	succeed(t, follower.Process.Signal(os.Interrupt))
	follower.exits(t, 0)

	rows := laketest.Read(t, l).Rows
	if len(rows) != 2 || rows[0]["id"] != "0" || rows[1]["id"] != "1" {
		t.Errorf("the lake holds %v", rows)
	}
}

// requests counts what the page's table says, as differences between runs.
func (b bucketTest) requests(t *testing.T) {
	var mu sync.Mutex
	counts := map[string]int{}
	endpoint := b.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		kind := r.Method
		if query := r.URL.Query(); r.Header.Get("X-Amz-Copy-Source") != "" {
			kind = "COPY"
		} else if kind == http.MethodGet && (query.Has("list-type") || query.Has("uploads")) {
			kind = "LIST"
		} else if query.Has("delete") {
			kind = "DELETE"
		}
		mu.Lock()
		// How many reports a run makes depends on how long it takes.
		if !strings.Contains(r.URL.Path, "/_lakefeed/runs/") {
			counts[kind]++
		}
		mu.Unlock()
		forward.ServeHTTP(w, r)
	})
	cost := func(l testLake, from string, more ...string) map[string]int {
		l.run(from, more...).start(t).exits(t, 0)
		mu.Lock()
		defer mu.Unlock()
		defer clear(counts)
		return maps.Clone(counts)
	}
	inserts := func(n int) string {
		path := filepath.Join(t.TempDir(), "in.jsonl")
		for id := range n {
			succeed(t, appendFile(path, numbered(id)))
		}
		return path
	}
	fresh := func() testLake { return bucketLake(t, b.S3, endpoint, b.client) }
	l := fresh()
	page := readText(t, "../../docs/stores.md")
	one := cost(fresh(), inserts(1), "--markers=false")
	sample := cost(l, shopSample, "--markers=false")
	for what, c := range map[string]struct{ more, less map[string]int }{
		"a batch of one file":                       {cost(fresh(), inserts(2), "--markers=false", "--batch-rows", "1"), one},
		"each further file":                         {sample, one},
		"added by a file of three parts":            {cost(fresh(), b.large, "--markers=false", "--compression", "none"), one},
		"a first run on the sample, with its batch": {cost(fresh(), shopSample), nil},
		"a start and a stop on the sample's lake":   {cost(l, shopSample), nil},
	} {
		row := "| " + what + " |"
		for _, kind := range []string{"PUT", "COPY", "POST", "LIST", "GET", "HEAD", "DELETE"} {
			row += " " + cmp.Or(strings.TrimPrefix(fmt.Sprint(c.more[kind]-c.less[kind]), "0"), "-") + " |"
		}
		if !strings.Contains(page, row) {
			t.Errorf("docs/stores.md lacks the row\n%s", row)
		}
	}
}
