// Package reduce works out what a table's changes do to its rows: which stored rows go, and which new ones come.
// It knows no store and no file format. Its rules are those of the current-state view, in docs/querying.md.
//
//	slice, err := reduce.NewSlice(config, carry)
//	defer slice.Close()
//	err = slice.Add(change)          // in the order of delivery, until slice.EndsBefore(change)
//	carry, err = slice.Apply(table)
//
// Add turns each change into events at the keys that it touches, and sorts those by key. Apply then takes one key at a time,
// so it looks keys up in order, and the new rows come out sorted. The [Carry] holds all that a later change may need
// of earlier ones besides the table, so the result is the same wherever the changes are cut into slices.
//
//	slice.go         changes become events
//	event.go         their packed form
//	transactions.go  what is remembered of recent transactions
//	writes.go        the keys that they have written
//	apply.go         the walk over the sorted events
//	key.go           the rules for one key
//	loans.go         values that follow a row to another key
//	carry.go         what passes from one slice to the next
//	carry_upkeep.go  what becomes of that when files go, columns change or time passes
package reduce

import (
	"bytes"
	"errors"

	"github.com/lakefeed/lakefeed/internal/base/budget"
	"github.com/lakefeed/lakefeed/internal/base/sorter"
	"github.com/lakefeed/lakefeed/internal/warehouse/record"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// These errors mean that the rows cannot be worked out. They arise only with [Config.CheckKey].
var (
	ErrLacksKey  = errors.New("a change to it lacks its key")
	ErrSharedKey = errors.New("its rows shared a key before that was named, and it is not known which stayed")
)

// ErrUnordered means that rows of unknown order have met at one key.
var ErrUnordered = errors.New("rows of it share the new key")

// Config is what all slices of a table share.
type Config struct {
	Layout *record.Layout
	// Folder takes temporary files.
	Folder string
	Memory budget.Budget
	// CheckKey says that the writer could not check every change against the key, as when they came before it was named.
	CheckKey bool
	Lessons  Lessons
}

// Change is a row of the journal other than a T. Add keeps nothing of it.
type Change struct {
	Operation ps.Operation
	// Tx is a hash of DM_TXID, or 0 without one.
	Tx  uint64
	Row record.Row
	// Partial says that the source left values out.
	Partial bool
	// Early says that the change came before the key was named.
	Early bool
	// Unordered says that it is not known whether an insert came before or after the others that say so.
	Unordered bool
}

// Slice is some consecutive changes of one table.
type Slice struct {
	Config
	events       *sorter.Sorter
	transactions transactions
	loans        loans
	// displaced holds the carry's rows that a later change may still take away from their keys.
	// incomplete holds the transactions of which it lacks some.
	displaced  map[string]HeldRow
	incomplete map[uint64]bool
	// written holds the carry's writes, and long the transactions that have made more than it has.
	written map[write]bool
	long    map[uint64]bool
	// unmatched is as in [Carry].
	unmatched bool
	// takes numbers the events that take a row away.
	takes int
	// resumedBytes is what the carry has brought, which a new slice would bring again.
	resumedBytes int

	// before is the B row that waits for its A, if hasBefore is set.
	before    Change
	hasBefore bool
	early     bool
	// These are reused from change to change.
	key, oldKey record.Identity
	header      []byte
}

// NewSlice returns an empty slice that follows the one which left the carry.
func NewSlice(config Config, carry Carry) (*Slice, error) {
	s := &Slice{Config: config, events: sorter.New(config.Folder, config.Memory.Sorting()), loans: newLoans(config)}
	err := s.resume(carry)
	s.resumedBytes = s.knownBytes()
	return s, err
}

// Close frees the slice's temporary files.
func (s *Slice) Close() {
	s.events.Close()
	s.loans.values.Close()
}

// EndsBefore reports whether the slice is full, and should be applied before this change. It ends between two transactions,
// unless one is too large. The changes from before a key was named stay together, since they are checked together.
func (s *Slice) EndsBefore(c Change) bool {
	room := s.Memory.Transactions()
	if c.Tx != 0 && c.Tx == s.transactions.current {
		room *= 2
	}
	return (s.events.Full() || s.knownBytes()-s.resumedBytes > room) && !s.hasBefore && !s.early
}

func (s *Slice) knownBytes() int {
	return loanBytes*len(s.loans.rows) + deleterBytes*len(s.transactions.deletes)
}

// Keep adds a row that the table has already, from a file that is to be written again. Such rows come before all changes.
func (s *Slice) Keep(row record.Row) error {
	s.key = s.Layout.Identify(s.key, row)
	return s.emit(s.key, event{kind: keep, values: row})
}

// Add takes the next change.
func (s *Slice) Add(c Change) error {
	s.early = c.Early && s.CheckKey
	if c.Operation == ps.Before {
		c.Row = append(s.before.Row[:0], c.Row...)
		s.before = c
		s.hasBefore = true
		return nil
	}
	hasBefore := s.hasBefore
	s.hasBefore = false
	s.key = s.Layout.Identify(s.key, c.Row)
	s.oldKey = s.oldKey[:0]
	if hasBefore {
		s.oldKey = s.Layout.Identify(s.oldKey, s.before.Row)
	}
	if s.CheckKey && s.lacksKey(c, hasBefore) {
		return ErrLacksKey
	}
	tx := s.transactions.enter(c.Tx)
	if tx != nil && c.Operation != ps.Delete && isKey(s.key) {
		tx.writes++
		s.transactions.writes.add(writeOf(c.Tx, s.key))
	}
	switch c.Operation {
	case ps.Insert:
		return s.insert(c, tx)
	case ps.Delete:
		return s.delete(c, tx)
	default:
		return s.update(c, tx)
	}
}

func isKey(id record.Identity) bool { return len(id) > 0 && !id.Counted() }

// lacksKey reports whether an update or delete names its row neither by the key nor by all its values.
func (s *Slice) lacksKey(c Change, hasBefore bool) bool {
	if len(s.oldKey) > 0 && s.oldKey.Counted() && s.before.Partial {
		return true
	}
	isLoneAfter := c.Operation == ps.After && !hasBefore
	return c.Operation != ps.Insert && !isKey(s.key) && (c.Partial || isLoneAfter)
}

// insert takes an I. If a D is just before it in its transaction, the two may be Debezium's change of key.
func (s *Slice) insert(c Change, tx *transaction) error {
	e := event{kind: put, flags: inserted, tx: c.Tx, values: c.Row}
	if c.Partial {
		e.flags |= partial
	}
	if c.Unordered {
		e.flags |= unordered
	}
	if tx == nil || tx.deleted == nil || !isKey(s.key) {
		return s.emit(s.key, e)
	}
	before := tx.deleted
	tx.deleted = nil
	if before.key != string(s.key) {
		e.flags |= moved
	}
	if c.Partial && before.take == forgotten {
		return ErrReplay
	}
	if c.Partial {
		e.loan = s.loans.ask(before.take)
	}
	return s.emit(s.key, e)
}

func (s *Slice) delete(c Change, tx *transaction) error {
	e := event{kind: take, flags: deleted, tx: c.Tx}
	if tx != nil && isKey(s.key) {
		s.transactions.countDelete(c.Tx)
		s.takes++
		e.loan = s.takes
		e.values = c.Row
		tx.deleted = &lastDelete{key: string(s.key), take: s.takes}
	}
	return s.emit(s.key, e)
}

// update takes an A, and the B before it if there is one.
func (s *Slice) update(c Change, tx *transaction) error {
	e := event{kind: put, tx: c.Tx, values: c.Row}
	if c.Partial {
		e.flags |= partial
	}
	if tx != nil && (isKey(s.key) || isKey(s.oldKey)) {
		tx.deleted = nil
	}
	if isKey(s.key) && bytes.Equal(s.key, s.oldKey) {
		e.flags |= replaced
		if c.Partial {
			e.values = s.Layout.Fill(c.Row, s.before.Row)
		}
		return s.emit(s.key, e)
	}
	leaving := event{kind: take, tx: c.Tx}
	if len(s.oldKey) == 0 {
		e.flags |= lone
	}
	if isKey(s.key) && isKey(s.oldKey) {
		e.flags |= moved
	}
	if e.is(moved) && c.Partial {
		s.takes++
		leaving.loan = s.takes
		leaving.values = s.before.Row
		e.loan = s.loans.ask(s.takes)
	}
	if err := s.emit(s.oldKey, leaving); err != nil {
		return err
	}
	return s.emit(s.key, e)
}

// emit drops an event whose key was not sent. The writer has made the table stale for that.
func (s *Slice) emit(key record.Identity, e event) error {
	if len(key) == 0 {
		return nil
	}
	if s.early {
		e.flags |= early
	}
	s.header = e.appendHeader(s.header[:0])
	return s.events.Add(key, s.header, e.values)
}
