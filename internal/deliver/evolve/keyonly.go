package evolve

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/change/convert"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// badTombstone returns the error for a tombstone that cannot delete its row. The cause quotes no value.
func badTombstone(format string, args ...any) error {
	return fault.Valueless(fault.New(fmt.Sprintf(format, args...), "if its row is in the lake, send a delete event for it"))
}

// resolveKeyOnly packs the delete of a tombstone for its targets as they are. Unlike any other change, it never
// makes or changes a table: its key says too little about the table's columns and their types.
func (c *Catalog) resolveKeyOnly(from *change.Stream, ch *change.Change, p *Packer) (Packed, error) {
	routes, err := c.config.Routes(ch.Layout)
	if err != nil {
		return Packed{}, err
	}
	var toRows []change.Route
	for _, route := range routes {
		t := c.tables[route.Layout.Name.String()]
		if t == nil && ch.Layout.MustExist {
			return Packed{}, badTombstone("the tombstone's table cannot be told: it seems to be %s, which the lake does not have", route.Layout.Name)
		}
		if t == nil || len(t.Columns) == 0 {
			continue // There is no row to delete.
		}
		route.Layout = respelled(route.Layout, t)
		if err := checkTombstoneKey(route.Layout, t); err != nil {
			return Packed{}, err
		}
		toRows = append(toRows, withoutNewColumns(route, t))
	}
	d := c.newDraft(from, ch.Layout)
	compiled := d.compile(ch.Layout, toRows)
	compiled.useStoredTypes()
	var packed Packed
	err = p.pack(compiled, ch, &packed)
	if errors.Is(err, errOutgrown) {
		return Packed{}, badTombstone("%s: the tombstone's key does not fit the types of the table's columns", ch.Layout.Name)
	}
	if err != nil {
		return Packed{}, err
	}
	if remappings := d.noteHashes(toRows); len(remappings) > 0 {
		packed.Update = new(Update)
		c.keepRemappings(remappings, packed.Update)
	}
	c.plans.add(compiled)
	for _, route := range routes {
		c.plans.depend(compiled, route.Layout.Name.String()) // A target that gets its first row outdates the plan.
	}
	return packed, nil
}

// checkTombstoneKey checks that a tombstone has all of the table's key, and that its own key is of that table.
func checkTombstoneKey(layout *change.Layout, t *table.Table) error {
	for _, name := range slices.Concat(t.Key, layout.Key) {
		if !slices.ContainsFunc(layout.Columns, func(c change.Column) bool { return c.Name == name }) {
			return badTombstone("%s: the tombstone's key lacks %q, which is part of the table's key", t.Name(), name)
		}
		if !hasSourceColumn(t, name) {
			return badTombstone("%s: the tombstone's key has %q, which is no column of the table", t.Name(), name)
		}
	}
	return nil
}

func hasSourceColumn(t *table.Table, name string) bool {
	return slices.ContainsFunc(t.Columns, func(c table.Column) bool { return c.SourceName() == name })
}

// withoutNewColumns returns a route that leaves out the columns that the table lacks, such as one that a mapping has just added.
func withoutNewColumns(route change.Route, t *table.Table) change.Route {
	isNew := make([]bool, len(route.Layout.Columns))
	for i, column := range route.Layout.Columns {
		isNew[i] = !hasSourceColumn(t, column.Name)
	}
	apply := route.Apply
	route.Apply = func(c *change.Change, arena *change.Arena) (bool, error) {
		if apply != nil {
			deliver, err := apply(c, arena)
			if !deliver || err != nil {
				return false, err
			}
		}
		image := append(arena.Values(len(c.Before)), c.Before...)
		c.Before = slices.DeleteFunc(image, func(v change.Value) bool { return isNew[v.Column] })
		return true, nil
	}
	return route
}

// useStoredTypes has a value read as its column's type wherever its declared type would widen the column.
func (p *plan) useStoredTypes() {
	for _, t := range p.targets {
		for i := range t.fields {
			f := &t.fields[i]
			isDeclared := f.column != 0 && f.declared.Kind != ps.Unknown
			if isDeclared && !f.followsValues && convert.Widen(f.stored, f.declared) != f.stored {
				f.declared = ps.Type{}
				f.quick = 0
			}
		}
	}
}
