package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// A snapshot is one version of one scope, and a batch brings a set of them. An event is stored only where a key's row
// differs from the snapshot before, so what a snapshot said of any key is the key's latest event up to it.
//
// A block is snapshots of the batch that follow each other, with no stored one between them. Its first snapshot is
// compared with the target, and each other with the one before it.

// snapshotSet is the snapshots that a batch brings, or that an undo changes.
type snapshotSet struct {
	*work.Space
	table *ir.Table // lists them, and is read as p; a set of one needs none
	name  ir.Tuple  // version and scope: the table's columns, or the variable of a set of one
}

func (s snapshotSet) isOne() bool      { return s.table == nil }
func (s snapshotSet) version() ir.Expr { return s.name[0].In("p") }

// lookUp gives, for each snapshot of the set, the wanted rows that match it.
func (s snapshotSet) lookUp(rows ir.Relation, match ir.Expr, wanted ...ir.Expr) ir.Relation {
	if s.isOne() {
		return ir.Where(rows, match, ir.And(wanted...))
	}
	return ir.Where(ir.InnerJoin(s.table.As("p"), rows, match), wanted...)
}

// own gives, as v, the wanted rows that Snapshots or Held has for the set.
func (s snapshotSet) own(t *ir.Table, wanted ...ir.Expr) ir.Relation {
	return s.lookUp(t.As("v"), s.SnapshotKey().In("v").Eq(s.name.In("p")), wanted...)
}

// clear removes the set's stored snapshots, and those of the keys they held for which a condition holds.
func (s snapshotSet) clear(held ir.Expr) []ir.Step {
	same := s.SnapshotKey().In(ir.Written).Eq(s.name.In(ir.Given))
	return []ir.Step{
		step(ir.Delete{From: s.Snapshots, Using: s.table, Where: same},
			"remove any stored snapshot of the same version, and the keys that it held"),
		step(ir.Delete{From: s.Held, Using: s.table, Where: ir.And(same, held.In(ir.Written))}, ""),
	}
}

// snapshotBatch is the set that a batch brings, with the columns that describe each of its snapshots.
// For a set of one, ends and appends follow from lastAffected, and the others are not used.
type snapshotBatch struct {
	snapshotSet
	number, next          ir.Expr // its place among the batch's snapshots of its scope; the version of the next
	rows                  ir.Expr // how many it leaves current
	starts, ends          ir.Expr // a block. One that no stored snapshot follows has no end.
	appends               ir.Expr // it is the first, and comes after all that is stored of its scope
	wasStored, oldContent ir.Expr
	lastAffected          ir.Expr // the last stored version that may need an event because of a set of one

	// In a split batch: the slice whose keys this transaction lists, and the one whose missing keys it deletes.
	listing, deleting ir.Expr
}

func newSnapshotBatch(w *work.Space) *snapshotBatch {
	b := &snapshotBatch{listing: program.Slice, deleting: program.Slice}
	if w.Plan.DeletesLast { // its deletes come in a second round, so that no reader misses a row that only moved
		b.listing = ir.Call(ir.OpRemainder, ir.BigInt, program.Slice, program.Slices)
		b.deleting = ir.Minus(program.Slice, program.Slices)
	}
	if w.Plan.Reconcile.Input == plan.Snapshots {
		b.snapshotSet = snapshotSet{Space: w, name: ir.Tuple{program.Version(w.Flow)}}
		b.lastAffected = ir.Var("last_affected_version", w.Flow.Version)
		b.ends, b.appends = b.lastAffected.NotNull(), b.lastAffected.IsNull()
		return b
	}
	flag := func(name string) ir.Expr { return w.WorkColumn(name, ir.Boolean) }
	b.number, b.next = w.WorkColumn("number", ir.BigInt), w.WorkColumn("next", w.Flow.Version)
	b.rows, b.oldContent = w.WorkColumn("rows", ir.BigInt), w.WorkColumn("content", ir.Digest)
	b.starts, b.ends = flag("starts_block"), flag("ends_block")
	b.appends, b.wasStored = flag("appends"), flag("was_stored")
	b.snapshotSet = snapshotSet{w, snapshotTable(w, "snapshots", "the snapshots in the batch",
		ir.Required(b.number, b.rows, b.starts, b.ends, b.appends, b.wasStored), ir.Optional(b.next, b.oldContent),
	), w.SnapshotKey()}
	return b
}

