package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// refuseRestarts catches two events of a key whose order and times disagree, so that the newer would pass for a
// very late one: a log or a counter that began again, or a position on only one of them.
// Package logorder checks a log as a whole.
func refuseRestarts(w *work.Space) []ir.Step {
	f, e := w.Flow, w.Event
	inLog := f.LogOrdered() && f.ValidTime == "" // with valid_time the commit time is not kept
	isCounter := f.Source.ChecksClock && f.IntervalType().IsMoment()
	if !inLog && !isCounter {
		return nil
	}
	frame := w.ByKey()
	if inLog { // each epoch has a clock of its own
		frame = &ir.Frame{Name: "in_epoch", Partition: append(slices.Clone(w.Keys), e.Seq[0]), Order: e.Seq[1:].Ascending()}
	}
	outputs := slices.Concat(w.Identity().Outputs(), ir.Set(e.Time, e.Time))
	ahead := func(name string, of ir.Expr) ir.Expr {
		column := w.WorkColumn("next_"+name, of.Type)
		outputs = append(outputs, ir.Set(column, frame.Apply(ir.OpLead, of))...)
		return column
	}
	arrival := ir.When(w.From(work.New), e.Arrival)
	nextTime, nextArrival := ahead("time", e.Time), ahead("arrival", arrival)
	wrong := ir.Test(ir.OpGt, ir.Minus(ir.Micros(e.Time), ir.Micros(nextTime)), ir.Int(f.Source.ClockSkew.Microseconds()))

	order := strings.Join(f.SequenceNames(), ", ")
	hint := fmt.Sprintf("to put the new events after the old, add a large number to %s under derive, and migrate", order)
	if inLog {
		order, hint = "the log position", "raise source.epoch by one for the newer events, or set source.restarts"
	}
	message := ir.Concat(ir.Str(order+" seems to have started again: for "), w.DescribedKey(),
		ir.Str(", an event committed at "), e.Time.AsText(),
		ir.Str(" has a lower position than one committed at "), nextTime.AsText())
	if inLog {
		// A connector's snapshot row has the time at which it was read.
		wasRead := ir.Test(ir.OpIn, e.Seq[3], ir.Int(flow.IncrementalRow), ir.Int(flow.SnapshotRow), ir.Int(flow.AfterPosition))
		wrong = ir.And(ir.Test(ir.OpLt, e.Seq[2], ir.Int(flow.FileLines)), ir.Not(wasRead), wrong)
		if f.OldOrder() { // such a flow may hold both kinds in one epoch, for different keys
			byTime := e.Seq[1].Eq(ir.Micros(e.Time))
			mixed := ir.Not(byTime.Eq(ahead("by_time", byTime)))
			wrong = ir.Or(mixed, wrong)
			message = ir.If(mixed, ir.Concat(ir.Str("for "), w.DescribedKey(),
				ir.Str(", one event has a log position and another has none, so they cannot be ordered")), message)
		}
	}
	pairs := ir.Named{Name: "in_order", Input: ir.Window{
		Input: ir.Where(w.Events.Rows(), ir.Not(implied(w))), Frames: []*ir.Frame{frame}, Outputs: outputs}}
	rows := ir.Where(pairs, ir.Or(w.From(work.New), nextArrival.NotNull()), wrong)
	hint += "; if a clock stepped back, raise source.clock_skew"
	return []ir.Step{ir.Reconcile.Step(ir.Refuse(rows, w.Identity(), hint, message, arrival, nextArrival),
		"refuse the batch if a lower position has a clearly later commit time")}
}
