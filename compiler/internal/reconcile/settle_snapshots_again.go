package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A batch of several snapshots often brings some again, as a table of daily copies does each night. No digest of the
// batch can tell whether one is the same as before, so its events are compared with the stored ones, and its stored
// content names the batch that last changed it. A set of one has the batch's digest, and needs none of this.

// How a stored snapshot is altered. Only other held keys need no --replace.
var otherHeld, otherRow, rowGone = ir.Int(-1), ir.Int(1), ir.Int(2)

// altered lists the stored snapshots that the batch changes, and how.
func (b *snapshotBatch) altered() (table *ir.Table, how ir.Expr) {
	how = b.WorkColumn("how", ir.BigInt)
	table = snapshotTable(b.Space, "altered", "the stored snapshots that the batch changes", ir.Required(how))
	table.Key = append(table.Key, how.Name)
	return table, how
}

func (b *snapshotBatch) markAltered(rows ir.Relation, name ir.Tuple, alteration ir.Expr, purpose string) ir.Step {
	table, how := b.altered()
	return insert(table, ir.DistinctFrom(rows, name.As(b.name), ir.Set(how, alteration)), purpose)
}

// noteHeld lists the keys that the snapshots which come again hold, before the batch or after it.
// After it, one that holds other keys than before counts as altered.
func (b *snapshotBatch) noteHeld(after ir.Expr) []ir.Step {
	w := b.Space
	if b.isOne() || !quarantines(w) {
		return nil
	}
	key, isAfter := w.Held.All(), w.WorkColumn("after", ir.Boolean)
	holds := schema.WorkTable("holds", "the keys that the snapshots which come again hold",
		append(key.Names(), isAfter.Name), w.Held.Columns, ir.Required(isAfter))
	held := ir.SelectFrom(b.own(w.Held, b.wasStored.In("p"), inSlice(w, w.Keys.In("v"), program.Slice)),
		key.In("v").Outputs(), ir.Set(isAfter, after))
	if after.Is(ir.False) {
		return []ir.Step{insert(holds, held, "note the keys that the snapshots which come again have held")}
	}
	once := ir.Aggregate{Input: holds.Rows(), Groups: key, Outputs: key.Outputs(), Having: ir.Count().Eq(ir.Int(1))}
	return []ir.Step{
		insert(holds, held, "find the snapshots that now hold other keys"),
		b.markAltered(ir.With("held_once", once), b.name, otherHeld, ""),
	}
}

// findAlterations finds the stored snapshots at which the batch says of some key what the stored events do not.
// A difference lasts until the key's next event, so it also alters the snapshots between, which have no event.
func (b *snapshotBatch) findAlterations() []ir.Step {
	if b.isOne() {
		return nil
	}
	w, version := b.Space, b.version()
	again := snapshotTable(w, "again", "the snapshots that come again")
	stored := ir.SelectFrom(ir.Where(b.table.Rows(), b.wasStored), b.name.Outputs())
	events, until, differs := compareWithStored(w, again)
	lasts := ir.And(version.Ge(w.Event.Seq[0].In("e")), ir.Or(until.In("e").IsNull(), version.Lt(until.In("e"))))
	rows, isHeld := withHeld(w, ir.InnerJoin(events.As("e"), b.table.As("p"), w.Scope.Match("p", "e"), lasts), version)
	altered := ir.Where(rows, b.wasStored.In("p"), differs.In("e"), ir.Not(isHeld))
	return append(b.noteHeld(ir.True),
		insert(again, stored, "find the snapshots that come again with other rows"),
		b.markAltered(altered, b.name.In("p"), otherRow, ""))
}

// compareWithStored gives the events in the scopes of some snapshots. From each until the version of its key's next,
// differs says whether the latest new event and the latest stored one disagree.
func compareWithStored(w *work.Space, snapshots *ir.Table) (_ ir.Named, until, differs ir.Expr) {
	e, isNew, place := w.Event, w.From(work.New), keyAndSequence(w)
	version := func(name string) ir.Expr { return w.WorkColumn(name, e.Seq[0].Type) }
	until, lastStored, lastNew := version("until"), version("last_stored"), version("last_new")
	digest := w.WorkColumn("digest", ir.Digest)
	anyColumn := ir.Set(until, ir.Null(until.Type)) // the scope may have none
	scopes := ir.With("scopes", ir.DistinctFrom(snapshots.Rows(), w.Scope.Outputs(), anyColumn))
	events := ir.InnerJoin(scopes.As("s"), w.Events.As("e"), w.Scope.Match("e", "s"))

	// The time of a delete is its version, and no part of what the snapshot says. An absence is as good as no event.
	rowTime := ir.Present(e.Time).Map(func(time ir.Expr) ir.Expr { return ir.When(ir.Not(e.Deleted), time) })
	said := schema.DigestOf(slices.Concat(ir.Present(e.Deleted, e.Absent), stated(w), rowTime)...)
	isAbsence, storedFirst := ir.Present(e.Absent, e.Deleted)[0], ir.Tuple{e.Seq[0], isNew}
	byKey := inOrder("by_key", w.Keys.In("e"), storedFirst.In("e"))
	latest := func(among ir.Expr) ir.Expr { return byKey.Apply(ir.OpMax, ir.When(among, e.Seq[0]).In("e")) }
	marked := ir.With("marked", byKey.Over(ir.Where(events, ir.Not(w.From(work.Restored)).In("e")),
		append(place, e.Origin).In("e").Outputs(), ir.Set(digest, ir.When(ir.Not(isAbsence), said).In("e")),
		ir.Set(until, byKey.Apply(ir.OpLead, e.Seq[0].In("e"))),
		ir.Set(lastStored, latest(ir.Not(isNew))), ir.Set(lastNew, latest(isNew))))

	sinceStored := inOrder("since_stored", slices.Concat(w.Keys, ir.Tuple{lastStored}), storedFirst)
	sinceNew := inOrder("since_new", slices.Concat(w.Keys, ir.Tuple{lastNew}), storedFirst)
	before, after := w.WorkColumn("old_digest", ir.Digest), w.WorkColumn("new_digest", ir.Digest)
	compared := ir.Window{Input: marked, Frames: []*ir.Frame{sinceStored, sinceNew}, Outputs: slices.Concat(
		append(place, until, lastNew).Outputs(),
		ir.Set(before, sinceStored.Apply(ir.OpFirst, ir.When(ir.Not(isNew), digest))),
		ir.Set(after, sinceNew.Apply(ir.OpFirst, digest)))}
	return ir.With("compared", compared), until, ir.And(lastNew.NotNull(), ir.Test(ir.OpDiffers, after, before))
}

