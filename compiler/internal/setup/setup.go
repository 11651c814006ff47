// Package setup lowers what runs before any batch: it checks that the tables are the flow's own, and makes those that are missing.
package setup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/schema"
)

// Tables makes sure that the tables are this flow's, and creates those that are missing.
func Tables(w *work.Space) []ir.Step {
	var steps []ir.Step
	if !w.Scratch {
		steps = append(steps, CheckOwnership(w))
	}
	if name := w.Target.Schema; name != "" {
		steps = append(steps, ir.Prepare.Step(ir.CreateSchema{Name: name}, "the flow's schema"))
	}
	steps = append(steps, Create(w.Meta.Flow))
	if !w.Scratch {
		steps = slices.Concat(steps, checkMeaning(w), CheckIntact(w), []ir.Step{w.Meta.Upgrade()})
	}
	for _, t := range w.Needed() {
		steps = append(steps, Create(t))
	}
	return steps
}

// Create makes a stored table unless it exists.
func Create(t *ir.Table) ir.Step { return ir.Prepare.Step(ir.Create{Table: t}, "%s", t.Purpose) }

// CheckOwnership refuses to write into a user's table, or to go on as if a dropped table had been empty.
func CheckOwnership(w *work.Space) ir.Step {
	tables := []*ir.Table{w.Meta.Flow, w.Meta.Ledger, w.Target, w.Aux}
	roles := []string{"flow", "ledger", "target", "aux"}
	for i, a := range w.Aggregates {
		tables, roles = append(tables, a.Table), append(roles, fmt.Sprintf("aggregate_%d", i+1))
	}
	var inputs []ir.Relation
	role, marked := ir.Col("role", ir.Text), ir.Col("proves_ours", ir.Boolean)
	var totals []ir.Output
	for i, t := range tables {
		proof := ir.True // by its name
		if marker, named := schema.Marker(t); named {
			proof = ir.CatalogColumn.Eq(ir.Str(marker))
		}
		inputs = append(inputs, ir.SelectFrom(ir.Where(ir.Catalog.Rows(), t.Listed()), ir.Set(role, ir.Str(roles[i])), ir.Set(marked, proof)))
		totals = append(totals, ir.Max(ir.When(ir.OneOf(role, roles[i]), marked)).As(roles[i]+"_is_ours"))
	}
	ours := ir.ColumnsOf(totals) // NULL where the table does not exist
	problem := ir.Null(ir.Text)
	for i, t := range slices.Backward(tables[2:]) {
		found := ours[i+2]
		if i < 2 {
			problem = ir.If(ir.And(found.IsNull(), ours[1].NotNull()), ir.Str("the flow's table "+t.String()+" has been dropped"), problem)
		}
		if _, named := schema.Marker(t); named {
			problem = ir.If(ir.Or(ir.Not(found), ir.And(found.NotNull(), ours[0].IsNull())), ir.Str("the table "+t.String()+" exists and is not this flow's"), problem)
		}
	}
	found := ir.Named{Name: "found", Input: ir.Aggregate{Input: ir.Named{Name: "listed", Input: ir.Union{Inputs: inputs}}, Outputs: totals}}
	message := ir.Col("message", ir.Text)
	rows := ir.Where(ir.Named{Name: "problems", Input: ir.SelectFrom(found, ir.Set(message, problem))}, message.NotNull())
	hint := "choose another name; scd2c adopt takes over an existing history, and scd2c reset starts a flow again"
	return ir.Prepare.Step(ir.Refuse(rows, nil, hint, message), "refuse a table that is not this flow's, and a flow that has lost a table; _is_ours is NULL for one that does not exist")
}

