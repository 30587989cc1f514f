package iceberg

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
)

const (
	// fullManifest is the number of entries at which a manifest is left alone until one of its files goes.
	// Smaller ones are joined at each commit.
	fullManifest = 128
	// requestsAtOnce is how many objects of one table are read or written in parallel.
	requestsAtOnce = 8
)

// Change is how the next snapshot differs from the current one.
type Change struct {
	Columns []Column
	Added   []File
	// Removed holds the paths of the files that go.
	Removed map[string]bool
	// Summary is added to what Iceberg's own keys say.
	Summary map[string]string
	// KeepsRows says that the table has the same rows as before.
	KeepsRows bool
}

// AddSnapshot writes the manifests of a snapshot, and makes that the draft's current one. files are those of the one before.
func (d *Draft) AddSnapshot(ctx context.Context, files Files, change Change) (Snapshot, error) {
	d.setSchema(change.Columns)
	d.LastSequenceNumber++
	snapshot := Snapshot{
		ID: 1 + rand.Int64N(math.MaxInt64), ParentID: d.CurrentSnapshotID, SequenceNumber: d.LastSequenceNumber, SchemaID: d.CurrentSchemaID,
		Summary: summarize(files, change), FirstRowID: d.NextRowID,
	}
	maps.Copy(snapshot.Summary, change.Summary)
	list, entries := d.regroup(files, change, snapshot)
	objects := map[string][]byte{}
	for _, content := range []Content{Data, PositionDeletes} {
		for group := range slices.Chunk(entries[content], 2*fullManifest) {
			key := d.NewKey("metadata", "-manifest.avro")
			encoded, err := d.encodeManifest(content, group)
			if err != nil {
				return snapshot, err
			}
			objects[key] = encoded
			l := listed{Path: d.table.Path(key), Bytes: int64(len(encoded)), Content: content, FirstRowID: d.takeRowIDs(content, group)}
			list = append(list, describeManifest(l, group, snapshot))
		}
	}
	if d.HasLineage() {
		snapshot.AddedRows = new(*d.NextRowID - *snapshot.FirstRowID)
	}
	key := d.NewKey("metadata", "-list.avro")
	encoded, err := d.encodeList(list, snapshot)
	if err != nil {
		return snapshot, err
	}
	objects[key] = encoded
	snapshot.ManifestList = d.table.Path(key)
	d.snapshot = new(snapshot)

	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	group.Go(func() error { return d.listDiscarded(ctx, files, change) })
	for key, content := range objects {
		group.Go(func() error { return d.table.store.Put(ctx, key, [][]byte{content}) })
	}
	return snapshot, group.Wait()
}

// takeRowIDs reserves ids for the rows of a new manifest's data files that have none yet, and returns the first.
func (d *Draft) takeRowIDs(content Content, entries []entry) *int64 {
	if !d.HasLineage() || content != Data {
		return nil
	}
	first := d.NextRowID
	for _, e := range entries {
		if e.Status != deleted && e.File.FirstRowID == nil {
			d.NextRowID = new(*d.NextRowID + e.File.Rows)
		}
	}
	return first
}

// regroup returns the manifests that stay as they are, and the entries of the new ones by their content.
func (d *Draft) regroup(files Files, change Change, snapshot Snapshot) (kept []listed, entries map[Content][]entry) {
	entries = map[Content][]entry{}
	for _, f := range change.Added {
		e := entry{Status: added, SnapshotID: snapshot.ID, Sequence: snapshot.SequenceNumber, FileSequence: snapshot.SequenceNumber, File: f}
		entries[f.Content] = append(entries[f.Content], e)
	}
	isRemoved := func(e entry) bool { return change.Removed[e.File.Path] }
	for _, m := range files.manifests {
		needsJoining := len(m.entries) < fullManifest && len(entries[m.Content]) > 0
		lacksRowIDs := d.HasLineage() && m.Content == Data && m.FirstRowID == nil
		if len(m.entries) > 0 && !needsJoining && !lacksRowIDs && IsOwn(m.Path) && !slices.ContainsFunc(m.entries, isRemoved) {
			kept = append(kept, m.listed)
			continue
		}
		for _, e := range m.entries {
			e.Status = existing
			if isRemoved(e) {
				e.Status = deleted
				e.SnapshotID = snapshot.ID
				// The bounds quote rows that may have been deleted.
				e.File.LowerBounds = nil
				e.File.UpperBounds = nil
			}
			entries[m.Content] = append(entries[m.Content], e)
		}
	}
	return kept, entries
}

