package postgres

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const mostArguments = 100

func (dialect) Respells(e ir.Expr) bool {
	switch e.Op {
	case ir.OpYear, ir.OpMonth, ir.OpDay, ir.OpLower, ir.OpLowerName, ir.OpTableName:
		return true
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply:
		return e.Type.Kind == value.Decimal || e.Type.IsInteger() && !slices.ContainsFunc(e.Args, isWide)
	case ir.OpMin, ir.OpMax:
		return isText(e.Type) || slices.Contains([]value.Kind{value.Boolean, value.UUID, value.Blob}, e.Type.Kind)
	case ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe, ir.OpBetween:
		return lacksCollation(e.Args[0])
	case ir.OpRow:
		return slices.ContainsFunc(e.Args, lacksCollation)
	case ir.OpList:
		return len(e.Args) > mostArguments
	}
	return isOpenBound(e)
}

// lacksCollation holds for a text that comes from no column, and so has the database's collation. A row can have none; its parts do.
func lacksCollation(e ir.Expr) bool { return isText(e.Type) && e.Op != ir.OpColumn && e.Op != ir.OpRow }

// isWide reports whether the server is sure to take an integer for a bigint. A small constant has 32 bits.
func isWide(e ir.Expr) bool {
	return e.Type == ir.BigInt && slices.Contains([]ir.Op{ir.OpColumn, ir.OpVariable, ir.OpCast, ir.OpCount, ir.OpAdd, ir.OpSubtract, ir.OpMultiply}, e.Op)
}

func (d dialect) Call(e ir.Expr, args []emit.Operand) string {
	switch e.Op {
	case ir.OpRow:
		parts := emit.Texts(args)
		for i, part := range e.Args {
			if lacksCollation(part) {
				parts[i] = args[i].Atom + exact
			}
		}
		return emit.Function("", parts...)
	case ir.OpSame:
		return args[0].Atom + " IS NOT DISTINCT FROM " + args[1].Atom
	case ir.OpDiffers:
		return args[0].Atom + " IS DISTINCT FROM " + args[1].Atom
	case ir.OpOr:
		return d.openBound(e, args)
	case ir.OpSeeks: // an index can answer this, and neither a hash join nor a merge join can
		return args[0].Atom + " = ANY (ARRAY[" + args[1].Text + "])"
	case ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe:
		return args[0].Atom + exact + " " + string(e.Op) + " " + args[1].Atom
	case ir.OpBetween:
		return args[0].Atom + exact + " BETWEEN " + args[1].Atom + " AND " + args[2].Atom
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply:
		return arithmetic(e, args)
	case ir.OpQuotient:
		return cast(emit.Function("div", emit.Texts(args)...), e.Type)
	case ir.OpDivisor:
		return emit.Function("NULLIF", args[0].Text, "0")
	case ir.OpFinite: // an overflow is an error
		return args[0].Atom
	case ir.OpMin, ir.OpMax:
		return extreme(e, args[0])
	case ir.OpYear, ir.OpMonth, ir.OpDay:
		return cast("EXTRACT("+string(e.Op)+" FROM "+args[0].Text+")", ir.BigInt)
	case ir.OpHighest, ir.OpLowest:
		texts := emit.Texts(args)
		if isText(e.Type) {
			texts[0] = args[0].Atom + exact
		}
		return emit.Function(map[ir.Op]string{ir.OpHighest: "GREATEST", ir.OpLowest: "LEAST"}[e.Op], texts...)
	case ir.OpDateTrunc:
		return cast(emit.Function("date_trunc", emit.Texts(args)...), e.Type)
	case ir.OpCast:
		return cast(args[0].Text, e.Type)
	case ir.OpMicros:
		return cast("EXTRACT(EPOCH FROM "+args[0].Text+") * 1000000", e.Type)
	case ir.OpAddMicros: // a product would go through a double
		return "(" + args[0].Atom + " + CAST(" + args[1].Atom + " || ' microseconds' AS INTERVAL))"
	case ir.OpNow:
		return cast("statement_timestamp()", e.Type)
	case ir.OpUnique:
		return cast("gen_random_uuid()", e.Type)
	case ir.OpTableName: // names are always quoted, and so keep their case
		return args[0].Atom
	case ir.OpLists:
		return d.lists(e)
	case ir.OpAsFloat:
		return cast("CAST("+args[0].Text+" AS REAL)", e.Type)
	case ir.OpRawText, ir.OpFloatText:
		return "(" + cast(args[0].Text, e.Type) + exact + ")"
	case ir.OpRawBytes: // a cast would take the backslashes of a text for escapes
		return "CASE WHEN pg_typeof(" + args[0].Text + ") = 'text'::REGTYPE THEN convert_to(" + cast(args[0].Text, ir.Text) + ", 'UTF8') ELSE " + cast(args[0].Text, e.Type) + " END"
	case ir.OpFits:
		return fits(args[0].Text, e.Args[1].Type)
	case ir.OpRead:
		return read(args[0].Text, e.Type)
	}
	return textFunction(e, args)
}

