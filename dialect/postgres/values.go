package postgres

import (
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const (
	exact          = ` COLLATE "C"`
	longestVarchar = 10 << 20
)

func (d dialect) ColumnType(_ *ir.Table, c ir.Column) string {
	switch t := c.Type; {
	case t.Kind == value.Text && t.Length > 0 && t.Length <= longestVarchar:
		return fmt.Sprintf("VARCHAR(%d)", t.Length) + exact
	case isText(t):
		return "TEXT" + exact
	}
	return d.CastType(c.Type)
}

// isText holds for JSON too: the type json has no equality, and jsonb would respell values.
func isText(t value.Type) bool { return t.Kind == value.Text || t.Kind == value.JSON }

// CastType has no length for a text, since a cast would cut it.
func (dialect) CastType(t value.Type) string {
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

func (d dialect) Literal(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean, value.Int, value.BigInt:
		return strings.ToUpper(text)
	case value.Decimal:
		if !strings.Contains(text, ".") {
			return text + ".0" // or it would be an integer, and overflow as one
		}
		return text
	case value.Text, value.JSON:
		return quoteText(text)
	case value.Blob:
		return fmt.Sprintf("decode('%x', 'hex')", text)
	}
	return d.CastType(t) + " " + quoteText(text)
}

func quoteText(text string) string { return emit.Quoted(text, "E", `\u%04x`) }
