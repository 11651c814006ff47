package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/scd2c/scd2c/internal/changelog"
	"github.com/scd2c/scd2c/internal/diag"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/fold"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/value"
)

func (r *Runner) programSink(name string) (flow.Sink, error) {
	var names []string
	for _, spec := range r.spec.Settings.Sinks {
		if spec.Program && spec.Name == name {
			return spec, nil
		} else if spec.Program {
			names = append(names, spec.Name)
		}
	}
	hint := "add it to the spec's sinks, with program: true"
	if len(names) > 0 {
		hint = diag.Choose(name, "sinks with program: true", names)
	}
	return flow.Sink{}, fault.Usagef("the spec has no sink %q for a program\nhint: %s", name, hint)
}

// delivering runs f as the only deliverer of a program's sink. The flow's writer, in this process or another, may carry on.
func (r *Runner) delivering(ctx context.Context, name string, f func(*session, *lower.Flow, flow.Sink) error) error {
	spec, err := r.programSink(name)
	if err != nil {
		return err
	}
	for {
		if err := r.deliveringOnce(ctx, spec, f); !errors.Is(err, changelog.ErrFlowChanged) {
			return err
		}
	}
}

func (r *Runner) deliveringOnce(ctx context.Context, spec flow.Sink, f func(*session, *lower.Flow, flow.Sink) error) error {
	return r.within(ctx, sharing, func(s *session) (err error) {
		if !s.born() {
			return nil
		}
		if err := s.ensureEnrolled(ctx, spec); err != nil {
			return err
		}
		if err := s.disconnect(); err != nil {
			return err
		}
		if s.conn, err = s.db.ConnectAsWriter(ctx, s.books.LockOf(spec.Name), "the sink "+spec.Name); err != nil {
			return err
		}
		if err := s.load(ctx); err != nil {
			return err
		}
		live, err := s.live()
		if err != nil {
			return err
		}
		if err := s.conn.Suspend(); err != nil {
			return err
		}
		return f(s, live, spec)
	})
}

// ensureEnrolled does what the next run would for a sink that is new in the spec.
func (s *session) ensureEnrolled(ctx context.Context, spec flow.Sink) error {
	places, err := s.places(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(places, isPlaceOf(spec)); i >= 0 {
		return s.redirect(ctx, spec, places[i])
	}
	return s.within(ctx, writing, func(writer *session) error {
		u := &run{session: writer, warned: map[string]bool{}}
		defer u.stopCourier()
		return u.resume(ctx)
	})
}

// Deliver sends all that is logged for a sink with program: true to writers, one for each partition.
func (r *Runner) Deliver(ctx context.Context, name string, newWriter func(partition int) (sink.Writer, error)) error {
	return r.delivering(ctx, name, func(s *session, f *lower.Flow, spec flow.Sink) error {
		return sink.Deliver(ctx, changelog.New(s.db, f), sink.Destination{Name: name, Partitions: spec.Partitions, NewWriter: newWriter})
	})
}

// Fold applies all that is logged for a sink with program: true to its stored states, and then passes each state to each.
func (r *Runner) Fold(ctx context.Context, name string, functions fold.Functions, each func(group, state string) error) error {
	return r.delivering(ctx, name, func(s *session, f *lower.Flow, _ flow.Sink) error {
		if err := s.prepare(ctx, []ir.Step{{Phase: ir.Prepare, Statement: ir.Create{Table: f.Folds}}}); err != nil {
			return err
		}
		if err := fold.CatchUp(ctx, s.conn, changelog.New(s.db, f), f, name, functions); err != nil {
			return err
		}
		return s.conn.Query(ctx, f.FoldStates(name), func(row []value.Value) error { return each(row[0].Text, row[1].Text) })
	})
}
