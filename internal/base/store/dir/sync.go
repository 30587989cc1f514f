package dir

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const parallelSyncs = 32

// Sync implements [store.Store]. A file's content is synced when it is written, so only the folders that hold the names are left.
func (s *Store) Sync(context.Context) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for folder := range s.takeDirty() {
		group.Go(func() error { return syncPath(folder) })
	}
	return s.explain(group.Wait())
}

// syncPath makes a folder's names durable, or a file's count of links.
func syncPath(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync what is open for reading, and NTFS logs both by itself.
	}
	f, err := os.Open(path)
	if err == nil {
		syncErr := f.Sync()
		err = cmp.Or(syncErr, f.Close())
	}
	// Some network file systems have nothing to do for a folder, and say so with an error.
	cannotSync := errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
	if cannotSync || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// markDirty has the next Sync sync the folder.
func (s *Store) markDirty(folder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dirty[folder] = true
}

func (s *Store) takeDirty() map[string]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	dirty := s.dirty
	s.dirty = map[string]bool{}
	return dirty
}
