//go:build cgo

package duckdb

import (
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
type copier struct {
	db   *sql.DB
	from string // the database's name
	emit.Dialect
}

// copyDatabase writes all that a database holds to a new file of the same storage version.
// Afterwards neither has a log.
func copyDatabase(ctx context.Context, db *sql.DB, path string) error {
	c := copier{db: db, Dialect: emit.Sealed(spelling.Dialect()).Open()}
	var version string
	var blockSize int64
	const settings = `SELECT database_name, rtrim(tags['storage_version'], '+'), block_size
		FROM duckdb_databases() JOIN pragma_database_size() USING (database_name)
		WHERE database_name = current_database()`
	if err := db.QueryRowContext(ctx, settings).Scan(&c.from, &version, &blockSize); err != nil {
		return err
	}
	attach := fmt.Sprintf("ATTACH '%s' AS %s (STORAGE_VERSION '%s', BLOCK_SIZE %d)",
		strings.ReplaceAll(path, "'", "''"), copyName, version, blockSize)
	definitions := fmt.Sprintf("COPY FROM DATABASE %s TO %s (SCHEMA)", c.Quote(c.from), copyName)
	if err := c.exec(ctx, "CHECKPOINT", attach, definitions); err != nil {
		return err
	}
	if err := c.copyTables(ctx); err != nil {
		return err
	}
	if err := c.copyTriggers(ctx); err != nil {
		return err
	}
	if err := c.compareDefinitions(ctx); err != nil {
		return err
	}
	return c.exec(ctx, "CHECKPOINT "+copyName, "DETACH "+copyName, "CHECKPOINT")
}

func (c copier) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := c.db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// list gives the rows of a query about a database, each as its three texts.
func (c copier) list(ctx context.Context, query, database string) (found [][3]string, err error) {
	rows, err := c.db.QueryContext(ctx, query, database)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports what matters
	for rows.Next() {
		var row [3]string
		if err := rows.Scan(&row[0], &row[1], &row[2]); err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, rows.Err()
}

// copyTables goes by the tables' ids, in which one that others refer to comes before them.
func (c copier) copyTables(ctx context.Context) error {
	const query = `SELECT schema_name, table_name,
			string_agg('"' || replace(column_name, '"', '""') || '"', ', ' ORDER BY column_index)
		FROM duckdb_columns()
		WHERE database_name = $1 AND NOT is_generated AND table_oid IN (SELECT table_oid FROM duckdb_tables())
		GROUP BY schema_name, table_name, table_oid ORDER BY table_oid`
	tables, err := c.list(ctx, query, c.from)
	if err != nil {
		return err
	}
	for _, t := range tables {
		name, columns := emit.TableName(c.Dialect, &ir.Table{Schema: t[0], Name: t[1]}), t[2]
		source := c.Quote(c.from) + "." + name
		insert := fmt.Sprintf("INSERT INTO %s.%s (%s) SELECT %[3]s FROM %s", copyName, name, columns, source)
		err := c.exec(ctx, insert)
		if breaksForeignKey(err) {
			err = c.copyInSlices(ctx, insert, source)
		}
		if err != nil {
			return fmt.Errorf("the table %s: %w", name, err)
		}
	}
	return nil
}

func breaksForeignKey(err error) bool {
	return err != nil && strings.Contains(err.Error(), "Violates foreign key constraint")
}

// copyInSlices is for a table that refers to itself, where a row must come in a later statement than its parent.
func (c copier) copyInSlices(ctx context.Context, insert, source string) error {
	var last int64
	if err := c.db.QueryRowContext(ctx, "SELECT max(rowid) FROM "+source).Scan(&last); err != nil {
		return err
	}
	for first, size := int64(0), int64(1); first <= last; {
		err := c.exec(ctx, fmt.Sprintf("%s WHERE rowid >= %d AND rowid < %d", insert, first, first+size))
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
func (c copier) copyTriggers(ctx context.Context) error {
	const query = "SELECT schema_name, trigger_name, sql FROM duckdb_triggers() WHERE database_name = $1"
	triggers, err := c.list(ctx, query, c.from)
	if err != nil {
		return err
	}
	for _, t := range triggers {
		if err := c.exec(ctx, "USE "+copyName+"."+c.Quote(t[0]), t[2]); err != nil {
			return err
		}
	}
	return c.exec(ctx, "USE "+c.Quote(c.from))
}

// compareDefinitions refuses a copy that lacks something.
func (c copier) compareDefinitions(ctx context.Context) error {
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
	wanted, err := c.list(ctx, query, c.from)
	if err != nil {
		return err
	}
	copied, err := c.list(ctx, query, copyName)
	if err != nil {
		return err
	}
	for _, object := range wanted {
		if !slices.Contains(copied, object) {
			return diag.Schema.Errorf("DuckDB cannot copy the %s %s as it is; drop it, and make it again afterwards",
				object[0], object[1])
		}
	}
	return nil
}
