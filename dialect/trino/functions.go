package trino

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// A function takes at most 127 arguments.
const mostArguments = 100

func (dialect) Respells(e ir.Expr) bool {
	switch e.Op {
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply:
		return e.Type.IsInteger() && !slices.ContainsFunc(e.Args, isWide)
	case ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe:
		return e.Args[0].Op == ir.OpRow
	case ir.OpSum:
		return e.Type.Kind == value.Decimal && e.Args[0].Type.IsInteger()
	case ir.OpList:
		return len(e.Args) > mostArguments
	case ir.OpRound, ir.OpTableName:
		return true
	}
	return false
}

// isWide reports whether the engine is sure to take an integer for a bigint. A small constant has 32 bits.
func isWide(e ir.Expr) bool {
	return e.Type == ir.BigInt && slices.Contains([]ir.Op{ir.OpColumn, ir.OpScalar, ir.OpCast, ir.OpCount, ir.OpAdd, ir.OpSubtract, ir.OpMultiply}, e.Op)
}

func (d dialect) Call(e ir.Expr, args []emit.Operand) string {
	switch e.Op {
	case ir.OpSame:
		return args[0].Atom + " IS NOT DISTINCT FROM " + args[1].Atom
	case ir.OpDiffers:
		return args[0].Atom + " IS DISTINCT FROM " + args[1].Atom
	case ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe: // a comparison of rows fails on reaching a NULL
		return emit.Block(emit.Expression(d, ir.Tuple(e.Args[0].Args).Compare(e.Op, e.Args[1].Args)))
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply:
		return cast(args[0].Text, ir.BigInt) + " " + string(e.Op) + " " + args[1].Atom
	case ir.OpQuotient: // by itself it does not report the overflow of the least bigint
		return reusing(args[1], func(by string) string { return quotient(args[0], by) })
	case ir.OpSum:
		return emit.Function("SUM", cast(args[0].Text, e.Type))
	case ir.OpRound: // which keeps the scale
		return cast(emit.Function("ROUND", emit.Texts(args)...), e.Type)
	case ir.OpDivisor:
		return emit.Function("NULLIF", args[0].Text, "0")
	case ir.OpFinite:
		return reusing(args[0], func(x string) string {
			return "CASE WHEN NOT is_finite(" + x + ") THEN fail('a double overflows') ELSE " + x + " END"
		})
	case ir.OpCast:
		return convert(args[0].Text, e.Args[0].Type, e.Type)
	case ir.OpHighest:
		return emit.SkippingNulls("GREATEST", e, args)
	case ir.OpLowest:
		return emit.SkippingNulls("LEAST", e, args)
	case ir.OpDateTrunc:
		return emit.Function("date_trunc", emit.Texts(args)...)
	case ir.OpAddMicros:
		return addMicros(args[0].Text, args[1].Atom, e.Type)
	case ir.OpMicros:
		return reusing(emit.Operand{Text: cast(args[0].Text, timestamp)}, func(x string) string {
			seconds := "date_diff('second', TIMESTAMP '1970-01-01', date_trunc('second', " + x + "))"
			return emit.Block(seconds + " * 1000000 + " + cast("substr("+cast(x, ir.Text)+", -6)", ir.BigInt))
		})
	case ir.OpNow:
		return "at_timezone(current_timestamp(6), 'UTC')"
	case ir.OpUnique:
		return cast("uuid()", e.Type)
	case ir.OpTableName: // the catalog's are small already
		if e.Args[0].Op == ir.OpLiteral {
			return quoteText(strings.ToLower(e.Args[0].Value.Text))
		}
		return args[0].Atom
	case ir.OpLists:
		return lists(e)
	case ir.OpAsFloat:
		return cast("CAST("+args[0].Text+" AS REAL)", e.Type)
	case ir.OpRawText, ir.OpFloatText:
		return rawText(e.Args[0], args[0].Text)
	case ir.OpRawBytes:
		return cast(args[0].Text, e.Type)
	case ir.OpFits:
		return fits(args[0].Text, e.Args[1].Type)
	case ir.OpRead:
		return read(args[0].Text, e.Type)
	}
	return textFunction(e, args)
}

