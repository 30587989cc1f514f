// Package native decodes lakefeed's own format, --format json: one JSON object for each change.
//
//	{"op":"insert","table":"shop.orders","txid":"41","after":{"id":1}}
//
// [New] returns the format. header.go reads the members around the images, and declaration.go reads schema records.
package native

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"

	"github.com/lakefeed/lakefeed/internal/base/budget"
	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/capture/decode/jsonscan"
	"github.com/lakefeed/lakefeed/internal/change"
)

const otherFormat = "; if the input is not lakefeed's own JSON, name its format with --format"

// New returns the format. Its decoders share one cache of column names, which stays within its shares of memory.
func New(memory budget.Budget) change.Format {
	tables := jsonscan.NewTables(memory)
	return change.Format{
		NewSplitter: jsonscan.NewSplitter,
		NewDecoder:  func() change.Decoder { return newDecoder(tables) },
		Preamble:    isDeclaration,
	}
}

// isDeclaration reports whether a record is one schema record.
func isDeclaration(record []byte) bool {
	if beginsWithOtherOp(record) {
		return false
	}
	var list change.List
	d := newDecoder(jsonscan.NewTables(budget.Least))
	d.arena = &list.Arena
	d.scanner.ReadRecord(record, &list, func(out *change.List) { d.readEnvelope(out.Add()) })
	return len(list.Changes) == 1 && list.Changes[0].Op == change.Declare
}

// beginsWithOtherOp spares most records a new decoder, which costs as much as decoding dozens of them.
func beginsWithOtherOp(record []byte) bool {
	var s jsonscan.Scanner
	s.Reset(record, new(change.Arena))
	s.Object()
	member, _, _ := s.NamedMember(members, memberOp)
	return member == memberOp && change.Op(wordIndex(s.Value(), opWords)) != change.Declare
}

// The members, in the order that they usually come in.
const (
	memberOp = iota
	memberTable
	memberTxID
	memberSeq
	memberTS
	memberUser
	memberBefore
	memberAfter
	memberTxInd
	memberKey
	memberColumns
	memberCount
)

var (
	memberNames = []string{"op", "table", "txid", "seq", "ts", "user", "before", "after", "txind", "key", "columns"}
	members     = jsonscan.NewNames(memberNames...)
)

type decoder struct {
	scanner jsonscan.Scanner
	images  jsonscan.ImageReader
	arena   *change.Arena
	// envelope holds the members of the object being read, except the images.
	envelope [memberCount]change.Value
	// seen has a bit for each member that has come, and repeated for each that has come twice.
	seen, repeated uint
	// scalars takes the members that the scanner's fast path reads. It is full, and so stops that, where the images usually come.
	scalars   [memberBefore]change.Value
	headerErr error
	// lastTime is the commit time that lastTimeText was read as. The changes of a transaction usually share it.
	lastTime     change.Value
	lastTimeText []byte
}

func newDecoder(tables *jsonscan.Tables) *decoder {
	return &decoder{images: tables.NewImageReader()}
}

// Decode reads each object of the record.
func (d *decoder) Decode(record *change.Record, out *change.List) {
	d.arena = &out.Arena
	d.scanner.ReadRecord(record.Data, out, d.readObject)
}

// readObject appends the change that comes next, which may be a bad one.
func (d *decoder) readObject(out *change.List) {
	c := out.Add()
	d.readEnvelope(c)
	if c.Err == nil {
		c.Err = d.body(c)
	}
}

// readEnvelope reads an object, and gives the change its header and operation, or an error.
func (d *decoder) readEnvelope(c *change.Change) {
	scanErr := d.scan()
	// Even a bad change needs its header, which says whether the transaction before it is whole.
	headerErr := d.header(c)
	switch {
	case scanErr == nil && headerErr == nil:
		c.Op, c.Err = parseOp(d.envelope[memberOp])
	case errors.Is(scanErr, jsonscan.ErrSyntax):
		c.Err = fault.Hint(scanErr, "correct the record; if the input is not JSON Lines, name its format with --format")
	default:
		c.Err = cmp.Or(scanErr, headerErr)
	}
}

// scan reads one object's members into the envelope and the image reader.
func (d *decoder) scan() error {
	d.envelope = [memberCount]change.Value{}
	d.seen = 0
	d.repeated = 0
	d.images.Reset()
	s := &d.scanner
	expected := 0
	s.Object()
	for {
		var scalars []change.Value
		scalars, expected = s.Scalars(members, expected, d.scalars[:0])
		for i := range scalars {
			d.set(int(scalars[i].Column), &scalars[i])
		}
		member, name, ok := s.NamedMember(members, expected)
		if !ok {
			break
		}
		if member < 0 {
			member = memberInAnyCase(name)
		}
		if member < 0 {
			s.Skip()
			continue
		}
		d.readMember(member)
		expected = member + 1
	}
	if s.Err() == nil && d.repeated != 0 {
		return fault.New(fmt.Sprintf("the member %q comes twice", memberNames[bits.TrailingZeros(d.repeated)]), "keep one of them")
	}
	return s.Err()
}

// readMember reads the value of a member whose name has been read.
func (d *decoder) readMember(member int) {
	s := &d.scanner
	var v change.Value
	switch {
	case member == memberBefore && s.Peek() == '{':
		d.images.Read(s, jsonscan.Before)
	case member == memberAfter && s.Peek() == '{':
		d.images.Read(s, jsonscan.After)
	default:
		v = s.Value()
	}
	// A value at the very end of the record is not trusted: a seq of 12 may be what is left of 123.
	if s.Err() == nil && !s.AtEnd() {
		d.set(member, &v)
	}
}

func (d *decoder) set(member int, v *change.Value) {
	d.envelope[member] = *v
	d.repeated |= d.seen & (1 << member)
	d.seen |= 1 << member
	if member == memberTable && v.Kind == change.String {
		d.images.SetTable(v.Bytes())
	}
}

// body sets the table and the images.
func (d *decoder) body(c *change.Change) error {
	if d.envelope[memberTable].Kind != change.String {
		return fault.New(`the record has no "table" that is a string`,
			`add "table":"schema.table"`+otherFormat)
	}
	table, err := d.images.Table()
	if err != nil {
		return err
	}
	if c.Op == change.Declare {
		c.Layout, err = declaration(table, d.envelope[memberKey], d.envelope[memberColumns])
		return err
	}
	for member := memberBefore; member <= memberAfter; member++ {
		// An image that is an object went to the image reader, and not to the envelope.
		if d.envelope[member].Kind != change.Null {
			return fault.New(fmt.Sprintf("%q is not an object", memberNames[member]), `write an image as {"column":value,…}`)
		}
	}
	if err := d.images.Finish(c, d.arena); err != nil {
		return err
	}
	return checkImages(c)
}

// checkImages insists on the image that the operation needs, and drops one that it has no use for.
func checkImages(c *change.Change) error {
	switch {
	case c.Op == change.Truncate:
		c.Before = nil
		c.After = nil
	case c.Op == change.Delete && len(c.Before) == 0:
		return fault.New(fmt.Sprintf(`%s: a delete has no "before" image, so it names no row`, c.Layout.Name),
			`send at least the key in "before"; in PostgreSQL that takes a primary key or another replica identity`)
	case c.Op == change.Delete:
		c.After = nil
	case c.After == nil:
		return fault.New(fmt.Sprintf(`%s: an insert or update has no "after" image`, c.Layout.Name), `send the new row in "after"`)
	case c.Op == change.Insert || len(c.Before) == 0:
		c.Before = nil
	}
	return nil
}
