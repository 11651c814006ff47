package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/staged"
)

// Conn is one session. It is not safe for concurrent use.
type Conn struct {
	QueryAt diag.Place // where the spec has source.query, for its errors

	db      *DB
	link    *Link // nil while suspended
	dialect emit.Dialect
	began   time.Time

	inTransaction bool
	private       bool // it has state that must not pass to the next user of a pool
	unlocks       []func()
	staged        *staged.Session // on an engine without transactions
	view          *ir.Table       // a work table that is at present a view of a file

	// What it remembers to spare later batches some work. None of it outlasts the link.
	work    map[string]*workTable // by name
	steps   map[*ir.Step]printed
	repeats map[string]repeated // by text
	vacuum  string              // the setting that PaceVacuum has sent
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

// AloneSince is from when on a writer can be sure that no other has changed its flow.
func (c *Conn) AloneSince() time.Time {
	if c.link == nil || !c.Capabilities().Locks {
		return time.Now()
	}
	return c.began
}

// Embedded reports whether the database is a file that this process opens by itself.
func (c *Conn) Embedded() bool { return c.db.Embedded() }

func (c *Conn) resume(ctx context.Context) error {
	if c.link != nil {
		return nil
	}
	err := c.db.waitForLock(ctx, c.db.Name(), func() (err error) {
		c.link, err = c.db.driver.Connect(ctx)
		return err
	})
	if err != nil {
		return err
	}
	c.dialect, c.began = emit.Sealed(c.link.Dialect).Open(), time.Now()
	c.work, c.steps, c.repeats = map[string]*workTable{}, map[*ir.Step]printed{}, map[string]repeated{}
	if !c.Capabilities().Transactions {
		c.staged = staged.New(direct{c}, c.Capabilities())
	}
	if c.link.Ready {
		return nil
	}
	for _, setting := range c.dialect.Session(c.db.options.Home) {
		if _, err := c.link.Conn.ExecContext(ctx, setting); err != nil {
			c.private = true
			return errors.Join(fmt.Errorf("setting up a session on %s: %w", c.db.Name(), c.db.explain(err)), c.drop())
		}
	}
	return nil
}

func (c *Conn) drop() error {
	if c.link == nil {
		return nil
	}
	c.forgetStatements()
	clear(c.work)
	link, reusable := c.link, !c.private && !c.inTransaction
	c.link, c.view, c.inTransaction, c.vacuum = nil, nil, false, ""
	if link.Close != nil {
		return link.Close(reusable)
	}
	return Release(link.Conn, reusable)
}

// Suspend lets go of an embedded database until the next statement, but not of the flow's lock.
// Work tables are lost.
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
	for _, unlock := range slices.Backward(c.unlocks) {
		unlock()
	}
	c.unlocks = nil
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
	if err == nil {
		return nil
	}
	err = c.db.explain(err)
	c.private = c.private || retry.Transient(err)
	return err
}

// ExecSQL runs the texts of statements. Only drivers write such text.
func (c *Conn) ExecSQL(ctx context.Context, statements ...string) error {
	_, err := c.execCounting(ctx, statements...)
	return err
}

// execTogether is ExecSQL in one round trip, where the engine allows that.
func (c *Conn) execTogether(ctx context.Context, statements []string) error {
	if len(statements) > 1 && c.link != nil && c.link.TakesSeveral {
		return c.ExecSQL(ctx, strings.Join(statements, "; "))
	}
	return c.ExecSQL(ctx, statements...)
}

// execCounting is ExecSQL that returns the number of rows that the statements wrote.
func (c *Conn) execCounting(ctx context.Context, statements ...string) (rows int64, err error) {
	for _, sql := range statements {
		err = c.send(ctx, sql, func(ctx context.Context, sql string) error {
			result, err := c.sendExec(ctx, sql)
			if err != nil {
				return err
			}
			written, err := result.RowsAffected()
			rows += written
			return err
		})
		if err != nil {
			break
		}
	}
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
		if err := c.exec(ctx, c.print(ir.Prepare.Step(s, ""))); err != nil {
			return err
		}
	}
	return nil
}

// Assign is Exec for statements that set variables to constants.
func (c *Conn) Assign(ctx context.Context, assignments ...ir.Statement) error {
	if c.staged != nil {
		return c.Exec(ctx, assignments...)
	}
	var statements []string
	for _, s := range assignments {
		statements = append(statements, emit.Statement(c.dialect, s)...)
	}
	return c.execTogether(ctx, statements)
}

func (c *Conn) exec(ctx context.Context, step printed) error {
	if t := reshaped(step.Statement); t != nil {
		c.noteReshape(t)
	}
	if c.staged != nil {
		return c.staged.Exec(ctx, step.Step)
	}
	statements := step.sql
	if create, ok := step.Statement.(ir.Create); ok && create.Table.Work {
		c.private = true
		if c.view != nil && c.view.Name == create.Table.Name {
			statements = append([]string{"DROP VIEW IF EXISTS " + c.dialect.Quote(c.view.Name)}, statements...)
			c.view = nil
		}
	}
	c.countUse(step)
	rows, err := c.execCounting(ctx, statements...)
	if combined, ok := step.Statement.(ir.Combined); ok && err == nil {
		return c.countWritten(ctx, ir.Writes(combined))
	}
	for _, written := range ir.Writes(step.Statement) {
		_, inserts := step.Statement.(ir.Insert)
		c.noteWrite(written, rows, inserts && err == nil)
	}
	return explainDuplicate(step.Statement, err)
}
