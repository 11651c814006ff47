package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// refuseDoubts settles the doubts that need the gathered events. None is about one row, so none is quarantined.
func refuseDoubts(w *work.Space) []ir.Step {
	return slices.Concat(refuseMissingKeys(w), refuseUnordered(w), refuseOvertaken(w))
}

// refuseMissingKeys lets the end of a connector's snapshot through only if it deletes nothing.
func refuseMissingKeys(w *work.Space) []ir.Step {
	if !hasDoubt(w, flow.SnapshotEnd) {
		return nil
	}
	e, around := w.Event, w.Neighbours()
	hadRow := around.Behind(ir.Not(w.Gone()))
	events := around.Rows("compared", slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Origin}))
	events.Alias = "e"
	ended := ir.Join{Left: doubtedRows(w), Right: events, On: e.Seq.In("e").Eq(inputSequence(w).In("i"))}
	rows := ir.Where(ended, isDoubt(flow.SnapshotEnd).In("d"), ir.And(w.From(work.Truncate), hadRow).In("e"))
	message := ir.Concat(ir.Str("the connector's snapshot of "), w.In.Time.In("i").AsText(),
		ir.Str(" lacks keys that had a row, such as "), w.DescribedKey().In("e"))
	hint := "if the snapshot is of the whole table, and all of it is here, set source.absent_keys: delete to end " +
		"those rows; if it was filtered, set source.absent_keys: keep"
	check := ir.Refuse(rows, w.Keys.In("e"), hint, message)
	return []ir.Step{ir.Reconcile.Step(check, "refuse the end of a snapshot that lacks a key")}
}

func hasPlaceInFile(w *work.Space) ir.Expr {
	return ir.Test(ir.OpBetween, w.Event.Seq[2], ir.Int(flow.FileLines), ir.Int(flow.KafkaOffsets-1))
}

const (
	unknownOrder = "have no log position, and are in different files, so their order is unknown"
	joinFiles    = "join the files in the order in which they were written, after scd2c undo of the one that is in"
)

// refuseUnordered refuses a tie between messages without a position. Those of one file never tie.
func refuseUnordered(w *work.Space) []ir.Step {
	if !hasDoubt(w, flow.Unordered) {
		return nil
	}
	e, fates := w.Event, []string{conflicts}
	if w.Flow.DeleteTie == "" {
		fates = append(fates, overruled)
	}
	rows := ir.Where(w.Losers.Rows(), ir.OneOf(e.Fate, fates...), hasPlaceInFile(w))
	message := ir.Concat(ir.Str("two changes of the same time to "), w.DescribedKey(), ir.Str(" "+unknownOrder))
	hint := joinFiles + "; or set on_tie: last and scd2c migrate, if files always come in that order"
	check := ir.Refuse(rows, w.Identity(), hint, message, e.Rival, ir.When(w.From(work.New), e.Arrival))
	steps := []ir.Step{ir.Reconcile.Step(check, "refuse changes that only their files' order could tell apart")}
	if !w.Prunes() {
		return steps
	}
	// Only the last stored change is left to tie with. A file that comes again has that too.
	around := w.Neighbours()
	isNew, before := around.Behind(w.From(work.New)), e.Seq[:3].Map(around.Behind)
	events := around.Rows("compared", w.Identity())
	events.Alias = "e"
	tied := slices.Concat(w.Keys, e.Seq).Match("t", "e")
	pairs := ir.Join{Left: events, Right: w.Ties.As("t"), On: tied, Outer: true}
	follows := ir.And(w.From(work.Target, work.Aux), hasPlaceInFile(w), isNew, before.Eq(e.Seq[:3]))
	untied := ir.Where(pairs, follows.In("e"), e.Seq[0].In("t").IsNull())
	check = ir.Refuse(untied, w.Keys.In("e"), hint, message.In("e"))
	return append(steps, ir.Reconcile.Step(check, ""))
}

// refuseOvertaken refuses a change that began just before a stored one, since it may have waited for that.
func refuseOvertaken(w *work.Space) []ir.Step {
	if !hasDoubt(w, flow.Overtaken) {
		return nil
	}
	e, around := w.Event, w.Neighbours()
	nextIsStored := around.Ahead(ir.And(w.From(work.Target, work.Aux), hasPlaceInFile(w)))
	gap := ir.Minus(around.Ahead(e.Seq[1]), e.Seq[1])
	isClose := ir.Test(ir.OpBetween, gap, ir.Int(1), ir.Int(min(flow.LockWait, w.Flow.Source.ClockSkew).Microseconds()))
	rows := ir.Where(around.Rows("compared", w.Identity()), w.From(work.New), hasPlaceInFile(w), nextIsStored, isClose)
	message := ir.Concat(ir.Str("this change to "), w.DescribedKey(),
		ir.Str(" began just before a stored one, and may have waited for it; they "+unknownOrder))
	hint := joinFiles + "; or set source.clock_skew: 0s to go by their times"
	check := ir.Refuse(rows, w.Identity(), hint, message, e.Arrival)
	return []ir.Step{ir.Reconcile.Step(check, "refuse a change that may have committed after a stored one")}
}
