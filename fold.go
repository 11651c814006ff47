package scd2c

import (
	"context"
	"encoding/json"

	"github.com/scd2c/scd2c/internal/command/gosink"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sink"
)

// Fold is an aggregate of the current rows that a program computes, with one
// state S for each group. States are stored as JSON in the flow's database.
//
// Remove must undo Add, and no function may have side effects: after a crash a
// batch is folded again from the stored states.
type Fold[S any] struct {
	// Sink names a sink of the spec that has program: true, and that nothing else delivers.
	Sink string
	// Group names a row's group, or returns false to leave the row out. Without it, all rows are in the group "".
	Group func(row *Row) (string, bool)
	// Initial gives the state of a new group. Without it, that is the zero S.
	Initial     func() S
	Add, Remove func(state S, row *Row) S
}

// Update folds in, exactly once, each change that it has not seen, and returns the state of every group that has rows.
func (f Fold[S]) Update(ctx context.Context, flow *Flow) (map[string]S, error) {
	if f.Add == nil || f.Remove == nil {
		return nil, diag.Spec.Errorf("a Fold needs Add and Remove")
	}
	states := map[string]S{}
	err := gosink.Fold(ctx, flow.config, f.Sink, gosink.Functions{
		Group: func(shape *sink.Shape, row []value.Value) (string, bool) {
			if f.Group == nil {
				return "", true
			}
			return f.Group(&Row{shape.Columns, row})
		},
		Open: func(stored string) (gosink.State, error) { return f.open(stored) },
	}, func(group, stored string) error {
		g, err := f.open(stored)
		states[group] = g.state
		return err
	})
	return states, err
}

func (f Fold[S]) open(stored string) (*groupState[S], error) {
	g := &groupState[S]{fold: f}
	if stored != "" {
		return g, json.Unmarshal([]byte(stored), &g.state)
	}
	if f.Initial != nil {
		g.state = f.Initial()
	}
	return g, nil
}

type groupState[S any] struct {
	fold  Fold[S]
	state S
}

func (g *groupState[S]) Apply(shape *sink.Shape, row []value.Value, add bool) {
	apply := g.fold.Remove
	if add {
		apply = g.fold.Add
	}
	g.state = apply(g.state, &Row{shape.Columns, row})
}

func (g *groupState[S]) Encode() (string, error) {
	text, err := json.Marshal(g.state)
	return string(text), err
}
