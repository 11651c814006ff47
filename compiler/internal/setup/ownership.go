package setup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// census counts the columns of some tables in the catalog, and lists what the counts can show to be wrong.
// A table without any does not exist.
type census struct {
	tables []*ir.Table
	counts []ir.Output
	ledger ir.Expr // its count
	faults []fault

	foreign, lost ir.Expr // whether any table is another's, and whether any is missing
}

type fault struct {
	when    ir.Expr
	message string
}

func (c *census) count(name string, t *ir.Table, only ...ir.Expr) ir.Expr {
	if !slices.Contains(c.tables, t) {
		c.tables = append(c.tables, t)
	}
	c.counts = append(c.counts, ir.CountIf(ir.And(t.IsListedRow(), ir.And(only...))).As(name))
	return ir.Col(name, ir.BigInt)
}

func none(count ir.Expr) ir.Expr { return count.Eq(ir.Int(0)) }
func some(count ir.Expr) ir.Expr { return count.Gt(ir.Int(0)) }

func (c *census) foreignIf(condition ir.Expr, what string) {
	c.faults = append(c.faults, fault{condition, what + " exists and is not this flow's"})
	c.foreign = ir.Or(c.foreign, condition)
}

// needs takes a table to be dropped if it has no columns while the ledger has.
func (c *census) needs(t *ir.Table, columns ir.Expr) {
	message := "the flow's table " + t.String() + " has been dropped"
	c.faults = append(c.faults, fault{ir.And(none(columns), some(c.ledger)), message})
	c.lost = ir.Or(c.lost, none(columns))
}

// listed is the catalog's rows for the tables. It asks for each schema by itself, or MariaDB would read them all.
func (c *census) listed() ir.Relation {
	here := slices.DeleteFunc(slices.Clone(c.tables), func(t *ir.Table) bool { return t.Schema != c.tables[0].Schema })
	there := slices.DeleteFunc(slices.Clone(c.tables), func(t *ir.Table) bool { return slices.Contains(here, t) })
	rows := func(tables []*ir.Table) ir.Relation {
		return ir.Where(ir.Catalog.Rows(), tables[0].Listed(tables[1:]...))
	}
	if len(there) == 0 {
		return rows(here)
	}
	names := ir.Catalog.All().Outputs()
	both := []ir.Relation{ir.SelectFrom(rows(here), names), ir.SelectFrom(rows(there), names)}
	return ir.With("listed", ir.Union{Inputs: both})
}

// refuse fails with the message of the first fault that it finds.
func (c *census) refuse(hint string) ir.MustBeEmpty {
	found := ir.With("columns_found", ir.GroupBy(c.listed(), nil, c.counts))
	last := len(c.faults) - 1
	message := ir.Str(c.faults[last].message)
	for _, f := range slices.Backward(c.faults[:last]) {
		message = ir.If(f.when, ir.Str(f.message), message)
	}
	return ir.RefuseOne(ir.Where(found, ir.Or(c.foreign, ir.And(some(c.ledger), c.lost))), hint, message).OfSchema()
}

// CheckOwnership refuses to write into a user's table, or to go on as if a dropped table had been empty.
func CheckOwnership(w *work.Space) ir.Step {
	var c census
	meaning := c.count("flow", w.Meta.Flow)
	c.ledger = c.count("ledger", w.Meta.Ledger)
	if w.Flow.Home.Schema != "" && !w.Scratch {
		isBeside := some(c.count("beside", schema.NewMetaTables(w.Flow.Target, flow.Home{}).Flow))
		c.faults, c.foreign = []fault{{isBeside, "the flow has its own tables beside the target"}}, isBeside
	}
	check := func(role string, t *ir.Table) ir.Expr {
		columns := c.count(role, t)
		if marker, named := schema.Marker(t); named {
			marks := c.count(role+"_mark", t, ir.OneOf(ir.Col("column_name", ir.Text), marker))
			c.foreignIf(ir.And(some(columns), ir.Or(none(marks), none(meaning))), "the table "+t.String())
		}
		return columns
	}
	target, aux := check("target", w.Target), cmp.Or(w.Aux, w.Inputs)
	events := check("aux", aux)
	c.needs(w.Target, target)
	c.needs(aux, events)
	for i, a := range w.Aggregates {
		check(fmt.Sprintf("aggregate_%d", i+1), a.Table)
	}
	if w.View != nil {
		c.foreignIf(ir.And(some(c.count("view", w.View)), none(c.ledger)), "the table or view "+w.View.String())
	}
	hint := "choose another name; scd2c adopt takes over an existing history, and scd2c reset starts a flow again; " +
		"scd2c migrate follows a change of state_schema"
	return ir.Prepare.Step(c.refuse(hint), "refuse a table that is not this flow's, and a flow that has lost a table")
}

// CheckIntact refuses a flow that has lost another table that its meaning implies, which would come back empty.
func CheckIntact(w *work.Space) []ir.Step {
	tables := []*ir.Table{w.Changes, w.Truncates, w.Snapshots, w.Held, w.Absences, w.KeptIDs}
	for _, a := range w.Aggregates {
		tables = append(tables, a.Table, a.Pending, a.Changes) // a.Distinct is filled again
	}
	if w.Flow.Forgets {
		tables = append(tables, w.Meta.Forgotten)
	}
	tables = schema.Existing(tables...)
	if len(tables) == 0 {
		return nil
	}
	var c census
	c.ledger = c.count("ledger", w.Meta.Ledger)
	for i, t := range tables {
		c.needs(t, c.count(fmt.Sprintf("table_%d", i+1), t))
	}
	hint := "restore it; scd2c reset starts the whole flow again"
	if len(w.Aggregates) > 0 {
		hint += ", and an aggregate is made again if you take it out of the spec for one run"
	}
	return []ir.Step{ir.Prepare.Step(c.refuse(hint), "refuse a flow that has lost another of its tables")}
}
