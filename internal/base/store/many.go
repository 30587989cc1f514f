package store

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"golang.org/x/sync/errgroup"
)

// ManyDeleter is a [Store] that has a faster way to delete many objects than one by one.
type ManyDeleter interface {
	// DeleteMany is Delete for each key. After an error any of the objects may be left.
	DeleteMany(ctx context.Context, keys []string) error
}

// ManyPutter is a [Store] that has a faster way to give many objects one content than one by one.
type ManyPutter interface {
	// PutMany is Put for each key. After an error any of the objects may be written.
	PutMany(ctx context.Context, keys []string, content []byte) error
}

// DeleteAll deletes objects. If the faster way fails, it goes one by one, which every store can do and whose errors say more.
// An object that cannot be deleted does not save the others, unless the whole store is away.
func DeleteAll(ctx context.Context, s Store, keys []string) error {
	if many, ok := s.(ManyDeleter); ok && len(keys) > 1 && succeeded(many.DeleteMany(ctx, keys)) {
		return nil
	}
	refusals := make([]error, len(keys))
	err := InParallel(ctx, len(keys), func(ctx context.Context, i int) error {
		err := s.Delete(ctx, keys[i])
		if _, isAway := errors.AsType[TransientError](err); isAway {
			return err
		}
		refusals[i] = err
		return nil
	})
	return cmp.Or(err, cmp.Or(refusals...))
}

// PutAll gives objects the same content. It falls back as [DeleteAll] does.
func PutAll(ctx context.Context, s Store, keys []string, content []byte) error {
	if many, ok := s.(ManyPutter); ok && len(keys) > 1 && succeeded(many.PutMany(ctx, keys, content)) {
		return nil
	}
	return InParallel(ctx, len(keys), func(ctx context.Context, i int) error { return s.Put(ctx, keys[i], [][]byte{content}) })
}

// succeeded takes the result of a faster way. Its error ends nothing, and so would otherwise never be seen.
func succeeded(err error) bool {
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		slog.Debug("a call for many objects has failed, so they go one by one", "cause", err.Error())
	}
	return err == nil
}

// DeleteMany implements [ManyDeleter]. It is not repeated, since the calls that take its place are.
func (r *Retrying) DeleteMany(ctx context.Context, keys []string) error {
	if many, ok := r.inner.(ManyDeleter); ok {
		return many.DeleteMany(ctx, keys)
	}
	return errors.ErrUnsupported
}

// PutMany implements [ManyPutter], and is not repeated either.
func (r *Retrying) PutMany(ctx context.Context, keys []string, content []byte) error {
	if many, ok := r.inner.(ManyPutter); ok {
		return many.PutMany(ctx, keys, content)
	}
	return errors.ErrUnsupported
}

// RequestsAtOnce is how many calls [InParallel] has under way.
const RequestsAtOnce = 64

// InParallel calls do for 0 to n-1, many at a time, so that a thousand tables do not cost a thousand round trips in a row.
func InParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(RequestsAtOnce)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	// Wait cancels the context, so a cancellation that cut the loop short must be read before it.
	cancelled := context.Cause(ctx)
	if err := group.Wait(); err != nil {
		return err
	}
	return cancelled
}
