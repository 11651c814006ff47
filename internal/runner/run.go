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

	"github.com/scd2c/scd2c/internal/schema"
	"github.com/scd2c/scd2c/internal/session"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/files"
)

// run is one Job under way.
type run struct {
	session   *session.Session
	job       Job
	committer committer
	warnings  warnings

	tables    *tables           // nil until the columns are known and open has finished
	positions map[string]string // what is stored of the source, by name
	// untried is set while the spec changes the columns, and no batch has shown yet that it fits them.
	untried bool

	resumedLog    string // stands in for a store.FeedLog that the flow does not have yet
	warnedOfOrder bool
	matched       bool   // a message was of the flow's table
	otherTable    string // one that source.only_table left out
}

func newRun(s *session.Session, job Job, c committer) *run {
	job.BatchRows, job.BatchInterval = cmp.Or(job.BatchRows, DefaultBatchRows), cmp.Or(job.BatchInterval, DefaultBatchInterval)
	job.StdinName = cmp.Or(job.StdinName, "standard input")
	return &run{session: s, job: job, committer: c, warnings: warnings{s.Config, map[string]bool{}}, positions: map[string]string{}}
}

// Run applies the job's batches in order, and stops at the first that fails.
// When ctx ends the batch under way is rolled back; that is no error under Follow.
func Run(ctx context.Context, config session.Config, job Job) error {
	if err := job.check(config.Spec.Settings.Source); err != nil {
		return err
	}
	if _, err := files.Named(job.Files); err != nil && !job.Follow { // before a DuckDB file is made for nothing
		return err
	}
	access, c := session.Write, committer(&durable{})
	if job.DryRun {
		access, c = session.DryRun, &dryRun{}
	}
	err := config.With(ctx, access, func(s *session.Session) error {
		r := newRun(s, job, c)
		err := r.applyAll(ctx)
		r.warnOfOnlyTable()
		if errors.Is(err, context.Canceled) && job.Follow {
			err = nil
		}
		return errors.Join(err, c.finish(ctx, r))
	})
	if errors.Is(err, context.Canceled) {
		return interruption{}
	}
	return err
}

// Sync makes the changes to a live flow that the next run would make before its first batch.
func Sync(ctx context.Context, s *session.Session) error {
	c := &durable{}
	defer c.stopDispatcher()
	return newRun(s, Job{}, c).resume(ctx)
}

// Replay applies the job's files to scratch tables.
func Replay(ctx context.Context, s *session.Session, job Job, scratchTables *schema.Layout) error {
	r := newRun(s, job, scratch{})
	r.use(scratchTables)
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
	if r.untried = r.changesColumns(); !r.untried {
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
	for {
		b, err := from.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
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
