package amqp

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"
)

const (
	connectTime = 20 * time.Second
	closeTime   = 10 * time.Second
	// maxCredit is how many small messages the broker may send ahead.
	maxCredit = 2048
)

// link is one connection to the queue. What it has not settled when it ends, the broker delivers again.
type link struct {
	address  *address
	conn     *amqp.Conn
	wire     *wire
	receiver *amqp.Receiver
	queue    queueInfo
	// used says that a Read has asked for messages.
	used bool
	// credit is how many messages have been asked for and not taken.
	credit int
	// creditIssuedAt is when more were last asked for.
	creditIssuedAt time.Time
	// messageSize is the size of the larger recent messages, which decides how many to ask for.
	messageSize int
	// maxMessage is the most bytes that a message may have, and partial is about how many of the next one have come.
	maxMessage, partial int
	unsettled           unsettled
	settling            sync.Mutex
}

// connect attaches to the queue, and asks for no message yet. Only a RabbitMQ stream heeds from.
func (s *Source) connect(ctx context.Context, from amqp.LinkFilter) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	a := s.address
	dial := new(net.Dialer).DialContext
	if a.tls != nil {
		dial = (&tls.Dialer{Config: a.tls}).DialContext
	}
	socket, err := dial(ctx, "tcp", a.hostPort)
	if err != nil {
		return nil, a.explainDial(err)
	}
	readAhead := s.config.Memory.QueueReadAhead()
	l := &link{address: a, wire: newWire(socket, readAhead), messageSize: readAhead / 16, maxMessage: s.config.MaxRecord}
	keepOpen := context.AfterFunc(ctx, func() { _ = l.wire.Close() })
	defer keepOpen()
	l.conn, err = amqp.NewConn(ctx, l.wire, a.connOptions())
	if err != nil {
		_ = l.wire.Close()
		return nil, a.explainLogin(err)
	}
	if err := l.attach(ctx, from); err != nil {
		_ = l.conn.Close()
		return nil, a.explainAttach(err)
	}
	return l, nil
}

func (l *link) attach(ctx context.Context, from amqp.LinkFilter) error {
	session, err := l.conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	product, _ := l.conn.Properties()["product"].(string)
	if product == rabbitMQ {
		l.queue, err = l.lookUpQueue(ctx)
		if err != nil {
			return err
		}
	}
	if strings.HasSuffix(product, artemis) {
		l.queue.kind = artemis
	}
	options := &amqp.ReceiverOptions{
		// The link issues credit itself. The library would stop once that many messages are unsettled.
		Credit:                    -1,
		RequestedSenderSettleMode: amqp.SenderSettleModeUnsettled.Ptr(),
		// JMS brokers tell a queue from a topic by this.
		SourceCapabilities: []string{"queue"},
	}
	if l.queue.isStream() {
		// Settling a message does not remove it from a stream, so the broker need not wait for that.
		options.RequestedSenderSettleMode = amqp.SenderSettleModeSettled.Ptr()
		options.Filters = []amqp.LinkFilter{from}
	}
	l.receiver, err = session.NewReceiver(ctx, l.address.source(product), options)
	return err
}

func (a *address) connOptions() *amqp.ConnOptions {
	options := &amqp.ConnOptions{
		HostName: a.host, IdleTimeout: idleTimeout, WriteTimeout: idleTimeout, SASLType: amqp.SASLTypeAnonymous(),
		Properties: map[string]any{"product": "lakefeed", "connection_name": "lakefeed"},
	}
	if a.vhost != "" {
		options.HostName = "vhost:" + a.vhost
	}
	if a.user != "" {
		options.SASLType = amqp.SASLTypePlain(a.user, a.password)
	} else if a.tls != nil && len(a.tls.Certificates) > 0 {
		options.SASLType = amqp.SASLTypeExternal("")
	}
	return options
}

// next asks for messages, though for no more than wanted, and returns the next one, or nil if ctx is done first.
// Arriving then says that part of a message has come. After an error the link gives no more, and it has ended unless that is errTooLarge.
func (l *link) next(ctx context.Context, wanted int64) (m *amqp.Message, arriving bool, err error) {
	if err := l.issueCredit(wanted); err != nil {
		return nil, false, err
	}
	m, arriving, err = l.receive(ctx)
	// receive only bounds the memory. Whether a message passes must not depend on how it arrived.
	if m != nil && bodyBytes(m) > l.maxMessage {
		return nil, false, errTooLarge
	}
	if err == ctx.Err() { //nolint:errorlint // A broken connection's error may wrap a timeout of its own.
		return m, arriving, nil
	}
	return m, arriving, err
}

