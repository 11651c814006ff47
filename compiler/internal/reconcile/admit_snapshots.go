package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A part is one version of one scope. This file takes a batch that may hold many, in one pass: within a block of parts that
// follow each other, only a row that differs from the part before becomes an event. At the start of a block, every key does.

// parts is the work table that lists those of the batch.
type parts struct {
	*work.Space
	table *ir.Table
	part  ir.Tuple // version, then scope

	turn, next, rows      ir.Expr // its place among the batch's parts of its scope; the version of the next one; how many rows it leaves current
	starts, ends          ir.Expr // a block. One that no stored part follows has no end.
	appends               ir.Expr // it is the first, and comes after all that is stored of its scope
	wasStored, oldContent ir.Expr
}

func newParts(w *work.Space) *parts {
	p := &parts{Space: w, part: w.Part(), turn: w.WorkColumn("turn", ir.BigInt), next: w.WorkColumn("next", w.Flow.Version), rows: w.WorkColumn("rows", ir.BigInt),
		starts: w.WorkColumn("starts_block", ir.Boolean), ends: w.WorkColumn("ends_block", ir.Boolean), appends: w.WorkColumn("appends", ir.Boolean),
		wasStored: w.WorkColumn("was_stored", ir.Boolean), oldContent: w.WorkColumn("content", ir.Digest)}
	p.table = schema.WorkTable("parts", "the snapshots in the batch", p.part.Names(), w.PartColumns(),
		ir.Required(p.turn, p.rows, p.starts, p.ends, p.appends, p.wasStored), ir.Optional(p.next, p.oldContent))
	return p
}

// admitParts returns the steps of a batch up to its final events.
func admitParts(w *work.Space) []ir.Step {
	p := newParts(w)
	changed := changedParts{w, p.table}
	among, waiting := keysWaiting(w)
	steps := slices.Concat(refuseUnusableSnapshot(w), p.list(), p.findErasedScopes(), waiting, p.noteHeld(ir.False), p.clear(), p.hold(), p.takeChanges(among), turnAway(w), gather(w))
	ends := ir.Named{Name: "block_ends", Alias: "e", Input: ir.SelectFrom(
		ir.Where(ir.Join{Left: p.table.As("p"), Right: w.Reach.As("r"), On: w.Scope.Match("r", "p")}, ir.And(p.ends, ir.Not(w.BeforeHorizon(p.part[:1]))).In("p")),
		w.Keys.In("r").Outputs(), ir.Set(w.Event.Seq[0], p.part[0].In("p")))}
	return slices.Concat(steps, restoreFollowing(w, ends), p.findAlterations(), changed.dropUnspoken(), p.record(), settleTies(w), dropRepeatedStates(w))
}

// inputPart is the part of an input row.
func (p *parts) inputPart() ir.Tuple { return append(ir.Tuple{inputSequence(p.Space)[0]}, p.Scope...) }

// spoken holds for the input rows that belong to a part, bad ones included.
func (p *parts) spoken() ir.Expr { return ir.And(kept(p.Space), hasKey(p.Space)) }

func (p *parts) withPart(rows ...ir.Expr) ir.Relation {
	on := p.part.In("p").Eq(p.inputPart().In("i"))
	return ir.Where(ir.Join{Left: p.In.Table.As("i"), Right: p.table.As("p"), On: on}, ir.And(append(rows, p.spoken(), inSlice(p.Space, p.Keys, program.Slice))...).In("i"))
}

