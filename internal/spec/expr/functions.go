package expr

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

type checker func(n *node, args []ir.Expr) (ir.Expr, *Error)

type function struct {
	fewest, most int // arguments
	usage        string
	check        checker
}

var functions = map[string]function{
	"ABS":        {1, 1, "number", absolute},
	"CEIL":       {1, 1, "number", toWhole(ir.OpCeil)},
	"COALESCE":   {2, maxSize, "a, b, ...", coalesce},
	"CONCAT":     {2, maxSize, "text, text, ...", ofTexts(ir.OpConcat, plainText)},
	"CONCAT_WS":  {2, maxSize, "'separator', text, ...", joined},
	"DATE":       {1, 1, "timestamp", dateOf},
	"DATE_TRUNC": {2, 2, "'unit', date", dateTrunc},
	"DAY":        {1, 1, "date", datePart(ir.OpDay)},
	"FLOOR":      {1, 1, "number", toWhole(ir.OpFloor)},
	"GREATEST":   {2, maxSize, "a, b, ...", extreme(ir.OpHighest)},
	"IF":         {3, 3, "condition, then, otherwise", checkCase},
	"IFNULL":     {2, 2, "a, b", coalesce},
	"LEAST":      {2, maxSize, "a, b, ...", extreme(ir.OpLowest)},
	"LEFT":       {2, 2, "text, length", left},
	"LENGTH":     {1, 1, "text", ofTexts(ir.OpLength, bigint)},
	"LOWER":      {1, 1, "text", changeCase(ir.OpLower)},
	"MONTH":      {1, 1, "date", datePart(ir.OpMonth)},
	"NULLIF":     {2, 2, "a, b", nullIf},
	"REPLACE":    {3, 3, "text, 'old', new", replace},
	"RIGHT":      {2, 2, "text, length", right},
	"ROUND":      {1, 2, "decimal[, digits]", round},
	"SHA256":     {1, 1, "text", ofTexts(ir.OpSHA256, plainText)},
	"SPLIT_PART": {3, 3, "text, 'separator', part", splitPart},
	"SUBSTRING":  {2, 3, "text, position[, length]", substring},
	"TRIM":       {1, 1, "text", ofTexts(ir.OpTrim, plainText)},
	"UPPER":      {1, 1, "text", changeCase(ir.OpUpper)},
	"YEAR":       {1, 1, "date", datePart(ir.OpYear)},
}

var functionSynonyms = map[string]string{
	"CEILING": "CEIL", "CHAR_LENGTH": "LENGTH", "CHARACTER_LENGTH": "LENGTH", "DAYOFMONTH": "DAY",
	"LCASE": "LOWER", "SUBSTR": "SUBSTRING", "UCASE": "UPPER",
}

func functionNames() []string { return slices.Sorted(maps.Keys(functions)) }

func textArgument(n *node, user string, e ir.Expr) (ir.Expr, *Error) {
	e = typed(e, plainText)
	if e.Type.Kind != value.Text {
		return mismatch(n, "write CAST(x AS CHAR) to make it text", "%s needs text, found %s", user, describeValue(e))
	}
	return e, nil
}

func ofTexts(op ir.Op, result value.Type) checker {
	return func(n *node, args []ir.Expr) (e ir.Expr, err *Error) {
		for i := range args {
			args[i], err = textArgument(n.args[i], n.text, args[i])
			if err != nil {
				return e, err
			}
		}
		return ir.Call(op, result, args...), nil
	}
}

// changeCase refuses a literal that engines would change differently. A column's values are checked as they come.
func changeCase(op ir.Op) checker {
	return func(n *node, args []ir.Expr) (ir.Expr, *Error) {
		e, err := ofTexts(op, plainText)(n, args)
		for _, r := range ir.RecasedIn(e) {
			if !r.Text.IsConstant() {
				continue
			}
			if letter := regexp.MustCompile(r.Disputed()).FindString(r.Text.Value.Text); letter != "" {
				return mismatch(n, "write the text in the case that you want, outside "+string(r.By), "engines disagree on %s of %s", r.By, diag.Quote(letter))
			}
		}
		return e, err
	}
}

// countArgument reads an argument that must be an integer literal.
func countArgument(n *node, what string, lowest, highest int) (int, *Error) {
	count, err := strconv.Atoi(n.text)
	if n.form != exactForm || err != nil || count < lowest || count > highest {
		return 0, errorAt(n.offset, codeType, "engines disagree on other values", "%s must be a number from %d to %d, written out", what, lowest, highest)
	}
	return count, nil
}

