package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"time"

	"github.com/lakefeed/lakefeed/internal/base/budget"
	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/lake"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	"github.com/lakefeed/lakefeed/internal/warehouse/iceberg"
	"github.com/lakefeed/lakefeed/internal/warehouse/record"
	"github.com/lakefeed/lakefeed/internal/warehouse/reduce"
)

// tableRound is one attempt to bring one table to its plan's target.
type tableRound struct {
	*round
	plan   *plan
	memory budget.Budget
	table  *stored

	layout *record.Layout
	// replay says that the table is merged again from its last truncate.
	replay  bool
	lessons reduce.Lessons
}

// mergeTable carries a plan out. If another merger commits first, it begins again from what that one has left.
func (r *round) mergeTable(ctx context.Context, p *plan, memory budget.Budget) (err error) {
	defer func() {
		// A delivery may share this process, and must go on whatever a table's files hold.
		if cause := recover(); cause != nil {
			err = fault.New(fmt.Sprintf("lakefeed has a fault: %v\n%s", cause, debug.Stack()), "please report it, and "+r.Warehouse.remakeCure(p.table.folder))
		}
	}()
	// Merging again would only add to the files that are kept for a commit which may still land.
	if unconfirmed, found := errors.AsType[iceberg.Unconfirmed](p.table.failure); found {
		if err := unconfirmed.AskAgain(ctx); errors.As(err, &unconfirmed) {
			return err
		}
	}
	for tries := 1; ; tries++ {
		s, err := r.Warehouse.open(ctx, r.identity, p.table.tableID, p.table.folder)
		if err != nil {
			return err
		}
		p.table.track(s)
		err = (&tableRound{round: r, plan: p, memory: memory, table: s}).run(ctx)
		hasMoved := errors.Is(err, iceberg.ErrConflict) || errors.Is(err, errReload) || err != nil && s.Overtaken(ctx)
		if hasMoved && tries < mostTries {
			continue
		}
		p.table.track(s)
		return r.Warehouse.explain(err, s.Folder)
	}
}

// mostTries bounds the attempts at one table in one round, since a catalog may report a conflict for ever.
const mostTries = 20

// errReload means that a catalog has created the table or taken it over, and must be asked for it.
var errReload = errors.New("the catalog does not keep the table that it has been given")

func (t *tableRound) run(ctx context.Context) (err error) {
	p, s := t.plan, t.table
	if s.tampered != nil {
		return t.stopAt(ctx, s.tampered)
	}
	if t.Warehouse.Catalog != nil && !s.InCatalog() {
		return cmp.Or(s.Register(ctx, t.Warehouse.Catalog), errReload)
	}
	oldest := s.Oldest().ID
	switch {
	case p.hasShape() && (!s.exists() || p.hasNews(s.batch)):
		err = t.addSnapshot(ctx)
	case !s.exists():
		return nil
	default:
		err = t.keepUp(ctx)
	}
	switch {
	case errors.Is(err, reduce.ErrLacksKey), errors.Is(err, reduce.ErrSharedKey):
		return t.stopBeforeKey(ctx, err)
	case errors.Is(err, errTampered):
		return t.stopAt(ctx, t.Warehouse.explain(err, s.Folder))
	case errors.Is(err, reduce.ErrUnordered):
		return t.stopAt(ctx, fault.New(err.Error()+", and the batches that tell which is the latest have expired", t.expiredCure()))
	case errors.Is(err, lake.ErrExpired):
		return t.stopAt(ctx, fault.New(err.Error(), t.expiredCure()))
	}
	hasExpired := s.Oldest().ID != oldest
	if err != nil || !hasExpired && !t.sweepIsDue(p.table) {
		return err
	}
	p.table.sweptAt = time.Now()
	if t.Retain > 0 && s.KeepsGarbage() {
		slog.Warn("deleted rows stay in old files, since the table has gc.enabled=false", "table", s.String())
	}
	return s.Sweep(ctx, s.carryKey())
}

func (t *tableRound) expiredCure() string {
	if t.table.history {
		return t.Warehouse.remakeCure(t.table.Folder)
	}
	cure := table.RefreshCure(t.table.name)
	if !t.table.exists() {
		return "use the --warehouse that has it, or " + cure
	}
	return cure
}

// stopBeforeKey is for a table whose earlier changes do not fit its key. It merges up to the batch before that was named.
func (t *tableRound) stopBeforeKey(ctx context.Context, cause error) error {
	earlier := *t.plan
	if last := earlier.target.Shape.KeySince.Batch - 1; last > t.table.batch {
		var err error
		earlier.target, err = t.reader.LastGood(ctx, t.table.name, last, t.table.batch, t.table.Described)
		if err == nil && earlier.hasShape() && earlier.target.Batch > t.table.batch && !earlier.target.Shape.KeyUnchecked {
			err = (&tableRound{round: t.round, plan: &earlier, memory: t.memory, table: t.table}).addSnapshot(ctx)
		}
		if err != nil {
			return err
		}
	}
	return t.stopAt(ctx, fault.Hint(cause, "name another key with `key:` in a mapping, "+table.RefreshCure(t.table.name)+
		", or take it as it is with --accept-stale NAME"))
}

// stopAt has the table say why it stays as it is, and returns that reason.
func (t *tableRound) stopAt(ctx context.Context, reason error) error {
	text := fmt.Sprintf("stopped after batch %d: %v. The cure: %s.", t.table.batch, reason, fault.HintOf(reason))
	if t.table.Declared() && t.table.Writable() && t.table.Properties[staleProperty] != text {
		if err := t.commitProperties(ctx, text, math.MaxInt64); err != nil {
			return err
		}
	}
	return reason
}

// commitProperties commits a version with no new snapshot.
func (t *tableRound) commitProperties(ctx context.Context, stale string, keep time.Duration) error {
	draft := t.table.Draft()
	draft.Properties[staleProperty] = stale
	if stale == "" {
		delete(draft.Properties, staleProperty)
	}
	return t.commit(ctx, draft, keep)
}

func (t *tableRound) commit(ctx context.Context, draft *iceberg.Draft, keep time.Duration) error {
	if err := t.probe(ctx); err != nil {
		return err
	}
	return draft.Commit(ctx, keep)
}
