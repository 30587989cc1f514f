package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/testenv"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

const runSQLAgain = "run `lakefeed sql` again"

// inTransaction returns a change of the transaction 1.
func inTransaction(op, images string) string { return record(op, "passing.t", `"txid":"1"`, images) }

// testShape follows one table through its migrations.
func testShape(t *testing.T, e engine) {
	f := newFeed(t, e)
	const table = "shape.t"
	f.deliver(declare(table, "id", "id int64", "back string", "gone int32", "v string"), insert(table, `"id":1,"back":"old","gone":1,"v":"text"`))
	f.deliver(
		declare(table, "id", "id int64", "back string", "v int32"), record("truncate", table), insert(table, `"id":2,"back":"old","v":9`),
		insert(table, `"id":3,"back":"old","v":100`),
	)
	f.createViews()
	// The column is dropped and comes back within one batch.
	f.deliver(
		insert(table, `"id":4,"back":"old","v":1`), declare(table, "id", "id int64", "v int32"), declare(table, "id", "id int64", "back string", "v int32"),
		record("update", table, `"after":{"id":3,"v":10}`), insert(table, `"id":5,"back":"new"`),
	)
	f.refresh(table)
	f.expectError("SELECT * FROM shape.t", runSQLAgain)
	f.expect("SELECT id, gone, v FROM shape.t__history WHERE back = 'old' AND v > '5'", "1|1|text", "2|NULL|9")
	f.createViews()
	f.expect("SELECT * FROM shape.t WHERE v IS NULL OR v > 5 OR id = 4", "2|NULL|9", "3|NULL|10", "4|NULL|1", "5|new|NULL")
}

func testPassingKeys(t *testing.T, e engine) {
	f := newFeed(t, e)
	const table = "passing.t"
	move := func(from, to int) string {
		return inTransaction("update", fmt.Sprintf(`"before":{"id":%d},"after":{"id":%d}`, from, to))
	}
	changes := []string{declare(table, "id", "id int64", "v int64")}
	for _, id := range []int{1, 2, 3, 11, 12, 21, 22, 31, 41} {
		changes = append(changes, insert(table, fmt.Sprintf(`"id":%d,"v":%[1]d`, id)))
	}
	f.deliver(append(changes,
		move(1, 2), move(2, 3), move(3, 4), move(2, 3), move(3, 4), move(4, 5),
		move(11, 12), move(12, 11),
		inTransaction("delete", `"before":{"id":21}`), inTransaction("insert", `"after":{"id":22,"v":21}`),
		inTransaction("delete", `"before":{"id":22}`), inTransaction("insert", `"after":{"id":23,"v":22}`),
		// These keys are free, so one row moves twice, and another is updated and then deleted.
		move(31, 32), move(32, 33),
		inTransaction("update", `"after":{"id":41,"v":0}`), inTransaction("delete", `"before":{"id":41}`),
		insert(table, `"id":null,"v":7`), insert(table, `"id":null,"v":7`), insert(table, `"id":null,"v":8`),
		record("update", table, `"before":{"id":null,"v":8},"after":{"id":50}`),
	)...)
	f.createViews()
	f.expect("SELECT * FROM passing.t", "3|1", "4|2", "5|3", "12|11", "11|12", "22|21", "23|22", "33|31", "NULL|7", "NULL|7", "50|8")
}

// testChangeOfKey has the view fail, while another table's works, until the change is accepted.
func testChangeOfKey(t *testing.T, e engine) {
	f := newFeed(t, e)
	f.deliver(declare("rekey.t", "id", "id int64", "v int64"), insert("rekey.t", `"id":1,"v":1`), insert("rekey.t", `"id":2,"v":1`), insert("rekey.other", `"v":1`))
	f.deliver(declare("rekey.t", "v", "id int64", "v int64"), insert("rekey.t", `"id":3,"v":2`))
	const reason = "its key has changed from (id) to (v)"
	if said := newProcess(f.command("sql", f.lake)...).start(t).exits(t, 0).stderr.String(); !strings.Contains(said, reason) {
		t.Errorf("standard error has %q", said)
	}
	f.createViews()
	f.expectError("SELECT count(*) FROM rekey.t", reason)
	f.expectError("SELECT v FROM rekey.t WHERE id = 99", "--accept-stale")
	f.expect("SELECT * FROM rekey.other", "1")
	f.flags = []string{"--accept-stale", "once"}
	f.deliver()
	f.createViews()
	f.expect("SELECT * FROM rekey.t", "2|1", "3|2")
}

