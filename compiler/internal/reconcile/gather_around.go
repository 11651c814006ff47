package reconcile

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// gatherAround lowers plan.Around. It adds a key's current row, and by index its stored events from just before its
// late events to just after them. What lies between those and the current row is left out; tag sees such a gap by
// the old ends and starts. Only the current row of a plain key is an anchor, and tag takes those keys at once.
func gatherAround(w *work.Space) []ir.Step {
	r := newReach(w)
	others := ir.SelectFrom(ir.Where(w.Current.Rows(), w.From(work.Target)), w.Events.All().Outputs())
	return slices.Concat([]ir.Step{
		findCurrent(w),
		step(r.find(), "find the versions and the aux rows just before and just after each key's late events"),
	}, tag.Pairs(w), []ir.Step{
		insert(w.Events, others, "for the other keys, gather the current rows"),
	}, r.gather(r.inReach), r.gatherLongKeys())
}

func findCurrent(w *work.Space) ir.Step {
	e, first := w.Event, w.Stored.First
	alone, start := w.WorkColumn("alone", ir.Boolean), w.WorkColumn("start", first[0].Type)
	touched := func(alias string, more ...ir.Output) ir.Relation {
		keys := w.Keys.In(alias)
		return ir.GroupBy(w.Events.As(alias), keys, keys.Outputs(),
			ir.Set(e.Seq[0], ir.Min(e.Seq[0].In(alias))), ir.Set(alone, ir.Count().Eq(ir.Int(1))), more)
	}
	latest := ir.InnerJoin(nil, w.Target.As("t"), w.Keys.Match("t", "k"))
	if w.Plan.Steps == plan.OneStatement { // in the order of the index, each page of it is read once
		latest.Last = first.In("t")
		latest.Left = ir.With("touched", ir.Sort{Input: touched(""), Order: w.Keys.Ascending()}).As("k")
	} else { // in the join's own condition MySQL would run this look-up twice
		lastStart := ir.Scalar(seek(w, w.Target, first[0], w.Keys.In("e"), ir.True, ir.Tuple.Descending))
		latest.On = ir.And(latest.On, first[0].In("t").Eq(start.In("k")))
		latest.Left = ir.With("touched", touched("e", lastStart.As(start.Name))).As("k")
	}
	plain := ir.And(alone.In("k"), w.Stored.Seq[0].In("t").Lt(e.Seq[0].In("k")))
	return step(ir.InsertInto(w.Current, ir.Where(latest, w.IsCurrent().In("t")), targetEvent(w, plain)),
		"find each key's current row. It is an anchor if the key is plain, with just one new event, after it")
}

// reach says, in sequences, which stored events must be read of each key that has late events, or no current row.
type reach struct {
	w              *work.Space
	table          *ir.Table
	low, high      ir.Expr // the earliest and the latest of those events
	from, to       ir.Expr // the starts of the versions just before low and just after high
	auxFrom, auxTo ir.Expr // the same in aux
	long           ir.Expr // under plan.OneByOne, the key has a long history, and its neighbours are not found yet
}

// longHistory is the number of rows from which walking a key's index costs more than statements for that key alone.
const longHistory = 1000

func newReach(w *work.Space) reach {
	bound := func(name string) ir.Expr { return w.WorkColumn(name, w.Event.Seq[0].Type) }
	r := reach{
		w: w, low: bound("low"), high: bound("high"),
		from: bound("from"), to: bound("to"), auxFrom: bound("aux_from"), auxTo: bound("aux_to"),
	}
	if w.Plan.Reconcile.LongKeys == plan.OneByOne && !w.InScript { // a script cannot loop
		r.long = w.WorkColumn("long", ir.Boolean)
	}
	r.table = schema.WorkTable("reach", "the neighbours of each key's late events", w.Keys.Names(), w.Indexed(w.Keys),
		w.Bounds(ir.Tuple{r.low, r.high}), ir.Optional(r.long), w.Bounds(ir.Tuple{r.from, r.to, r.auxFrom, r.auxTo}))
	return r
}

func (r reach) find() ir.Insert {
	w := r.w
	keys, seq := w.Keys.In("e"), w.Event.Seq[0].In("e")
	beside := ir.LeftJoin(w.Events.As("e"), w.Current.As("c"), w.Keys.Match("c", "e"))
	late := ir.GroupBy(ir.Where(beside, seq.Le(seq.In("c").Else(seq))), keys, keys.Outputs(),
		ir.Set(r.low, ir.Min(seq)), ir.Set(r.high, ir.Max(seq)))
	hasMany := func(t *ir.Table, column ir.Expr) ir.Expr {
		farOn := seek(w, t, column, keys, ir.True, ir.Tuple.Ascending)
		farOn.Offset = longHistory
		return ir.Scalar(farOn).NotNull()
	}
	isLong := ir.Or(hasMany(w.Target, w.Stored.First[0]), hasMany(w.Aux, w.Stored.Seq[0]))
	late.Outputs = append(late.Outputs, ir.Set(r.long, isLong)...)
	neighbours := r.neighbours(w.Keys.In("k"), r.low.In("k"), r.high.In("k"))
	for i := range neighbours {
		neighbours[i].Expr = ir.When(ir.Not(ir.Holds(r.long.In("k"))), neighbours[i].Expr)
	}
	return ir.InsertInto(r.table, ir.With("late_keys", late).As("k"),
		ir.ColumnsOf(late.Outputs).In("k").Outputs(), neighbours)
}

