package postgres

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const (
	timestampText = "to_char($1, 'YYYY-MM-DD HH24:MI:SS.US')"
	readInteger   = "CAST(CAST($1 AS NUMERIC) AS $T)"
	extract       = "CAST(EXTRACT($O FROM $1) AS BIGINT)"
	rawText       = "(CAST($1 AS $T)" + exact + ")"

	// unicodeCases is a collation that knows the case of every letter, where "C" knows only ASCII.
	unicodeCases = ` COLLATE "und-x-icu"`
)

var templates = emit.Templates{
	Ops: map[ir.Op]string{
		ir.OpYear: extract, ir.OpMonth: extract, ir.OpDay: extract, ir.OpRawText: rawText, ir.OpFloatText: rawText,
		ir.OpSeeks:     "@1 = ANY (ARRAY[$2])", // an index can answer this, and neither a hash nor a merge join can
		ir.OpQuotient:  "CAST(div($*) AS $T)",
		ir.OpFinite:    "@1", // an overflow is an error
		ir.OpDateTrunc: "CAST(date_trunc($*) AS $T)",
		ir.OpMicros:    "CAST(EXTRACT(EPOCH FROM $1) * 1000000 AS $T)",
		ir.OpAddMicros: "(@1 + CAST(@2 || ' microseconds' AS INTERVAL))", // a product would go through a double
		ir.OpNow:       "statement_timestamp()",
		ir.OpUnique:    "CAST(gen_random_uuid() AS $T)",
		ir.OpTableName: "@1", // names are always quoted, and so keep their case
		ir.OpLength:    "length($1)",
		ir.OpRight:     "right($*)",
		ir.OpSplitPart: "split_part($*)",
		ir.OpFinds:     "(@1" + exact + " ~ @2)",
		ir.OpOverlong:  "(length($1) > $2)",
		ir.OpTrim:      "btrim($1)",
		ir.OpSHA256:    "encode(sha256(convert_to($1, 'UTF8')), 'hex')",
		ir.OpHexValue:  "('x' || lpad($1, 16, '0'))::BIT(64)::BIGINT",
		ir.OpLowerName: `lower(@1 COLLATE "default")`, // which must work on a server without ICU
		// ICU would make İ two characters, and Σ another at the end of a word.
		ir.OpLower: "(lower(translate(@1" + unicodeCases + ", 'İΣ', 'iσ'))" + exact + ")",
		// One character at a time, to leave those such as ß that ICU would make several.
		ir.OpUpper: "((SELECT string_agg(CASE WHEN length(upper(c)) = 1 THEN upper(c) ELSE c END, '') " +
			"FROM regexp_split_to_table(" + emit.CapitalIotas + unicodeCases + ", '') " +
			"AS __scd2c_letters(c))" + exact + ")",
		// A cast would take the backslashes of a text for escapes.
		ir.OpRawBytes: "CASE WHEN pg_typeof($1) = 'text'::REGTYPE THEN convert_to(CAST($1 AS TEXT), 'UTF8') " +
			"ELSE CAST($1 AS $T) END",
	},
	AsText: map[value.Kind]string{
		value.Timestamp: timestampText, value.TimestampTZ: timestampText,
		value.Time: "to_char($1, 'HH24:MI:SS.US')",
		value.Blob: "upper(encode($1, 'hex'))",
	},
	Read: map[value.Kind]string{
		value.Text: "$1", value.JSON: "$1", value.Int: readInteger, value.BigInt: readInteger,
		value.Timestamp: "CAST(CAST($1 AS TIMESTAMPTZ) AS $T)", // a direct cast would drop an offset
	},
}

func (d dialect) Spell(c emit.Call) string {
	const mostArguments = 100
	switch c.Op {
	case ir.OpVariable: // a subquery, so that it is read once and not for each row
		return "(SELECT (current_setting(" + setting(c.Name) + ")::" + d.CastType(c.Type) + "[])[1])"
	case ir.OpRow:
		for i, field := range c.Args {
			if lacksCollation(field) {
				c.Texts[i] = c.Atom(i) + exact
			}
		}
	case ir.OpOr:
		return d.openBound(c)
	case ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe:
		if lacksCollation(c.Args[0]) {
			return c.Fill("@1" + exact + " $O @2")
		}
	case ir.OpBetween:
		if lacksCollation(c.Args[0]) {
			return c.Fill("@1" + exact + " BETWEEN @2 AND @3")
		}
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply:
		return arithmetic(c)
	case ir.OpMin, ir.OpMax:
		return extreme(c)
	case ir.OpHighest, ir.OpLowest:
		if isText(c.Type) {
			c.Texts[0] = c.Atom(0) + exact
		}
		return emit.Function(map[ir.Op]string{ir.OpHighest: "GREATEST", ir.OpLowest: "LEAST"}[c.Op], c.Texts...)
	case ir.OpList:
		if len(c.Args) > mostArguments {
			return emit.Function("array_to_string", "ARRAY["+emit.List(c.Texts[1:])+"]", c.Texts[0])
		}
	case ir.OpQuickHash:
		return quickHash(c)
	case ir.OpLists:
		return d.lists(c.Expr)
	case ir.OpFits:
		if c.Args[1].Type.Kind == value.JSON {
			return isJSON(c.Texts[0])
		}
	}
	return templates.Spell(c)
}

