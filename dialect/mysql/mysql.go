// Package mysql spells plans for MySQL 8.0 and later, MariaDB and TiDB.
//
// Every text column and the connection get a collation that compares code
// points and does not pad, so a plain = is exact and still uses the index.
// Joins are fixed to start from the batch and to look rows up by primary key,
// since temporary tables have no statistics.
//
// The package imports no driver.
package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

var innoDBSettings = []string{
	// A window sorts by only the first max_sort_length bytes, and would mix up long keys.
	"SET SESSION max_sort_length = 16384, sort_buffer_size = 33554432, completion_type = 0, sql_big_selects = 1",
	// For a batch that is likely to fit, run changes the last to MEMORY.
	"SET SESSION tmp_table_size = 268435456, max_heap_table_size = 268435456, default_tmp_storage_engine = InnoDB",
}

// Dialect returns the dialect of MySQL 8.0.17 and later.
func Dialect() plan.Dialect {
	return plan.Dialect(emit.Seal(dialect{
		name: "mysql", client: "mysql", collation: "utf8mb4_0900_bin", innoDB: true, settings: innoDBSettings,
	}))
}

// MariaDB returns the dialect of MariaDB 10.6 and later.
func MariaDB() plan.Dialect {
	return plan.Dialect(emit.Seal(dialect{
		name: "mariadb", client: "mariadb", collation: "utf8mb4_nopad_bin", innoDB: true, settings: innoDBSettings,
		catalogIgnoresCase: true,
	}))
}

// TiDB returns the dialect of TiDB 7.5 and later.
func TiDB() plan.Dialect {
	return plan.Dialect(emit.Seal(dialect{
		name: "tidb", client: "mysql", collation: "utf8mb4_0900_bin",
		// A transaction's writes stay in one server's memory, 1 GiB by default, until it commits.
		transactionRows: 200_000,
		// A dropped temporary table keeps its memory until the session ends. And GET_LOCK is an open transaction,
		// which lapses after an hour, and holds back garbage collection once it is ten minutes old.
		longestSession: 5 * time.Minute,
		settings: []string{
			"SET SESSION tidb_txn_mode = 'pessimistic'",
			"SET SESSION tidb_tmp_table_max_size = 17179869184", // temporary tables hold 64 MB by default
		},
	}))
}

type dialect struct {
	emit.Standard
	name, client    string
	collation       string // no exact one is shared by MySQL and MariaDB
	settings        []string
	innoDB          bool // it is not TiDB
	transactionRows int64
	longestSession  time.Duration
	// In a list, its catalog compares names without their case, even where that tells tables apart.
	catalogIgnoresCase bool
}

func (d dialect) Name() string { return d.name }
func (d dialect) Client() string {
	return d.client + " --batch DATABASE < this.sql    (never with --force)"
}

func (d dialect) Capabilities() ir.Capabilities {
	return ir.Capabilities{
		Transactions: true, TemporaryTables: true, Variables: true, Locks: true,
		Enums: true, Indexes: true, LooseText: true, WorkInMemory: d.innoDB, DirtyReads: d.innoDB, WalksKeys: d.innoDB,
		MostColumns: 1017, TransactionRows: d.transactionRows, LongestSession: d.longestSession,
	}
}

func (d dialect) Session([]*ir.Table) []string {
	return append([]string{
		"SET NAMES utf8mb4 COLLATE " + d.collation,
		"SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,NO_ENGINE_SUBSTITUTION'",
		"SET SESSION time_zone = '+00:00', autocommit = 1, sql_safe_updates = 0, " +
			"sql_select_limit = 18446744073709551615",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	}, d.settings...)
}

// Lock hashes the name, because the server allows 64 characters.
func (d dialect) Lock(target *ir.Table, seconds int) (take, release string) {
	schema := "DATABASE()"
	if target.Schema != "" {
		schema = d.quoteText(target.Schema)
	}
	name := "SHA2(LOWER(CONCAT('scd2c ', " + schema + ", " + d.quoteText("."+target.Name) + ")), 224)"
	return fmt.Sprintf("GET_LOCK(%s, %d) = 1", name, seconds), "DO RELEASE_LOCK(" + name + ")"
}

func (dialect) Catalog() string { return "`information_schema`.`columns`" }

func (dialect) Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Assign avoids SET for a user's table, since InnoDB would lock the rows that it reads. TiDB has no SELECT INTO.
func (d dialect) Assign(variable, expression string, readsUsers bool) string {
	if readsUsers && d.innoDB {
		return "SELECT " + expression + " INTO @" + variable
	}
	return "SET @" + variable + " = " + expression
}

// GroupKeys adds a digest to a value that may be longer than max_sort_length.
func (dialect) GroupKeys(column string, t value.Type) []string {
	if t.Kind == value.JSON || t.Kind == value.Blob || t.Kind == value.Text && (t.Length == 0 || t.Length > 4000) {
		return []string{"IF(LENGTH(" + column + ") > 4000, SHA2(" + column + ", 256), '')", column}
	}
	return []string{column}
}