// list places the batch's parts among the stored ones.
func (p *parts) list() []ir.Step {
	version, live := p.part[0], ir.And(usable(p.Space), ir.Not(isDelete(p.Space)))
	wanted := []ir.Expr{p.spoken()}
	for _, left := range p.Options.LeftOut {
		wanted = append(wanted, ir.Not(p.inputPart()[0].Eq(ir.Lit(left, p.Flow.Version))))
	}
	incoming, stored := p.WorkColumn("incoming", ir.BigInt), p.WorkColumn("stored", ir.BigInt)
	rows := ir.Named{Name: "listed", Input: ir.SelectFrom(ir.Where(p.In.Table.Rows(), wanted...), p.inputPart().As(p.part), ir.Set(p.rows, ir.If(live, ir.Int(1), ir.Int(0))))}
	sum := func(e ir.Expr) ir.Expr {
		return ir.Call(ir.OpCast, ir.BigInt, ir.Call(ir.OpSum, ir.BigInt, e)).Else(ir.Int(0))
	}
	own := ir.Aggregate{Input: rows, Groups: p.part, Outputs: p.part.Outputs()}
	if !p.Flow.SeveralSnapshots() { // an empty snapshot is one too
		own.Groups, own.Outputs = nil, ir.Set(version, program.Version(p.Flow))
	}
	facts := ir.Tuple{p.rows, incoming, stored, p.oldContent}
	own.Outputs = append(own.Outputs, ir.Tuple{sum(p.rows), ir.Int(1), ir.Int(0), ir.Null(ir.Digest)}.As(facts)...)
	steps, near := p.storedInReach(wanted)
	storedFacts := ir.Tuple{ir.Int(0), ir.Int(0), ir.Int(1), schema.LedgerContent.In("v")}
	both := ir.Named{Name: "both_sides", Input: ir.Union{Inputs: []ir.Relation{own,
		ir.SelectFrom(near, p.part.In("v").Outputs(), storedFacts.As(facts))}}}
	all := ir.Named{Name: "all_parts", Input: ir.Aggregate{Input: both, Groups: p.part, Outputs: append(p.part.Outputs(), facts.Map(ir.Max).As(facts)...)}}

	is := func(flag ir.Expr) ir.Expr { return flag.Eq(ir.Int(1)) }
	forward := &ir.Frame{Name: "in_order", Partition: p.Scope, Order: ir.Tuple{version}.Ascending()}
	backward := &ir.Frame{Name: "latest_first", Partition: p.Scope, Order: ir.Tuple{version}.Descending()}
	// What a part that is read again must not change is compared from its own start, and events before the horizon are dropped.
	continues := forward.Apply(ir.OpLag, ir.When(ir.And(is(incoming), ir.Not(p.BeforeHorizon(ir.Tuple{version}))), stored))
	laterStored := p.WorkColumn("later_stored", ir.BigInt)
	placed := ir.Named{Name: "placed", Input: ir.Window{Input: all, Frames: []*ir.Frame{forward, backward}, Outputs: slices.Concat(p.part.Outputs(), facts.Outputs(),
		ir.Set(p.starts, ir.Test(ir.OpLt, continues.Else(ir.Int(-1)), stored)), ir.Set(p.ends, ir.Not(is(forward.Apply(ir.OpLead, incoming).Else(ir.Int(1))))),
		ir.Set(laterStored, backward.Apply(ir.OpMax, stored)))}}
	inBatch := &ir.Frame{Name: "in_order", Partition: p.Scope, Order: forward.Order}
	numbered := ir.Window{Input: ir.Where(placed, is(incoming)), Frames: []*ir.Frame{inBatch}, Outputs: slices.Concat(p.part.Outputs(), ir.Set(p.turn, inBatch.RowNumber()),
		ir.Tuple{p.rows, p.starts, p.ends}.Outputs(), ir.Set(p.appends, ir.And(inBatch.RowNumber().Eq(ir.Int(1)), ir.Not(is(laterStored)))), ir.Set(p.wasStored, is(stored)),
		ir.Set(p.next, inBatch.Apply(ir.OpLead, version)), ir.Set(p.oldContent, p.oldContent))}
	return append(steps, ir.Reconcile.Step(ir.Insert{Into: p.table, Rows: numbered},
		"list the batch's snapshots, in blocks that no stored one interrupts"))
}

