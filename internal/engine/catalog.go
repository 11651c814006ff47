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

// Catalog is the column names of some tables, as they were when it was read.
type Catalog map[string][]string

// Columns returns none for a table that does not exist.
func (c Catalog) Columns(t *ir.Table) []string { return c[t.String()] }

// Has reports whether the table exists.
func (c Catalog) Has(t *ir.Table) bool { return t != nil && len(c.Columns(t)) > 0 }

// Catalog looks the tables up.
func (c *Conn) Catalog(ctx context.Context, tables ...*ir.Table) (Catalog, error) {
	if lister, is := c.db.driver.(Lister); is {
		return lister.ListColumns(ctx, c, tables)
	}
	catalog := Catalog{}
	err := c.Query(ctx, c.catalogQuery(tables), func(row []value.Value) error {
		owner, name := row[0].Text, row[1].Text
		if c.Capabilities().FoldsNames {
			name = spelledAsIn(tables, owner, name)
		}
		catalog[owner] = append(catalog[owner], name)
		return nil
	})
	return catalog, err
}

// SchemasWith lists the schemas in which the account sees a table with the name of any of these, and perhaps others.
func (c *Conn) SchemasWith(ctx context.Context, tables []*ir.Table) ([]string, error) {
	schemas, err := c.db.driver.SchemasWith(ctx, c, tables)
	slices.Sort(schemas)
	return slices.Compact(schemas), err
}

// spelledAsIn gives a column's name the capitals that it has in the last layout of its table.
func spelledAsIn(tables []*ir.Table, owner, name string) string {
	for _, t := range tables {
		for _, c := range t.Columns {
			if t.String() == owner && strings.EqualFold(c.Name, name) {
				name = c.Name
			}
		}
	}
	return name
}

// catalogQuery asks for each table by itself where the engine can look it up.
// Another lists every column for each mention of its catalog, so it is asked once.
func (c *Conn) catalogQuery(tables []*ir.Table) ir.Query {
	columns := func(rows ir.Expr, owner ir.Expr) ir.Relation {
		outputs := []ir.Output{owner.As("owner"), ir.CatalogColumn.As("name")}
		return ir.SelectFrom(ir.Where(ir.Catalog.Rows(), rows), outputs)
	}
	unique := map[string]bool{}
	var each []ir.Relation
	owner, listed := ir.Null(value.Text.Type()), ir.False
	for _, t := range tables {
		if name := t.String(); !unique[name] {
			unique[name] = true
			each, owner = append(each, columns(t.Listed(), ir.Str(name))), ir.If(t.Listed(), ir.Str(name), owner)
			listed = ir.Or(listed, t.Listed())
		}
	}
	if !c.Capabilities().Indexes {
		return ir.Query{Rows: columns(listed, owner)}
	}
	return ir.Query{Rows: ir.Union{Inputs: each}}
}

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
	if lister, is := c.db.driver.(Lister); is {
		columns, err = lister.ListTypes(ctx, c, t)
	} else {
		columns, err = c.describe(ctx, t)
	}
	if err == nil && len(columns) == 0 {
		err = diag.Schema.Errorf("%s has no table %s", c.db.Name(), t).
			WithHint("check its name and schema, and that the account may read it")
	}
	return columns, err
}

func (c *Conn) describe(ctx context.Context, t *ir.Table) (columns []Column, err error) {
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

// Columns is Describe without the keys.
func (c *Conn) Columns(ctx context.Context, name flow.TableName) ([]value.Column, error) {
	described, err := c.Describe(ctx, schema.Foreign(name))
	columns := make([]value.Column, len(described))
	for i, column := range described {
		columns[i] = column.Column
	}
	return columns, err
}

// ListColumns is a Driver's Describe from information_schema.columns, as c. Outputs are those after the name.
func ListColumns(d emit.Dialect, t *ir.Table, outputs ...string) string {
	return fmt.Sprintf("SELECT column_name, %s FROM %s AS c WHERE %s ORDER BY ordinal_position",
		emit.List(outputs), emit.TableName(d, t.ListedIn()), emit.Expression(d, t.Listed()))
}

// HasRowIDs reports whether the engine numbers the rows of a user's table, which has the given columns.
// A view has no such numbers.
func (c *Conn) HasRowIDs(ctx context.Context, name flow.TableName, columns []value.Column) (bool, error) {
	id := c.Capabilities().RowID
	if id == "" || slices.ContainsFunc(columns, func(c value.Column) bool { return strings.EqualFold(c.Name, id) }) {
		return false, nil
	}
	return c.IsTable(ctx, name)
}

// IsTable reports whether a name is that of a user's table, and not of a view.
func (c *Conn) IsTable(ctx context.Context, name flow.TableName) (bool, error) {
	if name.Query != "" {
		return false, nil
	}
	kinds, err := c.Texts(ctx, c.db.driver.IsTable(c.dialect, schema.Foreign(name)))
	return len(kinds) > 0, err
}

// Dependents names the objects that keep some columns of a table from being dropped or retyped.
// Without columns, it names those that keep the table from being dropped.
func (c *Conn) Dependents(ctx context.Context, t *ir.Table, columns []string) (objects []string, err error) {
	if sql := c.db.driver.Dependents(c.dialect, t, columns == nil); sql != "" {
		err = c.querySQL(ctx, sql, []value.Type{ir.Text, ir.Text}, func(row []value.Value) error {
			if columns == nil || slices.Contains(columns, row[1].Text) {
				objects = append(objects, row[0].Text)
			}
			return nil
		})
	}
	return objects, err
}

// ViewDefinition is the text of a view, as the engine spells it, or "" if there is no such view.
func (c *Conn) ViewDefinition(ctx context.Context, t *ir.Table) (string, error) {
	if lister, is := c.db.driver.(Lister); is {
		return lister.ListView(ctx, c, t)
	}
	texts, err := c.Texts(ctx, c.db.driver.ViewDefinition(c.dialect, t))
	return strings.Join(texts, ""), err
}

// MayGainRows reports whether a transaction that is open now may add to some values, which are one column
// of a user's table. It is false if the engine does not tell.
func (c *Conn) MayGainRows(ctx context.Context, values ir.Relation) (bool, error) {
	return c.db.driver.MayGainRows(ctx, c, values)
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