// snapshotTable lays out a work table with a row for each snapshot.
func snapshotTable(w *work.Space, name, purpose string, more ...[]ir.Column) *ir.Table {
	return schema.WorkTable(name, purpose, w.SnapshotKey().Names(), w.SnapshotKeyColumns(), slices.Concat(more...))
}

// admit turns the batch's rows into events.
func (b *snapshotBatch) admit() []ir.Step {
	takeRows := b.takeOneVersion
	if b.Flow.VersionFrom != "" {
		takeRows = b.takeManyVersions
	}
	return slices.Concat(b.place(), b.findErasedScopes(), b.listWaitingKeys(), b.noteHeld(ir.False),
		b.clear(inSlice(b.Space, b.Keys, b.listing)), takeRows())
}

// settle puts the new events in place of what stored snapshots of the same versions said, and records the set.
func (b *snapshotBatch) settle() []ir.Step {
	ends := ir.And(b.ends, ir.Not(b.BeforeHorizon(b.name[:1]))).In("p")
	keys := b.lookUp(b.Reach.As("r"), b.Scope.Match("r", "p"), ends)
	points := ir.With("block_ends", ir.SelectFrom(keys, b.Keys.In("r").Outputs(), ir.Set(b.Event.Seq[0], b.version())))
	restore := restoreFollowing(b.Space, points.As("e"), b.lastAffected)
	return slices.Concat(restore, b.findAlterations(), b.dropRetracted(), b.record())
}

// snapshotOfRow names the snapshot of an input row.
func snapshotOfRow(w *work.Space) ir.Tuple { return append(inputSequence(w), w.Scope...) }

// snapshotOfEvent names the snapshot that an event is at.
func snapshotOfEvent(w *work.Space) ir.Tuple { return slices.Concat(w.Event.Seq, w.Scope) }

// place finds where the batch's snapshots lie among the stored ones.
func (b *snapshotBatch) place() []ir.Step {
	w, version := b.Space, b.Stored.Version
	if b.isOne() { // nothing changes beyond the next snapshot that speaks of every key
		later := ir.Where(ir.LeftJoin(w.Snapshots.As("v"), w.Held.As("h"), w.SnapshotKey().Match("h", "v")),
			version.In("v").Gt(b.version()))
		isWhole := ir.And(ir.Not(isAdopted).In("v"), version.In("h").IsNull())
		last := ir.Min(ir.When(isWhole, version.In("v"))).Else(ir.Max(version.In("v")))
		find := ir.AssignTotal(b.lastAffected, later, last)
		return []ir.Step{step(find, "if the snapshot is late, find the last stored one that it can affect")}
	}

	wanted := isListed(w)
	for _, left := range w.Options.LeftOut {
		wanted = ir.And(wanted, ir.Not(inputSequence(w)[0].Eq(ir.Lit(left, version.Type))))
	}
	input := ir.Where(w.In.Table.Rows(), wanted)
	earliest := snapshotTable(w, "earliest", "the batch's earliest version of each scope")
	firsts := ir.GroupBy(input, w.Scope, ir.Set(version, ir.Min(inputSequence(w)[0])), w.Scope.Outputs())
	firsts.Having = ir.Count().Gt(ir.Int(0))
	storedSince := ir.InnerJoin(earliest.As("s"), w.Snapshots.As("v"),
		w.Scope.Match("v", "s"), version.In("v").Ge(version.In("s")))

	incoming, stored := w.WorkColumn("incoming", ir.BigInt), w.WorkColumn("stored", ir.BigInt)
	facts := ir.Tuple{b.rows, incoming, stored, b.oldContent}
	isRow := oneIf(ir.And(usable(w), ir.Not(isDelete(w))))
	listed := ir.With("listed", ir.SelectFrom(input, snapshotOfRow(w).As(b.name), ir.Set(b.rows, isRow)))
	ownFacts := ir.Tuple{sum(b.rows), ir.Int(1), ir.Int(0), ir.Null(ir.Digest)}
	storedFacts := ir.Tuple{ir.Int(0), ir.Int(0), ir.Int(1), schema.LedgerContent.In("v")}
	both := union("both_sides", ir.GroupBy(listed, b.name, b.name.Outputs(), ownFacts.As(facts)),
		ir.SelectFrom(storedSince, b.name.In("v").Outputs(), storedFacts.As(facts)))
	all := ir.With("all_snapshots", ir.GroupBy(both, b.name, b.name.Outputs(), facts.Map(ir.Max).As(facts)))

	is := func(flag ir.Expr) ir.Expr { return flag.Eq(ir.Int(1)) }
	forward, backward := inOrder("in_order", w.Scope, b.name[:1]), inReverse("latest_first", w.Scope, b.name[:1])
	// A block also starts at a snapshot that comes again after a new one, since it is compared with what it said
	// before; and after the horizon, since the events before that are dropped.
	continues := forward.Apply(ir.OpLag, ir.When(ir.And(is(incoming), ir.Not(w.BeforeHorizon(b.name[:1]))), stored))
	starts := continues.Else(ir.Int(-1)).Lt(stored)
	ends := ir.Not(is(forward.Apply(ir.OpLead, incoming).Else(ir.Int(1))))
	laterStored := w.WorkColumn("later_stored", ir.BigInt)
	placed := ir.With("placed", ir.Window{Input: all, Frames: []*ir.Frame{forward, backward},
		Outputs: slices.Concat(b.name.Outputs(), facts.Outputs(), ir.Set(b.starts, starts), ir.Set(b.ends, ends),
			ir.Set(laterStored, backward.Apply(ir.OpMax, stored)))})
	appends := ir.And(is(forward.RowNumber()), ir.Not(is(laterStored)))
	numbered := forward.Over(ir.Where(placed, is(incoming)), b.name.Outputs(), ir.Set(b.number, forward.RowNumber()),
		ir.Tuple{b.rows, b.starts, b.ends}.Outputs(), ir.Set(b.appends, appends), ir.Set(b.wasStored, is(stored)),
		ir.Set(b.next, forward.Apply(ir.OpLead, version)), ir.Set(b.oldContent, b.oldContent))
	return []ir.Step{
		insert(earliest, firsts, "find the batch's earliest versions"),
		insert(b.table, numbered, "list the batch's snapshots, in blocks that no stored one interrupts"),
	}
}

