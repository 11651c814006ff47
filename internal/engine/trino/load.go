package trino

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// chunkBytes leaves room for the rest of a statement, which by default has at most a million characters.
const chunkBytes = 800_000

// Encode writes an array of texts in JSON, which can stand in an SQL literal as it is.
func (*cluster) Encode(dst []byte, s *engine.Spool, row []value.Value) []byte {
	return s.AppendJSON(dst, row, "''")
}

// Load sends many rows in one JSON literal. The engine takes far longer to plan a VALUES list.
func (*cluster) Load(ctx context.Context, c *engine.Conn, s *engine.Spool) error {
	columns := make([]string, len(s.Table.Columns))
	for i, column := range s.Table.Columns {
		cell := fmt.Sprintf("cells[%d]", i+1)
		switch column.Type.Kind {
		case value.Blob:
			cell = emit.Function("from_hex", cell)
		case value.Timestamp, value.TimestampTZ:
			cell = "replace(replace(" + cell + ", 'T', ' '), 'Z', ' UTC')"
		}
		columns[i] = emit.Cast(s.Dialect, cell, column.Type) + " AS " + s.Dialect.Quote(column.Name)
	}
	const load = "SELECT %s FROM UNNEST(CAST(json_parse('[%s]') AS ARRAY(ARRAY(VARCHAR)))) AS loaded(cells)"
	outputs := emit.List(columns)
	size := chunkBytes - 3*len(outputs) // the statement around it names the columns again
	return c.LoadStaged(ctx, s, size, func(rows []byte) string { return fmt.Sprintf(load, outputs, rows) })
}
