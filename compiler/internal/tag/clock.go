package tag

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/plan"
)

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

// mark is the first pass of runs, with the clock's columns after the given ones.
func (c clock) mark(events ir.Relation, byKey *ir.Frame, marks []ir.Output) ir.Named {
	e, isNew := c.Event, c.From(work.New)
	carried, time := c.Events.All().Outputs(), c.CredibleTime()
	if c.Plan.Tag.Times == plan.CappedClock {
		time = c.WorkColumn("capped_time", e.Time.Type)
		capped := c.capRereads(events, time)
		events, carried = capped, passedOn(capped)
	}
	return ir.With("marked", byKey.Over(events, carried, marks,
		ir.Set(e.Clock, byKey.Apply(ir.OpMax, anchored(c.Space, e.OldClock, time))),
		ir.Set(c.nextTime, byKey.Apply(ir.OpLead, time)),
		ir.Set(c.keyStart, byKey.Apply(ir.OpFirst, anchored(c.Space, e.OldStart, time))),
		ir.Set(c.nextPostDated, byKey.Apply(ir.OpLead, c.PostDated())),
		ir.Set(c.nextIsNew, byKey.Apply(ir.OpLead, ir.And(isNew, ir.Not(c.Gone())))),
		ir.Set(c.firstRedated, byKey.Apply(ir.OpFirst, ir.And(isNew, c.PostDated())))))
}

// capRereads adds a time to the events: for a row that was read again, no later than the key's next change.
func (c clock) capRereads(events ir.Relation, time ir.Expr) ir.Named {
	e, byKey, reread := c.Event, c.ByKey(), c.IsReread(c.Event.Seq)
	changes, soFar := c.WorkColumn("change", ir.BigInt), byKey.Apply(ir.OpCount, ir.When(ir.Not(reread), ir.Int(1)))
	count := ir.Set(changes, ir.Plus(soFar, ir.If(reread, ir.Int(1), ir.Int(0))))
	counted := ir.With("counted", byKey.Over(events, c.Events.All().Outputs(), count))
	// A change and the rereads just before it share that number.
	partition := append(slices.Clone(c.Keys), changes)
	stretch := &ir.Frame{Name: "change_first", Partition: partition, Order: ir.Tuple{reread}.Ascending()}
	capped := ir.Call(ir.OpLowest, time.Type, e.Time, stretch.Apply(ir.OpFirst, ir.When(ir.Not(reread), e.Time)))
	return ir.With("capped", stretch.Over(counted, passedOn(counted), ir.Set(time, capped)))
}

// passedOn is every column of the rows, which a dialect writes as *.
func passedOn(rows ir.Named) []ir.Output { return ir.ColumnsOf(ir.OutputsOf(rows.Input)).Outputs() }

// interval gives the rows that the second pass reads, and its outputs for a run's times.
// First is the sequence that opened a run, and next the one that follows it.
func (c clock) interval(marked ir.Named, byEnds *ir.Frame, first, next ir.Expr) (ir.Named, []ir.Output) {
	e := c.Event
	ofRunBefore := func(value, otherwise ir.Expr) ir.Expr { return byEnds.Apply(ir.OpLag, value).Else(otherwise) }
	if c.Plan.Tag.Times != plan.SnapshotClock {
		end := c.notBefore(c.nextTime)
		start := ofRunBefore(end, c.keyStart)
		return marked, slices.Concat(ir.Set(e.Start, start), ir.Set(e.End, end), ir.Set(e.Clock, e.Clock))
	}
	rows, stale := c.findStale(marked, byEnds, first)
	end := c.notBefore(ir.If(stale, c.VersionTime(next), c.nextTime))
	start := ofRunBefore(end, c.keyStart)
	moved := ir.And(stale, ir.Not(c.VersionTime(next).Eq(c.nextTime)))
	redated := ofRunBefore(ir.And(c.nextIsNew, ir.Or(moved, c.nextPostDated)), c.firstRedated)
	return rows, slices.Concat(ir.Set(e.Start, start), ir.Set(e.End, end), ir.Set(e.Clock, c.notBefore(start)),
		ir.Set(e.Redated, redated))
}

// notBefore keeps a time from stepping back behind the key's clock. NULL stays NULL.
func (c clock) notBefore(time ir.Expr) ir.Expr {
	return ir.If(time.Lt(c.Event.Clock), c.Event.Clock, time)
}

// findStale adds a column that holds for a run whose successor's time is no later than the key's last change.
// That successor starts at its snapshot's version instead.
//
// The last change may itself have been redated, so staleness runs on from one version to the next. It begins with a
// row whose time is not past the clock, and ends with one whose time is past the snapshot that opened the run before.
func (c clock) findStale(marked ir.Named, byEnds *ir.Frame, first ir.Expr) (ir.Named, ir.Expr) {
	begins, ends := c.nextTime.Le(c.Event.Clock), c.nextTime.Gt(c.VersionTime(first))
	decides, stale := c.WorkColumn("decides", ir.Boolean), c.WorkColumn("next_is_stale", ir.Boolean)
	judged := ir.With("judged", byEnds.Over(marked, passedOn(marked), ir.Set(decides, ir.Or(begins, ends))))
	last := func(holds ir.Expr) ir.Expr { return byEnds.Apply(ir.OpMax, ir.When(holds, c.Event.Seq[0])) }
	isStale := ir.Holds(last(decides).Eq(last(begins)))
	return ir.With("chained", byEnds.Over(judged, passedOn(marked), ir.Set(stale, isStale))), stale
}
