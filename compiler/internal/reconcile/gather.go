package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// gather adds the stored events that the new ones can affect. This is where a late event is matched to its neighbours.
func gather(w *work.Space) []ir.Step {
	switch w.Plan.Reconcile.Gather {
	case plan.Around:
		return gatherAround(w)
	case plan.ByEnd:
		return slices.Concat(findBehind(w), []ir.Step{gatherCurrent(w)}, gatherByEnd(w))
	case plan.NarrowScan:
		return append([]ir.Step{gatherCurrent(w)}, gatherByNarrowScan(w)...)
	case plan.OneScan:
		return []ir.Step{gatherInOneScan(w)}
	case plan.WholeKeys:
		touched := touchedKeys(w)
		list := insert(touched, ir.DistinctFrom(w.Events.Rows(), w.Keys.Outputs()), "list the batch's keys")
		return append([]ir.Step{list}, gatherWhole(w, touched)...)
	}
	anchors := findAnchors(w, afterFirstBatch(w.Events.Rows()))
	return slices.Concat([]ir.Step{anchors}, GatherStored(w), gatherAbsences(w))
}

// afterFirstBatch filters rows, and spares a first load the search for stored events.
func afterFirstBatch(rows ir.Relation, conditions ...ir.Expr) ir.Relation {
	return ir.Where(rows, append(conditions, work.Batch.Gt(ir.Int(1)))...)
}

// earliestOfEachKey gives the key and the sequence of each key's earliest event, to be read as k.
func earliestOfEachKey(w *work.Space, events ir.Relation) ir.Named {
	return ir.With("touched_keys", w.Extreme(ir.OpMin, events, w.Keys, w.Event.Seq, w.Event.Seq)).As("k")
}

// findAnchors fills reach for the keys of some events.
func findAnchors(w *work.Space, events ir.Relation) ir.Step {
	return anchorsAmong(w, earliestOfEachKey(w, events), w.Target, w.IsCurrent(), w.IsVersion())
}

// anchorsAmong takes each key's earliest new event, read as k, and a table of versions.
func anchorsAmong(w *work.Space, touched ir.Relation, versions *ir.Table, isCurrent, isVersion ir.Expr) ir.Step {
	e, seq := w.Event, w.Stored.Seq.In("t")
	earlier := ir.LeftJoin(touched, versions.As("t"),
		w.Keys.Match("t", "k"), seq.Order(ir.OpLt, e.Seq.In("k")), isVersion.In("t"), ir.Not(w.IsReread(seq)))
	open := ir.And(seq[0].NotNull(), isCurrent.In("t"))
	anchors := w.Extreme(ir.OpMax, earlier, w.Keys.In("k"), seq, e.Anchor, open.As(e.AnchorOpen.Name))
	return insert(w.Reach, anchors, "find each key's anchor: its latest target row from before all of its new events")
}

// pastAnchor compares a sequence with the anchor in reach, as r. Without an anchor all is past it.
func pastAnchor(w *work.Space, seq ir.Tuple, op ir.Op) ir.Expr {
	anchor := w.Event.Anchor.In("r")
	return ir.Or(anchor[0].IsNull(), seq.Order(op, anchor))
}

func isAnchor(w *work.Space, seq ir.Tuple) ir.Expr {
	return ir.Test(ir.OpSame, seq.Row(), w.Event.Anchor.In("r").Row())
}

// GatherStored adds the stored events of the keys in reach, from their anchors on.
func GatherStored(w *work.Space) []ir.Step {
	return []ir.Step{gatherTarget(w), gatherAux(w)}
}

func storedEvent(w *work.Space, alias string, origin, deleted ir.Expr) []ir.Output {
	e := w.Event
	flags := w.Inheriting.Map(func(f schema.Field) ir.Expr {
		if f.StopsInheriting {
			return ir.False
		}
		return f.Inherited.In(alias)
	})
	return slices.Concat(w.Keys.In(alias).Outputs(), w.Stored.Seq.In(alias).As(e.Seq), ir.Set(e.Origin, origin),
		ir.Set(e.Arrival, schema.Batch.In(alias)), ir.Set(e.Deleted, deleted), ir.Set(e.Time, w.Stored.Time.In(alias)),
		flags.As(w.Flags), ir.Set(e.Row, w.RowID(alias)), ir.Set(e.Place, schema.WasStored), ir.Set(e.Absent, ir.False))
}

// targetEvent is a target row, read as t, as an event.
func targetEvent(w *work.Space, anchor ir.Expr) []ir.Output {
	e, s := w.Event, w.Stored
	values := w.Fields.Map(func(f schema.Field) ir.Expr {
		if !f.StopsInheriting {
			return f.Value.In("t") // Inherit works it out afresh
		}
		return ir.When(ir.Or(ir.Not(f.Inherited.In("t")), anchor), f.Value.In("t"))
	})
	origin, remembered := ir.If(anchor, ir.Str(work.Anchor), ir.Str(work.Target)), w.Remembered()
	return slices.Concat(storedEvent(w, "t", origin, ir.False), values.As(w.Values),
		remembered.Values().In("t").As(remembered.Map(w.Old)), s.First[:len(e.OldFirst)].In("t").As(e.OldFirst),
		ir.Set(e.OldStart, s.Start.In("t")), ir.Set(e.OldEnd, w.EndOrNull().In("t")),
		ir.Set(e.OldClock, s.Clock.In("t")))
}

