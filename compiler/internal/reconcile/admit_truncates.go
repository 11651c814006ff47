package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// admitTruncates stores the batch's truncates, and gives each key that they can affect a stand-in among the events.
func admitTruncates(w *work.Space) []ir.Step {
	if w.Truncates == nil {
		return nil
	}
	e, s := w.Event, w.Stored
	cuts := schema.WorkTable("truncates", "the batch's truncates", e.Seq.Names(), w.Indexed(e.Seq), ir.Optional(e.Time))
	rows := ir.Named{Name: "truncating", Input: ir.SelectFrom(
		ir.Where(w.In.Table.Rows(), usable(w), isTruncate(w), ir.Not(w.BeforeHorizon(inputSequence(w)))),
		inputSequence(w).As(e.Seq), ir.Set(e.Time, inputTime(w)))}
	stored := append(e.Seq.As(s.Seq), ir.Set(s.Time, e.Time)...)
	known := e.Seq.In(ir.Written).Eq(s.Seq.In(ir.Given))
	if w.Flow.Timed() {
		known = ir.And(known, ir.Test(ir.OpLe, e.Time.In(ir.Written), s.Time.In(ir.Given)))
	}
	steps := []ir.Step{ir.Reconcile.Step(ir.Insert{Into: cuts, Rows: distinctTruncates(rows, e.Seq, e.Time)}, "take the batch's truncates")}
	if w.Origins != nil {
		steps = append(steps, ir.Reconcile.Step(ir.InsertInto(w.Origins, cuts.Rows(), stored, ir.Set(schema.Batch, work.Batch)), ""))
	}
	if !w.Options.Split { // each slice must still apply them to its own keys
		steps = append(steps, ir.Reconcile.Step(ir.Delete{From: cuts, Using: w.Truncates, Where: known}, "but not those that are already stored"))
	} else if w.Flow.Timed() {
		steps = append(steps, ir.Reconcile.Step(ir.Update{Table: cuts, From: w.Truncates.As(ir.Given), Where: known, Set: ir.Set(e.Time, s.Time.In(ir.Given))},
			"keep the later time of one that is already stored"))
	}
	keys := w.Keys.In("t")
	pairs := ir.Where(ir.Join{Left: cuts.As("c"), Right: w.Target.As("t")}, inSlice(w, keys, program.Slice))
	return append(steps,
		ir.Reconcile.Step(ir.Delete{From: w.Truncates, Using: cuts, Where: s.Seq.In(ir.Written).Eq(e.Seq.In(ir.Given))}, "store them"),
		ir.Reconcile.Step(ir.InsertInto(w.Truncates, cuts.Rows(), stored), ""),
		ir.Reconcile.Step(ir.Insert{Into: w.Events, Rows: ir.DistinctFrom(pairs, impliedDelete(w, keys, e.Seq, e.Time))}, "give each key in the target a stand-in for them, so that its events are gathered"))
}

// distinctTruncates keeps, of the truncates with one sequence, the one with the latest time.
func distinctTruncates(rows ir.Relation, seq ir.Tuple, time ir.Expr) ir.Aggregate {
	return ir.Aggregate{Input: rows, Groups: seq, Outputs: append(seq.Outputs(), ir.Set(time, ir.Max(time))...)}
}

func dropStandIns(w *work.Space) []ir.Step {
	if w.Truncates == nil {
		return nil
	}
	return []ir.Step{ir.Reconcile.Step(ir.DeleteWhere(w.Events, w.From(work.Truncate)), "drop the stand-ins")}
}

// impliedDelete is the event that a truncate, read as c, implies for a key.
func impliedDelete(w *work.Space, keys, seq ir.Tuple, time ir.Expr) []ir.Output {
	e := w.Event
	return slices.Concat(keys.Outputs(), seq.In("c").As(e.Seq), ir.Set(e.Origin, ir.Str(work.Truncate)), ir.Set(e.Arrival, ir.Int(0)),
		ir.Set(e.Deleted, ir.True), ir.Set(e.Time, time.In("c")), ir.Set(e.Place, ir.Int(0)))
}

// gatherTruncates adds the deletes that truncates imply. One from before a key's first gathered event deletes nothing, and
// matters only if its time is later, since the key's time never steps back. An anchor already holds that time.
func gatherTruncates(w *work.Space) []ir.Step {
	e, s := w.Event, w.Stored
	matters := func(cut ir.Tuple, time ir.Expr, event string) ir.Expr {
		after := cut.In("c").Order(ir.OpGt, e.Seq.In(event))
		if !w.Clocked() {
			return after
		}
		// The time of a row that was read again may be lowered.
		isLater := ir.Or(ir.Test(ir.OpGt, time.In("c"), e.Time.In(event)), w.IsReread(e.Seq.In(event)))
		return ir.Or(after, ir.And(ir.Not(w.From(work.Anchor)).In(event), isLater))
	}
	earliest := slices.Concat(w.Keys, e.Seq, ir.Present(e.Origin, e.Time))
	exposed := schema.WorkTable("exposed", "the first gathered event of each key that a truncate may affect", w.Keys.Names(),
		w.Indexed(w.Keys, e.Seq), ir.Optional(e.Origin, e.Time))

	limits := s.Seq.Map(ir.Max).As(e.Seq)
	if w.Clocked() {
		limits = append(limits, ir.Set(e.Time, ir.Max(s.Time))...)
	}
	greatest := ir.Named{Name: "greatest", Alias: "c", Input: ir.Aggregate{Input: w.Truncates.Rows(), Outputs: limits}}
	// Ties are not settled yet. The event with the earliest time stands for a tie, since it lets the most truncates through.
	frame := &ir.Frame{Name: "by_key", Partition: w.Keys.In("e"), Order: slices.Concat(e.Seq, ir.Present(e.Time)).In("e").Ascending()}
	rank, affected := w.WorkColumn("rank", ir.BigInt), w.WorkColumn("affected", ir.Boolean)
	ranked := ir.Named{Name: "ranked", Input: ir.Window{
		Input: ir.Where(ir.Join{Left: greatest, Right: w.Events.As("e")}, e.Seq[0].In("c").NotNull()), Frames: []*ir.Frame{frame},
		Outputs: slices.Concat(earliest.In("e").Outputs(), ir.Set(rank, frame.RowNumber()), ir.Set(affected, matters(e.Seq, e.Time, "e")))}}
	pairs := ir.Where(ir.Join{Left: exposed.As("k"), Right: w.Truncates.As("c")}, matters(s.Seq, s.Time, "k"))
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(exposed, ir.Where(ranked, rank.Eq(ir.Int(1)), affected), earliest.Outputs()), "find the keys that any truncate may affect"),
		ir.Reconcile.Step(ir.InsertInto(w.Events, pairs, impliedDelete(w, w.Keys.In("k"), s.Seq, s.Time), w.NoFlags()), "add the deletes that truncates imply for them"),
	}
}
