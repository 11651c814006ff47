package duckdb

import (
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const timestampText = "strftime(CAST($1 AS TIMESTAMP), '%Y-%m-%d %H:%M:%S.%f')"

var templates = emit.Templates{
	Ops: map[ir.Op]string{
		ir.OpLength:    "length($1)",
		ir.OpSHA256:    "sha256($1)",
		ir.OpMicros:    "epoch_us($1)",
		ir.OpFinds:     "regexp_matches($*)",
		ir.OpRight:     "right($*)",
		ir.OpSplitPart: "split_part($*)",
		ir.OpHighest:   "greatest($*)",
		ir.OpLowest:    "least($*)",
		ir.OpQuotient:  "(@1 // @2)",
		ir.OpTrim:      "trim($1, ' ')", // by itself it also takes other Unicode spaces
		ir.OpDateTrunc: "CAST(date_trunc($*) AS $T)",
		ir.OpHexValue:  "CAST('0x' || @1 AS $T)",
		ir.OpAddMicros: "(@1 + to_microseconds($2))",
		ir.OpNow:       "CAST(now() AS $T)",
		ir.OpUnique:    "CAST(uuid() AS $T)",
		ir.OpRawText:   "CAST($1 AS $T)",
		ir.OpFloatText: "CAST($1 AS $T)",
		ir.OpOverlong:  "FALSE",
		// By itself it makes ß a capital, which no other engine does.
		ir.OpUpper: "array_to_string(list_transform(string_split($1, 'ß'), lambda part: upper(part)), 'ß')",
	},
	AsText: map[value.Kind]string{
		value.Timestamp: timestampText, value.TimestampTZ: timestampText,
		value.Time:   "strftime(DATE '2000-01-01' + CAST($1 AS TIME), '%H:%M:%S.%f')",
		value.Double: "CAST(($1) + 0 AS $T)", // which turns -0 into 0
		value.Blob:   "hex($1)",
	},
	Fits: map[value.Kind]string{
		// json_valid also takes NaN, Infinity and a comma before a closing bracket, outside strings.
		value.JSON: `(json_valid($1) AND NOT regexp_matches(regexp_replace($1, '"([^"\\]|\\.)*"', '0', 'g'), ` +
			`'(?i)inf|nan|,\s*[]}]'))`,
	},
	Read: map[value.Kind]string{
		value.Timestamp: "CAST(CAST($1 AS TIMESTAMPTZ) AS $T)", // a direct cast would drop an offset
	},
}

func (d dialect) Spell(c emit.Call) string {
	switch c.Op {
	case ir.OpVariable:
		return "getvariable('" + c.Name + "')"
	case ir.OpFinite: // an overflow gives infinity
		return reusing(c.Texts[0], "CASE WHEN NOT isfinite(%s) THEN error('a double overflows') ELSE %[1]s END")
	case ir.OpDivisor: // the engine rewrites NULLIF as a CASE that repeats its argument
		return reusing(c.Texts[0], "NULLIF(%s, 0)")
	case ir.OpCast: // only by way of text is a wide decimal rounded to the nearest double, as MySQL does
		if c.Args[0].Type.Kind == value.Decimal && c.Type.Kind == value.Double {
			return c.Fill("CAST(CAST($1 AS VARCHAR) AS $T)")
		}
	case ir.OpQuickHash:
		for i, field := range c.Args {
			// It folds 128 bits so that -1 is 0, and a decimal's hash would change with its precision.
			if field.Type.Kind == value.Decimal || field.Type.Kind == value.UUID {
				c.Texts[i] = emit.Cast(d, c.Texts[i], ir.Text)
			}
		}
		return emit.Cast(d, emit.Function("hash", c.Texts[1:]...)+" >> 1", c.Type)
	case ir.OpLists:
		return lists(c)
	}
	return templates.Spell(c)
}

// reusing fills a format that needs its operand twice. A long operand is given a name, so that it is written once.
func reusing(operand, format string) string {
	const longest = 100
	if len(operand) <= longest {
		return fmt.Sprintf(format, operand)
	}
	return "list_extract(list_transform(list_value(" + operand + "), lambda x: " + fmt.Sprintf(format, "x") + "), 1)"
}

func lists(c emit.Call) string {
	schema, names := "current_schema()", c.Texts[1:]
	if c.Args[0].Value.Valid {
		schema = c.Texts[0]
	}
	for i, name := range names {
		if name != strings.ToLower(name) {
			names[i] = "lower(" + name + ")"
		}
	}
	inSchema := "table_catalog = current_database() AND lower(table_schema) = lower(" + schema + ")"
	return emit.Block(inSchema + " AND lower(table_name)" + emit.Function(" IN ", names...))
}

func (d dialect) Fits(c emit.Call, t value.Type) string {
	text := c.Texts[0]
	attempt := "TRY_" + emit.Cast(d, text, t)
	inRange := attempt + " IS NOT NULL"
	if t.Kind == value.Double {
		inRange = "isfinite(" + attempt + ")"
	}
	if excluded := emit.Excluded(t); excluded != "" {
		inRange += " AND NOT " + emit.Function("regexp_matches", text, "'"+excluded+"'")
	}
	return emit.Block(emit.Function("regexp_full_match", text, emit.Text(d, emit.Pattern(t))) + " AND " + inRange)
}
