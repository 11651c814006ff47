package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Survey is Catalog for tables that only the flow's writer makes or drops. Without locks, a second writer that has
// used one fails this one's commit. Recall has the answer until this connection makes, alters or drops a stored table.
func (c *Conn) Survey(ctx context.Context, tables ...*ir.Table) (Catalog, error) {
	catalog, err := c.Catalog(ctx, tables...)
	if err != nil {
		return nil, err
	}
	c.link.surveyed = Catalog{}
	for _, t := range tables {
		c.link.surveyed[t.String()] = catalog.Columns(t)
	}
	return catalog, nil
}

// Recall is Catalog, but does not ask again for the tables of the last Survey.
func (c *Conn) Recall(ctx context.Context, tables ...*ir.Table) (Catalog, error) {
	if err := c.resume(ctx); err != nil {
		return nil, err
	}
	surveyed := c.link.surveyed
	others := slices.DeleteFunc(slices.Clone(tables), func(t *ir.Table) bool {
		_, isKnown := surveyed[t.String()]
		return isKnown
	})
	if len(others) == 0 {
		return maps.Clone(surveyed), nil
	}
	catalog, err := c.Catalog(ctx, others...)
	if err != nil {
		return nil, err
	}
	maps.Copy(catalog, surveyed)
	return catalog, nil
}
