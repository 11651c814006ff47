package trino

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// typeName has no length for a text, which Iceberg would drop and a cast would cut to.
// A uuid is text too, since the engine's own type does not sort as its text does.
func typeName(t value.Type) string {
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

func cast(operand string, t value.Type) string { return "CAST(" + operand + " AS " + typeName(t) + ")" }

var timestamp = value.Timestamp.Type()

// convert is a cast that takes UTC where the engine would take the session's zone.
func convert(operand string, from, to value.Type) string {
	switch {
	case from.Kind == to.Kind:
	case from.Kind == value.Text && to.Kind != value.Blob:
		return read(operand, to)
	case to.Kind == value.Text:
		return asText(emit.Operand{Text: operand, Atom: emit.Block(operand)}, from)
	case to.Kind == value.TimestampTZ:
		return emit.Function("with_timezone", cast(operand, timestamp), "'UTC'")
	case from.Kind == value.Decimal && to.Kind == value.Double: // only by way of text is it rounded to the nearest
		operand = cast(operand, ir.Text)
	}
	return cast(operand, to) // a value with a zone is always in UTC, and keeps its own clock time
}

func (dialect) Null(t value.Type) string {
	if t.Kind == 0 {
		return "NULL"
	}
	return cast("NULL", t)
}

func (dialect) ContinuesLiterals() bool { return false }

func (dialect) Literal(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean:
		return strings.ToUpper(text)
	case value.Int, value.BigInt:
		return text
	case value.Text, value.JSON, value.UUID:
		return quoteText(text)
	case value.Blob:
		return "from_hex('" + hex.EncodeToString([]byte(text)) + "')"
	case value.Timestamp, value.TimestampTZ:
		return "TIMESTAMP " + quoteText(strings.NewReplacer("T", " ", "Z", " UTC").Replace(text))
	}
	keyword, _, _ := strings.Cut(typeName(t), "(")
	return keyword + " " + quoteText(text)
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
			fmt.Fprintf(&escaped, `\%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return "U&'" + escaped.String() + "'"
}

func asText(operand emit.Operand, t value.Type) string {
	switch t.Kind {
	case value.Timestamp, value.TimestampTZ:
		return cast(cast(operand.Text, timestamp), ir.Text)
	case value.Time:
		return cast(cast(operand.Text, t), ir.Text)
	case value.Double:
		return cast(operand.Atom+" + 0", ir.Text) // which turns -0 into 0
	case value.Blob:
		return emit.Function("to_hex", operand.Text)
	case value.Decimal:
		return cast(cast(operand.Text, value.DecimalType(value.MaxPrecision, t.Scale)), ir.Text)
	}
	return cast(operand.Text, ir.Text)
}
