package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// How many snapshots one statement spells out.
const snapshotsPerInsert = 100

// undoneSet is the snapshots that an undo changes. The details are NULL for one that is only removed.
type undoneSet struct {
	snapshotSet
	first, last ir.Expr         // the batches of the replaced snapshot that gets its version back
	heldAt      ir.Expr         // a batch after which the stored events still said what it did
	back        program.Batches // those of all such snapshots
}

// undoSnapshots removes snapshots, or gives their versions back to those they replaced. What every other said stays.
func undoSnapshots(w *work.Space, changes []program.VersionChange) []ir.Step {
	if len(changes) == 0 {
		return nil
	}
	batch := func(name string) ir.Expr { return w.WorkColumn(name+"_batch", ir.BigInt) }
	u := undoneSet{first: batch("first"), last: batch("last"), heldAt: batch("at")}
	details := ir.Optional(u.first, u.last, u.heldAt, schema.LedgerContent)
	u.snapshotSet = snapshotSet{w, snapshotTable(w, "snapshots", "the snapshots that change", details), w.SnapshotKey()}
	for _, c := range changes {
		u.back = append(u.back, c.Back...)
	}

	touched := touchedKeys(w)
	touch := []ir.Step{insert(touched, u.changedKeys(), "find the keys that changed at those versions")}
	var retake, record []ir.Step
	if len(u.back) > 0 {
		touch = []ir.Step{u.holdAgain(), insert(touched, u.keysInScope(), "take every key that they speak of")}
		back := ir.SelectFrom(ir.Where(u.table.Rows(), u.heldAt.NotNull()), w.Snapshots.All().Outputs())
		retake = []ir.Step{u.retake(touched)}
		record = []ir.Step{insert(w.Snapshots, back, "give them their versions back")}
	}
	return slices.Concat(u.list(changes), u.clear(ir.True), touch, gatherWhole(w, touched), gatherAbsences(w), retake,
		restoreFollowing(w, u.at(w.Events.As("e")), ir.Expr{}), record, u.dropRetracted(),
		settleTies(w), dropRepeatedStates(w), storeAbsences(w), Inherit(w))
}

func (u undoneSet) list(changes []program.VersionChange) (steps []ir.Step) {
	var rows []ir.Relation
	for _, c := range changes {
		row := ir.Tuple{ir.Lit(c.Version, u.Flow.Version)}
		for i, text := range c.Scope {
			row = append(row, ir.Lit(text, u.Scope[i].Type))
		}
		batches := ir.Tuple{ir.Null(ir.BigInt), ir.Null(ir.BigInt), ir.Null(ir.BigInt)}
		if len(c.Back) > 0 {
			batches = ir.Tuple{ir.Int(c.Back.First()), ir.Int(c.Back.Last()), ir.Int(c.At)}
		}
		row = slices.Concat(row, batches, ir.Tuple{ir.StrOrNull(c.Content)})
		rows = append(rows, ir.SelectFrom(nil, row.As(u.table.All())))
	}
	for chunk := range slices.Chunk(rows, snapshotsPerInsert) {
		steps = append(steps, insert(u.table, ir.SelectFrom(union("listed", chunk...), u.table.All().Outputs()), ""))
	}
	steps[0].Purpose = "list the snapshots that change, each with the batches of any that it replaced"
	return steps
}

// changedKeys are those with a stored event at one of the snapshots.
func (u undoneSet) changedKeys() ir.Relation {
	var stored []ir.Relation
	for _, t := range schema.Existing(u.Target, u.Aux, u.Absences) {
		stored = append(stored, ir.SelectFrom(t.Rows(), u.Keys.Outputs(), u.Stored.Seq.As(u.Event.Seq)))
	}
	return ir.DistinctFrom(u.at(union("stored_events", stored...).As("e")), u.Keys.In("e").Outputs())
}

func (u undoneSet) keysInScope() ir.Relation {
	keys := keysIn(u.Space, []*ir.Table{u.Target, u.Aux, u.Undo}, ir.True)
	if len(u.Scope) == 0 {
		return keys
	}
	scopes := ir.With("scopes", ir.DistinctFrom(u.table.Rows(), u.Scope.Outputs()))
	rows := ir.InnerJoin(ir.With("all_keys", keys).As("k"), scopes.As("s"), u.Scope.Match("s", "k"))
	return ir.SelectFrom(rows, u.Keys.In("k").Outputs())
}

func (u undoneSet) holdAgain() ir.Step {
	s, batch := u.Stored, schema.Batch.In("u")
	records := u.lookUp(u.Undo.As("u"), slices.Concat(s.Seq, u.Scope).In("u").Eq(u.name.In("p")),
		schema.UndoArrival.In("u").Eq(schema.IsHeld),
		ir.Test(ir.OpBetween, batch, u.first.In("p"), u.last.In("p")), u.back.With().Holds(batch))
	held := ir.DistinctFrom(records, ir.Set(s.Version, s.Seq[0].In("u")), u.Keys.In("u").Outputs())
	return insert(u.Held, held, "hold the keys that the replaced snapshots held")
}

// retake takes as new events what the replaced snapshots said of each key. A key that one held gets an event too,
// which dropRetracted takes out again. An adopted history said something only of the keys that changed at that time.
func (u undoneSet) retake(keys *ir.Table) ir.Step {
	w, e, version, at := u.Space, u.Event, u.version(), u.heldAt.In("p")
	pairs := ir.InnerJoin(u.table.As("p"), keys.As("k"), w.Scope.Match("k", "p"))
	earlier := ir.LeftJoin(pairs, everyEvent(w, ir.True, ir.True).As("b"), w.Keys.Match("b", "k"),
		e.Seq[0].In("b").Le(version), e.Arrival.In("b").Le(at), schema.UndoUntil.In("b").Gt(at))
	spoken := ir.Where(earlier, at.NotNull(), ir.Not(w.BeforeHorizon(ir.Tuple{version})),
		ir.Or(ir.Not(isAdopted).In("p"), e.Seq[0].In("b").Eq(version)))
	place := append(w.Keys.In("k"), version)
	event := slices.Concat(place.As(keyAndSequence(w)),
		ir.Set(e.Origin, ir.Str(work.New)), ir.Set(e.Arrival, ir.Int(0)), stateAt(w, version))
	said := w.FirstOfEach("latest_first", spoken, place, e.Seq.In("b").Descending(), event)
	return insert(w.Events, said, "take what they said of each key, from the events that were stored then")
}
