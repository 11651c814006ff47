package work

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/program"
	"github.com/scd2c/scd2c/internal/schema"
)

// Batch is the number of the batch that is being applied.
var Batch = ir.Var("batch", ir.BigInt)

var varToken = ir.Var("token", ir.Text)

// Enter writes the batch's ledger row. Its key stops a second writer even if the lock is lost.
func (w *Space) Enter(kind schema.Kind, audience string) []ir.Step {
	id, content, source := program.BatchID, program.Content, program.Source
	if kind != schema.Events {
		id, content, source = ir.Concat(ir.Str("scd2c "+string(kind)+" "), Batch.AsText()), ir.Null(ir.Text), ir.Null(ir.Text)
	}
	row := slices.Concat(ir.Set(schema.LedgerBatch, Batch), ir.Set(schema.LedgerID, id), ir.Set(schema.LedgerKind, ir.Str(string(kind))), ir.Set(schema.LedgerToken, varToken),
		ir.Set(schema.LedgerTime, ir.Call(ir.OpNow, ir.Instant)), ir.Set(schema.LedgerContent, content), ir.Set(schema.LedgerSource, source))
	if audience != "" {
		row = append(row, ir.Set(schema.LedgerOnlyFor, ir.Str(audience))...)
	}
	return []ir.Step{
		ir.Ledger.Step(ir.AssignTotal(Batch, w.Meta.Ledger.Rows(), ir.Plus(ir.Max(schema.LedgerBatch).Else(ir.Int(0)), ir.Int(1))), "take the next batch number"),
		// The input's digest would not do: the same bytes give other changes when they are read with other settings.
		ir.Ledger.Step(ir.Assign(varToken, ir.Call(ir.OpSHA256, ir.Text, ir.Call(ir.OpUnique, ir.Text))),
			"draw a token, by which sinks tell this batch from one of the same number before a reset"),
		ir.Ledger.Step(ir.InsertInto(w.Meta.Ledger, nil, row), "enter the batch; the ledger's keys stop a second writer, and a second go at the same batch"),
	}
}

// Tally stores counts over some rows in the batch's ledger row.
func (w *Space) Tally(rows ir.Relation, purpose string, counts ...ir.Output) ir.Step {
	columns := make(ir.Tuple, len(counts))
	for i, count := range counts {
		columns[i] = ir.Col(count.Name, ir.BigInt)
	}
	return ir.Summary.Step(ir.Update{
		Table: w.Meta.Ledger,
		From:  ir.Named{Name: "counts", Alias: ir.Given, Input: ir.Aggregate{Input: rows, Outputs: counts}},
		Where: schema.LedgerBatch.In(ir.Written).Eq(Batch),
		Set:   columns.In(ir.Given).Outputs(),
	}, "count %s", purpose)
}