func (d *Draft) encodeManifest(content Content, entries []entry) ([]byte, error) {
	schema, err := json.Marshal(d.Schema())
	if err != nil {
		return nil, err
	}
	spec, err := json.Marshal(d.PartitionSpecs[0].Fields)
	if err != nil {
		return nil, err
	}
	return encodeAvro(&d.Metadata, "manifest_entry", map[string]string{
		"schema": string(schema), "schema-id": strconv.Itoa(d.CurrentSchemaID), "partition-spec": string(spec), "partition-spec-id": "0",
		"content": map[Content]string{Data: "data", PositionDeletes: "deletes"}[content],
	}, entries)
}

func (d *Draft) encodeList(list []listed, snapshot Snapshot) ([]byte, error) {
	header := map[string]string{
		"snapshot-id": strconv.FormatInt(snapshot.ID, 10), "parent-snapshot-id": "null", "sequence-number": strconv.FormatInt(snapshot.SequenceNumber, 10),
	}
	if snapshot.ParentID != 0 {
		header["parent-snapshot-id"] = strconv.FormatInt(snapshot.ParentID, 10)
	}
	if d.HasLineage() {
		header["first-row-id"] = strconv.FormatInt(*snapshot.FirstRowID, 10)
	}
	return encodeAvro(&d.Metadata, "manifest_file", header, list)
}

func describeManifest(l listed, entries []entry, snapshot Snapshot) listed {
	l.SnapshotID = snapshot.ID
	l.Sequence = snapshot.SequenceNumber
	l.MinSequence = snapshot.SequenceNumber
	l.Partitions = partitionRanges(entries)
	for _, e := range entries {
		switch e.Status {
		case added:
			l.AddedFiles++
			l.AddedRows += e.File.Rows
		case existing:
			l.ExistingFiles++
			l.ExistingRows += e.File.Rows
			l.MinSequence = min(l.MinSequence, e.Sequence)
		default:
			l.DeletedFiles++
			l.DeletedRows += e.File.Rows
		}
	}
	return l
}

// partitionRanges returns the first and the last day of a manifest's files, or nothing if the table is not partitioned.
func partitionRanges(entries []entry) []partitionRange {
	var days []int32
	for _, e := range entries {
		if day := e.File.Partition.Day; day != nil {
			days = append(days, *day)
		}
	}
	if len(days) == 0 {
		return []partitionRange{}
	}
	bound := func(day int32) *[]byte { return new(binary.LittleEndian.AppendUint32(nil, uint32(day))) }
	return []partitionRange{{ContainsNaN: new(false), Lower: bound(slices.Min(days)), Upper: bound(slices.Max(days))}}
}

// tally counts files, and their rows, by content.
type tally struct {
	files, rows [2]int64
	bytes       int64
}

func (t *tally) add(f File) {
	t.files[f.Content]++
	t.rows[f.Content] += f.Rows
	t.bytes += f.Bytes
}

// summarize returns Iceberg's own keys of a summary. Some engines count a table's rows from its totals.
func summarize(files Files, change Change) map[string]string {
	var total, gained, lost tally
	for _, f := range change.Added {
		total.add(f)
		gained.add(f)
	}
	for _, f := range files.All() {
		if change.Removed[f.Path] {
			lost.add(f)
		} else {
			total.add(f)
		}
	}
	summary := map[string]string{"operation": "overwrite"}
	if change.KeepsRows {
		summary["operation"] = "replace"
	} else if lost == (tally{}) && gained.files[PositionDeletes] == 0 {
		summary["operation"] = "append"
	}
	for key, n := range map[string]int64{
		"total-data-files": total.files[Data], "total-delete-files": total.files[PositionDeletes], "total-files-size": total.bytes,
		"total-records": total.rows[Data], "total-position-deletes": total.rows[PositionDeletes], "total-equality-deletes": 0,
		"added-data-files": gained.files[Data], "added-records": gained.rows[Data], "added-files-size": gained.bytes,
	} {
		summary[key] = strconv.FormatInt(n, 10)
	}
	return summary
}