func testFileIsGone(t *testing.T, e engine) {
	f := newFeed(t, e)
	remove := func(table string, batch int) {
		succeed(t, os.Remove(filepath.Join(f.lake, "gone", table, fmt.Sprintf("%020d-0.parquet", batch))))
		f.refresh("gone." + table)
	}
	f.deliver(declare("gone.later", "", "v int64"), insert("gone.t", `"v":1`))
	f.deliver(record("truncate", "gone.t"), insert("gone.t", `"v":2`))
	f.createViews()
	f.deliver(insert("gone.t", `"v":3`), insert("gone.later", `"v":1`))
	f.deliver(insert("gone.later", `"v":2`))
	remove("t", 1)
	f.expect("SELECT * FROM gone.t", "2", "3")
	remove("t", 2)
	f.expectError("SELECT * FROM gone.t", "needs is gone")
	f.expect("SELECT v FROM gone.t__history", "3")
	f.refresh("gone.later")
	f.expect("SELECT * FROM gone.later", "1", "2")
	remove("later", 3)
	f.expectError("SELECT * FROM gone.later", "needs is gone")
}

func TestViewOfALakeWithoutFilesDoesNotStayEmpty(t *testing.T) {
	t.Parallel()
	f := newFeed(t, newDuckDB(t))
	f.deliver(declare("s.t", "id", "id int64"))
	f.createViews()
	f.expect("FROM s.t")
	f.deliver(insert("s.t", `"id":1`))
	f.expectError("FROM s.t WHERE id = 1", runSQLAgain)
	f.expectError("SELECT count(*) FROM s.t__history", runSQLAgain)
}

// Python and JDBC send a script in one call, as the command line's -c does.
func TestScriptRunsInOneCall(t *testing.T) {
	t.Parallel()
	f := newFeed(t, newDuckDB(t))
	f.deliver(declare("s.a", "id", "id int64"), declare("s.b", "id", "id int64"), insert("s.a", `"id":1`), insert("s.b", `"id":2`))
	script := lakefeed(t, "sql", f.lake)
	out, err := exec.Command("duckdb", "-list", "-noheader", "-init", os.DevNull, "-c", script+"FROM s.a, s.b").Output()
	if err != nil || string(out) != "1|2\n" {
		t.Errorf("got %q and %v", out, err)
	}
}

func TestStalenessIsInTheComment(t *testing.T) {
	t.Parallel()
	f := newFeed(t, newDuckDB(t))
	f.deliver(declare("s.t", "id", "id int64", "v int64"), insert("s.t", `"id":1,"v":1`), record("delete", "s.t", `"before":{"v":1}`))
	f.createViews()
	f.expect("FROM s.t", "1|1")
	f.expect("SELECT view_name FROM duckdb_views() WHERE comment LIKE '%is stale since batch 1: an update or delete came without%--accept-stale%'", "t")
}

