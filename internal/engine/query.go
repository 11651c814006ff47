package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Query calls each for every row. The row is valid only during the call.
func (c *Conn) Query(ctx context.Context, q ir.Query, each func([]value.Value) error) error {
	return c.queryStep(ctx, c.print(ir.Step{Statement: q}), each)
}

// queryStep is Query for the rows that a step reads.
func (c *Conn) queryStep(ctx context.Context, step printed, each func([]value.Value) error) error {
	rows, _ := step.Statement.Access()
	if c.staged == nil {
		c.countUse(step)
		return c.querySQL(ctx, step.sql[0], typesOf(rows), each)
	}
	return c.staged.Query(ctx, rows, each)
}

func (c *Conn) query(ctx context.Context, rows ir.Relation, each func([]value.Value) error) error {
	return c.querySQL(ctx, c.SQL(rows), typesOf(rows), each)
}

// Stream is Query for any number of a user's rows, whose outputs are all texts or blobs. It reads no variable.
func (c *Conn) Stream(ctx context.Context, rows ir.Relation, each func([]value.Value) error) error {
	return c.db.driver.Stream(ctx, c, c.SQL(rows), typesOf(rows), each)
}

// SQL prints a query.
func (c *Conn) SQL(rows ir.Relation) string {
	return emit.Statement(c.dialect, ir.Query{Rows: rows})[0]
}

// Texts is for a driver's own query of one text.
func (c *Conn) Texts(ctx context.Context, sql string) ([]string, error) {
	return c.texts(ctx, sql, ir.Text)
}

// Table is Texts for a query of so many columns.
func (c *Conn) Table(ctx context.Context, sql string, width int) (rows [][]value.Value, err error) {
	err = c.querySQL(ctx, sql, slices.Repeat([]value.Type{ir.Text}, width), func(row []value.Value) error {
		rows = append(rows, slices.Clone(row))
		return nil
	})
	return rows, err
}

func (c *Conn) texts(ctx context.Context, sql string, t value.Type) (texts []string, err error) {
	err = c.querySQL(ctx, sql, []value.Type{t}, func(row []value.Value) error {
		texts = append(texts, row[0].Text)
		return nil
	})
	return texts, err
}

func typesOf(rows ir.Relation) (types []value.Type) {
	for _, o := range ir.OutputsOf(rows) {
		types = append(types, o.Expr.Type)
	}
	return types
}

// querySQL is Query for the text of a query whose outputs have the given types.
func (c *Conn) querySQL(ctx context.Context, sql string, types []value.Type, each func([]value.Value) error) error {
	return c.send(ctx, sql, func(ctx context.Context, sql string) error {
		rows, err := c.sendQuery(ctx, sql)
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
				row[i], err = canonical(scanned[i], t)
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

func canonical(scanned any, t value.Type) (value.Value, error) {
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
	case []byte:
		text = string(v)
		if t.Kind == value.UUID && len(v) == 16 {
			text = fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
		}
	case time.Time:
		text = formatTime(v, t.Kind)
	default:
		text = fmt.Sprint(v)
	}
	if t.Kind == value.Text || t.Kind == value.Blob {
		return value.Of(text), nil
	}
	v, err := value.Parse(text, t)
	switch {
	case err != nil && t.Kind == value.JSON: // a source table may hold JSON that a file could not
		return value.Of(text), nil
	case err != nil:
		return v, diag.Data.Errorf("the database holds %s where a %s belongs: %w", diag.Quote(text), t, err)
	}
	return v, nil
}

func formatTime(moment time.Time, kind value.Kind) string {
	switch kind {
	case value.Date:
		return moment.Format(time.DateOnly)
	case value.Time:
		return moment.Format("15:04:05.999999")
	}
	return moment.UTC().Format("2006-01-02T15:04:05.999999")
}
