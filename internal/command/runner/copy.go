package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// readRows fills the input table from source.table.
func (r *run) readRows(ctx context.Context, b *source.Batch) (*program.Batch, error) {
	textTimes, err := r.checkSourceTypes(ctx)
	if err != nil {
		return nil, err
	}
	steps, err := r.tables.batch(false)
	if err != nil {
		return nil, err
	}
	inRange := ir.True
	if steps.Cursor == nil {
		_, err = r.readInput(ctx, steps, 0)
	} else {
		inRange, err = steps.Cursor.InRange, r.readByCursor(ctx, b, steps)
	}
	if err != nil {
		return nil, err
	}
	return steps, r.checkOffsets(ctx, textTimes, inRange)
}

// readInput runs the read. Of a table in another database it first copies so many rows, or all for 0.
func (r *run) readInput(ctx context.Context, steps *program.Batch, most int64) (copied int64, err error) {
	if steps.Copy != nil {
		copied, err = r.copyTable(ctx, steps.Copy, most)
		if err != nil {
			return 0, err
		}
	}
	return copied, r.session.Conn.Run(ctx, steps.Read, nil)
}

// copyTable brings a source table from another database into its work table, by way of a temporary file.
// It takes one query, so the rows are those of one moment.
func (r *run) copyTable(ctx context.Context, c *program.Copy, most int64) (copied int64, err error) {
	conn := r.session.Conn
	rows, err := conn.WithValues(ctx, c.Rows)
	if err != nil {
		return 0, err
	}
	if sorted, isSorted := rows.(ir.Sort); isSorted {
		sorted.Limit = int(most)
		rows = sorted
	}
	stage, err := conn.NewStage(c.Table)
	if err != nil {
		return 0, err
	}
	defer stage.Close()
	err = r.session.WithSource(ctx, func(at *engine.Conn) error {
		var cells []value.Value
		err := at.Stream(ctx, rows, func(row []value.Value) error {
			cells = c.Append(cells[:0], stage.Rows+1, row)
			return stage.Add(cells)
		})
		if err != nil {
			return fmt.Errorf("copying %s: %w", r.flow().Source.Table, err)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if err := conn.Exec(ctx, ir.Create{Table: c.Table}); err != nil {
		return 0, err
	}
	return stage.Rows, conn.Load(ctx, stage)
}

// runAcross runs a step. If that sets a variable from a table in another database, it asks there.
func (r *run) runAcross(ctx context.Context, step ir.Step) error {
	conn := r.session.Conn
	let, isLet := step.Statement.(ir.Let)
	readsSource := slices.ContainsFunc(ir.TablesOf(step.Statement), func(t *ir.Table) bool { return t.Foreign })
	if !isLet || !readsSource || !r.flow().Source.Elsewhere() {
		return conn.Run(ctx, []ir.Step{step}, nil)
	}
	rows, err := conn.WithValues(ctx, let.Value)
	if err != nil {
		return err
	}
	result := ir.Null(let.Variable.Type)
	err = r.session.WithSource(ctx, func(at *engine.Conn) error {
		return at.Query(ctx, ir.Query{Rows: rows}, func(row []value.Value) error {
			result.Value = row[0]
			return nil
		})
	})
	if err != nil {
		return err
	}
	return conn.Exec(ctx, ir.Assign(let.Variable, result))
}
