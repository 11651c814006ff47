// Package reconcile lowers the reconcile phase. It checks the rows of the input table and turns them into
// events, gathers the stored events that they can affect, and leaves one event for each key and sequence.
//
// A key's events are gathered from its anchor: the latest target row that comes
// before all its new events. The anchor stands for everything before it, since it
// holds its run's start, its inherited values and its clock. A flow that needs neither of the last two reads less: see gather_around.go.
package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/plan"
)

// Batch returns the steps that can refuse a batch, and those that complete its events afterwards.
func Batch(w *work.Space) (check, complete []ir.Step) {
	switch w.Plan.Reconcile.Input {
	case plan.Snapshots:
		check = slices.Concat(settleDoubts(w), markDifferingRows(w), validate(w), admitSnapshot(w), turnAway(w), gather(w), restoreNext(w), settleTies(w), dropHeld(w), dropRepeatedStates(w))
		return check, append(Inherit(w), recordOrigin(w)...)
	case plan.SnapshotSets:
		return slices.Concat(settleDoubts(w), markDifferingRows(w), validate(w), admitParts(w)), append(storeAbsences(w), Inherit(w)...)
	}
	check = slices.Concat(settleDoubts(w), validate(w), admitFeed(w), turnAway(w))
	hint := "add a column that orders them to sequence_by, or set on_tie: last to let the later arrival win; if an earlier batch was wrong, scd2c undo takes it back"
	return slices.Concat(check, admitTruncates(w), gather(w), dropStandIns(w), settleTies(w), refuseDoubts(w), refuseConflicts(w, hint), refuseRestarts(w)), Inherit(w)
}

// All gathers every stored event, as verify and migrate need.
func All(w *work.Space) []ir.Step {
	return slices.Concat([]ir.Step{ReachAll(w)}, GatherStored(w), settleTies(w), Inherit(w))
}

// Correctable gathers the stored events that an earlier format may have made another history of.
func Correctable(w *work.Space) []ir.Step {
	if !w.HasRereads() || w.Flow.ComputesLate() {
		return All(w)
	}
	touched := touchedKeys(w)
	keys := keysIn(w, []*ir.Table{w.Target, w.Aux}, w.IsReread(w.Stored.Seq))
	find := ir.Reconcile.Step(ir.Insert{Into: touched, Rows: keys}, "find the keys that an incremental snapshot has read")
	return slices.Concat([]ir.Step{find}, gatherWhole(w, touched), settleTies(w), Inherit(w))
}

// settleTies leaves one event for each key and sequence, the deletes that truncates imply included.
func settleTies(w *work.Space) []ir.Step {
	if w.Truncates != nil {
		return append(gatherTruncates(w), findLosers(w)...)
	}
	return findLosers(w)
}
