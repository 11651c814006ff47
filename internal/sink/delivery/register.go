package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sink/changelog"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Offsets lists the sinks that are registered.
func Offsets(ctx context.Context, s *session.Session) ([]store.SinkOffset, error) {
	if has, err := s.Store().Has(ctx, s.Meta.Sinks); !has {
		return nil, err
	}
	return s.Store().SinkOffsets(ctx)
}

// Register makes the stored sinks those of the spec. A new one gets the present rows as a batch of its own.
func Register(ctx context.Context, s *session.Session, l *schema.Layout) error {
	offsets, err := Offsets(ctx, s)
	if err != nil {
		return err
	}
	for _, offset := range offsets {
		change := Change(l.Flow.Sinks, offset)
		if change == "" {
			continue
		}
		s.Notef("%s", change)
		// Outside a transaction, a dead client's statement could remove a later sink of this name.
		if err := s.Transact(ctx, []ir.Step{ir.Log.Step(s.Meta.RemoveSink(offset.Sink), "")}); err != nil {
			return err
		}
		if err := errors.Join(clearFold(ctx, s, offset.Sink), changelog.Trim(ctx, s.Conn, l)); err != nil {
			return err
		}
	}
	for _, sink := range l.Flow.Sinks {
		known, err := Resume(ctx, s, sink, offsets)
		if err == nil && !known {
			err = add(ctx, s, l, sink)
		}
		if err != nil {
			return fmt.Errorf("adding the sink %s: %w", sink.Name, err)
		}
	}
	return nil
}

// Resume reports whether a sink can carry on from one of the offsets. If so it stores the sink's
// destination, which may differ for one that has sent nothing yet, or whose brokers partly changed.
func Resume(ctx context.Context, s *session.Session, sink flow.Sink, offsets []store.SinkOffset) (bool, error) {
	i := slices.IndexFunc(offsets, IsOffsetOf(sink))
	if i < 0 || destinationOf(sink) == offsets[i].Destination {
		return i >= 0, nil
	}
	return true, s.Store().RedirectSink(ctx, sink.Name, destinationOf(sink))
}

// clearFold drops the states that a program kept under a sink's name, which no change will reach any more.
func clearFold(ctx context.Context, s *session.Session, name string) error {
	if has, err := s.Store().Has(ctx, s.Meta.Folds); !has {
		return err
	}
	return s.Store().ClearFold(ctx, name)
}

func add(ctx context.Context, s *session.Session, l *schema.Layout, sink flow.Sink) error {
	// Without this, its first change would start from a value that it never saw.
	if _, err := Emit(ctx, s, l, sink.Of); err != nil {
		return err
	}
	if sink.Program {
		if err := clearFold(ctx, s, sink.Name); err != nil {
			return err
		}
	}
	return s.Conn.Transaction(ctx, func() error {
		last, err := s.Store().LastBatch(ctx)
		if err == nil && last > 0 {
			err = s.Conn.Run(ctx, compiler.For(l).Seed(sink), nil)
		}
		if err != nil {
			return err
		}
		return s.Store().AddSink(ctx, sink, destinationOf(sink), last)
	})
}
