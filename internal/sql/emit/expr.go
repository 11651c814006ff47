package emit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// How tightly an expression binds.
const (
	logical = iota
	negation
	comparison
	arithmetic
	atom
)

func binding(e ir.Expr) int {
	switch e.Op {
	case ir.OpAnd, ir.OpOr:
		return logical
	case ir.OpNot, ir.OpDiffers:
		return negation
	case ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe, ir.OpSame, ir.OpSeeks, ir.OpAmong,
		ir.OpIsNull, ir.OpNotNull, ir.OpIn, ir.OpBetween, ir.OpLike:
		return comparison
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply, ir.OpDivide, ir.OpRemainder:
		return arithmetic
	}
	return atom
}

type printer struct {
	Dialect
	tables     []*ir.Table // those that the present query reads
	byPosition bool        // the outputs go to a list of columns, and need no names
	addresses  bool        // the outputs read the address of a row

	inScript bool // a person reads the statement, and the engine's client sends it

	// Within an ir.Combined.
	outer []*ir.Table       // all that it uses
	local map[string]string // what stands for each of its own tables and variables
}

// Expression prints one expression.
func Expression(d Dialect, e ir.Expr) string { return printer{Dialect: d}.expr(e) }

func (p printer) exprs(list []ir.Expr) []string { return each(list, p.expr) }

func (p printer) expr(e ir.Expr) string {
	switch {
	case e.Op == ir.OpColumn && e.Of != "":
		return e.Of + "." + p.Quote(e.Name)
	case e.Op == ir.OpColumn:
		return p.Quote(e.Name)
	case e.Op == ir.OpRowID:
		return e.Of + "." + cmp.Or(p.Capabilities().RowID, p.Capabilities().RowAddress)
	case e.Op == ir.OpScalar:
		return Block(p.query(*e.Query))
	case e.IsConstant():
		return p.literal(e.Value.Text, e.Type)
	case e.Op == ir.OpLiteral && e.Type.Kind == 0:
		return "NULL"
	case e.Op == ir.OpParse:
		return p.expr(ir.When(ir.Parses(e), ir.Call(ir.OpRead, e.Type, e.Args[0])))
	case e.Op == ir.OpVariable && p.local[variablePrefix+e.Name] != "":
		return p.local[variablePrefix+e.Name]
	case e.Op == ir.OpVariable:
		e.Name = variablePrefix + e.Name
	case e.Op == ir.OpText: // its own type may say what the text holds, such as JSON
		e.Type = ir.Text
	}
	return Call{e, p.exprs(e.Args), p.Dialect}.spell()
}

const plainCast = "CAST($1 AS $T)"

var standard = Templates{
	Ops: map[ir.Op]string{
		ir.OpLiteral:       "CAST(NULL AS $T)", // any other is Dialect.Literal
		ir.OpNot:           "NOT @1",
		ir.OpSame:          "@1 IS NOT DISTINCT FROM @2",
		ir.OpDiffers:       "@1 IS DISTINCT FROM @2",
		ir.OpSeeks:         "@1 = @2",
		ir.OpAmong:         "@1 = ANY (ARRAY$2)", // as IN, it would be joined with a scan of the table
		ir.OpRow:           "($*)",
		ir.OpDivisor:       "NULLIF($1, 0)",
		ir.OpCountDistinct: "COUNT(DISTINCT $1)",
		ir.OpTableName:     "LOWER($1)",
		ir.OpSchema:        "current_schema()",
		ir.OpLowerName:     "LOWER($1)",
		ir.OpList:          "CONCAT_WS($*)",
		ir.OpAsFloat:       "CAST(CAST($1 AS REAL) AS $T)",
		ir.OpRealDay:       "TRUE",
		ir.OpQuickHash:     "@1",
		ir.OpCast:          plainCast, ir.OpText: plainCast, ir.OpRead: plainCast, ir.OpRawBytes: plainCast,
	},
	Fits: map[value.Kind]string{value.Boolean: "(lower($1) IN ('true', 'false', '1', '0'))"},
	// The sum turns -0 into 0.
	AsText: map[value.Kind]string{value.Double: "CAST(@1 + 0 AS $T)"},
	Read:   map[value.Kind]string{value.Double: "(CAST($1 AS $T) + 0)"},
}

