package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// firstBatch lowers plan.NoGather. The input goes straight to tag, whose sort also shows the ties.
// Only the keys that have one come back to Events, and go the usual way from there.
func firstBatch(w *work.Space) []ir.Step {
	isUpsert := ir.Not(isDelete(w))
	event := w.NewEvent(w.Keys, inputSequence(w), w.In.Arrival, isDelete(w), inputTime(w))
	values := inputValues(w, w.Fields).Map(func(value ir.Expr) ir.Expr { return ir.When(isUpsert, value) })
	rows := ir.Where(w.In.Table.Rows(), usable(w))
	events := ir.SelectFrom(rows, w.Events.Filled(append(event, values.As(w.Values)...)))

	tied := keyTable(w, "tied_keys", "the keys that have a tie", w.Keys)
	keys := ir.DistinctFrom(ir.Where(w.Tagged.Rows(), w.Event.Tied), w.Keys.Outputs())
	theirs := ir.InnerJoin(tied.As("k"), w.Tagged.As("e"), w.Keys.Match("e", "k"))
	return slices.Concat([]ir.Step{
		tag.Place(w, ir.With("new_events", events)),
		insert(tied, keys, "find the keys that have a tie"),
		step(ir.InsertInto(w.Events, theirs, w.Events.All().In("e").Outputs()), "take their events back"),
		step(deleteMatching(w.Tagged, tied, w.Keys), ""),
	}, settleTies(w))
}
