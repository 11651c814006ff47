package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/plan"
)

// This file turns the rows of snapshots into events: an upsert for a row that differs, and an absence for a key that
// is missing. A key whose row is quarantined is held: the snapshot says nothing of it.

// input is the batch's rows, as i, each with its snapshot.
func (b *snapshotBatch) input() ir.Relation {
	if b.isOne() {
		return b.In.Table.As("i")
	}
	return ir.InnerJoin(b.In.Table.As("i"), b.table.As("p"), b.name.In("p").Eq(snapshotOfRow(b.Space).In("i")))
}

// listedRows keeps those of this slice that name a key, bad ones included.
func (b *snapshotBatch) listedRows(input ir.Relation, wanted ir.Expr) ir.Relation {
	return ir.Where(input, ir.And(wanted, isListed(b.Space), inSlice(b.Space, b.Keys, b.listing)).In("i"))
}

// takeOneVersion compares the input itself with the target, so that an unchanged row is never copied.
func (b *snapshotBatch) takeOneVersion() []ir.Step {
	w, keys, at := b.Space, b.Keys.In("i"), program.Version(b.Flow)
	own := ir.And(usable(w), inSlice(w, w.Keys, program.Slice))
	steps, tookAbsences := b.takeUpserts(ir.And(own, ir.Not(isDelete(w))).In("i"))
	if !isDelete(w).Is(ir.False) {
		ending := ir.Where(b.input(), ir.And(own, isDelete(w)).In("i"))
		events := ir.SelectFrom(ending, deletion(w, keys, ir.Tuple{at}, w.In.Arrival.In("i"), w.VersionTime(at)))
		steps = append(steps, insert(w.Events, events, "take a delete for each row that fails the filter"))
	}
	listing, listed, copies := b.listKeys()
	repeated := ir.SelectFrom(ir.Where(listed.Rows(), copies.Gt(ir.Int(1))), w.Keys.Outputs())
	steps = slices.Concat(steps, listing, refuseDifferingRows(w, repeated),
		b.hold(listed.As("k"), at, copies.In("k").Eq(ir.Int(0))))
	switch {
	case w.Plan.Reconcile.Keys == plan.AllKeys:
		steps = append(steps, b.takeAbsences(listed.As("k"), ir.True, ir.True))
	case !tookAbsences.Is(ir.True):
		steps = append(steps, b.takeAbsences(w.In.Table.As("k"), isListed(w).In("k"), ir.Not(tookAbsences)))
	}
	return append(steps, b.reachHeld()...)
}

// takeUpserts takes the wanted rows that the target does not show. If tookAbsences holds, it has in the same join
// taken all that takeAbsences would.
func (b *snapshotBatch) takeUpserts(wanted ir.Expr) (_ []ir.Step, tookAbsences ir.Expr) {
	if b.Sifts() {
		return b.takeSifted(wanted), ir.True
	}
	const purpose = "take an upsert for each row that the target does not already show"
	w, e, event := b.Space, b.Event, qualified(upsert(b.Space), "i")
	rows, isNews := b.withShown(b.input(), w.Keys.In("i"), rowSays(w).In("i"), b.appends.In("p"))
	if w.Plan.Reconcile.Keys == plan.AllKeys || !b.isOne() || b.auxMatters() || w.Options.Retry {
		return []ir.Step{insert(w.Events, ir.SelectFrom(ir.Where(rows, wanted, isNews), event), purpose)}, ir.False
	}
	tookAbsences, rows.Full = b.appends, true
	if _, exact := b.isRowThen(); exact {
		tookAbsences = ir.True
	}
	if !isListed(w).Is(ir.True) {
		listed := ir.SelectFrom(ir.Where(w.In.Table.Rows(), isListed(w)), w.In.Table.All().Outputs())
		rows.Left = ir.With("listed", listed).As("i")
	}
	isMissing := w.In.Arrival.In("i").IsNull()
	for _, absent := range absence(w, w.Keys.In("t"), b.version(), ir.Int(0)) {
		i := slices.IndexFunc(event, func(o ir.Output) bool { return o.Name == absent.Name })
		if absent.Name != e.Origin.Name && absent.Name != e.Seq[0].Name {
			event[i].Expr = ir.If(isMissing, absent.Expr, event[i].Expr)
		}
	}
	taken := ir.If(isMissing, ir.And(tookAbsences, inSlice(w, w.Keys.In("t"), b.deleting)), ir.And(wanted, isNews))
	return []ir.Step{insert(w.Events, ir.SelectFrom(ir.Where(rows, taken), event),
		purpose+", and a delete for each key that is missing")}, tookAbsences
}

