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
	if w.Plan.Reconcile.Input == plan.ChangeFeed {
		return slices.Concat(
			checkDoubts(w), checkRows(w),
			admitFeed(w), dropForgottenEvents(w), dropCompactedEvents(w), admitTruncates(w),
			gather(w), dropStandIns(w),
			settleTies(w), refuseDoubts(w), refuseConflicts(w), refuseRestarts(w),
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
