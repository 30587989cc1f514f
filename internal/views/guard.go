package views

import (
	"fmt"

	"github.com/lakefeed/lakefeed/internal/lake"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// A guard makes a view fail where it would be wrong. It is a subquery that gives true, or raises an error that names the cure.
// Most guards only list a folder.

const runAgain = "run `lakefeed sql` again"

// These take a listed name apart. A batch stays text, of 20 digits, so that a stray file's name fails no cast.
const (
	batchOfFile = `regexp_extract(file, '([0-9]{20})-[0-9]+[.]parquet[^/]*$', 1)`
	batchOfMark = `regexp_extract(file, '([0-9]{20})[.]([a-z]+)[^/]*$', 1)`
	kindOfMark  = `regexp_extract(file, '([0-9]{20})[.]([a-z]+)[^/]*$', 2)`
)

// folder is one of the two folders that guards list for a table.
type folder int

const (
	dataFolder folder = iota
	marksFolder
)

// suffix ends the name of the table through which Spark lists the folder. Those of the eras count from 1.
func (f folder) suffix() string {
	if f == marksFolder {
		return filesSuffix + "0"
	}
	return filesSuffix
}

func (s *subject) pathOf(f folder) string {
	if f == marksFolder {
		return lake.MarksFolder(s.Table)
	}
	return s.Folder
}

// guard returns a guard that fails unless a condition holds for the rows of a FROM clause, such as count(*) = 0.
func (s *subject) guard(condition, from, message string) string {
	return fmt.Sprintf("(SELECT CASE WHEN %s THEN true ELSE %s(%s) END\n  %s)", condition, s.spell("error"), s.literal(message), from)
}

func (s *subject) historyGuards() []string {
	if s.lake.pinned {
		return nil
	}
	message := "a column of " + s.Name() + " has changed its type since this view was made: " + runAgain
	return []string{s.noMark(badMark{s.isLaterMark(lake.MarkTypes), message})}
}

func (s *subject) currentGuards() (guards []string) {
	gone := "a file that the current state of " + s.Name() + " needs is gone. If the table was truncated or refreshed since, " + runAgain +
		". If the file has expired, do so with --warehouse. If not, `lakefeed verify` names it: restore it, or empty the table for a new snapshot with --refresh-tables"
	var badMarks []badMark
	if s.neededFiles > 0 || !s.lake.pinned {
		expired := fmt.Sprintf("%s = '%s' AND %s >= '%020d'", kindOfMark, lake.MarkExpired, batchOfMark, s.Shape.Truncated.Batch)
		badMarks = append(badMarks, badMark{expired, gone})
	}
	if !s.lake.pinned {
		message := s.Name() + " has changed its columns, types or key since this view was made"
		if len(s.History.Schema.Key) == 0 {
			message += ", or needs `key:` in a mapping"
		}
		badMarks = append(badMarks, badMark{s.isLaterMark(lake.MarkTypes, lake.MarkShape), message + ": " + runAgain})
	}
	if len(badMarks) > 0 {
		guards = append(guards, s.noMark(badMarks...))
	}
	switch {
	case s.neededFiles > 0:
		needed := fmt.Sprintf("FROM %s WHERE %s BETWEEN '%020d' AND '%020d'", s.listing(s, dataFolder), batchOfFile, s.Shape.Truncated.Batch, s.lastBatch)
		guards = append(guards, s.guard(fmt.Sprintf("count(*) >= %d", s.neededFiles), needed, gone))
	case s.lastBatch == 0 && !s.lake.pinned:
		// The table's first file is still to come, and a mark will say in which batch.
		lost := fmt.Sprintf("FROM (SELECT %s FROM %s WHERE %s = '%s'\n    EXCEPT SELECT %s FROM %s) AS lost",
			batchOfMark, s.listing(s, marksFolder), kindOfMark, lake.MarkFirst, batchOfFile, s.listing(s, dataFolder))
		guards = append(guards, s.guard("count(*) = 0", lost, gone))
	}
	return guards
}

// badMark is the condition for the marks that make a view fail, and what it then says.
type badMark struct{ condition, message string }

// noMark returns a guard that fails if the table has one of these marks. It lists them once.
func (s *subject) noMark(bad ...badMark) string {
	cases := list(bad, "\n    ", func(m badMark) string {
		return fmt.Sprintf("WHEN count_if(%s) > 0 THEN %s(%s)", m.condition, s.spell("error"), s.literal(m.message))
	})
	return fmt.Sprintf("(SELECT CASE %s ELSE true END\n  FROM %s)", cases, s.listing(s, marksFolder))
}

// isLaterMark returns the condition for a mark of these kinds that a batch has left which the view does not know.
func (s *subject) isLaterMark(kinds ...lake.MarkKind) string {
	quoted := list(kinds, ", ", func(kind lake.MarkKind) string { return s.literal(string(kind)) })
	return fmt.Sprintf("%s > '%020d' AND %s IN (%s)", batchOfMark, s.lake.batch, kindOfMark, quoted)
}

// failIfAny returns a query that has no rows, and fails if a FROM clause has any.
// Every column depends on the failure, so that no condition on one lets an engine skip it.
func (s *subject) failIfAny(from, message string, columns []ps.Column, nameOf func(ps.Column) string) string {
	selected := list(columns, ", ", func(c ps.Column) string {
		return fmt.Sprintf("TRY_CAST(failure.outcome AS %s) AS %s", s.storedType(c), nameOf(c))
	})
	return fmt.Sprintf("SELECT %s\nFROM (SELECT CASE WHEN count(*) = 0 THEN '' ELSE %s(%s) END AS outcome %s) AS failure\nWHERE length(failure.outcome) > 0",
		selected, s.spell("error"), s.literal(message), from)
}

// keyGuards returns the guards for the changes that came before the writer knew the key, and so could not make the table stale.
func (s *subject) keyGuards(key []column, hasNullKey, lacksKey string) []string {
	const cure = ": name another with `key:` in a mapping, empty the table for a new snapshot with --refresh-tables, or take it as it is with --accept-stale NAME. Then " + runAgain
	// Such a change lacks the key, or has NULL there and not its whole old row.
	unmatched := fmt.Sprintf(`FROM (
    SELECT op, missing, seq - 1 AS seq FROM live WHERE (%s) AND (op IN ('A', 'D') OR op = 'B' AND NOT (%s))
  ) AS odd LEFT JOIN (SELECT seq FROM changes WHERE op = 'B') AS old ON odd.seq = old.seq
  WHERE missing IS NOT NULL OR op = 'A' AND old.seq IS NULL`, hasNullKey, lacksKey)
	guards := []string{s.guard("count(*) = 0", unmatched, "a change to "+s.Name()+" lacks its key"+cure)}
	named := s.Shape.KeySince
	if named.Compare(s.Shape.Truncated) <= 0 {
		return guards
	}
	// Duplicates are often deleted so that a key can be made. Going by the key would delete the row that stayed too.
	// An A without a B that has the key shows that the source had the key all along, so that a surplus is of rows sent twice.
	shared := fmt.Sprintf(`FROM (
    SELECT 1 FROM live LEFT JOIN (SELECT seq + 1 AS paired FROM changes WHERE op = 'B' AND NOT (%s)) AS old ON seq = paired
    WHERE NOT (%s) AND (batch < %d OR batch = %[3]d AND seq < %s) GROUP BY %s
    HAVING count_if(op = 'A' AND paired IS NULL) = 0 AND count_if(op IN ('I', 'A')) > count_if(op IN ('B', 'D'))
      AND max(seq) = max(CASE WHEN op IN ('B', 'D') THEN seq END)
  ) AS shared`, lacksKey, hasNullKey, named.Batch, s.firstSequenceFrom(named), each(key, "@", ", "))
	return append(guards, s.guard("count(*) = 0", shared, "rows of "+s.Name()+" shared a key before it was named, and it is not known which stayed"+cure))
}
