package read

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/program"
	"github.com/scd2c/scd2c/internal/schema"
)

// A row gets its cursor value when it is written but shows when it commits, so
// a lower value can appear after a higher one. The cursor therefore stays behind:
// a value is settled only by a read that began source.overlap after the value was
// first seen. Rows from the settled value on are read again, and known by their digests.

var varReadAt = ir.Var("read_at", ir.BigInt)

func cursor(w *work.Space) (column, seen, settled ir.Expr) {
	c, _ := w.Flow.Column(w.Flow.Source.Cursor)
	return ir.Col(c.Name, c.Type), w.SeenCursor(), ir.Var("cursor", c.Type)
}

// cursorIndex is the place of source.cursor among the columns, or -1.
func (r Foreign) cursorIndex() int {
	return slices.IndexFunc(r.columns, func(c ir.Expr) bool { return strings.EqualFold(c.Name, r.w.Flow.Source.Cursor) })
}

func findCursor(w *work.Space) []ir.Step {
	_, seen, settled := cursor(w)
	return []ir.Step{
		ir.Read.Step(ir.Assign(varReadAt, ir.NowMicros), "note when this read begins"),
		ir.Read.Step(ir.AssignTotal(settled, ir.Where(w.Seen.Rows(), schema.SeenSettled), ir.Max(seen)), "find the cursor value below which no row can still appear"),
	}
}

func pastCursor(w *work.Space, source Foreign) (from ir.Relation, order ir.Tuple, also []ir.Output) {
	_, _, settled := cursor(w)
	column := source.sources[source.cursorIndex()].In(ir.Given)
	from, rowDigest := unseen(w, source, ir.Or(settled.IsNull(), column.IsNull(), ir.Test(ir.OpGe, column, settled)))
	return from, ir.Tuple{column}, append(ir.Set(w.WorkColumn("cursor", column.Type), column), ir.Set(w.In.Digest, rowDigest)...)
}

// unseen gives the rows for which the conditions hold and whose digests are not remembered.
func unseen(w *work.Space, source Foreign, conditions ...ir.Expr) (rows ir.Relation, digest ir.Expr) {
	texts := make(ir.Tuple, len(source.columns))
	for i := range texts {
		texts[i] = source.raw(i)
	}
	digest = schema.DigestOf(texts...)
	joined := ir.Join{Left: source.Table.As(ir.Given), Right: w.Seen.As("seen"), On: schema.SeenDigest.In("seen").Eq(digest), Outer: true}
	return ir.Where(joined, append(conditions, schema.SeenDigest.In("seen").IsNull())...), digest
}

// Advance moves the cursor past the rows in the input table.
func Advance(w *work.Space) []ir.Step {
	if !w.In.Digest.Exists() {
		return nil
	}
	column, seen, settled := cursor(w)
	var steps []ir.Step
	ripe := ir.Test(ir.OpLt, ir.Plus(schema.SeenAt, ir.Int(w.Flow.Source.Overlap.Microseconds())), varReadAt)
	if limit := w.Options.BatchRows; limit > 0 {
		cut := ir.Var("cut_at", column.Type)
		steps = append(steps, ir.Ledger.Step(ir.AssignTotal(cut, w.In.Table.Rows(), ir.When(ir.Test(ir.OpGe, ir.Count(), ir.Int(int64(limit))), ir.Max(column))),
			"note where the read stopped, if it stopped short"))
		ripe = ir.And(ripe, ir.Or(cut.IsNull(), ir.Test(ir.OpLe, seen, cut)))
	}
	remembered := ir.SelectFrom(w.In.Table.Rows(), ir.Set(schema.SeenDigest, w.In.Digest), ir.Set(schema.SeenAt, varReadAt), ir.Set(schema.SeenSettled, ir.False), ir.Set(seen, column))
	remembered.Distinct = true
	return append(steps,
		ir.Ledger.Step(ir.AssignTotal(settled, ir.Where(w.Seen.Rows(), ir.Or(schema.SeenSettled, ripe)), ir.Max(seen)), "find the greatest cursor value first seen more than %s before this read", w.Flow.Source.Overlap),
		ir.Ledger.Step(ir.Assign(varReadAt, ir.NowMicros), "note by when this read had seen its rows"),
		ir.Ledger.Step(ir.Insert{Into: w.Seen, Rows: remembered}, "remember the rows just read"),
		ir.Ledger.Step(ir.Update{Table: w.Seen, Where: ir.And(seen.Eq(settled), ir.Not(schema.SeenSettled)).In(ir.Written), Set: ir.Set(schema.SeenSettled, ir.True)}, "move the cursor to that value"),
		ir.Ledger.Step(ir.Delete{From: w.Seen, Where: ir.Test(ir.OpLt, seen.In(ir.Written), settled)}, "forget the rows that it has passed"),
	)
}

// Cursor gives the steps that come before a read by cursor and are not part of it.
func Cursor(*work.Space) *program.Cursor { return nil }
