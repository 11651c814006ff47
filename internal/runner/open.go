package runner

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
)

// resume opens a flow that has batches already.
func (u *run) resume(ctx context.Context) error {
	if u.migration != nil {
		if u.DryRun {
			return errUnfinished
		}
		u.notef("finishing a migration that was interrupted")
		if err := u.finishMigration(ctx); err != nil {
			return err
		}
	}
	if !u.born() {
		return nil
	}
	return u.open(ctx, findings{})
}

func (u *run) lowering() lower.Options {
	options := lower.Options{FromTable: len(u.Files) == 0 && u.spec.Settings.Source.Table.Name != ""}
	if u.Follow {
		options.BatchRows = u.BatchRows
	}
	return options
}

// open makes the flow ready for batches, taking the safe changes of the spec and of found.
// If it fails the run has no flow, so that another try starts with resume.
func (u *run) open(ctx context.Context, found findings) (err error) {
	if u.born() && !u.DryRun { // sinks and aggregates add batches too, and a new column must come after all
		if u.lastBatch, err = u.conn.Number(ctx, u.books.LastBatch()); err != nil {
			return err
		}
	}
	next, changes, err := u.basis().resolve(found)
	if err != nil {
		return err
	}
	if err := u.refuseChanges(changes, flow.Safe); err != nil {
		return err
	}
	for _, c := range changes {
		u.notef("%s", describeChange(c))
	}
	u.plans = map[bool]*plans{}
	if u.DryRun {
		return u.openForTrial(ctx, next)
	}
	u.stopCourier()
	u.flow = nil
	if u.born() && next.JSON() != u.meaning.JSON() {
		planned, err := u.planMigration(ctx, next, nil)
		if err != nil {
			return err
		}
		if err := u.migrate(ctx, planned); err != nil {
			return err
		}
	}
	// A second try keeps what the first made, or failures at short intervals would never let it finish.
	if !u.cleared || u.meaning != nil && u.meaning.JSON() != next.JSON() {
		if err := u.clearLeftovers(ctx); err != nil {
			return err
		}
	}
	u.cleared = true
	f := lower.New(next, u.lowering())
	if err := u.prepare(ctx, f.Prepare()); err != nil {
		return err
	}
	u.meaning = &next.Meaning
	if err := u.enrolSinks(ctx, f); err != nil {
		return err
	}
	if err := u.recallSource(ctx, f); err != nil {
		return err
	}
	u.flow, u.courier = f, u.startCourier(ctx, f, f.Sinks)
	return nil
}

// plans are the steps of a batch, made once.
type plans struct {
	work, read, check, write, advance []ir.Step
}

func (u *run) plansFor(sliced bool) (*plans, error) {
	if p := u.plans[sliced]; p != nil {
		return p, nil
	}
	f := u.flow
	if sliced {
		f = f.Sliced()
	}
	p := &plans{read: f.Read(), advance: f.Advance()}
	p.check, p.write = f.Apply()
	p.work = slices.DeleteFunc(f.CreateWork(p.check, p.write), func(s ir.Step) bool { return s.Statement.(ir.Create).Table == f.Input() })
	u.plans[sliced] = p
	return p, ir.Verify(p.read, p.check, p.write, p.advance)
}

// dropEmptyRecord completes abandon, for a flow that failed before its meaning was stored.
func (u *run) dropEmptyRecord(ctx context.Context) {
	if u.conn == nil || u.access != writing || u.meaning != nil {
		return
	}
	if rows, err := u.conn.Number(ctx, lower.CountRows(u.books.Record)); err == nil && rows == 0 {
		_ = u.conn.Exec(ctx, ir.Drop{Table: u.books.Record}) // the next run can use it as it is
	}
}
