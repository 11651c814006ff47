package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
)

const (
	sharedKey = "two rows had this key at once, as a deferrable key allows, and the delete may not be of the later; " +
		"if it is of the earlier, as when a statement shifts keys, on_bad_row: quarantine gives the right history; " +
		"if a truncate came between the two and is in another partition, run again with a larger --batch-rows"
	unplacedTombstone = "the tombstone deletes a current row, but nothing gives its place among the key's events; " +
		"have the producer write deletes as rows, and raise the topic's min.compaction.lag.ms so that they are read"
)

// judgeSharedKeys looks at the two events before a delete. If both are upserts, the later of the delete's own
// transaction, and the delete has the values of the earlier, then the later has taken the key from another row.
func judgeSharedKeys(w *work.Space) []ir.Step {
	e, arrival, kind := w.Event, w.In.Arrival, program.DoubtKind
	own, other := inputSequence(w).In("i"), e.Seq.In("e")
	earlier := ir.InnerJoin(doubtedRows(w), w.Events.As("e"), w.Keys.Match("e", "i"), other.Order(ir.OpLt, own))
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
	insertLSN := program.DoubtField
	doubt := ir.Tuple{arrival.In("i"), kind.In("d"), insertLSN.In("d")}
	// A truncate spares an upsert of its own sequence.
	realDeletes := ir.CountIf(ir.And(e.Deleted, ir.Not(w.From(work.Truncate))).In("e"))
	isDeleted := ir.If(none(ir.Not(e.Deleted.In("e"))), ir.Int(1), realDeletes)
	rows := ir.Where(earlier, isDoubt(flow.SharedKey, flow.SharedAfterInsert).In("d"), isChange)
	events := ir.With("earlier", ir.GroupBy(rows, slices.Concat(doubt, other), doubt.Outputs(), other.Outputs(),
		ir.Set(deletes, isDeleted), ir.Set(differ, ir.CountIf(ir.Or(differences...))),
		ir.Set(inTransaction, ir.CountIf(together))))
	latestFirst := inReverse("latest_first", ir.Tuple{arrival}, e.Seq)
	ranked := ir.With("ranked", latestFirst.Over(events,
		ir.Tuple{arrival, kind, insertLSN, e.Seq[2], deletes, differ, inTransaction}.Outputs(),
		ir.Set(rank, latestFirst.RowNumber())))

	of := func(n int64, holds ir.Expr) ir.Expr { return some(ir.And(rank.Eq(ir.Int(n)), holds)) }
	differs, isTogether := differ.Gt(ir.Int(0)), inTransaction.Gt(ir.Int(0))
	afterInsert := of(1, ir.And(isDoubt(flow.SharedAfterInsert), e.Seq[2].Eq(insertLSN)))
	isOfEarlier := ir.Not(of(2, differs))
	isNotOfLater := ir.And(isDoubt(flow.SharedKey), of(1, differs), isOfEarlier)
	lastTwo := ir.Where(ranked, rank.Le(ir.Int(2)), deletes.Eq(ir.Int(0)))
	isDisplaced := ir.And(afterInsert, isOfEarlier)
	if hasDoubt(w, flow.UnreadTruncate) { // the earlier row may be gone, so only other values rule out the later
		isDisplaced = ir.And(isDisplaced, of(1, differs))
	}
	problem := ir.When(ir.Not(isDisplaced), ir.Str(sharedKey))
	shared := ir.GroupBy(lastTwo, ir.Tuple{arrival, kind}, ir.Set(arrival, arrival), ir.Set(w.In.Problem, problem))
	shared.Having = ir.And(ir.Count().Eq(ir.Int(2)), of(1, isTogether), ir.Or(afterInsert, isNotOfLater))
	return judge(w, "displaced", shared, "find the deletes of rows that have been displaced")
}

