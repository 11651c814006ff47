package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// WithValues replaces the variables in a query by their present values, so that another session can run it.
func (c *Conn) WithValues(ctx context.Context, rows ir.Relation) (ir.Relation, error) {
	values := map[string]ir.Expr{}
	ir.Rewriter{Leaf: func(e ir.Expr) ir.Expr {
		if e.Op == ir.OpVariable {
			values[e.Name] = e
		}
		return e
	}}.Rows(rows)
	if len(values) == 0 {
		return rows, nil
	}
	var bindings []Binding
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variable := values[name]
		bindings = append(bindings, Binding{variable, func(v value.Value) {
			values[name] = ir.Expr{Op: ir.OpLiteral, Type: variable.Type, Value: v}
		}})
	}
	if _, err := c.Find(ctx, nil, bindings...); err != nil {
		return nil, err
	}
	return ir.Rewriter{Leaf: func(e ir.Expr) ir.Expr {
		if e.Op == ir.OpVariable {
			return values[e.Name]
		}
		return e
	}}.Rows(rows), nil
}

// WriteWatcher is the Driver of an engine that lets any reader of a table learn of other sessions' open writes.
type WriteWatcher interface {
	MayGainRows(ctx context.Context, c *Conn, values ir.Relation) (bool, error)
}

// MayGainRows reports whether a transaction that is open now may add to some values, which are one column
// of a user's table.
// It is false if the engine does not tell.
func (c *Conn) MayGainRows(ctx context.Context, values ir.Relation) (bool, error) {
	watcher, tells := c.db.driver.(WriteWatcher)
	if !tells {
		return false, nil
	}
	return watcher.MayGainRows(ctx, c, values)
}

// Texts is for a driver's own query of one text.
func (c *Conn) Texts(ctx context.Context, sql string) (texts []string, err error) {
	err = c.QuerySQL(ctx, sql, []value.Type{ir.Text}, func(row []value.Value) error {
		texts = append(texts, row[0].Text)
		return nil
	})
	return texts, err
}
