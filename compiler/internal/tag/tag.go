// Package tag lowers the tag phase: it works out where each gathered event belongs, and lists those that must move or change.
package tag

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/plan"
)

// Steps fills Tagged from the gathered events.
func Steps(w *work.Space) []ir.Step {
	return []ir.Step{place(w), Discard(w, w.Losers, "send the stored events that gave way nowhere")}
}

// Placed gives each of some events, which have the columns of Events, the place where it belongs.
func Placed(w *work.Space, events ir.Relation) ir.Named {
	if w.Plan.Tag.Strategy == plan.Runs {
		return runs(w, events)
	}
	return latest(w, events)
}

// place works out where each event belongs, and keeps those that are not there already.
func place(w *work.Space) ir.Step {
	purpose := "send each key's latest event to the target, or to aux if it is a delete"
	if w.Plan.Tag.Strategy == plan.Runs {
		purpose = "send the last event of each run to the target, and all others to aux"
	}
	e := w.Event
	now := slices.Concat(e.First, ir.Present(e.Start, e.End, e.Clock), w.Remembered().Values())
	before := slices.Concat(e.OldFirst, ir.Present(e.OldStart, e.OldEnd, e.OldClock), w.Remembered().Map(w.Old))
	differs := ir.Or(ir.Not(w.GoesTo(work.Target)), ir.Holds(e.Refilled), ir.Holds(e.Rederived))
	if len(now) > 0 {
		differs = ir.Or(differs, ir.Test(ir.OpDiffers, now.Row(), before.Row()))
	}
	auxDiffers := ir.Or(ir.Not(w.GoesTo(work.Aux)), ir.Holds(e.Rederived))
	moves := ir.If(w.WasInTarget(), differs, ir.If(w.From(work.Aux), auxDiffers, counted(w)))
	outputs := slices.DeleteFunc(w.Tagged.All().Outputs(), func(o ir.Output) bool { return o.Name == e.Replaced.Name })
	replaced := e.Replaced
	if w.History() {
		replaced = ir.Or(w.From(work.Anchor), ir.And(w.From(work.Target), w.GoesTo(work.Target), ir.Test(ir.OpSame, e.First.Row(), e.OldFirst.Row())))
	}
	return ir.Tag.Step(ir.InsertInto(w.Tagged, ir.Where(Placed(w, w.Events.Rows()), moves), outputs, ir.Set(e.Replaced, replaced)), "%s; keep only what changes", purpose)
}

// counted holds for those of the events that were not stored that tag keeps. The count of late events needs all new ones.
func counted(w *work.Space) ir.Expr {
	if !w.Flow.Truncating() && !w.Flow.Snapshots() {
		return ir.True
	}
	return ir.Or(w.From(work.New), ir.Not(w.GoesTo(work.Nowhere)))
}

// unshown is where an event goes that the target does not show.
func unshown(w *work.Space, superseded ir.Expr) ir.Expr {
	unstored := superseded
	if w.Flow.Truncating() {
		unstored = ir.Or(superseded, w.From(work.Truncate))
	}
	return ir.If(unstored, ir.Str(work.Nowhere), ir.Str(work.Aux))
}

func latest(w *work.Space, events ir.Relation) ir.Named {
	e := w.Event
	frame := &ir.Frame{Name: "newest_first", Partition: w.Keys, Order: e.Seq.Descending()}
	isLatest := frame.RowNumber().Eq(ir.Int(1))
	superseded := ir.False
	if w.Prunes() {
		superseded = ir.Not(isLatest)
	}
	return ir.Named{Name: "placed", Input: ir.Window{Input: events, Frames: []*ir.Frame{frame}, Outputs: slices.Concat(
		w.Events.All().Outputs(),
		ir.Set(e.GoesTo, ir.If(ir.And(isLatest, ir.Not(w.Gone())), ir.Str(work.Target), unshown(w, superseded))),
		ir.Set(e.Replaced, ir.Not(frame.Apply(ir.OpFirst, w.Gone()))),
	)}}
}