// storedInReach gives, as v, the stored parts of the wanted rows' scopes, from the batch's earliest version on.
func (p *parts) storedInReach(wanted []ir.Expr) ([]ir.Step, ir.Relation) {
	version := p.part[0]
	if !p.Flow.SeveralSnapshots() {
		return nil, ir.Where(p.Snapshots.As("v"), ir.Test(ir.OpGe, version.In("v"), program.Version(p.Flow)))
	}
	earliest := schema.WorkTable("earliest", "the batch's earliest version of each scope", p.part.Names(), p.PartColumns())
	rows := ir.Aggregate{Input: ir.Where(p.In.Table.Rows(), wanted...), Groups: p.Scope,
		Outputs: append(ir.Set(version, ir.Min(p.inputPart()[0])), p.Scope.Outputs()...),
		Having:  ir.Test(ir.OpGt, ir.Count(), ir.Int(0))}
	on := ir.And(p.Scope.Match("v", "s"), ir.Test(ir.OpGe, version.In("v"), version.In("s")))
	return []ir.Step{ir.Reconcile.Step(ir.Insert{Into: earliest, Rows: rows}, "find the batch's earliest versions")},
		ir.Join{Left: earliest.As("s"), Right: p.Snapshots.As("v"), On: on}
}

// erasedScopes lists the scopes that must not be recorded, since they are part of keys that are forgotten. It may be nil.
func (p *parts) erasedScopes() *ir.Table {
	if !p.Flow.Forgets || len(p.Scope) == 0 {
		return nil
	}
	return schema.WorkTable("erased", "the scopes of forgotten keys alone", p.Scope.Names(), p.Indexed(p.Scope))
}

func (p *parts) findErasedScopes() []ir.Step {
	erased, digest := p.erasedScopes(), schema.ForgottenKey.In("f")
	if erased == nil {
		return nil
	}
	rows := ir.Join{Left: p.In.Table.As("i"), Right: p.Meta.Forgotten.As("f"), Outer: true,
		On: digest.Eq(schema.KeyDigest(p.Keys.In("i")))}
	scopes := ir.Aggregate{Input: ir.Where(rows, p.spoken().In("i")), Groups: p.Scope.In("i"),
		Outputs: p.Scope.In("i").Outputs(), Having: ir.Count(digest).Eq(ir.Count())}
	return []ir.Step{
		ir.Reconcile.Step(ir.Insert{Into: erased, Rows: scopes}, "find the scopes that have only forgotten keys, and no stored snapshot"),
		ir.Reconcile.Step(ir.Delete{From: erased, Using: p.Snapshots, Where: p.Scope.Match(ir.Written, ir.Given)}, ""),
	}
}

// clear leaves only the parts that keep what they said.
func (p *parts) clear() []ir.Step {
	same := p.part.Match(ir.Written, ir.Given)
	return []ir.Step{
		ir.Reconcile.Step(ir.Delete{From: p.Snapshots, Using: p.table, Where: same}, "make room for their versions, and clear the keys that earlier snapshots of those held"),
		ir.Reconcile.Step(ir.Delete{From: p.Held, Using: p.table, Where: ir.And(same, inSlice(p.Space, p.Keys.In(ir.Written), program.Slice))}, ""),
	}
}

func (p *parts) hold() []ir.Step {
	if !quarantines(p.Space) {
		return nil
	}
	keys := ir.Named{Name: "bad_keys", Alias: "k", Input: ir.DistinctFrom(p.withPart(bad(p.Space)), ir.Set(p.part[0], p.part[0].In("p")), p.Keys.In("i").Outputs())}
	return []ir.Step{ir.Reconcile.Step(ir.InsertInto(p.Held, p.NotForgotten(keys, "k", ir.True), p.Held.All().In("k").Outputs()), "hold the keys whose row is quarantined")}
}

