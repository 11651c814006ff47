package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Under absent_keys: keep, a key that a snapshot lacks stays as it was. The version from which it is lacking is still
// stored, apart from the events, so that a late snapshot can tell whether the next one listed the key. Tag never sees it.

// absenceEvent is such a row, read as a.
func absenceEvent(w *work.Space) []ir.Output {
	e := w.Event
	return slices.Concat(w.Keys.In("a").Outputs(), w.Stored.Seq.In("a").As(e.Seq), ir.Set(e.Origin, ir.Str(work.Aux)), ir.Set(e.Arrival, schema.Batch.In("a")),
		ir.Set(e.Deleted, ir.True), ir.Set(e.Time, w.VersionTime(w.Stored.Seq[0].In("a"))), w.NoFlags(), ir.Set(e.Absent, ir.True))
}

func gatherAbsences(w *work.Space) []ir.Step {
	if w.Absences == nil {
		return nil
	}
	rows := ir.Where(ir.Join{Left: w.Reach.As("r"), Right: w.Absences.As("a"), On: w.Keys.Match("a", "r")}, pastAnchor(w, w.Stored.Seq.In("a"), ir.OpGt))
	return []ir.Step{ir.Reconcile.Step(ir.InsertInto(w.Events, rows, absenceEvent(w)), "gather the versions from which they were absent")}
}

func storeAbsences(w *work.Space) []ir.Step {
	if w.Absences == nil {
		return nil
	}
	e, s := w.Event, w.Stored
	lost := ir.And(ir.And(e.Absent, w.From(work.Aux)).In(ir.Given), w.Keys.Match(ir.Written, ir.Given), s.Seq.In(ir.Written).Eq(e.Seq.In(ir.Given)))
	return []ir.Step{
		ir.Reconcile.Step(ir.Delete{From: w.Absences, Using: w.Losers, Where: lost}, "store from which version a key is absent, and take that out of its events"),
		ir.Reconcile.Step(ir.InsertInto(w.Absences, ir.Where(w.Events.Rows(), e.Absent, ir.Not(w.From(work.Aux))), w.Keys.Outputs(), e.Seq.As(s.Seq), ir.Set(schema.Batch, work.Batch)), ""),
		ir.Reconcile.Step(ir.DeleteWhere(w.Events, e.Absent), ""),
	}
}