func substring(n *node, args []ir.Expr) (e ir.Expr, err *Error) {
	args[0], err = textArgument(n.args[0], n.text, args[0])
	if err == nil {
		_, err = countArgument(n.args[1], "the position", 1, math.MaxInt32)
	}
	if err == nil && len(args) == 3 {
		_, err = countArgument(n.args[2], "the length", 0, math.MaxInt32)
	}
	return ir.Call(ir.OpSubstring, plainText, args...), err
}

func coalesce(n *node, args []ir.Expr) (ir.Expr, *Error) {
	args, common, err := unifyResults(n, args)
	return ir.Call(ir.OpCoalesce, common, args...), err
}

func extreme(op ir.Op) checker {
	return func(n *node, args []ir.Expr) (ir.Expr, *Error) {
		args, common, err := unifyResults(n, args)
		if err == nil && !ordered(common) {
			return mismatch(n, "use COALESCE or CASE", "%s values have no order", common)
		}
		return ir.Call(op, common, args...), err
	}
}

func nullIf(n *node, args []ir.Expr) (ir.Expr, *Error) {
	args, _, err := unify(n, "compare", args)
	if err != nil {
		return ir.Expr{}, err
	}
	return ir.Call(ir.OpNullIf, args[0].Type, args...), nil
}

func absolute(n *node, args []ir.Expr) (ir.Expr, *Error) {
	arg, err := numberArgument(n.args[0], n.text, args[0])
	arg = atLeastBigint(arg)
	return ir.Call(ir.OpAbs, arg.Type, arg), err
}

func toWhole(op ir.Op) checker {
	return func(n *node, args []ir.Expr) (ir.Expr, *Error) {
		arg, err := numberArgument(n.args[0], n.text, args[0])
		switch {
		case arg.Type == double:
			return ir.Call(op, double, arg), nil
		case arg.Type.Scale > 0:
			return ir.Call(op, decimal(wholeDigits(arg)+1, 0), arg), nil
		}
		return arg, err
	}
}

func round(n *node, args []ir.Expr) (ir.Expr, *Error) {
	arg, err := numberArgument(n.args[0], n.text, args[0])
	scale := 0
	if err == nil && len(args) == 2 {
		scale, err = countArgument(n.args[1], "the count of digits", 0, value.MaxScale)
	}
	switch {
	case err != nil:
		return arg, err
	case arg.Type == double:
		return mismatch(n, "use FLOOR or CEIL, or a decimal column; / always gives a double", "engines round a double differently")
	case scale >= arg.Type.Scale:
		return arg, nil
	}
	return ir.Call(ir.OpRound, decimal(wholeDigits(arg)+1, scale), arg, exactLiteral(strconv.Itoa(scale))), nil
}

func dateArgument(n *node, e ir.Expr) (ir.Expr, *Error) {
	e, err := readString(n, typed(e, value.Date.Type()), value.Date.Type())
	if err == nil && !e.Type.IsMoment() {
		return mismatch(n.args[len(n.args)-1], "give the column one of those types", "%s needs a date or a timestamp, found %s", n.text, describeValue(e))
	}
	return e, err
}

func dateOf(n *node, args []ir.Expr) (ir.Expr, *Error) {
	arg, err := dateArgument(n, args[0])
	return cast(arg, value.Date.Type()), err
}

func datePart(op ir.Op) checker {
	return func(n *node, args []ir.Expr) (ir.Expr, *Error) {
		arg, err := dateArgument(n, args[0])
		return ir.Call(op, bigint, arg), err
	}
}

var dateUnits = []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second"}

func dateTrunc(n *node, args []ir.Expr) (ir.Expr, *Error) {
	unit := slices.Index(dateUnits, strings.ToLower(n.args[0].text))
	if n.args[0].form != stringForm || unit < 0 {
		return mismatch(n.args[0], "write one of '"+strings.Join(dateUnits, "', '")+"'", "DATE_TRUNC needs a unit first")
	}
	arg, err := dateArgument(n, args[1])
	if arg.Type.Kind == value.Date && unit >= slices.Index(dateUnits, "day") {
		return arg, err
	}
	return ir.Call(ir.OpDateTrunc, arg.Type, ir.Str(dateUnits[unit]), arg), err
}
