package postgres

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// isOpenBound reports whether e is "v IS NULL OR x IS NULL OR x >= v" for a variable v, as in the read of a
// table by its cursor. The planner does not know v, and for its sake would scan the table.
func isOpenBound(e ir.Expr) bool {
	if e.Op != ir.OpOr || !slices.EqualFunc(e.Args, []ir.Op{ir.OpIsNull, ir.OpIsNull, ir.OpGe}, func(term ir.Expr, op ir.Op) bool { return term.Op == op }) {
		return false
	}
	same := func(a, b ir.Expr, op ir.Op) bool { return a.Op == op && b.Op == op && a.Of == b.Of && a.Name == b.Name }
	x, v := e.Args[2].Args[0], e.Args[2].Args[1]
	return same(e.Args[0].Args[0], v, ir.OpVariable) && same(e.Args[1].Args[0], x, ir.OpColumn) && (v.Type.IsNumber() || v.Type.IsMoment())
}

// openBound spells that so that an index on x can answer it. Outside a subquery, the planner can also estimate v.
func (d dialect) openBound(e ir.Expr, args []emit.Operand) string {
	x, v := e.Args[2].Args[0], e.Args[2].Args[1]
	least := "'-infinity'"
	if v.Type.IsInteger() {
		least = "-9223372036854775808"
	} else if v.Type.Kind == value.Decimal {
		least = "NUMERIC " + least
	}
	bound := strings.Replace(emit.Expression(d, v), "SELECT ", "", 1)
	return args[1].Text + " OR " + emit.Expression(d, x) + " >= " + emit.Function("COALESCE", bound, least)
}
