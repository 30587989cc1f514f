package views

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

const (
	historySuffix = "__history"
	// filesSuffix begins the names of the tables that Spark's views read through.
	filesSuffix = "__files"
)

// subject is a table as its views show it, in one dialect.
type subject struct {
	lakeTable
	Dialect
	lake *Lake
	// schema and view are its names in SQL.
	schema, view string
	eras         []era
}

// subjects returns the lake's tables with their eras and the names of their views.
func subjects(l *Lake, d Dialect) []*subject {
	all := make([]*subject, len(l.tables))
	for i, t := range l.tables {
		all[i] = &subject{lakeTable: t, Dialect: d, lake: l, schema: d.plainName(t.Table.Schema, true), view: d.plainName(t.Table.Table, false)}
		all[i].findEras()
	}
	makeNamesUnique(all)
	return all
}

// makeNamesUnique adds a fingerprint to each view's name that the engine would confuse with another's.
func makeNamesUnique(all []*subject) {
	taken := map[string]bool{}
	byRank := func(a, b *subject) int { return cmp.Compare(a.namingRank(), b.namingRank()) }
	for _, s := range slices.SortedStableFunc(slices.Values(all), byRank) {
		folded := func(suffix string) string { return strings.ToLower(s.qualified(suffix)) }
		for taken[folded("")] {
			s.view += table.Fingerprint(s.Name())
		}
		taken[folded("")] = true
		taken[folded(historySuffix)] = true
		taken[folded(dataFolder.suffix())] = true
		taken[folded(marksFolder.suffix())] = true
		for _, e := range s.eras {
			taken[folded(e.suffix())] = true
		}
	}
}

// namingRank decides which table keeps a contested name: the lowest. Shorter names go first, so that the history view of
// orders wins over a table named orders__history. Among equals, the table whose folder has the plain name wins.
func (s *subject) namingRank() int {
	rank := 2 * len(s.view)
	if s.Folder != s.schema+"/"+s.view {
		rank++
	}
	return rank
}

func (s *subject) qualified(suffix string) string {
	return s.identifier(s.schema) + "." + s.identifier(s.view+suffix)
}

// describe returns a view's comment.
func (s *subject) describe(what string, warnings ...string) string {
	text := what + " of " + s.Name()
	if s.lake.pinned {
		text += fmt.Sprintf(" as of batch %d", s.lake.batch)
	}
	sentences := slices.Concat([]string{text + "."}, warnings, []string{s.Note})
	return strings.TrimSpace(strings.Join(sentences, " "))
}

// obstacle returns the reason why the table can have no view of its current state, or "".
func (s *subject) obstacle() string {
	_, isMerged := s.merged()
	switch {
	case isMerged:
	case s.lake.Warehouse != nil && s.lake.Warehouse.Problems[s.Name()] != "":
		return s.Name() + " has only a history view: " + s.lake.Warehouse.Problems[s.Name()]
	case s.lake.Warehouse != nil:
		return s.Name() + " is not in the warehouse yet, so it has only a history view."
	case len(s.History.Schema.Columns) == len(s.Shape.Dropped):
		return s.Name() + " has no columns yet, so it has only a history view."
	case s.lake.shortJournal() && s.lake.partitioned():
		return s.Name() + " has only a history view: with --journal ibm, nothing orders the rows of different partitions."
	}
	return ""
}

// warnings returns what the user must be told of the table.
func (s *subject) warnings() []string {
	if obstacle := s.obstacle(); obstacle != "" {
		return append(s.staleness(), obstacle)
	}
	if expired := s.expiredMessage(); expired != "" {
		return append(s.staleness(), expired)
	}
	return s.staleness()
}

// staleness says why the table may differ from its source, with one text for each reason.
func (s *subject) staleness() (texts []string) {
	if t, found := s.merged(); found && t.Stale != "" {
		return []string{s.Name() + " is stale: " + t.Stale}
	}
	for _, reason := range s.Shape.Stale {
		texts = append(texts, s.staleMessage(reason))
	}
	return texts
}

// blockedMessage says why the current state cannot be worked out, or returns "" if it can.
func (s *subject) blockedMessage() string {
	if expired := s.expiredMessage(); expired != "" {
		return expired
	}
	blocking := slices.DeleteFunc(slices.Clone(s.Shape.Stale), func(reason ps.Stale) bool { return !reason.Kind.Blocks() })
	return list(blocking, " ", s.staleMessage)
}

// expiredMessage says that the current state would need expired batches, or returns "" if it does not.
func (s *subject) expiredMessage() string {
	if _, isMerged := s.merged(); isMerged || !s.needsExpired() {
		return ""
	}
	cure := "make the views with --warehouse, or " + table.RefreshCure(s.Name())
	if s.lake.pinned {
		cure = "add --warehouse and name a batch that it has a snapshot of, or name a batch since the table's last refresh"
	}
	return fmt.Sprintf("The current state of %s cannot be worked out, since its files up to batch %d have expired. The cure: %s.", s.Name(), s.floor, cure)
}

func (s *subject) staleMessage(reason ps.Stale) string {
	consequence := ""
	if reason.Kind.Blocks() {
		consequence = ", and its current state cannot be worked out"
	}
	return fmt.Sprintf("%s is stale since batch %d%s: %s. The cure: %s.", s.Name(), reason.Batch, consequence, reason.Reason, reason.Cure)
}
