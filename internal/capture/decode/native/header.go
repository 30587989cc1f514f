package native

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/change/convert"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// memberInAnyCase returns the number of a member such as "TxId", or -1. It would otherwise be passed over in silence.
func memberInAnyCase(name []byte) int {
	return slices.IndexFunc(memberNames, func(known string) bool { return bytes.EqualFold(name, []byte(known)) })
}

// header sets the members that describe the change and are no part of a row. It reads on after an error.
func (d *decoder) header(c *change.Change) error {
	d.headerErr = nil
	c.TxID = d.text(memberTxID)
	c.User = d.text(memberUser)
	c.Time = d.commitTime()
	if seq := &d.envelope[memberSeq]; seq.Kind == change.String && len(seq.Bytes()) > 0 {
		c.Seq = *seq
	} else {
		c.Seq = d.converted(memberSeq, ps.Int64)
	}
	var err error
	c.TxInd, err = parseTxInd(d.envelope[memberTxInd])
	if d.headerErr != nil {
		return d.headerErr
	}
	return err
}

// headerHints holds the next step for a member whose value cannot be read.
var headerHints = [memberCount]string{
	memberTxID: "write it as a string or a number",
	memberUser: "write it as a string",
	memberTS:   "write it as 2026-03-01T09:00:00Z, or leave it out to take the time of reading",
	memberSeq:  "write it as an integer of 64 bits, or as a string of fixed width",
}

// text returns a member of the header as a string.
func (d *decoder) text(member int) change.Value {
	if v := &d.envelope[member]; v.Kind == change.String && convert.ValidText(v.Bytes()) {
		return *v
	}
	return d.converted(member, ps.String)
}

func (d *decoder) commitTime() change.Value {
	sent := &d.envelope[memberTS]
	if sent.Kind != change.String {
		return d.converted(memberTS, ps.TimestampTZ)
	}
	if !d.lastTime.Present() || string(sent.Bytes()) != string(d.lastTimeText) {
		d.lastTime = d.converted(memberTS, ps.TimestampTZ)
		d.lastTimeText = append(d.lastTimeText[:0], sent.Bytes()...)
	}
	return d.lastTime
}

// converted returns a member of the header as its type. It is Null if it is absent, or if it is bad and has been refused.
func (d *decoder) converted(member int, kind ps.Kind) change.Value {
	sent := &d.envelope[member]
	if sent.Kind == change.Null {
		return change.Value{}
	}
	if sent.Kind == change.JSON {
		return d.refuse(fmt.Sprintf("%q is an object or array", memberNames[member]), headerHints[member])
	}
	v, err := convert.To(ps.Type{Kind: kind}, *sent, d.arena)
	if err == nil {
		return v
	}
	hint := headerHints[member]
	if kind == ps.String {
		hint = fault.HintOf(err)
	}
	return d.refuse(fmt.Sprintf("%q: %v", memberNames[member], err), hint)
}

// refuse keeps the header's first error.
func (d *decoder) refuse(cause, hint string) change.Value {
	d.headerErr = cmp.Or(d.headerErr, fault.New(cause, hint))
	return change.Value{}
}

var (
	opWords    = []string{change.Insert: "insert", change.Update: "update", change.Delete: "delete", change.Truncate: "truncate", change.Declare: "schema"}
	txIndWords = []string{change.Begin: "begin", change.Middle: "middle", change.End: "end", change.Whole: "whole"}
)

// wordIndex returns the index of the word that v spells in full or by its first letter, in any case, or 0.
func wordIndex(v change.Value, words []string) int {
	text := v.Bytes()
	for i, w := range words {
		// The first letters differ, and comparing them spares most calls.
		if len(text) > 0 && w != "" && text[0] == w[0] && string(text) == w {
			return i
		}
	}
	lower := strings.ToLower(strings.TrimSpace(string(text)))
	return max(0, slices.IndexFunc(words, func(w string) bool { return w == lower || w != "" && w[:1] == lower }))
}

func parseOp(v change.Value) (change.Op, error) {
	if op := wordIndex(v, opWords); op > 0 {
		return change.Op(op), nil
	}
	if v.Kind != change.String {
		return 0, fault.New(`the record has no "op" that is a string`, `add "op":"insert", "update", "delete" or "truncate"`+otherFormat)
	}
	return 0, fault.New(fmt.Sprintf(`unknown "op" %q`, fault.Excerpt(v.Bytes())), "use insert, update, delete, truncate or schema"+otherFormat)
}

func parseTxInd(v change.Value) (change.TxInd, error) {
	if v.Kind == change.Null {
		return change.NoTxInd, nil
	}
	if indicator := wordIndex(v, txIndWords); indicator > 0 {
		return change.TxInd(indicator), nil
	}
	return 0, fault.New(fmt.Sprintf(`unknown "txind" %q`, fault.Excerpt(v.Bytes())), "use B, M, E or W, for begin, middle, end or whole")
}
