package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/store"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// Expiries form a chain as the log's entries do. Each is created only if it is absent, so of two processes one wins and the
// other goes on from the winner's. An expiry names the files that it gives up. Anyone may delete those, and must before writing the next.

// Expiry says what [Expire] may delete.
type Expiry struct {
	// Before is the time before which a batch must have been committed.
	Before time.Time
	// Merged holds the last batch that may go for each table. A table that is absent keeps all. If it is nil, no table keeps any.
	Merged map[string]int64
	// DryRun makes the report, and writes nothing.
	DryRun bool
	// Visit, if it is set, is told of each object that is deleted, or would be.
	Visit func(key string)
}

// ExpiryReport is what one call of [Expire] has deleted. Two calls that race may both count a file.
type ExpiryReport struct {
	// Tables has the new floor of each table that has lost files. Its sums are those of this call, and so are those of Rejects.
	Tables  map[string]ps.Floor
	Rejects ps.Floor
	// Leftovers counts the staged files and unfinished writes that crashes had left.
	Leftovers int64

	// Held has the tables that keep files which are old enough, since those are not merged.
	Held map[string]ps.Held
	// Spared counts the staged files and unfinished writes that are old enough, but whose run may be alive.
	Spared int64
}

// Total returns the number and size of the data files and files of rejects that were deleted.
func (r ExpiryReport) Total() (files, bytes int64) {
	for _, floor := range r.Tables {
		files += floor.Files
		bytes += floor.Bytes
	}
	return r.Rejects.Files + files, r.Rejects.Bytes + bytes
}

// expirer is one call of Expire.
type expirer struct {
	Expiry
	store  store.Store
	state  *State
	report ExpiryReport
	// last is the last expiry, which is finished.
	last *ps.Expiry
}

// Expire deletes the data files and rejects of old batches, and what crashes have left. It may be killed, and may run beside
// writers, readers and other calls of itself. The state may be out of date, and is not changed. The store must honour Create.
// After an error, the report has what was finished before it.
func Expire(ctx context.Context, s store.Store, state *State, e Expiry) (ExpiryReport, error) {
	if state.format == 1 {
		return ExpiryReport{}, fault.New("the lake's log is still at format 1, and the release that wrote it would take expired files for lost ones",
			"deliver into it once with this release, which raises the format; that needs no new changes")
	}
	x := &expirer{Expiry: e, store: s, state: state, report: ExpiryReport{Tables: map[string]ps.Floor{}}}
	// Staged copies go first, so that no writer that was paused can publish one whose file has expired.
	if err := x.removeLeftovers(ctx); err != nil {
		return x.report, err
	}
	for {
		err := x.advance(ctx)
		if !errors.Is(err, errOvertaken) {
			return x.report, err
		}
	}
}

// errOvertaken means that the next expiry's number is taken, by another process or by a request whose reply was lost.
var errOvertaken = errors.New("the expiry exists")

// advance finishes the lake's last expiry, and then writes and finishes as many more as it takes.
func (x *expirer) advance(ctx context.Context) error {
	expired, err := ReadExpired(ctx, x.store)
	if err != nil {
		return err
	}
	if err := x.catchUpWith(ctx, expired.Expiry); err != nil {
		return err
	}
	x.last = expired.Expiry
	if expired.Unfinished {
		x.last, err = readExpiry(ctx, x.store, expired.Number-1)
		if err != nil {
			return err
		}
		if err := x.finish(ctx, expired.Expiry); err != nil {
			return err
		}
	}
	if err := x.expireOldBatches(ctx); err != nil {
		return err
	}
	x.report.Held = x.last.Held
	return nil
}

// catchUpWith reads the state again if another process has expired batches that it lacks.
func (x *expirer) catchUpWith(ctx context.Context, last *ps.Expiry) (err error) {
	if last.Checked <= x.state.Batch {
		return nil
	}
	x.state, err = Read(ctx, x.store)
	if err == nil && last.Checked > x.state.Batch {
		return damagedExpiry(ps.ExpiryPath(last.Number), beyondTheLog(last))
	}
	return err
}

