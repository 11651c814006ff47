package reconcile

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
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

// implied holds for the events that stand only where no real one does.
func implied(w *work.Space) ir.Expr {
	switch {
	case w.Flow.Snapshots():
		return w.From(work.Restored)
	case w.Flow.Truncating():
		return w.From(work.Truncate)
	}
	return ir.False
}

// precedence orders the events of a tie, the winner first. Without on_tie: last, arrival decides only among equals.
func precedence(w *work.Space) []ir.Order {
	order := precedenceAmong(w, w.Event.Arrival)
	if implied(w).Is(ir.False) {
		return order
	}
	return append(ir.Tuple{implied(w)}.In("e").Ascending(), order...)
}

// precedenceAmong is precedence for real events, read as e, that came at the given arrival.
func precedenceAmong(w *work.Space, arrival ir.Expr) (order []ir.Order) {
	e := w.Event
	turn := ir.Tuple{w.From(work.New), arrival}
	if e.RepeatedBy.Exists() { // no event is new then
		turn = turn[1:]
		if lastWins(w) {
			turn[0] = e.RepeatedBy.Else(e.Arrival)
		}
	}
	place := ir.Present(e.Place).In("e").Descending()
	switch w.Plan.Reconcile.DeleteTies {
	case plan.DeleteWins:
		order = append(order, ir.Tuple{e.Deleted}.In("e").Descending()...)
	case plan.UpsertWins:
		order = append(order, ir.Tuple{e.Deleted}.In("e").Ascending()...)
	}
	if lastWins(w) {
		return slices.Concat(order, turn.In("e").Descending(), place)
	}
	return slices.Concat(order, ir.Present(e.Time).In("e").Descending(), turn.In("e").Ascending(), place)
}

// batchOfCopy is an event's batch, or NULL if a new event that does not differ from it in a tie may still hold other values.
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
		readAlike = append(readAlike, ir.Test(ir.OpGe, e.Arrival, ir.Int(since)))
	}
	return ir.If(w.From(work.New), work.Batch, ir.When(ir.And(readAlike...), e.Arrival))
}

// differences lists the columns in which an event differs from the winner of its tie.
func (c comparison) differences(w *work.Space, winner func(ir.Expr) ir.Expr) ir.Expr {
	listed := ir.Present(c.found)
	for _, f := range c.fields {
		if f.Retired && !w.Flow.Snapshots() {
			continue
		}
		own := ir.Present(f.Given(), f.Inherited).In("e")
		name := ir.When(ir.Or(own.Each(ir.OpDiffers, own.Map(winner))...), ir.Str(strconv.Quote(f.Name)))
		if f.Since > 0 && !lastWins(w) {
			had := ir.Or(w.From(work.New), ir.Test(ir.OpGe, w.Event.Arrival, ir.Int(f.Since))).In("e")
			name = ir.When(ir.And(had, winner(had)), name) // a CASE of its own, as ir.Verify allows one level of logic here
		}
		listed = append(listed, name)
	}
	return ir.List(", ", listed...)
}

// findLosers finds every event but one of each key and sequence. Ties are rare, so
// they are found by counting, and only they pay for a comparison of all columns.
func findLosers(w *work.Space) []ir.Step {
	e, events := w.Event, w.Events
	place := slices.Concat(w.Keys, e.Seq)
	shared := ir.Aggregate{Input: events.Rows(), Groups: place, Outputs: place.Outputs(), Having: ir.Test(ir.OpGt, ir.Count(), ir.Int(1))}

	frame := &ir.Frame{Name: "tie", Partition: place.In("e"), Order: precedence(w)}
	winner := func(of ir.Expr) ir.Expr { return frame.Apply(ir.OpFirst, of) }
	rank, sameKind := w.WorkColumn("rank", ir.BigInt), w.WorkColumn("same_kind", ir.Boolean)
	kind := ir.Tuple{e.Deleted}
	if lastWins(w) {
		kind = ir.Present(e.Deleted, e.Time, e.Absent)
	}
	compared := compareInParts(w, ir.Join{Left: w.Ties.As("t"), Right: events.As("e"), On: place.Match("e", "t")}, frame)
	original := winner(batchOfCopy(w).In("e"))
	if e.Time.Exists() && !lastWins(w) {
		original = ir.When(e.Time.In("e").Eq(winner(e.Time.In("e"))), original)
	}
	ranked := ir.Named{Name: "ranked", Input: ir.Window{
		Input:  compared.rows,
		Frames: []*ir.Frame{frame},
		Outputs: slices.Concat(events.All().In("e").Outputs(), ir.Set(rank, frame.RowNumber()),
			ir.Set(sameKind, kind.In("e").Eq(kind.In("e").Map(winner))), ir.Set(e.Differences, compared.differences(w, winner)),
			ir.Set(e.Rival, winner(ir.When(w.From(work.New), e.Arrival).In("e"))), ir.Set(e.Original, original)),
	}}
	identical := ir.And(sameKind, e.Differences.Eq(ir.Str("")))
	fate := ir.If(sameKind, ir.Str(conflicts), ir.Str(overruled))
	if lastWins(w) {
		fate = ir.Str(overruled)
		again := &ir.Frame{Name: "tie", Partition: place, Order: append(ir.Tuple{ir.And(identical, w.From(work.Target, work.Aux))}.Descending(), ir.Order{By: rank})}
		rank = w.WorkColumn("final_rank", ir.BigInt)
		ranked = ir.Named{Name: "keeping_stored_repeats", Input: ir.Window{Input: ranked, Frames: []*ir.Frame{again},
			Outputs: slices.Concat(events.All().Outputs(), ir.Tuple{sameKind, e.Differences, e.Rival}.Outputs(), ir.Set(rank, again.RowNumber()),
				ir.Set(e.Original, again.Apply(ir.OpFirst, batchOfCopy(w))))}}
	}
	fate = ir.If(implied(w), ir.Str(redundant), ir.If(identical, ir.Str(repeats), fate))

	rule := "a stored event beats its repeat"
	if lastWins(w) {
		rule = "the last to arrive wins, unless it repeats a stored event"
	}
	rule = map[plan.Strategy]string{plan.DeleteWins: "a delete beats an upsert; else ", plan.UpsertWins: "an upsert beats a delete; else "}[w.Plan.Reconcile.DeleteTies] + rule
	return slices.Concat([]ir.Step{
		ir.Reconcile.Step(ir.Insert{Into: w.Ties, Rows: shared}, "find the events that share a key and a sequence"),
	}, compared.before, []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(w.Losers, ir.Where(ranked, ir.Test(ir.OpGt, rank, ir.Int(1))),
			events.All().Outputs(), ir.Set(e.Fate, fate), ir.Tuple{e.Differences, e.Rival}.Outputs(), ir.Set(e.Original, ir.When(ir.And(identical, ir.Not(implied(w))), e.Original))), "take out the losers of each tie: %s", rule),
		dropLosers(w),
	})
}

