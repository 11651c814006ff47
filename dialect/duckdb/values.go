package duckdb

import (
	"encoding/hex"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/internal/core/value"
)

func typeName(t value.Type) string {
	switch t.Kind {
	case value.Text:
		return "VARCHAR" // DuckDB would ignore a length
	case value.Int:
		return "INTEGER"
	}
	return strings.ToUpper(t.String())
}

func (dialect) Null(t value.Type) string {
	if t.Kind == 0 {
		return "NULL"
	}
	return cast("NULL", t)
}

func (dialect) Literal(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean:
		return strings.ToUpper(text)
	case value.Int, value.BigInt, value.Decimal:
		return text
	case value.Text:
		return quoteText(text)
	case value.Blob:
		return "from_hex('" + hex.EncodeToString([]byte(text)) + "')"
	case value.Double, value.JSON:
		return cast(quoteText(text), t)
	}
	return typeName(t) + " " + quoteText(text)
}

func quoteText(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "decode(from_hex('" + hex.EncodeToString([]byte(text)) + "'))"
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

func cast(operand string, t value.Type) string { return "CAST(" + operand + " AS " + typeName(t) + ")" }

func (dialect) ContinuesLiterals() bool { return true }
