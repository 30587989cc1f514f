package deliver

import (
	"fmt"
	"time"

	"github.com/lakefeed/lakefeed/internal/capture/source"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/change/convert"
	"github.com/lakefeed/lakefeed/internal/deliver/evolve"
)

// job is the commands of one Send, on their way to the serial stage. If one is a chunk, the job also holds what
// its records decode to. The changes borrow from the chunk, and the rows lie in the packer, until the job is recycled.
//
// Short records of a wide table decode to thousands of times their size. Such a chunk is decoded in parts,
// and the serial stage takes each part before the decoder goes on.
type job struct {
	commands []source.Command

	chunk source.Chunk
	// first and end enclose the records of the current part. more says that another part follows.
	first, end int
	more       bool
	changes    change.List
	packer     evolve.Packer
	// packedAhead has an entry for each change. It is empty where the change must be packed in its turn.
	packedAhead []evolve.Packed
	// weight is what the job holds of the intake's memory.
	weight int64

	// decoded gets a value when a decoder is done with a part. It is nil if there is no chunk.
	decoded chan struct{}
	// wanted gets a value when the serial stage begins to wait for a part.
	wanted chan struct{}
	// closed is closed once the serial stage takes no more jobs.
	closed <-chan struct{}
	// hasTurn says that the decoder has waited until the current part was wanted, which only a large job does.
	hasTurn bool
}

func newChunkJob(closed <-chan struct{}) *job {
	j := &job{decoded: make(chan struct{}, 1), wanted: make(chan struct{}, 1), closed: closed}
	j.changes.OnLarge = j.awaitTurn
	return j
}

// mostDecoded is how many bytes of changes end a part. An ordinary chunk stays below it.
const mostDecoded = 12 * change.ChunkBytes

// mostPacked is how many bytes of rows a packer may hold. It needs a limit because a short record can make a wide row.
const mostPacked = 4 * change.ChunkBytes

func (j *job) hasChunk() bool { return j.decoded != nil }

// large reports whether the job's buffers have grown too large to keep.
func (j *job) large() bool { return j.hasTurn || j.weight > 4*change.ChunkBytes }

// awaitPart is called by the serial stage. It waits until the next part is decoded.
func (j *job) awaitPart() {
	j.wanted <- struct{}{}
	<-j.decoded
	select {
	case <-j.wanted: // The decoder did not need to wait.
	default:
	}
}

// awaitTurn is called by the decoder. It waits until the serial stage wants the current part, or has stopped.
func (j *job) awaitTurn() {
	if j.hasTurn {
		return
	}
	select {
	case <-j.wanted:
	case <-j.closed:
	}
	j.hasTurn = true
}

// decode decodes the chunk and hands over each part but the last, which is the caller's to hand over.
// It returns false if the serial stage has stopped before that.
func (j *job) decode(decoder change.Decoder, catalog *evolve.Catalog) bool {
	prefetchBytes(j.chunk.Buffer)
	j.end = 0
	j.decodePart(decoder, catalog)
	for j.more {
		j.awaitTurn()
		j.decoded <- struct{}{}
		select {
		case <-j.wanted:
		case <-j.closed:
			return false
		}
		j.decodePart(decoder, catalog)
	}
	return true
}

// decodePart turns the next records into changes. It packs each change at once, while its values are in the nearest cache.
func (j *job) decodePart(decoder change.Decoder, catalog *evolve.Catalog) {
	j.changes.Reset()
	j.packer.Reset()
	j.packedAhead = j.packedAhead[:0]
	j.first = j.end
	j.more = false
	now := time.Now().UnixMicro()
	for i := j.first; i < len(j.chunk.Records) && !j.more; i++ {
		record := &j.chunk.Records[i]
		if record.Message != nil && record.Message.Err != nil {
			j.changes.Add().Err = record.Message.Err
		} else {
			decoder.Decode(record, &j.changes)
		}
		for at := len(j.packedAhead); at < len(j.changes.Changes); at++ {
			c := &j.changes.Changes[at]
			c.Record = int32(i)
			if !c.Time.Present() {
				setTime(c, now)
			} else if err := convert.CheckCommitTime(c.Time); err != nil && c.Err == nil {
				c.Err = fmt.Errorf("the commit time: %w", err)
			}
			j.packedAhead = append(j.packedAhead, evolve.Packed{})
			if j.packer.Size() < mostPacked {
				catalog.PackAhead(c, &j.packedAhead[at], &j.packer)
			}
		}
		j.end = i + 1
		// Even a last part is followed by an empty one if it is full, so that its decoder starts no other job meanwhile.
		j.more = j.changes.Size() > mostDecoded
	}
}

// setTime gives a change the time of reading. If the decoder has lost its own time, such as a zero date, that still counts.
func setTime(c *change.Change, now int64) {
	loss := c.Time.Loss
	c.Time = change.Integer(change.Instant, now)
	c.Time.Loss = loss
}
