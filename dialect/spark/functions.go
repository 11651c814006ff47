package spark

import (
	"fmt"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const (
	timestampText = "date_format($1, 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
	micros        = "unix_micros(CAST($1 AS TIMESTAMP_LTZ))"
	readInteger   = "TRY_CAST(TRY_CAST($1 AS DECIMAL(38,0)) AS $T)"
	text          = "CAST($1 AS STRING)"
)

// The session's zone is UTC, so a cast between the two kinds of timestamp keeps the clock's time.
var templates = emit.Templates{
	Ops: map[ir.Op]string{
		ir.OpSame:      "@1 <=> @2",
		ir.OpDiffers:   "NOT @1 <=> @2",
		ir.OpRound:     "CAST(ROUND($*) AS $T)",
		ir.OpQuotient:  "(CAST($1 AS BIGINT) div @2)",
		ir.OpHighest:   "GREATEST($*)",
		ir.OpLowest:    "LEAST($*)",
		ir.OpDateTrunc: "CAST(date_trunc($*) AS $T)", // by itself it gives an instant
		ir.OpMicros:    micros,
		ir.OpAddMicros: "CAST(timestamp_micros(" + micros + " + @2) AS $T)",
		ir.OpNow:       "current_timestamp()",
		ir.OpUnique:    "uuid()",
		ir.OpLength:    "LENGTH($1)",
		ir.OpRight:     "RIGHT($*)",
		ir.OpSplitPart: "split_part($*)",
		ir.OpFinds:     "regexp_like($*)",
		ir.OpOverlong:  "FALSE",
		ir.OpTrim:      "TRIM($1)",
		ir.OpSHA256:    "sha2($1, 256)",
		ir.OpHexValue:  "CAST(conv($1, 16, 10) AS $T)",
		ir.OpRawText:   text, ir.OpFloatText: text,
		ir.OpRead: "TRY_CAST($1 AS $T)",
		// ICU would make İ two characters, and Σ another at the end of a word.
		ir.OpLower: "LOWER(translate($1, 'İΣ', 'iσ'))",
		// One character at a time, to leave those such as ß that ICU would make several.
		ir.OpUpper: "array_join(transform(split(" + emit.CapitalIotas + ", ''), " +
			"__scd2c_c -> IF(LENGTH(UPPER(__scd2c_c)) = 1, UPPER(__scd2c_c), __scd2c_c)), '')",
	},
	AsText: map[value.Kind]string{
		value.Timestamp: timestampText, value.TimestampTZ: timestampText,
		value.Time: "rpad(regexp_replace($1, '(?<=^.{8})$', '.'), 15, '0')",
		value.Blob: "hex($1)",
	},
	// The parser stops at the end of a value. Whatever follows one is wrong in an array or else in an object.
	Fits: map[value.Kind]string{
		value.JSON: `(try_parse_json('[' || @1 || ']') IS NOT NULL AND ` +
			`try_parse_json('{"a":' || @1 || '}') IS NOT NULL)`,
	},
	Read: map[value.Kind]string{
		value.Text: "$1", value.JSON: "$1", value.Int: readInteger, value.BigInt: readInteger,
		value.Double:    "(TRY_CAST($1 AS $T) + 0)",
		value.UUID:      "LOWER($1)",
		value.Time:      "regexp_replace($1, '((?<=:..)[.]0*|(?<=[.].{0,5}[1-9])0+)$', '')",
		value.Timestamp: "CAST(TRY_CAST($1 AS TIMESTAMP_LTZ) AS $T)", // which takes its offset into account
	},
}

func (d dialect) Spell(c emit.Call) string {
	switch c.Op {
	case ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe, ir.OpSame, ir.OpDiffers:
		if c.Args[0].Op == ir.OpRow { // structs must have the very same types, and take NULL for a value
			return emit.Block(emit.Expression(d, ir.ByFields(c.Expr)))
		}
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply:
		if c.MayBeNarrow() {
			return c.Fill("CAST($1 AS BIGINT) $O @2")
		}
	case ir.OpSum, ir.OpMax, ir.OpCount:
		if c.Op == ir.OpSum && c.Type.Kind == value.Decimal && c.Args[0].Type.IsInteger() {
			c.Texts = []string{c.Fill("CAST($1 AS $T)")}
		}
		return c.WithWholeWindow() // a named one cannot be given a frame
	case ir.OpRowNumber:
		if c.Over.Gaps {
			return "(monotonically_increasing_id() + 1)"
		}
	case ir.OpFloor, ir.OpCeil:
		if c.Type.Kind == value.Double { // by itself it gives a bigint
			return reusing(c, "IF(ABS(%[1]s) < 1e18, CAST("+string(c.Op)+"(%[1]s) AS DOUBLE), %[1]s)")
		}
	case ir.OpFinite:
		return reusing(c, "IF(ABS(%[1]s) >= DOUBLE('Infinity'), raise_error('a double overflows'), %[1]s)")
	case ir.OpCast:
		if from, to := c.Args[0].Type.Kind, c.Type.Kind; from != to && from == value.Text {
			return c.As(ir.OpRead, c.Type)
		} else if from != to && to == value.Text {
			return c.As(ir.OpText, c.Type)
		}
	case ir.OpTableName: // those of WithCatalog are small already
		if c.Args[0].Op == ir.OpLiteral {
			return smallName(c.Args[0].Value.Text)
		}
		return c.Atom(0)
	case ir.OpLists:
		return lists(c.Expr)
	case ir.OpVariable: // a column would hide one without its schema
		return "session." + c.Name
	}
	return templates.Spell(c)
}

// reusing spells a format that needs the operand several times.
func reusing(c emit.Call, format string) string {
	spell := func(x string) string { return fmt.Sprintf(format, x) }
	return emit.Reusing("transform(array(%s), %s -> %s)[0]", c.Texts[0], c.Atom(0), spell)
}

func (d dialect) Fits(c emit.Call, t value.Type) string {
	converts := c.As(ir.OpRead, t) + " IS NOT NULL"
	if t.Kind == value.Double {
		converts = "ABS(" + c.As(ir.OpRead, t) + ") < DOUBLE('Infinity')"
	}
	return c.FitsByPattern(t, converts)
}
