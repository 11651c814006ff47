package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/command/joiner"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/capture"
	"github.com/scd2c/scd2c/internal/source/sources"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Status is the state of a flow. Its JSON is what status --json prints.
type Status struct {
	Target      string `json:"target"`
	Database    string `json:"database"`
	Batches     int64  `json:"batches"`
	Events      int64  `json:"events"`
	LastApplied string `json:"last_applied,omitempty"`

	Rows        int64 `json:"rows"`
	CurrentRows int64 `json:"current_rows"`
	AuxRows     int64 `json:"aux_rows"`
	LogRows     int64 `json:"log_rows"`
	Quarantined int64 `json:"quarantined"`

	CompactedBefore []string `json:"compacted_before,omitempty"`
	Position        string   `json:"position,omitempty"`
	SpecChanges     []string `json:"spec_changes,omitempty"`

	Failure     *store.Failure  `json:"failure,omitempty"`
	Waiting     *runner.Waiting `json:"waiting,omitempty"`
	Behind      *runner.Waiting `json:"behind,omitempty"` // the batches upstream that a joined flow does not show
	Capture     *capture.Lag    `json:"capture,omitempty"`
	JoinedBy    []string        `json:"joined_by,omitempty"`
	SourceError string          `json:"source_error,omitempty"` // why it is not known what waits

	UnfinishedForget bool `json:"unfinished_forget,omitempty"` // copies of its rows are left

	Aggregates []AggregateStatus `json:"aggregates,omitempty"`
	Sinks      []SinkStatus      `json:"sinks,omitempty"`

	specRefusal   error // what a run would say of the spec's changes
	sourceFailure error // the cause of SourceError
}

// LastTime is LastApplied, or zero if there is no batch.
func (s Status) LastTime() time.Time {
	last, _ := time.Parse(time.RFC3339Nano, s.LastApplied) // the database wrote it
	return last
}

// AggregateStatus is the size of an aggregate.
type AggregateStatus struct {
	Name    string `json:"name"`
	Groups  int64  `json:"groups"`
	Waiting int64  `json:"waiting"` // groups whose change is not emitted yet
}

// SinkStatus is how far a sink lags.
type SinkStatus struct {
	Name       string `json:"name"`
	Started    bool   `json:"started"`
	LagBatches int64  `json:"lag_batches"`
	LagRows    int64  `json:"lag_rows"`
	Failure    string `json:"failure,omitempty"`
}

// ReadStatus reads the state of the flow. It takes no lock. Only with everywhere does it
// ask another server than the flow's own for input that waits, since that may be slow.
func ReadStatus(ctx context.Context, config session.Config, everywhere bool) (status Status, err error) {
	err = config.With(ctx, session.Read, func(s *session.Session) error {
		status = Status{Target: config.Spec.Target.String(), Database: s.DB.Name()}
		f, err := s.Live()
		if err != nil && !errors.Is(err, session.ErrNoFlow) {
			return err
		}
		if s.Spec.Settings.Source.Captures() { // a slot that fills a disk must not need a flag to show
			status.Capture, status.sourceFailure = measureCapture(ctx, s)
		} else if everywhere || !isRemote(s.Spec.Settings.Source) {
			status.Waiting, status.sourceFailure = runner.FindWaiting(ctx, s, f)
		}
		if !s.Spec.Settings.Source.Captures() && status.sourceFailure == nil {
			status.sourceFailure = refuseLeftSlot(ctx, s)
		}
		if f != nil && f.Flow.IsJoined() {
			status.Behind, status.sourceFailure = findBehind(ctx, s)
		}
		for _, reader := range s.State.Readers {
			status.JoinedBy = append(status.JoinedBy, reader.Name)
		}
		if status.sourceFailure != nil { // it must not hide the rest of the status
			status.SourceError = render.WithoutPasswords(status.sourceFailure.Error())
		}
		noFlow := err
		status.Failure, err = s.Store().Failure(ctx)
		if err != nil || noFlow != nil {
			return cmp.Or(err, noFlow)
		}
		status.CompactedBefore = f.Flow.Horizon
		compareSpec(s, &status)
		erasure, err := s.UnfinishedErasure(ctx)
		if err != nil {
			return err
		}
		status.UnfinishedForget = erasure > 0
		if err := countRows(ctx, s, f, &status); err != nil {
			return err
		}
		return sinkLags(ctx, s, f, &status)
	})
	return status, err
}

