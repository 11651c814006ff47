package staged

import (
	"context"
	"errors"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Database carries out the steps that a Session makes.
type Database interface {
	// Exec returns the number of rows written. For a work table that may be -1, if the engine does not tell.
	Exec(ctx context.Context, step ir.Step) (rows int64, err error)
	// Query passes each row of a query to each.
	Query(ctx context.Context, rows ir.Relation, each func([]value.Value) error) error
	// Tables names, in small letters, a table if it exists, and those in its schema that start with a prefix.
	Tables(ctx context.Context, t *ir.Table, prefix string) ([]string, error)
}

// ErrNoSchema marks a Database's error for a schema that is not there.
var ErrNoSchema = errors.New("no such schema")

// call is one use of a session, and its only way to the database. After its first error it sends nothing more.
// So a method need look at err only before it notes in the session that something has been done.
type call struct {
	*Session
	ctx context.Context
	err error
}

func (s *Session) do(ctx context.Context, work func(*call)) error {
	c := &call{Session: s, ctx: ctx}
	work(c)
	return c.err
}

// send runs a step as it is. A script only writes it down, and so has no number of rows.
func (c *call) send(step ir.Step) (written int64) {
	if _, t := step.Statement.Access(); t != nil && !t.Work {
		c.foreseen = nil
	}
	if c.script {
		c.transcript = append(c.transcript, step)
		return -1
	} else if c.err != nil {
		return 0
	}
	written, c.err = c.db.Exec(c.ctx, step)
	// A dry run makes no schema for a new flow, and so works in the session's own.
	if work, is := step.Statement.(ir.CreateAs); is && errors.Is(c.err, ErrNoSchema) && work.Table.Schema != "" {
		work.Table.Schema, work.Table.Name = "", c.anyAside()+strings.TrimPrefix(work.Table.Name, c.anyWork())
		written, c.err = c.db.Exec(c.ctx, step)
	}
	return written
}

func (c *call) query(rows ir.Relation, each func([]value.Value) error) {
	if c.err == nil {
		c.err = c.db.Query(c.ctx, rows, each)
	}
}

// drop reports whether the table is gone.
func (c *call) drop(t *ir.Table) bool {
	c.send(ir.Commit.Step(ir.Drop{Table: t}, ""))
	return c.err == nil
}
