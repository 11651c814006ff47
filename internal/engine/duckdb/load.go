//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// csvEncoder loads by DuckDB's parallel CSV reader. It is given canonical
// values and told every setting, since left to itself it guesses and rounds.
type csvEncoder struct {
	dialect emit.Dialect
	table   *ir.Table
	longest int
}

func (f *file) NewEncoder(d emit.Dialect, t *ir.Table) engine.Encoder {
	return &csvEncoder{dialect: d, table: t}
}

func (e *csvEncoder) Encode(dst []byte, row []value.Value) []byte {
	for i, v := range row {
		switch kind := e.table.Columns[i].Type.Kind; {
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
	e.longest = max(e.longest, len(dst))
	return dst
}

func (e *csvEncoder) Load(ctx context.Context, c *engine.Conn, file *scratch.File) error {
	columns := make([]string, len(e.table.Columns))
	for i, column := range e.table.Columns {
		columns[i] = fmt.Sprintf("'c%d': '%s'", i, e.dialect.ColumnType(e.table, column))
	}
	line := max(e.longest+1024, 128<<10)
	return c.ExecSQL(ctx, fmt.Sprintf(`INSERT INTO %s FROM read_csv(%s, columns = {%s}, auto_detect = false, header = false, `+
		`delim = ',', quote = '"', escape = '"', new_line = '\n', allow_quoted_nulls = false, compression = 'none', hive_partitioning = false, `+
		`max_line_size = %d, buffer_size = %d)`,
		emit.TableName(e.dialect, e.table), e.dialect.Literal(file.Path(), value.Text.Type()), strings.Join(columns, ", "), line, max(4*line, 4<<20)))
}
