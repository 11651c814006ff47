package merge

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// KeepDropped records, for undo, the events that reach neither the target nor aux, and those that leave them.
func KeepDropped(w *work.Space) []ir.Step {
	if w.Undo == nil {
		return nil
	}
	e, isNew := w.Event, w.From(work.New)
	lost, arrival := w.From(work.Target, work.Aux), schema.WasStored
	if w.Prunes() {
		lost = ir.False // tag lists those too
	}
	if e.Absent.Exists() {
		arrival = ir.If(e.Absent, schema.IsAbsence, arrival)
	}
	var steps []ir.Step
	if e.Original.Exists() {
		steps = keepRepeats(w)
		lost, arrival = ir.Or(lost, ir.And(isNew, e.Original.IsNull())), ir.If(isNew, e.Arrival, arrival)
	}
	if !lost.Is(ir.False) {
		steps = append(steps, keep(w, ir.Where(w.Losers.Rows(), lost), arrival, "the other events that gave way"))
	}
	if w.Prunes() {
		wasReceived := w.From(work.New, work.Anchor, work.Target, work.Aux)
		superseded := ir.Where(w.Tagged.Rows(), w.GoesTo(work.Nowhere), wasReceived)
		steps = append(steps, keep(w, superseded, schema.WasStored, "the events that are superseded"))
	}
	return steps
}

func keep(w *work.Space, rows ir.Relation, arrival ir.Expr, what string) ir.Step {
	record := ir.InsertInto(w.Undo, rows, w.Keys.Outputs(), eventDetails(w),
		ir.Set(w.Stored.Deleted, w.Event.Deleted), w.Fields.Map(schema.Field.Given).As(w.Values),
		ir.Set(schema.UndoArrival, arrival), ir.Set(schema.UndoUntil, work.Batch))
	return ir.MergeAux.Step(record, "for undo, keep %s", what)
}

// keepRepeats needs one narrow row for an event, however many batches in a row repeat it, as full exports do.
func keepRepeats(w *work.Space) []ir.Step {
	e, s, until := w.Event, w.Stored, schema.UndoUntil
	repeats := e.Original.Lt(work.Batch)
	record := slices.Concat(w.Keys, s.Seq, ir.Tuple{schema.UndoRepeats, until})
	loser := slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Original, e.Previous})

	noted := ir.LeftJoin(w.Losers.As("l"), w.Undo.As("u"), record.In("u").Eq(loser.In("l")))
	unnoted := ir.DistinctFrom(ir.Where(noted, repeats.In("l"), schema.Batch.In("u").IsNull()),
		w.Keys.In("l").Outputs(), e.Seq.In("l").As(s.Seq), ir.Set(schema.UndoRepeats, e.Original.In("l")),
		ir.Set(schema.UndoArrival, schema.IsRepeat), ir.Set(schema.Batch, work.Batch), ir.Set(until, work.Batch))
	again := ir.With("again", ir.DistinctFrom(ir.Where(w.Losers.Rows(), repeats), loser.Outputs()))
	extend := ir.Update{
		Table: w.Undo, From: again.As(ir.Given), Set: ir.Set(until, work.Batch),
		Where: record.In(ir.Written).Eq(loser.In(ir.Given)),
	}
	const purpose = "for undo, note which stored events this batch brought too; one row stands for adjacent batches"
	return []ir.Step{
		ir.MergeAux.Step(ir.Insert{Into: w.Undo, Rows: unnoted}, purpose),
		{Phase: ir.MergeAux, Statement: extend, Disjoint: true}, // the new rows already end with this batch
	}
}

// DropRevived takes the events that an undo has stored again out of the undo records.
func DropRevived(w *work.Space) ir.Step {
	e := w.Event
	kept := slices.Concat(w.Keys, w.Stored.Seq, ir.Tuple{schema.Batch, schema.UndoArrival}).In(ir.Written)
	tagged := slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Arrival, e.Place}).In(ir.Given)
	back := ir.And(w.From(work.Revived), ir.Not(w.GoesTo(work.Nowhere))).In(ir.Given)
	return ir.MergeAux.Step(ir.Delete{From: w.Undo, Using: w.Tagged, Where: ir.And(back, kept.Eq(tagged))},
		"remove the records of the events that come back")
}
