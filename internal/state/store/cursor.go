package store

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// PastCursor is the source table's rows whose cursor is above all that were read, leaving out future times. It needs no table of the flow's.
func (s Store) PastCursor(ctx context.Context, l *schema.Layout) (ir.Relation, error) {
	seen, highest := l.SeenCursor(), ""
	column := ir.Col(l.Flow.Source.Mappings.Of(l.Flow.Source.Cursor).From[0], seen.Type)
	past := program.IsPast(column)
	if has, err := s.Has(ctx, l.Seen); err != nil {
		return nil, err
	} else if has {
		var begun bool
		if err := s.conn.Totals(ctx, ir.Where(l.Seen.Rows(), program.IsPast(seen)), engine.Text(ir.Max(seen), &highest), engine.Bool(ir.Max(seen).NotNull(), &begun)); err != nil {
			return nil, err
		} else if begun {
			past = ir.And(past, ir.Test(ir.OpGt, column, ir.Lit(highest, seen.Type)))
		}
	}
	return ir.Where(schema.Foreign(l.Flow.Source.Table, column).Rows(), past), nil
}
