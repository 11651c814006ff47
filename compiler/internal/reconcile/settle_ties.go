package reconcile

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// Why an event gives way.
const (
	repeats   = "repeat"
	overruled = "overruled"
	conflicts = "conflict"
	redundant = "redundant"
	undone    = "undone"
)

func lastWins(w *work.Space) bool { return w.Plan.Reconcile.Ties == plan.LastWins }

// isImplied holds for the events that stand only where no real one does.
func isImplied(w *work.Space) ir.Expr {
	switch {
	case w.Flow.Snapshots():
		return w.From(work.Restored)
	case w.Flow.Truncating():
		return w.From(work.Truncate)
	}
	return ir.False
}

// precedence orders the events of a tie, read as e, with the winner first. Arrival says when each came: under
// on_tie: last that decides, and otherwise it decides only among equals.
func precedence(w *work.Space, arrival ir.Tuple) (order []ir.Order) {
	e, place := w.Event, ir.Present(w.Event.Place).In("e").Descending()
	if !isImplied(w).Is(ir.False) {
		order = ir.Tuple{isImplied(w)}.In("e").Ascending()
	}
	if ties := w.Plan.Reconcile.DeleteTies; ties != plan.LastWins {
		order = append(order, ir.Order{By: e.Deleted.In("e"), Descending: ties == plan.DeleteWins})
	}
	if lastWins(w) {
		return slices.Concat(order, arrival.In("e").Descending(), place)
	}
	return slices.Concat(order, ir.Present(e.Time).In("e").Descending(), arrival.In("e").Ascending(), place)
}

// arrivalOrder is when an event came. In a feed's past none is new, and under on_tie: last its latest repeat counts.
func arrivalOrder(w *work.Space, arrival ir.Expr) ir.Tuple {
	switch e := w.Event; {
	case !e.RepeatedBy.Exists():
		return ir.Tuple{w.From(work.New), arrival}
	case lastWins(w):
		return ir.Tuple{e.RepeatedBy.Else(e.Arrival)}
	}
	return ir.Tuple{arrival}
}

// settleTies leaves one event for each key and sequence, the deletes that truncates imply included.
// Ties are rare, so they are found by counting, and only they pay for a comparison of all columns.
func settleTies(w *work.Space) []ir.Step {
	e, all, place := w.Event, w.Events.All(), keyAndSequence(w)
	tie := &ir.Frame{Name: "tie", Partition: place.In("e"), Order: precedence(w, arrivalOrder(w, e.Arrival))}
	own := func(of ir.Expr) ir.Expr { return of.In("e") }
	winner := func(of ir.Expr) ir.Expr { return tie.Apply(ir.OpFirst, own(of)) }
	kind, original := ir.Tuple{e.Deleted}, winner(batchOfCopy(w))
	if lastWins(w) {
		kind = ir.Present(e.Deleted, e.Time, e.Absent)
	} else if e.Time.Exists() {
		original = ir.When(own(e.Time).Eq(winner(e.Time)), original)
	}
	compare, tied, differences := compareTied(w, tie)
	rank, sameKind := w.WorkColumn("rank", ir.BigInt), w.WorkColumn("same_kind", ir.Boolean)
	ranked := ir.With("ranked", tie.Over(tied, all.Map(own).Outputs(), ir.Set(rank, tie.RowNumber()),
		ir.Set(sameKind, kind.Map(own).Eq(kind.Map(winner))), ir.Set(e.Differences, differences),
		ir.Set(e.Rival, winner(ir.When(w.From(work.New), e.Arrival))), ir.Set(e.Original, original)))

	sameValues := e.Differences.Eq(ir.Str(""))
	identical, rule := ir.And(sameKind, sameValues), "a stored event beats its repeat"
	fate := ir.If(ir.Not(sameKind), ir.Str(overruled), ir.If(sameValues, ir.Str(repeats), ir.Str(conflicts)))
	if lastWins(w) {
		fate = ir.If(identical, ir.Str(repeats), ir.Str(overruled))
		rule = "the last to arrive wins, unless it repeats a stored event"
		again := inReverse("tie", place, ir.Tuple{ir.And(identical, w.From(work.Target, work.Aux))})
		again.Order = append(again.Order, ir.Order{By: rank})
		rank = w.WorkColumn("final_rank", ir.BigInt)
		ranked = ir.With("keeping_stored_repeats", again.Over(ranked, all.Outputs(),
			ir.Tuple{sameKind, e.Differences, e.Rival}.Outputs(), ir.Set(rank, again.RowNumber()),
			ir.Set(e.Original, again.Apply(ir.OpFirst, batchOfCopy(w)))))
	}
	switch w.Plan.Reconcile.DeleteTies {
	case plan.DeleteWins:
		rule = "a delete beats an upsert; else " + rule
	case plan.UpsertWins:
		rule = "an upsert beats a delete; else " + rule
	}
	fate = ir.If(isImplied(w), ir.Str(redundant), fate)
	losers := ir.SelectFrom(ir.Where(ranked, rank.Gt(ir.Int(1))), all.Outputs(), ir.Set(e.Fate, fate),
		ir.Tuple{e.Differences, e.Rival}.Outputs(),
		ir.Set(e.Original, ir.When(ir.And(identical, ir.Not(isImplied(w))), e.Original)),
		ir.Set(e.Previous, w.PreviousBatch()))
	find := insert(w.Ties, sharing(w.Events.Rows(), place, place), "find the events that share a key and a sequence")
	return slices.Concat(gatherTruncates(w), []ir.Step{find}, compare,
		takeOut(w, losers, "take out the losers of each tie: "+rule))
}

