package runner

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/scd2c/scd2c/internal/command/joiner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// readersPoll is how long a follower goes on without asking whether a joined flow has begun to read it.
// Such a flow takes all keys after a batch that left no record.
const readersPoll = 2 * time.Second

// refresh is apply for a joined flow.
func (r *run) refresh(ctx context.Context, b *source.Batch) error {
	began := time.Now()
	var entry *store.Entry
	err := r.retrying(ctx, func() (err error) {
		entry, err = r.refreshOnce(ctx)
		if err != nil && ctx.Err() == nil && !retry.Transient(err) && r.mode == durable && r.inputsChanged(ctx) {
			r.stopDispatcher()
			r.loader.Layout = nil
			entry, err = r.refreshOnce(ctx)
		}
		return err
	})
	if errors.Is(err, session.ErrNoFlow) && (r.job.Follow || r.job.AwaitInputs) && !r.session.State.HasBatches() {
		if waits := diag.From(err).Message; !r.warned[waits] {
			r.warned[waits] = true
			r.session.Notef("nothing to join: %s", waits)
		}
		r.caughtUp(ctx)
		return nil
	} else if err != nil {
		return BatchError{err, b.Name}
	}
	done := Summary{Outcome: r.outcome(), Source: b.Name, Joined: true}
	if entry != nil {
		done.add(entry)
		done.ID, done.Source = entry.ID, entry.Source
	} else if r.job.Follow {
		r.caughtUp(ctx)
		return nil
	}
	done.Seconds = time.Since(began).Round(time.Microsecond).Seconds()
	if r.mode == durable {
		r.afterCommit(ctx, done)
	}
	if r.job.Report != nil {
		r.job.Report(done)
	}
	return nil
}

func (r *run) refreshOnce(ctx context.Context) (*store.Entry, error) {
	if !r.isOpen() && r.job.Follow { // an input may have had its first batch meanwhile
		if err := r.session.Load(ctx); err != nil {
			return nil, err
		}
	}
	if !r.isOpen() {
		state, err := r.state(ctx)
		if err == nil {
			err = r.open(ctx, state, session.Found{})
		}
		if err != nil {
			return nil, err
		}
	}
	if r.joiner == nil || r.joiner.Layout != r.loader.Layout {
		r.joiner = &joiner.Joiner{Session: r.session, Layout: r.loader.Layout, DryRun: r.mode == dryRun}
	}
	return r.joiner.Refresh(ctx)
}

// inputsChanged loads the state again, and reports whether an input is another than when the flow was opened.
func (r *run) inputsChanged(ctx context.Context) bool {
	s := r.session
	if !r.isOpen() || s.Load(ctx) != nil {
		return false
	}
	opened := flow.Upstream{}
	for _, in := range r.flow().Join.Inputs {
		opened[in.Target] = in.Flow
	}
	isSame := func(a, b *flow.Meaning) bool { return a.JSON() == b.JSON() && a.Home == b.Home }
	return !maps.EqualFunc(opened, s.State.Upstream, isSame)
}

// watchReaders has a follower begin or cease to record what its batches touch, and trims that record.
func (r *run) watchReaders(ctx context.Context) error {
	if !r.isOpen() || time.Now().Before(r.chores.readersDue) {
		return nil
	}
	return r.retrying(ctx, func() error {
		s := r.session
		if err := s.LoadReaders(ctx); err != nil || !r.isOpen() {
			return err
		}
		r.chores.readersDue = time.Now().Add(readersPoll)
		if r.flow().HasReaders != (len(s.State.Readers) > 0) {
			return r.resume(ctx)
		} else if r.flow().HasReaders {
			return s.TrimRecord(ctx, r.loader.Layout)
		}
		return nil
	})
}
