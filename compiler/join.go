package compiler

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/aggregate"
	"github.com/scd2c/scd2c/compiler/internal/join"
	"github.com/scd2c/scd2c/compiler/internal/maintain"
	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// Refresh brings a joined flow up to date. First is set if it has no batch yet.
func (c commands) Refresh(engine ir.Capabilities, first bool) (program.Refresh, error) {
	w := c.batchSpace(engine, program.Options{})
	j := join.New(w)
	r := program.Refresh{
		Untraced: j.Untraced(), Erasures: j.Erasures(), Expect: j.ExpectInputs(), Acknowledge: j.Acknowledge(),
		Begin: beginRefresh(w), Advance: j.Advance(), All: j.All(), Some: j.Some(false), Again: j.Again(),
		Write: writeRefresh(w, schema.Joined),
		Erase: append(writeRefresh(w, schema.Forget), maintain.FollowErasure(w)...),
	}
	r.Look, r.Inputs = j.Look()
	r.Index = indexIDs(w)
	if first && w.Plan.Join.FirstBatch != "" {
		r.All, r.Write, r.Erase = j.Build(), finishBuild(w), append(finishBuild(w), maintain.FollowErasure(w)...)
	}
	all := slices.Concat(r.Look, r.Begin, r.All, r.Some, r.Again, r.Expect, r.Advance, r.Write, r.Erase, r.Acknowledge)
	r.Work = w.CreateTables(all)
	return r, ir.Verify(all)
}

// beginRefresh starts the count of rows at 0, by reading none of each input. So an input's migration waits for the
// transaction, as it must: a table that was written anew meanwhile would look empty to PostgreSQL's snapshot.
func beginRefresh(w *work.Space) []ir.Step {
	var none ir.Union
	for _, target := range w.Flow.Reads() {
		rows := ir.Where(schema.Foreign(target).Rows(), ir.False)
		none.Inputs = append(none.Inputs, ir.SelectFrom(rows, ir.Set(schema.Batch, ir.Int(0))))
	}
	hold := ir.AssignTotal(join.Computed, ir.With("held", none), ir.Count())
	steps := []ir.Step{ir.Trace.Step(hold, "keep the inputs from being altered until the commit"), w.Number()}
	return append(steps, w.TakeTime()...)
}

func writeRefresh(w *work.Space, kind schema.Kind) []ir.Step {
	counts := merge.Versions(w)
	counts.Columns = append(counts.Columns, ir.Set(schema.CountEvents, join.Computed)...)
	disputed := w.RefuseDisputed(w.Tagged, w.Entering().IsCurrent(), w.AggregateExpressions()...)
	return slices.Concat(disputed, merge.Store(w), []ir.Step{w.EnterCounted(kind, counts)}, merge.Fold(w))
}

// finishBuild follows a first batch that went straight to the target. Only an input's later batch has tagged rows.
func finishBuild(w *work.Space) []ir.Step {
	closed := ir.CountIf(ir.Not(w.IsCurrent()))
	counts := work.Counts{Name: "versions", Rows: w.Target.Rows(), Columns: slices.Concat(
		ir.Set(schema.CountEvents, ir.Count()), ir.Set(schema.CountOpened, ir.Count()),
		ir.Set(schema.CountClosed, closed))}
	steps := append(merge.Steps(w), w.EnterCounted(schema.Joined, counts))
	for _, a := range w.Aggregates {
		disputed := w.RefuseDisputed(w.Target, w.IsCurrent(), w.AggregateExpressions(a.Name)...)
		steps = slices.Concat(steps, disputed, aggregate.Rebuild(w, a.Name))
	}
	return steps
}

func indexIDs(w *work.Space) []ir.Step {
	if !w.Stored.ID.Exists() || w.Scratch {
		return nil
	}
	return []ir.Step{ir.Prepare.Step(ir.AddIndex{Table: w.Target, Index: w.IDIndex()}, "an index on the surrogate key")}
}

// Subscribe makes what a joined flow needs of its inputs.
func (c commands) Subscribe() []ir.Step { return join.New(c.Space(work.Applying)).Subscribe() }

// Look sets the variables that tell how far a joined flow is behind each input.
func (c commands) Look() ([]ir.Step, []program.JoinInput) {
	return join.New(c.Space(work.Applying)).Look()
}

// ExplainJoined ends with the query for the versions behind one key's rows.
func (c commands) ExplainJoined(key ir.Tuple) ir.Program {
	w := c.Space(work.Applying)
	return w.Program("Explain a key of "+w.Flow.Target.String(), nil, join.New(w).Explain(key))
}

// joinScript is a refresh that runs by itself. Before has the steps that make or check the flow's own tables.
func joinScript(w *work.Space, p ir.Program, section program.Section) ir.Program {
	j := join.New(w)
	p.Before = slices.Concat(j.ExpectInputs(), p.Before)
	if section != program.EachBatch {
		p.Before = append(p.Before, j.Subscribe()...)
	}
	if section == program.Setup {
		return p
	}
	look, _ := j.Look()
	p.Notes = []string{"Each run of this script brings the flow up to date with its inputs, as one batch."}
	p.Transaction = slices.Concat(beginRefresh(w), look, j.Decide(), j.Some(true), []ir.Step{j.RefuseMoved()},
		j.Advance(), writeRefresh(w, schema.Joined))
	sources := ir.Assign(program.Source, ir.Str(program.JoinSource(w.Flow.Reads())))
	p.Before = slices.Concat(p.Before, w.CreateTables(p.Transaction), []ir.Step{ir.Prepare.Step(sources, "")})
	p.ByAddress, p.After = w.Plan.Locate == plan.ByAddress, append(j.Acknowledge(), indexIDs(w)...)
	return p
}
