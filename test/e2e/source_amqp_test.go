package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/lakefeed/lakefeed/internal/capture/source"
	amqpsource "github.com/lakefeed/lakefeed/internal/capture/source/amqp"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/testenv"
)

// queueTest is a queue of its own, and a lake.
type queueTest struct {
	testing.TB
	broker           *testenv.Rabbit
	name, kind, lake string
}

func newQueueTest(t testing.TB, broker *testenv.Rabbit, kind string) *queueTest {
	q := &queueTest{TB: t, broker: broker, name: t.Name(), kind: kind, lake: filepath.Join(t.TempDir(), "lake")}
	broker.Declare(t, q.name, kind)
	return q
}

func (q *queueTest) send(messages ...*amqp.Message) { q.broker.Send(q, q.name, messages...) }

func (q *queueTest) start(args ...string) *process {
	return newProcess(append([]string{"run", "--from", q.broker.URL(q.name), "--to", q.lake}, args...)...).start(q)
}

// holds waits until the queue has that many messages that no consumer holds, and that many consumers.
func (q *queueTest) holds(messages, consumers int) {
	q.Helper()
	testenv.WaitFor(q, fmt.Sprintf("%d messages and %d consumers", messages, consumers), func() bool {
		m, c := q.broker.Ready(q, q.name)
		return m == messages && c == consumers
	})
}

func (q *queueTest) awaitBatch(n int) {
	q.Helper()
	testenv.WaitFor(q, "a batch", func() bool { return fileExists(fmt.Sprintf("%s/_manifests/%020d.json", q.lake, n)) })
}

// replace deletes the queue, and makes another of the same name.
func (q *queueTest) replace(kind string, limits map[string]int64) {
	q.Helper()
	q.broker.Delete(q, q.name)
	q.broker.DeclareWith(q, q.name, kind, limits)
}

// wantRows compares an expression over the rows of table t, in order of delivery.
func (q *queueTest) wantRows(expression string, want ...string) {
	q.Helper()
	got := testenv.DuckDB(q, fmt.Sprintf("SELECT %s FROM read_parquet('%s/*/*/*.parquet', union_by_name=true) ORDER BY DM_SEQUENCE", expression, q.lake))
	if want := strings.Join(want, "\n") + "\n"; got != want {
		q.Fatalf("got %d rows:\n%.2000s\nwant %d:\n%.2000s", strings.Count(got, "\n"), got, strings.Count(want, "\n"), want)
	}
}

func (q *queueTest) wantLog(p *process, parts ...string) {
	q.Helper()
	log := p.stderr.String() + p.stdout.String()
	for _, part := range parts {
		if !strings.Contains(log, part) {
			q.Errorf("no %q in:\n%s", part, log)
		}
	}
	if strings.Contains(log, testenv.SecretKey) {
		q.Errorf("the password is in:\n%s", log)
	}
}

func (p *process) terminate(t testing.TB) *process {
	t.Helper()
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	return p.exits(t, 0)
}

// insertMessage is a text message that inserts an id. The members go before its image.
func insertMessage(id int, members string) *amqp.Message {
	return &amqp.Message{Value: fmt.Sprintf(`{"op":"insert","table":"t",%s"after":{"id":%d}}`, members, id)}
}

func numberedMessages(first, last int) (messages []*amqp.Message) {
	for id := first; id <= last; id++ {
		messages = append(messages, insertMessage(id, fmt.Sprintf(`"seq":%d,`, id)))
	}
	return messages
}

// plainMessages have no seq, so a message that is delivered twice shows as two rows.
func plainMessages(first, last int) (messages []*amqp.Message) {
	for id := first; id <= last; id++ {
		messages = append(messages, insertMessage(id, ""))
	}
	return messages
}

func idsFrom(first, last int) (ids []string) {
	for id := first; id <= last; id++ {
		ids = append(ids, fmt.Sprint(id))
	}
	return ids
}

