package engine

import (
	"context"
	"fmt"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Query calls each for every row. The row is valid only during the call.
func (c *Conn) Query(ctx context.Context, q ir.Query, each func([]value.Value) error) (err error) {
	if c.staged != nil {
		q.Rows, err = c.staged.Rows(ctx, q.Rows)
		if err != nil {
			return err
		}
	}
	return c.query(ctx, q.Rows, each)
}

func (c *Conn) query(ctx context.Context, rows ir.Relation, each func([]value.Value) error) error {
	return c.QuerySQL(ctx, emit.Statement(c.dialect, ir.Query{Rows: rows})[0], typesOf(rows), each)
}

func typesOf(rows ir.Relation) (types []value.Type) {
	for _, o := range ir.OutputsOf(rows) {
		types = append(types, o.Expr.Type)
	}
	return types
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
				row[i], err = c.canonical(scanned[i], t)
				if err != nil {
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
