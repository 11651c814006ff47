package trino

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// chunkBytes leaves room for the rest of a statement, which by default has at most a million characters.
const chunkBytes = 800_000

// jsonEncoder loads rows as arrays of texts in one JSON literal. The engine takes far longer to plan a VALUES list.
type jsonEncoder struct {
	dialect emit.Dialect
	table   *ir.Table
}

func (c *cluster) NewEncoder(d emit.Dialect, t *ir.Table) engine.Encoder { return jsonEncoder{d, t} }

// Encode gives a line that can stand in an SQL literal as it is.
func (e jsonEncoder) Encode(dst []byte, row []value.Value) []byte {
	dst = append(dst, '[')
	for i, v := range row {
		switch {
		case !v.Valid:
			dst = append(dst, "null"...)
		case e.table.Columns[i].Type.Kind == value.Blob:
			dst = append(hex.AppendEncode(append(dst, '"'), []byte(v.Text)), '"')
		default:
			quoted, _ := json.Marshal(v.Text) // a string always can be
			dst = append(dst, bytes.ReplaceAll(quoted, []byte("'"), []byte("''"))...)
		}
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = ']'
	return append(dst, '\n')
}

func (e jsonEncoder) Load(ctx context.Context, c *engine.Conn, file *scratch.File) error {
	columns := make([]string, len(e.table.Columns))
	for i, column := range e.table.Columns {
		cell := fmt.Sprintf("cells[%d]", i+1)
		switch column.Type.Kind {
		case value.Blob:
			cell = emit.Function("from_hex", cell)
		case value.Timestamp, value.TimestampTZ:
			cell = "replace(replace(" + cell + ", 'T', ' '), 'Z', ' UTC')"
		}
		columns[i] = fmt.Sprintf("CAST(%s AS %s) AS %s", cell, e.dialect.ColumnType(e.table, column), e.dialect.Quote(column.Name))
	}
	return c.LoadStaged(ctx, e.table, func(table *ir.Table) error {
		name := emit.TableName(e.dialect, table)
		start := "CREATE TABLE " + name + " AS"
		return eachChunk(file.FromStart(), chunkBytes-len(emit.List(columns)), func(rows []byte) error {
			sql := fmt.Sprintf("%s SELECT %s FROM UNNEST(CAST(json_parse('[%s]') AS ARRAY(ARRAY(VARCHAR)))) AS loaded(cells)", start, emit.List(columns), rows)
			start = "INSERT INTO " + name
			return c.ExecSQL(ctx, sql)
		})
	})
}

// eachChunk joins lines with commas, up to a size that only a single line may pass.
func eachChunk(from io.Reader, size int, each func([]byte) error) error {
	var chunk []byte
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(chunk) > 0 && (err != nil || len(chunk)+len(line) > size) {
			if err := each(chunk[:len(chunk)-1]); err != nil {
				return err
			}
			chunk = chunk[:0]
		}
		if err != nil {
			return nil
		}
		chunk = append(append(chunk, line[:len(line)-1]...), ',')
	}
}