// nextOrEnd returns the next message, or nil if the broker has none to send after a wait.
func (l *link) nextOrEnd(ctx context.Context, wanted int64, wait time.Duration) (*amqp.Message, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	m, _, err := l.next(waiting, wanted)
	if m != nil || err != nil {
		return m, err
	}
	l.drain(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// This returns what came during the drain, or the link's end.
	lastLook, cancelLastLook := context.WithTimeout(ctx, linger)
	defer cancelLastLook()
	m, _, err = l.next(lastLook, 0)
	return m, err
}

// issueCredit lets the broker send as many messages as fill the wire's read-ahead, however many are unsettled.
// It waits until half of the credit is used, to save frames.
func (l *link) issueCredit(wanted int64) error {
	fitting := l.wire.readAhead / max(l.messageSize, 1)
	window := max(2, min(fitting, maxCredit))
	window = int(min(int64(window), wanted))
	if l.credit > window/2 || l.credit >= window {
		return nil
	}
	more := window - l.credit
	l.credit = window
	l.creditIssuedAt = time.Now()
	return l.receiver.IssueCredit(uint32(more))
}

// errTooLarge is the link's own refusal of a message. AMQP has a limit too, but that ends the link,
// so that the messages before could not be settled. The library also forgets it if the broker states none.
var errTooLarge = errors.New("a message is too large")

// receive waits for a message until ctx is done. Arriving says that part of one has come meanwhile.
func (l *link) receive(ctx context.Context) (m *amqp.Message, arriving bool, err error) {
	if m = l.receiver.Prefetched(); m == nil {
		m, arriving, err = l.awaitBytes(ctx)
	}
	if m != nil {
		l.partial = 0
	}
	return m, arriving, err
}

// awaitBytes lets the wire read as much as the next message may still take, and counts what has come.
func (l *link) awaitBytes(ctx context.Context) (m *amqp.Message, arriving bool, err error) {
	// The frames take a little more than their message does.
	room := l.maxMessage + l.maxMessage/8 - l.partial
	if room <= 0 {
		m, err = l.refuseUnlessWhole(ctx)
		return m, false, err
	}
	readBefore := l.wire.allow(room)
	m, err = l.receiver.Receive(ctx, nil)
	bytesRead := l.wire.allow(l.wire.readAhead)
	const heartbeatBytes = 64
	if bytesRead <= heartbeatBytes {
		return m, false, err
	}
	// What came before a message's first wait may have been earlier messages.
	if l.partial > 0 {
		l.partial += readBefore
	}
	l.partial += bytesRead
	return m, true, err
}

// refuseUnlessWhole returns errTooLarge, unless the bytes that have come turn out to hold a whole message after all.
func (l *link) refuseUnlessWhole(ctx context.Context) (*amqp.Message, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), quietTime)
	defer cancel()
	m, err := l.receiver.Receive(ctx, nil)
	if m != nil || ctx.Err() == nil {
		return m, err
	}
	return nil, errTooLarge
}

// took notes that a message of this size has used up one credit.
func (l *link) took(size int) {
	l.credit = max(l.credit-1, 0)
	l.messageSize = max(size, l.messageSize-l.messageSize/16)
}

// drain takes the credit back and waits for the queue's answer, which comes behind all that it had to send.
// That tells an empty queue from a busy broker. A broker need not answer, and a broken link shows in the next receive.
func (l *link) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	l.wire.allow(math.MaxInt)
	defer l.wire.allow(l.wire.readAhead)
	if err := l.receiver.DrainCredit(ctx, nil); err == nil {
		l.credit = 0
	}
}

// close waits for the broker to answer the detach, which it does after it has handled the settlements before it.
func (l *link) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	// The answer comes behind the messages that are on their way, so those must be read and dropped.
	// Behind one that is too large it cannot come. The broker has had the time of that refusal to handle the settlements.
	var blocked atomic.Bool
	go func() {
		var err error
		for err == nil {
			_, _, err = l.receive(ctx)
		}
		if errors.Is(err, errTooLarge) {
			blocked.Store(true)
			_ = l.wire.Close()
		}
	}()
	keepOpen := context.AfterFunc(ctx, func() { _ = l.wire.Close() })
	defer keepOpen()
	err := l.receiver.Close(ctx)
	_ = l.conn.Close() // Nothing depends on it.
	if blocked.Load() {
		return nil
	}
	return err
}
