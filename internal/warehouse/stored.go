package warehouse

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/store"
	"github.com/lakefeed/lakefeed/internal/lake/table"
	"github.com/lakefeed/lakefeed/internal/warehouse/iceberg"
	"github.com/lakefeed/lakefeed/internal/warehouse/record"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// These are a table's properties. The first three are also in each snapshot's summary.
const (
	lakeProperty     = "lakefeed.lake"
	batchProperty    = "lakefeed.batch"
	manifestProperty = "lakefeed.manifest-sha256"
	tableProperty    = "lakefeed.table"
	staleProperty    = "lakefeed.stale"
	stateProperty    = "lakefeed.state"
	historyProperty  = "lakefeed.history"
	// firstBatchKey, in a summary, is the first batch that the snapshot before lacks.
	firstBatchKey = "lakefeed.first-batch"
)

// format is the version of what lakefeed stores with a table: the properties, the carry, and the names of files.
const format = 1

// privateState is the JSON in stateProperty.
type privateState struct {
	Format int            `json:"format"`
	Layout *record.Layout `json:"layout"`
	// Lineage says that the carry's rows end in theirs, as all rows do in a table of version 3.
	Lineage bool `json:"lineage,omitempty"`
	// Sequence is that of lakefeed's last snapshot, and Rows counts the rows in it.
	Sequence int64 `json:"sequence"`
	Rows     int64 `json:"rows"`
	// Described is the batch whose manifest has the shape that the layout was made from, or 0.
	Described int64 `json:"described,omitempty"`
	// Carry is the name of the file in metadata/ that has the [reduce.Carry], unless that is empty.
	Carry string `json:"carry,omitempty"`
}

// stored is a table of the warehouse, or the place for one.
type stored struct {
	*iceberg.Table
	privateState
	tableID
	// batch is the last that it holds.
	batch int64
	// tampered is set if another program has written to the table, which then cannot be merged.
	tampered error
}

func (s *stored) exists() bool { return s.Version > 0 }

func (s *stored) carryKey() string { return s.Folder + "/metadata/" + s.Carry }

// ErrMoved is in the error for a table that is not where its metadata says.
var ErrMoved = errors.New("a warehouse cannot be moved, since Iceberg's paths are absolute")

// lakeIdentity identifies a lake, and what it has had in each batch.
type lakeIdentity struct {
	lake store.Store
	id   string
	// digests maps a batch to a function that returns its manifest's digest, so that each is read once.
	mu      sync.Mutex
	digests map[int64]func() (string, error)
}

// digest returns the SHA-256 of a batch's manifest, or "" if there is none.
func (h *lakeIdentity) digest(ctx context.Context, batch int64) (string, error) {
	h.mu.Lock()
	if h.digests[batch] == nil {
		h.digests[batch] = sync.OnceValues(func() (string, error) {
			content, err := h.lake.Get(ctx, ps.ManifestPath(batch), 0, -1)
			if errors.Is(err, fs.ErrNotExist) {
				return "", nil
			}
			sum := sha256.Sum256(content)
			return hex.EncodeToString(sum[:]), err
		})
	}
	read := h.digests[batch]
	h.mu.Unlock()
	return read()
}

func (w Warehouse) identify(lakeID string) *lakeIdentity {
	return &lakeIdentity{lake: w.Lake, id: lakeID, digests: map[int64]func() (string, error){}}
}

// find is open for a table whose folder is not known yet.
func (w Warehouse) find(ctx context.Context, h *lakeIdentity, n naming, t *table.Table, history bool) (*stored, error) {
	folder, err := w.folderOf(ctx, n, t)
	if err != nil {
		return nil, err
	}
	if history {
		folder += historySuffix
	}
	return w.open(ctx, h, tableID{t.Name(), history}, folder)
}

// open loads a table, and checks that it is this lake's.
func (w Warehouse) open(ctx context.Context, h *lakeIdentity, id tableID, folder string) (*stored, error) {
	t, err := w.load(ctx, folder)
	if err != nil {
		return nil, w.explain(err, folder)
	}
	s := &stored{Table: t, tableID: id, privateState: privateState{Layout: new(record.Layout)}}
	if !s.Declared() {
		return s, nil
	}
	if err := w.checkOwner(s, h.id); err != nil {
		return nil, err
	}
	if err := s.readState(); err != nil {
		return nil, w.explain(err, folder)
	}
	if !s.exists() {
		s.takeFieldIDs()
		return s, nil
	}
	digest, err := h.digest(ctx, s.batch)
	if err != nil {
		return nil, err
	}
	if digest != s.Properties[manifestProperty] {
		return nil, fault.New(fmt.Sprintf("it holds batch %d of another history, as when the lake has been restored from a backup", s.batch), w.remakeCure(folder))
	}
	if !s.isAsWritten() {
		s.tampered = w.explain(errTampered, folder)
	}
	return s, nil
}

