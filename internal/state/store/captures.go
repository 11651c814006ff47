package store

import (
	"context"
	"encoding/json"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Sharer is a flow that follows a log, which others may share. Its JSON is stored.
type Sharer struct {
	Server   string         `json:"server"`
	Name     string         `json:"name"` // under which the server keeps its log for them
	Table    flow.TableName `json:"table"`
	Position string         `json:"position"` // no further than it has committed; empty during a copy
	// Replaces is the number of the flow's last copy, while it takes another.
	Replaces int64 `json:"replaces,omitempty"`
}

// SharesLog reports whether the server keeps one log for both.
func (s Sharer) SharesLog(other Sharer) bool { return s.Name == other.Name }

// Captures lists those of the schema, by name.
func (s Store) Captures(ctx context.Context) (map[string]Sharer, error) {
	if has, err := s.Has(ctx, s.meta.Captures); !has {
		return nil, err
	}
	var row [2]string
	rows, err := list(ctx, s, s.meta.Captures.Rows(), ir.Tuple{schema.FlowName}, &row,
		engine.Text(schema.FlowName, &row[0]), engine.Text(schema.PositionText, &row[1]))
	all := map[string]Sharer{}
	for _, row := range rows {
		var entry Sharer
		if err := json.Unmarshal([]byte(row[1]), &entry); err != nil {
			return nil, err
		}
		all[row[0]] = entry
	}
	return all, err
}

// SetCapture enters a flow, which is never missing in between, or with the zero entry takes it off.
func (s Store) SetCapture(ctx context.Context, target flow.TableName, entry Sharer) error {
	text, _ := json.Marshal(entry) // of strings and a number
	t, name := s.meta.Captures, ir.Str(target.Name)
	isOwn, set := schema.FlowName.Eq(name), ir.Set(schema.PositionText, ir.Str(string(text)))
	if entry.Name == "" {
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
