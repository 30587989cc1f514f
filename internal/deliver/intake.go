package deliver

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lakefeed/lakefeed/internal/capture/source"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/deliver/evolve"
	"github.com/lakefeed/lakefeed/internal/lake"
)

// intake runs the source and the decoders, and hands their work on in the source's order. It is the source's [source.Sink].
type intake struct {
	ctx    context.Context // A Sink's methods take no context, and must still end with the run.
	cancel context.CancelFunc
	// ordered takes every job to the serial stage. It is closed when the source has returned.
	ordered chan *job
	// undecoded takes the jobs that have records to the decoders, and free brings jobs back for reuse.
	undecoded, free chan *job
	// filling is the job whose chunk the source is filling.
	filling *job
	// memory bounds the bytes of the records between the source and the serial stage.
	memory      *semaphore.Weighted
	memoryLimit int64
	running     sync.WaitGroup
	health      *Health
	// closed is closed once the serial stage takes no more jobs. It frees the decoders that wait for that stage.
	closed chan struct{}

	// err is what the source returned, and stopped says that it was asked to stop. Both are set before ordered is closed.
	err     error
	stopped bool
}

func startIntake(ctx context.Context, stop <-chan struct{}, config Config, catalog *evolve.Catalog, state *lake.State) *intake {
	decoders := config.Memory.Decoders()
	depth := 2*decoders + 2
	in := &intake{
		ordered:     make(chan *job, depth),
		undecoded:   make(chan *job, depth+2),
		free:        make(chan *job, depth+2),
		memory:      semaphore.NewWeighted(config.Memory.Input()),
		memoryLimit: config.Memory.Input(),
		health:      &config.Stats.Health,
		closed:      make(chan struct{}),
	}
	in.ctx, in.cancel = context.WithCancel(ctx)
	if config.Format.StartReading != nil {
		config.Format.StartReading(in.ctx)
	}
	if config.Format.Ordered {
		decoders = 1
	}
	for range decoders {
		in.running.Go(func() { in.decode(config.Format, catalog, state.NextSequence) })
	}
	start := source.Start{LakeID: state.ID, Bookmark: state.Bookmark, Refresh: config.refreshesAll(), AcceptGap: config.AcceptGap != ""}
	if config.copiesTables() {
		start.CopyAgain = copiedTables(state, config.RefreshTables)
	}
	in.running.Go(func() { in.read(config.Source, start, stop) })
	return in
}

// read runs the source. A stop ends the reading and nothing else, so what has been read is still delivered.
func (in *intake) read(from source.Source, start source.Start, stop <-chan struct{}) {
	reading, stopReading := context.WithCancel(in.ctx)
	defer stopReading()
	in.running.Go(func() {
		select {
		case <-stop:
			stopReading()
		case <-reading.Done():
		}
	})
	in.err = from.Read(reading, start, in)
	in.stopped = reading.Err() != nil
	if in.stopped && errors.Is(in.err, context.Canceled) {
		in.err = nil
	}
	in.health.endRead(in.err, time.Now())
	close(in.undecoded)
	close(in.ordered)
}

// decode is one decoding goroutine. Keys that it makes up start at the lake's next DM_SEQUENCE, which is above all earlier ones.
func (in *intake) decode(format change.Format, catalog *evolve.Catalog, nextSequence int64) {
	decoder := format.NewDecoder()
	if generator, ok := decoder.(change.KeyGenerator); ok {
		generator.StartKeysAt(nextSequence)
	}
	for j := range in.undecoded {
		finished := j.decode(decoder, catalog)
		if !finished {
			return
		}
		if j.large() && !format.Ordered {
			// A decoder points into its last job, and would keep this one's memory alive.
			decoder = format.NewDecoder()
		}
		j.decoded <- struct{}{}
	}
}

// NewChunk implements [source.Sink].
func (in *intake) NewChunk(stream change.Stream) *source.Chunk {
	if in.filling == nil {
		select {
		case in.filling = <-in.free:
		default:
			in.filling = newChunkJob(in.closed)
		}
	}
	chunk := &in.filling.chunk
	// Another core has read the records since. Taking their memory back all at once is faster than line by line.
	clear(chunk.Records)
	*chunk = source.Chunk{Stream: stream, Records: chunk.Records[:0], Buffer: chunk.Buffer[:0]}
	return chunk
}

// Send implements [source.Sink].
func (in *intake) Send(commands ...source.Command) error {
	if len(commands) == 0 {
		return nil
	}
	in.health.beginSend()
	defer func() { in.health.endSend(commands, time.Now()) }()
	if !slices.ContainsFunc(commands, isChunk) {
		return in.enqueue(&job{commands: commands})
	}
	j := in.filling
	j.commands = commands
	j.weight = min(recordBytes(&j.chunk), in.memoryLimit)
	if err := in.memory.Acquire(in.ctx, j.weight); err != nil {
		return err
	}
	if err := in.enqueue(j); err != nil {
		return err
	}
	in.filling = nil
	in.undecoded <- j
	return nil
}

func isChunk(command source.Command) bool {
	_, is := command.(*source.Chunk)
	return is
}

func recordBytes(chunk *source.Chunk) (size int64) {
	for i := range chunk.Records {
		size += int64(len(chunk.Records[i].Data))
	}
	return size
}

func (in *intake) enqueue(j *job) error {
	select {
	case in.ordered <- j:
		return nil
	case <-in.ctx.Done():
		return in.ctx.Err()
	}
}

// recycle takes a job back from the serial stage.
func (in *intake) recycle(j *job) {
	if !j.hasChunk() {
		return
	}
	in.memory.Release(j.weight)
	if j.large() {
		return
	}
	select {
	case in.free <- j:
	default:
	}
}

// close stops the source and the decoders, and waits for them.
func (in *intake) close() {
	in.cancel()
	close(in.closed)
	in.running.Wait()
}
