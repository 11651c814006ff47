package setup

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// beginUndo notes from which batch on there are undo records, or that there are none. All tables exist by then.
func beginUndo(w *work.Space) (steps []ir.Step) {
	if w.Flow.IsJoined() {
		return nil
	} else if w.Undo == nil {
		return []ir.Step{ir.Prepare.Step(ir.Drop{Table: w.Meta.Limits}, "keep_undo is 0, so no batch can be undone")}
	}
	if w.Origins != nil {
		steps = append(steps, ir.Prepare.Step(seedOrigins(w), "list what is stored without a record as from batch 0"))
	}
	lastBatch, reason := ir.Col("last_batch", ir.BigInt), schema.LimitReason
	last := ir.GroupBy(w.Meta.Ledger.Rows(), nil, ir.Set(lastBatch, ir.Max(schema.LedgerBatch).Else(ir.Int(0))))
	noted := ir.LeftJoin(ir.With("so_far", last), w.Meta.Limits.Rows(), ir.OneOf(reason, string(schema.Began)))
	note := ir.InsertInto(w.Meta.Limits, ir.Where(noted, reason.IsNull()),
		ir.Set(reason, ir.Str(string(schema.Began))), ir.Set(schema.LedgerBatch, lastBatch))
	return append(steps, ir.Prepare.Step(note, "note the last batch without undo records, once"))
}

func seedOrigins(w *work.Space) ir.Insert {
	s, from := w.Stored, w.Truncates
	seq, detail := s.Seq, s.Time
	if from == nil {
		from, seq, detail = w.Snapshots, ir.Tuple{s.Version}, schema.LedgerContent
	}
	listed := ir.LeftJoin(from.As("s"), w.Origins.As("o"), s.Seq.In("o").Eq(seq.In("s")), w.Scope.Match("o", "s"))
	return ir.InsertInto(w.Origins, ir.Where(listed, schema.Batch.In("o").IsNull()), seq.In("s").As(s.Seq),
		w.Scope.In("s").Outputs(), ir.Set(schema.Batch, ir.Int(0)), ir.Set(detail, detail.In("s")))
}

// Undo makes the tables of undo records, or drops them if the flow keeps none, for a command that does without Tables.
func Undo(w *work.Space) (steps []ir.Step) {
	if w.Undo == nil {
		for _, t := range w.UndoTables() {
			steps = append(steps, ir.Prepare.Step(ir.Drop{Table: t}, "drop %s, since keep_undo is 0", t))
		}
		return steps
	}
	for _, t := range schema.Existing(w.Undo, w.Origins, w.Meta.Limits) {
		steps = append(steps, Create(t))
	}
	return append(steps, beginUndo(w)...)
}
