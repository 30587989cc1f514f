package lake

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/lakefeed/lakefeed/internal/base/store"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// Each manifest is looked at once, when it has become old enough. A table that has not merged it is noted as held, and
// costs nothing more until it has. Then its own chain of batches leads to its files.

const (
	// pathsAtOnce is the number of files at which an expiry is written, so that a large backlog needs little memory.
	pathsAtOnce = 2000
	// manifestsAtOnce is the most manifests that are read in parallel.
	manifestsAtOnce = 16
)

// limit returns the last batch of a table that may go.
func (x *expirer) limit(table string) int64 {
	if x.Merged == nil {
		return math.MaxInt64
	}
	return x.Merged[table]
}

// expireOldBatches takes batches in order, up to the first that is too young. So a clock that has jumped back deletes nothing early.
func (x *expirer) expireOldBatches(ctx context.Context) error {
	released, err := x.releasedBatches(ctx)
	if err != nil {
		return err
	}
	last, err := x.lastCandidate(ctx)
	if err != nil {
		return err
	}
	batches := released
	for batch := x.last.Checked + 1; batch <= last; batch++ {
		batches = append(batches, batch)
	}
	next := x.draft()
	taken := 0
	for m, err := range x.manifests(ctx, batches) {
		if err != nil {
			return err
		}
		if !m.CommittedAt.Before(x.Before) {
			break
		}
		if err := x.checkManifest(m); err != nil {
			return err
		}
		x.take(next, m)
		taken++
		if len(next.Paths) < pathsAtOnce {
			continue
		}
		if err := x.commit(ctx, next); err != nil {
			return err
		}
		next = x.draft()
	}
	if taken >= len(released) {
		// No table keeps a file that it has merged, so the next call need not follow its chain again.
		for name, held := range next.Held {
			next.Held[name] = ps.Held{First: max(held.First, min(x.limit(name), held.Last-1)+1), Last: held.Last}
		}
	}
	return x.commit(ctx, next)
}

// checkManifest fails if a manifest has been changed to name what the log cannot have committed.
func (x *expirer) checkManifest(m *ps.Manifest) error {
	hasUnknownTable := slices.ContainsFunc(m.Files, func(f ps.File) bool { return x.state.Tables[f.Table] == nil })
	hasOddPath := slices.ContainsFunc(objectsOf(m), func(f ps.Object) bool { return !mayExpire(f.Path) })
	if hasUnknownTable || hasOddPath {
		return damaged(fmt.Errorf("the lake is damaged: %s names a file that is not of this lake", ps.ManifestPath(m.Batch)))
	}
	return nil
}

// take adds an old batch to a draft.
func (x *expirer) take(next *ps.Expiry, m *ps.Manifest) {
	isNew := m.Batch > next.Checked
	byTable := map[string][]ps.Object{}
	for _, f := range m.Files {
		byTable[f.Table] = append(byTable[f.Table], f.Object)
	}
	for _, name := range slices.Sorted(maps.Keys(byTable)) {
		floor := next.Tables[name]
		held, isHeld := next.Held[name]
		switch {
		case m.Batch <= floor.Batch:
			// The batch is being looked at again for another table.
		case m.Batch <= x.limit(name):
			floor.Folder = x.state.Tables[name].Folder
			next.Tables[name] = giveUp(next, floor, m, byTable[name])
			if m.Batch >= held.Last {
				delete(next.Held, name)
			}
		case isHeld:
			next.Held[name] = ps.Held{First: held.First, Last: max(held.Last, m.Batch)}
		default:
			next.Held[name] = ps.Held{First: m.Batch, Last: m.Batch}
		}
	}
	if isNew && len(m.Rejects) > 0 {
		next.Rejects = giveUp(next, next.Rejects, m, m.Rejects)
	}
	next.Checked = max(next.Checked, m.Batch)
}

// giveUp adds some of a batch's files to a draft's paths, and returns their floor raised over them.
func giveUp(next *ps.Expiry, floor ps.Floor, m *ps.Manifest, files []ps.Object) ps.Floor {
	floor.Batch = m.Batch
	floor.CommittedAt = m.CommittedAt
	for _, f := range files {
		next.Paths = append(next.Paths, f.Path)
		floor.Files++
		floor.Rows += f.Rows
		floor.Bytes += f.Bytes
	}
	return floor
}

// releasedBatches returns, in order, the batches with held files that may go by now.
// It follows the chains of those tables backwards together, so that it reads no manifest twice.
func (x *expirer) releasedBatches(ctx context.Context) (released []int64, _ error) {
	// waiting holds the tables whose chains have come to a batch.
	waiting := map[int64][]string{}
	for name, held := range x.last.Held {
		if x.limit(name) >= held.First {
			waiting[held.Last] = append(waiting[held.Last], name)
		}
	}
	for len(waiting) > 0 {
		batch := slices.Max(slices.Collect(maps.Keys(waiting)))
		m, err := x.state.manifest(ctx, x.store, batch)
		if err != nil {
			return nil, err
		}
		links := linksOf(m)
		for _, name := range waiting[batch] {
			previous, chained := links[name]
			if !chained {
				previous = batch - 1
			}
			if held := x.last.Held[name]; previous >= held.First && previous > x.last.Tables[name].Batch {
				waiting[previous] = append(waiting[previous], name)
			}
		}
		mayGo := func(name string) bool { return batch <= x.limit(name) }
		if slices.ContainsFunc(waiting[batch], mayGo) {
			released = append(released, batch)
		}
		delete(waiting, batch)
	}
	slices.Reverse(released)
	return released, nil
}

// linksOf returns the previous batch of each table that a manifest names. It is empty for one from log format 1.
func linksOf(m *ps.Manifest) map[string]int64 {
	links := map[string]int64{}
	for _, f := range m.Files {
		if f.PreviousBatch != nil {
			links[f.Table] = *f.PreviousBatch
		}
	}
	for _, t := range m.Tables {
		links[t.Table] = t.PreviousBatch
	}
	return links
}

// lastCandidate returns the last batch that may be looked at. Such a batch is visible, and has no staged copies.
// That holds for all but the state's last, which it finishes if its writer has not lived to.
func (x *expirer) lastCandidate(ctx context.Context) (int64, error) {
	batch := x.state.Batch
	if batch <= x.last.Checked || !x.state.CommittedAt.Before(x.Before) {
		return batch - 1, nil
	}
	if !x.state.CommittedAt.Before(x.abandonedBefore()) {
		visible, err := store.Exists(ctx, x.store, ps.ManifestPath(batch))
		if err != nil || !visible {
			return batch - 1, err
		}
	}
	if x.DryRun {
		return batch, nil
	}
	last, err := readRequiredEntry(ctx, x.store, x.state.Entry)
	if err != nil {
		return 0, err
	}
	return batch, newWriter(x.store, x.state).recover(ctx, last)
}

// manifests yields those of some batches. It reads one at first and then ever more, since the caller often wants none.
func (x *expirer) manifests(ctx context.Context, batches []int64) iter.Seq2[*ps.Manifest, error] {
	return func(yield func(*ps.Manifest, error) bool) {
		for count := 1; len(batches) > 0; count = min(2*count, manifestsAtOnce) {
			group := make([]*ps.Manifest, min(count, len(batches)))
			err := store.InParallel(ctx, len(group), func(ctx context.Context, i int) (err error) {
				group[i], err = x.state.manifest(ctx, x.store, batches[i])
				return err
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, m := range group {
				if !yield(m, nil) {
					return
				}
			}
			batches = batches[len(group):]
		}
	}
}
