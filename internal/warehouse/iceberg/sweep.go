package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/base/store"
)

// Sweep deletes the files that neither this version nor any later one can need, except those whose keys are given.
// It is safe beside other writers, however long it is paused.
func (t *Table) Sweep(ctx context.Context, except ...string) error {
	objects, isOldMetadata, err := t.listForSweep(ctx)
	if err != nil || objects == nil {
		return err
	}
	reach, err := t.reach(ctx)
	if err != nil {
		return err
	}
	var unneeded, discardLists []string
	missing := maps.Clone(reach.needed)
	for _, object := range objects {
		delete(missing, object.Key)
		w, isOwn := writerOf(object.Key)
		isOrphan := isOwn && w.version <= t.Version && !reach.writers[w] && !reach.needed[object.Key] && !slices.Contains(except, object.Key)
		switch {
		case isOrphan && strings.HasSuffix(object.Key, discardSuffix):
			discardLists = append(discardLists, object.Key)
		case isOrphan || isOldMetadata(object.Key):
			unneeded = append(unneeded, object.Key)
		}
	}
	err = store.DeleteAll(ctx, t.store, unneeded)
	for _, key := range discardLists {
		err = cmp.Or(err, t.sweepDiscarded(ctx, key, reach.needed))
	}
	for key := range missing {
		return cmp.Or[error](err, Damage{key, fs.ErrNotExist})
	}
	return err
}

// listForSweep returns the table's objects, or nil if nothing may be deleted.
func (t *Table) listForSweep(ctx context.Context) (objects []store.Object, isOldMetadata func(key string) bool, err error) {
	switch {
	case t.Version == 0, t.KeepsGarbage():
	case t.catalog != nil:
		isOldMetadata = t.oldInCatalog()
	default:
		isOldMetadata, err = t.oldByHint(ctx)
	}
	if isOldMetadata == nil {
		return nil, nil, err
	}
	objects, err = t.store.List(ctx, t.Folder+"/")
	// Someone may have deleted the table since it was loaded, and a new one may stand in its place.
	ownList := t.Key(t.Current().ManifestList)
	if err != nil || !slices.ContainsFunc(objects, func(o store.Object) bool { return o.Key == ownList }) {
		return nil, nil, err
	}
	return objects, isOldMetadata, nil
}

// reach is what the kept snapshots refer to. A snapshot has only its parent's files and new ones. So it is enough to read
// the manifests of those whose parents are gone, which is usually the oldest alone, and to know who wrote the others.
type reach struct {
	needed  map[string]bool
	writers map[writer]bool
}

func (t *Table) reach(ctx context.Context) (reach, error) {
	r := reach{map[string]bool{}, map[writer]bool{}}
	kept := map[int64]bool{}
	for _, snapshot := range t.Snapshots {
		kept[snapshot.ID] = true
		if kept[snapshot.ParentID] {
			w, _ := writerOf(snapshot.ManifestList)
			r.writers[w] = true
		} else if err := t.addKeysOf(ctx, snapshot, r.needed); err != nil {
			return r, err
		}
	}
	return r, nil
}

// addKeysOf adds the keys of all that a snapshot refers to.
func (t *Table) addKeysOf(ctx context.Context, snapshot Snapshot, keys map[string]bool) error {
	files, err := t.Files(ctx, snapshot)
	keys[t.Key(snapshot.ManifestList)] = true
	for _, m := range files.manifests {
		keys[t.Key(m.Path)] = true
		for _, e := range m.entries {
			keys[t.Key(e.File.Path)] = true
		}
	}
	return err
}

// discardSuffix ends the name of a list of another engine's files that a snapshot has left behind. Their names do not show
// whether they are of a commit that is still under way, so a sweep deletes only those that are known to have been in the table.
const discardSuffix = "-discarded.json"

// listDiscarded lists those that a change removes, and those of other engines' snapshots since the last of this package's.
func (d *Draft) listDiscarded(ctx context.Context, files Files, change Change) error {
	t := d.table
	keys := map[string]bool{}
	for snapshot := t.Current(); snapshot.ID != 0 && !snapshot.IsOwn(); snapshot = t.Snapshot(snapshot.ParentID) {
		if err := t.addKeysOf(ctx, snapshot, keys); err != nil {
			return err
		}
	}
	for _, f := range files.All() {
		keys[t.Key(f.Path)] = change.Removed[f.Path]
	}
	maps.DeleteFunc(keys, func(key string, isDiscarded bool) bool { return !isDiscarded || IsOwn(key) })
	if len(keys) == 0 {
		return nil
	}
	content, err := json.Marshal(slices.Collect(maps.Keys(keys)))
	if err != nil {
		return err
	}
	return t.store.Put(ctx, d.NewKey("metadata", discardSuffix), [][]byte{content})
}

// sweepDiscarded deletes the files in a list, and then the list, once no snapshot from before it is kept.
// The list may be of a commit that has failed, so it spares the files that are needed.
func (t *Table) sweepDiscarded(ctx context.Context, listKey string, needed map[string]bool) error {
	if w, _ := writerOf(listKey); int64(w.version) > t.Oldest().SequenceNumber {
		return nil
	}
	content, err := t.Get(ctx, listKey)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // Another merger has swept it.
	}
	if err != nil {
		return err
	}
	var keys []string
	if err := json.Unmarshal(content, &keys); err != nil {
		return Damage{listKey, err}
	}
	isSpared := func(key string) bool { return needed[key] || !strings.HasPrefix(path.Clean(key), t.Folder+"/") }
	if err := store.DeleteAll(ctx, t.store, slices.DeleteFunc(keys, isSpared)); err != nil {
		return err
	}
	return t.store.Delete(ctx, listKey)
}
