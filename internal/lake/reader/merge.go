package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/lake"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// Record is a run of rows from one file, with that file's columns and types. Its memory is the garbage collector's,
// so a caller may keep it and need not release it. An update's B and A rows can be in two records that follow each other.
//
// A flat file has no types of its own, so each of its columns is a string column of the values' text forms.
type Record struct {
	arrow.RecordBatch
	File *File
	// Stored describes each of the record's columns.
	Stored []ps.Column
}

// decoder turns one file into records.
type decoder interface {
	// next returns the next rows, of about maxBytes, or io.EOF.
	next(maxBytes int64) (arrow.RecordBatch, error)
	// suspend frees the decoder's buffers. The next call of next reads part of the file again to fill them.
	suspend()
}

// cursor is a file that is being read.
type cursor struct {
	file    *File
	columns []ps.Column
	decoder decoder
	// record holds the rows that are decoded. Those from row on have not been yielded.
	record arrow.RecordBatch
	row    int
	// resident says that the decoder keeps its buffers between records.
	resident bool
}

// sequences returns DM_SEQUENCE of the decoded rows that have not been yielded.
func (c *cursor) sequences() []int64 {
	return c.record.Column(ps.IndexSequence).(*array.Int64).Int64Values()[c.row:]
}

// take returns the next n decoded rows.
func (c *cursor) take(n int) Record {
	rows := c.record
	if int64(n) < rows.NumRows() {
		rows = rows.NewSlice(int64(c.row), int64(c.row+n))
	}
	c.row += n
	return Record{rows, c.file, c.columns}
}

// decoderBytes estimates the memory of a file's decoder: one row group, and some pages for each column.
func (c *cursor) decoderBytes() int64 {
	const largestRowGroup, bytesPerColumn = 32 << 20, 16 << 10
	return min(4*c.file.Bytes, largestRowGroup) + bytesPerColumn*int64(len(c.columns))
}

// merger puts the rows of one batch's files in order. Files overlap in DM_SEQUENCE only if they are of different
// partitions, and a file is opened only when its first row is due, so usually one is open at a time.
type merger struct {
	*Reader
	// waiting holds the files that are not open yet, in the order of their first rows.
	waiting []File
	// open holds the cursors that have rows left, in the order of their next rows.
	open []*cursor
	// ordered says that the files have DM_SEQUENCE. If not, they are read one after another.
	ordered bool
	// recordBytes is the size of each cursor's record, and spareBytes what is left for resident decoders.
	recordBytes, spareBytes int64
}

// BatchRecords yields the rows of a batch in order of DM_SEQUENCE. It ends at its first error.
// Files without that column come one after another, which is the order of delivery unless the lake is partitioned.
func (r *Reader) BatchRecords(ctx context.Context, batch Batch) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		m := r.newMerger(batch.Files)
		for {
			record, err := m.next(ctx)
			if failure, isOfFile := errors.AsType[fileError](err); isOfFile {
				err = r.explain(ctx, failure)
			}
			if errors.Is(err, errBatchEnd) || !yield(record, err) || err != nil {
				return
			}
		}
	}
}

var errBatchEnd = errors.New("the batch has no more rows")

func (r *Reader) newMerger(files []File) *merger {
	// Larger records are no faster, and would delay a caller that wants only a few rows.
	const largestRecord = 1 << 20
	half := r.memory.Reading() / 2
	m := &merger{Reader: r, waiting: slices.Clone(files), ordered: !r.state.Settings.ShortJournal(), spareBytes: half}
	m.recordBytes = min(half, largestRecord)
	if m.ordered {
		slices.SortStableFunc(m.waiting, func(a, b File) int { return cmp.Compare(a.MinSequence, b.MinSequence) })
		m.recordBytes = min(half/int64(mostOverlapping(m.waiting)), largestRecord)
	}
	return m
}

// mostOverlapping returns how many of the files, which are sorted by their first rows, are open at once. It is at least 1.
func mostOverlapping(files []File) int {
	ends := make([]int64, len(files))
	for i, f := range files {
		ends[i] = f.MaxSequence
	}
	slices.Sort(ends)
	most := 1
	for i, f := range files {
		ended, _ := slices.BinarySearch(ends, f.MinSequence)
		most = max(most, i+1-ended)
	}
	return most
}

