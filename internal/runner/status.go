package runner

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/changelog"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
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

	Aggregates []AggregateStatus `json:"aggregates,omitempty"`
	Sinks      []SinkStatus      `json:"sinks,omitempty"`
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

// Status reads the state of the flow. It takes no lock.
func (r *Runner) Status(ctx context.Context) (status Status, err error) {
	err = r.within(ctx, reading, func(s *session) error {
		status = Status{Target: r.spec.Target.String(), Database: s.db.Name()}
		f, err := s.live()
		if err != nil {
			return err
		}
		status.CompactedBefore = f.Horizon
		if _, changes, err := s.resolve(findings{}); err == nil {
			for _, c := range changes {
				status.SpecChanges = append(status.SpecChanges, describeChange(c))
			}
		}
		if err := s.countRows(ctx, f, &status); err != nil {
			return err
		}
		return s.sinkLags(ctx, f, &status)
	})
	return status, err
}

func (s *session) countRows(ctx context.Context, f *lower.Flow, status *Status) error {
	catalog, err := s.conn.Catalog(ctx, f.Owned()...)
	count := func(t *ir.Table) (rows int64) {
		if err == nil && catalog.Has(t) {
			rows, err = s.conn.Number(ctx, lower.CountRows(t))
		}
		return rows
	}
	status.AuxRows, status.LogRows, status.Quarantined = count(f.Aux), count(f.Changes), count(f.BadRows)
	for _, a := range f.Aggregates {
		subject := f.Subject(a.Name)
		status.LogRows += count(subject.Log)
		status.Aggregates = append(status.Aggregates, AggregateStatus{a.Name, count(subject.Table), count(subject.Pending)})
	}
	if err != nil {
		return err
	}
	applied, err := s.conn.Row(ctx, f.Applied())
	if err != nil {
		return err
	}
	status.Batches, status.Events, status.LastApplied = engine.Integer(applied[0]), engine.Integer(applied[1]), applied[2].Text
	rows, err := s.conn.Row(ctx, f.CountCurrent())
	if err != nil {
		return err
	}
	status.Rows, status.CurrentRows = engine.Integer(rows[0]), engine.Integer(rows[1])
	if catalog.Has(f.Positions) {
		status.Position, err = s.recall(ctx, kafkaPosition)
	}
	return err
}

func (s *session) sinkLags(ctx context.Context, f *lower.Flow, status *Status) error {
	places, err := s.places(ctx)
	if err != nil {
		return err
	}
	for _, place := range places {
		batches, rows, err := s.lag(ctx, f, place)
		if err != nil {
			return err
		}
		status.Sinks = append(status.Sinks, SinkStatus{place.Sink, true, batches, rows, place.Failure})
		if change := sinkChange(f.Sinks, place); change != "" {
			status.SpecChanges = append(status.SpecChanges, change)
		}
	}
	for _, spec := range f.Sinks {
		if !slices.ContainsFunc(places, func(p changelog.Place) bool { return p.Sink == spec.Name }) {
			status.Sinks = append(status.Sinks, SinkStatus{Name: spec.Name})
		}
	}
	return nil
}
