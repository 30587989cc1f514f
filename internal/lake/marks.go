package lake

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// A saved view reads a table's later files, and must notice when it would misread them. Reading every manifest at each query
// would cost too much. So a batch that outdates a table's views leaves a mark in a folder of that table, which a view lists.
// A mark is named after its batch and its kind, as in 00000000000000000007.types, and is written before the batch's files.

// MarkKind is the extension of a mark's name.
type MarkKind string

// These are the kinds of mark.
const (
	// MarkTypes says that the batch has changed a column's type, or has a file whose types are not the table's.
	MarkTypes MarkKind = "types"
	// MarkShape says that a column was dropped or came back, that the key has changed, or that the state cannot be worked out.
	MarkShape MarkKind = "shape"
	// MarkFirst says that the batch has the first file of a table that was there before. It alone is written after the files,
	// since a view takes such a mark without its file for a loss.
	MarkFirst MarkKind = "first"
	// MarkExpired says that the table's files up to the batch may be gone. [Expire] writes it before it deletes any.
	MarkExpired MarkKind = "expired"
)

// MarksFolder returns the folder of a table's marks, with no slash at its end. It is absent until there is one.
func MarksFolder(t *table.Table) string { return marksFolder + t.Folder }

func markKey(tableFolder string, batch int64, kind MarkKind) string {
	return fmt.Sprintf("%s%s/%020d.%s", marksFolder, tableFolder, batch, kind)
}

// addMarks gives the entry the marks for a table that the lake has already.
func (sc *statusChange) addMarks(e *entry, old, current *table.Table, before, after ps.Table) {
	files := sc.files[current.Name()]
	hasOtherTypes := func(f *table.Table) bool { return !sameTypes(f, current) }
	add := func(kind MarkKind) {
		e.Marks = append(e.Marks, markKey(current.Folder, sc.batch, kind))
	}
	if !sameTypes(old, current) || slices.ContainsFunc(files, hasOtherTypes) {
		add(MarkTypes)
	}
	if !sameShape(old, current, before, after) {
		add(MarkShape)
	}
	if len(files) > 0 && sc.state.Totals[current.Name()].Files == 0 {
		add(MarkFirst)
	}
}

// sameTypes reports whether two versions agree on how to read the columns that both have.
func sameTypes(a, b *table.Table) bool {
	if a == b {
		return true
	}
	shared := min(len(a.Columns), len(b.Columns))
	return slices.EqualFunc(a.Columns[:shared], b.Columns[:shared], func(a, b table.Column) bool {
		return a.Type == b.Type && a.Normalized == b.Normalized && a.HistoryType() == b.HistoryType()
	})
}

// sameShape reports whether a view of the old version's current state stays right. It may leave out a new column.
func sameShape(old, current *table.Table, before, after ps.Table) bool {
	for i, c := range old.Columns[:min(len(old.Columns), len(current.Columns))] {
		if c.Dropped != current.Columns[i].Dropped || before.Since[c.Name] != after.Since[c.Name] {
			return false
		}
	}
	becomesBlocked := after.Blocked() && !before.Blocked()
	return slices.Equal(old.FileKey(), current.FileKey()) && !becomesBlocked
}

// splitMarks returns the marks that go before a batch's files, and those that go after them.
func splitMarks(keys []string) (warnings, firsts []string) {
	for _, key := range keys {
		if path.Ext(key) == "."+string(MarkFirst) {
			firsts = append(firsts, key)
		} else {
			warnings = append(warnings, key)
		}
	}
	return warnings, firsts
}

// putMarks makes marks durable. Anyone may repeat it.
func putMarks(ctx context.Context, s store.Store, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	// Spark passes over an empty file, so a mark has some content.
	if err := store.PutAll(ctx, s, keys, []byte("The views of `lakefeed sql` look for this object.\n")); err != nil {
		return err
	}
	return s.Sync(ctx)
}
