package store

import (
	"context"
	"encoding/json"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Captures is the flows of the schema that follow a log, each with a text of its source's.
func (s Store) Captures(ctx context.Context) (map[string]json.RawMessage, error) {
	if has, err := s.Has(ctx, s.meta.Captures); !has {
		return nil, err
	}
	var row [2]string
	rows, err := list(ctx, s, s.meta.Captures.Rows(), ir.Tuple{schema.FlowName}, &row,
		engine.Text(schema.FlowName, &row[0]), engine.Text(schema.PositionText, &row[1]))
	all := map[string]json.RawMessage{}
	for _, row := range rows {
		all[row[0]] = json.RawMessage(row[1])
	}
	return all, err
}

// SetCapture enters a flow, which is never missing in between, or with no text takes it off.
func (s Store) SetCapture(ctx context.Context, target flow.TableName, text string) error {
	t, name := s.meta.Captures, ir.Str(target.Name)
	isOwn, set := schema.FlowName.Eq(name), ir.Set(schema.PositionText, ir.Str(text))
	if text == "" {
		return s.conn.Exec(ctx, ir.DeleteWhere(t, isOwn))
	}
	listed, err := s.conn.Count(ctx, ir.Where(t.Rows(), isOwn))
	if err != nil {
		return err
	} else if listed > 0 {
		return s.conn.Exec(ctx, ir.UpdateWhere(t, isOwn, set))
	}
	return s.conn.Exec(ctx, ir.InsertInto(t, nil, ir.Set(schema.FlowName, name), set))
}
