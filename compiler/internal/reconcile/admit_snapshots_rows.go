package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A snapshot flow stores an event only where a key's row differs from the
// snapshot before. What a snapshot said of any other key is the key's latest event up to it.

func admitSnapshot(w *work.Space) []ir.Step {
	copies := w.WorkColumn("copies", ir.BigInt)
	listed := schema.WorkTable("listed", "the keys that the snapshot lists", w.Keys.Names(), w.Indexed(w.Keys), ir.Required(copies))
	slice := ir.Call(ir.OpRemainder, ir.BigInt, program.Slice, program.Slices)

	counted := ir.Count()
	if quarantines(w) {
		counted = ir.CountIf(ir.Not(bad(w)))
	}
	steps := append(refuseUnusableSnapshot(w), ir.Reconcile.Step(ir.Insert{Into: listed, Rows: ir.Aggregate{
		Input: ir.Where(w.In.Table.Rows(), kept(w), hasKey(w), inSlice(w, w.Keys, slice)), Groups: w.Keys,
		Outputs: slices.Concat(w.Keys.Outputs(), ir.Set(copies, counted)),
	}}, "list the snapshot's keys"))
	among, waiting := keysWaiting(w)
	repeated := ir.SelectFrom(ir.Where(listed.Rows(), ir.Test(ir.OpGt, copies, ir.Int(1))), w.Keys.Outputs())
	return slices.Concat(steps, refuseDifferingRows(w, repeated), waiting, recordSnapshot(w, listed, copies, slice), snapshotEvents(w, listed, among), reachHeld(w))
}

// refuseUnusableSnapshot refuses a snapshot that would delete keys by accident.
func refuseUnusableSnapshot(w *work.Space) (steps []ir.Step) {
	if quarantines(w) {
		problem, unplaced := w.In.Problem, ir.Or(w.Keys.Map(ir.Expr.IsNull)...)
		unplaced = ir.And(problem.NotNull(), unplaced)
		if version := rowPlace(w)[len(w.Keys):]; len(version) > 0 {
			problem, unplaced = problem.Else(ir.Str("the row's version is NULL")), ir.Or(unplaced, version[0].IsNull())
		}
		steps = append(steps, ir.Reconcile.Step(ir.Refuse(ir.Where(w.In.Table.Rows(), kept(w), unplaced), ir.Tuple{w.In.Arrival},
			"correct the row: without its key it cannot be quarantined, since the snapshot would then delete that key", problem, w.In.Arrival),
			"refuse the snapshot if the key of a bad row is unknown"))
	}
	if w.Flow.SeveralSnapshots() || w.Flow.KeepsAbsent { // no rows then delete nothing
		return steps
	}
	good := ir.Var("good_rows", ir.BigInt)
	lacking := ir.And(good.Eq(ir.Int(0)), ir.Not(program.AllowEmpty))
	steps = append(steps, ir.Reconcile.Step(ir.AssignTotal(good, ir.Where(w.In.Table.Rows(), usable(w)), ir.Count()),
		"refuse a snapshot without a good row"))
	if quarantines(w) {
		message := ir.Concat(ir.Str("every row of the snapshot is bad; in the first, "), firstMessage(defects(w)))
		hint := "correct the rows or the spec; --allow-empty sets them all aside, and deletes the keys that are not listed"
		rows := ir.Where(w.In.Table.Rows(), lacking, kept(w), bad(w))
		steps = append(steps, ir.Reconcile.Step(ir.Refuse(rows, ir.Tuple{w.In.Arrival}, hint, message, w.In.Arrival), ""))
	}
	isEmpty := w.WorkColumn("is_empty", ir.Boolean)
	size := ir.Named{Name: "size", Input: ir.SelectFrom(nil, ir.Set(isEmpty, lacking))}
	return append(steps, ir.Reconcile.Step(ir.Refuse(ir.Where(size, isEmpty), nil,
		"if the table really is empty, run again with --allow-empty", ir.Str(program.EmptySnapshot)), ""))
}

// keysWaiting lists the only keys that a batch of quarantined rows speaks of. Any other batch has no such table.
func keysWaiting(w *work.Space) (*ir.Table, []ir.Step) {
	if !w.Options.Retry {
		return nil, nil
	}
	among := schema.WorkTable("waiting", "the keys that the snapshot held", w.Keys.Names(), w.Indexed(w.Keys))
	held := ir.Where(w.Held.Rows(), w.Stored.Version.Eq(program.Version(w.Flow)))
	return among, []ir.Step{ir.Reconcile.Step(ir.InsertInto(among, held, w.Keys.Outputs()), "its quarantined rows speak only of the keys that it held")}
}

