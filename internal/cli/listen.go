package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/cli/monitor"
	ps "github.com/lakefeed/lakefeed/parquetschema"
)

// unreadyAfter is how long the store must fail before /readyz says so. One failed request should not count.
const unreadyAfter = 2 * time.Second

// listen serves the delivery's metrics and health, if --listen asks for that, until end is called.
func (d *delivery) listen(ctx context.Context) (end func(), _ error) {
	if d.settings.text("listen") == "" {
		return func() {}, nil
	}
	staleTables, endWatching := d.watchStaleTables(ctx)
	run := monitor.Run{Read: func() monitor.Reading { return d.reading(staleTables()) }, Unready: d.unready}
	if d.merging != nil {
		run.Merge = d.merging.reading
	}
	endServing, err := serve(d.settings, run)
	if err != nil {
		endWatching()
		return nil, err
	}
	return func() {
		endServing()
		endWatching()
	}, nil
}

// serve answers on the address of --listen, if there is one, until end is called.
func serve(s *settings, run monitor.Run) (end func(), _ error) {
	address := s.text("listen")
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.Hint(fault.Usagef("--listen: %w", err), "give a free port, as in --listen :9464 or --listen 127.0.0.1:9464")
	}
	slog.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
	go func() {
		if err := monitor.Serve(listener, run); !errors.Is(err, net.ErrClosed) {
			slog.Error("--listen has stopped answering", "error", err.Error())
		}
	}()
	return func() { _ = listener.Close() }, nil
}

// unready returns why nothing can be committed now, or nil.
func (d *delivery) unready() error {
	if outage := d.lake.Outage(); outage > unreadyAfter {
		return fmt.Errorf("the store has been failing for %s", outage.Round(time.Second))
	}
	health := d.worker.Stats.Health.At(time.Now())
	switch {
	case health.Connected:
		return nil
	case health.LastError != "":
		return fmt.Errorf("the source is not connected: %s", health.LastError)
	case !d.worker.Stats.Running.Load():
		return errors.New("this run does not hold the lake")
	default:
		return errors.New("the source is not connected yet")
	}
}

// reading gathers the values of the metrics.
func (d *delivery) reading(staleTables int) monitor.Reading {
	stats := d.worker.Stats
	t := stats.Totals()
	health := stats.Health.At(time.Now())
	r := monitor.Reading{
		Read: stats.Read.Load(), Changes: t.Changes, Rows: t.Rows, Files: t.Files, Bytes: t.Bytes, Tables: len(t.Tables),
		Batches: map[string]int64{}, Losses: map[string]int64{},
		Rejects: t.Rejects, Duplicates: stats.Duplicates.Load(), Splits: stats.Splits.Load(),
		Commits: t.Commits, StoreRetries: d.lake.Retries(), CommitTime: t.CommitTime, Lag: t.Lag, LastCommit: t.LastCommit,
		Buffered: stats.Buffered(), StaleTables: staleTables, Retained: -1,
		Connected: health.Connected, Behind: health.Behind, LastError: health.LastErrorAt,
	}
	for _, reason := range []ps.Reason{
		ps.ReasonRows, ps.ReasonBytes, ps.ReasonTime, ps.ReasonTransaction, ps.ReasonRefresh, ps.ReasonAccepted, ps.ReasonEnd, ps.ReasonError,
	} {
		r.Batches[string(reason)] = t.Batches[reason]
	}
	for loss := range lossDescriptions {
		r.Losses[loss.String()] = t.Losses[loss]
	}
	if d.source.retained != nil {
		r.Retained = d.source.retained()
	}
	return r
}
