package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

func isNull(e ir.Expr) bool   { return e.Op == ir.OpLiteral && !e.Value.Valid }
func isString(e ir.Expr) bool { return e.IsConstant() && e.Type.Kind == value.Text }

// typed gives a bare NULL the type t.
func typed(e ir.Expr, t value.Type) ir.Expr {
	if e.Type.Kind == 0 {
		return ir.Null(t)
	}
	return e
}

func constant(e ir.Expr) checker {
	return func(*node, []ir.Expr) ir.Expr { return e }
}

// typedString is for a literal such as DATE '2025-03-04'.
func typedString(types ...value.Type) checker {
	return func(n *node, _ []ir.Expr) ir.Expr { return readAs(n, n.args[0].text, types...) }
}

// exactLiteral gives a number the narrowest type that holds it.
func exactLiteral(number string) ir.Expr {
	if _, err := strconv.ParseInt(number, 10, 32); err == nil {
		return ir.Lit(number, value.Int.Type())
	}
	if _, err := strconv.ParseInt(number, 10, 64); err == nil {
		return ir.Lit(number, bigint)
	}
	whole, fraction, _ := strings.Cut(number, ".")
	return ir.Lit(number, value.DecimalType(len(strings.TrimLeft(whole, "-0"))+len(fraction), len(fraction)))
}

var literalExamples = map[value.Kind]string{
	value.Boolean:     "TRUE or FALSE",
	value.Date:        "'2025-03-04'",
	value.Time:        "'05:06:07'",
	value.Timestamp:   "'2025-03-04 05:06:07'",
	value.TimestampTZ: "'2025-03-04 05:06:07Z'",
	value.UUID:        "'123e4567-e89b-12d3-a456-426614174000'",
	value.JSON:        `'{"a": 1}'`,
}

// readAs makes a literal of the first of the types that can hold the text.
func readAs(n *node, text string, types ...value.Type) ir.Expr {
	for _, t := range types {
		if v, err := value.Parse(text, t); err == nil && v.Valid {
			return ir.Lit(v.Text, t)
		}
	}
	hint := "write a number that the type can hold"
	if example, ok := literalExamples[types[0].Kind]; ok {
		hint = "write it like " + example
	}
	panic(errorAt(n.offset, codeLiteral, hint, "%s is not a value of type %s", diag.Quote(text), types[0]))
}

// cast converts e to a type that ir.OpCast allows for it. A literal that fits is just respelled.
func cast(e ir.Expr, to value.Type) ir.Expr {
	if e.Type == to {
		return e
	}
	if isNull(e) {
		return ir.Null(to)
	}
	if e.IsConstant() {
		if v, err := value.Parse(e.Value.Text, to); err == nil {
			return ir.Lit(v.Text, to)
		}
	}
	return ir.Call(ir.OpCast, to, e)
}

// wholeDigits is the most digits that an exact number has before the point.
func wholeDigits(e ir.Expr) int {
	if e.IsConstant() {
		whole, _, _ := strings.Cut(e.Value.Text, ".")
		return len(strings.TrimLeft(whole, "-0"))
	}
	return e.Type.WholeDigits()
}

// unify casts values to one kind, except that integers and decimals may stay mixed.
// It returns a type that holds them all, which may be a decimal wider than any engine has.
func unify(n *node, verb string, args []ir.Expr) ([]ir.Expr, value.Type) {
	args = slices.Clone(args)
	lead := slices.IndexFunc(args, func(e ir.Expr) bool { return e.Type.Kind != 0 && !isString(e) })
	if lead < 0 {
		lead = slices.IndexFunc(args, isString)
	}
	if lead < 0 {
		panic(mismatch(n, "use a column or a value", "nothing here but NULL, which has no type"))
	}
	common, whole := args[lead].Type, 0
	for i, arg := range args {
		arg = readString(n, arg, args[lead].Type)
		args[i] = arg
		if arg.Type.Kind == 0 {
			continue
		}
		var ok bool
		common, ok = wider(common, arg.Type)
		if !ok {
			panic(mismatch(n, mixHint(args[lead].Type, arg.Type),
				"cannot %s %s with %s", verb, describeValue(args[lead]), describeValue(arg)))
		}
		whole = max(whole, wholeDigits(arg))
	}
	if common.Kind == value.Decimal {
		common.Precision = max(1, whole+common.Scale)
	}
	for i, arg := range args {
		if arg.Type.Kind == 0 || arg.Type.Kind != common.Kind && !flow.IsExact(common) {
			args[i] = cast(arg, capped(common))
		}
	}
	return args, common
}

