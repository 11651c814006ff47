package trino

import (
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

func (d dialect) ColumnType(_ *ir.Table, c ir.Column) string { return d.CastType(c.Type) }

// CastType has no length for a text, which Iceberg would drop and a cast would cut to.
// A uuid is text too, since the engine's own type does not sort as its text does.
func (dialect) CastType(t value.Type) string {
	switch t.Kind {
	case value.Text, value.JSON, value.UUID:
		return "VARCHAR"
	case value.Int:
		return "INTEGER"
	case value.Blob:
		return "VARBINARY"
	case value.Time, value.Timestamp:
		return strings.ToUpper(t.String()) + "(6)"
	case value.TimestampTZ:
		return "TIMESTAMP(6) WITH TIME ZONE"
	}
	return strings.ToUpper(t.String())
}

func (dialect) ContinuesLiterals() bool { return false }

func (d dialect) Literal(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean, value.Int, value.BigInt:
		return strings.ToUpper(text)
	case value.Text, value.JSON, value.UUID:
		return quoteText(text)
	case value.Blob:
		return fmt.Sprintf("from_hex('%x')", text)
	case value.Timestamp, value.TimestampTZ:
		return "TIMESTAMP " + quoteText(strings.NewReplacer("T", " ", "Z", " UTC").Replace(text))
	}
	keyword, _, _ := strings.Cut(d.CastType(t), "(")
	return keyword + " " + quoteText(text)
}

func quoteText(text string) string { return emit.Quoted(text, "U&", `\%04x`) }
