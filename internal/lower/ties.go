package lower

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/ir"
)

// Why an event gives way.
const (
	repeats   = "repeat"
	overruled = "overruled"
	conflicts = "conflict"
	redundant = "redundant"
)

type tieColumns struct {
	fate        ir.Expr
	differences ir.Expr // the columns in which the loser differs from the winner
	rival       ir.Expr // the winner's arrival, if it is new
}

func (l *Flow) tieColumns() tieColumns {
	return tieColumns{l.workColumn("fate", word), l.workColumn("differences", text), l.workColumn("rival", bigint)}
}

func (l *Flow) lastWins() bool { return l.LastWins || l.Snapshots() }

// implied holds for the events that stand only where no real one does.
func (l *Flow) implied() ir.Expr {
	switch {
	case l.Snapshots():
		return l.comesFrom(fromRestore)
	case l.truncates():
		return l.comesFrom(fromTruncate)
	}
	return ir.False
}

// precedence orders the events of a tie, the winner first. Without on_tie: last, arrival decides only among equals.
func (l *Flow) precedence() []ir.Order {
	e, isNew := l.event, l.comesFrom(fromBatch)
	var order []ir.Order
	if !l.implied().Is(ir.False) {
		order = ir.Tuple{l.implied()}.In("e").Ascending()
	}
	if l.lastWins() {
		return append(order, ir.Tuple{isNew, e.arrival}.In("e").Descending()...)
	}
	return slices.Concat(order, present(e.deleted, e.time).In("e").Descending(), ir.Tuple{isNew, e.arrival}.In("e").Ascending())
}

// differences lists the columns in which an event differs from the winner of its tie.
func (l *Flow) differences(winner func(ir.Expr) ir.Expr) ir.Expr {
	var listed []ir.Expr
	for _, f := range l.fields {
		if f.Retired && !l.Snapshots() {
			continue
		}
		own := present(f.value, f.inherited).In("e")
		differs := ir.Or(own.Each(ir.OpDiffers, own.Map(winner))...)
		if f.Since > 0 && !l.lastWins() {
			had := ir.Or(l.comesFrom(fromBatch), ir.Test(ir.OpGe, l.event.arrival, ir.Int(f.Since))).In("e")
			differs = ir.And(differs, had, winner(had))
		}
		listed = append(listed, ir.When(differs, ir.Str(strconv.Quote(f.Name))))
	}
	return ir.List(", ", listed...)
}

// findLosers finds every event but one of each key and sequence. Ties are rare, so
// they are found by counting, and only they pay for a comparison of all columns.
func (l *Flow) findLosers() []ir.Step {
	e, t, events := l.event, l.tieColumns(), l.work.events
	place := slices.Concat(l.keys, e.seq)
	shared := ir.Aggregate{Input: events.Rows(), Groups: place, Outputs: place.Outputs(), Having: ir.Test(ir.OpGt, ir.Count(), ir.Int(1))}

	frame := &ir.Frame{Name: "tie", Partition: place.In("e"), Order: l.precedence()}
	winner := func(of ir.Expr) ir.Expr { return frame.Apply(ir.OpFirst, of) }
	rank, sameKind := l.workColumn("rank", bigint), l.workColumn("same_kind", boolean)
	kind := ir.Tuple{e.deleted}
	if l.lastWins() {
		kind = present(e.deleted, e.time)
	}
	ranked := ir.Named{Name: "ranked", Input: ir.Window{
		Input:  ir.Join{Left: l.work.ties.As("t"), Right: events.As("e"), On: place.Match("e", "t")},
		Frames: []*ir.Frame{frame},
		Outputs: slices.Concat(events.All().In("e").Outputs(), set(rank, frame.RowNumber()),
			set(sameKind, kind.In("e").Eq(kind.In("e").Map(winner))), set(t.differences, l.differences(winner)),
			set(t.rival, winner(ir.When(l.comesFrom(fromBatch), e.arrival).In("e")))),
	}}
	identical := ir.And(sameKind, t.differences.Eq(ir.Str("")))
	fate := ir.If(sameKind, ir.Str(conflicts), ir.Str(overruled))
	if l.lastWins() {
		fate = ir.Str(overruled)
		again := &ir.Frame{Name: "tie", Partition: place, Order: append(ir.Tuple{ir.And(identical, l.comesFrom(target, aux))}.Descending(), ir.Order{By: rank})}
		rank = l.workColumn("final_rank", bigint)
		ranked = ir.Named{Name: "keeping_stored_repeats", Input: ir.Window{Input: ranked, Frames: []*ir.Frame{again},
			Outputs: slices.Concat(events.All().Outputs(), ir.Tuple{sameKind, t.differences, t.rival}.Outputs(), set(rank, again.RowNumber()))}}
	}
	fate = ir.If(l.implied(), ir.Str(redundant), ir.If(identical, ir.Str(repeats), fate))

	rule := "a delete beats an upsert, and a stored event its repeat"
	if l.lastWins() {
		rule = "the last to arrive wins, unless it repeats a stored event"
	}
	return []ir.Step{
		step(ir.Reconcile, ir.Insert{Into: l.work.ties, Rows: shared}, "find the events that share a key and a sequence"),
		step(ir.Reconcile, insert(l.work.losers, ir.Where(ranked, ir.Test(ir.OpGt, rank, ir.Int(1))),
			events.All().Outputs(), set(t.fate, fate), ir.Tuple{t.differences, t.rival}.Outputs()), "pick the losers of each tie: %s", rule),
		l.dropLosers(),
	}
}

