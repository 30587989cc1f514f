// Package evolve keeps the versions of each table's schema, and packs changes into rows of the current version.
//
// A schema changes at one record, so only the serial stage may change it. To keep that stage short, the [Catalog]
// compiles each source layout into a plan. The decoders call [Catalog.PackAhead] with those plans, in parallel.
// The serial stage then calls [Catalog.Resolve], which takes their rows if the plan is still current.
// If it is not, or the change does not fit, Resolve grows the schema in a draft (draft.go) and packs the change again.
package evolve

import (
	"errors"
	"maps"
	"slices"

	"github.com/lakefeed/lakefeed/internal/base/budget"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/lake/table"
)

// Config is what a Catalog starts from.
type Config struct {
	// Tables and Declarations are the lake's.
	Tables       []*table.Table
	Declarations []*table.Declaration
	Memory       budget.Budget
	// StatusOf returns a table's status in the lake.
	StatusOf func(name string) table.Status
	// Refreshing says that each table is emptied before its first row, until [Catalog.EndRefresh].
	Refreshing bool
	// IsOpen reports whether a stream is inside a transaction.
	IsOpen func(stream string) bool
	// Routes gives a source table's targets. If it is nil, each table is its own.
	Routes func(source *change.Layout) ([]change.Route, error)
	// RefuseMissing makes a value that is missing from a new row a bad record, for output without DM_MISSING.
	RefuseMissing bool
	// FixedColumns warns when a column is added, for output whose readers are given a definition.
	FixedColumns bool
}

// Catalog holds the current version of every table. Only PackAhead may be called from other goroutines.
type Catalog struct {
	config       Config
	tables       map[string]*table.Table
	declarations map[string]*table.Declaration
	// columns counts those of all tables.
	columns int
	// folders holds the tables' folders as a disk that ignores case sees them.
	folders map[string]bool
	// named holds the tables that a change or a declaration has been routed to in this run.
	named map[string]bool
	// tracked holds the status of those tables, and unborn names the tables that have had nothing but bad records.
	tracked    map[string]*tracked
	unborn     map[string]bool
	refreshing bool
	// formerTargets has the tables that each source table had fed when the run began. It is made when it is first needed.
	formerTargets map[string][]string
	// lastKept is the latest edit of a draft that was kept, or nil.
	lastKept *edit
	plans    planCache
}

// Update is what a change or a declaration has done to the schemas and statuses of tables. It must be committed with it.
type Update struct {
	Tables      []*table.Table
	Declaration *table.Declaration
	// Events lack their Sequence, which is known only when the rows are numbered.
	Events []table.Event
}

// WithoutRows returns what still holds of an update when the rows that came with it are skipped as duplicates.
func (u *Update) WithoutRows() *Update {
	kept := *u
	kept.Events = slices.DeleteFunc(slices.Clone(u.Events), func(e table.Event) bool { return e.Kind != table.BecameStale })
	return &kept
}

// NewCatalog returns a catalog of the lake's tables.
func NewCatalog(config Config) *Catalog {
	c := &Catalog{
		config:       config,
		tables:       map[string]*table.Table{},
		declarations: map[string]*table.Declaration{},
		folders:      map[string]bool{},
		named:        map[string]bool{},
		tracked:      map[string]*tracked{},
		unborn:       map[string]bool{},
		refreshing:   config.Refreshing,
	}
	c.plans.init(config.Memory.Columns() * 3 / 2)
	for _, t := range config.Tables {
		c.setTable(t)
	}
	for _, d := range config.Declarations {
		c.declarations[d.Table] = d
	}
	if c.config.Routes == nil {
		c.config.Routes = func(source *change.Layout) ([]change.Route, error) { return []change.Route{{Layout: source}}, nil }
	}
	return c
}

func (c *Catalog) setTable(t *table.Table) {
	c.columns += len(t.Columns)
	if old := c.tables[t.Name()]; old != nil {
		c.columns -= len(old.Columns)
	}
	c.tables[t.Name()] = t
	c.folders[foldPath(t.Folder)] = true
}

// Size returns how many tables there are, and how many columns they have together.
func (c *Catalog) Size() (tables, columns int) { return len(c.tables), c.columns }

// Emptied notes that a table gets a T row that no source has sent.
func (c *Catalog) Emptied(t *table.Table) { c.track(t.Name()).Status = table.Status{} }

// BeginRefresh has each table count as emptied before its next row, as [Config.Refreshing] does from the start.
func (c *Catalog) BeginRefresh() {
	c.refreshing = true
	for name := range c.tracked {
		c.plans.retire(name)
	}
	clear(c.tracked)
	clear(c.named)
}

// EndRefresh returns the tables that a change or a declaration has been routed to so far, whether or not that gave a row.
func (c *Catalog) EndRefresh() (tables []*table.Table) {
	c.refreshing = false
	for _, name := range slices.Sorted(maps.Keys(c.named)) {
		tables = append(tables, c.tables[name])
	}
	return tables
}

