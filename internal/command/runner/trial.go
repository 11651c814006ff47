package runner

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// MySQL cannot undo a change to a table, and a column stays for good. So
// a batch that comes with a change to the columns is first tried by itself.

// changesColumns reports whether the run is to change the flow's columns, and has a batch at hand to try that with.
func (r *run) changesColumns() bool {
	s := r.session
	atHand := r.readsTable() || !r.job.Follow && !r.job.Quarantined && (len(r.job.Files) > 0 || s.Spec.Settings.Source.Kafka == nil)
	if !r.committer.mode().permanent || !s.State.HasBatches() || s.State.Migration != nil || !atHand {
		return false
	}
	_, changes, err := s.Resolve(s.State, session.Found{})
	return err == nil && s.RefuseChanges(changes, flow.Safe) == nil && slices.ContainsFunc(changes, func(c flow.Change) bool { return c.Key == "columns" })
}

// tryNewColumns refuses a batch that does not fit the spec's columns. It is done with one that was applied before, which proves nothing.
func (a *attempt) tryNewColumns(ctx context.Context) (done bool, err error) {
	r := a.run
	next, _, err := r.session.Resolve(r.session.State, session.Found{Version: a.batch.Version.Natural.Type()})
	if err != nil {
		return false, err
	}
	if next.OnNewColumn == flow.AddNewColumns { // those have a trial of their own
		next.OnNewColumn = flow.IgnoreNewColumns
	}
	if a.batch.InDatabase {
		return false, r.checkTable(ctx, a.batch, next)
	}
	lookup := r.beside(schema.New(next)).newAttempt(a.batch)
	done, err = lookup.identifyFiles(ctx)
	if done || err != nil {
		a.summary = lookup.summary
		return done, err
	}
	return false, r.tryAlone(ctx, a.batch, *next)
}

// tryAlone applies a batch to empty scratch tables for next.
func (r *run) tryAlone(ctx context.Context, b *source.Batch, next flow.Flow) error {
	next.Aggregates = nil
	empty, err := r.session.Scratch(ctx, next, nil)
	if err != nil {
		return err
	}
	return r.beside(empty).attemptOnce(ctx, b)
}

// beside is a run of the same job on other tables, which leaves this one as it is.
func (r *run) beside(l *schema.Layout) *run {
	other := newRun(r.session, r.job, scratch{})
	other.warnings = r.warnings
	other.use(l)
	return other
}
