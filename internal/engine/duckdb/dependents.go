//go:build cgo

package duckdb

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Dependents implements engine.Dependencies.
// A view is never in the way, but an index keeps every column of its table as it is.
func (f *file) Dependents(d emit.Dialect, t *ir.Table) string {
	return "SELECT 'the index ' || index_name, column_name FROM information_schema.columns JOIN " +
		"(SELECT index_name, database_name AS table_catalog, schema_name AS table_schema, table_name " +
		"FROM duckdb_indexes()) USING (table_catalog, table_schema, table_name) WHERE " + emit.Expression(d, t.Listed())
}

// Definition implements engine.Dependencies.
func (f *file) Definition(d emit.Dialect, t *ir.Table) string {
	return "SELECT view_definition FROM information_schema.views WHERE " + emit.Expression(d, t.Listed())
}
