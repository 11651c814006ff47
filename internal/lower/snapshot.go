package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
)

// A snapshot flow stores an event only where a key's row differs from the
// snapshot before. What a snapshot said of any other key is the key's latest event up to it.

func (l *Flow) admitSnapshot() []ir.Step {
	copies := l.workColumn("copies", bigint)
	rows := ir.Tuple{l.workColumn("first_row", bigint), l.workColumn("last_row", bigint)}
	listed := l.workTable("listed", "the keys that the snapshot lists", l.keys.Names(), l.indexed(l.keys), required(copies), optional(rows...))
	slice := ir.Call(ir.OpRemainder, bigint, VarSlice, VarSlices)

	good, hasKey := ir.True, ir.True
	var steps []ir.Step
	if l.Quarantine {
		good = ir.Not(l.bad())
		hasKey = ir.And(l.keys.Map(ir.Expr.NotNull)...)
		steps = append(steps, step(ir.Reconcile, refuse(ir.Where(l.in.table.Rows(), l.kept(), l.in.problem.NotNull(), ir.Not(hasKey)), ir.Tuple{l.in.arrival},
			"correct the row: without its key it cannot be quarantined, since the snapshot would then delete that key", l.in.problem, l.in.arrival),
			"refuse the snapshot if the key of a bad row is unknown"))
		hasKey = ir.And(hasKey, ir.Not(ir.Or(l.keys.Map(l.overlong)...)))
	}
	arrival := ir.When(good, l.in.arrival)
	size := ir.Named{Name: "size", Input: ir.Aggregate{Input: ir.Where(l.in.table.Rows(), l.usable()), Outputs: set(copies, ir.Count())}}
	steps = append(steps,
		step(ir.Reconcile, refuse(ir.Where(size, copies.Eq(ir.Int(0)), ir.Not(VarAllowEmpty)), nil,
			"if the table really is empty, run again with --allow-empty", ir.Str("the snapshot is empty, so it would delete every key")), "refuse an empty snapshot"),
		step(ir.Reconcile, ir.Insert{Into: listed, Rows: ir.Aggregate{
			Input: ir.Where(l.in.table.Rows(), l.kept(), hasKey, l.inSlice(l.keys, slice)), Groups: l.keys,
			Outputs: slices.Concat(l.keys.Outputs(), set(copies, ir.Count(arrival)), ir.Tuple{ir.Min(arrival), ir.Max(arrival)}.As(rows)),
		}}, "list the snapshot's keys"),
		step(ir.Reconcile, refuse(ir.Where(listed.Rows(), ir.Test(ir.OpGt, copies, ir.Int(1))), rows, "a snapshot has one row for each key: remove one, or add the column that tells them apart to keys",
			ir.Concat(ir.Str("the snapshot has the key "), l.describedKey(), ir.Str(" twice")), rows...), "refuse a key that is listed twice"))
	return slices.Concat(steps, l.recordSnapshot(listed, copies, slice), l.snapshotEvents(listed), l.reachHeld())
}

// reachHeld deals with what a snapshot that is being replaced said of the keys that are now held.
// A held key must have no event at that version, or restoreNext would pass over it.
func (l *Flow) reachHeld() (steps []ir.Step) {
	if !l.Quarantine {
		return nil
	}
	version, at := l.stored.version, l.VarVersion()
	if !l.prunes() {
		return []ir.Step{step(ir.Reconcile, insert(l.work.events, ir.Where(l.Held.Rows(), version.Eq(at), l.inSlice(l.keys, VarSlice)),
			l.newEvent(l.keys, ir.Tuple{at}, ir.Int(0), ir.True, ir.Expr{}), l.noFlags()), "take a stand-in for each held key, so that its events are gathered")}
	}
	for _, t := range []*ir.Table{l.History, l.Aux} { // the event before is gone, so this one has to stay
		said := ir.And(l.keys.Match(ir.Written, ir.Given), version.In(ir.Written).Eq(at), l.stored.seq[0].In(ir.Given).Eq(at))
		steps = append(steps, step(ir.Reconcile, ir.Delete{From: l.Held, Using: t, Where: said}, "do not hold a key that has an event of this version in %s", t))
	}
	return steps
}

