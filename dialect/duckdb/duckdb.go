// Package duckdb spells plans for DuckDB 1.4 and later.
//
// Tables get no index unless a key must be enforced: DuckDB joins by hashing,
// and its indexes only slow writes. A changed row is deleted and inserted
// again, which costs one scan where an UPDATE would rewrite whole columns.
//
// The package imports no driver.
package duckdb

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

// Dialect returns the dialect of DuckDB.
func Dialect() plan.Dialect { return plan.Dialect(emit.Seal(dialect{})) }

type dialect struct{ emit.FromAndUsing }

func (dialect) Name() string   { return "duckdb" }
func (dialect) Client() string { return "duckdb -bail FILE.duckdb < this.sql" }

func (dialect) Capabilities() ir.Capabilities {
	return ir.Capabilities{
		Transactions: true, TemporaryTables: true, Variables: true, Locks: true,
		Enums: true, SkipsBlocks: true, RowID: "rowid", ReopensWorkTables: true,
	}
}

func (dialect) Session(*ir.Table) []string {
	return []string{"SET autoinstall_known_extensions = false", "SET TimeZone = 'UTC'", "SET preserve_insertion_order = false"}
}

// Only one process can have the file open.
func (dialect) Lock(*ir.Table, int) string { return "" }
func (dialect) Unlock(*ir.Table) string    { return "" }

func (dialect) Catalog() string { return `"information_schema"."columns"` }

func (d dialect) CreateSchema(name string) string {
	return "CREATE SCHEMA IF NOT EXISTS " + d.Quote(name)
}

func (dialect) Respells(ir.Expr) bool { return false }

func (dialect) Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (dialect) Variable(name string, _ value.Type) string { return "getvariable('" + name + "')" }

func (dialect) Assign(variable, expression string) string {
	return "SET VARIABLE " + variable + " = " + expression
}

func (dialect) BeforeRaise() []string { return nil }

// Raise assigns, because a bare SELECT would print an empty table for each check that passes.
func (d dialect) Raise(query, column string) []string {
	return []string{d.Assign("scd2c_refusal", "(SELECT error(COALESCE("+column+", 'refused')) FROM "+emit.Block(query)+")")}
}

func (dialect) GroupKeys(column string, _ value.Type) []string { return []string{column} }

func (dialect) ColumnType(_ *ir.Table, c ir.Column) string { return typeName(c.Type) }

func (dialect) Allow(*ir.Table) []string { return nil }

func (d dialect) Create(table *ir.Table, name string, definitions []string) []string {
	if table.Guarded {
		definitions = append(definitions, emit.Keys(d, table)...)
	}
	start := "CREATE TABLE IF NOT EXISTS "
	if table.Work {
		start = "CREATE OR REPLACE TEMPORARY TABLE "
	}
	return []string{start + name + " (" + emit.List(definitions) + ")"}
}

func (dialect) Drop(_ *ir.Table, name string) string { return "DROP TABLE IF EXISTS " + name }

func (dialect) Retype(column, columnType string, _ bool) string {
	return "ALTER COLUMN " + column + " TYPE " + columnType
}

func (dialect) Join() string   { return "JOIN" }
func (dialect) Lookup() string { return "" }

func (dialect) Overwrite([]string) string { return "" }
