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

// check types a node. A bare NULL keeps the zero Type until its parent gives it one.
func (s scope) check(n *node) (ir.Expr, *Error) {
	args := make([]ir.Expr, len(n.args))
	for i, arg := range n.args {
		var err *Error
		args[i], err = s.check(arg)
		if err != nil {
			return ir.Expr{}, err
		}
	}
	switch n.form {
	case columnForm:
		column, found := s.find(n.text)
		if !found {
			return ir.Expr{}, errorAt(n.offset, codeColumn, "add it to columns", "unknown column %s", diag.Quote(n.text))
		}
		for _, d := range s.earlier {
			if d.Name == column.Name {
				return d.Expr, nil
			}
		}
		return ir.Col(column.Name, column.Type), nil
	case notForm, logicForm:
		return logic(n, args)
	case compareForm:
		return compare(n, comparisons[n.text], args...)
	case isForm:
		return is(n, args[0])
	case inForm:
		return negatedIf(n)(compare(n, ir.OpIn, args...))
	case betweenForm:
		return negatedIf(n)(between(n, args))
	case likeForm:
		return negatedIf(n)(like(n, args))
	case negateForm:
		return negate(n, args[0])
	case arithmeticForm:
		return arithmetic(n, args)
	case caseForm:
		return checkCase(n, args)
	case switchForm:
		return checkCaseOfValue(n, args)
	case callForm:
		return functions[n.text].check(n, args)
	case castForm:
		return s.explicitCast(n, args[0])
	default:
		return literal(n)
	}
}

func mismatch(n *node, hint, format string, args ...any) (ir.Expr, *Error) {
	return ir.Expr{}, errorAt(n.offset, codeType, hint, format, args...)
}

func negatedIf(n *node) func(ir.Expr, *Error) (ir.Expr, *Error) {
	return func(e ir.Expr, err *Error) (ir.Expr, *Error) {
		if err == nil && n.negated {
			e = ir.Call(ir.OpNot, boolean, e)
		}
		return e, err
	}
}

func condition(n *node, e ir.Expr) (ir.Expr, *Error) {
	e = typed(e, boolean)
	if e.Type != boolean {
		return mismatch(n, "compare it with something, as in op = 'D' or deleted <> 0", "expected a condition, found %s", describeValue(e))
	}
	return e, nil
}

func describeValue(e ir.Expr) string {
	if e.Op == ir.OpColumn {
		return "the " + e.Type.String() + " column " + string(diag.Quote(e.Name))
	}
	return "a value of type " + e.Type.String()
}

func logic(n *node, args []ir.Expr) (e ir.Expr, err *Error) {
	for i := range args {
		args[i], err = condition(n.args[i], args[i])
		if err != nil {
			return e, err
		}
	}
	op := map[string]ir.Op{"AND": ir.OpAnd, "OR": ir.OpOr, "": ir.OpNot}[n.text]
	return ir.Call(op, boolean, args...), nil
}

var comparisons = map[string]ir.Op{
	"=": ir.OpEq, "<>": ir.OpNe, "<": ir.OpLt, "<=": ir.OpLe, ">": ir.OpGt, ">=": ir.OpGe, "<=>": ir.OpSame,
}

func compare(n *node, op ir.Op, args ...ir.Expr) (ir.Expr, *Error) {
	if op != ir.OpSame && slices.ContainsFunc(args, isNull) {
		return mismatch(n, "write IS NULL or IS NOT NULL", "a comparison with NULL is never true")
	}
	args, common, err := unify(n, "compare", args)
	if err != nil {
		return ir.Expr{}, err
	}
	if ordering := op == ir.OpLt || op == ir.OpLe || op == ir.OpGt || op == ir.OpGe || op == ir.OpBetween; ordering && !ordered(common) {
		return mismatch(n, "only = and <> apply", "%s values have no order", common)
	}
	return ir.Call(op, boolean, args...), nil
}

func ordered(t value.Type) bool { return t.Kind != value.JSON && t.Kind != value.Blob }

