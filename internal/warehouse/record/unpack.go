package record

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakefeed/lakefeed/internal/base/grow"
)

// Unpacker turns rows into Arrow records. It reuses its buffers.
type Unpacker struct {
	layout  *Layout
	schema  *arrow.Schema
	outputs []output
}

// output holds the buffers of one column's array.
type output struct {
	valid, data []byte
	offsets     []int32
	nulls       int
}

// NewUnpacker returns an unpacker whose records have the layout's schema.
func (l *Layout) NewUnpacker() *Unpacker {
	return &Unpacker{layout: l, schema: l.Schema(), outputs: make([]output, len(l.Columns))}
}

// Unpack takes so many rows, which lie end to end. A missing value becomes NULL. The record is valid until the next call.
func (u *Unpacker) Unpack(packed []byte, rows int) arrow.RecordBatch {
	widths := u.layout.widths
	for i, width := range widths {
		u.outputs[i].reset(rows, width)
	}
	for row := range rows {
		for i, width := range widths {
			out := &u.outputs[i]
			if width == 8 && packed[0] == present {
				le.PutUint64(out.data[8*row:], le.Uint64(packed[1:]))
				packed = packed[9:]
				continue
			}
			value, end := firstCell(packed, width)
			if packed[0] != present {
				bitutil.ClearBit(out.valid, row)
				out.nulls++
			}
			if width == variable {
				out.data = append(grow.Room(out.data, len(value)), value...)
				out.offsets[row+1] = int32(len(out.data))
			} else {
				copy(out.data[row*width:], value)
			}
			packed = packed[end:]
		}
	}
	arrays := make([]arrow.Array, len(widths))
	for i := range arrays {
		arrays[i] = u.outputs[i].array(u.layout.Columns[i].Type.Arrow(), rows)
		if listType, isList := u.schema.Field(i).Type.(*arrow.ListType); isList {
			arrays[i] = split(arrays[i].(*array.String), listType)
		}
	}
	return array.NewRecordBatch(u.schema, arrays, int64(rows))
}

func (o *output) reset(rows, width int) {
	o.nulls = 0
	o.valid = resized(o.valid, (rows+7)/8)
	for i := range o.valid {
		o.valid[i] = 0xff
	}
	o.data = resized(o.data, rows*width)
	if width == variable {
		o.offsets = resized(o.offsets, rows+1)
		o.offsets[0] = 0
	}
}

func resized[T byte | int32](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

func (o *output) array(valueType arrow.DataType, rows int) arrow.Array {
	buffers := []*memory.Buffer{memory.NewBufferBytes(o.valid)}
	data := o.data
	if o.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(o.offsets)))
	}
	if valueType.ID() == arrow.BOOL {
		data = make([]byte, len(o.valid))
		for row, flag := range o.data {
			bitutil.SetBitTo(data, row, flag != 0)
		}
	}
	return array.MakeFromData(array.NewData(valueType, rows, append(buffers, memory.NewBufferBytes(data)), nil, o.nulls, 0))
}
