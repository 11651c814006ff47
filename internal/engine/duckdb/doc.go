// Package duckdb is the driver of embedded DuckDB.
// It needs cgo; without that it still builds, and says so when given a file.
package duckdb
