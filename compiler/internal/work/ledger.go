package work

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Batch is the number of the batch that is being applied.
var Batch = program.BatchNumber

// Number sets Batch.
func (w *Space) Number() ir.Step {
	return ir.Ledger.Step(program.NextBatch(w.Meta.Ledger), "take the next batch number")
}

// Time is the batch's time, in a flow with output.changed_at.
var Time = ir.Var("time", ir.Instant)

// TakeTime sets Time. That is later than the last batch's even if the clock is set back, so a reader who has seen one
// batch finds all later ones by it. The ledger's key lets no other batch commit in between.
func (w *Space) TakeTime() []ir.Step {
	if !w.Stored.ChangedAt.Exists() {
		return nil
	}
	number, now := ir.Tuple{schema.LedgerBatch}, ir.Call(ir.OpNow, ir.Instant)
	entries := ir.SelectFrom(w.Meta.Ledger.Rows(), append(number, schema.LedgerTime).Outputs())
	last := ir.With("last_batch", ir.Sort{Input: entries, Order: number.Descending(), Limit: 1})
	after := ir.Call(ir.OpAddMicros, ir.Instant, ir.Max(schema.LedgerTime), ir.Int(1))
	take := ir.AssignTotal(Time, last, ir.Call(ir.OpGreatest, ir.Instant, now, after.Else(now)))
	return []ir.Step{ir.Ledger.Step(take, "take the batch's time, which is later than that of the last")}
}

// PreviousBatch is the number of the last batch of events in the ledger.
func (w *Space) PreviousBatch() ir.Expr {
	number := ir.Tuple{schema.LedgerBatch}
	events := ir.Where(w.Meta.Ledger.Rows(), ir.OneOf(schema.LedgerKind, string(schema.Events)))
	return ir.Scalar(ir.Sort{Input: ir.SelectFrom(events, number.Outputs()), Order: number.Descending(), Limit: 1})
}

// Enter writes the ledger row of a command. Its key stops a second writer even if the lock is lost.
// Details fill more of its columns.
func (w *Space) Enter(kind schema.Kind, details ...ir.Output) []ir.Step {
	enter := ir.Ledger.Step(ir.InsertInto(w.Meta.Ledger, nil, w.entry(kind, details...)),
		"enter the batch: the keys stop a second writer or a second go, and the token names it to sinks")
	return slices.Concat([]ir.Step{w.Number()}, w.TakeTime(), []ir.Step{enter})
}

func (w *Space) entry(kind schema.Kind, details ...ir.Output) []ir.Output {
	id := ir.Concat(ir.Str("scd2c "+string(kind)+" "), Batch.AsText())
	if kind == schema.Events {
		id = program.BatchID
		details = append(ir.Set(schema.LedgerContent, program.Content), details...)
	}
	time := ir.Call(ir.OpNow, ir.Instant)
	if w.Stored.ChangedAt.Exists() {
		time = Time
	}
	// The input's digest would not do: the same bytes give other changes when they are read with other settings.
	token := ir.Call(ir.OpSHA256, ir.Text, ir.Call(ir.OpUnique, ir.Text))
	return slices.Concat(ir.Set(schema.LedgerBatch, Batch), ir.Set(schema.LedgerID, id),
		ir.Set(schema.LedgerKind, ir.Str(string(kind))), ir.Set(schema.LedgerToken, token),
		ir.Set(schema.LedgerTime, time), details)
}

// Counts are aggregates over some rows, each named after its column in the ledger.
type Counts struct {
	Name    string
	Rows    ir.Relation
	Columns []ir.Output
}

// totals is one row with all the counts.
func totals(counts []Counts) (row ir.Relation, columns []ir.Output) {
	for _, c := range counts {
		if own := ir.With(c.Name, ir.GroupBy(c.Rows, nil, c.Columns)); row == nil {
			row = own
		} else {
			row = ir.Join{Left: row, Right: own}
		}
		columns = append(columns, ir.ColumnsOf(c.Columns).Outputs()...)
	}
	return row, columns
}

// EnterCounted is Enter for a batch from a source, whose row comes last. Number and TakeTime go before it.
func (w *Space) EnterCounted(kind schema.Kind, counts ...Counts) ir.Step {
	row, columns := totals(counts)
	named := w.entry(kind, ir.Set(schema.LedgerSource, program.Source)...)
	return ir.Ledger.Step(ir.InsertInto(w.Meta.Ledger, row, named, columns),
		"enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks")
}

// Tally stores counts in the row that Enter has written.
func (w *Space) Tally(counts ...Counts) ir.Step {
	row, columns := totals(counts)
	return ir.Summary.Step(ir.Update{
		Table: w.Meta.Ledger, From: ir.With("counts", ir.SelectFrom(row, columns)).As(ir.Given),
		Where: schema.LedgerBatch.In(ir.Written).Eq(Batch), Set: ir.ColumnsOf(columns).In(ir.Given).Outputs(),
	}, "count what the batch did")
}
