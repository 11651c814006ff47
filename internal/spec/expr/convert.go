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
)

var binaryOperators = map[opcode.Op]node{
	opcode.LogicAnd: {form: logicForm, text: "AND"},
	opcode.LogicOr:  {form: logicForm, text: "OR"},
	opcode.EQ:       {form: compareForm, text: "="},
	opcode.NE:       {form: compareForm, text: "<>"},
	opcode.LT:       {form: compareForm, text: "<"},
	opcode.LE:       {form: compareForm, text: "<="},
	opcode.GT:       {form: compareForm, text: ">"},
	opcode.GE:       {form: compareForm, text: ">="},
	opcode.NullEQ:   {form: compareForm, text: "<=>"},
	opcode.Plus:     {form: arithmeticForm, text: "+"},
	opcode.Minus:    {form: arithmeticForm, text: "-"},
	opcode.Mul:      {form: arithmeticForm, text: "*"},
	opcode.Div:      {form: arithmeticForm, text: "/"},
	opcode.IntDiv:   {form: arithmeticForm, text: "DIV"},
	opcode.Mod:      {form: arithmeticForm, text: "%"},
}

// convert keeps the allowed part of the parser's tree, and refuses the rest.
func convert(parsed ast.ExprNode) *node {
	switch e := parsed.(type) {
	case *ast.ParenthesesExpr:
		return convert(e.Expr)
	case *ast.ColumnNameExpr:
		if e.Name.Table.O != "" {
			panic(errorAt(offsetOf(e), codeUnsupported,
				`write the column alone, or in double quotes if the dot is part of its name: "a.b"`,
				"a column cannot be qualified by a table"))
		}
		return build(e, node{form: columnForm, text: e.Name.Name.O})
	case *driver.ValueExpr:
		return convertLiteral(e)
	case *ast.BinaryOperationExpr:
		return convertBinary(e)
	case *ast.UnaryOperationExpr:
		return convertUnary(e)
	case *ast.IsNullExpr:
		return build(e, node{form: isForm, text: "NULL", negated: e.Not}, e.Expr)
	case *ast.IsTruthExpr:
		return build(e, node{form: isForm, text: truth(e.True), negated: e.Not}, e.Expr)
	case *ast.BetweenExpr:
		return build(e, node{form: betweenForm, negated: e.Not}, e.Expr, e.Left, e.Right)
	case *ast.PatternInExpr:
		if e.Sel != nil {
			panic(unsupported(offsetOf(e), "a subquery"))
		}
		return build(e, node{form: inForm, negated: e.Not}, append([]ast.ExprNode{e.Expr}, e.List...)...)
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

func convertLiteral(e *driver.ValueExpr) *node {
	switch e.Kind() {
	case driver.KindNull:
		return build(e, node{form: nullForm})
	case driver.KindString:
		return build(e, node{form: stringForm, text: e.GetString()})
	case driver.KindInt64:
		if e.Type.GetFlag()&mysql.IsBooleanFlag != 0 {
			return build(e, node{form: booleanForm, text: truth(e.GetInt64())})
		}
		return build(e, node{form: exactForm, text: strconv.FormatInt(e.GetInt64(), 10)})
	case driver.KindUint64:
		return build(e, node{form: exactForm, text: strconv.FormatUint(e.GetUint64(), 10)})
	case driver.KindMysqlDecimal:
		return build(e, node{form: exactForm, text: e.GetMysqlDecimal().String()})
	case driver.KindFloat64:
		return build(e, node{form: doubleForm, text: strconv.FormatFloat(e.GetFloat64(), 'e', -1, 64)})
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
	if n.form != logicForm {
		return n
	}
	// Flatten a AND (b AND c) into one node.
	terms := func(arg *node) []*node {
		if arg.form == logicForm && arg.text == n.text {
			return arg.args
		}
		return []*node{arg}
	}
	n.args = append(terms(n.args[0]), terms(n.args[1])...)
	return n
}

func convertUnary(e *ast.UnaryOperationExpr) *node {
	switch e.Op {
	case opcode.Not:
		return build(e, node{form: notForm, text: "NOT"}, e.V)
	case opcode.Minus:
		return build(e, node{form: negateForm}, e.V)
	case opcode.Plus:
		return convert(e.V)
	}
	panic(unsupported(offsetOf(e), "the operator ~"))
}

func convertLike(e *ast.PatternLikeOrIlikeExpr) *node {
	if !e.IsLike {
		panic(errorAt(offsetOf(e), codeUnsupported, "write LOWER(x) LIKE 'pattern'", "ILIKE is not supported"))
	}
	like := node{form: likeForm, negated: e.Not}
	if e.EscapeExplicit && e.Escape != 0 {
		like.text = string(rune(e.Escape))
	}
	return build(e, like, e.Expr, e.Pattern)
}

func convertCase(e *ast.CaseExpr) *node {
	shape, args := caseForm, []ast.ExprNode{}
	if e.Value != nil {
		shape, args = switchForm, append(args, e.Value)
	}
	for _, branch := range e.WhenClauses {
		args = append(args, branch.Expr, branch.Result)
	}
	otherwise := e.ElseClause
	if otherwise == nil {
		otherwise = ast.NewValueExpr(nil, "", "")
	}
	return build(e, node{form: shape}, append(args, otherwise)...)
}

var typedLiterals = map[string]string{
	ast.DateLiteral: "DATE", ast.TimeLiteral: "TIME", ast.TimestampLiteral: "TIMESTAMP",
}

func convertCall(e *ast.FuncCallExpr) *node {
	if keyword, ok := typedLiterals[e.FnName.L]; ok && len(e.Args) == 1 {
		if n := build(e, node{form: typedForm, text: keyword}, e.Args...); n.args[0].form == stringForm {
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
	return build(e, node{form: callForm, text: name}, e.Args...)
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
	return build(e, node{form: castForm, text: name}, e.Expr)
}

const castHint = "CAST goes to CHAR, SIGNED, DECIMAL(p,s), DOUBLE, DATE or DATETIME"
