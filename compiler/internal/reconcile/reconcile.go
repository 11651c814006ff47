package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/plan"
)

// Steps is the phase of one batch.
type Steps struct {
	Check    []ir.Step // refuse or set aside bad rows
	Gather   []ir.Step // leave one event for each key and sequence; under snapshots these too can refuse the batch
	Refuse   []ir.Step // refuse it for what those events, or the losers, show
	Complete []ir.Step // complete the events
}

// Batch lowers the phase.
func Batch(w *work.Space) Steps {
	s := Steps{Check: checkDoubts(w)}
	if w.Plan.Reconcile.Input != plan.ChangeFeed {
		snapshots := newSnapshotBatch(w)
		s.Check = append(s.Check, checkSnapshots(w)...)
		s.Gather = slices.Concat(snapshots.admit(), dropForgottenEvents(w), dropCompactedEvents(w), gather(w),
			snapshots.settle(), settleTies(w), dropRepeatedStates(w))
		s.Complete = append(storeAbsences(w), Inherit(w)...)
		return s
	}
	s.Check = append(s.Check, checkRows(w)...)
	if w.IsFirstBatch() {
		s.Gather = firstBatch(w)
	} else {
		s.Gather = slices.Concat(admitFeed(w), dropForgottenEvents(w), dropCompactedEvents(w), admitTruncates(w),
			gather(w), dropStandIns(w), fillUnchanged(w), settleTies(w))
	}
	s.Refuse = slices.Concat(refuseMissingKeys(w), refuseUnordered(w), refuseOvertaken(w),
		refuseConflicts(w), refuseRestarts(w))
	s.Complete = append(Inherit(w), refuseUnknownValues(w)...)
	return s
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