func (l *Flow) dropLosers() ir.Step {
	return step(ir.Reconcile, ir.Delete{From: l.work.events, Using: l.work.losers, Where: l.identity().Match(ir.Written, ir.Given)}, "drop them")
}

func (l *Flow) refuseConflicts() []ir.Step {
	if l.lastWins() {
		return nil
	}
	e, t := l.event, l.tieColumns()
	rows, purpose := ir.Where(l.work.losers.Rows(), oneOf(t.fate, conflicts)), "refuse the batch if two upserts of a tie differ"
	if !l.history() {
		rows, purpose = l.conflictsThatShow(), purpose+", unless later events supersede them"
	}
	own := ir.When(l.comesFrom(fromBatch), e.arrival)
	message := ir.Concat(ir.Str("two upserts for "), l.describedKey(), ir.Str(" at "), l.describedSequence(e.seq), ir.Str(" differ in "), t.differences,
		ir.If(ir.Or(ir.Not(l.comesFrom(fromBatch)), t.rival.IsNull()), ir.Str(" (one came in an earlier batch)"), ir.Str("")))
	hint := "add a column that orders them to sequence_by, or set on_tie: last to let the later arrival win"
	return []ir.Step{step(ir.Reconcile, refuse(rows, l.identity(), hint, message, t.rival, own), "%s", purpose)}
}

// conflictsThatShow are those of a key's latest event, or from which it inherits a value.
func (l *Flow) conflictsThatShow() ir.Relation {
	e, t := l.event, l.tieColumns()
	none := func(condition ir.Expr) ir.Expr { return ir.CountIf(condition).Eq(ir.Int(0)) }
	later := e.seq.In("e").Compare(ir.OpGt, e.seq.In("l"))
	shows := []ir.Expr{none(later)}
	for _, flag := range l.flags() {
		shows = append(shows, ir.And(none(ir.And(later, ir.Not(flag.In("e")))), ir.Not(none(ir.Not(ir.And(flag.In("l"), flag.In("e")))))))
	}
	showing := l.workColumn("shows", boolean)
	rows := ir.Where(ir.Join{Left: l.work.losers.As("l"), Right: l.work.events.As("e"),
		On: ir.And(l.keys.Match("e", "l"), e.seq.In("e").Compare(ir.OpGe, e.seq.In("l")))}, oneOf(t.fate.In("l"), conflicts))
	details := ir.Tuple{t.differences, t.rival}
	return ir.Where(ir.Named{Name: "conflicts", Input: ir.Aggregate{Input: rows, Groups: l.identity().In("l"),
		Outputs: slices.Concat(l.identity().In("l").Outputs(), details.In("l").Map(ir.Max).As(details), set(showing, ir.Or(shows...)))}}, showing)
}

func (l *Flow) countTies() ir.Step {
	fate := l.tieColumns().fate
	return l.tally(l.work.losers.Rows(), "the repeats, and the events that lost a tie",
		ir.CountIf(oneOf(fate, repeats)).As("repeated"), ir.CountIf(oneOf(fate, overruled, conflicts)).As("overruled"))
}
