// Package parquet encodes Arrow record batches as a Parquet file, and with a [Reader] reads them back.
//
// Make a [Writer] for each file, pass it each row group, and finish it with the schema:
//
//	w := parquet.NewWriter(parquet.Options{Codec: parquet.Snappy})
//	held, err := w.Encode(0, rows)
//	content, err := w.Finish(rows.Schema())
//
// Names, types and nullability come from the Arrow schema, and field ids from each field's "PARQUET:field_id".
// A column is a boolean, a signed integer, a float, a decimal of up to 38 digits, a string, a binary, a date32,
// a time, a timestamp, a list of one of those, or the result of [Repeat].
// A list's strings may have a dictionary with uint16 indices. Any other type is an error.
//
// The package has its own page encoder because arrow-go's writes a file's row groups one after another, and takes
// twice as long for each. Here every row group is encoded by itself, on any goroutine, and only the footer joins them.
//
// The files follow a column on its way:
//   - schema.go maps Arrow's types to Parquet's.
//   - column.go, text.go and dictionary.go choose an encoding for a column's values.
//   - page.go and list.go cut them into pages, with the help of pack.go and codec.go.
//   - bounds.go and statistics.go find the least and greatest values.
//   - footer.go describes it all, in the protocol of thrift.go.
package parquet

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
)

// Options say how a file is encoded.
type Options struct {
	Codec Codec
	// PlainPages allows only PLAIN and dictionary pages. Files are larger than with the delta encodings,
	// but Spark's Iceberg reader needs it before Iceberg 1.11.
	PlainPages bool
	// ShortDecimals stores a decimal of over 18 digits in the fewest bytes that hold it, as Iceberg asks, and not in 16.
	ShortDecimals bool
	// Checksums lets a [Reader] notice damaged pages. Every row group must then have all columns.
	Checksums bool
}

// Writer builds one file. It holds all of it in memory, unless [Writer.Drain] is called.
type Writer struct {
	options Options
	// columns is the schema that Finish was given.
	columns []column

	mu     sync.Mutex
	groups []rowGroup
	// nullGroupBytes is what a row group would take if every column of the widest schema so far were null.
	// Every group takes that much in the end, since Finish adds the columns that a group lacks.
	nullGroupBytes int
	// width counts the columns of that schema.
	width int
	// reserved is how much Encode has reported so far for the nulls of all groups, and for the schema.
	reserved int
	// drained counts the groups whose pages Drain has written.
	drained int
}

// rowGroup is an encoded row group.
type rowGroup struct {
	rows int
	// pieces holds the pages of the first width columns, in order.
	pieces [][]byte
	width  int
	// chunks describes the lists, and the other columns that have a value. Each of the rest is one copy of nullPage,
	// so that a table with thousands of empty columns costs little.
	chunks    []chunk
	nullPage  []byte
	nullChunk chunk
	checksums []byte
}

// NewWriter returns the writer of an empty file.
func NewWriter(options Options) *Writer { return &Writer{options: options} }

// Encode encodes the file's nth row group, counting from 0. Groups may be encoded at the same time and in any order.
// A group's columns are the first columns of the file's schema, so a later group may have more of them.
//
// Encode keeps nothing of rows. It returns by how many bytes the writer's memory grows, which includes
// what Finish will need for the footer.
func (w *Writer) Encode(n int, rows arrow.RecordBatch) (int, error) {
	if rows.NumRows() == 0 {
		return 0, nil
	}
	e := getEncoder(w.options)
	defer e.recycle()

	group := rowGroup{rows: int(rows.NumRows()), width: int(rows.NumCols())}
	group.nullPage, group.nullChunk = e.encodeNulls(group.rows)
	schema := rows.Schema()
	held := 0
	nullGroupBytes := groupOverhead
	for i, array := range rows.Columns() {
		c, err := columnOf(schema.Field(i), w.options)
		if err != nil {
			return 0, err
		}
		nullGroupBytes += len(group.nullPage) + c.nullChunkFooterBytes()
		if c.isNullableValue() && array.NullN() == group.rows {
			e.out = append(e.out, group.nullPage...)
			continue
		}
		encoded, err := e.encodeColumn(c, array)
		if err != nil {
			return 0, fmt.Errorf("cannot write the column %q as Parquet: %w", c.name, err)
		}
		encoded.index = i
		group.chunks = append(group.chunks, encoded)
		held += encoded.size + encoded.descriptionBytes()
	}
	group.pieces = e.takePages()
	if w.options.Checksums {
		group.addChecksums()
	}
	for _, piece := range group.pieces {
		held += cap(piece) - len(piece) // The allocator rounds up.
	}
	group.chunks = slices.Clone(group.chunks) // This drops the room that append has left.
	return held + w.add(n, group, nullGroupBytes), e.err
}

