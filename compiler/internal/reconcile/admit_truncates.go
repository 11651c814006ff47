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
	cuts := keyTable(w, "truncates", "the batch's truncates", e.Seq, ir.Optional(e.Time))
	input := ir.Where(w.In.Table.Rows(), usable(w), isTruncate(w), ir.Not(w.BeforeHorizon(inputSequence(w))))
	rows := ir.With("truncating", ir.SelectFrom(input, inputSequence(w).As(e.Seq), ir.Set(e.Time, inputTime(w))))
	steps := []ir.Step{insert(cuts, distinctTruncates(rows, e.Seq, e.Time), "take the batch's truncates")}
	stored := append(e.Seq.As(s.Seq), ir.Set(s.Time, e.Time)...)
	if w.Origins != nil {
		brought := ir.SelectFrom(cuts.Rows(), stored, ir.Set(schema.Batch, work.Batch))
		steps = append(steps, insert(w.Origins, brought, ""))
	}

	known := e.Seq.In(ir.Written).Eq(s.Seq.In(ir.Given))
	if w.Flow.Timed() {
		known = ir.And(known, e.Time.In(ir.Written).Le(s.Time.In(ir.Given)))
	}
	if !w.Options.Split { // each slice must still apply them to its own keys
		skip := ir.Delete{From: cuts, Using: w.Truncates, Where: known}
		steps = append(steps, step(skip, "but not those that are already stored"))
	} else if w.Flow.Timed() {
		later := updateMatching(cuts, w.Truncates, nil, known, ir.Set(e.Time, s.Time.In(ir.Given)))
		steps = append(steps, step(later, "keep the later time of one that is already stored"))
	}
	pairs := ir.Where(ir.Join{Left: cuts.As("c"), Right: w.Target.As("t")}, inSlice(w, w.Keys.In("t"), program.Slice))
	replaced := s.Seq.In(ir.Written).Eq(e.Seq.In(ir.Given))
	isFlag := func(o ir.Output) bool { return slices.Contains(w.Flags.Names(), o.Name) }
	standIn := slices.DeleteFunc(impliedDelete(w, "t", e.Seq, e.Time), isFlag)
	return append(steps,
		step(ir.Delete{From: w.Truncates, Using: cuts, Where: replaced}, "store them"),
		insert(w.Truncates, ir.SelectFrom(cuts.Rows(), stored), ""),
		insert(w.Events, ir.DistinctFrom(pairs, standIn),
			"give each key in the target a stand-in for them, so that its events are gathered"))
}

// distinctTruncates keeps, of the truncates with one sequence, the one with the latest time.
func distinctTruncates(rows ir.Relation, seq ir.Tuple, time ir.Expr, also ...ir.Output) ir.Relation {
	return ir.GroupBy(rows, seq, seq.Outputs(), ir.Set(time, ir.Max(time)), also)
}

// truncatesKnown gives those that the batches which count have brought.
func truncatesKnown(w *work.Space, k program.Knowledge, also ...ir.Output) ir.Relation {
	return distinctTruncates(ir.Where(w.Origins.Rows(), k.Counts(schema.Batch)), w.Stored.Seq, w.Stored.Time, also...)
}

// impliedDelete is the event that a truncate, read as c, implies for a key that is read under an alias.
func impliedDelete(w *work.Space, alias string, seq ir.Tuple, time ir.Expr) []ir.Output {
	event := deletion(w, w.Keys.In(alias), seq.In("c"), ir.Int(0), time.In("c"))
	return append(replacing(event, w.Event.Origin, ir.Str(work.Truncate)), ir.Set(w.Event.Place, ir.Int(0))...)
}

func dropStandIns(w *work.Space) []ir.Step {
	if w.Truncates == nil {
		return nil
	}
	return []ir.Step{step(ir.DeleteWhere(w.Events, w.From(work.Truncate)), "drop the stand-ins")}
}

// gatherTruncates adds the deletes that truncates imply. One from before a key's first gathered event deletes nothing,
// and matters only if its time is later, since the key's time never steps back. An anchor already holds that time.
func gatherTruncates(w *work.Space) []ir.Step {
	if w.Truncates == nil {
		return nil
	}
	e, s := w.Event, w.Stored
	matters := func(cut ir.Tuple, time ir.Expr, event string) ir.Expr {
		after := cut.In("c").Order(ir.OpGt, e.Seq.In(event))
		if !w.Clocked() {
			return after
		}
		isLater := ir.Or(time.In("c").Gt(e.Time.In(event)), w.IsReread(e.Seq.In(event))) // a reread's may be lowered
		return ir.Or(after, ir.And(ir.Not(w.From(work.Anchor)).In(event), isLater))
	}
	limits := s.Seq.Map(ir.Max).As(e.Seq)
	if w.Clocked() {
		limits = append(limits, ir.Set(e.Time, ir.Max(s.Time))...)
	}
	greatest := ir.With("greatest", ir.GroupBy(w.Truncates.Rows(), nil, limits))
	events := ir.Where(ir.Join{Left: greatest.As("c"), Right: w.Events.As("e")}, e.Seq[0].In("c").NotNull())

	// Ties are not settled yet. The earliest time stands for a tie, since it lets the most truncates through.
	byKey := inOrder("by_key", w.Keys.In("e"), slices.Concat(e.Seq, ir.Present(e.Time)).In("e"))
	rank, affected := w.WorkColumn("rank", ir.BigInt), w.WorkColumn("affected", ir.Boolean)
	exposed := keyTable(w, "exposed", "the first gathered event of each key that a truncate may affect", w.Keys,
		w.Indexed(e.Seq), ir.Optional(e.Origin, e.Time))
	ranked := ir.With("ranked", byKey.Over(events, exposed.All().In("e").Outputs(),
		ir.Set(rank, byKey.RowNumber()), ir.Set(affected, matters(e.Seq, e.Time, "e"))))
	firsts := ir.SelectFrom(ir.Where(ranked, rank.Eq(ir.Int(1)), affected), exposed.All().Outputs())
	pairs := ir.Where(ir.Join{Left: exposed.As("k"), Right: w.Truncates.As("c")}, matters(s.Seq, s.Time, "k"))
	deletes := ir.SelectFrom(pairs, impliedDelete(w, "k", s.Seq, s.Time))
	return []ir.Step{
		insert(exposed, firsts, "find the keys that any truncate may affect"),
		insert(w.Events, deletes, "add the deletes that truncates imply for them"),
	}
}
