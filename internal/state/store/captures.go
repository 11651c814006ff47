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
	// List is set, alone, in an entry that is no flow. It names a schema whose list may have sharers of the same logs.
	List string `json:"list,omitempty"`
}

// SharesLog reports whether the server keeps one log for both.
func (s Sharer) SharesLog(other Sharer) bool { return s.Name == other.Name }

// Captures lists those of a schema, by name. It is nil if the schema has no list.
func (s Store) Captures(ctx context.Context, in string) (map[string]Sharer, error) {
	t := schema.Captures(in)
	if has, err := s.Has(ctx, t); !has {
		return nil, err
	}
	var row [2]string
	rows, err := list(ctx, s, t.Rows(), ir.Tuple{schema.FlowName}, &row,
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

// SetCapture enters the flow, which is never missing in between, or with the zero entry takes it off.
func (s Store) SetCapture(ctx context.Context, entry Sharer) (err error) {
	var listed int64
	t, name := s.meta.Captures, s.meta.Stem()
	if entry.Name != "" {
		listed, err = s.conn.Count(ctx, ir.Where(t.Rows(), schema.FlowName.Eq(ir.Str(name))))
	}
	if err != nil {
		return err
	}
	return s.conn.Exec(ctx, entry.Write(t, name, listed > 0))
}

// Write gives a name in a list the entry, or takes it off if that is zero.
func (s Sharer) Write(list *ir.Table, name string, isListed bool) ir.Statement {
	text, _ := json.Marshal(s) // of strings and a number
	isNamed, set := schema.FlowName.Eq(ir.Str(name)), ir.Set(schema.PositionText, ir.Str(string(text)))
	switch {
	case s == Sharer{}:
		return ir.DeleteWhere(list, isNamed)
	case isListed:
		return ir.UpdateWhere(list, isNamed, set)
	}
	return ir.InsertInto(list, nil, ir.Set(schema.FlowName, ir.Str(name)), set)
}
