package reconcile

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// These checks of a change-capture feed's order need the gathered events. None is about one row, so none quarantines.

// refuseMissingKeys lets the end of a connector's snapshot through only if it deletes nothing.
func refuseMissingKeys(w *work.Space) []ir.Step {
	if !hasDoubt(w, flow.SnapshotEnd) {
		return nil
	}
	e, around := w.Event, w.Neighbours()
	hadRow := around.Behind(ir.Not(w.Gone()))
	events := around.Rows("compared", slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Origin})).As("e")
	ended := ir.InnerJoin(doubtedRows(w), events, e.Seq.In("e").Eq(inputSequence(w).In("i")))
	rows := ir.Where(ended, isDoubt(flow.SnapshotEnd).In("d"), ir.And(w.From(work.Truncate), hadRow).In("e"))
	message := ir.Concat(ir.Str("the connector's snapshot of "), w.In.Time.In("i").AsText(),
		ir.Str(" lacks keys that had a row, such as "), w.DescribedKey().In("e"))
	hint := "if the snapshot is of the whole table, and all of it is here, set source.absent_keys: delete to end " +
		"those rows; if it was filtered, set source.absent_keys: keep"
	check := ir.Refuse(rows, w.Keys.In("e"), hint, message)
	return []ir.Step{step(check, "refuse the end of a snapshot that lacks a key")}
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
	steps := []ir.Step{step(check, "refuse changes that only their files' order could tell apart")}
	if !w.Prunes() {
		return steps
	}
	// Only the last stored change is left to tie with. A file that comes again has that too.
	around := w.Neighbours()
	isNew, before := around.Behind(w.From(work.New)), e.Seq[:3].Map(around.Behind)
	events := around.Rows("compared", w.Identity()).As("e")
	pairs := ir.LeftJoin(events, w.Ties.As("t"), keyAndSequence(w).Match("t", "e"))
	follows := ir.And(w.From(work.Target, work.Aux), hasPlaceInFile(w), isNew, before.Eq(e.Seq[:3]))
	untied := ir.Where(pairs, follows.In("e"), e.Seq[0].In("t").IsNull())
	check = ir.Refuse(untied, w.Keys.In("e"), hint, message.In("e"))
	return append(steps, step(check, ""))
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
	return []ir.Step{step(check, "refuse a change that may have committed after a stored one")}
}

// refuseRestarts catches two events of a key whose order and times disagree, so that the newer would pass for a
// very late one: a log or a counter that began again, or a position on only one of them.
// Package logorder checks a log as a whole.
func refuseRestarts(w *work.Space) []ir.Step {
	f, e := w.Flow, w.Event
	inLog := f.LogOrdered() && f.ValidTime == "" // with valid_time the commit time is not kept
	isCounter := f.Source.ChecksClock && f.IntervalType().IsMoment()
	if !inLog && !isCounter || f.Source.Captures() { // a captured log is in order, whatever its clock says
		return nil
	}
	frame := w.ByKey()
	if inLog { // each epoch has a clock of its own
		frame = inOrder("in_epoch", slices.Concat(w.Keys, e.Seq[:1]), e.Seq[1:])
	}
	outputs := slices.Concat(w.Identity().Outputs(), ir.Set(e.Time, e.Time))
	ahead := func(name string, of ir.Expr) ir.Expr {
		column := w.WorkColumn("next_"+name, of.Type)
		outputs = append(outputs, ir.Set(column, frame.Apply(ir.OpLead, of))...)
		return column
	}
	arrival := ir.When(w.From(work.New), e.Arrival)
	nextTime, nextArrival := ahead("time", e.Time), ahead("arrival", arrival)
	stepBack := ir.Minus(ir.Micros(e.Time), ir.Micros(nextTime))
	wrong := stepBack.Gt(ir.Int(f.Source.ClockSkew.Microseconds()))

	order := strings.Join(f.SequenceNames(), ", ")
	hint := "to put the new events after the old, add a large number to " + order + " under derive, and migrate"
	if inLog {
		order, hint = "the log position", "raise source.epoch by one for the newer events, or set source.restarts"
	}
	message := ir.Concat(ir.Str(order+" seems to have started again: for "), w.DescribedEventKey(),
		ir.Str(", an event committed at "), e.Time.AsText(),
		ir.Str(" has a lower position than one committed at "), nextTime.AsText())
	if inLog {
		// A connector's snapshot row has the time at which it was read.
		wasRead := ir.Test(ir.OpIn, e.Seq[3],
			ir.Int(flow.IncrementalRow), ir.Int(flow.SnapshotRow), ir.Int(flow.AfterPosition))
		wrong = ir.And(e.Seq[2].Lt(ir.Int(flow.FileLines)), ir.Not(wasRead), wrong)
		if f.OldOrder() { // such a flow may hold both kinds in one epoch, for different keys
			byTime := e.Seq[1].Eq(ir.Micros(e.Time))
			mixed := ir.Not(byTime.Eq(ahead("by_time", byTime)))
			wrong = ir.Or(mixed, wrong)
			message = ir.If(mixed, ir.Concat(ir.Str("for "), w.DescribedKey(),
				ir.Str(", one event has a log position and another has none, so they cannot be ordered")), message)
		}
	}
	pairs := ir.With("in_order", frame.Over(ir.Where(w.Events.Rows(), ir.Not(isImplied(w))), outputs))
	rows := ir.Where(pairs, ir.Or(w.From(work.New), nextArrival.NotNull()), wrong)
	hint += "; if a clock stepped back, raise source.clock_skew"
	return []ir.Step{step(ir.Refuse(rows, keyAndSequence(w), hint, message, arrival, nextArrival),
		"refuse the batch if a lower position has a clearly later commit time")}
}