// dropHeld takes out reachHeld's stand-ins, or the stored events that beat them in a tie.
func (l *Flow) dropHeld() []ir.Step {
	if !l.Quarantine || l.prunes() {
		return nil
	}
	at, events := l.VarVersion(), l.work.events
	held := ir.Where(ir.Join{Left: events.As("e"), Right: l.Held.As("h"), On: l.keys.Match("h", "e")}, l.stored.version.In("h").Eq(at), l.event.seq[0].In("e").Eq(at))
	return []ir.Step{
		step(ir.Reconcile, insert(l.work.losers, held, events.All().In("e").Outputs(), set(l.tieColumns().fate, ir.Str(redundant))), "find the events of this version whose keys are held"),
		l.dropLosers(),
	}
}

func (l *Flow) recordSnapshot(listed *ir.Table, copies, slice ir.Expr) []ir.Step {
	version := l.stored.version
	same := version.In(ir.Written).Eq(l.VarVersion())
	steps := []ir.Step{
		step(ir.Reconcile, ir.Delete{From: l.Versions, Where: same}, "make room for the snapshot's version"),
		step(ir.Reconcile, insert(l.Versions, nil, set(version, l.VarVersion()), set(ledgerContent, VarContent)), "record it"),
		step(ir.Reconcile, ir.Delete{From: l.Held, Where: ir.And(same, l.inSlice(l.keys.In(ir.Written), slice))}, "clear the keys that an earlier snapshot of this version held"),
	}
	if !l.Quarantine {
		return steps
	}
	var rows ir.Relation = listed.As("k")
	wanted := copies.In("k").Eq(ir.Int(0))
	if l.Forgets {
		rows = ir.Join{Left: rows, Right: l.Forgotten.As("f"), On: erasedKey.In("f").Eq(keyDigest(l.keys.In("k"))), Outer: true}
		wanted = ir.And(wanted, erasedKey.In("f").IsNull())
	}
	return append(steps, step(ir.Reconcile, insert(l.Held, ir.Where(rows, wanted), set(version, l.VarVersion()), l.keys.In("k").Outputs()),
		"hold the keys whose row is quarantined"))
}

func (l *Flow) snapshotEvents(listed *ir.Table) []ir.Step {
	s, at := l.stored, l.VarVersion()
	alive := ir.True
	if l.history() {
		alive = ir.And(ir.Test(ir.OpLe, s.start, at), ir.Or(s.end.IsNull(), ir.Test(ir.OpGt, s.end, at))).In("t")
	}
	given := slices.Concat(eachField(l.fields, l.given), eachField(l.inheriting(), l.isGap)).In("i")
	stored := slices.Concat(eachField(l.fields, field.raw), l.flags()).In("t")
	unchanged := ir.And(l.keys.Match("t", "i"), alive, ir.Test(ir.OpLe, s.seq[0].In("t"), at), ir.And(given.Each(ir.OpSame, stored)...))
	own := ir.And(l.usable(), l.inSlice(l.keys, VarSlice))
	changed := ir.Where(ir.Join{Left: l.in.table.As("i"), Right: l.History.As("t"), On: unchanged, Outer: true},
		own.In("i"), ir.Not(l.isDelete()).In("i"), batchColumn.In("t").IsNull())
	upsert := l.upsert()
	for i := range upsert {
		upsert[i].Expr = upsert[i].Expr.In("i")
	}
	steps := []ir.Step{step(ir.Reconcile, insert(l.work.events, changed, upsert), "take an upsert for each row that the target does not already show")}
	if !l.isDelete().Is(ir.False) {
		steps = append(steps, step(ir.Reconcile, insert(l.work.events, ir.Where(l.in.table.Rows(), own, l.isDelete()),
			l.newEvent(l.keys, ir.Tuple{at}, l.in.arrival, ir.True, ir.Expr{}), l.noFlags()), "take a delete for each row that fails the filter"))
	}

	var known ir.Relation = l.History.As("t")
	if !l.history() && !l.prunes() || l.filtersLate() { // a delete also ends what a row in aux hands on
		all := l.storedSequences()
		all.Alias = "t"
		known, alive = all, ir.True
	}
	// The slices that delete come after all that upsert, so that a reader never misses a row that only moved.
	missing := project(ir.Where(ir.Join{Left: known, Right: listed.As("k"), On: l.keys.Match("k", "t"), Outer: true},
		alive, l.keys[0].In("k").IsNull(), l.inSlice(l.keys.In("t"), minus(VarSlice, VarSlices))),
		l.newEvent(l.keys.In("t"), ir.Tuple{at}, ir.Int(0), ir.True, ir.Expr{}), l.noFlags())
	missing.Distinct = true
	return append(steps, step(ir.Reconcile, ir.Insert{Into: l.work.events, Rows: missing}, "take a delete for each key that had a row and is not listed"))
}