func capped(t value.Type) value.Type {
	t.Precision = min(t.Precision, value.MaxPrecision)
	return t
}

// readString reads a string literal as the type that it is used with, as in born > '2000-01-01'.
func readString(n *node, e ir.Expr, beside value.Type) ir.Expr {
	if _, writtenAsString := literalExamples[beside.Kind]; !writtenAsString || !isString(e) {
		return e
	}
	if beside.IsMoment() {
		return readAs(n, e.Value.Text, beside, value.Date.Type(), value.Timestamp.Type(), value.TimestampTZ.Type())
	}
	return readAs(n, e.Value.Text, beside)
}

// wider returns the kind and scale that hold both types.
func wider(a, b value.Type) (value.Type, bool) {
	switch {
	case a == b:
		return a, true
	case a.IsNumber() && b.IsNumber(), a.IsMoment() && b.IsMoment(), a.Kind == b.Kind:
		// Within each of these families the kinds are declared from narrow to wide.
		t := max(a.Kind, b.Kind).Type()
		if t.Kind == value.Decimal {
			t.Scale = max(a.Scale, b.Scale)
		}
		return t, true
	}
	return a, false
}

func mixHint(a, b value.Type) string {
	switch {
	case a.Kind == value.Text && b.IsNumber():
		return "text never mixes with a number: put the number in single quotes, or give the column another type"
	case a.IsNumber() && b.Kind == value.Text:
		return "text never mixes with a number: write the number without quotes, or give the column another type"
	case a.Kind == value.Boolean:
		return "write TRUE or FALSE"
	}
	return "use values of one type"
}

// unifyResults is unify for the possible results of CASE or COALESCE, whose type must fit the engines.
func unifyResults(n *node, args []ir.Expr) ([]ir.Expr, value.Type) {
	args, common := unify(n, "mix", args)
	if common.Precision > value.MaxPrecision {
		panic(mismatch(n, "ROUND the one with more digits after the point",
			"no decimal of %d digits holds all of these values", value.MaxPrecision))
	}
	return args, common
}

func (s scope) explicitCast(n *node, arg ir.Expr) ir.Expr {
	to, err := value.ParseType(strings.Replace(n.text, "SIGNED", "bigint", 1))
	from := arg.Type
	isRounded := from.Kind == value.Decimal && from.Scale == 0 && from.Precision <= 18 // as by ROUND and FLOOR
	switch {
	case err != nil:
		panic(mismatch(n, castHint, "%v", err))
	case from.Kind == 0:
		return ir.Null(to)
	case to.Kind == value.Text && from.Kind == value.Text:
		return arg
	case to.Kind == value.Text && from.Kind != value.Double && from.Kind != value.Blob:
		return ir.Call(ir.OpText, plainText, arg)
	case to.Kind != value.Text && isString(arg), arg.IsConstant() && flow.IsExact(from) && flow.IsExact(to):
		return readAs(n, arg.Value.Text, to)
	case from.Kind == value.Text && s.Derivation:
		return ir.Call(ir.OpParse, to, arg)
	case from.Kind == value.Text:
		panic(mismatch(n,
			"cast it under derive, where a value that does not fit is a bad row, and use that column here",
			"cannot cast %s to %s outside derive", describeValue(arg), to))
	case isRounded && to == bigint, from.WidensTo(to), flow.IsExact(from) && to == double,
		from.IsMoment() && to.IsMoment():
		return cast(arg, to)
	}
	panic(mismatch(n, "a cast may not round or cut: give the column the type that you need, or use ROUND or FLOOR",
		"cannot cast %s to %s alike on every engine", describeValue(arg), to))
}
