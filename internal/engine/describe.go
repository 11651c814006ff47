package engine

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Column is a column of a user's table, with the type that holds all its values.
type Column struct {
	value.Column
	InPrimaryKey bool
	Declared     string // the type as the catalog spells it
	InUTC        bool   // it holds instants, though its type has no zone
}

// Describe lists the columns of a user's table or view.
func (c *Conn) Describe(ctx context.Context, t *ir.Table) ([]Column, error) {
	if t.Catalog != "" && !c.Capabilities().Catalogs {
		return nil, diag.Spec.Errorf("%s names a catalog, and %s has none", t, c.db.Name()).
			WithHint("write table or schema.table")
	}
	columns, err := c.db.driver.Describe(ctx, c, t)
	if err == nil && len(columns) == 0 {
		err = diag.Connection.Errorf("%s has no table %s", c.db.Name(), t).
			WithHint("check its name and schema, and that the account may read it")
	}
	return columns, err
}

// Columns is Describe without the keys.
func (c *Conn) Columns(ctx context.Context, name flow.TableName) ([]value.Column, error) {
	described, err := c.Describe(ctx, schema.Foreign(name))
	columns := make([]value.Column, len(described))
	for i, column := range described {
		columns[i] = column.Column
	}
	return columns, err
}

// HasRowIDs reports whether the engine numbers the rows of a user's table, which has the given columns. A view has no such numbers.
func (c *Conn) HasRowIDs(ctx context.Context, name flow.TableName, columns []value.Column) (has bool, err error) {
	id := c.Capabilities().RowID
	if id == "" || !c.Embedded() || slices.ContainsFunc(columns, func(c value.Column) bool { return strings.EqualFold(c.Name, id) }) {
		return false, nil
	}
	sql := "SELECT table_type FROM information_schema.tables WHERE " + emit.Expression(c.dialect, schema.Foreign(name).Listed())
	err = c.QuerySQL(ctx, sql, []value.Type{ir.Text}, func(row []value.Value) error {
		has = row[0].Text == "BASE TABLE"
		return nil
	})
	return has, err
}

// ListColumns is for a driver's Describe. It reads information_schema.columns, as c, with the SQL for a column's type and for whether it is in the key.
func (c *Conn) ListColumns(ctx context.Context, typeColumn, isKey string, t *ir.Table) ([]Column, error) {
	return c.ReadColumns(ctx, fmt.Sprintf("SELECT column_name, %s, %s FROM %s AS c WHERE %s ORDER BY ordinal_position",
		typeColumn, isKey, emit.TableName(c.dialect, t.ListedIn()), emit.Expression(c.dialect, t.Listed())))
}

// ReadColumns is ListColumns for a query of the driver's own, which gives each column's name, its type and whether it is in the key.
func (c *Conn) ReadColumns(ctx context.Context, sql string) (columns []Column, err error) {
	text := value.Text.Type()
	err = c.QuerySQL(ctx, sql, []value.Type{text, text, value.Boolean.Type()}, func(row []value.Value) error {
		column := value.Column{Name: row[0].Text, Type: holding(row[1].Text)}
		columns = append(columns, Column{Column: column, InPrimaryKey: row[2].Text == "true", Declared: row[1].Text})
		return nil
	})
	return columns, err
}

var floatType = regexp.MustCompile(`(?i)^(float|real)\b`)

// IsFloat reports whether the column holds floats of 32 bits.
func (c Column) IsFloat() bool { return floatType.MatchString(c.Declared) }

// holding drops a text's length, so that the source can widen it, and takes a type that scd2c lacks as text.
func holding(catalogType string) value.Type {
	t, err := value.ParseType(strings.TrimSuffix(catalogType, " zerofill"))
	if err != nil || t.Kind == value.Text {
		return value.Text.Type()
	}
	return t
}
