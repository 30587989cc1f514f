package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/testenv"
	"github.com/lakefeed/lakefeed/internal/testenv/model"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// modelSeeds returns the seeds to try. Spark's time goes by the query, so it gets one. MODEL_SEEDS=N tries more in DuckDB.
func modelSeeds(e engine) uint64 {
	if seeds, err := strconv.ParseUint(os.Getenv("MODEL_SEEDS"), 10, 64); err == nil && !e.isSpark() {
		return seeds
	}
	return 1
}

// modelLake is a lake that some model tables feed.
type modelLake struct {
	*feed
	tables []*model.Table
}

func newModelLake(t *testing.T, e engine, seed uint64, options []model.Options, flags ...string) *modelLake {
	m := &modelLake{feed: newFeed(t, e, append(flags, "--on-error", "reject")...)}
	for i, o := range options {
		m.tables = append(m.tables, model.New(fmt.Sprint("model.t", i), seed<<8+uint64(i), o))
	}
	return m
}

// each returns the records of one step of every table.
func (m *modelLake) each(step func(*model.Table) []model.Record) (records []model.Record) {
	for _, table := range m.tables {
		records = append(records, step(table)...)
	}
	return records
}

func (m *modelLake) story(steps int) []model.Record {
	return m.each(func(table *model.Table) []model.Record { return table.Story(steps) })
}

// moment is what the model expects of each table after a batch, and what `status` says of it.
type moment struct {
	batch    int64
	expected map[string]model.Expectation
	stale    map[string][]ps.Stale
}

func (m *modelLake) now() moment {
	var status struct {
		Batch  int64
		Tables []struct {
			Table string
			Stale []ps.Stale
		}
	}
	succeed(m.T, json.Unmarshal([]byte(lakefeed(m, m.command("status", m.lake, "--json")...)), &status))
	now := moment{status.Batch, map[string]model.Expectation{}, map[string][]ps.Stale{}}
	for _, table := range status.Tables {
		now.stale[table.Table] = table.Stale
	}
	for _, table := range m.tables {
		now.expected[table.Name] = table.Expect()
	}
	return now
}

func (m *modelLake) query(sql string) ([]string, error) {
	out, err := m.run(sql)
	return strings.Fields(out), err
}

// check makes the views, and judges each table.
func (m *modelLake) check(at moment, flags ...string) {
	m.Helper()
	m.createViews(flags...)
	for name, expected := range at.expected {
		rows, failure := m.query("SELECT * FROM " + name)
		if err := expected.Check(at.stale[name], rows, failure); err != nil {
			m.Errorf("%s after batch %d %v: %v", name, at.batch, flags, err)
		}
	}
}

// checkSaved judges the views that were made at an earlier moment. Each is right in the columns that it has, or asks to be made again.
func (m *modelLake) checkSaved(made, at moment) {
	m.Helper()
	for name, expected := range at.expected {
		m.refresh(name)
		rows, failure := m.query("SELECT * FROM " + name)
		if failure != nil && strings.Contains(failure.Error(), "run `lakefeed sql` again") {
			continue
		}
		shown := len(made.expected[name].Columns)
		expected.Rows = slices.Clone(expected.Rows)
		for i, row := range expected.Rows {
			values := strings.Split(row, "|")
			expected.Rows[i] = strings.Join(values[:min(shown, len(values))], "|")
		}
		slices.Sort(expected.Rows)
		if err := expected.Check(at.stale[name], rows, failure); err != nil {
			m.Errorf("%s after batch %d, in the view of batch %d: %v", name, at.batch, made.batch, err)
		}
	}
}

// testRandomStories puts tables through random changes, migrations and rejects, in batches that end anywhere.
// It judges the new views, the saved ones and those of --as-of, and then the views after a refresh.
func testRandomStories(t *testing.T, e engine) {
	options := []model.Options{
		{Key: model.KeyOfTwo, IDs: 5}, {IDs: 12, Hazards: true}, {Key: model.KeyOfOne, IDs: 8},
		{IDs: 40}, {Key: model.KeyOfOne, IDs: 4, Hazards: true}, {Key: model.KeyOfTwo, IDs: 3, Hazards: true},
	}
	rounds := []int{60, 6, 60, 6}
	if e.isSpark() {
		options = options[:2]
		rounds = []int{126}
	}
	for seed := range modelSeeds(e) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModelLake(t, e, seed, options, "--partition", []string{"none", "hour"}[seed%2], "--batch-rows", []string{"70", "25", "10000"}[seed%3])
			m.deliver(model.Lines(m.each((*model.Table).Declare), 0)...)
			var moments []moment
			for i, steps := range rounds {
				m.deliver(model.Lines(m.story(steps), 0)...)
				moments = append(moments, m.now())
				if i > 0 {
					m.checkSaved(moments[i-1], moments[i])
				}
				m.check(moments[i])
			}
			if e.isSpark() {
				return
			}
			lakefeed(t, append(m.command("run", "--from", m.input, "--to", m.lake, "--refresh", "r", "--refresh-tables", "model.*"), m.flags...)...)
			m.deliver(model.Lines(m.each((*model.Table).Snapshot), 0)...)
			m.check(m.now())
			m.check(moments[0], "--as-of", fmt.Sprint(moments[0].batch))
			m.check(moments[2], "--as-of", fmt.Sprint(moments[2].batch))
		})
	}
}

// testRandomPartitions sends the stories through three Kafka partitions, which the runs read in a random order.
func testRandomPartitions(t *testing.T, e engine) {
	const partitions = 3
	options := []model.Options{
		{Key: model.KeyOfOne, IDs: 7, Partitions: partitions}, {Key: model.KeyOfOne, IDs: 20, Partitions: partitions, Hazards: true}, {IDs: 3, Partitions: partitions},
	}
	if e.isSpark() {
		options = options[:1]
	}
	for seed := range modelSeeds(e) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			kafka := testenv.Kafka(t)
			kafka.Topic("changes", partitions)
			m := newModelLake(t, e, seed, options)
			records := append(m.each((*model.Table).Declare), m.story(80)...)
			random := rand.New(rand.NewPCG(seed, 2))
			for _, partition := range random.Perm(partitions) {
				kafka.Produce("changes", int32(partition), model.Lines(records, partition)...)
				if random.IntN(3) > 0 {
					lakefeed(t, append(m.command("run", "--from", kafka.URL("changes"), "--to", m.lake), m.flags...)...)
				}
			}
			lakefeed(t, append(m.command("run", "--from", kafka.URL("changes"), "--to", m.lake), m.flags...)...)
			m.check(m.now())
		})
	}
}

// testRandomFirstKeys has few ids, so that rows share them in every way before they become the key.
func testRandomFirstKeys(t *testing.T, e engine) {
	for seed := range modelSeeds(e) {
		m := newModelLake(t, e, seed, slices.Repeat([]model.Options{{IDs: 2, Hazards: true}, {IDs: 4, Hazards: true}}, 4))
		m.deliver(model.Lines(m.each((*model.Table).StoryOfFirstKey), 0)...)
		m.check(m.now())
	}
}
