package reconcile

import (
	"math"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Undo gathers the events that are left to the keys which some batches touched. Those that must go are among Losers.
func Undo(w *work.Space, u program.Undo) []ir.Step {
	if w.Flow.Snapshots() {
		return undoSnapshots(w, u.Versions)
	}
	touched := touchedKeys(w)
	brought := keysIn(w, []*ir.Table{w.Target, w.Aux}, u.Batches.Holds(schema.Batch))
	steps := []ir.Step{insert(touched, brought, "find the keys that have a stored event from those batches")}
	if u.Truncates {
		every := keysIn(w, []*ir.Table{w.Target, w.Aux, w.Undo}, ir.True)
		steps = []ir.Step{
			step(ir.DeleteWhere(w.Truncates, ir.True), "keep the truncates that another batch brought"),
			insert(w.Truncates, truncatesKnown(w, u.After), ""),
			insert(touched, every, "take every key, since a truncate touches all"),
		}
	}
	return slices.Concat(steps, gatherWhole(w, touched), gatherDropped(w, u.After), dropUndone(w, u.After),
		settleTies(w), refuseConflicts(w), Inherit(w))
}

// isEvent holds for the undo records that are whole events.
var isEvent = schema.UndoArrival.Ge(ir.Int(0))

// revivedEvent is such a record, read as u.
func revivedEvent(w *work.Space) []ir.Output {
	event := storedEvent(w, "u", ir.Str(work.Revived), w.Stored.Deleted.In("u"))
	return append(replacing(event, w.Event.Place, schema.UndoArrival.In("u")), w.Values.In("u").Outputs()...)
}

// storedEventKey tells apart the events that were ever stored.
func storedEventKey(w *work.Space) ir.Tuple { return append(keyAndSequence(w), w.Event.Arrival) }

// gatherDropped adds the recorded events of the keys in reach, and gives each event that was repeated its RepeatedBy.
func gatherDropped(w *work.Space, k program.Knowledge) []ir.Step {
	if w.Undo == nil {
		return nil
	}
	e, key := w.Event, storedEventKey(w)
	records := ir.InnerJoin(w.Reach.As("r"), w.Undo.As("u"), w.Keys.Match("u", "r"))
	dropped := ir.SelectFrom(ir.Where(records, isEvent.In("u")), revivedEvent(w))
	repeated := keyTable(w, "repeated", "the events that another batch brought too", key, ir.Required(e.RepeatedBy))
	wasStored := e.Place.In(ir.Written).Eq(schema.WasStored)
	return []ir.Step{
		insert(w.Events, dropped, "gather their events that had been dropped"),
		insert(repeated, repeatsThatCount(w, records, ir.True, k),
			"find the events that a batch which stays has repeated"),
		step(updateMatching(w.Events, repeated, key, wasStored, ir.Tuple{e.RepeatedBy}.In(ir.Given).Outputs()), ""),
	}
}

// repeatsThatCount takes undo records, read as u. It gives each event that was repeated the batch that stands for
// those repeats: the first that counts, or the last where that wins ties.
func repeatsThatCount(w *work.Space, records ir.Relation, wanted ir.Expr, k program.Knowledge) ir.Relation {
	first, until, known := schema.Batch.In("u"), schema.UndoUntil.In("u"), ir.Int(k.Batch)
	last := ir.If(until.Gt(known), known, until)
	end, pick, beyond := first, ir.Min, func(s program.Span) int64 { return s.Last + 1 }
	if lastWins(w) {
		end, pick, beyond = last, ir.Max, func(s program.Span) int64 { return s.First - 1 }
	}
	batch := end
	for _, span := range slices.Backward(k.Undone) {
		batch = ir.If(span.Holds(end), ir.Int(beyond(span)), batch)
	}
	isRepeat := schema.UndoArrival.In("u").Eq(schema.IsRepeat)
	event := slices.Concat(w.Keys, w.Stored.Seq, ir.Tuple{schema.UndoRepeats}).In("u")
	return ir.GroupBy(ir.Where(records, isRepeat, wanted, ir.Test(ir.OpBetween, batch, first, last)), event,
		event.As(storedEventKey(w)), ir.Set(w.Event.RepeatedBy, pick(batch)))
}

// dropUndone takes out the events of undone batches. One that another batch brought too comes back as that batch's.
func dropUndone(w *work.Space, k program.Knowledge) []ir.Step {
	e := w.Event
	rows := ir.Where(w.Events.Rows(), k.Undone.Holds(e.Arrival))
	steps := drop(w, rows, w.Events.All(), undone, "take out the events of undone batches")
	if w.Undo == nil {
		return steps
	}
	belowItsOwn := ir.Int(math.MaxInt64 - 1) // that batch's own record of the event, if it has one, comes first
	back := ir.SelectFrom(ir.Where(w.Losers.Rows(), e.RepeatedBy.NotNull()),
		slices.Concat(w.Keys, e.Seq, ir.Present(e.Deleted, e.Time), w.Flags).Outputs(),
		w.Fields.Map(schema.Field.Given).As(w.Values), ir.Set(e.Origin, ir.Str(work.Revived)),
		ir.Set(e.Arrival, e.RepeatedBy), ir.Set(e.Place, belowItsOwn))
	return append(steps, insert(w.Events, back, "bring back those that were repeated, as the other batch's"))
}
