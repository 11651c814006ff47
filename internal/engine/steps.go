package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Refusal is the diag.Error of a must-be-empty step that found a row.
type Refusal struct {
	error
	Arrivals []int64 // of the input rows at fault
}

func (r *Refusal) Unwrap() error { return r.error }

// RowFunc takes a row of a step's query.
type RowFunc func(ir.Step, []value.Value)

// Run executes steps in order and stops at the first error. The rows of a query go to found, if that is set.
func (c *Conn) Run(ctx context.Context, steps []ir.Step, found RowFunc) error {
	for _, step := range steps {
		var refused *Refusal
		var err error
		switch s := step.Statement.(type) {
		case ir.MustBeEmpty:
			refused, err = c.check(ctx, s)
		case ir.Query:
			err = c.Query(ctx, s, func(row []value.Value) error {
				if found != nil {
					found(step, row)
				}
				return nil
			})
		default:
			err = c.exec(ctx, step)
		}
		if refused != nil {
			return refused
		} else if err != nil {
			return fmt.Errorf("%s: %w", step.Name(), err)
		}
	}
	return nil
}

func (c *Conn) check(ctx context.Context, s ir.MustBeEmpty) (refused *Refusal, err error) {
	if c.staged != nil {
		if idle, err := c.staged.IsIdle(ctx, s); idle || err != nil {
			return nil, err
		}
	}
	err = c.Query(ctx, ir.Query{Rows: s.Rows}, func(row []value.Value) error {
		refused = refusal(s, row)
		return nil
	})
	return refused, err
}

// RunInMemory is Run, but the work tables that the steps make go to memory if they can.
// A later statement may then fail with ErrNoMemory.
func (c *Conn) RunInMemory(ctx context.Context, steps []ir.Step) error {
	if !c.Capabilities().WorkInMemory {
		return c.Run(ctx, steps, nil)
	}
	c.private = true
	if err := c.ExecSQL(ctx, c.db.driver.WorkInMemory(true)); err != nil {
		return err
	}
	return cmp.Or(c.Run(ctx, steps, nil), c.ExecSQL(ctx, c.db.driver.WorkInMemory(false)))
}

// oneLine keeps a value's line breaks from passing for lines of a message.
var oneLine = strings.NewReplacer("\n", `\n`, "\r", `\r`)

func refusal(check ir.MustBeEmpty, row []value.Value) *Refusal {
	failure := diag.Data.Errorf("%s", oneLine.Replace(row[0].Text)).WithHint("%s", check.Hint)
	if isComputed := !ir.OutputsOf(check.Rows)[0].Expr.IsConstant(); isComputed && failure.Message != "" {
		failure.Values = []diag.Value{diag.Value(failure.Message)}
	}
	r := &Refusal{error: failure}
	for _, arrival := range row[1:] {
		if arrival.Valid {
			r.Arrivals = append(r.Arrivals, Integer(arrival))
		}
	}
	return r
}

// Pass runs steps over work tables that have just been made, and leaves out each step that an empty one makes
// pointless. Most batches have no tie, truncate or gap, and planning a statement can cost more than running it.
type Pass struct {
	conn  *Conn
	empty map[string]bool
}

// NewPass takes the steps that made the work tables. Until its last step, nothing else may write to those.
func (c *Conn) NewPass(made []ir.Step) Pass {
	p := Pass{c, map[string]bool{}}
	for _, step := range made {
		create, ok := step.Statement.(ir.Create)
		if ok && create.Table.Work && c.staged == nil { // a staged session does this itself
			p.empty[create.Table.Name] = true
		}
	}
	return p
}

func (p Pass) isEmpty(t *ir.Table) bool { return t.Work && p.empty[t.Name] }

// Run executes one step, unless it has nothing to do.
func (p Pass) Run(ctx context.Context, step ir.Step) error {
	if slices.ContainsFunc(ir.Needs(step.Statement), p.isEmpty) {
		return nil
	}
	if insert, ok := step.Statement.(ir.Insert); ok && p.isEmpty(insert.Into) {
		rows, err := p.conn.execCounting(ctx, emit.Statement(p.conn.dialect, insert)...)
		p.empty[insert.Into.Name] = rows == 0
		if err != nil {
			return fmt.Errorf("%s: %w", step.Name(), err)
		}
		return nil
	}
	if _, written := step.Statement.Access(); written != nil {
		delete(p.empty, written.Name)
	}
	return p.conn.Run(ctx, []ir.Step{step}, nil)
}