// takeChanges turns the input into events. Among, if set, lists the only keys that can be missed.
func (p *parts) takeChanges(among *ir.Table) []ir.Step {
	w, e := p.Space, p.Event
	differs, twin, lapses := w.WorkColumn("differs", ir.Boolean), w.WorkColumn("twin", ir.Boolean), w.WorkColumn("lapses", w.Flow.Version)
	event := slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Arrival}, state(w))
	changes := schema.WorkTable("changes", "the rows that differ from the snapshot before, or that the next one lacks", ir.Names(w.Keys, e.Seq, ir.Tuple{e.Arrival}),
		w.Indexed(w.Keys, e.Seq), ir.Required(e.Arrival), ir.Optional(state(w)...), ir.Required(differs, twin, p.appends), ir.Optional(lapses))

	var compared, repeated ir.Relation
	if w.Flow.VersionFrom != "" {
		compared, repeated = p.compareWithNeighbours(differs, twin, lapses), ir.DistinctFrom(ir.Where(changes.Rows(), twin), w.Keys.Outputs())
	} else {
		compared = ir.SelectFrom(p.withPart(), p.placeOfRow(), rowState(w, p.part[0].In("p")),
			ir.Tuple{usable(w).In("i"), ir.False, p.appends.In("p"), ir.Null(lapses.Type)}.As(ir.Tuple{differs, twin, p.appends, lapses}))
		repeated = ir.Aggregate{Input: ir.Where(w.In.Table.Rows(), usable(w), inSlice(w, w.Keys, program.Slice)), Groups: w.Keys,
			Outputs: w.Keys.Outputs(), Having: ir.Test(ir.OpGt, ir.Count(), ir.Int(1))}
	}
	steps := append([]ir.Step{ir.Reconcile.Step(ir.Insert{Into: changes, Rows: compared}, "take each row, unless it is as in the batch's snapshot before")}, refuseDifferingRows(w, repeated)...)

	shown, news := p.notShown(changes.As("c"))
	steps = append(steps, ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(shown, differs.In("c"), news), event.In("c").Outputs(), ir.Set(e.Origin, ir.Str(work.New))),
		"make it an event, unless it comes after all that is stored and the target shows it"))
	if w.Flow.VersionFrom != "" {
		steps = append(steps, ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(changes.Rows(), lapses.NotNull()), absence(w, w.Keys, lapses, ir.Int(-1))),
			"note where the batch's next snapshot lacks a key"))
	}
	listed := ir.And(w.Keys.Match("c", "t"), e.Seq[0].In("c").Eq(p.part[0].In("p")), differs.In("c"))
	known, relevant := ir.Relation(w.Target.As("t")), ir.And(w.IsVersion(), ir.Or(w.IsCurrent(), ir.Not(p.appends))).MapColumns(p.qualify)
	if !w.History() || w.FiltersLate() || w.Flow.KeepsAbsent { // what aux holds of a key can matter too
		all := w.StoredSequences()
		all.Alias = "t"
		known, relevant = all, ir.True
	}
	known = ir.Join{Left: known, Right: p.table.As("p"), On: ir.And(w.Scope.Match("p", "t"), p.starts.In("p"))}
	if among != nil {
		known = ir.Join{Left: known, Right: among.As("a"), On: w.Keys.Match("a", "t")}
	}
	missing := ir.Where(ir.Join{Left: known, Right: changes.As("c"), On: listed, Outer: true}, relevant, e.Arrival.In("c").IsNull(), inSlice(w, w.Keys.In("t"), program.Slice))
	return append(steps, ir.Reconcile.Step(ir.Insert{Into: w.Events, Rows: ir.DistinctFrom(missing, absence(w, w.Keys.In("t"), p.part[0].In("p"), ir.Int(0)))},
		"and where the first snapshot of a block lacks a stored key"))
}

// placeOfRow is the key, version and arrival of a row of withPart.
func (p *parts) placeOfRow() []ir.Output {
	return slices.Concat(p.Keys.In("i").Outputs(), ir.Set(p.Event.Seq[0], p.part[0].In("p")), ir.Set(p.Event.Arrival, p.In.Arrival.In("i")))
}

