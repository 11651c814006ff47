package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A batch with parts often brings some again, as a table of daily copies does each night. No digest of the
// batch can tell whether one is the same as before, so its events are compared with the stored ones.
// A part's stored content names the batch that last changed it.

// altered lists the parts that were stored, and may say something else now. Refuses is false where only their held keys may differ.
func (p *parts) altered() (table *ir.Table, refuses ir.Expr) {
	refuses = p.WorkColumn("refuses", ir.BigInt)
	return schema.WorkTable("altered", "the stored snapshots that the batch changes", append(p.part.Names(), refuses.Name), p.PartColumns(), ir.Required(refuses)), refuses
}

// The values of refuses, which also tell the steps' rows apart.
var otherHeld, otherRow, rowGone = ir.Int(-1), ir.Int(1), ir.Int(2)

// noteHeld lists the keys that the parts which come again hold, before the batch or after it.
// After it, a part that holds other keys than before counts as altered.
func (p *parts) noteHeld(after ir.Expr) []ir.Step {
	if !p.Flow.SeveralSnapshots() || !quarantines(p.Space) {
		return nil
	}
	key, isAfter := p.Held.All(), p.WorkColumn("after", ir.Boolean)
	holds := schema.WorkTable("holds", "the keys that the snapshots which come again hold",
		append(key.Names(), isAfter.Name), p.Held.Columns, ir.Required(isAfter))
	held := ir.Where(ir.Join{Left: p.table.As("p"), Right: p.Held.As("h"), On: p.part.Match("h", "p")},
		p.wasStored.In("p"), inSlice(p.Space, p.Keys.In("h"), program.Slice))
	list := ir.InsertInto(holds, held, key.In("h").Outputs(), ir.Set(isAfter, after))
	if after.Is(ir.False) {
		return []ir.Step{ir.Reconcile.Step(list, "note the keys that the snapshots which come again have held")}
	}
	table, refuses := p.altered()
	once := ir.Named{Name: "held_once", Input: ir.Aggregate{
		Input: holds.Rows(), Groups: key, Outputs: key.Outputs(), Having: ir.Count().Eq(ir.Int(1))}}
	return []ir.Step{
		ir.Reconcile.Step(list, "find the snapshots that now hold other keys"),
		ir.Reconcile.Step(ir.Insert{Into: table, Rows: ir.DistinctFrom(once, p.part.Outputs(), ir.Set(refuses, otherHeld))}, ""),
	}
}

// eventPart is the part that an event is at.
func eventPart(w *work.Space) ir.Tuple { return append(slices.Clone(w.Event.Seq), w.Scope...) }

// findAlterations finds the new events that differ from what was stored for their key at their version.
func (p *parts) findAlterations() []ir.Step {
	if !p.Flow.SeveralSnapshots() {
		return nil
	}
	w, e := p.Space, p.Event
	table, refuses := p.altered()
	isNew, digest, base, old := w.From(work.New), w.WorkColumn("digest", ir.Digest), w.WorkColumn("base", e.Seq[0].Type), w.WorkColumn("old_digest", ir.Digest)
	again := schema.WorkTable("again", "the snapshots that come again", p.part.Names(), p.PartColumns())
	scopes := ir.Named{Name: "scopes", Alias: "s", Input: ir.DistinctFrom(again.Rows(), w.Scope.Outputs(), ir.Set(base, ir.Null(base.Type)))}
	// The time of a delete is its version, which is no part of what the snapshot says.
	said := slices.Concat(ir.Present(e.Deleted, e.Absent), stated(w), ir.Present(e.Time).Map(func(t ir.Expr) ir.Expr { return ir.When(ir.Not(e.Deleted), t) }))
	byKey := &ir.Frame{Name: "by_key", Partition: w.Keys.In("e"), Order: ir.Tuple{e.Seq[0], isNew}.In("e").Ascending()}
	marked := ir.Named{Name: "marked", Input: ir.Window{Input: ir.Where(ir.Join{Left: scopes, Right: w.Events.As("e"), On: w.Scope.Match("e", "s")}, ir.Not(w.From(work.Restored)).In("e")),
		Frames: []*ir.Frame{byKey}, Outputs: slices.Concat(slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Origin}).In("e").Outputs(),
			ir.Set(digest, ir.When(ir.Not(saysNothing(w)), schema.DigestOf(said...)).In("e")), ir.Set(base, byKey.Apply(ir.OpMax, ir.When(ir.Not(isNew), e.Seq[0]).In("e"))))}}
	stretch := &ir.Frame{Name: "stretch", Partition: append(slices.Clone(w.Keys), base), Order: ir.Tuple{e.Seq[0], isNew}.Ascending()}
	compared := ir.Named{Name: "compared", Alias: "e", Input: ir.Window{Input: marked, Frames: []*ir.Frame{stretch},
		Outputs: append(slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Origin, digest}).Outputs(), ir.Set(old, stretch.Apply(ir.OpFirst, ir.When(ir.Not(isNew), digest)))...)}}
	differing := ir.Where(withHeld(w, ir.Join{Left: compared, Right: p.table.As("p"), On: p.part.In("p").Eq(eventPart(w).In("e"))}),
		p.wasStored.In("p"), isNew.In("e"), ir.Test(ir.OpDiffers, digest.In("e"), old.In("e")), w.Stored.Version.In("h").IsNull())
	return append(p.noteHeld(ir.True),
		ir.Reconcile.Step(ir.InsertInto(again, ir.Where(p.table.Rows(), p.wasStored), p.part.Outputs()), "find the snapshots that come again with other rows"),
		ir.Reconcile.Step(ir.Insert{Into: table, Rows: ir.DistinctFrom(differing, p.part.In("p").Outputs(), ir.Set(refuses, otherRow))}, ""))
}