// CheckIntact refuses a flow that has lost one of the other tables that its meaning implies, which would come back empty.
func CheckIntact(w *work.Space) []ir.Step {
	tables := []*ir.Table{w.Changes, w.Truncates, w.Snapshots, w.Held}
	for _, a := range w.Aggregates {
		tables = append(tables, a.Tables()...)
	}
	if w.Flow.Forgets {
		tables = append(tables, w.Meta.Forgotten)
	}
	if tables = schema.Existing(tables...); len(tables) == 0 {
		return nil
	}
	name, columns := ir.Col("name", ir.Text), ir.Col("columns_found", ir.BigInt)
	var counted []ir.Relation
	for _, t := range append(tables, w.Meta.Ledger) {
		counted = append(counted, ir.Aggregate{Input: ir.Where(ir.Catalog.Rows(), t.Listed()), Outputs: slices.Concat(ir.Set(name, ir.Str(t.String())), ir.Set(columns, ir.Count()))})
	}
	missing, hasLedger := ir.Col("missing", ir.Text), ir.Col("has_ledger", ir.Boolean)
	found := ir.Named{Name: "found", Input: ir.Aggregate{Input: ir.Named{Name: "tables", Input: ir.Union{Inputs: counted}}, Outputs: slices.Concat(
		ir.Set(missing, ir.Min(ir.When(columns.Eq(ir.Int(0)), name))),
		ir.Set(hasLedger, ir.Max(ir.And(ir.OneOf(name, w.Meta.Ledger.String()), ir.Test(ir.OpGt, columns, ir.Int(0))))))}}
	hint := "restore it; an aggregate is made again if you take it out of the spec for one run, and scd2c reset starts the whole flow again"
	return []ir.Step{ir.Prepare.Step(ir.Refuse(ir.Where(found, hasLedger, missing.NotNull()), nil, hint,
		ir.Concat(ir.Str("the flow's table "), missing, ir.Str(" has been dropped"))), "refuse a flow that has lost another of its tables")}
}

func checkMeaning(w *work.Space) []ir.Step {
	known := ir.Var("known", ir.BigInt)
	fingerprint := ir.Str(w.Flow.Fingerprint())
	first := ir.Named{Name: "meaning", Input: ir.SelectFrom(nil, ir.Set(schema.FlowFormat, ir.Int(schema.FormatVersion)), ir.Set(schema.FlowFingerprint, fingerprint), ir.Set(schema.FlowMeaning, ir.Str(w.Flow.JSON())))}
	other := ir.Or(differsFrom(&w.Flow.Meaning), schema.FlowMigration.NotNull())
	return []ir.Step{
		ir.Prepare.Step(ir.AssignTotal(known, w.Meta.Flow.Rows(), ir.Count()), "see whether the flow is new"),
		ir.Prepare.Step(ir.InsertInto(w.Meta.Flow, ir.Where(first, known.Eq(ir.Int(0))), ir.Tuple{schema.FlowFormat, schema.FlowFingerprint, schema.FlowMeaning}.Outputs()), "if so, store its meaning"),
		ir.Prepare.Step(ir.Refuse(ir.Where(w.Meta.Flow.Rows(), other), nil, "run scd2c migrate, then compile again with --db",
			ir.Str("the stored meaning of "+w.Flow.Target.String()+" is not the one that this SQL was compiled for")), "refuse a flow whose stored meaning is another"),
	}
}

// differsFrom holds for a stored flow of another meaning, or of a format later than this program's.
func differsFrom(m *flow.Meaning) ir.Expr {
	return ir.Or(ir.Test(ir.OpGt, schema.FlowFormat, ir.Int(schema.FormatVersion)), ir.Not(schema.FlowFingerprint.Eq(ir.Str(m.Fingerprint()))))
}

// ExpectMeaning keeps a script that was saved for review from undoing a later change to the flow.
func ExpectMeaning(w *work.Space, stored *flow.Meaning) ir.Step {
	changed := ir.Where(w.Meta.Flow.Rows(), differsFrom(stored))
	return ir.Prepare.Step(ir.Refuse(changed, nil, "print the SQL again", ir.Str("the flow "+w.Flow.Target.String()+" has changed since this SQL was printed")),
		"refuse a flow that has changed since")
}

// CheckSource refuses a source table with a column that the flow would pass over. A missing one fails the read.
func CheckSource(w *work.Space) []ir.Step {
	if !w.Options.FromTable || w.Flow.OnNewColumn == flow.IgnoreNewColumns {
		return nil
	}
	known := make([]string, len(w.Flow.Columns))
	for i, c := range w.Flow.Columns {
		known[i] = strings.ToLower(c.Name)
	}
	source, name := schema.Foreign(w.Flow.Source.Table), ir.CatalogColumn
	unknown := ir.Where(ir.Catalog.Rows(), source.Listed(), ir.Not(ir.OneOf(ir.Call(ir.OpLower, ir.Text, name), known...)))
	return []ir.Step{ir.Prepare.Step(ir.Refuse(unknown, ir.Tuple{name}, "add it to columns, or set on_new_column: ignore",
		ir.Concat(ir.Str("table "+source.String()+` has the unknown column "`), name, ir.Str(`"`))), "refuse a source column that the flow does not know")}
}
