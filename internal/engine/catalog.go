package engine

import (
	"context"
	"slices"
	"strings"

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
	return c.db.driver.ListColumns(ctx, c, tables)
}

func (Defaults) ListColumns(ctx context.Context, c *Conn, tables []*ir.Table) (Catalog, error) {
	catalog := Catalog{}
	err := c.Query(ctx, c.catalogQuery(tables), func(row []value.Value) error {
		owner, name := row[0].Text, row[1].Text
		if c.Capabilities().FoldsNames {
			name = spelledAsIn(tables, owner, name)
		}
		catalog[owner] = append(catalog[owner], name)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return catalog, nil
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

// SchemasWith lists the schemas in which the account sees a table with the name of any of these, and perhaps others.
func (c *Conn) SchemasWith(ctx context.Context, tables []*ir.Table) ([]string, error) {
	schemas, err := c.db.driver.SchemasWith(ctx, c, tables)
	slices.Sort(schemas)
	return slices.Compact(schemas), err
}

func (Defaults) SchemasWith(ctx context.Context, c *Conn, tables []*ir.Table) (schemas []string, err error) {
	isNamed := ir.False
	for _, t := range tables {
		isNamed = ir.Or(isNamed, t.IsListedRow())
	}
	rows := ir.SelectFrom(ir.Where(ir.CatalogTables.Rows(), isNamed), ir.Tuple{ir.CatalogSchema}.Outputs())
	err = c.Query(ctx, ir.Query{Rows: rows}, func(row []value.Value) error {
		schemas = append(schemas, row[0].Text)
		return nil
	})
	return schemas, err
}

// HasRowIDs reports whether the engine numbers the rows of a user's table, which has the given columns.
// A view has no such numbers.
func (c *Conn) HasRowIDs(ctx context.Context, name flow.TableName, columns []value.Column) (bool, error) {
	id := c.Capabilities().RowID
	if _, isHidden := value.FindColumn(columns, id); id == "" || isHidden {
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

func (Defaults) IsTable(d emit.Dialect, t *ir.Table) string {
	return "SELECT table_type FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND " +
		emit.Expression(d, t.Listed())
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
	return c.db.driver.ListView(ctx, c, t)
}

func (Defaults) ListView(ctx context.Context, c *Conn, t *ir.Table) (string, error) {
	listed := emit.Expression(c.dialect, t.Listed())
	texts, err := c.Texts(ctx, "SELECT view_definition FROM information_schema.views WHERE "+listed)
	return strings.Join(texts, ""), err
}

// MayGainRows reports whether a transaction that is open now may add to some values, which are one column
// of a user's table. It is false if the engine does not tell.
func (c *Conn) MayGainRows(ctx context.Context, values ir.Relation) (bool, error) {
	return c.db.driver.MayGainRows(ctx, c, values)
}
