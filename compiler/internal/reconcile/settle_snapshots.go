package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// This file has what a batch with parts and an undo share: both change what some parts say, and must leave what all others said.

// changedParts is a work table with the versions and scopes of such parts.
type changedParts struct {
	*work.Space
	table *ir.Table
}

// at joins events, read as e, with the changed part that they are at. What is before the horizon stays as it is.
func (c changedParts) at(events ir.Relation) ir.Join {
	return ir.Join{Left: events, Right: c.table.As("p"), On: ir.And(c.Part().In("p").Eq(eventPart(c.Space).In("e")), ir.Not(c.BeforeHorizon(c.Event.Seq.In("e"))))}
}

// withHeld adds, as h, the row that holds the key of an event, read as e, at its version.
func withHeld(w *work.Space, events ir.Relation) ir.Join {
	return ir.Join{Left: events, Right: w.Held.As("h"), Outer: true, On: ir.And(w.Stored.Version.In("h").Eq(w.Event.Seq[0].In("e")), w.Keys.Match("h", "e"))}
}

// restoreFollowing is restoreNext for many versions. For each key and version among points, read as e,
// the next stored snapshot that speaks of the key goes on saying what it said.
func restoreFollowing(w *work.Space, points ir.Relation) []ir.Step {
	e, version, place := w.Event, w.Stored.Version, slices.Concat(w.Keys, w.Event.Seq)
	later := ir.Join{Left: points, Right: w.Snapshots.As("v"), On: ir.And(ir.Test(ir.OpGt, version.In("v"), e.Seq[0].In("e")), w.Scope.Match("v", "e"))}
	spoken := ir.Where(ir.Join{Left: later, Right: w.Held.As("h"), Outer: true, On: ir.And(ir.Tuple{version}.Match("h", "v"), w.Keys.Match("h", "e"))},
		version.In("h").IsNull(), ir.Not(isAdopted).In("v"))
	next := ir.Named{Name: "next_snapshots", Input: ir.Aggregate{Input: spoken, Groups: place.In("e"), Outputs: append(w.Keys.In("e").Outputs(), ir.Set(version, ir.Min(version.In("v")))...)}}
	following := schema.WorkTable("following", "the next version of each key that changes", place.Names(), w.Indexed(place))

	find := ir.Insert{Into: following, Rows: ir.DistinctFrom(next, w.Keys.Outputs(), ir.Set(e.Seq[0], version))}
	return append([]ir.Step{ir.Reconcile.Step(find, "find the next stored snapshot that speaks of each key that changes")},
		restore(w, following.As("n"))...)
}

// dropUnspoken takes out the events at changed parts that hold their key, and the stored ones that no new event ties with.
func (c changedParts) dropUnspoken() []ir.Step {
	w, e, isNew := c.Space, c.Event, c.From(work.New).In("e")
	frame, spoken := &ir.Frame{Name: "tie", Partition: slices.Concat(w.Keys, e.Seq).In("e"), Order: ir.Tuple{isNew}.Descending()}, w.WorkColumn("spoken", ir.Boolean)
	marked := ir.Named{Name: "marked", Input: ir.Window{Input: withHeld(w, c.at(w.Events.As("e"))), Frames: []*ir.Frame{frame},
		Outputs: append(w.Events.All().In("e").Outputs(), ir.Set(spoken, frame.Apply(ir.OpFirst, ir.And(isNew, w.Stored.Version.In("h").IsNull())))...)}}
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(w.Losers, ir.Where(marked, ir.Not(spoken)), w.Events.All().Outputs(), ir.Set(e.Fate, ir.Str(redundant))),
			"take out the events at those versions that no snapshot has now"),
		dropLosers(w),
	}
}
