package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/sink"
)

// How long a run that was told to stop still tries to hand its changes on.
const farewell = 10 * time.Second

// run is one Job under way.
type run struct {
	*session
	Job
	flow     *lower.Flow     // nil until the columns are known and open has finished
	plans    map[bool]*plans // by whether they are sliced
	courier  *sink.Dispatcher
	cleared  bool // the tables of an earlier run without a batch are gone
	unproven bool // the spec changes the columns, and waits for a batch that fits them
	onTrial  bool // flow's tables are stand-ins
	dry      dryRun

	position  string // the source's, as stored
	feedTable string // the one table that a change-capture feed has shown
	warned    map[string]bool
}

// Run applies the job's batches in order, and stops at the first that fails.
// When ctx ends the batch under way is rolled back; that is no error under Follow.
func (r *Runner) Run(ctx context.Context, job Job) error {
	if err := job.check(r); err != nil {
		return err
	}
	if _, err := namedFiles(job.Files); err != nil && !job.Follow { // before a DuckDB file is made for nothing
		return err
	}
	job.BatchRows, job.BatchInterval = cmp.Or(job.BatchRows, DefaultBatchRows), cmp.Or(job.BatchInterval, DefaultBatchInterval)
	a := writing
	if job.DryRun {
		a = trying
	}
	err := r.within(ctx, a, func(s *session) error {
		u := &run{session: s, Job: job, warned: map[string]bool{}}
		defer u.dry.close()
		err := u.applyAll(ctx)
		if errors.Is(err, context.Canceled) && job.Follow {
			err = nil
		}
		return errors.Join(err, u.finish(ctx))
	})
	if errors.Is(err, context.Canceled) {
		return interruption{}
	}
	return err
}

// interruption is context.Canceled, in words for a user.
type interruption struct{}

func (interruption) Unwrap() error { return context.Canceled }

func (interruption) Error() string {
	return "interrupted: the transaction under way was rolled back, and those before it stay\nhint: run the command again to carry on"
}

func (u *run) applyAll(ctx context.Context) error {
	resume := func() error { return u.retrying(ctx, func() error { return u.resume(ctx) }) }
	if u.unproven = u.changesColumns(); !u.unproven {
		if err := resume(); err != nil {
			return err
		}
	}
	source, err := u.openSource(ctx)
	if err != nil {
		return err
	}
	defer source.close()
	if u.Follow {
		return u.follow(ctx, source)
	}
	if err := u.exhaust(ctx, source); err != nil || !u.unproven {
		return err
	}
	return resume() // no batch was new
}

func (u *run) exhaust(ctx context.Context, source batchSource) error {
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

func (u *run) stopCourier() {
	if u.courier != nil {
		u.courier.Stop()
		u.courier = nil
	}
}

// finish hands on what is logged or waiting, also after a batch has failed.
func (u *run) finish(ctx context.Context) error {
	defer u.dropEmptyRecord(context.WithoutCancel(ctx))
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
