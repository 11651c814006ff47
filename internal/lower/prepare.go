package lower

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
)

// Prepare makes sure that the tables are this flow's, and creates those that are missing.
func (l *Flow) Prepare() []ir.Step {
	var steps []ir.Step
	if !l.options.Scratch {
		steps = append(steps, l.CheckOwnership())
	}
	if schema := l.History.Schema; schema != "" {
		steps = append(steps, step(ir.Prepare, ir.CreateSchema{Name: schema}, "the flow's schema"))
	}
	steps = append(steps, create(l.Record))
	if !l.options.Scratch {
		steps = slices.Concat(steps, l.checkMeaning(), l.CheckIntact())
	}
	for _, t := range l.Needed() {
		steps = append(steps, create(t))
	}
	return steps
}

func create(t *ir.Table) ir.Step { return step(ir.Prepare, ir.Create{Table: t}, "%s", t.Purpose) }

// CheckOwnership refuses to write into a user's table, or to go on as if a dropped table had been empty.
func (l *Flow) CheckOwnership() ir.Step {
	tables := []*ir.Table{l.Record, l.Ledger, l.History, l.Aux}
	roles := []string{"flow", "ledger", "target", "aux"}
	for i, a := range l.aggregates {
		tables, roles = append(tables, a.table), append(roles, fmt.Sprintf("aggregate_%d", i+1))
	}
	var inputs []ir.Relation
	role, marked := ir.Col("role", text), ir.Col("proves_ours", boolean)
	var totals []ir.Output
	for i, t := range tables {
		proof := ir.True // by its name
		if marker, named := Marker(t); named {
			proof = ir.CatalogColumn.Eq(ir.Str(marker))
		}
		inputs = append(inputs, project(ir.Where(ir.Catalog.Rows(), t.Listed()), set(role, ir.Str(roles[i])), set(marked, proof)))
		totals = append(totals, ir.Max(ir.When(oneOf(role, roles[i]), marked)).As(roles[i]+"_is_ours"))
	}
	ours := columnsOf(totals) // NULL where the table does not exist
	problem := ir.Null(text)
	for i, t := range slices.Backward(tables[2:]) {
		found := ours[i+2]
		if i < 2 {
			problem = ir.If(ir.And(found.IsNull(), ours[1].NotNull()), ir.Str("the flow's table "+t.String()+" has been dropped"), problem)
		}
		if _, named := Marker(t); named {
			problem = ir.If(ir.Or(ir.Not(found), ir.And(found.NotNull(), ours[0].IsNull())), ir.Str("the table "+t.String()+" exists and is not this flow's"), problem)
		}
	}
	found := ir.Named{Name: "found", Input: ir.Aggregate{Input: ir.Named{Name: "listed", Input: ir.Union{Inputs: inputs}}, Outputs: totals}}
	message := ir.Col("message", text)
	rows := ir.Where(ir.Named{Name: "problems", Input: project(found, set(message, problem))}, message.NotNull())
	hint := "choose another name; scd2c adopt takes over an existing history, and scd2c reset starts a flow again"
	return step(ir.Prepare, refuse(rows, nil, hint, message), "refuse a table that is not this flow's, and a flow that has lost a table; _is_ours is NULL for one that does not exist")
}

