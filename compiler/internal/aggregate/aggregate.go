// Package aggregate lowers the phases select and fold, which keep a GROUP BY table in step with the target's
// current rows. This file has the plain query, fold.go its incremental form, and distinct.go count(distinct).
package aggregate

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// aggregate is a stored aggregate with its work tables.
type aggregate struct {
	*schema.Aggregate
	w        *work.Space
	measures []measure

	records, folded *ir.Table
	recount         recount
	sign, stale     ir.Expr
}

type measure struct {
	schema.Measure
	strategy plan.Strategy
	argument ir.Expr // in records
}

func find(w *work.Space, name string) *aggregate {
	n := slices.Index(w.Aggregates, w.Aggregate(name))
	a := &aggregate{Aggregate: w.Aggregates[n], w: w}
	a.sign, a.stale = w.WorkColumn("sign", value.Int.Type()), w.WorkColumn("stale", ir.Boolean)
	for i, stored := range a.MeasureColumns {
		m := measure{Measure: stored, strategy: w.Plan.Aggregates[n].Measures[i].Strategy}
		if !m.Of.IsZero() {
			m.argument = w.WorkColumn("value_"+strconv.Itoa(i+1), m.Of.Expr.Type)
		}
		a.measures = append(a.measures, m)
	}
	number := strconv.Itoa(n + 1)
	a.records = schema.WorkTable("records_"+number, "the rows that leave and enter the groups of "+a.Name,
		ir.Names(w.Keys, ir.Tuple{a.sign}), w.Indexed(w.Keys), ir.Required(a.sign), ir.Optional(a.recordValues()...))
	a.folded = schema.WorkTable("folded_"+number, "the new values of the groups of "+a.Name,
		a.Table.Key, a.Table.Columns, ir.Optional(a.stale))
	a.recount = a.newRecount(number)
	return a
}

// step is one of the phase fold.
func (a *aggregate) step(statement ir.Statement, purpose string) ir.Step {
	return ir.Fold.Step(statement, "%s: %s", a.Name, purpose)
}

func (m measure) sumOf(e ir.Expr) ir.Expr {
	sum := ir.Call(ir.OpSum, m.SumType(), e)
	if m.SumType() == ir.Double {
		return sum
	}
	return ir.Call(ir.OpCast, m.SumType(), sum)
}

// fromSum gives the columns of a sum or an average.
func (m measure) fromSum(count, sum ir.Expr) []ir.Output {
	result := sum
	if m.Function == flow.Avg {
		result = double(ir.OpDivide, double(ir.OpCast, sum), double(ir.OpCast, count))
	}
	ifAny := func(e ir.Expr) ir.Expr { return ir.When(count.Gt(ir.Int(0)), e) }
	return slices.Concat(ir.Set(m.Column, ifAny(result)), ir.Set(m.Count, count), ir.Set(m.Sum, ifAny(sum)))
}

func double(op ir.Op, args ...ir.Expr) ir.Expr { return ir.Call(op, ir.Double, args...) }

// sumsDoubles reports whether the measure's last digits depend on the order of its rows.
func (m measure) sumsDoubles() bool { return m.strategy == plan.Recompute && m.Adds() }

var groupKey = ir.Tuple{schema.GroupDigest}

// recordGroups are the groups as records hold them, under names that no key has.
func (a *aggregate) recordGroups() ir.Tuple {
	groups := make(ir.Tuple, len(a.GroupColumns))
	for i, g := range a.GroupColumns {
		groups[i] = a.w.WorkColumn("group_"+strconv.Itoa(i+1), g.Type)
	}
	return groups
}

func (a *aggregate) recordValues() ir.Tuple {
	values := a.recordGroups()
	for _, m := range a.measures {
		values = append(values, ir.Present(m.argument)...)
	}
	return values
}

// selected applies the filter and the expressions to rows of the target, whose columns read gives.
func (a *aggregate) selected(read func(ir.Expr) ir.Expr) (filter ir.Expr, values []ir.Output) {
	var exprs ir.Tuple
	for _, g := range a.Groups {
		exprs = append(exprs, g.By.Expr)
	}
	for _, m := range a.measures {
		exprs = append(exprs, ir.Present(m.Of.Expr)...)
	}
	exprs = exprs.Map(func(e ir.Expr) ir.Expr { return e.MapColumns(read) })
	return a.Where.Expr.MapColumns(read), exprs.As(a.recordValues())
}

