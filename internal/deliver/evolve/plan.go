package evolve

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/change/convert"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// errOutgrown means that a table must grow before it can take a change.
var errOutgrown = errors.New("the table's schema has to grow")

// plan says how to pack the changes of one layout into fixed versions of its targets.
type plan struct {
	layout  *change.Layout
	targets []target
	// outdated is set when a table or declaration that it rests on has changed.
	outdated atomic.Bool
	// only is the array of targets if there is just one, so that it comes into the cache with the plan.
	only [1]target
}

// target is one table that a plan writes to.
type target struct {
	route change.Route
	table *table.Table
	// lastFrom is the stream of its latest row, and status is the table's. Only the serial stage uses them.
	lastFrom *change.Stream
	status   *tracked
	// lastSnapshot is that row's part in a snapshot, and layoutFollowed says that the status has the plan's layout.
	lastSnapshot   change.SnapshotPart
	layoutFollowed bool
	// keyIsRow says that the source names all the table's columns as its key.
	keyIsRow bool
	// declaredKeyless says that the source has declared the table without a key, and that no mapping gives it one.
	declaredKeyless bool
	// awaited has, for each column of the source, the sighting that would be news to its mapping's record. It is mostly nil.
	awaited []sighting
	// key lists the file columns of the key.
	key []uint16
	// fields has one for each column of the route's layout.
	fields []field
	// current lists the file columns of the source's current schema. Those that an image lacks are missing.
	current []uint16
	// fieldsAreCurrent says that fields has the same columns, in the same order.
	fieldsAreCurrent bool
	refuseMissing    bool
}

// field says how to pack the values of one column.
type field struct {
	// declared is zero where the type is inferred.
	declared, stored ps.Type
	// column is the place in the file. It is 0 while the column waits for its first value, or is dropped.
	column uint16
	// followsValues says that fitNumber converts its values.
	followsValues bool
	// quick has a bit for each kind of value that takes the fast path: a bool as it is, convert.QuickText, or a check that a string is UTF-8.
	quick uint32
}

func (d *draft) compile(source *change.Layout, routes []change.Route) *plan {
	p := &plan{layout: source}
	p.targets = p.only[:0]
	for _, route := range routes {
		p.targets = append(p.targets, d.compileTarget(source, route))
	}
	return p
}

func (d *draft) compileTarget(source *change.Layout, route change.Route) target {
	e := d.edit(route.Layout)
	t := target{route: route, table: e.Table, fields: make([]field, len(route.Layout.Columns)), refuseMissing: d.catalog.config.RefuseMissing}
	t.status = e.status
	t.keyIsRow = e.keyIsRow(source, route.Layout)
	if declared := d.catalog.declarations[source.Name.String()]; declared != nil {
		t.declaredKeyless = len(declared.Key) == 0 && len(e.Key) == 0
	}
	for _, name := range e.Key {
		if at, known := e.index[name]; known {
			t.key = append(t.key, fileColumn(at))
		}
	}
	// An open layout lists every name that the decoders have met, even in later records, so it cannot say which columns
	// are current. Then the inferred columns are, and those that have a declared type.
	current := make([]bool, len(e.Columns))
	for i, column := range e.Columns {
		current[i] = !column.Dropped && (route.Layout.Open || source.Open && column.Inferred)
	}
	for i, column := range route.Layout.Columns {
		at, known := e.index[column.Name]
		if !known || e.Columns[at].Dropped {
			continue
		}
		if !source.Open || column.Type.Kind != ps.Unknown {
			current[at] = true
		}
		stored := e.Columns[at]
		t.fields[i] = field{declared: column.Type, stored: stored.Type, column: fileColumn(at), quick: quickKinds(column.Type, stored)}
		t.fields[i].followsValues = followsValues(column, stored.Type)
	}
	for i := range current {
		if current[i] {
			t.current = append(t.current, fileColumn(i))
		}
	}
	t.fieldsAreCurrent = slices.EqualFunc(t.fields, t.current, func(f field, column uint16) bool { return f.column == column })
	return t
}

func (f *field) hasFastPath(kind change.Kind) bool { return f.quick&(1<<(kind&31)) != 0 }

func quickKinds(declared ps.Type, stored table.Column) uint32 {
	kind := stored.Type.Kind
	switch {
	case declared.Kind == ps.String && earlierTimestamp(&stored).Kind != ps.Unknown:
		return 0
	case kind == ps.String && (declared.Kind == ps.Unknown || declared.Kind == ps.String):
		return 1 << change.String
	case kind == ps.String && change.IsUnsized(declared) && !stored.Normalized:
		return 1<<change.String | 1<<change.Number
	case declared == stored.Type && kind == ps.Bool:
		return 1 << change.Bool
	case declared == stored.Type:
		return 1<<change.String | 1<<change.Number
	case declared.Kind != ps.Unknown:
		return 0
	case kind == ps.Int64, kind == ps.Float64:
		return 1 << change.Number
	case kind == ps.Bool:
		return 1 << change.Bool
	}
	return 0
}

func fileColumn(i int) uint16 { return uint16(ps.JournalColumns + i) }

func (t *target) column(fileColumn uint16) *table.Column {
	return &t.table.Columns[fileColumn-ps.JournalColumns]
}

// fitUntyped converts a value that has no declared type to its column's, or returns errOutgrown.
func fitUntyped(column *table.Column, v change.Value, arena *change.Arena) (change.Value, error) {
	stored := column.Type
	if breaksNarrow(column, v, arena) {
		return v, errOutgrown
	}
	if !column.Inferred && !stored.IsText() {
		// A column that was declared once still reads values as that type.
		if out, err := convert.To(stored, v, arena); err == nil {
			return out, nil
		}
	}
	t, out, err := convert.Infer(v, arena)
	if err != nil {
		return out, err
	}
	isInteger := t.Kind == ps.Int64
	exactAsFloat := isInteger && convert.FitsFloat(out.Int())
	switch {
	case t == stored && (!isInteger || exactAsFloat || column.Wide):
		// The first integer that no float holds is not taken here, since the column must be marked as wide.
		return out, nil
	case t != stored && convert.Widen(stored, t) == stored, exactAsFloat && stored.Kind == ps.Float64:
		return convert.Cast(out, t, stored, arena), nil
	case !column.Inferred && v.Kind == change.String && stored.IsText():
		if out, err := convert.To(stored, v, arena); err == nil {
			return out, nil
		}
	}
	return out, errOutgrown
}
