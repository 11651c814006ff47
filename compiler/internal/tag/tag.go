// Package tag lowers the tag phase. The gathered events go in, with one for each key and sequence.
// It works out where each belongs, and lists in Tagged those that must move or change.
//
//	tag.go    which events are kept, and the strategy plan.Latest
//	runs.go   plan.Runs: each event, late or not, is compared with the next, and equal ones make a version
//	pairs.go  plan.Pairs: the same for a key with just one event, in order
//	clock.go  the starts and ends of versions, where those are times
//	gaps.go   the delete markers between versions
package tag

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/plan"
)

// Steps fills Tagged from the gathered events.
func Steps(w *work.Space) []ir.Step {
	return []ir.Step{Place(w, w.Events.Rows()), Discard(w, w.Losers, "send the stored events that gave way nowhere")}
}

// Placed gives each of some events, which have the columns of Events, the place where it belongs.
func Placed(w *work.Space, events ir.Relation) ir.Named {
	if w.Plan.Tag.Strategy == plan.Runs {
		return runs(w, events)
	}
	return latest(w, events)
}

// Place adds to Tagged those of some events that are not where they belong.
func Place(w *work.Space, events ir.Relation) ir.Step {
	e := w.Event
	purpose, replaced := "send each key's latest event to the target, or to aux if it is a delete", e.Replaced
	if w.Plan.Tag.Strategy == plan.Runs {
		purpose = "send the last event of each run to the target, and all others to aux"
		keepsStart := ir.Test(ir.OpSame, e.First.Row(), e.OldFirst.Row())
		replaced = ir.And(w.From(work.Target), w.GoesTo(work.Target), keepsStart)
		if w.Plan.Tag.Plain != plan.Pairs { // which takes all anchors
			replaced = ir.Or(w.From(work.Anchor), replaced)
		}
	}
	outputs := slices.DeleteFunc(w.Tagged.All().Outputs(), func(o ir.Output) bool { return o.Name == e.Replaced.Name })
	moving := ir.Where(Placed(w, events), moves(w))
	return ir.Tag.Step(ir.InsertInto(w.Tagged, moving, outputs, ir.Set(e.Replaced, replaced)),
		"%s; keep only what changes", purpose)
}

// moves holds for a placed event that is stored otherwise, or not at all.
func moves(w *work.Space) ir.Expr {
	if w.IsFirstBatch() {
		return ir.True
	}
	e := w.Event
	now := slices.Concat(e.First, ir.Present(e.Start, e.End, e.Clock), w.Remembered().Values())
	before := slices.Concat(e.OldFirst, ir.Present(e.OldStart, e.OldEnd, e.OldClock), w.Remembered().Map(w.Old))
	if w.Plan.Tag.Plain == plan.Pairs && !e.Rederived.Exists() { // no anchor comes here, and no value changes
		shifts := ir.And(w.From(work.Target), ir.Test(ir.OpDiffers, now.Row(), before.Row()))
		return ir.Or(ir.Not(e.GoesTo.Eq(e.Origin)), shifts)
	}
	targetDiffers := ir.Or(ir.Not(w.GoesTo(work.Target)), ir.Holds(e.Refilled), ir.Holds(e.Rederived))
	if len(now) > 0 {
		targetDiffers = ir.Or(targetDiffers, ir.Test(ir.OpDiffers, now.Row(), before.Row()))
	}
	auxDiffers := ir.Or(ir.Not(w.GoesTo(work.Aux)), ir.Holds(e.Rederived))
	unstoredMatters := ir.True
	if w.Flow.Truncating() || w.Flow.Snapshots() { // the count of late events needs all new ones
		unstoredMatters = ir.Or(w.From(work.New), ir.Not(w.GoesTo(work.Nowhere)))
	}
	return ir.If(w.WasInTarget(), targetDiffers, ir.If(w.From(work.Aux), auxDiffers, unstoredMatters))
}

// destination sends an upsert to the target if shown holds, and any other event to aux unless superseded does.
func destination(w *work.Space, shown, superseded ir.Expr) []ir.Output {
	unstored := superseded
	if w.Flow.Truncating() {
		unstored = ir.Or(superseded, w.From(work.Truncate))
	}
	hidden := ir.If(unstored, ir.Str(work.Nowhere), ir.Str(work.Aux))
	return ir.Set(w.Event.GoesTo, ir.If(ir.And(shown, ir.Not(w.Gone())), ir.Str(work.Target), hidden))
}

// latest lowers plan.Latest.
func latest(w *work.Space, events ir.Relation) ir.Named {
	frame := &ir.Frame{Name: "newest_first", Partition: w.Keys, Order: w.Event.Seq.Descending()}
	isLatest := frame.RowNumber().Eq(ir.Int(1))
	superseded := ir.False
	if w.Prunes() {
		superseded = ir.Not(isLatest)
	}
	replaced := ir.Set(w.Event.Replaced, ir.Not(frame.Apply(ir.OpFirst, w.Gone())))
	place := destination(w, isLatest, superseded)
	return ir.With("placed", frame.Over(events, w.Events.All().Outputs(), place, replaced))
}

// Discard tags stored events for removal.
func Discard(w *work.Space, from *ir.Table, purpose string) ir.Step {
	e, stored := w.Event, ir.Where(from.Rows(), w.From(work.Target, work.Aux))
	return ir.Tag.Step(ir.InsertInto(w.Tagged, stored, w.Events.All().Outputs(),
		ir.Set(e.GoesTo, ir.Str(work.Nowhere)), ir.Set(e.Replaced, ir.False)), "%s", purpose)
}