// current is the record values of the current rows, if wanted holds.
func (a *aggregate) current(wanted ir.Expr, more []ir.Output) ir.Relation {
	filter, values := a.selected(func(column ir.Expr) ir.Expr { return column })
	return ir.SelectFrom(ir.Where(a.w.Target.Rows(), wanted, a.w.IsCurrent(), a.w.IsVersion(), filter), more, values)
}

// fresh is the aggregate by a plain GROUP BY over the current rows, if wanted holds.
func (a *aggregate) fresh(wanted ir.Expr) ir.Relation {
	rows := ir.With("current_rows", a.current(wanted, a.w.Keys[:1].Outputs()))
	groups := a.recordGroups()
	outputs := slices.Concat(groups.As(a.GroupColumns), ir.Set(schema.GroupDigest, schema.DigestOf(groups...)),
		ir.Set(schema.GroupRows, ir.Count()))
	for _, m := range a.measures {
		switch m.Function {
		case flow.Count:
			outputs = append(outputs, ir.Set(m.Column, ir.Count(ir.Present(m.argument)...))...)
		case flow.CountDistinct:
			outputs = append(outputs, ir.Set(m.Column, ir.Call(ir.OpCountDistinct, ir.BigInt, m.argument))...)
		case flow.Min:
			outputs = append(outputs, ir.Set(m.Column, ir.Min(m.argument))...)
		case flow.Max:
			outputs = append(outputs, ir.Set(m.Column, ir.Max(m.argument))...)
		case flow.Sum, flow.Avg:
			outputs = append(outputs, m.fromSum(ir.Count(m.argument), m.sumOf(m.argument))...)
		}
	}
	return ir.GroupBy(rows, groups, outputs)
}

// Rebuild fills an aggregate afresh from the current rows.
func Rebuild(w *work.Space, name string) []ir.Step {
	a := find(w, name)
	return append([]ir.Step{
		ir.Fold.Step(ir.Delete{From: a.Table}, "empty %s", a.Name),
		ir.Fold.Step(ir.Insert{Into: a.Table, Rows: a.fresh(ir.True)}, "fill it from the current rows"),
	}, a.rebuildHolders()...)
}

// Verify compares an aggregate with a fresh GROUP BY.
func Verify(w *work.Space, name string) []ir.Step {
	a := find(w, name)
	var differs []ir.Expr
	for _, c := range a.Table.All() {
		wrong := ir.Test(ir.OpDiffers, c.In("a"), c.In("f"))
		if slices.ContainsFunc(a.measures, func(m measure) bool { return m.Name == c.Name && m.sumsDoubles() }) {
			size := ir.Plus(double(ir.OpAbs, c.In("f")), ir.Lit("1", ir.Double))
			tolerance := double(ir.OpMultiply, size, ir.Lit("1e-09", ir.Double))
			wrong = ir.And(wrong, ir.Not(ir.Holds(double(ir.OpAbs, ir.Minus(c.In("a"), c.In("f"))).Le(tolerance))))
		}
		differs = append(differs, wrong)
	}
	fresh := ir.LeftJoin(a.folded.As("f"), a.Table.As("a"), groupKey.Match("a", "f"))
	stored := ir.LeftJoin(a.Table.As("a"), a.folded.As("f"), groupKey.Match("f", "a"))
	differing, extra := ir.Where(fresh, ir.Or(differs...)), ir.Where(stored, schema.GroupDigest.In("f").IsNull())
	return append([]ir.Step{
		a.step(ir.Insert{Into: a.folded, Rows: a.fresh(ir.True)}, "group the current rows afresh"),
		work.Finding(differing, a.GroupColumns.In("f"), "%s differs from a fresh GROUP BY", a.Name),
		work.Finding(extra, a.GroupColumns.In("a"), "%s has a group that no current row is in", a.Name),
	}, a.verifyHolders()...)
}
