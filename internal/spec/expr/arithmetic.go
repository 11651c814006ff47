package expr

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

func numberArgument(n *node, user string, e ir.Expr) ir.Expr {
	e = typed(e, bigint)
	if !e.Type.IsNumber() {
		hint := "give the column a number type"
		if e.Type.Kind == value.Text && user == "+" {
			hint = "write CONCAT(a, b) to join text"
		}
		panic(mismatch(n, hint, "%s needs a number, found %s", user, describeValue(e)))
	}
	return e
}

func isZero(e ir.Expr) bool { return e.IsConstant() && strings.Trim(e.Value.Text, "0.") == "" }

func arithmetic(n *node, args []ir.Expr) ir.Expr {
	a, b := numberArgument(n.args[0], n.text, args[0]), numberArgument(n.args[1], n.text, args[1])
	op, integers := n.op, a.Type.IsInteger() && b.Type.IsInteger()
	switch {
	case op == ir.OpDivide:
		return finite(divide(n, op, double, withoutFiniteCheck(a), b))
	case op == ir.OpQuotient || op == ir.OpRemainder:
		if !integers {
			panic(mismatch(n, "use / and FLOOR for other numbers",
				"%s needs integers, found %s and %s", n.text, a.Type, b.Type))
		}
		return divide(n, op, bigint, a, b)
	case integers:
		return ir.Call(op, bigint, cast(a, bigint), cast(b, bigint))
	case a.Type == double || b.Type == double:
		a, b = withoutFiniteCheck(a), withoutFiniteCheck(b)
		return finite(ir.Call(op, double, cast(a, double), cast(b, double)))
	}
	whole, scale := max(wholeDigits(a), wholeDigits(b))+1, max(a.Type.Scale, b.Type.Scale)
	if op == ir.OpMultiply {
		whole, scale = wholeDigits(a)+wholeDigits(b), a.Type.Scale+b.Type.Scale
	}
	if scale > value.MaxScale {
		panic(mismatch(n, "ROUND a factor first",
			"the product has %d digits after the point, and the most is %d", scale, value.MaxScale))
	}
	return ir.Call(op, decimal(whole, scale), a, b)
}

func finite(e ir.Expr) ir.Expr { return ir.Call(ir.OpFinite, double, e) }

// withoutFiniteCheck drops e's own overflow check. If e overflows, so does the operation that uses it, and that one is
// checked.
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
func divide(n *node, op ir.Op, t value.Type, a, b ir.Expr) ir.Expr {
	if isZero(b) {
		panic(mismatch(n.args[1], "divide by another number", "division by zero"))
	}
	divisor := cast(b, t)
	if !b.IsConstant() {
		divisor = ir.Call(ir.OpDivisor, t, divisor)
	}
	return ir.Call(op, t, cast(a, t), divisor)
}

func negate(n *node, args []ir.Expr) ir.Expr {
	arg := numberArgument(n, "-", args[0])
	if isZero(arg) {
		return arg
	}
	if !arg.IsConstant() {
		if arg.Type.IsInteger() { // MariaDB 10.11 does not see 0 - x overflow
			return ir.Call(ir.OpMultiply, bigint, cast(arg, bigint), ir.Int(-1))
		}
		return ir.Call(ir.OpSubtract, arg.Type, cast(exactLiteral("0"), arg.Type), arg)
	}
	opposite, negative := strings.CutPrefix(arg.Value.Text, "-")
	if !negative {
		opposite = "-" + opposite
	}
	if arg.Type == double {
		return ir.Lit(opposite, double)
	}
	return exactLiteral(opposite)
}
