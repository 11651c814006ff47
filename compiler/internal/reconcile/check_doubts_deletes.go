package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

const (
	sharedKey = "two rows had this key at once, as a deferrable key allows, and the delete may not be of the later; " +
		"if it is of the earlier, as when a statement shifts keys, on_bad_row: quarantine gives the right history"
	unplacedTombstone = "the tombstone deletes a current row, but nothing gives its place among the key's events; " +
		"have the producer write deletes as rows, and raise the topic's min.compaction.lag.ms so that they are read"
)

// judgeSharedKeys looks at the two events before a delete. If both are upserts, the later of the delete's own
// transaction, and the delete has the values of the earlier, then the later has taken the key from another row.
func judgeSharedKeys(w *work.Space) []ir.Step {
	e, arrival, kind := w.Event, w.In.Arrival, program.DoubtKind
	own, other := inputSequence(w).In("i"), e.Seq.In("e")
	earlier := ir.Join{Left: doubtedRows(w), Right: w.Events.As("e"),
		On: ir.And(w.Keys.Match("e", "i"), other.Order(ir.OpLt, own))}
	isChange := ir.Test(ir.OpNe, other[3], ir.Int(flow.IncrementalRow))
	var differences []ir.Expr
	for _, f := range w.Fields {
		if _, derived := w.Flow.Derivation(f.Name); !derived && !f.Retired {
			differences = append(differences, ir.Test(ir.OpNe, given(w, f).In("i"), f.Value.In("e")))
		}
	}
	together := other[:2].Eq(own[:2])
	if w.Flow.ValidTime == "" { // a connector's first transaction has no last commit
		together = ir.Or(together, e.Time.In("e").Eq(w.In.Time.In("i")))
	}
	deletes, differ := w.WorkColumn("deletes", ir.BigInt), w.WorkColumn("differ", ir.BigInt)
	inTransaction, rank := w.WorkColumn("in_transaction", ir.BigInt), w.WorkColumn("rank", ir.BigInt)
	insert := program.DoubtField
	doubt := ir.Tuple{arrival.In("i"), kind.In("d"), insert.In("d")}
	// A truncate spares an upsert of its own sequence.
	isDeleted := ir.If(ir.CountIf(ir.Not(e.Deleted.In("e"))).Eq(ir.Int(0)), ir.Int(1),
		ir.CountIf(ir.And(e.Deleted, ir.Not(w.From(work.Truncate))).In("e")))
	events := ir.Named{Name: "earlier", Input: ir.Aggregate{
		Input:  ir.Where(earlier, isDoubt(flow.SharedKey, flow.SharedAfterInsert).In("d"), isChange),
		Groups: slices.Concat(doubt, other),
		Outputs: slices.Concat(doubt.Outputs(), other.Outputs(), ir.Set(deletes, isDeleted),
			ir.Set(differ, ir.CountIf(ir.Or(differences...))), ir.Set(inTransaction, ir.CountIf(together))),
	}}
	frame := &ir.Frame{Name: "latest_first", Partition: ir.Tuple{arrival}, Order: e.Seq.Descending()}
	ranked := ir.Named{Name: "ranked", Input: ir.Window{Input: events, Frames: []*ir.Frame{frame},
		Outputs: slices.Concat(ir.Tuple{arrival, kind, insert, e.Seq[2], deletes, differ, inTransaction}.Outputs(),
			ir.Set(rank, frame.RowNumber()))}}

	some := func(count ir.Expr) ir.Expr { return ir.Test(ir.OpGt, count, ir.Int(0)) }
	of := func(n int64, holds ir.Expr) ir.Expr { return some(ir.CountIf(ir.And(rank.Eq(ir.Int(n)), holds))) }
	afterInsert := of(1, ir.And(isDoubt(flow.SharedAfterInsert), e.Seq[2].Eq(insert)))
	isOfEarlier := ir.Not(of(2, some(differ)))
	isNotOfLater := ir.And(isDoubt(flow.SharedKey), of(1, some(differ)), isOfEarlier)
	lastTwo := ir.Where(ranked, ir.Test(ir.OpLe, rank, ir.Int(2)), deletes.Eq(ir.Int(0)))
	shared := ir.Aggregate{Input: lastTwo, Groups: ir.Tuple{arrival, kind},
		Having: ir.And(ir.Count().Eq(ir.Int(2)), of(1, some(inTransaction)), ir.Or(afterInsert, isNotOfLater)),
		Outputs: append(ir.Set(arrival, arrival),
			ir.Set(w.In.Problem, ir.When(ir.Not(ir.And(afterInsert, isOfEarlier)), ir.Str(sharedKey)))...)}
	found := verdicts(w, "displaced")
	return []ir.Step{
		ir.Reconcile.Step(ir.Insert{Into: found, Rows: shared}, "find the deletes of rows that have been displaced"),
		markBad(w, found), dropVoid(w, found),
	}
}

