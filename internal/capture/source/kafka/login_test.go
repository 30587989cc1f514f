package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/store/bucket"
	"github.com/lakefeed/lakefeed/internal/testenv"
)

// shortSession makes the client log in again every 200 ms, since it does so a second early.
const shortSession = 1200 * time.Millisecond

var bearerMessage = regexp.MustCompile("^n,,\x01auth=Bearer [^.]+\\.([^.]+)\\.\x01(.*)\x01$")

// readBearer returns the claims and the extensions of an OAUTHBEARER login.
func readBearer(message []byte) (string, error) {
	parts := bearerMessage.FindSubmatch(message)
	if parts == nil {
		return "", errors.New("no token")
	}
	claims, err := base64.RawURLEncoding.AppendDecode(nil, parts[1])
	return fmt.Sprintf("%s %s", claims, strings.ReplaceAll(string(parts[2]), "\x01", ";")), err
}

func oauthURL(k *testenv.Brokers, issuer, more string) string {
	return k.URL("t?sasl=oauthbearer&tls=false&user=app&token-url=" + issuer + more)
}

func awaitLogin(t *testing.T, logins *testenv.Logins, part string) {
	t.Helper()
	testenv.WaitFor(t, "a login with "+part, func() bool {
		return slices.ContainsFunc(logins.Names(), func(name string) bool { return strings.Contains(name, part) })
	})
}

func TestOAuthSettings(t *testing.T) {
	t.Parallel()
	k := testenv.Kafka(t, kfake.SeedTopics(1, "t"))
	k.TakeLogins("OAUTHBEARER", time.Hour, func(message []byte) (string, error) {
		login, err := readBearer(message)
		if !strings.Contains(login, `"sub":"app","scope":"a b"`) || !strings.HasSuffix(login, " cluster=c-1;pool=p;") {
			return "", errors.New("this text may hold a token: " + secret)
		}
		return login, err
	})
	issuer := testenv.OAuthIssuer(t, time.Hour).URL
	down := testenv.OAuthIssuer(t, time.Hour)
	down.Down.Store(true)
	redirecting := httptest.NewServer(http.RedirectHandler(issuer, http.StatusTemporaryRedirect))
	t.Cleanup(redirecting.Close)
	const all = "&scope=a%20b&extensions=pool=p,cluster=c-1"
	wrong := "&password-file=" + write(t, "wrong", []byte(secret))
	expectOpen(t, map[string]string{"LAKEFEED_KAFKA_PASSWORD": testenv.SecretKey}, map[string]string{
		oauthURL(k, issuer, all):                           "",
		oauthURL(k, issuer, ""):                            `refused the token of "app"`,
		oauthURL(k, issuer, all+wrong):                     `refused the client "app": 401 invalid_client`,
		oauthURL(k, down.URL+"?key="+secret, all):          "/token gives no token: status 503",
		oauthURL(k, redirecting.URL, all):                  "gives no token: status 307",
		oauthURL(k, "http://"+testenv.FreeAddress(t), all): "cannot be reached",
		oauthURL(k, "127.0.0.1/token", all):                "no https:// or http:// URL",
		oauthURL(k, "http://u:s3cret@127.0.0.1/", all):     "holds a login",
		oauthURL(k, issuer, "&extensions=pool"):            "extensions=name=value",
		oauthURL(k, issuer, "&client-secret="+secret):      "LAKEFEED_KAFKA_PASSWORD",
		k.URL("t?sasl=oauthbearer&user=app"):               "needs the URL that issues tokens",
		k.URL("t?sasl=oauthbearer&token-url=" + issuer):    "the OAuth client's id",
		k.URL("t?sasl=plain&user=app&scope=a"):             "are for sasl=oauthbearer",
		k.URL("t?sasl=scram-sha-256&user=app"):             "a mechanism that the broker has enabled",
	})
}

func TestTokensGoOverTLSByDefault(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{oauthLogin, iamLogin} {
		config, err := address{settings: map[string]string{"sasl": mechanism}}.tlsConfig()
		if err != nil || config == nil {
			t.Errorf("%s has no TLS: %v", mechanism, err)
		}
	}
}

func TestAFollowerRenewsItsToken(t *testing.T) {
	t.Parallel()
	k, r := testenv.Kafka(t, kfake.SeedTopics(1, "t")), new(recorder)
	logins := k.TakeLogins("OAUTHBEARER", shortSession, readBearer)
	issuer := testenv.OAuthIssuer(t, time.Second)
	r.follow(t, Config{URL: oauthURL(k, issuer.URL, "&password-file="+write(t, "secret", []byte(testenv.SecretKey)))})
	awaitLogin(t, logins, `"jti":"3"`)
	k.Produce("t", 0, "later")
	r.await(t, "t/0@0 later")
}