func quotient(dividend emit.Operand, by string) string {
	return emit.Block(cast(dividend.Text, ir.BigInt) + " * IF(" + by + " = -1, -1, 1) / IF(" + by + " = -1, 1, " + by + ")")
}

func textFunction(e ir.Expr, args []emit.Operand) string {
	switch e.Op {
	case ir.OpLength, ir.OpUpper:
		return emit.Function(strings.ToUpper(string(e.Op)), args[0].Text)
	case ir.OpRight: // a negative start gives nothing of a text that is shorter
		return emit.Function("reverse", emit.Function("substr", emit.Function("reverse", args[0].Text), "1", args[1].Text))
	case ir.OpSplitPart: // by itself it gives NULL past the last part
		return reusing(args[0], func(x string) string {
			return emit.Function("IF", x+" IS NOT NULL", emit.Function("COALESCE", emit.Function("split_part", x, args[1].Text, args[2].Text), "''"))
		})
	case ir.OpFinds:
		return emit.Function("regexp_like", emit.Texts(args)...)
	case ir.OpOverlong:
		return "FALSE"
	case ir.OpTrim: // by itself it also takes other white space
		return emit.Function("TRIM", args[0].Text, "' '")
	case ir.OpConcat:
		return concat(emit.Texts(args))
	case ir.OpList:
		var arrays []string
		for texts := range slices.Chunk(emit.Texts(args[1:]), mostArguments) {
			arrays = append(arrays, "ARRAY["+emit.List(texts)+"]")
		}
		return emit.Function("array_join", strings.Join(arrays, " || "), args[0].Text)
	case ir.OpText:
		return asText(args[0], e.Args[0].Type)
	case ir.OpSHA256:
		return "lower(to_hex(sha256(" + emit.Function("to_utf8", args[0].Text) + ")))"
	case ir.OpHexValue:
		return emit.Function("from_base", args[0].Text, "16")
	}
	panic("trino: no spelling for " + string(e.Op))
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

// reusing spells an expression that needs its operand twice. A long operand is given a name, so that it is written once.
func reusing(operand emit.Operand, spell func(string) string) string {
	const longest = 100
	if len(operand.Text) <= longest {
		return spell(cmp.Or(operand.Atom, operand.Text))
	}
	return emit.Function("element_at", emit.Function("transform", "ARRAY["+operand.Text+"]", "__scd2c_x -> "+spell("__scd2c_x")), "1")
}

// lists compares with constants, so that the connector opens only those tables.
func lists(e ir.Expr) string {
	small := func(name ir.Expr) string { return quoteText(strings.ToLower(name.Value.Text)) }
	condition := "table_schema = current_schema"
	if e.Args[0].Value.Valid {
		condition = "table_schema = " + small(e.Args[0])
	}
	var names []string
	for _, name := range e.Args[1:] {
		names = append(names, small(name))
	}
	if len(names) > 0 {
		condition += " AND table_name" + emit.Function(" IN ", names...)
	}
	return emit.Block(condition)
}

// addMicros writes the fraction of the second anew, since the engine adds nothing finer than milliseconds.
func addMicros(moment, micros string, t value.Type) string {
	text := cast(cast(moment, timestamp), ir.Text)
	total := "(" + cast("substr("+text+", 21)", ir.BigInt) + " + " + micros + ")"
	fraction := "((" + total + " % 1000000 + 1000000) % 1000000)"
	second := emit.Function("date_add", "'second'", "("+total+" - "+fraction+") / 1000000", cast(moment, timestamp))
	spelled := "substr(" + cast(second, ir.Text) + ", 1, 20) || lpad(" + cast(fraction, ir.Text) + ", 6, '0')"
	return convert(cast(spelled, timestamp), value.Timestamp.Type(), t)
}
