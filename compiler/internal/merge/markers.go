package merge

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Under output.deleted the target shows each gap after a version as a row, a marker. A marker is
// no event, and no other phase reads it. Those in reach are worked out afresh, and the ones that differ are written.

// Markers lists the markers that leave the target or enter it, once FindMarkers has run.
func Markers(w *work.Space) *ir.Table {
	return w.Differences("markers", "the delete markers that leave the target or enter it")
}

// FindMarkers compares the markers that the gathered events give with the stored ones.
// With erased, the events are all to go.
func FindMarkers(w *work.Space, erased bool) []ir.Step {
	if !w.Stored.Marker.Exists() {
		return nil
	}
	anchor := w.Event.Anchor.In("r")
	stored := ir.Where(ir.InnerJoin(w.Reach.As("r"), w.Target.As("t"), w.Keys.Match("t", "r")),
		w.Stored.Marker.In("t"), ir.Or(anchor[0].IsNull(), w.Stored.Seq.In("t").Order(ir.OpGt, anchor)))
	if erased {
		return CompareMarkers(w, stored, nil, work.Version{})
	}
	versions, gap := tag.Gaps(w, tag.Placed(w, w.Events.Rows()))
	return CompareMarkers(w, stored, versions, gap)
}

// AllMarkers is where CompareMarkers puts both sides.
func AllMarkers(w *work.Space) *ir.Table {
	return w.Differences("all_markers", "the delete markers in reach, before the batch and after it")
}

// CompareMarkers takes the stored markers, read as t, and the gaps after some versions, which may be nil.
func CompareMarkers(w *work.Space, stored, versions ir.Relation, gap work.Version) []ir.Step {
	both, row := AllMarkers(w), w.Output("").Whole()
	old := ir.InsertInto(both, stored, row.In("t").Outputs(), ir.Set(schema.Entering, ir.False))
	steps := []ir.Step{ir.Tag.Step(old, "take the stored delete markers in reach")}
	if versions != nil {
		fresh := ir.InsertInto(both, ir.Where(versions, gap.In), w.Shown(gap), ir.Set(schema.Entering, ir.True))
		steps = append(steps, ir.Tag.Step(fresh, "and one for each gap after a version"))
	}
	differing := ir.Aggregate{Input: both.Rows(), Groups: row, Having: ir.Count().Eq(ir.Int(1)),
		Outputs: append(row.Outputs(), ir.Set(schema.Entering, ir.CountIf(schema.Entering).Eq(ir.Int(1)))...)}
	return append(steps, ir.Tag.Step(ir.Insert{Into: Markers(w), Rows: differing}, "keep those that differ"))
}

// writeMarkers returns the steps to run before the versions are written, which may take a marker's place, and after.
func writeMarkers(w *work.Space) (before, after []ir.Step) {
	if !w.Stored.Marker.Exists() {
		return nil, nil
	}
	s, markers := w.Stored, Markers(w)
	leaving := ir.And(ir.Not(schema.Entering.In(ir.Given)), slices.Concat(w.Keys, s.First).Match(ir.Written, ir.Given))
	entering := ir.InsertInto(w.Target, ir.Where(markers.Rows(), schema.Entering), w.Output("").Whole().Outputs(),
		s.First[:len(s.Seq)].As(s.Seq), ir.Set(schema.Batch, ir.Int(0)), ir.Set(s.ChangedAt, work.Time))
	remove := ir.Delete{From: w.Target, Using: markers, Where: leaving}
	return []ir.Step{ir.MergeTarget.Step(remove, "take out the delete markers that change")},
		[]ir.Step{ir.MergeTarget.Step(entering, "write the new delete markers")}
}