// TestQueue runs every case on one RabbitMQ. Most of their time is waiting, so they all run at once.
func TestQueue(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "duckdb")
	config, overTLS := queueTLS(t)
	broker := testenv.RabbitMQ(t, config...)
	runAll := func(cases map[string]func(*queueTest)) {
		done := make(chan bool)
		for name, run := range cases {
			kind := "classic"
			if lastWord := name[strings.LastIndex(name, " ")+1:]; lastWord == "quorum" || lastWord == "stream" {
				kind = lastWord
			}
			go func() { done <- t.Run(name, func(t *testing.T) { run(newQueueTest(t, broker, kind)) }) }()
		}
		for range cases {
			<-done
		}
	}
	runAll(map[string]func(*queueTest){
		"one batch": queueOneBatch, "one batch quorum": queueOneBatch, "kill": queueKill, "kill quorum": queueKill,
		"out of order": queueOutOfOrder, "open transaction": queueOpenTransaction, "bodies": queueBodies, "bad body": queueBadBody,
		"errors quorum": queueErrors, "refresh": queueRefresh, "properties": queueProperties,
		"after a silence": queueAfterSilence, "after a silence quorum": queueAfterSilence,
		"just too large": queueTooLarge(4 << 20), "far too large": queueTooLarge(14 << 20), "far too large quorum": queueTooLarge(14 << 20),
		"sample": queueSample, "docs": queueDocs,
		"activemq": queueJMSID("jms.id=activemq", "ID:host-41-1772355600250-1:1:1:1:9", "ID:host-41-1772355600250-1:1:1:1:10", true),
		"wmq":      queueJMSID("jms.id=wmq", []byte("AMQ QM1         \x00\x00\x00\x00\x00\x00\x00\x09"), []byte("AMQ QM1         \x00\x00\x00\x00\x00\x00\x00\x0a"), true),
		"ogg":      queueJMSID("jms.id=ogg", nil, nil, true),
		"header":   queueJMSID("jms.id=JMSMessageID", "ID:09", "ID:10", true),
		"time":     queueJMSID("jms.id=time", "ID:09", "ID:10", false),
		"*seqid":   queueJMSID("delim.seqid=*seqid", "ID:09", "ID:10", false),
	})
	runAll(map[string]func(*queueTest){
		"resume stream": streamResume, "kill stream": streamKill, "retention stream": streamRetention, "overtaken stream": streamOvertaken,
		"empty at first stream": streamEmptyAtFirst, "made anew stream": streamMadeAnew,
		"count with no offset": streamAfterCount, "count of all": streamAfterFullCount,
		"check quorum": quorumCheck, "bad record quorum": quorumBadRecord, "kills quorum": quorumKills, "order quorum": quorumKeepsOrder,
		"open transaction quorum": quorumOpenTransaction, "lifted quorum": quorumLimitLifted, "too large quorum": quorumTooLarge,
		"busy": queueNeverSilent, "busy quorum": queueNeverSilent, "busy stream": queueNeverSilent,
		"deleted": queueDeleted, "deleted quorum": queueDeleted, "deleted stream": queueDeleted, "replaced": queueReplaced,
	})
	runAll(map[string]func(*queueTest){"memory": queueMemory, "TLS": overTLS})
	queueRestart(t, broker)
}

func queueOneBatch(q *queueTest) {
	q.send(numberedMessages(1, 7000)...)
	p := q.start().exits(q, 0)
	q.wantLog(p, "7,000 rows", "1 batch")
	if strings.Contains(p.stderr.String(), "WARN") {
		q.Errorf("a warning:\n%s", &p.stderr)
	}
	q.wantRows("id", idsFrom(1, 7000)...)
	q.holds(0, 0)
}

func queueKill(q *queueTest) {
	q.send(numberedMessages(1, 250)...)
	p := q.start("--follow", "--batch-rows", "100")
	q.awaitBatch(2)
	q.holds(0, 1)
	p.kill()
	// The second batch may or may not have been settled. The messages after it have not.
	testenv.WaitFor(q, "messages to come back", func() bool {
		n, _ := q.broker.Ready(q, q.name)
		return n == 50 || n == 150
	})
	q.send(numberedMessages(190, 260)...)
	q.wantLog(q.start().exits(q, 0), "duplicates skipped")
	q.wantRows("id", idsFrom(1, 260)...)
	q.holds(0, 0)
}

