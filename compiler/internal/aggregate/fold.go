package aggregate

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// Select turns the tagged rows into an aggregate's records.
func Select(w *work.Space, name string) []ir.Step {
	a := find(w, name)
	return []ir.Step{
		ir.Select.Step(a.record(w.Leaving(), -1), "%s: a removal for each current row that left the target", a.Name),
		ir.Select.Step(a.record(w.Entering(), 1), "%s: an addition for each that entered it", a.Name),
	}
}

// Fold brings an aggregate up to date from its records, once the target is written.
func Fold(w *work.Space, name string) []ir.Step {
	a := find(w, name)
	remains := a.remains(schema.GroupRows)
	store := ir.Replace{
		Old:         ir.Delete{From: a.Table, Using: a.folded, Where: groupKey.Match(ir.Written, ir.Given)},
		Overwritten: remains.In(ir.Given),
		New:         ir.InsertInto(a.Table, ir.Where(a.folded.Rows(), remains), a.Table.All().Outputs()),
	}
	steps := append(a.followHolders(), a.step(a.fold(), "apply the records to their groups ("+a.strategy()+")"))
	steps = slices.Concat(steps, a.recompute(), a.notePending())
	steps = append(steps, a.step(store, "store the new values, and drop the groups that are empty"))
	if w.Flow.EmitPeriod(a.Name) == 0 {
		steps = append(steps, a.emit()...)
	}
	return steps
}

// remains holds for the groups to keep. Without group_by there is always one row, as in SQL.
func (a *aggregate) remains(rows ir.Expr) ir.Expr {
	if len(a.GroupColumns) == 0 {
		return rows.Ge(ir.Int(0))
	}
	return rows.Gt(ir.Int(0))
}

var strategyWords = map[plan.Strategy]string{
	plan.AddAndSubtract: "adds and subtracts",
	plan.KeepExtreme:    "is recomputed if its holder leaves",
	plan.CountHolders:   "follows the values that come and go",
	plan.Recompute:      "is recomputed",
}

func (a *aggregate) strategy() string {
	ways := make([]string, len(a.measures))
	for i, m := range a.measures {
		ways[i] = m.Name + " " + strategyWords[m.strategy]
	}
	return strings.Join(ways, "; ")
}

func (a *aggregate) record(v work.Version, sign int64) ir.Insert {
	filter, values := a.selected(func(column ir.Expr) ir.Expr {
		if i := slices.IndexFunc(a.w.Fields, func(f schema.Field) bool { return f.Name == column.Name }); i >= 0 {
			return v.Value(a.w.Fields[i])
		}
		return column
	})
	rows := ir.Where(a.w.Tagged.Rows(), v.IsCurrent(), filter)
	return ir.InsertInto(a.records, rows, a.w.Keys.Outputs(), ir.Set(a.sign, ir.Int(sign)), values)
}

// netRecords leaves out a removal and an addition that cancel, where they would cost a recomputation.
func (a *aggregate) netRecords() ir.Relation {
	if !slices.ContainsFunc(a.measures, func(m measure) bool { return m.strategy == plan.Recompute }) {
		return a.records.Rows()
	}
	return ir.With("net_records", ir.Aggregate{
		Input: a.records.Rows(), Groups: slices.Concat(a.w.Keys, a.recordValues()), Having: ir.Count().Eq(ir.Int(1)),
		Outputs: append(a.recordValues().Outputs(), ir.Set(a.sign, ir.Min(a.sign))...),
	})

}

func (a *aggregate) fold() ir.Insert {
	added, removed := a.sign.Eq(ir.Int(1)), a.sign.Eq(ir.Int(-1))
	groups := a.recordGroups()
	changes := append(groups.Outputs(), ir.Set(schema.GroupDigest, schema.DigestOf(groups...))...)
	// change adds a total over each group's records, and refers to it.
	change := func(name string, total ir.Expr) ir.Expr {
		column := a.w.WorkColumn(name, total.Type)
		changes = append(changes, ir.Set(column, total)...)
		return column.In("c")
	}
	netCount := func(of ir.Expr) ir.Expr {
		return ir.Minus(ir.Count(ir.When(added, of)), ir.Count(ir.When(removed, of)))
	}
	grown := func(stored, by ir.Expr) ir.Expr { return ir.Plus(stored.In("a").Else(ir.Int(0)), by) }

	rows := grown(schema.GroupRows, change("rows", netCount(ir.Int(1))))
	outputs := slices.Concat(groups.In("c").As(a.GroupColumns), groupKey.In("c").Outputs(),
		ir.Set(schema.GroupRows, rows))
	var stale []ir.Expr
	for i, m := range a.measures {
		n := "_" + strconv.Itoa(i+1)
		switch {
		case m.strategy == plan.Recompute:
			stale = append(stale, ir.True)
		case m.strategy == plan.CountHolders:
			outputs = append(outputs, ir.Set(m.Column, grown(m.Column, a.gained(i).In("v").Else(ir.Int(0))))...)
		case !m.argument.Exists():
			outputs = append(outputs, ir.Set(m.Column, rows)...)
		case m.Function == flow.Count:
			outputs = append(outputs, ir.Set(m.Column, grown(m.Column, change("count"+n, netCount(m.argument))))...)
		case m.Adds():
			total := func(side ir.Expr) ir.Expr { return m.sumOf(ir.When(side, m.argument)).Else(ir.Int(0)) }
			sum := m.Column
			if m.Sum.Exists() {
				sum = m.Sum
			}
			count := grown(m.Count, change("count"+n, netCount(m.argument)))
			sum = grown(sum, change("sum"+n, ir.Minus(total(added), total(removed))))
			outputs = append(outputs, m.fromSum(count, sum)...)
		default:
			best, asGood := ir.Max, ir.OpGe
			if m.Function == flow.Min {
				best, asGood = ir.Min, ir.OpLe
			}
			in := change("added"+n, best(ir.When(added, m.argument)))
			out := change("removed"+n, best(ir.When(removed, m.argument)))
			held := m.Column.In("a")
			matched := ir.Test(asGood, in, held)
			outputs = append(outputs, ir.Set(m.Column, ir.If(ir.Or(held.IsNull(), matched), in, held))...)
			stale = append(stale, ir.And(ir.Holds(out.Eq(held)), ir.Not(ir.Holds(matched))))
		}
	}
	byGroup := ir.With("changes", ir.GroupBy(a.netRecords(), groups, changes)).As("c")
	joined := ir.LeftJoin(byGroup, a.Table.As("a"), groupKey.Match("a", "c"))
	if a.Distinct != nil {
		joined = ir.LeftJoin(joined, ir.With("values_gained", a.gainedByGroup()).As("v"), groupKey.Match("v", "c"))
	}
	return ir.InsertInto(a.folded, joined, outputs, ir.Set(a.stale, ir.And(a.remains(rows), ir.Or(stale...))))
}