func findBehind(ctx context.Context, s *session.Session) (w *runner.Waiting, err error) {
	if err := s.RequireUpstream(ctx); err != nil {
		return nil, err
	}
	l, err := s.LiveJoin()
	if err != nil {
		return nil, err
	}
	behind, err := joiner.Behind(ctx, s, l)
	for _, p := range behind {
		oldest, err := store.New(s.Conn, l.InputMeta(p.Target)).Batch(ctx, p.Shown+1)
		if err != nil || oldest == nil {
			return nil, err
		}
		since, _ := time.Parse(time.RFC3339Nano, oldest.Time) // the database wrote it
		w = w.Add(p.String(), since)
	}
	return w, err
}

func compareSpec(s *session.Session, status *Status) {
	_, changes, err := s.Resolve(s.State, session.Found{})
	if err != nil { // it may name a column that only the next batch brings
		return
	}
	for _, c := range changes {
		status.SpecChanges = append(status.SpecChanges, session.Describe(c))
	}
	status.specRefusal = s.RefuseChanges(changes, flow.Safe)
}

func isRemote(source flow.Source) bool {
	return source.IsStream() || source.Elsewhere() || slices.ContainsFunc(source.Files, flow.InBucket)
}

func countRows(ctx context.Context, s *session.Session, f *schema.Layout, status *Status) error {
	catalog, err := s.Conn.Catalog(ctx, f.Owned()...)
	count := func(t *ir.Table) (rows int64) {
		if err == nil && catalog.Has(t) {
			rows, err = s.Conn.Count(ctx, t.Rows())
		}
		return rows
	}
	status.AuxRows, status.LogRows, status.Quarantined = count(f.Aux), count(f.Changes), count(f.Meta.Quarantine)
	for _, a := range f.Aggregates {
		status.LogRows += count(a.Changes)
		status.Aggregates = append(status.Aggregates, AggregateStatus{a.Name, count(a.Table), count(a.Pending)})
	}
	if err != nil {
		return err
	}
	applied, err := s.Store().Applied(ctx)
	if err != nil {
		return err
	}
	status.Batches, status.Events, status.LastApplied = applied.Batches, applied.Events, applied.Last
	err = s.Conn.Totals(ctx, f.Target.Rows(), engine.Int(ir.Count(), &status.Rows),
		engine.Int(ir.CountIf(f.IsCurrent()), &status.CurrentRows))
	if err == nil && catalog.Has(f.Meta.Positions) && !f.Flow.Source.Captures() {
		status.Position, err = s.Store().Position(ctx, sources.For(source.Request{Spec: s.Spec}).PositionName)
	}
	return err
}

func sinkLags(ctx context.Context, s *session.Session, f *schema.Layout, status *Status) error {
	lags, err := delivery.Lags(ctx, s, f)
	if err != nil {
		return err
	}
	for _, lag := range lags {
		status.Sinks = append(status.Sinks, SinkStatus{lag.Sink, true, lag.Batches, lag.Rows, lag.Failure})
		if change := delivery.Change(f.Flow.Sinks, lag.SinkOffset); change != "" {
			status.SpecChanges = append(status.SpecChanges, change)
		}
	}
	for _, spec := range f.Flow.Sinks {
		if !slices.ContainsFunc(lags, func(lag delivery.Lag) bool { return lag.Sink == spec.Name }) {
			status.Sinks = append(status.Sinks, SinkStatus{Name: spec.Name})
		}
	}
	return nil
}