// reachHeld deals with what a snapshot that is being replaced said of the keys that are now held.
// A held key must have no event at that version, or restoreNext would pass over it.
func reachHeld(w *work.Space) (steps []ir.Step) {
	if !quarantines(w) {
		return nil
	}
	version, at := w.Stored.Version, program.Version(w.Flow)
	if !w.NeedsOnlyLatest() {
		return []ir.Step{ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(w.Held.Rows(), version.Eq(at), inSlice(w, w.Keys, program.Slice)),
			w.NewEvent(w.Keys, ir.Tuple{at}, ir.Int(0), ir.True, ir.Expr{}), w.NoFlags()), "take a stand-in for each held key, so that its events are gathered")}
	}
	for _, t := range []*ir.Table{w.Target, w.Aux} { // the event before is gone, so this one has to stay
		said := ir.And(w.Keys.Match(ir.Written, ir.Given), version.In(ir.Written).Eq(at), w.Stored.Seq[0].In(ir.Given).Eq(at))
		steps = append(steps, ir.Reconcile.Step(ir.Delete{From: w.Held, Using: t, Where: said}, "do not hold a key that has an event of this version in %s", t))
	}
	return steps
}

// dropHeld takes out reachHeld's stand-ins, or the stored events that beat them in a tie.
func dropHeld(w *work.Space) []ir.Step {
	if !quarantines(w) || w.NeedsOnlyLatest() {
		return nil
	}
	at, events := program.Version(w.Flow), w.Events
	held := ir.Where(ir.Join{Left: events.As("e"), Right: w.Held.As("h"), On: w.Keys.Match("h", "e")}, w.Stored.Version.In("h").Eq(at), w.Event.Seq[0].In("e").Eq(at))
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(w.Losers, held, events.All().In("e").Outputs(), ir.Set(w.Event.Fate, ir.Str(redundant))), "take out the events of this version whose keys are held"),
		dropLosers(w),
	}
}

func recordSnapshot(w *work.Space, listed *ir.Table, copies, slice ir.Expr) []ir.Step {
	version := w.Stored.Version
	same := version.In(ir.Written).Eq(program.Version(w.Flow))
	steps := []ir.Step{
		ir.Reconcile.Step(ir.Delete{From: w.Snapshots, Where: same}, "make room for the snapshot's version"),
		ir.Reconcile.Step(ir.InsertInto(w.Snapshots, nil, ir.Set(version, program.Version(w.Flow)), ir.Set(schema.LedgerContent, program.Content)), "record it"),
		ir.Reconcile.Step(ir.Delete{From: w.Held, Where: ir.And(same, inSlice(w, w.Keys.In(ir.Written), slice))}, "clear the keys that an earlier snapshot of this version held"),
	}
	if !quarantines(w) {
		return steps
	}
	return append(steps, ir.Reconcile.Step(ir.InsertInto(w.Held, w.NotForgotten(listed.As("k"), "k", copies.In("k").Eq(ir.Int(0))), ir.Set(version, program.Version(w.Flow)), w.Keys.In("k").Outputs()),
		"hold the keys whose row is quarantined"))
}

