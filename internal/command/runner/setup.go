package runner

import (
	"context"
	"slices"
	"time"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/undo"
)

// setUp makes the flow's tables, and trims its undo records.
func (d *durable) setUp(ctx context.Context, s *session.Session, l *schema.Layout) error {
	steps := compiler.For(l).Setup()
	d.trimDue = nextTrim(l)
	if !s.State.HasBatches() {
		return s.Prepare(ctx, steps)
	}
	limits, err := storedLimits(ctx, s, l)
	if err != nil {
		return err
	}
	_, began := limits[schema.Began]
	if s.State.Format == schema.FormatVersion && (began || l.Undo == nil) { // all that setup writes is there
		steps = slices.DeleteFunc(steps, func(step ir.Step) bool {
			switch step.Statement.(type) {
			case ir.Insert, ir.Update:
				return true
			}
			return false
		})
	}
	if err := s.Prepare(ctx, steps); err != nil || !began && l.Undo != nil {
		return err
	}
	return undo.Trim(ctx, s, l, limits)
}

// storedLimits drops the limits if a table that they vouch for is gone, so that the records begin anew.
func storedLimits(ctx context.Context, s *session.Session, l *schema.Layout) (map[schema.Limit]int64, error) {
	if l.Undo == nil {
		return map[schema.Limit]int64{}, nil
	}
	catalog, err := s.Conn.Catalog(ctx, l.UndoTables()...)
	switch {
	case err != nil || !catalog.Has(l.Meta.Limits):
		return map[schema.Limit]int64{}, err
	case !catalog.Has(l.Undo) || l.Origins != nil && !catalog.Has(l.Origins):
		return map[schema.Limit]int64{}, s.Conn.Exec(ctx, ir.Drop{Table: l.Meta.Limits})
	}
	return s.Store().Limits(ctx)
}

func nextTrim(l *schema.Layout) time.Time {
	return time.Now().Add(min(undo.Slack(l.Flow.KeepUndo), time.Hour))
}

// trim is for a run that lasts.
func (d *durable) trim(ctx context.Context, r *run) error {
	if r.tables == nil || r.tables.layout.Undo == nil || time.Now().Before(d.trimDue) {
		return nil
	}
	l := r.tables.layout
	d.trimDue = nextTrim(l)
	return r.retrying(ctx, func() error {
		limits, err := r.store().Limits(ctx)
		if err != nil {
			return err
		}
		return undo.Trim(ctx, r.session, l, limits)
	})
}
