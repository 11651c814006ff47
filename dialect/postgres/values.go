package postgres

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

const (
	exact          = ` COLLATE "C"`
	longestVarchar = 10 << 20
)

func (dialect) ColumnType(_ *ir.Table, c ir.Column) string {
	switch t := c.Type; {
	case t.Kind == value.Text && t.Length > 0 && t.Length <= longestVarchar:
		return fmt.Sprintf("VARCHAR(%d)", t.Length) + exact
	case isText(t):
		return "TEXT" + exact
	}
	return typeName(c.Type)
}

// isText holds for JSON too: the type json has no equality, and jsonb would respell values.
func isText(t value.Type) bool { return t.Kind == value.Text || t.Kind == value.JSON }

// typeName has no length for a text, since a cast would cut it.
func typeName(t value.Type) string {
	switch t.Kind {
	case value.Text, value.JSON:
		return "TEXT"
	case value.Double:
		return "FLOAT8"
	case value.Blob:
		return "BYTEA"
	}
	return strings.ToUpper(t.String())
}

func cast(operand string, t value.Type) string { return "CAST(" + operand + " AS " + typeName(t) + ")" }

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
	case value.Int, value.BigInt:
		return text
	case value.Decimal:
		if !strings.Contains(text, ".") {
			return text + ".0" // or it would be an integer, and overflow as one
		}
		return text
	case value.Text, value.JSON:
		return quoteText(text)
	case value.Blob:
		return "decode('" + hex.EncodeToString([]byte(text)) + "', 'hex')"
	}
	return typeName(t) + " " + quoteText(text)
}

// quoteText spells control characters by number, to keep a literal on one line.
func quoteText(text string) string {
	text = strings.ReplaceAll(text, "'", "''")
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return "'" + text + "'"
	}
	var escaped strings.Builder
	for _, r := range text {
		if r == '\\' || unicode.IsControl(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return "E'" + escaped.String() + "'"
}

func (dialect) ContinuesLiterals() bool { return true }
