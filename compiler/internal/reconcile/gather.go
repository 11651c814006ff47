package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/schema"
)

// findAnchors fills reach for the keys of touching, which lists sequences by key.
func findAnchors(w *work.Space, touching ir.Relation) ir.Step {
	e, seq := w.Event, w.Stored.Seq.In("t")
	if !w.Flow.Truncating() && !w.Flow.Snapshots() { // nothing else needs the keys, and the first batch finds nothing stored
		touching = ir.Where(touching, ir.Test(ir.OpGt, work.Batch, ir.Int(1)))
	}
	touched := ir.Named{Name: "touched_keys", Alias: "k", Input: w.Extreme(ir.OpMin, touching, w.Keys, e.Seq, e.Seq)}
	earlier := ir.Join{Left: touched, Right: w.Target.As("t"), Outer: true,
		On: ir.And(w.Keys.Match("t", "k"), seq.Compare(ir.OpLt, e.Seq.In("k")))}
	open := ir.And(seq[0].NotNull(), w.IsCurrent().In("t"))
	anchors := w.Extreme(ir.OpMax, earlier, w.Keys.In("k"), seq, e.Anchor, open.As(e.AnchorOpen.Name))
	return ir.Reconcile.Step(ir.Insert{Into: w.Reach, Rows: anchors},
		"find each touched key's anchor: its latest target row from before all of its new events")
}

// pastAnchor compares a sequence with the anchor in reach, as r. Without an anchor all is past it.
func pastAnchor(w *work.Space, seq ir.Tuple, op ir.Op) ir.Expr {
	anchor := w.Event.Anchor.In("r")
	return ir.Or(anchor[0].IsNull(), seq.Compare(op, anchor))
}

// GatherStored adds the stored events of the keys in reach, from their anchors on.
func GatherStored(w *work.Space) []ir.Step {
	return []ir.Step{gatherTarget(w), gatherAux(w)}
}

func storedEvent(w *work.Space, alias string, origin, deleted ir.Expr) []ir.Output {
	e := w.Event
	flags := w.Inheriting.Map(func(f schema.Field) ir.Expr {
		if f.StopsInheriting {
			return ir.False
		}
		return f.Inherited.In(alias)
	})
	return slices.Concat(w.Keys.In(alias).Outputs(), w.Stored.Seq.In(alias).As(e.Seq), ir.Set(e.Origin, origin), ir.Set(e.Arrival, schema.Batch.In(alias)),
		ir.Set(e.Deleted, deleted), ir.Set(e.Time, w.Stored.Time.In(alias)), flags.As(w.Flags))
}

func gatherTarget(w *work.Space) ir.Step {
	e, s := w.Event, w.Stored
	isAnchor := s.Seq.In("t").Eq(e.Anchor.In("r"))
	values := w.Fields.Map(func(f schema.Field) ir.Expr {
		if !f.Inherited.Exists() {
			return f.Value.In("t")
		}
		return ir.When(ir.Or(ir.Not(f.Inherited.In("t")), isAnchor), f.Value.In("t")) // the others inherit afresh
	})
	inheriting := w.Inheriting
	rows := ir.Where(ir.Join{Left: w.Reach.As("r"), Right: w.Target.As("t"), On: w.Keys.Match("t", "r")}, pastAnchor(w, s.Seq.In("t"), ir.OpGe))
	return ir.Reconcile.Step(ir.InsertInto(w.Events, rows,
		storedEvent(w, "t", ir.If(isAnchor, ir.Str(work.Anchor), ir.Str(work.Target)), ir.False), values.As(w.Values),
		inheriting.Map(func(f schema.Field) ir.Expr { return f.Value.In("t") }).As(inheriting.Map(w.Old)),
		s.First.In("t").As(e.OldFirst), ir.Set(e.OldStart, s.Start.In("t")), ir.Set(e.OldEnd, w.EndOrNull().In("t")), ir.Set(e.OldClock, s.Clock.In("t")),
	), "gather the anchors, and the target rows after them")
}

func gatherAux(w *work.Space) ir.Step {
	rows := ir.Where(ir.Join{Left: w.Reach.As("r"), Right: w.Aux.As("a"), On: w.Keys.Match("a", "r")},
		ir.Not(w.Event.AnchorOpen.In("r")), pastAnchor(w, w.Stored.Seq.In("a"), ir.OpGt))
	return ir.Reconcile.Step(ir.InsertInto(w.Events, rows, storedEvent(w, "a", ir.Str(work.Aux), w.Stored.Deleted.In("a")), w.Values.In("a").Outputs()),
		"gather the aux rows after the anchors; an anchor that is current has none")
}

// ReachAll puts every stored key in reach. After a compaction its anchor is the
// last version that had ended by then, since the events before that are gone.
func ReachAll(w *work.Space) ir.Step {
	e := w.Event
	stored := w.StoredSequences()
	if len(w.Flow.Horizon) == 0 {
		keys := ir.SelectFrom(stored, w.Keys.Outputs(), ir.Set(e.AnchorOpen, ir.False))
		keys.Distinct = true
		return ir.Reconcile.Step(ir.Insert{Into: w.Reach, Rows: keys}, "take every key, from its first event")
	}
	frame := &ir.Frame{Name: "by_key", Partition: w.Keys, Order: e.Seq.Ascending()}
	settled := w.WorkColumn("settled", ir.Boolean)
	marked := ir.Named{Name: "marked", Input: ir.Window{Input: stored, Frames: []*ir.Frame{frame}, Outputs: slices.Concat(
		w.Keys.Outputs(), e.Seq.Outputs(), ir.Set(settled, ir.And(w.From(work.Target), ir.Holds(frame.Apply(ir.OpLead, w.BeforeHorizon(e.Seq))))))}}
	anchor := e.Seq.Map(func(part ir.Expr) ir.Expr { return ir.When(settled, part) })
	anchors := w.FirstOfEach("latest_first", marked, w.Keys, slices.Concat(ir.Tuple{settled}, e.Seq).Descending(),
		slices.Concat(w.Keys.Outputs(), anchor.As(e.Anchor), ir.Set(e.AnchorOpen, ir.False)))
	return ir.Reconcile.Step(ir.Insert{Into: w.Reach, Rows: anchors}, "take every key, from its last version that ended before the compaction")
}

// CountLate counts the new events that come before a stored one.
func CountLate(w *work.Space) []ir.Step {
	e, events := w.Event, w.Events
	newest := w.Extreme(ir.OpMax, ir.Where(events.Rows(), w.From(work.Target, work.Aux)), w.Keys, e.Seq, e.Seq)
	late := ir.Where(ir.Join{Left: w.Newest.As("n"), Right: events.As("e"), On: w.Keys.Match("e", "n")},
		w.From(work.New).In("e"), e.Seq.In("e").Compare(ir.OpLt, e.Seq.In("n")))
	return []ir.Step{
		ir.Summary.Step(ir.Insert{Into: w.Newest, Rows: newest}, "find the latest stored event of each key that has one after its anchor"),
		w.Tally(late, "the late events: those before it", ir.Count().As("late")),
	}
}
