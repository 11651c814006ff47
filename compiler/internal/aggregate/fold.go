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

// Follow brings an aggregate up to date from the tagged rows.
func Follow(w *work.Space, name string) []ir.Step {
	a := find(w, name)
	sameGroup := ir.Tuple{schema.GroupDigest}.Match(ir.Written, ir.Given)
	steps := slices.Concat([]ir.Step{
		ir.Select.Step(a.record(a.w.Leaving(), -1), "%s: a removal for each current row that left the target", a.Name),
		ir.Select.Step(a.record(a.w.Entering(), 1), "%s: an addition for each that entered it", a.Name),
	}, a.followHolders(), []ir.Step{
		ir.Fold.Step(a.fold(), "%s: apply the records to their groups (%s)", a.Name, a.strategy()),
	}, a.recompute(), a.notePending(), []ir.Step{
		ir.Fold.Step(ir.Replace{
			Old:         ir.Delete{From: a.Table, Using: a.folded, Where: sameGroup},
			Overwritten: a.remains().In(ir.Given),
			New:         ir.InsertInto(a.Table, ir.Where(a.folded.Rows(), a.remains()), a.Table.All().Outputs()),
		}, "%s: store the new values, and drop the groups that are empty", a.Name),
	})
	if a.w.Flow.EmitPeriod(a.Name) == 0 {
		steps = append(steps, a.emit()...)
	}
	return steps
}

// remains holds for the groups to keep. Without group_by there is always one row, as in SQL.
func (a *aggregate) remains() ir.Expr {
	if len(a.GroupColumns) == 0 {
		return schema.GroupRows.Ge(ir.Int(0))
	}
	return schema.GroupRows.Gt(ir.Int(0))
}

