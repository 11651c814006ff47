// Package delivery connects a session to its sinks: it registers them, has
// aggregates log their waiting changes, and starts and drains the dispatcher of package sink.
//
// In register.go sinks come and go, and destination.go says when one has moved.
package delivery

import (
	"cmp"
	"context"
	"slices"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sink/changelog"
	"github.com/scd2c/scd2c/internal/sink/mirror"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Emit logs the waiting changes of the named aggregates, and reports whether there were any.
func Emit(ctx context.Context, s *session.Session, l *schema.Layout, aggregates ...string) (bool, error) {
	var waiting []string
	for _, name := range aggregates {
		pending := l.Output(name).Pending
		if pending == nil {
			continue
		}
		if groups, err := s.Conn.Count(ctx, pending.Rows()); err != nil {
			return false, err
		} else if groups > 0 {
			waiting = append(waiting, name)
		}
	}
	if len(waiting) == 0 {
		return false, nil
	}
	return true, s.Transact(ctx, compiler.For(l).Emit(waiting))
}

// EmitAll is Emit for every aggregate.
func EmitAll(ctx context.Context, s *session.Session, l *schema.Layout) error {
	names := make([]string, len(l.Aggregates))
	for i, a := range l.Aggregates {
		names[i] = a.Name
	}
	_, err := Emit(ctx, s, l, names...)
	return err
}

// Start begins to deliver to those of the sinks that no Go program delivers.
func Start(ctx context.Context, s *session.Session, l *schema.Layout, sinks []flow.Sink) *sink.Dispatcher {
	var destinations []sink.Destination
	log := changelog.New(s.DB, l)
	for _, spec := range sinks {
		switch {
		case spec.Program:
		case spec.Dir != "":
			destinations = append(destinations, sink.Directory(spec))
		case spec.Kafka != nil:
			destinations = append(destinations, sink.Kafka(l.Flow.Target.String(), spec))
		default:
			destinations = append(destinations, mirror.Destination(s.Open, spec, log.Token))
		}
	}
	return sink.Start(context.WithoutCancel(ctx), log, destinations, func(name string, err error) {
		s.Notef("the sink %s failed, and will be tried again: %v", name, err)
	})
}

// Finish delivers all that is logged, and stops the dispatcher.
func Finish(ctx context.Context, d *sink.Dispatcher) error {
	if err := d.Drain(ctx); err != nil {
		return diag.Connection.Errorf("every batch is committed, but not all its changes are delivered; "+
			"the next run tries again: %w", err)
	}
	return nil
}

// DeliverPending registers the spec's sinks, and delivers all that a command has logged.
func DeliverPending(ctx context.Context, s *session.Session, l *schema.Layout) error {
	if len(l.Flow.Sinks) > 0 {
		if err := s.Ensure(ctx, s.Meta.Sinks); err != nil {
			return err
		}
	}
	if err := Register(ctx, s, l); err != nil {
		return err
	}
	if err := EmitAll(ctx, s, l); err != nil {
		return err
	}
	return Finish(ctx, Start(ctx, s, l, l.Flow.Sinks))
}

// Drain delivers all that is logged for the sinks that wanted picks, or fails.
// Why is the reason that a command needs this.
func Drain(ctx context.Context, s *session.Session, wanted func(flow.Sink) bool, why string) error {
	l := schema.New(s.StoredFlow())
	if !slices.ContainsFunc(l.Flow.Sinks, wanted) {
		return nil
	}
	offsets, err := Offsets(ctx, s)
	if err != nil {
		return err
	}
	var sinks []flow.Sink
	for _, spec := range l.Flow.Sinks {
		if !wanted(spec) {
			continue
		}
		// A sink that has moved begins again, and its new destination must not get the end of the old one's changes.
		if resumes, err := Resume(ctx, s, spec, offsets); err != nil {
			return err
		} else if resumes {
			sinks = append(sinks, spec)
		}
	}
	if err := Start(ctx, s, l, sinks).Drain(ctx); err != nil {
		return diag.Connection.Errorf("nothing is changed, because a sink must first have all its changes (%s): %w",
			why, err)
	}
	lags, err := Lags(ctx, s, l)
	for _, lag := range lags {
		isOwn := func(spec flow.Sink) bool { return IsOffsetOf(spec)(lag.SinkOffset) }
		if lag.Batches > 0 && slices.ContainsFunc(sinks, isOwn) {
			return diag.Schema.Errorf("nothing is changed, because the sink %s must first have all its changes (%s)",
				lag.Sink, why).WithHint("let its program deliver them, or take it out of the spec")
		}
	}
	return err
}

// Lag is what a sink has yet to receive.
type Lag struct {
	store.SinkOffset
	Batches, Rows int64
}

// Lags measures each sink that is registered.
func Lags(ctx context.Context, s *session.Session, l *schema.Layout) ([]Lag, error) {
	offsets, err := Offsets(ctx, s)
	if err != nil {
		return nil, err
	}
	lags := make([]Lag, len(offsets))
	for i, offset := range offsets {
		lags[i].SinkOffset = offset
		lags[i].Batches, lags[i].Rows, err = s.Store().Lag(ctx, l.Output(offset.Aggregate).Log, offset)
		if err != nil {
			return nil, err
		}
	}
	return lags, nil
}

// FinishErasure clears the change log, the touched keys and the engine's files of what a forget has erased.
// While sinks or joined flows have yet to receive the removals, it only names them.
func FinishErasure(ctx context.Context, s *session.Session, l *schema.Layout) (behind []string, err error) {
	batch, err := s.UnfinishedErasure(ctx)
	if batch == 0 {
		return nil, err
	}
	lags, err := Lags(ctx, s, l)
	for _, lag := range lags {
		if lag.Batches > 0 && lag.DoneThrough < batch {
			behind = append(behind, "the sink "+lag.Sink)
		}
	}
	if err := cmp.Or(err, s.LoadReaders(ctx)); err != nil {
		return nil, err
	}
	dependents, err := s.Dependents(ctx)
	for _, d := range dependents {
		if d.Direct && d.Through < batch {
			behind = append(behind, "the joined flow "+d.Name)
		}
	}
	if err != nil || len(behind) > 0 {
		return behind, err
	}
	if has, err := s.Store().Has(ctx, l.Touched); err != nil {
		return nil, err
	} else if has {
		if err := s.Store().TrimRecord(ctx, l.Touched, batch); err != nil {
			return nil, err
		}
	}
	if len(lags) > 0 {
		if err := changelog.Trim(ctx, s.Conn, l); err != nil {
			return nil, err
		}
	}
	if err := s.Purge(ctx, l); err != nil {
		return nil, err
	}
	return nil, s.Transact(ctx, []ir.Step{ir.Ledger.Step(s.Meta.EndErasure(), "note that the erasure is finished")})
}
