package tag

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// capRereads adds a time to the events: for a row that was read again, no later than the key's next change.
func capRereads(w *work.Space, events ir.Relation) (ir.Named, ir.Expr) {
	e, reread := w.Event, w.IsReread(w.Event.Seq)
	changes, time := w.WorkColumn("changes_before", ir.BigInt), w.WorkColumn("capped_time", e.Time.Type)
	byKey, change := w.ByKey(), ir.If(reread, ir.Int(0), ir.Int(1))
	counted := ir.Named{Name: "counted", Input: ir.Window{Input: events, Frames: []*ir.Frame{byKey},
		Outputs: slices.Concat(w.Events.All().Outputs(), ir.Set(changes, ir.Minus(byKey.Apply(ir.OpSum, change), change)))}}
	// A change and the rereads just before it share that count.
	stretch := &ir.Frame{Name: "change_first", Partition: append(slices.Clone(w.Keys), changes), Order: ir.Tuple{reread}.Ascending()}
	capped := ir.Call(ir.OpLowest, time.Type, e.Time, stretch.Apply(ir.OpFirst, ir.When(ir.Not(reread), e.Time)))
	return ir.Named{Name: "capped", Input: ir.Window{Input: counted, Frames: []*ir.Frame{stretch},
		Outputs: slices.Concat(passedOn(counted), ir.Set(time, capped))}}, time
}

// passedOn is every column of the rows, which a dialect writes as *.
func passedOn(rows ir.Named) []ir.Output { return ir.ColumnsOf(ir.OutputsOf(rows.Input)).Outputs() }

// clock is the columns from which the starts and ends of a key's versions follow, where those are times.
type clock struct {
	*work.Space
	nextTime, keyStart ir.Expr
	// Under snapshots: whether the next event is post-dated and is new, and whether the key's first is both.
	nextPostDated, nextIsNew, firstRedated ir.Expr
}

func newClock(w *work.Space) clock {
	shown := w.Flow.IntervalType()
	c := clock{Space: w, nextTime: w.WorkColumn("next_time", shown), keyStart: w.WorkColumn("key_start", shown)}
	if w.Event.Redated.Exists() {
		c.nextPostDated = w.WorkColumn("next_post_dated", ir.Boolean)
		c.nextIsNew, c.firstRedated = w.WorkColumn("next_is_new", ir.Boolean), w.WorkColumn("first_redated", ir.Boolean)
	}
	return c
}

// marks are its outputs in the pass over each key's events.
func (c clock) marks(byKey *ir.Frame, time ir.Expr) []ir.Output {
	e, isNew := c.Event, c.From(work.New)
	return slices.Concat(
		ir.Set(e.Clock, byKey.Apply(ir.OpMax, anchored(c.Space, e.OldClock, time))),
		ir.Set(c.nextTime, byKey.Apply(ir.OpLead, time)),
		ir.Set(c.keyStart, byKey.Apply(ir.OpFirst, anchored(c.Space, e.OldStart, time))),
		ir.Set(c.nextPostDated, byKey.Apply(ir.OpLead, c.PostDated())),
		ir.Set(c.nextIsNew, byKey.Apply(ir.OpLead, ir.And(isNew, ir.Not(c.Gone())))),
		ir.Set(c.firstRedated, byKey.Apply(ir.OpFirst, ir.And(isNew, c.PostDated()))))
}

// notBefore keeps a time from stepping back behind the key's clock. NULL stays NULL.
func (c clock) notBefore(time ir.Expr) ir.Expr {
	return ir.If(ir.Test(ir.OpLt, time, c.Event.Clock), c.Event.Clock, time)
}

// redate starts a version at its snapshot's version if its row's time is no later than the key's last change.
//
// That change may itself have been redated, so staleness runs on from one version to the next. It begins with a row
// whose time is not past the clock, and ends with one whose time is past the snapshot that opened the version before.
// First is the version that opened a run. The result holds for a run whose successor is stale.
func (c clock) redate(marked ir.Named, byEnds *ir.Frame, first ir.Expr) (ir.Named, ir.Expr) {
	e := c.Event
	begins := ir.Test(ir.OpLe, c.nextTime, e.Clock)
	decides, stale := c.WorkColumn("decides", ir.Boolean), c.WorkColumn("next_is_stale", ir.Boolean)
	carried := passedOn(marked)
	judged := ir.Named{Name: "judged", Input: ir.Window{Input: marked, Frames: []*ir.Frame{byEnds}, Outputs: slices.Concat(
		carried, ir.Set(decides, ir.Or(begins, ir.Test(ir.OpGt, c.nextTime, c.VersionTime(first)))))}}
	last := func(holds ir.Expr) ir.Expr { return byEnds.Apply(ir.OpMax, ir.When(holds, e.Seq[0])) }
	chained := ir.Named{Name: "chained", Input: ir.Window{Input: judged, Frames: []*ir.Frame{byEnds},
		Outputs: slices.Concat(carried, ir.Set(stale, ir.Holds(last(decides).Eq(last(begins)))))}}
	return chained, stale
}
