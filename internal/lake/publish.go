package lake

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/store"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// publishBatch gives a committed batch's files their final names, and then writes its manifest. Anyone may repeat it.
func (w *Writer) publishBatch(ctx context.Context, e *entry) error {
	warnings, firsts := splitMarks(e.Marks)
	if err := putMarks(ctx, w.store, warnings); err != nil {
		return err
	}
	objects := e.objects()
	err := store.InParallel(ctx, len(objects), func(ctx context.Context, i int) error {
		return w.publishFile(ctx, e.manifest.Batch, e.Staged[i], objects[i])
	})
	if err != nil {
		return err
	}
	if err := w.store.Sync(ctx); err != nil {
		return err
	}
	if err := putMarks(ctx, w.store, firsts); err != nil {
		return err
	}
	if err := w.publishManifest(ctx, e); err != nil {
		return err
	}
	if err := w.store.Sync(ctx); err != nil {
		return err
	}
	return store.DeleteAll(ctx, w.store, e.Staged)
}

// publishFile makes one staged file visible. It never writes over a visible file, not even with the same bytes.
func (w *Writer) publishFile(ctx context.Context, batch int64, staged string, file ps.Object) error {
	// Not every store can refuse to replace an object, so this looks first.
	published, err := w.isPublished(ctx, file)
	if err != nil || published {
		return err
	}
	err = w.store.Publish(ctx, staged, file.Path)
	if !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Another writer was faster. If the file is flat, a job may have consumed it since.
	published, err = w.isPublished(ctx, file)
	if err != nil || published || w.state.Settings.Flat() {
		return err
	}
	// If the batch has its manifest, the file has been published, and may have expired since.
	finished, err := store.Exists(ctx, w.store, ps.ManifestPath(batch))
	if err != nil || finished {
		return err
	}
	return damaged(fmt.Errorf("%s is committed, but both it and its staged copy %s are gone", file.Path, staged))
}

// isPublished reports whether the file is visible. Other bytes under its name are an error.
func (w *Writer) isPublished(ctx context.Context, file ps.Object) (bool, error) {
	difference, err := compareObject(ctx, w.store, file, io.Discard)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case difference != "":
		return false, nameTaken(file.Path)
	}
	return true, nil
}

func (w *Writer) publishManifest(ctx context.Context, e *entry) error {
	key := ps.ManifestPath(e.manifest.Batch)
	err := w.store.Create(ctx, key, e.Manifest)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	found, err := w.store.Get(ctx, key, 0, -1)
	if err == nil && !bytes.Equal(found, e.Manifest) {
		return nameTaken(key)
	}
	return err
}

func nameTaken(key string) error {
	return fault.New(fmt.Sprintf("the lake is damaged: %s is there already, with other content than the log commits", key),
		"it was left as it is; move it out of the lake and run again; `lakefeed verify` lists all such objects")
}

// compareObject says how a stored object differs from its description, or returns "" if it does not.
// If the size is right, it also writes the object's content to copyTo.
func compareObject(ctx context.Context, s store.Store, want ps.Object, copyTo io.Writer) (string, error) {
	size, err := s.Size(ctx, want.Path)
	if err != nil {
		return "", err
	}
	if size != want.Bytes {
		return fmt.Sprintf("it has %d bytes, not the %d", size, want.Bytes), nil
	}
	hash := sha256.New()
	buffer := make([]byte, min(size+1, 1<<20))
	if _, err := io.CopyBuffer(io.MultiWriter(hash, copyTo), OpenObject(ctx, s, want.Path, size), buffer); err != nil {
		return "", err
	}
	if hex.EncodeToString(hash.Sum(nil)) != want.SHA256 {
		return "its content has changed: its SHA-256 is not the one", nil
	}
	return "", nil
}
