package expr

import (
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

const supportedMeasures = "a measure is one of count(*), count(x), count(distinct x), sum(x), avg(x), min(x) and max(x), where x is an expression"

var measureFunctions = map[string]flow.Function{
	"count": flow.Count, "count distinct": flow.CountDistinct, "sum": flow.Sum, "avg": flow.Avg, "min": flow.Min, "max": flow.Max,
}

// ParseMeasure reads a call of an aggregate function. The Syntax is its argument, and nil for count(*).
func ParseMeasure(text string) (flow.Function, *Syntax, *Error) {
	parsed, err := parseSQL(text)
	if err != nil {
		if strings.HasSuffix(err.Hint, supported()) {
			err.Hint = strings.TrimSuffix(err.Hint, supported()) + supportedMeasures
		}
		return "", nil, err
	}
	for inner, ok := parsed.(*ast.ParenthesesExpr); ok; inner, ok = parsed.(*ast.ParenthesesExpr) {
		parsed = inner.Expr
	}
	var function flow.Function
	call, ok := parsed.(*ast.AggregateFuncExpr)
	if ok && len(call.Args) == 1 {
		name := strings.ToLower(call.F)
		if call.Distinct {
			name += " distinct"
		}
		function = measureFunctions[name]
	}
	if function == "" {
		return "", nil, errorAt(0, codeMeasure, supportedMeasures, "unsupported measure")
	}
	of, err := newSyntax(call.Args[0])
	if err == nil && function == flow.Count && of.root.form == exactForm { // the parser reads count(*) as count(1)
		of = nil
	}
	return function, of, err
}

// CheckMeasure is Check for the argument of an aggregate function.
func (s *Syntax) CheckMeasure(function flow.Function, columns []value.Column) (flow.Expression, *Error) {
	e, err := s.Check(columns)
	switch t := e.Expr.Type; {
	case err != nil:
	case (function == flow.Sum || function == flow.Avg) && t == boolean:
		_, err = mismatch(s.root, "write IF(condition, 1, 0)", "%s needs a number, found a condition", function)
	case function == flow.Sum || function == flow.Avg:
		_, err = numberArgument(s.root, string(function), e.Expr)
	case (function == flow.Min || function == flow.Max) && !ordered(t):
		_, err = mismatch(s.root, "they can only be counted", "%s values have no order", t)
	}
	return e, err
}
