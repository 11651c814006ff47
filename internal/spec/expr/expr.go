package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// The codes of errors.
const (
	codeSyntax      = "expression-syntax"
	codeUnsupported = "unsupported-expression"
	codeType        = "type-mismatch"
	codeLiteral     = "bad-literal"
	codeLimit       = "limit"
	codeMeasure     = "unsupported-measure"
	codeColumn      = "unknown-column"
)

// Error is a mistake at a byte offset of an expression's text. Only the spec knows which line and column that is.
type Error struct {
	Offset              int
	Code, Message, Hint string
}

func (e *Error) Error() string { return e.Message }

func errorAt(offset int, code, hint, format string, args ...any) *Error {
	return &Error{Offset: offset, Code: code, Message: fmt.Sprintf(format, args...), Hint: hint}
}

// catch turns a panic with an *Error into a result. The first mistake ends the work on an expression, however deep
// in its tree it is found, so the package's inner functions panic with it, as those of go/parser do.
func catch(err **Error) {
	switch cause := recover().(type) {
	case nil:
	case *Error:
		*err = cause
	default:
		panic(cause)
	}
}

// Syntax is a parsed expression whose names are not yet resolved.
type Syntax struct{ root *node }

// Mention is a place where an expression names a column.
type Mention struct {
	Name   string
	Offset int
	Of     string // the join before its dot
}

// Mentions lists the columns that the expression names, from left to right.
func (s *Syntax) Mentions() (mentions []Mention) {
	s.root.walk(func(n *node) {
		if n.form == columnForm {
			mentions = append(mentions, Mention{n.text, n.offset, n.of})
		}
	})
	return mentions
}

// Name derives a column's name from the expression's functions and columns, such as lower_city.
func (s *Syntax) Name() string {
	var words []string
	s.root.walk(func(n *node) {
		word := strings.ToLower(n.text)
		if (n.form == columnForm || n.form == callForm) && !slices.Contains(words, word) {
			words = append(words, word)
		}
	})
	return strings.Join(words, "_")
}

// Use is the place of an expression in a spec, which says what it must be and may do. The zero Use is any value.
type Use struct {
	Condition bool          // it must be true or false
	Measure   flow.Function // it is the argument of this function
	// Derivation is set for an entry of derive, which alone may cast text: a value that does not fit is a bad row.
	Derivation bool
	// Earlier are the entries above it. Their expressions stand in place of their names, so that the result reads
	// only input columns.
	Earlier []flow.Derivation
	// Joins has the columns that follow each name and a dot.
	Joins map[string][]value.Column
}

// Check types the expression against the columns.
func (s *Syntax) Check(columns []value.Column, use Use) (_ flow.Expression, err *Error) {
	defer catch(&err)
	in := scope{columns, use}
	e := in.check(s.root)
	switch {
	case use.Condition:
		e = condition(s.root, e)
	case e.Type.Kind == 0:
		panic(errorAt(0, codeType, "use a column", "a bare NULL has no type"))
	case use.Measure != "":
		checkMeasured(s.root, use.Measure, e)
	case use.Derivation && writtenSize(e, maxSize) > maxSize:
		panic(errorAt(0, codeLimit, "work the value out before it reaches the flow",
			"with the entries of derive that it reads, the expression has more than %d parts", maxSize))
	}
	return flow.Expression{Text: in.print(s.root), Expr: e}, nil
}

// Column is the expression that reads one column.
func Column(c value.Column) flow.Expression {
	return flow.Expression{Text: quote(c.Name, `"`), Expr: ir.Col(c.Name, c.Type)}
}

// writtenSize counts the parts of e as SQL may spell them. It stops once they pass limit.
func writtenSize(e ir.Expr, limit int) int {
	size, copies := 1, 1
	switch e.Op {
	case ir.OpParse:
		copies = 12
	case ir.OpHighest, ir.OpLowest:
		copies = len(e.Args)
	}
	for _, arg := range e.Args {
		if size > limit {
			break
		}
		size += copies * writtenSize(arg, limit-size)
	}
	return size
}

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
