package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/store"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// ErrFenced means that another writer has claimed the lake. Nothing of the failed commit is or will be visible.
var ErrFenced = fault.WithStatus(fault.Fenced, fault.New("another writer has taken over the lake",
	"it carries on from the last commit; give sources that run at the same time a lake each"))

// Stage stores a file where no reader looks, and returns its key.
func (w *Writer) Stage(ctx context.Context, content [][]byte) (string, error) {
	n := w.staged.Add(1)
	key := fmt.Sprintf("%s%d", claimFolder(w.claim), n)
	return key, w.store.Put(ctx, key, content)
}

// Unstage deletes staged files that no commit will name.
func (w *Writer) Unstage(ctx context.Context, keys []string) error {
	return store.DeleteAll(ctx, w.store, keys)
}

// Commit makes a batch durable, and then visible. It returns nil if the commit needed no manifest.
// Otherwise it returns the manifest without its Schemas, which can be very large.
func (w *Writer) Commit(ctx context.Context, c *Commit) (*ps.Manifest, error) {
	if err := w.store.Sync(ctx); err != nil {
		return nil, err
	}
	if err := w.awaitTurn(ctx); err != nil {
		return nil, err
	}
	e, err := w.appendEntry(ctx, func() (*entry, error) { return w.entryOf(c) })
	if err != nil {
		return nil, err
	}
	defer func() { w.turns.ended = time.Now() }()
	w.own.remember(c)
	if e.manifest == nil {
		return nil, nil
	}
	return e.manifest, w.publishBatch(ctx, e)
}

// appendEntry appends the entry that build returns. Each time that another worker takes the entry's number first,
// it catches up with the log and builds the entry again.
func (w *Writer) appendEntry(ctx context.Context, build func() (*entry, error)) (*entry, error) {
	if w.state.fenced(w.claim) {
		return nil, ErrFenced
	}
	for {
		e, err := build()
		if err != nil {
			return nil, err
		}
		last, err := w.tryAppend(ctx, e)
		if err != nil || last == e {
			return e, err
		}
		if !w.state.fenced(w.claim) {
			last, err = w.catchUp(ctx, last)
		}
		if w.state.fenced(w.claim) {
			return nil, ErrFenced
		}
		if err != nil {
			return nil, err
		}
		if err := w.recover(ctx, last); err != nil {
			return nil, err
		}
	}
}

// catchUp applies the entries after last, and returns the new last entry.
func (w *Writer) catchUp(ctx context.Context, last *entry) (*entry, error) {
	for {
		e, err := w.followNext(ctx)
		if err != nil {
			return nil, err
		}
		if e == nil {
			return last, nil
		}
		last = e
	}
}

// followNext applies and returns the log's next entry, or returns nil if there is none yet.
func (w *Writer) followNext(ctx context.Context) (*entry, error) {
	e, err := readEntry(ctx, w.store, w.state.Entry+1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	w.follow(e)
	return e, nil
}

// tryAppend tries to make e the next entry. It applies and returns the entry that got the number: e, or another writer's.
func (w *Writer) tryAppend(ctx context.Context, e *entry) (*entry, error) {
	e.Format = logFormat
	e.Number = w.state.Entry + 1
	e.Writer = w.id
	if e.Number%checkpointEvery == 0 {
		w.state.addCheckpoint(e)
	}
	winner, err := w.createEntry(ctx, e)
	if err != nil {
		return nil, err
	}
	w.follow(winner)
	if err := w.store.Sync(ctx); err != nil {
		return nil, err
	}
	if e.Checkpoint != nil {
		return winner, w.writeHead(ctx)
	}
	return winner, nil
}

// createEntry writes e if its number is free, and returns the entry that has the number.
func (w *Writer) createEntry(ctx context.Context, e *entry) (*entry, error) {
	data, err := e.encode()
	if err != nil {
		return nil, err
	}
	err = w.store.Create(ctx, entryKey(e.Number), data)
	if !errors.Is(err, fs.ErrExist) {
		return e, err
	}
	found, err := w.store.Get(ctx, entryKey(e.Number), 0, -1)
	if err != nil {
		return nil, err
	}
	if bytes.Equal(found, data) {
		return e, nil // The first attempt succeeded, and its reply was lost.
	}
	return parseEntry(e.Number, found)
}
