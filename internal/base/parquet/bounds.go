package parquet

import (
	"math"
	"math/bits"
	"unicode/utf8"
)

// bounds holds a column chunk's least and greatest value, in the PLAIN encoding. Readers skip chunks by them.
type bounds struct {
	least, greatest string
	known           bool
	// shortened says that the bounds enclose the values, but need not be among them.
	shortened bool
}

func numberBounds(least, greatest int64, width int) bounds {
	var low, high [8]byte
	le.PutUint64(low[:], uint64(least))
	le.PutUint64(high[:], uint64(greatest))
	return bounds{known: true, least: string(low[:width]), greatest: string(high[:width])}
}

// floatBounds gives no bounds if there is a NaN. Engines order NaN above everything, and would skip its row.
func floatBounds(values []int64, width int) bounds {
	least, greatest := math.Inf(1), math.Inf(-1)
	for _, v := range values {
		f := floatOf(v, width)
		if math.IsNaN(f) {
			return bounds{}
		}
		if f < least {
			least = f
		}
		if f > greatest {
			greatest = f
		}
	}
	// The specification asks that a bound of zero encloses both -0 and +0.
	if least == 0 {
		least = math.Copysign(0, -1)
	}
	if greatest == 0 {
		greatest = math.Copysign(0, +1)
	}
	return numberBounds(bitsOf(least, width), bitsOf(greatest, width), width)
}

func floatOf(floatBits int64, width int) float64 {
	if width == 4 {
		return float64(math.Float32frombits(uint32(floatBits)))
	}
	return math.Float64frombits(uint64(floatBits))
}

func bitsOf(f float64, width int) int64 {
	if width == 4 {
		return int64(math.Float32bits(float32(f)))
	}
	return int64(math.Float64bits(f))
}

// textBounds compares whole values only where their first 8 bytes do not decide. It uses prefixes, one for each value, as room.
func textBounds(values texts, prefixes []int64) bounds {
	lowest, highest := uint64(math.MaxUint64), uint64(0)
	start := values.offsets[0]
	for i, end := range values.offsets[1:][:len(prefixes)] {
		prefix := bits.ReverseBytes64(wordAt(values.bytes, start) & firstBytes[min(uint32(end-start), 8)])
		lowest = min(lowest, prefix)
		highest = max(highest, prefix)
		prefixes[i] = int64(prefix)
		start = end
	}
	least, greatest := values.at(0), values.at(0)
	for i, prefix := range prefixes {
		if uint64(prefix) == lowest || uint64(prefix) == highest {
			least, greatest = including(least, greatest, values.at(i))
		}
	}
	return shortBounds(least, greatest)
}

// including widens a range of texts so that it includes value.
func including(least, greatest, value []byte) (newLeast, newGreatest []byte) {
	if string(value) > string(greatest) {
		return least, value
	}
	if string(value) < string(least) {
		return value, greatest
	}
	return least, greatest
}

// maxBoundBytes keeps a huge value out of the footer.
const maxBoundBytes = 64

// shortBounds cuts long bounds so that they still enclose the values, and so that UTF-8 stays valid.
func shortBounds(least, greatest []byte) bounds {
	upper, found := shortUpperBound(greatest)
	if !found {
		return bounds{}
	}
	shortened := len(least) > maxBoundBytes || len(greatest) > maxBoundBytes
	return bounds{known: true, least: shortLowerBound(least), greatest: upper, shortened: shortened}
}

func shortLowerBound(value []byte) string {
	end := min(len(value), maxBoundBytes)
	for end > 0 && end < len(value) && !utf8.RuneStart(value[end]) {
		end--
	}
	return string(value[:end])
}

// shortUpperBound raises the last character of a prefix, so that "abc…" gives "abd".
// That is above the value, since UTF-8 sorts as its code points do.
func shortUpperBound(value []byte) (bound string, found bool) {
	if len(value) <= maxBoundBytes {
		return string(value), true
	}
	for end := maxBoundBytes; end > 0; end-- {
		last, size := utf8.DecodeLastRune(value[:end])
		if last != utf8.RuneError && utf8.ValidRune(last+1) {
			return string(value[:end-size]) + string(last+1), true
		}
	}
	return "", false
}
