// Package trino spells plans for Trino with the Iceberg connector.
//
// The engine has no transactions, temporary tables, variables or keys, so its batches are
// staged: see docs/trino.md. No statement depends on the session's time zone.
//
// The package imports no driver.
package trino

import (
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

// Dialect returns the dialect of Trino, for tables in an Iceberg catalog.
func Dialect() plan.Dialect { return plan.Dialect(emit.Seal(dialect{})) }

type dialect struct{ emit.Standard }

func (dialect) Name() string   { return "trino" }
func (dialect) Client() string { return "trino --catalog CATALOG --schema SCHEMA --file this.sql" }

func (dialect) Capabilities() ir.Capabilities {
	return ir.Capabilities{
		Catalogs: true, FoldsNames: true, ReopensWorkTables: true, BareOffsets: true, RowsAsText: true,
	}
}

// Quote gives small letters, as the engine does. UPDATE would not find a column by any other spelling.
func (d dialect) Quote(name string) string { return d.Standard.Quote(strings.ToLower(name)) }

// Assign is never asked for, since package staged leaves no variable.
func (dialect) Assign(string, string, bool) string { return "" }

// Raise has the call at the top, since one whose column is unused is dropped.
func (dialect) Raise(query string) []string {
	return []string{"SELECT fail(COALESCE(why, 'refused')) FROM " + emit.Block(query) + " AS r(why)"}
}

// Retype makes only the changes that Iceberg allows.
func (d dialect) Retype(change ir.Alter, column, columnType string) string {
	from, to := change.WasType, change.Column.Type
	areDecimals := from.Kind == value.Decimal && to.Kind == value.Decimal
	gainsDigits := areDecimals && from.Scale == to.Scale && from.Precision <= to.Precision
	if gainsDigits || from.Kind == value.Int && to.Kind == value.BigInt || d.CastType(from) == d.CastType(to) {
		return "ALTER COLUMN " + column + " SET DATA TYPE " + columnType
	}
	return ""
}

// unaliased is for UPDATE and DELETE, which take no alias. Staged ones read no other table, and so need none.
func unaliased(table string) string { return strings.TrimSuffix(table, " AS "+ir.Written) }

func (d dialect) Update(table, _, _ string, set []string, where string) string {
	return d.Standard.Update(unaliased(table), "", "", set, where)
}

func (dialect) Delete(table, _, _, where string) string {
	return "DELETE FROM " + unaliased(table) + where
}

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
