package dir

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/lakefeed/lakefeed/internal/base/store"
)

// mover gives a file a new path, as os.Rename does.
type mover func(from, to string) error

// filler writes an object's content, from its start at each call.
type filler func(io.Writer) error

func fillWith(pieces ...[]byte) filler {
	return func(w io.Writer) error {
		for _, piece := range pieces {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

// Put implements [store.Store].
func (s *Store) Put(_ context.Context, key string, content [][]byte) error {
	return s.write(fillWith(content...), s.placeAt(key, os.Rename))
}

// PutMany implements [store.ManyPutter]. It writes and syncs one file, and gives each key a hard link to that.
// Each link is moved to its key, so that it replaces an older object, and looks like any other write to a program that watches the folder.
func (s *Store) PutMany(_ context.Context, keys []string, content []byte) error {
	return s.write(fillWith(content), func(temporary string) error {
		link := temporary + "-link"
		defer os.Remove(link)
		for _, key := range keys {
			if err := os.Link(temporary, link); err != nil {
				return err
			}
			if err := s.place(link, s.path(key), os.Rename); err != nil {
				return err
			}
		}
		// The file's count of links is its own, and no sync of a folder need cover it.
		return cmp.Or(syncPath(temporary), os.Remove(temporary))
	})
}

// Upload implements [store.Store].
func (s *Store) Upload(_ context.Context, key string, content *io.SectionReader) error {
	fill := func(w io.Writer) error { return store.CopyContent(w, content) }
	return s.write(fill, s.placeAt(key, os.Rename))
}

// Create implements [store.Store].
func (s *Store) Create(_ context.Context, key string, content []byte) error {
	err := s.write(fillWith(content), s.placeAt(key, linkAndRemove))
	_, linkFailed := errors.AsType[*os.LinkError](err)
	if linkFailed && (errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM)) {
		return fmt.Errorf("%w: the file system of %s has no hard links", store.ErrNoCondition, s.root)
	}
	return err
}

// linkAndRemove moves a file with a hard link, which fails on every system if the new name is taken.
func linkAndRemove(from, to string) error {
	if err := os.Link(from, to); err != nil {
		return err
	}
	_ = os.Remove(from) // If it stays, a later run sweeps it.
	return nil
}

// Publish implements [store.Store]. It renames the file. A hard link would leave it under both names after a crash,
// and recovery would then publish a flat file again that a job has consumed meanwhile.
func (s *Store) Publish(_ context.Context, from, to string) error {
	// The old folder is synced too, so that a loss of power does not bring the old name back.
	s.markDirty(filepath.Dir(s.path(from)))
	return s.explain(s.place(s.path(from), s.path(to), renameIfAbsent))
}

// lookAndRename stands in where the system cannot rename on a condition. It misses only a file that appears between its two steps.
func lookAndRename(from, to string) error {
	_, err := os.Lstat(to)
	if err == nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: fs.ErrExist}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(from, to)
}

// maxWriteAttempts limits how often a write begins again because its temporary file has vanished.
// That happens when another writer starts, and sweeps the scratch folder.
const maxWriteAttempts = 10

// write makes the content durable in the scratch folder, and then has finish move it to its key.
func (s *Store) write(fill filler, finish func(temporary string) error) error {
	var err error
	for range maxWriteAttempts {
		temporary := filepath.Join(s.scratch, rand.Text())
		err = s.writeTemporary(temporary, fill)
		if err == nil {
			err = finish(temporary)
		}
		if err != nil {
			_ = os.Remove(temporary) // If it stays, a later run sweeps it.
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return s.explain(err)
}

func (s *Store) writeTemporary(path string, fill filler) error {
	var f *os.File
	err := s.inFolder(s.scratch, func() (err error) {
		f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if err != nil {
		return err
	}
	writeErr := writeAndSync(f, fill)
	return cmp.Or(writeErr, f.Close())
}

func writeAndSync(f *os.File, fill filler) error {
	if err := fill(f); err != nil {
		return err
	}
	return f.Sync()
}

// placeAt returns the last step of a write.
func (s *Store) placeAt(key string, move mover) func(temporary string) error {
	return func(temporary string) error { return s.place(temporary, s.path(key), move) }
}

// place moves a file to its path. It marks the folder dirty even if that fails,
// since the name may be there from a writer that never synced it.
func (s *Store) place(from, to string, move mover) error {
	folder := filepath.Dir(to)
	defer s.markDirty(folder)
	return s.inFolder(folder, func() error { return move(from, to) })
}

// inFolder calls addFile, which puts a file in the folder. If that finds something absent, it makes the folder and calls it again.
func (s *Store) inFolder(folder string, addFile func() error) error {
	s.naming.Lock()
	defer s.naming.Unlock()
	if err := addFile(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.makeFolder(folder); err != nil {
		return err
	}
	return addFile()
}

// makeFolder does what os.MkdirAll does, and remembers which folders to sync.
func (s *Store) makeFolder(folder string) error {
	parent := filepath.Dir(folder)
	err := os.Mkdir(folder, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != folder {
		if err := s.makeFolder(parent); err != nil {
			return err
		}
		err = os.Mkdir(folder, 0o777)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	s.markDirty(parent)
	return nil
}
