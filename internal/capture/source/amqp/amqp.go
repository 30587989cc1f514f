// Package amqp reads one queue over AMQP 1.0. [Open] logs in and returns the [source.Source].
//
// For most queues the broker keeps the position. A message is settled once its batch is committed, and the broker
// delivers it again until then, so a mark's offset only counts the messages that have been taken.
// Two kinds of RabbitMQ queue need more. A stream keeps no position for its readers, so the bookmark holds it.
// A quorum queue drops a message that has come back too often, as Artemis does, so a run stops before it would cause that.
//
// The files:
//
//	address.go     the URL of --from
//	link.go        a connection, and the credit that lets the broker send
//	settle.go      which messages an acknowledgement covers
//	wire.go        a limit on the bytes that are read ahead
//	management.go  what RabbitMQ tells about a queue
//	consume.go     the loop that turns messages into chunks
//	backlog.go     when a queue that is never silent has caught up
//	heartbeat.go   whether a follower keeps up
//	message.go     a message's body and properties
//	stream.go      positions and gaps in a RabbitMQ stream
//	limit.go       a queue's delivery limit
//	errors.go      the broker's errors, with a next step for the user
package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding"

	"github.com/lakefeed/lakefeed/internal/base/budget"
	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/capture/source"
	"github.com/lakefeed/lakefeed/internal/change"
)

// Config says what to read.
type Config struct {
	// From is an amqp:// or amqps:// URL, which may hold a password.
	From string
	// JMS holds jms.id, jms.destination, jms.user and jms.password. What the URL says takes precedence.
	JMS map[string]string
	// Encoding is the character set of a bytes body, which is turned into UTF-8 unless the format is Binary.
	Encoding encoding.Encoding
	Binary   bool
	Follow   bool
	// Sample reads only the first few messages, for a caller that will settle none.
	Sample    bool
	MaxRecord int
	// Memory is --memory. Zero stands for the default.
	Memory budget.Budget
	// Notes is where a run notes for the next one that a queue's messages are near their delivery limit.
	// The notes lie below NotesFolder. Without a store, they last only as long as the source.
	Notes       store.Store
	NotesFolder string
	// Rejects says that bad records are set aside, so that this run may get past what has stopped earlier ones.
	Rejects bool
}

// Source is one queue.
type Source struct {
	config  Config
	address *address
	// stream is the queue as the worker knows it, whether or not it is a RabbitMQ stream.
	stream  change.Stream
	started time.Time
	// link is nil while the broker is away. Ack uses it from another goroutine.
	link  atomic.Pointer[link]
	guard *limitGuard
	// position is that after the last message taken.
	position change.Position
	// unplaced says that a RabbitMQ stream is read from its oldest message, whose offset is not known yet.
	unplaced bool
}

// Open logs in and finds the queue. It takes no message yet.
func Open(ctx context.Context, config Config) (*Source, error) {
	a, err := parseAddress(config.From, config.JMS)
	if err != nil {
		return nil, fault.WithStatus(fault.Usage, err)
	}
	config.Memory = cmp.Or(config.Memory, budget.Default)
	s := &Source{config: config, address: a, started: time.Now(), guard: newLimitGuard(a, config)}
	l, err := s.connect(ctx, oldestMessage)
	if err != nil {
		return nil, err
	}
	s.link.Store(l)
	return s, nil
}

// Read sends messages until it has caught up or, if it follows, until ctx is done.
func (s *Source) Read(ctx context.Context, start source.Start, sink source.Sink) error {
	err := s.read(ctx, start, sink)
	if broken, ok := errors.AsType[brokenLink](err); ok {
		err = s.handleBreak(ctx, broken.error)
	}
	if _, interrupted := errors.AsType[source.Interrupted](err); interrupted && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (s *Source) read(ctx context.Context, start source.Start, sink source.Sink) error {
	name := s.address.String()
	l, err := s.freshLink(ctx, start.Bookmark[name])
	if err != nil {
		return err
	}
	s.stream = change.Stream{Name: name, Unit: "message", Queue: true}
	if start.Refresh {
		if err := sink.Send(source.Moves{{From: name}}); err != nil {
			return err
		}
	}
	if l.queue.isStream() {
		return s.readStream(ctx, start, sink)
	}
	if s.config.Sample && l.queue.isQuorum() && s.guard.limitOf(l.queue) != noLimit {
		slog.Warn("no message is tried, since each reading counts towards a quorum queue's delivery limit", "stream", name)
		return sink.Send(source.CaughtUp{})
	}
	if err := s.guard.admit(ctx, l.queue); err != nil {
		return err
	}
	mark := start.Bookmark[name]
	s.position = change.Position{Offset: mark.Offset}
	if mark.Detail != nil {
		// A RabbitMQ stream once had this name. The offsets from here on are not a stream's.
		if err := sink.Send(source.Describe{Stream: s.stream}); err != nil {
			return err
		}
	}
	return s.consume(ctx, l, sink)
}

// freshLink returns a link that has asked for no message. The link of an earlier Read is closed first,
// since only that makes the broker deliver again what the mark does not cover.
func (s *Source) freshLink(ctx context.Context, mark change.Mark) (*link, error) {
	old := s.link.Load()
	if old != nil && !old.used {
		return old, nil
	}
	if old != nil {
		s.settle(old, mark.Offset)
		if err := s.disconnect(ctx); err != nil {
			slog.Debug("closing the last connection failed", "stream", s.address.String(), "cause", cause(err))
		}
	}
	l, err := s.connect(ctx, oldestMessage)
	if err != nil {
		return nil, cannotConnect(err)
	}
	slog.Info("connected again", "stream", s.address.String())
	s.link.Store(l)
	return l, nil
}

// cannotConnect is the error of a Read that could not reach the queue.
func cannotConnect(err error) error {
	_, refused := errors.AsType[refusal](err)
	return source.Interrupted{Err: err, Refused: refused}
}

// handleBreak returns the error of a Read whose link gives no more. It is an Interrupted if a new connection may help.
func (s *Source) handleBreak(ctx context.Context, reason error) error {
	// After a message that is too large the link stays, so that those before it are settled once they are committed.
	if l := s.link.Load(); l != nil && !errors.Is(reason, errTooLarge) {
		s.link.Store(nil)
		_ = l.close() // Its error is the one that broke the link.
	}
	if err := s.explainUnreadable(reason); err != nil {
		return errors.Join(err, s.guard.noteUnreadable(ctx, err))
	}
	if isDeletion(reason) {
		return fault.New(s.stream.Name+": the queue has been deleted", "create it again, and run the same command")
	}
	err := fmt.Errorf("%s: the connection to the broker broke: %s", s.stream.Name, cause(reason))
	return source.Interrupted{Err: err, WasReading: true}
}

// Ack settles the messages that the stream's mark covers. Those of a broken connection come again instead.
func (s *Source) Ack(_ context.Context, marks change.Bookmark) error {
	if l := s.link.Load(); l != nil {
		s.settle(l, marks[s.address.String()].Offset)
	}
	return nil
}

func (s *Source) settle(l *link, offset int64) {
	if err := l.settle(offset); err != nil {
		slog.Warn("committed messages could not be settled, and will come again", "stream", s.address.String(), "cause", cause(err))
		_ = l.wire.Close() // Read then finds the link broken.
	}
}

// Close gives the messages that are not settled back to the queue.
func (s *Source) Close() error { return s.disconnect(context.Background()) }

func (s *Source) disconnect(ctx context.Context) error {
	l := s.link.Swap(nil)
	if l == nil {
		return nil
	}
	err := s.guard.finish(ctx, l)
	return errors.Join(err, l.close())
}
