// Package merge lowers the phases merge-aux and merge-target, which store what tag has listed.
// It also logs those changes for sinks, keeps the records for undo (undo.go) and for joined flows (record.go),
// writes delete markers (markers.go), and works out output.changed_at (changed_at.go).
package merge

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/aggregate"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// eventDetails gives what the target and aux both keep of a tagged event.
func eventDetails(w *work.Space) []ir.Output {
	e, s := w.Event, w.Stored
	batch := ir.If(w.From(work.New), work.Batch, e.Arrival)
	return slices.Concat(e.Seq.As(s.Seq), ir.Set(s.Time, e.Time), w.Flags.Outputs(), ir.Set(schema.Batch, batch))
}

// Write stores what is tagged, and keeps the change log and the aggregates in step.
// The counts go to the ledger with its own.
func Write(w *work.Space, counts ...work.Counts) []ir.Step {
	return slices.Concat(Store(w), []ir.Step{w.Tally(append(counts, Versions(w))...)}, Fold(w))
}

// Store is the part of Write that hands on the tagged rows.
func Store(w *work.Space) []ir.Step {
	steps := slices.Concat(Steps(w), LogChanges(w), Record(w))
	for _, a := range w.Plan.Aggregates {
		steps = append(steps, aggregate.Select(w, a.Name)...)
	}
	return steps
}

// Fold is the last part of Write.
func Fold(w *work.Space) (steps []ir.Step) {
	for _, a := range w.Plan.Aggregates {
		steps = append(steps, aggregate.Fold(w, a.Name)...)
	}
	return steps
}

// Steps writes the tagged rows to aux and to the target, and the delete markers that change.
func Steps(w *work.Space) []ir.Step {
	before, after := writeMarkers(w)
	return write(w, before, after)
}

// Rows is Steps where no delete marker can change.
func Rows(w *work.Space) []ir.Step { return write(w, nil, nil) }

// write takes the steps to run just before the target is written, and after.
func write(w *work.Space, before, after []ir.Step) []ir.Step {
	e, s := w.Event, w.Stored
	rows, changedAt, timing := withTimes(w)
	replace := mergeTarget(w, rows, changedAt)
	target := ir.MergeTarget.Step(replace,
		"take out the rows that are demoted or changed, and write the new and changed ones")
	if w.Aux == nil {
		target.Purpose = "take out the rows that go or change, and write the new and changed ones"
		return slices.Concat(before, []ir.Step{target}, after)
	}
	leaves := ir.And(w.From(work.Aux).In(ir.Given), sameRow(w, s.Seq, e.Seq))
	add := ir.InsertInto(w.Aux, ir.Where(w.Tagged.Rows(), w.GoesTo(work.Aux)), w.Keys.Outputs(),
		ir.Set(s.Deleted, e.Deleted), w.Fields.Map(schema.Field.Given).As(w.Values), eventDetails(w))
	if w.IsFirstBatch() {
		return []ir.Step{
			ir.MergeAux.Step(add, "add the no-op upserts and tombstones"),
			ir.MergeTarget.Step(replace.New, "write the rows"),
		}
	}
	aux := []ir.Step{
		ir.MergeAux.Step(ir.Delete{From: w.Aux, Using: w.Tagged, Where: leaves},
			"remove the aux rows that are promoted to the target or no longer needed").With(w.Behind),
		ir.MergeAux.Step(add, "add the no-op upserts and tombstones, and the rows demoted from the target"),
	}
	return slices.Concat(aux, timing, before, []ir.Step{target}, after)
}

// sameRow matches a stored row with the tagged row that it was gathered as.
func sameRow(w *work.Space, stored, tagged ir.Tuple) ir.Expr {
	old, gathered := slices.Concat(w.Keys, stored).In(ir.Written), slices.Concat(w.Keys, tagged).In(ir.Given)
	if !w.Event.Row.Exists() {
		return old.Eq(gathered)
	}
	same := w.RowID(ir.Written).Eq(w.Event.Row.In(ir.Given))
	if w.Plan.Locate == plan.ByAddress { // if a user has partitioned the table, each partition has the same addresses
		return ir.And(same, old.Eq(gathered))
	}
	return same
}

