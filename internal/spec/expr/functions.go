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

var functionNames = slices.Sorted(maps.Keys(functions))

func textArgument(n *node, user string, e ir.Expr) ir.Expr {
	e = typed(e, plainText)
	if e.Type.Kind != value.Text {
		panic(mismatch(n, "write CAST(x AS CHAR) to make it text", "%s needs text, found %s", user, describeValue(e)))
	}
	return e
}

func ofTexts(op ir.Op, result value.Type) checker {
	return func(n *node, args []ir.Expr) ir.Expr {
		for i := range args {
			args[i] = textArgument(n.args[i], n.text, args[i])
		}
		return ir.Call(op, result, args...)
	}
}

// changeCase refuses a literal that engines would change differently. A column's values are checked as they come.
func changeCase(op ir.Op) checker {
	return func(n *node, args []ir.Expr) ir.Expr {
		e := ofTexts(op, plainText)(n, args)
		for _, r := range ir.RecasedIn(e) {
			if !r.Text.IsConstant() {
				continue
			}
			if letter := regexp.MustCompile(r.Disputed()).FindString(r.Text.Value.Text); letter != "" {
				panic(mismatch(n, "write the text in the case that you want, outside "+string(r.By),
					"engines disagree on %s of %s", r.By, diag.Quote(letter)))
			}
		}
		return e
	}
}

// countArgument reads an argument that must be an integer literal.
func countArgument(n *node, what string, lowest, highest int) int {
	count, err := strconv.Atoi(n.text)
	if n.form != exactForm || err != nil || count < lowest || count > highest {
		panic(mismatch(n, "engines disagree on other values",
			"%s must be a number from %d to %d, written out", what, lowest, highest))
	}
	return count
}

// stringArgument requires an argument to be a string in quotes.
func stringArgument(n *node, what string, mayBeEmpty bool) {
	switch {
	case n.form != stringForm:
		panic(mismatch(n, "write it in single quotes", "%s must be a string, written out", what))
	case n.text == "" && !mayBeEmpty:
		panic(mismatch(n, "engines disagree on what an empty one matches", "%s cannot be empty", what))
	}
}

func substring(n *node, args []ir.Expr) ir.Expr {
	args[0] = textArgument(n.args[0], n.text, args[0])
	countArgument(n.args[1], "the position", 1, math.MaxInt32)
	if len(args) == 3 {
		countArgument(n.args[2], "the length", 0, math.MaxInt32)
	}
	return ir.Call(ir.OpSubstring, plainText, args...)
}

func replace(n *node, args []ir.Expr) ir.Expr {
	stringArgument(n.args[1], "the text to replace", false)
	return ofTexts(ir.OpReplace, plainText)(n, args)
}

func joined(n *node, args []ir.Expr) ir.Expr {
	stringArgument(n.args[0], "the separator", true)
	return ofTexts(ir.OpList, plainText)(n, args)
}

func right(n *node, args []ir.Expr) ir.Expr {
	args[0] = textArgument(n.args[0], n.text, args[0])
	countArgument(n.args[1], "the length", 0, math.MaxInt32)
	return ir.Call(ir.OpRight, plainText, args...)
}

func left(n *node, args []ir.Expr) ir.Expr {
	args = right(n, args).Args
	return ir.Call(ir.OpSubstring, plainText, args[0], exactLiteral("1"), args[1])
}

func splitPart(n *node, args []ir.Expr) ir.Expr {
	const maxPart = 10_000 // limits the padding that MySQL needs
	args[0] = textArgument(n.args[0], n.text, args[0])
	stringArgument(n.args[1], "the separator", false)
	countArgument(n.args[2], "the part", 1, maxPart)
	return ir.Call(ir.OpSplitPart, plainText, args...)
}

func coalesce(n *node, args []ir.Expr) ir.Expr {
	args, common := unifyResults(n, args)
	return ir.Call(ir.OpCoalesce, common, args...)
}

func extreme(op ir.Op) checker {
	return func(n *node, args []ir.Expr) ir.Expr {
		args, common := unifyResults(n, args)
		needOrder(n, common, "use COALESCE or CASE")
		return ir.Call(op, common, args...)
	}
}

func nullIf(n *node, args []ir.Expr) ir.Expr {
	args, _ = unify(n, "compare", args)
	return ir.Call(ir.OpNullIf, args[0].Type, args...)
}

func absolute(n *node, args []ir.Expr) ir.Expr {
	arg := numberArgument(n.args[0], n.text, args[0])
	if arg.Type.IsInteger() {
		arg = cast(arg, bigint)
	}
	return ir.Call(ir.OpAbs, arg.Type, arg)
}

func toWhole(op ir.Op) checker {
	return func(n *node, args []ir.Expr) ir.Expr {
		arg := numberArgument(n.args[0], n.text, args[0])
		switch {
		case arg.Type == double:
			return ir.Call(op, double, arg)
		case arg.Type.Scale > 0:
			return ir.Call(op, decimal(wholeDigits(arg)+1, 0), arg)
		}
		return arg
	}
}

func round(n *node, args []ir.Expr) ir.Expr {
	arg, scale := numberArgument(n.args[0], n.text, args[0]), 0
	if len(args) == 2 {
		scale = countArgument(n.args[1], "the count of digits", 0, value.MaxScale)
	}
	switch {
	case arg.Type == double:
		panic(mismatch(n, "use FLOOR or CEIL, or a decimal column; / always gives a double",
			"engines round a double differently"))
	case scale >= arg.Type.Scale:
		return arg
	}
	return ir.Call(ir.OpRound, decimal(wholeDigits(arg)+1, scale), arg, exactLiteral(strconv.Itoa(scale)))
}

// dateArgument is the last argument of a call.
func dateArgument(n *node, args []ir.Expr) ir.Expr {
	last, date := len(args)-1, value.Date.Type()
	e := readString(n, typed(args[last], date), date)
	if !e.Type.IsMoment() {
		panic(mismatch(n.args[last], "give the column one of those types",
			"%s needs a date or a timestamp, found %s", n.text, describeValue(e)))
	}
	return e
}

func dateOf(n *node, args []ir.Expr) ir.Expr { return cast(dateArgument(n, args), value.Date.Type()) }

func datePart(op ir.Op) checker {
	return func(n *node, args []ir.Expr) ir.Expr { return ir.Call(op, bigint, dateArgument(n, args)) }
}

var dateUnits = []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second"}

func dateTrunc(n *node, args []ir.Expr) ir.Expr {
	unit := slices.Index(dateUnits, strings.ToLower(n.args[0].text))
	if n.args[0].form != stringForm || unit < 0 {
		panic(mismatch(n.args[0], "write one of '"+strings.Join(dateUnits, "', '")+"'",
			"DATE_TRUNC needs a unit first"))
	}
	arg := dateArgument(n, args)
	if arg.Type.Kind == value.Date && unit >= slices.Index(dateUnits, "day") {
		return arg
	}
	return ir.Call(ir.OpDateTrunc, arg.Type, ir.Str(dateUnits[unit]), arg)
}
