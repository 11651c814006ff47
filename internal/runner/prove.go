package runner

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
)

// MySQL cannot undo a change to a table, and a column stays for good. So
// a batch that comes with a change to the columns is first tried by itself.

// changesColumns reports whether the run is to change the flow's columns, and has a batch at hand to try that with.
func (u *run) changesColumns() bool {
	source := u.spec.Settings.Source
	atHand := u.lowering().FromTable || !u.Follow && (len(u.Files) > 0 || source.Kafka == nil)
	if u.DryRun || !u.born() || u.migration != nil || !atHand {
		return false
	}
	_, changes, err := u.resolve(findings{})
	return err == nil && u.refuseChanges(changes, flow.Safe) == nil && slices.ContainsFunc(changes, func(c flow.Change) bool { return c.Key == "columns" })
}

// prove refuses a batch that does not fit the spec's columns. It is done with one that was applied before, which proves nothing.
func (a *application) prove(ctx context.Context) (done bool, err error) {
	next, _, err := a.resolve(findings{version: a.version.natural.Type()})
	if err != nil {
		return false, err
	}
	if next.OnNewColumn == flow.AddNewColumns { // those have a trial of their own
		next.OnNewColumn = flow.IgnoreNewColumns
	}
	b := *a.batch
	probe := &application{run: &run{session: a.session, Job: a.Job, flow: lower.New(next, a.lowering()), warned: a.warned}, batch: &b}
	if a.table {
		return false, probe.checkTable(ctx, &b)
	}
	if done, err = probe.identify(ctx); done || err != nil {
		a.summary = probe.summary
		return done, err
	}
	return false, a.tryAlone(ctx, *a.batch, *next)
}

// tryAlone applies a batch to empty stand-ins for the tables of next.
func (u *run) tryAlone(ctx context.Context, b batch, next flow.Flow) error {
	next.Aggregates = nil
	apart := *u.session
	apart.access = reading
	trial, err := apart.trial(ctx, next, lower.Options{}, func(*lower.Flow, *ir.Table) bool { return false })
	if err != nil {
		return err
	}
	alone := &run{session: &apart, Job: u.Job, flow: trial, plans: map[bool]*plans{}, onTrial: true, warned: u.warned}
	return alone.attemptCopy(ctx, b)
}

// attemptCopy applies a batch whose sources stay another's to close.
func (u *run) attemptCopy(ctx context.Context, b batch) error {
	b.release = nil
	defer b.close()
	return (&application{run: u, batch: &b}).attempt(ctx)
}
