package lake

import (
	"context"
	"slices"
	"time"

	"github.com/lakefeed/lakefeed/internal/base/store"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// The workers of a group race for each entry of the log, and whoever won the last one is first to know that the next is free.
// If it always had a batch ready, it would starve the others. So such a worker lets them have their turn first.
// This is only courtesy: the log stays right whoever writes when.
//
// Waits are counted in requests, not in time, so that they fit any store's delay.
const (
	// stepRequests is enough for the worker whose turn it is to write its entry.
	stepRequests = 4
	// pause is a time between commits after which a worker has left the others room enough.
	pause = time.Second
)

// turns is a worker's view of who is next.
type turns struct {
	// queue has the ids of the workers that commit often, the least recent first. Any other worker may go at once.
	queue []string
	// ended is when this worker's last commit did.
	ended time.Time
}

// note sends an entry's writer to the back of the queue. Those before it have let their turn pass, and leave the queue.
func (t *turns) note(e *entry) {
	if e.Kind != kindClaim {
		t.queue = append(t.queue[slices.Index(t.queue, e.Writer)+1:], e.Writer)
	}
}

// follow advances the writer by the log's next entry.
func (w *Writer) follow(e *entry) {
	w.state.apply(e)
	w.turns.note(e)
}

// awaitTurn follows the log until the workers before this one have committed, or the log is quiet.
func (w *Writer) awaitTurn(ctx context.Context) error {
	if time.Since(w.turns.ended) > pause {
		return nil
	}
	var last *entry
	for misses := 0; misses < w.patience(); {
		e, err := w.followNext(ctx)
		if err != nil {
			return err
		}
		if e == nil {
			misses++
			continue
		}
		if w.state.fenced(w.claim) {
			return ErrFenced
		}
		last, misses = e, 0
		// The log is not quiet while a batch is being published.
		if e.manifest != nil && w.patience() > 0 {
			if _, err := w.awaitManifest(ctx, e); err != nil {
				return err
			}
		}
	}
	return w.recover(ctx, last)
}

// patience returns how often in a row the worker must find the next entry free before it takes it.
func (w *Writer) patience() int {
	place := slices.Index(w.turns.queue, w.id)
	switch {
	case place < 0 || len(w.state.Claims) == 1:
		return 0
	case len(w.turns.queue) == 1:
		return stepRequests // A worker that was idle may have a batch by now.
	default:
		// The second in the queue goes if the first does not. The wait has a limit, so that a log with room to spare holds no one up.
		return min(place, 3) * stepRequests
	}
}

// awaitManifest reports whether an entry's batch is visible. In a group, the entry's writer is most likely at work on that,
// and gets the time to finish, since publishing beside it would take longer.
func (w *Writer) awaitManifest(ctx context.Context, e *entry) (visible bool, err error) {
	looks := 1
	if w.shared {
		const requestsPerFile = 4 // Two are made, and they take longer than a look does.
		looks = 2*stepRequests + len(e.Staged)*requestsPerFile/store.RequestsAtOnce
	}
	for ; looks > 0 && !visible && err == nil; looks-- {
		visible, err = store.Exists(ctx, w.store, ps.ManifestPath(e.manifest.Batch))
	}
	return visible, err
}
