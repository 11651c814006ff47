package maintain

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Undo takes batches back, as a batch of its own.
// Without the layout's tables of undo records, it is for a flow that has none yet.
func (c Commands) Undo(u program.Undo) program.UndoSteps {
	w := c.Space(work.Undoing)
	later := ir.Where(w.Meta.Ledger.Rows(), schema.LedgerBatch.Gt(ir.Int(u.After.Batch)))
	stale := ir.Refuse(later, nil, "print the SQL again",
		ir.Str("the flow "+w.Flow.Target.String()+" has had another batch since this SQL was printed"))
	differences := w.Differences("differences", "the rows that leave the target or enter it")
	// An aggregate that is newer than the events that come back has never read them.
	disputed := w.RefuseDisputed(w.Tagged, w.Entering().IsCurrent(), w.AggregateExpressions()...)
	decide := slices.Concat([]ir.Step{ir.Ledger.Step(stale, "refuse a flow that has had another batch since")},
		w.Enter(schema.Undo, ir.Set(schema.LedgerSource, ir.Str(u.Batches.String()))...), reconcile.Undo(w, u),
		tag.Steps(w), merge.FindMarkers(w, false), merge.ListChanges(w, differences, ir.Summary, nil), disputed)

	var records []ir.Step
	if w.Undo != nil && !w.Flow.Snapshots() {
		records = []ir.Step{merge.DropRevived(w)}
	}
	all := slices.Concat(decide, records, merge.KeepDropped(w), merge.Write(w), undoQuarantine(w, u), emitWaiting(w))
	title := "Undo batch " + u.Batches.String() + " of " + w.Flow.Target.String()
	before := slices.Concat([]ir.Step{setup.ExpectMeaning(w, &w.Flow.Meaning), w.Meta.Upgrade()}, setup.Added(w))
	return program.UndoSteps{
		Program: w.Program(title, before, all), Preview: w.Program(title, nil, decide), Differences: differences,
	}
}

func undoQuarantine(w *work.Space, u program.Undo) (steps []ir.Step) {
	m := w.Meta
	if u.Released {
		released := u.Batches.Holds(schema.ReleasedBy)
		back := ir.InsertInto(m.Quarantine, ir.Where(m.Released.Rows(), released), m.Quarantine.All().Outputs())
		steps = append(steps, ir.Ledger.Step(back, "put the rows that the batches let in back into the quarantine"),
			ir.Ledger.Step(ir.DeleteWhere(m.Released, released), ""))
	}
	if u.Quarantined {
		setAside := ir.DeleteWhere(m.Quarantine, u.Batches.Holds(schema.LedgerBatch))
		steps = append(steps, ir.Ledger.Step(setAside, "remove the rows that the batches set aside"))
	}
	return steps
}

// Trim drops what only an undo of the batches up to expired could need. The records of those after needed stay.
// If the flow keeps no records, it drops their tables.
func (c Commands) Trim(expired, needed int64, released bool) ir.Program {
	w := c.Space(work.Applying)
	steps := append(limitUndo(w, schema.Expired, ir.Int(expired), ir.Int(needed)), dropSuperseded(w, needed)...)
	if released && w.Undo != nil {
		rows := ir.DeleteWhere(w.Meta.Released, schema.ReleasedBy.Le(ir.Int(expired)))
		steps = append(steps, ir.MergeAux.Step(rows, "and the rows that they let in from the quarantine"))
	}
	p := w.Program("Trim the undo records of "+w.Flow.Target.String(), nil, steps)
	if w.Undo == nil {
		p.After = setup.Undo(w)
	}
	return p
}

// limitUndo ends the undoing of the batches up to last, and drops the records made up to unneeded.
func limitUndo(w *work.Space, reason schema.Limit, last, unneeded ir.Expr) []ir.Step {
	if w.Undo == nil {
		return nil
	}
	why := ir.Str(string(reason))
	earlier := ir.DeleteWhere(w.Meta.Limits, schema.LimitReason.Eq(why))
	limit := ir.InsertInto(w.Meta.Limits, nil, ir.Set(schema.LimitReason, why), ir.Set(schema.LedgerBatch, last))
	records := ir.DeleteWhere(w.Undo, schema.UndoUntil.Le(unneeded))
	return []ir.Step{
		ir.Ledger.Step(earlier, "note that the earlier batches can no longer be undone"), ir.Ledger.Step(limit, ""),
		ir.MergeAux.Step(records, "drop their undo records"),
	}
}

// dropSuperseded is for scd 1 from snapshots. It keeps earlier events in aux, where a late snapshot finds them,
// until a later one can no longer be undone.
func dropSuperseded(w *work.Space, permanent int64) []ir.Step {
	if !w.Flow.Snapshots() || !w.NeedsOnlyLatest() {
		return nil
	}
	seq := w.Stored.Seq
	place := slices.Concat(w.Keys, seq)
	from := func(t *ir.Table) ir.Relation {
		return ir.SelectFrom(ir.Where(t.Rows(), schema.Batch.Le(ir.Int(permanent))), place.Outputs())
	}
	events := ir.Named{Name: "permanent_events", Input: ir.Union{Inputs: []ir.Relation{from(w.Target), from(w.Aux)}}}
	const what = "each key's latest event that cannot be undone"
	latest := schema.WorkTable("permanent", what, w.Keys.Names(), w.Indexed(place))
	isBefore := ir.And(w.Keys.Match(ir.Written, ir.Given), seq.In(ir.Written).Order(ir.OpLt, seq.In(ir.Given)))
	return []ir.Step{
		ir.Reconcile.Step(ir.Insert{Into: latest, Rows: w.Extreme(ir.OpMax, events, w.Keys, seq, seq)}, "find "+what),
		ir.MergeAux.Step(ir.Delete{From: w.Aux, Using: latest, Where: isBefore}, "drop the events before it"),
	}
}
