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

	"github.com/zeebo/xxh3"

	"github.com/lakefeed/lakefeed/internal/base/store"
)

// The log cannot tell an idle run from one that has crashed, and must not grow while nothing happens.
// So each run overwrites one small object now and then. These reports are no part of the lake's state.
const reportsFolder = privateFolder + "runs/"

// RunReport is what a run last said of itself.
type RunReport struct {
	// Claim is the number of the run's claim.
	Claim      int64     `json:"claim"`
	Host       string    `json:"host,omitempty"`
	PID        int       `json:"pid,omitempty"`
	ReportedAt time.Time `json:"reported_at,omitzero"`
	// Ended says that this is the run's last report. Failed says that LastError has ended it.
	Ended  bool `json:"ended,omitempty"`
	Failed bool `json:"failed,omitempty"`

	Connected     bool      `json:"source_connected"`
	BehindSeconds float64   `json:"behind_seconds"`
	LastError     string    `json:"last_error,omitempty"`
	LastErrorAt   time.Time `json:"last_error_at,omitzero"`
}

// Lease names a claim, and where its reports go.
type Lease struct {
	claim int64
	key   string
}

// Lease returns the writer's claim.
func (w *Writer) Lease() Lease { return leaseOf(w.claim, w.state.Claims[w.claim]) }

// leaseOf names the report of a group's worker after its first stream. No two live claims share a stream,
// and a lake never has more reports than streams, however many workers come and go.
func leaseOf(claim int64, streams []string) Lease {
	if len(streams) == 0 {
		return Lease{claim, reportsFolder + "all"}
	}
	return Lease{claim, fmt.Sprintf("%s%016x", reportsFolder, xxh3.HashString(slices.Min(streams)))}
}

// Report stores a report, unless a later claim has stored one in its place. An idle run does not know that it is fenced.
func (l Lease) Report(ctx context.Context, s store.Store, report RunReport) error {
	stored, err := l.read(ctx, s)
	if err != nil || stored.Claim > l.claim && l.isInLog(ctx, s, stored.Claim) {
		return err
	}
	report.Claim = l.claim
	data, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return s.Put(ctx, l.key, [][]byte{data})
}

// isInLog reports whether the log has come as far as a claim. It has not if the lake was restored to an earlier time.
func (Lease) isInLog(ctx context.Context, s store.Store, claim int64) bool {
	_, err := s.Size(ctx, entryKey(claim))
	return !errors.Is(err, fs.ErrNotExist)
}

// read returns the stored report, which is zero if there is none or it is damaged.
func (l Lease) read(ctx context.Context, s store.Store) (report RunReport, _ error) {
	data, err := s.Get(ctx, l.key, 0, -1)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return RunReport{}, err
	}
	_ = json.Unmarshal(data, &report) // The next report replaces a damaged one.
	return report, nil
}

// Reports returns the last report of each claim that is not fenced. That of a run which has made none has only its Claim.
func (s *State) Reports(ctx context.Context, from store.Store) ([]RunReport, error) {
	claims := slices.Sorted(maps.Keys(s.Claims))
	reports := make([]RunReport, len(claims))
	err := store.InParallel(ctx, len(claims), func(ctx context.Context, i int) (err error) {
		reports[i], err = leaseOf(claims[i], s.Claims[claims[i]]).read(ctx, from)
		if reports[i].Claim != claims[i] {
			reports[i] = RunReport{Claim: claims[i]}
		}
		return err
	})
	return reports, err
}

// Update applies the entries that the log has gained since the state was read.
func (s *State) Update(ctx context.Context, from store.Store) error {
	for {
		e, err := readEntry(ctx, from, s.Entry+1)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		s.apply(e)
	}
}