func (a *aggregate) recompute() []ir.Step {
	var columns, overflows ir.Tuple
	for _, m := range a.measures {
		if m.strategy == plan.Recompute || m.strategy == plan.KeepExtreme {
			columns = append(columns, m.Column)
		}
		if m.sumsDoubles() {
			largest := ir.Lit(strconv.FormatFloat(math.MaxFloat64, 'g', -1, 64), ir.Double)
			overflows = append(overflows, double(ir.OpAbs, m.Column).Ge(largest)) // MySQL stops at it
		}
	}
	if len(columns) == 0 {
		return nil
	}
	anyStale := ir.Var("stale_groups", ir.BigInt)
	count := ir.AssignTotal(anyStale, ir.Where(a.folded.Rows(), a.stale), ir.Count())
	refresh := ir.Update{
		Table: a.folded, From: ir.With("fresh", a.fresh(anyStale.Gt(ir.Int(0)))).As(ir.Given),
		Where: ir.And(groupKey.Match(ir.Written, ir.Given), a.stale.In(ir.Written)),
		Set:   columns.In(ir.Given).Outputs(),
	}
	steps := []ir.Step{
		a.step(count, "count the groups that the records alone cannot settle"),
		a.step(refresh, "if there are any, recompute them from the current rows"),
	}
	if len(overflows) > 0 {
		refuse := ir.Refuse(ir.Where(a.folded.Rows(), ir.Or(overflows...)), nil,
			"scale the values down in the measure", ir.Str("a sum in "+a.Name+" overflows a double"))
		steps = append(steps, a.step(refuse, "refuse a sum that overflows"))
	}
	return steps
}

// notePending keeps, for each group that changes for the first time since it was emitted, the value that went out.
func (a *aggregate) notePending() []ir.Step {
	if a.Pending == nil {
		return nil
	}
	waiting := ir.LeftJoin(a.folded.As("f"), a.Pending.As("p"), groupKey.Match("p", "f"))
	stored := ir.LeftJoin(waiting, a.Table.As("a"), groupKey.Match("a", "f"))
	keep := ir.InsertInto(a.Pending, ir.Where(stored, schema.GroupDigest.In("p").IsNull()), groupKey.In("f").Outputs(),
		ir.Set(schema.GroupExisted, schema.GroupDigest.In("a").NotNull()), a.Shown().In("a").Outputs())
	const purpose = "%s: keep the last emitted value of each changed group that is not waiting already"
	return []ir.Step{ir.Log.Step(keep, purpose, a.Name)}
}

// Emit logs the waiting changes of an aggregate.
func Emit(w *work.Space, name string) []ir.Step { return find(w, name).emit() }

// emit logs each waiting group, from the value last emitted to the present one.
func (a *aggregate) emit() []ir.Step {
	if a.Pending == nil {
		return nil
	}
	row, batch := slices.Concat(groupKey, a.Shown()), ir.Set(schema.Batch, work.Batch)
	emitted := ir.Where(a.Pending.Rows(), schema.GroupExisted)
	present := ir.InnerJoin(a.Pending.As("p"), a.Table.As("a"), groupKey.Match("a", "p"))
	leave := ir.InsertInto(a.Changes, emitted, batch, ir.Set(schema.Entering, ir.False), row.Outputs())
	enter := ir.InsertInto(a.Changes, present, batch, ir.Set(schema.Entering, ir.True), row.In("a").Outputs())
	return []ir.Step{
		ir.Log.Step(leave, "%s: log the values last emitted", a.Name),
		ir.Log.Step(enter, "%s: log the present ones", a.Name),
		ir.Log.Step(ir.Delete{From: a.Pending}, "%s: nothing is waiting now", a.Name),
	}
}
