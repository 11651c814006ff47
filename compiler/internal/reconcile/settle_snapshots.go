package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A batch and an undo both change what some snapshots say, and must leave what all others said. They share this file.

// isAdopted holds for the rows of Snapshots that stand for a time in an adopted history.
var isAdopted = ir.Test(ir.OpSame, schema.LedgerContent, ir.Lit(program.Adopted, ir.Digest))

// stated is what an upsert itself says of its row.
func stated(w *work.Space) ir.Tuple {
	return slices.Concat(w.Fields.Stated().Map(schema.Field.Given), w.Flags)
}

// state is the columns in which an event says what its key's row is.
func state(w *work.Space) ir.Tuple {
	return slices.Concat(ir.Tuple{w.Event.Deleted}, w.Values, w.Flags, ir.Present(w.Event.Absent, w.Event.Time))
}

// stateAt is what an event, read as b, says as of a later version. Without an event, snapshots have lacked the key.
func stateAt(w *work.Space, version ir.Expr) []ir.Output {
	e := w.Event
	deleted := e.Deleted.In("b").Else(ir.True)
	return slices.Concat(ir.Set(e.Deleted, deleted), w.Fields.Map(schema.Field.Given).In("b").As(w.Values),
		w.Flags.In("b").Map(ir.Holds).As(w.Flags), ir.Set(e.Absent, e.Absent.In("b").Else(ir.True)),
		ir.Set(e.Time, ir.If(deleted, w.VersionTime(version), e.Time.In("b"))))
}

// at joins events, read as e, with the snapshot of the table that they are at. What is before the horizon stays.
func (s snapshotSet) at(events ir.Relation) ir.Join {
	return ir.InnerJoin(events, s.table.As("p"),
		s.name.In("p").Eq(snapshotOfEvent(s.Space).In("e")), ir.Not(s.BeforeHorizon(s.Event.Seq.In("e"))))
}

// withHeld tells whether the snapshot of a version holds the key of a row, read as e.
func withHeld(w *work.Space, rows ir.Relation, version ir.Expr) (_ ir.Join, isHeld ir.Expr) {
	held := w.Stored.Version.In("h")
	return ir.LeftJoin(rows, w.Held.As("h"), held.Eq(version), w.Keys.Match("h", "e")), held.NotNull()
}

// restoreFollowing makes an event of what a later snapshot said, which had been left out as no change.
// For each key and version among points, read as e, that is the next stored snapshot that speaks of the key.
// It is no later than last, if that is given.
func restoreFollowing(w *work.Space, points ir.Relation, last ir.Expr) []ir.Step {
	e, version, place := w.Event, w.Stored.Version.In("v"), keyAndSequence(w)
	follows := version.Gt(e.Seq[0].In("e"))
	if last.Exists() {
		follows = ir.And(follows, version.Le(last))
	}
	later, isHeld := withHeld(w, ir.InnerJoin(points, w.Snapshots.As("v"), follows, w.Scope.Match("v", "e")), version)
	next := ir.With("next_snapshots", ir.GroupBy(ir.Where(later, ir.Not(isHeld), ir.Not(isAdopted).In("v")),
		place.In("e"), w.Keys.In("e").Outputs(), ir.Set(w.Stored.Version, ir.Min(version))))
	following := keyTable(w, "following", "the next version of each key that changes", place)

	earlier := ir.LeftJoin(following.As("n"), w.Events.As("b"),
		w.Keys.Match("b", "n"), ir.Not(w.From(work.New)).In("b"), e.Seq.In("b").Order(ir.OpLe, e.Seq.In("n")))
	said := w.FirstOfEach("latest_first", earlier, place.In("n"), e.Seq.In("b").Descending(),
		append(place.In("n").Outputs(), stateAt(w, e.Seq[0].In("n"))...))
	restored := keyTable(w, "restored", "what later snapshots said", place, ir.Optional(state(w)...))
	events := ir.SelectFrom(restored.Rows(), restored.All().Outputs(),
		ir.Set(e.Origin, ir.Str(work.Restored)), ir.Set(e.Arrival, work.Batch))
	return []ir.Step{
		insert(following, ir.DistinctFrom(next, w.Keys.Outputs(), ir.Set(e.Seq[0], w.Stored.Version)),
			"find the next stored snapshot that speaks of each key that changes"),
		insert(restored, said, "work out what it said of each changed key"),
		insert(w.Events, events, "add that as an event"),
	}
}

