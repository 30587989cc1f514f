package deliver

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/capture/source"
	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/lake"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// This file has the flags that act once for each name: --refresh, --accept-gap and --accept-stale.

// withoutUsedNames drops each of those flags whose name the lake has recorded, so that it can stay in a service's settings.
func (c Config) withoutUsedNames(state *lake.State) Config {
	if slices.Contains(state.Refreshes, c.Refresh) {
		slog.Info("this refresh is done already, and changes nothing", "name", c.Refresh)
		c.Refresh = ""
	}
	if slices.Contains(state.AcceptedGaps, c.AcceptGap) {
		slog.Info("this name for --accept-gap has been used already, and changes nothing", "name", c.AcceptGap)
		c.AcceptGap = ""
	}
	if c.Refresh == "" {
		c.RefreshTables = nil
	}
	return c
}

// refreshesAll reports whether the run reloads the whole source, as one batch.
func (c Config) refreshesAll() bool { return c.Refresh != "" && c.RefreshTables == nil }

// startsRefreshing reports whether that batch is the run's first. A [source.Copier] says itself where it begins.
func (c Config) startsRefreshing() bool {
	_, copies := c.Source.(source.Copier)
	return c.refreshesAll() && !copies
}

// reload commits what has come so far, and begins the refresh. A gap makes no table stale, since all are reloaded.
func (s *serial) reload(r source.Reload) {
	s.out.flush(ps.ReasonTime)
	s.out.emptied = map[string]bool{}
	s.catalog.BeginRefresh()
	if r.Gap != "" {
		slog.Warn("the history lacks the changes from the bookmark to this refresh", "cause", r.Gap)
		s.out.commit.Gaps = append(s.out.commit.Gaps, ps.Gap{Name: s.Refresh, Stream: r.Stream, Cause: r.Gap})
	}
}

// acceptRequests answers --accept-stale, and then --accept-secret. A run with the wrong secret commits nothing.
func acceptRequests(ctx context.Context, writer *lake.Writer, config Config) error {
	hashes := config.Secret.Fingerprint != ""
	if hashes {
		if err := config.Secret.Check(writer.State()); err != nil {
			return err
		}
	}
	if config.AcceptStale != "" {
		if err := acceptStale(ctx, writer, config.AcceptStale, config.Stats); err != nil {
			return err
		}
	}
	if hashes {
		return config.Secret.accept(ctx, writer)
	}
	return nil
}

// acceptStale ends the events that make tables stale. It comes before any reading, so it never covers a later event.
func acceptStale(ctx context.Context, writer *lake.Writer, name string, stats *Stats) error {
	state := writer.State()
	if slices.Contains(state.AcceptedStale, name) {
		slog.Info("this name for --accept-stale has been used already, and changes nothing", "name", name)
		return nil
	}
	start := time.Now()
	manifest, err := writer.Commit(ctx, &lake.Commit{Reason: ps.ReasonAccepted, AcceptStale: name, NextSequence: state.NextSequence})
	if err != nil {
		return err
	}
	stats.countCommit(manifest, 0, time.Since(start))
	if manifest == nil {
		slog.Info("--accept-stale has found nothing to accept", "name", name)
		return nil
	}
	slog.Info("accepted stale tables as they are", "name", name, "tables", len(manifest.Tables), "batch", manifest.Batch)
	return nil
}

// warnOfStaleTables logs each reason with its cure. With many stale tables it names only the first few.
func warnOfStaleTables(tables []ps.Table) {
	const mostNamed = 20
	stale := 0
	for _, t := range tables {
		if len(t.Stale) == 0 {
			continue
		}
		stale++
		for i := 0; i < len(t.Stale) && stale <= mostNamed; i++ {
			slog.Warn("a table is stale: "+t.Stale[i].Reason, "table", t.Table, "cure", t.Stale[i].Cure)
		}
	}
	if stale > mostNamed {
		slog.Warn("more tables are stale; `lakefeed status` lists them", "more", stale-mostNamed)
	}
}

// staleTables describes the lake's stale tables.
func staleTables(state *lake.State) (stale []ps.Table) {
	for _, t := range state.SortedTables() {
		if reasons := state.Staleness(t); len(reasons) > 0 {
			stale = append(stale, ps.Table{Table: t.Name(), Stale: reasons})
		}
	}
	return stale
}

// refreshedTables returns the lake's tables that --refresh-tables matches, by their own name or by that of a source table.
func refreshedTables(state *lake.State, matches func(change.TableName) bool) (tables []*table.Table) {
	for _, t := range state.SortedTables() {
		bySource := slices.ContainsFunc(state.StatusOf(t.Name()).Feeds, func(feed table.Feed) bool {
			name, err := change.ParseTableName(feed.Source)
			return err == nil && matches(name)
		})
		if bySource || matches(change.TableName{Schema: t.Schema, Table: t.Table}) {
			tables = append(tables, t)
		}
	}
	return tables
}

// copiedTables tells a [source.Copier] which source tables to copy again: those that match, and those that feed one that does.
func copiedTables(state *lake.State, matches func(change.TableName) bool) func(change.TableName) bool {
	sources := map[string]bool{}
	for _, t := range refreshedTables(state, matches) {
		for _, feed := range state.StatusOf(t.Name()).Feeds {
			sources[feed.Source] = true
		}
	}
	return func(name change.TableName) bool { return sources[name.String()] || matches(name) }
}

// copiesTables reports whether the source itself answers --refresh-tables, with a copy of each.
func (c Config) copiesTables() bool {
	_, copies := c.Source.(source.Copier)
	return c.RefreshTables != nil && copies
}

// emptyTables answers --refresh-tables for any other source. Every position stays, so the snapshot that the user sends next fills them.
func (s *serial) emptyTables(state *lake.State) error {
	tables := refreshedTables(state, s.RefreshTables)
	if len(tables) == 0 {
		return fault.Hint(fault.Usagef("--refresh-tables matches no table of the lake"), "`lakefeed status` lists its tables")
	}
	for _, t := range tables {
		s.catalog.Emptied(t)
		slog.Info("emptying a table; send its snapshot next", "table", t.Name())
	}
	return s.out.refreshTables(tables)
}
