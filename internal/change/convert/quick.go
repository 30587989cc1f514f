package convert

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakefeed/lakefeed/internal/change"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// This file and quick_time.go have the fast paths. Each gives the result of the plain path, or declines, and the fuzz tests compare the two.
// Several load 8 bytes as one little-endian word, and work on all of them at once.

var le = binary.LittleEndian

const (
	// ones and highs have the lowest and the highest bit of each byte of a word.
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
	// exactInFloat bounds the numbers whose digits a float64 surely holds.
	exactInFloat = 1e15
)

// quickKinds holds the kind of value that Quick's bits stand for, by the column's type.
var quickKinds = [...]change.Kind{
	ps.Bool: change.Bool, ps.Int32: change.Int, ps.Int64: change.Int, ps.Float64: change.Float, ps.Decimal: change.Int,
	ps.Date: change.Date, ps.Timestamp: change.Timestamp, ps.TimestampTZ: change.Instant,
}

// Quick converts the usual forms of numbers, booleans, dates and timestamps, and returns the converted value's bits.
// It declines whatever would lose something, and an integer that a float64 could not hold too. The caller then uses [To].
func Quick(t ps.Type, v change.Value) (bits int64, ok bool) {
	if v.Kind != change.Number && v.Kind != change.String {
		return v.Int(), v.Kind == change.Bool && t.Kind == ps.Bool
	}
	return QuickText(t, v.Bytes())
}

// QuickText is Quick for the text of a Number or a String.
func QuickText(t ps.Type, text []byte) (bits int64, ok bool) { return quickPaths[t.Kind](t, text) }

// quickPaths has a function for each type. A small function saves fewer registers than one switch over all would.
var quickPaths = [...]func(ps.Type, []byte) (int64, bool){
	ps.Int32: quickInteger, ps.Int64: quickInteger, ps.Float64: quickFloat, ps.Decimal: quickDecimal,
	ps.Date: quickDate, ps.Timestamp: quickTimestamp, ps.TimestampTZ: quickTimestamp,
	ps.Unknown: decline, ps.Bool: decline, ps.Float32: decline, ps.String: decline, ps.Binary: decline,
	ps.Time: decline, ps.UUID: decline, ps.JSON: decline,
}

func decline(ps.Type, []byte) (int64, bool) { return 0, false }

func quickInteger(t ps.Type, text []byte) (int64, bool) {
	if 0 < len(text) && len(text) <= 8 {
		if w := digitWord(shortWord(text), len(text)); nonDigits(w) == 0 {
			return joinDigits(w), true
		}
	}
	n, scale, ok := longerNumber(text)
	fits := n == int64(int32(n)) || t.Kind == ps.Int64 && -exactInFloat < n && n < exactInFloat
	return n, ok && scale == 0 && fits
}

func quickFloat(_ ps.Type, text []byte) (int64, bool) {
	// Both operands are exact, so one division rounds correctly.
	n, scale, ok := shortNumber(text)
	return int64(math.Float64bits(float64(n) / float64(powersOfTen[scale]))), ok && -exactInFloat < n && n < exactInFloat
}

func quickDecimal(t ps.Type, text []byte) (int64, bool) {
	n, scale, ok := shortNumber(text)
	shift := int(t.Scale) - scale
	if !ok || shift < 0 || t.Precision == 0 || t.Precision > shortDecimal {
		return 0, false
	}
	limit := powersOfTen[int(t.Precision)-shift]
	return n * powersOfTen[shift], -limit < n && n < limit
}

// quickLongDecimal converts a number of up to 18 digits to a decimal that has room for that many before its point.
func quickLongDecimal(t ps.Type, v change.Value, arena *change.Arena) (change.Value, bool) {
	hasRoom := t.Precision > shortDecimal && t.Precision-t.Scale >= shortDecimal
	if !hasRoom || v.Kind != change.Number && v.Kind != change.String {
		return v, false
	}
	n, scale, ok := shortNumber(v.Bytes())
	if !ok || scale > int(t.Scale) {
		return v, false
	}
	out := longDecimal(decimal128.FromI64(n).Mul(decimal128.GetScaleMultiplier(int(t.Scale)-scale)), arena)
	out.Loss = v.Loss
	return out, true
}

