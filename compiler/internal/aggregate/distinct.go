package aggregate

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// A count(distinct) is kept through the number of rows that hold each value in each group.
// It grows when a value gains its first holder, and shrinks when one loses its last.

var (
	valueKey = ir.Tuple{schema.DistinctDigest}
	holders  = schema.DistinctRows
)

// recount is the work table of the values whose holders a batch changes.
type recount struct {
	*ir.Table
	measure, had ir.Expr
}

func (a *aggregate) newRecount(number string) recount {
	r := recount{measure: a.w.WorkColumn("measure", value.Int.Type()), had: a.w.WorkColumn("had", ir.BigInt)}
	r.Table = schema.WorkTable("recount_"+number, "the distinct values of "+a.Name+" whose holders change",
		valueKey.Names(), ir.Required(schema.DistinctDigest, holders, r.had, r.measure),
		ir.Optional(a.recordGroups()...))
	return r
}

// distincts lists the places of the count(distinct) measures.
func (a *aggregate) distincts() (places []int) {
	for i, m := range a.measures {
		if m.strategy == plan.CountHolders {
			places = append(places, i)
		}
	}
	return places
}

func measureNumber(i int) ir.Expr { return ir.Int(int64(i + 1)) }

// netHolders adds up the signs of some records for each group and value of a measure, and leaves out those that cancel.
func (a *aggregate) netHolders(i int, records ir.Relation, more []ir.Output) ir.Relation {
	argument := a.measures[i].argument
	identity := append(a.recordGroups(), argument)
	digest := schema.DigestOf(slices.Concat(ir.Tuple{measureNumber(i)}, identity)...)
	digest = ir.Prefix(digest, int64(schema.DistinctDigest.Type.Length))
	net := ir.Call(ir.OpSum, ir.BigInt, a.sign)
	return ir.Aggregate{
		Input: ir.Where(records, argument.NotNull()), Groups: identity, Having: ir.Not(net.Eq(ir.Int(0))),
		Outputs: slices.Concat(ir.Set(schema.DistinctDigest, digest), ir.Set(holders, net), more),
	}
}

// currentRecords is an addition for each current row, if wanted holds.
func (a *aggregate) currentRecords(wanted ir.Expr) ir.Relation {
	return a.current(wanted, ir.Set(a.sign, ir.Int(1)))
}

func (a *aggregate) freshHolders(i int, name string) ir.Relation {
	return a.netHolders(i, ir.With(name, a.currentRecords(ir.True)), nil)
}

func (a *aggregate) rebuildHolders() []ir.Step {
	if a.Distinct == nil {
		return nil
	}
	steps := []ir.Step{ir.Fold.Step(ir.Delete{From: a.Distinct}, "empty %s", a.Distinct)}
	for _, i := range a.distincts() {
		fill := ir.Insert{Into: a.Distinct, Rows: a.freshHolders(i, "current_rows")}
		steps = append(steps, ir.Fold.Step(fill, "count the holders of each value of %s", a.measures[i].Name))
	}
	return steps
}

// noteUnfilled sets a variable if the aggregate counts values and none has holders, as in a flow of format 1.
func (a *aggregate) noteUnfilled() (step ir.Step, unfilled ir.Expr) {
	var counts []ir.Expr
	for _, i := range a.distincts() {
		counts = append(counts, a.measures[i].Column.Gt(ir.Int(0)))
	}
	one := func(name string, rows ir.Relation, column ir.Expr) ir.Relation {
		return ir.With(name, ir.Sort{Input: ir.SelectFrom(rows, ir.Tuple{column}.Outputs()), Limit: 1})
	}
	counted := one("counted", ir.Where(a.Table.Rows(), ir.Or(counts...)), schema.GroupRows)
	both := ir.Join{Left: counted, Right: one("held", a.Distinct.Rows(), holders), Outer: true}
	variable := ir.Var("unfilled", ir.BigInt)
	note := ir.AssignTotal(variable, ir.Where(both, holders.IsNull()), ir.Count())
	return a.step(note, "see whether the holders of its values were never counted"), variable.Gt(ir.Int(0))
}