func is(n *node, arg ir.Expr) (ir.Expr, *Error) {
	if n.text == "NULL" {
		op := ir.OpIsNull
		if n.negated {
			op = ir.OpNotNull
		}
		return ir.Call(op, boolean, typed(arg, boolean)), nil
	}
	op := ir.OpSame
	if n.negated {
		op = ir.OpDiffers
	}
	arg, err := condition(n.args[0], arg)
	return ir.Call(op, boolean, arg, ir.Lit(strings.ToLower(n.text), boolean)), err
}

// isShort reports whether e may be repeated, which lets each comparison with it have a type of its own.
// Repeating a long one would double the SQL at each level of nesting.
func isShort(e ir.Expr) bool {
	const mostParts = 8
	parts := 0
	e.Walk(func(ir.Expr) { parts++ })
	return parts <= mostParts
}

func between(n *node, args []ir.Expr) (ir.Expr, *Error) {
	if !isShort(args[0]) {
		return compare(n, ir.OpBetween, args...)
	}
	low, err := compare(n, ir.OpGe, args[0], args[1])
	if err != nil {
		return low, err
	}
	high, err := compare(n, ir.OpLe, args[0], args[2])
	return ir.Call(ir.OpAnd, boolean, low, high), err
}

// like rewrites the pattern to use the one escape character that package ir allows.
func like(n *node, args []ir.Expr) (ir.Expr, *Error) {
	subject, err := textArgument(n, "LIKE", args[0])
	if err != nil {
		return subject, err
	}
	pattern := n.args[1]
	if pattern.form != stringForm {
		return mismatch(pattern, "write it in single quotes, as in name LIKE 'A%'", "the pattern of LIKE must be a string")
	}
	if n.text == "" && (strings.Contains(pattern.text, `\%`) || strings.Contains(pattern.text, `\_`)) {
		return mismatch(pattern, `add ESCAPE '\' if it does, or ESCAPE with another character if it does not`,
			"engines disagree on whether a backslash escapes in a pattern")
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
		return mismatch(pattern, "write the character twice to match it", "the pattern ends with its escape character")
	}
	return ir.Call(ir.OpLike, boolean, subject, ir.Lit(rewritten.String(), plainText)), nil
}

// checkCase types a CASE. args are a condition and its result for each WHEN, and then the ELSE.
func checkCase(n *node, args []ir.Expr) (e ir.Expr, err *Error) {
	for i := 0; i+1 < len(args); i += 2 {
		args[i], err = condition(n.args[i], args[i])
		if err != nil {
			return e, err
		}
	}
	common, err := unifyBranches(n, args)
	return ir.Call(ir.OpCase, common, args...), err
}

// unifyBranches gives the results among a CASE's args one type, in place.
func unifyBranches(n *node, args []ir.Expr) (value.Type, *Error) {
	var results []ir.Expr
	for i := 1; i < len(args); i += 2 {
		results = append(results, args[i])
	}
	results, common, err := unifyResults(n, append(results, args[len(args)-1]))
	for i, result := range results {
		args[min(2*i+1, len(args)-1)] = result
	}
	return common, err
}

func checkCaseOfValue(n *node, args []ir.Expr) (e ir.Expr, err *Error) {
	if !isShort(args[0]) {
		return checkCaseOfLongValue(n, args)
	}
	for i := 1; i+1 < len(args); i += 2 {
		args[i], err = compare(n.args[i], ir.OpEq, args[0], args[i])
		if err != nil {
			return e, err
		}
	}
	return checkCase(n, args[1:])
}

func checkCaseOfLongValue(n *node, args []ir.Expr) (ir.Expr, *Error) {
	compared := []ir.Expr{args[0]}
	for i := 1; i+1 < len(args); i += 2 {
		compared = append(compared, args[i])
	}
	in, err := compare(n, ir.OpIn, compared...)
	if err != nil {
		return in, err
	}
	for i, arg := range in.Args {
		args[max(0, 2*i-1)] = arg
	}
	common, err := unifyBranches(n, args[1:])
	return ir.Call(ir.OpCaseOf, common, args...), err
}
