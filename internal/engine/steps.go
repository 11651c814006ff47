package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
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
		if err := c.runStep(ctx, c.print(step), found); err != nil {
			return err
		}
	}
	if c.staged != nil {
		return c.staged.Flush(ctx)
	}
	return nil
}

// RunOne is Run for a step of a batch, which later batches will run again. So the step must never change.
// It is left out if a table that MakeEmpty made is still empty, and that makes it pointless:
// most batches have no tie, truncate or gap, and planning a statement can cost more than running it.
// Without transactions, its refusal may be the error of a later query, or of the commit.
func (c *Conn) RunOne(ctx context.Context, step *ir.Step) error {
	p := c.printOnce(step)
	if slices.ContainsFunc(p.needs, c.isEmpty) {
		return nil
	}
	return c.runStep(ctx, p, nil)
}

// RunEach is RunOne for each step of some lists.
func (c *Conn) RunEach(ctx context.Context, lists ...[]ir.Step) error {
	for _, steps := range lists {
		for i := range steps {
			if err := c.RunOne(ctx, &steps[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Conn) runStep(ctx context.Context, step printed, found RowFunc) (err error) {
	switch s := step.Statement.(type) {
	case ir.ForEach:
		err = c.forEach(ctx, s)
	case ir.MustBeEmpty:
		err = c.check(ctx, step)
	case ir.Query:
		err = c.queryStep(ctx, step, func(row []value.Value) error {
			if found != nil {
				found(step.Step, row)
			}
			return nil
		})
	default:
		err = c.exec(ctx, step)
	}
	if err != nil {
		return during(step.Name(), err)
	}
	return nil
}

// during says where an error arose, unless it is a refusal.
func during(what string, err error) error {
	if refused, is := errors.AsType[*Refusal](err); is {
		return refused
	}
	return fmt.Errorf("%s: %w", what, err)
}

func (c *Conn) forEach(ctx context.Context, loop ir.ForEach) error {
	var rounds [][]ir.Statement
	variables := ir.OutputsOf(loop.Rows)
	err := c.query(ctx, loop.Rows, func(row []value.Value) error {
		assignments := make([]ir.Statement, len(row))
		for i, v := range variables {
			assignments[i] = ir.Assign(ir.Var(v.Name, v.Expr.Type), ir.Lit(row[i].Text, v.Expr.Type))
		}
		rounds = append(rounds, assignments)
		return nil
	})
	for i := 0; i < len(rounds) && err == nil; i++ {
		err = c.Assign(ctx, rounds[i]...)
		if err == nil {
			err = c.Run(ctx, loop.Steps, nil)
		}
	}
	return err
}

func (c *Conn) check(ctx context.Context, step printed) error {
	s := step.Statement.(ir.MustBeEmpty)
	if c.staged != nil {
		return c.staged.Check(ctx, step.Step, func(row []value.Value) error { return refusal(s, row) })
	}
	var refused error
	err := c.queryStep(ctx, step, func(row []value.Value) error {
		refused = refusal(s, row)
		return nil
	})
	return cmp.Or(refused, err)
}

// oneLine keeps a value's line breaks from passing for lines of a message.
var oneLine = strings.NewReplacer("\n", `\n`, "\r", `\r`)

func refusal(check ir.MustBeEmpty, row []value.Value) *Refusal {
	failure := diag.Data.Errorf("%s", oneLine.Replace(row[0].Text)).WithHint("%s", check.Hint)
	if check.BlamesSchema {
		failure.Kind = diag.Schema
	}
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
