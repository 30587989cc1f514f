package lake

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/lake/table"
)

// Writer is a run that holds the lake. Stage may be called from any goroutine, and the other methods from one at a time.
// After an error a Writer must be dropped: the next one finds out from the store what happened.
type Writer struct {
	store store.Store
	id    string
	// state follows the log, with the commits of the other workers of a group.
	state *State
	// claim is the number of this writer's claim entry.
	claim int64
	// shared says that the writer has claimed only some streams, so that other workers write the lake too.
	shared bool
	turns  turns
	// own is the lake as this run last saw or changed it.
	own ownView
	// staged counts the files that were staged under the claim, and gives each its name.
	staged atomic.Int64
}

// ownView is what a run's schema changes and sequence numbers build on. It lacks what other workers did after the claim.
type ownView struct {
	tables       map[string]*table.Table
	declarations map[string]*table.Declaration
	nextSequence int64
}

func viewOf(s *State) ownView {
	return ownView{maps.Clone(s.Tables), maps.Clone(s.Declarations), s.NextSequence}
}

// sequenceRange is how many values of DM_SEQUENCE a claim of some streams keeps for itself.
// A later claim gets higher ones, so the values increase along each stream.
const sequenceRange = 1 << 40

// Claim takes the lake over, or makes it. It finishes the last commit, fences every earlier writer, and removes
// their staged files and end markers. It changes nothing in a lake that is damaged or has other settings.
func Claim(ctx context.Context, s store.Store, settings Settings) (*Writer, error) {
	return ClaimStreams(ctx, s, settings, nil)
}

// ClaimStreams is Claim for one of several workers. It fences only the claims that share a stream with it.
// With no streams it claims them all.
func ClaimStreams(ctx context.Context, s store.Store, settings Settings, streams []string) (*Writer, error) {
	state, last, err := load(ctx, s)
	if err != nil {
		return nil, err
	}
	w := newWriter(s, state)
	w.shared = len(streams) > 0
	if err := w.appendClaim(ctx, last, settings, streams); err != nil {
		return nil, err
	}
	if err := w.writeHead(ctx); err != nil {
		return nil, err
	}
	if err := w.sweepStaging(ctx); err != nil {
		return nil, err
	}
	return w, w.removeMarkers(ctx)
}

// newWriter returns a writer that has no claim yet.
func newWriter(s store.Store, state *State) *Writer {
	return &Writer{store: s, id: strings.ToLower(rand.Text()), state: state}
}

// appendClaim appends a claim after last, and tries again for as long as other writers are faster.
func (w *Writer) appendClaim(ctx context.Context, last *entry, settings Settings, streams []string) error {
	for {
		if err := w.state.Accepts(settings); err != nil {
			return err
		}
		if err := w.recover(ctx, last); err != nil {
			return err
		}
		statuses, err := w.state.recoveredStatuses(ctx, w.store)
		if err != nil {
			return err
		}
		w.own = viewOf(w.state)
		claim := &entry{Kind: kindClaim, LakeID: cmp.Or(w.state.ID, w.id[:16]), Settings: settings, Streams: streams}
		claim.Statuses = statuses
		if w.shared {
			claim.NextSequence = w.state.NextSequence + sequenceRange
		}
		winner, err := w.tryAppend(ctx, claim)
		if err != nil {
			return err
		}
		if winner == claim {
			w.claim = claim.Number
			return nil
		}
		last, err = w.catchUp(ctx, winner)
		if err != nil {
			return err
		}
	}
}

// Rehearse returns a writer that goes on from a lake's tables and bookmark in an empty store, with batches from 1.
func Rehearse(scratch store.Store, from *State, settings Settings) *Writer {
	const claim = 1
	state := from.Clone()
	state.ID = cmp.Or(state.ID, "rehearsal")
	state.Settings = settings
	state.Entry = claim
	state.Claims = map[int64][]string{claim: nil}
	state.Batch = 0
	state.Totals = map[string]Totals{}
	state.Rejects = 0
	return &Writer{store: scratch, state: state, own: viewOf(state), claim: claim}
}

// State returns a copy of the lake's state. Its NextSequence is this writer's.
func (w *Writer) State() *State {
	state := w.state.Clone()
	state.NextSequence = w.own.nextSequence
	return state
}

// recover publishes the batch of the last entry, whose writer may have died at any step.
func (w *Writer) recover(ctx context.Context, last *entry) error {
	if last == nil || last.manifest == nil {
		return nil
	}
	visible, err := w.awaitManifest(ctx, last)
	if err != nil {
		return err
	}
	if visible {
		// A staged copy must not outlast its entry, or a writer that was paused could publish it after its file has expired.
		return store.DeleteAll(ctx, w.store, last.Staged)
	}
	// The entry's writer may not have lived to make it durable. Sync also covers what has only been read.
	if err := w.store.Sync(ctx); err != nil {
		return err
	}
	return w.publishBatch(ctx, last)
}

// sweepStaging removes the staged files of fenced claims. The other staged files belong to another worker or,
// if this run was paused, to its successor.
func (w *Writer) sweepStaging(ctx context.Context) error {
	staged, err := listStaged(ctx, w.store)
	if err != nil {
		return err
	}
	for claim := range staged {
		if !w.state.fenced(claim) {
			continue
		}
		if err := w.store.Sweep(ctx, claimFolder(claim)); err != nil {
			return err
		}
	}
	return w.store.Sweep(ctx, ScratchFolder)
}

// listStaged returns the staged files by their claim.
func listStaged(ctx context.Context, s store.Store) (map[int64][]store.Object, error) {
	objects, err := s.List(ctx, stagingFolder)
	staged := map[int64][]store.Object{}
	for _, object := range objects {
		folder, _, _ := strings.Cut(strings.TrimPrefix(object.Key, stagingFolder), "/")
		if claim, err := strconv.ParseInt(folder, 10, 64); err == nil {
			staged[claim] = append(staged[claim], object)
		}
	}
	return staged, err
}
