package engine

import (
	"context"
	"fmt"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Binding is an output of a query, and where its value goes.
type Binding struct {
	expr ir.Expr
	take func(value.Value)
}

// Text binds an output to a string, which NULL leaves empty.
func Text(e ir.Expr, to *string) Binding { return Binding{e, func(v value.Value) { *to = v.Text }} }

// Int binds an output to a number, which NULL makes 0.
func Int(e ir.Expr, to *int64) Binding { return Binding{e, func(v value.Value) { *to = Integer(v) }} }

// Bool binds an output to a boolean, which NULL makes false.
func Bool(e ir.Expr, to *bool) Binding {
	return Binding{e, func(v value.Value) { *to = v.Text == "true" }}
}

// Integer is the number in an integer cell, or 0 for NULL.
func Integer(v value.Value) int64 {
	n, _ := strconv.ParseInt(v.Text, 10, 64) // canonical, or empty
	return n
}

func outputsOf(bindings []Binding) []ir.Output {
	outputs := make([]ir.Output, len(bindings))
	for i, b := range bindings {
		outputs[i] = b.expr.As(b.expr.Name)
		if b.expr.Op != ir.OpColumn {
			outputs[i].Name = fmt.Sprintf("value_%d", i+1)
		}
	}
	return outputs
}

func (c *Conn) scan(ctx context.Context, shaped ir.Relation, bindings []Binding, each func() error) error {
	return c.Query(ctx, ir.Query{Rows: shaped}, func(row []value.Value) error {
		for i, b := range bindings {
			b.take(row[i])
		}
		return each()
	})
}

// Each fills the bindings from each of rows, in the given order, and calls each.
func (c *Conn) Each(ctx context.Context, rows ir.Relation, order ir.Tuple, each func() error, into ...Binding) error {
	return c.scan(ctx, ir.Sort{Input: ir.SelectFrom(rows, outputsOf(into)), Order: order.Ascending()}, into, each)
}

// Find fills the bindings from the only one of rows, and reports whether there is one.
func (c *Conn) Find(ctx context.Context, rows ir.Relation, bindings ...Binding) (found bool, err error) {
	err = c.Each(ctx, rows, nil, func() error { found = true; return nil }, bindings...)
	return found, err
}

// Totals fills bindings of aggregates over rows.
func (c *Conn) Totals(ctx context.Context, rows ir.Relation, bindings ...Binding) error {
	return c.scan(ctx, ir.Aggregate{Input: rows, Outputs: outputsOf(bindings)}, bindings, func() error { return nil })
}

// Count counts rows.
func (c *Conn) Count(ctx context.Context, rows ir.Relation) (n int64, err error) {
	err = c.Totals(ctx, rows, Int(ir.Count(), &n))
	return n, err
}

// WithValues replaces the variables in a query by their present values, so that another session can run it.
func (c *Conn) WithValues(ctx context.Context, rows ir.Relation) (ir.Relation, error) {
	var bindings []Binding
	values := map[string]value.Value{}
	replace := ir.Rewriter{Leaf: func(e ir.Expr) ir.Expr {
		if e.Op != ir.OpVariable {
			return e
		}
		if _, isBound := values[e.Name]; !isBound {
			values[e.Name] = value.Value{}
			bindings = append(bindings, Binding{e, func(v value.Value) { values[e.Name] = v }})
		}
		return ir.Expr{Op: ir.OpLiteral, Type: e.Type, Value: values[e.Name]}
	}}
	replace.Rows(rows) // this first time, only to find them
	if bindings == nil {
		return rows, nil
	}
	_, err := c.Find(ctx, nil, bindings...)
	return replace.Rows(rows), err
}
