package lake

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/change/convert"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// Undescribed works out the shape and status of tables from their files alone. It is for the batches of log format 1,
// whose manifests have no tables[]. There the shape is all columns, and the key is that of each file.
type Undescribed map[string]*undescribedTable

type undescribedTable struct {
	// version has the most columns and the widest types so far, and the latest key.
	version table.Table
	status  table.Status
	// files counts the files from the batch of the last T on.
	files int64
	// fewestColumns is the least that a file with rows since the last T has.
	fewestColumns int
}

// Add takes the next manifest.
func (u Undescribed) Add(m *ps.Manifest) {
	byTable := map[string][]ps.File{}
	for _, f := range m.Files {
		if f.PreviousBatch == nil {
			byTable[f.Table] = append(byTable[f.Table], f)
		}
	}
	for name, files := range byTable {
		if u[name] == nil {
			u[name] = new(undescribedTable)
		}
		u[name].addBatch(m, files)
	}
}

func (t *undescribedTable) addBatch(m *ps.Manifest, files []ps.File) {
	for _, f := range files {
		// A manifest does not say where in its file a T is, so the file's first row stands for it.
		first := ps.Point{Batch: m.Batch, Sequence: f.MinSequence}
		if f.Operations[ps.Truncate] > 0 && first.Compare(t.status.Truncated) > 0 {
			t.status = table.Status{Truncated: first}
			t.files = 0
		}
	}
	for _, f := range files {
		schema := m.Schemas[f.Schema]
		t.files++
		t.addColumns(schema.Columns)
		t.setKey(schema.Key, ps.Point{Batch: m.Batch, Sequence: f.MinSequence})
		last := ps.Point{Batch: m.Batch, Sequence: f.MaxSequence}
		if last.Compare(t.status.Truncated) > 0 && f.Rows > f.Operations[ps.Truncate] {
			t.addRows(f, m.Batch, len(schema.Columns))
		}
	}
}

func (t *undescribedTable) addRows(f ps.File, batch int64, columns int) {
	if t.status.Empty() || columns < t.fewestColumns {
		t.fewestColumns = columns
	}
	t.status.Feeds = []table.Feed{{}}
	if f.Partial > 0 {
		t.status = t.status.After(table.Event{Kind: table.PartialImage, Sequence: f.MinSequence}, batch)
		t.status.KeyUnchecked = true
	}
}

// addColumns takes a file's columns. Types only widened, but a transaction that was open for long lands with older ones.
func (t *undescribedTable) addColumns(columns []ps.Column) {
	for i, c := range columns {
		if i == len(t.version.Columns) {
			t.version.Columns = append(t.version.Columns, table.Column{Column: c})
		}
		known := &t.version.Columns[i]
		isOlder := slices.Contains(known.Earlier, c.Type) || convert.Widen(known.Type, c.Type) == known.Type
		if !isOlder {
			known.Earlier = append(known.Earlier, known.Type)
			known.Type = c.Type
		}
	}
}

// setKey takes the key that holds from a point on, by the names that its columns have in the files.
// Log format 1 never dropped a key, so a file without one is from before the first.
func (t *undescribedTable) setKey(key []string, at ps.Point) {
	before := t.version.FileKey()
	if len(key) == 0 || slices.Equal(before, key) {
		return
	}
	t.version.Key = nil
	olderRowsLackIt := false
	for _, name := range key {
		i := slices.IndexFunc(t.version.Columns, func(c table.Column) bool { return c.Name == name })
		t.version.Key = append(t.version.Key, t.version.Columns[i].SourceName())
		olderRowsLackIt = olderRowsLackIt || i >= t.fewestColumns
	}
	if t.status.Empty() {
		return
	}
	t.status.KeySince = at
	if reason := table.KeyChange(before, key, olderRowsLackIt); reason != "" {
		event := table.Event{Kind: table.BecameStale, Sequence: at.Sequence, Stale: ps.Stale{Kind: ps.StaleKey, Reason: reason}}
		t.status = t.status.After(event, at.Batch)
	}
}

// Describe returns what a manifest would say of a table after the batches so far, which must have a file of it.
func (u Undescribed) Describe(present *table.Table) (ps.Table, ps.Schema) {
	t := u[present.Name()]
	version := t.version
	version.Schema = present.Schema
	version.Table = present.Table
	version.Folder = present.Folder
	return describe(&version, t.status, nil), version.FileSchema()
}

// RecoverStatuses gives the tables from log format 1 the statuses that their files show. It reads every manifest if there
// is such a table. A claim stores the result, so that happens only until the lake's next run.
func (s *State) RecoverStatuses(ctx context.Context, from store.Store) error {
	statuses, err := s.recoveredStatuses(ctx, from)
	maps.Copy(s.Statuses, statuses)
	return err
}

func (s *State) recoveredStatuses(ctx context.Context, from store.Store) (map[string]table.Status, error) {
	var lacking []*table.Table
	for name, t := range s.Tables {
		if _, known := s.Statuses[name]; !known && s.Totals[name].Rows > 0 {
			lacking = append(lacking, t)
		}
	}
	if len(lacking) == 0 {
		return nil, nil
	}
	undescribed, err := s.readUndescribed(ctx, from)
	if err != nil {
		return nil, err
	}
	statuses := map[string]table.Status{}
	for _, present := range lacking {
		name := present.Name()
		t := undescribed[name]
		if t == nil {
			statuses[name] = s.StatusOf(name)
			continue
		}
		// The source may have named a key since the last file.
		t.addColumns(present.FileSchema().Columns)
		t.setKey(present.FileKey(), ps.Point{Batch: s.Batch, Sequence: s.NextSequence})
		t.status.FilesBefore = s.Totals[name].Files - t.files
		statuses[name] = t.status
	}
	return statuses, nil
}

// readUndescribed passes over a manifest that is gone, since a run has no other need of it. Verify reports that.
func (s *State) readUndescribed(ctx context.Context, from store.Store) (Undescribed, error) {
	const atOnce = 64
	undescribed := Undescribed{}
	for done := int64(0); done < s.Batch; done += atOnce {
		manifests := make([]*ps.Manifest, min(atOnce, s.Batch-done))
		err := store.InParallel(ctx, len(manifests), func(ctx context.Context, i int) (err error) {
			batch := done + int64(i) + 1
			if batch == s.Batch {
				manifests[i], err = s.manifest(ctx, from, batch)
				return err
			}
			manifests[i], err = ReadManifest(ctx, from, batch)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, m := range manifests {
			if m != nil {
				undescribed.Add(m)
			}
		}
	}
	return undescribed, nil
}
