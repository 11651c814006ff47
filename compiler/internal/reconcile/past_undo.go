package reconcile

import (
	"math"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Undo gathers the events that are left to the keys which some batches touched. Those that must go are among the Losers.
func Undo(w *work.Space, u program.Undo) []ir.Step {
	if w.Flow.Snapshots() {
		return undoSnapshots(w, u.Versions)
	}
	touched, steps := touchedKeys(w), undoTruncates(w, u)
	sources, brought, purpose := []*ir.Table{w.Target, w.Aux}, u.Batches.Holds(schema.Batch), "find the keys that have a stored event from those batches"
	if u.Truncates {
		sources, brought, purpose = append(sources, w.Undo), ir.True, "take every key, since a truncate touches all"
	}
	steps = append(steps, ir.Reconcile.Step(ir.Insert{Into: touched, Rows: keysIn(w, sources, brought)}, "%s", purpose))
	steps = slices.Concat(steps, gatherWhole(w, touched), gatherDropped(w, u.After), dropUndone(w, u.After), settleTies(w))
	steps = append(steps, refuseConflicts(w)...)
	return append(steps, Inherit(w)...)
}

func touchedKeys(w *work.Space) *ir.Table {
	return schema.WorkTable("touched", "the keys whose rows can change", w.Keys.Names(), w.Indexed(w.Keys))
}

// keysIn lists the keys of the rows of some tables for which a condition holds.
func keysIn(w *work.Space, tables []*ir.Table, condition ir.Expr) ir.Relation {
	var all ir.Union
	for _, t := range tables {
		all.Inputs = append(all.Inputs, ir.SelectFrom(ir.Where(t.Rows(), condition), w.Keys.Outputs()))
	}
	return ir.DistinctFrom(ir.Named{Name: "their_keys", Input: all}, w.Keys.Outputs())
}

func undoTruncates(w *work.Space, u program.Undo) []ir.Step {
	if !u.Truncates {
		return nil
	}
	return []ir.Step{
		ir.Reconcile.Step(ir.DeleteWhere(w.Truncates, ir.True), "keep the truncates that another batch brought"),
		ir.Reconcile.Step(ir.Insert{Into: w.Truncates, Rows: distinctTruncates(ir.Where(w.Origins.Rows(), u.After.Counts(schema.Batch)), w.Stored.Seq, w.Stored.Time)}, ""),
	}
}

// gatherWhole gathers all that is stored of some keys, as far back as a compaction allows.
func gatherWhole(w *work.Space, keys *ir.Table) []ir.Step {
	e := w.Event
	if len(w.Flow.Horizon) == 0 || !w.History() {
		whole := ir.InsertInto(w.Reach, keys.Rows(), w.Keys.Outputs(), ir.Set(e.AnchorOpen, ir.False))
		return append([]ir.Step{ir.Reconcile.Step(whole, "take them from their first event")}, GatherStored(w)...)
	}
	sequences := schema.WorkTable("sequences", "where the stored events of those keys are", ir.Names(w.Keys, e.Seq), w.Indexed(w.Keys, e.Seq), ir.Required(e.Origin))
	list := func(t *ir.Table, origin string, isEvent ir.Expr) ir.Insert {
		return ir.InsertInto(sequences, ir.Where(ir.Join{Left: keys.As("k"), Right: t.As("t"), On: w.Keys.Match("t", "k")}, isEvent.In("t")),
			w.Keys.In("t").Outputs(), w.Stored.Seq.In("t").As(e.Seq), ir.Set(e.Origin, ir.Str(origin)))
	}
	return append([]ir.Step{
		ir.Reconcile.Step(list(w.Target, work.Target, w.IsVersion()), "list their stored events"),
		ir.Reconcile.Step(list(w.Aux, work.Aux, ir.True), ""),
		reachSettled(w, sequences.Rows()),
	}, GatherStored(w)...)
}

// isEvent holds for the undo records that are whole events.
var isEvent = ir.Test(ir.OpGe, schema.UndoArrival, ir.Int(0))

// gatherDropped adds the recorded events of the keys in reach, and gives each event that was repeated its RepeatedBy.
func gatherDropped(w *work.Space, k program.Knowledge) []ir.Step {
	if w.Undo == nil {
		return nil
	}
	e := w.Event
	records := ir.Join{Left: w.Reach.As("r"), Right: w.Undo.As("u"), On: w.Keys.Match("u", "r")}
	event := slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Arrival})
	repeated := schema.WorkTable("repeated", "the events that another batch brought too", event.Names(), w.Indexed(w.Keys, e.Seq), ir.Required(e.Arrival, e.RepeatedBy))
	dropped := slices.DeleteFunc(storedEvent(w, "u", ir.Str(work.Revived), w.Stored.Deleted.In("u")), func(o ir.Output) bool { return o.Name == e.Place.Name })
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(records, isEvent.In("u")), dropped, ir.Set(e.Place, schema.UndoArrival.In("u")), w.Values.In("u").Outputs()),
			"gather their events that had been dropped"),
		ir.Reconcile.Step(ir.Insert{Into: repeated, Rows: repeatsThatCount(w, records, ir.True, k)}, "find the events that a batch which stays has repeated"),
		ir.Reconcile.Step(ir.Update{Table: w.Events, From: repeated.As(ir.Given), Set: ir.Set(e.RepeatedBy, e.RepeatedBy.In(ir.Given)),
			Where: ir.And(event.Match(ir.Written, ir.Given), e.Place.In(ir.Written).Eq(schema.WasStored))}, ""),
	}
}

