package sequence

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/change"
)

// ErrCannotTell stops a run whatever --on-error says. Going on would risk a lost row or a doubled one.
var ErrCannotTell = errors.New("seq cannot tell whether this is new")

// Verdict is what [Stream.Check] has found out about a change.
type Verdict struct {
	Duplicate bool
	// Identical is set on a duplicate whose record is known to have come before, byte for byte.
	Identical bool
	// Tentative says that the change may be the start of a resend. The caller holds it back until [Stream.MayResend] is false.
	Tentative bool
	// Retract is set on a duplicate. It counts the latest tentative changes that have turned out to be duplicates too.
	Retract int
}

// numbered is a change that has a seq, or shares one.
type numbered struct {
	seq        change.Seq
	txID, hash uint64
	// bytes is the size of its record, or 0 if it is not the record's first change.
	bytes int
	txInd change.TxInd
	// set is false for a change with no seq.
	set bool
	// inherited says that the seq is that of an earlier change of the transaction.
	inherited bool
	// sameRecord says that it is not the first change of its record.
	sameRecord bool
	// below and above compare its seq with the highest.
	below, above bool
	// rejected says that it is a bad record whose seq is above the highest.
	rejected bool
	// hasPart says that it is one of the changes at the highest seq, and duplicate that it came in a resend of them.
	hasPart, duplicate bool
}

// Check finds out whether a change, which may be a bad record, has been delivered. index is its place in its record.
// An error other than [ErrCannotTell] makes the change a bad record.
func (s *Stream) Check(c *change.Change, record *change.Record, index int) (Verdict, error) {
	if s.scope != nil {
		s.followScope()
	}
	n := &s.checked
	s.identify(n, c, record, index)
	if !n.set {
		return Verdict{}, s.checkUnnumbered(c)
	}
	if n.inherited && s.latest.rejected {
		s.raiseToRejected()
	}
	if s.otherScope != nil && !n.below {
		if err := s.checkScopes(n.seq); err != nil {
			return Verdict{}, err
		}
	}
	if err := s.compareWithHighest(n); err != nil {
		n.set = false
		return Verdict{}, err
	}
	switch {
	case n.above && s.resendsRejected(n):
		s.Reject()
		return Verdict{Duplicate: true, Identical: true}, nil
	case n.above && (c.Err != nil || n.continues(s.highest.txID)):
		// A bad record's seq is not to be trusted, so inside a transaction only Accept ends the changes at the highest.
		return Verdict{}, nil
	case n.above:
		return Verdict{}, s.leaveHighest()
	case n.below:
		return s.checkBelow(n, record)
	default:
		return s.checkAtHighest(n)
	}
}

// identify finds a change's seq. In some formats only a transaction's first change has one, and the others inherit it.
func (s *Stream) identify(n *numbered, c *change.Change, record *change.Record, index int) {
	*n = numbered{} // A literal with fields would be built aside and then copied, for every change.
	n.hash = record.Hash + uint64(index)
	n.txInd = c.TxInd
	n.sameRecord = index > 0
	n.set = true
	if !c.Seq.Present() && !s.latest.set {
		n.set = false
		return
	}
	if index == 0 {
		n.bytes = len(record.Data)
	}
	if c.TxID.Present() {
		n.txID = xxh3.Hash(c.TxID.Bytes())
	}
	switch {
	case c.Seq.Kind == change.Int:
		n.seq.Number = c.Seq.Int()
	case c.Seq.Kind == change.String:
		n.seq.Text = string(c.Seq.Bytes())
	case n.continues(s.latest.txID):
		n.seq = s.latest.seq
		n.below = s.latest.below
		n.inherited = true
	default:
		n.set = false
	}
}

// continues reports whether the change can belong to the transaction that has this id.
func (n *numbered) continues(txID uint64) bool {
	return n.txID == txID && (txID != 0 || n.txInd == change.Middle || n.txInd == change.End)
}

func (s *Stream) compareWithHighest(n *numbered) error {
	if n.below {
		return nil
	}
	if s.highest.count == 0 {
		n.above = true
		return nil
	}
	if len(n.seq.Text) != len(s.highest.seq.Text) {
		if err := makeComparable(&n.seq, &s.highest.seq); err != nil {
			return err
		}
	}
	order := compare(n.seq, s.highest.seq)
	n.above = order > 0 || order < 0 && s.queue == nil && s.highest.skips(n.seq)
	n.below = order < 0 && !n.above
	return nil
}

// checkUnnumbered takes a change without a seq as new. A bad record, such as a line of garbage, leaves all as it was.
func (s *Stream) checkUnnumbered(c *change.Change) error {
	if c.Err != nil {
		return nil
	}
	s.latest.set = false
	if s.queue != nil {
		s.queue.noteUnnumbered(s.Name, s.Resumes)
	}
	return s.leaveHighest()
}

func (s *Stream) checkBelow(n *numbered, record *change.Record) (Verdict, error) {
	// The producer has gone back, so changes that looked like the start of a resend may have been one that was cut short.
	if err := s.Decide(); err != nil {
		return Verdict{}, err
	}
	h := &s.highest
	h.behind = true
	h.behindTxID = n.txID
	h.resent = 0
	h.presumed = false
	duplicate := s.queue == nil || s.checkLate(n, record)
	s.latest = *n
	s.fresh = false
	return Verdict{Duplicate: duplicate}, nil
}

// Accept says that the change that was last checked is good, and will be delivered. It may fail with [ErrCannotTell].
func (s *Stream) Accept() error {
	n := &s.checked
	s.unreleased = s.unreleased || n.set
	if n.below {
		s.queue.recordLate()
	}
	if !n.above {
		return nil
	}
	if err := s.leaveHighest(); err != nil {
		return err
	}
	s.raiseTo(n)
	if s.queue != nil {
		s.queue.addInOrder(idOf(n.seq, 0))
	}
	return nil
}

func (s *Stream) raiseTo(n *numbered) {
	s.highest.raiseTo(n)
	s.repeats.reset()
	s.latest = *n
	s.latest.hasPart = true
	n.hasPart = true
	s.fresh = false
}

// raiseTo makes a change the first of a new highest seq. It runs for nearly every change, and so sets only what it must.
func (n *numbering) raiseTo(c *numbered) {
	spans := n.count > 0 && c.continues(n.txID)
	if n.skips(c.seq) {
		n.addRejected(change.Rejected{Seq: n.seq, Hash: n.first, Followed: true})
	}
	if n.count > 1 || n.behind || n.trusted != nil {
		*n = numbering{rejected: n.rejected}
	}
	n.spans = spans
	n.seq = c.seq
	n.count = 1
	n.txID = c.txID
	n.first = c.hash
	n.ended = c.endsTransaction()
	if len(n.rejected) > 0 {
		n.rejected = slices.DeleteFunc(slices.Clone(n.rejected), func(r change.Rejected) bool { return compare(r.Seq, c.seq) < 0 })
	}
}

func (n *numbered) beginsTransaction() bool {
	return n.txInd == change.Begin || n.txInd == change.Whole
}

func (n *numbered) endsTransaction() bool { return n.txInd == change.End || n.txInd == change.Whole }

// doubt returns the error for a change that may or may not be new, or nil if the user has accepted a gap.
func (s *Stream) doubt(cause, hint string) error {
	if s.tracker.acceptGap(s.Name, cause) {
		return nil
	}
	return fault.Hint(fmt.Errorf("%w: %s", ErrCannotTell, cause), hint)
}
