package parquet

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/parquet"
)

// A page is small enough to stay in cache from encoding to compression. Its slots are a multiple of 8,
// so that its share of an Arrow validity bitmap is whole bytes.
const (
	pageSlots = 16384
	pageBytes = 512 << 10
)

// pieceBytes is the least size of a piece of a row group, but for its last. No buffer then has to grow to the size of the group.
const pieceBytes = 128 << 10

// chunk is what the footer says about one column of one row group.
type chunk struct {
	storage
	// index is the column's place in the schema.
	index    int
	encoding parquet.Encoding
	// The sizes include page headers. A dictionary is the chunk's first page.
	size, uncompressedSize, dictionarySize int
	// values includes the nulls.
	values, nulls int
	bounds        bounds
}

// descriptionBytes returns the memory that describing the chunk takes, here and in the footer, beyond that of a null chunk.
func (c *chunk) descriptionBytes() int {
	return int(unsafe.Sizeof(*c)) + len(c.bounds.least) + len(c.bounds.greatest) + c.extraFooterBytes()
}

// encoder holds the buffers for encoding one row group. Encoders are pooled, so the buffers are reused.
type encoder struct {
	compressor
	dictionary
	plainPages bool

	// pieces and then out are the row group so far.
	pieces [][]byte
	out    []byte
	// page is the page being written, and current the column being written.
	page    []byte
	current chunk
	// err is the first error of the compressor.
	err error

	// numbers and offsets hold the values of the current column that are not null.
	numbers []int64
	offsets []int32
	// repetitions and definitions hold the levels of a page of lists.
	repetitions, definitions []int64
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func getEncoder(options Options) *encoder {
	e, _ := encoders.Get().(*encoder)
	e.codec = options.Codec
	e.plainPages = options.PlainPages
	e.pieces = nil
	e.out = e.out[:0]
	e.err = nil
	return e
}

// takePages returns all pages that have been written, in memory of their own.
func (e *encoder) takePages() [][]byte {
	pieces := e.pieces
	if len(e.out) > 0 {
		pieces = append(pieces, bytes.Clone(e.out))
	}
	e.pieces = nil
	e.out = e.out[:0]
	return pieces
}

// recycle returns the encoder to the pool, unless a huge value has made its buffers too large to keep.
func (e *encoder) recycle() {
	if cap(e.page) <= 4*pageBytes {
		encoders.Put(e)
	}
}

// layout says where an array's values are. A slot is a row, or in a column of lists an element.
type layout struct {
	slots int
	// valid has a bit set for each slot with a value. It is nil if all have one.
	valid []byte
	// lists is the column whose elements the slots are, or nil.
	lists *array.List
}

func (l layout) isPresent(slot uint) bool { return l.valid == nil || l.valid[slot/8]>>(slot%8)&1 != 0 }

// present counts the values in a range of slots.
func (l layout) present(from, to int) int {
	if l.valid == nil {
		return to - from
	}
	return bitutil.CountSetBits(l.valid, from, to-from)
}

// valueAppender appends a range of a column's values to a page. Nulls are not counted in the range.
type valueAppender func(page []byte, from, to int) []byte

// writePages writes the column's data pages, of step slots each.
func (e *encoder) writePages(l layout, step int, encoding parquet.Encoding, appendValues valueAppender) {
	e.current.encoding = encoding
	if l.lists != nil {
		e.writeListPages(l, step, appendValues)
		return
	}
	written := 0
	for start := 0; start < l.slots; start += step {
		slots := min(step, l.slots-start)
		present := l.present(start, start+slots)
		e.page = e.page[:0]
		switch {
		case !e.current.nullable: // A required column has no levels.
		case present == 0:
			e.page = appendEqualLevels(e.page, slots, 0)
		case present == slots:
			e.page = appendEqualLevels(e.page, slots, 1)
		default:
			e.page = appendBitmapLevels(e.page, l.valid[start/8:(start+slots+7)/8])
		}
		e.page = appendValues(e.page, written, written+present)
		e.writeDataPage(slots)
		e.current.nulls += slots - present
		written += present
	}
}

// These are the values of PageType in parquet.thrift.
const (
	dataPage       = 0
	dictionaryPage = 2
)

func (e *encoder) writeDataPage(values int) {
	e.current.values += values
	e.writePage(dataPage, values)
}

func (e *encoder) writeDictionaryPage(entries int) {
	e.writePage(dictionaryPage, entries)
	e.current.dictionarySize = e.current.size
}

// writePage compresses the page, and appends it to the row group after its PageHeader.
func (e *encoder) writePage(pageType, values int) {
	compressed, err := e.compress(e.page)
	e.err = cmp.Or(e.err, err)

	t := thrift{out: e.out}
	t.i32(1, pageType)        // type
	t.i32(2, len(e.page))     // uncompressed_page_size
	t.i32(3, len(compressed)) // compressed_page_size
	if pageType == dataPage {
		t.begin(5)                           // data_page_header
		t.i32(1, values)                     // num_values
		t.i32(2, int(e.current.encoding))    // encoding
		t.i32(3, int(parquet.Encodings.RLE)) // definition_level_encoding
		t.i32(4, int(parquet.Encodings.RLE)) // repetition_level_encoding
	} else {
		t.begin(7)                             // dictionary_page_header
		t.i32(1, values)                       // num_values
		t.i32(2, int(parquet.Encodings.Plain)) // encoding
	}
	t.end()
	t.end()

	headerSize := len(t.out) - len(e.out)
	if len(t.out)+len(compressed) < pieceBytes {
		e.out = append(t.out, compressed...)
	} else {
		e.pieces = append(e.pieces, slices.Concat(t.out, compressed))
		e.out = t.out[:0]
	}
	e.current.size += headerSize + len(compressed)
	e.current.uncompressedSize += headerSize + len(e.page)
}