// followHolders applies the records to the holders, and leaves in the recount what the fold needs.
func (a *aggregate) followHolders() []ir.Step {
	if a.Distinct == nil {
		return nil
	}
	note, unfilled := a.noteUnfilled()
	steps, r, groups := []ir.Step{note}, a.recount, a.recordGroups()
	undone := ir.SelectFrom(ir.Where(a.records.Rows(), unfilled),
		ir.Set(a.sign, ir.Minus(ir.Int(0), a.sign)), a.recordValues().Outputs())
	before := ir.With("before_batch", ir.Union{Inputs: []ir.Relation{a.currentRecords(unfilled), undone}})
	for _, i := range a.distincts() {
		changes := ir.With("changes", a.netHolders(i, a.records.Rows(), groups.Outputs())).As("c")
		had, name := holders.In("d").Else(ir.Int(0)), a.measures[i].Name
		fill := ir.Insert{Into: a.Distinct, Rows: a.netHolders(i, before, nil)}
		apply := ir.InsertInto(r.Table, ir.LeftJoin(changes, a.Distinct.As("d"), valueKey.Match("d", "c")),
			slices.Concat(valueKey, groups).In("c").Outputs(), ir.Set(r.measure, measureNumber(i)),
			ir.Set(r.had, had), ir.Set(holders, ir.Plus(had, holders.In("c"))))
		steps = append(steps, a.step(fill, "if so, count those of "+name+" as they were before this batch"),
			a.step(apply, "apply the records to the holders of each value of "+name))
	}
	held := holders.Gt(ir.Int(0))
	return append(steps, ir.Fold.Step(ir.Replace{
		Old:         ir.Delete{From: a.Distinct, Using: r.Table, Where: valueKey.Match(ir.Written, ir.Given)},
		Overwritten: held.In(ir.Given),
		New:         ir.InsertInto(a.Distinct, ir.Where(r.Rows(), held), a.Distinct.All().Outputs()),
	}, "%s: store the new numbers, and drop the values that nobody holds", a.Name))
}

// gained is the column of gainedByGroup for a measure.
func (a *aggregate) gained(i int) ir.Expr {
	return a.w.WorkColumn("gained_"+strconv.Itoa(i+1), ir.BigInt)
}

// gainedByGroup is the number of values that came to each group, less those that went.
func (a *aggregate) gainedByGroup() ir.Relation {
	r, groups := a.recount, a.recordGroups()
	came, went := r.had.Eq(ir.Int(0)), holders.Eq(ir.Int(0))
	outputs := ir.Set(schema.GroupDigest, schema.DigestOf(groups...))
	for _, i := range a.distincts() {
		own := r.measure.Eq(measureNumber(i))
		net := ir.Minus(ir.CountIf(ir.And(own, came)), ir.CountIf(ir.And(own, went)))
		outputs = append(outputs, ir.Set(a.gained(i), net)...)
	}
	return ir.GroupBy(ir.Where(r.Rows(), ir.Or(came, went)), groups, outputs)
}

func (a *aggregate) verifyHolders() []ir.Step {
	if a.Distinct == nil {
		return nil
	}
	note, unfilled := a.noteUnfilled()
	negated := ir.Set(holders, ir.Minus(ir.Int(0), holders))
	sides := []ir.Relation{ir.SelectFrom(a.Distinct.Rows(), valueKey.Outputs(), negated)}
	for _, i := range a.distincts() {
		sides = append(sides, a.freshHolders(i, "current_rows_"+strconv.Itoa(i+1)))
	}
	unmatched := ir.GroupBy(ir.With("both_counts", ir.Union{Inputs: sides}), valueKey, valueKey.Outputs())
	unmatched.Having = ir.Not(ir.Call(ir.OpSum, ir.BigInt, holders).Eq(ir.Int(0)))
	return []ir.Step{note, work.Finding(ir.Where(ir.With("unmatched", unmatched), ir.Not(unfilled)), valueKey,
		"%s differs from a fresh count of the rows that hold each value", a.Distinct)}
}