// spell gives the dialect's spelling, or else the shared one.
func (c Call) spell() string {
	if sql := c.dialect.Spell(c); sql != "" {
		return sql
	}
	switch op := string(c.Op); c.Op {
	case ir.OpAnd, ir.OpOr:
		return c.joined(" "+op+" ", logical)
	case ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe:
		return c.joined(" "+op+" ", comparison)
	case ir.OpConcat: // a function may pass over a NULL
		return Block(c.joined(" || ", arithmetic))
	case ir.OpIsNull, ir.OpNotNull:
		return c.operand(0, comparison) + " " + op
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply, ir.OpDivide, ir.OpRemainder:
		return c.widened(0) + " " + op + " " + c.widened(1)
	case ir.OpIn:
		return c.operand(0, comparison) + Function(" IN ", c.Texts[1:]...)
	case ir.OpBetween:
		return c.operand(0, comparison) + " BETWEEN " + c.operand(1, comparison) + " AND " + c.operand(2, comparison)
	case ir.OpLike:
		return c.operand(0, comparison) + " LIKE " + c.Atom(1) + " ESCAPE '!'"
	case ir.OpCase:
		return "CASE" + c.branches(c.Texts)
	case ir.OpCaseOf:
		return "CASE " + c.operand(0, comparison) + c.branches(c.Texts[1:])
	case ir.OpCoalesce, ir.OpNullIf, ir.OpLower, ir.OpUpper, ir.OpSubstring, ir.OpReplace, ir.OpAbs, ir.OpFloor,
		ir.OpCeil, ir.OpRound, ir.OpYear, ir.OpMonth, ir.OpDay, ir.OpGreatest, ir.OpSum, ir.OpMin, ir.OpMax,
		ir.OpRowNumber, ir.OpLag, ir.OpLead, ir.OpFirst:
		return Function(op, c.Texts...) + c.over()
	case ir.OpHighest:
		return c.skippingNulls("GREATEST")
	case ir.OpLowest:
		return c.skippingNulls("LEAST")
	case ir.OpCount:
		return Function(op, cmp.Or(List(c.Texts), "*")) + c.over()
	case ir.OpText:
		if c.Args[0].Type.Kind == value.Decimal { // or a decimal(2,2) may print as .50
			return Cast(c.dialect, c.widest(0), c.Type)
		}
	case ir.OpFits:
		if t := c.Args[1].Type; Pattern(t) != "" {
			return c.dialect.Fits(c, t)
		} else if t.Kind == value.Text {
			length := Call{ir.Call(ir.OpLength, ir.BigInt, c.Args[0]), c.Texts[:1], c.dialect}
			return fmt.Sprintf("(%s <= %d)", length.spell(), t.Length)
		}
	}
	if sql := standard.Spell(c); sql != "" {
		return sql
	}
	panic(c.dialect.Name() + ": no spelling for " + string(c.Op)) // the tests of package dialects rule this out
}

func (c Call) joined(operator string, around int) string {
	operands := make([]string, len(c.Args))
	for i := range operands {
		operands[i] = c.operand(i, around)
	}
	return strings.Join(operands, operator)
}

// widened gives an operand of decimal arithmetic every digit, since an engine
// may otherwise compute, and overflow, in the width of the operands.
func (c Call) widened(i int) string {
	arg := &c.Args[i]
	if c.Type.Kind != value.Decimal || arg.Op == ir.OpLiteral || arg.Type.Precision == value.MaxPrecision {
		return c.Atom(i)
	}
	return c.widest(i)
}

func (c Call) widest(i int) string {
	return Cast(c.dialect, c.Texts[i], value.DecimalType(value.MaxPrecision, c.Args[i].Type.Scale))
}

// branches ends a CASE.
func (c Call) branches(texts []string) string {
	var sql strings.Builder
	for ; len(texts) > 1; texts = texts[2:] {
		sql.WriteString(" WHEN " + texts[0] + " THEN " + texts[1])
	}
	if otherwise := c.Args[len(c.Args)-1]; otherwise.Op != ir.OpLiteral || otherwise.Value.Valid {
		sql.WriteString(" ELSE " + texts[0])
	}
	return sql.String() + " END"
}

func (c Call) over() string {
	switch {
	case c.Over == nil:
		return ""
	case isRunning(c.Op) && c.dialect.Capabilities().BareOffsets:
		return " OVER (" + c.Over.Name + " " + rowsSoFar + ")"
	}
	return " OVER " + c.Over.Name
}
