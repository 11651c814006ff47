package lower

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

var (
	groupDigest = reserved("group", digest) // the key, since a group's own values may be NULL or too long for an index
	groupRows   = reserved("rows", bigint)
	groupWas    = reserved("existed", boolean)
)

// aggregate is a flow.Aggregate with its tables.
type aggregate struct {
	flow.Aggregate
	l        *Flow
	groups   ir.Tuple
	measures []measure

	table            *ir.Table
	pending, changes *ir.Table // only if a sink receives its changes
	records, folded  *ir.Table
	sign, stale      ir.Expr
}

// measure is a flow.Measure with the columns that keep it.
type measure struct {
	flow.Measure
	column     ir.Expr
	count, sum ir.Expr // hidden: how many values are not NULL, and for avg their sum
	argument   ir.Expr // in records
}

// recomputed measures cannot be undone by subtraction: a distinct value may
// have other holders, and a sum of doubles would drift.
func (m measure) recomputed() bool {
	return m.Function == flow.CountDistinct || m.adds() && m.argument.Type.Kind == value.Double
}

func (m measure) adds() bool { return m.Function == flow.Sum || m.Function == flow.Avg }

func (m measure) extreme() bool { return m.Function == flow.Min || m.Function == flow.Max }

func (m measure) sumType() value.Type {
	if m.argument.Type.Kind == value.Double {
		return double
	}
	return value.DecimalType(value.MaxPrecision, m.argument.Type.Scale)
}

func (m measure) sumOf(e ir.Expr) ir.Expr {
	sum := ir.Call(ir.OpSum, m.sumType(), e)
	if m.sumType() == double {
		return sum
	}
	return ir.Call(ir.OpCast, m.sumType(), sum)
}

// fromSum gives the columns of a sum or an average.
func (m measure) fromSum(count, sum ir.Expr) []ir.Output {
	result := sum
	if m.Function == flow.Avg {
		result = ir.Call(ir.OpDivide, double, ir.Call(ir.OpCast, double, sum), ir.Call(ir.OpCast, double, count))
	}
	some := ir.Test(ir.OpGt, count, ir.Int(0))
	return slices.Concat(set(m.column, ir.When(some, result)), set(m.count, count), set(m.sum, ir.When(some, sum)))
}

func (l *Flow) newAggregate(spec flow.Aggregate, n int) *aggregate {
	a := &aggregate{Aggregate: spec, l: l, sign: l.workColumn("sign", value.Int.Type()), stale: l.workColumn("stale", boolean)}
	for _, g := range spec.Groups {
		a.groups = append(a.groups, ir.Col(g.Name, g.By.Expr.Type))
	}
	var hidden ir.Tuple
	for i, spec := range spec.Measures {
		m, number := measure{Measure: spec, column: ir.Col(spec.Name, spec.Type())}, strconv.Itoa(i+1)
		if !spec.Of.IsZero() {
			m.argument = l.workColumn("value_"+number, spec.Of.Expr.Type)
		}
		if m.adds() && !m.recomputed() {
			m.count = reserved("count_"+number, bigint)
			if m.Function == flow.Avg {
				m.sum = reserved("sum_"+number, m.sumType())
			}
		}
		a.measures, hidden = append(a.measures, m), append(hidden, m.count, m.sum)
	}
	key, shown, number := []string{groupDigest.Name}, optional(a.shown()...), strconv.Itoa(n)
	a.table = l.storedTable(spec.Name, "an aggregate of the current rows", key, shown, required(groupDigest, groupRows), optional(hidden...))
	if spec.Logged {
		a.pending = l.storedTable(companion(spec.Name, "pending"), "the value last emitted for each group that has changed since", key, required(groupDigest, groupWas), shown)
		a.changes = l.storedTable(companion(spec.Name, "changes"), "the emitted values, until every sink has them",
			names(ir.Tuple{batchColumn, groupDigest, entering}), required(batchColumn, groupDigest, entering), shown)
	}
	a.records = l.workTable("records_"+number, "the rows that leave and enter the groups of "+spec.Name, names(l.keys, ir.Tuple{a.sign}),
		l.indexed(l.keys), required(a.sign), optional(a.recordValues()...))
	a.folded = l.workTable("folded_"+number, "the new values of the groups of "+spec.Name, key, a.table.Columns, optional(a.stale))
	return a
}

func (a *aggregate) shown() ir.Tuple {
	shown := slices.Clone(a.groups)
	for _, m := range a.measures {
		shown = append(shown, m.column)
	}
	return shown
}

// recordGroups are the groups as records hold them, under names that no key has.
func (a *aggregate) recordGroups() ir.Tuple {
	groups := make(ir.Tuple, len(a.groups))
	for i, g := range a.groups {
		groups[i] = a.l.workColumn("group_"+strconv.Itoa(i+1), g.Type)
	}
	return groups
}

func (a *aggregate) recordValues() ir.Tuple {
	values := a.recordGroups()
	for _, m := range a.measures {
		values = append(values, present(m.argument)...)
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
		exprs = append(exprs, present(m.Of.Expr)...)
	}
	return a.Where.Expr.MapColumns(read), exprs.Map(func(e ir.Expr) ir.Expr { return e.MapColumns(read) }).As(a.recordValues())
}

// fresh is the aggregate by a plain GROUP BY over the current rows, if wanted holds.
func (a *aggregate) fresh(wanted ir.Expr) ir.Relation {
	filter, values := a.selected(func(column ir.Expr) ir.Expr { return column })
	rows := ir.Named{Name: "current_rows", Input: project(ir.Where(a.l.History.Rows(), wanted, a.l.isCurrent(), filter), a.l.keys[:1].Outputs(), values)}
	groups := a.recordGroups()
	outputs := slices.Concat(groups.As(a.groups), set(groupDigest, digestOf(groups...)), set(groupRows, ir.Count()))
	for _, m := range a.measures {
		switch m.Function {
		case flow.Count:
			outputs = append(outputs, set(m.column, ir.Count(present(m.argument)...))...)
		case flow.CountDistinct:
			outputs = append(outputs, set(m.column, ir.Call(ir.OpCountDistinct, bigint, m.argument))...)
		case flow.Min:
			outputs = append(outputs, set(m.column, ir.Min(m.argument))...)
		case flow.Max:
			outputs = append(outputs, set(m.column, ir.Max(m.argument))...)
		case flow.Sum, flow.Avg:
			outputs = append(outputs, m.fromSum(ir.Count(m.argument), m.sumOf(m.argument))...)
		}
	}
	return ir.Aggregate{Input: rows, Groups: groups, Outputs: outputs}
}

func (a *aggregate) rebuild() []ir.Step {
	return []ir.Step{
		step(ir.Fold, ir.Delete{From: a.table}, "empty %s", a.Name),
		step(ir.Fold, ir.Insert{Into: a.table, Rows: a.fresh(ir.True)}, "fill it from the current rows"),
	}
}
