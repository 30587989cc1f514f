package warehouse

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"strconv"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/lake"
	"github.com/lakefeed/lakefeed/internal/lake/reader"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	"github.com/lakefeed/lakefeed/internal/warehouse/dataset"
	"github.com/lakefeed/lakefeed/internal/warehouse/history"
	"github.com/lakefeed/lakefeed/internal/warehouse/iceberg"
	"github.com/lakefeed/lakefeed/internal/warehouse/record"
	"github.com/lakefeed/lakefeed/internal/warehouse/reduce"
)

// errLearnt means that a slice has added to the lessons, so an earlier one was wrong.
var errLearnt = errors.New("a transaction has gone on to change more keys")

// addSnapshot merges the changes. It begins again when it learns something that bears on the earlier ones.
func (t *tableRound) addSnapshot(ctx context.Context) error {
	s := t.table
	if s.history {
		t.layout = history.Layout(t.state.Tables[s.name], s.Layout)
		return t.trySnapshot(ctx)
	}
	t.layout = record.NewLayout(t.plan.target.Shape, t.plan.target.Schema)
	if !t.isTruncated() && s.Current().Totals().DataFiles > 0 {
		t.layout.Widen(s.Layout.LakeColumns())
	}
	t.lessons = reduce.Lessons{}
	for {
		err := t.trySnapshot(ctx)
		switch {
		case errors.Is(err, lake.ErrExpired) && t.replay && t.memory < t.Memory:
			return reduce.ErrReplay // With all the memory it may need none.
		case errors.Is(err, reduce.ErrReplay) && t.replay:
			return fault.Hint(err, "raise --memory, or "+table.RefreshCure(t.table.name))
		case errors.Is(err, reduce.ErrReplay), errors.Is(err, errLearnt):
			slog.Info("merging a table again from the lake, since a change bears on rows that are gone", "table", s.name)
			t.replay = true
		case !errors.Is(err, errWidened):
			return err
		}
	}
}

func (t *tableRound) isTruncated() bool { return t.plan.target.Shape.Truncated.Batch > t.table.batch }

// attempt is one try at a table's next snapshot.
type attempt struct {
	*tableRound
	draft *iceberg.Draft
	// files are those of the snapshot before.
	files iceberg.Files
	data  *dataset.Dataset
	carry reduce.Carry
	// carryHasExpired says that the carry has let go of old rows.
	carryHasExpired bool
}

func (t *tableRound) trySnapshot(ctx context.Context) (err error) {
	s := t.table
	a := &attempt{tableRound: t, draft: s.Draft()}
	a.draft.Upgrade(t.FormatVersion)
	migration := t.layout.Succeed(s.Layout)
	if s.InCatalog() && !s.Declared() {
		return t.declare(ctx)
	}
	if a.files, err = s.Files(ctx, s.Current()); err != nil {
		return err
	}
	a.data, err = dataset.Open(ctx, dataset.Config{
		Store: t.Warehouse.Store, Table: s.Table, Files: a.files, Draft: a.draft, Layout: packed(s.Layout, s.Lineage), Memory: t.memory,
		Cache:     filepath.Join(t.Cache, fmt.Sprintf("%.12x", sha256.Sum256([]byte(s.Location)))),
		FileBytes: t.Policy.TargetBytes, Wrote: func(rows int) { t.Stats.RowsWritten.Add(int64(rows)) },
	})
	if err != nil {
		return err
	}
	defer func() {
		a.data.Close()
		a.data.PruneCache(err == nil)
		a.draft.Abandon(ctx)
	}()
	if s.isCompacted() && a.data.Rows() != s.Rows {
		return fmt.Errorf("%w: it has %d rows where it had %d", errTampered, a.data.Rows(), s.Rows)
	}
	layout := packed(t.layout, a.draft.HasLineage())
	if s.history {
		err = t.appendHistory(ctx, a.data, layout, migration)
	} else {
		err = a.changeRows(ctx, layout, migration)
	}
	if err != nil {
		return err
	}
	return a.commitSnapshot(ctx)
}

// declare creates the table in its catalog before any file is written, since a catalog may refuse it or renumber its fields.
func (t *tableRound) declare(ctx context.Context) error {
	if _, err := t.replayStart(); err != nil && !t.table.history {
		return err
	}
	properties := t.properties(privateState{Format: format, Layout: t.layout}, 0, "", "it has not been merged yet")
	return cmp.Or(t.table.Declare(ctx, t.FormatVersion, dataset.Columns(t.layout), properties), errReload)
}

// replayStart returns the batch after which a replay begins, or an error if the lake has expired a later one.
func (t *tableRound) replayStart() (int64, error) {
	start := max(0, t.plan.target.Shape.Truncated.Batch-1)
	floors, err := t.floors()
	if floor := floors.Of(t.table.name); floor > start {
		err = fmt.Errorf("it must be merged from batch %d on, and the lake's history up to batch %d %w", start+1, floor, lake.ErrExpired)
	}
	return start, err
}

