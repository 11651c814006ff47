package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Refusal is a must-be-empty step that found a row.
type Refusal struct {
	Message  string
	Hint     string
	Arrivals []int64 // of the input rows at fault
}

// Error keeps a value's line breaks from passing for lines of the message.
func (r *Refusal) Error() string {
	return strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(r.Message) + "\nhint: " + r.Hint
}

// Run executes steps in order and stops at the first error. The rows of a query go to found, if that is set.
func (c *Conn) Run(ctx context.Context, steps []ir.Step, found func(ir.Step, []value.Value)) error {
	for _, step := range steps {
		var err error
		switch s := step.Statement.(type) {
		case ir.MustBeEmpty:
			if c.staged != nil {
				if idle, err := c.staged.IsIdle(ctx, s); err != nil {
					return err
				} else if idle {
					continue
				}
			}
			var refused *Refusal
			err = c.Query(ctx, ir.Query{Rows: s.Rows}, func(row []value.Value) error {
				refused = refusal(row, s.Hint)
				return nil
			})
			if refused != nil {
				return refused
			}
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
		if err != nil {
			return fmt.Errorf("%s: %w", step.Name(), err)
		}
	}
	return nil
}

// RunInMemory is Run, but the work tables that the steps make go to memory if they can. A later statement may then fail with ErrNoMemory.
func (c *Conn) RunInMemory(ctx context.Context, steps []ir.Step) error {
	worker, can := c.db.driver.(MemoryWorker)
	if !can || !c.Capabilities().WorkInMemory {
		return c.Run(ctx, steps, nil)
	}
	c.private = true
	if err := c.ExecSQL(ctx, worker.WorkInMemory(true)); err != nil {
		return err
	}
	return cmp.Or(c.Run(ctx, steps, nil), c.ExecSQL(ctx, worker.WorkInMemory(false)))
}

func refusal(row []value.Value, hint string) *Refusal {
	r := &Refusal{Message: row[0].Text, Hint: hint}
	for _, arrival := range row[1:] {
		if arrival.Valid {
			r.Arrivals = append(r.Arrivals, Integer(arrival))
		}
	}
	return r
}
