package program

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// The columns of Doubts.
var (
	DoubtRow   = ir.Col("__scd2c_doubted", ir.BigInt) // an arrival, or 0 for the whole batch
	DoubtKind  = ir.Col("__scd2c_doubt", ir.Word)     // a flow.Doubt
	DoubtField = ir.Col("__scd2c_field", ir.BigInt)   // a stored column's number from 1, or 0; or an insert's LSN
	DoubtName  = ir.Col("__scd2c_name", ir.Text)      // the input's column, quoted for a message
)

// Doubts is the work table that a caller fills beside the input, for a batch with Options.Doubts.
var Doubts = schema.WorkTable("doubts", "what may be wrong with the batch's rows",
	ir.Tuple{DoubtRow, DoubtKind, DoubtField}.Names(),
	ir.Required(DoubtRow, DoubtKind, DoubtField), ir.Optional(DoubtName))
