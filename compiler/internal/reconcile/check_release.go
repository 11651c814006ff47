package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Release ends a batch whose input lines are the quarantined rows of earlier batches, in order.
// A row that is still bad stays as its first batch's, so that it goes when that is undone.
func Release(w *work.Space) []ir.Step {
	if !w.Options.Retry || w.Scratch {
		return nil
	}
	q, id := w.Meta.Quarantine, ir.Tuple{schema.LedgerBatch, schema.QuarantineArrival}
	line, reason := ir.Col("line", ir.BigInt), schema.QuarantineReason
	frame := &ir.Frame{Name: "in_order", Order: id.Ascending()}
	earlier := ir.Where(q.Rows(), ir.Test(ir.OpBetween, schema.LedgerBatch, program.RetryFirst, program.RetryLast))
	tried := ir.Named{Name: "tried", Alias: "o", Input: ir.Window{Input: earlier, Frames: []*ir.Frame{frame}, Outputs: append(id.Outputs(), ir.Set(line, frame.RowNumber())...)}}
	own := schema.LedgerBatch.Eq(work.Batch)
	again := ir.Named{Name: "bad_again", Input: ir.SelectFrom(ir.Where(q.Rows(), own),
		ir.Set(line, ir.Call(ir.OpQuotient, ir.BigInt, schema.QuarantineArrival, ir.Int(program.MaxRowsInLine))), ir.Set(reason, reason))}
	still := ir.Named{Name: "still_bad", Alias: "b", Input: ir.Aggregate{Input: again, Groups: ir.Tuple{line}, Outputs: append(ir.Set(line, line), ir.Set(reason, ir.Min(reason))...)}}
	outcome := schema.WorkTable("retried", "the rows that were tried again, each with the reason why it is still bad", id.Names(), ir.Required(id...), ir.Optional(reason))
	same, fits := id.Match(ir.Written, ir.Given), reason.In(ir.Given).IsNull()
	steps := []ir.Step{
		ir.Ledger.Step(ir.InsertInto(outcome, ir.Join{Left: tried, Right: still, On: ir.Tuple{line}.Match("b", "o"), Outer: true},
			id.In("o").Outputs(), ir.Set(reason, reason.In("b"))), "find which of the quarantined rows are still bad"),
		ir.Ledger.Step(ir.DeleteWhere(q, own), "keep those as they were, with today's reason"),
		ir.Ledger.Step(ir.Update{Table: q, From: outcome.As(ir.Given), Where: ir.And(same, ir.Not(fits)), Set: ir.Set(reason, reason.In(ir.Given))}, ""),
	}
	if w.Undo != nil {
		rows := ir.Where(ir.Join{Left: outcome.As(ir.Given), Right: q.As(ir.Written), On: same}, fits)
		steps = append(steps, ir.Ledger.Step(ir.InsertInto(w.Meta.Released, rows, q.All().In(ir.Written).Outputs(), ir.Set(schema.ReleasedBy, work.Batch)), "for undo, keep the others"))
	}
	return slices.Concat(steps, []ir.Step{ir.Ledger.Step(ir.Delete{From: q, Using: outcome, Where: ir.And(same, fits)}, "take the others out of the quarantine")})
}