// snapshotEvents deletes only among some keys, if those are given.
func snapshotEvents(w *work.Space, listed, among *ir.Table) []ir.Step {
	s, at := w.Stored, program.Version(w.Flow)
	alive := ir.True
	if w.History() {
		alive = ir.And(ir.Test(ir.OpLe, s.Start, at), ir.Or(s.End.IsNull(), ir.Test(ir.OpGt, s.End, at)), w.IsVersion()).In("t")
	}
	given := slices.Concat(w.Fields.Stated().Map(func(f schema.Field) ir.Expr { return given(w, f) }), w.Inheriting.Map(func(f schema.Field) ir.Expr { return isGap(w, f) })).In("i")
	stored := stated(w).In("t")
	unchanged := ir.And(w.Keys.Match("t", "i"), alive, ir.Test(ir.OpLe, s.Seq[0].In("t"), at), ir.And(given.Each(ir.OpSame, stored)...))
	own := ir.And(usable(w), inSlice(w, w.Keys, program.Slice))
	changed := ir.Where(ir.Join{Left: w.In.Table.As("i"), Right: w.Target.As("t"), On: unchanged, Outer: true},
		own.In("i"), ir.Not(isDelete(w)).In("i"), schema.Batch.In("t").IsNull())
	upsert := upsert(w)
	for i := range upsert {
		upsert[i].Expr = upsert[i].Expr.In("i")
	}
	steps := []ir.Step{ir.Reconcile.Step(ir.InsertInto(w.Events, changed, upsert), "take an upsert for each row that the target does not already show")}
	if !isDelete(w).Is(ir.False) {
		steps = append(steps, ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(w.In.Table.Rows(), own, isDelete(w)),
			w.NewEvent(w.Keys, ir.Tuple{at}, w.In.Arrival, ir.True, ir.Expr{}), w.NoFlags()), "take a delete for each row that fails the filter"))
	}

	var known ir.Relation = w.Target.As("t")
	if !w.History() && !w.Prunes() || w.FiltersLate() { // a delete also ends what a row in aux hands on
		all := w.StoredSequences()
		all.Alias = "t"
		known, alive = all, ir.True
	}
	if among != nil {
		known = ir.Join{Left: known, Right: among.As("a"), On: w.Keys.Match("a", "t")}
	}
	// The slices that delete come after all that upsert, so that a reader never misses a row that only moved.
	missing := ir.SelectFrom(ir.Where(ir.Join{Left: known, Right: listed.As("k"), On: w.Keys.Match("k", "t"), Outer: true},
		alive, w.Keys[0].In("k").IsNull(), inSlice(w, w.Keys.In("t"), ir.Minus(program.Slice, program.Slices))),
		w.NewEvent(w.Keys.In("t"), ir.Tuple{at}, ir.Int(0), ir.True, ir.Expr{}), w.NoFlags())
	missing.Distinct = true
	return append(steps, ir.Reconcile.Step(ir.Insert{Into: w.Events, Rows: missing}, "take a delete for each key that had a row and is not listed"))
}

// restoreNext puts back what the snapshot after a late one said, which until now was no change.
func restoreNext(w *work.Space) []ir.Step {
	e, version, at := w.Event, w.Stored.Version, program.Version(w.Flow)
	whole := ir.Var("next_whole_version", w.Flow.Version)
	later := ir.And(ir.Test(ir.OpGt, version.In("v"), at), ir.Not(isAdopted).In("v"))
	notHeld := func(rows ir.Relation, on ...ir.Expr) ir.Relation {
		held := ir.Join{Left: rows, Right: w.Held.As("h"), Outer: true, On: ir.And(append(on, ir.Tuple{version}.Match("h", "v"))...)}
		return ir.Where(held, later, version.In("h").IsNull())
	}
	candidates := ir.Join{Left: w.Snapshots.As("v"), Right: w.Reach.As("r")}
	following := notHeld(candidates, w.Keys.Match("h", "r")).(ir.Filter)
	following.Where = ir.And(following.Where, ir.Or(whole.IsNull(), ir.Test(ir.OpLe, version.In("v"), whole)))
	next := ir.Named{Name: "next_snapshots", Alias: "n", Input: w.Extreme(ir.OpMin, following, w.Keys.In("r"), ir.Tuple{version.In("v")}, e.Seq)}

	find := ir.AssignTotal(whole, notHeld(w.Snapshots.As("v")), ir.Min(version.In("v")))
	return append([]ir.Step{ir.Reconcile.Step(find, "if the snapshot is late, find the next that speaks of every key")},
		restore(w, next)...)
}

// isAdopted holds for the rows of Snapshots that stand for a time in an adopted history.
var isAdopted = ir.Test(ir.OpSame, schema.LedgerContent, ir.Lit(program.Adopted, ir.Digest))

// restore makes events of what some snapshots said, which had been left out as no change.
// Places, read as n, has their versions and the keys.
func restore(w *work.Space, places ir.Relation) []ir.Step {
	e, place := w.Event, slices.Concat(w.Keys, w.Event.Seq)
	earlier := ir.Join{Left: places, Right: w.Events.As("b"), Outer: true,
		On: ir.And(w.Keys.Match("b", "n"), ir.Not(w.From(work.New)).In("b"), e.Seq.In("b").Order(ir.OpLe, e.Seq.In("n")))}
	restored := schema.WorkTable("restored", "what later snapshots said", place.Names(), w.Indexed(place), ir.Optional(state(w)...))
	said := w.FirstOfEach("latest_first", earlier, place.In("n"), e.Seq.In("b").Descending(),
		append(place.In("n").Outputs(), stateOf(w, "b", e.Seq[0].In("n"))...))
	events := ir.InsertInto(w.Events, restored.Rows(), restored.All().Outputs(),
		ir.Set(e.Origin, ir.Str(work.Restored)), ir.Set(e.Arrival, work.Batch))
	return []ir.Step{
		ir.Reconcile.Step(ir.Insert{Into: restored, Rows: said}, "work out what it said of each changed key"),
		ir.Reconcile.Step(events, "add that as an event"),
	}
}

