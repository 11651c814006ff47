package expr

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

var (
	boolean   = value.Boolean.Type()
	bigint    = value.BigInt.Type()
	double    = value.Double.Type()
	plainText = value.Text.Type()
)

// scope is what an expression can read and do.
type scope struct {
	columns []value.Column
	Use
}

func (s scope) column(n *node) ir.Expr {
	columns, of := s.columns, ""
	for alias, joined := range s.Joins {
		if strings.EqualFold(alias, n.of) {
			columns, of = joined, alias
		}
	}
	column, found := value.FindColumn(columns, n.text)
	if !found {
		panic(errorAt(n.offset, codeColumn, "add it to columns", "unknown column %s", diag.Quote(n.text)))
	}
	return ir.Col(column.Name, column.Type).In(of)
}

// check types a node. A bare NULL keeps the zero Type until its parent gives it one.
func (s scope) check(n *node) ir.Expr {
	args := make([]ir.Expr, len(n.args))
	for i, arg := range n.args {
		args[i] = s.check(arg)
	}
	switch {
	case n.form == columnForm:
		column := s.column(n)
		for _, d := range s.Earlier {
			if d.Name == column.Name {
				return d.Expr
			}
		}
		return column
	case n.form == castForm:
		return s.explicitCast(n, args[0])
	case n.negated:
		return ir.Call(ir.OpNot, boolean, n.check(n, args))
	}
	return n.check(n, args)
}

func mismatch(n *node, hint, format string, args ...any) *Error {
	return errorAt(n.offset, codeType, hint, format, args...)
}

func logic(n *node, args []ir.Expr) ir.Expr {
	for i := range args {
		args[i] = condition(n.args[i], args[i])
	}
	return ir.Call(n.op, boolean, args...)
}

func condition(n *node, e ir.Expr) ir.Expr {
	e = typed(e, boolean)
	if e.Type != boolean {
		panic(mismatch(n, "compare it with something, as in op = 'D' or deleted <> 0",
			"expected a condition, found %s", describeValue(e)))
	}
	return e
}

func describeValue(e ir.Expr) string {
	if e.Op == ir.OpColumn {
		return "the " + e.Type.String() + " column " + string(diag.Quote(e.Name))
	}
	return "a value of type " + e.Type.String()
}

func comparison(n *node, args []ir.Expr) ir.Expr { return compare(n, n.op, args...) }

func compare(n *node, op ir.Op, args ...ir.Expr) ir.Expr {
	if op != ir.OpSame && slices.ContainsFunc(args, isNull) {
		panic(mismatch(n, "write IS NULL or IS NOT NULL", "a comparison with NULL is never true"))
	}
	args, common := unify(n, "compare", args)
	if slices.Contains([]ir.Op{ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe, ir.OpBetween}, op) {
		needOrder(n, common, "only = and <> apply")
	}
	return ir.Call(op, boolean, args...)
}

func needOrder(n *node, t value.Type, hint string) {
	if t.Kind == value.JSON || t.Kind == value.Blob {
		panic(mismatch(n, hint, "%s values have no order", t))
	}
}

func is(n *node, args []ir.Expr) ir.Expr {
	ofNull, ofTruth := ir.OpIsNull, ir.OpSame
	word, negated := strings.CutPrefix(n.text, "NOT ")
	if negated {
		ofNull, ofTruth = ir.OpNotNull, ir.OpDiffers
	}
	if word == "NULL" {
		return ir.Call(ofNull, boolean, typed(args[0], boolean))
	}
	return ir.Call(ofTruth, boolean, condition(n.args[0], args[0]), ir.Lit(strings.ToLower(word), boolean))
}

// isShort reports whether e may be repeated, which lets each comparison with it have a type of its own.
// Repeating a long one would double the SQL at each level of nesting.
func isShort(e ir.Expr) bool {
	const mostParts = 8
	parts := 0
	e.Walk(func(ir.Expr) { parts++ })
	return parts <= mostParts
}

func between(n *node, args []ir.Expr) ir.Expr {
	if !isShort(args[0]) {
		return compare(n, ir.OpBetween, args...)
	}
	return ir.Call(ir.OpAnd, boolean, compare(n, ir.OpGe, args[0], args[1]), compare(n, ir.OpLe, args[0], args[2]))
}

// like rewrites the pattern to use the one escape character that package ir allows.
// The node's text is the one that the pattern has, if any.
func like(n *node, args []ir.Expr) ir.Expr {
	subject, pattern := textArgument(n, "LIKE", args[0]), n.args[1]
	if pattern.form != stringForm {
		panic(mismatch(pattern, "write it in single quotes, as in name LIKE 'A%'",
			"the pattern of LIKE must be a string"))
	}
	if n.text == "" && (strings.Contains(pattern.text, `\%`) || strings.Contains(pattern.text, `\_`)) {
		panic(mismatch(pattern, `add ESCAPE '\' if it does, or ESCAPE with another character if it does not`,
			"engines disagree on whether a backslash escapes in a pattern"))
	}
	var rewritten strings.Builder
	escaped := false
	for _, r := range pattern.text {
		if !escaped && string(r) == n.text {
			escaped = true
			continue
		}
		if r == '!' || escaped && (r == '%' || r == '_') {
			rewritten.WriteByte('!')
		}
		rewritten.WriteRune(r)
		escaped = false
	}
	if escaped {
		panic(mismatch(pattern, "write the character twice to match it", "the pattern ends with its escape character"))
	}
	return ir.Call(ir.OpLike, boolean, subject, ir.Lit(rewritten.String(), plainText))
}

// checkCase types a CASE. args are a condition and its result for each WHEN, and then the ELSE.
func checkCase(n *node, args []ir.Expr) ir.Expr {
	for i := 0; i+1 < len(args); i += 2 {
		args[i] = condition(n.args[i], args[i])
	}
	common := unifyBranches(n, args)
	return ir.Call(ir.OpCase, common, args...)
}

// unifyBranches gives the results among a CASE's args one type, in place.
func unifyBranches(n *node, args []ir.Expr) value.Type {
	var results []ir.Expr
	for i := 1; i < len(args); i += 2 {
		results = append(results, args[i])
	}
	results, common := unifyResults(n, append(results, args[len(args)-1]))
	for i, result := range results {
		args[min(2*i+1, len(args)-1)] = result
	}
	return common
}

func checkCaseOfValue(n *node, args []ir.Expr) ir.Expr {
	if isShort(args[0]) {
		for i := 1; i+1 < len(args); i += 2 {
			args[i] = compare(n.args[i], ir.OpEq, args[0], args[i])
		}
		return checkCase(n, args[1:])
	}
	compared := []ir.Expr{args[0]}
	for i := 1; i+1 < len(args); i += 2 {
		compared = append(compared, args[i])
	}
	for i, arg := range compare(n, ir.OpIn, compared...).Args {
		args[max(0, 2*i-1)] = arg
	}
	common := unifyBranches(n, args[1:])
	return ir.Call(ir.OpCaseOf, common, args...)
}
