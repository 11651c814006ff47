package engine

import (
	"context"
	"strings"

	"github.com/scd2c/scd2c/internal/emit"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// ParquetRow is the column of a Parquet file's rows that numbers them from 0.
var ParquetRow = ir.Col("file_row_number", value.BigInt.Type())

// ViewParquet makes a work table of an embedded database a view of a Parquet
// file, so that its rows are never copied. Outputs gives each column from the
// file's. If a row of the file is irregular, it does nothing and returns false.
func (c *Conn) ViewParquet(ctx context.Context, t *ir.Table, path string, outputs []ir.Output, irregular ir.Expr) (bool, error) {
	reader, reads := c.db.driver.(ParquetReader)
	if !reads || reader.ParquetRows(c.dialect, path) == "" {
		return false, nil
	}
	from := "FROM " + reader.ParquetRows(c.dialect, path)
	regular := true
	err := c.QuerySQL(ctx, "SELECT 1 "+from+" WHERE "+emit.Expression(c.dialect, irregular)+" LIMIT 1", []value.Type{value.Int.Type()},
		func([]value.Value) error {
			regular = false
			return nil
		})
	if err != nil || !regular {
		return false, err
	}
	columns := make([]string, len(outputs))
	for i, o := range outputs {
		columns[i] = emit.Expression(c.dialect, o.Expr) + " AS " + c.dialect.Quote(o.Name)
	}
	if err := c.Exec(ctx, ir.Drop{Table: t}); err != nil {
		return false, err
	}
	c.view = t
	return true, c.ExecSQL(ctx, "CREATE TEMPORARY VIEW "+c.dialect.Quote(t.Name)+" AS SELECT "+strings.Join(columns, ", ")+" "+from)
}

func (c *Conn) dropView(ctx context.Context, t *ir.Table) error {
	if c.view == nil || c.view.Name != t.Name {
		return nil
	}
	c.view = nil
	return c.ExecSQL(ctx, "DROP VIEW IF EXISTS "+c.dialect.Quote(t.Name))
}
