package mysql

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

var plainFunctions = map[ir.Op]string{
	ir.OpLength: "CHAR_LENGTH", ir.OpTrim: "TRIM", ir.OpUpper: "UPPER", ir.OpConcat: "CONCAT", ir.OpRight: "RIGHT",
}

func (d dialect) Call(e ir.Expr, args []emit.Operand) string {
	if name, ok := plainFunctions[e.Op]; ok {
		return emit.Function(name, emit.Texts(args)...)
	}
	switch e.Op {
	case ir.OpSame:
		return args[0].Atom + " <=> " + args[1].Atom
	case ir.OpDiffers:
		return "NOT (" + args[0].Atom + " <=> " + args[1].Atom + ")"
	case ir.OpFinite, ir.OpDivisor: // an overflow is an error, and without ERROR_FOR_DIVISION_BY_ZERO that gives NULL
		return args[0].Atom
	case ir.OpQuotient:
		return "(" + args[0].Atom + " DIV " + args[1].Atom + ")"
	case ir.OpCast, ir.OpRawBytes:
		return cast(args[0].Text, e.Type)
	case ir.OpText:
		return asText(args[0].Text, e.Args[0].Type)
	case ir.OpSHA256:
		return emit.Function("SHA2", args[0].Text, "256")
	case ir.OpSplitPart:
		return d.splitPart(e, args)
	case ir.OpHighest:
		return emit.SkippingNulls("GREATEST", e, args)
	case ir.OpLowest:
		return emit.SkippingNulls("LEAST", e, args)
	case ir.OpDateTrunc:
		return cast(dateTrunc(strings.ToUpper(e.Args[0].Value.Text), args[1].Text), e.Type)
	case ir.OpHexValue:
		return cast("CONV("+args[0].Text+", 16, 10)", e.Type)
	case ir.OpMicros:
		return "TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', " + args[0].Text + ")"
	case ir.OpAddMicros:
		return emit.Function("TIMESTAMPADD", "MICROSECOND", args[1].Text, args[0].Text)
	case ir.OpNow:
		return "UTC_TIMESTAMP(6)"
	case ir.OpUnique:
		return cast("UUID()", e.Type)
	case ir.OpLists:
		return d.lists(e, args)
	case ir.OpRawText:
		return withRoom(cast(args[0].Text, e.Type))
	case ir.OpFloatText:
		return withRoom(floatText(args[0].Text))
	case ir.OpAsFloat:
		return cast("CAST("+args[0].Text+" AS FLOAT)", e.Type)
	case ir.OpFits:
		return d.fits(args[0].Text, e.Args[1].Type)
	case ir.OpRead:
		return read(args[0].Text, e.Type)
	case ir.OpFinds:
		return "(" + args[0].Atom + " REGEXP " + args[1].Atom + ")"
	case ir.OpOverlong:
		return "(CHAR_LENGTH(" + args[0].Text + ") > " + args[1].Text + ")"
	}
	panic(d.name + ": no spelling for " + string(e.Op))
}

func (d dialect) lists(e ir.Expr, args []emit.Operand) string {
	schema := "DATABASE()"
	if e.Args[0].Value.Valid {
		schema = args[0].Text
	}
	if len(args) == 2 {
		return "(table_schema = " + schema + " AND table_name = " + args[1].Text + ")"
	}
	listed := "table_name" + emit.Function(" IN ", emit.Texts(args[1:])...)
	if d.catalogIgnoresCase {
		listed += "\nAND (@@lower_case_table_names OR BINARY " + listed + ")"
	}
	return "(table_schema = " + schema + "\nAND " + listed + ")"
}

// splitPart pads the text, so that it has the part. A longer separator may overlap
// itself, as -- does, and so first becomes a NUL, which no text has.
func (d dialect) splitPart(e ir.Expr, args []emit.Operand) string {
	text, separator, part := args[0].Text, args[1].Text, args[2].Text
	if utf8.RuneCountInString(e.Args[1].Value.Text) > 1 {
		nul := d.quoteText("\x00")
		text, separator = emit.Function("REPLACE", text, separator, nul), nul
	}
	padded := emit.Function("CONCAT", text, emit.Function("REPEAT", separator, part))
	return emit.Function("SUBSTRING_INDEX", emit.Function("SUBSTRING_INDEX", padded, separator, part), separator, "-1")
}

// dateTrunc counts whole units from the first day of the year 1, which is a Monday.
func dateTrunc(unit, moment string) string {
	const origin = "TIMESTAMP '0001-01-01 00:00:00'"
	return origin + " + INTERVAL " + emit.Function("TIMESTAMPDIFF", unit, origin, moment) + " " + unit
}

