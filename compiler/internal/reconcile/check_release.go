package reconcile

import (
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
	line, reason, own := ir.Col("line", ir.BigInt), schema.QuarantineReason, schema.LedgerBatch.Eq(work.Batch)
	lines := inOrder("in_order", nil, id)
	earlier := ir.Where(q.Rows(), ir.Test(ir.OpBetween, schema.LedgerBatch, program.RetryFirst, program.RetryLast))
	tried := ir.With("tried", lines.Over(earlier, id.Outputs(), ir.Set(line, lines.RowNumber())))
	again := ir.With("bad_again",
		ir.SelectFrom(ir.Where(q.Rows(), own), ir.Set(line, lineOf(schema.QuarantineArrival)), ir.Set(reason, reason)))
	still := ir.With("still_bad", ir.GroupBy(again, ir.Tuple{line}, ir.Set(line, line), ir.Set(reason, ir.Min(reason))))
	judged := ir.LeftJoin(tried.As("o"), still.As("b"), ir.Tuple{line}.Match("b", "o"))

	outcome := keyTable(w, "retried", "the rows that were tried again, each with the reason why it is still bad", id,
		ir.Optional(reason))
	same, fits := id.Match(ir.Written, ir.Given), reason.In(ir.Given).IsNull()
	steps := []ir.Step{
		ir.Ledger.Step(ir.InsertInto(outcome, judged, id.In("o").Outputs(), ir.Set(reason, reason.In("b"))),
			"find which of the quarantined rows are still bad"),
		ir.Ledger.Step(ir.DeleteWhere(q, own), "keep those as they were, with today's reason"),
		ir.Ledger.Step(updateMatching(q, outcome, id, ir.Not(fits), ir.Set(reason, reason.In(ir.Given))), ""),
	}
	if w.Undo != nil {
		rows := ir.Where(ir.InnerJoin(outcome.As(ir.Given), q.As(ir.Written), same), fits)
		keep := ir.InsertInto(w.Meta.Released, rows, q.All().In(ir.Written).Outputs(),
			ir.Set(schema.ReleasedBy, work.Batch))
		steps = append(steps, ir.Ledger.Step(keep, "for undo, keep the others"))
	}
	release := ir.Delete{From: q, Using: outcome, Where: ir.And(same, fits)}
	return append(steps, ir.Ledger.Step(release, "take the others out of the quarantine"))
}
