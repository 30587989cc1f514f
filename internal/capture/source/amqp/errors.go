package amqp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/go-amqp"
	"github.com/dustin/go-humanize"

	"github.com/lakefeed/lakefeed/internal/base/fault"
)

// refusal is an error with which the broker has answered. Trying again is not likely to change it.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(hint, format string, args ...any) error {
	return refusal{fault.Hint(fmt.Errorf(format, args...), hint)}
}

// brokerError returns the error that the broker sent, or nil if err has another origin.
func brokerError(err error) *amqp.Error {
	said, _ := errors.AsType[*amqp.Error](err)
	return said
}

// cause puts an error on one line, without the library's dump of its fields.
func cause(err error) string {
	if said := brokerError(err); said != nil {
		first, _, _ := strings.Cut(said.Description, "\n")
		return strings.TrimSpace(fmt.Sprintf("%s (%s)", first, said.Condition))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in " + connectTime.String()
	}
	return err.Error()
}

func (a *address) explainDial(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return refuse("use the host name that is in the certificate; for a private authority, add ?ca=FILE to --from",
			"the broker at %s is not trusted: %w", a.hostPort, err)
	}
	hint := "check the host and port in --from, and that the broker is running"
	if a.tls != nil {
		hint += "; a port without TLS takes amqp://"
	}
	return fault.New(fmt.Sprintf("cannot reach the broker at %s: %s", a.hostPort, cause(err)), hint)
}

func (a *address) explainLogin(err error) error {
	// The library has no types for the outcomes of SASL.
	switch text := err.Error(); {
	case strings.Contains(text, "auth failed"), strings.Contains(text, "no supported auth mechanism"):
		who := "a login with no user"
		if a.user != "" {
			who = fmt.Sprintf("the login of user %q", a.user)
		}
		return refuse("give the right user and password in --from, as amqp://USER:PASSWORD@HOST/QUEUE, or as jms.user and jms.password",
			"the broker at %s refused %s", a.hostPort, who)
	case brokerError(err) != nil:
		return a.explainAttach(err)
	}
	return fault.New(fmt.Sprintf("the broker at %s did not open an AMQP 1.0 connection: %s", a.hostPort, cause(err)),
		"check that the port speaks AMQP 1.0 (RabbitMQ does from 4.0), whether it takes amqps:// or a client certificate, and that the user may use the vhost")
}

func (a *address) explainAttach(err error) error {
	switch said := brokerError(err); {
	case said == nil:
		return fault.New(fmt.Sprintf("%s: cannot attach to the queue: %s", a, cause(err)), "see the broker's log")
	case said.Condition == amqp.ErrCondNotFound:
		return refuse("create the queue, or correct the path of --from; a RabbitMQ virtual host goes in ?vhost=NAME",
			"the broker at %s has no queue %q", a.hostPort, a.queue())
	default:
		return refuse("check that the user may read this queue, and see the broker's log", "%s: the broker refused: %s", a, cause(err))
	}
}

// isDeletion reports whether a link has ended because its queue was deleted.
func isDeletion(err error) bool {
	said := brokerError(err)
	return said != nil && (said.Condition == amqp.ErrCondResourceDeleted || said.Condition == amqp.ErrCondNotFound)
}

// explainUnreadable returns the error that stops the run if a link cannot get past a message, and otherwise nil.
func (s *Source) explainUnreadable(err error) error {
	if errors.Is(err, errTooLarge) {
		limit := humanize.IBytes(uint64(s.config.MaxRecord))
		return fault.New(fmt.Sprintf("%s: a message is larger than the %s that --memory allows", s.address, limit),
			"raise --memory in proportion; the message is still in the queue")
	}
	// When the library cannot decode a message, it detaches the link with a text of its own.
	_, detached := errors.AsType[*amqp.LinkError](err)
	undecodable := detached && brokerError(err) == nil && err.Error() != new(amqp.LinkError).Error()
	if undecodable {
		place := s.position.Offset
		if !s.stream.Resumes {
			place++ // A queue's messages are counted from 1, and a stream's offsets from 0.
		}
		return fault.New(fmt.Sprintf("%s: a message cannot be read as AMQP: %s", s.stream.Locate(place), err),
			"move it out of the queue with the broker's tools")
	}
	return nil
}