// Allow lets InnoDB make a table whose rows could outgrow half a page, as from about 190
// text columns on. A row that really does is still refused.
func (d dialect) Allow(table *ir.Table) []string {
	if !d.innoDB || widestRow(table) < innoDBRowBytes {
		return nil
	}
	return []string{"SET SESSION innodb_strict_mode = OFF"}
}

func (d dialect) Create(table *ir.Table, name string, definitions []string) []string {
	definitions, options := emit.WithKeys(d, table, definitions), ""
	if d.innoDB && table.Work && fitsMemory(table) { // the session chooses its engine
		definitions[len(definitions)-1] += " USING BTREE"
	} else if d.innoDB {
		options = " ENGINE=InnoDB"
	}
	hasText := func(c ir.Column) bool { return d.CastType(c.Type) == "CHAR" }
	if !table.Work || table.Scratch || slices.ContainsFunc(table.Columns, hasText) {
		options += " COLLATE=" + d.collation
	}
	for _, index := range table.Indexes {
		definitions = append(definitions, "KEY ("+d.Quote(index.Column)+")")
	}
	body := name + " " + emit.Block(emit.List(definitions)) + options
	if table.Work {
		return []string{"CREATE TEMPORARY TABLE " + body}
	}
	return []string{"CREATE TABLE IF NOT EXISTS " + body}
}

func (d dialect) AddIndex(s ir.AddIndex) []string {
	var entries []string
	for _, name := range append([]string{s.Column}, s.Then...) {
		entry := d.Quote(name)
		if c, _ := s.Table.Column(name); c.Type.Kind == value.Text {
			const most = ir.IndexedChars
			entry += fmt.Sprintf("(%d)", min(most, cmp.Or(c.Type.Length, most), cmp.Or(c.Share, most)))
		}
		entries = append(entries, entry)
	}
	on := emit.TableName(d, s.Table) + " (" + emit.List(entries) + ")"
	return d.byIndex(s, "DO 0", "CREATE INDEX "+d.Quote(s.Name)+" ON "+on)
}

func (d dialect) DropIndex(s ir.DropIndex) []string {
	return d.byIndex(ir.AddIndex(s), "DROP INDEX "+d.Quote(s.Name)+" ON "+emit.TableName(d, s.Table), "DO 0")
}

// byIndex runs one statement if an index exists and another if not, since MySQL has no IF EXISTS for those.
func (d dialect) byIndex(s ir.AddIndex, then, otherwise string) []string {
	found := "SELECT 1 FROM `information_schema`.`statistics` WHERE " + emit.Expression(d, s.Table.Listed()) +
		" AND index_name = " + d.quoteText(s.Name)
	choice := emit.Function("IF", "EXISTS "+emit.Block(found), d.quoteText(then), d.quoteText(otherwise))
	return []string{"SET @scd2c_index = " + choice, "PREPARE scd2c_index FROM @scd2c_index", "EXECUTE scd2c_index"}
}

// Clear would commit without TEMPORARY.
func (dialect) Clear(names []string) []string {
	return []string{"DROP TEMPORARY TABLE IF EXISTS " + emit.List(names)}
}

func (d dialect) Drop(table *ir.Table, name string) string {
	if table.Work {
		return d.Clear([]string{name})[0]
	}
	return "DROP TABLE IF EXISTS " + name
}

func (dialect) Retype(change ir.Alter, column, columnType string) string {
	if change.Column.Required {
		columnType += " NOT NULL"
	}
	return "MODIFY COLUMN " + column + " " + columnType
}

func (dialect) Join() string   { return "STRAIGHT_JOIN" }
func (dialect) Lookup() string { return " FORCE INDEX (PRIMARY)" }

// Hint is for TiDB, which without statistics would scan a table to hash it, even under FORCE INDEX.
func (d dialect) Hint(aliases []string) string {
	if d.innoDB || len(aliases) == 0 {
		return ""
	}
	return " /*+ INL_JOIN(" + emit.List(aliases) + ") */"
}

// joined is the tables of a keyed write, and the hint for their join.
func (d dialect) joined(table, given, lookup string) (hint, tables string) {
	if given == "" {
		return "", table
	}
	if lookup != "" {
		hint = d.Hint([]string{ir.Written})
	}
	return hint, given + " " + d.Join() + " " + table + lookup
}

func (d dialect) Update(table, given, lookup string, set []string, where string) string {
	hint, tables := d.joined(table, given, lookup)
	qualifier := ir.Written + "."
	return "UPDATE" + hint + " " + tables + " SET " + qualifier + strings.Join(set, ", "+qualifier) + where
}

// Delete uses the form for several tables, the only one in which MariaDB takes an alias.
func (d dialect) Delete(table, given, lookup, where string) string {
	hint, tables := d.joined(table, given, lookup)
	return "DELETE" + hint + " " + ir.Written + " FROM " + tables + where
}

// Overwrite uses VALUES(), the only form that MySQL, MariaDB and TiDB share.
func (dialect) Overwrite(columns []string) string {
	assignments := make([]string, len(columns))
	for i, column := range columns {
		assignments[i] = column + " = VALUES(" + column + ")"
	}
	return " ON DUPLICATE KEY UPDATE " + emit.List(assignments)
}