func TestATokenServesUntilItExpiresOrIsRefused(t *testing.T) {
	t.Parallel()
	k := testenv.Kafka(t, kfake.SeedTopics(1, "t"))
	var refuse atomic.Bool
	k.TakeLogins("OAUTHBEARER", time.Hour, func([]byte) (string, error) {
		if refuse.Load() {
			return "", errors.New("the keys have changed")
		}
		return "", nil
	})
	issuer := testenv.OAuthIssuer(t, time.Hour)
	s, err := open(t, Config{URL: oauthURL(k, issuer.URL, "&password-file="+write(t, "secret", []byte(testenv.SecretKey)))})
	must(t, err)
	logIn := func() error {
		client, err := kgo.NewClient(s.options...)
		must(t, err)
		defer client.Close()
		return client.Ping(t.Context())
	}
	must(t, logIn())
	if issued := issuer.Issued.Load(); issued != 1 {
		t.Fatalf("%d tokens were issued", issued)
	}

	issuer.Down.Store(true)
	client := s.client.OptValue(kgo.SASL).([]sasl.Mechanism)[0].(*oauthClient)
	client.mu.Lock()
	client.renewAt = time.Now()
	client.mu.Unlock()
	must(t, logIn())

	refuse.Store(true)
	if err := logIn(); err == nil || s.isRefusal(err) {
		t.Fatalf("the error is %v, want one that may pass", err)
	}
	refuse.Store(false)
	expectError(t, s.explain(logIn()), "gives no token: status 503")
	issuer.Down.Store(false)
	must(t, logIn())
}

func TestIAM(t *testing.T) {
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_DEFAULT_REGION", "")
	k, r := testenv.Kafka(t, kfake.SeedTopics(1, "t")), new(recorder)
	logins := k.TakeLogins("AWS_MSK_IAM", shortSession, testenv.CheckIAMLogin)
	config := func(credentials *atomic.Pointer[bucket.Credentials]) Config {
		return Config{URL: k.URL("t?sasl=AWS_MSK_IAM&tls=false"), AWSCredentials: func(context.Context) (bucket.Credentials, error) {
			if found := credentials.Load(); found != nil {
				return *found, nil
			}
			return bucket.Credentials{}, bucket.ErrNoCredentials
		}}
	}
	var credentials atomic.Pointer[bucket.Credentials]
	_, err := open(t, config(&credentials))
	expectError(t, err, "there are no AWS credentials", "AWS_PROFILE")

	credentials.Store(&bucket.Credentials{AccessKey: "first", SecretKey: "wrong", Token: secret})
	_, err = open(t, config(&credentials))
	expectError(t, err, "kafka-cluster:Connect")
	if strings.Contains(fault.Message(err), secret) {
		t.Fatalf("%v shows the session token", err)
	}

	credentials.Store(&bucket.Credentials{AccessKey: "first", SecretKey: testenv.SecretKey})
	t.Setenv("AWS_REGION", "")
	_, err = open(t, config(&credentials))
	expectError(t, err, "set AWS_REGION")
	t.Setenv("AWS_REGION", "us-east-1")

	r.follow(t, config(&credentials))
	credentials.Store(&bucket.Credentials{AccessKey: "second", SecretKey: testenv.SecretKey, Token: "a+b/c="})
	awaitLogin(t, logins, "second a+b/c=")
	k.Produce("t", 0, "later")
	r.await(t, "t/0@0 later")
}

func TestThePasswordFileIsReadAgain(t *testing.T) {
	t.Parallel()
	passwordIn := func(path string) func() string {
		_, password, err := address{settings: map[string]string{"user": "u", "password-file": path}}.userAndPassword()
		must(t, err)
		return password
	}
	path := write(t, "password", []byte("one\n"))
	password := passwordIn(path)
	got := []string{password()}
	for _, content := range []string{"", "two"} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		got = append(got, password())
	}
	must(t, os.Remove(path))
	got = append(got, password())

	pipe, writer, err := os.Pipe()
	must(t, err)
	defer pipe.Close()
	fmt.Fprintln(writer, "piped")
	must(t, writer.Close())
	got = append(got, passwordIn(fmt.Sprint("/dev/fd/", pipe.Fd()))())
	if want := []string{"one", "one", "two", "two", "piped"}; !slices.Equal(got, want) {
		t.Fatalf("the passwords are %q, want %q", got, want)
	}
}

func TestKeyPastedAsThePasswordFileIsNotShown(t *testing.T) {
	t.Parallel()
	const pasted = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----"
	_, _, err := address{settings: map[string]string{"user": "u", "password-file": pasted}}.userAndPassword()
	if err == nil || !strings.Contains(err.Error(), "holds PEM text") || strings.Contains(err.Error(), "c2VjcmV0") {
		t.Errorf("got %v", err)
	}
}
