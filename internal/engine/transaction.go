package engine

import (
	"context"

	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Begin starts a transaction.
func (c *Conn) Begin(ctx context.Context) error { return c.begin(ctx, false) }

func (c *Conn) begin(ctx context.Context, isBatch bool) error {
	if err := c.resume(ctx); err != nil {
		return err
	}
	if c.staged != nil {
		c.staged.Begin()
		return nil
	}
	c.inTransaction = true
	return c.ExecSQL(ctx, emit.Begin(isBatch && c.Capabilities().RowAddress != ""))
}

// Commit ends the transaction, and is not interrupted. After an error the outcome is unknown.
func (c *Conn) Commit(ctx context.Context) error {
	var err error
	if c.staged != nil {
		err = c.staged.Commit(ctx)
	} else {
		err = c.ExecSQL(context.WithoutCancel(ctx), "COMMIT")
	}
	if err != nil {
		return during("committing", err)
	}
	c.inTransaction = false
	return nil
}

// Rollback undoes the open transaction, if there is one.
func (c *Conn) Rollback() {
	if c.staged != nil {
		c.staged.Rollback()
	}
	if !c.inTransaction {
		return
	}
	c.inTransaction = false
	clear(c.work) // it may have made or emptied some
	if _, err := c.link.Conn.ExecContext(context.Background(), "ROLLBACK"); err != nil {
		c.private = true // the connection is gone, and the transaction with it
	}
}

// Transaction runs f whole or not at all.
func (c *Conn) Transaction(ctx context.Context, f func() error) error {
	return c.transaction(ctx, false, f)
}

// Batch is Transaction for the steps of a batch, which find rows by their address on an engine that has those.
func (c *Conn) Batch(ctx context.Context, f func() error) error { return c.transaction(ctx, true, f) }

func (c *Conn) transaction(ctx context.Context, isBatch bool, f func() error) error {
	defer c.Rollback()
	if err := c.begin(ctx, isBatch); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return c.Commit(ctx)
}