// PackAhead packs a change with the plan that is current now. It leaves packed empty if there is none, or the change does not fit.
func (c *Catalog) PackAhead(ch *change.Change, packed *Packed, p *Packer) {
	if ch.Err != nil || ch.Op >= change.Truncate {
		return
	}
	if current := c.plans.find(ch.Layout); current != nil {
		_ = p.pack(current, ch, packed) // Resolve meets the same error, in the change's turn.
	}
}

// Resolve makes packed the rows of an insert, update, delete or truncate, and grows its tables as needed.
// packed comes with the result of PackAhead. After an error no table has changed.
// The error is a bad record, unless it has an exit status of its own.
func (c *Catalog) Resolve(from *change.Stream, ch *change.Change, packed *Packed, p *Packer) error {
	if packed.plan == nil || packed.plan.outdated.Load() {
		if err := c.packInTurn(from, ch, packed, p); err != nil {
			return err
		}
	}
	c.observe(from, ch, packed)
	packed.plan = nil // A chunk that adds a column with each record must not keep thousands of plans.
	return nil
}

func (c *Catalog) packInTurn(from *change.Stream, ch *change.Change, packed *Packed, p *Packer) (err error) {
	// A truncate always takes the long way, since it may drop columns and start the types afresh.
	if current := c.plans.find(ch.Layout); current != nil && ch.Op != change.Truncate {
		err = p.pack(current, ch, packed)
		if !errors.Is(err, errOutgrown) {
			return err
		}
	}
	if ch.Layout.KeyOnly {
		*packed, err = c.resolveKeyOnly(from, ch, p)
		return err
	}
	*packed, err = c.grow(from, ch, p)
	return err
}

// grow changes the tables in a draft, and keeps the draft only if the change then packs.
func (c *Catalog) grow(from *change.Stream, ch *change.Change, p *Packer) (Packed, error) {
	d := c.newDraft(from, ch.Layout)
	d.change = ch
	d.truncating = ch.Op == change.Truncate
	declared := c.declarations[ch.Layout.Name.String()]
	if declared != nil && ch.Layout.Open {
		// A target that a mapping has added since takes its columns in the declared order.
		routes, err := d.openDeclared(&change.Layout{Name: ch.Layout.Name, Key: declared.Key, Columns: declared.Columns})
		if err != nil {
			return Packed{}, err
		}
		for _, route := range routes {
			d.followDrops(route.Layout, true)
		}
	}
	source := bind(ch.Layout, declared)
	routes, err := d.open(source)
	if err != nil {
		return Packed{}, err
	}
	remappings, err := d.remap(source, routes, ch)
	if err != nil {
		return Packed{}, err
	}
	for _, route := range routes {
		if err := d.fit(route, ch, p); err != nil {
			return Packed{}, err
		}
		if !ch.Layout.Open {
			d.followDrops(route.Layout, false)
		}
	}
	if err := d.checkSize(); err != nil {
		return Packed{}, err
	}
	compiled := d.compile(ch.Layout, routes)
	var packed Packed
	if err := p.pack(compiled, ch, &packed); err != nil {
		return Packed{}, err
	}
	packed.Update = d.keep()
	c.keepRemappings(remappings, packed.Update)
	if source.Lineage != nil {
		c.keepRemappings(d.noteHashes(routes), packed.Update)
	}
	compiled.await(source, remappings)
	c.plans.add(compiled)
	return packed, nil
}

// Declare takes the columns and key that a source declares for a table. Errors are as in Resolve.
func (c *Catalog) Declare(from *change.Stream, layout *change.Layout) (*Update, error) {
	d := c.newDraft(from, layout)
	whole := *layout
	whole.Keyless = len(layout.Key) == 0
	routes, err := d.openDeclared(&whole)
	if err != nil {
		return nil, err
	}
	name := layout.Name.String()
	old := c.declarations[name]
	if old == nil || !slices.Equal(old.Key, layout.Key) || !slices.Equal(old.Columns, layout.Columns) {
		declared := &table.Declaration{Table: name, Key: layout.Key, Columns: layout.Columns, Version: 1}
		if old != nil {
			declared.Version = old.Version + 1
		}
		c.declarations[name] = declared
		c.plans.retire(name)
		for _, route := range routes {
			d.followDrops(route.Layout, false)
			d.edit(route.Layout).endInference()
		}
	}
	update := d.keep()
	c.keepRemappings(d.noteDeclared(layout, routes), update)
	// The update has the versions that have not changed too, since the transaction that made them may have been dropped.
	update.Declaration = c.declarations[name]
	update.Tables = nil
	for _, route := range routes {
		update.Tables = append(update.Tables, c.tables[route.Layout.Name.String()])
	}
	return update, nil
}

// bind gives an open layout the types and key of its table's declaration. Its columns keep their numbers.
func bind(layout *change.Layout, declared *table.Declaration) *change.Layout {
	if !layout.Open || declared == nil {
		return layout
	}
	bound := *layout
	bound.Open = false
	bound.Key = declared.Key
	bound.Columns = slices.Clone(layout.Columns)
	index := make(map[string]int, len(layout.Columns))
	for i, column := range layout.Columns {
		index[column.Name] = i
	}
	for _, column := range declared.Columns {
		if i, seen := index[column.Name]; seen {
			bound.Columns[i] = column
		} else {
			bound.Columns = append(bound.Columns, column)
		}
	}
	return &bound
}
