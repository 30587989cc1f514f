package parquet_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakefeed/lakefeed/internal/base/parquet"
)

func bytesAllocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// TestLargeGroupLeavesLittleGarbage guards --memory: garbage that comes in a burst outruns the collector.
// The group is in many pieces, so reading it back also checks the checksums across them.
func TestLargeGroupLeavesLittleGarbage(t *testing.T) {
	const rows, valueBytes = 20_000, 200
	schema := schemaOf(field(1, "a", arrow.BinaryTypes.Binary, true), field(2, "b", arrow.BinaryTypes.Binary, true))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, valueBytes)
	for i := range 2 * rows {
		_, _ = random.Read(value)
		builder.Field(i % 2).(*array.BinaryBuilder).Append(value)
	}
	want := builder.NewRecordBatch()

	w := parquet.NewWriter(parquet.Options{Codec: parquet.Snappy, Checksums: true})
	size := 2 * rows * valueBytes
	encoding := bytesAllocated(func() {
		_, err := w.Encode(0, want)
		must(t, err)
	})
	pieces, err := w.Finish(schema)
	must(t, err)
	content := bytes.Join(pieces, nil)

	var got arrow.RecordBatch
	reading := bytesAllocated(func() {
		got, err = parquet.NewReader(io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), schema.Fields()).Next(int64(2 * size))
		must(t, err)
	})
	if !array.RecordEqual(got, want) {
		t.Error("the rows differ")
	}
	if encoding > size*3/2 || reading > 7*size {
		t.Errorf("for %d bytes, encoding allocates %d and reading %d", size, encoding, reading)
	}
}
