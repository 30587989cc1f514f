package source

import (
	"encoding/json"

	"github.com/zeebo/xxh3"

	"github.com/lakefeed/lakefeed/internal/change"
)

// Command is one thing that a source tells the worker. The types in this file and [Heartbeat] are all the commands.
type Command interface{ isCommand() }

// Chunk is the next records of a stream. Get one from [Sink.NewChunk].
type Chunk struct {
	Stream  change.Stream
	Records []change.Record
	// InputBytes is how many of the source's own bytes the chunk stands for. It moves the progress bar.
	InputBytes int64
	// Buffer is memory for the records' bytes, and is reused with the chunk. The source may replace it.
	Buffer []byte
}

// Add appends a record that borrows data. The source then sets the record's position and place.
func (c *Chunk) Add(data []byte) *change.Record {
	// The record is filled in its place, which is quicker than copying a finished one there.
	c.Records = append(c.Records, change.Record{})
	record := &c.Records[len(c.Records)-1]
	record.Data = data
	record.Hash = xxh3.Hash(data)
	return record
}

// Describe sets what the source needs, beside the position, to recognise a stream in the next run.
// The detail is committed with the stream's later positions, and comes back as the Detail of its mark.
type Describe struct {
	Stream change.Stream
	Detail json.RawMessage
}

// Advance moves a stream's position past input that holds no record, such as the WAL of other databases.
// It is ignored while the stream is inside a transaction.
type Advance struct {
	Stream change.Stream
	To     change.Position
}

// Quiet says that a stream has had nothing for a second. That ends a transaction which has no end marker.
type Quiet struct{ Stream change.Stream }

// Ended is [Quiet] for a stream that will have nothing more in this run.
// A transaction that is still open then waits for the next run.
type Ended struct{ Stream change.Stream }

// CutOff hands over the start of a record that a stop has interrupted, in a stream that cannot be read again.
// It goes to the rejects, so that no input is lost.
type CutOff struct {
	Stream change.Stream
	Record change.Record
}

// Misread says that the records which a stream has sent may have been cut at the wrong places.
// The tables that it has fed become stale. The source then ends with an error.
type Misread struct{ Stream change.Stream }

// Retire forgets a stream whose mark has reached At, which is its end for good. The source remembers it in some other
// mark from then on. A stream that has ended inside a transaction has not reached its end, and so keeps its mark.
type Retire struct {
	Stream change.Stream
	At     change.Position
}

// Moves renames and forgets streams, all in one commit. Two streams can swap their names in one Moves.
type Moves []change.Move

// Reload begins the refresh of a [Copier]. What was sent before it is committed as usual.
type Reload struct {
	// Gap, if set, says why the changes of Stream since the bookmark could not be sent first. The manifest records it.
	Stream, Gap string
}

// CaughtUp says that all that the source held at the start has been sent. It ends a refresh.
type CaughtUp struct{}

// Flush ends the batch now, as --batch-time would later. A source sends it for records that must not wait for their Ack.
type Flush struct{}

func (Flush) isCommand()    {}
func (*Chunk) isCommand()   {}
func (Describe) isCommand() {}
func (Advance) isCommand()  {}
func (Quiet) isCommand()    {}
func (Ended) isCommand()    {}
func (CutOff) isCommand()   {}
func (Misread) isCommand()  {}
func (Retire) isCommand()   {}
func (Moves) isCommand()    {}
func (Reload) isCommand()   {}
func (CaughtUp) isCommand() {}
