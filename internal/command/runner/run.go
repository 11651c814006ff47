// Package runner is the run command: it takes batches from a source, loads each into
// the input table, and has the database apply it with the compiler's steps.
//
// It decides what runs in which transaction, and when to try again. It builds no
// SQL and compares no rows. Where batches end up is a committer's choice: in the
// flow's tables, in a dry run that is rolled back, or in scratch tables.
package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// run is one Job under way.
type run struct {
	session   *session.Session
	job       Job
	committer committer
	warnings  warnings
	monitor   Monitor

	tables    *tables           // nil until the columns are known and open has finished
	positions map[string]string // what is stored of the source, by name
	cursor    cursorProgress
	// untried is set while the spec changes the columns, and no batch has shown yet that it fits them.
	untried bool
	// outdated is set from when another command may have changed the flow until tables is made anew.
	outdated bool

	failureCleared bool // an earlier run's
	keepsFailure   bool // it follows, and has refused a snapshot

	refused    []error           // the snapshots that held up no later one
	knownUndos *store.Undos      // nil until they are read
	queued     map[string]copies // what is known of the files that are ready behind the batch
	live       *run              // on the flow's own tables, if this one recomputes them

	resumedLog string // stands in for a store.FeedLog that the flow does not have yet
	matched    bool   // a message was of the flow's table
	otherTable string // one that source.only_table left out
}

func newRun(s *session.Session, job Job, c committer) *run {
	job.BatchRows, job.BatchInterval = cmp.Or(job.BatchRows, DefaultBatchRows), cmp.Or(job.BatchInterval, DefaultBatchInterval)
	job.StdinName = cmp.Or(job.StdinName, "standard input")
	r := &run{session: s, job: job, committer: c, warnings: warnings{s.Config, map[string]bool{}}, positions: map[string]string{}}
	r.monitor = job.Monitor
	if job.Monitor == nil {
		r.monitor = unmonitored{}
	}
	return r
}

// Run applies the job's batches in order, and stops at the first that fails.
// When ctx ends the batch under way is rolled back; that is no error under Follow.
func Run(ctx context.Context, config session.Config, job Job) error {
	if err := job.check(config.Spec.Settings.Source); err != nil {
		return err
	}
	if job.At != "" && config.Spec.HasVersionColumn() {
		return diag.Spec.Errorf("--at does not go with source.version_from, since the rows have their versions")
	}
	if !job.Follow { // before a DuckDB file is made for nothing
		if err := files.CheckNamed(ctx, job.Files); err != nil {
			return err
		}
	}
	access, c := session.Write, committer(&durable{})
	if job.DryRun {
		access, c = session.DryRun, &dryRun{}
	}
	err := config.With(ctx, access, func(s *session.Session) error {
		r := newRun(s, job, c)
		err := r.applyAll(ctx)
		err = errors.Join(append(r.refused, err)...)
		r.warnOfOnlyTable()
		if errors.Is(err, context.Canceled) && job.Follow {
			err = nil
		}
		err = errors.Join(err, c.finish(ctx, r))
		if err != nil {
			r.remember(ctx, err)
		} else if ctx.Err() == nil {
			r.succeeded(ctx)
			r.finishErasure(ctx)
		}
		return err
	})
	if errors.Is(err, context.Canceled) && job.Follow {
		return nil
	} else if errors.Is(err, context.Canceled) {
		return interruption{}
	}
	return err
}

// Sync makes the changes to a live flow that the next run would make before its first batch.
func Sync(ctx context.Context, s *session.Session) error {
	c := &durable{}
	defer c.stopDispatcher()
	return newRun(s, Job{noBatch: true}, c).resume(ctx)
}

// Replay applies the job's files to scratch tables.
func Replay(ctx context.Context, s *session.Session, job Job, scratchTables *schema.Layout) error {
	r := newRun(s, job, scratch{})
	r.use(scratchTables)
	r.live = r.beside(schema.New(s.StoredFlow()))
	from, err := r.openSource(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }() // nothing is pending in a source
	return r.exhaust(ctx, from)
}

// interruption is context.Canceled, in words for a user.
type interruption struct{}

func (interruption) Unwrap() error { return context.Canceled }

func (interruption) Error() string {
	return "interrupted: the transaction under way was rolled back, and those before it stay\nhint: run the command again to carry on"
}

func (r *run) applyAll(ctx context.Context) error {
	resume := func() error { return r.retrying(ctx, func() error { return r.resume(ctx) }) }
	r.untried = r.changesColumns()
	if !r.untried {
		if err := resume(); err != nil {
			return err
		}
	}
	from, err := r.openSource(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }() // nothing is pending in a source
	if r.job.Follow {
		return r.follow(ctx, from)
	}
	if err := r.exhaust(ctx, from); err != nil || !r.untried {
		return err
	}
	return resume() // no batch was new
}

func (r *run) exhaust(ctx context.Context, from source.Source) error {
	for first := true; ; first = false {
		b, err := from.Next(ctx)
		switch {
		case errors.Is(err, io.EOF) && first && r.job.RequireInput:
			return r.noInput()
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if err := r.apply(ctx, b); err != nil {
			return err
		}
		if _, err := r.committer.between(ctx, r); err != nil {
			return err
		}
	}
}

// noInput is nil for a topic, which is there even if it has nothing new.
func (r *run) noInput() error {
	patterns := r.job.Files
	if len(patterns) == 0 {
		patterns = r.session.Spec.Settings.Source.Files
	}
	if len(patterns) == 0 {
		return nil
	}
	return diag.Data.Errorf("there is no input in %s, and --require-input is given", strings.Join(patterns, ", ")).
		WithHint("check the path, and whatever delivers the files")
}

func (r *run) progress(b *source.Batch, doing string, done, total int64) {
	if r.job.Progress != nil {
		r.job.Progress(Progress{Batch: b.Name, Doing: doing, Done: done, Total: total})
	}
}

// warnings prints each warning once, and no more than a hundred.
type warnings struct {
	config session.Config
	given  map[string]bool
}

func (w warnings) warn(message string) { w.once(message, message) }

func (w warnings) once(topic, message string) {
	if !w.given[topic] && len(w.given) < 100 {
		w.given[topic] = true
		w.config.Notef("warning: %s", message)
	}
}