// judgeAlterations completes findAlterations with the stored events that were retracted, and refuses the batch unless
// it may replace them. It returns the snapshots to record, as p, and the content of each.
func (b *snapshotBatch) judgeAlterations() (steps []ir.Step, rows ir.Relation, content ir.Expr) {
	if b.isOne() {
		return nil, nil, program.Content
	}
	w, name, oldContent := b.Space, b.name.In("p"), b.oldContent.In("p")
	unfinished := func(content ir.Expr) ir.Expr {
		return ir.Holds(ir.Test(ir.OpLike, content, ir.Str(program.UnfinishedPrefix+"%")))
	}
	altered, how := b.altered()
	retracted := ir.Where(w.Losers.Rows(), w.From(work.Target, work.Aux))
	refused := ir.Where(ir.InnerJoin(altered.As("a"), b.table.As("p"), b.name.Match("p", "a")),
		how.In("a").Gt(ir.Int(0)), ir.Not(program.Replace), ir.Not(unfinished(oldContent)))
	described := ir.Described(append([]string{"version"}, w.Scope.Names()...), name)
	message := ir.Concat(ir.Str("a snapshot of "), described, ir.Str(" has been applied, with other rows"))
	hint := "give --replace to put this one in its place; " +
		"all rows of one snapshot must come in one batch, so name all of its files"

	changed := ir.With("altered_snapshots", ir.DistinctFrom(altered.Rows(), b.name.Outputs()))
	rows = ir.LeftJoin(b.table.As("p"), changed.As("a"), b.name.Match("a", "p"))
	same := ir.And(b.wasStored.In("p"), b.name[0].In("a").IsNull(), ir.Not(unfinished(oldContent)),
		ir.Test(ir.OpDiffers, oldContent, ir.Lit(program.Adopted, ir.Digest)))
	steps = append([]ir.Step{
		b.markAltered(retracted, snapshotOfEvent(w), rowGone, "and those that no longer change a key"),
		step(ir.Refuse(refused, name, hint, message), "refuse the batch if there is one, unless it may replace them"),
	}, dropRepeatedBadRows(w, rows, same)...)
	if erased := b.erasedScopes(); erased != nil {
		rows = ir.Where(ir.LeftJoin(rows, erased.As("x"), w.Scope.Match("x", "p")), w.Scope[0].In("x").IsNull())
	}
	thisBatch := ir.Concat(ir.Str(program.ChangedPrefix), work.Batch.AsText())
	return steps, rows, ir.If(same, oldContent, ir.If(unfinished(program.Content), program.Content, thisBatch))
}

// dropRepeatedBadRows keeps a bad row from being set aside again each time that its snapshot is read.
// Same holds for the snapshots, read as p, that say what they did. A slice cannot tell that.
func dropRepeatedBadRows(w *work.Space, snapshots ir.Relation, same ir.Expr) []ir.Step {
	if !quarantines(w) || w.Options.Split {
		return nil
	}
	arrival := w.In.Arrival
	known := keyTable(w, "known_bad", "the bad rows that were set aside before", ir.Tuple{arrival})
	rows := ir.InnerJoin(snapshots, w.In.Table.As("i"), w.SnapshotKey().In("p").Eq(snapshotOfRow(w).In("i")))
	repeated := ir.SelectFrom(ir.Where(rows, same, bad(w).In("i")), ir.Set(arrival, arrival.In("i")))
	id := ir.Tuple{schema.LedgerBatch, schema.QuarantineArrival}
	own := id.In(ir.Written).Eq(ir.Tuple{work.Batch, arrival.In(ir.Given)})
	return []ir.Step{
		insert(known, repeated, "do not set aside again the bad rows of a snapshot that is as before"),
		step(ir.Delete{From: w.Meta.Quarantine, Using: known, Where: own}, ""),
	}
}