func (w Warehouse) foreignCure() string {
	if w.Catalog != nil {
		return "give this lake a --warehouse of its own, and namespaces of its own with --catalog-prefix"
	}
	return "move it away, or give this lake a --warehouse of its own"
}

func (w Warehouse) checkOwner(s *stored, lakeID string) error {
	owner := tableID{s.Properties[tableProperty], s.Properties[historyProperty] != ""}
	switch {
	case s.Properties[lakeProperty] == "":
		return fault.Hint(fmt.Errorf("%s is a table already, and %w", s.Folder, iceberg.ErrForeign), w.foreignCure())
	case s.Properties[lakeProperty] != lakeID:
		return fault.New(s.Folder+" is a table that another lake feeds", w.foreignCure())
	case owner != s.tableID:
		return fault.New(fmt.Sprintf("%s holds the table %s", s.Folder, owner), w.remakeCure(s.Folder))
	case w.isAt(s.Location, s.Folder):
		return nil
	case s.InCatalog():
		return fault.New(fmt.Sprintf("the catalog has it at %s, and not at %s/%s", s.Location, w.Root, s.Folder),
			"name the --warehouse in which the catalog keeps it; a catalog that chooses each table's folder itself cannot be used")
	}
	return fault.Hint(fmt.Errorf("it was made at %s, and %w", s.Location, ErrMoved), "move it back, or merge into an empty --warehouse")
}

func (s *stored) readState() error {
	err := json.Unmarshal([]byte(s.Properties[stateProperty]), &s.privateState)
	if s.Format > format {
		return fault.New("a later release of lakefeed has written it", "use that release")
	}
	if err == nil {
		s.batch, err = strconv.ParseInt(s.Properties[batchProperty], 10, 64)
	}
	if err != nil || s.Layout == nil || s.exists() && len(s.Snapshots) == 0 {
		return iceberg.Damage{Key: s.Folder, Cause: errors.New("its lakefeed.* properties have been changed")}
	}
	s.Layout.Prepare()
	return nil
}

func (w Warehouse) remakeCure(folder string) string {
	cure := fmt.Sprintf("delete %s/%s", strings.TrimPrefix(w.Root, "file://"), folder)
	if w.Catalog != nil {
		cure += " and drop the table from the catalog"
	}
	if strings.HasSuffix(folder, historySuffix) {
		return cure + ", and the next merge makes it again from what the lake still has; copy older rows elsewhere first"
	}
	return cure + ", and the next merge makes it again from the lake; if that has expired batches, first empty it for a new snapshot with --refresh-tables"
}

// explain adds the next step to an error that says a table cannot be used.
func (w Warehouse) explain(err error, folder string) error {
	_, isDamage := errors.AsType[iceberg.Damage](err)
	switch {
	case isDamage:
		return fault.Hint(err, "restore it, or "+w.remakeCure(folder))
	case errors.Is(err, errTampered):
		return fault.Hint(err, w.remakeCure(folder))
	case errors.Is(err, iceberg.ErrForeign):
		return fault.Hint(err, w.foreignCure())
	case errors.Is(err, iceberg.ErrInCatalog):
		return fault.Hint(err, "add the --catalog that it was merged with")
	case errors.Is(err, iceberg.ErrNotInCatalog):
		return fault.Hint(err, "name the --catalog and --catalog-prefix that it was merged with; if it was dropped, register its newest metadata file again, or "+w.remakeCure(folder))
	}
	return err
}

// staleText returns the value of staleProperty, or "".
func staleText(reasons []ps.Stale) string {
	texts := make([]string, len(reasons))
	for i, reason := range reasons {
		texts[i] = fmt.Sprintf("%s since batch %d: %s. The cure: %s.", reason.Kind, reason.Batch, reason.Reason, reason.Cure)
	}
	return strings.Join(texts, " ")
}
