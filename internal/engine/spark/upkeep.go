package spark

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Compact takes old files only from scd2c's own tables, and no sooner than the table's retention allows.
func (*cluster) Compact(table string, own bool) []string {
	const optimize = "SET spark.databricks.delta.optimize."
	statements := []string{
		optimize + "maxFileSize = " + strconv.Itoa(64<<20), // so that each file has few buckets
		// Rows that were clustered together are left alone from this size on. By default that is 100 GB.
		optimize + "clustering.mergeStrategy.minCubeSize.threshold = " + strconv.Itoa(1<<30),
		"OPTIMIZE " + table,
	}
	if own {
		return append(statements, "VACUUM "+table)
	}
	return statements
}

// Purge is needed since a delete only marks rows, and old versions and failed writes keep the files that had them.
func (*cluster) Purge(ctx context.Context, c *engine.Conn, tables []*ir.Table) error {
	err := c.ExecSQL(ctx, "SET spark.databricks.delta.retentionDurationCheck.enabled = false")
	for ; err == nil && len(tables) > 0; tables = tables[1:] {
		if err := purge(ctx, c, emit.TableName(c.Dialect(), tables[0])); err != nil {
			return fmt.Errorf("the files of %v may still hold the erased values: %w", tables, err)
		}
	}
	return err
}

// mostListed is the most files that a dry run of VACUUM names.
const mostListed = 1000

// purge names the files to remove. VACUUM would else take those of a write that is under way, and that then commits.
func purge(ctx context.Context, c *engine.Conn, table string) error {
	if err := c.ExecSQL(ctx, "REORG TABLE "+table+" APPLY (PURGE)"); err != nil {
		return err
	}
	var removed []string
	for {
		unused, err := c.Texts(ctx, "VACUUM "+table+" RETAIN 0 HOURS DRY RUN")
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(unused, func(path string) bool { return slices.Contains(removed, path) }); i >= 0 {
			return diag.Connection.Errorf("VACUUM has left %s", unused[i]).WithHint("remove that file")
		}
		if wasAll := removed != nil && len(removed) < mostListed; wasAll || len(unused) == 0 {
			return nil
		}
		// Any write that has made one of these files has either committed by then, or fails on this change.
		fence := "ALTER TABLE " + table + " SET TBLPROPERTIES ('scd2c.purge' = '" + rand.Text() + "')"
		vacuum := "VACUUM " + table + " USING INVENTORY (" + inventory(c.Dialect(), unused) + ") RETAIN 0 HOURS"
		err = c.ExecSQL(ctx, fence, vacuum)
		if err != nil {
			return err
		}
		removed = unused
	}
}

// inventory lists files as VACUUM takes them, in columns that may be NULL.
func inventory(d emit.Dialect, paths []string) string {
	var files []string
	for _, path := range paths {
		files = append(files, d.Literal(path, ir.Text))
	}
	return "SELECT NULLIF(path, '') AS path, NULLIF(0L, 1) AS length, NULLIF(FALSE, TRUE) AS isDir, " +
		"NULLIF(0L, 1) AS modificationTime FROM VALUES " + emit.List(files) + " AS files(path)"
}
