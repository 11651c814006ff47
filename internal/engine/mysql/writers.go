package mysql

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// MayGainRows compares the values with and without what is not committed.
// The list of transactions would need a privilege.
func (*server) MayGainRows(ctx context.Context, c *engine.Conn, values ir.Relation) (bool, error) {
	if !c.Capabilities().DirtyReads {
		return false, nil
	}
	column := c.Dialect().Quote(ir.OutputsOf(values)[0].Name)
	query := emit.Statement(c.Dialect(), ir.Query{Rows: values})[0]
	checksum := "SELECT CONCAT_WS(' ', COUNT(*), SUM(CRC32(" + column + "))) FROM (" + query + ") AS passing"
	if err := c.ExecSQL(ctx, "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"); err != nil { // for one statement
		return false, err
	}
	written, err := c.Texts(ctx, checksum)
	if err != nil {
		return false, err
	}
	committed, err := c.Texts(ctx, checksum)
	return !slices.Equal(written, committed), err
}
