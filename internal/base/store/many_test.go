package store_test

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/lakefeed/lakefeed/internal/base/store"
)

// refusing fails to delete the key "0", and counts the others.
type refusing struct {
	store.Store
	err     error
	deleted atomic.Int64
}

func (s *refusing) Delete(_ context.Context, key string) error {
	if key == "0" {
		return s.err
	}
	s.deleted.Add(1)
	return nil
}

func TestAnObjectThatCannotBeDeletedSavesNoOther(t *testing.T) {
	keys := make([]string, 2000)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	s := &refusing{err: fs.ErrPermission}
	if err := store.DeleteAll(t.Context(), s, keys); !errors.Is(err, fs.ErrPermission) || s.deleted.Load() != 1999 {
		t.Errorf("%d are deleted, with the error %v", s.deleted.Load(), err)
	}
}