// rowSays is what an input row is compared with the target by.
func rowSays(w *work.Space) ir.Tuple {
	return slices.Concat(inputValues(w, w.Fields.Stated()), inputGaps(w), ir.Present(inputTime(w)))
}

// listKeys counts the good rows of each key, or only of the keys that may have too many or none.
func (b *snapshotBatch) listKeys() (steps []ir.Step, listed *ir.Table, copies ir.Expr) {
	w, keys := b.Space, b.Keys.In("i")
	copies, good := w.WorkColumn("copies", ir.BigInt), ir.Count()
	if quarantines(w) {
		good = ir.CountIf(ir.Not(bad(w)).In("i"))
	}
	listed = keyTable(w, "listed", "the keys that the snapshot lists", w.Keys, ir.Required(copies))
	counted := ir.GroupBy(b.listedRows(b.input(), ir.True), keys, keys.Outputs(), ir.Set(copies, good))
	if w.Plan.Reconcile.Keys == plan.AllKeys {
		return []ir.Step{insert(listed, counted, "list the snapshot's keys")}, listed, copies
	}
	// If the rows of a key differ, one of them is an event by now, or else they are bad.
	var doubtful ir.Relation = ir.With("changed", ir.DistinctFrom(w.Events.Rows(), w.Keys.Outputs())).As("d")
	if quarantines(w) {
		table := keyTable(w, "bad_keys", "the keys of the bad rows", w.Keys)
		steps = []ir.Step{insert(table, ir.DistinctFrom(b.listedRows(b.input(), bad(w)), keys.Outputs()),
			"find the keys that have a bad row")}
		doubtful = table.As("d")
	}
	counted.Input = b.listedRows(ir.InnerJoin(b.input(), doubtful, w.Keys.Match("d", "i")), ir.True)
	counted.Having = ir.Test(ir.OpNe, good, ir.Int(1))
	return append(steps, insert(listed, counted, "list those of the keys that have not one good row")), listed, copies
}

// takeManyVersions first compares the batch's snapshots with each other. Only what differs meets the target.
func (b *snapshotBatch) takeManyVersions() []ir.Step {
	w, e := b.Space, b.Event
	differs, twin := w.WorkColumn("differs", ir.Boolean), w.WorkColumn("twin", ir.Boolean)
	lapses, identity := w.WorkColumn("lapses", w.Flow.Version), slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Arrival})
	changes := keyTable(w, "changes", "the rows that differ from the snapshot before, or that the next one lacks",
		identity, ir.Optional(state(w)...), ir.Required(differs, twin, b.appends), ir.Optional(lapses))
	badKeys := ir.With("bad_keys", ir.DistinctFrom(b.listedRows(b.input(), bad(w)), ir.Set(b.name[0], b.version()),
		w.Keys.In("i").Outputs()))

	says := slices.Concat(w.Fields.Stated().Values(), w.Flags, ir.Present(e.Time)).In("c")
	rows, isNews := b.withShown(changes.As("c"), w.Keys.In("c"), says, b.appends.In("c"))
	events := ir.SelectFrom(ir.Where(rows, differs.In("c"), ir.Or(e.Deleted.In("c"), isNews)),
		slices.Concat(identity, state(w)).In("c").Outputs(), ir.Set(e.Origin, ir.Str(work.New)))
	lapsed := ir.SelectFrom(ir.Where(changes.Rows(), lapses.NotNull()), absence(w, w.Keys, lapses, ir.Int(-1)))
	compare := insert(changes, b.compareWithNeighbours(differs, twin, lapses),
		"take each row, unless it is as in the batch's snapshot before")
	return slices.Concat(b.hold(badKeys.As("k"), b.name[0].In("k"), ir.True), []ir.Step{compare},
		refuseDifferingRows(w, ir.DistinctFrom(ir.Where(changes.Rows(), twin), w.Keys.Outputs())), []ir.Step{
			insert(w.Events, events,
				"make it an event, unless it comes after all that is stored and the target shows it"),
			insert(w.Events, lapsed, "note where the batch's next snapshot lacks a key"),
			b.takeAbsences(changes.As("c"), ir.And(e.Seq[0].In("c").Eq(b.version()), differs.In("c")), ir.True),
		})
}