// saysNothing holds for an event that says what no event at all does.
func saysNothing(w *work.Space) ir.Expr {
	if w.Event.Absent.Exists() {
		return w.Event.Absent
	}
	return w.Event.Deleted
}

// dropRepeatedBadRows keeps a bad row from being set aside again each time that its snapshot is read.
// Same holds for the parts, read as p, that say what they did. A slice cannot tell that.
func (p *parts) dropRepeatedBadRows(parts ir.Relation, same ir.Expr) []ir.Step {
	if !quarantines(p.Space) || p.Options.Split {
		return nil
	}
	arrival := p.In.Arrival
	repeated := schema.WorkTable("known_bad", "the bad rows that were set aside before", []string{arrival.Name}, ir.Required(arrival))
	rows := ir.Join{Left: parts, Right: p.In.Table.As("i"), On: p.part.In("p").Eq(p.inputPart().In("i"))}
	own := ir.And(schema.LedgerBatch.Eq(work.Batch).In(ir.Written), schema.QuarantineArrival.In(ir.Written).Eq(arrival.In(ir.Given)))
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(repeated, ir.Where(rows, same, bad(p.Space).In("i")), ir.Set(arrival, arrival.In("i"))),
			"do not set aside again the bad rows of a snapshot that is as before"),
		ir.Reconcile.Step(ir.Delete{From: p.Meta.Quarantine, Using: repeated, Where: own}, ""),
	}
}

// record completes findAlterations with the stored events that are now gone, and records the parts.
func (p *parts) record() (steps []ir.Step) {
	w, content := p.Space, program.Content
	var rows ir.Relation = p.table.As("p")
	if w.Flow.SeveralSnapshots() {
		table, refuses := p.altered()
		gone := ir.Where(w.Losers.Rows(), w.From(work.Target, work.Aux))
		unfinished := func(content ir.Expr) ir.Expr {
			return ir.Holds(ir.Test(ir.OpLike, content, ir.Str(program.UnfinishedPrefix+"%")))
		}
		changed := ir.Where(ir.Join{Left: table.As("a"), Right: p.table.As("p"), On: p.part.Match("p", "a")},
			ir.Test(ir.OpGt, refuses.In("a"), ir.Int(0)), ir.Not(program.Replace), ir.Not(unfinished(p.oldContent.In("p"))))
		message := ir.Concat(ir.Str("a snapshot of "), ir.Described(append([]string{"version"}, w.Scope.Names()...), p.part.In("p")), ir.Str(" has been applied, with other rows"))
		steps = []ir.Step{
			ir.Reconcile.Step(ir.Insert{Into: table, Rows: ir.DistinctFrom(gone, eventPart(w).As(p.part), ir.Set(refuses, rowGone))}, "and those that no longer change a key"),
			ir.Reconcile.Step(ir.Refuse(changed, p.part.In("p"), "give --replace to put this one in its place; all rows of one snapshot must come in one batch, so name all of its files", message),
				"refuse the batch if there is one, unless it may replace them"),
		}
		some := ir.Named{Name: "altered_parts", Alias: "a", Input: ir.DistinctFrom(table.Rows(), p.part.Outputs())}
		rows = ir.Join{Left: rows, Right: some, On: p.part.Match("a", "p"), Outer: true}
		same := ir.And(p.wasStored.In("p"), p.part[0].In("a").IsNull(), ir.Not(unfinished(p.oldContent.In("p"))),
			ir.Test(ir.OpDiffers, p.oldContent.In("p"), ir.Lit(program.Adopted, ir.Digest)))
		steps = append(steps, p.dropRepeatedBadRows(rows, same)...)
		if erased := p.erasedScopes(); erased != nil {
			rows = ir.Where(ir.Join{Left: rows, Right: erased.As("x"), On: w.Scope.Match("x", "p"), Outer: true}, w.Scope[0].In("x").IsNull())
		}
		content = ir.If(same, p.oldContent.In("p"), ir.If(unfinished(content), content, ir.Concat(ir.Str(program.ChangedPrefix), work.Batch.AsText())))
	}
	steps = append(steps, ir.Reconcile.Step(ir.InsertInto(w.Snapshots, rows, p.part.In("p").Outputs(), ir.Set(schema.LedgerContent, content)), "record the batch's snapshots"))
	if w.Origins == nil {
		return steps
	}
	own := func(t *ir.Table) ir.Relation {
		return ir.Join{Left: p.table.As("p"), Right: t.As("v"), On: p.part.Match("v", "p")}
	}
	origin := append(ir.Set(w.Stored.Seq[0], p.part[0].In("v")), ir.Set(schema.Batch, work.Batch)...)
	steps = append(steps, ir.Reconcile.Step(ir.InsertInto(w.Origins, own(w.Snapshots), origin, append(w.Scope.In("v"), schema.LedgerContent.In("v")).Outputs()), "for undo, note their batch"))
	if !quarantines(w) {
		return steps
	}
	return append(steps, ir.Reconcile.Step(ir.InsertInto(w.Undo, ir.Where(own(w.Held), inSlice(w, w.Keys.In("v"), program.Slice)), w.Keys.In("v").Outputs(), origin, heldForGood()), "and the keys that they hold"))
}
