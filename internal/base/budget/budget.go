// Package budget divides --memory among the parts of the program. Every share is defined here, so that one page
// shows that they add up. A part that keeps memory takes a [Budget] and asks it for its share.
//
// The shares are fractions of the heap, which is --memory less the program itself:
//
//	1/4   packed rows that wait to be encoded
//	1/6   encoded files that wait for the store
//	1/10  row groups that are being encoded, with four encoders
//	1/12  the decoders' caches
//	1/16  the manifest of a batch with very many files
//	1/32  chunks of input that wait to be decoded
//	1/32  the rows of an open transaction
//
// That leaves more than a quarter for the source's buffers, the tables' schemas and garbage.
// Very many tables or columns take more, and the shares of rows and files then shrink: see [Budget.BesideTables].
package budget

import (
	"fmt"
	"runtime"
)

// Budget is the value of --memory, in bytes.
type Budget int64

const (
	// Program is what the program's code and the Go runtime take.
	Program Budget = 48 << 20
	// Least is the smallest budget that leaves useful buffers.
	Least Budget = 128 << 20
	// Default is the budget without --memory.
	Default Budget = 512 << 20
)

// DefaultWithin returns the budget without --memory in a container with that limit.
// It leaves a fifth of the limit to the kernel, which charges its buffers for files and sockets to the container.
func DefaultWithin(limit Budget) Budget { return min(Default, max(Least, limit/5*4)) }

// String writes the budget as --memory takes it, in whole MiB.
func (b Budget) String() string { return fmt.Sprintf("%dMiB", int64(b>>20)) }

// Heap returns the bytes that are left for data.
func (b Budget) Heap() int64 { return int64(b - Program) }

// CollectorLimit returns the heap size at which the garbage collector works hardest, given the bytes of the program's file
// that are resident at its start. It is below the heap's share because the runtime returns freed memory to the system slowly.
func (b Budget) CollectorLimit(mapped int64) int64 {
	// Linux maps a file in pieces of up to 2 MiB, depending on how it was written. That can take more than Program allows for.
	const mappedWithinShare = 40 << 20
	return b.Heap()*5/6 - max(0, mapped-mappedWithinShare)
}

// MaxRecord returns the length of the longest record. A record is in memory several times while it is delivered.
func (b Budget) MaxRecord() int { return int(min(b/32, 1<<30)) }

// databaseRowShare is how many times the heap is larger than a row of PostgreSQL. It lets 20 MiB pass by default.
const databaseRowShare = 22

// DatabaseRow returns the bytes that the values of one row of PostgreSQL may take.
func (b Budget) DatabaseRow() int {
	return max(b.MaxRecord(), int(min(b.Heap()/databaseRowShare, 1<<30)))
}

// ForDatabaseRow returns a budget, in whole MiB, that allows a row of that size.
func ForDatabaseRow(size int) Budget {
	return (Program>>20 + Budget(size)*databaseRowShare>>20 + 1) << 20
}

// DatabaseMessage returns the length of the longest message that is read from PostgreSQL.
// An update may hold its row twice, or each byte may be written as two.
func (b Budget) DatabaseMessage() int { return int(min(2*int64(b.DatabaseRow())+1<<20, 1<<31-1)) }

// DecodedRecord returns the bytes that the changes of one record may take. It limits a message or an XML document
// that holds very many operations. Such a record takes this from what the shares leave over, until its changes are packed.
func (b Budget) DecodedRecord() int { return int(b.Heap() / 6) }

// DocumentElements returns how many elements an XML document may have. Each takes about 100 bytes while it is decoded.
func (b Budget) DocumentElements() int { return int(b >> 10) }

// DocumentAttributes returns how many attributes an XML document may have. Each takes 16 bytes beside its text.
func (b Budget) DocumentAttributes() int { return int(b >> 8) }

// DecompressionWindow returns the largest window that a zstd file may need, given the value of MaxRecord.
// It is an eighth of --memory, and at least the 8 MiB that zstd uses up to level 19.
func DecompressionWindow(maxRecord int) uint64 { return max(8<<20, 4*uint64(maxRecord)) }

// Input returns the bytes of records that may wait between the source and the serial stage.
func (b Budget) Input() int64 { return min(b.Heap()/32, 1<<30) }

// ObjectsAhead returns the bytes that are fetched from a bucket before their turn.
func (b Budget) ObjectsAhead() int { return int(min(b.Heap()/12, 64<<20)) }