func queueOutOfOrder(q *queueTest) {
	message := func(id int) *amqp.Message {
		return insertMessage(id, fmt.Sprintf(`"seq":"%04X-a","txind":"%c",`, id*7, "EBMM"[id%4]))
	}
	for id := 1; id <= 60; id++ {
		q.send(message(id))
	}
	_, release := q.broker.Hold(q, q.name, 50)
	q.start().exits(q, 0)
	release()
	q.holds(50, 0)
	q.send(message(55), message(61), message(62), message(63), message(64))
	q.wantLog(q.start().exits(q, 0), "below the highest", "1 duplicate skipped")
	q.wantRows("id", append(append(idsFrom(51, 60), idsFrom(1, 50)...), idsFrom(61, 64)...)...)
	q.holds(0, 0)
}

func queueOpenTransaction(q *queueTest) {
	q.send(insertMessage(1, `"txind":"W",`), insertMessage(2, `"txind":"B",`), insertMessage(3, `"txind":"M",`))
	q.wantLog(q.start("--batch-rows", "1").exits(q, 0), "at least once", "still open")
	q.wantRows("id", "1")
	q.holds(2, 0)
	q.send(insertMessage(4, `"txind":"E",`))
	q.wantLog(q.start("--batch-rows", "1").exits(q, 0), "3 rows", "1 batch")
	q.wantRows("id", idsFrom(1, 4)...)
	q.holds(0, 0)
}

func queueBodies(q *queueTest) {
	row := func(text string) string { return `{"op":"i","table":"t","after":{"s":"` + text + `"}}` }
	q.send(
		&amqp.Message{Value: row("text é")}, amqp.NewMessage([]byte(row("bytes \xe9"))), &amqp.Message{Value: []byte(row("value \xe9"))},
		&amqp.Message{Data: [][]byte{[]byte(row("parts")[:9]), []byte(row("parts")[9:])}}, amqp.NewMessage([]byte("\uFEFF"+row("marked é")+"\r\n")),
		amqp.NewMessage(nil), &amqp.Message{Value: row("one") + "\n" + row("message")},
	)
	// Each message with rows is a transaction, and so a batch.
	q.wantLog(q.start("--encoding", "windows-1252", "--batch-rows", "1").exits(q, 0), "7 rows", "6 batches")
	q.wantRows("s", "text é", "bytes é", "value é", "parts", "marked é", "one", "message")
	q.holds(0, 0)
}

func queueBadBody(q *queueTest) {
	q.send(insertMessage(1, ""), &amqp.Message{Value: map[string]any{"id": 2}}, insertMessage(3, ""))
	q.wantLog(q.start().exits(q, 3), "message 2: the message's body is neither text nor bytes")
	q.holds(2, 0)
	q.wantLog(q.start("--on-error", "reject").exits(q, 0), "1 record rejected")
	q.wantRows("id", "1", "3")
	q.holds(0, 0)
}

func queueErrors(q *queueTest) {
	good := q.broker.URL(q.name)
	for from, want := range map[string]string{
		"amqp://" + testenv.FreeAddress(q) + "/q":                 "cannot reach the broker at 127.0.0.1:",
		strings.Replace(good, testenv.SecretKey+"@", "wrong@", 1): `refused the login of user "lakefeed-test"`,
		"amqp://" + q.broker.Address + "/q":                       "refused a login with no user",
		q.broker.URL("absent"):                                    `has no queue "absent"`,
		good + "?vhost=absent":                                    "vhost",
		strings.Replace(good, "amqp:", "amqps:", 1):               "a port without TLS takes amqp://",
	} {
		p := newProcess("run", "--from", from, "--to", q.lake, "--follow").start(q).exits(q, 1)
		q.wantLog(p, want)
		if strings.Count(p.stderr.String(), "\n") != 2 || fileExists(q.lake) {
			q.Errorf("want a cause, a next step and no lake:\n%s", &p.stderr)
		}
	}
}

