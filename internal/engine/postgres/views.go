package postgres

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// regclass spells a table's number in the catalog, which is NULL if there is no such table.
func regclass(d emit.Dialect, t *ir.Table) string {
	return "to_regclass(" + d.Literal(emit.TableName(d, t), ir.Text) + ")"
}

// Dependents implements engine.Dependencies.
func (*server) Dependents(d emit.Dialect, t *ir.Table) string {
	return "SELECT DISTINCT r.ev_class::REGCLASS::TEXT," +
		" (SELECT attname::TEXT FROM pg_attribute WHERE attrelid = d.refobjid AND attnum = d.refobjsubid)" +
		" FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid AND d.classid = 'pg_rewrite'::REGCLASS" +
		" WHERE d.refclassid = 'pg_class'::REGCLASS AND r.ev_class <> d.refobjid AND d.refobjid = " + regclass(d, t) +
		" ORDER BY 1"
}

// Definition implements engine.Dependencies. The standard catalog shows it only to the view's owner.
func (*server) Definition(d emit.Dialect, t *ir.Table) string {
	return "SELECT pg_get_viewdef(" + regclass(d, t) + ")"
}
