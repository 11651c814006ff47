package runner

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/scd2c/scd2c/internal/command/migration"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// How long a run that was told to stop still tries to deliver its changes.
const shutdownGrace = 10 * time.Second

// durable commits to the flow's own tables, and delivers the changes to its sinks.
type durable struct {
	dispatcher  *sink.Dispatcher
	emitDue     timers
	sessionRows int64 // applied since the session was last renewed
	trimDue     time.Time
	turnDue     time.Time
	lagDue      time.Time
	sinksIdle   bool // they had everything when last measured, and nothing is logged since
	cleared     bool // the tables of an earlier run without a batch are gone
}

func (*durable) mode() mode { return mode{outcome: Applied, permanent: true, evolves: true} }

func (*durable) state(ctx context.Context, r *run) (_ session.State, err error) {
	s := r.session
	if s.State.Migration != nil {
		s.Notef("finishing a migration that was interrupted")
		err = migration.Recover(ctx, s)
	} else if s.State.HasBatches() { // sinks and aggregates add batches too, and a new column must come after all
		s.State.LastBatch, err = s.Store().LastBatch(ctx)
	}
	return s.State, err
}

// open leaves the run without tables if it fails, so that another try starts with resume.
func (d *durable) open(ctx context.Context, r *run, next *flow.Flow) error {
	s := r.session
	d.stopDispatcher()
	r.tables = nil
	if s.State.HasBatches() && next.JSON() != s.State.Meaning.JSON() {
		planned, err := migration.Plan(ctx, s, next, nil)
		if err != nil {
			return err
		}
		if err := migration.Run(ctx, s, planned); err != nil {
			return err
		}
	}
	// A second try keeps what the first made, or failures at short intervals would never let it finish.
	if !d.cleared || s.State.Meaning != nil && s.State.Meaning.JSON() != next.JSON() {
		if err := s.ClearLeftovers(ctx, &next.Meaning); err != nil {
			return err
		}
	}
	d.cleared = true
	l := schema.New(next)
	if err := d.makeTables(ctx, s, l); err != nil {
		return err
	}
	if r.job.Quarantined && l.Undo != nil {
		if err := s.Ensure(ctx, s.Meta.Released); err != nil {
			return err
		}
	}
	s.State.Meaning = &next.Meaning
	if err := delivery.Register(ctx, s, l); err != nil {
		return err
	}
	if err := r.readPositions(ctx, next); err != nil {
		return err
	}
	if r.readsTable() && !r.job.noBatch || !next.Source.Elsewhere() { // no other run needs the source's address
		if err := restartCursor(ctx, s, l); err != nil {
			return err
		}
	}
	r.use(l)
	d.dispatcher, d.sinksIdle = delivery.Start(ctx, s, l, next.Sinks), false
	return nil
}

// makingSchema keeps the flows of one process from making a schema at the same time, which fails one of them.
var makingSchema sync.Mutex

func (d *durable) makeTables(ctx context.Context, s *session.Session, l *schema.Layout) error {
	isNew := !s.State.HasBatches()
	if isNew && l.Target.Schema != "" {
		makingSchema.Lock()
		defer makingSchema.Unlock()
	}
	if err := d.setUp(ctx, s, l); err != nil || !isNew && s.State.Format == schema.FormatVersion {
		return err
	}
	return s.Ensure(ctx, s.Meta.Failure) // now, since the account of later runs may have no right to make tables
}

func (d *durable) wakeSinks() {
	if d.dispatcher != nil {
		d.dispatcher.Wake()
		d.sinksIdle = false
	}
}

func (*durable) commit(ctx context.Context, r *run, write func() error) error {
	return r.session.Conn.Transaction(ctx, write)
}

func (d *durable) applied(ctx context.Context, r *run, b *source.Batch, done Summary) error {
	d.wakeSinks()
	if b.Ack != nil {
		b.Ack(ctx, done.Events)
	}
	s := r.session
	if done.Outcome == Applied && done.Batch/engine.CompactEvery > s.State.LastBatch/engine.CompactEvery {
		if err := s.Conn.Compact(ctx, s.Meta.WriterLock(), r.tables.layout.Needed()...); err != nil && ctx.Err() == nil {
			s.Notef("warning: %v", err)
		}
	}
	d.sessionRows += done.Events
	s.State.LastBatch = max(s.State.LastBatch, done.Batch)
	if r.job.Follow && done.Outcome == Applied {
		r.succeeded(ctx)
	}
	return nil
}

func (d *durable) between(ctx context.Context, r *run) (first time.Time, err error) {
	if err := d.trim(ctx, r); err != nil {
		return time.Time{}, err
	}
	for _, chore := range []func(context.Context, *run) (time.Time, error){d.giveTurn, d.renew, d.emit, d.measureSinks} {
		due, err := chore(ctx, r)
		if err != nil {
			return time.Time{}, err
		}
		if first.IsZero() || !due.IsZero() && due.Before(first) {
			first = due
		}
	}
	return first, nil
}

// renew connects again on an engine whose sessions must not live on, and returns when it must next.
func (d *durable) renew(ctx context.Context, r *run) (time.Time, error) {
	s := r.session
	if s.Conn == nil || s.Conn.Expiry().IsZero() {
		return time.Time{}, nil
	}
	if most := cmp.Or(r.job.TransactionRows, s.Conn.Capabilities().TransactionRows); time.Now().After(s.Conn.Expiry()) || most > 0 && d.sessionRows >= most {
		d.sessionRows = 0
		_ = s.Disconnect() // nothing is uncommitted
		if err := r.retrying(ctx, func() error { return nil }); err != nil {
			return time.Time{}, err
		}
	}
	return s.Conn.Expiry(), nil
}

// emit sends out the aggregates whose emit_every is over.
func (d *durable) emit(ctx context.Context, r *run) (time.Time, error) {
	if d.dispatcher == nil {
		return time.Time{}, nil
	}
	if d.emitDue == nil {
		d.emitDue = timers{}
	}
	names := d.emitDue.expire(r.tables.layout.Flow.EmitEvery)
	if len(names) == 0 {
		return d.emitDue.earliest(), nil
	}
	return d.emitDue.earliest(), r.retrying(ctx, func() error {
		emitted, err := delivery.Emit(ctx, r.session, r.tables.layout, names...)
		if emitted {
			d.wakeSinks()
		}
		return err
	})
}

func (d *durable) stopDispatcher() {
	if d.dispatcher != nil {
		d.dispatcher.Stop()
		d.dispatcher = nil
	}
}

// finish delivers what is logged or waiting.
func (d *durable) finish(ctx context.Context, r *run) error {
	s := r.session
	defer s.Abandon(ctx)
	defer d.stopDispatcher()
	if d.dispatcher == nil || s.Conn == nil || !s.State.HasBatches() {
		return nil
	}
	patient, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, stop) })()
	if err := r.retrying(patient, func() error { return delivery.EmitAll(patient, s, r.tables.layout) }); err != nil {
		return err
	}
	err := delivery.Finish(patient, d.dispatcher)
	if err != nil && r.job.Follow && ctx.Err() != nil {
		s.Notef("%v", err)
		return nil
	}
	return err
}
