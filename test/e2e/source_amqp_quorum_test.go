package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/lakefeed/lakefeed/internal/testenv"
)

// pastDefaultLimit is more deliveries than a quorum queue allows by default.
const pastDefaultLimit = 23

// leavesThemAlone is in the error of a run that takes no message, to spare their deliveries.
const leavesThemAlone = "this run leaves them alone"

func (q *queueTest) hasNote() bool {
	notes, _ := filepath.Glob(filepath.Join(q.lake, "_lakefeed/notes/*")) // A bad pattern finds none.
	return len(notes) > 0
}

func quorumCheck(q *queueTest) {
	q.send(plainMessages(1, 5)...)
	for range pastDefaultLimit {
		q.wantLog(newProcess("check", "--from", q.broker.URL(q.name), "--to", q.lake).start(q).exits(q, 0), "no message is tried")
	}
	q.start().exits(q, 0)
	q.wantRows("id", idsFrom(1, 5)...)

	// Without a limit, a sample costs nothing.
	q.replace("quorum", map[string]int64{"x-delivery-limit": -1})
	q.lake = filepath.Join(q.TempDir(), "lake")
	queueSample(q)
}

// quorumBadRecord restarts on one bad record, in a refresh, where no run commits anything.
func quorumBadRecord(q *queueTest) {
	q.send(slices.Concat([]*amqp.Message{insertMessage(0, "bad")}, plainMessages(1, 5))...)
	for range 10 {
		q.start("--refresh", "all").exits(q, 3)
	}
	for range pastDefaultLimit - 10 {
		q.wantLog(q.start("--refresh", "all").exits(q, 1), "gone back to the queue 10 times", leavesThemAlone, "--on-error reject")
	}
	q.holds(6, 0)
	q.wantLog(q.start("--on-error", "reject").exits(q, 0), "1 record rejected")
	q.send(insertMessage(6, ""))
	q.start().exits(q, 0)
	q.wantRows("id", idsFrom(1, 6)...)
	q.holds(0, 0)
}

// quorumKills kills a follower again and again before its batch is due.
// From a quarter of the limit on, it commits without waiting for that.
func quorumKills(q *queueTest) {
	q.send(numberedMessages(1, 50)...)
	for kills := range pastDefaultLimit {
		p := q.start("--follow", "--batch-time", "1h")
		q.holds(0, 1)
		if kills >= 5 {
			q.awaitBatch(1)
			// Kills that always fall between the commit and the settling are a restart loop, which the note ends.
			testenv.WaitFor(q, "the messages to be settled", func() bool { return !q.hasNote() })
		}
		p.kill()
		testenv.WaitFor(q, "the consumer to be gone", func() bool {
			_, consumers := q.broker.Ready(q, q.name)
			return consumers == 0
		})
	}
	q.start().exits(q, 0)
	q.wantRows("id", idsFrom(1, 50)...)
	q.holds(0, 0)
}

// quorumKeepsOrder stops at a bad record after only some of the messages that had come back.
// The broker is slow to answer, which must not pass for an empty queue.
func quorumKeepsOrder(q *queueTest) {
	const count = 12_000
	q.send(slices.Concat([]*amqp.Message{insertMessage(0, "bad")}, plainMessages(1, count))...)
	_, release := q.broker.Hold(q, q.name, count+1)
	release()
	q.holds(count+1, 0)
	proxy := testenv.NewTCPProxy(q, q.broker.Address)
	proxy.Delay(250 * time.Millisecond)
	slowURL := strings.Replace(q.broker.URL(q.name), q.broker.Address, proxy.Address, 1)
	q.start("--from", slowURL, "--memory", "128MiB").exits(q, 3)
	q.holds(count+1, 0)
	q.start("--on-error", "reject").exits(q, 0)
	q.wantRows("id", idsFrom(1, count)...)
}

// quorumOpenTransaction runs again and again while a transaction waits for its end, with a limit that an argument sets.
func quorumOpenTransaction(q *queueTest) {
	q.replace("quorum", map[string]int64{"x-delivery-limit": 3})
	q.send(insertMessage(1, `"txind":"B",`))
	q.start().exits(q, 0)
	q.start().exits(q, 0)
	for range 3 {
		q.wantLog(q.start().exits(q, 1), leavesThemAlone)
	}
	q.send(insertMessage(2, `"txind":"E",`))
	q.start("--on-error", "reject").exits(q, 0)
	q.wantRows("id", "1", "2")

	q.replace("quorum", map[string]int64{"x-delivery-limit": 0})
	q.wantLog(q.start().exits(q, 1), "come back only 0 times", "move the messages")
}

// quorumLimitLifted uses up all deliveries, and then takes the next step that the error gives.
func quorumLimitLifted(q *queueTest) {
	q.send(insertMessage(1, `"txind":"B",`))
	for range 19 {
		_, release := q.broker.Hold(q, q.name, 1)
		release()
	}
	q.start("--on-error", "reject").exits(q, 0)
	p := q.start("--on-error", "reject").exits(q, 1)
	q.wantLog(p, "gone back to the queue 20 times", "delivery-limit=-1")
	_, command, _ := strings.Cut(p.stderr.String(), "rabbitmqctl set_policy ")
	quoted := strings.Split(command, "'")
	q.broker.Control(q, "set_policy", strings.TrimSpace(quoted[0]), quoted[1], quoted[3], "--apply-to", "quorum_queues")
	for range 2 {
		q.wantLog(q.start("--from", q.broker.URL(q.name)+"?delivery-limit=-1").exits(q, 0), "still open")
	}
	q.send(insertMessage(2, `"txind":"E",`))
	q.start("--from", q.broker.URL(q.name)+"?delivery-limit=-1").exits(q, 0)
	q.wantRows("id", "1", "2")
	if q.hasNote() {
		q.Error("the note has outlived its messages")
	}
}

// quorumTooLarge restarts on a message that ends the link before its count can be seen.
func quorumTooLarge(q *queueTest) {
	q.replace("quorum", map[string]int64{"x-delivery-limit": 4})
	q.send(insertMessage(1, `"x":"`+strings.Repeat("x", 5<<20)+`",`))
	for run := range 6 {
		want := "a message is larger than"
		if run >= 2 {
			want = leavesThemAlone
		}
		q.wantLog(q.start("--memory", "128MiB").exits(q, 1), want)
	}
	q.start("--on-error", "reject").exits(q, 0)
	q.wantRows("id", "1")
}