// runs needs two passes. The first looks ahead to mark the events that end a
// run. The second sorts those first: each run starts at the event that follows the one before.
func runs(w *work.Space, events ir.Relation) ir.Named {
	e, all := w.Event, w.Events.All().Outputs()
	next, origin := w.WorkSequence("next"), w.WorkSequence("key_first")
	ends := w.WorkColumn("ends_run", ir.Boolean)

	byKey := w.ByKey()
	ahead := func(of ir.Expr) ir.Expr { return byKey.Apply(ir.OpLead, of) }
	firstOfKey := make(ir.Tuple, len(e.Seq))
	copy(firstOfKey, e.OldFirst)
	for i := range e.Seq {
		firstOfKey[i] = byKey.Apply(ir.OpFirst, anchored(w, firstOfKey[i], e.Seq[i]))
	}
	endsRun, nextRun := changesAhead(w, ahead), next
	end := next[0]
	var acrossGaps []ir.Output
	if w.LeavesGaps() { // where stored events are left out, the old end and the next run's old start still hold
		seq, oldFirst, nextFirst := e.Seq[0], e.OldFirst[0], w.WorkColumn("next_old_first", e.Seq[0].Type)
		acrossGaps = ir.Set(nextFirst, ahead(oldFirst))
		end = ir.If(ir.Test(ir.OpLe, next[0], e.OldEnd), next[0], e.OldEnd.Else(next[0]))
		nextRun = ir.Tuple{ir.If(ir.Test(ir.OpGt, nextFirst, seq), nextFirst, next[0])}
		firstOfKey[0] = byKey.Apply(ir.OpFirst, oldFirst.Else(seq))
		endsRun = ir.Or(endsRun, ir.Holds(ir.Test(ir.OpLt, e.OldEnd, ahead(seq))))
	}
	marked := slices.Concat(e.Seq.Map(ahead).As(next), acrossGaps, firstOfKey.As(origin), ir.Set(ends, endsRun))

	byEnds := &ir.Frame{Name: "run_ends", Partition: w.Keys, Order: append(ir.Tuple{ends}.Descending(), e.Seq.Ascending()...)}
	after := func(previous, otherwise ir.Expr) ir.Expr { return byEnds.Apply(ir.OpLag, previous).Else(otherwise) }
	first := make(ir.Tuple, len(e.Seq))
	for i := range e.Seq {
		first[i] = after(nextRun[i], origin[i])
	}
	placed := slices.Concat(all, first.As(e.First), ir.Set(e.GoesTo, ir.If(ir.And(ends, ir.Not(w.Gone())), ir.Str(work.Target), unshown(w, ir.False))))

	if w.Stored.Marker.Exists() {
		placed = append(placed, next.Outputs()...)
	}
	times, carried := newClock(w), all
	if w.Clocked() && w.HasRereads() {
		capped, time := capRereads(w, events)
		events, carried, marked = capped, passedOn(capped), append(marked, times.marks(byKey, time)...)
	} else if w.Clocked() {
		marked = append(marked, times.marks(byKey, w.CredibleTime())...)
	}
	rows := ir.Named{Name: "marked", Input: ir.Window{Input: events, Frames: []*ir.Frame{byKey}, Outputs: slices.Concat(carried, marked)}}
	switch {
	case w.RedatesRows():
		var stale ir.Expr
		rows, stale = times.redate(rows, byEnds, first[0])
		end = times.notBefore(ir.If(stale, w.VersionTime(next[0]), times.nextTime))
		start := after(end, times.keyStart)
		moved := ir.And(stale, ir.Not(w.VersionTime(next[0]).Eq(times.nextTime)))
		redated := ir.And(times.nextIsNew, ir.Or(moved, times.nextPostDated))
		placed = slices.Concat(placed, ir.Set(e.Clock, times.notBefore(start)), ir.Set(e.Start, start),
			ir.Set(e.Redated, after(redated, times.firstRedated)))
	case w.Clocked():
		end = times.notBefore(times.nextTime)
		placed = slices.Concat(placed, ir.Set(e.Clock, e.Clock), ir.Set(e.Start, after(end, times.keyStart)))
	}
	placed = append(placed, ir.Set(e.End, end)...)
	return ir.Named{Name: "placed", Input: ir.Window{Input: rows, Frames: []*ir.Frame{byEnds}, Outputs: placed}}
}

// anchored lets an anchor stand for its whole run, and for the key's clock up to it.
func anchored(w *work.Space, old, own ir.Expr) ir.Expr {
	if !old.Exists() {
		return own
	}
	return ir.If(w.From(work.Anchor), old, own)
}

func changesAhead(w *work.Space, ahead func(ir.Expr) ir.Expr) ir.Expr {
	changes := []ir.Expr{ahead(w.Gone()).Else(ir.True)}
	for _, f := range w.Fields {
		if f.Tracked {
			changes = append(changes, ir.Test(ir.OpDiffers, f.Value, ahead(f.Value)))
		}
	}
	// Before the horizon events are missing, so the runs stay as they were.
	frozen := w.BeforeHorizon(w.Event.Seq)
	if !frozen.Is(ir.False) {
		frozen = ahead(frozen)
	}
	return ir.Or(w.Gone(), ir.If(frozen, w.WasInTarget(), ir.Or(changes...)))
}

// Discard tags stored events for removal.
func Discard(w *work.Space, from *ir.Table, purpose string) ir.Step {
	e := w.Event
	return ir.Tag.Step(ir.InsertInto(w.Tagged, ir.Where(from.Rows(), w.From(work.Target, work.Aux)),
		w.Events.All().Outputs(), ir.Set(e.GoesTo, ir.Str(work.Nowhere)), ir.Set(e.Replaced, ir.False)), "%s", purpose)
}