func dropLosers(w *work.Space) ir.Step {
	return ir.Reconcile.Step(ir.Delete{From: w.Events, Using: w.Losers, Where: w.Identity().Match(ir.Written, ir.Given)}, "")
}

// drop takes some gathered events out, and keeps them among the losers with their fate.
func drop(w *work.Space, rows ir.Relation, columns ir.Tuple, fate, purpose string) []ir.Step {
	losers := ir.SelectFrom(rows, columns.Outputs(), ir.Set(w.Event.Fate, ir.Str(fate)))
	return []ir.Step{insert(w.Losers, losers, purpose), dropLosers(w)}
}

func refuseConflicts(w *work.Space) []ir.Step {
	hint := "add a column that orders them to sequence_by, or set on_tie: last to let the later arrival win; " +
		"if an earlier batch was wrong, scd2c undo takes it back"
	if lastWins(w) {
		return nil
	}
	e := w.Event
	rows, purpose := ir.Where(w.Losers.Rows(), ir.OneOf(e.Fate, conflicts)), "refuse the batch if two upserts of a tie differ"
	if !w.History() {
		rows, purpose = conflictsThatShow(w), purpose+", unless later events supersede them"
	}
	own := ir.When(w.From(work.New), e.Arrival)
	whence := ir.If(ir.Or(ir.Not(w.From(work.New)), e.Rival.IsNull()), ir.Str(" (one came in an earlier batch)"), ir.Str(""))
	if w.Use == work.Undoing {
		hint = "undo the batch that brought one of them too, or correct it there; scd2c explain lists the key's events"
		whence = ir.Concat(ir.Str(" (one is from batch "), e.Arrival.AsText(), ir.Str("), and after the undo nothing would hide that"))
	}
	message := ir.Concat(ir.Str("two upserts for "), w.DescribedKey(), ir.Str(" at "), w.DescribedSequence(e.Seq), ir.Str(" differ in "), e.Differences, whence)
	return []ir.Step{ir.Reconcile.Step(ir.Refuse(rows, w.Identity(), hint, message, e.Rival, own), "%s", purpose)}
}

// conflictsThatShow are those of a key's latest event, or from which it inherits a value.
func conflictsThatShow(w *work.Space) ir.Relation {
	e := w.Event
	none := func(condition ir.Expr) ir.Expr { return ir.CountIf(condition).Eq(ir.Int(0)) }
	later := e.Seq.In("e").Compare(ir.OpGt, e.Seq.In("l"))
	shows := []ir.Expr{none(later)}
	for _, flag := range w.Flags {
		shows = append(shows, ir.And(none(ir.And(later, ir.Not(flag.In("e")))), ir.Not(none(ir.Not(ir.And(flag.In("l"), flag.In("e")))))))
	}
	showing := w.WorkColumn("shows", ir.Boolean)
	rows := ir.Where(ir.Join{Left: w.Losers.As("l"), Right: w.Events.As("e"),
		On: ir.And(w.Keys.Match("e", "l"), e.Seq.In("e").Compare(ir.OpGe, e.Seq.In("l")))}, ir.OneOf(e.Fate.In("l"), conflicts))
	details := ir.Tuple{e.Differences, e.Rival}
	return ir.Where(ir.Named{Name: "conflicts", Input: ir.Aggregate{Input: rows, Groups: w.Identity().In("l"),
		Outputs: slices.Concat(w.Identity().In("l").Outputs(), details.In("l").Map(ir.Max).As(details), ir.Set(showing, ir.Or(shows...)))}}, showing)
}
