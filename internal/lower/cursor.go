package lower

import (
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// A row gets its cursor value when it is written but shows when it commits, so
// a lower value can appear after a higher one. The cursor therefore stays behind:
// a value is settled only by a read that began source.overlap after the value was
// first seen. Rows from the settled value on are read again, and known by their digests.

var (
	seenDigest  = ir.Col("digest", digest)
	seenAt      = ir.Col("seen_at_micros", bigint)
	seenSettled = ir.Col("settled", boolean)
	varReadAt   = ir.Var("read_at", bigint)
	nowMicros   = ir.Call(ir.OpMicros, bigint, ir.Call(ir.OpNow, instant))
)

func seenCursor(t value.Type) ir.Expr { return ir.Col("cursor_value", t) }

func (l *Flow) cursor() (column, seen, settled ir.Expr) {
	c, _ := l.Column(l.Source.Cursor)
	return ir.Col(c.Name, c.Type), seenCursor(c.Type), ir.Var("cursor", c.Type)
}

func (l *Flow) findCursor() []ir.Step {
	_, seen, settled := l.cursor()
	return []ir.Step{
		step(ir.Read, Assign(varReadAt, nowMicros), "note when this read begins"),
		step(ir.Read, let(settled, ir.Where(l.Seen.Rows(), seenSettled), ir.Max(seen)), "find the cursor value below which no row can still appear"),
	}
}

func (l *Flow) pastCursor(source foreignRows) (from ir.Relation, order ir.Tuple, also []ir.Output) {
	column, _, settled := l.cursor()
	column = column.In(ir.Given)
	rowDigest := digestOf(source.columns.In(ir.Given).Map(rawText)...)
	from = ir.Where(
		ir.Join{Left: source.table.As(ir.Given), Right: l.Seen.As("seen"), On: seenDigest.In("seen").Eq(rowDigest), Outer: true},
		ir.Or(settled.IsNull(), column.IsNull(), ir.Test(ir.OpGe, column, settled)), seenDigest.In("seen").IsNull())
	return from, ir.Tuple{column}, append(set(l.workColumn("cursor", column.Type), column), set(l.in.digest, rowDigest)...)
}

// Advance moves the cursor past the rows in the input table.
func (l *Flow) Advance() []ir.Step {
	if !l.byCursor() {
		return nil
	}
	column, seen, settled := l.cursor()
	var steps []ir.Step
	ripe := ir.Test(ir.OpLt, plus(seenAt, ir.Int(l.Source.Overlap.Microseconds())), varReadAt)
	if limit := l.options.BatchRows; limit > 0 {
		cut := ir.Var("cut_at", column.Type)
		steps = append(steps, step(ir.Ledger, let(cut, l.in.table.Rows(), ir.When(ir.Test(ir.OpGe, ir.Count(), ir.Int(int64(limit))), ir.Max(column))),
			"note where the read stopped, if it stopped short"))
		ripe = ir.And(ripe, ir.Or(cut.IsNull(), ir.Test(ir.OpLe, seen, cut)))
	}
	remembered := project(l.in.table.Rows(), set(seenDigest, l.in.digest), set(seenAt, varReadAt), set(seenSettled, ir.False), set(seen, column))
	remembered.Distinct = true
	return append(steps,
		step(ir.Ledger, let(settled, ir.Where(l.Seen.Rows(), ir.Or(seenSettled, ripe)), ir.Max(seen)), "find the greatest cursor value first seen more than %s before this read", l.Source.Overlap),
		step(ir.Ledger, Assign(varReadAt, nowMicros), "note by when this read had seen its rows"),
		step(ir.Ledger, ir.Insert{Into: l.Seen, Rows: remembered}, "remember the rows just read"),
		step(ir.Ledger, ir.Update{Table: l.Seen, Where: ir.And(seen.Eq(settled), ir.Not(seenSettled)).In(ir.Written), Set: set(seenSettled, ir.True)}, "move the cursor to that value"),
		step(ir.Ledger, ir.Delete{From: l.Seen, Where: ir.Test(ir.OpLt, seen.In(ir.Written), settled)}, "forget the rows that it has passed"),
	)
}
