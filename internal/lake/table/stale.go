package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// Staleness returns all reasons why a table may differ from its source, each with its cure.
// ofAll holds the reasons that named no table. They count unless the table has had a T row since.
func Staleness(t *Table, status Status, ofAll []ps.Stale) []ps.Stale {
	reasons := slices.Clone(status.Stale)
	for _, reason := range ofAll {
		hasKind := slices.ContainsFunc(reasons, func(own ps.Stale) bool { return own.Kind == reason.Kind })
		if !hasKind && reason.Compare(status.Truncated) > 0 {
			reasons = append(reasons, reason)
		}
	}
	if status.Partial() && len(t.FileKey()) == 0 {
		reasons = append(reasons, ps.Stale{
			Kind:   ps.StaleNoKey,
			Point:  status.PartialAt,
			Reason: "it has no key, and an update or delete came without its whole old row",
			Cure:   "name its key with `key:` in a mapping",
		})
	}
	isUnmatched := func(reason ps.Stale) bool { return reason.Kind == ps.StaleUnmatched }
	for _, trail := range status.Trails {
		if trail.Skipping && !slices.ContainsFunc(reasons, isUnmatched) {
			reasons = append(reasons, ps.Stale{Kind: ps.StaleUnmatched, Point: trail.Moved, Reason: UnfinishedResend})
		}
	}
	for i := range reasons {
		reasons[i].Cure = cmp.Or(reasons[i].Cure, usualCure(t, reasons[i].Kind))
	}
	return reasons
}

// KeyChange says why a table's older rows cannot go by its new key, or returns "" if they can.
// A first key holds for them too, unless they lack one of its columns.
func KeyChange(before, now []string, olderRowsLackIt bool) string {
	list := func(key []string) string { return "(" + strings.Join(key, ", ") + ")" }
	switch {
	case slices.Equal(slices.Sorted(slices.Values(before)), slices.Sorted(slices.Values(now))):
		return ""
	case len(now) == 0:
		return fmt.Sprintf("its key %s was dropped", list(before))
	case len(before) > 0:
		return fmt.Sprintf("its key has changed from %s to %s", list(before), list(now))
	case olderRowsLackIt:
		return fmt.Sprintf("its new key %s has a column that the older rows lack", list(now))
	}
	return ""
}

func usualCure(t *Table, kind ps.StaleKind) string {
	if kind.IsCondition() {
		return "mend it at the source"
	}
	accept := "take it as it is"
	if kind == ps.StaleKey {
		accept = "apply its present key to all rows"
	}
	return RefreshCure(t.Name()) + ", or " + accept + " with --accept-stale NAME"
}

// RefreshCure is the advice to refresh a table. Only PostgreSQL sends the snapshot by itself, so it says that the rows go.
func RefreshCure(name string) string {
	return "empty it for a new snapshot with --refresh NAME --refresh-tables " + AsArgument(name)
}

// AsArgument returns a table's name as a shell argument that matches just that table.
func AsArgument(name string) string {
	ordinary := func(r rune) bool {
		return r == '.' || r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
	}
	if strings.TrimFunc(name, ordinary) == "" {
		return name
	}
	exact := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	return "'" + strings.ReplaceAll(exact, "'", `'\''`) + "'"
}
