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
)

// lowerBatch puts the phases of a batch in order.
func lowerBatch(loaded *work.Space) program.Batch {
	derive, w := reconcile.Derive(loaded)
	check, complete := reconcile.Batch(w)
	countLate, counts := reconcile.Counts(w)
	tagging := slices.Concat(tag.Steps(w), merge.FindMarkers(w, false), []ir.Step{countLate})
	b := program.Batch{
		Input:    loaded.In,
		Cursor:   read.Cursor(loaded),
		Copy:     read.Copy(loaded),
		Read:     read.Table(loaded),
		Check:    slices.Concat(w.Enter(schema.Events), derive, check),
		Write:    slices.Concat(complete, tagging, merge.KeepDropped(w), merge.Write(w, counts...)),
		Release:  reconcile.Release(w),
		Advance:  read.Advance(loaded),
		Position: read.MovePosition(w),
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
