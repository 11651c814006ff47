package tag

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/plan"
)

// runs lowers plan.Runs, in two passes. The first looks from each event to the next, and marks those that end a run.
// The second sorts the marked ones first, so that each run finds its start just behind it: at the event that
// follows the run before.
func runs(w *work.Space, events ir.Relation) ir.Named {
	e, byKey := w.Event, runFrame(w, "by_key", nil)
	next, keyFirst, ends := w.WorkSequence("next"), w.WorkSequence("key_first"), w.WorkColumn("ends_run", ir.Boolean)
	b := findBounds(w, byKey, next)
	marks := slices.Concat(b.lookAhead, b.keyFirst.As(keyFirst), ir.Set(ends, b.endsRun))

	byEnds := runFrame(w, "run_ends", ir.Tuple{ends}.Descending())
	first := make(ir.Tuple, len(e.Seq))
	for i := range first {
		first[i] = byEnds.Apply(ir.OpLag, b.nextRun[i]).Else(keyFirst[i])
	}
	carried, place := append(w.Events.All().Outputs(), first.As(e.First)...), destination(w, ends, ir.False)
	place = append(place, ir.Set(e.Tied, next.Eq(e.Seq))...)
	if w.Stored.Marker.Exists() {
		place = append(place, next.Outputs()...)
	}
	if w.Plan.Tag.Times == plan.Sequence {
		marked := ir.With("marked", byKey.Over(events, w.Events.All().Outputs(), marks))
		return ir.With("placed", byEnds.Over(marked, carried, ir.Set(e.End, b.end), place))
	}
	c := newClock(w)
	marked, times := c.interval(c.mark(events, byKey, marks), byEnds, first[0], next[0])
	return ir.With("placed", byEnds.Over(marked, carried, times, place))
}

// runFrame orders each key's events by some terms, and then by sequence.
func runFrame(w *work.Space, name string, terms []ir.Order) *ir.Frame {
	if w.Plan.Tag.Windows == plan.AcrossKeys {
		return &ir.Frame{Name: name, Order: slices.Concat(terms, w.Keys.Ascending(), w.Event.Seq.Ascending())}
	}
	return &ir.Frame{Name: name, Partition: w.Keys, Order: slices.Concat(terms, w.Event.Seq.Ascending())}
}

// bounds says where an event's run ends, and where the one after it starts.
type bounds struct {
	// For the first pass.
	lookAhead []ir.Output
	keyFirst  ir.Tuple // the start of the key's first run
	endsRun   ir.Expr

	// For the second, of an event that ends a run.
	end     ir.Expr
	nextRun ir.Tuple
}

func findBounds(w *work.Space, byKey *ir.Frame, next ir.Tuple) bounds {
	e := w.Event
	ahead := func(of ir.Expr) ir.Expr { return byKey.Apply(ir.OpLead, of) }
	b := bounds{lookAhead: e.Seq.Map(ahead).As(next), endsRun: changesAhead(w, ahead), end: next[0], nextRun: next}
	b.keyFirst = make(ir.Tuple, len(e.Seq))
	copy(b.keyFirst, e.OldFirst) // which may be absent
	for i, seq := range e.Seq {
		b.keyFirst[i] = byKey.Apply(ir.OpFirst, anchored(w, b.keyFirst[i], seq))
	}
	if w.Plan.Tag.Windows == plan.AcrossKeys {
		// A key's last event ends a run, and the run after that is the next key's first.
		sameKey, nextFirst := w.Keys.Map(ahead).Eq(w.Keys), w.WorkColumn("next_first", e.Seq[0].Type)
		b.lookAhead = slices.Concat(ir.Set(next[0], ir.When(sameKey, ahead(e.Seq[0]))),
			ir.Set(nextFirst, ahead(anchored(w, e.OldFirst[0], e.Seq[0]))))
		b.endsRun, b.nextRun = ir.Or(b.endsRun, ir.Not(sameKey)), ir.Tuple{nextFirst}
	}
	if w.Plan.Reconcile.Gather != plan.Around {
		return b
	}
	// That gather leaves stored events out. Across such a gap, the old end and the next run's old start still hold.
	seq, oldFirst, nextFirst := e.Seq[0], e.OldFirst[0], w.WorkColumn("next_old_first", e.Seq[0].Type)
	b.lookAhead = append(b.lookAhead, ir.Set(nextFirst, ahead(oldFirst))...)
	b.keyFirst[0] = byKey.Apply(ir.OpFirst, oldFirst.Else(seq))
	b.endsRun = ir.Or(b.endsRun, ir.Holds(e.OldEnd.Lt(ahead(seq))))
	b.end = ir.If(next[0].Le(e.OldEnd), next[0], e.OldEnd.Else(next[0]))
	b.nextRun = ir.Tuple{ir.If(nextFirst.Gt(seq), nextFirst, next[0])}
	return b
}

// anchored lets an anchor stand for its whole run, and for the key's clock up to it.
func anchored(w *work.Space, old, own ir.Expr) ir.Expr {
	if !old.Exists() {
		return own
	}
	return ir.If(w.From(work.Anchor), old, own)
}

// changesAhead holds for a delete, and for an upsert that the next event does not repeat in every tracked value.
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
