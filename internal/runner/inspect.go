package runner

import (
	"context"
	"errors"

	"github.com/scd2c/scd2c/internal/emit"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/scaffold"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/value"
)

// Flow is the flow as run would apply it. If consulted, the database supplies the types that
// the spec leaves open and what earlier commands left behind, and its dialect is returned too.
func (r *Runner) Flow(ctx context.Context, consult bool) (f *flow.Flow, dialect emit.Dialect, err error) {
	if consult {
		err = r.within(ctx, reading, func(s *session) error {
			dialect = s.conn.Dialect()
			f, err = s.intendedFlow(ctx)
			return err
		})
		if !errors.Is(err, engine.ErrNoFile) {
			return f, dialect, err
		}
	}
	f, err = (&session{Runner: r}).intendedFlow(ctx)
	return f, nil, err
}

func (s *session) intendedFlow(ctx context.Context) (*flow.Flow, error) {
	var found findings
	if !s.born() {
		var err error
		if found, err = s.sampleSource(ctx); err != nil {
			return nil, err
		}
	}
	f, changes, err := s.resolve(found)
	if err != nil {
		return nil, err
	}
	if len(changes) > 0 {
		s.notef("the spec differs from the stored flow, so this SQL runs only after scd2c migrate")
	}
	return f, s.refuseChanges(changes, flow.Migration)
}

// sampleSource finds the columns as a first run would, if the spec has none.
func (s *session) sampleSource(ctx context.Context) (found findings, err error) {
	source := s.spec.Settings.Source
	if s.spec.HasColumns() {
		return found, nil
	}
	if source.Table.Name != "" && s.conn != nil {
		found.columns, err = describe(ctx, s.conn, source.Table)
		return found, err
	}
	paths, err := files.Match(source.Files)
	if err != nil || len(paths) == 0 {
		return found, err
	}
	u := &run{session: s, warned: map[string]bool{}}
	batches, err := u.group(paths)
	if err != nil {
		return found, err
	}
	first := batches[0]
	defer first.close()
	if err := u.openFiles(first); err != nil {
		return found, err
	}
	found.version = first.version.natural.Type()
	found.columns, err = u.inferFirst(ctx, first)
	return found, err
}

// SpecFromTable writes a first spec for a flow that reads a table.
func SpecFromTable(ctx context.Context, db *engine.DB, name flow.TableName) (text string, err error) {
	err = db.With(ctx, func(c *engine.Conn) error {
		described, err := c.Describe(ctx, &ir.Table{Schema: name.Schema, Name: name.Name})
		if err != nil {
			return err
		}
		var columns []value.Column
		var key []string
		for _, column := range described {
			if columns = append(columns, column.Column); column.InPrimaryKey {
				key = append(key, column.Name)
			}
		}
		var sample [][]value.Value
		err = c.Query(ctx, lower.Sample(name, columns, scaffold.SampleRows), func(texts []value.Value) error {
			row := make([]value.Value, len(texts))
			for i, cell := range texts {
				if cell.Valid {
					row[i], _ = value.Parse(cell.Text, columns[i].Type) // one that does not fit says nothing of the column's role
				}
			}
			sample = append(sample, row)
			return nil
		})
		text = scaffold.FromTable(name, columns, key, sample)
		return err
	})
	return text, err
}
