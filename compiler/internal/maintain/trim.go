package maintain

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Trim drops what only an undo of the batches up to expired could need. The records of those after needed stay.
// If the flow keeps no records, it drops their tables.
func Trim(w *work.Space, expired, needed int64, released bool) ir.Program {
	title := "Trim the undo records of " + w.Flow.Target.String()
	if w.Undo == nil {
		p := w.Program(title, nil, dropSuperseded(w, needed))
		p.After = setup.Undo(w)
		return p
	}
	steps := append(limitUndo(w, schema.Expired, ir.Int(expired), ir.Int(needed)), dropSuperseded(w, needed)...)
	if released {
		steps = append(steps, ir.MergeAux.Step(ir.DeleteWhere(w.Meta.Released, ir.Test(ir.OpLe, schema.ReleasedBy, ir.Int(expired))), "and the rows that they let in from the quarantine"))
	}
	return w.Program(title, nil, steps)
}

// limitUndo ends the undoing of the batches up to last, and drops the records made up to unneeded.
func limitUndo(w *work.Space, reason schema.Limit, last, unneeded ir.Expr) []ir.Step {
	if w.Undo == nil {
		return nil
	}
	why := ir.Str(string(reason))
	return []ir.Step{
		ir.Ledger.Step(ir.DeleteWhere(w.Meta.Limits, schema.LimitReason.Eq(why)), "note that the earlier batches can no longer be undone"),
		ir.Ledger.Step(ir.InsertInto(w.Meta.Limits, nil, ir.Set(schema.LimitReason, why), ir.Set(schema.LedgerBatch, last)), ""),
		ir.MergeAux.Step(ir.DeleteWhere(w.Undo, ir.Test(ir.OpLe, schema.UndoUntil, unneeded)), "drop their undo records"),
	}
}

// dropSuperseded is for scd 1 from snapshots. It keeps earlier events in aux, where a late snapshot finds them, until a later one can no longer be undone.
func dropSuperseded(w *work.Space, permanent int64) []ir.Step {
	if !w.Flow.Snapshots() || !w.NeedsOnlyLatest() {
		return nil
	}
	s := w.Stored
	place := slices.Concat(w.Keys, s.Seq)
	from := func(t *ir.Table) ir.Relation {
		return ir.SelectFrom(ir.Where(t.Rows(), ir.Test(ir.OpLe, schema.Batch, ir.Int(permanent))), place.Outputs())
	}
	events := ir.Named{Name: "permanent_events", Input: ir.Union{Inputs: []ir.Relation{from(w.Target), from(w.Aux)}}}
	latest := schema.WorkTable("permanent", "each key's latest event that cannot be undone", w.Keys.Names(), w.Indexed(place))
	return []ir.Step{
		ir.Reconcile.Step(ir.Insert{Into: latest, Rows: w.Extreme(ir.OpMax, events, w.Keys, s.Seq, s.Seq)}, "find each key's latest event that cannot be undone"),
		ir.MergeAux.Step(ir.Delete{From: w.Aux, Using: latest, Where: ir.And(w.Keys.Match(ir.Written, ir.Given), s.Seq.In(ir.Written).Order(ir.OpLt, s.Seq.In(ir.Given)))}, "drop the events before it"),
	}
}
