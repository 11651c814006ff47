package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// How many parts one statement spells out.
const partsPerInsert = 100

// undoSnapshots removes parts, or gives them back to the snapshots that were replaced. What every other part said stays.
func undoSnapshots(w *work.Space, u program.Undo) (steps []ir.Step) {
	if len(u.Versions) == 0 {
		return nil
	}
	part := w.Part()
	back := newReplaced(w)
	changed := changedParts{w, back.table}
	purpose := "list the snapshots that change, each with the batches of any that it replaced"
	for some := range slices.Chunk(u.Versions, partsPerInsert) {
		var rows ir.Union
		for _, c := range some {
			rows.Inputs = append(rows.Inputs, ir.SelectFrom(nil, back.row(c)))
			back.batches = append(back.batches, c.Back...)
		}
		list := ir.InsertInto(back.table, ir.Named{Name: "listed", Input: rows}, back.table.All().Outputs())
		steps, purpose = append(steps, ir.Reconcile.Step(list, "%s", purpose)), ""
	}
	steps = append(steps,
		ir.Reconcile.Step(ir.Delete{From: w.Snapshots, Using: changed.table, Where: part.Match(ir.Written, ir.Given)}, "remove them, and the keys that they held"),
		ir.Reconcile.Step(ir.Delete{From: w.Held, Using: changed.table, Where: part.Match(ir.Written, ir.Given)}, ""))

	var stored ir.Union
	for _, t := range schema.Existing(w.Target, w.Aux, w.Absences) {
		stored.Inputs = append(stored.Inputs, ir.SelectFrom(t.Rows(), w.Keys.Outputs(), w.Stored.Seq.As(w.Event.Seq)))
	}
	touched := touchedKeys(w)
	keys, purpose := ir.Relation(ir.DistinctFrom(changed.at(ir.Named{Name: "stored_events", Alias: "e", Input: stored}), w.Keys.In("e").Outputs())), "find the keys that changed at those versions"
	var restore, again []ir.Step
	if len(back.batches) > 0 {
		keys, purpose = back.keysInScope(), "take every key that they speak of"
		steps, restore, again = append(steps, back.holdAgain()), back.restore(touched), back.listAgain()
	}
	return slices.Concat(steps, []ir.Step{ir.Reconcile.Step(ir.Insert{Into: touched, Rows: keys}, "%s", purpose)}, gatherWhole(w, touched), gatherAbsences(w), restore,
		restoreFollowing(w, changed.at(w.Events.As("e"))), again, changed.dropUnspoken(), settleTies(w), dropRepeatedStates(w), storeAbsences(w), Inherit(w))
}

// replaced is the work table of the parts that an undo changes. Its details are NULL for one that is only removed.
type replaced struct {
	*work.Space
	table *ir.Table
	// The batches of the snapshot that gets its version back, and one after which the stored events still said what it did.
	first, last, at ir.Expr
	batches         []program.Span // of all such snapshots
}

func newReplaced(w *work.Space) *replaced {
	r := &replaced{Space: w, first: w.WorkColumn("first_batch", ir.BigInt), last: w.WorkColumn("last_batch", ir.BigInt),
		at: w.WorkColumn("at_batch", ir.BigInt)}
	r.table = schema.WorkTable("parts", "the snapshots that change", w.Part().Names(),
		w.PartColumns(), ir.Optional(r.first, r.last, r.at, schema.LedgerContent))
	return r
}

func (r *replaced) row(c program.VersionChange) []ir.Output {
	row := ir.Tuple{ir.Lit(c.Version, r.Flow.Version)}
	for i, text := range c.Scope {
		row = append(row, ir.Lit(text, r.Scope[i].Type))
	}
	batches := ir.Tuple{ir.Null(ir.BigInt), ir.Null(ir.BigInt), ir.Null(ir.BigInt)}
	if len(c.Back) > 0 {
		batches = ir.Tuple{ir.Int(c.Back.First()), ir.Int(c.Back.Last()), ir.Int(c.At)}
	}
	return slices.Concat(row, batches, ir.Tuple{ir.StrOrNull(c.Content)}).As(r.table.All())
}

func (r *replaced) keysInScope() ir.Relation {
	keys := keysIn(r.Space, []*ir.Table{r.Target, r.Aux, r.Undo}, ir.True)
	if len(r.Scope) == 0 {
		return keys
	}
	scopes := ir.Named{Name: "scopes", Alias: "s", Input: ir.DistinctFrom(r.table.Rows(), r.Scope.Outputs())}
	all := ir.Named{Name: "all_keys", Alias: "k", Input: keys}
	return ir.SelectFrom(ir.Join{Left: all, Right: scopes, On: r.Scope.Match("s", "k")}, r.Keys.In("k").Outputs())
}

func (r *replaced) holdAgain() ir.Step {
	s, batch := r.Stored, schema.Batch.In("u")
	records := ir.Join{Left: r.table.As("p"), Right: r.Undo.As("u"), On: slices.Concat(s.Seq, r.Scope).In("u").Eq(r.Part().In("p"))}
	held := ir.Where(records, schema.UndoArrival.In("u").Eq(schema.IsHeld),
		ir.Test(ir.OpBetween, batch, r.first.In("p"), r.last.In("p")), program.Batches{}.With(r.batches...).Holds(batch))
	return ir.Reconcile.Step(ir.Insert{Into: r.Held, Rows: ir.DistinctFrom(held, ir.Set(s.Version, s.Seq[0].In("u")), r.Keys.In("u").Outputs())},
		"hold the keys that the replaced snapshots held")
}

func (r *replaced) listAgain() []ir.Step {
	list := ir.InsertInto(r.Snapshots, ir.Where(r.table.Rows(), r.at.NotNull()), r.Snapshots.All().Outputs())
	return []ir.Step{ir.Reconcile.Step(list, "give them their versions back")}
}

// restore takes as new events what those snapshots said of each key. A key that one held gets an event too, which
// dropUnspoken takes out again. An adopted history said something only of the keys that changed at that time.
func (r *replaced) restore(keys *ir.Table) []ir.Step {
	e, version, at := r.Event, r.Stored.Version.In("p"), r.at.In("p")
	events := everyEvent(r.Space, ir.True, ir.True)
	events.Alias = "b"
	storedThen := ir.And(ir.Test(ir.OpLe, e.Arrival.In("b"), at), ir.Test(ir.OpGt, schema.UndoUntil.In("b"), at))
	pairs := ir.Join{Left: r.table.As("p"), Right: keys.As("k"), On: r.Scope.Match("k", "p")}
	earlier := ir.Join{Left: pairs, Right: events, Outer: true,
		On: ir.And(r.Keys.Match("b", "k"), ir.Test(ir.OpLe, e.Seq[0].In("b"), version), storedThen)}
	spoken := ir.Where(earlier, at.NotNull(), ir.Not(r.BeforeHorizon(ir.Tuple{version})),
		ir.Or(ir.Not(isAdopted).In("p"), e.Seq[0].In("b").Eq(version)))
	said := r.FirstOfEach("latest_first", spoken, append(r.Keys.In("k"), version), e.Seq.In("b").Descending(), slices.Concat(
		r.Keys.In("k").Outputs(), ir.Set(e.Seq[0], version), ir.Set(e.Origin, ir.Str(work.New)), ir.Set(e.Arrival, ir.Int(0)),
		stateOf(r.Space, "b", version)))
	return []ir.Step{ir.Reconcile.Step(ir.Insert{Into: r.Events, Rows: said}, "take what they said of each key, from the events that were stored then")}
}
