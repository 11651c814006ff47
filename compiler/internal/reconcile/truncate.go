package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/program"
	"github.com/scd2c/scd2c/internal/schema"
)

// admitTruncates stores the batch's truncates, and returns the work table that lists them.
func admitTruncates(w *work.Space) (*ir.Table, []ir.Step) {
	s := w.Stored
	cuts := schema.WorkTable("truncates", "the batch's truncates", s.Seq.Names(), w.Indexed(s.Seq), ir.Optional(s.Time))
	rows := ir.Named{Name: "truncating", Input: ir.SelectFrom(
		ir.Where(w.In.Table.Rows(), usable(w), isTruncate(w), ir.Not(w.BeforeHorizon(inputSequence(w)))),
		inputSequence(w).As(s.Seq), ir.Set(s.Time, inputTime(w)))}
	distinct := ir.Aggregate{Input: rows, Groups: s.Seq, Outputs: append(s.Seq.Outputs(), ir.Set(s.Time, ir.Max(s.Time))...)}
	same := s.Seq.Match(ir.Written, ir.Given)
	known := same
	if w.Flow.Timed() {
		known = ir.And(same, ir.Test(ir.OpLe, s.Time.In(ir.Written), s.Time.In(ir.Given)))
	}
	steps := []ir.Step{ir.Reconcile.Step(ir.Insert{Into: cuts, Rows: distinct}, "take the batch's truncates")}
	if !w.Options.Split { // each slice must still apply them to its own keys
		steps = append(steps, ir.Reconcile.Step(ir.Delete{From: cuts, Using: w.Truncates, Where: known}, "but not those that are already stored"))
	} else if w.Flow.Timed() {
		steps = append(steps, ir.Reconcile.Step(ir.Update{Table: cuts, From: w.Truncates.As(ir.Given), Where: known, Set: ir.Set(s.Time, s.Time.In(ir.Given))},
			"keep the later time of one that is already stored"))
	}
	steps = append(steps,
		ir.Reconcile.Step(ir.Delete{From: w.Truncates, Using: cuts, Where: same}, "make room for them"),
		ir.Reconcile.Step(ir.InsertInto(w.Truncates, cuts.Rows(), cuts.All().Outputs()), "store them"))
	if w.Scratch {
		pairs := pairWithKeys(w, cuts)
		pairs.Distinct = true
		steps = append(steps, ir.Reconcile.Step(ir.Insert{Into: cutKeys(w), Rows: pairs}, "pair them with the target's keys"))
	}
	return cuts, steps
}

// truncatedKeys pairs each of the batch's truncates with each key in the target.
func truncatedKeys(w *work.Space, cuts *ir.Table) ir.Relation {
	if w.Scratch { // the statement that finds anchors reads the target too, and MySQL opens a temporary table only once
		return ir.SelectFrom(cutKeys(w).Rows(), w.Keys.Outputs(), w.Event.Seq.Outputs())
	}
	return pairWithKeys(w, cuts)
}

func cutKeys(w *work.Space) *ir.Table {
	return schema.WorkTable("truncated", "the keys that the batch's truncates touch", ir.Names(w.Keys, w.Event.Seq), w.Indexed(w.Keys, w.Event.Seq))
}

func pairWithKeys(w *work.Space, cuts *ir.Table) ir.Project {
	keys := w.Keys.In("t")
	return ir.SelectFrom(ir.Where(ir.Join{Left: cuts.As("c"), Right: w.Target.As("t")}, inSlice(w, keys, program.Slice)),
		keys.Outputs(), w.Stored.Seq.In("c").As(w.Event.Seq))
}

func gatherTruncates(w *work.Space) ir.Step {
	e, seq := w.Event, w.Stored.Seq.In("c")
	rows := ir.Where(ir.Join{Left: w.Truncates.As("c"), Right: w.Reach.As("r")}, pastAnchor(w, seq, ir.OpGt))
	return ir.Reconcile.Step(ir.InsertInto(w.Events, rows, slices.Concat(
		w.Keys.In("r").Outputs(), seq.As(e.Seq), ir.Set(e.Origin, ir.Str(work.Truncate)), ir.Set(e.Arrival, ir.Int(0)),
		ir.Set(e.Deleted, ir.True), ir.Set(e.Time, w.Stored.Time.In("c")), w.NoFlags(),
	)), "add the delete that each truncate after the anchor implies")
}
