package runner

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/state/undo"
)

const (
	lockPoll      = 500 * time.Millisecond // how often a follower looks for a command that wants the flow
	lagPoll       = 2 * time.Second        // how often the sinks' lag is measured while there may be any
	shutdownGrace = 10 * time.Second       // how long a run that was told to stop still tries to deliver its changes
)

// chores is what a durable run keeps up besides its batches.
type chores struct {
	dispatcher  *sink.Dispatcher
	sinksIdle   bool  // they had everything when last measured, and nothing is logged since
	sessionRows int64 // applied since the session was last renewed

	trimDue, lockDue, lagDue, readersDue time.Time
	emitDue                              map[string]time.Time // by aggregate
}

// startChores comes each time that the flow is opened.
func (r *run) startChores(ctx context.Context) {
	r.chores.dispatcher = delivery.Start(ctx, r.session, r.loader.Layout, r.flow().Sinks)
	r.chores.sinksIdle, r.chores.trimDue, r.chores.readersDue = false, r.nextTrim(), time.Now().Add(readersPoll)
}

func (r *run) wakeSinks() {
	if r.chores.dispatcher != nil {
		r.chores.dispatcher.Wake()
		r.chores.sinksIdle = false
	}
}

func (r *run) stopDispatcher() {
	if r.chores.dispatcher != nil {
		r.chores.dispatcher.Stop()
		r.chores.dispatcher = nil
	}
}

// afterCommit hears of each batch once it is in, or found to be.
func (r *run) afterCommit(ctx context.Context, done Summary) {
	s := r.session
	r.wakeSinks()
	if done.Outcome == Applied && done.Batch/engine.CompactEvery > s.State.LastBatch/engine.CompactEvery {
		err := s.Conn.Compact(ctx, s.Meta.WriterLock(), r.loader.Layout.Needed()...)
		if err != nil && ctx.Err() == nil {
			s.Notef("warning: %v", err)
		}
	}
	if done.Outcome == Applied && done.Batch > 0 {
		r.total.LastBatch = done.Batch
		r.total.Add(done.Counts)
	}
	r.chores.sessionRows += done.Events
	s.State.LastBatch = max(s.State.LastBatch, done.Batch)
	if r.job.Follow && done.Outcome == Applied {
		r.succeeded(ctx)
	}
}