// packed returns the layout of a table's rows while they are merged.
func packed(layout *record.Layout, lineage bool) *record.Layout {
	if lineage {
		return layout.WithLineage()
	}
	return layout
}

func (a *attempt) changeRows(ctx context.Context, layout *record.Layout, migration record.Migration) error {
	rows := &tableRows{data: a.data, policy: a.Policy.Among(a.busy), erasedBefore: a.erasedBefore()}
	rows.config = reduce.Config{Layout: layout, Folder: a.data.Cache, Memory: a.memory, CheckKey: a.plan.target.Shape.KeyUnchecked, Lessons: a.lessons}
	defer rows.dropSlice()
	after, err := a.startRows(ctx, rows, migration)
	if err != nil {
		return err
	}
	j := journal{
		lake: reader.New(a.Warehouse.Lake, a.state, a.memory), layout: layout, widen: a.layout.Widen,
		shape: a.plan.target.Shape, short: a.state.Settings.ShortJournal(), read: func(rows int64) { a.Stats.RowsRead.Add(rows) },
	}
	known := len(a.lessons)
	if err := j.visit(ctx, a.plan.batches(ctx, a.reader, after), rows.apply); err != nil {
		return err
	}
	if len(a.lessons) > known {
		return errLearnt
	}
	err = rows.finish()
	a.carry = rows.carry
	return err
}

// startRows takes the table's rows to the round's layout, or empties it for a replay. It returns the batch that they are then of.
func (a *attempt) startRows(ctx context.Context, rows *tableRows, migration record.Migration) (after int64, err error) {
	s, shape := a.table, a.plan.target.Shape
	mustReplay := a.replay || a.isTruncated() || !s.exists()
	if !mustReplay {
		if rows.carry, err = a.readCarry(ctx); err != nil {
			return 0, err
		}
	}
	shouldReplay := migration == record.Replay || migration == record.Rewrite && rows.carry.Unmatched
	if !mustReplay && !shouldReplay {
		return s.batch, rows.migrate(migration)
	}
	start, err := a.replayStart()
	switch {
	case err == nil:
		a.replay = true
		return start, rows.restart()
	case mustReplay || !errors.Is(err, lake.ErrExpired):
		return 0, err
	case migration == record.Replay:
		return s.batch, rows.rekey(shape.KeySince.Batch > s.batch)
	}
	return s.batch, rows.migrate(migration)
}

func (a *attempt) commitSnapshot(ctx context.Context) error {
	s, p, draft := a.table, a.plan, a.draft
	state := privateState{Format: format, Layout: a.layout, Lineage: draft.HasLineage(), Described: p.target.Described, Rows: a.data.Rows()}
	change, err := a.data.Finish()
	if err != nil {
		return err
	}
	if s.exists() && p.target.Batch == s.batch {
		isSame := len(change.Added) == 0 && len(change.Removed) == 0 && state.Lineage == s.Lineage
		if isSame && !a.carryHasExpired && !s.isCompacted() {
			return errNoUpkeep
		}
		change.KeepsRows = state.Rows == s.Rows
	}
	digest, err := a.identity.digest(ctx, p.target.Batch)
	if err != nil {
		return err
	}
	if state.Carry, err = a.writeCarry(ctx); err != nil {
		return err
	}
	change.Summary = a.whereabouts(p.target.Batch, digest)
	change.Summary[firstBatchKey] = strconv.FormatInt(p.firstBatch(s.batch), 10)
	snapshot, err := draft.AddSnapshot(ctx, a.files, change)
	if err != nil {
		return err
	}
	state.Sequence = snapshot.SequenceNumber
	delete(draft.Properties, staleProperty)
	maps.Copy(draft.Properties, a.properties(state, p.target.Batch, digest, p.stale))
	if err := a.commit(ctx, draft, a.Keep); err != nil {
		return err
	}
	s.privateState = state
	s.batch = p.target.Batch
	a.Stats.addSnapshot(s.String(), change.Added)
	return nil
}

// whereabouts says how far in which lake a snapshot is.
func (t *tableRound) whereabouts(batch int64, digest string) map[string]string {
	return map[string]string{lakeProperty: t.state.ID, batchProperty: strconv.FormatInt(batch, 10), manifestProperty: digest}
}

// properties returns those of lakefeed's properties that have a value.
func (t *tableRound) properties(state privateState, batch int64, digest, stale string) map[string]string {
	encoded, _ := json.Marshal(state) // It cannot fail.
	properties := t.whereabouts(batch, digest)
	properties[tableProperty] = t.table.name
	properties[stateProperty] = string(encoded)
	properties[staleProperty] = stale
	if t.table.history {
		properties[historyProperty] = "true"
	}
	maps.DeleteFunc(properties, func(_, value string) bool { return value == "" })
	return properties
}
