package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Where a version's interval shows its whole sequence and nothing is inherited, a new event can affect only the
// versions next to it. So a key whose new events are in order needs only its current row. For any other key an engine
// with indexes looks up the neighbours, and one that skips blocks reads the versions that have ended since.

// gatherCurrent adds the current rows of the touched keys.
func gatherCurrent(w *work.Space) ir.Step {
	e := w.Event
	touched := ir.Named{Name: "touched_keys", Alias: "k", Input: w.Extreme(ir.OpMin, afterFirstBatch(w.Events.Rows()), w.Keys, e.Seq, e.Seq)}
	rows := ir.Where(ir.Join{Left: touched, Right: w.Target.As("t"), On: w.Keys.Match("t", "k")}, ir.And(w.IsCurrent(), w.IsVersion()).In("t"))
	seq := w.Stored.Seq.In("t")
	anchor := ir.And(seq.Order(ir.OpLt, e.Seq.In("k")), ir.Not(w.IsReread(seq)))
	return ir.Reconcile.Step(ir.InsertInto(w.Events, rows, targetEvent(w, anchor)),
		"gather the current rows of the batch's keys; one that comes before all of its key's new events is the anchor")
}

// gatherByEnd completes gatherCurrent. Its comparisons let the engine skip the blocks that hold only older rows.
func gatherByEnd(w *work.Space) []ir.Step {
	e, s := w.Event, w.Stored
	since := func(from ir.Expr) ir.Named {
		return ir.Named{Name: "unanchored_keys", Alias: "k", Input: ir.Aggregate{
			Input: afterFirstBatch(w.Events.Rows()), Groups: w.Keys, Outputs: append(w.Keys.Outputs(), ir.Set(e.Seq[0], ir.Min(from))...),
			Having: ir.CountIf(w.From(work.Anchor)).Eq(ir.Int(0))}}
	}
	closed := ir.Join{Left: since(e.Seq[0]), Right: w.Target.As("t"), On: ir.And(w.Keys.Match("t", "k"), ir.Test(ir.OpGe, s.End.In("t"), e.Seq[0].In("k")))}
	aux := ir.Join{Left: since(e.OldFirst[0].Else(e.Seq[0])), Right: w.Aux.As("a"), On: ir.And(w.Keys.Match("a", "k"), s.Seq.In("a").Order(ir.OpGe, e.Seq.In("k")))}
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(closed, ir.Not(w.IsCurrent()).In("t")), targetEvent(w, ir.False)),
			"for a key without an anchor, gather the versions that ended at or after its earliest new event"),
		ir.Reconcile.Step(ir.InsertInto(w.Events, aux, auxEvent(w)), "and its aux rows, from the start of the earliest of those versions or events"),
	}
}

