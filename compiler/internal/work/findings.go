package work

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// Finding lists the distinct keys of some rows.
func Finding(rows ir.Relation, keys ir.Tuple, problem string, args ...any) ir.Step {
	distinct := ir.SelectFrom(rows, keys.Outputs())
	distinct.Distinct = true
	bare := ir.ColumnsOf(distinct.Outputs)
	label := ir.Described(bare.Names(), bare)
	if len(keys) == 0 {
		distinct.Outputs, label = []ir.Output{ir.Int(1).As("one")}, ir.Str("its only row")
	}
	listed := ir.SelectFrom(ir.With("wrong", distinct), []ir.Output{label.As("__scd2c_key")})
	first := ir.Sort{Input: listed, Order: bare.Ascending(), Limit: program.MostFindings}
	return program.Verifying.Step(ir.Query{Rows: first}, problem, args...)
}
