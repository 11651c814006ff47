// Package gosink serves the sinks that a Go program delivers: to its own writers, or into the states of a fold.
package gosink

import (
	"context"
	"errors"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sink/changelog"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

func programSink(config session.Config, name string) (flow.Sink, error) {
	var names []string
	for _, spec := range config.Spec.Settings.Sinks {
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
	return flow.Sink{}, diag.Spec.Errorf("the spec has no sink %q for a program", name).WithHint("%s", hint)
}

// task is what a program does with its sink's log.
type task func(*session.Session, *schema.Layout, flow.Sink) error

// delivering runs f as the only deliverer of a program's sink. The flow's writer may carry on beside it.
func delivering(ctx context.Context, config session.Config, name string, f task) error {
	spec, err := programSink(config, name)
	if err != nil {
		return err
	}
	attempt := func(s *session.Session) (err error) {
		if !s.State.HasBatches() {
			return nil
		}
		if err := ensureRegistered(ctx, s, spec); err != nil {
			return err
		}
		if err := s.Disconnect(); err != nil {
			return err
		}
		s.Conn, err = s.DB.ConnectAsWriter(ctx, s.Meta.SinkLock(spec.Name), "the sink "+spec.Name)
		if err != nil {
			return err
		}
		if err := s.Load(ctx); err != nil {
			return err
		}
		live, err := s.Live()
		if err != nil {
			return err
		}
		if err := s.Conn.Suspend(); err != nil {
			return err
		}
		return f(s, live, spec)
	}
	for {
		if err := config.With(ctx, session.WriteWithoutLock, attempt); !errors.Is(err, changelog.ErrFlowChanged) {
			return err
		}
	}
}

// ensureRegistered does what the next run would for a sink that is new in the spec.
func ensureRegistered(ctx context.Context, s *session.Session, spec flow.Sink) error {
	offsets, err := delivery.Offsets(ctx, s)
	if err != nil {
		return err
	}
	if resumes, err := delivery.Resume(ctx, s, spec, offsets); resumes {
		return err
	}
	return s.With(ctx, session.Write, func(writer *session.Session) error { return runner.Sync(ctx, writer) })
}

// Deliver sends all that is logged for a sink with program: true to writers, one for each partition.
func Deliver(ctx context.Context, config session.Config, name string, newWriter func(int) (sink.Writer, error)) error {
	return delivering(ctx, config, name, func(s *session.Session, f *schema.Layout, spec flow.Sink) error {
		to := sink.Destination{Name: name, Partitions: spec.Partitions, NewWriter: newWriter}
		return sink.Deliver(ctx, changelog.New(s.DB, f), to)
	})
}
