package reduce

import (
	"bytes"

	"github.com/lakefeed/lakefeed/internal/warehouse/record"
)

// keyState is one key, while its events go by.
type keyState struct {
	id record.Identity
	// stored is where the table has a row with this key. For a row without one, it is as many copies as the chunk may take.
	stored []Match
	// copies is 1 if the key has a row now. For a row without a key, it counts the new copies.
	copies int
	row    Version
	// lineages holds that of each copy of a row without a key that the table had before, if it has any.
	lineages []byte
	// touched says that a change has come in this slice.
	touched bool
	lastTx  uint64
	// unsure says that the row is one of several that came in no known order.
	unsure bool

	// displaced is the row that was here when the last event brought another, or nil.
	displaced *displacement

	// surplus is how many more rows came than went before the key was named.
	surplus int
	// endsInTake says that the last of those changes took a row away, and hadLone that one was an A without its B.
	endsInTake, hadLone bool
}

type displacement struct {
	HeldRow
	// arrival is the new row's own values, before it took missing ones from the displaced row. A carry does not keep it.
	arrival Version
}

// keepAcrossChunks copies what the state borrows from the chunk that has ended.
func (k *keyState) keepAcrossChunks() {
	k.id = bytes.Clone(k.id)
	k.row.Values = bytes.Clone(k.row.Values)
	if k.displaced != nil {
		k.displaced.arrival.Values = bytes.Clone(k.displaced.arrival.Values)
		k.displaced.Values = bytes.Clone(k.displaced.Values)
	}
}

// count applies an event to a row that has no key. A delete of a row that the table never had takes nothing from a later insert.
func (w *walk) count(e event) {
	k := &w.key
	switch {
	case e.kind != take:
		k.copies++
		k.row.Values = e.values
		k.lineages = append(k.lineages, w.Layout.Lineage(e.values)...)
	case k.copies > 0:
		k.copies--
		k.lineages = k.lineages[:min(len(k.lineages), k.copies*record.LineageBytes)]
	case len(k.stored) > 0:
		w.table.Delete(k.stored[0].Place)
		k.stored = k.stored[1:]
	default:
		w.unmatched = true
	}
}

// applyToKey applies an event to a row that has a key.
func (s *Slice) applyToKey(k *keyState, e event) (err error) {
	if e.is(unordered) {
		k.unsure = k.unsure || k.copies > 0 && !s.Layout.SameValues(k.row.Values, e.values)
	} else if !e.is(partial) {
		k.unsure = false
	}
	switch e.kind {
	case keep:
		k.row = Version{Values: e.values}
		k.copies = 1
	case put:
		s.put(k, e)
	default:
		err = s.take(k, e)
	}
	if e.is(early) {
		k.tally(e)
	}
	if e.kind != keep {
		k.touched = true
		k.lastTx = e.tx
	}
	return err
}

// put replaces the key's row. In SET id = id + 1, row 1 arrives at key 2 before row 2 has left it, so a row that
// arrives at a key which is taken only displaces the older row. An insert may be such an arrival, with its D on another partition.
func (s *Slice) put(k *keyState, e event) {
	own := Version{Values: e.values, loan: e.loan}
	k.displaced = nil
	if k.copies > 0 && e.tx != 0 {
		if role := s.roleOfOlder(k, e); role != "" {
			k.displaced = &displacement{HeldRow{Tx: e.tx, Role: role, Version: k.row}, own}
		}
	}
	if e.is(partial) && e.loan == 0 && k.copies > 0 {
		own = k.row
		own.Values = s.Layout.Fill(e.values, k.row.Values)
	}
	k.row = own
	k.copies = 1
}

// roleOfOlder says what becomes of the row that a put finds at its key, or returns "" if that is simply replaced.
func (s *Slice) roleOfOlder(k *keyState, e event) Role {
	switch {
	case e.is(moved) && e.is(inserted):
		return Replaced
	case e.is(moved):
		return Displaced
	case !e.is(inserted), k.lastTx == e.tx, !k.touched && s.written[writeOf(e.tx, k.id)]:
		return ""
	case !k.touched && s.long[e.tx]:
		return Unsure
	}
	return Overwritten
}

// take removes the displaced row if the last event, in the same transaction, has left one. Otherwise it removes the key's row.
func (s *Slice) take(k *keyState, e event) error {
	displaced := k.displaced
	k.displaced = nil
	sameTx := displaced != nil && displaced.Tx == e.tx
	if !k.touched && !sameTx && k.copies > 0 && s.incomplete[e.tx] {
		return ErrReplay
	}
	takesOlder := sameTx && s.takesOlder(displaced.Role, e)
	var taken Version
	switch {
	case takesOlder && displaced.Role == Unsure:
		return ErrReplay
	case takesOlder:
		taken = displaced.Version
		if k.touched {
			k.row = displaced.arrival
		}
	case k.copies > 0:
		taken = k.row
		k.copies = 0
	}
	return s.loans.lend(e.loan, e.values, taken)
}

func (s *Slice) takesOlder(role Role, e event) bool {
	return role == Displaced || e.is(deleted) && (role == Replaced || s.transactions.deletesSeveral(e.tx))
}

func (k *keyState) tally(e event) {
	step := 1
	if e.kind == take {
		step = -1
	}
	if !e.is(replaced) {
		k.surplus += step
	}
	k.hadLone = k.hadLone || e.is(lone)
	k.endsInTake = e.kind == take
}

// wasShared reports whether one of several rows with this key was deleted before the key was named. Duplicates are often
// deleted so that a key can be made, and going by the key would delete the row that stayed too.
// An update that names no old row shows that the source had the key all along, so that a surplus is of rows sent twice.
func (k *keyState) wasShared() bool { return k.endsInTake && k.surplus > 0 && !k.hadLone }
