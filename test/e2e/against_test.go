//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/capture/mapping"
	"github.com/lakefeed/lakefeed/internal/testenv"
)

// TestAgainst runs the cases of `verify --against`, each in a database of its own.
func TestAgainst(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	// Commits in another database keep the WAL moving and flushed.
	startLoad(t, testenv.Database{Server: server, Name: "postgres"}, 20, "SELECT pg_logical_emit_message(true, 'test', '')")
	for name, test := range map[string]func(*testing.T, *testenv.PostgresServer){
		"docs": againstDocs, "values": againstValues, "planted": againstPlanted, "mappings": againstMappings, "publication": againstPublication,
		"masks": againstMasks, "in flight": againstInFlight, "undone": againstUndone, "behind": againstBehind,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

// startLoad has pgbench run a script so many times a second, until the test ends.
func startLoad(t *testing.T, db testenv.Database, rate int, script string) {
	path := filepath.Join(t.TempDir(), "load.sql")
	succeed(t, os.WriteFile(path, []byte(script), 0o666))
	load := &process{Cmd: db.Client("pgbench", "--no-vacuum", "--time=600", fmt.Sprint("--rate=", rate), "--file="+path)}
	load.start(t)
}

// verified is a database with its lake and its warehouse.
type verified struct {
	*mirrored
	warehouse, cache string
	// against is the URL for --against. shared has the flags that both run and verify get.
	against string
	shared  []string
}

func newVerified(t *testing.T, server *testenv.PostgresServer, sql string) *verified {
	t.Helper()
	v := &verified{mirrored: newMirrored(t, server, sql), warehouse: t.TempDir(), cache: t.TempDir()}
	v.against = v.from
	v.shared = []string{"--warehouse", v.warehouse, "--cache", v.cache}
	return v
}

func (v *verified) configure(config string) (folder string) {
	folder = v.t.TempDir()
	path := filepath.Join(folder, "lakefeed.yaml")
	succeed(v.t, os.WriteFile(path, []byte(config), 0o666))
	v.shared = append(v.shared, "--config", path)
	return folder
}

func (v *verified) deliver(flags ...string) { v.run(0, append(flags, v.shared...)...) }

// deliverOnwards makes the warehouse, and then starts a run that follows.
func (v *verified) deliverOnwards(flags ...string) *process {
	v.deliver(flags...)
	return v.follow(append(append(flags, "--merge-interval", "50ms"), v.shared...)...)
}

func (v *verified) startVerify(flags ...string) *process {
	args := append([]string{"verify", v.lake, "--against", v.against}, v.shared...)
	p := newProcess(append(args, flags...)...)
	p.Env = append(p.Environ(), mapping.SecretVariable+"="+v.secret)
	return p.start(v.t)
}

// soundLine matches what is said of the lake and the warehouse. A writer that follows may be in the middle of a commit.
var soundLine = regexp.MustCompile(`(?m)^/.* (is sound:|equals) .*\n(  one more batch is committed.*\n)?`)

// verify returns what is printed about the tables, and the log.
func (v *verified) verify(status int, flags ...string) (report, log string) {
	v.t.Helper()
	p := v.startVerify(flags...)
	if got := exitStatus(p.Wait()); got != status {
		v.t.Fatalf("exit status %d, want %d\n%s%s", got, status, &p.stdout, &p.stderr)
	}
	if strings.Contains(p.stdout.String()+p.stderr.String(), testenv.SecretKey) {
		v.t.Errorf("the password is printed:\n%s%s", &p.stdout, &p.stderr)
	}
	return soundLine.ReplaceAllString(p.stdout.String(), ""), p.stderr.String()
}

// plant changes rows behind the back of the slot.
func (v *verified) plant(sql string) {
	v.t.Helper()
	publication := strings.TrimSpace(v.sql("SELECT pubname FROM pg_publication WHERE pubupdate"))
	v.sql(fmt.Sprintf("ALTER PUBLICATION %s SET (publish = ''); %s; ALTER PUBLICATION %[1]s SET (publish = 'insert, update, delete, truncate')", publication, sql))
}

func againstDocs(t *testing.T, server *testenv.PostgresServer) {
	env := testenv.Database{Server: server, Name: "postgres"}.Client("psql").Env
	if runExamples(t, "../../docs/validation.md", env, "postgres://localhost/", "postgres://"+server.Address+"/") == 0 {
		t.Error("the page has no example")
	}
}

// No value of any type is an alarm, whether it was copied or streamed, and a change of each is one.
func againstValues(t *testing.T, server *testenv.PostgresServer) {
	var columns, names, values []string
	for i, c := range append([][4]string{{"float8", "-0"}, {"float4", "-0"}, {"float4", "NaN"}, {"float4", "0.1"}}, pgTypes...) {
		names = append(names, fmt.Sprint("c", i))
		columns = append(columns, names[i]+" "+c[0])
		values = append(values, "'"+c[1]+"'")
	}
	insert := func(id int) string {
		return fmt.Sprintf("INSERT INTO v VALUES (%d, %s);", id, strings.Join(values, ", "))
	}
	v := newVerified(t, server, `CREATE TYPE mood AS ENUM ('fine'); CREATE DOMAIN price AS numeric(6,2);
		CREATE TABLE v (id int PRIMARY KEY, `+strings.Join(columns, ", ")+`);`+insert(1)+`
		CREATE TABLE bag AS SELECT * FROM v; ALTER TABLE bag REPLICA IDENTITY FULL;
		CREATE TABLE widened (id numeric PRIMARY KEY, n numeric, d numeric(5,2), w numeric(4,2), at timestamp, fee money, dm_user text, "Id" int,
			twice int GENERATED ALWAYS AS ("Id" * 2) STORED);
		INSERT INTO widened VALUES (1.50, 10.50, 1.50, 1.5, '2026-03-01', 1.5, 'a', 1), (2, 1e20, 0, 0, 'infinity', 0, '', 2)`)
	v.sql("ALTER DATABASE " + v.Name + " SET TimeZone = 'Asia/Kolkata'; ALTER DATABASE " + v.Name + " SET extra_float_digits = 0")
	v.deliverOnwards()
	v.sql(insert(2) + `INSERT INTO v VALUES (3); INSERT INTO bag SELECT * FROM v; ALTER TABLE widened ALTER w TYPE numeric(20,2);
		INSERT INTO widened VALUES (3, 1e-12, 2.50, 1e12), (1e50, 'NaN', 'NaN', 1), (5.10, 2.50, 2.50, 1); UPDATE widened SET at = '294276-01-01' WHERE id = 3`)
	report, _ := v.verify(0)
	v.expect(report, "public.bag is equal: 4 rows", "public.v is equal: 3 rows", "public.widened is equal: 5 rows")

	v.plant("UPDATE v SET " + strings.Join(names, " = NULL, ") + " = NULL WHERE id = 2; UPDATE widened SET n = 10.51, d = 1.51 WHERE id = 1.5")
	report, _ = v.verify(1, "--tables", "v,widened")
	last := len(names) - 1
	v.mentions(report, `(?m)^  id = 2: differs in `+strings.Join(names[:last], ", ")+` and `+names[last]+`$`, `(?m)^  id = "1.5": differs in n and d$`)
}

func againstPlanted(t *testing.T, server *testenv.PostgresServer) {
	v := newVerified(t, server, `CREATE TABLE t (id int PRIMARY KEY, a text, b int); INSERT INTO t SELECT i, 'a' || i, i FROM generate_series(1, 5000) i;
		CREATE TABLE bag (a text, b int); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag VALUES ('x', 1), ('x', 1), ('y', NULL), ('z', 3);
		CREATE TABLE "pa'rts" (region text, id int, n int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
		CREATE TABLE eu PARTITION OF "pa'rts" FOR VALUES IN ('e"u'); CREATE TABLE us PARTITION OF "pa'rts" DEFAULT;
		INSERT INTO "pa'rts" SELECT 'e"u', i, 0 FROM generate_series(1, 3000) i; INSERT INTO "pa'rts" VALUES ('us', 1, 0);
		CREATE TABLE long (k text PRIMARY KEY, n int); INSERT INTO long SELECT repeat('k', 300) || i, 0 FROM generate_series(1, 2) i;
		CREATE TABLE heir () INHERITS (bag); ALTER TABLE heir REPLICA IDENTITY FULL; INSERT INTO heir VALUES ('h', 0)`)
	v.deliverOnwards("--heal", "off")
	v.plant(`UPDATE t SET a = '', b = NULL WHERE id = 17; DELETE FROM t WHERE id IN (18, 4999); INSERT INTO t VALUES (-1, 'new', 0);
		DELETE FROM ONLY bag WHERE ctid = '(0,1)' OR a = 'z'; INSERT INTO bag VALUES ('y', 0);
		UPDATE eu SET n = 1 WHERE id = 2999; DELETE FROM us; UPDATE long SET n = 1 WHERE k LIKE '%2'`)
	report, log := v.verify(1, "--show", "3")
	v.mentions(log, `differs from postgres://postgres@.* in 4 tables`)
	v.mentions(report, `(?m)^public.bag differs in 3 distinct rows; the database has 3 rows$`, `(?m)^  a = "x", b = 1: 1 row in the database, and 2 in the warehouse$`,
		`(?m)^  a = "y", b = 0: missing from the warehouse$`, `(?m)^  a = "z", b = 3: extra in the warehouse$`)
	_, rest, _ := strings.Cut(report, "public.heir")
	v.expect(rest, " is equal: 1 row",
		"public.long differs in 1 key; the database has 2 rows",
		`  k = "`+strings.Repeat("k", 80)+`…": differs in n`,
		"public.pa'rts differs in 2 keys; the database has 3,000 rows",
		`  region = "us", id = 1: extra in the warehouse`,
		`  region = "e\"u", id = 2999: differs in n`,
		"public.t differs in 4 keys; the database has 4,999 rows",
		"  id = -1: missing from the warehouse",
		"  id = 17: differs in a and b",
		"  id = 18: extra in the warehouse",
		"  and 1 more, which a higher --show names")
}

func againstMappings(t *testing.T, server *testenv.PostgresServer) {
	v := newVerified(t, server, `CREATE TABLE orders (id int PRIMARY KEY, status text, amt text, city text, card text); ALTER TABLE orders REPLICA IDENTITY FULL;
		INSERT INTO orders VALUES (1, 'draft', '1', 'Seoul', 'card-1'), (2, 'new', '9.5', 'Seoul', 'card-2'), (3, 'paid', '40', 'Lima', 'card-3');
		CREATE TABLE returns_a (id int PRIMARY KEY, on_day date); CREATE TABLE returns_b (id bigint PRIMARY KEY, on_day timestamp, note text);
		INSERT INTO returns_a VALUES (1, '2026-03-01'); INSERT INTO returns_b VALUES (2, '2026-03-01 09:00', 'late');
		CREATE TABLE scratch AS SELECT 1 AS n`)
	folder := v.configure(`
exclude-tables: [scratch]
mappings:
  - table: orders
    as: sales.orders
    where: status <> 'draft'
    exclude: [card]
    rename: {amt: amount}
    types: {amt: "decimal(12,2)"}
    change-indicators: [status]
    lookups: [{from: regions.csv, match: {city: city}, take: [region]}]
  - {table: orders, as: sales.cities, key: [], exclude: [id, card, amt, status]}
  - {table: orders, as: sales.log, exclude: [card], where: DTL__CI_status = 'Y'}
  - {table: "returns_*", as: sales.returns, where: DM_OPERATION_TYPE <> 'T'}
`)
	succeed(t, os.WriteFile(filepath.Join(folder, "regions.csv"), []byte("city,region\nSeoul,Asia\n"), 0o666))
	v.deliverOnwards()
	v.sql("UPDATE orders SET status = 'paid' WHERE id = 2; UPDATE orders SET status = 'new' WHERE id = 1")
	report, _ := v.verify(0)
	const indicator = "  not compared, since the database has no such column: DTL__CI_status"
	const log = "sales.log is not compared: its filter picks changes, so it is a log and no copy"
	v.expect(report, "sales.cities is equal: 3 rows", log, "sales.orders is equal: 3 rows", indicator, "sales.returns is equal: 2 rows")

	v.plant(`UPDATE orders SET card = 'card-9'; UPDATE orders SET amt = 'card-8', city = 'Lima' WHERE id = 1; UPDATE orders SET status = 'draft' WHERE id = 3;
		UPDATE orders SET amt = '9.50' WHERE id = 2; INSERT INTO returns_a VALUES (2, NULL)`)
	report, errors := v.verify(1)
	if strings.Contains(report+errors, "card-") {
		t.Errorf("a value outside the key is printed:\n%s%s", report, errors)
	}
	v.mentions(report, `city = "Seoul": 1 row in the database, and 2 in the warehouse`)
	_, rest, _ := strings.Cut(report, log+"\n")
	v.expect(rest, "sales.orders differs in 2 keys; the database has 2 rows", "  id = 1: differs in amount, city and region", "  id = 3: extra in the warehouse",
		indicator, "sales.returns differs in 1 key; the database has 3 rows", "  id = 2: 2 rows in the database, and 1 in the warehouse")

	report, _ = v.verify(1, "--tables", "returns_a")
	v.mentions(report, `sales.returns is not verified\n  it also has the rows of public.returns_b`)
	v.shared = v.shared[:len(v.shared)-2]
	_, errors = v.verify(2)
	v.mentions(errors, "public.orders has been delivered through other mappings", "--config")
}

func againstMasks(t *testing.T, server *testenv.PostgresServer) {
	v := newVerified(t, server, `CREATE TABLE people (email text PRIMARY KEY, phone bigint, plan text, note text);
		INSERT INTO people SELECT 'private-' || i, 5550000 + i, 'free', 'private' FROM generate_series(1, 50) i`)
	v.secret = strings.Repeat("0123456789abcdef", 4)
	v.configure("mappings: [{table: people, include: [email, phone, plan], hash: [email, phone]}]")
	following := v.deliverOnwards()
	v.plant(`UPDATE people SET note = 'private too'; UPDATE people SET phone = 5559999 WHERE email = 'private-1'; DELETE FROM people WHERE email = 'private-2';
		INSERT INTO people VALUES ('private-new')`)
	report, log := v.verify(1)
	const key = `(?m)^  email = "[0-9a-f]{64}": `
	v.mentions(report, "differs in 3 keys", key+"differs in phone$", key+"extra in the warehouse$", key+"missing from the warehouse$")
	if strings.Contains(report+log, "private") {
		t.Errorf("a masked value is printed:\n%s%s", report, log)
	}
	v.stop(following)

	secret := v.secret
	v.secret = strings.Repeat("fedcba9876543210", 4)
	_, log = v.verify(2)
	v.mentions(log, "public.people has been delivered through other mappings, or with another secret")

	// A key that is hashed only from now on is still plain in the warehouse, until its table is copied.
	v.secret = secret
	v.sql("CREATE TABLE guests AS SELECT 'private' AS email; ALTER TABLE guests ADD PRIMARY KEY (email)")
	v.deliver()
	v.configure("mappings: [{table: people, include: [email, phone, plan], hash: [email, phone]}, {table: guests, hash: [email]}]")
	v.deliver("--heal", "off")
	report, _ = v.verify(1, "--tables", "guests", "--wait", "50ms")
	v.mentions(report, "a key that may be masked: extra in the warehouse")
	if strings.Contains(report, "private") {
		t.Errorf("a masked value is printed:\n%s", report)
	}
}

// A user who may only read verifies what a publication sends.
func againstPublication(t *testing.T, server *testenv.PostgresServer) {
	v := newVerified(t, server, `CREATE TABLE t (id int PRIMARY KEY, a text, private text); INSERT INTO t SELECT i, 'a', 'p' FROM generate_series(1, 10) i;
		CREATE TABLE guarded (id int PRIMARY KEY); INSERT INTO guarded VALUES (1), (2); CREATE TABLE unpublished (id int);
		ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY first ON guarded USING (id = 1);
		CREATE ROLE auditor LOGIN PASSWORD '`+testenv.SecretKey+`'; GRANT SELECT ON t, guarded TO auditor`)
	published, rows := "t (id, a) WHERE (id < 3 OR id > 9)", "3 rows"
	if v.version() < 15 {
		published, rows = "t", "10 rows"
	}
	v.sql("CREATE PUBLICATION some_rows FOR TABLE guarded, " + published)
	v.from += "?publication=some_rows"
	v.deliver()

	v.against = strings.Replace(v.against, "//postgres:", "//auditor:", 1)
	_, log := v.verify(2)
	v.mentions(log, "has no publication lakefeed_", `\?publication=NAME`)
	v.against += "?publication=some_rows"
	report, _ := v.verify(1)
	const cure = "ALTER ROLE auditor BYPASSRLS;"
	v.expect(report, "public.guarded is not verified", "  row security would hide rows of public.guarded", "  have a superuser run: "+cure, "public.t is equal: "+rows)
	v.sql(cure)
	report, _ = v.verify(0)
	v.expect(report, "public.guarded is equal: 2 rows", "public.t is equal: "+rows)

	for against, want := range map[string]string{
		strings.Replace(v.against, "/"+v.Name+"?", "/postgres?", 1): "the lake was filled from the database " + v.Name,
		v.against + "&slot=other":                                   "the lake was filled through the slot lakefeed_",
		strings.Replace(v.against, "postgres://", "mysql://", 1):    "--against takes the URL of a PostgreSQL database",
		strings.Replace(v.against, "auditor:", "auditor:@", 1):      "--against: the URL has an @",
	} {
		v.against = against
		_, log = v.verify(2)
		v.mentions(log, want)
	}
	v.against = v.from
	v.lake = t.TempDir()
	lakefeed(t, "run", "--format", "debezium", "--from", "../../testdata/debezium/orders.jsonl", "--to", v.lake)
	_, log = v.verify(2)
	v.mentions(log, "the lake has no copy of a PostgreSQL database", "Debezium")
}

const bankSQL = `CREATE TABLE accounts (id int, region text, balance int, PRIMARY KEY (region, id));
	INSERT INTO accounts SELECT i, 'o''hare', 0 FROM generate_series(1, 20000) i;
	CREATE TABLE total (id int PRIMARY KEY, n int); INSERT INTO total VALUES (1, 0), (2, 0);
	CREATE TABLE locks (name text PRIMARY KEY); CREATE TABLE flags (id int PRIMARY KEY, up bool); INSERT INTO flags VALUES (1, true);
	CREATE TABLE history (account int); ALTER TABLE history REPLICA IDENTITY FULL`

// bankLoad has rows that seldom change, one that always does, and some that keep coming back to what they were.
const bankLoad = `\set id random(2, 20000)
UPDATE accounts SET balance = balance + 1 WHERE region = 'o''hare' AND id IN (:id, 20002 - :id, 2);
UPDATE total SET n = n + 1 WHERE id = 1;
WITH gone AS (DELETE FROM locks RETURNING name) INSERT INTO locks SELECT 'job' WHERE NOT EXISTS (SELECT FROM gone);
UPDATE flags SET up = NOT up;
INSERT INTO history VALUES (:id % 50);
DELETE FROM history WHERE account = :id % 49;`

// Writes in flight are no alarm, and do not hide a real difference.
func againstInFlight(t *testing.T, server *testenv.PostgresServer) {
	v := newVerified(t, server, bankSQL)
	v.deliverOnwards()
	v.plant("UPDATE accounts SET balance = -1 WHERE id = 1")
	startLoad(t, v.Database, 50, bankLoad)
	v.await("n > 0 FROM total WHERE id = 1")
	report, log := v.verify(1)
	v.mentions(log, ` in 1 table\n`)
	v.mentions(report, `public.accounts differs in 1 key; the database has 20,000 rows\n  id = 1, region = "o'hare": differs in balance\n`,
		`public.total (is equal|shows no difference): 2 rows\n`)
}

// A write that is undone after the read leaves the warehouse as it was, and unlike that read. The keys are then read again.
func againstUndone(t *testing.T, server *testenv.PostgresServer) {
	v := newVerified(t, server, `CREATE TABLE t (day date, name text, n int, PRIMARY KEY (name, day));
		INSERT INTO t SELECT date '2026-03-01' + i, 'o''hare\', i FROM generate_series(1, 100) i;
		CREATE TABLE bag AS SELECT 1 AS n; ALTER TABLE bag REPLICA IDENTITY FULL`)
	v.deliver()
	v.sql("DELETE FROM t WHERE n = 1; UPDATE t SET n = -2 WHERE n = 2; INSERT INTO t VALUES ('2026-01-01', 'new', 0); INSERT INTO bag VALUES (1)")
	waiting := v.startVerify("--wait", "1m")
	v.awaitLog(waiting, "waiting for writes in flight", 1)
	v.sql(`INSERT INTO t VALUES ('2026-03-02', 'o''hare\', 1); UPDATE t SET n = 2 WHERE n = -2; DELETE FROM t WHERE n = 0;
		DELETE FROM bag; INSERT INTO bag VALUES (1)`)
	v.deliver()
	v.expect(soundLine.ReplaceAllString(waiting.exits(t, 0).stdout.String(), ""), "public.bag is equal: 1 row", "public.t is equal: 100 rows")
}

// Whatever is not running, it ends, and says what it could not decide.
func againstBehind(t *testing.T, server *testenv.PostgresServer) {
	v := newVerified(t, server, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0); CREATE TABLE gone (id int PRIMARY KEY)")
	v.deliver()
	v.sql("UPDATE t SET n = 1; CREATE TABLE late (id int PRIMARY KEY); ALTER TABLE t ADD note text; DROP TABLE gone")
	report, log := v.verify(1, "--wait", "50ms")
	v.mentions(log, "2 tables of .* could not be verified")
	v.mentions(report, `public.gone is not compared: no selected table`, `public.late is not verified\n  the lake lacks .* of the database's WAL, and no run is delivering\n`,
		`may explain these differences:\n    the warehouse lacks the table\n`, `    the warehouse lacks the column note\n    id = 1: differs in n\n`)

	// The lake follows, and leaves a new table out. Nothing merges.
	v.follow("--exclude-tables", "late")
	testenv.WaitFor(t, "the lake to pass a read in time", func() bool {
		report, _ = v.verify(1, "--wait", "500ms")
		return !strings.Contains(report, "the lake lacks")
	})
	v.mentions(report, `public.t is not verified\n  the warehouse has not merged batch \d+\n  run .lakefeed merge.`)
	waiting := v.startVerify("--tables", "t")
	lakefeed(t, "merge", v.lake, "--warehouse", v.warehouse, "--cache", v.cache)
	v.mentions(waiting.exits(t, 0).stdout.String(), "public.t is equal: 1 row\n")
}
