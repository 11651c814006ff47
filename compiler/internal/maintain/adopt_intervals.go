package maintain

import (
	"slices"
	"time"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

const (
	day = 24 * time.Hour
	// farFuture is how far ahead an end must be to stand for none, whatever its year.
	farFuture = 36525 * day
)

func micros(d time.Duration) ir.Expr { return ir.Int(d.Microseconds()) }

// intervals takes an old table's rows to versions with an exclusive end, which is NULL while they are current.
type intervals struct {
	*work.Space
	old              program.OldHistory
	read, ordered    *ir.Table
	start, end, next ir.Expr
	marked           ir.Expr // the next row marks a delete
}

func newIntervals(w *work.Space, old program.OldHistory) intervals {
	shown := w.Flow.IntervalType()
	v := intervals{Space: w, old: old, start: w.WorkColumn("from", shown), end: w.WorkColumn("to", shown),
		next: w.WorkColumn("next", shown), marked: w.WorkColumn("marked", ir.Boolean)}
	v.read = schema.WorkTable("adopted", "the old table's versions", []string{w.In.Arrival.Name}, ir.Required(w.In.Arrival),
		ir.Optional(slices.Concat(w.Keys, w.Values, ir.Tuple{v.start, v.end, w.In.Problem, w.Event.Deleted, oldID(w)})...))
	v.ordered = schema.WorkTable("ordered", "those versions, each with the start of the next",
		v.read.Key, v.read.Columns, ir.Optional(v.next, v.marked))
	return v
}

func (v intervals) isTimed() bool { return v.end.Type.IsMoment() }

// openEnded makes NULL of the ends that stand for none.
func (v intervals) openEnded(end ir.Expr) ir.Expr {
	closed := ir.True
	if v.old.OpenEnd.Valid {
		closed = ir.Test(ir.OpLt, end, ir.Lit(v.old.OpenEnd.Text, end.Type))
	}
	if v.isTimed() {
		closed = ir.And(closed, ir.Test(ir.OpLe, ir.Micros(end), ir.Plus(ir.NowMicros, micros(farFuture))))
	}
	return ir.When(closed, end)
}

// lasting is the rows that become versions, unless they are repeats.
func (v intervals) lasting() ir.Relation {
	return ir.Where(notForgotten(v.Space, v.read), ir.Test(ir.OpDiffers, v.start, v.end))
}

// grain is the step from a version's last value to the next one's first, in microseconds where those are times.
var grain = ir.Var("grain", ir.BigInt)

// findGrain takes the largest unit in which all the starts and ends are whole.
func (v intervals) findGrain() ir.Step {
	unit := ir.Int(1)
	if v.isTimed() {
		unit = micros(day)
		for _, units := range [][2]time.Duration{{day, time.Second}, {time.Second, time.Millisecond}, {time.Millisecond, time.Microsecond}} {
			hasRest := func(t ir.Expr) ir.Expr {
				return ir.Not(ir.Call(ir.OpRemainder, ir.BigInt, ir.Micros(t), micros(units[0])).Eq(ir.Int(0)))
			}
			unit = ir.If(ir.Or(hasRest(v.start), hasRest(v.end)), micros(units[1]), unit)
		}
	}
	return ir.Reconcile.Step(ir.AssignTotal(grain, v.read.Rows(), ir.Min(unit)), "find the unit of the starts and ends")
}

func (v intervals) endAfter(last ir.Expr) ir.Expr {
	switch {
	case !v.isTimed():
		return ir.Plus(last, ir.Widened(grain, last.Type))
	case last.Type.Kind == value.Date:
		midnight := ir.Widened(last, value.Timestamp.Type())
		return ir.Call(ir.OpCast, last.Type, v.endAfter(midnight))
	}
	return ir.Call(ir.OpAddMicros, last.Type, last, grain)
}

// gap is the distance from a version's end to the next one's start.
func (v intervals) gap() ir.Expr {
	if v.isTimed() {
		return ir.Minus(ir.Micros(v.next), ir.Micros(v.end))
	}
	return ir.Minus(v.next, v.end)
}

// order fills the table ordered.
func (v intervals) order() (steps []ir.Step) {
	if v.old.InclusiveEnds || v.old.EndsUnknown {
		steps = append(steps, v.findGrain())
	}
	if v.old.InclusiveEnds {
		later := ir.UpdateWhere(v.read, v.end.NotNull(), ir.Set(v.end, v.endAfter(v.end.In(ir.Written))))
		steps = append(steps, ir.Reconcile.Step(later, "end each version after its last moment"))
	}
	frame := &ir.Frame{Name: "by_key", Partition: v.Keys, Order: ir.Tuple{v.start, v.In.Arrival}.Ascending()}
	all, isRepeat := v.read.All().Outputs(), v.WorkColumn("is_repeat", ir.Boolean)
	said := slices.Concat(v.Values, ir.Present(v.start, v.end, v.Event.Deleted, oldID(v.Space)))
	before := said.Map(func(e ir.Expr) ir.Expr { return frame.Apply(ir.OpLag, e) })
	compared := ir.Named{Name: "compared", Input: ir.Window{Input: v.lasting(), Frames: []*ir.Frame{frame},
		Outputs: slices.Concat(all, ir.Set(isRepeat, ir.And(said.Each(ir.OpSame, before)...)))}}
	ordered := ir.Window{Input: ir.Where(compared, ir.Not(isRepeat)), Frames: []*ir.Frame{frame}, Outputs: slices.Concat(all,
		ir.Set(v.next, frame.Apply(ir.OpLead, v.start)), ir.Set(v.marked, frame.Apply(ir.OpLead, v.Event.Deleted)))}
	steps = append(steps, ir.Reconcile.Step(ir.Insert{Into: v.ordered, Rows: ordered},
		"order each key's versions, leaving out repeats and those of no length"))
	if v.old.InclusiveEnds && v.isTimed() { // a last moment may be 23:59:59 or 23:59:59.997 beside finer starts
		nearly := ir.And(ir.Test(ir.OpLt, v.end, v.next), ir.Test(ir.OpLt, v.gap(), micros(time.Second)))
		closed := ir.UpdateWhere(v.ordered, nearly, ir.Set(v.end, v.next.In(ir.Written)))
		steps = append(steps, ir.Reconcile.Step(closed, "close the gaps of less than a second"))
	}
	return steps
}

// check refuses intervals that overlap, and those that can be read in two ways.
func (v intervals) check() []ir.Step {
	rows, table := v.ordered.Rows(), "table "+v.old.Table.String()
	overlap := ir.Or(ir.Test(ir.OpLt, v.end, v.start), ir.Test(ir.OpLt, v.next, v.end), ir.And(v.end.IsNull(), v.next.NotNull()))
	var steps []ir.Step
	refuse := func(rows ir.Relation, order ir.Tuple, purpose, hint string, message ...ir.Expr) {
		steps = append(steps, ir.Reconcile.Step(ir.Refuse(rows, order, hint, ir.Concat(message...)), "%s", purpose))
	}
	steps = append(steps, work.Finding(ir.Where(rows, overlap), v.Keys, "the intervals of %s overlap, or end before they start", v.old.Table))
	refuse(ir.Where(rows, overlap), v.Keys, "refuse overlaps", "correct them in a copy of the table, and adopt that",
		ir.Str("intervals overlap for "), v.DescribedKey())

	const ifOpen = "if that stands for no end, give it as --open-end; if not, give a later one"
	switch {
	case !v.old.OpenEndUnknown:
	case v.isTimed():
		future := ir.Test(ir.OpGt, ir.Micros(v.end), ir.Plus(ir.NowMicros, micros(day))) // a day is for time zones
		refuse(ir.Where(rows, future), v.Keys, "refuse an end in the future", ifOpen,
			ir.Str(table+", at "), v.DescribedKey(), ir.Str(": a version ends in the future, at "), v.end.AsText())
	default:
		last := ir.Named{Name: "last_ends", Input: ir.Aggregate{Input: ir.Where(rows, v.next.IsNull()),
			Outputs: ir.Set(v.end, ir.Max(v.end)),
			Having:  ir.And(ir.Count().Eq(ir.Count(v.end)), ir.Max(v.end).NotNull())}}
		refuse(last, nil, "refuse a history in which all keys have ended", ifOpen,
			ir.Str(table+" has no current row: its last keys end at "), v.end.AsText())
	}
	if v.old.EndsUnknown {
		step := grain
		if v.isTimed() {
			step = ir.Call(ir.OpGreatest, ir.BigInt, grain, micros(time.Second))
		}
		// A row of no length counts here: with inclusive ends it is a version of one day.
		frame := &ir.Frame{Name: "by_key", Partition: v.Keys, Order: ir.Tuple{v.start}.Ascending()}
		followed := ir.Named{Name: "followed", Input: ir.Window{Input: v.read.Rows(), Frames: []*ir.Frame{frame},
			Outputs: slices.Concat(ir.Set(v.start, v.start), ir.Set(v.end, v.end), ir.Set(v.next, frame.Apply(ir.OpLead, v.start)))}}
		least := v.WorkColumn("least_gap", v.gap().Type)
		gaps := ir.Named{Name: "gaps", Input: ir.Aggregate{
			Input: ir.Where(followed, ir.Test(ir.OpGt, v.next, v.start)), Outputs: ir.Set(least, ir.Min(v.gap()))}}
		refuse(ir.Where(gaps, ir.Test(ir.OpBetween, least, ir.Int(1), step)), nil, "refuse ends that seem to be inclusive",
			"if it is, give --inclusive-ends; if the keys really were gone in between, give --inclusive-ends=false",
			ir.Str("in "+table+" no version starts where the one before ends, so "+v.old.End+" seems to be a version's last moment"))
	}
	return steps
}
