// Package row carries converted rows from the decoders to Arrow.
//
// A row is packed into bytes where it is decoded, in parallel. The serial stage then moves it with one copy,
// however many columns it has, and a [Builder] later turns many rows into Arrow arrays at once.
//
// A packed row is a header and then one entry for each value that is not null:
//
//	header  size uint32, operation byte, timestamp int64, sequence int64
//	entry   file column uint16, then 8 bytes of a number, or a uint32 length and that many bytes
package row

import (
	"encoding/binary"
	"iter"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

const (
	operationAt = 4
	timestampAt = 5
	sequenceAt  = 13
	headerSize  = 21
	// An entry that holds bytes takes this much beside them.
	numberEntrySize = 10
	bytesEntrySize  = 6
)

var le = binary.LittleEndian

// Unit is what one change gives one table: a row, or an update's two, which stay together.
type Unit struct {
	Table *table.Table
	Data  []byte
	// TextBytes is what the rows' strings take in Arrow, beyond the [Width] of every row.
	TextBytes int32
	Rows      uint8
	// Partial marks an update or delete without a full before image.
	Partial bool
	// LacksKey marks one of those that does not even name its row by the key.
	LacksKey bool
	// Doubtful marks one of those that its mapping cannot vouch for.
	Doubtful bool
	// LacksValues marks an insert with values that were not sent. They are those of the row that was deleted just before.
	LacksValues bool
}

// Timestamp returns the rows' DM_TIMESTAMP.
func (u *Unit) Timestamp() int64 { return int64(le.Uint64(u.Data[timestampAt:])) }

// Number gives the rows their DM_SEQUENCE, from first on.
func (u *Unit) Number(first int64) {
	le.PutUint64(u.Data[sequenceAt:], uint64(first))
	if u.Rows == 2 {
		le.PutUint64(u.Data[le.Uint32(u.Data)+sequenceAt:], uint64(first+1))
	}
}

// Truncates reports whether the unit is a T row.
func (u *Unit) Truncates() bool { return u.Data[operationAt] == ps.Truncate[0] }

// Truncation returns a T row that no source has sent.
func Truncation(t *table.Table, timestamp int64) Unit {
	c := &change.Change{Time: change.Integer(change.Instant, timestamp)}
	var data Buffer
	data.Begin(ps.Truncate, c)
	End(data)
	return Unit{Table: t, Data: data, Rows: 1, TextBytes: JournalBytes(c)}
}

// JournalBytes returns what the journal's strings add to a row's TextBytes.
func JournalBytes(c *change.Change) int32 {
	return int32(1 + len(c.TxID.Bytes()) + len(c.User.Bytes()))
}

// Buffer is rows being packed. Call Begin, then a method for each value, and then [End].
// The methods have pointer receivers, so that an append that fits stores only the new length.
type Buffer []byte

// Begin appends the start of a row of the change c.
func (b *Buffer) Begin(op ps.Operation, c *change.Change) {
	header := append(*b, 0, 0, 0, 0, op[0]) // End sets the size.
	header = le.AppendUint64(header, uint64(c.Time.Int()))
	*b = le.AppendUint64(header, 0) // Unit.Number sets the sequence.
	if c.TxID.Present() {
		b.Bytes(ps.IndexTxID, c.TxID.Bytes())
	}
	if c.User.Present() {
		b.Bytes(ps.IndexUser, c.User.Bytes())
	}
}

// Number appends the entry of a converted value that holds no bytes.
func (b *Buffer) Number(column uint16, number int64) {
	n := uint64(number) // The compiler joins the bytes of an unsigned number into one store.
	*b = append(*b, byte(column), byte(column>>8),
		byte(n), byte(n>>8), byte(n>>16), byte(n>>24), byte(n>>32), byte(n>>40), byte(n>>48), byte(n>>56))
}

// Bytes appends the entry of a converted value that holds bytes.
func (b *Buffer) Bytes(column uint16, data []byte) {
	b.sized(column, len(data))
	*b = append(*b, data...)
}

func (b *Buffer) sized(column uint16, n int) {
	*b = append(*b, byte(column), byte(column>>8), byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
}

// Missing appends the entry of DM_MISSING, given the file columns that were not sent.
func (b *Buffer) Missing(columns []uint16) {
	b.sized(ps.IndexMissing, 2*len(columns))
	for _, column := range columns {
		*b = le.AppendUint16(*b, column)
	}
}

// End finishes the row that data holds.
func End(data []byte) { le.PutUint32(data, uint32(len(data))) }

// all yields each row of the blocks.
func all(blocks [][]byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, block := range blocks {
			for len(block) > 0 {
				size := le.Uint32(block)
				if !yield(block[:size]) {
					return
				}
				block = block[size:]
			}
		}
	}
}
