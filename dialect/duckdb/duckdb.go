// Package duckdb spells plans for DuckDB 1.4 and later.
//
// Tables get no index unless a key must be enforced: DuckDB joins by hashing,
// and its indexes only slow writes. A changed row is deleted and inserted
// again, which costs one scan where an UPDATE would rewrite whole columns.
//
// The package imports no driver.
package duckdb

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

// Dialect returns the dialect of DuckDB.
func Dialect() plan.Dialect { return plan.Dialect(emit.Seal(dialect{})) }

type dialect struct{ emit.Standard }

func (dialect) Name() string   { return "duckdb" }
func (dialect) Client() string { return "duckdb -bail FILE.duckdb < this.sql" }

// Capabilities has Locks, with no statement for them, since only one process can have the file open.
func (dialect) Capabilities() ir.Capabilities {
	return ir.Capabilities{
		Transactions: true, TemporaryTables: true, Variables: true, Locks: true,
		Enums: true, HashJoins: true, SkipsBlocks: true, RowID: "rowid", ReopensWorkTables: true,
		CostlyPartitions: true,
	}
}

func (dialect) Session([]*ir.Table) []string {
	return []string{
		"SET autoinstall_known_extensions = false", "SET TimeZone = 'UTC'", "SET preserve_insertion_order = false",
	}
}

func (dialect) Assign(variable, expression string, _ bool) string {
	return "SET VARIABLE " + variable + " = " + expression
}

// Raise assigns, because a bare SELECT would print an empty table for each check that passes.
func (d dialect) Raise(query string) []string {
	failure := "[error(COALESCE(why, 'refused')) FOR why IN ARRAY" + emit.Block(query) + "]"
	return []string{d.Assign("scd2c_refusal", failure, false)}
}

func (d dialect) Create(table *ir.Table, name string, definitions []string) []string {
	if table.Guarded {
		definitions = emit.WithKeys(d, table, definitions)
	}
	if table.Work {
		return []string{"CREATE OR REPLACE TEMPORARY TABLE " + name + " " + emit.Block(emit.List(definitions))}
	}
	return d.Standard.Create(table, name, definitions)
}

// Move copies the rows in their order, since a table cannot leave its schema.
func (d dialect) Move(s ir.Move, from, to string) []string {
	rows, drop := "SELECT * FROM "+from+" ORDER BY rowid", "DROP TABLE "+from
	switch {
	case s.From.Schema == s.To.Schema:
		return d.Standard.Move(s, from, d.Quote(s.To.Name))
	case len(s.To.Columns) == 0:
		return []string{"CREATE TABLE " + to + " AS " + rows, drop}
	}
	return append(emit.Statement(d, ir.Create{Table: s.To}), "INSERT INTO "+to+" BY NAME "+rows, drop)
}

func (dialect) Retype(_ ir.Alter, column, columnType string) string {
	return "ALTER COLUMN " + column + " TYPE " + columnType
}

func (d dialect) ColumnType(_ *ir.Table, c ir.Column) string { return d.CastType(c.Type) }

func (dialect) CastType(t value.Type) string {
	switch t.Kind {
	case value.Text:
		return "VARCHAR" // DuckDB would ignore a length
	case value.Int:
		return "INTEGER"
	}
	return strings.ToUpper(t.String())
}

func (d dialect) Literal(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean, value.Int, value.BigInt, value.Decimal:
		return strings.ToUpper(text)
	case value.Text:
		return quoteText(text)
	case value.Blob:
		return fmt.Sprintf("from_hex('%x')", text)
	case value.Double, value.JSON:
		return emit.Cast(d, quoteText(text), t)
	}
	return d.CastType(t) + " " + quoteText(text)
}

func quoteText(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Sprintf("decode(from_hex('%x'))", text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
