package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/plan"
)

// Batch returns the steps that can refuse a batch, and those that complete its events afterwards.
func Batch(w *work.Space) (check, complete []ir.Step) {
	if w.Plan.Reconcile.Input == plan.ChangeFeed {
		return slices.Concat(
			checkDoubts(w), checkRows(w),
			admitFeed(w), dropForgottenEvents(w), dropCompactedEvents(w), admitTruncates(w),
			gather(w), dropStandIns(w),
			settleTies(w), refuseMissingKeys(w), refuseUnordered(w), refuseOvertaken(w),
			refuseConflicts(w), refuseRestarts(w),
		), Inherit(w)
	}
	snapshots := newSnapshotBatch(w)
	return slices.Concat(
		checkDoubts(w), checkSnapshots(w),
		snapshots.admit(), dropForgottenEvents(w), dropCompactedEvents(w),
		gather(w),
		snapshots.settle(), settleTies(w), dropRepeatedStates(w),
	), append(storeAbsences(w), Inherit(w)...)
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
	find := insert(touched, keys, "find the keys that an incremental snapshot has read")
	return slices.Concat([]ir.Step{find}, gatherWhole(w, touched), settleTies(w), Inherit(w))
}
