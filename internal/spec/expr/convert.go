package expr

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's literals, for use without a TiDB server

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

var binaryOperators = map[opcode.Op]node{
	opcode.LogicAnd: {text: "AND", level: andLevel, check: logic, op: ir.OpAnd},
	opcode.LogicOr:  {text: "OR", level: orLevel, check: logic, op: ir.OpOr},
	opcode.EQ:       {text: "=", level: compareLevel, check: comparison, op: ir.OpEq},
	opcode.NE:       {text: "<>", level: compareLevel, check: comparison, op: ir.OpNe},
	opcode.LT:       {text: "<", level: compareLevel, check: comparison, op: ir.OpLt},
	opcode.LE:       {text: "<=", level: compareLevel, check: comparison, op: ir.OpLe},
	opcode.GT:       {text: ">", level: compareLevel, check: comparison, op: ir.OpGt},
	opcode.GE:       {text: ">=", level: compareLevel, check: comparison, op: ir.OpGe},
	opcode.NullEQ:   {text: "<=>", level: compareLevel, check: comparison, op: ir.OpSame},
	opcode.Plus:     {text: "+", level: sumLevel, check: arithmetic, op: ir.OpAdd},
	opcode.Minus:    {text: "-", level: sumLevel, check: arithmetic, op: ir.OpSubtract},
	opcode.Mul:      {text: "*", level: productLevel, check: arithmetic, op: ir.OpMultiply},
	opcode.Div:      {text: "/", level: productLevel, check: arithmetic, op: ir.OpDivide},
	opcode.IntDiv:   {text: "DIV", level: productLevel, check: arithmetic, op: ir.OpQuotient},
	opcode.Mod:      {text: "%", level: productLevel, check: arithmetic, op: ir.OpRemainder},
}

// convert keeps the allowed part of the parser's tree, and refuses the rest.
// Each node learns here how it is printed and typed.
func convert(parsed ast.ExprNode) *node {
	switch e := parsed.(type) {
	case *ast.ParenthesesExpr:
		return convert(e.Expr)
	case *ast.ColumnNameExpr:
		if e.Name.Schema.O != "" {
			panic(qualified(offsetOf(e)))
		}
		return build(e, node{form: columnForm, text: e.Name.Name.O, of: e.Name.Table.O})
	case *driver.ValueExpr:
		return build(e, literal(e))
	case *ast.BinaryOperationExpr:
		return convertBinary(e)
	case *ast.UnaryOperationExpr:
		return convertUnary(e)
	case *ast.IsNullExpr:
		return build(e, isTest(not(e.Not)+"NULL"), e.Expr)
	case *ast.IsTruthExpr:
		return build(e, isTest(not(e.Not)+truth(e.True)), e.Expr)
	case *ast.BetweenExpr:
		n := predicate(e.Not, "BETWEEN %s AND %s", between)
		n.repeatsFirst = true
		return build(e, n, e.Expr, e.Left, e.Right)
	case *ast.PatternInExpr:
		if e.Sel != nil {
			panic(unsupported(offsetOf(e), "a subquery"))
		}
		n := predicate(e.Not, "IN ("+slots(len(e.List), ", ")+")", comparison)
		n.op = ir.OpIn
		return build(e, n, append([]ast.ExprNode{e.Expr}, e.List...)...)
	case *ast.PatternLikeOrIlikeExpr:
		return convertLike(e)
	case *ast.CaseExpr:
		return convertCase(e)
	case *ast.FuncCallExpr:
		return convertCall(e)
	case *ast.FuncCastExpr:
		return convertCast(e)
	}
	panic(unsupported(offsetOf(parsed), describe(parsed)))
}

func qualified(offset int) *Error {
	return errorAt(offset, codeUnsupported,
		`write the column alone, or in double quotes if the dot is part of its name: "a.b"`,
		"a column cannot be qualified by a table")
}