// unhashed is what a type's own hash leaves out: it folds 64 bits to 32, drops a sign, or takes 0 for NULL.
var unhashed = map[value.Kind]string{
	value.BigInt: "@1 >> 32", value.Decimal: "@1 < 0", value.Double: "@1 IS NULL", value.Time: "date_part('epoch', $1)",
	value.Timestamp: "date_part('epoch', $1)", value.TimestampTZ: "date_part('epoch', $1)",
}

// quickHash takes the hashes that place rows in partitions, and so last from one version to the next. That of a row
// only adds up those of its fields. It is mixed once more, or a total would not show values that have changed rows.
func quickHash(c emit.Call) string {
	fields := slices.Clone(c.Texts[1:])
	for i, field := range c.Args[1:] {
		if rest := unhashed[field.Type.Kind]; rest != "" {
			fields = append(fields, strings.NewReplacer("@1", c.Atom(i+1), "$1", c.Texts[i+1]).Replace(rest))
		}
	}
	return "hashint4extended(0, hash_record_extended(" + emit.Function("ROW", fields...) + ", 0))"
}

// lacksCollation holds for a text that comes from no column, and so has the database's collation.
// A row can have none; its fields do.
func lacksCollation(e ir.Expr) bool { return isText(e.Type) && e.Op != ir.OpColumn && e.Op != ir.OpRow }

// arithmetic gives integers 64 bits, and makes a decimal overflow where its type ends, as NUMERIC itself never does.
func arithmetic(c emit.Call) string {
	switch {
	case c.MayBeNarrow():
		return c.Fill("CAST($1 AS BIGINT) $O @2")
	case c.Type.Precision == value.MaxPrecision:
		return c.Fill("CAST(@1 $O @2 AS $T)")
	}
	return c.Fill("@1 $O @2")
}

// extreme spells MIN and MAX for text, and for the types that lack them.
func extreme(c emit.Call) string {
	over := ""
	if c.Over != nil {
		over = " OVER " + c.Over.Name
	}
	switch c.Type.Kind {
	case value.Boolean:
		return c.Fill(map[ir.Op]string{ir.OpMin: "bool_and($1)", ir.OpMax: "bool_or($1)"}[c.Op] + over)
	case value.UUID:
		return c.Fill("CAST($O(CAST($1 AS TEXT)" + exact + ")" + over + " AS $T)")
	case value.Blob:
		return c.Fill("decode($O(encode($1, 'hex')" + exact + ")" + over + ", 'hex')")
	case value.Text, value.JSON:
		return c.Fill("$O(@1" + exact + ")" + over)
	}
	return ""
}

func (d dialect) lists(e ir.Expr) string {
	var tables []string
	for _, name := range e.Args[1:] {
		table := &ir.Table{Schema: e.Args[0].Value.Text, Name: name.Value.Text}
		tables = append(tables, "to_regclass("+quoteText(emit.TableName(d, table))+")")
	}
	return "(attrelid" + emit.Function(" IN ", tables...) + ")"
}

// openBound spells "v IS NULL OR x IS NULL OR x >= v" for a variable v, as in the read of a table by its cursor, so
// that an index on x can answer it. The planner does not know v, and for its sake would scan the table.
func (d dialect) openBound(or emit.Call) string {
	terms := or.Args
	if len(terms) != 3 || terms[0].Op != ir.OpIsNull || terms[1].Op != ir.OpIsNull || terms[2].Op != ir.OpGe {
		return ""
	}
	same := func(a, b ir.Expr, op ir.Op) bool { return a.Op == op && b.Op == op && a.Of == b.Of && a.Name == b.Name }
	x, v := terms[2].Args[0], terms[2].Args[1]
	least := "'-infinity'"
	switch {
	case !same(terms[0].Args[0], v, ir.OpVariable), !same(terms[1].Args[0], x, ir.OpColumn),
		!v.Type.IsNumber() && !v.Type.IsMoment():
		return ""
	case v.Type.IsInteger():
		least = "-9223372036854775808"
	case v.Type.Kind == value.Decimal:
		least = "NUMERIC " + least
	}
	from := func(bound string) string {
		return emit.Expression(d, x) + " >= " + emit.Function("COALESCE", bound, least)
	}
	// Outside a subquery the planner can estimate v, but a scan reads it anew for each row that gets so far.
	once := emit.Expression(d, v)
	return or.Texts[1] + " OR " + from(once) + " AND " + from(strings.Replace(once, "SELECT ", "", 1))
}