// add keeps the nth group. It returns how many more bytes the file needs for null chunks and their footer entries.
func (w *Writer) add(n int, group rowGroup, nullGroupBytes int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.groups) <= n {
		w.groups = append(w.groups, rowGroup{})
	}
	w.groups[n] = group

	w.nullGroupBytes = max(w.nullGroupBytes, nullGroupBytes)
	w.width = max(w.width, group.width)
	// In the footer, the schema takes less than one more group.
	schemaBytes := w.nullGroupBytes + w.width*int(unsafe.Sizeof(column{}))
	before := w.reserved
	w.reserved = len(w.groups)*w.nullGroupBytes + schemaBytes
	return w.reserved - before
}

// Drain writes the start of the file to out, up to the first group that is not encoded yet, and frees those pages.
// Each call goes on where the last ended. All groups must then have rows, and every column of the file's schema.
func (w *Writer) Drain(out io.Writer) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for ; w.drained < len(w.groups) && w.groups[w.drained].rows > 0; w.drained++ {
		if w.drained == 0 {
			if _, err := io.WriteString(out, magic); err != nil {
				return err
			}
		}
		if err := writeAll(out, w.groups[w.drained].pieces); err != nil {
			return err
		}
		w.groups[w.drained].pieces = nil
	}
	return nil
}

// Finish returns the content that Drain has not written, in pieces. Call it once, after every Encode has returned.
// A group that lacks the last columns of the schema gets nulls for them.
func (w *Writer) Finish(schema *arrow.Schema) ([][]byte, error) {
	var err error
	w.columns, err = columnsOf(schema, w.options)
	if err != nil {
		return nil, err
	}
	w.groups = slices.DeleteFunc(w.groups, func(g rowGroup) bool { return g.rows == 0 })

	var content [][]byte
	if w.drained == 0 {
		content = append(content, []byte(magic))
	}
	for i := range w.groups {
		group := &w.groups[i]
		padding, err := w.pad(group)
		if err != nil {
			return nil, err
		}
		if err := group.check(w.columns); err != nil {
			return nil, err
		}
		content = append(content, group.pieces...)
		content = append(content, padding...)
	}
	return append(content, w.footer()), nil
}

// FinishTo is Finish for a file whose start Drain has written to out.
func (w *Writer) FinishTo(out io.Writer, schema *arrow.Schema) error {
	rest, err := w.Finish(schema)
	if err != nil {
		return err
	}
	return writeAll(out, rest)
}

func writeAll(out io.Writer, pieces [][]byte) error {
	for _, piece := range pieces {
		if _, err := out.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// pad returns the pages that make a group null in the columns that it lacks.
func (w *Writer) pad(group *rowGroup) ([][]byte, error) {
	if group.width >= len(w.columns) {
		return nil, nil
	}
	e := getEncoder(w.options)
	defer e.recycle()
	for i := group.width; i < len(w.columns); i++ {
		c := w.columns[i]
		if c.list && c.nullable {
			e.current = chunk{index: i, storage: c.storage}
			e.writeNullLists(group.rows)
			group.chunks = append(group.chunks, e.current)
		} else {
			e.out = append(e.out, group.nullPage...)
		}
	}
	return e.takePages(), e.err
}

// check makes sure that the footer would tell the truth about the group's pages.
func (g *rowGroup) check(columns []column) error {
	if g.width > len(columns) {
		return fmt.Errorf("a row group has %d columns, but the file's schema has %d", g.width, len(columns))
	}
	for i, encoded := range g.allChunks(len(columns)) {
		c := &columns[i]
		isNull := encoded == &g.nullChunk
		if isNull && !c.isNullableValue() || !isNull && encoded.storage != c.storage {
			return fmt.Errorf("the column %q has another type or nullability in a row group than in the file's schema", c.name)
		}
	}
	return nil
}

// allChunks yields the chunk of each of the file's columns, with the column's index.
func (g *rowGroup) allChunks(columns int) iter.Seq2[int, *chunk] {
	return func(yield func(int, *chunk) bool) {
		rest := g.chunks
		for i := range columns {
			next := &g.nullChunk
			if len(rest) > 0 && rest[0].index == i {
				next = &rest[0]
				rest = rest[1:]
			}
			if !yield(i, next) {
				return
			}
		}
	}
}