// settleTombstones finds each tombstone's last event, among its key's current row and the batch's rows before it.
func settleTombstones(w *work.Space) []ir.Step {
	if !hasDoubt(w, flow.PlacedTombstone, flow.UnplacedTombstone) {
		return nil
	}
	e, arrival, kind := w.Event, w.In.Arrival, program.DoubtKind
	tombstones := keyTable(w, "tombstones", "the batch's tombstones", ir.Tuple{arrival},
		ir.Required(kind), ir.Optional(w.Keys...), ir.Optional(e.Time))
	isTombstone := isDoubt(flow.PlacedTombstone, flow.UnplacedTombstone)
	listed := ir.SelectFrom(ir.Where(doubtedRows(w), isTombstone.In("d"), isJudgedNow(w).In("i")),
		slices.Concat(ir.Tuple{arrival}, w.Keys).In("i").Outputs(), ir.Set(kind, kind.In("d")),
		ir.Set(e.Time, inputTime(w).In("i")))

	other := w.WorkColumn("other_arrival", ir.BigInt)
	before := keyTable(w, "preceding", "the events before each tombstone", ir.Tuple{arrival, other},
		ir.Required(kind, e.Deleted), w.Indexed(e.Seq))
	preceding := func(rows ir.Scan, wanted ir.Expr, seq ir.Tuple, time, number, deleted ir.Expr) ir.Relation {
		if w.Flow.LogOrdered() && w.Flow.ValidTime == "" { // another partition, or a file, may have run ahead
			wanted = ir.And(wanted, time.In(rows.Alias).Le(e.Time.In("k")))
		}
		pairs := ir.Where(ir.InnerJoin(tombstones.As("k"), rows, w.Keys.Match(rows.Alias, "k")), wanted)
		event := slices.Concat(seq.As(e.Seq), ir.Set(other, number), ir.Set(e.Deleted, deleted))
		return ir.SelectFrom(pairs, ir.Tuple{arrival, kind}.In("k").Outputs(), qualified(event, rows.Alias))
	}
	isCurrent := ir.And(w.IsCurrent(), w.IsVersion()).In("t")
	current := preceding(w.Target.As("t"), isCurrent, w.Stored.Seq, w.Stored.Time, ir.Int(0), ir.False)
	cameBefore := ir.And(isSound(w).In("i"), arrival.In("i").Lt(arrival.In("k")))
	inBatch := preceding(w.In.Table.As("i"), cameBefore, inputSequence(w), inputTime(w), arrival, isDelete(w))
	last := ir.With("last_events", w.FirstOfEach("latest_first", before.Rows(), ir.Tuple{arrival},
		append(slices.Clone(e.Seq), e.Deleted).Descending(), before.All().Outputs()))

	steps := []ir.Step{
		insert(tombstones, listed, "list the tombstones"),
		insert(before, current, "find the current row of each"),
		insert(before, inBatch, "and the events that came before it in the batch"),
	}
	if hasDoubt(w, flow.PlacedTombstone) {
		steps = append(steps, moveTombstones(w, last)...)
	}
	if hasDoubt(w, flow.UnplacedTombstone) {
		pairs := ir.LeftJoin(tombstones.As("k"), last.As("l"), ir.Tuple{arrival}.Match("l", "k"))
		problem := ir.When(ir.Not(e.Deleted.In("l")), ir.Str(unplacedTombstone))
		rows := ir.SelectFrom(ir.Where(pairs, isDoubt(flow.UnplacedTombstone).In("k")),
			ir.Set(arrival, arrival.In("k")), ir.Set(w.In.Problem, problem))
		steps = append(steps, judge(w, "unplaced", rows, "find those that have no place, and would delete a row")...)
	}
	return steps
}

// moveTombstones is needed where the key's last message was in another partition, or in a file.
func moveTombstones(w *work.Space, last ir.Relation) []ir.Step {
	arrival, seq, position := ir.Tuple{w.In.Arrival}, w.Event.Seq, w.In.Position
	places := keyTable(w, "places", "where tombstones belong", arrival, w.Indexed(seq))
	rows := ir.Where(last, isDoubt(flow.PlacedTombstone), ir.Not(w.Event.Deleted))
	after := append(seq[:3].In(ir.Given), ir.Int(flow.AfterPosition))
	isBefore := position.In(ir.Written).Order(ir.OpLt, after)
	return []ir.Step{
		insert(places, ir.SelectFrom(rows, places.All().Outputs()), "find the last upsert before each"),
		step(updateMatching(w.In.Table, places, arrival, isBefore, after.As(position)), "move the tombstone after it"),
	}
}
