package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
)

func (l *Flow) openEnd() ir.Expr { return ir.Lit(l.Output.OpenEnd, l.IntervalType()) }

// storedEnd is a target row's end, NULL while it is current.
func (l *Flow) storedEnd() ir.Expr {
	if l.Output.OpenEnd == "" {
		return l.stored.end
	}
	return ir.Call(ir.OpNullIf, l.IntervalType(), l.stored.end, l.openEnd())
}

// isCurrent holds for the target's current rows.
func (l *Flow) isCurrent() ir.Expr {
	switch {
	case !l.history():
		return ir.True
	case l.Output.OpenEnd != "":
		return l.stored.end.Eq(l.openEnd())
	}
	return l.stored.end.IsNull()
}

// findAnchors fills reach for the keys of touching, which lists sequences by key.
func (l *Flow) findAnchors(touching ir.Relation) ir.Step {
	e, seq := l.event, l.stored.seq.In("t")
	if !l.truncates() && !l.Snapshots() { // nothing else needs the keys, and the first batch finds nothing stored
		touching = ir.Where(touching, ir.Test(ir.OpGt, varBatch, ir.Int(1)))
	}
	touched := ir.Named{Name: "touched_keys", Alias: "k", Input: l.extreme(ir.OpMin, touching, l.keys, e.seq, e.seq)}
	earlier := ir.Join{Left: touched, Right: l.History.As("t"), Outer: true,
		On: ir.And(l.keys.Match("t", "k"), seq.Compare(ir.OpLt, e.seq.In("k")))}
	open := ir.And(seq[0].NotNull(), l.isCurrent().In("t"))
	anchors := l.extreme(ir.OpMax, earlier, l.keys.In("k"), seq, e.anchor, open.As(e.anchorOpen.Name))
	return step(ir.Reconcile, ir.Insert{Into: l.work.reach, Rows: anchors},
		"find each touched key's anchor: its latest target row from before all of its new events")
}

// pastAnchor compares a sequence with the anchor in reach, as r. Without an anchor all is past it.
func (l *Flow) pastAnchor(seq ir.Tuple, op ir.Op) ir.Expr {
	anchor := l.event.anchor.In("r")
	return ir.Or(anchor[0].IsNull(), seq.Compare(op, anchor))
}

// gatherStored adds the stored events of the keys in reach, from their anchors on.
func (l *Flow) gatherStored() []ir.Step {
	return []ir.Step{l.gatherTarget(), l.gatherAux()}
}

func (l *Flow) storedEvent(alias string, origin, deleted ir.Expr) []ir.Output {
	e := l.event
	flags := eachField(l.inheriting(), func(f field) ir.Expr {
		if f.stopsInheriting {
			return ir.False
		}
		return f.inherited.In(alias)
	})
	return slices.Concat(l.keys.In(alias).Outputs(), l.stored.seq.In(alias).As(e.seq), set(e.origin, origin), set(e.arrival, batchColumn.In(alias)),
		set(e.deleted, deleted), set(e.time, l.stored.time.In(alias)), flags.As(l.flags()))
}

func (l *Flow) gatherTarget() ir.Step {
	e, s := l.event, l.stored
	isAnchor := s.seq.In("t").Eq(e.anchor.In("r"))
	values := eachField(l.fields, func(f field) ir.Expr {
		if !f.inherited.Exists() {
			return f.value.In("t")
		}
		return ir.When(ir.Or(ir.Not(f.inherited.In("t")), isAnchor), f.value.In("t")) // the others inherit afresh
	})
	inheriting := l.inheriting()
	rows := ir.Where(ir.Join{Left: l.work.reach.As("r"), Right: l.History.As("t"), On: l.keys.Match("t", "r")}, l.pastAnchor(s.seq.In("t"), ir.OpGe))
	return step(ir.Reconcile, insert(l.work.events, rows,
		l.storedEvent("t", ir.If(isAnchor, ir.Str(fromAnchor), ir.Str(target)), ir.False), values.As(l.values()),
		eachField(inheriting, func(f field) ir.Expr { return f.value.In("t") }).As(eachField(inheriting, field.old)),
		s.first.In("t").As(e.oldFirst), set(e.oldStart, s.start.In("t")), set(e.oldEnd, l.storedEnd().In("t")), set(e.oldClock, s.clock.In("t")),
	), "gather the anchors, and the target rows after them")
}

func (l *Flow) gatherAux() ir.Step {
	rows := ir.Where(ir.Join{Left: l.work.reach.As("r"), Right: l.Aux.As("a"), On: l.keys.Match("a", "r")},
		ir.Not(l.event.anchorOpen.In("r")), l.pastAnchor(l.stored.seq.In("a"), ir.OpGt))
	return step(ir.Reconcile, insert(l.work.events, rows, l.storedEvent("a", ir.Str(aux), l.stored.deleted.In("a")), l.values().In("a").Outputs()),
		"gather the aux rows after the anchors; an anchor that is current has none")
}

// reachAll puts every stored key in reach. After a compaction its anchor is the
// last version that had ended by then, since the events before that are gone.
func (l *Flow) reachAll() ir.Step {
	e := l.event
	stored := l.storedSequences()
	if len(l.Horizon) == 0 {
		keys := project(stored, l.keys.Outputs(), set(e.anchorOpen, ir.False))
		keys.Distinct = true
		return step(ir.Reconcile, ir.Insert{Into: l.work.reach, Rows: keys}, "take every key, from its first event")
	}
	frame := &ir.Frame{Name: "by_key", Partition: l.keys, Order: e.seq.Ascending()}
	settled := l.workColumn("settled", boolean)
	marked := ir.Named{Name: "marked", Input: ir.Window{Input: stored, Frames: []*ir.Frame{frame}, Outputs: slices.Concat(
		l.keys.Outputs(), e.seq.Outputs(), set(settled, ir.And(l.comesFrom(target), holds(frame.Apply(ir.OpLead, l.beforeHorizon(e.seq))))))}}
	anchor := e.seq.Map(func(part ir.Expr) ir.Expr { return ir.When(settled, part) })
	anchors := l.firstOfEach("latest_first", marked, l.keys, slices.Concat(ir.Tuple{settled}, e.seq).Descending(),
		slices.Concat(l.keys.Outputs(), anchor.As(e.anchor), set(e.anchorOpen, ir.False)))
	return step(ir.Reconcile, ir.Insert{Into: l.work.reach, Rows: anchors}, "take every key, from its last version that ended before the compaction")
}

// storedSequences is the key, sequence and origin of every stored event.
func (l *Flow) storedSequences() ir.Named {
	from := func(t *ir.Table, origin string) ir.Relation {
		return project(t.Rows(), l.keys.Outputs(), l.stored.seq.As(l.event.seq), set(l.event.origin, ir.Str(origin)))
	}
	return ir.Named{Name: "stored_events", Input: ir.Union{Inputs: []ir.Relation{from(l.History, target), from(l.Aux, aux)}}}
}
