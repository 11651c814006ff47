package expr

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

var operators = map[string]ir.Op{
	"+": ir.OpAdd, "-": ir.OpSubtract, "*": ir.OpMultiply, "/": ir.OpDivide, "DIV": ir.OpQuotient, "%": ir.OpRemainder,
}

func numberArgument(n *node, user string, e ir.Expr) (ir.Expr, *Error) {
	e = typed(e, bigint)
	if !e.Type.IsNumber() {
		hint := "give the column a number type"
		if e.Type.Kind == value.Text && user == "+" {
			hint = "write CONCAT(a, b) to join text"
		}
		return mismatch(n, hint, "%s needs a number, found %s", user, describeValue(e))
	}
	return e, nil
}

func isZero(e ir.Expr) bool { return e.IsConstant() && strings.Trim(e.Value.Text, "0.") == "" }

func arithmetic(n *node, args []ir.Expr) (e ir.Expr, err *Error) {
	for i := range args {
		args[i], err = numberArgument(n.args[i], n.text, args[i])
		if err != nil {
			return e, err
		}
	}
	op, a, b := operators[n.text], args[0], args[1]
	integers := a.Type.IsInteger() && b.Type.IsInteger()
	switch {
	case op == ir.OpDivide:
		quotient, err := divide(n, op, double, withoutFiniteCheck(a), b)
		return finite(quotient), err
	case op == ir.OpQuotient || op == ir.OpRemainder:
		if !integers {
			return mismatch(n, "use / and FLOOR for other numbers", "%s needs integers, found %s and %s", n.text, a.Type, b.Type)
		}
		return divide(n, op, bigint, a, b)
	case integers:
		return ir.Call(op, bigint, cast(a, bigint), cast(b, bigint)), nil
	case a.Type == double || b.Type == double:
		return finite(ir.Call(op, double, cast(withoutFiniteCheck(a), double), cast(withoutFiniteCheck(b), double))), nil
	}
	whole, scale := max(wholeDigits(a), wholeDigits(b))+1, max(a.Type.Scale, b.Type.Scale)
	if op == ir.OpMultiply {
		whole, scale = wholeDigits(a)+wholeDigits(b), a.Type.Scale+b.Type.Scale
	}
	if scale > value.MaxScale {
		return mismatch(n, "ROUND a factor first", "the product has %d digits after the point, and the most is %d", scale, value.MaxScale)
	}
	return ir.Call(op, decimal(whole, scale), a, b), nil
}

func finite(e ir.Expr) ir.Expr { return ir.Call(ir.OpFinite, double, e) }

// withoutFiniteCheck drops e's own overflow check. If e overflows, so does the operation that uses it, and that one is checked.
func withoutFiniteCheck(e ir.Expr) ir.Expr {
	if e.Op == ir.OpFinite {
		return e.Args[0]
	}
	return e
}

func decimal(whole, scale int) value.Type {
	return capped(value.DecimalType(max(1, whole+scale), scale))
}

// divide makes division by zero NULL, where engines would give NULL, infinity or an error.
func divide(n *node, op ir.Op, t value.Type, a, b ir.Expr) (ir.Expr, *Error) {
	if isZero(b) {
		return mismatch(n.args[1], "divide by another number", "division by zero")
	}
	divisor := cast(b, t)
	if !b.IsConstant() {
		divisor = ir.Call(ir.OpDivisor, t, divisor)
	}
	return ir.Call(op, t, cast(a, t), divisor), nil
}

func negate(n *node, arg ir.Expr) (ir.Expr, *Error) {
	arg, err := numberArgument(n, "-", arg)
	if err != nil || isZero(arg) {
		return arg, err
	}
	if !arg.IsConstant() {
		if arg.Type.IsInteger() { // MariaDB 10.11 does not see 0 - x overflow
			return ir.Call(ir.OpMultiply, bigint, cast(arg, bigint), ir.Int(-1)), nil
		}
		return ir.Call(ir.OpSubtract, arg.Type, cast(exactLiteral("0"), arg.Type), arg), nil
	}
	opposite, negative := strings.CutPrefix(arg.Value.Text, "-")
	if !negative {
		opposite = "-" + opposite
	}
	if arg.Type == double {
		return ir.Lit(opposite, double), nil
	}
	return exactLiteral(opposite), nil
}

func atLeastBigint(e ir.Expr) ir.Expr {
	if e.Type.IsInteger() {
		return cast(e, bigint)
	}
	return e
}
