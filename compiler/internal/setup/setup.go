// Package setup lowers what runs before any batch: it checks that the tables are the flow's own, and makes those that are missing.
package setup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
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
	if w.Flow.Forgets && !w.Scratch {
		steps = append(steps, ir.Prepare.Step(w.Meta.Restart(&w.Flow.Meaning), "if a reset left only the forgotten keys, store the new meaning"))
	}
	if !w.Scratch {
		steps = slices.Concat(steps, checkMeaning(w), CheckIntact(w), upgrade(w))
	}
	for _, t := range w.Needed() {
		steps = append(steps, Create(t))
	}
	if w.View != nil {
		steps = append(steps, Create(w.View))
	}
	if !w.Scratch {
		steps = append(steps, beginUndo(w)...)
	}
	return steps
}

// Added makes the tables that a batch writes and format 1 lacks, for a command that does without Tables.
func Added(w *work.Space) (steps []ir.Step) {
	for _, a := range w.Aggregates {
		if a.Distinct != nil {
			steps = append(steps, Create(a.Distinct))
		}
	}
	return append(steps, Undo(w)...)
}

// Create makes a stored table unless it exists.
func Create(t *ir.Table) ir.Step { return ir.Prepare.Step(ir.Create{Table: t}, "%s", t.Purpose) }

// census counts columns in the catalog. A table without any does not exist.
type census struct {
	tables []*ir.Table
	counts []ir.Output
}

func (c *census) count(name string, t *ir.Table, only ...ir.Expr) ir.Expr {
	if !slices.Contains(c.tables, t) {
		c.tables = append(c.tables, t)
	}
	c.counts = append(c.counts, ir.CountIf(ir.And(t.IsListedRow(), ir.And(only...))).As(name))
	return ir.Col(name, ir.BigInt)
}

func (c *census) rows() ir.Relation {
	listed := ir.Where(ir.Catalog.Rows(), c.tables[0].Listed(c.tables[1:]...))
	return ir.With("columns_found", ir.GroupBy(listed, nil, c.counts))
}

func none(count ir.Expr) ir.Expr { return count.Eq(ir.Int(0)) }
func some(count ir.Expr) ir.Expr { return count.Gt(ir.Int(0)) }

func dropped(t *ir.Table) ir.Expr {
	return ir.Str("the flow's table " + t.String() + " has been dropped")
}

// refuseFirst refuses with the message of the first condition that holds. Its arguments are condition, message, condition, ...
func refuseFirst(c *census, hint string, cases []ir.Expr) ir.MustBeEmpty {
	problem := ir.Col("problem", ir.Text)
	problems := ir.With("problems", ir.SelectFrom(c.rows(), ir.Set(problem, ir.Call(ir.OpCase, ir.Text, append(cases, ir.Null(ir.Text))...))))
	return ir.Refuse(ir.Where(problems, problem.NotNull()), nil, hint, problem)
}

// CheckOwnership refuses to write into a user's table, or to go on as if a dropped table had been empty.
func CheckOwnership(w *work.Space) ir.Step {
	var c census
	var cases []ir.Expr
	meaning, ledger := c.count("flow", w.Meta.Flow), c.count("ledger", w.Meta.Ledger)
	check := func(role string, t *ir.Table) ir.Expr {
		columns := c.count(role, t)
		if marker, named := schema.Marker(t); named {
			marks := c.count(role+"_mark", t, ir.OneOf(ir.Col("column_name", ir.Text), marker))
			cases = append(cases, ir.And(some(columns), ir.Or(none(marks), none(meaning))), ir.Str("the table "+t.String()+" exists and is not this flow's"))
		}
		return columns
	}
	target, aux := check("target", w.Target), check("aux", w.Aux)
	cases = append(cases, ir.And(none(target), some(ledger)), dropped(w.Target), ir.And(none(aux), some(ledger)), dropped(w.Aux))
	for i, a := range w.Aggregates {
		check(fmt.Sprintf("aggregate_%d", i+1), a.Table)
	}
	if w.View != nil {
		cases = append(cases, ir.And(some(c.count("view", w.View)), none(ledger)), ir.Str("the table or view "+w.View.String()+" exists and is not this flow's"))
	}
	hint := "choose another name; scd2c adopt takes over an existing history, and scd2c reset starts a flow again"
	return ir.Prepare.Step(refuseFirst(&c, hint, cases), "refuse a table that is not this flow's, and a flow that has lost a table")
}