// repeatsThatCount gives each event that undo records, read as u, say was repeated the batch that stands for those repeats: the first, or the last where that wins ties.
func repeatsThatCount(w *work.Space, records ir.Relation, wanted ir.Expr, k program.Knowledge) ir.Relation {
	e, known := w.Event, ir.Int(k.Batch)
	first, until := schema.Batch.In("u"), schema.UndoUntil.In("u")
	last := ir.If(ir.Test(ir.OpGt, until, known), known, until)
	end, pick := first, ir.Min
	if lastWins(w) {
		end, pick = last, ir.Max
	}
	turn := end
	for _, span := range slices.Backward(k.Undone) {
		past := span.Last + 1
		if lastWins(w) {
			past = span.First - 1
		}
		turn = ir.If(span.Holds(end), ir.Int(past), turn)
	}
	event := slices.Concat(w.Keys, w.Stored.Seq, ir.Tuple{schema.UndoRepeats}).In("u")
	return ir.Aggregate{Input: ir.Where(records, schema.UndoArrival.In("u").Eq(schema.IsRepeat), wanted, ir.Test(ir.OpBetween, turn, first, last)), Groups: event,
		Outputs: append(event.As(slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Arrival})), ir.Set(e.RepeatedBy, pick(turn))...)}
}

// dropUndone takes out the events of undone batches. One that another batch brought too comes back as that batch's.
func dropUndone(w *work.Space, k program.Knowledge) []ir.Step {
	e := w.Event
	steps := []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(w.Losers, ir.Where(w.Events.Rows(), k.Undone.Holds(e.Arrival)), w.Events.All().Outputs(), ir.Set(e.Fate, ir.Str(undone))),
			"take out the events of undone batches"),
		dropLosers(w),
	}
	if w.Undo == nil {
		return steps
	}
	belowItsOwn := ir.Int(math.MaxInt64 - 1) // that batch's own record of the event, if it has one, comes first
	return append(steps, ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(w.Losers.Rows(), e.RepeatedBy.NotNull()),
		slices.Concat(w.Keys, e.Seq, ir.Present(e.Deleted, e.Time), w.Flags).Outputs(), w.Fields.Map(schema.Field.Given).As(w.Values),
		ir.Set(e.Origin, ir.Str(work.Revived)), ir.Set(e.Arrival, e.RepeatedBy), ir.Set(e.Place, belowItsOwn)), "bring back those that were repeated, as the other batch's"))
}