func describe(parsed ast.ExprNode) string {
	switch e := parsed.(type) {
	case *ast.SubqueryExpr, *ast.ExistsSubqueryExpr, *ast.CompareSubqueryExpr:
		return "a subquery"
	case *ast.AggregateFuncExpr:
		return strings.ToUpper(e.F) + " inside an expression"
	case *ast.WindowFuncExpr:
		return "a window function"
	case *ast.RowExpr:
		return "a list of values"
	case *ast.VariableExpr, *driver.ParamMarkerExpr:
		return "a variable"
	case *ast.PatternRegexpExpr:
		return "REGEXP"
	case *ast.SetCollationExpr:
		return "COLLATE"
	}
	return "this construct"
}

func build(at ast.ExprNode, n node, args ...ast.ExprNode) *node {
	n.offset = offsetOf(at)
	for _, arg := range args {
		n.args = append(n.args, convert(arg))
	}
	return &n
}

func truth(n int64) string { return strings.ToUpper(strconv.FormatBool(n != 0)) }

func not(negated bool) string {
	if negated {
		return "NOT "
	}
	return ""
}

// predicate takes the layout of what follows the tested value and any NOT.
func predicate(negated bool, layout string, check checker) node {
	return node{level: compareLevel, layout: "%s " + not(negated) + layout, check: check, negated: negated}
}

func isTest(what string) node {
	return node{text: what, level: compareLevel, layout: "%s IS " + what, check: is}
}

func literal(e *driver.ValueExpr) node {
	switch text := fmt.Sprint(e.GetValue()); e.Kind() {
	case driver.KindNull:
		return node{form: nullForm, text: "NULL", check: constant(ir.Null(value.Type{}))}
	case driver.KindString:
		layout := verbatim(quote(text, "'"))
		return node{form: stringForm, text: text, layout: layout, check: constant(ir.Lit(text, plainText))}
	case driver.KindInt64, driver.KindUint64, driver.KindMysqlDecimal:
		if e.Type.GetFlag()&mysql.IsBooleanFlag != 0 {
			word := truth(e.GetInt64())
			return node{text: word, check: constant(ir.Lit(strings.ToLower(word), boolean))}
		}
		return node{form: exactForm, text: text, check: constant(exactLiteral(text))}
	case driver.KindFloat64:
		check := func(n *node, _ []ir.Expr) ir.Expr { return readAs(n, n.text, double) }
		return node{text: strconv.FormatFloat(e.GetFloat64(), 'e', -1, 64), check: check}
	}
	panic(unsupported(offsetOf(e), "a hexadecimal or bit literal"))
}

func convertBinary(e *ast.BinaryOperationExpr) *node {
	operator, known := binaryOperators[e.Op]
	if !known {
		var spelling strings.Builder
		e.Op.Format(&spelling)
		panic(unsupported(offsetOf(e), "the operator "+strings.TrimSpace(spelling.String())))
	}
	n := build(e, operator, e.L, e.R)
	terms := func(arg *node) []*node { // a AND (b AND c) becomes one node
		if n.level >= andLevel && arg.level == n.level {
			return arg.args
		}
		return []*node{arg}
	}
	n.args = append(terms(n.args[0]), terms(n.args[1])...)
	n.layout = slots(len(n.args), " "+n.text+" ")
	return n
}

func convertUnary(e *ast.UnaryOperationExpr) *node {
	switch e.Op {
	case opcode.Not:
		return build(e, node{level: notLevel, layout: "NOT %s", check: logic, op: ir.OpNot}, e.V)
	case opcode.Minus:
		return build(e, node{level: negateLevel, layout: "-%s", check: negate}, e.V)
	case opcode.Plus:
		return convert(e.V)
	}
	panic(unsupported(offsetOf(e), "the operator ~"))
}

func convertLike(e *ast.PatternLikeOrIlikeExpr) *node {
	if !e.IsLike {
		panic(errorAt(offsetOf(e), codeUnsupported, "write LOWER(x) LIKE 'pattern'", "ILIKE is not supported"))
	}
	n := predicate(e.Not, "LIKE %s", like)
	if e.EscapeExplicit && e.Escape != 0 {
		n.text = string(rune(e.Escape))
		n.layout += " ESCAPE " + verbatim(quote(n.text, "'"))
	}
	return build(e, n, e.Expr, e.Pattern)
}

