package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// The gathers for an engine without indexes. Both start with the current rows, which is all that a key needs
// whose new events are in order. They differ in how they find the older rows of the other keys.

// gatherCurrent adds the current rows of the touched keys.
func gatherCurrent(w *work.Space) ir.Step {
	seq := w.Stored.Seq.In("t")
	touched := earliestOfEachKey(w, afterFirstBatch(w.Events.Rows()))
	versions := ir.InnerJoin(touched, w.Target.As("t"), w.Keys.Match("t", "k"))
	current := ir.Where(versions, ir.And(w.IsCurrent(), w.IsVersion()).In("t"))
	anchor := ir.And(seq.Order(ir.OpLt, w.Event.Seq.In("k")), ir.Not(w.IsReread(seq)))
	return step(ir.InsertInto(w.Events, current, targetEvent(w, anchor)),
		"gather the current rows of the batch's keys; "+
			"one that comes before all of its key's new events is the anchor")
}

// gatherByEnd lowers plan.ByEnd. Its comparisons let the engine skip the blocks that hold only older rows.
func gatherByEnd(w *work.Space) []ir.Step {
	e, s := w.Event, w.Stored
	unanchored := func(from ir.Expr) ir.Named {
		keys := ir.GroupBy(afterFirstBatch(w.Events.Rows()), w.Keys, w.Keys.Outputs(), ir.Set(e.Seq[0], ir.Min(from)))
		keys.Having = none(w.From(work.Anchor))
		return ir.With("unanchored_keys", keys).As("k")
	}
	ended := ir.InnerJoin(unanchored(e.Seq[0]), w.Target.As("t"),
		w.Keys.Match("t", "k"), s.End.In("t").Ge(e.Seq[0].In("k")))
	closed := ir.Where(ended, ir.Not(w.IsCurrent()).In("t"))
	aux := ir.InnerJoin(unanchored(e.OldFirst[0].Else(e.Seq[0])), w.Aux.As("a"),
		w.Keys.Match("a", "k"), s.Seq.In("a").Order(ir.OpGe, e.Seq.In("k")))
	return []ir.Step{
		step(ir.InsertInto(w.Events, closed, targetEvent(w, ir.False)),
			"for a key without an anchor, gather the versions that ended at or after its earliest new event"),
		step(ir.InsertInto(w.Events, aux, auxEvent(w)),
			"and its aux rows, from the start of the earliest of those versions or events"),
	}
}

// gatherByNarrowScan lowers plan.NarrowScan, for flows in which no interval's end says which rows are needed.
func gatherByNarrowScan(w *work.Space) []ir.Step {
	e, s := w.Event, w.Stored
	unanchored := schema.WorkTable("unanchored", "the earliest new event of each key without an anchor",
		w.Keys.Names(), w.Indexed(w.Keys, e.Seq))
	withAnchor := ir.LeftJoin(w.Events.As("e"), w.Events.As("a"), w.Keys.Match("a", "e"), w.From(work.Anchor).In("a"))
	withoutAnchor := afterFirstBatch(withAnchor, e.Origin.In("a").IsNull())
	earliest := w.Extreme(ir.OpMin, withoutAnchor, w.Keys.In("e"), e.Seq.In("e"), e.Seq)

	closed := schema.WorkTable("closed", "where the closed versions of the keys without an anchor are",
		ir.Names(w.Keys, s.Seq), w.Indexed(w.Keys, s.Seq), ir.Required(e.Row))
	versions := ir.Where(ir.InnerJoin(unanchored.As("k"), w.Target.As("t"), w.Keys.Match("t", "k")),
		ir.And(ir.Not(w.IsCurrent()), w.IsVersion()).In("t"))
	list := ir.InsertInto(closed, versions, slices.Concat(w.Keys, s.Seq).In("t").Outputs(), ir.Set(e.Row, w.RowID("t")))

	listed, seq := ir.InnerJoin(w.Reach.As("r"), closed.As("c"), w.Keys.Match("c", "r")), s.Seq.In("c")
	fetched := ir.InnerJoin(listed, w.Target.As("t"), w.RowID("t").Eq(e.Row.In("c")))
	target := ir.InsertInto(w.Events, ir.Where(fetched, pastAnchor(w, seq, ir.OpGe)), targetEvent(w, isAnchor(w, seq)))
	located := ir.With("located", ir.SelectFrom(auxInReach(w), ir.Set(e.Row, w.RowID("a")))).As("l")
	aux := ir.InnerJoin(located, w.Aux.As("a"), w.RowID("a").Eq(e.Row.In("l")))
	return []ir.Step{
		insert(unanchored, earliest, "take the keys that still have no anchor, and find their closed versions"),
		step(list, ""),
		anchorsAmong(w, unanchored.As("k"), closed, ir.False, ir.True),
		step(target, "gather those anchors, and the closed versions after them"),
		step(ir.InsertInto(w.Events, aux, auxEvent(w)), "gather the aux rows after them"),
	}
}