// CheckIntact refuses a flow that has lost one of the other tables that its meaning implies, which would come back empty.
func (l *Flow) CheckIntact() []ir.Step {
	tables := []*ir.Table{l.Changes, l.Truncates, l.Versions, l.Held}
	for _, a := range l.aggregates {
		tables = append(tables, a.table, a.pending, a.changes)
	}
	if l.Forgets {
		tables = append(tables, l.Forgotten)
	}
	if tables = slices.DeleteFunc(tables, func(t *ir.Table) bool { return t == nil }); len(tables) == 0 {
		return nil
	}
	name, columns := ir.Col("name", text), ir.Col("columns_found", bigint)
	var counted []ir.Relation
	for _, t := range append(tables, l.Ledger) {
		counted = append(counted, ir.Aggregate{Input: ir.Where(ir.Catalog.Rows(), t.Listed()), Outputs: slices.Concat(set(name, ir.Str(t.String())), set(columns, ir.Count()))})
	}
	missing, hasLedger := ir.Col("missing", text), ir.Col("has_ledger", boolean)
	found := ir.Named{Name: "found", Input: ir.Aggregate{Input: ir.Named{Name: "tables", Input: ir.Union{Inputs: counted}}, Outputs: slices.Concat(
		set(missing, ir.Min(ir.When(columns.Eq(ir.Int(0)), name))),
		set(hasLedger, ir.Max(ir.And(oneOf(name, l.Ledger.String()), ir.Test(ir.OpGt, columns, ir.Int(0))))))}}
	hint := "restore it; an aggregate is made again if you take it out of the spec for one run, and scd2c reset starts the whole flow again"
	return []ir.Step{step(ir.Prepare, refuse(ir.Where(found, hasLedger, missing.NotNull()), nil, hint,
		ir.Concat(ir.Str("the flow's table "), missing, ir.Str(" has been dropped"))), "refuse a flow that has lost another of its tables")}
}

func (l *Flow) checkMeaning() []ir.Step {
	known := ir.Var("known", bigint)
	fingerprint := ir.Str(l.Fingerprint())
	first := ir.Named{Name: "meaning", Input: project(nil, set(recordFormat, ir.Int(FormatVersion)), set(recordFingerprint, fingerprint), set(recordMeaning, ir.Str(l.JSON())))}
	other := ir.Or(ir.Not(recordFormat.Eq(ir.Int(FormatVersion))), ir.Not(recordFingerprint.Eq(fingerprint)), recordMigration.NotNull())
	return []ir.Step{
		step(ir.Prepare, let(known, l.Record.Rows(), ir.Count()), "see whether the flow is new"),
		step(ir.Prepare, insert(l.Record, ir.Where(first, known.Eq(ir.Int(0))), ir.Tuple{recordFormat, recordFingerprint, recordMeaning}.Outputs()), "if so, store its meaning"),
		step(ir.Prepare, refuse(ir.Where(l.Record.Rows(), other), nil, "run scd2c migrate, then compile again with --db",
			ir.Str("the stored meaning of "+l.Target.String()+" is not the one that this SQL was compiled for")), "refuse a flow whose stored meaning is another"),
	}
}

// expectMeaning keeps a script that was saved for review from undoing a later change to the flow.
func (l *Flow) expectMeaning(stored *flow.Meaning) ir.Step {
	changed := ir.Where(l.Record.Rows(), ir.Not(recordFingerprint.Eq(ir.Str(stored.Fingerprint()))))
	return step(ir.Prepare, refuse(changed, nil, "print the SQL again", ir.Str("the flow "+l.Target.String()+" has changed since this SQL was printed")),
		"refuse a flow that has changed since")
}

// checkSource refuses a source table with a column that the flow would pass over. A missing one fails the read.
func (l *Flow) checkSource() []ir.Step {
	if !l.options.FromTable || l.OnNewColumn == flow.IgnoreNewColumns {
		return nil
	}
	known := make([]string, len(l.Columns))
	for i, c := range l.Columns {
		known[i] = strings.ToLower(c.Name)
	}
	source, name := foreignTable(l.Source.Table, nil), ir.CatalogColumn
	unknown := ir.Where(ir.Catalog.Rows(), source.Listed(), ir.Not(oneOf(ir.Call(ir.OpLower, text, name), known...)))
	return []ir.Step{step(ir.Prepare, refuse(unknown, ir.Tuple{name}, "add it to columns, or set on_new_column: ignore",
		ir.Concat(ir.Str("table "+source.String()+` has the unknown column "`), name, ir.Str(`"`))), "refuse a source column that the flow does not know")}
}
