package spark

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// list runs a command that gives some texts in each row. It gives no rows for what is not there.
func list(ctx context.Context, c *engine.Conn, width int, command string) ([][]value.Value, error) {
	rows, err := c.Table(ctx, command, width)
	a, _ := errors.AsType[answer](err)
	if slices.Contains([]string{"TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND", "PATH_NOT_FOUND"}, a.class) {
		return nil, nil
	}
	return rows, err
}

// namesIn lists the TABLES, with the views, or only the VIEWS of a schema, by patterns in which * is any text.
func namesIn(ctx context.Context, c *engine.Conn, kind, schema string, patterns ...string) (names []string, err error) {
	command := "SHOW " + kind
	if schema != "" {
		command += " IN " + c.Dialect().Quote(schema)
	}
	rows, err := list(ctx, c, 3, command+" LIKE "+c.Dialect().Literal(strings.Join(patterns, "|"), ir.Text))
	for _, row := range rows {
		names = append(names, strings.ToLower(row[1].Text))
	}
	return names, err
}

func patternsOf(tables ...*ir.Table) (patterns []string) {
	for _, t := range tables {
		patterns = append(patterns, regexp.QuoteMeta(t.Name))
	}
	return patterns
}

func (*cluster) Tables(ctx context.Context, c *engine.Conn, t *ir.Table, prefix string) ([]string, error) {
	return namesIn(ctx, c, "TABLES", t.Schema, append(patternsOf(t), regexp.QuoteMeta(prefix)+"*")...)
}

func (*cluster) SchemasWith(ctx context.Context, c *engine.Conn, tables []*ir.Table) (found []string, err error) {
	schemas, err := c.Texts(ctx, "SHOW SCHEMAS")
	for _, schema := range schemas {
		if names, err := namesIn(ctx, c, "TABLES", schema, patternsOf(tables...)...); err != nil {
			return nil, err
		} else if len(names) > 0 {
			found = append(found, schema)
		}
	}
	return found, err
}

func (*cluster) ListColumns(ctx context.Context, c *engine.Conn, tables []*ir.Table) (_ engine.Catalog, err error) {
	catalog, bySchema := engine.Catalog{}, map[string][]string{}
	for _, t := range tables {
		if _, isListed := bySchema[t.Schema]; !isListed {
			bySchema[t.Schema], err = namesIn(ctx, c, "TABLES", t.Schema, patternsOf(tables...)...)
			if err != nil {
				return nil, err
			}
		}
		if catalog.Has(t) || !slices.Contains(bySchema[t.Schema], strings.ToLower(t.Name)) {
			continue
		}
		rows, err := list(ctx, c, 1, "SHOW COLUMNS IN "+emit.TableName(c.Dialect(), t))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			catalog[t.String()] = append(catalog[t.String()], row[0].Text)
		}
	}
	return catalog, nil
}

// typeNames has the types that scd2c knows by another name.
var typeNames = map[string]string{"timestamp": "timestamptz", "timestamp_ntz": "timestamp", "binary": "blob"}

func (*cluster) Describe(d emit.Dialect, t *ir.Table) string {
	return "DESCRIBE QUERY SELECT * FROM " + emit.TableName(d, t) // DESCRIBE TABLE would add rows about partitions
}

func (k *cluster) ListTypes(ctx context.Context, c *engine.Conn, t *ir.Table) (columns []engine.Column, err error) {
	rows, err := list(ctx, c, 3, k.Describe(c.Dialect(), t))
	for _, row := range rows {
		declared := cmp.Or(typeNames[row[1].Text], row[1].Text)
		column := value.Column{Name: row[0].Text, Type: engine.Holding(declared)}
		columns = append(columns, engine.Column{Column: column, Declared: declared})
	}
	return columns, err
}

func (*cluster) ListView(ctx context.Context, c *engine.Conn, t *ir.Table) (string, error) {
	if views, err := namesIn(ctx, c, "VIEWS", t.Schema, patternsOf(t)...); err != nil || len(views) == 0 {
		return "", err
	}
	texts, err := c.Texts(ctx, "SHOW CREATE TABLE "+emit.TableName(c.Dialect(), t))
	return strings.Join(texts, ""), err
}