// batchOfCopy is an event's batch, or NULL if a new event that does not differ from it in a tie may still hold
// other values.
func batchOfCopy(w *work.Space) ir.Expr {
	e, since := w.Event, int64(0)
	var readAlike []ir.Expr
	for _, f := range w.Fields {
		since = max(since, f.Since)
		if f.Retired {
			readAlike = append(readAlike, f.Value.IsNull(), ir.Not(ir.Holds(f.Inherited)))
		}
	}
	if since > 0 {
		readAlike = append(readAlike, e.Arrival.Ge(ir.Int(since)))
	}
	return ir.If(w.From(work.New), work.Batch, ir.When(ir.And(readAlike...), e.Arrival))
}

// MariaDB gives each operand of a window query a column of one internal table, which holds fewer than 3,000.
const columnsPerComparison = 150

// compareTied gives the tied events, as e, and lists the columns in which each differs from its tie's winner.
// All but the last columns of a wide flow are compared in steps of their own.
func compareTied(w *work.Space, tie *ir.Frame) (steps []ir.Step, rows ir.Relation, differences ir.Expr) {
	tied := ir.InnerJoin(w.Ties.As("t"), w.Events.As("e"), keyAndSequence(w).Match("e", "t"))
	rows, fields, soFar := tied, w.Fields.Stated(), ir.Expr{}
	for ; len(fields) > columnsPerComparison; fields = fields[columnsPerComparison:] {
		name, listed := "differences_"+strconv.Itoa(len(steps)+1), w.Event.Differences
		table := identityTable(w, name, "the columns in which tied events differ, so far", ir.Optional(listed))
		compared := tie.Over(rows, w.Identity().In("e").Outputs(),
			ir.Set(listed, listDifferences(w, tie, soFar, fields[:columnsPerComparison])))
		steps = append(steps, step(ir.Insert{Into: table, Rows: compared},
			"compare the next %d columns with those of the tie's winner", columnsPerComparison))
		rows = ir.InnerJoin(tied, table.As("d"), w.Identity().Match("d", "e"))
		soFar = ir.Call(ir.OpNullIf, ir.Text, listed.In("d"), ir.Str(""))
	}
	return steps, rows, listDifferences(w, tie, soFar, fields)
}

