package amqp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"regexp"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/zeebo/xxh3"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/store"
)

const (
	noLimit = -1
	// defaultLimit is the delivery limit that RabbitMQ gives a quorum queue.
	defaultLimit = 20
	// artemisAttempts is the default of Artemis's max-delivery-attempts.
	artemisAttempts = 10
	// leastLimit is the lowest limit at which a message can be seen to have come back, and still be left in the queue.
	leastLimit = 2
	// commitInterval is how often a batch is ended while it holds messages that are at risk.
	commitInterval = time.Second
	// neverSettled is the offset of a message that is taken only to be given back.
	neverSettled = math.MaxInt64
)

// limitGuard keeps a queue from dropping a message at its delivery limit.
//
// A RabbitMQ quorum queue counts a return for each message that is unsettled when a link ends, whatever the reason, and drops
// a message that has more returns than the limit. Artemis does so when a link breaks. A consumer cannot see a message's count
// without taking it. So the guard acts in steps, here with the counts for RabbitMQ's default limit of 20:
//
//   - From a quarter of the limit (5), a message is at risk. Its batch is committed at once, so that a process
//     which is killed again and again still gets it settled. The count is noted in the lake for the next run.
//   - From half of the limit (10), a run that finds such a note takes no message, unless it sets bad records aside.
//     A restart loop thus leaves returns to spare for the run that follows the cure.
//   - At the limit, no run takes a message.
//
// The note is an object of its own and no part of the bookmark, since it matters most in a run that commits nothing.
type limitGuard struct {
	address *address
	rejects bool
	// store may be nil. The note is under key.
	store store.Store
	key   string

	// queue is that of the current link, and limit is its limit, or noLimit.
	queue queueInfo
	limit int64
	// noted is the count in the note, or 0 if there is no note. notedBefore is what it was when the link began.
	noted, notedBefore int64
	// cause is that of the note.
	cause string
	// returns is the highest count that a message at risk will have if the current link ends before it is settled.
	returns int64
	// lastAtRisk is the offset of the last message at risk, or 0.
	lastAtRisk int64
	// pastReturned says that the link has had all messages that had come back. The queue sends those first.
	pastReturned bool
	lastCommit   time.Time
}

// limitNote is the content of the note.
type limitNote struct {
	Queue   string `json:"queue"`
	Returns int64  `json:"returns"`
	// Cause is the error at a message that could not be read, if that is why.
	Cause string `json:"cause,omitempty"`
}

func newLimitGuard(a *address, config Config) *limitGuard {
	key := fmt.Sprintf("%s%016x.json", config.NotesFolder, xxh3.HashString(a.String()))
	return &limitGuard{address: a, rejects: config.Rejects, store: config.Notes, key: key, limit: noLimit}
}

// limitOf returns how many returns a queue allows, or noLimit. No broker shows its own settings, so the URL may state the limit.
func (g *limitGuard) limitOf(queue queueInfo) int64 {
	stated := cmp.Or(g.address.deliveryLimit, queue.deliveryLimit)
	switch {
	case queue.isClassic(), queue.isStream(), stated != nil && *stated < 0:
		return noLimit
	case stated != nil && queue.isQuorum():
		return *stated
	case stated != nil:
		return max(0, *stated-1) // Other brokers count deliveries, of which the first follows no return.
	case queue.isQuorum():
		return defaultLimit
	case queue.isArtemis():
		return artemisAttempts - 1
	}
	return noLimit
}

// admit readies the guard for a new link. It returns an error if that link must take no message.
func (g *limitGuard) admit(ctx context.Context, queue queueInfo) error {
	g.queue = queue
	g.limit = g.limitOf(queue)
	g.returns = 0
	g.lastAtRisk = 0
	g.pastReturned = false
	if queue.isClassic() || queue.isStream() {
		return nil
	}
	if err := g.loadNote(ctx); err != nil {
		return err
	}
	g.notedBefore = g.noted
	if g.limit == noLimit {
		return nil
	}
	if g.limit < leastLimit {
		cause := fmt.Sprintf("%s: its delivery limit lets a message come back only %d times, so the broker would drop messages after a run that fails",
			g.address, g.limit)
		return fault.New(cause, g.howToLift())
	}
	cause := fmt.Sprintf("%s: messages have gone back to the queue %d times, and the broker drops them after %d; this run leaves them alone",
		g.address, g.noted, g.limit)
	if g.cause != "" {
		cause += "; an earlier run stopped with: " + g.cause
	}
	if g.noted >= g.limit {
		return fault.New(cause, g.howToLift())
	}
	if g.noted >= max(leastLimit, g.limit/2) && !g.rejects {
		return fault.New(cause, "mend what stopped the earlier runs, and run once with --on-error reject, which takes the messages again;\nor "+g.howToLift())
	}
	return nil
}

func (g *limitGuard) howToLift() string {
	if !g.queue.isQuorum() {
		return "lift the broker's limit (in Artemis, set max-delivery-attempts to -1), and then add the option delivery-limit=-1 to the URL of --from"
	}
	if g.queue.deliveryLimit != nil {
		return "move the messages to a queue whose x-delivery-limit is -1, since no policy lifts that argument"
	}
	return fmt.Sprintf("lift the limit, and then add the option delivery-limit=-1 to the URL of --from:\n"+
		`  rabbitmqctl set_policy no-limit '^%s$' '{"delivery-limit":-1}' --apply-to quorum_queues`, regexp.QuoteMeta(g.address.queue()))
}