// erasedScopes lists the scopes that must not be recorded, since their values are those of forgotten keys. It is nil
// for a flow that can have none.
func (b *snapshotBatch) erasedScopes() *ir.Table {
	if !b.Flow.Forgets || len(b.Scope) == 0 {
		return nil
	}
	return keyTable(b.Space, "erased", "the scopes of forgotten keys alone", b.Scope)
}

func (b *snapshotBatch) findErasedScopes() []ir.Step {
	erased, digest := b.erasedScopes(), schema.ForgottenKey.In("f")
	if erased == nil {
		return nil
	}
	rows := ir.LeftJoin(b.In.Table.As("i"), b.Meta.Forgotten.As("f"), digest.Eq(schema.KeyDigest(b.Keys.In("i"))))
	scopes := ir.GroupBy(ir.Where(rows, isListed(b.Space).In("i")), b.Scope.In("i"), b.Scope.In("i").Outputs())
	scopes.Having = ir.Count(digest).Eq(ir.Count())
	return []ir.Step{
		insert(erased, scopes, "find the scopes that have only forgotten keys, and no stored snapshot"),
		step(deleteMatching(erased, b.Snapshots, b.Scope), ""),
	}
}

// record stores the batch's snapshots. For undo, it notes which batch brought them, and the keys that they hold.
func (b *snapshotBatch) record() []ir.Step {
	w := b.Space
	steps, rows, content := b.judgeAlterations()
	stored := ir.SelectFrom(rows, b.name.In("p").As(w.SnapshotKey()), ir.Set(schema.LedgerContent, content))
	steps = append(steps, insert(w.Snapshots, stored, "record the batch's snapshots"))
	if w.Origins == nil {
		return steps
	}
	brought := ir.Tuple{w.Stored.Version.In("v"), work.Batch}.As(ir.Tuple{w.Stored.Seq[0], schema.Batch})
	noted := ir.SelectFrom(b.own(w.Snapshots), brought, w.Scope.In("v").Outputs(),
		ir.Set(schema.LedgerContent, schema.LedgerContent.In("v")))
	steps = append(steps, insert(w.Origins, noted, "for undo, note their batch"))
	if !quarantines(w) {
		return steps
	}
	held := ir.SelectFrom(b.own(w.Held, inSlice(w, w.Keys.In("v"), program.Slice)), w.Keys.In("v").Outputs(), brought,
		ir.Set(schema.UndoArrival, schema.IsHeld), ir.Set(schema.UndoUntil, schema.Forever))
	return append(steps, insert(w.Undo, held, "and the keys that they hold"))
}
