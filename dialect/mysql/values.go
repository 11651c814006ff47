package mysql

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// The VARCHARs of a row share 65,535 bytes, at four a character. Some are left for keys and other types.
const varcharBudget = 12000

func (d dialect) ColumnType(table *ir.Table, c ir.Column) string {
	switch c.Type.Kind {
	case value.Text:
		return textType(table, c)
	case value.JSON:
		return "LONGTEXT" // the JSON type would respell values, and cannot pass through a large sort
	case value.UUID:
		return "CHAR(36)"
	case value.Blob:
		return "LONGBLOB"
	case value.Boolean, value.Int, value.BigInt:
		return strings.ToUpper(c.Type.String())
	}
	return d.CastType(c.Type)
}

func textType(table *ir.Table, c ir.Column) string {
	length := c.Type.Length
	switch {
	case c.Share > 0 && (length == 0 || length > c.Share):
		length = c.Share
	case c.Share == 0 && (length == 0 || length*len(table.Columns) > varcharBudget):
		return "LONGTEXT"
	}
	return fmt.Sprintf("VARCHAR(%d)", length)
}

// innoDBRowBytes is a little under the 8,126 that a row has in a page of the default size.
const innoDBRowBytes = 7800

// widestRow estimates the most bytes of a row that stay in its page. A long value moves out and leaves a pointer.
func widestRow(table *ir.Table) (bytes int) {
	for _, c := range table.Columns {
		short := c.Type.Length > 0 && c.Type.Length < 64 && c.Type.Length*len(table.Columns) <= varcharBudget
		switch kind := c.Type.Kind; {
		case c.Share > 0 && kind == value.Text:
			bytes += 4 * c.Share
		case kind == value.Text && short:
			bytes += 4*c.Type.Length + 1
		case kind == value.UUID:
			bytes += 4*36 + 1
		case kind == value.Text || kind == value.JSON || kind == value.Blob:
			bytes += 42
		default:
			bytes += max(8, c.Type.Precision/2)
		}
	}
	return bytes
}

// fitsMemory reports whether the MEMORY engine suits a table.
// It holds no long values, and gives each VARCHAR its full length.
func fitsMemory(table *ir.Table) bool {
	const widest = 1024
	bytes := 0
	for _, c := range table.Columns {
		switch spelled := (dialect{}).ColumnType(table, c); {
		case strings.HasPrefix(spelled, "LONG"):
			return false
		case c.Type.Kind == value.Text && c.Choices == nil:
			bytes += 4 * cmp.Or(c.Share, c.Type.Length)
		default:
			bytes += 8
		}
	}
	return bytes <= widest
}

func (dialect) CastType(t value.Type) string {
	switch t.Kind {
	case value.Int, value.BigInt, value.Boolean:
		return "SIGNED"
	case value.Text, value.JSON, value.UUID:
		return "CHAR"
	case value.Blob:
		return "BINARY"
	case value.Time:
		return "TIME(6)"
	case value.Timestamp, value.TimestampTZ:
		return "DATETIME(6)" // TIMESTAMP ends in 2038 and follows the session's zone
	}
	return strings.ToUpper(t.String())
}

func (d dialect) Literal(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean, value.Int, value.BigInt, value.Decimal:
		return strings.ToUpper(text)
	case value.Double:
		if strings.Contains(text, "e") {
			return text
		}
		return text + "e0" // without an exponent it would be a decimal
	case value.Blob:
		return fmt.Sprintf("X'%x'", text)
	case value.Date, value.Time:
		return strings.ToUpper(t.String()) + " '" + text + "'"
	case value.Timestamp, value.TimestampTZ:
		return "TIMESTAMP '" + strings.Replace(strings.TrimSuffix(text, "Z"), "T", " ", 1) + "'"
	}
	return d.quoteText(text)
}

// quoteText relies on the session's sql_mode, in which a backslash escapes.
// In any other the text still ends where it should.
func (d dialect) quoteText(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Sprintf("_utf8mb4 X'%x' COLLATE %s", text, d.collation)
	}
	return "'" + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), "'", "''") + "'"
}
