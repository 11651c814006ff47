package compiler

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/read"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// lowerBatch puts the phases of a batch in order.
func lowerBatch(loaded *work.Space) program.Batch {
	derive, w := reconcile.Derive(loaded)
	r := reconcile.Batch(w)
	countLate, counts := reconcile.Counts(w)
	tagging := slices.Concat(r.Complete, tag.StepsOver(w, r.Events), merge.FindMarkers(w, false), countLate)
	b := program.Batch{
		Input:    loaded.In,
		Cursor:   read.Cursor(loaded),
		Copy:     read.Copy(loaded),
		Read:     read.Table(loaded),
		Release:  reconcile.Release(w),
		Advance:  read.Advance(loaded),
		Position: read.MovePosition(w),
	}
	undo, store, fold := merge.KeepDropped(w), merge.Store(w, counts...), merge.Fold(w)
	if w.Plan.Steps == plan.OneStatement {
		number, gather, after := []ir.Step{w.Number()}, r.Gather, slices.Concat(r.Refuse, undo, fold)
		b.Check = slices.Concat(number, derive, r.Check)
		if w.IsFirstBatch() {
			b.Check, gather, after = slices.Concat(b.Check, gather, r.Refuse), nil, slices.Concat(undo, fold)
		}
		statement := ir.Combine(slices.Concat(number, gather, tagging, store), after)
		b.Write = append([]ir.Step{ir.Apply.Step(statement, "the batch, in one statement")}, after...)
	} else {
		b.Check = slices.Concat(w.Enter(schema.Events), derive, r.Check, r.Gather, r.Refuse)
		b.Write = slices.Concat(tagging, undo, store, fold)
	}
	if w.Flow.Snapshots() {
		b.Deletions = reconcile.Deletions(w)
	}
	if w.Event.Redated.Exists() {
		b.Redated = ir.Where(w.Tagged.Rows(), w.GoesTo(work.Target), w.Event.Redated)
	}
	b.Work = slices.DeleteFunc(w.CreateTables(b.Check, b.Write, b.Release), func(s ir.Step) bool {
		table := s.Statement.(ir.Create).Table
		return table == loaded.In.Table || table == program.Doubts
	})
	return b
}
