package inspect

import (
	"context"
	"errors"
	"io"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/capture"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Intended is the flow as run would apply it. If consulted, the database supplies the types that
// the spec leaves open, what earlier commands left behind, and the dialect, which else is the default one.
func Intended(ctx context.Context, config session.Config, consult bool) (f *flow.Flow, d emit.Dialect, err error) {
	if consult {
		err = config.With(ctx, session.Read, func(s *session.Session) error {
			d = s.Conn.Dialect()
			f, err = intendedFlow(ctx, s)
			return err
		})
		if !errors.Is(err, engine.ErrNoFile) {
			return f, d, err
		}
	}
	f, err = intendedFlow(ctx, &session.Session{Config: config})
	return f, emit.Sealed(dialects.All()[0]).Open(), err
}

func intendedFlow(ctx context.Context, s *session.Session) (*flow.Flow, error) {
	var found session.Found
	if !s.State.HasBatches() {
		var err error
		found, err = sampleSource(ctx, s)
		if err != nil {
			return nil, err
		}
	}
	f, changes, err := s.Resolve(s.State, found)
	if err != nil {
		return nil, err
	}
	if err := s.RefuseChanges(changes, flow.Migration); err != nil {
		return nil, err
	}
	if len(changes) > 0 {
		s.Notef("the spec differs from the stored flow, so this SQL runs only after scd2c migrate")
	}
	return f, nil
}

// sampleSource finds the columns as a first run would, if the spec has none.
func sampleSource(ctx context.Context, s *session.Session) (found session.Found, err error) {
	spec := s.Spec.Settings.Source
	if spec.Captures() && (!s.Spec.HasColumns() || len(s.Spec.Keys) == 0) {
		table, err := capture.Describe(ctx, s.Spec)
		if !s.Spec.HasColumns() {
			found.Columns = table.Columns
		}
		found.Keys = table.PrimaryKey
		return found, err
	} else if s.Spec.HasColumns() || s.Spec.IsJoined() {
		return found, nil
	}
	if spec.Table.Name != "" && (s.Conn != nil || spec.Elsewhere()) {
		defer s.CloseSource()
		found.Columns, err = s.SourceColumns(ctx)
		return found, err
	}
	from, err := files.Kind.Open(ctx, source.Request{Spec: s.Spec})
	if err != nil {
		return found, err
	}
	defer func() { _ = from.Close() }() // nothing is pending in a source
	first, err := from.Next(ctx)
	if errors.Is(err, io.EOF) {
		return found, nil
	} else if err != nil {
		return found, err
	}
	defer first.Close()
	found.Version = first.Version.Natural.Type()
	config := source.FirstReading(s.Spec)
	config.Warn = func(warning *diag.Error) { s.Notef("warning: %v", warning) }
	found.Columns, err = first.FirstColumns(ctx, config)
	return found, err
}