// The writer cannot tell whether the changes before a first key name their rows by it, so the view does.
func TestFirstKeyHoldsForEarlierRows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ change, failure, accepted string }{
		"a delete by that key":    {change: record("delete", "s.t", `"before":{"id":2}`), accepted: "1|1"},
		"a delete that lacks it":  {record("delete", "s.t", `"before":{"v":2}`), "lacks its key", "1|1 2|2"},
		"a duplicate was deleted": {insert("s.t", `"id":2,"v":3`) + "\n" + record("delete", "s.t", `"before":{"id":2,"v":3}`), "shared a key", "1|1"},
		"a duplicate that an update had made": {
			record("update", "s.t", `"before":{"id":1,"v":1},"after":{"id":2,"v":1}`) + "\n" + insert("s.t", `"id":3,"v":3`) + "\n" +
				record("delete", "s.t", `"before":{"id":2,"v":2}`), "shared a key", "3|3",
		},
		"an insert was sent twice": {
			change:   insert("s.t", `"id":2,"v":2`) + "\n" + record("update", "s.t", `"after":{"id":2,"v":3}`) + "\n" + record("delete", "s.t", `"before":{"id":2}`),
			accepted: "1|1",
		},
		"a row left its key after an update without its old row": {
			change:   record("update", "s.t", `"after":{"id":2,"v":3}`) + "\n" + record("update", "s.t", `"before":{"id":2},"after":{"id":3,"v":3}`),
			accepted: "1|1 3|3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t, newDuckDB(t))
			f.deliver(declare("s.t", "", "id int64", "v int64"), insert("s.t", `"id":1,"v":1`), insert("s.t", `"id":2,"v":2`), c.change)
			f.deliver(declare("s.t", "id", "id int64", "v int64"))
			f.createViews()
			if c.failure != "" {
				f.expectError("FROM s.t", c.failure)
				f.flags = []string{"--accept-stale", "once"}
				f.deliver()
				f.createViews()
			}
			f.expect("FROM s.t", strings.Fields(c.accepted)...)
		})
	}
}

// A transaction that was open on another stream lands with the schema that it began with.
func TestOlderSchemaLandsLater(t *testing.T) {
	t.Parallel()
	f := newFeed(t, newDuckDB(t))
	folder := filepath.Dir(f.input)
	send := func(file string, lines ...string) {
		succeed(t, appendFile(filepath.Join(folder, file+".jsonl"), strings.Join(lines, "\n")+"\n"))
	}
	awaitBatch := func(batch int64) {
		testenv.WaitFor(t, "a batch", func() bool { return fileExists(filepath.Join(f.lake, ps.ManifestPath(batch))) })
	}
	send("a", declare("s.t", "id", "id int64"), record("insert", "s.t", `"txid":"0","txind":"W","after":{"id":0,"v":0}`),
		record("insert", "s.t", `"txid":"1","txind":"B","after":{"id":1,"v":1}`))
	newProcess("run", "--from", filepath.Join(folder, "*.jsonl"), "--to", f.lake, "--follow", "--batch-time", "100ms").start(t)
	awaitBatch(1)
	send("b", record("insert", "s.t", `"txid":"2","txind":"W","after":{"id":2,"v":1.5,"extra":"x"}`))
	awaitBatch(2)
	send("a", record("insert", "s.u", `"txid":"1","txind":"E","after":{"id":9}`))
	awaitBatch(3)
	for _, flags := range [][]string{nil, {"--as-of", "latest"}} {
		f.createViews(flags...)
		f.expect("FROM s.t", "0|0.0|NULL", "1|1.0|NULL", "2|1.5|x")
	}
}

// Without DM_SEQUENCE, only the files can show from where a column holds again.
func TestColumnComesBackWithShortJournal(t *testing.T) {
	t.Parallel()
	f := newFeed(t, newDuckDB(t), "--journal", "ibm")
	wide := declare("s.t", "id", "id int64", "v int64")
	f.deliver(wide, insert("s.t", `"id":1,"v":1`))
	f.deliver(insert("s.t", `"id":2,"v":2`), declare("s.t", "id", "id int64"), wide, insert("s.t", `"id":3,"v":3`))
	f.createViews()
	f.expect("FROM s.t", "1|NULL", "2|NULL", "3|3")
}

// The values that a change of key leaves out are in the deleted row, which another partition may bring at any time.
func TestChangeOfKeyAcrossPartitionsIsStale(t *testing.T) {
	t.Parallel()
	kafka := testenv.Kafka(t)
	kafka.Topic("docs", 2)
	for id, body := range []string{"text", "__debezium_unavailable_value"} {
		const event = `{"op":"c","after":{"id":%d,"body":%q},"source":{"connector":"postgresql","schema":"s","table":"t","txId":%[1]d,"ts_ms":1}}`
		kafka.Produce("docs", 0, fmt.Sprintf(event, id, body))
	}
	lake := t.TempDir()
	lakefeed(t, "run", "--from", kafka.URL("docs"), "--format", "debezium", "--to", lake)
	expectInManifest(t, lake, 1, `"kind":"unmatched"`)
}
