package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/lakefeed/lakefeed/internal/base/grow"
)

// columnReader turns one column of a row group into Arrow arrays.
type columnReader interface {
	// read adds the next rows to the array that take will return, and says about how many bytes they take.
	read(rows int) (int, error)
	take() arrow.Array
	skip(rows int64) error
}

var errShortColumn = errors.New("it has too few values")

// fixedBytes is what a number, or the offset of a string, counts towards the size of a record.
const fixedBytes = 8

func newColumnReader(chunk file.ColumnChunkReader, valueType arrow.DataType) (columnReader, error) {
	wanted, err := columnOf(arrow.Field{Type: valueType}, Options{})
	if err != nil {
		return nil, err
	}
	isList := chunk.Descriptor().MaxRepetitionLevel() > 0
	if int(chunk.Type()) != int(wanted.physical) || isList != wanted.list {
		return nil, fmt.Errorf("it is stored as %s, which cannot hold a %s", chunk.Type(), valueType)
	}
	switch typed := chunk.(type) {
	case *file.Int32ColumnChunkReader:
		return newValueReader(typed, valueType, new(numbers[int32])), nil
	case *file.Int64ColumnChunkReader:
		return newValueReader(typed, valueType, new(numbers[int64])), nil
	case *file.Float32ColumnChunkReader:
		return newValueReader(typed, valueType, new(numbers[float32])), nil
	case *file.Float64ColumnChunkReader:
		return newValueReader(typed, valueType, new(numbers[float64])), nil
	case *file.BooleanColumnChunkReader:
		return newValueReader(typed, valueType, new(flags)), nil
	case *file.FixedLenByteArrayColumnChunkReader:
		return newValueReader(typed, valueType, new(longDecimals)), nil
	}
	byteArrays := chunk.(*file.ByteArrayColumnChunkReader)
	if list, ok := valueType.(*arrow.ListType); ok {
		return &listReader{chunk: byteArrays, builder: array.NewListBuilderWithField(memory.NewGoAllocator(), list.ElemField())}, nil
	}
	return newValueReader(byteArrays, valueType, new(byteStrings)), nil
}

// nullReader stands for a column that has no value in a row group. It reads nothing.
type nullReader struct {
	valueType arrow.DataType
	rows      int
}

func (*nullReader) skip(int64) error { return nil }

func (r *nullReader) read(rows int) (int, error) {
	r.rows += rows
	return fixedBytes * rows, nil
}

func (r *nullReader) take() arrow.Array {
	nulls := array.MakeArrayOfNull(memory.NewGoAllocator(), r.valueType, r.rows)
	r.rows = 0
	return nulls
}

// typedChunk is one of arrow-go's readers of a column.
type typedChunk[T any] interface {
	file.ColumnChunkReader
	ReadBatchInPage(size int64, values []T, definitions, repetitions []int16) (int64, int, error)
}

// valueBuffers are the buffers of an Arrow array, but for its validity.
type valueBuffers[T any] interface {
	// Add takes one value for each row, which is the zero value for a null. It returns their bytes beyond fixedBytes.
	Add(values []T) int
	Take() []*memory.Buffer
}

// valueReader reads a column that has one value or null in each row.
type valueReader[T any] struct {
	chunk     typedChunk[T]
	valueType arrow.DataType
	buffers   valueBuffers[T]
	// rows counts the rows since take, and nulls lists those that are null.
	rows  int
	nulls []int32

	values      []T
	definitions []int16
}

func newValueReader[T any](chunk typedChunk[T], valueType arrow.DataType, buffers valueBuffers[T]) *valueReader[T] {
	return &valueReader[T]{chunk: chunk, valueType: valueType, buffers: buffers}
}

// decode reads up to so many rows, but not past the page's end, since strings point into the page.
func (r *valueReader[T]) decode(most int) (rows, present int, _ error) {
	r.values = resized(r.values, most)
	r.definitions = resized(r.definitions, most)
	levels, present, err := r.chunk.ReadBatchInPage(int64(most), r.values, r.definitions, nil)
	if err != nil || levels == 0 {
		return 0, 0, cmp.Or(err, r.chunk.Err(), errShortColumn)
	}
	return int(levels), present, nil
}

func (r *valueReader[T]) read(rows int) (int, error) {
	size := fixedBytes * rows
	for rows > 0 {
		decoded, present, err := r.decode(rows)
		if err != nil {
			return 0, err
		}
		if present < decoded {
			r.spread(decoded, present)
		}
		size += r.buffers.Add(r.values[:decoded])
		r.rows += decoded
		rows -= decoded
	}
	return size, nil
}

// spread moves the values, which the decoder has packed at the start, to their rows.
func (r *valueReader[T]) spread(rows, present int) {
	var zero T
	for row := rows - 1; row >= 0; row-- {
		if r.definitions[row] == 0 {
			r.values[row] = zero
			r.nulls = append(r.nulls, int32(r.rows+row))
			continue
		}
		present--
		r.values[row] = r.values[present]
	}
}

func (r *valueReader[T]) skip(rows int64) error {
	for rows > 0 {
		decoded, _, err := r.decode(int(min(rows, largestStep)))
		if err != nil {
			return err
		}
		rows -= int64(decoded)
	}
	return nil
}

func (r *valueReader[T]) take() arrow.Array {
	var valid *memory.Buffer
	if len(r.nulls) > 0 {
		bitmap := slices.Repeat([]byte{0xff}, (r.rows+7)/8)
		for _, row := range r.nulls {
			bitutil.ClearBit(bitmap, int(row))
		}
		valid = memory.NewBufferBytes(bitmap)
	}
	data := array.NewData(r.valueType, r.rows, append([]*memory.Buffer{valid}, r.buffers.Take()...), nil, len(r.nulls), 0)
	r.rows = 0
	r.nulls = r.nulls[:0]
	return array.MakeFromData(data)
}

