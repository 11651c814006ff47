package engine

import (
	"context"
	"errors"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// send is run for the text of a statement. Every statement that reads source.query passes here, and gets its guard.
func (c *Conn) send(ctx context.Context, sql string, do func(ctx context.Context, sql string) error) error {
	sql, guard := emit.Guarded(c.dialect, sql)
	run := func() error { return c.run(ctx, sql, func(ctx context.Context) error { return do(ctx, sql) }) }
	if guard == nil {
		return run()
	} else if c.inTransaction {
		return errors.New("source.query would be read in a transaction that can write")
	}
	if err := c.resume(ctx); err != nil {
		return err
	}
	if c.Capabilities().Transactions {
		c.inTransaction = true
		defer c.Rollback()
	}
	err := c.ExecSQL(ctx, guard.Before...)
	if err == nil {
		err = run()
	}
	if err == nil {
		err = c.ExecSQL(ctx, guard.After...)
	}
	if err != nil {
		return c.blameQuery(err)
	}
	c.inTransaction = false
	return nil
}

// blameQuery points at the query in the spec, unless the failure may pass.
func (c *Conn) blameQuery(err error) error {
	if refusal, writes := errors.AsType[readOnly](err); writes {
		return diag.Spec.Errorf("%s may only read: %w", flow.QueryName, refusal.error).At(c.QueryAt).
			WithHint("take out what writes or locks, which may be a function that it calls")
	} else if mayPass(err) {
		return err
	}
	return diag.Connection.Errorf("%s: %w", flow.QueryName, err).At(c.QueryAt)
}

func mayPass(err error) bool { return retry.Transient(err) || errors.Is(err, context.Canceled) }
