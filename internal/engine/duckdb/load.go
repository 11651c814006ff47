//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Encode writes CSV.
func (f *file) Encode(dst []byte, s *engine.Spool, row []value.Value) []byte {
	for i, v := range row {
		switch kind := s.Table.Columns[i].Type.Kind; {
		case !v.Valid:
		case kind == value.Blob:
			dst = append(dst, '"')
			for _, b := range []byte(v.Text) {
				dst = append(dst, '\\', 'x', "0123456789abcdef"[b>>4], "0123456789abcdef"[b&15])
			}
			dst = append(dst, '"')
		case kind == value.Text || kind == value.JSON:
			dst = append(append(append(dst, '"'), strings.ReplaceAll(v.Text, `"`, `""`)...), '"')
		default:
			dst = append(dst, v.Text...)
		}
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

// Load tells DuckDB's parallel CSV reader every setting, since left to itself it guesses and rounds.
func (f *file) Load(ctx context.Context, c *engine.Conn, s *engine.Spool) error {
	const insert = `INSERT INTO %s FROM read_csv(%s, columns = {%s}, auto_detect = false, header = false, ` +
		`delim = ',', quote = '"', escape = '"', new_line = '\n', allow_quoted_nulls = false, compression = 'none', ` +
		`hive_partitioning = false, max_line_size = %d, buffer_size = %d)`
	columns := make([]string, len(s.Table.Columns))
	for i, column := range s.Table.Columns {
		columns[i] = fmt.Sprintf("'c%d': '%s'", i, s.Dialect.ColumnType(s.Table, column))
	}
	file, err := s.Path()
	if err != nil {
		return err
	}
	table, path := emit.TableName(s.Dialect, s.Table), s.Dialect.Literal(file, ir.Text)
	line := max(s.Longest+1024, 128<<10)
	return c.ExecOften(ctx, fmt.Sprintf(insert, table, path, emit.List(columns), line, max(4*line, 4<<20)))
}

// ReadParquet implements engine.File.
func (f *file) ReadParquet(
	d emit.Dialect, path string, outputs []ir.Output, irregular ir.Expr, maxBytes int,
) (rows, faults string) {
	if strings.ContainsAny(path, "*?[") { // which DuckDB would take for a glob
		return "", ""
	}
	// Writers leave NaN out of a file's statistics, so DuckDB must not conclude from them that there is none.
	const options = "file_row_number = true, hive_partitioning = false, can_have_nan = true"
	from := " FROM " + emit.Function("read_parquet", d.Literal(path, ir.Text), options)
	columns, isFaulty := make([]string, len(outputs)), emit.Expression(d, irregular)
	for i, o := range outputs {
		spelled := emit.Expression(d, o.Expr)
		columns[i] = spelled + " AS " + d.Quote(o.Name)
		switch kind := o.Expr.Type.Kind; {
		case o.Expr.Op == ir.OpLiteral:
		case kind == value.Blob:
			isFaulty += fmt.Sprintf(" OR octet_length(%s) > %d", spelled, maxBytes)
		case kind == value.Text:
			isFaulty += fmt.Sprintf(" OR contains(%s, chr(0)) OR strlen(%[1]s) > %d", spelled, maxBytes)
		}
	}
	// In WHERE the engine would skip rows on the word of the file's statistics.
	return "SELECT " + emit.List(columns) + from, "SELECT 1" + from + " HAVING bool_or(" + isFaulty + ")"
}
