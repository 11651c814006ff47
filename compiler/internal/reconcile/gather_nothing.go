package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// firstBatch lowers plan.Nothing. It settles the ties within the input, and gives the events that are left, without
// a copy of them: Events gets only those of the keys that have a tie.
func firstBatch(w *work.Space) (steps []ir.Step, settled ir.Relation) {
	e, isUpsert := w.Event, ir.Not(isDelete(w))
	event := w.NewEvent(w.Keys, inputSequence(w), w.In.Arrival, isDelete(w), inputTime(w))
	values := inputValues(w, w.Fields).Map(func(value ir.Expr) ir.Expr { return ir.When(isUpsert, value) })
	rows := ir.Where(w.In.Table.Rows(), usable(w))
	all := ir.With("new_events", ir.SelectFrom(rows, w.Events.Filled(append(event, values.As(w.Values)...))))
	places := ir.With("new_events", ir.SelectFrom(rows, event[:len(w.Keys)+len(e.Seq)]))

	// Whether a tie of SCD type 1 matters depends on the key's other events.
	keys := ir.With("tied_keys", ir.DistinctFrom(w.Ties.Rows(), w.Keys.Outputs()))
	columns := w.Events.All().In("e").Outputs()
	tied := ir.SelectFrom(ir.InnerJoin(keys.As("k"), all.As("e"), w.Keys.Match("e", "k")), columns)
	steps = []ir.Step{findTies(w, places), insert(w.Events, tied, "take the events of their keys")}

	lost := ir.LeftJoin(all.As("e"), w.Losers.As("l"), w.Identity().Match("l", "e"))
	left := ir.SelectFrom(ir.Where(lost, e.Arrival.In("l").IsNull()), columns)
	return slices.Concat(steps, listLosers(w), []ir.Step{dropLosers(w)}), ir.With("events", left)
}
