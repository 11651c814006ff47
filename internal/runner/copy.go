package runner

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/program"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/value"
)

// copyTable brings a source table from another database into its work table, by way of a temporary file.
// It takes one query, so the rows are those of one moment.
func (r *run) copyTable(ctx context.Context, c *program.Copy) error {
	if c == nil {
		return nil
	}
	conn, table := r.session.Conn, r.flow().Source.Table
	if err := conn.Run(ctx, c.Before, nil); err != nil {
		return err
	}
	var settled value.Value
	if c.Settled != nil {
		if err := conn.Query(ctx, ir.Query{Rows: c.Settled}, func(row []value.Value) error { settled = row[0]; return nil }); err != nil {
			return err
		}
	}
	stage, err := conn.NewStage(c.Table)
	if err != nil {
		return err
	}
	defer stage.Close()
	err = r.session.WithSource(ctx, func(source *engine.Conn) error {
		described, err := source.Columns(ctx, table)
		if err != nil {
			return err
		}
		var cells []value.Value
		err = source.Stream(ctx, c.Rows(described, settled), func(row []value.Value) error {
			cells = c.Append(cells[:0], stage.Rows+1, row)
			return stage.Add(cells)
		})
		if err != nil {
			return fmt.Errorf("copying %s: %w", table, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := conn.Exec(ctx, ir.Create{Table: c.Table}); err != nil {
		return err
	}
	return conn.Load(ctx, stage)
}

// readRows fills the input table from source.table.
func (r *run) readRows(ctx context.Context, _ *source.Batch) (*program.Batch, error) {
	steps, err := r.tables.batch(false)
	if err != nil {
		return nil, err
	}
	if err := r.copyTable(ctx, steps.Copy); err != nil {
		return nil, err
	}
	return steps, r.session.Conn.Run(ctx, steps.Read, nil)
}
