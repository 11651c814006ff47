package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// gatherAround lowers plan.Around. It adds a key's current row, and by index its stored events from just before its
// late events to just after them. What lies between those and the current row is left out; tag sees such a gap by
// the old ends and starts.
func gatherAround(w *work.Space) []ir.Step {
	e, first, auxSeq := w.Event, w.Stored.First[0], w.Stored.Seq[0]
	r := newReach(w)
	stored := func(t *ir.Table, alias string, conditions ...ir.Expr) ir.Relation {
		return ir.Where(ir.InnerJoin(r.table.As("r"), t.As(alias), w.Keys.Match(alias, "r")), conditions...)
	}
	between := func(x, least, greatest ir.Expr) ir.Expr {
		return ir.Test(ir.OpBetween, x, least.In("r"), greatest.In("r"))
	}
	inOrder := r.high.In("r").IsNull()
	current := stored(w.Target, "t", first.In("t").Eq(r.current.In("r")))
	closed := stored(w.Target, "t", ir.Not(inOrder),
		between(first.In("t"), r.from.Else(r.low), r.to.Else(r.high)), ir.Not(w.IsCurrent()).In("t"))
	aux := stored(w.Aux, "a", ir.Not(inOrder),
		between(auxSeq.In("a"), r.auxFrom.Else(r.low), r.auxTo.Else(r.high)),
		between(auxSeq.In("a"), r.from, r.to).Else(ir.True))
	return []ir.Step{
		step(r.find(w), "find each key's current row. If some new events, %s to %s, do not come after "+
			"it, find the versions and the aux rows just before and just after those", r.low.Name, r.high.Name),
		step(ir.InsertInto(w.Events, current, targetEvent(w, inOrder)),
			"gather the current rows; one that comes before all of its key's new events is the anchor"),
		step(ir.InsertInto(w.Events, closed, targetEvent(w, ir.False)),
			"for a key without an anchor, gather the closed versions in reach"),
		step(ir.InsertInto(w.Events, aux, auxEvent(w), ir.Set(e.OldFirst[0], r.from.In("r"))),
			"and the aux rows in reach, with the start of the version that the earliest may belong to"),
	}
}

// reach says, in sequences, which stored events of each touched key must be read.
type reach struct {
	table          *ir.Table
	current        ir.Expr // the start of its current version
	low, high      ir.Expr // its earliest new event, and its latest late one; NULL if none is late
	from, to       ir.Expr // the starts of the versions just before low and just after high
	auxFrom, auxTo ir.Expr // the same in aux
}

func newReach(w *work.Space) reach {
	bound := func(name string) ir.Expr { return w.WorkColumn(name, w.Event.Seq[0].Type) }
	r := reach{
		current: bound("current"), low: bound("low"), high: bound("high"),
		from: bound("from"), to: bound("to"), auxFrom: bound("aux_from"), auxTo: bound("aux_to"),
	}
	r.table = schema.WorkTable("reach", "which stored events of each touched key must be read", w.Keys.Names(),
		w.Indexed(w.Keys), w.Bounds(ir.Tuple{r.current, r.low, r.high, r.from, r.to, r.auxFrom, r.auxTo}))
	return r
}

// find looks up the neighbours of each key's late events.
func (r reach) find(w *work.Space) ir.Insert {
	keys, seq := w.Keys.In("e"), w.Event.Seq[0].In("e")
	first, storedSeq := w.Stored.First[0], w.Stored.Seq[0]

	// In the join's own condition MySQL would run the look-up twice.
	lastStart := ir.Set(r.current, seek(w, w.Target, first, "e", ir.True, ir.Tuple.Descending))
	events := ir.SelectFrom(afterFirstBatch(w.Events.As("e")), append(keys, seq).Outputs(), lastStart)
	withCurrent := ir.LeftJoin(ir.With("new_events", events).As("e"), w.Target.As("t"),
		w.Keys.Match("t", "e"), first.In("t").Eq(r.current.In("e")), w.IsCurrent().In("t"))
	isLate := seq.Le(storedSeq.In("t").Else(seq))
	touched := ir.GroupBy(withCurrent, keys, keys.Outputs(), ir.Set(r.current, ir.Max(first.In("t"))),
		ir.Set(r.low, ir.Min(seq)), ir.Set(r.high, ir.Max(ir.When(isLate, seq))))

	low, high := r.low.In("k"), r.high.In("k")
	neighbours := func(t *ir.Table, column ir.Expr) ir.Tuple {
		before := seek(w, t, column, "k", column.In(nearby).Lt(low), ir.Tuple.Descending)
		after := seek(w, t, column, "k", column.In(nearby).Gt(high), ir.Tuple.Ascending)
		return ir.Tuple{ir.When(high.NotNull(), before), ir.When(high.NotNull(), after)}
	}
	return ir.InsertInto(r.table, ir.With("touched_keys", touched).As("k"),
		slices.Concat(w.Keys, ir.Tuple{r.current, r.low, r.high}).In("k").Outputs(),
		neighbours(w.Target, first).As(ir.Tuple{r.from, r.to}),
		neighbours(w.Aux, storedSeq).As(ir.Tuple{r.auxFrom, r.auxTo}))
}

// nearby is the alias under which seek reads its table.
const nearby = "n"

// seek gives a column of the first row, in the order of the table's index, among those of an outer row's key
// for which a condition holds.
func seek(
	w *work.Space, t *ir.Table, column ir.Expr, outer string, condition ir.Expr, order func(ir.Tuple) []ir.Order,
) ir.Expr {
	matching := ir.Where(t.As(nearby), w.Keys.Match(nearby, outer), condition)
	index := append(w.Keys.In(nearby), column.In(nearby)) // without the key MySQL would sort
	rows := ir.SelectFrom(matching, ir.Tuple{column.In(nearby)}.Outputs())
	return ir.Scalar(ir.Sort{Input: rows, Order: order(index), Limit: 1})
}
