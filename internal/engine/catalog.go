package engine

import (
	"context"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Catalog is the column names of some tables, as they were when it was read.
type Catalog map[string][]string

// Columns returns none for a table that does not exist.
func (c Catalog) Columns(t *ir.Table) []string { return c[t.String()] }

// Has reports whether the table exists.
func (c Catalog) Has(t *ir.Table) bool { return t != nil && len(c.Columns(t)) > 0 }

// Catalog looks the tables up.
func (c *Conn) Catalog(ctx context.Context, tables ...*ir.Table) (Catalog, error) {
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
		return ir.Project{Input: ir.Where(ir.Catalog.Rows(), rows), Outputs: []ir.Output{owner.As("owner"), ir.CatalogColumn.As("name")}}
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
