package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// This file is the phase as one query over all that is stored, for a question about the past. It writes no work table.

// Known gives the events that counted then, one for each key and sequence, with their inherited values.
func Known(w *work.Space, q program.Question) ir.Relation {
	e, all := w.Event, w.Events.All()
	var rows ir.Relation = storedAt(w, q.Batch, isAsked(w, q))
	if !w.Flow.Snapshots() {
		ranked, counts, rank := Received(w, q)
		rows = ir.Named{Name: "winners", Input: ir.SelectFrom(ir.Where(ranked, counts, rank.Eq(ir.Int(1))), replacing(all.Outputs(), e.Arrival, ir.If(q.Counts(e.Arrival), e.Arrival, e.RepeatedBy)))}
	}
	if len(w.Flow.Horizon) > 0 && w.History() {
		frame := w.ByKey()
		rows = ir.Named{Name: "anchored", Input: ir.Window{Input: rows, Frames: []*ir.Frame{frame},
			Outputs: replacing(all.Outputs(), e.Origin, ir.If(isSettled(w, frame), ir.Str(work.Anchor), e.Origin))}}
	}
	if w.Truncates != nil {
		rows = withTruncates(w, rows, q)
	}
	return inherited(w, rows)
}

func isAsked(w *work.Space, q program.Question) ir.Expr {
	return w.Keys[:len(q.Key)].Eq(w.KeyLiteral(q.Key))
}

// shapedAs orders outputs as the columns are, and adds NULL for those that they lack.
func shapedAs(columns ir.Tuple, outputs ...[]ir.Output) []ir.Output {
	given := slices.Concat(outputs...)
	return columns.Map(func(c ir.Expr) ir.Expr {
		if i := slices.IndexFunc(given, func(o ir.Output) bool { return o.Name == c.Name }); i >= 0 {
			return given[i].Expr
		}
		return ir.Null(c.Type)
	}).As(columns)
}

// everyEvent gives the stored events for which one condition holds, and the recorded ones for which the other does.
// Each also has schema.UndoUntil, the batch that dropped it.
func everyEvent(w *work.Space, stored, recorded ir.Expr) ir.Named {
	var events ir.Union
	add := func(t *ir.Table, alias string, wanted ir.Expr, event ...[]ir.Output) {
		until := schema.Forever
		if t == w.Undo {
			until = schema.UndoUntil.In(alias)
		}
		rows := ir.Where(t.As(alias), wanted.In(alias))
		events.Inputs = append(events.Inputs, ir.SelectFrom(rows, shapedAs(w.Events.All(), event...), ir.Set(schema.UndoUntil, until)))
	}
	add(w.Target, "t", ir.And(stored, w.IsVersion()), targetEvent(w, ir.False))
	add(w.Aux, "a", stored, auxEvent(w))
	if w.Undo != nil {
		add(w.Undo, "u", ir.And(isEvent, recorded), ir.Set(w.Event.Place, schema.UndoArrival.In("u")),
			storedEvent(w, "u", ir.Str(work.Revived), w.Stored.Deleted.In("u")), w.Values.In("u").Outputs())
	}
	if w.Event.Absent.Exists() {
		add(w.Absences, "a", stored, absenceEvent(w))
		add(w.Undo, "a", ir.And(schema.UndoArrival.Eq(schema.IsAbsence), recorded), absenceEvent(w))
	}
	return ir.Named{Name: "events", Input: events}
}

// storedAt gives a snapshot flow's events as they were stored after a batch. There, an event's batch is the one that stored it.
func storedAt(w *work.Space, batch int64, wanted ir.Expr) ir.Named {
	then := ir.And(wanted, ir.Test(ir.OpLe, schema.Batch, ir.Int(batch)))
	return everyEvent(w, then, ir.And(then, ir.Test(ir.OpGt, schema.UndoUntil, ir.Int(batch))))
}

// Received gives every event that is stored or recorded. Over those rows it also returns whether one counts, and its rank in its tie.
func Received(w *work.Space, q program.Question) (rows ir.Relation, counts, rank ir.Expr) {
	e, asked := w.Event, isAsked(w, q)
	events := everyEvent(w, asked, asked)
	events.Alias, counts, rank = "e", q.Counts(e.Arrival), w.WorkColumn("rank", ir.BigInt)
	if w.Flow.Snapshots() {
		counts = ir.Not(w.From(work.Revived))
	} else if w.Undo != nil {
		repeated := ir.Named{Name: "repeated", Alias: "r", Input: repeatsThatCount(w, w.Undo.As("u"), asked.In("u"), q.Knowledge)}
		on := ir.And(slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Arrival}).Match("r", "e"), e.Place.In("e").Eq(schema.WasStored))
		outputs := w.Events.All().In("e").Outputs()
		outputs[slices.Index(w.Events.All().Names(), e.RepeatedBy.Name)].Expr = e.RepeatedBy.In("r")
		events = ir.Named{Name: "received", Alias: "e", Input: ir.SelectFrom(ir.Join{Left: events, Right: repeated, On: on, Outer: true}, outputs)}
		counts = ir.Or(counts, e.RepeatedBy.NotNull())
	}
	frame := &ir.Frame{Name: "tie", Partition: slices.Concat(w.Keys, e.Seq).In("e"), Order: ir.Tuple{counts.In("e")}.Descending()}
	if !w.Flow.Snapshots() {
		frame.Order = append(frame.Order, precedenceAmong(w, ir.If(q.Counts(e.Arrival), e.Arrival, e.RepeatedBy.Else(e.Arrival)))...)
		frame.Order = append(frame.Order, ir.Tuple{q.Counts(e.Arrival).In("e")}.Descending()...)
	}
	return ir.Named{Name: "ranked", Input: ir.Window{Input: events, Frames: []*ir.Frame{frame},
		Outputs: append(w.Events.All().In("e").Outputs(), ir.Set(rank, frame.RowNumber())...)}}, counts, rank
}

// withTruncates adds, for each key, a delete at each truncate at which it has no event.
func withTruncates(w *work.Space, events ir.Relation, q program.Question) ir.Relation {
	e, s, all := w.Event, w.Stored, w.Events.All()
	cuts, batch := ir.Relation(w.Truncates.As("c")), ir.Int(0)
	if w.Origins != nil {
		first := distinctTruncates(ir.Where(w.Origins.Rows(), q.Counts(schema.Batch)), w.Stored.Seq, w.Stored.Time)
		first.Outputs = append(first.Outputs, ir.Set(schema.Batch, ir.Min(schema.Batch))...)
		cuts, batch = ir.Named{Name: "truncates", Alias: "c", Input: first}, schema.Batch.In("c")
	}
	keys := ir.Named{Name: "known_keys", Alias: "k", Input: keysIn(w, schema.Existing(w.Target, w.Aux, w.Undo), isAsked(w, q))}
	implied := shapedAs(all, w.Keys.In("k").Outputs(), s.Seq.In("c").As(e.Seq), ir.Set(e.Origin, ir.Str(work.Truncate)), ir.Set(e.Arrival, batch),
		ir.Set(e.Deleted, ir.True), ir.Set(e.Time, s.Time.In("c")), w.NoFlags())
	both := ir.Named{Name: "with_truncates", Input: ir.Union{Inputs: []ir.Relation{ir.SelectFrom(events, all.Outputs()), ir.SelectFrom(ir.Join{Left: cuts, Right: keys}, implied)}}}
	return ir.Named{Name: "settled", Input: w.FirstOfEach("own_first", both, slices.Concat(w.Keys, e.Seq), ir.Tuple{w.From(work.Truncate)}.Ascending(), all.Outputs())}
}
