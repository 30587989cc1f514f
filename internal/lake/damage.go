package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/store"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// A writer that took a gap for the end of the log would deliver rows again, under names that are taken. So every start
// makes sure of the end. It relies on the head, a small object with the number of a recent entry. The head may lag behind
// the log or be absent, but it is never ahead, so a log that ends before it has lost entries.

const (
	// longLog is the number of entries from which a start does not list the log, since a listing grows with it.
	longLog = 4000
	// oldSamples is how many entries from all over a long log a start looks for, the first among them.
	oldSamples = 16
)

// damaged adds the next step to an error that says what a lake has lost.
func damaged(err error) error {
	return fault.Hint(err, "`lakefeed verify` lists all that is wrong; restore those objects, or deliver into a new lake")
}

func entryGone(n int64) error {
	return damaged(fmt.Errorf("the lake is damaged: %s is gone, and no rule or job may delete from the log", entryKey(n)))
}

// readHead returns the number in the head, or 0 if there is none.
func readHead(ctx context.Context, s store.Store) (int64, error) { return readNumber(ctx, s, headKey) }

// readNumber reads an object that says where to begin a search. It returns 0 if there is none.
func readNumber(ctx context.Context, s store.Store, key string) (int64, error) {
	data, err := s.Get(ctx, key, 0, -1)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64)
	if err != nil || n < 0 {
		return 0, nil // The search begins at the start instead, and the object is written again later.
	}
	return n, nil
}

// writeHead records the writer's last entry, which must be durable.
func (w *Writer) writeHead(ctx context.Context) error {
	return w.store.Put(ctx, headKey, [][]byte{fmt.Appendln(nil, w.state.Entry)})
}

// logEnd is how far a lake goes.
type logEnd struct {
	// entry is the last entry, or 0 if there is none.
	entry int64
	// batch is the highest manifest that was listed before the log, or 0.
	batch int64
}

// findEnd finds the end of the log, and fails if it sees a gap. Its cost is bounded for any lake that has a head.
func findEnd(ctx context.Context, s store.Store) (logEnd, error) {
	head, err := readHead(ctx, s)
	if err != nil {
		return logEnd{}, err
	}
	if head < longLog {
		return listToEnd(ctx, s, head)
	}
	last, err := probeToEnd(ctx, s, head)
	return logEnd{entry: last}, err
}

// listToEnd lists the manifests and the log, and so notices every gap.
func listToEnd(ctx context.Context, s store.Store, head int64) (end logEnd, _ error) {
	manifests, err := s.List(ctx, manifestFolder)
	if err != nil {
		return end, err
	}
	for _, object := range manifests {
		end.batch = max(end.batch, numberIn(object.Key, manifestFolder, ".json"))
	}
	entries, err := s.List(ctx, logFolder)
	if err != nil {
		return end, err
	}
	listed := map[int64]bool{}
	end.entry = head
	for _, object := range entries {
		n := numberIn(object.Key, logFolder, "")
		listed[n] = true
		end.entry = max(end.entry, n)
	}
	for n := int64(1); n <= end.entry; n++ {
		if listed[n] {
			continue
		}
		// A listing can miss an entry that a live writer added meanwhile.
		if err := requireEntry(ctx, s, n); err != nil {
			return end, err
		}
	}
	return end, nil
}

// probeToEnd finds the last entry of a long log, from its head on. A gap near the end cannot escape it.
// Of the old entries, which no start reads, it looks for a sample.
func probeToEnd(ctx context.Context, s store.Store, head int64) (int64, error) {
	err := store.InParallel(ctx, oldSamples, func(ctx context.Context, i int) error {
		return requireEntry(ctx, s, 1+int64(i)*(head/oldSamples))
	})
	if err != nil {
		return 0, err
	}
	last := head
	for {
		// The head is written at each checkpoint, so it seldom lags by more than one window.
		var present [checkpointEvery]bool
		start := last + 1
		err := store.InParallel(ctx, len(present), func(ctx context.Context, i int) (err error) {
			present[i], err = store.Exists(ctx, s, entryKey(start+int64(i)))
			return err
		})
		if err != nil {
			return 0, err
		}
		for i, exists := range present {
			if exists {
				last = start + int64(i)
			}
		}
		if !present[len(present)-1] {
			return last, nil
		}
	}
}

func requireEntry(ctx context.Context, s store.Store, n int64) error {
	exists, err := store.Exists(ctx, s, entryKey(n))
	if err == nil && !exists {
		return entryGone(n)
	}
	return err
}

// checkNothingBeyond fails if the store shows a batch that the log lacks. listedBatch is the highest known manifest.
func checkNothingBeyond(ctx context.Context, s store.Store, state *State, listedBatch int64) error {
	key, err := findUnloggedObject(ctx, s, state, listedBatch)
	if err != nil || key == "" {
		return err
	}
	// A live writer may have committed just now.
	next := entryKey(state.Entry + 1)
	logged, err := store.Exists(ctx, s, next)
	if err != nil || logged {
		return err
	}
	return damaged(fmt.Errorf("the lake is damaged: %s is there, but the log ends before it: %s is gone", key, next))
}

// findUnloggedObject returns the key of an object from a later batch than the state's last, or "".
func findUnloggedObject(ctx context.Context, s store.Store, state *State, listedBatch int64) (string, error) {
	if listedBatch > state.Batch {
		return ps.ManifestPath(listedBatch), nil
	}
	if state.Entry == 0 {
		return findBatchFile(ctx, s)
	}
	next := ps.ManifestPath(state.Batch + 1)
	exists, err := store.Exists(ctx, s, next)
	if !exists {
		return "", err
	}
	return next, nil
}

// batchFile matches the keys that parquetKey and rejectsKey make. Flat files are left out:
// their names are never used twice, and IBM's own files may be in the folder.
var batchFile = regexp.MustCompile(`^([^/]+/[^/]+/(DM_(DATE|HOUR)=[^/]+/)*\d{20}-\d+\.parquet|_rejects/\d{20}(-\d+)?\.jsonl)$`)

// findBatchFile looks for what is left of a lake in a place that has neither log nor manifests.
func findBatchFile(ctx context.Context, s store.Store) (string, error) {
	objects, err := s.List(ctx, "")
	for _, object := range objects {
		if batchFile.MatchString(object.Key) {
			return object.Key, nil
		}
	}
	if errors.Is(err, fs.ErrPermission) {
		return "", nil // A new volume has a lost+found that only root may read.
	}
	return "", err
}