// compareWithNeighbours gives the rows that differ from their key's in the snapshot before, or that the next one
// lacks. Sorting the input is most of a large batch's cost, so constants are added after it.
func (b *snapshotBatch) compareWithNeighbours(differs, twin, lapses ir.Expr) ir.Relation {
	w, e := b.Space, b.Event
	identity := slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Arrival})
	varying, final := []ir.Output{}, rowState(w, b.version())
	for i, output := range final {
		if !output.Expr.IsConstant() {
			varying, final[i].Expr = append(varying, output), ir.Col(output.Name, output.Expr.Type)
		}
	}
	isGood := ir.True
	if isBad := w.WorkColumn("bad", ir.Boolean); quarantines(w) {
		varying, isGood = append(varying, ir.Set(isBad, ir.Not(usable(w)).In("i"))...), ir.Not(isBad)
	}
	own := slices.Concat(w.Keys.In("i"), ir.Tuple{b.version(), w.In.Arrival.In("i")})
	rows := ir.With("copies", ir.SelectFrom(b.listedRows(b.input(), ir.True), own.As(identity), varying,
		ir.Tuple{b.number, b.next, b.starts, b.appends}.In("p").Outputs()))

	byKey := inOrder("by_key", w.Keys, ir.Tuple{b.number})
	behind := func(of ir.Expr) ir.Expr { return byKey.Apply(ir.OpLag, of) }
	said, facts := ir.ColumnsOf(varying), ir.Tuple{differs, twin, b.appends, lapses}
	returns := ir.Test(ir.OpDiffers, behind(b.number), ir.Minus(b.number, ir.Int(1)))
	changed := ir.And(ir.Or(anyDiffers(said, said.Map(behind)), b.starts, returns), isGood)
	isTwin := ir.Test(ir.OpSame, behind(b.number), b.number)
	followed := ir.Holds(byKey.Apply(ir.OpLead, b.number).Le(ir.Plus(b.number, ir.Int(1))))
	compared := ir.With("compared", byKey.Over(rows, identity.Outputs(), said.Outputs(),
		ir.Tuple{changed, isTwin, b.appends, ir.When(ir.Not(followed), b.next)}.As(facts)))
	news := ir.Where(compared, ir.Or(differs, lapses.NotNull()))
	return ir.SelectFrom(news, identity.Outputs(), final, facts.Outputs())
}

// rowState is what an input row, read as i, says of its key at a version.
func rowState(w *work.Space, version ir.Expr) []ir.Output {
	e, gone := w.Event, isDelete(w).In("i")
	values := inputValues(w, w.Fields).Map(func(v ir.Expr) ir.Expr { return ir.When(ir.Not(gone), v.In("i")) })
	flags := inputGaps(w).Map(func(gap ir.Expr) ir.Expr { return ir.And(ir.Not(gone), gap.In("i")) })
	return slices.Concat(ir.Set(e.Deleted, gone), values.As(w.Values), flags.As(w.Flags), ir.Set(e.Absent, ir.False),
		ir.Set(e.Time, ir.If(gone, w.VersionTime(version), inputTime(w).In("i"))))
}

// isRowThen holds for a target row, read as t, that is its key's row at the version of a block's first snapshot. Unless
// it is exact, it knows only the current rows, which are all that matter to a snapshot that appends.
func (b *snapshotBatch) isRowThen() (holds ir.Expr, exact bool) {
	s, at := b.Stored, b.version()
	if b.isOne() && b.History() && !b.Clocked() && b.Absences == nil {
		started := ir.Holds(s.Start.Le(at)) // in this form, no engine walks the whole of the primary key for it
		return ir.And(started, ir.Or(s.End.IsNull(), s.End.Gt(at))).In("t"), true
	}
	return b.IsCurrent().In("t"), false
}

// withShown joins rows with their keys' target rows, as t, and tells those that say something else. Since most target
// rows are wanted, they are read as a query, which an engine may hash where it would look up the rows of a table.
// Among several snapshots that spares only the rows of one that appends: elsewhere a later snapshot of the block may
// retract a stored event, and only a key with a new event has its events gathered.
func (b *snapshotBatch) withShown(rows ir.Relation, keys, says ir.Tuple, appends ir.Expr) (ir.Join, ir.Expr) {
	w, seq := b.Space, b.Stored.Seq[0]
	nothingSince := appends
	if b.isOne() {
		nothingSince = seq.In("t").Le(b.version())
	}
	isRowThen, _ := b.isRowThen()
	shows := slices.Concat(stated(w), ir.Present(w.Stored.Time))
	read := slices.Concat(w.Keys, ir.Tuple{seq}, shows).Row()
	columns := slices.DeleteFunc(w.Target.All(), func(c ir.Expr) bool { return !read.Mentions(c.Name) })
	then := ir.SelectFrom(ir.Where(w.Target.As("t"), isRowThen, w.IsVersion().In("t")), columns.In("t").Outputs())
	shown := ir.LeftJoin(rows, ir.With("rows_then", then).As("t"), w.Keys.In("t").Eq(keys))
	isNews := ir.Or(seq.In("t").IsNull(), ir.Not(nothingSince), anyDiffers(says, shows.In("t")))
	if w.Absences == nil {
		return shown, isNews
	}
	absences := ir.With("absences", ir.SelectFrom(w.Absences.Rows(), w.Keys.Outputs(), ir.Set(seq, seq))).As("a")
	absentSince := ir.LeftJoin(shown, absences, w.Keys.Match("a", "t"), seq.In("a").Gt(seq.In("t")))
	return absentSince, ir.Or(isNews, seq.In("a").NotNull())
}

