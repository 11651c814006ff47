package engine

import (
	"context"
	"database/sql"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const (
	unpreparedUses = 2    // so that a run of one batch prepares nothing
	mostRemembered = 2000 // steps or texts, of which most hold a value and never come again
)

// printed is a step with its SQL, which a staged session leaves out since it rewrites each step.
type printed struct {
	ir.Step
	sql        []string
	needs      []*ir.Table // see ir.Step.Needs
	mayPrepare bool
}

func (c *Conn) print(step ir.Step) printed {
	if _, loops := step.Statement.(ir.ForEach); loops || c.staged != nil {
		return printed{Step: step}
	}
	s := step.Statement
	read, written := s.Access()
	// A user's table can change its shape at any time.
	isOwn := !slices.ContainsFunc(ir.TablesOf(s), func(t *ir.Table) bool { return t.Foreign })
	return printed{step, emit.Statement(c.dialect, s), step.Needs(), isOwn && (read != nil || written != nil)}
}

// printOnce knows a step by its address.
func (c *Conn) printOnce(step *ir.Step) printed {
	p, known := c.steps[step]
	if !known {
		if len(c.steps) >= mostRemembered {
			clear(c.steps)
		}
		p = c.print(*step)
		c.steps[step] = p
	}
	return p
}

// repeated is a text that has been run since a table was last reshaped.
type repeated struct {
	uses     int
	prepared *sql.Stmt
}

// countUse comes before a step is run.
func (c *Conn) countUse(p printed) {
	if !p.mayPrepare || c.link == nil || !c.link.Prepares {
		return
	}
	if len(c.repeats) >= mostRemembered {
		c.forgetStatements()
	}
	for _, text := range p.sql {
		c.repeats[text] = repeated{c.repeats[text].uses + 1, c.repeats[text].prepared}
	}
}

// ExecOften is ExecSQL for a text that later batches may send again, and that reads no user's table.
func (c *Conn) ExecOften(ctx context.Context, text string) error {
	c.countUse(printed{sql: []string{text}, mayPrepare: true})
	return c.ExecSQL(ctx, text)
}

// prepared is nil for a text that has not come often enough.
func (c *Conn) prepared(ctx context.Context, text string) (_ *sql.Stmt, err error) {
	r := c.repeats[text]
	if r.prepared == nil && r.uses > unpreparedUses {
		r.prepared, err = c.link.Conn.PrepareContext(ctx, text)
		c.repeats[text] = r
	}
	return r.prepared, err
}

func (c *Conn) sendExec(ctx context.Context, text string) (sql.Result, error) {
	switch statement, err := c.prepared(ctx, text); {
	case err != nil:
		return nil, err
	case statement != nil:
		return statement.ExecContext(ctx)
	}
	return c.link.Conn.ExecContext(ctx, text)
}

func (c *Conn) sendQuery(ctx context.Context, text string) (*sql.Rows, error) {
	switch statement, err := c.prepared(ctx, text); {
	case err != nil:
		return nil, err
	case statement != nil:
		return statement.QueryContext(ctx)
	}
	return c.link.Conn.QueryContext(ctx, text)
}

func (c *Conn) forgetStatements() {
	for _, r := range c.repeats {
		if r.prepared != nil && r.prepared.Close() != nil {
			c.private = true // the server may still have it
		}
	}
	clear(c.repeats)
}
