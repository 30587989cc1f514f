//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/testenv"
)

// TestPostgresRandomMigrations runs random migrations and writes while lakefeed follows and is killed.
// At some points on the way every view must equal its table or be stale, and at the end all must be equal and none stale.
// MIGRATION_SEEDS asks for more seeds.
func TestPostgresRandomMigrations(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	seeds, _ := strconv.Atoi(os.Getenv("MIGRATION_SEEDS"))
	for seed := range max(seeds, 2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { migrateRandomly(t, server, seed) })
	}
}

const randomTables = `CREATE TYPE mood AS ENUM ('m0', 'm1');
	CREATE TABLE a (id int PRIMARY KEY, c0 int, m mood, big text); ALTER TABLE a ALTER big SET STORAGE EXTERNAL;
	CREATE TABLE b (LIKE a INCLUDING ALL);
	CREATE TABLE k (id int NOT NULL, c0 int, m mood, big text); ALTER TABLE k REPLICA IDENTITY FULL;
	CREATE TABLE p (LIKE a INCLUDING ALL) PARTITION BY HASH (id);
	CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 4, REMAINDER 0); CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 4, REMAINDER 1);
	CREATE TABLE p2 PARTITION OF p FOR VALUES WITH (MODULUS 4, REMAINDER 2); CREATE TABLE p3 PARTITION OF p FOR VALUES WITH (MODULUS 4, REMAINDER 3);
	CREATE TABLE ledger (id int PRIMARY KEY)`

// migrator makes random statements for the tables a, b, k and p. Each has the columns id, m and big, and integers named c0, c1 and so on.
// k has no key at first, and p is partitioned. Many statements do not fit the table as it is then, and fail.
type migrator struct {
	*mirrored
	random *rand.Rand
}

func (g migrator) pick(choices ...string) string { return choices[g.random.IntN(len(choices))] }

// fill replaces the placeholders of a statement: $t is a table, $c and $d are columns, $n is a number, and $r is a remainder.
func (g migrator) fill(statement, table string) string {
	column := func() string { return fmt.Sprint("c", g.random.IntN(3)) }
	return strings.NewReplacer("$t", table, "$c", column(), "$d", column(),
		"$n", fmt.Sprint(g.random.IntN(40)), "$r", fmt.Sprint(g.random.IntN(4))).Replace(statement)
}

func (g migrator) write(table string) string {
	return g.fill(g.pick(
		"INSERT INTO $t (id, m, big) SELECT i, enum_first(NULL::mood), repeat('x', i % 3 * 1500) FROM generate_series($n, $n + 7) i ON CONFLICT DO NOTHING",
		"INSERT INTO $t (id, $c) VALUES ($n, $r) ON CONFLICT DO NOTHING",
		"UPDATE $t SET $c = $n WHERE id % 4 = $r",
		"UPDATE $t SET $c = id + $n, m = enum_last(NULL::mood) WHERE id > $n",
		"UPDATE $t SET id = id + 41 WHERE id = $n",
		"DELETE FROM $t WHERE id % 11 = $r",
	), table)
}

func (g migrator) migration(table string) string {
	choices := []string{
		"ALTER TABLE $t ADD $c int", "ALTER TABLE $t ADD $c int", "ALTER TABLE $t ADD $c int DEFAULT $n", "ALTER TABLE $t DROP $c",
		"ALTER TABLE $t DROP $c, ADD $c int", "ALTER TABLE $t RENAME $c TO $d",
		"ALTER TABLE $t RENAME $c TO tmp; ALTER TABLE $t RENAME $d TO $c; ALTER TABLE $t RENAME tmp TO $d",
		"ALTER TABLE $t ALTER $c TYPE bigint", "ALTER TABLE $t ALTER $c TYPE int USING $c + 1", "ALTER TABLE $t ALTER $c SET DEFAULT $n",
		"ALTER TYPE mood RENAME VALUE 'm$r' TO 'm$n'", "ALTER TYPE mood ADD VALUE 'm$r'",
		"VACUUM FULL $t", "TRUNCATE $t", "CREATE INDEX ON $t ($c)",
	}
	if table == "p" {
		return g.fill(g.pick(append(choices,
			"TRUNCATE p$r", "DROP TABLE p$r", "ALTER TABLE p DETACH PARTITION p$r; DROP TABLE p$r",
			"CREATE TABLE p$r PARTITION OF p FOR VALUES WITH (MODULUS 4, REMAINDER $r)", "CREATE TABLE p$r PARTITION OF p FOR VALUES WITH (MODULUS 4, REMAINDER $r)",
			"CREATE TABLE p$r (LIKE p); INSERT INTO p$r (id) SELECT i FROM generate_series(1, 9) i "+
				"WHERE satisfies_hash_partition('p'::regclass, 4, $r, i); ALTER TABLE p ATTACH PARTITION p$r FOR VALUES WITH (MODULUS 4, REMAINDER $r)",
			"ALTER TABLE p DETACH PARTITION p$r; DELETE FROM p$r WHERE id < $n; ALTER TABLE p ATTACH PARTITION p$r FOR VALUES WITH (MODULUS 4, REMAINDER $r)",
		)...), table)
	}
	return g.fill(g.pick(append(choices,
		"ALTER TABLE $t REPLICA IDENTITY FULL", "ALTER TABLE $t REPLICA IDENTITY DEFAULT", "ALTER TABLE $t ADD PRIMARY KEY (id)",
		"ALTER TABLE $t DROP CONSTRAINT $t_pkey", "ALTER TABLE $t SET UNLOGGED; DELETE FROM $t WHERE id < $n; ALTER TABLE $t SET LOGGED",
		"CREATE TABLE tmp (LIKE $t); ALTER TABLE tmp REPLICA IDENTITY FULL; INSERT INTO tmp SELECT * FROM $t WHERE id > $r; DROP TABLE $t; ALTER TABLE tmp RENAME TO $t",
		"ALTER TABLE a RENAME TO tmp; ALTER TABLE b RENAME TO a; ALTER TABLE tmp RENAME TO b",
	)...), table)
}

