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
	e, all := w.Event, w.Events.All().Outputs()
	var rows ir.Named
	if w.Flow.Snapshots() { // an event's batch is the one that stored it, so ties were settled then
		stored := ir.And(IsAsked(w, q), schema.Batch.Le(ir.Int(q.Batch)))
		rows = everyEvent(w, stored, ir.And(stored, schema.UndoUntil.Gt(ir.Int(q.Batch))))
	} else {
		ranked, counts, rank := Received(w, q)
		batch := ir.If(q.Counts(e.Arrival), e.Arrival, e.RepeatedBy)
		winners := ir.Where(ranked, counts, rank.Eq(ir.Int(1)))
		rows = ir.With("winners", ir.SelectFrom(winners, replacing(all, e.Arrival, batch)))
	}
	compacted := len(w.Flow.Horizon) > 0 && w.History()
	if compacted {
		rows = withAnchors(w, rows)
	}
	if w.Truncates != nil {
		rows = withTruncates(w, rows, q)
	}
	if compacted && w.Truncates != nil {
		rows = withoutSettledTruncates(w, rows)
	}
	return inherited(w, rows)
}

// withAnchors makes anchors of the versions whose events a compaction may have dropped: those up to each key's last
// settled one.
func withAnchors(w *work.Space, rows ir.Named) ir.Named {
	e, all, frame := w.Event, w.Events.All().Outputs(), w.ByKey()
	isAnchor := isSettled(w, frame)
	if w.HasRereads() { // the change that settled a reread may be among those events
		settled := w.WorkColumn("settled", ir.BigInt)
		rows = ir.With("judged", frame.Over(rows, all, ir.Set(settled, oneIf(isAnchor))))
		frame = &ir.Frame{Name: "newest_first", Partition: w.Keys, Order: e.Seq.Descending()}
		isAnchor = ir.And(w.From(work.Target), frame.Apply(ir.OpMax, settled).Eq(ir.Int(1)))
	}
	origin := ir.If(isAnchor, ir.Str(work.Anchor), e.Origin)
	return ir.With("anchored", frame.Over(rows, replacing(all, e.Origin, origin)))
}

// withoutSettledTruncates leaves out those before an anchor. A compaction may have dropped the key's own event that
// overruled one.
func withoutSettledTruncates(w *work.Space, rows ir.Named) ir.Named {
	all, settled := w.Events.All().Outputs(), w.WorkColumn("settled", ir.BigInt)
	frame := &ir.Frame{Name: "newest_first", Partition: w.Keys, Order: w.Event.Seq.Descending()}
	anchorFollows := frame.Apply(ir.OpMax, oneIf(w.From(work.Anchor)))
	marked := ir.With("against_anchors", frame.Over(rows, all, ir.Set(settled, anchorFollows)))
	counts := ir.Or(ir.Not(w.From(work.Truncate)), settled.Eq(ir.Int(0)))
	return ir.With("still_counting", ir.SelectFrom(ir.Where(marked, counts), all))
}

// IsAsked holds for the keys that a question is about.
func IsAsked(w *work.Space, q program.Question) ir.Expr {
	return w.Keys[:len(q.Key)].Eq(w.KeyLiteral(q.Key))
}

// asEvent orders outputs as the columns of Events are, and adds NULL for those that they lack.
func asEvent(w *work.Space, given []ir.Output) []ir.Output {
	all := w.Events.All()
	outputs := all.Map(func(c ir.Expr) ir.Expr { return ir.Null(c.Type) }).As(all)
	for _, o := range given {
		if i := slices.Index(all.Names(), o.Name); i >= 0 {
			outputs[i] = o
		}
	}
	return outputs
}

