package parquet

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
)

// texts holds strings or binary values end to end, as Arrow does. Value i lies between offsets i and i+1.
type texts struct {
	offsets []int32
	bytes   []byte
}

func (t texts) count() int { return len(t.offsets) - 1 }

func (t texts) at(i int) []byte { return t.bytes[t.offsets[i]:t.offsets[i+1]] }

// shortText is the mean length below which PLAIN, with its 4 bytes for each length, wastes too much.
const shortText = 12

// encodeTexts takes a dictionary if values repeat. Otherwise it takes PLAIN, which is the fastest to read,
// unless the values are short.
func (e *encoder) encodeTexts(l layout, offsets []int32, bytes []byte) {
	values := e.presentTexts(l, texts{offsets, bytes})
	if e.indexTexts(l, values) {
		e.writeTextDictionary(l, values)
		return
	}
	e.numbers = resized(e.numbers, values.count())
	e.current.bounds = textBounds(values, e.numbers)

	size := values.offsets[values.count()] - values.offsets[0]
	slotsThatFit := int(float64(l.slots) * pageBytes / (float64(size) + 1))
	step := min(pageSlots, max(8, slotsThatFit&^7))
	areShort := int(size) < shortText*values.count()
	if areShort && !e.plainPages {
		e.writeDeltaTexts(l, step, values)
	} else {
		e.writePlainTexts(l, step, values)
	}
}

func (e *encoder) writePlainTexts(l layout, step int, values texts) {
	e.writePages(l, step, parquet.Encodings.Plain, func(page []byte, from, to int) []byte {
		page = slices.Grow(page, 4*(to-from)+int(values.offsets[to]-values.offsets[from]))
		for i := from; i < to; i++ {
			page = appendText(page, values.at(i))
		}
		return page
	})
}

// appendText appends a value in the PLAIN encoding, which is its length and then its bytes.
func appendText(out, text []byte) []byte {
	out = le.AppendUint32(out, uint32(len(text)))
	return append(out, text...)
}

// writeDeltaTexts writes each page's lengths, and then Arrow's bytes as they are.
//
// That is what DELTA_LENGTH_BYTE_ARRAY is for, but Spark 3.3 cannot read it. It does read DELTA_BYTE_ARRAY, which differs
// only in first saying how much of each value repeats the one before. Here that is always nothing.
func (e *encoder) writeDeltaTexts(l layout, step int, values texts) {
	offsets := values.offsets
	e.writePages(l, step, parquet.Encodings.DeltaByteArray, func(page []byte, from, to int) []byte {
		e.numbers = resized(e.numbers, to-from)
		for i := range e.numbers {
			e.numbers[i] = int64(offsets[from+i+1] - offsets[from+i])
		}
		page = appendZerosAsDeltas(page, to-from)
		page = appendDeltas(page, e.numbers)
		return append(page, values.bytes[offsets[from]:offsets[to]]...)
	})
}

// presentTexts returns the values that are not null. A null usually takes no bytes, and then no text is copied.
func (e *encoder) presentTexts(l layout, all texts) texts {
	if l.valid == nil {
		return all
	}
	e.offsets = resized(e.offsets, l.slots+1)
	offsets := e.offsets
	offsets[0] = all.offsets[0]
	n := 0
	for first := 0; first < l.slots; first += 8 {
		for set := validByte(l.valid, first, l.slots); set != 0; set &= set - 1 {
			i := first + bits.TrailingZeros8(set)
			if all.offsets[i] != offsets[n] {
				return copyPresentTexts(l, all)
			}
			n++
			offsets[n] = all.offsets[i+1]
		}
	}
	return texts{offsets[:n+1], all.bytes}
}

// copyPresentTexts is for an array in which a null has bytes, as Arrow allows.
func copyPresentTexts(l layout, all texts) texts {
	present := texts{offsets: []int32{0}}
	for i := range l.slots {
		if l.isPresent(uint(i)) {
			present.bytes = append(present.bytes, all.at(i)...)
			present.offsets = append(present.offsets, int32(len(present.bytes)))
		}
	}
	return present
}

// wordAt returns the 8 bytes of text that begin at start, with zeros past its end.
func wordAt(text []byte, start int32) uint64 {
	if at := int(uint32(start)); at+8 <= len(text) {
		return le.Uint64(text[at : at+8])
	}
	// A call of copy would make the callers' loops keep their variables in memory.
	var word uint64
	for i := len(text) - 1; i >= int(start); i-- {
		word = word<<8 | uint64(text[i])
	}
	return word
}

// firstBytes masks so many of a word's first bytes.
var firstBytes = [...]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}