// stated is what an upsert itself says of its row.
func stated(w *work.Space) ir.Tuple {
	return slices.Concat(w.Fields.Stated().Map(schema.Field.Given), w.Flags)
}

// state is the columns in which an event says what its key's row is.
func state(w *work.Space) ir.Tuple {
	return slices.Concat(ir.Tuple{w.Event.Deleted}, w.Values, w.Flags, ir.Present(w.Event.Absent, w.Event.Time))
}

// stateOf is what the event under an alias says, as of a later version. Without an event, snapshots have lacked the key.
func stateOf(w *work.Space, alias string, version ir.Expr) []ir.Output {
	e := w.Event
	deleted := e.Deleted.In(alias).Else(ir.True)
	outputs := slices.Concat(ir.Set(e.Deleted, deleted), w.Fields.Map(schema.Field.Given).In(alias).As(w.Values), w.Flags.In(alias).Map(ir.Holds).As(w.Flags))
	if e.Absent.Exists() {
		outputs = append(outputs, ir.Set(e.Absent, e.Absent.In(alias).Else(ir.True))...)
	}
	if e.Time.Exists() {
		outputs = append(outputs, ir.Set(e.Time, ir.If(deleted, w.VersionTime(version), e.Time.In(alias)))...)
	}
	return outputs
}

func heldForGood() []ir.Output {
	return append(ir.Set(schema.UndoArrival, schema.IsHeld), ir.Set(schema.UndoUntil, schema.Forever)...)
}

// recordOrigin notes, for undo, which batch brought the snapshot, and the keys that it held.
func recordOrigin(w *work.Space) []ir.Step {
	if w.Origins == nil {
		return nil
	}
	s, at := w.Stored, program.Version(w.Flow)
	origin := append(ir.Set(s.Seq[0], at), ir.Set(schema.Batch, work.Batch)...)
	steps := []ir.Step{ir.Reconcile.Step(ir.InsertInto(w.Origins, nil, origin, ir.Set(schema.LedgerContent, program.Content)), "for undo, note the snapshot's batch")}
	if !quarantines(w) {
		return steps
	}
	return append(steps, ir.Reconcile.Step(ir.InsertInto(w.Undo, ir.Where(w.Held.Rows(), s.Version.Eq(at), inSlice(w, w.Keys, program.Slice)),
		w.Keys.Outputs(), origin, heldForGood()), "and the keys that it holds"))
}

// dropRepeatedStates keeps storage in proportion to changes, in whatever order snapshots come.
func dropRepeatedStates(w *work.Space) []ir.Step {
	e, all := w.Event, w.Events.All().In("e").Outputs()
	around := w.Neighbours()
	behind := around.Behind
	given := append(stated(w), ir.Present(e.Time)...)
	same := ir.And(e.Deleted.Eq(behind(e.Deleted).Else(ir.True)), ir.Or(e.Deleted, ir.And(given.Each(ir.OpSame, given.Map(behind))...)))
	if e.Absent.Exists() {
		same = ir.And(same, e.Absent.Eq(behind(e.Absent).Else(ir.True)))
	}
	compared := around.Rows("compared", w.Events.All())
	compared.Alias = "e"
	// No later snapshot would bring an adopted event back.
	adopted := ir.Join{Left: compared, Right: w.Snapshots.As("v"), Outer: true,
		On: ir.And(w.Part().In("v").Eq(eventPart(w).In("e")), isAdopted.In("v"))}
	repeats := ir.Where(adopted, ir.And(same, ir.Not(w.BeforeHorizon(e.Seq))).In("e"), w.Stored.Version.In("v").IsNull())
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(w.Losers, repeats, all, ir.Set(w.Event.Fate, ir.Str(redundant))),
			"take out the events that say the same as the one before"),
		dropLosers(w),
	}
}