// next returns the longest run of decoded rows that no other file's row comes before.
func (m *merger) next(ctx context.Context) (Record, error) {
	if err := m.requeueFirst(); err != nil {
		return Record{}, err
	}
	for m.fileIsDue() {
		if err := m.openNextFile(ctx); err != nil {
			return Record{}, err
		}
	}
	if len(m.open) == 0 {
		return Record{}, errBatchEnd
	}
	first := m.open[0]
	if !m.ordered {
		return first.take(int(first.record.NumRows())), nil
	}
	limit := int64(math.MaxInt64)
	if len(m.waiting) > 0 {
		limit = m.waiting[0].MinSequence
	}
	if len(m.open) > 1 {
		limit = min(limit, m.open[1].sequences()[0])
	}
	n, _ := slices.BinarySearch(first.sequences(), limit)
	return first.take(max(1, n)), nil
}

// requeueFirst moves the cursor that gave the last record to its new place.
func (m *merger) requeueFirst() error {
	if len(m.open) == 0 {
		return nil
	}
	first := m.open[0]
	m.open = slices.Delete(m.open, 0, 1)
	return m.enqueue(first)
}

// fileIsDue reports whether the next row is in a file that is not open yet.
func (m *merger) fileIsDue() bool {
	switch {
	case len(m.waiting) == 0:
		return false
	case len(m.open) == 0:
		return true
	}
	return m.ordered && m.waiting[0].MinSequence < m.open[0].sequences()[0]
}

func (m *merger) openNextFile(ctx context.Context) error {
	file := &m.waiting[0]
	m.waiting = m.waiting[1:]
	size, err := m.store.Size(ctx, file.Path)
	if errors.Is(err, fs.ErrNotExist) && m.OnMissing != nil {
		m.OnMissing(*file)
		return nil
	}
	if err != nil {
		return fileError{err, file}
	}
	content := lake.OpenObject(ctx, m.store, file.Path, size)
	c := &cursor{file: file, columns: StoredColumns(m.state.Settings, file.TableSchema)}
	if m.state.Settings.Flat() {
		c.decoder = newFlatDecoder(content, c.columns)
	} else {
		c.decoder = newParquetDecoder(content, file.TableSchema, m.ordered, m.Unread)
	}
	return m.enqueue(c)
}

// enqueue puts a cursor among the open ones, with decoded rows, or drops it at the end of its file.
func (m *merger) enqueue(c *cursor) error {
	if c.record == nil || int64(c.row) == c.record.NumRows() {
		err := m.decode(c)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fileError{err, c.file}
		}
	}
	at := 0
	if m.ordered {
		at, _ = slices.BinarySearchFunc(m.open, c.sequences()[0], func(other *cursor, sequence int64) int {
			return cmp.Compare(other.sequences()[0], sequence)
		})
	}
	m.open = slices.Insert(m.open, at, c)
	return nil
}

// decode gives a cursor its next record. If too many files are open for the memory, the decoder is then suspended.
func (m *merger) decode(c *cursor) (err error) {
	if c.resident {
		m.spareBytes += c.decoderBytes()
	}
	c.row = 0
	c.record, err = c.decoder.next(m.recordBytes)
	if err != nil {
		return err
	}
	c.resident = len(m.open) == 0 || c.decoderBytes() <= m.spareBytes
	if c.resident {
		m.spareBytes -= c.decoderBytes()
	} else {
		c.decoder.suspend()
	}
	return nil
}

// ErrUnreadable is in the error for a data file that is gone or damaged. That error's text begins with the file's path.
var ErrUnreadable = errors.New("cannot be read")

// fileError is a failure to open or decode a file.
type fileError struct {
	error
	file *File
}

// explain tells a file that has expired from one that is damaged. The floors are read only now, since they may have just risen.
func (r *Reader) explain(ctx context.Context, failure fileError) error {
	file := failure.file
	floors, err := lake.ReadFloors(ctx, r.store)
	if err == nil && file.Batch <= floors.Of(file.Table) {
		return fault.Hint(fmt.Errorf("batch %d of %s %w", file.Batch, file.Table, lake.ErrExpired),
			"read the table from its warehouse, or "+table.RefreshCure(file.Table))
	}
	return fault.Hint(fmt.Errorf("%s %w: %w", file.Path, ErrUnreadable, failure.error), "`lakefeed verify` says whether it has been changed")
}
