package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/sink"
)

// How long a run that was told to stop still tries to hand its changes on.
const farewell = 10 * time.Second

// run is one Job under way.
type run struct {
	*session
	Job
	flow    *lower.Flow     // nil until the columns are known
	plans   map[bool]*plans // by whether they are sliced
	courier *sink.Courier
	onTrial bool // flow's tables are stand-ins

	position  string // the source's, as stored
	feedTable string // the one table that a change-capture feed has shown
	warned    map[string]bool
}

// plans are the steps of a batch, made once.
type plans struct {
	work, read, check, write, advance []ir.Step
}

// Run applies the job's batches in order, and stops at the first that fails.
// When ctx ends the batch under way is rolled back; that is no error under Follow.
func (r *Runner) Run(ctx context.Context, job Job) error {
	if err := job.check(r); err != nil {
		return err
	}
	job.BatchRows, job.BatchInterval = cmp.Or(job.BatchRows, DefaultBatchRows), cmp.Or(job.BatchInterval, DefaultBatchInterval)
	a := writing
	if job.DryRun {
		a = trying
	}
	err := r.within(ctx, a, func(s *session) error {
		u := &run{session: s, Job: job, warned: map[string]bool{}}
		err := u.applyAll(ctx)
		if errors.Is(err, context.Canceled) && job.Follow {
			err = nil
		}
		return errors.Join(err, u.finish(ctx))
	})
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted: the batch under way was rolled back, and those before it stay\nhint: run the command again to carry on")
	}
	return err
}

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

func (u *run) applyAll(ctx context.Context) error {
	if err := u.resume(ctx); err != nil {
		return err
	}
	source, err := u.openSource(ctx)
	if err != nil {
		return err
	}
	defer source.close()
	if u.Follow {
		return u.follow(ctx, source)
	}
	return u.exhaust(ctx, source)
}

func (u *run) exhaust(ctx context.Context, source source) error {
	for {
		b, err := source.next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := u.apply(ctx, b); err != nil {
			return err
		}
		if err := u.emitDue(ctx, source.timers); err != nil {
			return err
		}
	}
}

func (u *run) lowering() lower.Options {
	options := lower.Options{FromTable: len(u.Files) == 0 && u.spec.Settings.Source.Table.Name != ""}
	if u.Follow {
		options.BatchRows = u.BatchRows
	}
	return options
}

// open makes the flow ready for batches, taking the safe changes of the spec and of found.
func (u *run) open(ctx context.Context, found findings) error {
	next, changes, err := u.resolve(found)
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
	if u.born() && next.JSON() != u.meaning.JSON() {
		planned, err := u.planMigration(ctx, next, nil)
		if err != nil {
			return err
		}
		if err := u.migrate(ctx, planned); err != nil {
			return err
		}
	}
	if err := u.clearLeftovers(ctx); err != nil {
		return err
	}
	f := lower.New(next, u.lowering())
	if err := u.prepare(ctx, f.Prepare()); err != nil {
		return err
	}
	u.flow, u.meaning = f, &next.Meaning
	if err := errors.Join(u.enrolSinks(ctx, f), u.recallSource(ctx)); err != nil {
		return err
	}
	u.courier = u.startCourier(ctx, f, f.Sinks)
	return nil
}

// openForTrial readies a dry run: in a transaction that is never committed, on
// the flow's own tables if they will do as they are, and else on stand-ins.
func (u *run) openForTrial(ctx context.Context, next *flow.Flow) (err error) {
	if u.flow != nil && u.conn != nil {
		u.conn.Rollback()
	}
	u.flow = lower.New(next, u.lowering())
	catalog, err := u.conn.Catalog(ctx, u.flow.Needed()...)
	if err != nil {
		return err
	}
	if err := u.conn.Run(ctx, []ir.Step{u.flow.CheckOwnership()}, nil); err != nil {
		return err
	}
	if u.born() && catalog.Has(u.books.Positions) {
		if err := u.recallSource(ctx); err != nil {
			return err
		}
	}
	missing := slices.ContainsFunc(u.flow.Needed(), func(t *ir.Table) bool { return !catalog.Has(t) })
	if u.onTrial = missing || !u.born() || next.JSON() != u.meaning.JSON(); u.onTrial {
		if u.flow, err = u.trial(ctx, *next, u.lowering(), func(*lower.Flow, *ir.Table) bool { return true }); err != nil {
			return err
		}
	}
	return u.conn.Begin(ctx)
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

func (u *run) stopCourier() {
	if u.courier != nil {
		u.courier.Stop()
		u.courier = nil
	}
}

// finish hands on what is logged or waiting, also after a batch has failed.
func (u *run) finish(ctx context.Context) error {
	defer u.abandon(ctx)
	defer u.stopCourier()
	if u.courier == nil || u.conn == nil || !u.born() {
		return nil
	}
	patient, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, stop) })()
	if err := u.retrying(patient, func() error { return u.emitAll(patient, u.flow) }); err != nil {
		return err
	}
	err := undelivered(u.courier.Drain(patient))
	if err != nil && u.Follow && ctx.Err() != nil {
		u.notef("%v", err)
		return nil
	}
	return err
}

// A run that does not follow gives up after this many tries, about half a minute.
const mostTries = 9

// retrying repeats attempt, on a new connection, while the failure is one that may pass.
func (u *run) retrying(ctx context.Context, attempt func() error) error {
	pause := 100 * time.Millisecond
	for try := 1; ; try++ {
		err := u.reconnect(ctx)
		if err == nil {
			err = attempt()
		}
		// A duplicate in the ledger, or a lock that has gone to another, means a second writer.
		contested := engine.Duplicate(err) || errors.Is(err, engine.ErrBusy)
		passing := engine.Transient(err) || errors.Is(err, engine.ErrFileLocked) && u.Follow
		if !passing && !contested || u.DryRun || try >= mostTries && (contested || !u.Follow) {
			return err
		}
		u.notef("trying again in %s: %v", pause, err)
		_ = u.disconnect() // the connection may be broken
		if err := engine.Pause(ctx, pause); err != nil {
			return err
		}
		pause = min(2*pause, 15*time.Second)
	}
}

func (u *run) reconnect(ctx context.Context) error {
	if u.conn != nil {
		return nil
	}
	before := u.state
	err := u.connect(ctx)
	switch {
	case err != nil:
		_ = u.disconnect() // err says more
		u.state = before
		return err
	case u.flow != nil && (u.migration != nil || u.meaning == nil || u.meaning.JSON() != u.flow.JSON()):
		return fmt.Errorf("the flow %s was changed by another process while this one had lost its connection\nhint: run the command again", u.spec.Target)
	}
	return nil
}

func (u *run) warn(message string) {
	if !u.warned[message] && len(u.warned) < 100 {
		u.warned[message] = true
		u.notef("warning: %s", message)
	}
}

func (u *run) progress(b *batch, doing string, done, total int64) {
	if u.Progress != nil {
		u.Progress(Progress{Batch: b.name, Doing: doing, Done: done, Total: total})
	}
}
