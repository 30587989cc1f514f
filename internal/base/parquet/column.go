package parquet

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
)

var le = binary.LittleEndian

var errUnexpectedNull = errors.New("it holds a null, but its field is not nullable")

// encodeNulls returns the page of a column that is null in every row, and its description. It comes before any other page.
func (e *encoder) encodeNulls(rows int) ([]byte, chunk) {
	e.current = chunk{encoding: parquet.Encodings.Plain, nulls: rows}
	e.page = appendEqualLevels(e.page[:0], rows, 0)
	e.writeDataPage(rows)
	return e.takePages()[0], e.current
}

// encodeColumn appends a column's pages to the row group, and returns their description.
func (e *encoder) encodeColumn(c column, values arrow.Array) (chunk, error) {
	if values.NullN() > 0 && !c.nullable {
		return chunk{}, errUnexpectedNull
	}
	if text, ok := values.(repeated); ok {
		e.encodeRepeated(c, text)
		return e.current, nil
	}
	values, err := unsliced(values)
	if err != nil {
		return chunk{}, err
	}
	e.current = chunk{storage: c.storage}
	if lists, ok := values.(*array.List); ok {
		err = e.encodeLists(lists)
	} else {
		e.encodeValues(layout{slots: values.Len(), valid: validity(values)}, values.Data())
	}
	return e.current, err
}

// unsliced copies an array that begins inside its buffers, since the encoders read buffers from their start.
func unsliced(values arrow.Array) (arrow.Array, error) {
	if values.Data().Offset() == 0 {
		return values, nil
	}
	return array.Concatenate([]arrow.Array{values}, memory.NewGoAllocator())
}

// validity returns the bitmap of the values that are not null, or nil if all are.
func validity(values arrow.Array) []byte {
	if values.NullN() == 0 {
		return nil
	}
	return values.NullBitmapBytes()
}

// encodeValues writes the pages of an array that has at least one value.
func (e *encoder) encodeValues(l layout, data arrow.ArrayData) {
	buffers := data.Buffers()
	values := buffers[1].Bytes()
	switch e.current.physical {
	case physicalByteArray:
		var text []byte
		if buffers[2] != nil { // An array of empty strings may have no buffer.
			text = buffers[2].Bytes()
		}
		e.encodeTexts(l, arrow.GetData[int32](values)[:l.slots+1], text)
	case physicalBoolean:
		e.encodeBools(l, values)
	case physicalFixedBytes:
		e.encodeLongDecimals(l, presentDecimals(l, values))
	case physicalFloat, physicalDouble:
		e.encodeFloats(l, e.presentNumbers(l, data))
	default:
		e.encodeIntegers(l, e.presentNumbers(l, data))
	}
}

// presentNumbers returns the values that are not null, each widened to 64 bits. A float is given as its bits.
func (e *encoder) presentNumbers(l layout, data arrow.ArrayData) []int64 {
	values := data.Buffers()[1].Bytes()
	fixedWidth, _ := data.DataType().(arrow.FixedWidthDataType)
	bitWidth := fixedWidth.BitWidth()
	if bitWidth == 64 && l.valid == nil {
		return arrow.GetData[int64](values)[:l.slots]
	}
	e.numbers = resized(e.numbers, l.slots)
	switch bitWidth {
	case 8:
		return compact(e.numbers, arrow.GetData[int8](values)[:l.slots], l.valid)
	case 16:
		return compact(e.numbers, arrow.GetData[int16](values)[:l.slots], l.valid)
	case 32:
		return compact(e.numbers, arrow.GetData[int32](values)[:l.slots], l.valid)
	case 64:
		return compact(e.numbers, arrow.GetData[int64](values)[:l.slots], l.valid)
	}
	// This is a 128-bit decimal with so few digits that its low half holds them.
	decimals := presentDecimals(l, values)
	for i, v := range decimals {
		e.numbers[i] = int64(v.LowBits())
	}
	return e.numbers[:len(decimals)]
}