// ValidText is utf8.Valid, and is quicker to see that a short text is ASCII.
func ValidText(text []byte) bool {
	n := len(text)
	// set gathers the bits of all bytes. It starts as not ASCII, which sends a long text to the library.
	set := uint64(highs)
	switch {
	case n > 32:
	case n > 16:
		set = le.Uint64(text) | le.Uint64(text[8:]) | le.Uint64(text[n-16:]) | le.Uint64(text[n-8:])
	case n >= 8:
		set = le.Uint64(text) | le.Uint64(text[n-8:])
	case n > 0:
		set = shortWord(text)
	}
	return set&highs == 0 || utf8.Valid(text)
}

// isCanonicalUUID reports whether text is a UUID as it is stored.
func isCanonicalUUID(text []byte) bool {
	const form = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	if len(text) != len(form) {
		return false
	}
	for i, c := range text {
		fits := c == '-'
		if form[i] == 'x' {
			fits = isDigit(c) || 'a' <= c && c <= 'f'
		}
		if !fits {
			return false
		}
	}
	return true
}

// shortWord returns from 1 to 8 bytes as a word, with loads that overlap in place of a loop.
func shortWord(text []byte) uint64 {
	n := uint(len(text))
	if n >= 4 {
		return uint64(le.Uint32(text)) | uint64(le.Uint32(text[n-4:]))<<(8*(n-4)&63)
	}
	return uint64(text[0]) | uint64(text[n/2])<<(8*(n/2)&63) | uint64(text[n-1])<<(8*(n-1)&63)
}

// digitWord has a digit's value in each byte of a word of n characters, with the last digit in the top byte.
func digitWord(w uint64, n int) uint64 { return (w ^ ones*'0') << (uint(64-8*n) & 63) }

// nonDigits marks the bytes of a digitWord that are no digits.
func nonDigits(w uint64) uint64 { return ((w + ones*0x76) | w) & highs }

// joinDigits returns the number in a digitWord. Each multiplication joins neighbours: digits to pairs, pairs to fours, and fours to all eight.
func joinDigits(w uint64) int64 {
	w = w * (10<<8 + 1) >> 8 & 0x00FF00FF00FF00FF
	w = w * (100<<16 + 1) >> 16 & 0x0000FFFF0000FFFF
	return int64(w * (10000<<32 + 1) >> 32)
}

// shortNumber reads an optional minus and up to 18 digits, with at most one point among them.
func shortNumber(text []byte) (unscaled int64, scale int, ok bool) {
	if len(text) == 0 || len(text) > 8 {
		return longerNumber(text)
	}
	w := digitWord(shortWord(text), len(text))
	other := nonDigits(w)
	if other == 0 {
		return joinDigits(w), 0, true
	}
	point := uint(bits.TrailingZeros64(other)) &^ 7
	if other&(other-1) != 0 || point >= 56 || byte(w>>point) != '.'^'0' {
		return longerNumber(text)
	}
	// The digits before the point move up over it.
	below := uint64(1)<<point - 1
	return joinDigits((w&below)<<8 | w&^(below<<8|0xFF)), int(7 - point/8), true
}

// longerNumber is shortNumber for a text that has a sign, or does not fit a word.
func longerNumber(text []byte) (unscaled int64, scale int, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 18 {
		return 0, 0, false
	}
	for i, c := range text {
		switch {
		case isDigit(c):
			unscaled = unscaled*10 + int64(c-'0')
		case c == '.' && scale == 0 && i+1 < len(text):
			scale = len(text) - i - 1
		default:
			return 0, 0, false
		}
	}
	if negative {
		// -0 is declined, since a float keeps the sign of zero and unscaled cannot.
		return -unscaled, scale, unscaled != 0
	}
	return unscaled, scale, true
}