// CheckIntact refuses a flow that has lost one of the other tables that its meaning implies, which would come back empty.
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
	var cases []ir.Expr
	ledger := c.count("ledger", w.Meta.Ledger)
	for i, t := range tables {
		cases = append(cases, ir.And(none(c.count(fmt.Sprintf("table_%d", i+1), t)), some(ledger)), dropped(t))
	}
	hint := "restore it; an aggregate is made again if you take it out of the spec for one run, and scd2c reset starts the whole flow again"
	return []ir.Step{ir.Prepare.Step(refuseFirst(&c, hint, cases), "refuse a flow that has lost another of its tables")}
}

func checkMeaning(w *work.Space) []ir.Step {
	format, fingerprint := ir.Int(schema.FormatVersion), ir.Str(w.Flow.Fingerprint())
	// MySQL 9.6 ignores a HAVING COUNT(*) = 0 on the table that an INSERT writes, so the count has a query of its own.
	stored := ir.Col("meanings", ir.BigInt)
	known := ir.With("known", ir.GroupBy(w.Meta.Flow.Rows(), nil, ir.Set(stored, ir.Count())))
	first := ir.InsertInto(w.Meta.Flow, ir.Where(known, none(stored)),
		ir.Set(schema.FlowFormat, format), ir.Set(schema.FlowFingerprint, fingerprint), ir.Set(schema.FlowMeaning, ir.Str(w.Flow.JSON())))
	return []ir.Step{ir.Prepare.Step(first, "if the flow is new, store its meaning"), refuseOtherMeaning(w)}
}

// BeforeBatch stands in for Tables where those are known to exist.
func BeforeBatch(w *work.Space) []ir.Step {
	return slices.Concat([]ir.Step{refuseOtherMeaning(w)}, upgrade(w), beginUndo(w))
}

// leavesUpgrade holds for a script that must not upgrade its flow: a command first checks what the corrected rules change.
func leavesUpgrade(w *work.Space) bool { return w.InScript && w.Flow.HasCorrectedRules() }

func upgrade(w *work.Space) []ir.Step {
	if leavesUpgrade(w) {
		return nil
	}
	return []ir.Step{w.Meta.Upgrade()}
}

func refuseOtherMeaning(w *work.Space) ir.Step {
	other := ir.Or(schema.FlowMigration.NotNull(), differsFrom(&w.Flow.Meaning))
	if leavesUpgrade(w) {
		other = ir.Or(other, schema.FlowFormat.Lt(ir.Int(schema.FormatVersion)))
	}
	return ir.Prepare.Step(ir.Refuse(ir.Where(w.Meta.Flow.Rows(), other), nil, "run scd2c migrate, then compile again with --db",
		ir.Str("the stored meaning of "+w.Flow.Target.String()+" is not the one that this SQL was compiled for")), "refuse a flow whose stored meaning is another")
}

// differsFrom holds for a stored flow of another meaning, or of a format later than this program's.
func differsFrom(m *flow.Meaning) ir.Expr {
	return ir.Or(schema.FlowFormat.Gt(ir.Int(schema.FormatVersion)), ir.Not(schema.FlowFingerprint.Eq(ir.Str(m.Fingerprint()))))
}

// ExpectMeaning keeps a script that was saved for review from undoing a later change to the flow.
func ExpectMeaning(w *work.Space, stored *flow.Meaning) ir.Step {
	changed := ir.Where(w.Meta.Flow.Rows(), differsFrom(stored))
	return ir.Prepare.Step(ir.Refuse(changed, nil, "print the SQL again", ir.Str("the flow "+w.Flow.Target.String()+" has changed since this SQL was printed")),
		"refuse a flow that has changed since")
}

// CheckSource refuses a source table with a column that the flow would pass over. A missing one fails the read.
func CheckSource(w *work.Space) []ir.Step {
	if !w.Options.FromTable || w.Flow.Source.Elsewhere() || w.Flow.OnNewColumn == flow.IgnoreNewColumns {
		return nil
	}
	known := w.Flow.SourceNames()
	for i, name := range known {
		known[i] = strings.ToLower(name)
	}
	source, name := schema.Foreign(w.Flow.Source.Table), ir.CatalogColumn
	unknown := ir.Where(source.ListedIn().Rows(), source.Listed(), ir.Not(ir.OneOf(ir.Call(ir.OpLowerName, ir.Text, name), known...)))
	return []ir.Step{ir.Prepare.Step(ir.Refuse(unknown, ir.Tuple{name}, "add it to columns, or set on_new_column: ignore",
		ir.Concat(ir.Str("table "+source.String()+` has the unknown column "`), name, ir.Str(`"`))), "refuse a source column that the flow does not know")}
}