// dropRetracted takes out the events that the set's snapshots do not have: those of held keys, and the stored ones
// that no new event ties with. A set of one has none of the second kind, as it was compared with the target itself.
func (s snapshotSet) dropRetracted() []ir.Step {
	w, e, all := s.Space, s.Event, s.Events.All()
	if s.isOne() {
		if !quarantines(w) || w.NeedsOnlyLatest() {
			return nil
		}
		held := ir.InnerJoin(w.Events.As("e"), w.Held.As("h"),
			w.Keys.Match("h", "e"), w.Stored.Version.In("h").Eq(s.version()), e.Seq[0].In("e").Eq(s.version()))
		return drop(w, held, all.In("e"), redundant, "take out the events of this version whose keys are held")
	}
	isNew, stays := w.From(work.New).In("e"), w.WorkColumn("stays", ir.Boolean)
	rows, isHeld := withHeld(w, s.at(w.Events.As("e")), e.Seq[0].In("e"))
	tie := inReverse("tie", keyAndSequence(w).In("e"), ir.Tuple{isNew})
	marked := ir.With("marked", tie.Over(rows, all.In("e").Outputs(),
		ir.Set(stays, tie.Apply(ir.OpFirst, ir.And(isNew, ir.Not(isHeld))))))
	retracted := ir.Where(marked, ir.Not(stays))
	return drop(w, retracted, all, redundant, "take out the events at those versions that no snapshot has now")
}

// dropRepeatedStates keeps storage in proportion to changes, in whatever order snapshots come.
func dropRepeatedStates(w *work.Space) []ir.Step {
	e, around := w.Event, w.Neighbours()
	asBefore := func(flag ir.Expr) ir.Expr { return flag.Eq(around.Behind(flag).Else(ir.True)) }
	given := append(stated(w), ir.Present(e.Time)...)
	same := ir.And(asBefore(e.Deleted), ir.Or(e.Deleted, ir.Not(around.Changes(given))),
		ir.And(ir.Present(e.Absent).Map(asBefore)...))
	if w.Flow.VersionFrom == "" && isDelete(w).Is(ir.False) { // the first batch has one upsert of each key
		same = ir.And(work.Batch.Gt(ir.Int(1)), same)
	}
	// No later snapshot would bring an adopted event back.
	adopted := ir.LeftJoin(around.Rows("compared", w.Events.All()).As("e"), w.Snapshots.As("v"),
		w.SnapshotKey().In("v").Eq(snapshotOfEvent(w).In("e")), isAdopted.In("v"))
	rows := ir.Where(adopted, ir.And(same, ir.Not(w.BeforeHorizon(e.Seq))).In("e"), w.Stored.Version.In("v").IsNull())
	return drop(w, rows, w.Events.All().In("e"), redundant, "take out the events that say the same as the one before")
}

// Under absent_keys: keep, a key that a snapshot lacks stays as it was. The version from which it is lacking is still
// stored, apart from the events, so that a late snapshot can tell whether the next one listed the key.
// Tag never sees it.

// absenceEvent is such a row, read as a.
func absenceEvent(w *work.Space) []ir.Output {
	event := absence(w, w.Keys.In("a"), w.Stored.Seq[0].In("a"), schema.Batch.In("a"))
	return replacing(event, w.Event.Origin, ir.Str(work.Aux))
}

func gatherAbsences(w *work.Space) []ir.Step {
	if w.Absences == nil {
		return nil
	}
	rows := ir.InnerJoin(w.Reach.As("r"), w.Absences.As("a"), w.Keys.Match("a", "r"))
	events := ir.SelectFrom(ir.Where(rows, pastAnchor(w, w.Stored.Seq.In("a"), ir.OpGt)), absenceEvent(w))
	return []ir.Step{insert(w.Events, events, "gather the versions from which they were absent")}
}

func storeAbsences(w *work.Space) []ir.Step {
	if w.Absences == nil {
		return nil
	}
	e, s := w.Event, w.Stored
	lost := ir.And(ir.And(e.Absent, w.From(work.Aux)).In(ir.Given),
		w.Keys.Match(ir.Written, ir.Given), s.Seq.In(ir.Written).Eq(e.Seq.In(ir.Given)))
	gained := ir.SelectFrom(ir.Where(w.Events.Rows(), e.Absent, ir.Not(w.From(work.Aux))),
		w.Keys.Outputs(), e.Seq.As(s.Seq), ir.Set(schema.Batch, work.Batch))
	return []ir.Step{
		step(ir.Delete{From: w.Absences, Using: w.Losers, Where: lost},
			"store from which version a key is absent, and take that out of its events"),
		insert(w.Absences, gained, ""),
		step(ir.DeleteWhere(w.Events, e.Absent), ""),
	}
}
