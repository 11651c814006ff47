//go:build cgo

package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	spelling "github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const copyName = "__scd2c_copy"

// copier copies a database. COPY FROM DATABASE makes only the definitions,
// since it leaves out triggers, and fails on the rows of a table that refers to itself.
// After its first error it does nothing more.
type copier struct {
	emit.Dialect
	ctx  context.Context
	db   *sql.DB
	from string // the database's name
	err  error
}

// copyDatabase writes all that a database holds to a new file of the same storage version.
// Afterwards neither has a log.
func copyDatabase(ctx context.Context, db *sql.DB, path string) error {
	c := copier{Dialect: emit.Sealed(spelling.Dialect()).Open(), ctx: ctx, db: db}
	var version string
	var blockSize int64
	const settings = `SELECT database_name, rtrim(tags['storage_version'], '+'), block_size
		FROM duckdb_databases() JOIN pragma_database_size() USING (database_name)
		WHERE database_name = current_database()`
	c.err = db.QueryRowContext(ctx, settings).Scan(&c.from, &version, &blockSize)
	attach := fmt.Sprintf("ATTACH '%s' AS %s (STORAGE_VERSION '%s', BLOCK_SIZE %d)",
		strings.ReplaceAll(path, "'", "''"), copyName, version, blockSize)
	definitions := fmt.Sprintf("COPY FROM DATABASE %s TO %s (SCHEMA)", c.Quote(c.from), copyName)
	c.exec("CHECKPOINT", attach, definitions)
	c.copyTables()
	c.copyTriggers()
	c.compareDefinitions()
	c.exec("CHECKPOINT "+copyName, "DETACH "+copyName, "CHECKPOINT")
	return c.err
}

func (c *copier) exec(statements ...string) {
	for _, statement := range statements {
		if c.err == nil {
			_, c.err = c.db.ExecContext(c.ctx, statement)
		}
	}
}

// list gives the rows of a query about a database, each as its three texts.
func (c *copier) list(query, database string) (found [][3]string) {
	if c.err != nil {
		return nil
	}
	rows, err := c.db.QueryContext(c.ctx, query, database)
	if err != nil {
		c.err = err
		return nil
	}
	for err == nil && rows.Next() {
		var row [3]string
		err = rows.Scan(&row[0], &row[1], &row[2])
		found = append(found, row)
	}
	c.err = cmp.Or(err, rows.Err(), rows.Close())
	return found
}

// copyTables goes by the tables' ids, in which one that others refer to comes before them.
func (c *copier) copyTables() {
	const query = `SELECT schema_name, table_name,
			string_agg('"' || replace(column_name, '"', '""') || '"', ', ' ORDER BY column_index)
		FROM duckdb_columns()
		WHERE database_name = $1 AND NOT is_generated AND table_oid IN (SELECT table_oid FROM duckdb_tables())
		GROUP BY schema_name, table_name, table_oid ORDER BY table_oid`
	for _, t := range c.list(query, c.from) {
		name, columns := emit.TableName(c.Dialect, &ir.Table{Schema: t[0], Name: t[1]}), t[2]
		source := c.Quote(c.from) + "." + name
		insert := fmt.Sprintf("INSERT INTO %s.%s (%s) SELECT %[3]s FROM %s", copyName, name, columns, source)
		c.exec(insert)
		if breaksForeignKey(c.err) {
			c.err = c.copyInSlices(insert, source)
		}
		if c.err != nil {
			c.err = fmt.Errorf("the table %s: %w", name, c.err)
			return
		}
	}
}

func breaksForeignKey(err error) bool {
	return err != nil && strings.Contains(err.Error(), "Violates foreign key constraint")
}

// copyInSlices is for a table that refers to itself, where a row must come in a later statement than its parent.
func (c *copier) copyInSlices(insert, source string) error {
	var last int64
	if err := c.db.QueryRowContext(c.ctx, "SELECT max(rowid) FROM "+source).Scan(&last); err != nil {
		return err
	}
	for first, size := int64(0), int64(1); first <= last; {
		_, err := c.db.ExecContext(c.ctx, fmt.Sprintf("%s WHERE rowid >= %d AND rowid < %d", insert, first, first+size))
		switch {
		case err == nil:
			first, size = first+size, 2*size
		case size > 1 && breaksForeignKey(err):
			size /= 2
		default:
			return err
		}
	}
	return nil
}

// copyTriggers comes after the rows, which must not fire them.
func (c *copier) copyTriggers() {
	const query = "SELECT schema_name, trigger_name, sql FROM duckdb_triggers() WHERE database_name = $1"
	for _, t := range c.list(query, c.from) {
		c.exec("USE "+copyName+"."+c.Quote(t[0]), t[2])
	}
	c.exec("USE " + c.Quote(c.from))
}

// compareDefinitions refuses a copy that lacks something.
func (c *copier) compareDefinitions() {
	const query = `SELECT kind, concat(schema_name, '.', name), concat(detail, comment) FROM (
			SELECT database_name, schema_name, comment, 'table', table_name,
				check_constraint_count || ' ' || index_count FROM duckdb_tables()
			UNION ALL SELECT database_name, schema_name, comment, 'view', view_name, sql FROM duckdb_views()
			UNION ALL SELECT database_name, schema_name, comment, 'index', index_name, '' FROM duckdb_indexes()
			UNION ALL SELECT database_name, schema_name, comment, 'trigger', trigger_name, '' FROM duckdb_triggers()
			UNION ALL SELECT database_name, schema_name, comment, 'sequence', sequence_name, '' FROM duckdb_sequences()
			UNION ALL SELECT database_name, schema_name, comment, 'type', type_name, '' FROM duckdb_types()
			UNION ALL SELECT database_name, schema_name, comment, 'macro', function_name, '' FROM duckdb_functions()
		) AS objects(database_name, schema_name, comment, kind, name, detail)
		WHERE database_name = $1`
	wanted, copied := c.list(query, c.from), c.list(query, copyName)
	for _, object := range wanted {
		if c.err == nil && !slices.Contains(copied, object) {
			c.err = diag.Schema.Errorf("DuckDB cannot copy the %s %s as it is; drop it, and make it again afterwards",
				object[0], object[1])
		}
	}
}
