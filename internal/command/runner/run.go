package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/scd2c/scd2c/internal/command/joiner"
	"github.com/scd2c/scd2c/internal/command/load"
	"github.com/scd2c/scd2c/internal/command/quarantine"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/sources"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// mode says where a run's batches end up.
type mode int

const (
	// durable commits to the flow's own tables. Only then are failures retried, large batches split,
	// and batches tried by themselves before a table is altered for them.
	durable mode = iota
	// dryRun applies every batch in one transaction that is never committed.
	dryRun
	// scratch commits to scratch tables that the caller has made, and that never change their shape.
	scratch
)

// run is one Job under way.
type run struct {
	session *session.Session
	job     Job
	mode    mode
	monitor Monitor
	warned  map[string]bool // by subject

	kind    source.Kind
	request source.Request
	source  source.Source // nil until it is open
	loader  *load.Loader  // has no Layout until the columns are known and open has finished

	joiner *joiner.Joiner // of a joined flow, once it is open

	// untried is set while the spec changes the columns, and no batch has shown yet that it fits them.
	untried bool
	// outdated is set from when another command may have changed the flow until it is opened anew.
	outdated bool
	cleared  bool // the tables of an earlier run without a batch are gone

	failureCleared bool    // an earlier run's
	keepsFailure   bool    // it follows, and has refused a snapshot
	refused        []error // the snapshots that it went on after

	total store.Run // with what earlier calls of the same RunID did

	knownUndos store.Undos
	undosRead  time.Time
	queued     map[string]queuedFile // those that are ready behind the batch, by name
	live       *run                  // on the flow's own tables, if this one recomputes them
	chores     chores                // of a durable run

	// Of a dry run.
	supposed session.State   // what the database would hold by now
	tried    []*source.Batch // kept if a later batch may change the tables
}

func newRun(s *session.Session, job Job, m mode) *run {
	r := &run{session: s, job: job, mode: m, warned: map[string]bool{}, request: job.request(s.Config)}
	r.monitor, r.kind = cmp.Or[Monitor](job.Monitor, unmonitored{}), sources.For(r.request)
	if job.Quarantined {
		r.kind = quarantine.Kind(s, r.warn)
	}
	r.loader = &load.Loader{
		Session: s, Follow: job.Follow, FromStart: job.FromStart, Permanent: m == durable,
		PositionName: sources.For(source.Request{Spec: s.Spec}).PositionName, Positions: map[string]string{},
		Warn: r.warnOnce, Progress: r.progress, Commit: r.transaction, UndoneLoads: r.undoneLoads,
	}
	return r
}

// Run applies the job's batches in order, and stops at the first that fails.
// When ctx ends the batch under way is rolled back; that is no error under Follow.
func Run(ctx context.Context, config session.Config, job Job) error {
	if err := job.check(config.Spec); err != nil {
		return err
	}
	var badSource error
	if !job.Quarantined {
		badSource = sources.Check(ctx, job.request(config)) // before a DuckDB file is made for nothing
	}
	if badSource != nil {
		if job.RunID == "" {
			return badSource
		}
		config.Options.InMemoryIfMissing = true // a run that has finished needs no source
	}
	access, m := session.Write, durable
	if job.DryRun {
		access, m = session.DryRun, dryRun
	}
	err := config.With(ctx, access, func(s *session.Session) error {
		r := newRun(s, job, m)
		if skipped, err := r.skipIfFinished(ctx); skipped || err != nil {
			return err
		} else if badSource != nil {
			return badSource
		}
		if m == durable {
			if err := r.retrying(ctx, func() error { return s.MakeHome(ctx) }); err != nil {
				return err
			}
		}
		return r.toEnd(ctx)
	})
	if !errors.Is(err, context.Canceled) {
		return err
	} else if job.Follow {
		return nil
	}
	interrupted := diag.From(context.Canceled)
	interrupted.Message = "interrupted: the transaction under way was rolled back, and those before it stay"
	return interrupted.WithHint("run the command again to carry on").WithRetry()
}

// Sync makes the changes to a live flow that the next run would make before its first batch.
func Sync(ctx context.Context, s *session.Session) error {
	r := newRun(s, Job{noBatch: true}, durable)
	defer r.stopDispatcher()
	return r.resume(ctx)
}