// compare checks each table that is not stale, with all its columns in the order of their names.
func (g migrator) compare() {
	g.t.Helper()
	stale := g.stale()
	var queries []string
	var shapes, wantShapes strings.Builder
	for _, table := range []string{"a", "b", "k", "p"} {
		if slices.ContainsFunc(stale, func(reason string) bool { return strings.HasPrefix(reason, "public."+table+":") }) {
			continue
		}
		columns := g.sql("SELECT string_agg(attname, ', ' ORDER BY attname) FROM pg_attribute WHERE attrelid = '" + table + "'::regclass AND attnum > 0 AND NOT attisdropped")
		wantShapes.WriteString(columns)
		fmt.Fprintf(&shapes, "SELECT string_agg(column_name, ', ' ORDER BY column_name) FROM (DESCRIBE public.%s);", table)
		queries = append(queries, "SELECT "+strings.Replace(strings.TrimSpace(columns), "big", "length(big)", 1)+" FROM public."+table)
	}
	if got := g.view(shapes.String()); got != wantShapes.String() {
		g.t.Fatalf("the views have the columns\n%sand the tables\n%s", got, &wantShapes)
	}
	g.equal(append(queries, "SELECT id FROM public.ledger")...)
}

func migrateRandomly(t *testing.T, server *testenv.PostgresServer, seed int) {
	m := newMirrored(t, server, randomTables)
	m.quiet = "100ms"
	if seed%2 == 1 {
		m.sql("CREATE PUBLICATION everything FOR ALL TABLES WITH (publish_via_partition_root)")
		m.from += "?publication=everything"
	}
	g := migrator{m, rand.New(rand.NewPCG(uint64(seed), 16))}
	var history []string
	defer func() {
		if t.Failed() {
			t.Log(strings.Join(history, "\n"))
		}
	}()
	try := func(statement string) {
		if _, err := m.Try(statement); err == nil {
			history = append(history, statement)
		}
	}
	m.run(0)
	entries := 0
	for life := 0; life < 6 && !t.Failed(); life++ {
		p := m.start("--follow", "--batch-time", "50ms")
		for range 25 {
			table := g.pick("a", "b", "k", "p")
			if g.random.IntN(3) == 0 {
				try(g.migration(table))
			}
			entries++
			m.sql(fmt.Sprintf("INSERT INTO ledger VALUES (%d)", entries))
			try(g.write(table))
			<-time.After(time.Duration(g.random.IntN(40)) * time.Millisecond)
		}
		p.kill()
		history = append(history, "-- killed:\n"+p.stderr.String())
		if p.ProcessState.Exited() {
			t.Fatal("the run has ended by itself")
		}
		if life%2 == 1 {
			history = append(history, "-- without healing:\n"+m.run(0, "--heal", "off"))
			g.compare()
		}
	}
	for _, table := range []string{"a", "b", "k"} {
		try("DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = '" + table + "'::regclass AND indisprimary) THEN ALTER TABLE " + table + " REPLICA IDENTITY FULL; END IF; END $$")
	}
	history = append(history, "-- the last run:\n"+m.run(0))
	m.expectStale()
	g.compare()
	// The table that no migration touched was never copied again, and has each change once.
	m.expect(m.view("SELECT count(*) FROM public.ledger__history"), fmt.Sprint(entries))
	// The server has too few slots for every seed to keep its own.
	m.sql("SELECT " + ofSlot("pg_drop_replication_slot(slot_name)"))
}