func (r reach) neighbours(keys ir.Tuple, low, high ir.Expr) []ir.Output {
	w := r.w
	around := func(t *ir.Table, column ir.Expr) ir.Tuple {
		before := seek(w, t, column, keys, column.In(nearby).Lt(low), ir.Tuple.Descending)
		after := seek(w, t, column, keys, column.In(nearby).Gt(high), ir.Tuple.Ascending)
		return ir.Tuple{ir.Scalar(before), ir.Scalar(after)}
	}
	return slices.Concat(around(w.Target, w.Stored.First[0]).As(ir.Tuple{r.from, r.to}),
		around(w.Aux, w.Stored.Seq[0]).As(ir.Tuple{r.auxFrom, r.auxTo}))
}

// inReach joins a table, under an alias, to the keys whose neighbours are known, as r.
func (r reach) inReach(t *ir.Table, alias string) (rows ir.Relation, wanted ir.Expr) {
	return ir.InnerJoin(r.table.As("r"), t.As(alias), r.w.Keys.Match(alias, "r")), ir.Not(ir.Holds(r.long.In("r")))
}

// gather adds the stored events in reach, from the rows of some keys.
func (r reach) gather(ofKeys func(t *ir.Table, alias string) (ir.Relation, ir.Expr)) []ir.Step {
	w := r.w
	first, auxSeq := w.Stored.First[0].In("t"), w.Stored.Seq[0].In("a")
	stored := func(t *ir.Table, alias string, conditions ...ir.Expr) ir.Relation {
		rows, wanted := ofKeys(t, alias)
		return ir.Where(rows, wanted, ir.And(conditions...))
	}
	between := func(x, least, greatest ir.Expr) ir.Expr {
		return ir.Test(ir.OpBetween, x, least.In("r"), greatest.In("r"))
	}
	isClosed := ir.Not(w.IsCurrent()).In("t")
	closed := stored(w.Target, "t", between(first, r.from.Else(r.low), r.to.Else(r.high)), isClosed)
	aux := stored(w.Aux, "a", between(auxSeq, r.auxFrom.Else(r.low), r.auxTo.Else(r.high)),
		between(auxSeq, r.from, r.to).Else(ir.True))
	return []ir.Step{
		step(ir.InsertInto(w.Events, closed, targetEvent(w, ir.False)), "the closed versions in reach"),
		step(ir.InsertInto(w.Events, aux, auxEvent(w), ir.Set(w.Event.OldFirst[0], r.from.In("r"))),
			"and the aux rows in reach, with the start of the version that the earliest may belong to"),
	}
}

// gatherLongKeys lowers plan.OneByOne. With a key and its bounds in variables, the engine seeks instead of walking.
func (r reach) gatherLongKeys() []ir.Step {
	if !r.long.Exists() {
		return nil
	}
	variable := func(column ir.Expr) ir.Expr { return ir.Var("long"+column.Name, column.Type) }
	w, one, keys := r.w, r, make(ir.Tuple, len(r.w.Keys))
	for i, key := range w.Keys {
		keys[i] = ir.Var("long_key_"+strconv.Itoa(i+1), key.Type)
	}
	for _, bound := range []*ir.Expr{&one.low, &one.high, &one.from, &one.to, &one.auxFrom, &one.auxTo} {
		*bound = variable(*bound)
	}
	var steps []ir.Step
	for _, o := range one.neighbours(keys, one.low, one.high) {
		steps = append(steps, step(ir.Assign(ir.Var(o.Name, o.Expr.Type), o.Expr), ""))
	}
	ofKey := func(t *ir.Table, alias string) (ir.Relation, ir.Expr) { return t.As(alias), w.Keys.In(alias).Eq(keys) }
	each := ir.SelectFrom(ir.Where(r.table.Rows(), r.long), w.Keys.As(keys),
		ir.Set(one.low, r.low), ir.Set(one.high, r.high))
	loop := ir.ForEach{Rows: each, Steps: append(steps, one.gather(ofKey)...)}
	return []ir.Step{step(loop, "do the same for each key that has a long history")}
}

// nearby is the alias under which seek reads its table.
const nearby = "n"

// seek gives a column of the first row, in the order of the table's index, among those of one key for which a
// condition holds.
func seek(
	w *work.Space, t *ir.Table, column ir.Expr, keys ir.Tuple, condition ir.Expr, order func(ir.Tuple) []ir.Order,
) ir.Sort {
	matching := ir.Where(t.As(nearby), w.Keys.In(nearby).Eq(keys), condition)
	index := append(w.Keys.In(nearby), column.In(nearby)) // without the key MySQL would sort
	rows := ir.SelectFrom(matching, ir.Tuple{column.In(nearby)}.Outputs())
	return ir.Sort{Input: rows, Order: order(index), Limit: 1}
}