func mergeTarget(w *work.Space, tagged *ir.Table, changedAt ir.Expr) ir.Replace {
	e, s := w.Event, w.Stored
	worked := slices.Concat(w.Shown(w.Entering()), ir.Set(s.Clock, e.Clock), ir.Set(s.ChangedAt, changedAt))
	leaves := ir.And(w.WasInTarget().In(ir.Given), sameRow(w, s.First, e.OldFirst))
	replace := ir.Replace{
		Old:         ir.Delete{From: w.Target, Using: tagged, Where: leaves},
		New:         ir.InsertInto(w.Target, ir.Where(tagged.Rows(), w.GoesTo(work.Target)), worked, eventDetails(w)),
		Overwritten: e.Replaced.In(ir.Given),
	}
	if w.Plan.MergeTarget.Strategy == plan.CurrentRows {
		return replace
	}
	// Most old rows only get an end. What can change while a row keeps its first and last event is what tag works out.
	replace.Amended = ir.And(w.GoesTo(work.Target), e.Replaced)
	changing := ir.Names(ir.Present(s.End, s.Current, s.Clock, s.ChangedAt),
		w.Fields.Where(schema.Field.CanChange).Values())
	for _, o := range worked {
		if slices.Contains(changing, o.Name) || w.Clocked() && o.Name == s.Start.Name {
			replace.Amendment = append(replace.Amendment, o.Expr.In(ir.Given).As(o.Name))
		}
	}
	return replace
}

// LogChanges hands the tagged rows on to the sinks.
func LogChanges(w *work.Space) []ir.Step {
	if w.Changes == nil {
		return nil
	}
	return ListChanges(w, w.Changes, ir.Log, ir.Set(schema.Batch, work.Batch))
}

// ListChanges adds to a table the rows that leave the target and those that enter it, with more columns.
func ListChanges(w *work.Space, into *ir.Table, phase ir.Phase, more []ir.Output) []ir.Step {
	side := func(v work.Version, enters ir.Expr) ir.Insert {
		return ir.InsertInto(into, ir.Where(w.Tagged.Rows(), v.In), more, ir.Set(schema.Entering, enters), w.Shown(v))
	}
	steps := []ir.Step{
		phase.Step(side(w.Leaving(), ir.False), "log the rows that left the target"),
		phase.Step(side(w.Entering(), ir.True), "log the rows that entered it"),
	}
	if markers := Markers(w); w.Stored.Marker.Exists() {
		list := ir.InsertInto(into, markers.Rows(), more, markers.All().Outputs())
		steps = append(steps, phase.Step(list, "and the delete markers that did either"))
	}
	return steps
}

// Versions counts by how much the history and its closed versions grew, and how many old rows late events changed.
func Versions(w *work.Space) work.Counts {
	old, now := w.Leaving(), w.Entering()
	columns := append(ir.Set(schema.CountOpened, ir.CountIf(now.In)), ir.Set(schema.CountClosed, ir.CountIf(old.In))...)
	if w.History() {
		growth := func(in, out ir.Expr) ir.Expr {
			return ir.Call(ir.OpGreatest, ir.BigInt, ir.Minus(in, out), ir.Int(0))
		}
		// A current row that only gets an end, or a later event of its run, is in order.
		movedOrLost := ir.And(w.From(work.Target), ir.Not(w.GoesTo(work.Aux)), ir.Not(w.Event.Replaced))
		columns = slices.Concat(ir.Set(schema.CountOpened, growth(ir.CountIf(now.In), ir.CountIf(old.In))),
			ir.Set(schema.CountClosed, growth(ir.Count(ir.When(now.In, now.End)), ir.Count(old.End))),
			ir.Set(schema.CountCorrected, ir.CountIf(ir.Or(old.End.NotNull(), movedOrLost))))
	}
	return work.Counts{Name: "versions", Rows: w.Tagged.Rows(), Columns: columns}
}
