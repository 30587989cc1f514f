// Package model judges whatever turns changes back into a table. A [Table] stands for a table at the source.
// It changes at random, reports each change as lines of lakefeed's JSON format, and knows its own rows:
//
//	table := model.New("shop.orders", seed, model.Options{Key: model.KeyOfOne, IDs: 10})
//	deliver(table.Declare())
//	deliver(table.Story(100))
//	rows, failure := query("SELECT * FROM shop.orders")
//	err := table.Expect().Check(staleness("shop.orders"), rows, failure)
//
// The changes have the awkward features of real sources: updates that leave out unchanged columns, before images that
// are whole, partial or absent, keys that change, pass each other or hold a null, and commit times that tie or go backwards.
// Some steps leave a reader unable to know the rows. Only after one of those may the table be stale. Equal seeds give equal steps.
//
//	model.go      the table, and the story of its steps
//	changes.go    inserts, updates and deletes
//	migration.go  changes of columns, types and key
//	record.go     rows, and their records
//	expect.go     the verdict
package model

import (
	"fmt"
	"math/rand/v2"
	"slices"

	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// These are the keys that a table can begin with. The column part often holds NULL.
var (
	KeyOfOne = []string{"id"}
	KeyOfTwo = []string{"id", "part"}
)

// Options say what kind of table it is, and what may happen to it.
type Options struct {
	// Key is its first key, or nil.
	Key []string
	// IDs is the number of ids that inserts choose from. A low number makes keys come back often.
	IDs int
	// Hazards lets a story have the steps after which the rows cannot be known: lost changes, and changes of key.
	Hazards bool
	// Partitions, if it is above 1, spreads the records over that many streams that have no order among them.
	// The table is then never truncated, and its columns only grow.
	Partitions int
}

// Table is a source table. It begins with the columns id, part, a, b and c.
type Table struct {
	// Name is schema.table.
	Name string

	options Options
	random  *rand.Rand
	// columns holds every column that there has been, in the order in which they came.
	columns []*column
	key     []string
	rows    []row
	// transactions counts the ids that have been given out.
	transactions int

	// These describe the time since the last truncate.
	hasHadRows, reshaped, hasHadDuplicates bool
	// unknowable holds the kinds of staleness that the steps have given cause for.
	unknowable map[ps.StaleKind]bool
	// keyDoubtful says that rows shared the key before it was named.
	keyDoubtful bool
}

// New returns an empty table.
func New(name string, seed uint64, options Options) *Table {
	t := &Table{Name: name, options: options, random: rand.New(rand.NewPCG(seed, 1)), key: options.Key, unknowable: map[ps.StaleKind]bool{}}
	for _, name := range []string{"id", "part", "a", "b", "c"} {
		t.columns = append(t.columns, &column{name: name})
	}
	return t
}

// Story takes some random steps, and returns their records. Most steps are changes, and a few are migrations.
func (t *Table) Story(steps int) (records []Record) {
	for range steps {
		records = append(records, t.step()...)
	}
	return records
}

// StoryOfFirstKey is the whole story of a table that begins without a key: some changes, the naming of one, and a few more.
func (t *Table) StoryOfFirstKey() []Record {
	records := t.Declare()
	for range 3 + t.random.IntN(12) {
		records = append(records, t.Change()...)
	}
	records = append(records, t.setKey(pick(t, KeyOfOne, KeyOfTwo))...)
	for range t.random.IntN(5) {
		records = append(records, t.Change()...)
	}
	return records
}

func (t *Table) step() []Record {
	switch {
	case t.oneIn(12):
		return t.Migrate()
	case t.oneIn(90) && !t.partitioned():
		return t.Truncate()
	case t.oneIn(150) && t.options.Hazards:
		return t.LoseChange()
	default:
		return t.Change()
	}
}

// Truncate empties the table.
func (t *Table) Truncate() []Record {
	t.rows = nil
	t.startAfresh()
	return t.toAll(fmt.Sprintf(`{"op":"truncate","table":%q}`, t.Name))
}

// Snapshot returns the records that fill the table again after --refresh-tables has emptied it.
func (t *Table) Snapshot() []Record {
	t.startAfresh()
	records := t.Declare()
	for _, r := range t.rows {
		t.noteRows()
		records = append(records, t.record(t.newTransaction(), r, "insert", t.image("after", r, everyColumn)))
	}
	return records
}

func (t *Table) startAfresh() {
	t.hasHadRows = false
	t.reshaped = false
	t.hasHadDuplicates = false
	t.keyDoubtful = false
	clear(t.unknowable)
	for _, c := range t.present() {
		c.widest = c.declared
	}
}

// LoseChange inserts a row whose record is bad, so that --on-error reject sets it aside.
func (t *Table) LoseChange() []Record {
	r, free := t.newRow()
	if !free {
		return nil
	}
	t.rows = append(t.rows, r)
	t.unknowable[ps.StaleRejected] = true
	return []Record{t.record(t.newTransaction(), r, "insert", `"after":{"id":1,"id":2}`)}
}

func (t *Table) keyed() bool       { return len(t.key) > 0 }
func (t *Table) partitioned() bool { return t.options.Partitions > 1 }

// present returns the columns that the source has now.
func (t *Table) present() []*column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return c.dropped })
}

// others returns the present columns but for id and part, which are the ones that keys are made of.
func (t *Table) others() []*column { return t.present()[2:] }

func (t *Table) oneIn(n int) bool { return t.random.IntN(n) == 0 }

func pick[T any](t *Table, choices ...T) T { return choices[t.random.IntN(len(choices))] }