// draft returns the next expiry, which gives up nothing yet.
func (x *expirer) draft() *ps.Expiry {
	next := &ps.Expiry{
		Format: ps.Format, Number: x.last.Number + 1, Checked: x.last.Checked, Rejects: x.last.Rejects,
		Tables: map[string]ps.Floor{}, Held: map[string]ps.Held{}, Paths: []string{},
	}
	maps.Copy(next.Tables, x.last.Tables)
	maps.Copy(next.Held, x.last.Held)
	return next
}

// commit writes and finishes a draft, unless it has nothing new.
func (x *expirer) commit(ctx context.Context, next *ps.Expiry) error {
	if len(next.Paths) == 0 && next.Checked == x.last.Checked && maps.Equal(next.Held, x.last.Held) {
		return nil
	}
	if !x.DryRun {
		if err := x.create(ctx, next); err != nil {
			return err
		}
	}
	return x.finish(ctx, next)
}

func (x *expirer) create(ctx context.Context, next *ps.Expiry) error {
	next.CreatedAt = now()
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	err = x.store.Create(ctx, ps.ExpiryPath(next.Number), append(data, '\n'))
	if errors.Is(err, fs.ErrExist) {
		return errOvertaken
	}
	return err
}

// finish deletes the files of the expiry after the last, and counts them.
func (x *expirer) finish(ctx context.Context, next *ps.Expiry) error {
	var raised []string
	for name, floor := range next.Tables {
		if floor.Batch > x.last.Tables[name].Batch {
			raised = append(raised, name)
		}
	}
	if !x.DryRun {
		if err := x.deleteFiles(ctx, next, raised); err != nil {
			return err
		}
	}
	for _, name := range raised {
		x.report.Tables[name] = withRise(x.report.Tables[name], x.last.Tables[name], next.Tables[name])
	}
	if next.Rejects.Batch > x.last.Rejects.Batch {
		x.report.Rejects = withRise(x.report.Rejects, x.last.Rejects, next.Rejects)
	}
	for _, key := range next.Paths {
		x.visit(key)
	}
	x.last = next
	return nil
}

// withRise returns the floor to, whose sums are those of sum and of what lies between the two floors.
func withRise(sum, from, to ps.Floor) ps.Floor {
	to.Files += sum.Files - from.Files
	to.Rows += sum.Rows - from.Rows
	to.Bytes += sum.Bytes - from.Bytes
	return to
}

func (x *expirer) visit(key string) {
	if x.Visit != nil {
		x.Visit(key)
	}
}

// deleteFiles is the part of finish that writes. raised names the tables that lose files.
func (x *expirer) deleteFiles(ctx context.Context, next *ps.Expiry, raised []string) error {
	// Files go in any order, so only a mark that comes before them all keeps a saved view from showing part of a table.
	var marks, oldMarks []string
	for _, name := range raised {
		marks = append(marks, markKey(next.Tables[name].Folder, next.Tables[name].Batch, MarkExpired))
		if old, had := x.last.Tables[name]; had {
			oldMarks = append(oldMarks, markKey(old.Folder, old.Batch, MarkExpired))
		}
	}
	// The expiry must be durable before its marks and deletes are.
	if err := x.store.Sync(ctx); err != nil {
		return err
	}
	if err := putMarks(ctx, x.store, marks); err != nil {
		return err
	}
	if err := store.DeleteAll(ctx, x.store, slices.Concat(next.Paths, oldMarks)); err != nil {
		return err
	}
	if err := x.store.Sync(ctx); err != nil {
		return err
	}
	// A process that was paused may move this number back. The next call then only repeats the last deletes.
	return x.store.Put(ctx, finishedExpiryKey, [][]byte{fmt.Appendln(nil, next.Number)})
}