func asText(operand string, t value.Type) string {
	switch t.Kind {
	case value.Boolean:
		return "ELT((" + operand + ") + 1, 'false', 'true')"
	case value.Double:
		operand = "(" + operand + ") + 0e0" // which turns -0 into 0
	case value.Blob:
		return "HEX(" + operand + ")"
	case value.Decimal:
		operand = cast(operand, value.DecimalType(value.MaxPrecision, t.Scale))
	case value.Time, value.Timestamp, value.TimestampTZ:
		operand = cast(operand, t) // so that the fraction always has six digits
	}
	return cast(operand, value.Text.Type())
}

// withRoom widens the type of a number's text. MySQL makes it too short for the longest values, such as -0.99 in a
// DECIMAL(2,2), and a temporary table then cuts them.
func withRoom(text string) string { return emit.Function("CONCAT", text, "TRIM(SPACE(16))") }

// floatText tries more and more digits where a column's own text is another number, since that of a FLOAT has only six.
func floatText(column string) string {
	text := cast(column, ir.Text)
	exponent := "FLOOR(LOG10(ABS(" + column + "))) - __scd2c_n"
	rounded := emit.Function("CONCAT", "ROUND("+column+" / POW(10, "+exponent+"))", "'e'", exponent) + " + 0e0"
	asFloat := "CAST(LEAST(ABS(" + rounded + "), 3.4028234663852886e38) AS FLOAT)" // rounding may pass the greatest
	shortest := emit.Block("SELECT " + cast(rounded, ir.Text) +
		" FROM (SELECT 5 AS __scd2c_n UNION SELECT 6 UNION SELECT 7 UNION SELECT 8) AS digits" +
		" WHERE " + asFloat + " = ABS(" + column + ") ORDER BY __scd2c_n LIMIT 1")
	isNumber := text + " REGEXP '^-?[0-9]+([.][0-9]+)?(e-?[0-9]{1,2})?$'"
	lossy := emit.Function("IF", isNumber, text+" + 0e0 <> "+column, "FALSE")
	return emit.Function("COALESCE", emit.Function("IF", lossy, shortest, "NULL"), text)
}

// fits tests the pattern before any cast, since a failed cast aborts an INSERT in strict mode.
func (d dialect) fits(text string, t value.Type) string {
	inRange := ""
	switch t.Kind {
	case value.Boolean:
		return "(LOWER(" + text + ") IN ('true', 'false', '1', '0'))"
	case value.Text:
		return fmt.Sprintf("(CHAR_LENGTH(%s) <= %d)", text, t.Length)
	case value.JSON:
		return "JSON_VALID(" + text + ")"
	case value.Int:
		inRange = fmt.Sprintf("CAST(%s AS DECIMAL(38,0)) BETWEEN %d AND %d", text, math.MinInt32, math.MaxInt32)
	case value.BigInt:
		inRange = fmt.Sprintf("CAST(%s AS DECIMAL(38,0))\nBETWEEN %d AND %d", text, int64(math.MinInt64), int64(math.MaxInt64))
	case value.Decimal:
		inRange = text + " REGEXP '[0-9]'"
	case value.Date, value.Timestamp, value.TimestampTZ:
		inRange = "SUBSTRING(" + text + ", 9, 2) + 0\nBETWEEN 1 AND DAY(LAST_DAY(CONCAT(LEFT(" + text + ", 8), '01')))"
	}
	excluded := "[^ -~]" // $ also matches before a last line break
	if more := emit.Excluded(t); more != "" {
		excluded += "|" + more
	}
	matches := text + " REGEXP " + emit.Text(d, "^("+emit.Pattern(t)+")$") + "\nAND " + text + " NOT REGEXP " + emit.Text(d, excluded)
	if inRange == "" {
		return emit.Block(matches)
	}
	return emit.Function("IF", matches, inRange, "FALSE")
}

func read(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean:
		return "(LOWER(" + text + ") IN ('true', '1'))"
	case value.Int, value.BigInt:
		return cast(text, value.DecimalType(19, 0))
	case value.Double:
		return "(" + text + " + 0e0)"
	case value.UUID:
		return "LOWER(" + text + ")"
	case value.Date:
		return cast("LEFT("+text+", 10)", t)
	case value.Timestamp, value.TimestampTZ:
		return emit.Block(strings.Join([]string{
			cast(emit.Function("REGEXP_REPLACE", text, "'"+emit.OffsetPattern+"$'", "''"), t),
			"- INTERVAL " + emit.Function("IF", text+" REGEXP ':.*[+-]..:..$'", "RIGHT("+text+", 6)", "'0:0'") + " HOUR_MINUTE",
		}, "\n"))
	case value.Text, value.JSON:
		return text
	}
	return cast(text, t)
}
