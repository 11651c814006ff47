package engine

import (
	"context"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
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
		catalog[row[0].Text] = append(catalog[row[0].Text], row[1].Text)
		return nil
	})
	return catalog, err
}

// catalogQuery asks for each table by itself where the engine can look it up.
// Another lists every column for each mention of its catalog, so it is asked once.
func (c *Conn) catalogQuery(tables []*ir.Table) ir.Query {
	columns := func(rows ir.Expr, owner ir.Expr) ir.Relation {
		return ir.Project{Input: ir.Where(ir.Catalog.Rows(), rows), Outputs: []ir.Output{owner.As("owner"), ir.CatalogColumn.As("name")}}
	}
	unique := map[string]bool{}
	var each []ir.Relation
	owner := ir.Null(value.Text.Type())
	for _, t := range tables {
		if name := t.String(); !unique[name] {
			unique[name] = true
			each, owner = append(each, columns(t.Listed(), ir.Str(name))), ir.If(t.Listed(), ir.Str(name), owner)
		}
	}
	if !c.Capabilities().Indexes {
		return ir.Query{Rows: columns(owner.NotNull(), owner)}
	}
	return ir.Query{Rows: ir.Union{Inputs: each}}
}
