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
func Undo(w *work.Space, u program.Undo) program.UndoSteps {
	later := ir.Where(w.Meta.Ledger.Rows(), ir.Test(ir.OpGt, schema.LedgerBatch, ir.Int(u.After.Batch)))
	differences := w.Differences("differences", "the rows that leave the target or enter it")
	decide := slices.Concat([]ir.Step{
		ir.Ledger.Step(ir.Refuse(later, nil, "print the SQL again", ir.Str("the flow "+w.Flow.Target.String()+" has had another batch since this SQL was printed")),
			"refuse a flow that has had another batch since"),
	}, w.Enter(schema.Undo, ir.Set(schema.LedgerSource, ir.Str(u.Batches.String()))...), reconcile.Undo(w, u), tag.Steps(w), merge.FindMarkers(w, false), merge.ListChanges(w, differences, ir.Summary, nil))

	var records []ir.Step
	if w.Undo != nil && !w.Flow.Snapshots() {
		records = []ir.Step{merge.DropRevived(w)}
	}
	// An aggregate that is newer than the events that come back has never read them.
	disputed := w.RefuseDisputed(w.Tagged, w.Entering().IsCurrent(), w.AggregateExpressions()...)
	all := slices.Concat(decide, disputed, records, merge.KeepDropped(w), merge.Write(w), undoQuarantine(w, u), emitWaiting(w))
	title := "Undo batch " + u.Batches.String() + " of " + w.Flow.Target.String()
	before := slices.Concat([]ir.Step{setup.ExpectMeaning(w, &w.Flow.Meaning), w.Meta.Upgrade()}, setup.Added(w))
	return program.UndoSteps{Program: w.Program(title, before, all), Preview: w.Program(title, nil, append(slices.Clone(decide), disputed...)), Differences: differences}
}

func undoQuarantine(w *work.Space, u program.Undo) (steps []ir.Step) {
	m := w.Meta
	if u.Released {
		released := u.Batches.Holds(schema.ReleasedBy)
		steps = []ir.Step{
			ir.Ledger.Step(ir.InsertInto(m.Quarantine, ir.Where(m.Released.Rows(), released), m.Quarantine.All().Outputs()), "put the rows that the batches let in back into the quarantine"),
			ir.Ledger.Step(ir.DeleteWhere(m.Released, released), ""),
		}
	}
	if u.Quarantined {
		steps = append(steps, ir.Ledger.Step(ir.DeleteWhere(m.Quarantine, u.Batches.Holds(schema.LedgerBatch)), "remove the rows that the batches set aside"))
	}
	return steps
}