// gatherNeighbours adds a key's current row, and its stored events from just before its late events to just after them.
// What lies between those and the current row is left out; tag sees such a gap by the old ends and starts.
func gatherNeighbours(w *work.Space) []ir.Step {
	e, s := w.Event, w.Stored
	seq, first := e.Seq[0], s.First[0]
	bound := func(name string) ir.Expr { return w.WorkColumn(name, seq.Type) }
	current, low, high := bound("current"), bound("low"), bound("high")
	from, to, auxFrom, auxTo := bound("from"), bound("to"), bound("aux_from"), bound("aux_to")
	reach := schema.WorkTable("reach", "which stored events of each touched key must be read", w.Keys.Names(),
		w.Indexed(w.Keys), w.Bounds(ir.Tuple{current, low, high, from, to, auxFrom, auxTo}))

	// In the join's own condition MySQL would run the look-up twice.
	lastVersions := ir.Named{Name: "new_events", Alias: "e", Input: ir.SelectFrom(afterFirstBatch(w.Events.As("e")),
		append(w.Keys.In("e"), seq.In("e")).Outputs(), ir.Set(current, last(w, w.Target, first, "e", ir.True)))}
	withCurrent := ir.Join{Left: lastVersions, Right: w.Target.As("t"), Outer: true,
		On: ir.And(w.Keys.Match("t", "e"), first.In("t").Eq(current.In("e")), w.IsCurrent().In("t"))}
	late := ir.Test(ir.OpLe, seq.In("e"), s.Seq[0].In("t").Else(seq.In("e")))
	touched := ir.Named{Name: "touched_keys", Alias: "k", Input: ir.Aggregate{Input: withCurrent, Groups: w.Keys.In("e"), Outputs: slices.Concat(
		w.Keys.In("e").Outputs(), ir.Set(current, ir.Max(first.In("t"))), ir.Set(low, ir.Min(seq.In("e"))), ir.Set(high, ir.Max(ir.When(late, seq.In("e")))))}}
	before := func(t *ir.Table, column ir.Expr) ir.Expr {
		return ir.When(high.In("k").NotNull(), last(w, t, column, "k", ir.Test(ir.OpLt, column.In(nearby), low.In("k"))))
	}
	after := func(t *ir.Table, column ir.Expr) ir.Expr {
		return ir.When(high.In("k").NotNull(), seek(w, t, column, "k", ir.Test(ir.OpGt, column.In(nearby), high.In("k")), ir.Tuple.Ascending))
	}
	bounds := ir.Tuple{before(w.Target, first), after(w.Target, first), before(w.Aux, s.Seq[0]), after(w.Aux, s.Seq[0])}

	between := func(x, least, greatest ir.Expr) ir.Expr {
		return ir.Test(ir.OpBetween, x, least.In("r"), greatest.In("r"))
	}
	stored := func(t *ir.Table, alias string, conditions ...ir.Expr) ir.Relation {
		return ir.Where(ir.Join{Left: reach.As("r"), Right: t.As(alias), On: w.Keys.Match(alias, "r")}, conditions...)
	}
	inOrder := high.In("r").IsNull()
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(reach, touched, slices.Concat(w.Keys, ir.Tuple{current, low, high}).In("k").Outputs(), bounds.As(ir.Tuple{from, to, auxFrom, auxTo})),
			"find each key's current row. If some new events, %s to %s, do not come after it, find the versions and the aux rows just before and just after those", low.Name, high.Name),
		ir.Reconcile.Step(ir.InsertInto(w.Events, stored(w.Target, "t", first.In("t").Eq(current.In("r"))), targetEvent(w, inOrder)),
			"gather the current rows; one that comes before all of its key's new events is the anchor"),
		ir.Reconcile.Step(ir.InsertInto(w.Events, stored(w.Target, "t", ir.Not(inOrder), between(first.In("t"), from.Else(low), to.Else(high)), ir.Not(w.IsCurrent()).In("t")),
			targetEvent(w, ir.False)), "for a key without an anchor, gather the closed versions in reach"),
		ir.Reconcile.Step(ir.InsertInto(w.Events, stored(w.Aux, "a", ir.Not(inOrder), between(s.Seq[0].In("a"), auxFrom.Else(low), auxTo.Else(high)), between(s.Seq[0].In("a"), from, to).Else(ir.True)),
			auxEvent(w), ir.Set(e.OldFirst[0], from.In("r"))), "and the aux rows in reach, with the start of the version that the earliest may belong to"),
	}
}

// nearby is the alias under which seek reads its table.
const nearby = "n"

// seek gives a column of the first row, in the order of the table's index, among those of an outer row's key for which a condition holds.
func seek(w *work.Space, t *ir.Table, column ir.Expr, outer string, condition ir.Expr, order func(ir.Tuple) []ir.Order) ir.Expr {
	rows := ir.SelectFrom(ir.Where(t.As(nearby), w.Keys.Match(nearby, outer), condition), ir.Tuple{column.In(nearby)}.Outputs())
	return ir.Scalar(ir.Sort{Input: rows, Order: order(append(w.Keys.In(nearby), column.In(nearby))), Limit: 1}) // without the key MySQL would sort
}

func last(w *work.Space, t *ir.Table, column ir.Expr, outer string, condition ir.Expr) ir.Expr {
	return seek(w, t, column, outer, condition, ir.Tuple.Descending)
}
