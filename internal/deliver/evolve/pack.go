package evolve

import (
	"slices"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/change/convert"
	"github.com/lakefeed/lakefeed/internal/deliver/row"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

var (
	errTwice   = fault.Valueless(fault.New("it comes twice in one image", "keep one of the values"))
	errNotSent = fault.Valueless(fault.New("the source did not send its value, and without DM_MISSING that would read as NULL",
		"have the source send whole rows or before images, or write Parquet with --journal full"))
)

// Packed is the rows of one change. It is valid until its Packer is reset.
type Packed struct {
	Units  []row.Unit
	Losses []Loss
	// Update is nil unless the change may have changed a table's schema or status.
	Update *Update
	// plan is the one that the rows were packed with, or nil if they have not been.
	plan *plan
}

// Loss is one value that did not convert in full.
type Loss struct {
	Table  *table.Table
	Column string
	Kind   change.Loss
}

// Packer is the memory that the rows of one chunk are packed into.
type Packer struct {
	data   row.Buffer
	units  []row.Unit
	losses []Loss
	arena  change.Arena
	// routed is the change as the latest route has it. Its memory serves each route in turn, and so stays in the cache.
	routed  change.Change
	routing change.Arena
	// stamp numbers the images. sent holds, for each file column, the stamp of the last image that had it,
	// so that it need not be cleared for each row.
	sent  [ps.JournalColumns + change.MaxColumns]uint32
	stamp uint32

	// These describe the row that is being packed: the columns that were not sent, and the bytes of its strings.
	missing   []uint16
	textBytes int
}

// Reset takes back all that was packed.
func (p *Packer) Reset() {
	p.truncate(0, 0, 0)
	p.stamp = 0
	clear(p.sent[:])
	p.arena.Reset()
}

func (p *Packer) truncate(data, units, losses int) {
	p.data = p.data[:data]
	p.units = p.units[:units]
	p.losses = p.losses[:losses]
}

// Rows returns all rows since the last reset.
func (p *Packer) Rows() []byte { return p.data }

// Size returns the bytes that have been packed.
func (p *Packer) Size() int { return len(p.data) }

// pack gives each of a plan's targets its rows. After an error it has packed nothing, and out is empty.
func (p *Packer) pack(with *plan, c *change.Change, out *Packed) error {
	data, units := len(p.data), len(p.units)
	losses := len(p.losses)
	for i := range with.targets {
		if err := p.packTarget(&with.targets[i], c); err != nil {
			p.truncate(data, units, losses)
			*out = Packed{}
			return err
		}
	}
	out.Units = slices.Clip(p.units[units:])
	out.Losses = p.losses[losses:]
	out.Update = nil
	out.plan = with
	return nil
}

func (p *Packer) packTarget(t *target, c *change.Change) error {
	if t.awaited != nil && t.showsAwaited(c) {
		return errOutgrown
	}
	routed, deliver, err := p.route(t.route, c)
	if err != nil || !deliver {
		return err
	}
	return p.unit(t, routed)
}

// route returns the change as one of its targets takes it, and whether that target takes it at all.
func (p *Packer) route(route change.Route, c *change.Change) (*change.Change, bool, error) {
	if c.Op == change.Update && !c.OmitsNulls {
		c.After = fillAfter(c.Before, c.After, &p.arena)
	}
	if route.Apply == nil {
		return c, true, nil
	}
	p.routed = *c
	p.routing.Reset()
	deliver, err := route.Apply(&p.routed, &p.routing)
	return &p.routed, deliver, err
}

// fillAfter completes an update's after image: a value that only the before image has is unchanged.
func fillAfter(before, after []change.Value, arena *change.Arena) []change.Value {
	copied := false
	for i, v := range before {
		at := i
		if i >= len(after) || after[i].Column != v.Column {
			at = change.Find(after, v.Column)
		}
		afterHasIt := at >= 0 && after[at].Kind != change.Missing
		if afterHasIt || v.Kind == change.Missing {
			continue
		}
		if !copied {
			after = append(arena.Values(len(before)+len(after)), after...)
			copied = true
		}
		if at >= 0 {
			after[at] = v
		} else {
			after = append(after, v)
		}
	}
	return after
}

// unit packs the one or two rows that a change gives a target.
func (p *Packer) unit(t *target, c *change.Change) (err error) {
	start := len(p.data)
	// The unit is filled in its place, which is quicker than copying a finished one there.
	p.units = append(p.units, row.Unit{})
	u := &p.units[len(p.units)-1]
	u.Table = t.table
	switch c.Op {
	case change.Insert:
		err = p.row(t, u, ps.Insert, c, c.After)
	case change.Delete:
		err = p.row(t, u, ps.Delete, c, c.Before)
	case change.Truncate:
		err = p.row(t, u, ps.Truncate, c, nil)
	default:
		u.Partial = c.Before == nil
		if !u.Partial {
			err = p.row(t, u, ps.Before, c, c.Before)
		}
		if err == nil {
			err = p.row(t, u, ps.After, c, c.After)
		}
	}
	if u.Partial && len(t.key) > 0 {
		u.LacksKey = !t.namesRow(c)
		u.Doubtful = c.Stale != nil && c.Stale == mappingOf(t.route).Doubt
	}
	if c.Time.Loss != change.NoLoss {
		p.losses = append(p.losses, Loss{t.table, ps.ColumnTimestamp, c.Time.Loss})
	}
	u.Data = p.data[start:]
	return err
}

// namesRow reports whether an update or delete without its whole old row names that row by its key.
// A row with NULL in its key can be found only by its whole old image.
func (t *target) namesRow(c *change.Change) bool {
	values, nulls := t.countKey(c.Before)
	if c.Op == change.Delete {
		return values == len(t.key)
	}
	// The new image has all that the old one has. An old image that lacks the key leaves it unchanged.
	values, _ = t.countKey(c.After)
	return values == len(t.key) && nulls == 0
}

// countKey returns how many columns of the key have a value in an image, and how many are NULL.
func (t *target) countKey(image []change.Value) (values, nulls int) {
	for i := 0; i < len(image) && values+nulls < len(t.key); i++ {
		switch {
		case !slices.Contains(t.key, t.fields[image[i].Column].column):
		case image[i].Present():
			values++
		case image[i].Kind == change.Null:
			nulls++
		}
	}
	return values, nulls
}

func (p *Packer) row(t *target, u *row.Unit, op ps.Operation, c *change.Change, image []change.Value) error {
	start := len(p.data)
	p.data.Begin(op, c)
	p.missing = p.missing[:0]
	p.textBytes = 0
	if !t.isWholeRow(image) {
		if err := p.checkColumns(t, image, t.omitsNulls(op, c)); err != nil {
			return err
		}
	}
	if err := p.values(t, image); err != nil {
		return err
	}
	if len(p.missing) > 0 {
		if err := p.listMissing(t, u, op); err != nil {
			return err
		}
	}
	row.End(p.data[start:])
	u.Rows++
	u.TextBytes += int32(p.textBytes) + row.JournalBytes(c)
	return nil
}

// omitsNulls reports whether a column that a row's image leaves out is NULL, as in an insert. Otherwise it is missing.
func (t *target) omitsNulls(op ps.Operation, c *change.Change) bool {
	if op == ps.Insert || op == ps.Truncate {
		return true
	}
	return c.OmitsNulls && (op == ps.After || op == ps.Delete && t.declaredKeyless)
}

// isWholeRow reports whether an image has just the current columns, in their order. Most do, and need no more checking.
func (t *target) isWholeRow(image []change.Value) bool {
	if !t.fieldsAreCurrent || len(image) != len(t.fields) {
		return false
	}
	for i := range image {
		if int(image[i].Column) != i {
			return false
		}
	}
	return true
}

// checkColumns fails for a value that has no column yet or comes twice, and notes the columns that an image is missing.
func (p *Packer) checkColumns(t *target, image []change.Value, omitsNulls bool) error {
	p.stamp++
	for i := range image {
		column := t.fields[image[i].Column].column
		switch {
		case column == 0 && image[i].Present():
			return errOutgrown
		case column != 0 && p.sent[column] == p.stamp:
			return columnError(t.table, t.column(column).SourceName(), errTwice)
		}
		p.sent[column] = p.stamp
	}
	if omitsNulls {
		return nil
	}
	for _, column := range t.current {
		if p.sent[column] != p.stamp {
			p.missing = append(p.missing, column)
		}
	}
	return nil
}

// values packs an image.
func (p *Packer) values(t *target, image []change.Value) error {
	for i := p.usualValues(t.fields, image, 0); i < len(image); i = p.usualValues(t.fields, image, i+1) {
		f := &t.fields[image[i].Column]
		if f.column == 0 {
			continue
		}
		if err := p.value(t, f, image[i]); err != nil {
			return columnError(t.table, t.column(f.column).SourceName(), err)
		}
	}
	return nil
}

// usualValues packs an image's values from the ith on, and returns the index of the first that it leaves to value.
func (p *Packer) usualValues(fields []field, image []change.Value, i int) int {
	for ; uint(i) < uint(len(image)); i++ {
		v := &image[i]
		f := &fields[v.Column]
		column, stored := f.column, f.stored
		switch {
		case v.Loss != change.NoLoss:
			return i
		case !f.hasFastPath(v.Kind):
			if v.Kind != change.Null {
				return i
			}
		case v.Kind == change.Bool:
			p.data.Number(column, v.Int())
		case stored.Kind == ps.String:
			text := v.Bytes()
			if !convert.ValidText(text) {
				return i
			}
			p.textBytes += len(text)
			p.data.Bytes(column, text)
		default:
			bits, ok := convert.QuickText(stored, v.Bytes())
			if !ok {
				return i
			}
			p.data.Number(column, bits)
		}
	}
	return i
}

// value packs any value.
func (p *Packer) value(t *target, f *field, v change.Value) (err error) {
	sent := v
	switch {
	case !v.Present():
	case f.declared == f.stored && f.quick != 0:
		v, err = convert.To(f.stored, v, &p.arena)
	default:
		v, err = t.convert(f, v, &p.arena)
	}
	if err != nil {
		v, err = fitOutlier(f, sent, err, &p.arena)
	}
	if err != nil {
		return err
	}
	if v.Loss != change.NoLoss {
		p.losses = append(p.losses, Loss{t.table, t.column(f.column).Name, v.Loss})
	}
	switch {
	case v.Kind >= change.Number:
		p.textBytes += len(v.Bytes())
		p.data.Bytes(f.column, v.Bytes())
	case v.Kind == change.Missing:
		p.missing = append(p.missing, f.column)
	case v.Kind != change.Null:
		p.data.Number(f.column, v.Int())
	}
	return nil
}

// listMissing gives the row its DM_MISSING.
func (p *Packer) listMissing(t *target, u *row.Unit, op ps.Operation) error {
	slices.Sort(p.missing)
	isOld := op == ps.Before || op == ps.Delete
	if t.refuseMissing && !isOld {
		return columnError(t.table, t.column(p.missing[0]).SourceName(), errNotSent)
	}
	u.Partial = u.Partial || isOld
	u.LacksValues = op == ps.Insert
	u.TextBytes += int32(2 * len(p.missing))
	p.data.Missing(p.missing)
	return nil
}

// convert handles a value whose column is inferred, or is stored as another type than declared.
func (t *target) convert(f *field, v change.Value, arena *change.Arena) (change.Value, error) {
	column := t.column(f.column)
	switch {
	case f.declared.Kind == ps.Unknown:
		return fitUntyped(column, v, arena)
	case f.followsValues:
		return fitNumber(column, f.declared, v, arena)
	case f.declared.Kind == ps.Date && f.stored.Kind == ps.Timestamp:
		day, err := convert.To(f.declared, v, arena)
		if err != nil || !day.Present() {
			return day, err
		}
		return convert.To(f.stored, day, arena)
	}
	if earlier := earlierTimestamp(column); f.declared.Kind == ps.String && earlier.Kind != ps.Unknown {
		// A key's text takes the form that its older rows have.
		if moment, err := convert.To(earlier, v, arena); err == nil && moment.Loss == change.NoLoss {
			return convert.Cast(moment, earlier, f.stored, arena), nil
		}
	}
	v, err := convert.To(f.declared, v, arena)
	if err != nil {
		return v, err
	}
	if detour, ok := convert.Detour(f.declared, f.stored, column.Earlier); ok {
		return convert.Cast(convert.Cast(v, f.declared, detour, arena), detour, f.stored, arena), nil
	}
	return convert.Cast(v, f.declared, f.stored, arena), nil
}
