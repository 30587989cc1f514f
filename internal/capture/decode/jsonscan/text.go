package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lakefeed/lakefeed/internal/change"
)

// Masks for working on 8 bytes at once: the lowest and the highest bit of each byte.
const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

var le = binary.LittleEndian

// notPlain marks the quotes, backslashes and control characters among 8 bytes. XOR with 2 moves the quote to 0x20,
// just above the control characters, so one test finds both. A borrow can mark a later byte wrongly, but never the first.
func notPlain(w uint64) uint64 {
	return (((w ^ (ones * 2)) - ones*0x21) | ((w ^ (ones * '\\')) - ones)) &^ w & highs
}

// plainEnd returns the index of the first quote, backslash or control character from i on, or len(data).
func plainEnd(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if found := notPlain(le.Uint64(data[i:])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] != '"' && data[i] != '\\' && data[i] >= ' ' {
		i++
	}
	return i
}

// text reads the string whose opening quote is next.
func (s *Scanner) text() []byte {
	start := s.pos + 1
	end := plainEnd(s.data, start)
	if end < len(s.data) && s.data[end] == '"' {
		s.pos = end + 1
		return s.data[start:end]
	}
	return s.unescape(start, end)
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape reads a string whose first byte that is not plain is at i.
func (s *Scanner) unescape(start, i int) []byte {
	data := s.data
	// No escape grows when it is undone, so the rest of the record is room enough.
	out := append(s.arena.Bytes(len(data) - start)[:0], data[start:i]...)
	for i < len(data) && data[i] == '\\' && i+1 < len(data) {
		if c := escapes[data[i+1]]; c != 0 {
			out = append(out, c)
			i += 2
		} else if r, size := unicodeEscape(data[i:]); size > 0 {
			out = appendRune(out, r)
			s.halfSurrogate = s.halfSurrogate || utf16.IsSurrogate(r)
			i += size
		} else {
			s.pos = i + 1
			s.expected(`an escape such as \\, \n or \u00e9`)
			return nil
		}
		plain := copyPlain(out[len(out):cap(out)], data[i:])
		out = out[:len(out)+plain]
		i += plain
	}
	s.pos = i
	if i == len(data) || data[i] != '"' {
		s.expected("the string's closing quote")
		return nil
	}
	s.pos++
	return s.arena.TrimBytes(out)
}

// copyPlain copies text up to its plainEnd, and returns that. The runs between escapes are short, so it copies each word as it looks at it.
// to must be as long as text.
func copyPlain(to, text []byte) int {
	i := 0
	for ; i+8 <= len(text); i += 8 {
		word := le.Uint64(text[i : i+8])
		le.PutUint64(to[i:i+8], word)
		if found := notPlain(word); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return i + copy(to[i:], text[i:plainEnd(text, i)])
}

// unicodeEscape reads \uXXXX, or two that make a surrogate pair. The size is 0 if there is none.
func unicodeEscape(data []byte) (r rune, size int) {
	r = hexEscape(data)
	if r < 0 {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		if pair := utf16.DecodeRune(r, hexEscape(data[6:])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

// hexEscape reads one \uXXXX, or returns a negative number.
func hexEscape(data []byte) rune {
	if len(data) < 6 || data[0] != '\\' || data[1] != 'u' {
		return -1
	}
	// A byte that is no digit has the value -1, which makes the result negative.
	return rune(hexDigits[data[2]])<<12 | rune(hexDigits[data[3]])<<8 | rune(hexDigits[data[4]])<<4 | rune(hexDigits[data[5]])
}

var hexDigits = func() (values [256]int8) {
	for c := range values {
		values[c] = int8(max(strings.IndexByte("0123456789abcdef", byte(c)), strings.IndexByte("0123456789ABCDEF", byte(c))))
	}
	return values
}()

// appendRune writes half a surrogate pair as invalid UTF-8, so that a name with one is refused.
func appendRune(out []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(out, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
	}
	return utf8.AppendRune(out, r)
}

// textValue reads a string as a value. A database that counts UTF-16 units can cut a character in half, and that half becomes U+FFFD.
func (s *Scanner) textValue() change.Value {
	s.halfSurrogate = false
	v := change.Text(change.String, s.text())
	if !s.halfSurrogate {
		return v
	}
	v.Loss = change.HalfSurrogate
	// A string with an escape lies in the arena, and U+FFFD is as long as what appendRune wrote.
	for text := v.Bytes(); len(text) >= 3; text = text[1:] {
		if text[0] == 0xED && text[1]&0xE0 == 0xA0 {
			utf8.EncodeRune(text, utf8.RuneError)
		}
	}
	return v
}
