package lower

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
)

// follow brings the aggregate up to date from the tagged rows.
func (a *aggregate) follow() []ir.Step {
	sameGroup := ir.Tuple{groupDigest}.Match(ir.Written, ir.Given)
	steps := slices.Concat([]ir.Step{
		step(ir.Select, a.record(a.l.leaving(), -1), "%s: a removal for each current row that left the target", a.Name),
		step(ir.Select, a.record(a.l.entering(), 1), "%s: an addition for each that entered it", a.Name),
		step(ir.Fold, a.fold(), "%s: apply the records to their groups (%s)", a.Name, a.strategy()),
	}, a.recompute(), a.notePending(), []ir.Step{
		step(ir.Fold, ir.Replace{
			Old:         ir.Delete{From: a.table, Using: a.folded, Where: sameGroup},
			Overwritten: a.remains().In(ir.Given),
			New:         insert(a.table, ir.Where(a.folded.Rows(), a.remains()), a.table.All().Outputs()),
		}, "%s: store the new values, and drop the groups that are empty", a.Name),
	})
	if a.l.EmitPeriod(a.Name) == 0 {
		steps = append(steps, a.emit()...)
	}
	return steps
}

// remains holds for the groups to keep. Without group_by there is always one row, as in SQL.
func (a *aggregate) remains() ir.Expr {
	if len(a.groups) == 0 {
		return ir.Test(ir.OpGe, groupRows, ir.Int(0))
	}
	return ir.Test(ir.OpGt, groupRows, ir.Int(0))
}

func (a *aggregate) strategy() string {
	ways := make([]string, len(a.measures))
	for i, m := range a.measures {
		switch {
		case m.recomputed():
			ways[i] = m.Name + " is recomputed"
		case m.extreme():
			ways[i] = m.Name + " is recomputed if its holder leaves"
		default:
			ways[i] = m.Name + " adds and subtracts"
		}
	}
	return strings.Join(ways, "; ")
}

func (a *aggregate) record(v version, sign int64) ir.Insert {
	filter, values := a.selected(func(column ir.Expr) ir.Expr {
		if i := slices.IndexFunc(a.l.fields, func(f field) bool { return f.Name == column.Name }); i >= 0 {
			return v.value(a.l.fields[i])
		}
		return column
	})
	return insert(a.records, ir.Where(a.l.work.tagged.Rows(), v.isCurrent(), filter), a.l.keys.Outputs(), set(a.sign, ir.Int(sign)), values)
}

// netRecords leaves out a removal and an addition that cancel, where they would cost a recomputation.
func (a *aggregate) netRecords() ir.Relation {
	if !slices.ContainsFunc(a.measures, measure.recomputed) {
		return a.records.Rows()
	}
	return ir.Named{Name: "net_records", Input: ir.Aggregate{
		Input: a.records.Rows(), Groups: slices.Concat(a.l.keys, a.recordValues()),
		Outputs: append(a.recordValues().Outputs(), set(a.sign, ir.Min(a.sign))...), Having: ir.Count().Eq(ir.Int(1)),
	}}
}

func (a *aggregate) fold() ir.Insert {
	added, removed := a.sign.Eq(ir.Int(1)), a.sign.Eq(ir.Int(-1))
	groups := a.recordGroups()
	changes := append(groups.Outputs(), set(groupDigest, digestOf(groups...))...)
	// change adds a total over each group's records, and refers to it.
	change := func(name string, total ir.Expr) ir.Expr {
		column := a.l.workColumn(name, total.Type)
		changes = append(changes, set(column, total)...)
		return column.In("c")
	}
	netCount := func(of ir.Expr) ir.Expr { return minus(ir.Count(ir.When(added, of)), ir.Count(ir.When(removed, of))) }
	grown := func(stored, by ir.Expr) ir.Expr { return plus(stored.In("a").Else(ir.Int(0)), by) }

	rows := grown(groupRows, change("rows", netCount(ir.Int(1))))
	outputs := slices.Concat(groups.In("c").As(a.groups), set(groupDigest, groupDigest.In("c")), set(groupRows, rows))
	var stale []ir.Expr
	for i, m := range a.measures {
		n := "_" + strconv.Itoa(i+1)
		switch {
		case m.recomputed():
			stale = append(stale, ir.True)
		case !m.argument.Exists():
			outputs = append(outputs, set(m.column, rows)...)
		case m.Function == flow.Count:
			outputs = append(outputs, set(m.column, grown(m.column, change("count"+n, netCount(m.argument))))...)
		case m.adds():
			total := func(side ir.Expr) ir.Expr { return m.sumOf(ir.When(side, m.argument)).Else(ir.Int(0)) }
			sum := m.column
			if m.sum.Exists() {
				sum = m.sum
			}
			outputs = append(outputs, m.fromSum(grown(m.count, change("count"+n, netCount(m.argument))), grown(sum, change("sum"+n, minus(total(added), total(removed)))))...)
		default:
			best, asGood := ir.Max, ir.OpGe
			if m.Function == flow.Min {
				best, asGood = ir.Min, ir.OpLe
			}
			held, in, out := m.column.In("a"), change("added"+n, best(ir.When(added, m.argument))), change("removed"+n, best(ir.When(removed, m.argument)))
			outputs = append(outputs, set(m.column, ir.If(ir.Or(held.IsNull(), ir.Test(asGood, in, held)), in, held))...)
			stale = append(stale, ir.And(holds(out.Eq(held)), ir.Not(holds(ir.Test(asGood, in, held)))))
		}
	}
	byGroup := ir.Named{Name: "changes", Alias: "c", Input: ir.Aggregate{Input: a.netRecords(), Groups: groups, Outputs: changes}}
	return insert(a.folded, ir.Join{Left: byGroup, Right: a.table.As("a"), On: ir.Tuple{groupDigest}.Match("a", "c"), Outer: true},
		outputs, set(a.stale, ir.And(a.remainsWith(rows), ir.Or(stale...))))
}