func listDifferences(w *work.Space, tie *ir.Frame, soFar ir.Expr, fields schema.Fields) ir.Expr {
	winner := func(of ir.Expr) ir.Expr { return tie.Apply(ir.OpFirst, of) }
	differs := func(of ir.Expr) ir.Expr { return ir.Test(ir.OpDiffers, of.In("e"), winner(of.In("e"))) }
	listed := ir.Present(soFar)
	for _, f := range fields {
		// A field of the sequence is the same throughout a tie.
		if f.Retired && !w.Flow.Snapshots() || w.Flow.IsSequenceField(f.Name) {
			continue
		}
		quoted := ir.Str(strconv.Quote(f.Name))
		name := ir.When(differs(f.Value), quoted)
		if f.Inherited.Exists() {
			givesOther := ir.And(ir.Not(f.Inherited.In("e")), differs(f.Value))
			name = ir.If(differs(f.Inherited), quoted, ir.When(givesOther, quoted))
		}
		if f.Since > 0 && !lastWins(w) {
			had := ir.Or(w.From(work.New), w.Event.Arrival.Ge(ir.Int(f.Since))).In("e")
			name = ir.When(ir.And(had, winner(had)), name) // ir.Verify allows one level of logic in this CASE
		}
		listed = append(listed, name)
	}
	return ir.List(", ", listed...)
}

// takeOut moves some gathered events, each with its fate, to the losers.
func takeOut(w *work.Space, losers ir.Relation, purpose string) []ir.Step {
	return []ir.Step{insert(w.Losers, losers, purpose), step(deleteMatching(w.Events, w.Losers, w.Identity()), "")}
}

// drop is takeOut for events that all have one fate.
func drop(w *work.Space, rows ir.Relation, columns ir.Tuple, fate, purpose string) []ir.Step {
	return takeOut(w, ir.SelectFrom(rows, columns.Outputs(), ir.Set(w.Event.Fate, ir.Str(fate))), purpose)
}

func refuseConflicts(w *work.Space) []ir.Step {
	if lastWins(w) {
		return nil
	}
	e, purpose := w.Event, "refuse the batch if two upserts of a tie differ"
	rows := ir.Where(w.Losers.Rows(), ir.OneOf(e.Fate, conflicts))
	if !w.History() {
		rows, purpose = conflictsThatShow(w), purpose+", unless later events supersede them"
	}
	oneIsStored := ir.Or(ir.Not(w.From(work.New)), e.Rival.IsNull())
	whence := ir.If(oneIsStored, ir.Str(" (one came in an earlier batch)"), ir.Str(""))
	hint := "add a column that orders them to sequence_by, or set on_tie: last to let the later arrival win; " +
		"if an earlier batch was wrong, scd2c undo takes it back"
	if w.Use == work.Undoing {
		whence = ir.Concat(ir.Str(" (one is from batch "), e.Arrival.AsText(),
			ir.Str("), and after the undo nothing would hide that"))
		hint = "undo the batch that brought one of them too, or correct it there; scd2c explain lists the key's events"
	}
	message := ir.Concat(ir.Str("two upserts for "), w.DescribedEventKey(), ir.Str(" at "), w.DescribedSequence(e.Seq),
		ir.Str(" differ in "), e.Differences, whence)
	check := ir.Refuse(rows, w.Identity(), hint, message, e.Rival, ir.When(w.From(work.New), e.Arrival))
	return []ir.Step{step(check, "%s", purpose)}
}

// conflictsThatShow are those of a key's latest event, or from which it inherits a value.
func conflictsThatShow(w *work.Space) ir.Relation {
	e, loser := w.Event, w.Identity().In("l")
	later := e.Seq.In("e").Compare(ir.OpGt, e.Seq.In("l"))
	shows := []ir.Expr{none(later)}
	for _, flag := range w.Flags {
		eitherGives := ir.Not(none(ir.Not(ir.And(flag.In("l"), flag.In("e")))))
		shows = append(shows, ir.And(none(ir.And(later, ir.Not(flag.In("e")))), eitherGives))
	}
	since := ir.InnerJoin(w.Losers.As("l"), w.Events.As("e"),
		w.Keys.Match("e", "l"), e.Seq.In("e").Compare(ir.OpGe, e.Seq.In("l")))
	showing, details := w.WorkColumn("shows", ir.Boolean), ir.Tuple{e.Differences, e.Rival}
	judged := ir.GroupBy(ir.Where(since, ir.OneOf(e.Fate.In("l"), conflicts)), loser,
		loser.Outputs(), details.In("l").Map(ir.Max).As(details), ir.Set(showing, ir.Or(shows...)))
	return ir.Where(ir.With("conflicts", judged), showing)
}
