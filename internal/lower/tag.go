package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
)

// gone holds for the events after which the key has no row.
func (l *Flow) gone() ir.Expr {
	waited := l.whereMeetsGap(func(f field) ir.Expr { return f.inherited })
	if waited.Is(ir.False) || !l.whereCanWait() {
		return l.event.deleted
	}
	return ir.Or(l.event.deleted, ir.And(waited, ir.Not(l.comesFrom(fromAnchor)), ir.Not(holds(l.Where.Expr))))
}

// tag works out where each event belongs, and keeps those that are not there already.
func (l *Flow) tag() ir.Step {
	placed, purpose := l.latest, "send each key's latest event to the target, or to aux if it is a delete"
	if l.history() {
		placed, purpose = l.runs, "form runs; send the last event of each to the target with its interval, and all others to aux"
	}
	e := l.event
	differs := ir.Or(slices.Concat(
		ir.Tuple{ir.Not(l.goesTo(target))},
		slices.Concat(e.first, present(e.start, e.end, e.clock)).Each(ir.OpDiffers, slices.Concat(e.oldFirst, present(e.oldStart, e.oldEnd, e.oldClock))),
		eachField(l.inheriting(), func(f field) ir.Expr { return ir.Test(ir.OpDiffers, f.value, f.was) }),
	)...)
	moves := ir.If(l.wasInTarget(), differs, ir.If(l.comesFrom(aux), ir.Not(l.goesTo(aux)), ir.Not(l.goesTo(nowhere))))
	outputs := slices.DeleteFunc(l.work.tagged.All().Outputs(), func(o ir.Output) bool { return o.Name == e.replaced.Name })
	replaced := e.replaced
	if l.history() {
		replaced = ir.Or(l.comesFrom(fromAnchor), ir.And(l.comesFrom(target), l.goesTo(target), e.first.Eq(e.oldFirst)))
	}
	return step(ir.Tag, insert(l.work.tagged, ir.Where(placed(), moves), outputs, set(e.replaced, replaced)), "%s; keep only what changes", purpose)
}

// unshown is where an event goes that the target does not show.
func (l *Flow) unshown(superseded ir.Expr) ir.Expr {
	unstored := superseded
	if l.truncates() {
		unstored = ir.Or(superseded, l.comesFrom(fromTruncate))
	}
	return ir.If(unstored, ir.Str(nowhere), ir.Str(aux))
}

func (l *Flow) latest() ir.Named {
	e := l.event
	frame := &ir.Frame{Name: "newest_first", Partition: l.keys, Order: e.seq.Descending()}
	isLatest := frame.RowNumber().Eq(ir.Int(1))
	superseded := ir.False
	if l.prunes() {
		superseded = ir.Not(isLatest)
	}
	return ir.Named{Name: "placed", Input: ir.Window{Input: l.work.events.Rows(), Frames: []*ir.Frame{frame}, Outputs: slices.Concat(
		l.work.events.All().Outputs(),
		set(e.goesTo, ir.If(ir.And(isLatest, ir.Not(l.gone())), ir.Str(target), l.unshown(superseded))),
		set(e.replaced, ir.Not(frame.Apply(ir.OpFirst, l.gone()))),
	)}}
}

// runs needs two passes. The first looks ahead to mark the events that end a
// run. The second sorts those first: each run starts at the event that follows the one before.
func (l *Flow) runs() ir.Named {
	e, all := l.event, l.work.events.All().Outputs()
	next, origin := l.sequenceOf("next", l.workColumn), l.sequenceOf("key_first", l.workColumn)
	endsRun := l.workColumn("ends_run", boolean)

	byKey := &ir.Frame{Name: "by_key", Partition: l.keys, Order: e.seq.Ascending()}
	ahead := func(of ir.Expr) ir.Expr { return byKey.Apply(ir.OpLead, of) }
	// An anchor stands for its whole run, and for the key's clock up to it.
	anchored := func(old, own ir.Expr) ir.Expr { return ir.If(l.comesFrom(fromAnchor), old, own) }
	firstOfKey := make(ir.Tuple, len(e.seq))
	for i := range e.seq {
		firstOfKey[i] = byKey.Apply(ir.OpFirst, anchored(e.oldFirst[i], e.seq[i]))
	}
	marked := slices.Concat(all, e.seq.Map(ahead).As(next), firstOfKey.As(origin), set(endsRun, l.endsRun(ahead)))

	byEnds := &ir.Frame{Name: "run_ends", Partition: l.keys, Order: append(ir.Tuple{endsRun}.Descending(), e.seq.Ascending()...)}
	after := func(previous, otherwise ir.Expr) ir.Expr { return byEnds.Apply(ir.OpLag, previous).Else(otherwise) }
	first := make(ir.Tuple, len(e.seq))
	for i := range e.seq {
		first[i] = after(next[i], origin[i])
	}
	placed := slices.Concat(all, first.As(e.first), set(e.goesTo, ir.If(ir.And(endsRun, ir.Not(l.gone())), ir.Str(target), l.unshown(ir.False))))

	end := next[0]
	if l.clocked() {
		nextTime, keyStart := l.workColumn("next_time", e.time.Type), l.workColumn("key_start", e.time.Type)
		marked = slices.Concat(marked, set(e.clock, byKey.Apply(ir.OpMax, anchored(e.oldClock, e.time))), set(nextTime, ahead(e.time)),
			set(keyStart, byKey.Apply(ir.OpFirst, anchored(e.oldStart, e.time))))
		end = ir.If(ir.Test(ir.OpLt, nextTime, e.clock), e.clock, nextTime)
		placed = slices.Concat(placed, set(e.clock, e.clock), set(e.start, after(end, keyStart)))
	}
	lookahead := ir.Named{Name: "marked", Input: ir.Window{Input: l.work.events.Rows(), Frames: []*ir.Frame{byKey}, Outputs: marked}}
	return ir.Named{Name: "placed", Input: ir.Window{Input: lookahead, Frames: []*ir.Frame{byEnds}, Outputs: append(placed, set(e.end, end)...)}}
}

func (l *Flow) endsRun(ahead func(ir.Expr) ir.Expr) ir.Expr {
	changes := []ir.Expr{ahead(l.gone()).Else(ir.True)}
	for _, f := range l.fields {
		if f.Tracked {
			changes = append(changes, ir.Test(ir.OpDiffers, f.value, ahead(f.value)))
		}
	}
	// Before the horizon events are missing, so the runs stay as they were.
	frozen := l.beforeHorizon(l.event.seq)
	if !frozen.Is(ir.False) {
		frozen = ahead(frozen)
	}
	return ir.Or(l.gone(), ir.If(frozen, l.wasInTarget(), ir.Or(changes...)))
}

// discard tags stored events for removal.
func (l *Flow) discard(from *ir.Table, purpose string) ir.Step {
	e := l.event
	return step(ir.Tag, insert(l.work.tagged, ir.Where(from.Rows(), l.comesFrom(target, aux)),
		l.work.events.All().Outputs(), set(e.goesTo, ir.Str(nowhere)), set(e.replaced, ir.False)), "%s", purpose)
}
