package merge

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Record notes the tagged keys for the joined flows that read this one, with the times at which they change.
// After a flow's first batch those take all keys in any case.
func Record(w *work.Space) []ir.Step {
	if !w.Records() || w.IsFirstBatch() {
		return nil
	}
	old, now := w.Leaving(), w.Entering()
	changed := ir.GroupBy(ir.Where(w.Tagged.Rows(), ir.Or(old.In, now.In)), w.Keys, w.Keys.Outputs(), changedTimes(w))
	byKey, batch := &ir.Frame{Name: "by_key", Order: w.Keys.Ascending(), Gaps: true}, ir.Set(schema.Batch, work.Batch)
	rows := byKey.Over(ir.With("changed", changed), batch, ir.Set(schema.TouchedRow, byKey.RowNumber()),
		ir.ColumnsOf(changed.Outputs).Outputs())
	mark := ir.InsertInto(w.Touched, nil, batch, ir.Set(schema.TouchedRow, ir.Int(0)))
	return []ir.Step{
		ir.Log.Step(ir.Insert{Into: w.Touched, Rows: rows}, "note the keys that changed, for the joined flows"),
		ir.Log.Step(mark, "and that these are all"),
	}
}

// changedTimes are aggregates over a key's tagged rows.
func changedTimes(w *work.Space) []ir.Output {
	if !w.History() {
		return nil
	}
	e, old, now := w.Event, w.Leaving(), w.Entering()
	oldStart, start := old.First[0], now.First[0]
	onlyEnds := ir.And(old.In, now.In, e.Replaced, ir.Not(ir.Holds(e.Rederived)))
	if w.Clocked() {
		oldStart, start = old.Start, now.Start
		onlyEnds = ir.And(onlyEnds, start.Eq(oldStart))
	}
	if len(w.Inheriting) > 0 { // only an anchor has nothing new before it
		onlyEnds = ir.And(onlyEnds, w.From(work.Anchor))
	}
	either := func(op ir.Op, before, after ir.Expr) ir.Expr {
		return ir.Call(op, start.Type, ir.When(old.In, before), ir.When(now.In, after))
	}
	earliest, isOpen := either(ir.OpLowest, oldStart, start), ir.Or(old.IsCurrent(), now.IsCurrent())
	firstEnd := ir.Call(ir.OpLowest, start.Type, old.End, now.End)
	since, from, to := w.TouchedTimes()
	return []ir.Output{
		ir.Min(earliest).As(since.Name),
		ir.Min(ir.When(onlyEnds, firstEnd).Else(earliest)).As(from.Name),
		ir.When(ir.CountIf(isOpen).Eq(ir.Int(0)), ir.Max(either(ir.OpHighest, old.End, now.End))).As(to.Name),
	}
}
