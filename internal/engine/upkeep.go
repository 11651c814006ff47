package engine

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/staged"
)

// CompactEvery is the number of batches between two calls of Compact.
const CompactEvery = 20

// Compact joins the small files of some tables, and of the claims beside them, on an engine where each write adds some.
func (c *Conn) Compact(ctx context.Context, lock *ir.Table, tables ...*ir.Table) error {
	for _, t := range append(tables, staged.Claims(lock)) {
		if err := c.ExecSQL(ctx, c.db.driver.Compact(emit.TableName(c.dialect, t), isOwn(t))...); err != nil {
			return fmt.Errorf("compacting the files of %s: %w", t, err)
		}
	}
	return nil
}

// Each batch leaves a small block at the end of a file's tables. To join those at every turn would write the same
// rows many times. A large batch does not wait, since it may leave many deleted rows.
const (
	vacuumEvery        = 8
	mostRowsUnvacuumed = 250_000
)

// PaceVacuum comes before a batch. Once a vacuum is due, it stays so until the file is closed.
func (c *Conn) PaceVacuum(ctx context.Context, batch, rows int64, inSteps bool) error {
	if !c.Embedded() || c.vacuum == c.db.file.Vacuum(true, inSteps) {
		return nil
	}
	setting := c.db.file.Vacuum(batch%vacuumEvery == 0 || rows > mostRowsUnvacuumed, inSteps)
	if setting == c.vacuum {
		return nil
	}
	c.vacuum = setting
	return c.ExecSQL(ctx, setting)
}

const (
	// leastShed is the smallest cache that is worth giving back.
	leastShed = 48 << 20
	// rereadPerRow is how many bytes of a file can be read again in a small part of the time that a batch's row takes.
	rereadPerRow = 4 << 10
)

// ShedCache makes room for the rest of a batch that has read what it needs of a file, if it is large enough to pay for
// the next one's reading that again. It leaves a flow with secrets alone, since a work table might go to disk.
func (c *Conn) ShedCache(ctx context.Context, rows int64) error {
	if !c.Embedded() || c.db.options.Conceal || rows*rereadPerRow < leastShed {
		return nil
	}
	return c.db.file.Shed(ctx, leastShed, rows*rereadPerRow)
}

// Purge takes what was deleted from some stored tables out of the engine's files. Work tables are lost.
// The tables must exist, and the first is the target.
func (c *Conn) Purge(ctx context.Context, tables ...*ir.Table) error {
	if !c.Capabilities().TemporaryTables { // the work tables have the rows too, also those that a dead writer has left
		if err := c.staged.DropAllWork(ctx, tables[0]); err != nil {
			return err
		}
	}
	if err := c.Suspend(); err != nil {
		return err
	}
	return c.db.waitForLock(ctx, c.db.Name(), func() error { return c.db.driver.Purge(ctx, c, tables) })
}
