package engine

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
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

// Describe lists the columns of a user's table, view or query.
func (c *Conn) Describe(ctx context.Context, t *ir.Table) (columns []Column, err error) {
	if t.Select != "" {
		return c.describeQuery(ctx, t)
	} else if t.Catalog != "" && !c.Capabilities().Catalogs {
		return nil, diag.Spec.Errorf("%s names a catalog, and %s has none", t, c.db.Name()).
			WithHint("write table or schema.table")
	}
	columns, err = c.db.driver.ListTypes(ctx, c, t)
	if err == nil && len(columns) == 0 {
		err = diag.Schema.Errorf("%s has no table %s", c.db.Name(), t).
			WithHint("check its name and schema, and that the account may read it")
	}
	return columns, err
}

func (Defaults) ListTypes(ctx context.Context, c *Conn, t *ir.Table) (columns []Column, err error) {
	types := []value.Type{ir.Text, ir.Text, ir.Boolean, ir.Boolean}
	err = c.querySQL(ctx, c.db.driver.Describe(c.dialect, t), types, func(row []value.Value) error {
		columns = append(columns, Column{
			Column: value.Column{Name: row[0].Text, Type: Holding(row[1].Text)}, Declared: row[1].Text,
			InPrimaryKey: row[2].Text == "true", InUTC: row[3].Text == "true",
		})
		return nil
	})
	return columns, err
}

// describeQuery asks for none of a query's rows. No catalog has its columns.
func (c *Conn) describeQuery(ctx context.Context, t *ir.Table) (columns []Column, err error) {
	none := "SELECT * FROM " + emit.TableName(c.dialect, t) + " AS " + ir.Given + " LIMIT 0"
	err = c.send(ctx, none, func(ctx context.Context, sql string) error {
		rows, err := c.sendQuery(ctx, sql)
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }() // Err reports what matters
		types, err := rows.ColumnTypes()
		for _, reported := range types {
			declared, inUTC := c.db.driver.ResultType(strings.ToLower(reported.DatabaseTypeName()))
			if precision, scale, has := reported.DecimalSize(); has && declared == "decimal" {
				declared += fmt.Sprintf("(%d,%d)", precision, scale)
			}
			column := value.Column{Name: reported.Name(), Type: Holding(declared)}
			columns = append(columns, Column{Column: column, Declared: declared, InUTC: inUTC})
		}
		rows.Next() // some engines report a failure only now
		return cmp.Or(rows.Err(), err)
	})
	if err != nil && !mayPass(err) { // no row has been read, so the text is at fault
		failure := diag.Spec.Errorf("%w", err).OrHint("give one SELECT that the database's own client would take")
		failure.Values = nil
		return nil, failure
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

// ColumnsQuery is a Driver's Describe from information_schema.columns, as c. Outputs are those after the name.
func ColumnsQuery(d emit.Dialect, t *ir.Table, outputs ...string) string {
	return fmt.Sprintf("SELECT column_name, %s FROM %s AS c WHERE %s ORDER BY ordinal_position",
		emit.List(outputs), emit.TableName(d, t.ListedIn()), emit.Expression(d, t.Listed()))
}

var floatType = regexp.MustCompile(`(?i)^(float|real)\b`)

// IsFloat reports whether the column holds floats of 32 bits.
func (c Column) IsFloat() bool { return floatType.MatchString(c.Declared) }

// exactType leaves out the types that hold more than they say, such as nanoseconds, and those that print otherwise.
var exactType = regexp.MustCompile(`(?i)^(boolean|uuid|jsonb|date|double( precision)?` +
	`|(u?(tiny|small|medium|big)?int(eger)?|numeric|decimal)(\([\d,]+\))?( unsigned)?` +
	`|(time|datetime|timestamp)(\([0-6]\))?( with(out)? time zone)?)$`)

// CastsTo reports whether a cast gives each of the column's values as its text would, if it is in the type's range.
func (c Column) CastsTo(t value.Type) bool {
	if declared, err := value.ParseType(c.Declared); c.Type == ir.Text {
		return err == nil && t.Length > 0 && declared.WidensTo(t)
	}
	widens := c.Type.WidensTo(t) && t != ir.Double && c.Type.Kind != value.Date
	isAlike := c.Type == t || c.Type.IsTimestamp() && t.IsTimestamp()
	return (widens || isAlike) && exactType.MatchString(c.Declared)
}

// Holding drops a text's length, so that the source can widen it, and takes a type that scd2c lacks as text.
func Holding(catalogType string) value.Type {
	t, err := value.ParseType(strings.TrimSuffix(catalogType, " zerofill"))
	if err != nil || t.Kind == value.Text {
		return value.Text.Type()
	}
	return t
}
