package read

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// MovePosition stores how far a stream has been read, or which table a change-capture feed shows, unless another
// writer has moved it.
func MovePosition(w *work.Space) []ir.Step {
	if !w.Flow.Envelope && !w.Flow.Source.IsStream() {
		return nil
	}
	positions, named := w.Meta.Positions, schema.PositionSource.Eq(program.PositionName)
	expected := ir.Test(ir.OpIn, schema.PositionText, program.OldPosition, program.Position)
	check := ir.RefuseOne(ir.Where(positions.Rows(), named, ir.Not(expected)), "run only one",
		ir.Str("another process has read on while this one had lost its connection"))
	columns := ir.Tuple{schema.PositionSource, schema.PositionText}
	row := ir.Tuple{program.PositionName, program.Position}.As(columns)
	return []ir.Step{
		ir.Ledger.Step(check, "refuse the batch if another writer has moved the source's position"),
		ir.Ledger.Step(ir.DeleteWhere(positions, named), "store the new position, so that it commits with the batch"),
		ir.Ledger.Step(ir.InsertInto(positions, ir.Where(nil, program.Position.NotNull()), row), ""),
	}
}
