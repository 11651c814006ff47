package reconcile

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

var tooOldEvents = ir.Var("too_old", ir.BigInt)

// Counts says how to count what became of the input rows. Its steps must run after tag.
func Counts(w *work.Space) ([]ir.Step, []work.Counts) {
	e := w.Event
	steps, late := countLate(w)
	read := append(ir.Set(schema.CountEvents, withUnchanged(w, ir.Count())), ir.Set(schema.CountLate, late)...)
	if !w.Flow.SkipWhen.IsZero() {
		read = append(read, ir.Set(schema.CountSkipped, ir.CountIf(ir.Not(kept(w))))...)
	}
	if len(w.Flow.Horizon) > 0 {
		read = append(read, ir.Set(schema.CountTooOld, tooOldEvents)...)
	}
	if quarantines(w) {
		read = append(read, ir.Set(schema.CountQuarantined, ir.CountIf(ir.And(kept(w), bad(w))))...)
	}
	ties := append(ir.Set(schema.CountRepeated, ir.CountIf(ir.OneOf(e.Fate, repeats))),
		ir.Set(schema.CountOverruled, ir.CountIf(ir.OneOf(e.Fate, overruled, conflicts)))...)
	counts := []work.Counts{
		{Name: "input", Rows: ir.Where(w.In.Table.Rows(), inFirstSlice(w)), Columns: read},
		{Name: "ties", Rows: w.Losers.Rows(), Columns: ties},
	}
	if w.Flow.Forgets {
		dropped := ir.Set(schema.CountForgotten, ir.Count())
		counts = append(counts, work.Counts{Name: "dropped", Rows: unwantedEvents(w).Rows(), Columns: dropped})
	}
	return steps, counts
}

func countLate(w *work.Space) (steps []ir.Step, late ir.Expr) {
	if w.IsFirstBatch() {
		return nil, ir.Int(0)
	}
	e, late := w.Event, ir.Var("late", ir.BigInt)
	stored := ir.Where(w.Events.Rows(), w.From(work.Target, work.Aux))
	newest := ir.With("newest", w.Extreme(ir.OpMax, stored, w.Keys, e.Seq, e.Seq))
	lateRows := ir.Where(ir.InnerJoin(newest.As("n"), w.Tagged.As("e"), w.Keys.Match("e", "n")),
		w.From(work.New).In("e"), e.Seq.In("e").Order(ir.OpLt, e.Seq.In("n")))
	if w.Behind != nil {
		steps = append(steps, ir.Ledger.Step(ir.Assign(late, ir.Int(0)), "a batch in order has no late events"))
	}
	return append(steps, ir.Ledger.Step(ir.AssignTotal(late, lateRows, ir.Count()),
		"count the late events: the new ones that come before a stored one").With(w.Behind)), late
}
