// Package bucket keeps a lake in an S3-compatible bucket. It holds all that does not depend on the client library.
//
// Fill in a [Config], make a [Client] with package awss3 or minio, and pass both to [New].
// errors.go decides which failures are tried again, multipart.go uploads large objects, and swap.go replaces small ones.
// delete.go removes objects, and browse.go reads the objects of another program.
package bucket

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"sync/atomic"

	"github.com/lakefeed/lakefeed/internal/base/store"
)

// Store is a prefix of a bucket.
type Store struct {
	client Client
	config Config
	// plainCopies is set once the server has shown that it cannot take If-None-Match on a copy.
	plainCopies atomic.Bool
	// checksETags is set once the server has refused a write for a wrong If-Match.
	checksETags atomic.Bool
}

// New returns the store that config names.
func New(client Client, config Config) *Store { return &Store{client: client, config: config} }

// fullKey returns an object's key in the bucket.
func (s *Store) fullKey(key string) string { return s.config.Prefix + key }

// Put implements [store.Store].
func (s *Store) Put(ctx context.Context, key string, content [][]byte) error {
	return s.Upload(ctx, key, readerOf(content...))
}

// Upload implements [store.Store].
func (s *Store) Upload(ctx context.Context, key string, content *io.SectionReader) error {
	if content.Size() > 2*partBytes {
		return s.explain(writing, key, s.putInParts(ctx, s.fullKey(key), content))
	}
	return s.explain(writing, key, s.putWhole(ctx, s.fullKey(key), content, Condition{}))
}

// putWhole writes an object in one request.
func (s *Store) putWhole(ctx context.Context, fullKey string, content *io.SectionReader, condition Condition) error {
	body, err := newBody(content)
	if err != nil {
		return err
	}
	return s.client.Put(ctx, fullKey, body, condition)
}

// Create implements [store.Store].
func (s *Store) Create(ctx context.Context, key string, content []byte) error {
	err := s.putWhole(ctx, s.fullKey(key), readerOf(content), Condition{IfAbsent: true})
	switch {
	case statusOf(err) == http.StatusPreconditionFailed:
		return fs.ErrExist
	case refusesCondition(err):
		return fmt.Errorf("%w: it refuses If-None-Match (%w)", store.ErrNoCondition, err)
	}
	return s.explain(writing, key, err)
}

// Publish implements [store.Store]. It copies the object with If-None-Match, which Amazon S3 honours and MinIO ignores.
// If the server rejects the header, this copy and all later ones go without it.
func (s *Store) Publish(ctx context.Context, from, to string) error {
	if s.plainCopies.Load() {
		return s.explain(copying, to, s.copy(ctx, from, to, false))
	}
	err := s.copy(ctx, from, to, true)
	status := statusOf(err)
	if status == http.StatusPreconditionFailed || status == http.StatusNotModified {
		// A server might apply the condition to the source, so the answer counts only if the target is really there.
		exists, err := store.Exists(ctx, s, to)
		if err != nil {
			return err
		}
		if exists {
			return fs.ErrExist
		}
	} else if !refusesCondition(err) {
		return s.explain(copying, to, err)
	}
	err = s.copy(ctx, from, to, false)
	if err == nil {
		s.plainCopies.Store(true)
	}
	return s.explain(copying, to, err)
}

func (s *Store) copy(ctx context.Context, from, to string, ifAbsent bool) error {
	return requireResult(s.client.Copy(ctx, s.fullKey(from), s.fullKey(to), ifAbsent))
}

// Sync implements [store.Store]. It has nothing to do, since what a bucket has acknowledged is durable.
func (s *Store) Sync(context.Context) error { return nil }

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	if length == 0 {
		return nil, nil
	}
	byteRange := ""
	if length > 0 {
		byteRange = rangeOf(offset, length)
	}
	data, _, err := s.read(ctx, key, byteRange)
	return data, err
}

func (s *Store) read(ctx context.Context, key, byteRange string) (data []byte, etag string, _ error) {
	body, etag, err := s.client.Get(ctx, s.fullKey(key), byteRange)
	if err != nil {
		return nil, "", s.explain(reading, key, err)
	}
	defer body.Close()
	data, err = io.ReadAll(body)
	return data, etag, s.explain(reading, key, err)
}

// Size implements [store.Store].
func (s *Store) Size(ctx context.Context, key string) (int64, error) {
	size, err := s.client.Head(ctx, s.fullKey(key))
	if status := statusOf(err); status == http.StatusBadRequest || status == http.StatusForbidden {
		return 0, s.explainRefusedHead(ctx, key, err)
	}
	return size, s.explain(reading, key, err)
}

// explainRefusedHead asks again with a GET. The reply to a HEAD has no body, and so no error code
// that would tell an expired token or throttling from a lasting refusal.
func (s *Store) explainRefusedHead(ctx context.Context, key string, headErr error) error {
	_, err := s.Get(ctx, key, 0, 1)
	isEmptyObject := statusOf(err) == http.StatusRequestedRangeNotSatisfiable
	if err == nil || isEmptyObject {
		// The cause has passed already.
		return store.TransientError{Err: s.explain(reading, key, headErr)}
	}
	return err
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, folder string) ([]store.Object, error) {
	var objects []store.Object
	for entry, err := range s.Walk(ctx, store.Query{Prefix: folder}) {
		if err != nil {
			return nil, err
		}
		objects = append(objects, entry.Object)
	}
	return objects, nil
}
