package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/transform"

	"github.com/lakefeed/lakefeed/internal/base/charset"
	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/capture/source"
	"github.com/lakefeed/lakefeed/internal/change"
)

// errNothingYet is the end of an input that may have more later.
var errNothingYet = errors.New("nothing to read yet")

// noLimit lets [reader.next] read on to the end.
const noLimit = math.MaxInt64

// isEnd reports whether an error only says that all records have been read, for now or for good.
func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, errNothingYet) }

// reader cuts a stream of bytes into records. A position counts records and sums their hashes, so it holds
// whatever the line ends, the encoding and the compression are.
type reader struct {
	config *Config
	stream change.Stream
	in     io.Reader
	// readSize is how many bytes are asked for at once. It may start small, and grows when a read gives that many.
	readSize int
	// toUTF8 is nil for a binary format.
	toUTF8 transform.Transformer
	split  change.Splitter
	// readDump is nil if the format has no dumps.
	readDump change.DumpReader
	// onlyCounts says that records are found and counted, and none is returned.
	onlyCounts bool

	// kindKnown says that the format has seen enough of the input to tell whether it is binary.
	kindKnown bool
	// hasText says that a character other than NUL has been read, and skippedNULs that some came before it.
	hasText, skippedNULs bool
	// undecoded is the start of a character whose other bytes have not been read.
	undecoded []byte
	// pending is the text after the last record that was returned.
	pending []byte
	// inputEnded says that the input has no more bytes, and finished that all its records have been returned too.
	inputEnded, finished bool
	// unterminated says that only the end of the input ended the last record.
	unterminated bool

	position change.Position
	line     int64
	// first is the hash of the first record that holds a change, and firstAt its number. Both are 0 until one comes.
	first   uint64
	firstAt int64
	// last is the hash of the latest record that holds a change.
	last uint64
	// longBuffer is the room that the last record took, if it was long. Growing to that step by step would leave five times as much garbage.
	longBuffer int
}

func (c *Config) newReader(stream change.Stream, in io.Reader) *reader {
	r := &reader{config: c, stream: stream, in: in, readSize: change.ChunkBytes, split: c.Format.NewSplitter(), line: 1}
	if c.Format.NewDumpReader != nil {
		r.readDump = c.Format.NewDumpReader()
	}
	if !c.Format.Binary {
		r.toUTF8 = charset.Decoder(c.Encoding)
	}
	r.kindKnown = c.Format.IsBinary == nil
	return r
}

// next fills an empty chunk with records, up to the one numbered limit.
// It returns io.EOF or errNothingYet once it has returned them all.
func (r *reader) next(chunk *source.Chunk, limit int64) error {
	buffer := append(slices.Grow(chunk.Buffer[:0], r.longBuffer), r.pending...)
	buffer, used, err := r.readRecords(chunk, buffer, limit)
	chunk.Buffer = buffer
	r.longBuffer = 0
	if used > 4*change.ChunkBytes {
		r.longBuffer = min(cap(buffer), used+used/8+change.ChunkBytes)
	}
	r.pending = append(r.pending[:0], buffer[used:]...)
	r.noteLastChange(chunk.Records)
	return err
}

// readRecords reads into buffer until it holds a record. It returns the buffer, and how much of it the records took.
func (r *reader) readRecords(chunk *source.Chunk, buffer []byte, limit int64) ([]byte, int, error) {
	for {
		// Text left over from a chunk that was full may hold whole records, and comes before any wait.
		used, err := r.splitRecords(chunk, buffer, limit)
		if err != nil || len(chunk.Records) > 0 {
			return buffer, used, err
		}
		buffer = slices.Delete(buffer, 0, used)
		if r.inputEnded {
			r.finished = true
			return buffer, 0, io.EOF
		}
		if len(buffer) > r.config.MaxRecord {
			return buffer, 0, r.tooLong()
		}
		buffer, err = r.fill(buffer)
		r.inputEnded = errors.Is(err, io.EOF)
		if err != nil && !r.inputEnded {
			return buffer, 0, err
		}
	}
}

// fill appends one read's worth of text to buffer.
// It reads more at once as a record grows, so that a long one is not scanned often.
func (r *reader) fill(buffer []byte) ([]byte, error) {
	size := max(r.readSize, len(buffer)/8)
	if r.toUTF8 == nil {
		return r.appendInput(buffer, size)
	}
	raw, err := r.appendInput(r.undecoded, size)
	if !r.kindKnown {
		// A line end shows that it is text, so that a short first line does not wait for the next.
		if len(raw) < change.SignatureBytes && !errors.Is(err, io.EOF) && !isTextLine(raw) {
			r.undecoded = raw
			return buffer, err
		}
		r.kindKnown = true
		if r.config.Format.IsBinary(raw[:min(len(raw), change.SignatureBytes)]) {
			r.toUTF8 = nil
			r.undecoded = nil
			return append(buffer, raw...), err
		}
	}
	start := len(buffer)
	buffer, rest := r.appendText(buffer, raw, errors.Is(err, io.EOF))
	charset.Spoil(r.config.Encoding, buffer[start:])
	r.undecoded = append(raw[:0], rest...)
	if !r.hasText {
		buffer = r.skipNULs(buffer)
	}
	return buffer, err
}

func isTextLine(data []byte) bool { return bytes.HasSuffix(data, newline) && data[0] != 0 }

