package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
)

// admitTruncates stores the batch's truncates, and returns the work table that lists them.
func (l *Flow) admitTruncates() (*ir.Table, []ir.Step) {
	s := l.stored
	cuts := l.workTable("truncates", "the batch's truncates", s.seq.Names(), l.indexed(s.seq), optional(s.time))
	rows := ir.Named{Name: "truncating", Input: project(
		ir.Where(l.in.table.Rows(), l.usable(), l.isTruncate(), ir.Not(l.beforeHorizon(l.inputSequence()))),
		l.inputSequence().As(s.seq), set(s.time, l.inputTime()))}
	distinct := ir.Aggregate{Input: rows, Groups: s.seq, Outputs: append(s.seq.Outputs(), set(s.time, ir.Max(s.time))...)}
	same := s.seq.Match(ir.Written, ir.Given)
	known := same
	if l.Timed() {
		known = ir.And(same, ir.Test(ir.OpLe, s.time.In(ir.Written), s.time.In(ir.Given)))
	}
	steps := []ir.Step{step(ir.Reconcile, ir.Insert{Into: cuts, Rows: distinct}, "take the batch's truncates")}
	if !l.options.Sliced { // each slice must still apply them to its own keys
		steps = append(steps, step(ir.Reconcile, ir.Delete{From: cuts, Using: l.Truncates, Where: known}, "but not those that are already stored"))
	} else if l.Timed() {
		steps = append(steps, step(ir.Reconcile, ir.Update{Table: cuts, From: l.Truncates.As(ir.Given), Where: known, Set: set(s.time, s.time.In(ir.Given))},
			"keep the later time of one that is already stored"))
	}
	steps = append(steps,
		step(ir.Reconcile, ir.Delete{From: l.Truncates, Using: cuts, Where: same}, "make room for them"),
		step(ir.Reconcile, insert(l.Truncates, cuts.Rows(), cuts.All().Outputs()), "store them"))
	if l.options.Scratch {
		pairs := l.pairWithKeys(cuts)
		pairs.Distinct = true
		steps = append(steps, step(ir.Reconcile, ir.Insert{Into: l.cutKeys(), Rows: pairs}, "pair them with the target's keys"))
	}
	return cuts, steps
}

// truncatedKeys pairs each of the batch's truncates with each key in the target.
func (l *Flow) truncatedKeys(cuts *ir.Table) ir.Relation {
	if l.options.Scratch { // the statement that finds anchors reads the target too, and MySQL opens a temporary table only once
		return project(l.cutKeys().Rows(), l.keys.Outputs(), l.event.seq.Outputs())
	}
	return l.pairWithKeys(cuts)
}

func (l *Flow) cutKeys() *ir.Table {
	return l.workTable("truncated", "the keys that the batch's truncates touch", names(l.keys, l.event.seq), l.indexed(l.keys, l.event.seq))
}

func (l *Flow) pairWithKeys(cuts *ir.Table) ir.Project {
	keys := l.keys.In("t")
	return project(ir.Where(ir.Join{Left: cuts.As("c"), Right: l.History.As("t")}, l.inSlice(keys, VarSlice)),
		keys.Outputs(), l.stored.seq.In("c").As(l.event.seq))
}

func (l *Flow) gatherTruncates() ir.Step {
	e, seq := l.event, l.stored.seq.In("c")
	rows := ir.Where(ir.Join{Left: l.Truncates.As("c"), Right: l.work.reach.As("r")}, l.pastAnchor(seq, ir.OpGt))
	return step(ir.Reconcile, insert(l.work.events, rows, slices.Concat(
		l.keys.In("r").Outputs(), seq.As(e.seq), set(e.origin, ir.Str(fromTruncate)), set(e.arrival, ir.Int(0)),
		set(e.deleted, ir.True), set(e.time, l.stored.time.In("c")), l.noFlags(),
	)), "add the delete that each truncate after the anchor implies")
}
