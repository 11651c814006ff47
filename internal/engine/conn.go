package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/scd2c/scd2c/internal/emit"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/staged"
	"github.com/scd2c/scd2c/internal/value"
)

// Conn is one session. It is not safe for concurrent use.
type Conn struct {
	db      *DB
	link    *Link // nil while suspended
	dialect emit.Dialect
	began   time.Time

	inTransaction bool
	private       bool // it has state that must not pass to the next user of a pool
	unlock        func()
	staged        *staged.Session // on an engine without transactions
	view          *ir.Table       // a work table that is at present a view of a file
}

// Dialect is that of the server at the other end.
func (c *Conn) Dialect() emit.Dialect { return c.dialect }

// Capabilities is what the server at the other end can do.
func (c *Conn) Capabilities() ir.Capabilities { return c.dialect.Capabilities() }

// Expiry is when the session should give way to a new one, or zero for never.
func (c *Conn) Expiry() time.Time {
	if longest := cmp.Or(c.db.options.LongestSession, c.Capabilities().LongestSession); longest > 0 {
		return c.began.Add(longest)
	}
	return time.Time{}
}

// Embedded reports whether the database is a DuckDB file.
func (c *Conn) Embedded() bool { return c.db.Embedded() }

func (c *Conn) resume(ctx context.Context) error {
	if c.link != nil {
		return nil
	}
	err := c.db.waitForLock(ctx, c.db.Name(), func() (held bool, err error) {
		c.link, err = c.db.driver.Connect(ctx)
		return errors.Is(err, ErrFileLocked), err
	})
	if err != nil {
		return err
	}
	c.dialect, c.began = c.link.Dialect, time.Now()
	if c.Capabilities().Staged {
		c.staged = staged.New(direct{c})
	}
	if c.link.Ready {
		return nil
	}
	for _, setting := range c.dialect.Session() {
		if _, err := c.link.Conn.ExecContext(ctx, setting); err != nil {
			c.private = true
			return errors.Join(fmt.Errorf("setting up a session on %s: %w", c.db.Name(), c.db.driver.Explain(err)), c.drop())
		}
	}
	return nil
}

func (c *Conn) drop() error {
	if c.link == nil {
		return nil
	}
	err := c.link.Close(!c.private && !c.inTransaction)
	c.link, c.view, c.inTransaction = nil, nil, false
	return err
}

// Suspend lets go of a DuckDB file until the next statement, but not of the flow's lock. Work tables are lost.
func (c *Conn) Suspend() error {
	if !c.db.Embedded() || c.inTransaction {
		return nil
	}
	return c.drop()
}

// Close ends the session, rolling back what is not committed.
func (c *Conn) Close() error {
	c.Rollback()
	if c.staged != nil && c.link != nil {
		ctx, stop := context.WithTimeout(context.Background(), time.Minute)
		_ = c.staged.Close(ctx) // a later writer drops what is left
		stop()
	}
	if c.unlock != nil {
		c.unlock()
		c.unlock = nil
	}
	return c.drop()
}

// run does one statement's work under the engine's way of being interrupted.
func (c *Conn) run(ctx context.Context, sql string, do func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := c.resume(ctx); err != nil {
		return err
	}
	began := time.Now()
	watched, done := ctx, func() {}
	if c.link.Watch != nil {
		watched, done = c.link.Watch(ctx)
	}
	err := do(watched)
	done()
	switch {
	case err != nil && ctx.Err() != nil:
		c.private = true
		return ctx.Err()
	case err == nil && c.db.options.AfterStatement != nil:
		err = c.db.options.AfterStatement(sql, time.Since(began))
	}
	if err != nil {
		return c.db.driver.Explain(err)
	}
	return nil
}

// ExecSQL runs the text of one statement. Only drivers write such text.
func (c *Conn) ExecSQL(ctx context.Context, sql string) error {
	return c.run(ctx, sql, func(ctx context.Context) error {
		_, err := c.link.Conn.ExecContext(ctx, sql)
		return err
	})
}

// execCounting is ExecSQL that returns the number of rows written.
func (c *Conn) execCounting(ctx context.Context, sql string) (rows int64, err error) {
	err = c.run(ctx, sql, func(ctx context.Context) error {
		result, err := c.link.Conn.ExecContext(ctx, sql)
		if err == nil {
			rows, err = result.RowsAffected()
		}
		return err
	})
	return rows, err
}

