package emit

import (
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
	case ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe, ir.OpSame, ir.OpSeeks, ir.OpIsNull, ir.OpNotNull, ir.OpIn, ir.OpBetween, ir.OpLike:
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
}

// operand prints e, in parentheses unless it binds more tightly than its surroundings.
func (p printer) operand(e ir.Expr, around int) string { return enclose(p.expr(e), e, around) }

func enclose(text string, e ir.Expr, around int) string {
	if binding(e) > around {
		return text
	}
	return Block(text)
}

func (p printer) exprs(list []ir.Expr) []string {
	texts := make([]string, len(list))
	for i := range list {
		texts[i] = p.expr(list[i])
	}
	return texts
}

func (p printer) expr(e ir.Expr) string {
	if p.Respells(e) {
		return p.call(e)
	}
	switch e.Op {
	case ir.OpColumn:
		if e.Of != "" {
			return e.Of + "." + p.Quote(e.Name)
		}
		return p.Quote(e.Name)
	case ir.OpRowID:
		return e.Of + "." + p.Capabilities().RowID
	case ir.OpScalar:
		return Block(p.query(*e.Query))
	case ir.OpLiteral:
		if !e.Value.Valid {
			return p.Null(e.Type)
		}
		return p.literal(e.Value.Text, e.Type)
	case ir.OpVariable:
		return p.Variable(variablePrefix+e.Name, e.Type)
	case ir.OpAnd, ir.OpOr:
		return p.chain(e)
	case ir.OpNot:
		return "NOT " + p.operand(e.Args[0], arithmetic)
	case ir.OpIsNull, ir.OpNotNull:
		return p.operand(e.Args[0], comparison) + " " + string(e.Op)
	case ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe:
		return p.operand(e.Args[0], comparison) + " " + string(e.Op) + " " + p.operand(e.Args[1], comparison)
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply, ir.OpDivide, ir.OpRemainder:
		return p.operand(widened(e, 0), arithmetic) + " " + string(e.Op) + " " + p.operand(widened(e, 1), arithmetic)
	case ir.OpIn:
		return p.operand(e.Args[0], comparison) + Function(" IN ", p.exprs(e.Args[1:])...)
	case ir.OpRow:
		return Block(List(p.exprs(e.Args)))
	case ir.OpBetween:
		return p.operand(e.Args[0], comparison) + " BETWEEN " + p.operand(e.Args[1], comparison) + " AND " + p.operand(e.Args[2], comparison)
	case ir.OpCaseOf:
		return "CASE " + p.operand(e.Args[0], comparison) + strings.TrimPrefix(p.cases(e.Args[1:]), "CASE")
	case ir.OpLike:
		return p.operand(e.Args[0], comparison) + " LIKE " + p.operand(e.Args[1], arithmetic) + " ESCAPE '!'"
	case ir.OpCase:
		return p.cases(e.Args)
	case ir.OpParse:
		return p.expr(ir.When(ir.Parses(e), ir.Call(ir.OpRead, e.Type, e.Args[0])))
	case ir.OpCountDistinct:
		return "COUNT(DISTINCT " + p.expr(e.Args[0]) + ")"
	case ir.OpTableName, ir.OpLowerName:
		return Function("LOWER", p.exprs(e.Args)...)
	case ir.OpList:
		return Function("CONCAT_WS", p.exprs(e.Args)...)
	case ir.OpCoalesce, ir.OpNullIf, ir.OpLower, ir.OpSubstring, ir.OpReplace, ir.OpAbs, ir.OpFloor, ir.OpCeil, ir.OpRound,
		ir.OpYear, ir.OpMonth, ir.OpDay, ir.OpGreatest, ir.OpCount, ir.OpSum, ir.OpMin, ir.OpMax,
		ir.OpRowNumber, ir.OpLag, ir.OpLead, ir.OpFirst:
		return p.function(e)
	}
	return p.call(e)
}

func (p printer) call(e ir.Expr) string {
	operands := make([]Operand, len(e.Args))
	for i, arg := range e.Args {
		text := p.expr(arg)
		operands[i] = Operand{Text: text, Atom: enclose(text, arg, arithmetic)}
	}
	return p.Call(e, operands)
}

// widened gives an operand of decimal arithmetic every digit, since an engine
// may otherwise compute, and overflow, in the width of the operands.
func widened(e ir.Expr, i int) ir.Expr {
	arg := e.Args[i]
	if e.Type.Kind != value.Decimal || arg.Op == ir.OpLiteral || arg.Type.Precision == value.MaxPrecision {
		return arg
	}
	return ir.Call(ir.OpCast, value.DecimalType(value.MaxPrecision, arg.Type.Scale), arg)
}

func (p printer) function(e ir.Expr) string {
	text := Function(string(e.Op), p.exprs(e.Args)...)
	if e.Op == ir.OpCount && len(e.Args) == 0 {
		text = "COUNT(*)"
	}
	if e.Over != nil {
		text += p.over(e)
	}
	return text
}

func (p printer) chain(e ir.Expr) string {
	terms := make([]string, len(e.Args))
	for i, term := range e.Args {
		terms[i] = p.operand(term, logical)
	}
	return strings.Join(terms, " "+string(e.Op)+" ")
}

func (p printer) cases(args []ir.Expr) string {
	var arms []string
	for ; len(args) > 1; args = args[2:] {
		arms = append(arms, "WHEN "+p.expr(args[0])+" THEN "+p.expr(args[1]))
	}
	if otherwise := args[0]; otherwise.Op != ir.OpLiteral || otherwise.Value.Valid {
		arms = append(arms, "ELSE "+p.expr(otherwise))
	}
	return "CASE " + strings.Join(arms, " ") + " END"
}

// Expression prints one expression.
func Expression(d Dialect, e ir.Expr) string { return printer{Dialect: d}.expr(e) }
