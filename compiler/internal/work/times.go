package work

import (
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/plan"
)

// RedatesRows reports whether a version can start at its snapshot's version, in place of its row's valid_time.
func (w *Space) RedatesRows() bool { return w.Plan.Tag.Times == plan.SnapshotClock }

// VersionTime is a snapshot's version as the start or end of an interval.
func (w *Space) VersionTime(version ir.Expr) ir.Expr {
	return ir.Widened(version, w.Flow.IntervalType())
}

// PostDated holds for an event whose time is further past its snapshot's version than time zones explain.
func (w *Space) PostDated() ir.Expr {
	if !w.RedatesRows() || !w.Event.Time.Type.IsMoment() {
		return ir.False
	}
	ahead := ir.Minus(ir.Micros(w.Event.Time), ir.Micros(w.Event.Seq[0]))
	return ahead.Gt(ir.Int((24 * time.Hour).Microseconds()))
}

// CredibleTime is an event's own time, or its snapshot's version if it is PostDated.
func (w *Space) CredibleTime() ir.Expr {
	if !w.RedatesRows() {
		return w.Event.Time
	}
	return ir.If(w.PostDated(), w.VersionTime(w.Event.Seq[0]), w.Event.Time)
}

// HasRereads reports whether versions can be timed by the rows of an incremental snapshot. Those carry
// the connector's clock, which is later than the changes that it has yet to send.
func (w *Space) HasRereads() bool { return w.Plan.Tag.Times == plan.CappedClock }

// IsReread holds for the sequence of such a row. It cannot be an anchor, since the next change may move its time.
func (w *Space) IsReread(seq ir.Tuple) ir.Expr {
	switch {
	case !w.HasRereads():
		return ir.False
	case w.Flow.OldOrder():
		return seq[3].Eq(ir.Int(flow.AfterPosition))
	}
	return seq[3].Eq(ir.Int(flow.IncrementalRow))
}

// TimeIsSpare holds for an event that can go without changing any later time.
func (n *Neighbours) TimeIsSpare() ir.Expr {
	time, reread := n.w.CredibleTime(), n.w.IsReread(n.w.Event.Seq)
	spare := ir.Test(ir.OpLe, time, n.Ahead(time))
	if !n.w.HasRereads() {
		return spare
	}
	return ir.And(spare, ir.Not(n.Ahead(reread)), ir.Not(ir.Holds(n.Behind(reread))))
}
