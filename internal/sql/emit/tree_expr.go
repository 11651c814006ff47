package emit

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

var infixes = map[ir.Op]string{
	ir.OpAnd: "and", ir.OpOr: "or", ir.OpSame: "is", ir.OpDiffers: "differs from", ir.OpLike: "like",
	ir.OpEq: "=", ir.OpNe: "<>", ir.OpLt: "<", ir.OpLe: "<=", ir.OpGt: ">", ir.OpGe: ">=",
	ir.OpAdd: "+", ir.OpSubtract: "-", ir.OpMultiply: "*", ir.OpDivide: "/", ir.OpQuotient: "div", ir.OpRemainder: "%",
}

var plainName = regexp.MustCompile(`^\w+$`)

func readableName(text string) string {
	if plainName.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// spell writes an expression in no engine's SQL.
func spell(e ir.Expr) string {
	if infix, ok := infixes[e.Op]; ok {
		return strings.Join(each(e.Args, func(arg ir.Expr) string {
			if isLogic(e) && !isLogic(arg) && arg.Op != ir.OpCase {
				return spell(arg)
			}
			return operand(arg)
		}), " "+infix+" ")
	}
	switch e.Op {
	case ir.OpScalar:
		rows := e.Query.Input.(ir.Project)
		from := PlanName(ir.Scanned(rows)[0]) + where(rows.Input.(ir.Filter).Where)
		first := "the first row of " + from + " by " + describeOrder(e.Query.Order)
		return Block(spell(rows.Outputs[0].Expr) + " of " + first)
	case ir.OpColumn, ir.OpRowID:
		return strings.TrimPrefix(e.Of+".", ".") + readableName(e.Name)
	case ir.OpVariable:
		return "$" + e.Name
	case ir.OpLiteral:
		return literal(e)
	case ir.OpNot:
		return "not " + operand(e.Args[0])
	case ir.OpIsNull, ir.OpNotNull:
		return operand(e.Args[0]) + " " + strings.ToLower(string(e.Op))
	case ir.OpIn:
		return operand(e.Args[0]) + " in (" + spellAll(e.Args[1:]) + ")"
	case ir.OpCase:
		text, args := "", e.Args
		for ; len(args) > 1; args = args[2:] {
			text += "if " + spell(args[0]) + " then " + operand(args[1]) + " else "
		}
		return strings.TrimSuffix(text+spell(args[0]), " else null")
	case ir.OpCast, ir.OpRead, ir.OpParse:
		return e.Type.String() + "(" + spell(e.Args[0]) + ")"
	case ir.OpFits:
		return "fits(" + spell(e.Args[0]) + ", " + e.Args[1].Type.String() + ")"
	}
	return strings.ToLower(string(e.Op)) + "(" + spellAll(e.Args) + ")"
}

func isLogic(e ir.Expr) bool { return e.Op == ir.OpAnd || e.Op == ir.OpOr }

func operand(e ir.Expr) string {
	hasWords := slices.Contains([]ir.Op{ir.OpCase, ir.OpNot, ir.OpIsNull, ir.OpNotNull, ir.OpIn}, e.Op)
	if _, infix := infixes[e.Op]; infix || hasWords {
		return "(" + spell(e) + ")"
	}
	return spell(e)
}

func spellAll(list []ir.Expr) string { return List(each(list, spell)) }

func literal(e ir.Expr) string {
	switch {
	case !e.Value.Valid:
		return "null"
	case e.Type.IsNumber() || e.Type.Kind == value.Boolean:
		return e.Value.Text
	}
	quoted := strconv.Quote(e.Value.Text)
	return "'" + strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`) + "'"
}
