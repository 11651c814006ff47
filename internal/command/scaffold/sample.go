package scaffold

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// SpecFromTable writes a first spec for a flow that reads a table.
func SpecFromTable(ctx context.Context, db *engine.DB, source flow.Source) (spec Spec, err error) {
	name := source.Table
	err = db.With(ctx, func(c *engine.Conn) error {
		described, err := c.Describe(ctx, schema.Foreign(name))
		if err != nil {
			return err
		}
		var columns []value.Column
		var key []string
		for _, column := range described {
			columns = append(columns, column.Column)
			if column.InPrimaryKey {
				key = append(key, column.Name)
			}
		}
		var sample [][]value.Value
		all := ir.Refer(columns...)
		rows := ir.SelectFrom(schema.Foreign(name, all...).Rows(), all.Map(schema.RawText).As(all))
		first := ir.Sort{Input: rows, Limit: SampleRows}
		err = c.Query(ctx, ir.Query{Rows: first}, func(texts []value.Value) error {
			row := make([]value.Value, len(texts))
			for i, cell := range texts {
				if cell.Valid { // one that does not fit says nothing of the column's role
					row[i], _ = value.Parse(cell.Text, columns[i].Type)
				}
			}
			sample = append(sample, row)
			return nil
		})
		spec = FromTable(source, columns, key, sample)
		return err
	})
	return spec, err
}
