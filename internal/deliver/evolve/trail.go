package evolve

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// This file is for GoldenGate, which names all columns as the key of a table that has none.
//
// Going by that key would merge equal rows, and going by none would double the rows that are sent again. So the table gets
// no key, and its changes are told from resent ones by their position in the log. That is also right if the key is real.

// takesKeyAsNone reports whether the table is to have no key, though the change names one. A table that has rows keeps its key.
func (e *edit) takesKeyAsNone(ch *change.Change, target *change.Layout) bool {
	if !target.KeyMayBeRow || len(e.Key) > 0 && !e.empty {
		return false
	}
	hasTrail := len(e.status.Trails) > 0
	if ch.LogPosition != 0 {
		return hasTrail || e.hasOnlyKeyColumns(ch.Layout, target)
	}
	hasOtherColumns := max(len(ch.Before), len(ch.After)) > len(ch.Layout.Key)
	return hasTrail && !hasOtherColumns && e.hasOnlyKeyColumns(ch.Layout, target)
}

// hasOnlyKeyColumns reports whether the table has no more columns than the source's key and those that a mapping adds.
func (e *edit) hasOnlyKeyColumns(source, target *change.Layout) bool {
	added := max(0, len(target.Columns)-len(source.Columns))
	return len(source.Key) > 0 && len(e.Columns) <= len(source.Key)+added
}

// keyIsRow reports whether a plan's rows have to be looked at by followTrail.
func (e *edit) keyIsRow(source, target *change.Layout) bool {
	return target.KeyMayBeRow && (target.Keyless || e.hasOnlyKeyColumns(source, target))
}

// followTrail reports whether a change has been delivered before. It makes the table stale if that cannot be told.
func (t *target) followTrail(from *change.Stream, ch *change.Change, update *Update) (resent bool) {
	status := t.status
	if ch.LogPosition == 0 {
		t.checkUnplaced(ch, update)
		return false
	}
	if !t.route.Layout.Keyless {
		return false
	}
	next := table.Trail{Source: feedOf(from, ch.Layout).Source, Position: ch.LogPosition, SentAt: ch.SentAt, Hash: hashOf(ch)}
	if from.Partitioned {
		next.Partition = from.Name
	}
	var last table.Trail
	if i := slices.IndexFunc(status.Trails, next.Same); i >= 0 {
		last = status.Trails[i]
	}
	// A lower position with a later time is in a trail whose numbering has begun again.
	isEarlier := next.Position < last.Position && next.SentAt <= last.SentAt
	isLast := next.Position == last.Position && next.Hash == last.Hash
	switch {
	case isEarlier || isLast:
		if last.Skipping != isEarlier {
			last.Skipping = isEarlier
			status.record(update, table.Event{Kind: table.TrailMoved, Trail: &last})
		}
		return true
	case last.Skipping:
		status.makeStale(update, ps.StaleUnmatched, table.UnfinishedResend)
	case next.Position == last.Position:
		status.makeStale(update, ps.StaleUnmatched, "it has no key, and two of its changes have the same pos, so an equal row cannot be told from a resent one")
	}
	status.record(update, table.Event{Kind: table.TrailMoved, Trail: &next})
	return false
}

// checkUnplaced makes the table stale at an insert that has no position. A key of one column is taken to be real,
// and so is that of a table from log format 1.
func (t *target) checkUnplaced(ch *change.Change, update *Update) {
	keyIsRow := ch.Op == change.Insert && len(ch.After) == len(ch.Layout.Key)
	trusted := !t.route.Layout.Keyless && (len(ch.After) == 1 || t.status.inherited())
	if keyIsRow && !trusted {
		t.status.notice(update, &change.Staleness{
			Kind:   ps.StaleUnmatched,
			Reason: "all its columns are named as its key, as for a table that has none, and no pos tells an equal row from a resent one",
			Cure: "if that key is real, name it with `key:` in a mapping and run with --accept-stale NAME; " +
				"else add ${position[pos]} to the handler's metaColumnsTemplate, and " + table.RefreshCure(t.table.Name()),
		})
	}
}

// hashOf returns a hash of a change's operation and values, as the source wrote them.
func hashOf(ch *change.Change) uint64 {
	hash := uint64(ch.Op)
	for _, image := range [...][]change.Value{ch.Before, ch.After} {
		for _, v := range image {
			hash = xxh3.HashSeed(v.Bytes(), hash+uint64(v.Int())<<8+uint64(v.Kind))
		}
	}
	return hash
}
