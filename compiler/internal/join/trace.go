package join

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// trace fills keys. It starts at the last join: a row that looks up a changed key, at a time when that changed,
// has changed itself, and so on back to from. Each look-up is of the rows as they are now, since one that has
// changed is in its own flow's record.
//
// With orAll, it takes every key if the variable rebuilds says so.
func (j *Joiner) trace(orAll bool) (steps []ir.Step) {
	for _, in := range slices.Backward(j.inputs[1:]) {
		if in.plan.Trace != plan.Rebuild {
			fill := ir.Insert{Into: in.changed, Rows: j.changed(in)}
			steps = append(steps, ir.Trace.Step(fill, "%s", in.changed.Purpose))
		}
	}
	from, keys := j.inputs[0], j.w.Keys
	all := j.sources(from)
	for _, l := range []*schema.Layout{from.layout, j.w.Layout} {
		if rows := ir.Where(l.Target.Rows(), rebuilds.Gt(ir.Int(0))); orAll {
			all.Inputs = append(all.Inputs, ir.SelectFrom(rows, l.Keys.As(from.key)))
		}
	}
	find := ir.Insert{Into: j.keys, Rows: ir.DistinctFrom(ir.With("touched", all), from.key.As(keys))}
	return append(steps, ir.Trace.Step(find, "%s", j.keys.Purpose))
}

// change names a key of an input, and for a join a span of its time.
func (in *input) change(rows ir.Relation, alias string, from, to ir.Expr) ir.Relation {
	outputs := in.layout.Keys.In(alias).As(in.key)
	if in.Alias == "" { // the keys of from are joined again for all time
		return ir.SelectFrom(rows, outputs)
	}
	return ir.SelectFrom(rows, outputs, ir.Set(in.from, in.timed(from)), ir.Set(in.to, in.timed(to)))
}

// sources is what an input has recorded, and its rows that lead to a changed key of another.
func (j *Joiner) sources(in *input) ir.Union {
	l := in.layout
	since, from, to := l.TouchedTimes()
	showsEnd := func(c ir.Expr) bool { return c.Name == l.Stored.End.Name || c.Name == l.Stored.Current.Name }
	if slices.ContainsFunc(in.read, showsEnd) {
		from = since
	}
	recorded := ir.Where(l.Touched.Rows(), j.isPending(in, schema.Batch), schema.TouchedRow.Gt(ir.Int(0)))
	all := ir.Union{Inputs: []ir.Relation{in.change(recorded, "", from, to)}}
	for _, joined := range j.inputs[1:] {
		if joined.plan.Trace != plan.Rebuild && j.inputs[joined.plan.Via] == in {
			all.Inputs = append(all.Inputs, j.leadingTo(joined, in))
		}
	}
	return all
}

// leadingTo is the rows of via that look up a changed key of a join.
func (j *Joiner) leadingTo(in, via *input) ir.Relation {
	const c = "c"
	var on ir.Tuple
	for i, e := range in.on {
		if key := in.key[i].In(c); e.Op == ir.OpColumn && e.Of == via.alias && ir.IndexEntry(e).Op != ir.OpColumn {
			on = append(on, e.Eq(key), ir.IndexEntry(e).Eq(ir.Prefix(key, ir.IndexedChars)))
		} else if e.ReadsOnly(via.alias) {
			on = append(on, e.Eq(key))
		}
	}
	rows := ir.InnerJoin(allKeys.table(via.layout.Target).As(via.alias), in.changed.As(c), on...)
	if in.plan.Trace == plan.ByColumn {
		rows = ir.InnerJoin(in.changed.As(c), j.byColumn(in, via).As(via.alias), on...)
	}

	from, to, counts := in.from.In(c), in.to.In(c), via.isRow().In(via.alias)
	start, end := via.interval(via.alias)
	showsOwnTimes := via.Alias == "" || via.plan.Match == plan.ThroughTime && !via.Nearest
	switch {
	case !from.Exists():
	case in.plan.Match == plan.CurrentRow:
		counts = ir.And(counts, to.IsNull())
	case in.plan.Match == plan.AsOf && in.at.ReadsOnly(via.alias):
		counts = ir.And(counts, within(from, to, in.at))
	case in.plan.Match == plan.ThroughTime && showsOwnTimes:
		counts = ir.And(counts, before(from, end), before(start, to))
		start, end = extreme(ir.OpHighest, start, from), extreme(ir.OpLowest, end, to)
	}
	return via.change(ir.Where(rows, counts), via.alias, start, end)
}

// byColumn is via's target, to be read by the columns that give a join's key.
func (j *Joiner) byColumn(in, via *input) *ir.Table {
	t := *via.layout.Target
	t.Key, t.ByIndex = in.plan.Columns, true
	return &t
}

// changed gives each changed key of a join one span, from its first change to its last.
func (j *Joiner) changed(in *input) ir.Relation {
	all := ir.With("touched", j.sources(in))
	if !in.from.Exists() {
		return ir.DistinctFrom(all, in.key.Outputs())
	}
	last := ir.When(ir.Count(in.to).Eq(ir.Count()), ir.Max(in.to))
	spans := ir.GroupBy(all, in.key, in.key.Outputs(), ir.Set(in.from, ir.Min(in.from)), ir.Set(in.to, last))
	if !in.Nearest {
		return spans
	}
	// The nearest version also stands for the gap after it, and the first for all time before.
	l, key, from, to := in.layout, in.key.In("s"), in.from.In("s"), in.to.In("s")
	start, end := in.interval("v")
	isRow := in.isRow().In("v")
	ifAny := func(version, bound ir.Expr) ir.Expr {
		return ir.When(ir.CountIf(ir.And(isRow, version)).Gt(ir.Int(0)), ir.Min(bound))
	}
	beside := ir.LeftJoin(ir.With("spans", spans).As("s"), l.Target.As("v"), l.Keys.In("v").Eq(key))
	return ir.GroupBy(beside, key, key.Outputs(), ir.Set(in.from, ifAny(start.Lt(from), from)),
		ir.Set(in.to, ifAny(ir.And(start.Le(to), before(to, end)), to)))
}
