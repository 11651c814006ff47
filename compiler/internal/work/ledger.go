package work

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// Batch is the number of the batch that is being applied.
var Batch = ir.Var("batch", ir.BigInt)

// Number sets Batch.
func (w *Space) Number() ir.Step {
	next := ir.Plus(ir.Max(schema.LedgerBatch).Else(ir.Int(0)), ir.Int(1))
	return ir.Ledger.Step(ir.AssignTotal(Batch, w.Meta.Ledger.Rows(), next), "take the next batch number")
}

// Enter writes the batch's ledger row. Its key stops a second writer even if the lock is lost.
// Details fill more of its columns.
func (w *Space) Enter(kind schema.Kind, details ...ir.Output) []ir.Step {
	return []ir.Step{w.Number(), ir.Ledger.Step(ir.InsertInto(w.Meta.Ledger, nil, entry(kind, details...)),
		"enter the batch: the keys stop a second writer or a second go, and the token names it to sinks")}
}

func entry(kind schema.Kind, details ...ir.Output) []ir.Output {
	id := ir.Concat(ir.Str("scd2c "+string(kind)+" "), Batch.AsText())
	if kind == schema.Events {
		id = program.BatchID
		details = append(ir.Set(schema.LedgerContent, program.Content), ir.Set(schema.LedgerSource, program.Source)...)
	}
	// The input's digest would not do: the same bytes give other changes when they are read with other settings.
	token := ir.Call(ir.OpSHA256, ir.Text, ir.Call(ir.OpUnique, ir.Text))
	return slices.Concat(ir.Set(schema.LedgerBatch, Batch), ir.Set(schema.LedgerID, id),
		ir.Set(schema.LedgerKind, ir.Str(string(kind))), ir.Set(schema.LedgerToken, token),
		ir.Set(schema.LedgerTime, ir.Call(ir.OpNow, ir.Instant)), details)
}

// Counts are aggregates over some rows, each named after its column in the ledger.
type Counts struct {
	Name    string // needed only beside other Counts
	Rows    ir.Relation
	Columns []ir.Output
}

// Tally stores counts in the batch's ledger row. Under plan.OneStatement it writes that row.
func (w *Space) Tally(what string, counts ...Counts) ir.Step {
	var joined, totals ir.Relation
	var columns ir.Tuple
	for _, c := range counts {
		totals, columns = ir.GroupBy(c.Rows, nil, c.Columns), append(columns, ir.ColumnsOf(c.Columns)...)
		if joined == nil {
			joined = ir.With(c.Name, totals)
		} else {
			joined = ir.Join{Left: joined, Right: ir.With(c.Name, totals)}
		}
	}
	if w.Plan.Steps == plan.OneStatement {

		return ir.Ledger.Step(ir.InsertInto(w.Meta.Ledger, joined, entry(schema.Events), columns.Outputs()),
			"enter the batch, and count %s", what)
	}
	if len(counts) > 1 {
		totals = ir.SelectFrom(joined, columns.Outputs())
	}
	return ir.Summary.Step(ir.Update{
		Table: w.Meta.Ledger, From: ir.Named{Name: "counts", Alias: ir.Given, Input: totals},
		Where: schema.LedgerBatch.In(ir.Written).Eq(Batch), Set: columns.In(ir.Given).Outputs(),
	}, "count %s", what)
}
