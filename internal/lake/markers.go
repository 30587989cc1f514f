package lake

import (
	"context"
	"encoding/json"

	"github.com/lakefeed/lakefeed/internal/base/store"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// Stop records that the run has ended cleanly and then, if markers is set, writes an end marker for every table.
// A worker of a group does neither, since the other workers go on.
func (w *Writer) Stop(ctx context.Context, markers bool) error {
	if !w.shared {
		_, err := w.appendEntry(ctx, func() (*entry, error) { return &entry{Kind: kindStop}, nil })
		if err != nil {
			return err
		}
	}
	if err := w.writeHead(ctx); err != nil {
		return err
	}
	if err := w.Discard(ctx); err != nil {
		return err
	}
	if w.shared || !markers {
		return nil
	}
	err := w.writeMarkers(ctx)
	if err != nil {
		_ = w.removeMarkers(ctx) // A run that fails leaves no markers, if the store lets it.
	}
	return err
}

// Discard removes what the run has staged and not committed. Every commit must have returned without an error.
func (w *Writer) Discard(ctx context.Context) error { return w.store.Sweep(ctx, claimFolder(w.claim)) }

func (w *Writer) writeMarkers(ctx context.Context) error {
	marker, err := json.Marshal(ps.Marker{Format: ps.Format, Batch: w.state.Batch, StoppedAt: now()})
	if err != nil {
		return err
	}
	if err := store.PutAll(ctx, w.store, w.markerKeys(), append(marker, '\n')); err != nil {
		return err
	}
	return w.store.Sync(ctx)
}

// removeMarkers deletes every table's marker even if the log shows no stop,
// because a writer that was fenced just after its stop may have written them late.
func (w *Writer) removeMarkers(ctx context.Context) error {
	if err := store.DeleteAll(ctx, w.store, w.markerKeys()); err != nil {
		return err
	}
	return w.store.Sync(ctx)
}

func (w *Writer) markerKeys() (keys []string) {
	for _, t := range w.state.SortedTables() {
		keys = append(keys, MarkerKey(t))
	}
	return keys
}
