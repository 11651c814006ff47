package maintain

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Compact drops the aux rows that no event from the flow's Horizon on can need.
// Spent lists them, once the program has run.
func (c Commands) Compact(stored *flow.Meaning) (p ir.Program, spent *ir.Table) {
	w := c.Space(work.Applying)
	e := w.Event
	place := slices.Concat(w.Keys, e.Seq)
	spent = schema.WorkTable("spent", "the aux rows that are no longer needed", place.Names(), w.Indexed(place))
	horizon := w.Meta.SetMeaning(&w.Flow.Meaning)
	steps := []ir.Step{ir.Ledger.Step(horizon, "note that older events are turned away from now on")}
	if w.History() {
		steps = append(steps, reconcile.ReachAll(w))
	} else {
		keys := ir.DistinctFrom(w.Aux.Rows(), w.Keys.Outputs(), ir.Set(e.AnchorOpen, ir.False))
		reach := ir.Insert{Into: w.Reach, Rows: keys}
		steps = append(steps, ir.Reconcile.Step(reach, "take every key that has aux rows"))
	}
	take := ir.InsertInto(spent, superfluous(w), place.Outputs())
	steps = append(steps, reconcile.GatherStored(w)...)
	steps = append(steps, ir.Reconcile.Step(take, "take the old aux rows that add nothing to their neighbours"))
	if w.Truncates != nil {
		spare := ir.Delete{From: spent, Using: w.Truncates, Where: e.Seq.In(ir.Written).Eq(w.Stored.Seq.In(ir.Given))}
		steps = append(steps, ir.Reconcile.Step(spare,
			"but not one that has a truncate's sequence, since it keeps that truncate from deleting its key"))
	}
	if w.History() {
		seq := w.Stored.Seq.In("a")
		reached := ir.InnerJoin(w.Reach.As("r"), w.Aux.As("a"), w.Keys.Match("a", "r"))
		settled := ir.Where(reached, seq.Compare(ir.OpLt, e.Anchor.In("r")))
		take := ir.InsertInto(spent, settled, w.Keys.In("a").Outputs(), seq.As(e.Seq))
		steps = append(steps, ir.Reconcile.Step(take, "take the aux rows before each key's anchor"))
	}
	isSpent := ir.And(w.Keys.Match(ir.Written, ir.Given), w.Stored.Seq.In(ir.Written).Eq(e.Seq.In(ir.Given)))
	steps = append(steps, ir.MergeAux.Step(ir.Delete{From: w.Aux, Using: spent, Where: isSpent}, "drop them"))
	if w.Undo != nil {
		last := ir.AssignTotal(work.Batch, w.Meta.Ledger.Rows(), ir.Max(schema.LedgerBatch))
		steps = append(steps, ir.Ledger.Step(last, "take the last batch number"))
	}
	steps = append(steps, limitUndo(w, schema.Compacted, work.Batch, work.Batch)...)
	title := "Compact " + w.Flow.Target.String() + " before " + strings.Join(w.Flow.Horizon, ", ")
	return w.Program(title, append([]ir.Step{setup.ExpectMeaning(w, stored)}, setup.Undo(w)...), steps), spent
}

// superfluous gives the gathered aux rows without which every later event still gives the same history.
func superfluous(w *work.Space) ir.Relation {
	e := w.Event
	around := w.Neighbours()
	ahead, behind := around.Ahead, around.Behind

	// The next event must take over all that this one hands on.
	passedOn := []ir.Expr{w.BeforeHorizon(e.Seq.Map(ahead))}
	if w.Clocked() {
		passedOn = append(passedOn, around.TimeIsSpare())
	}
	for _, flag := range w.Flags {
		passedOn = append(passedOn, ir.Or(flag, ir.Not(ahead(flag))))
	}
	var drop ir.Expr
	switch {
	case w.Prunes():
		drop = w.BeforeHorizon(e.Seq)
	case !w.History():
		drop = ir.And(passedOn...)
	default:
		// A run's first event gives its start, and the first delete after it its end.
		inside := ir.And(ir.Not(e.Deleted), behind(ir.And(w.From(work.Aux), ir.Not(e.Deleted))), ir.And(passedOn...))
		if w.FiltersLate() { // an upsert in aux may be one that the filter took out
			inside = ir.False
		}
		again := ir.And(e.Deleted, behind(e.Deleted).Else(ir.True), w.BeforeHorizon(e.Seq))
		if w.Clocked() {
			again = ir.And(again, passedOn[0], passedOn[1])
		}
		if w.Absences != nil { // an absence may lie between the two
			again = ir.False
		}
		drop = ir.Or(inside, again)
	}
	own := slices.Concat(w.Keys, e.Seq, ir.Present(e.Origin, e.Deleted, e.Time), w.Flags)
	return ir.Where(around.Rows("marked", own), w.From(work.Aux), drop)
}
