package jsonscan

import (
	"fmt"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/change"
)

// MaxRecordItems is how many objects one record may hold. A change takes some hundred bytes however short its text is.
const MaxRecordItems = 100_000

// ErrTooManyItems is the error past MaxRecordItems.
var ErrTooManyItems = fault.New(fmt.Sprintf("the record holds more than the limit of %d objects", MaxRecordItems),
	"put each change on a line, or in a message, of its own")

// ReadRecord starts on a record, and calls readItem for each of its items. A record is one JSON value, an array of
// them, or several with or without commas between. readItem reads one value, and appends its changes to out.
// A record with too many items gives one bad change, and none of its others.
func (s *Scanner) ReadRecord(record []byte, out *change.List, readItem func(out *change.List)) {
	first := len(out.Changes)
	s.Reset(record, &out.Arena)
	inArray := s.consumeByte('[')
	for items := 0; !s.AtEnd(); items++ {
		if inArray && s.consumeByte(']') {
			s.refuseTextAfterArray(out)
			return
		}
		if items == MaxRecordItems {
			out.Changes = out.Changes[:first]
			out.Add().Err = ErrTooManyItems
			return
		}
		readItem(out)
		if len(out.Changes) > first+1 {
			dropRepeatedError(out)
		}
		s.consumeByte(',')
	}
	if inArray && s.err == nil {
		s.expected("',' or ']'")
		out.Add().Err = fault.Hint(s.err, "correct the record, which seems to have been cut short")
	}
}

// refuseTextAfterArray keeps what follows a record's array from being passed over in silence.
func (s *Scanner) refuseTextAfterArray(out *change.List) {
	s.End()
	if s.err != nil {
		out.Add().Err = fault.Hint(s.err, "put each array in a record of its own")
	}
}

// dropRepeatedError drops a record's latest change if it is bad, follows a bad one, and neither has a place in a
// transaction. The first of them already stops the run or rejects the record, and a run of {} then costs no memory.
func dropRepeatedError(out *change.List) {
	last := len(out.Changes) - 1
	if isBareError(&out.Changes[last]) && isBareError(&out.Changes[last-1]) {
		out.Changes = out.Changes[:last]
	}
}

func isBareError(c *change.Change) bool {
	return c.Err != nil && !c.TxID.Present() && !c.Seq.Present() && c.TxInd == change.NoTxInd
}
