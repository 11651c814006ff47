package spark

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/staged"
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
	if err := c.ExecSQL(ctx, "SET spark.databricks.delta.retentionDurationCheck.enabled = false"); err != nil {
		return err
	}
	for i, t := range tables {
		if err := purge(ctx, c, emit.TableName(c.Dialect(), t)); err != nil {
			return fmt.Errorf("the files of %v may still hold the erased values: %w", tables[i:], err)
		}
	}
	return refuseStrayWork(ctx, c, staged.Claims(tables[0]))
}

var globSigns = regexp.MustCompile(`[*?\[\]{}\\]`)

// refuseStrayWork names the folder of a work table that the catalog does not list, which no statement can remove.
// A server leaves one if it dies while it makes the table, and has its files in a hidden folder until they are whole.
func refuseStrayWork(ctx context.Context, c *engine.Conn, claims *ir.Table) error {
	current, err := c.Texts(ctx, "SELECT current_schema()")
	if err != nil {
		return err
	}
	d := c.Dialect()
	facts, err := list(ctx, c, 2, "DESCRIBE SCHEMA "+d.Quote(cmp.Or(claims.Schema, current[0])))
	at := slices.IndexFunc(facts, func(fact []value.Value) bool { return fact[0].Text == "Location" })
	if at < 0 {
		return err
	}
	stem := strings.ToLower(strings.TrimSuffix(claims.Name, "claims"))
	pattern := globSigns.ReplaceAllString(facts[at][1].Text, `\$0`) + "/" + stem +
		"{work,script}_*/{part-*,_temporary/*/*/part-*,_temporary/*/_temporary/*/part-*}"
	files, err := list(ctx, c, 1, "SELECT path FROM binaryFile."+d.Quote(pattern))
	if len(files) == 0 {
		return err
	}
	listed, err := namesIn(ctx, c, "TABLES", claims.Schema, stem+"*") // another writer's, begun after the erasure
	for _, file := range files {
		folder := regexp.MustCompile("^.*/(" + stem + "[^/]*)").FindStringSubmatch(file[0].Text)
		if err == nil && !slices.Contains(listed, folder[1]) {
			return diag.Connection.Errorf("%s is in no table, and may still hold the erased values", folder[0]).
				WithHint("unless a batch is running, remove that folder; then run the command again")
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