// auxMatters reports whether a snapshot may have something to say of a missing key that only aux holds.
func (b *snapshotBatch) auxMatters() bool {
	return !b.History() && !b.Prunes() || b.FiltersLate() || b.Absences != nil
}

// takeAbsences adds an event for each stored key that the first snapshot of a block lacks, if that is still needed.
// The snapshot has the keys of those listed rows for which isListed holds.
func (b *snapshotBatch) takeAbsences(listed ir.Scan, isListed, needed ir.Expr) ir.Step {
	w, keys := b.Space, b.Keys.In("t")
	mayHaveRow, exact := b.isRowThen()
	if !exact {
		mayHaveRow = ir.Or(mayHaveRow, ir.Not(b.appends.In("p")))
	}
	known, matters := ir.Relation(w.Target.As("t")), ir.And(mayHaveRow, w.IsVersion().In("t"))
	if b.auxMatters() {
		known, matters = w.StoredSequences().As("t"), ir.True
	}
	if !b.isOne() {
		known = ir.InnerJoin(known, b.table.As("p"), w.Scope.Match("p", "t"), b.starts.In("p"))
	}
	if w.Options.Retry {
		known = ir.InnerJoin(known, b.waitingKeys().As("a"), w.Keys.Match("a", "t"))
	}
	missing := ir.Where(ir.LeftJoin(known, listed, w.Keys.Match(listed.Alias, "t"), isListed),
		needed, matters, w.Keys[0].In(listed.Alias).IsNull(), inSlice(w, keys, b.deleting))
	events := ir.DistinctFrom(missing, absence(w, keys, b.version(), ir.Int(0)))
	return insert(w.Events, events, "take an absence for each stored key that is not listed")
}

// absence is the event for a key that a snapshot lacks. Unless the flow keeps such keys, it is a delete.
func absence(w *work.Space, keys ir.Tuple, version, arrival ir.Expr) []ir.Output {
	event := w.NewEvent(keys, ir.Tuple{version}, arrival, ir.True, w.VersionTime(version))
	return slices.Concat(event, w.NoFlags(), ir.Set(w.Event.Absent, ir.True))
}

// waitingKeys lists the only keys that a batch of quarantined rows speaks of.
func (b *snapshotBatch) waitingKeys() *ir.Table {
	return keyTable(b.Space, "waiting", "the keys that the snapshot held", b.Keys)
}

func (b *snapshotBatch) listWaitingKeys() []ir.Step {
	if !b.Options.Retry {
		return nil
	}
	held := ir.SelectFrom(ir.Where(b.Held.Rows(), b.Stored.Version.Eq(program.Version(b.Flow))), b.Keys.Outputs())
	return []ir.Step{insert(b.waitingKeys(), held, "its quarantined rows speak only of the keys that it held")}
}

// hold takes the keys, read as k, whose rows at a version are bad.
func (b *snapshotBatch) hold(keys ir.Relation, version, isBad ir.Expr) []ir.Step {
	if !quarantines(b.Space) {
		return nil
	}
	held := ir.SelectFrom(b.NotForgotten(keys, "k", isBad), ir.Set(b.Stored.Version, version), b.Keys.In("k").Outputs())
	return []ir.Step{insert(b.Held, held, "hold the keys whose row is quarantined")}
}

// reachHeld deals with what a snapshot that is being replaced said of the keys that are now held.
// A held key must have no event at that version, or restoreFollowing would pass over it.
func (b *snapshotBatch) reachHeld() (steps []ir.Step) {
	w, keys, at := b.Space, b.Keys.In("v"), b.version()
	if !quarantines(w) {
		return nil
	}
	if !w.NeedsOnlyLatest() {
		standIns := ir.SelectFrom(b.own(w.Held, inSlice(w, keys, program.Slice)), absence(w, keys, at, ir.Int(0)))
		return append(steps, insert(w.Events, standIns, "take a stand-in for each held key, to gather its events"))
	}
	for _, t := range []*ir.Table{w.Target, w.Aux} { // the event before is gone, so this one has to stay
		unhold := deleteMatching(w.Held, t, w.Keys)
		unhold.Where = ir.And(unhold.Where, w.Stored.Version.In(ir.Written).Eq(at), w.Stored.Seq[0].In(ir.Given).Eq(at))
		steps = append(steps, step(unhold, "do not hold a key that has an event of this version in %s", t))
	}
	return steps
}
