package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/emit"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// Column is a column of a user's table, with the type that holds all its values.
type Column struct {
	value.Column
	InPrimaryKey bool
}

// Describe lists the columns of a user's table or view.
func (c *Conn) Describe(ctx context.Context, t *ir.Table) ([]Column, error) {
	columns, err := c.db.describe(ctx, c, t)
	if err == nil && len(columns) == 0 {
		err = fmt.Errorf("%s has no table %s\nhint: check its name and schema, and that the account may read it", c.db.Name(), t)
	}
	return columns, err
}

func (c *Conn) columns(ctx context.Context, typeColumn, isKey string, t *ir.Table) (columns []Column, err error) {
	text := value.Text.Type()
	sql := fmt.Sprintf("SELECT column_name, %s, %s FROM information_schema.columns AS c WHERE %s ORDER BY ordinal_position",
		typeColumn, isKey, emit.Expression(c.dialect, t.Listed()))
	err = c.query(ctx, sql, []value.Type{text, text, value.Boolean.Type()}, func(row []value.Value) error {
		columns = append(columns, Column{value.Column{Name: row[0].Text, Type: holding(row[1].Text)}, row[2].Text == "true"})
		return nil
	})
	return columns, err
}

// holding drops a text's length, so that the source can widen it, and takes a type that scd2c lacks as text.
func holding(catalogType string) value.Type {
	t, err := value.ParseType(strings.TrimSuffix(catalogType, " zerofill"))
	if err != nil || t.Kind == value.Text {
		return value.Text.Type()
	}
	return t
}
