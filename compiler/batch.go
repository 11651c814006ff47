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
	write := slices.Concat(r.Complete, tag.Steps(w), merge.FindMarkers(w, false), merge.KeepDropped(w), w.TakeTime(),
		merge.Store(w), countLate, []ir.Step{w.EnterCounted(schema.Events, append(counts, merge.Versions(w))...)})
	b := program.Batch{
		Cursor:   read.Cursor(loaded),
		Copy:     read.Copy(loaded),
		Read:     read.Table(loaded),
		Release:  reconcile.Release(w),
		Advance:  read.Advance(loaded),
		Position: read.MovePosition(w),
	}
	if w.Sifts() { // its read is one step
		b.Read, b.Sifts = reconcile.Sift(w, read.Unchecked(w), b.Read[0]), true
	}
	number, fold := []ir.Step{w.Number()}, merge.Fold(w)
	b.Check = slices.Concat(derive, r.Check)
	if w.Plan.Steps != plan.OneStatement {
		b.Check, r.Gather, r.Refuse = slices.Concat(b.Check, r.Gather, r.Refuse), nil, nil
	}
	after := slices.Concat(r.Refuse, fold)
	if w.Plan.Steps == plan.OneStatement {
		statement := ir.Combine(slices.Concat(number, r.Gather, write), after)
		write = []ir.Step{ir.Apply.Step(statement, "the batch, in one statement")}
	}
	b.Write = append(write, after...)
	if ir.Uses(work.Batch, b.Check, b.Write, b.Release, b.Advance, b.Position) {
		b.Check = append(number, b.Check...)
	}
	if w.Flow.Snapshots() {
		b.Deletions = reconcile.Deletions(w)
	}
	if w.Event.Redated.Exists() {
		b.Redated = ir.Where(w.Tagged.Rows(), w.GoesTo(work.Target), w.Event.Redated)
	}
	differing, _ := w.Differing()
	b.Work = slices.DeleteFunc(w.CreateTables(b.Check, b.Write, b.Release), func(s ir.Step) bool {
		table := s.Statement.(ir.Create).Table
		return table == loaded.In.Table || table == program.Doubts || table.Name == differing.Name
	})
	return b
}
