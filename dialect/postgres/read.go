package postgres

import (
	"fmt"
	"math"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// fits tests the pattern before any cast, since a failed cast ends the transaction.
func fits(text string, t value.Type) string {
	inRange, excluded, number := "TRUE", emit.Excluded(t), "CAST("+text+" AS NUMERIC)"
	switch t.Kind {
	case value.Boolean:
		return "(lower(" + text + ") IN ('true', 'false', '1', '0'))"
	case value.Text:
		return fmt.Sprintf("(length(%s) <= %d)", text, t.Length)
	case value.JSON:
		return isJSON(text)
	case value.Int:
		inRange = fmt.Sprintf("%s BETWEEN %d AND %d", number, math.MinInt32, math.MaxInt32)
	case value.BigInt:
		inRange = fmt.Sprintf("%s BETWEEN %d AND %d", number, int64(math.MinInt64), int64(math.MaxInt64))
	case value.Decimal:
		inRange = text + " ~ '[0-9]'"
	case value.Double:
		inRange = fmt.Sprintf("%s = 0 OR abs(%[1]s) BETWEEN 2.5e-324 AND 1.7976931348623158e308", number)
	case value.Date, value.Timestamp, value.TimestampTZ:
		lastDay := "EXTRACT(DAY FROM (left(" + text + ", 8) || '01')::DATE + INTERVAL '1 month - 1 day')"
		inRange = "substr(" + text + ", 9, 2)::INT BETWEEN 1 AND " + lastDay
		excluded += `|[+-]1[6-9]:..$` // the server knows no such zone
	}
	matches := text + " ~ " + emit.Text(dialect{}, "^("+emit.Pattern(t)+")$")
	if excluded != "" {
		matches += " AND " + text + " !~ " + emit.Text(dialect{}, excluded)
	}
	return "CASE WHEN " + matches + " THEN " + inRange + " END"
}

const (
	jsonString    = `"(?:[^"\\\x01-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"`
	jsonScalar    = `true|false|null|-?(?:0|[1-9][0-9]*)(?:[.][0-9]+)?(?:[eE][+-]?[0-9]+)?`
	jsonContainer = `\[(?:[s0](?:,[s0])*)?\]|\{(?:s:[s0](?:,s:[s0])*)?\}`
)

// isJSON does without IS JSON, which version 15 lacks. If the text is all tokens, it spells each
// string as s and each other value as 0, and then makes the innermost containers 0 until one value is left.
func isJSON(text string) string {
	pattern := func(text string) string { return emit.Text(dialect{}, text) }
	replace := func(in, what, with string) string {
		return emit.Function("regexp_replace", in, pattern(what), "'"+with+"'", "'g'")
	}
	tokens := replace(replace(replace(text, jsonString, "s"), jsonScalar, "0"), `[ \t\r\n]`, "")
	return "CASE WHEN " + text + " ~ " + pattern(`^(?:`+jsonString+`|`+jsonScalar+`|[][{}:, \t\r\n])*$`) + " THEN EXISTS " + emit.Block(
		"WITH RECURSIVE reduced(rest) AS "+emit.Block("SELECT "+tokens+" UNION SELECT "+replace("rest", jsonContainer, "0")+" FROM reduced")+
			" SELECT FROM reduced WHERE rest IN ('s', '0')") + " END"
}

func read(text string, t value.Type) string {
	switch t.Kind {
	case value.Text, value.JSON:
		return text
	case value.Int, value.BigInt:
		return cast("CAST("+text+" AS NUMERIC)", t)
	case value.Double:
		return "(" + cast(text, t) + " + 0)" // which turns -0 into 0
	case value.Timestamp:
		return cast(cast(text, value.TimestampTZ.Type()), t) // a direct cast would drop an offset
	}
	return cast(text, t)
}