// handOver returns the values as a buffer, and leaves room for as many in their place.
func handOver[T arrow.FixedWidthType](values *[]T) *memory.Buffer {
	buffer := memory.NewBufferBytes(arrow.GetBytes(*values))
	*values = make([]T, 0, len(*values)+len(*values)/16)
	return buffer
}

type numbers[T int32 | int64 | float32 | float64] struct{ values []T }

func (n *numbers[T]) Add(values []T) int {
	n.values = append(grow.Room(n.values, len(values)), values...)
	return 0
}

func (n *numbers[T]) Take() []*memory.Buffer { return []*memory.Buffer{handOver(&n.values)} }

type flags struct{ values []bool }

func (f *flags) Add(values []bool) int {
	f.values = append(f.values, values...)
	return 0
}

func (f *flags) Take() []*memory.Buffer {
	bitmap := make([]byte, (len(f.values)+7)/8)
	for i, set := range f.values {
		bitutil.SetBitTo(bitmap, i, set)
	}
	f.values = f.values[:0]
	return []*memory.Buffer{memory.NewBufferBytes(bitmap)}
}

type longDecimals struct{ values []decimal128.Num }

// Add takes big-endian numbers of up to 16 bytes.
func (d *longDecimals) Add(values []parquet.FixedLenByteArray) int {
	for _, value := range values {
		var whole [16]byte
		if len(value) > 0 && int8(value[0]) < 0 {
			binary.BigEndian.PutUint64(whole[:], ^uint64(0))
		}
		copy(whole[len(whole)-len(value):], value)
		d.values = append(d.values, decimal128.New(int64(binary.BigEndian.Uint64(whole[:])), binary.BigEndian.Uint64(whole[8:])))
	}
	return fixedBytes * len(values)
}

func (d *longDecimals) Take() []*memory.Buffer { return []*memory.Buffer{handOver(&d.values)} }

type byteStrings struct {
	offsets []int32
	bytes   []byte
}

func (s *byteStrings) Add(values []parquet.ByteArray) int {
	if len(s.offsets) == 0 {
		s.offsets = append(s.offsets, 0)
	}
	size := 0
	for _, value := range values {
		size += len(value)
	}
	end, first := len(s.bytes), len(s.offsets)
	bytes := grow.Room(s.bytes, size+shortValue)[:end+size+shortValue]
	s.offsets = grow.Room(s.offsets, len(values))[:first+len(values)]
	offsets := s.offsets[first:]
	for i, value := range values {
		// Copying a fixed size is much quicker than a call of memmove. The next value overwrites what is too much.
		if len(value) <= shortValue && cap(value) >= shortValue {
			*(*[shortValue]byte)(bytes[end:]) = [shortValue]byte(value[:shortValue])
		} else {
			copy(bytes[end:], value)
		}
		end += len(value)
		offsets[i] = int32(end)
	}
	s.bytes = bytes[:end]
	return size
}

const shortValue = 16

func (s *byteStrings) Take() []*memory.Buffer {
	return []*memory.Buffer{handOver(&s.offsets), handOver(&s.bytes)}
}

// listReader reads lists of strings. It stays ahead of the rows, since only the next element says where a list ends.
type listReader struct {
	chunk   *file.ByteArrayColumnChunkReader
	builder *array.ListBuilder
	// These hold what is decoded of the current page, and not yet taken.
	values                   []parquet.ByteArray
	definitions, repetitions []int16
	room                     *listRoom
}

type listRoom struct {
	values                   [largestStep]parquet.ByteArray
	definitions, repetitions [largestStep]int16
}

// more reports whether there is another element, null or empty list.
func (r *listReader) more() (bool, error) {
	if len(r.definitions) > 0 {
		return true, nil
	}
	if r.room == nil {
		r.room = new(listRoom)
	}
	levels, present, err := r.chunk.ReadBatchInPage(largestStep, r.room.values[:], r.room.definitions[:], r.room.repetitions[:])
	r.values = r.room.values[:present]
	r.definitions = r.room.definitions[:levels]
	r.repetitions = r.room.repetitions[:levels]
	return levels > 0, cmp.Or(err, r.chunk.Err())
}

func (r *listReader) read(rows int) (int, error) {
	elements := r.builder.ValueBuilder().(*array.StringBuilder)
	presentLevel := r.chunk.Descriptor().MaxDefinitionLevel()
	size := fixedBytes * rows
	for {
		more, err := r.more()
		switch {
		case err != nil || !more && rows > 0:
			return 0, cmp.Or(err, errShortColumn)
		case !more || r.repetitions[0] == 0 && rows == 0:
			return size, nil
		case r.repetitions[0] == 0:
			r.builder.Append(r.definitions[0] > 0)
			rows--
		}
		if r.definitions[0] == presentLevel {
			elements.BinaryBuilder.Append(r.values[0])
			size += fixedBytes + len(r.values[0])
			r.values = r.values[1:]
		}
		r.definitions = r.definitions[1:]
		r.repetitions = r.repetitions[1:]
	}
}

func (r *listReader) skip(rows int64) error {
	for ; rows > 0; rows -= largestStep {
		if _, err := r.read(int(min(rows, largestStep))); err != nil {
			return err
		}
		r.builder.NewArray().Release()
	}
	return nil
}

func (r *listReader) take() arrow.Array { return r.builder.NewArray() }
