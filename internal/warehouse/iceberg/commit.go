package iceberg

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/lakefeed/lakefeed/internal/base/store"
)

// ErrConflict means that another writer has committed meanwhile. This commit may or may not count: load the table again, and look.
var ErrConflict = errors.New("another writer has changed the table meanwhile")

// Draft is a table's next version. A draft that has failed is abandoned, and never used again.
type Draft struct {
	Metadata
	table    *Table
	writer   writer
	snapshot *Snapshot
	// mayCount says that the commit may have been made, so the draft's files must stay.
	mayCount bool

	mu   sync.Mutex
	keys []string
}

// Draft begins the next version.
func (t *Table) Draft() *Draft {
	return &Draft{Metadata: t.clone(), table: t, writer: newWriter(t.Version + 1)}
}

// clone returns a copy whose maps may be changed, and whose slices may be appended to.
func (m Metadata) clone() Metadata {
	properties, refs := map[string]string{}, map[string]Ref{}
	maps.Copy(properties, m.Properties)
	maps.Copy(refs, m.Refs)
	m.Properties = properties
	m.Refs = refs
	m.Schemas = slices.Clip(m.Schemas)
	m.Snapshots = slices.Clip(m.Snapshots)
	m.SnapshotLog = slices.Clip(m.SnapshotLog)
	m.MetadataLog = slices.Clip(m.MetadataLog)
	return m
}

// Upgrade raises the format's version. It never lowers it.
func (d *Draft) Upgrade(version int) {
	d.FormatVersion = max(d.FormatVersion, version)
	if d.HasLineage() && d.NextRowID == nil {
		d.NextRowID = new(int64)
	}
}

// NewKey returns the key of a new file in one of the table's two folders. It may be called from any goroutine.
func (d *Draft) NewKey(folder, suffix string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := d.table.Folder + "/" + folder + "/" + d.writer.fileName(len(d.keys)+1, suffix)
	d.keys = append(d.keys, key)
	return key
}

// Abandon deletes the draft's files, unless it has been committed or may have. A table that fails at every try
// would otherwise pile them up. What is left here, the sweep after the next commit deletes.
func (d *Draft) Abandon(ctx context.Context) {
	const patience = 3 * time.Second
	if d.mayCount {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_ = store.DeleteAll(ctx, d.table.store, d.keys)
}

// Commit makes the draft the table's current version, without the snapshots that were replaced longer ago than keep.
func (d *Draft) Commit(ctx context.Context, keep time.Duration) error {
	d.finish(time.Now(), keep)
	// Each step is durable before the one that refers to it.
	if err := d.table.store.Sync(ctx); err != nil {
		return err
	}
	if d.table.catalog != nil {
		return d.commitToCatalog(ctx)
	}
	return d.commitByHint(ctx)
}

// finish adds the new snapshot, and drops what has expired.
func (d *Draft) finish(now time.Time, keep time.Duration) {
	t := d.table
	// Readers refuse a log whose times go back, as they would if two mergers' clocks differ.
	d.LastUpdated = max(now.UnixMilli(), t.LastUpdated+1)
	if t.HintLags() && now.Sub(time.UnixMilli(t.LastUpdated)) > slowestCommit {
		d.Properties[shownProperty] = strconv.FormatInt(d.LastUpdated, 10)
	}
	if d.snapshot != nil {
		d.snapshot.Timestamp = d.LastUpdated
		d.Snapshots = append(d.Snapshots, *d.snapshot)
		d.SnapshotLog = append(d.SnapshotLog, snapshotEvent{d.LastUpdated, d.snapshot.ID})
		d.CurrentSnapshotID = d.snapshot.ID
		main := d.Refs[MainBranch]
		main.SnapshotID = d.snapshot.ID
		main.Type = "branch"
		d.Refs[MainBranch] = main
	}
	if expired := d.Expired(time.UnixMilli(d.LastUpdated), keep); expired > 0 {
		d.dropSnapshots(expired)
	}
}

// logMetadata notes the file that the draft replaces.
func (d *Draft) logMetadata(file string) {
	d.MetadataLog = append(d.MetadataLog, metadataEvent{d.table.LastUpdated, file})
}

// Expired counts the oldest snapshots that were replaced longer ago than keep. A tag holds its snapshot and all later ones.
func (m *Metadata) Expired(now time.Time, keep time.Duration) (count int) {
	if m.KeepsGarbage() {
		return 0
	}
	shown, _ := strconv.ParseInt(m.Properties[shownProperty], 10, 64)
	named := map[int64]bool{m.CurrentSnapshotID: true}
	for _, ref := range m.Refs {
		named[ref.SnapshotID] = true
	}
	for ; count+1 < len(m.Snapshots) && !named[m.Snapshots[count].ID]; count++ {
		replaced := time.UnixMilli(max(shown, m.Snapshots[count+1].Timestamp))
		if now.Sub(replaced) < keep {
			break
		}
	}
	return count
}

func (d *Draft) dropSnapshots(count int) {
	d.Snapshots = d.Snapshots[count:]
	oldest := d.Snapshots[0]
	d.SnapshotLog = slices.DeleteFunc(slices.Clone(d.SnapshotLog), func(e snapshotEvent) bool { return e.Timestamp < oldest.Timestamp })
	used := map[int]bool{d.CurrentSchemaID: true}
	for _, snapshot := range d.Snapshots {
		used[snapshot.SchemaID] = true
	}
	d.Schemas = slices.DeleteFunc(slices.Clone(d.Schemas), func(s Schema) bool { return !used[s.ID] })
}
