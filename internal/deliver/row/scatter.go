package row

import (
	"math"

	"github.com/lakefeed/lakefeed/internal/base/grow"
)

const (
	// short is the longest text that scatter copies itself.
	short = 32
	// window is how much scatter loads of each entry, whatever the entry's size.
	window = bytesEntrySize + short
)

// scatter writes the entries of row i to their columns, from offset at on, and returns where it has stopped.
// It stops at an entry that it leaves to place, or that is less than a window from the end of its block.
// It makes no call, so that the loop stays in registers.
func (b *Builder) scatter(row []byte, at int, i uint) int {
	columns, mask := b.columns, byte(1)<<(i%8)
	for end := min(len(row), cap(row)-window+1); at < end; {
		e := (*[window]byte)(row[at : at+window])
		c := &columns[le.Uint16(e[:])]
		c.valid[i/8] |= mask
		switch { //nolint:staticcheck // The cases must be tried in this order, the most common first.
		case c.storage == word64:
			c.words[i] = le.Uint64(e[2:])
		case c.storage == text:
			size, used := int(le.Uint32(e[2:])), len(c.text)
			if size > short || cap(c.text)-used < short {
				return at
			}
			// Copying a fixed size takes no branch. What is copied past the end is overwritten.
			to := (*[short]byte)(c.text[used : used+short])
			*(*[16]byte)(to[:]) = [16]byte(e[bytesEntrySize:])
			*(*[16]byte)(to[16:]) = [16]byte(e[bytesEntrySize+16:])
			c.text = c.text[:used+size]
			c.halves[i+1] = uint32(used + size)
			at += bytesEntrySize + size
			continue
		case c.storage == word32:
			c.halves[i] = le.Uint32(e[2:])
		case c.storage == bit:
			c.values[i/8] |= -e[2] & mask // Negating 1 sets every bit.
		case c.storage == float32Word:
			c.halves[i] = math.Float32bits(float32(math.Float64frombits(le.Uint64(e[2:]))))
		default:
			return at
		}
		at += numberEntrySize
	}
	return at
}

// place writes an entry that holds bytes to row i of its column, and returns its size.
func (b *Builder) place(entry []byte, i uint) int {
	c := &b.columns[le.Uint16(entry)]
	data := entry[bytesEntrySize:][:le.Uint32(entry[2:])]
	switch c.storage {
	case word128:
		copy(c.values[16*i:], data)
	case nameList:
		c.appendText(data)
		c.halves[i+1] = uint32(len(c.text) / 2)
	default:
		c.appendText(data)
		c.halves[i+1] = uint32(len(c.text))
	}
	return bytesEntrySize + len(data)
}

func (c *column) appendText(data []byte) {
	c.text = append(grow.Room(c.text, len(data)+short), data...)
}
