package program

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// CursorMargin is the number of rows by which a cursor stays behind, so that a few wild values cannot move it.
const CursorMargin = 1000

// CursorVariables hold values of source.cursor. NULL is before all rows.
type CursorVariables struct {
	Settled ir.Expr // the cursor: rows below it are not read
	Start   ir.Expr // where this read starts, which is further on only if it continues one that stopped short
	Next    ir.Expr // where the cursor moves with this read
}

// NewCursorVariables gives those of a cursor of the given type.
func NewCursorVariables(t value.Type) CursorVariables {
	return CursorVariables{ir.Var("cursor", t), ir.Var("start", t), ir.Var("next_cursor", t)}
}

// Cursor is what comes before a read by source.cursor.
type Cursor struct {
	CursorVariables
	Find []ir.Step // sets the variables; a caller may then hold Next back, and with that move Start on
	// Survey checks the source table. A step that reads it reads no other table, and so can run in another database.
	Survey  []ir.Step
	Passing ir.Relation // the source's values that lie between Settled and Next
	Reread  ir.Relation // the remembered rows from Start on
	InRange ir.Expr     // holds for the source's rows, under the alias ir.Given, from Start on
	Column  ir.Expr     // of the input table
}

// Steps are all of them, in order. A nil Cursor has none.
func (c *Cursor) Steps() []ir.Step {
	if c == nil {
		return nil
	}
	return slices.Concat(c.Find, c.Survey)
}

// IsPast holds for a value of a cursor, unless it is a time that is still to come.
func IsPast(cursor ir.Expr) ir.Expr {
	if !cursor.Type.IsMoment() {
		return cursor.NotNull()
	}
	return cursor.Le(ir.Call(ir.OpCast, cursor.Type, ir.Call(ir.OpNow, ir.Instant)))
}
