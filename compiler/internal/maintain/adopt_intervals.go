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
	id               ir.Expr // the one that a version had, if the flow keeps those
}

func newIntervals(w *work.Space, old program.OldHistory) intervals {
	shown := w.Flow.IntervalType()
	v := intervals{Space: w, old: old, start: w.WorkColumn("from", shown), end: w.WorkColumn("to", shown),
		next: w.WorkColumn("next", shown), marked: w.WorkColumn("marked", ir.Boolean)}
	if w.KeptIDs != nil {
		v.id = w.WorkColumn("old_id", schema.KeptID.Type)
	}
	columns := slices.Concat(w.Keys, w.Values, ir.Tuple{v.start, v.end, w.In.Problem, w.Event.Deleted, v.id})
	v.read = schema.WorkTable("adopted", "the old table's versions", []string{w.In.Arrival.Name},
		ir.Required(w.In.Arrival), ir.Optional(columns...))
	v.ordered = schema.WorkTable("ordered", "those versions, each with the start of the next",
		v.read.Key, v.read.Columns, ir.Optional(v.next, v.marked))
	return v
}

func (v intervals) isTimed() bool { return v.end.Type.IsMoment() }

// atKey is a message about a key of the old table.
func (v intervals) atKey(message ...ir.Expr) ir.Expr {
	return ir.Concat(ir.Str("table "+v.old.Table.String()+", at "), v.DescribedKey(), ir.Concat(message...))
}

// openEnded makes NULL of the ends that stand for none.
func (v intervals) openEnded(end ir.Expr) ir.Expr {
	closed := ir.True
	if v.old.OpenEnd.Valid {
		closed = end.Lt(ir.Lit(v.old.OpenEnd.Text, end.Type))
	}
	if v.isTimed() {
		closed = ir.And(closed, ir.Micros(end).Le(ir.Plus(ir.NowMicros, micros(farFuture))))
	}
	return ir.When(closed, end)
}

// lasting is the rows that become versions, unless they are repeats. It leaves out the forgotten keys.
func (v intervals) lasting() ir.Relation {
	var rows ir.Relation = v.read.Rows()
	if v.Flow.Forgets {
		kept := v.NotForgotten(v.read.As("v"), "v", ir.True)
		rows = ir.Named{Name: "not_forgotten", Input: ir.SelectFrom(kept, v.read.All().In("v").Outputs())}
	}
	return ir.Where(rows, ir.Test(ir.OpDiffers, v.start, v.end))
}

// grain is the step from a version's last value to the next one's first, in microseconds where those are times.
var grain = ir.Var("grain", ir.BigInt)