func (a *aggregate) strategy() string {
	ways := make([]string, len(a.measures))
	for i, m := range a.measures {
		switch m.strategy {
		case plan.Recompute:
			ways[i] = m.Name + " is recomputed"
		case plan.CountHolders:
			ways[i] = m.Name + " follows the values that come and go"
		case plan.KeepExtreme:
			ways[i] = m.Name + " is recomputed if its holder leaves"
		default:
			ways[i] = m.Name + " adds and subtracts"
		}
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
	return ir.InsertInto(a.records, ir.Where(a.w.Tagged.Rows(), v.IsCurrent(), filter), a.w.Keys.Outputs(), ir.Set(a.sign, ir.Int(sign)), values)
}

// netRecords leaves out a removal and an addition that cancel, where they would cost a recomputation.
func (a *aggregate) netRecords() ir.Relation {
	if !slices.ContainsFunc(a.measures, func(m measure) bool { return m.strategy == plan.Recompute }) {
		return a.records.Rows()
	}
	return ir.With("net_records", ir.Aggregate{
		Input: a.records.Rows(), Groups: slices.Concat(a.w.Keys, a.recordValues()),
		Outputs: append(a.recordValues().Outputs(), ir.Set(a.sign, ir.Min(a.sign))...), Having: ir.Count().Eq(ir.Int(1)),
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
	outputs := slices.Concat(groups.In("c").As(a.GroupColumns), ir.Set(schema.GroupDigest, schema.GroupDigest.In("c")), ir.Set(schema.GroupRows, rows))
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
			outputs = append(outputs, m.fromSum(grown(m.Count, change("count"+n, netCount(m.argument))), grown(sum, change("sum"+n, ir.Minus(total(added), total(removed)))))...)
		default:
			best, asGood := ir.Max, ir.OpGe
			if m.Function == flow.Min {
				best, asGood = ir.Min, ir.OpLe
			}
			held, in, out := m.Column.In("a"), change("added"+n, best(ir.When(added, m.argument))), change("removed"+n, best(ir.When(removed, m.argument)))
			outputs = append(outputs, ir.Set(m.Column, ir.If(ir.Or(held.IsNull(), ir.Test(asGood, in, held)), in, held))...)
			stale = append(stale, ir.And(ir.Holds(out.Eq(held)), ir.Not(ir.Holds(ir.Test(asGood, in, held)))))
		}
	}
	byGroup := ir.With("changes", ir.GroupBy(a.netRecords(), groups, changes)).As("c")
	key := ir.Tuple{schema.GroupDigest}
	joined := ir.LeftJoin(byGroup, a.Table.As("a"), key.Match("a", "c"))
	if a.Distinct != nil {
		joined = ir.LeftJoin(joined, ir.With("values_gained", a.gainedByGroup()).As("v"), key.Match("v", "c"))
	}
	return ir.InsertInto(a.folded, joined, outputs, ir.Set(a.stale, ir.And(a.remainsWith(rows), ir.Or(stale...))))
}

func (a *aggregate) remainsWith(rows ir.Expr) ir.Expr {
	return a.remains().MapColumns(func(ir.Expr) ir.Expr { return rows })
}

func (a *aggregate) recompute() []ir.Step {
	var columns, overflows ir.Tuple
	for _, m := range a.measures {
		if m.strategy == plan.Recompute || m.strategy == plan.KeepExtreme {
			columns = append(columns, m.Column)
		}
		if m.strategy == plan.Recompute && m.Adds() {
			largest := ir.Lit(strconv.FormatFloat(math.MaxFloat64, 'g', -1, 64), ir.Double)
			overflows = append(overflows, ir.Call(ir.OpAbs, ir.Double, m.Column).Ge(largest)) // MySQL stops at it
		}
	}
	if len(columns) == 0 {
		return nil
	}
	anyStale := ir.Var("stale_groups", ir.BigInt)
	some := anyStale.Gt(ir.Int(0))
	steps := []ir.Step{
		ir.Fold.Step(ir.AssignTotal(anyStale, ir.Where(a.folded.Rows(), a.stale), ir.Count()), "%s: count the groups that the records alone cannot settle", a.Name),
		ir.Fold.Step(ir.Update{
			Table: a.folded, From: ir.With("fresh", a.fresh(some)).As(ir.Given),
			Where: ir.And(ir.Tuple{schema.GroupDigest}.Match(ir.Written, ir.Given), a.stale.In(ir.Written)), Set: columns.In(ir.Given).Outputs(),
		}, "%s: if there are any, recompute them from the current rows", a.Name),
	}
	if len(overflows) > 0 {
		steps = append(steps, ir.Fold.Step(ir.Refuse(ir.Where(a.folded.Rows(), ir.Or(overflows...)), nil,
			"scale the values down in the measure", ir.Str("a sum in "+a.Name+" overflows a double")), "%s: refuse a sum that overflows", a.Name))
	}
	return steps
}

// notePending keeps, for each group that changes for the first time since it was emitted, the value that went out.
func (a *aggregate) notePending() []ir.Step {
	if a.Pending == nil {
		return nil
	}
	key := ir.Tuple{schema.GroupDigest}
	rows := ir.LeftJoin(ir.LeftJoin(a.folded.As("f"), a.Pending.As("p"), key.Match("p", "f")),
		a.Table.As("a"), key.Match("a", "f"))

	return []ir.Step{ir.Log.Step(ir.InsertInto(a.Pending, ir.Where(rows, schema.GroupDigest.In("p").IsNull()),
		key.In("f").Outputs(), ir.Set(schema.GroupExisted, schema.GroupDigest.In("a").NotNull()), a.Shown().In("a").Outputs(),
	), "%s: keep the last emitted value of each changed group that is not waiting already", a.Name)}
}

// Emit logs the waiting changes of an aggregate.
func Emit(w *work.Space, name string) []ir.Step { return find(w, name).emit() }

// emit logs each waiting group, from the value last emitted to the present one.
func (a *aggregate) emit() []ir.Step {
	if a.Pending == nil {
		return nil
	}
	row := append(ir.Tuple{schema.GroupDigest}, a.Shown()...)
	now := ir.InnerJoin(a.Pending.As("p"), a.Table.As("a"), ir.Tuple{schema.GroupDigest}.Match("a", "p"))
	return []ir.Step{
		ir.Log.Step(ir.InsertInto(a.Changes, ir.Where(a.Pending.Rows(), schema.GroupExisted), ir.Set(schema.Batch, work.Batch), ir.Set(schema.Entering, ir.False), row.Outputs()), "%s: log the values last emitted", a.Name),
		ir.Log.Step(ir.InsertInto(a.Changes, now, ir.Set(schema.Batch, work.Batch), ir.Set(schema.Entering, ir.True), row.In("a").Outputs()), "%s: log the present ones", a.Name),
		ir.Log.Step(ir.Delete{From: a.Pending}, "%s: nothing is waiting now", a.Name),
	}
}
