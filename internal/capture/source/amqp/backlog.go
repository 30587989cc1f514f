package amqp

import (
	"context"
	"math"
)

// unknownEnd stands for the end of a backlog that only a silence can show.
const unknownEnd = math.MaxInt64

// findBacklogEnd arranges to learn where the messages end that the queue holds now.
// Without that, a queue whose senders never pause would keep a refresh from ending. Only RabbitMQ tells it.
func (c *consumer) findBacklogEnd(ctx context.Context) error {
	queue := c.link.queue
	switch {
	case queue.isStream():
		// A stream does not tell its last offset, but the first message that comes after now does.
		tail, err := c.connect(ctx, nextMessage)
		if err != nil {
			return cannotConnect(err)
		}
		if err := tail.issueCredit(1); err != nil {
			_ = tail.close() // Its error is the same.
			return brokenLink{err}
		}
		tail.wire.allow(math.MaxInt) // The one message may be larger than the read-ahead.
		c.tail = tail
	case c.config.Follow && (queue.isClassic() || queue.isQuorum()):
		// A run that does not follow is meant to empty the queue, so it waits for a silence.
		c.backlogEnd = c.position.Offset + queue.ready
	}
	return nil
}

// pastBacklog reports whether a message has been taken that was sent after the Read began.
func (c *consumer) pastBacklog() bool {
	if c.tail != nil {
		if m := c.tail.receiver.Prefetched(); m != nil {
			c.backlogEnd = streamOffset(m)
			c.closeTail()
		}
	}
	return c.position.Offset > c.backlogEnd
}

func (c *consumer) closeTail() {
	if c.tail != nil {
		_ = c.tail.close() // It has nothing to settle.
		c.tail = nil
	}
}
