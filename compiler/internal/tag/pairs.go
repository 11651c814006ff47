package tag

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Pairs lowers plan.Pairs: what runs would make of a key's current row and one event after it.
// Those events then leave Events.
func Pairs(w *work.Space) []ir.Step {
	e, all := w.Event, w.Events.All()
	isPlain := ir.And(w.Keys.Match("c", "e"), w.From(work.Anchor).In("c"))
	both := ir.InnerJoin(w.Events.As("e"), w.Current.As("c"), isPlain)
	tracked := w.Fields.Where(func(f schema.Field) bool { return f.Tracked }).Values()
	endsRun := e.Deleted.In("e")
	if len(tracked) > 0 {
		endsRun = ir.Or(endsRun, ir.Test(ir.OpDiffers, tracked.In("e").Row(), tracked.In("c").Row()))
	}
	placed := func(alias string, first, end, shown, replaced ir.Expr) ir.Insert {
		return ir.InsertInto(w.Tagged, both, all.In(alias).Outputs(), ir.Set(e.First[0], first), ir.Set(e.End, end),
			ir.Set(e.GoesTo, ir.If(shown, ir.Str(work.Target), ir.Str(work.Aux))), ir.Set(e.Replaced, replaced))
	}
	start, seq, isUpsert := e.OldFirst[0].In("c"), e.Seq[0].In("e"), ir.Not(e.Deleted.In("e"))
	paired := ir.And(w.Keys.Match(ir.Written, ir.Given), w.From(work.Anchor).In(ir.Given))
	return []ir.Step{
		ir.Tag.Step(placed("c", start, seq, endsRun, ir.True),
			"a plain key's current row gets an end, or if nothing tracked changes it gives its place to the new event"),
		ir.Tag.Step(placed("e", ir.If(endsRun, seq, start), ir.Null(seq.Type), isUpsert, ir.False), ""),
		ir.Tag.Step(ir.Delete{From: w.Events, Using: w.Current, Where: paired}, ""),
	}
}
