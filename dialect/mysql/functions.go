package mysql

import (
	"strings"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const (
	timestampText = "CAST(CAST($1 AS DATETIME(6)) AS CHAR)" // so that the fraction always has six digits
	readInteger   = "CAST($1 AS DECIMAL(19,0))"
)

var templates = emit.Templates{
	Ops: map[ir.Op]string{
		ir.OpLiteral:   "NULL",
		ir.OpLength:    "CHAR_LENGTH($1)",
		ir.OpTrim:      "TRIM($1)",
		ir.OpConcat:    "CONCAT($*)",
		ir.OpRight:     "RIGHT($*)",
		ir.OpSame:      "@1 <=> @2",
		ir.OpDiffers:   "NOT (@1 <=> @2)",
		ir.OpFinite:    "@1", // an overflow is an error
		ir.OpDivisor:   "@1", // without ERROR_FOR_DIVISION_BY_ZERO, zero gives NULL
		ir.OpQuotient:  "(@1 DIV @2)",
		ir.OpSHA256:    "SHA2($1, 256)",
		ir.OpHexValue:  "CAST(CONV($1, 16, 10) AS $T)",
		ir.OpMicros:    "TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', $1)",
		ir.OpAddMicros: "TIMESTAMPADD(MICROSECOND, $2, $1)",
		ir.OpSchema:    "DATABASE()",
		ir.OpNow:       "UTC_TIMESTAMP(6)",
		ir.OpUnique:    "UUID()",
		ir.OpRawText:   withRoom("CAST($1 AS $T)"),
		ir.OpFloatText: withRoom(floatText()),
		ir.OpAsFloat:   "CAST(CAST($1 AS FLOAT) AS $T)",
		ir.OpFinds:     "(@1 REGEXP @2)",
		ir.OpOverlong:  "(CHAR_LENGTH($1) > $2)",
		// LAST_DAY would warn of a day that there is not, and so abort an INSERT.
		ir.OpRealDay: "(DAY($1) BETWEEN 1 AND ELT(MONTH($1), 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31) + 0)",
	},
	AsText: map[value.Kind]string{
		value.Timestamp: timestampText, value.TimestampTZ: timestampText,
		value.Time:    "CAST(CAST($1 AS TIME(6)) AS CHAR)",
		value.Boolean: "ELT(($1) + 1, 'false', 'true')",
		value.Double:  "CAST(($1) + 0e0 AS CHAR)", // which turns -0 into 0
		value.Blob:    "HEX($1)",
	},
	Fits: map[value.Kind]string{
		value.Boolean: "(LOWER($1) IN ('true', 'false', '1', '0'))", value.JSON: "JSON_VALID($1)",
	},
	Read: map[value.Kind]string{
		value.Text: "$1", value.JSON: "$1", value.Int: readInteger, value.BigInt: readInteger,
		value.Timestamp: readTimestamp, value.TimestampTZ: readTimestamp,
		value.Boolean: "(LOWER($1) IN ('true', '1'))",
		value.Double:  "($1 + 0e0)",
		value.UUID:    "LOWER($1)",
		value.Date:    "CAST(LEFT($1, 10) AS DATE)",
	},
}

const readTimestamp = "(CAST(REGEXP_REPLACE($1, '" + emit.OffsetPattern + "$', '') AS $T)" +
	" - INTERVAL IF($1 REGEXP ':.*[+-]..:..$', RIGHT($1, 6), '0:0') HOUR_MINUTE)"

func (d dialect) Spell(c emit.Call) string {
	switch c.Op {
	case ir.OpVariable:
		if c.Type.IsMoment() { // which a user variable holds as text
			return emit.Cast(d, "@"+c.Name, c.Type)
		}
		return "@" + c.Name
	case ir.OpCase:
		if len(c.Args) == 3 {
			return emit.Function("IF", c.Texts...)
		}
	case ir.OpSplitPart:
		return d.splitPart(c)
	case ir.OpDateTrunc: // it counts whole units from the first day of the year 1, which is a Monday
		start, unit := "TIMESTAMP '0001-01-01 00:00:00'", strings.ToUpper(c.Args[0].Value.Text)
		units := emit.Function("TIMESTAMPDIFF", unit, start, c.Texts[1])
		return emit.Cast(d, start+" + INTERVAL "+units+" "+unit, c.Type)
	case ir.OpLists:
		return d.lists(c)
	}
	return templates.Spell(c)
}

func (d dialect) lists(c emit.Call) string {
	schema, listed := "DATABASE()", "table_name"+emit.Function(" IN ", c.Texts[1:]...)
	if c.Args[0].Value.Valid {
		schema = c.Texts[0]
	}
	if len(c.Args) == 2 {
		listed = "table_name = " + c.Texts[1]
	} else if d.catalogIgnoresCase {
		listed += " AND (@@lower_case_table_names OR BINARY " + listed + ")"
	}
	return "(table_schema = " + schema + " AND " + listed + ")"
}

// splitPart pads the text, so that it has that many pieces. A longer separator may overlap
// itself, as -- does, and so first becomes a NUL, which no text has.
func (d dialect) splitPart(c emit.Call) string {
	text, separator, number := c.Texts[0], c.Texts[1], c.Texts[2]
	if utf8.RuneCountInString(c.Args[1].Value.Text) > 1 {
		nul := d.quoteText("\x00")
		text, separator = emit.Function("REPLACE", text, separator, nul), nul
	}
	padded := emit.Function("CONCAT", text, emit.Function("REPEAT", separator, number))
	leading := emit.Function("SUBSTRING_INDEX", padded, separator, number)
	return emit.Function("SUBSTRING_INDEX", leading, separator, "-1")
}

// withRoom widens the type of a number's text. MySQL makes it too short for the longest values, such as -0.99 in a
// DECIMAL(2,2), and a temporary table then cuts them.
func withRoom(text string) string { return emit.Function("CONCAT", text, "TRIM(SPACE(16))") }

// floatText tries more and more digits where a column's own text is another number,
// since that of a FLOAT has only six.
func floatText() string {
	const (
		text     = "CAST($1 AS CHAR)"
		exponent = "FLOOR(LOG10(ABS($1))) - __scd2c_n"
		rounded  = "CONCAT(ROUND($1 / POW(10, " + exponent + ")), 'e', " + exponent + ") + 0e0"
		asFloat  = "CAST(LEAST(ABS(" + rounded + "), 3.4028234663852886e38) AS FLOAT)" // rounding may pass the greatest
		shortest = "(SELECT CAST(" + rounded + " AS CHAR)" +
			" FROM (SELECT 5 AS __scd2c_n UNION SELECT 6 UNION SELECT 7 UNION SELECT 8) AS digits" +
			" WHERE " + asFloat + " = ABS($1) ORDER BY __scd2c_n LIMIT 1)"
		isNumber = text + " REGEXP '^-?[0-9]+([.][0-9]+)?(e-?[0-9]{1,2})?$'"
		isLossy  = "IF(" + isNumber + ", " + text + " + 0e0 <> $1, FALSE)"
	)
	return "COALESCE(IF(" + isLossy + ", " + shortest + ", NULL), " + text + ")"
}

const inMonth = "SUBSTRING($1, 9, 2) + 0 BETWEEN 1 AND DAY(LAST_DAY(CONCAT(LEFT($1, 8), '01')))"

// ranges are what a text must meet besides its pattern.
var ranges = map[value.Kind]string{
	value.Date: inMonth, value.Timestamp: inMonth, value.TimestampTZ: inMonth,
	value.Int:     "CAST($1 AS DECIMAL(38,0)) BETWEEN -2147483648 AND 2147483647",
	value.BigInt:  "CAST($1 AS DECIMAL(38,0)) BETWEEN -9223372036854775808 AND 9223372036854775807",
	value.Decimal: "$1 REGEXP '[0-9]'",
}

// Fits tests the pattern before any cast, since a failed cast aborts an INSERT in strict mode.
func (d dialect) Fits(c emit.Call, t value.Type) string {
	excluded := "[^ -~]" // $ also matches before a last line break
	if more := emit.Excluded(t); more != "" {
		excluded += "|" + more
	}
	matches := c.Texts[0] + " REGEXP " + emit.Text(d, "^("+emit.Pattern(t)+")$") +
		" AND " + c.Texts[0] + " NOT REGEXP " + emit.Text(d, excluded)
	if ranges[t.Kind] == "" {
		return emit.Block(matches)
	}
	return emit.Function("IF", matches, c.Fill(ranges[t.Kind]), "FALSE")
}
