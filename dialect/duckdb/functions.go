package duckdb

import (
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

var plainFunctions = map[ir.Op]string{
	ir.OpLength: "length", ir.OpSHA256: "sha256", ir.OpMicros: "epoch_us", ir.OpFinds: "regexp_matches",
	ir.OpRight: "right", ir.OpSplitPart: "split_part", ir.OpHighest: "greatest", ir.OpLowest: "least",
}

func (dialect) Call(e ir.Expr, args []emit.Operand) string {
	if name, ok := plainFunctions[e.Op]; ok {
		return emit.Function(name, emit.Texts(args)...)
	}
	switch e.Op {
	case ir.OpSame:
		return args[0].Atom + " IS NOT DISTINCT FROM " + args[1].Atom
	case ir.OpDiffers:
		return args[0].Atom + " IS DISTINCT FROM " + args[1].Atom
	case ir.OpQuotient:
		return "(" + args[0].Atom + " // " + args[1].Atom + ")"
	case ir.OpTrim:
		return "trim(" + args[0].Text + ", ' ')" // by itself it also takes other Unicode spaces
	case ir.OpUpper: // by itself it makes ß a capital, which no other engine does
		return "array_to_string(list_transform(string_split(" + args[0].Text + ", 'ß'), lambda part: upper(part)), 'ß')"
	case ir.OpFinite: // an overflow gives infinity
		return reusing(args[0], func(x string) string {
			return "CASE WHEN NOT isfinite(" + x + ") THEN error('a double overflows') ELSE " + x + " END"
		})
	case ir.OpDivisor: // the engine rewrites NULLIF as a CASE that repeats its argument
		return reusing(args[0], func(x string) string { return emit.Function("NULLIF", x, "0") })
	case ir.OpDateTrunc:
		return cast(emit.Function("date_trunc", emit.Texts(args)...), e.Type)
	case ir.OpConcat:
		return concat(args)
	case ir.OpCast:
		return convert(args[0].Text, e.Args[0].Type, e.Type)
	case ir.OpText:
		return asText(args[0].Text, e.Args[0].Type)
	case ir.OpHexValue:
		return cast("'0x' || "+args[0].Atom, e.Type)
	case ir.OpAddMicros:
		return "(" + args[0].Atom + " + " + emit.Function("to_microseconds", args[1].Text) + ")"
	case ir.OpNow:
		return cast("now()", e.Type)
	case ir.OpUnique:
		return cast("uuid()", e.Type)
	case ir.OpLists:
		return lists(e, args)
	case ir.OpAsFloat:
		return cast("CAST("+args[0].Text+" AS REAL)", e.Type)
	case ir.OpRawText, ir.OpFloatText, ir.OpRawBytes:
		return cast(args[0].Text, e.Type)
	case ir.OpFits:
		return fits(args[0].Text, e.Args[1].Type)
	case ir.OpRead:
		return read(args[0].Text, e.Type)
	case ir.OpOverlong:
		return "FALSE"
	}
	panic("duckdb: no spelling for " + string(e.Op))
}

// reusing spells an expression that needs its operand twice. A long operand is given a name, so that it is written once.
func reusing(operand emit.Operand, spell func(string) string) string {
	const longest = 100
	if len(operand.Text) <= longest {
		return spell(operand.Text)
	}
	return emit.Function("list_extract", emit.Function("list_transform", emit.Function("list_value", operand.Text), "lambda x: "+spell("x")), "1")
}

func lists(e ir.Expr, args []emit.Operand) string {
	schema := "current_schema()"
	if e.Args[0].Value.Valid {
		schema = args[0].Text
	}
	names := emit.Texts(args[1:])
	for i, name := range names {
		if name != strings.ToLower(name) {
			names[i] = "lower(" + name + ")"
		}
	}
	return "(table_catalog = current_database() AND lower(table_schema) = lower(" + schema + ")\nAND lower(table_name)" + emit.Function(" IN ", names...) + ")"
}

// concat uses the operator, since the function would pass over a NULL.
func concat(args []emit.Operand) string {
	atoms := make([]string, len(args))
	for i, arg := range args {
		atoms[i] = arg.Atom
	}
	if text := strings.Join(atoms, " || "); len(text) < 80 {
		return "(" + text + ")"
	}
	return emit.Block(strings.Join(atoms, "\n|| "))
}

func convert(operand string, from, to value.Type) string {
	// Only by way of text is a wide decimal rounded to the nearest double, as MySQL does.
	if from.Kind == value.Decimal && to.Kind == value.Double {
		operand = cast(operand, value.Text.Type())
	}
	return cast(operand, to)
}

func asText(operand string, t value.Type) string {
	switch t.Kind {
	case value.Timestamp, value.TimestampTZ:
		return "strftime(" + cast(operand, value.Timestamp.Type()) + ", '%Y-%m-%d %H:%M:%S.%f')"
	case value.Time:
		return "strftime(DATE '2000-01-01' + " + cast(operand, t) + ", '%H:%M:%S.%f')"
	case value.Double:
		operand = "(" + operand + ") + 0" // which turns -0 into 0
	case value.Blob:
		return "hex(" + operand + ")"
	case value.Decimal:
		operand = cast(operand, value.DecimalType(value.MaxPrecision, t.Scale)) // decimal(2,2) would print as .50
	}
	return cast(operand, value.Text.Type())
}

func fits(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean:
		return "(lower(" + text + ") IN ('true', 'false', '1', '0'))"
	case value.Text:
		return fmt.Sprintf("(length(%s) <= %d)", text, t.Length)
	case value.JSON:
		// json_valid also takes NaN, Infinity and a comma before a closing bracket.
		outsideStrings := "regexp_replace(" + text + `, '"([^"\\]|\\.)*"', '0', 'g')`
		return emit.Block("json_valid(" + text + ")\nAND NOT " + emit.Function("regexp_matches", outsideStrings, `'(?i)inf|nan|,\s*[]}]'`))
	}
	attempt := "TRY_CAST(" + text + " AS " + typeName(t) + ")"
	inRange := attempt + " IS NOT NULL"
	if t.Kind == value.Double {
		inRange = "isfinite(" + attempt + ")"
	}
	if excluded := emit.Excluded(t); excluded != "" {
		inRange += "\nAND NOT " + emit.Function("regexp_matches", text, "'"+excluded+"'")
	}
	return emit.Block(emit.Function("regexp_full_match", text, emit.Text(dialect{}, emit.Pattern(t))) + "\nAND " + inRange)
}

func read(text string, t value.Type) string {
	switch t.Kind {
	case value.Timestamp:
		return cast(cast(text, value.TimestampTZ.Type()), t) // a direct cast would drop an offset
	case value.Double:
		return "(" + cast(text, t) + " + 0)" // which turns -0 into 0
	}
	return cast(text, t)
}