func textFunction(e ir.Expr, args []emit.Operand) string {
	switch e.Op {
	case ir.OpLength:
		return emit.Function("length", args[0].Text)
	case ir.OpRight, ir.OpSplitPart:
		return emit.Function(strings.ToLower(string(e.Op)), emit.Texts(args)...)
	case ir.OpFinds:
		return "(" + args[0].Atom + exact + " ~ " + args[1].Atom + ")"
	case ir.OpOverlong:
		return "(length(" + args[0].Text + ") > " + args[1].Text + ")"
	case ir.OpTrim:
		return emit.Function("btrim", args[0].Text)
	case ir.OpLowerName: // which must work on a server without ICU
		return "lower(" + args[0].Atom + ` COLLATE "default")`
	case ir.OpLower: // ICU would make İ two characters, and Σ another at the end of a word
		return "(lower(translate(" + args[0].Atom + unicodeCases + ", 'İΣ', 'iσ'))" + exact + ")"
	case ir.OpUpper: // one character at a time, to leave those such as ß that ICU would make several
		return "((SELECT string_agg(CASE WHEN length(upper(c)) = 1 THEN upper(c) ELSE c END, '') FROM regexp_split_to_table(" +
			emit.Function("translate", args[0].Text, withIota, capitalsWithIota) + unicodeCases + ", '') AS __scd2c_letters(c))" + exact + ")"
	case ir.OpConcat: // the function would pass over a NULL
		atoms := make([]string, len(args))
		for i, arg := range args {
			atoms[i] = arg.Atom
		}
		if text := strings.Join(atoms, " || "); len(text) < 80 {
			return "(" + text + ")"
		}
		return emit.Block(strings.Join(atoms, "\n|| "))
	case ir.OpList:
		return emit.Function("array_to_string", "ARRAY["+strings.Join(emit.Texts(args[1:]), ", ")+"]", args[0].Text)
	case ir.OpText:
		return asText(args[0], e.Args[0].Type)
	case ir.OpSHA256:
		return "encode(sha256(" + emit.Function("convert_to", args[0].Text, "'UTF8'") + "), 'hex')"
	case ir.OpHexValue:
		return "('x' || " + emit.Function("lpad", args[0].Text, "16", "'0'") + ")::BIT(64)::BIGINT"
	}
	panic("postgres: no spelling for " + string(e.Op))
}

// unicodeCases is a collation that knows the case of every letter, where "C" knows only ASCII.
const unicodeCases = ` COLLATE "und-x-icu"`

// ICU makes two capitals of each of these letters, where other engines make one.
const withIota, capitalsWithIota = "'ᾀᾁᾂᾃᾄᾅᾆᾇᾐᾑᾒᾓᾔᾕᾖᾗᾠᾡᾢᾣᾤᾥᾦᾧᾳῃῳ'", "'ᾈᾉᾊᾋᾌᾍᾎᾏᾘᾙᾚᾛᾜᾝᾞᾟᾨᾩᾪᾫᾬᾭᾮᾯᾼῌῼ'"

// arithmetic gives integers 64 bits, and makes a decimal overflow where its type ends: numeric itself has no such limit.
func arithmetic(e ir.Expr, args []emit.Operand) string {
	rest := " " + string(e.Op) + " " + args[1].Atom
	if e.Type.IsInteger() {
		return cast(args[0].Text, ir.BigInt) + rest
	}
	if e.Type.Precision == value.MaxPrecision {
		return cast(args[0].Atom+rest, e.Type)
	}
	return args[0].Atom + rest
}

// extreme spells MIN and MAX for the types that lack them.
func extreme(e ir.Expr, arg emit.Operand) string {
	name, over := string(e.Op), ""
	if e.Over != nil {
		over = " OVER " + e.Over.Name
	}
	switch e.Type.Kind {
	case value.Boolean:
		return emit.Function(map[ir.Op]string{ir.OpMin: "bool_and", ir.OpMax: "bool_or"}[e.Op], arg.Text) + over
	case value.UUID:
		return cast(emit.Function(name, cast(arg.Text, ir.Text)+exact)+over, e.Type)
	case value.Blob:
		return "decode(" + emit.Function(name, "encode("+arg.Text+", 'hex')"+exact) + over + ", 'hex')"
	}
	return emit.Function(name, arg.Atom+exact) + over
}

func (d dialect) lists(e ir.Expr) string {
	var tables []string
	for _, name := range e.Args[1:] {
		table := &ir.Table{Schema: e.Args[0].Value.Text, Name: name.Value.Text}
		tables = append(tables, "to_regclass("+quoteText(emit.TableName(d, table))+")")
	}
	return "(attrelid" + emit.Function(" IN ", tables...) + ")"
}

func asText(operand emit.Operand, t value.Type) string {
	switch t.Kind {
	case value.Timestamp, value.TimestampTZ:
		return emit.Function("to_char", operand.Text, "'YYYY-MM-DD HH24:MI:SS.US'")
	case value.Time:
		return emit.Function("to_char", operand.Text, "'HH24:MI:SS.US'")
	case value.Double:
		return cast(operand.Atom+" + 0", ir.Text) // which turns -0 into 0
	case value.Blob:
		return "upper(encode(" + operand.Text + ", 'hex'))"
	case value.Decimal:
		return cast(cast(operand.Text, value.DecimalType(value.MaxPrecision, t.Scale)), ir.Text)
	}
	return cast(operand.Text, ir.Text)
}