// compareWithNeighbours gives the rows that differ from their key's in the part before, or that the next part lacks.
// Sorting the input is most of a large batch's cost, so constants are added after it.
func (p *parts) compareWithNeighbours(differs, twin, lapses ir.Expr) ir.Relation {
	w, place := p.Space, p.placeOfRow()
	varying, final := []ir.Output{}, rowState(w, p.part[0].In("p"))
	for i, output := range final {
		if !output.Expr.IsConstant() {
			varying, final[i].Expr = append(varying, output), ir.Col(output.Name, output.Expr.Type)
		}
	}
	isGood := ir.True
	if isBad := w.WorkColumn("bad", ir.Boolean); quarantines(w) {
		varying, isGood = append(varying, ir.Set(isBad, ir.Not(usable(w)).In("i"))...), ir.Not(isBad)
	}
	rows := ir.Named{Name: "copies", Input: ir.SelectFrom(p.withPart(), place, varying, ir.Tuple{p.turn, p.next, p.starts, p.appends}.In("p").Outputs())}

	frame := &ir.Frame{Name: "by_key", Partition: w.Keys, Order: ir.Tuple{p.turn}.Ascending()}
	behind := func(of ir.Expr) ir.Expr { return frame.Apply(ir.OpLag, of) }
	said, facts := ir.ColumnsOf(varying), ir.Tuple{differs, twin, p.appends, lapses}
	changed := ir.Or(append(said.Each(ir.OpDiffers, said.Map(behind)), p.starts, ir.Test(ir.OpDiffers, behind(p.turn), ir.Minus(p.turn, ir.Int(1))))...)
	followed := ir.Holds(ir.Test(ir.OpLe, frame.Apply(ir.OpLead, p.turn), ir.Plus(p.turn, ir.Int(1))))
	marked := ir.Named{Name: "compared", Input: ir.Window{Input: rows, Frames: []*ir.Frame{frame}, Outputs: slices.Concat(ir.ColumnsOf(place).Outputs(), said.Outputs(),
		ir.Tuple{ir.And(changed, isGood), ir.Test(ir.OpSame, behind(p.turn), p.turn), p.appends, ir.When(ir.Not(followed), p.next)}.As(facts))}}
	return ir.SelectFrom(ir.Where(marked, ir.Or(differs, lapses.NotNull())), ir.ColumnsOf(place).Outputs(), final, facts.Outputs())
}

// qualify reads a column from the parts, as p, or else from the target, as t.
func (p *parts) qualify(column ir.Expr) ir.Expr {
	if column.Name == p.appends.Name {
		return column.In("p")
	}
	return column.In("t")
}

// notShown spares most rows of a snapshot that comes in order from becoming events. It returns rows to select from, and the condition.
func (p *parts) notShown(changes ir.Scan) (ir.Relation, ir.Expr) {
	w, s := p.Space, p.Stored
	given := slices.Concat(w.Fields.Stated().Values(), w.Flags, ir.Present(w.Event.Time)).In("c")
	stored := slices.Concat(stated(w), ir.Present(s.Time)).In("t")
	same := ir.And(w.Keys.Match("t", "c"), p.appends.In("c"), ir.Not(w.Event.Deleted.In("c")), ir.And(w.IsCurrent(), w.IsVersion()).In("t"), ir.And(given.Each(ir.OpSame, stored)...))
	rows, news := ir.Join{Left: changes, Right: w.Target.As("t"), On: same, Outer: true}, schema.Batch.In("t").IsNull()
	if w.Absences == nil {
		return rows, news
	}
	since := ir.And(w.Keys.Match("a", "t"), ir.Test(ir.OpGt, s.Seq[0].In("a"), s.Seq[0].In("t")))
	return ir.Join{Left: rows, Right: w.Absences.As("a"), On: since, Outer: true}, ir.Or(news, schema.Batch.In("a").NotNull())
}

// rowState is what an input row, read as i, says of its key at a version.
func rowState(w *work.Space, version ir.Expr) []ir.Output {
	e, gone := w.Event, isDelete(w).In("i")
	unlessGone := func(v ir.Expr) ir.Expr { return ir.When(ir.Not(gone), v.In("i")) }
	values := w.Fields.Map(func(f schema.Field) ir.Expr { return unlessGone(given(w, f)) })
	flags := w.Inheriting.Map(func(f schema.Field) ir.Expr { return ir.And(ir.Not(gone), isGap(w, f).In("i")) })
	outputs := slices.Concat(ir.Set(e.Deleted, gone), values.As(w.Values), flags.As(w.Flags), ir.Set(e.Absent, ir.False))
	if e.Time.Exists() {
		outputs = append(outputs, ir.Set(e.Time, ir.If(gone, w.VersionTime(version), inputTime(w).In("i")))...)
	}
	return outputs
}

// absence is the event for a key that a snapshot lacks.
func absence(w *work.Space, keys ir.Tuple, version, arrival ir.Expr) []ir.Output {
	return slices.Concat(w.NewEvent(keys, ir.Tuple{version}, arrival, ir.True, w.VersionTime(version)), w.NoFlags(), ir.Set(w.Event.Absent, ir.True))
}