// doChores does what is due between two batches. It says when more will be, as each chore does; never, if that is zero.
func (r *run) doChores(ctx context.Context) (next time.Time, err error) {
	if r.mode != durable {
		return time.Time{}, nil
	}
	for _, chore := range []func(context.Context) (time.Time, error){
		r.trimUndo, r.yieldLock, r.renewSession, r.emit, r.measureSinks,
	} {
		due, err := chore(ctx)
		if err != nil {
			return time.Time{}, err
		}
		next = earlier(next, due)
	}
	return next, nil
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (r *run) nextTrim() time.Time {
	return time.Now().Add(min(undo.Slack(r.flow().KeepUndo), time.Hour))
}

// trimUndo is for a run that lasts, and is not worth waking for.
func (r *run) trimUndo(ctx context.Context) (never time.Time, err error) {
	l := r.loader.Layout
	if l == nil || l.Undo == nil || time.Now().Before(r.chores.trimDue) {
		return never, nil
	}
	r.chores.trimDue = r.nextTrim()
	return never, r.retrying(ctx, func() error {
		limits, err := r.store().Limits(ctx)
		if err != nil {
			return err
		}
		return undo.Trim(ctx, r.session, l, limits)
	})
}

// yieldLock lets undo, forget or compact have the flow if one has asked.
// On an engine without locks the command just goes ahead, and the follower's next commit finds that out.
func (r *run) yieldLock(ctx context.Context) (time.Time, error) {
	s := r.session
	if !r.job.Follow || s.Conn != nil && !s.Conn.Capabilities().Locks {
		return time.Time{}, nil
	}
	if time.Now().Before(r.chores.lockDue) {
		return r.chores.lockDue, nil
	}
	err := r.retrying(ctx, func() error {
		if wanted, err := s.Conn.LockRequested(ctx, s.Meta.WriterLock()); !wanted {
			return err
		}
		s.Notef("pausing while another command changes the flow")
		r.stopDispatcher() // the command delivers to the sinks itself
		r.outdated = r.isOpen()
		_ = s.Disconnect() // nothing is uncommitted
		if err := s.DB.AwaitRequests(ctx, s.Meta.WriterLock()); err != nil {
			return err
		}
		s.Notef("carrying on")
		return r.reconnect(ctx)
	})
	r.chores.lockDue = time.Now().Add(lockPoll)
	return r.chores.lockDue, err
}

// renewSession connects again on an engine whose sessions must not live on.
func (r *run) renewSession(ctx context.Context) (time.Time, error) {
	s := r.session
	if s.Conn == nil || s.Conn.Expiry().IsZero() {
		return time.Time{}, nil
	}
	if most := r.transactionRows(); time.Now().After(s.Conn.Expiry()) || most > 0 && r.chores.sessionRows >= most {
		r.chores.sessionRows = 0
		_ = s.Disconnect() // nothing is uncommitted
		if err := r.retrying(ctx, func() error { return nil }); err != nil {
			return time.Time{}, err
		}
	}
	return s.Conn.Expiry(), nil
}

// emit sends out the aggregates whose emit_every is over. The first call only starts their periods.
func (r *run) emit(ctx context.Context) (next time.Time, err error) {
	if r.chores.dispatcher == nil {
		return time.Time{}, nil
	}
	var over []string
	before, now := r.chores.emitDue, time.Now()
	r.chores.emitDue = map[string]time.Time{}
	for name, period := range r.flow().EmitEvery {
		due, started := before[name]
		if !now.Before(due) {
			due = now.Add(period)
			if started {
				over = append(over, name)
			}
		}
		r.chores.emitDue[name], next = due, earlier(next, due)
	}
	if len(over) == 0 {
		return next, nil
	}
	return next, r.retrying(ctx, func() error {
		emitted, err := delivery.Emit(ctx, r.session, r.loader.Layout, over...)
		if emitted {
			r.wakeSinks()
		}
		return err
	})
}

// measureSinks tells the job's Monitor how far the sinks lag.
func (r *run) measureSinks(ctx context.Context) (time.Time, error) {
	c := &r.chores
	if r.job.Monitor == nil || c.dispatcher == nil || len(r.flow().Sinks) == 0 || c.sinksIdle {
		return time.Time{}, nil
	}
	if time.Now().Before(c.lagDue) {
		return c.lagDue, nil
	}
	c.lagDue = time.Now().Add(lagPoll)
	return c.lagDue, r.retrying(ctx, func() error {
		lags, err := delivery.Lags(ctx, r.session, r.loader.Layout)
		c.sinksIdle = err == nil
		for _, lag := range lags {
			c.sinksIdle = c.sinksIdle && lag.Batches == 0
			r.monitor.SinkLag(lag.Sink, lag.Batches, lag.Batches > 0 && lag.Failure != "")
		}
		return err
	})
}

// finishDelivery delivers what is logged or waiting, also after a batch has failed.
func (r *run) finishDelivery(ctx context.Context) error {
	s := r.session
	defer s.Abandon(ctx)
	defer r.stopDispatcher()
	if r.chores.dispatcher == nil || s.Conn == nil || !s.State.HasBatches() {
		return nil
	}
	patient, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, stop) })()
	if err := r.retrying(patient, func() error { return delivery.EmitAll(patient, s, r.loader.Layout) }); err != nil {
		return err
	}
	err := delivery.Finish(patient, r.chores.dispatcher)
	if err != nil && r.job.Follow && ctx.Err() != nil {
		s.Notef("%v", err)
		return nil
	}
	return err
}

// finishErasure does what a forget has left undone. The batches are in, so a failure is left for status to report.
func (r *run) finishErasure(ctx context.Context) {
	s := r.session
	if s.Conn == nil || !r.isOpen() {
		return
	}
	if _, err := delivery.FinishErasure(ctx, s, r.loader.Layout); err != nil && ctx.Err() == nil {
		s.Notef("warning: an earlier forget is still unfinished: %v", err)
	}
}