// queueDeleted deletes a queue under a follower, and then takes the next step that the error gives.
func queueDeleted(q *queueTest) {
	p := q.start("--follow", "--batch-rows", "1")
	q.send(insertMessage(1, ""))
	q.awaitBatch(1)
	q.broker.Delete(q, q.name)
	q.wantLog(p.exits(q, 1), "the queue has been deleted")
	q.broker.Declare(q, q.name, q.kind)
	q.send(insertMessage(2, ""))
	if q.kind == "stream" {
		q.wantLog(q.start().exits(q, 1), "made anew", source.WaysOn)
		q.start("--accept-gap", "anew").exits(q, 0)
	} else {
		q.start().exits(q, 0)
	}
	q.wantRows("id", "1", "2")
}

// queueReplaced makes a queue of the same name before the follower can notice that its own is gone.
func queueReplaced(q *queueTest) {
	p := q.start("--follow")
	q.send(insertMessage(1, ""))
	q.holds(0, 1)
	p.whilePaused(q, func() { q.replace("classic", nil) })
	q.wantLog(p.exits(q, 1), "the queue has been deleted")
	q.wantRows("id", "1")
}

// queueTooLarge has no seq, so the message before the large one comes once only if the run that stops has settled it.
func queueTooLarge(bytes int) func(*queueTest) {
	return func(q *queueTest) {
		q.send(insertMessage(1, ""), insertMessage(2, `"x":"`+strings.Repeat("x", bytes)+`",`))
		for range 2 {
			q.wantLog(q.start("--memory", "128MiB").exits(q, 1), "a message is larger than the", "that --memory allows")
		}
		q.start().exits(q, 0)
		q.wantRows("id", "1", "2")
	}
}

func queueRefresh(q *queueTest) {
	q.send(numberedMessages(1, 2)...)
	q.start().exits(q, 0)
	q.send(numberedMessages(1, 1)...)
	q.start("--refresh", "one").exits(q, 0)
	// The numbering begins again, with other rows. The very same message would be taken for a resend.
	q.send(insertMessage(3, `"seq":1,`), insertMessage(4, `"seq":2,`))
	q.start("--accept-gap", "two").exits(q, 0)
	q.wantRows("DM_OPERATION_TYPE, id", "I|1", "I|2", "T|NULL", "I|1", "I|3", "I|4")
	q.holds(0, 0)
}

// queueAfterSilence checks that credit flows again once the queue has been found empty, which commits the refresh.
func queueAfterSilence(q *queueTest) {
	q.send(numberedMessages(1, 1)...)
	p := q.start("--follow", "--refresh", "one", "--batch-rows", "3000")
	q.awaitBatch(1)
	q.send(numberedMessages(2, 3001)...)
	q.awaitBatch(2)
	p.terminate(q)
	q.wantRows("id", append([]string{"NULL"}, idsFrom(1, 3001)...)...)
	q.holds(0, 0)
}

// queueNeverSilent keeps sending until a refresh has been committed, which must hold the whole backlog.
func queueNeverSilent(q *queueTest) {
	const backlog = 3000
	q.send(plainMessages(1, backlog)...)
	p := q.start("--follow", "--refresh", "one")
	last := backlog
	testenv.WaitFor(q, "the refresh", func() bool {
		last++
		q.send(insertMessage(last, ""))
		return fileExists(fmt.Sprintf("%s/_manifests/%020d.json", q.lake, 1))
	})
	inRefresh := fmt.Sprintf("SELECT count(*) FROM '%s/*/*/%020d-*.parquet' WHERE id <= %d", q.lake, 1, backlog)
	if got := testenv.DuckDB(q, inRefresh); got != fmt.Sprintln(backlog) {
		q.Errorf("the refresh has %s rows of the backlog", got)
	}
	p.terminate(q)
	q.start().exits(q, 0)
	q.wantRows("id", append([]string{"NULL"}, idsFrom(1, last)...)...)
}

// countingSink counts records.
type countingSink int

func (*countingSink) NewChunk(change.Stream) *source.Chunk { return new(source.Chunk) }

func (s *countingSink) Send(commands ...source.Command) error {
	for _, command := range commands {
		if chunk, ok := command.(*source.Chunk); ok {
			*s += countingSink(len(chunk.Records))
		}
	}
	return nil
}

