package engine

import (
	"context"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// ParquetRow is the column of a Parquet file's rows that numbers them from 0.
var ParquetRow = ir.Col("file_row_number", value.BigInt.Type())

// ViewParquet makes a work table of an embedded database a view of a Parquet
// file, so that its rows are never copied. Outputs gives each column from the
// file's. If a row of the file is irregular, or has a NUL in a text or a value of
// more than maxBytes, it does nothing and returns false.
func (c *Conn) ViewParquet(ctx context.Context, t *ir.Table, path string, outputs []ir.Output, irregular ir.Expr, maxBytes int) (bool, error) {
	reader, reads := c.db.driver.(ParquetReader)
	if !reads || reader.ParquetRows(c.dialect, path) == "" {
		return false, nil
	}
	from := "FROM " + reader.ParquetRows(c.dialect, path)
	columns, faults := make([]string, len(outputs)), []string{emit.Expression(c.dialect, irregular)}
	for i, o := range outputs {
		spelled := emit.Expression(c.dialect, o.Expr)
		columns[i] = spelled + " AS " + c.dialect.Quote(o.Name)
		if kind := o.Expr.Type.Kind; (kind == value.Text || kind == value.Blob) && o.Expr.Op != ir.OpLiteral {
			faults = append(faults, reader.Unstorable(spelled, kind, maxBytes))
		}
	}
	regular := true
	// In WHERE the engine would skip rows on the word of the file's statistics.
	err := c.QuerySQL(ctx, "SELECT 1 "+from+" HAVING bool_or("+strings.Join(faults, " OR ")+")",
		[]value.Type{value.Int.Type()},
		func([]value.Value) error {
			regular = false
			return nil
		})
	if err != nil || !regular {
		return false, err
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
