package bucket

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/base/store"
)

// Delete implements [store.Store].
func (s *Store) Delete(ctx context.Context, key string) error {
	if err := s.abortMarkedUpload(ctx, key); err != nil {
		return err
	}
	err := s.explain(deleting, key, s.client.Delete(ctx, s.fullKey(key)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // Some stores answer 404 where S3 answers 204.
	}
	return err
}

func (s *Store) abortMarkedUpload(ctx context.Context, key string) error {
	uploadKey, isMarker := strings.CutSuffix(key, uploadMarkerSuffix)
	if !isMarker {
		return nil
	}
	return s.explain(aborting, uploadKey, s.abortUploads(ctx, s.fullKey(uploadKey)))
}

// keysPerDelete is the most that S3 takes in one request.
const keysPerDelete = 1000

var errNotAllDeleted = errors.New("the reply does not list every object as deleted")

// DeleteMany implements [store.ManyDeleter].
func (s *Store) DeleteMany(ctx context.Context, keys []string) error {
	groups := slices.Collect(slices.Chunk(keys, keysPerDelete))
	return store.InParallel(ctx, len(groups), func(ctx context.Context, i int) error { return s.deleteGroup(ctx, groups[i]) })
}

// deleteGroup believes only the reply's list, since the status is 200 even if every object was refused.
func (s *Store) deleteGroup(ctx context.Context, keys []string) error {
	fullKeys := make([]string, len(keys))
	for i, key := range keys {
		if err := s.abortMarkedUpload(ctx, key); err != nil {
			return err
		}
		fullKeys[i] = s.fullKey(key)
	}
	deleted, err := s.client.DeleteMany(ctx, fullKeys)
	if err != nil {
		return err
	}
	slices.Sort(deleted)
	slices.Sort(fullKeys)
	if !slices.Equal(deleted, fullKeys) {
		return errNotAllDeleted
	}
	return nil
}

// Sweep implements [store.Store].
func (s *Store) Sweep(ctx context.Context, folder string) error {
	objects, err := s.List(ctx, folder)
	if err != nil {
		return err
	}
	keys := make([]string, len(objects))
	for i, object := range objects {
		keys[i] = object.Key
	}
	return store.DeleteAll(ctx, s, keys)
}
