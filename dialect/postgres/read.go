package postgres

import (
	"cmp"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const inMonth = "substr($1, 9, 2)::INT BETWEEN 1 AND " +
	"EXTRACT(DAY FROM (left($1, 8) || '01')::DATE + INTERVAL '1 month - 1 day')"

// ranges are what a text must meet besides its pattern.
var ranges = map[value.Kind]string{
	value.Date: inMonth, value.Timestamp: inMonth, value.TimestampTZ: inMonth,
	value.Int:     "CAST($1 AS NUMERIC) BETWEEN -2147483648 AND 2147483647",
	value.BigInt:  "CAST($1 AS NUMERIC) BETWEEN -9223372036854775808 AND 9223372036854775807",
	value.Decimal: "$1 ~ '[0-9]'",
	value.Double:  "CAST($1 AS NUMERIC) = 0 OR abs(CAST($1 AS NUMERIC)) BETWEEN 2.5e-324 AND 1.7976931348623158e308",
}

// Fits tests the pattern before any cast, since a failed cast ends the transaction.
func (d dialect) Fits(c emit.Call, t value.Type) string {
	excluded := emit.Excluded(t)
	if t.IsMoment() {
		excluded += `|[+-]1[6-9]:..$` // the server knows no such zone
	}
	matches := c.Texts[0] + " ~ " + emit.Text(d, "^("+emit.Pattern(t)+")$")
	if excluded != "" {
		matches += " AND " + c.Texts[0] + " !~ " + emit.Text(d, excluded)
	}
	return "CASE WHEN " + matches + " THEN " + c.Fill(cmp.Or(ranges[t.Kind], "TRUE")) + " END"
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
	isTokens := text + " ~ " + pattern(`^(?:`+jsonString+`|`+jsonScalar+`|[][{}:, \t\r\n])*$`)
	steps := "SELECT " + tokens + " UNION SELECT " + replace("rest", jsonContainer, "0") + " FROM reduced"
	oneValue := "WITH RECURSIVE reduced(rest) AS (" + steps + ") SELECT FROM reduced WHERE rest IN ('s', '0')"
	return "CASE WHEN " + isTokens + " THEN EXISTS (" + oneValue + ") END"
}