// resized returns a buffer of length n and any content. It reuses the old one if that is large enough.
func resized[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

// compact copies the values whose bit in valid is set to the start of out. If valid is nil, it copies all.
func compact[T int8 | int16 | int32 | int64](out []int64, values []T, valid []byte) []int64 {
	if valid == nil {
		for i, v := range values {
			out[i] = int64(v)
		}
		return out[:len(values)]
	}
	n := 0
	for first := 0; first < len(values); first += 8 {
		for set := validByte(valid, first, len(values)); set != 0; set &= set - 1 {
			out[n] = int64(values[first+bits.TrailingZeros8(set)])
			n++
		}
	}
	return out[:n]
}

// validByte returns the bits of the eight slots from first on. It clears those past the end, which Arrow leaves undefined.
func validByte(valid []byte, first, slots int) uint8 {
	set := valid[first/8]
	if left := slots - first; left < 8 {
		set &= 1<<left - 1
	}
	return set
}

// encodeIntegers takes a dictionary for very few distinct values. Otherwise it takes deltas, which are both smaller
// and faster than compressed plain values. It avoids deltas that could overflow, since readers differ on those.
func (e *encoder) encodeIntegers(l layout, values []int64) {
	width := int(e.current.width)
	least, greatest := values[0], values[0]
	for _, v := range values {
		least = min(least, v)
		greatest = max(greatest, v)
	}
	e.current.bounds = numberBounds(least, greatest, width)

	maxDistinct := len(values) / 8
	if !e.plainPages {
		maxDistinct = min(maxDistinct, 256)
	}
	if e.indexNumbers(values, maxDistinct) {
		e.writeNumberDictionary(l)
		return
	}
	deltasFit := uint64(greatest-least) < 1<<(8*width-2)
	if e.plainPages || !deltasFit {
		e.writePlainNumbers(l, values)
		return
	}
	e.writePages(l, pageSlots, parquet.Encodings.DeltaBinaryPacked, func(page []byte, from, to int) []byte {
		return appendDeltas(page, values[from:to])
	})
}

// encodeFloats takes the values as their bits.
func (e *encoder) encodeFloats(l layout, values []int64) {
	e.current.bounds = floatBounds(values, int(e.current.width))
	if e.indexNumbers(values, len(values)/8) {
		e.writeNumberDictionary(l)
		return
	}
	e.writePlainNumbers(l, values)
}

func (e *encoder) writePlainNumbers(l layout, values []int64) {
	e.writePages(l, pageSlots, parquet.Encodings.Plain, func(page []byte, from, to int) []byte {
		return appendNumbers(page, values[from:to], int(e.current.width))
	})
}

// appendNumbers appends each value as a little-endian number of 4 or 8 bytes.
func appendNumbers(out []byte, values []int64, width int) []byte {
	if width == 8 {
		return append(out, arrow.GetBytes(values)...)
	}
	for _, v := range values {
		out = le.AppendUint32(out, uint32(v))
	}
	return out
}

func (e *encoder) encodeBools(l layout, bitmap []byte) {
	e.numbers = resized(e.numbers, l.slots)
	values := e.numbers
	present, trues := 0, 0
	for i := range uint(l.slots) {
		if l.isPresent(i) {
			bit := bitmap[i/8] >> (i % 8) & 1
			values[present] = int64(bit)
			trues += int(bit)
			present++
		}
	}
	least := trues / present // This is 1 only if all are true.
	e.current.bounds = numberBounds(int64(least), int64(min(trues, 1)), 1)
	e.writePages(l, pageSlots, parquet.Encodings.Plain, func(page []byte, from, to int) []byte {
		return appendPacked(page, values[from:to], 0, 1)
	})
}

// presentDecimals returns the values of a 128-bit decimal array that are not null.
func presentDecimals(l layout, buffer []byte) []decimal128.Num {
	all := arrow.GetData[decimal128.Num](buffer)[:l.slots]
	if l.valid == nil {
		return all
	}
	values := make([]decimal128.Num, 0, l.present(0, l.slots))
	for i, v := range all {
		if l.isPresent(uint(i)) {
			values = append(values, v)
		}
	}
	return values
}

func (e *encoder) encodeLongDecimals(l layout, values []decimal128.Num) {
	width := int(e.current.width)
	least := appendDecimal(nil, slices.MinFunc(values, decimal128.Num.Cmp), width)
	greatest := appendDecimal(nil, slices.MaxFunc(values, decimal128.Num.Cmp), width)
	e.current.bounds = bounds{known: true, least: string(least), greatest: string(greatest)}
	e.writePages(l, pageSlots, parquet.Encodings.Plain, func(page []byte, from, to int) []byte {
		for _, v := range values[from:to] {
			page = appendDecimal(page, v, width)
		}
		return page
	})
}

// appendDecimal appends the low width bytes of a value, big-endian.
func appendDecimal(out []byte, v decimal128.Num, width int) []byte {
	var whole [16]byte
	binary.BigEndian.PutUint64(whole[:], uint64(v.HighBits()))
	binary.BigEndian.PutUint64(whole[8:], v.LowBits())
	return append(out, whole[len(whole)-width:]...)
}
