package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// The gathers for an engine without indexes. Where blocks can be skipped, they start with the current rows, which is
// all that a key needs whose new events are in order, and differ in how they find the older rows of the other keys.

// gatherInOneScan lowers plan.OneScan. Its joins are inner ones, so only the batch's keys need travel to the tables.
func gatherInOneScan(w *work.Space) ir.Step {
	e, seq := w.Event, w.Stored.Seq.In("t")
	touched := earliestOfEachKey(w, afterFirstBatch(w.Events.Rows()))
	theirs := func(t *ir.Table, alias string) ir.Relation {
		return ir.InnerJoin(touched, ir.Scan{Table: t, Alias: alias, Near: w.Events}, w.Keys.Match(alias, "k"))
	}
	isEarlier := ir.And(seq.Order(ir.OpLt, e.Seq.In("k")), ir.Not(w.IsReread(seq)))
	stored := union("stored_events", ir.SelectFrom(theirs(w.Target, "t"), w.Events.Filled(targetEvent(w, isEarlier))),
		ir.SelectFrom(theirs(w.Aux, "a"), w.Events.Filled(auxEvent(w))))

	backwards := &ir.Frame{Name: "latest_first", Partition: w.Keys, Order: e.Seq.Descending()}
	anchors, all := w.WorkColumn("anchors", ir.BigInt), w.Events.All().Outputs()
	soFar := backwards.Apply(ir.OpCount, ir.When(w.From(work.Anchor), ir.Int(1)))
	counted := ir.With("counted", backwards.Over(stored, all, ir.Set(anchors, soFar)))
	inReach := ir.Where(counted, anchors.Eq(ir.If(w.From(work.Anchor), ir.Int(1), ir.Int(0))))
	return step(ir.InsertInto(w.Events, inReach, all),
		"gather each key's anchor, its latest target row from before all of its new events, and the events after it")
}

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

// findBehind lowers plan.HighWater, before any stored event is gathered. The mark is the greatest value that the
// engine itself keeps of each column and block, so it holds whoever wrote last, and a batch above it scans nothing.
func findBehind(w *work.Space) []ir.Step {
	if w.Behind == nil {
		return nil
	}
	seq, stored := w.Event.Seq[0], w.Stored.Seq[0]
	earliest := ir.Var("earliest", seq.Type)
	notBefore := func(t *ir.Table) ir.Relation {
		return ir.SelectFrom(ir.Where(t.Rows(), stored.Ge(earliest)), ir.Set(seq, stored))
	}
	all := ir.SelectFrom(union("stored_events", notBefore(w.Target), notBefore(w.Aux)), ir.Set(seq, seq))
	return []ir.Step{
		step(ir.AssignTotal(earliest, w.Events.Rows(), ir.Min(seq)), "see if the batch comes after all that is stored"),
		insert(w.Behind, ir.Sort{Input: all, Limit: 1}, ""),
	}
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
			"for a key without an anchor, gather the versions that ended at or after its earliest new event").
			With(w.Behind),
		step(ir.InsertInto(w.Events, aux, auxEvent(w)),
			"and its aux rows, from the start of the earliest of those versions or events").With(w.Behind),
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
	closed.Reopenable = true

	listed, seq := ir.InnerJoin(w.Reach.As("r"), closed.As("c"), w.Keys.Match("c", "r")), s.Seq.In("c")
	fetched := ir.InnerJoin(listed, w.Target.As("t"), w.RowID("t").Eq(e.Row.In("c")))
	target := ir.InsertInto(w.Events, ir.Where(fetched, pastAnchor(w, seq, ir.OpGe)), targetEvent(w, isAnchor(w, seq)))
	located := ir.With("located", ir.SelectFrom(auxInReach(w), ir.Set(e.Row, w.RowID("a")))).As("l")
	aux := ir.InnerJoin(located, w.Aux.As("a"), w.RowID("a").Eq(e.Row.In("l")))
	take := []ir.Step{insert(unanchored, earliest, "take the keys that still have no anchor")}
	return append(append(take, listClosed(w, unanchored, closed)...),
		anchorsAmong(w, unanchored.As("k"), closed, ir.False, ir.True),
		step(target, "gather those anchors, and the closed versions after them"),
		step(ir.InsertInto(w.Events, aux, auxEvent(w)), "gather the aux rows after them"))
}

// listClosed finds the closed versions of some keys, back to their anchors at least. It first tries only the blocks of
// recent ones. The ends of a key's versions never fall, so those that ended since any time are its latest.
func listClosed(w *work.Space, unanchored, closed *ir.Table) []ir.Step {
	e, s := w.Event, w.Stored
	began := e.OldFirst[0].Else(e.Seq[0])
	if w.Clocked() {
		began = e.OldStart.Else(e.Time)
	}
	since := ir.Var("since", s.End.Type)
	theirEvents := ir.InnerJoin(unanchored.As("k"), w.Events.As("e"), w.Keys.Match("e", "k"))
	list := func(keys ir.Relation, wanted ir.Expr) ir.Insert {
		versions := ir.Where(ir.InnerJoin(keys, w.Target.As("t"), w.Keys.Match("t", "k")),
			ir.And(ir.Not(w.IsCurrent()), w.IsVersion(), wanted).In("t"))
		return ir.InsertInto(closed, versions, slices.Concat(w.Keys, s.Seq).In("t").Outputs(),
			ir.Set(e.Row, w.RowID("t")))
	}
	keys, seq := w.Keys.In("k"), s.Seq.In("c")
	anchors := ir.LeftJoin(unanchored.As("k"), closed.As("c"),
		w.Keys.Match("c", "k"), seq.Order(ir.OpLt, e.Seq.In("k")), ir.Not(w.IsReread(seq)))
	others := ir.GroupBy(anchors, keys, keys.Outputs())
	others.Having = ir.Max(e.Row.In("c")).IsNull()
	isRecent := s.End.Ge(since)
	return []ir.Step{
		step(ir.AssignTotal(since, theirEvents, ir.Min(began.In("e"))),
			"find their versions that ended lately, and the older ones of a key that has no anchor among those"),
		step(list(unanchored.As("k"), isRecent), ""),
		step(list(ir.With("other_keys", others).As("k"), ir.Not(ir.Holds(isRecent))), ""),
	}
}
