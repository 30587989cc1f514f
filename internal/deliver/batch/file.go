package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"sync/atomic"

	"github.com/lakefeed/lakefeed/internal/deliver/row"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// Staged is a file in the store that waits for its batch's commit. Its Path is where it waits.
type Staged struct {
	ps.Object
	// Table is the version that the file was written for. It is nil for a file of rejects.
	Table *table.Table
	// Partition is the folders below the table's, with a slash at the end.
	Partition string
	Summary   row.Summary
	// Partial counts the updates and deletes that lack a full before image.
	Partial int64
}

// fileKey is what rows must have in common to share a file.
type fileKey struct {
	folder string
	// epoch changes with a column's type.
	epoch int64
	// columns is their number, in a format that needs a new file for a new column. Otherwise it is 0.
	columns int
	period  int64
}

// file is a data file that is being built.
type file struct {
	batch *Batch
	key   fileKey
	// table is the latest version that has rows here, and rowWidth is the Arrow bytes that each of its rows takes.
	table    *table.Table
	rowWidth int
	waiting  waitingRows
	closed   bool

	writer Writer
	groups int
	// users counts the groups being encoded, and one more while the file is open. The last to leave queues finish.
	users  atomic.Int32
	finish func()
	// encoded is the memory that the writer holds.
	encoded atomic.Int64
	// mu guards staged.Summary while groups are encoded.
	mu     sync.Mutex
	staged *Staged
}

func (b *Batch) newFile(key fileKey) *file {
	staged := &Staged{Partition: b.pool.Partition.folder(key.period), Summary: row.NewSummary()}
	f := &file{batch: b, key: key, writer: b.pool.NewWriter(), staged: staged}
	f.users.Store(1)
	b.files[key] = f
	b.staged = append(b.staged, staged)
	b.pool.files[f] = true
	return f
}

func (f *file) groupIsFull() bool {
	arrowBytes := f.waiting.rows*f.waiting.usage.Width(f.rowWidth) + f.waiting.textBytes
	return f.waiting.rows >= groupRows || arrowBytes >= f.batch.pool.groupBytes
}

func (f *file) isEncoding() bool { return f.users.Load() > 1 }

// bytesPerChunk is about what a file keeps for one column of a row group, beside its values. It is reserved while a group
// waits for an encoder, since a few sparse rows of a wide table take far more memory encoded than packed.
const bytesPerChunk = 256

// encode hands the waiting rows to an encoder, as the next row group.
func (f *file) encode() {
	if f.waiting.rows == 0 {
		return
	}
	p := f.batch.pool
	group, version := f.groups, f.table
	rows := f.waiting.take(p)
	f.groups++
	f.users.Add(1)
	reserved := int64(len(version.Columns))*bytesPerChunk + rows.parkedBytes
	p.encoded.Add(reserved)
	p.encoders.run(func() {
		f.encodeGroup(group, version, rows)
		p.encoded.Add(-reserved)
		f.leave()
		p.wake()
	})
}

func (f *file) encodeGroup(group int, version *table.Table, rows waitingRows) {
	p := f.batch.pool
	builder := <-p.builders
	defer func() { p.builders <- builder }()
	packed, err := f.batch.parking.allRows(&rows)
	if err != nil {
		p.fail(err)
		return
	}
	record, summary := builder.Build(version.FileSchema(), packed, rows.rows, &rows.usage)
	p.recycle(rows.blocks)
	if rows.textBytes > p.groupBytes*3/2 {
		// A huge row's block is freed before the row is encoded, and the buffers that it has grown are not kept.
		clear(rows.blocks)
		clear(rows.filled)
		builder = new(row.Builder)
	}
	size, err := f.writer.Encode(group, record)
	if err != nil {
		p.fail(err)
	}
	f.mu.Lock()
	f.staged.Summary.Add(&summary)
	f.mu.Unlock()
	f.encoded.Add(int64(size))
	p.encoded.Add(int64(size))
}

// close stages the file once its groups are encoded. Later rows of its table begin another file.
func (f *file) close() {
	f.encode()
	f.end(func() {
		content, err := f.writer.Finish(f.table.FileSchema())
		if err != nil {
			f.batch.pool.fail(err)
			return
		}
		f.staged.Table = f.table
		f.batch.pool.stage(f.staged, content)
	})
}

// discard frees the file's memory without staging it.
func (f *file) discard() {
	p := f.batch.pool
	p.recycle(f.waiting.take(p).blocks)
	f.end(func() {})
}

// end takes the file out of its batch, and has an uploader call last once no group is being encoded.
func (f *file) end(last func()) {
	b := f.batch
	f.closed = true
	delete(b.files, f.key)
	delete(b.pool.files, f)
	b.staging.Add(1)
	f.finish = func() {
		defer b.staging.Done()
		last()
		f.writer = nil
		b.pool.freeEncoded(f.encoded.Load())
	}
	f.leave()
}

func (f *file) leave() {
	if f.users.Add(-1) == 0 {
		f.batch.pool.uploaders.run(f.finish)
	}
}

// stage hashes a file while the store takes it.
func (p *Pool) stage(s *Staged, content [][]byte) {
	var hashing sync.WaitGroup
	defer hashing.Wait()
	hashing.Go(func() {
		hash := sha256.New()
		for _, piece := range content {
			hash.Write(piece)
			s.Bytes += int64(len(piece))
		}
		s.SHA256 = hex.EncodeToString(hash.Sum(nil))
	})
	path, err := p.Stage(p.ctx, content)
	if err != nil {
		p.fail(err)
		return
	}
	s.Path = path
}
