package e2e

import (
	"net/url"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/testenv"
)

// TestPastedKeyIsNeverPrinted gives settings a key's text in place of its file's name.
func TestPastedKeyIsNeverPrinted(t *testing.T) {
	t.Parallel()
	const key = "-----BEGIN PRIVATE KEY-----\nTOPSECRET\n-----END PRIVATE KEY-----"
	server, escaped := testenv.FreeAddress(t), url.PathEscape(key)
	registry := []string{"--from", shopSample, "--format", "debezium", "--schema-registry", "https://" + server}
	for _, args := range [][]string{
		append([]string{"--schema-registry-cert", key}, registry...),
		append([]string{"--schema-registry-ca", key, "--log-format", "json"}, registry...),
		append([]string{"--schema-registry-key", key}, registry...),
		{"--from", shopSample, "--format", "debezium", "--schema-registry-key", key[:40]},
		{"--from", "postgres://u:p@" + server + "/d?sslmode=require&sslcert=c&sslkey=" + escaped},
		{"--from", "kafka://" + server + "/t?cert=" + escaped},
		{"--from", "amqps://" + server + "/q?cert=" + escaped},
		{"--from", shopSample, "--config", key},
	} {
		p := newProcess(append([]string{"run", "--to", t.TempDir()}, args...)...).start(t).exits(t, 2)
		if said := p.stderr.String() + p.stdout.String(); strings.Contains(said, "TOPSECRET") {
			t.Errorf("%q: %s", args, said)
		}
	}
}
