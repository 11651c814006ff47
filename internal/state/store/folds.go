package store

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// FoldState is one group of a fold that a Go program keeps.
type FoldState struct {
	Group, State string
	Rows         int64
}

func (f *FoldState) bindings() []engine.Binding {
	return []engine.Binding{engine.Text(schema.FoldGroup, &f.Group), engine.Text(schema.FoldState, &f.State),
		engine.Int(schema.FoldRows, &f.Rows)}
}

func isGroup(fold, group string) ir.Expr {
	return ir.And(isSink(fold), schema.FoldGroupDigest.Eq(schema.DigestOf(ir.Str(group))))
}

// EachFoldState passes every group of a fold to each.
func (s Store) EachFoldState(ctx context.Context, fold string, each func(FoldState) error) error {
	var f FoldState
	rows := ir.Where(s.meta.Folds.Rows(), isSink(fold))
	return s.conn.Each(ctx, rows, nil, func() error { return each(f) }, f.bindings()...)
}

// FoldState returns a group's state, or the zero one.
func (s Store) FoldState(ctx context.Context, fold, group string) (f FoldState, err error) {
	_, err = s.conn.Find(ctx, ir.Where(s.meta.Folds.Rows(), isGroup(fold, group)), f.bindings()...)
	return f, err
}

// SetFoldState replaces a group's state, or removes a group without rows.
func (s Store) SetFoldState(ctx context.Context, fold string, f FoldState) error {
	if err := s.conn.Exec(ctx, ir.DeleteWhere(s.meta.Folds, isGroup(fold, f.Group))); err != nil || f.Rows == 0 {
		return err
	}
	return s.conn.Exec(ctx, ir.InsertInto(s.meta.Folds, nil, ir.Set(schema.SinkName, ir.Str(fold)),
		ir.Set(schema.FoldGroupDigest, schema.DigestOf(ir.Str(f.Group))), ir.Set(schema.FoldGroup, ir.Str(f.Group)),
		ir.Set(schema.FoldState, ir.Str(f.State)), ir.Set(schema.FoldRows, ir.Int(f.Rows))))
}

// ClearFold removes every state of a fold.
func (s Store) ClearFold(ctx context.Context, fold string) error {
	return s.conn.Exec(ctx, ir.DeleteWhere(s.meta.Folds, isSink(fold)))
}
