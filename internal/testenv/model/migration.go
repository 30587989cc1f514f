package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// columnTypes are the types that a column can have. Each holds the values of those before it.
var columnTypes = []string{"int32", "int64", "decimal(22,2)", "string"}

const decimalType = 2

type column struct {
	name string
	// declared is its type at the source, and widest is its type in the current state. Both are indexes into columnTypes.
	declared, widest int
	dropped          bool
}

// Declare returns the schema record.
func (t *Table) Declare() []Record {
	var columns []string
	for _, c := range t.present() {
		columns = append(columns, fmt.Sprintf(`{"name":%q,"type":%q}`, c.name, columnTypes[c.declared]))
	}
	key, _ := json.Marshal(append([]string{}, t.key...))
	return t.toAll(fmt.Sprintf(`{"op":"schema","table":%q,"key":%s,"columns":[%s]}`, t.Name, key, strings.Join(columns, ",")))
}

// Migrate changes a column, a type or the key, and declares the table again.
func (t *Table) Migrate() []Record {
	if !t.partitioned() && t.oneIn(6) {
		return t.setKey(pick(t, KeyOfOne, KeyOfTwo, nil))
	}
	migrations := []func(){t.addColumn, t.changeType}
	if !t.partitioned() {
		migrations = append(migrations, t.dropColumn, t.bringColumnBack, t.bringColumnBack)
	}
	pick(t, migrations...)()
	return t.Declare()
}

func (t *Table) addColumn() {
	c := &column{name: fmt.Sprint("added", len(t.columns)), dropped: true}
	t.columns = append(t.columns, c)
	t.bringIn(c)
}

func (t *Table) bringColumnBack() {
	if i := slices.IndexFunc(t.columns, func(c *column) bool { return c.dropped }); i >= 0 {
		t.bringIn(t.columns[i])
	}
}

func (t *Table) bringIn(c *column) {
	c.dropped = false
	for _, r := range t.rows {
		r[c.name] = null
	}
	t.setType(c, c.declared)
}

func (t *Table) dropColumn() {
	if others := t.others(); len(others) > 1 {
		pick(t, others...).dropped = true
		t.reshaped = t.hasHadRows
	}
}

func (t *Table) changeType() {
	c := pick(t, t.present()...)
	if t.partitioned() {
		t.setType(c, min(c.declared+1, len(columnTypes)-1))
	} else {
		t.setType(c, t.random.IntN(len(columnTypes)))
	}
}

func (t *Table) setType(c *column, declared int) {
	c.declared = declared
	c.widest = max(c.widest, declared)
	if !t.hasHadRows {
		c.widest = declared
	}
	t.reshaped = t.hasHadRows
}

// setKey names a first key, and declares the table again. Among hazards, it may also replace or drop the key.
func (t *Table) setKey(key []string) []Record { return append(t.changeKey(key), t.Declare()...) }

// changeKey returns the deletes of the rows that were in the new key's way.
func (t *Table) changeKey(key []string) (deletes []Record) {
	replacesKey := t.keyed() && t.hasHadRows
	wasShared := !t.keyed() && t.hasHadDuplicates
	if slices.Equal(key, t.key) || (replacesKey || wasShared) && !t.options.Hazards {
		return nil
	}
	for key != nil && t.findDuplicate(key) >= 0 {
		deletes = append(deletes, t.delete(t.findDuplicate(key))...)
	}
	t.key = key
	t.keyDoubtful = t.keyDoubtful || wasShared
	if replacesKey {
		// The earlier changes named their rows by the old key alone.
		t.unknowable[ps.StaleKey] = true
		t.unknowable[ps.StaleNoKey] = true
	}
	return deletes
}
