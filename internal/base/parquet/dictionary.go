package parquet

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/zeebo/xxh3"
)

// dictionary finds a column's distinct values, and gives up as soon as there are too many.
// It knows a value by a 64-bit key: a number is its own key, and a long text has its hash.
type dictionary struct {
	// table is an open hash table. A cell holds an entry's index plus one, or 0 if it is free.
	table []uint16
	shift uint
	// keys holds each entry's key, and firstSeen the position of the first value that had it.
	keys      []int64
	firstSeen []int32
	// indices holds each value's entry.
	indices []int64
}

const (
	maxEntries = 1 << 15
	// maxDictionaryBytes limits the dictionary's page, which a reader holds whole.
	maxDictionaryBytes = 2 * pageBytes
	// sampleSize is how many values show whether a large column repeats enough to go on.
	sampleSize = 2048
	// goldenRatio spreads keys over the table, as in Fibonacci hashing.
	goldenRatio = 0x9E3779B97F4A7C15
)

// build indexes n values, whose keys it asks for a sample at a time. It reports whether at most limit are distinct.
// With trustSample, it gives up after the first sample if that has too few repeats.
func (d *dictionary) build(n, limit int, trustSample bool, keys func(from, to int) []int64) bool {
	limit = min(limit, maxEntries)
	if limit == 0 {
		return false
	}
	d.reset(n, limit)
	for from := 0; from < n; from += sampleSize {
		if from == sampleSize && trustSample && !d.sampleRepeats(limit) {
			return false
		}
		fits := d.add(keys(from, min(from+sampleSize, n)), from, limit)
		if !fits {
			return false
		}
	}
	return true
}

func (d *dictionary) reset(values, limit int) {
	tableBits := bits.Len(uint(2 * limit))
	d.table = resized(d.table, 1<<tableBits)
	clear(d.table)
	d.shift = uint(64 - tableBits)
	d.keys = d.keys[:0]
	d.firstSeen = d.firstSeen[:0]
	d.indices = resized(d.indices, values)
}

// add indexes the keys of the values from position first on. It reports whether the entries stay within limit.
func (d *dictionary) add(keys []int64, first, limit int) bool {
	indices := d.indices[first:][:len(keys)]
	for i := 0; ; i++ {
		found, freeCell := d.find(keys[i:], indices[i:])
		i += found
		if i == len(keys) || len(d.keys) == limit {
			return i == len(keys)
		}
		indices[i] = int64(len(d.keys))
		d.keys = append(d.keys, keys[i])
		d.firstSeen = append(d.firstSeen, int32(first+i))
		d.table[freeCell] = uint16(len(d.keys))
	}
}

// find indexes keys up to the first that has no entry. It returns how many those were, and the cell for that one.
// It is apart from add because a loop that makes no call stays in registers.
func (d *dictionary) find(keys, indices []int64) (found int, freeCell uint64) {
	table, entries, shift := d.table, d.keys, d.shift&63
	indices = indices[:len(keys)]
	for i, key := range keys {
		for cell := uint64(key) * goldenRatio >> shift; ; cell = (cell + 1) & uint64(len(table)-1) {
			entry := int(table[cell]) - 1
			if uint(entry) >= uint(len(entries)) {
				return i, cell
			}
			if entries[entry] == key {
				indices[i] = int64(entry)
				break
			}
		}
	}
	return len(keys), 0
}

// sampleRepeats reports whether the first sample suggests at most limit distinct values in the whole column.
// As in the birthday problem, n draws from m values repeat about n²/2m times. A value next to its equal is no draw,
// since the two rows of an update mostly agree, and compression finds such repeats anyway.
func (d *dictionary) sampleRepeats(limit int) bool {
	draws := 1
	for i := 1; i < sampleSize; i++ {
		if d.indices[i] != d.indices[i-1] {
			draws++
		}
	}
	repeats := draws - len(d.keys)
	return len(d.keys) < 64 || draws*draws/2 <= limit*repeats
}

// indexNumbers builds the dictionary, and reports whether at most limit values are distinct.
func (d *dictionary) indexNumbers(values []int64, limit int) bool {
	return d.build(len(values), limit, true, func(from, to int) []int64 { return values[from:to] })
}

// indexTexts builds the dictionary, and reports whether it is worth writing.
func (e *encoder) indexTexts(l layout, values texts) bool {
	// One long list of distinct elements can fill the sample, although every row repeats it.
	trustSample := l.lists == nil
	anyHashed := false
	built := e.build(values.count(), values.count()/4, trustSample, func(from, to int) []int64 {
		e.numbers = resized(e.numbers, to-from)
		hashed := textKeys(e.numbers, values.offsets[from:to+1], values.bytes)
		anyHashed = anyHashed || hashed
		return e.numbers
	})
	if !built || anyHashed && e.hasCollision(values) {
		return false
	}
	size := 0
	for _, position := range e.firstSeen {
		size += 4 + len(values.at(int(position)))
	}
	return size <= maxDictionaryBytes
}

// textKeys fills keys with those of the texts, and reports whether any is a hash.
// A text of under 8 bytes is its own key, with its length in the top byte.
func textKeys(keys []int64, offsets []int32, text []byte) (hashed bool) {
	start := offsets[0]
	for i, end := range offsets[1:] {
		size := uint32(end - start)
		if size < 8 {
			keys[i] = int64(wordAt(text, start)&firstBytes[size] | uint64(size)<<56)
		} else {
			keys[i] = int64(xxh3.Hash(text[start:end]) | 1<<63)
			hashed = true
		}
		start = end
	}
	return hashed
}

// hasCollision reports whether two different texts got one entry because their hashes are equal.
func (d *dictionary) hasCollision(values texts) bool {
	for i, index := range d.indices {
		isHashed := d.keys[index] < 0
		if isHashed && string(values.at(i)) != string(values.at(int(d.firstSeen[index]))) {
			return true
		}
	}
	return false
}

func (e *encoder) writeNumberDictionary(l layout) {
	e.page = appendNumbers(e.page[:0], e.keys, int(e.current.width))
	e.writeDictionaryPage(len(e.keys))
	e.writeIndexPages(l)
}

func (e *encoder) writeTextDictionary(l layout, values texts) {
	e.page = e.page[:0]
	least, greatest := values.at(0), values.at(0)
	for _, position := range e.firstSeen {
		entry := values.at(int(position))
		e.page = appendText(e.page, entry)
		least, greatest = including(least, greatest, entry)
	}
	e.current.bounds = shortBounds(least, greatest)
	e.writeDictionaryPage(len(e.keys))
	e.writeIndexPages(l)
}

// writeIndexPages writes each value as its index in the dictionary.
func (e *encoder) writeIndexPages(l layout) {
	bitWidth := max(1, bits.Len(uint(len(e.keys)-1)))
	e.writePages(l, pageSlots, parquet.Encodings.RLEDict, func(page []byte, from, to int) []byte {
		page = append(page, uint8(bitWidth))
		if len(e.keys) == 1 && to > from {
			return appendRun(page, to-from, 0)
		}
		return appendPackedRun(page, e.indices[from:to], bitWidth)
	})
}