// skipNULs removes the hole at the start of a file that was emptied under a producer which keeps its own offset.
// It looks at decoded text, since a NUL byte may be part of a character in UTF-16.
func (r *reader) skipNULs(text []byte) []byte {
	hole := len(text) - len(bytes.TrimLeft(text, "\x00"))
	r.skippedNULs = r.skippedNULs || hole > 0
	r.hasText = hole < len(text)
	return slices.Delete(text, 0, hole)
}

func (r *reader) appendInput(buffer []byte, size int) ([]byte, error) {
	buffer = slices.Grow(buffer, size)
	n, err := r.in.Read(buffer[len(buffer) : len(buffer)+size])
	if n == size {
		r.readSize = min(4*r.readSize, change.ChunkBytes)
	}
	return buffer[:len(buffer)+n], err
}

// appendText appends raw to buffer as UTF-8. What it leaves of raw is the start of a character.
func (r *reader) appendText(buffer, raw []byte, atEOF bool) (text, rest []byte) {
	for room := len(raw) + 8; ; room *= 2 {
		buffer = slices.Grow(buffer, room)
		written, read, err := r.toUTF8.Transform(buffer[len(buffer):cap(buffer)], raw, atEOF)
		buffer = buffer[:len(buffer)+written]
		raw = raw[read:]
		if !errors.Is(err, transform.ErrShortDst) {
			return buffer, raw
		}
	}
}

// splitRecords adds the whole records at the start of data to the chunk, and returns how many bytes they took.
func (r *reader) splitRecords(chunk *source.Chunk, data []byte, limit int64) (used int, _ error) {
	unpacked := 0
	for len(chunk.Records) < change.ChunkRecords && r.position.Offset < limit && unpacked < change.ChunkBytes {
		rest := data[used:]
		// The splitter sees empty data once, after the last record has been returned, to check for a trailer.
		if len(rest) == 0 && (!r.inputEnded || len(chunk.Records) > 0) {
			break
		}
		span, err := r.split(rest, r.inputEnded)
		if err == nil && span.Unpacked != nil {
			if len(span.Unpacked.Data) > r.config.MaxRecord {
				return used, r.tooLong()
			}
			r.add(chunk, span.Unpacked.Data, span.Unpacked.Message)
			if !r.onlyCounts {
				unpacked += len(span.Unpacked.Data)
			}
			used += span.Next
			continue
		}
		if err == nil && span.Next == 0 && r.inputEnded && len(rest) > 0 {
			err = fault.New("the input ends in the middle of a record", "supply the rest of the file")
		}
		if err != nil {
			return used, framingError{error: r.badFraming(err), atEnd: r.inputEnded}
		}
		if span.End-span.Start > r.config.MaxRecord {
			return used, r.tooLong()
		}
		if span.Next == 0 {
			break
		}
		if r.toUTF8 != nil && span.Start > 0 {
			r.line += int64(bytes.Count(rest[:span.Start], newline))
		}
		if span.End > span.Start {
			r.add(chunk, rest[span.Start:span.End], nil)
		}
		if r.toUTF8 != nil {
			r.line += int64(bytes.Count(rest[span.Start:span.Next], newline))
		}
		used += span.Next
	}
	return used, nil
}

var newline = []byte{'\n'}

func (r *reader) add(chunk *source.Chunk, data []byte, message *change.Message) {
	if r.onlyCounts {
		r.position.Offset++
		return
	}
	record := chunk.Add(data)
	record.Place = r.place()
	record.Message = message
	if r.readDump != nil && message == nil {
		record.Message = r.readDump(data)
	}
	r.unterminated = r.inputEnded
	r.position.Offset++
	// Bookmarks store this sum, so its formula must never change.
	r.position.Sum = bits.RotateLeft64(r.position.Sum, 27)*0x9E3779B97F4A7C15 + record.Hash
	if !r.stream.Volatile {
		record.After = r.position
	}
	if r.firstAt == 0 && r.holdsChange(data) {
		r.first = record.Hash
		r.firstAt = r.position.Offset
	}
}

func (r *reader) holdsChange(record []byte) bool {
	isPreamble := r.config.Format.Preamble
	return isPreamble == nil || !isPreamble(record)
}

func (r *reader) noteLastChange(records []change.Record) {
	if r.firstAt == 0 {
		return
	}
	for _, record := range slices.Backward(records) {
		if r.holdsChange(record.Data) {
			r.last = record.Hash
			return
		}
	}
}

// shrink gives back the buffers of a reader that has nothing to do for now.
func (r *reader) shrink() {
	r.undecoded = slices.Clone(r.undecoded)
	r.pending = slices.Clone(r.pending)
}

// place returns where the next record begins: its line, or in a binary format its number.
func (r *reader) place() int64 {
	if r.toUTF8 == nil {
		return r.position.Offset + 1
	}
	return r.line
}

func (r *reader) badFraming(err error) error {
	return fault.WithStatus(fault.BadRecord, fmt.Errorf("%s: %w", r.stream.Locate(r.place()), err))
}

func (r *reader) tooLong() error {
	return r.badFraming(fault.New(
		fmt.Sprintf("the record is longer than the limit of %s, which is 1/32 of --memory", humanize.IBytes(uint64(r.config.MaxRecord))),
		"raise --memory; or if no record is that long, check --format and look for a quote or bracket that is never closed"))
}
