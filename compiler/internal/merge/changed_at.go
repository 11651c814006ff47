package merge

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// withTimes gives the table from which the target is written, each row's output.changed_at there, and the steps that
// fill that table. An event can take a row's place and show just what that did, and then the row keeps its time.
// A joined flow tags no such row.
func withTimes(w *work.Space) (rows *ir.Table, changedAt ir.Expr, steps []ir.Step) {
	if !w.Stored.ChangedAt.Exists() || w.IsFirstBatch() || w.Flow.IsJoined() {
		return w.Tagged, work.Time, nil
	}
	changedAt = w.WorkColumn("changed_at", ir.Instant)
	rows = schema.WorkTable("timed", "the tagged rows of the target, with their times of change", w.Tagged.Key,
		w.Tagged.Columns, ir.Required(changedAt))
	s, e := w.Stored, w.Event
	samePlace := ir.And(w.Keys.Match("t", "g"), s.First.In("t").Eq(e.First.In("g")))
	same := w.Values.In("t").Each(ir.OpSame, w.Values.In("g"))
	if w.History() {
		same = append(same, w.IsVersion().In("t"), ir.Test(ir.OpSame, w.EndOrNull().In("t"), e.End.In("g")))
	}
	if w.Clocked() {
		same = append(same, s.Start.In("t").Eq(e.Start.In("g")))
	}
	beside := ir.Where(ir.LeftJoin(w.Tagged.As("g"), w.Target.As("t"), samePlace),
		ir.Or(w.WasInTarget(), w.GoesTo(work.Target)).In("g"))
	kept := ir.When(ir.And(same...), s.ChangedAt.In("t"))
	outputs := slices.Concat(w.Tagged.All().In("g").Outputs(), ir.Set(changedAt, kept.Else(work.Time)))
	return rows, changedAt, []ir.Step{ir.MergeTarget.Step(ir.InsertInto(rows, beside, outputs),
		"give the rows the batch's time, unless the target shows them just so already")}
}