// auxEvent is an aux row, read as a, as an event.
func auxEvent(w *work.Space) []ir.Output {
	return append(storedEvent(w, "a", ir.Str(work.Aux), w.Stored.Deleted.In("a")), w.Values.In("a").Outputs()...)
}

func gatherTarget(w *work.Space) ir.Step {
	seq := w.Stored.Seq.In("t")
	inReach := ir.InnerJoin(w.Reach.As("r"), w.Target.As("t"), w.Keys.Match("t", "r"))
	rows := ir.Where(inReach, pastAnchor(w, seq, ir.OpGe), w.IsVersion().In("t"))
	return step(ir.InsertInto(w.Events, rows, targetEvent(w, isAnchor(w, seq))),
		"gather the anchors, and the target rows after them")
}

func auxInReach(w *work.Space) ir.Relation {
	return ir.Where(ir.InnerJoin(w.Reach.As("r"), w.Aux.As("a"), w.Keys.Match("a", "r")),
		ir.Not(w.Event.AnchorOpen.In("r")), pastAnchor(w, w.Stored.Seq.In("a"), ir.OpGt))
}

func gatherAux(w *work.Space) ir.Step {
	return step(ir.InsertInto(w.Events, auxInReach(w), auxEvent(w)),
		"gather the aux rows after the anchors; an anchor that is current has none")
}

// ReachAll puts every stored key in reach. After a compaction its anchor is the
// last version that had ended by then, since the events before that are gone.
func ReachAll(w *work.Space) ir.Step {
	e := w.Event
	stored := w.StoredSequences()
	if len(w.Flow.Horizon) == 0 {
		keys := ir.DistinctFrom(stored, w.Keys.Outputs(), ir.Set(e.AnchorOpen, ir.False))
		return insert(w.Reach, keys, "take every key, from its first event")
	}
	return reachSettled(w, stored)
}

// isSettled holds for a target row that had ended by the last compaction. The frame orders its key's events.
func isSettled(w *work.Space, byKey *ir.Frame) ir.Expr {
	ended, reread := w.BeforeHorizon(w.Event.Seq), w.IsReread(w.Event.Seq)
	nextIs := func(condition ir.Expr) ir.Expr { return ir.Holds(byKey.Apply(ir.OpLead, condition)) }
	if !w.HasRereads() {
		return ir.And(w.From(work.Target), nextIs(ended))
	}
	// A reread's time is settled only by a change.
	return ir.And(w.From(work.Target), ir.If(reread, nextIs(ir.And(ended, ir.Not(reread))), nextIs(ended)))
}

// reachSettled takes the keys, sequences and origins of stored events.
func reachSettled(w *work.Space, stored ir.Relation) ir.Step {
	e := w.Event
	frame := w.ByKey()
	settled := w.WorkColumn("settled", ir.Boolean)
	marked := ir.With("marked",
		frame.Over(stored, w.Keys.Outputs(), e.Seq.Outputs(), ir.Set(settled, isSettled(w, frame))))
	anchor := e.Seq.Map(func(column ir.Expr) ir.Expr { return ir.When(settled, column) })
	anchors := w.FirstOfEach("latest_first", marked, w.Keys, slices.Concat(ir.Tuple{settled}, e.Seq).Descending(),
		slices.Concat(w.Keys.Outputs(), anchor.As(e.Anchor), ir.Set(e.AnchorOpen, ir.False)))
	return insert(w.Reach, anchors, "take each key from its last version that ended before the compaction")
}

func touchedKeys(w *work.Space) *ir.Table {
	return keyTable(w, "touched", "the keys whose rows can change", w.Keys)
}

// keysIn lists the keys of the rows of some tables for which a condition holds.
func keysIn(w *work.Space, tables []*ir.Table, condition ir.Expr) ir.Relation {
	var all []ir.Relation
	for _, t := range tables {
		all = append(all, ir.SelectFrom(ir.Where(t.Rows(), condition), w.Keys.Outputs()))
	}
	return ir.DistinctFrom(union("their_keys", all...), w.Keys.Outputs())
}

// gatherWhole gathers all that is stored of some keys, as far back as a compaction allows.
func gatherWhole(w *work.Space, keys *ir.Table) []ir.Step {
	e := w.Event
	if len(w.Flow.Horizon) == 0 || !w.History() {
		whole := ir.SelectFrom(keys.Rows(), w.Keys.Outputs(), ir.Set(e.AnchorOpen, ir.False))
		return append([]ir.Step{insert(w.Reach, whole, "take them from their first event")}, GatherStored(w)...)
	}
	sequences := keyTable(w, "sequences", "where the stored events of those keys are", keyAndSequence(w),
		ir.Required(e.Origin))
	list := func(t *ir.Table, origin string, isEvent ir.Expr) ir.Relation {
		rows := ir.Where(ir.InnerJoin(keys.As("k"), t.As("t"), w.Keys.Match("t", "k")), isEvent.In("t"))
		place := slices.Concat(w.Keys, w.Stored.Seq).In("t")
		return ir.SelectFrom(rows, place.As(keyAndSequence(w)), ir.Set(e.Origin, ir.Str(origin)))
	}
	return append([]ir.Step{
		insert(sequences, list(w.Target, work.Target, w.IsVersion()), "list their stored events"),
		insert(sequences, list(w.Aux, work.Aux, ir.True), ""),
		reachSettled(w, sequences.Rows()),
	}, GatherStored(w)...)
}
