package engine

import (
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/staged"
)

// This file joins a Conn to package staged. On an engine with transactions its methods do nothing.

// direct runs the steps of a staged session.
type direct struct{ conn *Conn }

// A statement that conflicts is tried this often before the whole batch is.
const conflictTries = 6

func (d direct) Exec(ctx context.Context, step ir.Step) (rows int64, err error) {
	pauses := retry.Doubling(50*time.Millisecond, time.Second)
	for try := 1; ; try++ {
		rows, err = d.conn.execCounting(ctx, emit.Statement(d.conn.dialect, step.Statement)...)
		if !errors.Is(err, ErrConflict) || try == conflictTries || retry.Sleep(ctx, pauses.NextBackOff()) != nil {
			return rows, err
		}
	}
}

func (d direct) Query(ctx context.Context, rows ir.Relation, each func([]value.Value) error) error {
	return d.conn.query(ctx, rows, each)
}

func (d direct) Tables(ctx context.Context, t *ir.Table, prefix string) ([]string, error) {
	return d.conn.db.driver.Tables(ctx, d.conn, t, prefix)
}

// Tables asks for the one table by name, since a catalog's list may misspell an unusual one.
func (Defaults) Tables(ctx context.Context, c *Conn, t *ir.Table, prefix string) ([]string, error) {
	names := func(where ...ir.Expr) ir.Relation {
		return ir.SelectFrom(ir.Where(ir.CatalogTables.Rows(), where...), ir.Tuple{ir.CatalogTable}.Outputs())
	}
	starts := ir.Prefix(ir.CatalogTable, int64(utf8.RuneCountInString(prefix))).Eq(ir.Str(prefix))
	return c.Texts(ctx, c.SQL(ir.Union{Inputs: []ir.Relation{names(t.Listed()), names(t.InSchema(), starts)}}))
}

// Foresee says that a later step will set a variable in this way, from the flow's own tables.
func (c *Conn) Foresee(let ir.Let) {
	if c.staged != nil {
		c.staged.Foresee(let)
	}
}

// EndWork says that the open transaction has no more use for the work tables, and that no later one has.
func (c *Conn) EndWork() {
	if c.staged != nil {
		c.staged.EndWork()
	}
}

// WorkBeside says whose work tables a connection without a lock makes.
func (c *Conn) WorkBeside(lock *ir.Table) {
	if c.staged != nil {
		c.staged.Beside(lock)
	}
}

// CatchUp stands in for taking a lock: it finishes the last commit,
// and the connection's own succeed only until another's does.
func (c *Conn) CatchUp(ctx context.Context, lock *ir.Table) error {
	if c.staged == nil {
		return nil
	}
	return c.staged.CatchUp(ctx, lock)
}

// Overtaken reports whether another writer has committed since CatchUp, and so may have caused an error.
func (c *Conn) Overtaken(ctx context.Context) bool { return c.staged != nil && c.staged.Overtaken(ctx) }

// CommitCameToNothing reports whether a Commit that failed is sure to have had no effect.
func (c *Conn) CommitCameToNothing() bool { return c.staged != nil && !c.staged.MayHaveClaimed() }

// Unfinished reports whether the last commit may be in only some of its tables.
func (c *Conn) Unfinished(ctx context.Context) (bool, error) {
	if c.staged == nil {
		return false, nil
	}
	return c.staged.Unfinished(ctx)
}

// UnfinishedOf is Unfinished for the flow with another lock.
func (c *Conn) UnfinishedOf(ctx context.Context, lock *ir.Table) (bool, error) {
	if c.staged == nil {
		return false, nil
	}
	if err := c.staged.Flush(ctx); err != nil { // what has been read of that flow must come before this look
		return false, err
	}
	other := staged.New(direct{c}, c.Capabilities())
	other.Beside(lock)
	return other.Unfinished(ctx)
}

// SharesTables reports whether the tables of a flow without batches may be in use by another writer,
// since no lock keeps one out. They are not if a command has begun to drop them.
func (c *Conn) SharesTables() bool { return !c.Capabilities().Locks && !c.staged.Reshaped() }

// LoadStaged is Load for the Driver of a staged engine.
// Query spells a SELECT of the spool's columns from one of its chunks, which have up to size bytes.
func (c *Conn) LoadStaged(ctx context.Context, s *Spool, size int, query func(chunk []byte) string) error {
	return c.staged.Load(ctx, s.Table, func(each func(string) error) error {
		return s.EachChunk(size, nil, func(chunk []byte) error { return each(query(chunk)) })
	})
}
