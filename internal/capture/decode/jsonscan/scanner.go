// Package jsonscan reads JSON straight into change values, with no allocation for each record. The JSON formats
// are built on it. It accepts what RFC 8259 does. Whether a string is valid UTF-8 is checked where it is stored.
//
// [NewSplitter] finds the records of a file. A decoder hands each to [Scanner.ReadRecord], walks the members with
// [Scanner.Member] or [Scanner.NamedMember], and has an [ImageReader] read the rows.
//
//	split.go                        where a file's records begin and end
//	record.go                       the items of one record, and their limit
//	scanner.go, value.go, text.go   objects and arrays, values, strings
//	names.go, scalars.go, run_*     the fast path for members whose names are expected
//	images.go, key.go               a change's images and layout
//	tables.go, columns.go           the cache of each table's column names
package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/change"
)

// Scanner reads one record. After an error every method does nothing, so callers check Err once.
type Scanner struct {
	data  []byte
	pos   int
	arena *change.Arena
	err   error
	// opened is true between an opening bracket and its first item, where no comma may stand.
	opened bool
	// skipped takes the values that Skip passes over.
	skipped [16]change.Value
	// halfSurrogate says that a string has had an escape for half a surrogate pair.
	halfSurrogate bool
}

// Reset starts on data. Strings that have escapes are written to arena.
func (s *Scanner) Reset(data []byte, arena *change.Arena) {
	s.data = data
	s.pos = 0
	s.arena = arena
	s.err = nil
	s.opened = false
}

// Err returns the first error.
func (s *Scanner) Err() error { return s.err }

// Fail stops the scanner with err, unless it has stopped already.
func (s *Scanner) Fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.pos = len(s.data)
}

// ErrSyntax is wrapped by the error for a record that is not JSON.
var ErrSyntax = errors.New("invalid JSON")

// expected stops the scanner with a syntax error that gives the place, what should stand there, and what does.
func (s *Scanner) expected(want string) {
	if s.err != nil {
		return
	}
	actual := "the record's end"
	if s.pos < len(s.data) {
		r, size := utf8.DecodeRune(s.data[s.pos:])
		actual = fmt.Sprintf("%q", r)
		if r == utf8.RuneError && size == 1 {
			actual = fmt.Sprintf("the byte 0x%02X", s.data[s.pos])
		}
	}
	before := s.data[:s.pos]
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	err := fmt.Errorf("%w at column %d: expected %s, found %s", ErrSyntax, column, want, actual)
	err = fault.Quoting(err, fmt.Sprintf("%s at column %d: expected %s", ErrSyntax, column, want))
	s.Fail(change.LaterLineError{Lines: bytes.Count(before, []byte("\n")), Err: err})
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// Peek skips white space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	// Comparing without a sign spares the check of the index.
	for ; uint(s.pos) < uint(len(s.data)); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || !isSpace(c) {
			return c
		}
	}
	return 0
}

// Rest skips white space and returns what is left.
func (s *Scanner) Rest() []byte {
	s.Peek()
	return s.data[s.pos:]
}

// Consume passes over text if it comes next. The caller knows it to be one whole value.
func (s *Scanner) Consume(text string) bool {
	if rest := s.Rest(); len(rest) < len(text) || string(rest[:len(text)]) != text {
		return false
	}
	s.pos += len(text)
	return true
}

// consumeByte is Consume for one byte, which must not be 0.
func (s *Scanner) consumeByte(c byte) bool {
	if s.Peek() != c {
		return false
	}
	s.pos++
	return true
}

// AtEnd skips white space and reports whether nothing is left.
func (s *Scanner) AtEnd() bool { return s.Peek() == 0 && s.pos == len(s.data) }

// Null consumes a null if one comes next.
func (s *Scanner) Null() bool { return s.Peek() == 'n' && s.Consume("null") }

// End checks that nothing but white space is left.
func (s *Scanner) End() {
	if !s.AtEnd() {
		s.expected("the record's end")
	}
}

// Object enters an object. Call Member until it returns false.
func (s *Scanner) Object() { s.enter('{', "an object") }

// Array enters an array. Call Element until it returns false.
func (s *Scanner) Array() { s.enter('[', "an array") }

func (s *Scanner) enter(bracket byte, want string) {
	if s.Peek() != bracket {
		s.expected(want)
		return
	}
	s.pos++
	s.opened = true
}

// Element reports whether the array has another element, which the caller must then read.
func (s *Scanner) Element() bool { return s.more(']') }

// Member reads the name of the object's next member. The caller must then read its value.
func (s *Scanner) Member() (name []byte, ok bool) {
	if !s.more('}') {
		return nil, false
	}
	name = s.name()
	return name, s.err == nil
}

// more passes over the comma before the next item, or over the closing bracket, and reports whether an item follows.
func (s *Scanner) more(closing byte) bool {
	c := s.Peek()
	first := s.opened
	s.opened = false
	switch {
	case c == closing:
		s.pos++
		return false
	case first:
		return s.err == nil
	case c == ',':
		s.pos++
		return true
	}
	s.expected("',' or '" + string(closing) + "'")
	return false
}

func (s *Scanner) name() []byte {
	if s.Peek() != '"' {
		s.expected("a member's name in double quotes")
		return nil
	}
	name := s.text()
	if s.Peek() != ':' {
		s.expected("':'")
		return nil
	}
	s.pos++
	return name
}
