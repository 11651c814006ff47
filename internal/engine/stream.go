package engine

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Exporter is a Driver whose library holds the whole result of a query in memory.
type Exporter interface {
	// Export is Conn.QuerySQL for texts and blobs, by way of a temporary file.
	Export(ctx context.Context, c *Conn, query string, types []value.Type, each func([]value.Value) error) error
}

// Stream is Query for any number of rows, whose outputs are all texts or blobs.
func (c *Conn) Stream(ctx context.Context, rows ir.Relation, each func([]value.Value) error) error {
	exporter, must := c.db.driver.(Exporter)
	if !must {
		return c.Query(ctx, ir.Query{Rows: rows}, each)
	}
	return exporter.Export(ctx, c, emit.Statement(c.dialect, ir.Query{Rows: rows})[0], typesOf(rows), each)
}