// findGrain takes the largest unit in which all the starts and ends are whole.
func (v intervals) findGrain() ir.Step {
	unit, coarser := ir.Int(1), micros(day)
	if v.isTimed() {
		unit = coarser
		for _, finer := range []time.Duration{time.Second, time.Millisecond, time.Microsecond} {
			hasRest := func(t ir.Expr) ir.Expr {
				return ir.Not(ir.Call(ir.OpRemainder, ir.BigInt, ir.Micros(t), coarser).Eq(ir.Int(0)))
			}
			unit, coarser = ir.If(ir.Or(hasRest(v.start), hasRest(v.end)), micros(finer), unit), micros(finer)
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
	said := slices.Concat(v.Values, ir.Present(v.start, v.end, v.Event.Deleted, v.id))
	before := said.Map(func(e ir.Expr) ir.Expr { return frame.Apply(ir.OpLag, e) })
	repeats := ir.Set(isRepeat, ir.And(said.Each(ir.OpSame, before)...))
	ordered := frame.Over(ir.Where(ir.With("compared", frame.Over(v.lasting(), all, repeats)), ir.Not(isRepeat)),
		all, ir.Set(v.next, frame.Apply(ir.OpLead, v.start)), ir.Set(v.marked, frame.Apply(ir.OpLead, v.Event.Deleted)))
	steps = append(steps, ir.Reconcile.Step(ir.Insert{Into: v.ordered, Rows: ordered},
		"order each key's versions, leaving out repeats and those of no length"))
	if v.old.InclusiveEnds && v.isTimed() { // a last moment may be 23:59:59 or 23:59:59.997 beside finer starts
		nearly := ir.And(v.end.Lt(v.next), v.gap().Lt(micros(time.Second)))
		closed := ir.UpdateWhere(v.ordered, nearly, ir.Set(v.end, v.next.In(ir.Written)))
		steps = append(steps, ir.Reconcile.Step(closed, "close the gaps of less than a second"))
	}
	return steps
}

// overlaps holds for an interval that ends before it starts, or after the next one does.
func overlaps(start, end, next ir.Expr) ir.Expr {
	return ir.Or(end.Lt(start), next.Lt(end), ir.And(end.IsNull(), next.NotNull()))
}

// withNext adds to some outputs of a table's rows the start of the key's next row.
func withNext(name string, t *ir.Table, keys, order ir.Tuple, outputs []ir.Output, start, next ir.Expr) ir.Named {
	frame := &ir.Frame{Name: "by_key", Partition: keys, Order: order.Ascending()}
	return ir.With(name, frame.Over(t.Rows(), outputs, ir.Set(next, frame.Apply(ir.OpLead, start))))
}

// check refuses intervals that overlap, and those that can be read in two ways.
func (v intervals) check() []ir.Step {
	rows, table := v.ordered.Rows(), "table "+v.old.Table.String()
	wrong := ir.Where(rows, overlaps(v.start, v.end, v.next))
	steps := []ir.Step{work.Finding(wrong, v.Keys, "the intervals of %s overlap, or end before they start",
		v.old.Table)}
	refuse := func(rows ir.Relation, order ir.Tuple, purpose, hint string, message ir.Expr) {
		steps = append(steps, ir.Reconcile.Step(ir.Refuse(rows, order, hint, message), "%s", purpose))
	}
	refuse(wrong, v.Keys, "refuse overlaps", "correct them in a copy of the table, and adopt that",
		ir.Concat(ir.Str("intervals overlap for "), v.DescribedKey()))

	const ifOpen = "if that stands for no end, give it as --open-end; if not, give a later one"
	switch {
	case !v.old.OpenEndUnknown:
	case v.isTimed():
		future := ir.Micros(v.end).Gt(ir.Plus(ir.NowMicros, micros(day))) // a day is for time zones
		refuse(ir.Where(rows, future), v.Keys, "refuse an end in the future", ifOpen,
			v.atKey(ir.Str(": a version ends in the future, at "), v.end.AsText()))
	default:
		last := ir.Named{Name: "last_ends", Input: ir.Aggregate{Input: ir.Where(rows, v.next.IsNull()),
			Outputs: ir.Set(v.end, ir.Max(v.end)),
			Having:  ir.And(ir.Count().Eq(ir.Count(v.end)), ir.Max(v.end).NotNull())}}
		refuse(last, nil, "refuse a history in which all keys have ended", ifOpen,
			ir.Concat(ir.Str(table+" has no current row: its last keys end at "), v.end.AsText()))
	}
	if v.old.EndsUnknown {
		step := grain
		if v.isTimed() {
			step = ir.Call(ir.OpGreatest, ir.BigInt, grain, micros(time.Second))
		}
		// A row of no length counts here: with inclusive ends it is a version of one day.
		bounds := ir.Tuple{v.start, v.end}
		followed := withNext("followed", v.read, v.Keys, bounds[:1], bounds.Outputs(), v.start, v.next)
		least := v.WorkColumn("least_gap", v.gap().Type)
		gaps := ir.GroupBy(ir.Where(followed, v.next.Gt(v.start)), nil, ir.Set(least, ir.Min(v.gap())))
		narrow := ir.Where(ir.With("gaps", gaps), ir.Test(ir.OpBetween, least, ir.Int(1), step))
		refuse(narrow, nil, "refuse ends that seem to be inclusive",
			"if it is, give --inclusive-ends; if the keys really were gone in between, give --inclusive-ends=false",
			ir.Str("in "+table+" no version starts where the one before ends, so "+v.old.End+
				" seems to be a version's last moment"))
	}
	return steps
}
