package compiler

import (
	"github.com/scd2c/scd2c/compiler/internal/aggregate"
	"github.com/scd2c/scd2c/compiler/internal/audit"
	"github.com/scd2c/scd2c/compiler/internal/maintain"
	"github.com/scd2c/scd2c/compiler/internal/planner"
	"github.com/scd2c/scd2c/compiler/internal/read"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// For is how scd2c's own commands get their steps. Its argument's type is internal, so no other program can call it.
func For(l *schema.Layout) commands { return commands{maintain.Commands{Layout: l}} }

// commands has a method for each thing that can be done to a flow's tables.
type commands struct{ maintain.Commands }

// batchSpace plans a batch for an engine.
func (c commands) batchSpace(engine ir.Capabilities, options program.Options) *work.Space {
	p := planner.Choose(c.Layout, engine)
	if options.First && p.Reconcile.FirstBatch != "" {
		p.Reconcile.Gather, p.Reconcile.InOrder = p.Reconcile.FirstBatch, ""
		p.Tag.Plain, p.Tag.Windows, p.Steps = "", "", ""
	}
	if options.Split { // each slice has a trial, which must end before its writes
		p.Steps = ""
	}
	return work.NewSpace(c.Layout, p, options, work.Applying)
}

// Plan is the logical plan of a batch, for a dialect or, if that is nil, for any.
func (c commands) Plan(d emit.Dialect) (plan.Plan, error) {
	p, engine := planner.ForAnyEngine(c.Layout), ir.Capabilities{}
	if d != nil {
		engine = d.Capabilities()
		if err := c.CheckEngine(engine); err != nil {
			return plan.Plan{}, err
		}
		p = planner.Choose(c.Layout, engine)
		p.Engine = d.Name()
	}
	lower := func(d emit.Dialect) ir.Program { return c.Script(d.Capabilities(), false, program.Whole) }
	steps := c.Script(engine, false, program.Whole)
	return plan.Bind(p, lower), ir.Verify(steps.Before, steps.Transaction)
}

// Script is a batch that runs by itself, or a section of that. With split, it is a slice of a batch.
func (c commands) Script(engine ir.Capabilities, split bool, section program.Section) ir.Program {
	options := program.Options{FromTable: c.Layout.Flow.Source.ReadsTable(), Split: split}
	return script(c.batchSpace(engine, options), section)
}

// Batch applies the rows of the input table.
func (c commands) Batch(engine ir.Capabilities, options program.Options) (program.Batch, error) {
	b := lowerBatch(c.batchSpace(engine, options))
	var counts []ir.Step
	if b.Deletions != nil {
		counts = []ir.Step{ir.Summary.Step(ir.Totals(b.Deletions, ir.Count()), "count the deletes")}
	}
	return b, ir.Verify(b.Reading(), b.Check, counts, b.Write, b.Release, b.Advance, b.Position)
}

// CheckEngine refuses a flow whose secrets would be in SQL text, that reads another catalog
// on an engine without any, or whose work tables would have more columns than it allows.
func (c commands) CheckEngine(engine ir.Capabilities) error {
	f := c.Layout.Flow
	if engine.RowsAsText && f.HasSecrets() && (f.Source.Table.Name == "" || f.Source.Elsewhere()) {
		return program.ErrSecretAsText
	}
	if table := f.Source.Table; table.Catalog != "" && !engine.Catalogs && !f.Source.Elsewhere() {
		return diag.Spec.Errorf("source.table, %s, names a catalog, and this engine has none", table).
			WithHint("write table or schema.table")
	}
	w := c.batchSpace(engine, program.Options{})
	needed := len(w.Tagged.Columns)
	if w.Losers != nil {
		needed = max(needed, len(w.Losers.Columns))
	}
	if engine.MostColumns == 0 || needed <= engine.MostColumns {
		return nil
	}
	return diag.Spec.Errorf("the flow %s needs a work table of %d columns, and this engine allows %d: each of the %d "+
		"columns that ignore_null_updates or an unavailable value can leave as before takes two, or three if a sink "+
		"or an aggregate reads it", w.Target, needed, engine.MostColumns, len(w.Inheriting)).
		WithHint("list under ignore_null_updates only the columns that need it, or store fewer")
}

// Setup checks the flow's tables, and makes those that are missing.
func (c commands) Setup() []ir.Step { return setup.Tables(c.Space(work.Applying)) }

// CheckTables refuses a table that is not the flow's, and a flow that has lost one. It writes nothing.
func (c commands) CheckTables() []ir.Step {
	w := c.Space(work.Applying)
	return append([]ir.Step{setup.CheckOwnership(w)}, setup.CheckIntact(w)...)
}

// CheckOwnership is the part of CheckTables that also holds before a migration has made new tables.
func (c commands) CheckOwnership() []ir.Step {
	return []ir.Step{setup.CheckOwnership(c.Space(work.Applying))}
}

// Emit logs the waiting changes of the named aggregates, as a batch of their own.
func (c commands) Emit(aggregates []string) []ir.Step {
	w := c.Space(work.Applying)
	steps := w.Enter(schema.Emit)
	for _, name := range aggregates {
		steps = append(steps, aggregate.Emit(w, name)...)
	}
	return steps
}

// Seed logs every present row of the table that a sink follows, as a batch for that sink alone.
func (c commands) Seed(sink flow.Sink) []ir.Step {
	o := c.Layout.Output(sink.Of)
	rows := ir.InsertInto(o.Log, o.Table.Rows(),
		ir.Set(schema.Batch, work.Batch), ir.Set(schema.Entering, ir.True), o.Whole().Outputs())
	enter := c.Space(work.Applying).Enter(schema.Seed, ir.Set(schema.LedgerOnlyFor, ir.Str(sink.Name))...)
	return append(enter, ir.Log.Step(rows, "log the present rows of %s for the sink %s", o.Table, sink.Name))
}

// CompareSource checks the current rows against those of scratch tables that hold all of source.table.
func (c commands) CompareSource(scratch *schema.Layout) []ir.Step {
	return read.Compare(c.Space(work.Applying), scratch)
}

// Known gives the rows that the target had after a batch.
func (c commands) Known(q program.Question) ir.Relation {
	return audit.Target(c.Space(work.Asking), q)
}

// Explain lists the events of a key.
func (c commands) Explain(q program.Question) program.Explanation {
	return audit.Explain(c.Space(work.Asking), q)
}