// everyEvent gives the stored events for which one condition holds, and the recorded ones for which the other does.
// Each also has schema.UndoUntil, the batch that dropped it.
func everyEvent(w *work.Space, stored, recorded ir.Expr) ir.Named {
	var events []ir.Relation
	add := func(t *ir.Table, alias string, wanted ir.Expr, event []ir.Output) {
		until := ir.Set(schema.UndoUntil, schema.Forever)
		if t == w.Undo {
			until = ir.Set(schema.UndoUntil, schema.UndoUntil.In(alias))
		}
		events = append(events, ir.SelectFrom(ir.Where(t.As(alias), wanted.In(alias)), asEvent(w, event), until))
	}
	add(w.Target, "t", ir.And(stored, w.IsVersion()), targetEvent(w, ir.False))
	add(w.Aux, "a", stored, auxEvent(w))
	if w.Undo != nil {
		add(w.Undo, "u", ir.And(isEvent, recorded), revivedEvent(w))
	}
	if w.Event.Absent.Exists() {
		add(w.Absences, "a", stored, absenceEvent(w))
		add(w.Undo, "a", ir.And(schema.UndoArrival.Eq(schema.IsAbsence), recorded), absenceEvent(w))
	}
	return union("events", events...)
}

// Received gives every event that is stored or recorded.
// Over those rows it also returns whether one counts, and its rank in its tie.
func Received(w *work.Space, q program.Question) (rows ir.Relation, counts, rank ir.Expr) {
	e, asked, all := w.Event, IsAsked(w, q), w.Events.All().In("e").Outputs()
	events, counts := everyEvent(w, asked, asked), ir.Not(w.From(work.Revived))
	var order []ir.Order
	if !w.Flow.Snapshots() {
		counts = q.Counts(e.Arrival)
		order = precedence(w, arrivalOrder(w, ir.If(counts, e.Arrival, e.RepeatedBy.Else(e.Arrival))))
		order = append(order, ir.Order{By: counts.In("e"), Descending: true})
	}
	if !w.Flow.Snapshots() && w.Undo != nil {
		repeated := ir.With("repeated", repeatsThatCount(w, w.Undo.As("u"), asked.In("u"), q.Knowledge))
		joined := ir.LeftJoin(events.As("e"), repeated.As("r"),
			storedEventKey(w).Match("r", "e"), e.Place.In("e").Eq(schema.WasStored))
		events = ir.With("received", ir.SelectFrom(joined, replacing(all, e.RepeatedBy, e.RepeatedBy.In("r"))))
		counts = ir.Or(counts, e.RepeatedBy.NotNull())
	}
	tie, rank := inReverse("tie", keyAndSequence(w).In("e"), ir.Tuple{counts.In("e")}), w.WorkColumn("rank", ir.BigInt)
	tie.Order = append(tie.Order, order...)
	return ir.With("ranked", tie.Over(events.As("e"), all, ir.Set(rank, tie.RowNumber()))), counts, rank
}

// withTruncates adds, for each key, a delete at each truncate at which it has no event.
func withTruncates(w *work.Space, events ir.Relation, q program.Question) ir.Named {
	all, implied := w.Events.All().Outputs(), impliedDelete(w, "k", w.Stored.Seq, w.Stored.Time)
	var cuts ir.Relation = w.Truncates.As("c")
	if w.Origins != nil {
		cuts = ir.With("truncates", truncatesKnown(w, q.Knowledge, ir.Min(schema.Batch).As(schema.Batch.Name))).As("c")
		implied = replacing(implied, w.Event.Arrival, schema.Batch.In("c"))
	}
	keys := ir.With("known_keys", keysIn(w, schema.Existing(w.Target, w.Aux, w.Undo), IsAsked(w, q)))
	both := union("with_truncates", ir.SelectFrom(events, all),
		ir.SelectFrom(ir.Join{Left: cuts, Right: keys.As("k")}, asEvent(w, implied)))
	place := keyAndSequence(w).In("e")
	winners := w.FirstOfEach("own_first", both.As("e"), place, precedence(w, nil), qualified(all, "e"))
	return ir.With("settled", winners)
}