// restoreNext puts back what the snapshot after a late one said, which until now was no change.
func (l *Flow) restoreNext() []ir.Step {
	e, version, at := l.event, l.stored.version, l.VarVersion()
	whole := ir.Var("next_whole_version", l.Version)
	later := ir.Test(ir.OpGt, version.In("v"), at)
	notHeld := func(rows ir.Relation, on ...ir.Expr) ir.Relation {
		held := ir.Join{Left: rows, Right: l.Held.As("h"), Outer: true, On: ir.And(append(on, ir.Tuple{version}.Match("h", "v"))...)}
		return ir.Where(held, later, version.In("h").IsNull())
	}
	candidates := ir.Join{Left: l.Versions.As("v"), Right: l.work.reach.As("r")}
	following := notHeld(candidates, l.keys.Match("h", "r")).(ir.Filter)
	following.Where = ir.And(following.Where, ir.Or(whole.IsNull(), ir.Test(ir.OpLe, version.In("v"), whole)))
	next := ir.Named{Name: "next_snapshots", Alias: "n", Input: l.extreme(ir.OpMin, following, l.keys.In("r"), ir.Tuple{version.In("v")}, e.seq)}

	state := slices.Concat(ir.Tuple{e.deleted}, l.values(), l.flags())
	before := ir.Named{Name: "states", Alias: "b", Input: l.firstOfEach("latest_first",
		ir.Where(l.work.events.Rows(), l.comesFrom(fromAnchor, target, aux), ir.Test(ir.OpLe, e.seq[0], at)), l.keys, e.seq.Descending(),
		slices.Concat(l.keys, state).Outputs())}
	restored := l.eventTable("restored", "what the snapshot after a late one said")
	return []ir.Step{
		step(ir.Reconcile, let(whole, notHeld(l.Versions.As("v")), ir.Min(version.In("v"))), "find the next snapshot that speaks of every key"),
		step(ir.Reconcile, insert(restored, ir.Join{Left: next, Right: before, On: l.keys.Match("b", "n"), Outer: true},
			slices.Concat(l.keys, e.seq).In("n").Outputs(), set(e.origin, ir.Str(fromRestore)), set(e.arrival, varBatch), set(e.deleted, e.deleted.In("b").Else(ir.True)),
			eachField(l.fields, field.raw).In("b").As(l.values()), l.flags().In("b").Map(holds).As(l.flags()),
		), "if the snapshot is late, work out what the next one said of each changed key"),
		step(ir.Reconcile, insert(l.work.events, restored.Rows(), restored.All().Outputs()), "add that as an event"),
	}
}

// dropUnchanged keeps storage in proportion to changes, in whatever order snapshots come.
func (l *Flow) dropUnchanged() []ir.Step {
	e, all := l.event, l.work.events.All().Outputs()
	around := l.neighbours()
	behind := around.behind
	given := slices.Concat(eachField(l.fields, field.raw), l.flags())
	same := ir.And(e.deleted.Eq(behind(e.deleted).Else(ir.True)), ir.Or(e.deleted, ir.And(given.Each(ir.OpSame, given.Map(behind))...)))
	compared := around.rows("compared", l.work.events.All())
	return append(l.dropHeld(),
		step(ir.Reconcile, insert(l.work.losers, ir.Where(compared, same, ir.Not(l.beforeHorizon(e.seq))), all, set(l.tieColumns().fate, ir.Str(redundant))),
			"find the events that say the same as the one before"),
		l.dropLosers())
}
