package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/lakefeed/lakefeed/internal/base/store"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// entriesAtOnce is how many entries a start reads in parallel, and so holds in memory.
const entriesAtOnce = 8

// Read returns a lake's state, and writes nothing. If there is no lake, the state's Entry is 0.
// A lake that has lost entries of its log is an error.
//
// The last batch may be committed and not yet visible. It is visible once it has its manifest.
func Read(ctx context.Context, s store.Store) (*State, error) {
	state, _, err := load(ctx, s)
	return state, err
}

// load returns the state and the last entry, which is nil in an empty log.
func load(ctx context.Context, s store.Store) (*State, *entry, error) {
	end, err := findEnd(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	state := newState()
	var last *entry
	if end.entry > 0 {
		last, err = state.replay(ctx, s, end.entry)
		if err != nil {
			return nil, nil, err
		}
	}
	if err := checkNothingBeyond(ctx, s, state, end.batch); err != nil {
		return nil, nil, err
	}
	return state, last, nil
}

// replay brings a new state up to entry end, from the last checkpoint on. It returns that entry.
func (s *State) replay(ctx context.Context, from store.Store, end int64) (*entry, error) {
	first := max(1, end-end%checkpointEvery)
	last, err := readRequiredEntry(ctx, from, first)
	if err != nil {
		return nil, err
	}
	err = visitEntries(ctx, from, last.Base, func(e *entry) {
		s.applyItems(e, e.Carried)
		s.applyItems(e, e.items)
	})
	if err != nil {
		return nil, err
	}
	s.apply(last)
	var later []int64
	for n := first + 1; n <= end; n++ {
		later = append(later, n)
	}
	err = visitEntries(ctx, from, later, func(e *entry) {
		s.apply(e)
		last = e
	})
	return last, err
}

// visitEntries reads entries a few at a time, and visits them in order.
func visitEntries(ctx context.Context, s store.Store, numbers []int64, visit func(*entry)) error {
	for group := range slices.Chunk(numbers, entriesAtOnce) {
		entries := make([]*entry, len(group))
		err := store.InParallel(ctx, len(group), func(ctx context.Context, i int) (err error) {
			entries[i], err = readRequiredEntry(ctx, s, group[i])
			return err
		})
		if err != nil {
			return err
		}
		for _, e := range entries {
			visit(e)
		}
	}
	return nil
}

func readRequiredEntry(ctx context.Context, s store.Store, n int64) (*entry, error) {
	e, err := readEntry(ctx, s, n)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, entryGone(n)
	}
	return e, err
}

// ReadManifest returns a batch's manifest, or fs.ErrNotExist.
func ReadManifest(ctx context.Context, s store.Store, batch int64) (*ps.Manifest, error) {
	data, err := s.Get(ctx, ps.ManifestPath(batch), 0, -1)
	if err != nil {
		return nil, err
	}
	m, err := ps.ParseManifest(data)
	if err != nil {
		return nil, damaged(fmt.Errorf("%s: %w", ps.ManifestPath(batch), err))
	}
	return m, nil
}

// Manifests returns the manifests of the batches from first to last, which the state must have.
// If the state's last batch is not visible yet, its manifest comes from the log.
func (s *State) Manifests(ctx context.Context, from store.Store, first, last int64) ([]*ps.Manifest, error) {
	manifests := make([]*ps.Manifest, max(0, last-first+1))
	err := store.InParallel(ctx, len(manifests), func(ctx context.Context, i int) (err error) {
		manifests[i], err = s.manifest(ctx, from, first+int64(i))
		return err
	})
	return manifests, err
}

func (s *State) manifest(ctx context.Context, from store.Store, batch int64) (*ps.Manifest, error) {
	m, err := ReadManifest(ctx, from, batch)
	if !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	e, err := readRequiredEntry(ctx, from, s.Entry)
	if err != nil {
		return nil, err
	}
	if e.manifest == nil || e.manifest.Batch != batch {
		return nil, damaged(fmt.Errorf("%s is gone", ps.ManifestPath(batch)))
	}
	return e.manifest, nil
}

// OpenObject returns an object of a known size. Each read of it is one request to the store.
func OpenObject(ctx context.Context, s store.Store, key string, size int64) *io.SectionReader {
	return io.NewSectionReader(objectReader{ctx, s, key}, 0, size)
}

type objectReader struct {
	ctx   context.Context
	store store.Store
	key   string
}

func (r objectReader) ReadAt(out []byte, offset int64) (int, error) {
	data, err := r.store.Get(r.ctx, r.key, offset, int64(len(out)))
	if err == nil && len(data) < len(out) {
		err = io.EOF
	}
	return copy(out, data), err
}
