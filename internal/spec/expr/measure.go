package expr

import (
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
)

const supportedMeasures = "a measure is one of count(*), count(x), count(distinct x), " +
	"sum(x), avg(x), min(x) and max(x), where x is an expression"

var measureFunctions = map[string]flow.Function{
	"count": flow.Count, "count distinct": flow.CountDistinct,
	"sum": flow.Sum, "avg": flow.Avg, "min": flow.Min, "max": flow.Max,
}

// ParseMeasure reads a call of an aggregate function. The Syntax is its argument, and nil for count(*).
func ParseMeasure(text string) (function flow.Function, of *Syntax, err *Error) {
	defer catch(&err)
	parsed := parseSQL(text, supportedMeasures)
	for inner, ok := parsed.(*ast.ParenthesesExpr); ok; inner, ok = parsed.(*ast.ParenthesesExpr) {
		parsed = inner.Expr
	}
	call, ok := parsed.(*ast.AggregateFuncExpr)
	if ok && len(call.Args) == 1 {
		name := strings.ToLower(call.F)
		if call.Distinct {
			name += " distinct"
		}
		function = measureFunctions[name]
	}
	if function == "" {
		panic(errorAt(0, codeMeasure, supportedMeasures, "unsupported measure"))
	}
	of = newSyntax(call.Args[0])
	if function == flow.Count && of.root.form == exactForm { // the parser reads count(*) as count(1)
		return function, nil, nil
	}
	return function, of, nil
}

func checkMeasured(n *node, function flow.Function, e ir.Expr) {
	switch adds := function == flow.Sum || function == flow.Avg; {
	case adds && e.Type == boolean:
		panic(mismatch(n, "write IF(condition, 1, 0)", "%s needs a number, found a condition", function))
	case adds:
		numberArgument(n, string(function), e)
	case function == flow.Min || function == flow.Max:
		needOrder(n, e.Type, "they can only be counted")
	}
}
