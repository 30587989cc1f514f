package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/testenv"
)

// artemisTest is a queue of its own on Artemis, and a lake.
type artemisTest struct {
	queueTest
	artemis *testenv.Artemis
}

func (a *artemisTest) send(messages ...testenv.JMSMessage) { a.artemis.Send(a, a.name, messages...) }

func (a *artemisTest) start(args ...string) *process {
	return newProcess(append([]string{"run", "--from", a.artemis.URL(a.name), "--to", a.lake}, args...)...).start(a)
}

// holds waits until the queue has that many messages that are not settled, and no consumer.
func (a *artemisTest) holds(messages int) {
	a.Helper()
	testenv.WaitFor(a, fmt.Sprintf("%d messages", messages), func() bool {
		return a.artemis.Send(a, a.name) == testenv.QueueCounts{Held: messages}
	})
}

// jmsInserts returns text messages whose seq is their id.
func jmsInserts(first, last int) (messages []testenv.JMSMessage) {
	for _, m := range numberedMessages(first, last) {
		messages = append(messages, testenv.JMSMessage{Text: m.Value.(string)})
	}
	return messages
}

func TestArtemis(t *testing.T) {
	t.Parallel()
	artemis := testenv.StartArtemis(t)
	cases := map[string]func(*artemisTest){
		"properties": artemisProperties, "bodies": artemisBodies, "kills": artemisKills, "bad_record": artemisBadRecord,
		"too_large": artemisTooLarge(14 << 20), "just_too_large": artemisTooLarge(4 << 20),
	}
	done := make(chan bool)
	for name, run := range cases {
		go func() {
			done <- t.Run(name, func(t *testing.T) {
				run(&artemisTest{queueTest: queueTest{TB: t, name: name, lake: filepath.Join(t.TempDir(), "lake")}, artemis: artemis})
			})
		}()
	}
	for range cases {
		<-done
	}
}

func artemisProperties(a *artemisTest) {
	stock := func(id int64, body string) testenv.JMSMessage {
		return testenv.JMSMessage{Text: body, Type: "SHOP.STOCK", CorrelationID: "order-7",
			Strings: map[string]string{"clerk": "Müller"}, Longs: map[string]int64{"GG_ID": id}}
	}
	a.send(stock(9, "I|A-100|7\nI|A-200|8"), stock(10, "U|A-100|6"), stock(9, "I|A-100|7\nI|A-200|8"))
	properties := a.exampleProperties("jms.id=ogg", "delim.schemaandtable=$JMSType", "delim.txid=$JMSCorrelationID", "delim.txowner=$clerk")
	a.wantLog(a.start("--properties", properties).exits(a, 0), "2 duplicates skipped")
	const rest = "|order-7|Müller|true"
	a.wantRows("SKU, ON_HAND, DM_TXID, DM_USER, DM_TIMESTAMP BETWEEN now() - INTERVAL 1 HOUR AND now()", "A-100|7"+rest, "A-200|8"+rest, "A-100|6"+rest)
	a.holds(0)
}

// artemisBodies has bodies over 100 KiB too, which the broker keeps in files and sends in many frames.
func artemisBodies(a *artemisTest) {
	insert := func(id, padding int) string {
		return fmt.Sprintf(`{"table":"t","op":"I","seq":%d,"after":{"id":%[1]d,"name":"é%s"}}`, id, strings.Repeat("x", padding))
	}
	a.send(testenv.JMSMessage{Text: insert(1, 0)}, testenv.JMSMessage{Bytes: []byte(insert(2, 0))},
		testenv.JMSMessage{Text: insert(3, 300_000)}, testenv.JMSMessage{Bytes: []byte(insert(4, 300_000))}, testenv.JMSMessage{})
	a.wantLog(a.start("--on-error", "reject").exits(a, 0), "neither text nor bytes")
	a.wantRows("id, name[1], length(name)", "1|é|1", "2|é|1", "3|é|300001", "4|é|300001")
	a.holds(0)
}

// artemisAttempts is more than the 10 deliveries after which Artemis by default gives a message up.
const artemisAttempts = 12

// artemisKills kills a follower again and again before its batch is due. Artemis counts most of these kills, but not all.
func artemisKills(a *artemisTest) {
	a.send(jmsInserts(1, 25)...)
	p := a.start("--follow", "--batch-rows", "10")
	a.awaitBatch(2)
	for attempt := 1; !strings.Contains(p.stderr.String(), "towards its delivery limit"); attempt++ {
		p.kill()
		if attempt > artemisAttempts {
			a.Fatal("no run has noticed that the messages are at risk")
		}
		testenv.WaitFor(a, "the last consumer to go", func() bool { return a.artemis.Send(a, a.name).Consumers == 0 })
		p = a.start("--follow", "--batch-time", "1h", "--on-error", "reject")
		testenv.WaitFor(a, "the messages to be taken", func() bool {
			counts := a.artemis.Send(a, a.name)
			return counts.Taken == counts.Held
		})
		time.Sleep(time.Second)
	}
	testenv.WaitFor(a, "the messages at risk to be settled", func() bool { return a.artemis.Send(a, a.name).Held == 0 })
	p.kill()
	a.send(jmsInserts(26, 30)...)
	a.start("--on-error", "reject").exits(a, 0)
	a.wantRows("id", idsFrom(1, 30)...)
	a.holds(0)
}

func artemisBadRecord(a *artemisTest) {
	a.send(testenv.JMSMessage{Text: "{bad"})
	a.send(jmsInserts(1, 5)...)
	for range artemisAttempts {
		a.wantLog(a.start().exits(a, 3), "message 1:")
	}
	a.holds(6)
	a.start("--on-error", "reject").exits(a, 0)
	a.wantRows("id", idsFrom(1, 5)...)
	a.holds(0)
}

// artemisTooLarge has a message stop every run, as in a loop of restarts.
func artemisTooLarge(bytes int) func(*artemisTest) {
	return func(a *artemisTest) {
		a.send(jmsInserts(1, 1)...)
		// This one has no seq, and so must be settled by the run that stops.
		a.send(testenv.JMSMessage{Text: `{"table":"t","op":"I","after":{"id":2}}`})
		a.send(testenv.JMSMessage{Text: fmt.Sprintf(`{"table":"t","op":"I","seq":3,"after":{"id":3,"name":"%s"}}`, strings.Repeat("x", bytes))})
		a.send(jmsInserts(4, 5)...)
		a.wantLog(a.start("--memory", "128MiB").exits(a, 1), "a message is larger than the 4.0 MiB")
		for range artemisAttempts - 1 {
			a.start("--memory", "128MiB").exits(a, 1)
		}
		a.wantLog(a.start("--memory", "128MiB").exits(a, 1), leavesThemAlone, "that --memory allows")
		a.start("--on-error", "reject").exits(a, 0)
		a.wantRows("id", idsFrom(1, 5)...)
		a.holds(0)
	}
}