// QueueReadAhead returns the bytes of a queue's messages that may wait inside the AMQP client. More would not be faster.
func (b Budget) QueueReadAhead() int { return int(min(b.Heap()/40, 4<<20)) }

// QueueUnsettled returns how many of a queue's messages may wait to be settled. Each takes about 170 bytes.
func (b Budget) QueueUnsettled() int { return int(b.Heap() / 4 / 170) }

// QueueBatch returns how many of those end a batch. More come while that batch and the one before it are committed.
func (b Budget) QueueBatch() int { return b.QueueUnsettled() / 4 }

// Decoders returns how many goroutines decode. Each needs chunks of its own to work on.
func (b Budget) Decoders() int {
	return min(runtime.GOMAXPROCS(0), max(2, int(b.Heap()/(64<<20))))
}

// DecoderCaches returns the bytes that a format may keep about the schemas that it has seen.
func (b Budget) DecoderCaches() int { return int(b.Heap() / 12) }

// AvroSchemas returns the bytes of parsed Avro schemas. They are taken from what the shares leave over.
func (b Budget) AvroSchemas() int { return b.DecoderCaches() / 2 }

// SourceColumns returns the bytes of column names that a JSON format makes layouts of before it forgets them all.
// It is no share of its own: the layouts are part of the tables' schemas, and this bounds names that reach no table.
func (b Budget) SourceColumns() int { return int(b.Heap() / 4) }

// FetchResponses returns the bytes of all responses that may be on their way from Kafka's brokers.
func (b Budget) FetchResponses() int { return b.MaxRecord() }

// FetchResponse returns the bytes that one broker is asked for at once.
func (b Budget) FetchResponse() int { return min(b.FetchResponses()/8, 4<<20) }

// UnpackedBatch returns the most bytes that a Kafka producer's batch may unpack to. One is unpacked at a time.
func (b Budget) UnpackedBatch() int { return 3 * b.MaxRecord() }

// UnpackBuffer returns the part of UnpackedBatch that is kept between batches. Producers' batches seldom exceed 1 MiB.
func (b Budget) UnpackBuffer() int { return min(b.UnpackedBatch(), 1<<20) }

// Columns returns how many columns all tables together may have. With that many, little is left for rows.
func (b Budget) Columns() int { return int(b.Heap() / 230) }

// BesideTables returns the budget of rows and files, in a run that has so many tables, with so many columns together.
func (b Budget) BesideTables(tables, columns int) Budget {
	// A table's plan, status and open file take about 12 KiB. That counts for more, since rows and files get only part of a budget.
	const bytesPerTable, bytesPerColumn = 16 << 10, 200
	beyondAllowance := max(0, int64(tables)*bytesPerTable+int64(columns)*bytesPerColumn-b.Heap()/8)
	return b - Budget(min(beyondAllowance, b.Heap()*3/4))
}

// OpenTransaction returns the bytes of rows that a transaction holds back before it spills into files of its own.
// Each of many streams may have a transaction open, so the share shrinks with their number.
func (b Budget) OpenTransaction(streams int) int64 {
	return b.Heap() / 32 / int64(max(1, min(streams/4, 16)))
}

// PackedRows returns the bytes of packed rows, both those that wait and those that are being encoded.
func (b Budget) PackedRows() int64 { return b.Heap() / 4 }

// WaitingRows returns the part of PackedRows that may wait before the largest tables are encoded early.
func (b Budget) WaitingRows() int64 { return b.Heap() / 5 }

// RowGroup returns the most Arrow bytes in a row group.
func (b Budget) RowGroup() int { return int(min(b.Heap()/40, 64<<20)) }

// Encoders returns how many row groups are encoded at once.
func (b Budget) Encoders() int {
	return min(runtime.GOMAXPROCS(0), max(4, int(b.Heap()/(256<<20))))
}

// EncodedFiles returns the bytes of encoded files that may wait before the largest are staged early.
func (b Budget) EncodedFiles() int64 { return min(b.Heap()/6, 1<<30) }

// EarlyFiles returns how many files may be staged early before the batch ends.
// Each file takes about 2 KiB while its manifest is written.
func (b Budget) EarlyFiles() int { return int(b.Heap() / 16 / (2 << 10)) }

// Reading returns the bytes that a reader of a lake may hold while it merges the files of a batch.
// It is no share of a delivery, which reads no data files.
func (b Budget) Reading() int64 { return b.Heap() / 4 }