// saw takes note of a message that the link has taken.
func (g *limitGuard) saw(m *amqp.Message, offset int64) {
	count, returned := g.returnsOf(m)
	if !returned {
		g.pastReturned = true
		return
	}
	if g.limit != noLimit && count >= g.limit/4 {
		g.returns = max(g.returns, count+1)
		g.lastAtRisk = offset
	}
}

// returnsOf returns how often a message has come back, and whether it has at all.
func (g *limitGuard) returnsOf(m *amqp.Message) (count int64, returned bool) {
	if m.Header == nil {
		return 0, false
	}
	if !g.queue.isQuorum() {
		return int64(m.Header.DeliveryCount), m.Header.DeliveryCount > 0
	}
	// The header's own count leaves out the returns of a link that was closed in good order.
	count, _ = integer(m.Annotations["x-delivery-count"])
	return count, !m.Header.FirstAcquirer
}

// sawEnd takes note that the queue is empty.
func (g *limitGuard) sawEnd() { g.pastReturned = true }

// noteUnreadable counts a return for a message that stopped the run before its own count could be read.
func (g *limitGuard) noteUnreadable(ctx context.Context, cause error) error {
	if g.limit == noLimit {
		return nil
	}
	g.cause = cause.Error()
	g.lastAtRisk = neverSettled
	return g.saveNote(ctx, max(g.returns, g.notedBefore+1))
}

// holdsAtRisk reports whether the link has a message at risk that is not settled.
func (g *limitGuard) holdsAtRisk(l *link) bool {
	return g.lastAtRisk == neverSettled || g.lastAtRisk > 0 && l.unsettled.anyUpTo(g.lastAtRisk)
}

// wantsCommit reports whether the batch should end now, to get messages at risk settled.
func (g *limitGuard) wantsCommit(l *link) bool {
	if !g.holdsAtRisk(l) || time.Since(g.lastCommit) < commitInterval {
		return false
	}
	g.lastCommit = time.Now()
	return true
}

// update brings the note up to date. It is called before messages are sent on, since they may stop the run.
func (g *limitGuard) update(ctx context.Context, l *link) error {
	atRisk := g.holdsAtRisk(l)
	switch {
	case atRisk && g.returns > g.noted:
		return g.saveNote(ctx, g.returns)
	case !atRisk && g.pastReturned && g.noted > 0:
		return g.deleteNote(ctx)
	}
	return nil
}

// finish prepares a link for its end.
//
// A quorum queue puts messages that come back behind those that came back earlier. If a link ended after only the
// first half of those, the two halves would change places. So it takes the rest too, and all go back in their order.
// That has no time limit, since stopping half-way would change the order. A silent broker still ends it.
func (g *limitGuard) finish(ctx context.Context, l *link) error {
	if !l.used || !l.queue.isQuorum() {
		return nil
	}
	for !g.pastReturned {
		m := l.nextReady(ctx)
		if m == nil {
			break
		}
		l.took(0)
		g.saw(m, neverSettled)
	}
	return g.update(ctx, l)
}

// nextReady returns the queue's next message, or nil if it has none or the link has ended, which shows when that is closed.
//
// A drain takes back the credit that a busy broker has not used yet, so only the queue's own count shows that it is empty.
// A queue with another consumer may never send its messages to this link.
func (l *link) nextReady(ctx context.Context) *amqp.Message {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTime)
	defer cancel()
	for {
		m, err := l.nextOrEnd(ctx, math.MaxInt64, idleLinger)
		if m != nil || err != nil {
			return m
		}
		queue, err := l.lookUpQueue(ctx)
		if err != nil || queue.ready == 0 || queue.consumers > 1 {
			return nil
		}
	}
}

func (g *limitGuard) loadNote(ctx context.Context) error {
	if g.store == nil {
		return nil
	}
	data, err := g.store.Get(ctx, g.key, 0, -1)
	if errors.Is(err, fs.ErrNotExist) {
		g.noted = 0
		return nil
	}
	if err != nil {
		return err
	}
	var note limitNote
	if err := json.Unmarshal(data, &note); err != nil {
		return fault.Hint(fmt.Errorf("%s in the lake is damaged: %w", g.key, err), "delete it; it only counts how often messages have gone back to the queue")
	}
	g.noted = note.Returns
	g.cause = note.Cause
	return nil
}

func (g *limitGuard) saveNote(ctx context.Context, returns int64) error {
	g.noted = returns
	slog.Warn("the queue counts each delivery of these messages towards its delivery limit",
		"stream", g.address.String(), "deliveries", returns, "limit", g.limit)
	if g.store == nil {
		return nil
	}
	data, err := json.Marshal(limitNote{Queue: g.address.String(), Returns: returns, Cause: g.cause})
	if err != nil {
		return err
	}
	// A run that is being stopped gives its messages back too, so the note must still be written.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTime)
	defer cancel()
	if err := g.store.Put(ctx, g.key, [][]byte{data}); err != nil {
		return err
	}
	return g.store.Sync(ctx)
}

func (g *limitGuard) deleteNote(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	if g.store != nil {
		if err := g.store.Delete(ctx, g.key); err != nil {
			return err
		}
	}
	g.noted = 0
	g.notedBefore = 0
	g.cause = ""
	return nil
}
