package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/testenv"
)

// engine is DuckDB or Spark, in which views last from one call to the next.
type engine struct {
	dialect string
	run     func(sql string) (string, error)
	// merges has each lake merged too, and its Iceberg tables compared with the views.
	merges bool
	// lakeServer, if it is not nil, holds the lakes in place of folders.
	lakeServer *testenv.S3
}

func (e engine) isSpark() bool { return e.dialect == "spark" }

// viewCases hold in both engines. Each has a schema name of its own, since they share one Spark.
var viewCases = []struct {
	name string
	test func(*testing.T, engine)
}{
	{"unsized numbers", testUnsizedNumbers}, {"widened keys", testWidenedKeys}, {"far years", testFarYears},
	{"meaning", testMeaning}, {"widened", testWidenedColumns},
	{"later batches", testLaterBatches}, {"names", testAwkwardNames}, {"partitions", testPartitionsArePruned},
	{"ibm journal", testShortJournal}, {"shape", testShape}, {"passing keys", testPassingKeys}, {"change of key", testChangeOfKey},
	{"file is gone", testFileIsGone}, {"expired", testExpired}, {"random stories", testRandomStories}, {"random partitions", testRandomPartitions},
	{"random first keys", testRandomFirstKeys},
}

// newDuckDB returns an empty database, in a zone that no result may depend on.
func newDuckDB(t *testing.T) engine {
	duckdb, folder := testenv.Tool(t, "duckdb"), t.TempDir()
	return engine{dialect: "duckdb", run: func(sql string) (string, error) {
		return testenv.RunDuckDB(duckdb, folder, "ATTACH 'views.db'; USE views; SET TimeZone='America/St_Johns';\n"+sql)
	}}
}

func TestViewsInDuckDB(t *testing.T) {
	t.Parallel()
	for _, c := range viewCases {
		t.Run(c.name, func(t *testing.T) {
			duckdb := newDuckDB(t)
			// These cases are about lakes that cannot be merged.
			duckdb.merges = !slices.Contains([]string{"file is gone", "expired", "ibm journal"}, c.name)
			c.test(t, duckdb)
		})
	}
}

func allSparkCases() bool { return os.Getenv("SPARK_CASES") == "all" }

func TestSpark(t *testing.T) {
	if !allSparkCases() {
		t.Skip("task test:spark runs this test, and TestWarehouseInEngines its quick cases")
	}
	server := testenv.MinIO(t)
	lakeInSpark(t, server, testenv.StartIcebergSpark(t, server))
}

// lakeInSpark reads every type, and with SPARK_CASES=all runs every case of the views in both stores. Spark takes seconds to plan each query of a view.
func lakeInSpark(t *testing.T, server *testenv.S3, spark *testenv.Spark) {
	inFolder := engine{dialect: "spark", run: spark.Run}
	inBucket := inFolder
	inBucket.lakeServer = server
	t.Run("every type", func(t *testing.T) { testSparkReadsEveryType(t, inFolder) })
	if !allSparkCases() {
		return
	}
	for _, c := range viewCases {
		t.Run("folder/"+c.name, func(t *testing.T) { c.test(t, inFolder) })
		needsFolder := slices.Contains([]string{"partitions", "file is gone", "expired"}, c.name)
		if !needsFolder {
			t.Run("MinIO/"+c.name, func(t *testing.T) { c.test(t, inBucket) })
		}
	}
}

// feed is a file of changes and the lake that it is delivered to.
type feed struct {
	*testing.T
	engine
	input, lake string
	flags       []string
}

func newFeed(t *testing.T, e engine, flags ...string) *feed {
	folder := t.TempDir()
	lake := filepath.Join(folder, "lake")
	if e.lakeServer != nil {
		lake = "s3://" + e.lakeServer.Bucket(t) + "/lake"
	}
	return &feed{t, e, filepath.Join(folder, "changes.jsonl"), lake, flags}
}

// command returns the arguments for a command that must find the lake.
func (f *feed) command(args ...string) []string {
	if f.lakeServer == nil {
		return args
	}
	return append(args, "--endpoint", f.lakeServer.Endpoint())
}

// deliver makes one run of these changes.
func (f *feed) deliver(changes ...string) {
	f.Helper()
	if err := appendFile(f.input, strings.Join(changes, "\n")+"\n"); err != nil {
		f.Fatal(err)
	}
	lakefeed(f, append(f.command("run", "--from", f.input, "--to", f.lake), f.flags...)...)
	if f.merges {
		f.merge()
	}
}

// createViews runs what `lakefeed sql` prints, and returns it.
func (f *feed) createViews(flags ...string) string {
	f.Helper()
	sql := lakefeed(f, append(f.command("sql", f.lake, "--dialect", f.dialect), flags...)...)
	f.rows(sql)
	if f.merges && len(flags) == 0 {
		f.compareWarehouse()
	}
	return sql
}

// refresh makes a Spark session look for new files.
func (f *feed) refresh(view string) {
	if f.isSpark() {
		f.rows("REFRESH TABLE " + view)
	}
}

// rows returns a query's rows, sorted.
func (f *feed) rows(sql string) []string {
	f.Helper()
	out, err := f.run(sql)
	if err != nil {
		f.Fatal(err)
	}
	return slices.Sorted(strings.Lines(out))
}

// expect compares a query's rows, in any order.
func (f *feed) expect(sql string, want ...string) {
	f.Helper()
	counts := map[string]int{}
	for _, row := range f.rows(sql) {
		counts[strings.TrimSuffix(row, "\n")]++
	}
	for _, row := range want {
		counts[row]--
	}
	var wrong []string
	for row, n := range counts {
		if n != 0 {
			wrong = append(wrong, fmt.Sprintf("%.300s (%+d)", row, n))
		}
	}
	slices.Sort(wrong)
	if len(wrong) > 0 {
		f.Errorf("%.200s\ngives %d rows too often (+) or too seldom (-):\n%s", sql, len(wrong), strings.Join(wrong[:min(20, len(wrong))], "\n"))
	}
}

func (f *feed) expectError(sql, part string) {
	f.Helper()
	if out, err := f.run(sql); err == nil || !strings.Contains(err.Error(), part) {
		f.Errorf("%s\ngives %q and %v, want an error with %q", sql, out, err, part)
	}
}

// declare returns a schema record. Each column is a name, a space and a type.
func declare(table, key string, columns ...string) string {
	var members []string
	for _, column := range columns {
		name, kind, _ := strings.Cut(column, " ")
		members = append(members, fmt.Sprintf(`{"name":%q,"type":%q}`, name, kind))
	}
	keys, _ := json.Marshal(strings.Fields(key))
	return fmt.Sprintf(`{"op":"schema","table":%q,"key":%s,"columns":[%s]}`, table, keys, strings.Join(members, ","))
}

// record returns a change with more members, which are JSON.
func record(op, table string, members ...string) string {
	return "{" + strings.Join(append([]string{fmt.Sprintf(`"op":%q,"table":%q`, op, table)}, members...), ",") + "}"
}

func insert(table, values string) string { return record("insert", table, `"after":{`+values+"}") }