// ExecRaw is ExecSQL for a statement that only the driver's own connection can run.
func (c *Conn) ExecRaw(ctx context.Context, sql string, do func(ctx context.Context, conn any) error) error {
	return c.run(ctx, sql, func(ctx context.Context) error {
		return c.link.Conn.Raw(func(conn any) error { return do(ctx, conn) })
	})
}

// Exec runs statements that return no rows.
func (c *Conn) Exec(ctx context.Context, statements ...ir.Statement) error {
	for _, s := range statements {
		if err := c.exec(ctx, ir.Prepare.Step(s, "")); err != nil {
			return err
		}
	}
	return nil
}

func (c *Conn) exec(ctx context.Context, step ir.Step) error {
	if c.staged != nil {
		return c.staged.Exec(ctx, step)
	}
	if create, ok := step.Statement.(ir.Create); ok && create.Table.Work {
		c.private = true
		if err := c.dropView(ctx, create.Table); err != nil {
			return err
		}
	}
	for _, sql := range emit.Statement(c.dialect, step.Statement) {
		if err := c.ExecSQL(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// Query calls each for every row. The row is valid only during the call.
func (c *Conn) Query(ctx context.Context, q ir.Query, each func([]value.Value) error) (err error) {
	if c.staged != nil {
		if q.Rows, err = c.staged.Rows(ctx, q.Rows); err != nil {
			return err
		}
	}
	return c.query(ctx, q.Rows, each)
}

func (c *Conn) query(ctx context.Context, rows ir.Relation, each func([]value.Value) error) error {
	outputs := ir.OutputsOf(rows)
	types := make([]value.Type, len(outputs))
	for i, o := range outputs {
		types[i] = o.Expr.Type
	}
	return c.QuerySQL(ctx, emit.Statement(c.dialect, ir.Query{Rows: rows})[0], types, each)
}

// QuerySQL is Query for the text of a query whose outputs have the given types.
func (c *Conn) QuerySQL(ctx context.Context, sql string, types []value.Type, each func([]value.Value) error) error {
	return c.run(ctx, sql, func(ctx context.Context) error {
		rows, err := c.link.Conn.QueryContext(ctx, sql)
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }() // Err reports what matters
		scanned, targets, row := make([]any, len(types)), make([]any, len(types)), make([]value.Value, len(types))
		for i := range scanned {
			targets[i] = &scanned[i]
		}
		for rows.Next() {
			if err := rows.Scan(targets...); err != nil {
				return err
			}
			for i, t := range types {
				if row[i], err = c.canonical(scanned[i], t); err != nil {
					return err
				}
			}
			if err := each(row); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

func (c *Conn) canonical(scanned any, t value.Type) (value.Value, error) {
	var text string
	switch v := scanned.(type) {
	case nil:
		return value.Value{}, nil
	case string:
		text = v
	case int64:
		text = strconv.FormatInt(v, 10)
	case float64:
		text = strconv.FormatFloat(v, 'g', -1, 64)
	default:
		text = c.db.driver.Cell(scanned, t)
	}
	if t.Kind == value.Text || t.Kind == value.Blob {
		return value.Of(text), nil
	}
	v, err := value.Parse(text, t)
	switch {
	case err != nil && t.Kind == value.JSON: // a source table may hold JSON that a file could not
		return value.Of(text), nil
	case err != nil:
		return v, fmt.Errorf("the database holds %.80q where a %s belongs: %w", text, t, err)
	}
	return v, nil
}

// Begin starts a transaction.
func (c *Conn) Begin(ctx context.Context) error {
	if err := c.resume(ctx); err != nil {
		return err
	}
	if c.staged != nil {
		c.staged.Begin()
		return nil
	}
	c.inTransaction = true
	return c.ExecSQL(ctx, "BEGIN")
}

// Commit ends the transaction, and is not interrupted. After an error the outcome is unknown.
func (c *Conn) Commit(ctx context.Context) error {
	var err error
	if c.staged != nil {
		err = c.staged.Commit(context.WithoutCancel(ctx))
	} else {
		err = c.ExecSQL(context.WithoutCancel(ctx), "COMMIT")
	}
	if err != nil {
		return fmt.Errorf("committing: %w", err)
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
	if _, err := c.link.Conn.ExecContext(context.Background(), "ROLLBACK"); err != nil {
		c.private = true // the connection is gone, and the transaction with it
	}
}

// Transaction runs f whole or not at all.
func (c *Conn) Transaction(ctx context.Context, f func() error) error {
	defer c.Rollback()
	if err := c.Begin(ctx); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return c.Commit(ctx)
}