// queueSample reads as check does.
func queueSample(q *queueTest) {
	q.send(numberedMessages(1, 1200)...)
	queue, err := amqpsource.Open(q.Context(), amqpsource.Config{From: q.broker.URL(q.name), Sample: true, Follow: true, MaxRecord: 1 << 20})
	if err != nil {
		q.Fatal(err)
	}
	var read countingSink
	if err := errors.Join(queue.Read(q.Context(), source.Start{}, &read), queue.Close()); err != nil || read < 1000 {
		q.Fatalf("read %d messages: %v", read, err)
	}
	q.holds(1200, 0)
	q.wantLog(newProcess("check", "--from", q.broker.URL(q.name), "--to", q.lake).start(q).exits(q, 0), "main.t")
	q.holds(1200, 0)
	q.start().exits(q, 0)
	q.wantRows("id", idsFrom(1, 1200)...)
}

// queueRestart takes the broker away from runs that hold unsettled messages, and each an open transaction.
func queueRestart(t *testing.T, broker *testenv.Rabbit) {
	queue := func(name string) *queueTest {
		q := &queueTest{TB: t, broker: broker, name: name, lake: t.TempDir()}
		broker.Declare(t, name, "classic")
		return q
	}
	numbered, unnumbered, spilled := queue("numbered"), queue("unnumbered"), queue("spilled")
	numbered.send(append(numberedMessages(1, 150), insertMessage(151, `"seq":151,"txind":"B",`))...)
	unnumbered.send(insertMessage(1, `"txind":"B",`), insertMessage(2, `"txind":"M",`))
	// Over 1/32 of the memory, a transaction is written out before its end.
	large := []*amqp.Message{insertMessage(1, `"txind":"B",`)}
	for id := 2; id <= 50; id++ {
		large = append(large, &amqp.Message{Value: fmt.Sprintf(`{"op":"i","table":"t","txind":"M","after":{"id":%d,"s":"%s"}}`, id, strings.Repeat("x", 100<<10))})
	}
	spilled.send(large...)
	stream := &queueTest{TB: t, broker: broker, name: "stream", lake: t.TempDir()}
	broker.Declare(t, stream.name, "stream")
	stream.send(append(plainMessages(1, 100), insertMessage(101, `"txind":"B",`))...)
	streamRun := stream.start("--follow", "--batch-rows", "100", "--batch-time", "1h")
	stream.awaitBatch(1)
	runs := map[*queueTest]*process{}
	for _, q := range []*queueTest{numbered, unnumbered, spilled} {
		runs[q] = q.start("--follow", "--batch-rows", "100", "--batch-time", "1h", "--memory", "128MiB")
		q.holds(0, 1)
	}
	numbered.awaitBatch(1)
	broker.Stop(syscall.SIGTERM)
	broker.Start(t)

	// Each gets enough to fill a batch, whatever the lost connection has made it commit.
	numbered.send(append([]*amqp.Message{insertMessage(152, `"seq":152,"txind":"E",`)}, numberedMessages(153, 250)...)...)
	numbered.awaitBatch(3)
	unnumbered.send(append([]*amqp.Message{insertMessage(3, `"txind":"E",`)}, numberedMessages(4, 100)...)...)
	unnumbered.awaitBatch(1)
	spilled.send(insertMessage(51, `"txind":"E",`))
	spilled.awaitBatch(1)
	for q, last := range map[*queueTest]int{numbered: 250, unnumbered: 100, spilled: 51} {
		q.wantLog(runs[q].terminate(t), "reading was interrupted", "the connection to the broker broke", "connected again")
		q.wantRows("id", idsFrom(1, last)...)
		q.holds(0, 0)
	}
	stream.send(append([]*amqp.Message{insertMessage(102, `"txind":"E",`)}, plainMessages(103, 200)...)...)
	stream.awaitBatch(2)
	stream.wantLog(streamRun.terminate(t), "reading was interrupted", "connected again")
	stream.wantRows("id", idsFrom(1, 200)...)
}
