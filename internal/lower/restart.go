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

// refuseRestarts catches a log that began again, whose new events would pass for very late ones.
func (l *Flow) refuseRestarts() []ir.Step {
	if !l.LogOrdered() || l.ValidTime != "" { // with valid_time the commit time is not kept
		return nil
	}
	e := l.event
	frame := &ir.Frame{Name: "by_key", Partition: l.keys, Order: e.seq.Ascending()}
	own := ir.Tuple{e.seq[0], e.time, ir.When(l.comesFrom(fromBatch), e.arrival)}
	next := ir.Tuple{l.workColumn("next_epoch", bigint), l.workColumn("next_time", e.time.Type), l.workColumn("next_arrival", bigint)}
	pairs := ir.Named{Name: "in_log_order", Input: ir.Window{
		Input: ir.Where(l.work.events.Rows(), ir.Not(l.implied())), Frames: []*ir.Frame{frame},
		Outputs: slices.Concat(l.identity().Outputs(), set(e.time, e.time), own.Map(func(of ir.Expr) ir.Expr { return frame.Apply(ir.OpLead, of) }).As(next)),
	}}
	micros := func(t ir.Expr) ir.Expr { return ir.Call(ir.OpMicros, bigint, t) }
	fromSnapshot := ir.Test(ir.OpIn, e.seq[3], ir.Int(-1), ir.Int(math.MaxInt64))
	slack := ir.If(fromSnapshot, ir.Int(max(longestSnapshot, l.Source.ClockSkew).Microseconds()), ir.Int(l.Source.ClockSkew.Microseconds()))
	rows := ir.Where(pairs, own[0].Eq(next[0]), ir.Or(l.comesFrom(fromBatch), next[2].NotNull()), ir.Test(ir.OpGt, minus(micros(e.time), micros(next[1])), slack))
	message := ir.Concat(ir.Str("the log position seems to have started again: for "), l.describedKey(), ir.Str(", an event committed at "), e.time.AsText(),
		ir.Str(" has a lower position than one committed at "), next[1].AsText())
	hint := "after a failover, raise source.epoch by one for the events of the new log; if it was the clock that stepped back, raise source.clock_skew"
	return []ir.Step{step(ir.Reconcile, refuse(rows, l.identity(), hint, message, own[2], next[2]),
		"refuse the batch if a lower log position has a clearly later commit time")}
}