// Replay applies the job's files to scratch tables.
func Replay(ctx context.Context, s *session.Session, job Job, scratchTables *schema.Layout) error {
	r := newRun(s, job, scratch)
	r.use(scratchTables)
	r.live = r.beside(schema.New(s.StoredFlow()))
	return r.withSource(ctx, r.exhaust)
}

// toEnd applies all batches, delivers their changes, and stores how that went.
func (r *run) toEnd(ctx context.Context) error {
	if r.session.DB.Embedded() { // its allocator keeps freed memory for each thread that has called it
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	err := r.applyAll(ctx)
	err = errors.Join(append(r.refused, err)...)
	r.loader.WarnOfOnlyTable()
	if errors.Is(err, context.Canceled) && r.job.Follow {
		err = nil
	}
	for _, b := range r.tried {
		b.Close()
	}
	if r.mode != durable {
		return err
	}
	err = errors.Join(err, r.finishDelivery(ctx))
	if err == nil && !r.job.AfterFailure {
		r.total.Finished = true
		err = r.storeTotal(ctx)
	}
	if err != nil {
		r.remember(ctx, err)
	} else if ctx.Err() == nil {
		r.succeeded(ctx)
		r.finishErasure(ctx)
	}
	return err
}

func (r *run) applyAll(ctx context.Context) error {
	resume := func() error { return r.retrying(ctx, func() error { return r.resume(ctx) }) }
	r.untried = r.changesColumns()
	if !r.untried {
		if err := resume(); err != nil {
			return err
		}
	}
	if r.job.Follow {
		return r.withSource(ctx, r.follow)
	}
	if err := r.withSource(ctx, r.exhaust); err != nil || !r.untried {
		return err
	}
	return resume() // no batch was new
}

// withSource has the source open, at its stored position, while read runs.
func (r *run) withSource(ctx context.Context, read func(context.Context) error) (err error) {
	r.request.Position = r.loader.Position()
	if r.isOpen() {
		r.request.Stored = &r.flow().Meaning
	}
	if r.mode == durable {
		r.request.Sharers = r.session.Sharers()
	}
	r.source, err = r.kind.Open(ctx, r.request)
	if err != nil {
		return err
	}
	defer func() { _ = r.source.Close() }() // nothing is pending in a source
	return read(ctx)
}

// next is the source's next batch, or nil after the last.
func (r *run) next(ctx context.Context) (*source.Batch, error) {
	b, err := r.source.Next(ctx)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return b, err
}

func (r *run) exhaust(ctx context.Context) error {
	for {
		b, err := r.next(ctx)
		if b == nil || err != nil {
			return err
		}
		before := r.total
		err = r.apply(ctx, b)
		if err == nil && r.total != before {
			err = r.storeTotal(ctx)
		}
		if err != nil {
			return err
		}
		if _, err := r.doChores(ctx); err != nil {
			return err
		}
	}
}

// transaction commits some writes, unless this is a dry run.
func (r *run) transaction(ctx context.Context, write func() error) error {
	if r.mode == dryRun {
		return write()
	}
	return r.session.Conn.Batch(ctx, write)
}

// outcome is that of a batch that is not skipped.
func (r *run) outcome() Outcome {
	if r.mode == dryRun {
		return Tried
	}
	return Applied
}

func (r *run) isOpen() bool { return r.loader.Layout != nil }

func (r *run) flow() *flow.Flow { return r.loader.Layout.Flow }

func (r *run) store() store.Store { return r.loader.Store() }

func (r *run) progress(b *source.Batch, doing string, done, total int64) {
	if r.job.Progress != nil {
		r.job.Progress(Progress{Batch: b.Name, Doing: doing, Done: done, Total: total})
	}
}

func (r *run) warn(warning error) { r.warnOnce(warning.Error(), warning.Error()) }

// warnOnce prints one warning of each subject, and no more than a hundred.
func (r *run) warnOnce(subject, message string) {
	if !r.warned[subject] && len(r.warned) < 100 {
		r.warned[subject] = true
		r.session.Notef("warning: %s", message)
	}
}