// convertCase makes a node whose args are any value after CASE, each WHEN and its THEN, and the ELSE.
func convertCase(e *ast.CaseExpr) *node {
	n := build(e, node{layout: "CASE", check: checkCase})
	if e.Value != nil {
		n = build(e, node{layout: "CASE %s", check: checkCaseOfValue, repeatsFirst: true}, e.Value)
	}
	for _, branch := range e.WhenClauses {
		n.args = append(n.args, convert(branch.Expr), convert(branch.Result))
	}
	otherwise := convert(cmp.Or[ast.ExprNode](e.ElseClause, ast.NewValueExpr(nil, "", "")))
	ending := " ELSE %s END"
	if otherwise.form == nullForm {
		ending = "%.0s END" // ELSE NULL is not printed
	}
	n.args = append(n.args, otherwise)
	n.layout += strings.Repeat(" WHEN %s THEN %s", len(e.WhenClauses)) + ending
	return n
}

var typedLiterals = map[string]node{
	ast.DateLiteral:      {layout: "DATE %s", check: typedString(value.Date.Type())},
	ast.TimeLiteral:      {layout: "TIME %s", check: typedString(value.Time.Type())},
	ast.TimestampLiteral: {layout: "TIMESTAMP %s", check: typedString(value.Timestamp.Type(), ir.Instant)},
}

func convertCall(e *ast.FuncCallExpr) *node {
	if typed, ok := typedLiterals[e.FnName.L]; ok && len(e.Args) == 1 {
		if n := build(e, typed, e.Args...); n.args[0].form == stringForm {
			return n
		}
	}
	name := strings.ToUpper(e.FnName.O)
	name = cmp.Or(functionSynonyms[name], name)
	f, known := functions[name]
	if !known || e.Schema.O != "" {
		err := unsupported(offsetOf(e), "the function "+string(diag.Quote(e.FnName.O)))
		if meant := diag.Suggest(name, functionNames); meant != "" && !known {
			err.Hint = "did you mean " + meant + "? " + err.Hint
		}
		panic(err)
	}
	if len(e.Args) < f.fewest || len(e.Args) > f.most {
		panic(errorAt(offsetOf(e), codeType, "write "+name+"("+f.usage+")", "wrong number of arguments for %s", name))
	}
	layout := name + "(" + slots(len(e.Args), ", ") + ")"
	return build(e, node{form: callForm, text: name, layout: layout, check: f.check}, e.Args...)
}

func convertCast(e *ast.FuncCastExpr) *node {
	to, name := e.Tp, ""
	switch kind := to.GetType(); {
	case e.FunctionType == ast.CastBinaryOperator || e.ExplicitCharSet || to.IsArray():
	case kind == mysql.TypeVarString && to.GetFlen() < 0 && !mysql.HasBinaryFlag(to.GetFlag()):
		name = "CHAR"
	case kind == mysql.TypeLonglong && !mysql.HasUnsignedFlag(to.GetFlag()):
		name = "SIGNED"
	case kind == mysql.TypeNewDecimal && to.GetFlen() > 0:
		name = fmt.Sprintf("DECIMAL(%d,%d)", to.GetFlen(), max(0, to.GetDecimal()))
	case kind == mysql.TypeDouble:
		name = "DOUBLE"
	case kind == mysql.TypeDate:
		name = "DATE"
	case kind == mysql.TypeDatetime && (to.GetDecimal() <= 0 || to.GetDecimal() == 6):
		name = "DATETIME"
	}
	if name == "" {
		panic(errorAt(offsetOf(e), codeUnsupported, castHint, "a cast to this type is not supported"))
	}
	return build(e, node{form: castForm, text: name, layout: "CAST(%s AS " + name + ")"}, e.Expr)
}

const castHint = "CAST goes to CHAR, SIGNED, DECIMAL(p,s), DOUBLE, DATE or DATETIME"
