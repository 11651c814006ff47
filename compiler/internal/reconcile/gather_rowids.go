package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// gatherByRowID completes gatherCurrent where no interval's end says which rows are needed. Without an index that takes a
// scan, so the scan reads only keys and sequences, and the other columns are then fetched by row id.
func gatherByRowID(w *work.Space) []ir.Step {
	e, s := w.Event, w.Stored
	closed := schema.WorkTable("closed", "where the closed versions of the keys without an anchor are", ir.Names(w.Keys, s.Seq), w.Indexed(w.Keys, s.Seq), ir.Required(e.Row))
	anchored := ir.Join{Left: w.Events.As("e"), Right: w.Events.As("a"), On: ir.And(w.Keys.Match("a", "e"), w.From(work.Anchor).In("a")), Outer: true}
	earliest := w.Extreme(ir.OpMin, afterFirstBatch(anchored, e.Origin.In("a").IsNull()), w.Keys.In("e"), e.Seq.In("e"), e.Seq)
	unanchored := schema.WorkTable("unanchored", "the earliest new event of each key without an anchor", w.Keys.Names(), w.Indexed(w.Keys, e.Seq))
	versions := ir.Where(ir.Join{Left: unanchored.As("k"), Right: w.Target.As("t"), On: w.Keys.Match("t", "k")}, ir.And(ir.Not(w.IsCurrent()), w.IsVersion()).In("t"))

	needed := ir.Join{Left: w.Reach.As("r"), Right: closed.As("c"), On: w.Keys.Match("c", "r")}
	target := ir.Where(ir.Join{Left: needed, Right: w.Target.As("t"), On: w.RowID("t").Eq(e.Row.In("c"))}, pastAnchor(w, s.Seq.In("c"), ir.OpGe))
	located := ir.Named{Name: "located", Alias: "l", Input: ir.SelectFrom(auxInReach(w), ir.Set(e.Row, w.RowID("a")))}
	aux := ir.Join{Left: located, Right: w.Aux.As("a"), On: w.RowID("a").Eq(e.Row.In("l"))}
	return []ir.Step{
		ir.Reconcile.Step(ir.Insert{Into: unanchored, Rows: earliest}, "take the keys that still have no anchor, and find their closed versions"),
		ir.Reconcile.Step(ir.InsertInto(closed, versions, slices.Concat(w.Keys, s.Seq).In("t").Outputs(), ir.Set(e.Row, w.RowID("t"))), ""),
		anchorsAmong(w, unanchored.As("k"), closed, ir.False, ir.True),
		ir.Reconcile.Step(ir.InsertInto(w.Events, target, targetEvent(w, isAnchor(w, s.Seq.In("c")))), "gather those anchors, and the closed versions after them"),
		ir.Reconcile.Step(ir.InsertInto(w.Events, aux, auxEvent(w)), "gather the aux rows after them"),
	}
}