// settleTombstones finds each tombstone's last event, among its key's current row and the batch's rows before it.
func settleTombstones(w *work.Space) []ir.Step {
	if !hasDoubt(w, flow.PlacedTombstone, flow.UnplacedTombstone) {
		return nil
	}
	e, arrival, kind := w.Event, w.In.Arrival, program.DoubtKind
	own := slices.Concat(ir.Tuple{arrival}, w.Keys)
	tombstones := schema.WorkTable("tombstones", "the batch's tombstones", []string{arrival.Name},
		ir.Required(arrival, kind), ir.Optional(w.Keys...), ir.Optional(e.Time))
	isTombstone := isDoubt(flow.PlacedTombstone, flow.UnplacedTombstone)
	listed := ir.Where(doubtedRows(w), isTombstone.In("d"), isJudgedNow(w).In("i"))

	turn := w.WorkColumn("turn", ir.BigInt)
	before := schema.WorkTable("preceding", "the events before each tombstone", ir.Tuple{arrival, turn}.Names(),
		ir.Required(arrival, turn, kind, e.Deleted), w.Indexed(e.Seq))
	precede := func(rows ir.Scan, wanted ir.Expr, seq ir.Tuple, time, number, deleted ir.Expr) ir.Insert {
		if w.Flow.LogOrdered() && w.Flow.ValidTime == "" { // another partition, or a file, may have run ahead
			wanted = ir.And(wanted, ir.Test(ir.OpLe, time, e.Time.In("k")))
		}
		pairs := ir.Where(ir.Join{Left: tombstones.As("k"), Right: rows, On: w.Keys.Match(rows.Alias, "k")}, wanted)
		return ir.InsertInto(before, pairs, ir.Tuple{arrival, kind}.In("k").Outputs(), seq.As(e.Seq),
			ir.Set(turn, number), ir.Set(e.Deleted, deleted))
	}
	cameBefore := ir.And(isSound(w).In("i"), ir.Test(ir.OpLt, arrival.In("i"), arrival.In("k")))
	last := ir.Named{Name: "last_events", Input: w.FirstOfEach("latest_first", before.Rows(), ir.Tuple{arrival},
		append(slices.Clone(e.Seq), e.Deleted).Descending(), before.All().Outputs())}

	steps := []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(tombstones, listed, own.In("i").Outputs(), ir.Set(kind, kind.In("d")),
			ir.Set(e.Time, inputTime(w).In("i"))), "list the tombstones"),
		ir.Reconcile.Step(precede(w.Target.As("t"), ir.And(w.IsCurrent(), w.IsVersion()).In("t"), w.Stored.Seq.In("t"),
			w.Stored.Time.In("t"), ir.Int(0), ir.False), "find the current row of each"),
		ir.Reconcile.Step(precede(w.In.Table.As("i"), cameBefore, inputSequence(w).In("i"), inputTime(w).In("i"),
			arrival.In("i"), isDelete(w).In("i")), "and the events that came before it in the batch"),
	}
	if hasDoubt(w, flow.PlacedTombstone) {
		steps = append(steps, moveTombstones(w, last)...)
	}
	if hasDoubt(w, flow.UnplacedTombstone) {
		found := verdicts(w, "unplaced")
		last.Alias = "l"
		pairs := ir.Join{Left: tombstones.As("k"), Right: last, On: ir.Tuple{arrival}.Match("l", "k"), Outer: true}
		rows := ir.Where(pairs, isDoubt(flow.UnplacedTombstone).In("k"))
		problem := ir.When(ir.Not(e.Deleted.In("l")), ir.Str(unplacedTombstone))
		insert := ir.InsertInto(found, rows, ir.Set(arrival, arrival.In("k")), ir.Set(w.In.Problem, problem))
		steps = append(steps, ir.Reconcile.Step(insert, "find those that have no place, and would delete a row"),
			markBad(w, found), dropVoid(w, found))
	}
	return steps
}

// moveTombstones is needed where the key's last message was in another partition, or in a file.
func moveTombstones(w *work.Space, last ir.Relation) []ir.Step {
	arrival, seq, position := w.In.Arrival, w.Event.Seq, w.In.Position
	places := schema.WorkTable("places", "where tombstones belong", []string{arrival.Name},
		ir.Required(arrival), w.Indexed(seq))
	rows := ir.Where(last, isDoubt(flow.PlacedTombstone), ir.Not(w.Event.Deleted))
	after := append(seq[:3].In(ir.Given), ir.Int(flow.AfterPosition))
	move := ir.Update{Table: w.In.Table, From: places.As(ir.Given), Set: after.As(position),
		Where: ir.And(sameArrival(w), position.In(ir.Written).Order(ir.OpLt, after))}
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(places, rows, places.All().Outputs()), "find the last upsert before each"),
		ir.Reconcile.Step(move, "move the tombstone after it"),
	}
}