func (a *aggregate) remainsWith(rows ir.Expr) ir.Expr {
	return a.remains().MapColumns(func(ir.Expr) ir.Expr { return rows })
}

func (a *aggregate) recompute() []ir.Step {
	var columns, overflows ir.Tuple
	for _, m := range a.measures {
		if m.recomputed() || m.extreme() {
			columns = append(columns, m.column)
		}
		if m.recomputed() && m.adds() {
			largest := ir.Lit(strconv.FormatFloat(math.MaxFloat64, 'g', -1, 64), double)
			overflows = append(overflows, ir.Test(ir.OpGe, ir.Call(ir.OpAbs, double, m.column), largest)) // MySQL stops at it
		}
	}
	if len(columns) == 0 {
		return nil
	}
	anyStale := ir.Var("stale_groups", bigint)
	some := ir.Test(ir.OpGt, anyStale, ir.Int(0))
	steps := []ir.Step{
		step(ir.Fold, let(anyStale, ir.Where(a.folded.Rows(), a.stale), ir.Count()), "%s: count the groups that the records alone cannot settle", a.Name),
		step(ir.Fold, ir.Update{
			Table: a.folded, From: ir.Named{Name: "fresh", Alias: ir.Given, Input: a.fresh(some)},
			Where: ir.And(ir.Tuple{groupDigest}.Match(ir.Written, ir.Given), a.stale.In(ir.Written)), Set: columns.In(ir.Given).Outputs(),
		}, "%s: if there are any, recompute them from the current rows", a.Name),
	}
	if len(overflows) > 0 {
		steps = append(steps, step(ir.Fold, refuse(ir.Where(a.folded.Rows(), ir.Or(overflows...)), nil,
			"scale the values down in the measure", ir.Str("a sum in "+a.Name+" overflows a double")), "%s: refuse a sum that overflows", a.Name))
	}
	return steps
}

// notePending keeps, for each group that changes for the first time since it was emitted, the value that went out.
func (a *aggregate) notePending() []ir.Step {
	if a.pending == nil {
		return nil
	}
	key := ir.Tuple{groupDigest}
	rows := ir.Join{Left: ir.Join{Left: a.folded.As("f"), Right: a.pending.As("p"), On: key.Match("p", "f"), Outer: true},
		Right: a.table.As("a"), On: key.Match("a", "f"), Outer: true}
	return []ir.Step{step(ir.Log, insert(a.pending, ir.Where(rows, groupDigest.In("p").IsNull()),
		key.In("f").Outputs(), set(groupWas, groupDigest.In("a").NotNull()), a.shown().In("a").Outputs(),
	), "%s: keep the last emitted value of each changed group that is not waiting already", a.Name)}
}

// emit logs each waiting group, from the value last emitted to the present one.
func (a *aggregate) emit() []ir.Step {
	if a.pending == nil {
		return nil
	}
	row := append(ir.Tuple{groupDigest}, a.shown()...)
	now := ir.Join{Left: a.pending.As("p"), Right: a.table.As("a"), On: ir.Tuple{groupDigest}.Match("a", "p")}
	return []ir.Step{
		step(ir.Log, insert(a.changes, ir.Where(a.pending.Rows(), groupWas), set(batchColumn, varBatch), set(entering, ir.False), row.Outputs()), "%s: log the values last emitted", a.Name),
		step(ir.Log, insert(a.changes, now, set(batchColumn, varBatch), set(entering, ir.True), row.In("a").Outputs()), "%s: log the present ones", a.Name),
		step(ir.Log, ir.Delete{From: a.pending}, "%s: nothing is waiting now", a.Name),
	}
}
