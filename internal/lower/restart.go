package lower

import (
	"math"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/ir"
)

// A connector's snapshot row carries the time at which it was read, which may
// be this much later than the commits that follow it in the log.
const longestSnapshot = 24 * time.Hour

// refuseRestarts catches two events of a key whose positions cannot be compared, where
// the newer would pass for a very late one: a log that began again, or a position on only one of them.
func (l *Flow) refuseRestarts() []ir.Step {
	if !l.LogOrdered() || l.ValidTime != "" { // with valid_time the commit time is not kept
		return nil
	}
	e := l.event
	micros := func(t ir.Expr) ir.Expr { return ir.Call(ir.OpMicros, bigint, t) }
	epoch, arrival, byTime := e.seq[0], ir.When(l.comesFrom(fromBatch), e.arrival), e.seq[1].Eq(micros(e.time))
	next := ir.Tuple{l.workColumn("next_epoch", bigint), l.workColumn("next_time", e.time.Type), l.workColumn("next_arrival", bigint), l.workColumn("next_by_time", boolean)}
	nextEpoch, nextTime, nextArrival, nextByTime := next[0], next[1], next[2], next[3]
	frame := &ir.Frame{Name: "by_key", Partition: l.keys, Order: e.seq.Ascending()}
	ahead := ir.Tuple{epoch, e.time, arrival, byTime}.Map(func(of ir.Expr) ir.Expr { return frame.Apply(ir.OpLead, of) })
	pairs := ir.Named{Name: "in_log_order", Input: ir.Window{
		Input: ir.Where(l.work.events.Rows(), ir.Not(l.implied())), Frames: []*ir.Frame{frame},
		Outputs: slices.Concat(l.identity().Outputs(), set(e.time, e.time), ahead.As(next)),
	}}
	fromSnapshot := ir.Test(ir.OpIn, e.seq[3], ir.Int(-1), ir.Int(math.MaxInt64))
	slack := ir.If(fromSnapshot, ir.Int(max(longestSnapshot, l.Source.ClockSkew).Microseconds()), ir.Int(l.Source.ClockSkew.Microseconds()))
	mixed, restarted := ir.Not(byTime.Eq(nextByTime)), ir.Test(ir.OpGt, minus(micros(e.time), micros(nextTime)), slack)
	rows := ir.Where(pairs, epoch.Eq(nextEpoch), ir.Or(l.comesFrom(fromBatch), nextArrival.NotNull()), ir.Or(mixed, restarted))
	message := ir.If(mixed,
		ir.Concat(ir.Str("for "), l.describedKey(), ir.Str(", one event has a log position and another has none, so they cannot be ordered")),
		ir.Concat(ir.Str("the log position seems to have started again: for "), l.describedKey(), ir.Str(", an event committed at "), e.time.AsText(),
			ir.Str(" has a lower position than one committed at "), nextTime.AsText()))
	hint := "after a failover or a change in the producer's settings, raise source.epoch by one for the newer events; if a clock stepped back, raise source.clock_skew"
	return []ir.Step{step(ir.Reconcile, refuse(rows, l.identity(), hint, message, arrival, nextArrival),
		"refuse the batch if a lower log position has a clearly later commit time, or only some of a key's events have a position")}
}
