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
		steps = append(steps, ir.MergeAux.Step(keep(w, ir.Where(w.Losers.Rows(), lost), arrival), "for undo, keep the other events that gave way"))
	}
	if w.Prunes() {
		superseded := ir.Where(w.Tagged.Rows(), w.GoesTo(work.Nowhere), w.From(work.New, work.Anchor, work.Target, work.Aux))
		steps = append(steps, ir.MergeAux.Step(keep(w, superseded, schema.WasStored), "for undo, keep the events that are superseded"))
	}
	return steps
}

func keep(w *work.Space, rows ir.Relation, arrival ir.Expr) ir.Insert {
	return ir.InsertInto(w.Undo, rows, w.Keys.Outputs(), eventDetails(w), ir.Set(schema.UndoArrival, arrival), ir.Set(schema.UndoUntil, work.Batch),
		ir.Set(w.Stored.Deleted, w.Event.Deleted), w.Fields.Map(schema.Field.Given).As(w.Values))
}

// keepRepeats needs one narrow row for an event, however many batches in a row repeat it, as full exports do.
func keepRepeats(w *work.Space) []ir.Step {
	e, s, number := w.Event, w.Stored, schema.LedgerBatch
	repeats := e.Original.Lt(work.Batch)
	same := func(kept, loser string) ir.Expr {
		return ir.And(slices.Concat(w.Keys, s.Seq, ir.Tuple{schema.UndoRepeats}).In(kept).Eq(slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Original}).In(loser)))
	}
	previous := w.WorkColumn("previous", ir.BigInt)
	earlier := ir.Where(w.Meta.Ledger.Rows(), number.Lt(work.Batch), ir.OneOf(schema.LedgerKind, string(schema.Events)))
	before := ir.With("batch_before", ir.Sort{Input: ir.SelectFrom(earlier, ir.Set(previous, number)), Order: ir.Tuple{number}.Descending(), Limit: 1})
	again := ir.DistinctFrom(ir.Where(ir.Join{Left: before, Right: w.Losers.Rows()}, repeats), slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Original, previous}).Outputs())
	unnoted := ir.Where(ir.LeftJoin(w.Losers.As("l"), w.Undo.As("u"), ir.And(same("u", "l"), schema.UndoUntil.In("u").Eq(work.Batch))),
		repeats.In("l"), schema.Batch.In("u").IsNull())
	return []ir.Step{
		ir.MergeAux.Step(ir.Update{Table: w.Undo, From: ir.With("again", again).As(ir.Given),
			Where: ir.And(same(ir.Written, ir.Given), schema.UndoUntil.In(ir.Written).Eq(previous.In(ir.Given))), Set: ir.Set(schema.UndoUntil, work.Batch),
		}, "for undo, note which stored events this batch brought too; one row stands for adjacent batches"),
		ir.MergeAux.Step(ir.Insert{Into: w.Undo, Rows: ir.DistinctFrom(unnoted, w.Keys.In("l").Outputs(), e.Seq.In("l").As(s.Seq), ir.Set(schema.Batch, work.Batch),
			ir.Set(schema.UndoArrival, schema.IsRepeat), ir.Set(schema.UndoUntil, work.Batch), ir.Set(schema.UndoRepeats, e.Original.In("l")))}, ""),
	}
}

// DropRevived takes the events that an undo has stored again out of the undo records.
func DropRevived(w *work.Space) ir.Step {
	e := w.Event
	kept, tagged := slices.Concat(w.Keys, w.Stored.Seq, ir.Tuple{schema.Batch, schema.UndoArrival}), slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Arrival, e.Place})
	back := ir.And(w.From(work.Revived), ir.Not(w.GoesTo(work.Nowhere))).In(ir.Given)
	return ir.MergeAux.Step(ir.Delete{From: w.Undo, Using: w.Tagged, Where: ir.And(back, kept.In(ir.Written).Eq(tagged.In(ir.Given)))}, "remove the records of the events that come back")
}
