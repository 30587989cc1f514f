package amqp

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
	"golang.org/x/text/transform"

	"github.com/lakefeed/lakefeed/internal/base/charset"
	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/change"
)

var errBody = fault.New("the message's body is neither text nor bytes", "send a TextMessage or a BytesMessage, not a map, stream or object")

// body returns a message's body as the format expects it. With an error it returns what to keep in the rejects.
func (c *Config) body(m *amqp.Message) ([]byte, error) {
	switch value := m.Value.(type) {
	case string:
		if c.Binary {
			// A binary format counts bytes in the character set of --encoding.
			data, err := c.Encoding.NewEncoder().Bytes([]byte(value))
			if err != nil {
				return []byte(value), fault.New("the message's text has a character that --encoding lacks", "send it as bytes, or name another --encoding")
			}
			return data, nil
		}
		return []byte(strings.TrimPrefix(value, "\uFEFF")), nil
	case []byte:
		return c.transcode(value)
	case nil:
		if len(m.Data) == 1 {
			return c.transcode(m.Data[0])
		}
		if m.Sequence == nil {
			return c.transcode(bytes.Join(m.Data, nil))
		}
	}
	whole, err := m.MarshalBinary()
	if err != nil {
		whole = fmt.Append(nil, m.Value, m.Sequence)
	}
	return whole, errBody
}

// bodyBytes returns the size of a message's body, as it was sent.
func bodyBytes(m *amqp.Message) (size int) {
	switch value := m.Value.(type) {
	case string:
		return len(value)
	case []byte:
		return len(value)
	}
	if m.Value != nil || m.Sequence != nil {
		whole, _ := m.MarshalBinary() // It is a bad record in any case.
		return len(whole)
	}
	for _, part := range m.Data {
		size += len(part)
	}
	return size
}

// transcode turns a bytes body into UTF-8, unless the format is binary.
func (c *Config) transcode(data []byte) ([]byte, error) {
	if c.Binary {
		return data, nil
	}
	text, _, err := transform.Bytes(charset.Decoder(c.Encoding), data)
	if err != nil {
		return data, fault.Hint(fmt.Errorf("the message's body is not text: %w", err), "name its character set with --encoding")
	}
	charset.Spoil(c.Encoding, text)
	return text, nil
}

// properties returns the application's properties, and the AMQP fields under the names that JMS has for them.
func properties(m *amqp.Message) map[string]string {
	all := make(map[string]string, len(m.ApplicationProperties)+8)
	header := m.Header
	if header == nil {
		header = &amqp.MessageHeader{Priority: 4}
	}
	all["JMSPriority"] = strconv.Itoa(int(header.Priority))
	all["JMSRedelivered"] = strconv.FormatBool(header.DeliveryCount > 0)
	all["JMSXDeliveryCount"] = strconv.Itoa(int(header.DeliveryCount) + 1)
	all["JMSDeliveryMode"] = "NON_PERSISTENT"
	if header.Durable {
		all["JMSDeliveryMode"] = "PERSISTENT"
	}
	set := func(name string, value any) {
		if value != nil {
			all[name] = formatValue(value)
		}
	}
	if p := m.Properties; p != nil {
		set("JMSMessageID", p.MessageID)
		set("JMSCorrelationID", p.CorrelationID)
		set("JMSDestination", optional(p.To))
		set("JMSReplyTo", optional(p.ReplyTo))
		set("JMSType", optional(p.Subject))
		set("JMSXGroupID", optional(p.GroupID))
		set("JMSXGroupSeq", optional(p.GroupSequence))
		if p.CreationTime != nil {
			set("JMSTimestamp", p.CreationTime.UnixMilli())
		}
		if p.AbsoluteExpiryTime != nil {
			set("JMSExpiration", p.AbsoluteExpiryTime.UnixMilli())
		}
		if len(p.UserID) > 0 {
			set("JMSXUserID", string(p.UserID))
		}
	}
	for name, value := range m.ApplicationProperties {
		set(name, value)
	}
	return all
}

// optional returns the value of a field that a message may lack, or nil.
func optional[T string | uint32](field *T) any {
	if field == nil {
		return nil
	}
	return *field
}

// formatValue writes a value of any of AMQP's simple types.
func formatValue(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case []byte:
		return hex.EncodeToString(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case float32:
		return strconv.FormatFloat(float64(v), 'f', -1, 32)
	}
	return fmt.Sprint(value)
}

// counters are the numbers at the end of an ActiveMQ id, such as ID:host-40123-1767225600000-1:1:1:1:9.
var counters = regexp.MustCompile(`[-:]\d+\b`)

// padCounter gives a counter, which begins with its separator, the width of a Java long. Ids then sort as text.
func padCounter(counter string) string {
	const width = 19
	separator := counter[:1]
	digits := counter[1:]
	return separator + strings.Repeat("0", max(0, width-len(digits))) + digits
}

// setJMSID adds $jmsid, where it is made from the message's id. The formats find a header that jms.id names themselves.
func (s *Source) setJMSID(message *change.Message) {
	id, sent := message.Properties["JMSMessageID"]
	switch strings.ToLower(s.config.JMS["jms.id"]) {
	case "":
	case "time":
		id = strconv.FormatInt(s.started.UnixMicro()+s.position.Offset, 10)
		sent = true
	case "wmq":
		id = strings.ToLower(strings.TrimPrefix(strings.TrimPrefix(id, "ID:"), "AMQP_BINARY:"))
	case "activemq":
		id = counters.ReplaceAllStringFunc(id, padCounter)
	default:
		return
	}
	if sent {
		message.Properties["jmsid"] = id
	}
}
