// Package trino spells plans for Trino with the Iceberg connector.
//
// The engine has no transactions, temporary tables, variables or keys, so its batches are
// staged: see docs/trino.md. No statement depends on the session's time zone.
//
// The package imports no driver.
package trino

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

// Dialect returns the dialect of Trino, for tables in an Iceberg catalog.
func Dialect() plan.Dialect { return plan.Dialect(emit.Seal(dialect{})) }

type dialect struct{}

func (dialect) Name() string   { return "trino" }
func (dialect) Client() string { return "trino --catalog CATALOG --schema SCHEMA --file this.sql" }

func (dialect) Capabilities() ir.Capabilities {
	return ir.Capabilities{
		Catalogs: true, FoldsNames: true, ReopensWorkTables: true, BareOffsets: true, RowsAsText: true,
	}
}

func (dialect) Session(*ir.Table) []string { return nil }

// Quote gives small letters, as the engine does. UPDATE would not find a column by any other spelling.
func (dialect) Quote(name string) string {
	return `"` + strings.ReplaceAll(strings.ToLower(name), `"`, `""`) + `"`
}

// Staged steps have no lock and no variable, and never overwrite by an insert.
func (dialect) Lock(*ir.Table, int) string         { return "" }
func (dialect) Unlock(*ir.Table) string            { return "" }
func (dialect) Variable(string, value.Type) string { panic("trino: a step is not staged") }
func (dialect) Assign(string, string) string       { panic("trino: a step is not staged") }
func (dialect) Overwrite([]string) string          { return "" }

func (dialect) BeforeRaise() []string { return nil }

// Raise has the call at the top, since one whose column is unused is dropped.
func (dialect) Raise(query, column string) []string {
	return []string{"SELECT fail(COALESCE(" + column + ", 'refused')) FROM " + emit.Block(query)}
}

func (dialect) GroupKeys(column string, _ value.Type) []string { return []string{column} }

func (dialect) Catalog() string { return `"information_schema"."columns"` }

func (d dialect) CreateSchema(name string) string {
	return "CREATE SCHEMA IF NOT EXISTS " + d.Quote(name)
}

func (dialect) ColumnType(_ *ir.Table, c ir.Column) string { return typeName(c.Type) }

func (dialect) Allow(*ir.Table) []string { return nil }

func (dialect) Create(_ *ir.Table, name string, definitions []string) []string {
	return []string{"CREATE TABLE IF NOT EXISTS " + name + " (" + emit.List(definitions) + ")"}
}

func (dialect) Drop(_ *ir.Table, name string) string { return "DROP TABLE IF EXISTS " + name }

func (dialect) Retype(column, columnType string, _ bool) string {
	return "ALTER COLUMN " + column + " SET DATA TYPE " + columnType
}

// Retypes implements emit.Narrow, with the changes that Iceberg allows.
func (dialect) Retypes(from, to value.Type) bool {
	switch {
	case from.Kind == value.Decimal && to.Kind == value.Decimal:
		return from.Scale == to.Scale && from.Precision <= to.Precision
	case from.Kind == value.Int && to.Kind == value.BigInt:
		return true
	}
	return typeName(from) == typeName(to)
}

func (dialect) Join() string   { return "JOIN" }
func (dialect) Lookup() string { return "" }

// unaliased is for UPDATE and DELETE, which take no alias. Staged ones read no other table, and so need none.
func unaliased(table string) string { return strings.TrimSuffix(table, " AS "+ir.Written) }

func (dialect) Update(table, _, _ string, set []emit.Assignment, where string) string {
	assignments := make([]string, len(set))
	for i, a := range set {
		assignments[i] = a.Column + " = " + a.Value
	}
	return "UPDATE " + unaliased(table) + " SET " + emit.List(assignments) + where
}

func (dialect) Delete(table, _, _, where string) string {
	return "DELETE FROM " + unaliased(table) + where
}
