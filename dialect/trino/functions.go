package trino

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// A function takes at most 127 arguments.
const mostArguments = 100

const (
	timestampText = "CAST(CAST($1 AS TIMESTAMP(6)) AS VARCHAR)"
	inUTC         = "with_timezone(CAST(%s AS TIMESTAMP(6)), 'UTC')"
)

var templates = emit.Templates{
	Ops: map[ir.Op]string{
		ir.OpRound:     "CAST(ROUND($*) AS $T)", // by itself it keeps the scale
		ir.OpDateTrunc: "date_trunc($*)",
		ir.OpSchema:    "current_schema",
		ir.OpNow:       "at_timezone(current_timestamp(6), 'UTC')",
		ir.OpUnique:    "CAST(uuid() AS $T)",
		ir.OpLength:    "LENGTH($1)",
		ir.OpRight:     "reverse(substr(reverse($1), 1, $2))", // a negative start gives nothing of a shorter text
		ir.OpFinds:     "regexp_like($*)",
		ir.OpOverlong:  "FALSE",
		ir.OpTrim:      "TRIM($1, ' ')", // by itself it also takes other white space
		ir.OpSHA256:    "lower(to_hex(sha256(to_utf8($1))))",
		ir.OpHexValue:  "from_base($1, 16)",
	},
	AsText: map[value.Kind]string{
		value.Timestamp: timestampText, value.TimestampTZ: timestampText,
		value.Time: "CAST(CAST($1 AS TIME(6)) AS VARCHAR)",
		value.Blob: "to_hex($1)",
	},
	Fits: map[value.Kind]string{value.JSON: "(TRY(json_parse($1)) IS NOT NULL)"},
	Read: reads,
}

func (d dialect) Spell(c emit.Call) string {
	switch c.Op {
	case ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe:
		if c.Args[0].Op == ir.OpRow { // its own comparison fails on the NULLs of an outer join
			return emit.Expression(d, ir.ByFields(c.Expr))
		}
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply:
		if c.MayBeNarrow() {
			return c.Fill("CAST($1 AS BIGINT) $O @2")
		}
	case ir.OpQuotient: // by itself it does not report the overflow of the least bigint
		return reusing(c.Texts[1], c.Atom(1), func(by string) string {
			return fmt.Sprintf("(CAST(%s AS BIGINT) * IF(%s = -1, -1, 1) / IF(%[2]s = -1, 1, %[2]s))", c.Texts[0], by)
		})
	case ir.OpSum:
		if c.Type.Kind == value.Decimal && c.Args[0].Type.IsInteger() {
			return c.Fill("SUM(CAST($1 AS $T))")
		}
	case ir.OpFinite:
		return reusing(c.Texts[0], c.Atom(0), func(x string) string {
			return "CASE WHEN NOT is_finite(" + x + ") THEN fail('a double overflows') ELSE " + x + " END"
		})
	case ir.OpCast:
		return convert(c)
	case ir.OpAddMicros:
		return d.addMicros(c)
	case ir.OpMicros:
		moment := c.Fill("CAST($1 AS TIMESTAMP(6))")
		return reusing(moment, moment, func(x string) string {
			seconds := "date_diff('second', TIMESTAMP '1970-01-01', date_trunc('second', " + x + "))"
			return "(" + seconds + " * 1000000 + CAST(substr(CAST(" + x + " AS VARCHAR), -6) AS BIGINT))"
		})
	case ir.OpTableName: // the catalog's are small already
		if c.Args[0].Op == ir.OpLiteral {
			return smallName(c.Args[0])
		}
		return c.Atom(0)
	case ir.OpLists:
		return lists(c.Expr)
	case ir.OpRawText, ir.OpFloatText:
		return rawText(c)
	case ir.OpSplitPart: // by itself it gives NULL past the end
		return reusing(c.Texts[0], c.Atom(0), func(x string) string {
			return "IF(" + x + " IS NOT NULL, COALESCE(split_part(" + x + c.Fill(", $2, $3), ''))")
		})
	case ir.OpConcat:
		return concat(c.Texts)
	case ir.OpList:
		if len(c.Args) > mostArguments {
			var arrays []string
			for texts := range slices.Chunk(c.Texts[1:], mostArguments) {
				arrays = append(arrays, "ARRAY["+emit.List(texts)+"]")
			}
			return emit.Function("array_join", strings.Join(arrays, " || "), c.Texts[0])
		}
	}
	return templates.Spell(c)
}

// convert takes UTC where a cast would take the session's zone.
func convert(c emit.Call) string {
	switch from, to := c.Args[0].Type.Kind, c.Type.Kind; {
	case from == to:
	case from == value.Text:
		return c.As(ir.OpRead, c.Type)
	case to == value.Text:
		return c.As(ir.OpText, c.Type)
	case to == value.TimestampTZ:
		return fmt.Sprintf(inUTC, c.Texts[0])
	case from == value.Decimal && to == value.Double: // only by way of text is it rounded to the nearest
		return c.Fill("CAST(CAST($1 AS VARCHAR) AS $T)")
	}
	return "" // a value with a zone is always in UTC, and keeps its own clock time
}

func concat(texts []string) string {
	switch half := len(texts) / 2; {
	case len(texts) == 1:
		return texts[0]
	case len(texts) > mostArguments:
		texts = []string{concat(texts[:half]), concat(texts[half:])}
	}
	return emit.Function("CONCAT", texts...)
}

func reusing(text, atom string, spell func(string) string) string {
	return emit.Reusing("element_at(transform(ARRAY[%s], %s -> %s), 1)", text, atom, spell)
}

func smallName(name ir.Expr) string { return quoteText(strings.ToLower(name.Value.Text)) }

// lists compares with constants, so that the connector opens only those tables.
func lists(e ir.Expr) string {
	condition := "table_schema = current_schema"
	if e.Args[0].Value.Valid {
		condition = "table_schema = " + smallName(e.Args[0])
	}
	var names []string
	for _, name := range e.Args[1:] {
		names = append(names, smallName(name))
	}
	if len(names) > 0 {
		condition += " AND table_name" + emit.Function(" IN ", names...)
	}
	return emit.Block(condition)
}

// addMicros writes the fraction of the second anew, since the engine adds nothing finer than milliseconds.
func (d dialect) addMicros(c emit.Call) string {
	const (
		total    = "(CAST(substr(" + timestampText + ", 21) AS BIGINT) + @2)"
		fraction = "((" + total + " % 1000000 + 1000000) % 1000000)"
		second   = "date_add('second', (" + total + " - " + fraction + ") / 1000000, CAST($1 AS TIMESTAMP(6)))"
		text     = "substr(CAST(" + second + " AS VARCHAR), 1, 20) || lpad(CAST(" + fraction + " AS VARCHAR), 6, '0')"
	)
	moment := c.Fill("CAST(" + text + " AS TIMESTAMP(6))")
	if c.Type.Kind == value.TimestampTZ {
		return fmt.Sprintf(inUTC, moment)
	}
	return emit.Cast(d, moment, c.Type)
}
