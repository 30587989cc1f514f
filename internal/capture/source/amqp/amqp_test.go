package amqp

import (
	"bytes"
	"maps"
	"math"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/go-amqp"
	"golang.org/x/text/encoding/charmap"

	"github.com/lakefeed/lakefeed/internal/base/fault"
)

func TestAddress(t *testing.T) {
	jms := map[string]string{"jms.destination": "DEV.Q", "jms.user": "ju", "jms.password": "jp"}
	for from, want := range map[string]string{
		"amqp://H/orders":                     "amqp://h:5672/orders ju jp /queues/orders orders",
		"amqps://u:p%40@h/queues/a%2Fb%20c":   "amqp://h:5671/a/b c u p@ /queues/a%2Fb%20c queues/a/b c",
		"amqp://u@[::1]:1//queues/q?vhost=vh": "amqp://[::1]:1/q?vhost=vh u jp /queues/q /queues/q",
		"amqp://h/":                           "amqp://h:5672/DEV.Q ju jp /queues/DEV.Q DEV.Q",
	} {
		a, err := parseAddress(from, jms)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join([]string{a.String(), a.user, a.password, a.source("RabbitMQ"), a.source("other")}, " "); got != want {
			t.Errorf("%s: got %s, want %s", from, got, want)
		}
	}
}

func TestWrongAddressesKeepThePasswordOut(t *testing.T) {
	for from, want := range map[string]string{
		"amqp://u:secret@h":                "names no queue",
		"amqp://u:secret%@h/q":             "not a valid",
		"amqp://u:1/secret@h/q":            "not a valid",
		"amqp://u:1?secret@h/q":            "not a valid",
		"amqp://u:1#secret@h/q":            "not a valid",
		"amqp://h/q?delivery-limit=none":   "not a number",
		"amqp:///q":                        "not a valid",
		"amqp://h/q?password=secret":       `unknown option "password"`,
		"amqp://u:secret@h/q?ca=a.pem":     "write amqps://",
		"amqps://u:secret@h/q?ca=amqp.go":  "holds no certificate",
		"amqps://u:secret@h/q?cert=absent": "no such file",
	} {
		if _, err := parseAddress(from, nil); err == nil || !strings.Contains(fault.Message(err), want) || strings.Contains(fault.Message(err), "secret") {
			t.Errorf("%s: got %v, want %s", from, err, want)
		}
	}
}

func TestProperties(t *testing.T) {
	when := time.UnixMilli(1772355600250)
	got := properties(&amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 7, DeliveryCount: 2},
		Properties: &amqp.MessageProperties{
			MessageID: amqp.UUID{15: 1}, CorrelationID: []byte{0xab}, To: new("to"), ReplyTo: new("back"), Subject: new("type"), UserID: []byte("me"),
			GroupID: new("g"), GroupSequence: new(uint32(3)), CreationTime: &when, AbsoluteExpiryTime: &when,
		},
		ApplicationProperties: map[string]any{"long": int64(math.MaxInt64), "double": 1e21, "float": float32(0.1), "yes": true, "when": when, "null": nil},
	})
	want := map[string]string{
		"JMSMessageID": "00000000-0000-0000-0000-000000000001", "JMSCorrelationID": "ab", "JMSDestination": "to", "JMSReplyTo": "back", "JMSType": "type",
		"JMSXUserID": "me", "JMSXGroupID": "g", "JMSXGroupSeq": "3", "JMSTimestamp": "1772355600250", "JMSExpiration": "1772355600250",
		"JMSPriority": "7", "JMSDeliveryMode": "PERSISTENT", "JMSRedelivered": "true", "JMSXDeliveryCount": "3",
		"long": "9223372036854775807", "double": "1000000000000000000000", "float": "0.1", "yes": "true", "when": "2026-03-01T09:00:00.25Z",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestABinaryFormatGetsItsOwnCharacterSet(t *testing.T) {
	config := Config{Encoding: charmap.CodePage037, Binary: true}
	for _, m := range []*amqp.Message{{Value: "A1"}, amqp.NewMessage([]byte{0xc1, 0xf1})} {
		if got, err := config.body(m); err != nil || !bytes.Equal(got, []byte{0xc1, 0xf1}) {
			t.Errorf("got %x, %v", got, err)
		}
	}
	if _, err := config.body(&amqp.Message{Value: "€"}); err == nil {
		t.Error("a character was replaced in silence")
	}
}

func TestSettlementCoversOnlyTheOffset(t *testing.T) {
	var u unsettled
	next, settled := int64(11), int64(10)
	for _, step := range []struct{ take, settle int64 }{{5, 10}, {0, 12}, {0, 12}, {600, 300}, {0, 615}, {3, 616}, {0, 618}} {
		for range step.take {
			// The format is no section, so a receipt keeps it.
			u.add(next, &amqp.Message{Format: uint32(next), Value: "body"})
			next++
		}
		for receipts := u.removeFirst(step.settle); len(receipts) > 0; receipts = u.removeFirst(step.settle) {
			for _, receipt := range receipts {
				settled++
				if int64(receipt.Format) != settled || receipt.Value != nil {
					t.Fatalf("%v: got %+v for offset %d", step, receipt, settled)
				}
			}
		}
		if settled != step.settle || int64(u.len()) != next-1-settled {
			t.Fatalf("%v: settled up to %d, and %d are left", step, settled, u.len())
		}
	}
}

func TestWireReadsAheadOnlySoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker, client := net.Pipe()
		const readAhead = 2 << 20
		w := newWire(client, readAhead)
		defer w.Close()
		go func() { _, _ = broker.Write(make([]byte, 3*readAhead)) }()
		go func() {
			for err := error(nil); err == nil; {
				_, err = w.Read(make([]byte, 1<<16))
			}
		}()
		for range 2 {
			synctest.Wait()
			if w.allow(readAhead) != readAhead {
				t.Error("it did not stop at the limit")
			}
		}
	})
}
