package postgres

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// regclass spells a table's number in the catalog, which is NULL if there is no such table.
func regclass(d emit.Dialect, t *ir.Table) string {
	return "to_regclass(" + d.Literal(emit.TableName(d, t), ir.Text) + ")"
}

func (*server) Describe(d emit.Dialect, t *ir.Table) string {
	return "SELECT attname, format_type(atttypid, atttypmod)," +
		" EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey))," +
		" FALSE FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped AND " + emit.Expression(d, t.Listed()) +
		" ORDER BY attnum"
}

// catalogNames spells the types of a result as the catalog does.
var catalogNames = map[string]string{
	"bool": "boolean", "int2": "smallint", "int4": "integer", "int8": "bigint", "numeric": "decimal",
	"float4": "real", "float8": "double precision", "timestamptz": "timestamp with time zone",
}

func (*server) ResultType(reported string) (string, bool) {
	return cmp.Or(catalogNames[reported], reported), false
}

func (*server) Dependents(d emit.Dialect, t *ir.Table, _ bool) string {
	return "SELECT DISTINCT r.ev_class::REGCLASS::TEXT," +
		" (SELECT attname::TEXT FROM pg_attribute WHERE attrelid = d.refobjid AND attnum = d.refobjsubid)" +
		" FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid AND d.classid = 'pg_rewrite'::REGCLASS" +
		" WHERE d.refclassid = 'pg_class'::REGCLASS AND r.ev_class <> d.refobjid AND d.refobjid = " + regclass(d, t) +
		" ORDER BY 1"
}

func (*server) IsTable(d emit.Dialect, t *ir.Table) string {
	return "SELECT relkind::TEXT FROM pg_class WHERE relkind IN ('r', 'p', 'm') AND oid = " + regclass(d, t)
}

// ListView does without the standard catalog, which shows it only to the view's owner.
func (*server) ListView(ctx context.Context, c *engine.Conn, t *ir.Table) (string, error) {
	texts, err := c.Texts(ctx, "SELECT pg_get_viewdef("+regclass(c.Dialect(), t)+")")
	return strings.Join(texts, ""), err
}

// shortTransaction is how long the table's present writers get to end, since a busy table always has some.
const shortTransaction = 250 * time.Millisecond

// MayGainRows looks for writers by their locks, which any account may list.
// Behind a view, a query or partitions, any table's count.
func (*server) MayGainRows(ctx context.Context, c *engine.Conn, values ir.Relation) (bool, error) {
	writers := "SELECT virtualtransaction FROM pg_locks WHERE mode = 'RowExclusiveLock'" +
		" AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
	if t := ir.Scanned(values)[0]; t.Select == "" {
		table := regclass(c.Dialect(), t)
		writers += " AND (relation = " + table +
			" OR (SELECT relkind <> 'r' OR relhassubclass FROM pg_class WHERE oid = " + table + "))"
	}
	before, err := c.Texts(ctx, writers)
	if err != nil || len(before) == 0 {
		return false, err
	}
	if err := retry.Sleep(ctx, shortTransaction); err != nil {
		return false, err
	}
	after, err := c.Texts(ctx, writers)
	return slices.ContainsFunc(after, func(writer string) bool { return slices.Contains(before, writer) }), err
}
