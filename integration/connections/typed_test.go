package connections

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// Each column has the type that the flow gives it, or one that looks like it, and can still hold more.
func TestAColumnOfTheRightTypeCanHoldABadValue(t *testing.T) {
	t.Parallel()
	type column struct{ declared, readAs, good, bad string }
	onMySQL := []column{
		{"BOOLEAN", "boolean", "1; 0", "2; -1"},
		{"DATE", "date", "'2024-02-29'; '2025-12-31'",
			"'0000-00-00'; '2025-00-10'; '2025-03-00'; '2025-02-29'; '2025-04-31'; '0000-03-04'"},
		{"DATETIME", "timestamptz", "'9999-12-31 23:59:59'", "'0000-00-00 00:00:00'; '2025-06-31 01:00:00'"},
		{"TIMESTAMP NULL", "timestamp", "'2024-02-29 01:00:00'", "'0000-00-00 00:00:00'"},
		{"TIME", "time", "'23:59:59'", "'24:00:00'; '-00:00:01'"},
		{"BIGINT UNSIGNED", "bigint", "7", "18446744073709551615"},
		{"INT UNSIGNED", "int", "7", "4294967295"},
	}
	everywhere := []column{
		{"DECIMAL(8,3)", "decimal(8,2)", "1.25", "1.255"},
		{"DECIMAL(8,2)", "decimal(6,2)", "-9999.99", "10000"},
		{"VARCHAR(9)", "varchar(3)", "'abc'", "'abcd'"},
	}
	withInfinity := []column{
		{"DATE", "date", "'0001-01-01'", "'infinity'; '-infinity'; '10000-01-01'; DATE '0001-01-01' - 1"},
		{"TIMESTAMP", "timestamptz", "'9999-12-31 23:59:59.999999'", "'infinity'; '294246-12-31 00:00:00'"},
		{"TIMESTAMPTZ", "timestamp", "'0001-01-01 00:00:00+00'",
			"'-infinity'; '9999-12-31 23:00:00-02'; '294246-12-31 00:00:00+00'"},
		{"TIME", "time", "'23:59:59.999999'", "'24:00:00'"},
		{"FLOAT8", "double", "'1.7976931348623157e308'; '-0'", "'NaN'; 'Infinity'; '-Infinity'"},
	}
	only := map[string][]column{
		rig.MySQL: onMySQL, rig.MariaDB: onMySQL, rig.TiDB: onMySQL,
		rig.Postgres: append(withInfinity, column{"NUMERIC(8,2)", "decimal(8,2)", "-999999.99", "'NaN'"},
			column{"NUMERIC", "decimal(8,2)", "1.500", "'Infinity'; 1.001"}),
		rig.DuckDB: append(withInfinity[:len(withInfinity):len(withInfinity)],
			column{"TIMESTAMP_NS", "timestamp", "'2025-03-04 05:06:07.000001'", "'2025-03-04 05:06:07.000000001'"},
			column{"HUGEINT", "decimal(38,0)", "7", "100000000000000000000000000000000000000"}),
	}
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, "")
		definitions, columns := "id INT", "id: int"
		var inserts, good []string
		for i, c := range append(only[engine], everywhere...) {
			definitions += fmt.Sprintf(", c%d %s", i, c.declared)
			columns += fmt.Sprintf(", c%d: '%s'", i, c.readAs)
			for j, v := range strings.Split(c.good+"; "+c.bad, "; ") {
				inserts = append(inserts, fmt.Sprintf("INSERT INTO src (id, c%d) VALUES (%d, %s)", i, len(inserts), v))
				if j <= strings.Count(c.good, ";") {
					good = append(good, fmt.Sprint(len(inserts)-1))
				}
			}
		}
		lenient := f.Pick("SET TimeZone = UTC", "SET sql_mode = 'ALLOW_INVALID_DATES'", "SET TimeZone = UTC")
		f.Exec(t, append([]string{lenient, "CREATE TABLE src (" + definitions + ")"}, inserts...)...)
		spec := "target: t\nkeys: id\nscd: 1\ncolumns: {" + columns + "}\nsource: {table: src, snapshots: true}\n"
		f.SetSpec(spec)
		rig.Exits(t, f.Try("run"), 1, "does not fit the type")
		f.SetSpec(spec + "on_bad_row: quarantine\n")
		rig.Contains(t, f.Do("run"), fmt.Sprintf("%d quarantined", len(inserts)-len(good)))
		rig.Lists(t, f.Query(t, "SELECT id FROM t ORDER BY id"), good...)
	})
}

// An engine's own hash takes some of these pairs for equal.
func TestATableThatDiffersInOneValueIsAnotherSnapshot(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, "target: t\nkeys: id\nsource: {table: src, snapshots: true}\n"+
			"columns: {id: int, n: bigint, d: 'decimal(30,0)', x: double, ts: timestamp, a: text, b: text}")
		f.Exec(t, "CREATE TABLE src (id INT, n BIGINT, d DECIMAL(30,0), x FLOAT8, a TEXT, b TEXT, ts "+
			f.Pick("TIMESTAMP", "DATETIME(6)", "TIMESTAMP")+")")
		fill := func(change string) {
			f.Exec(t, "DELETE FROM src", "INSERT INTO src VALUES (2, 7, 0, 1, 'p', 'q', NULL), "+
				"(1, 1, -1, 0, '', NULL, '2000-01-01 00:00:00.000001')", change)
		}
		fill("UPDATE src SET n = n")
		f.Do("run", "--at", "1")
		for _, change := range []string{
			"n = 4294967296 WHERE id = 1", "d = 1 WHERE id = 1", "d = 0 WHERE id = 1", "x = NULL WHERE id = 1",
			"ts = '2000-01-01 01:11:34.967296' WHERE id = 1", "a = NULL WHERE id = 1", "a = 'q', b = 'p' WHERE id = 2",
			"n = 8 - n", "id = 3 - id",
		} {
			fill("UPDATE src SET " + change)
			rig.Exits(t, f.Try("run", "--at", "1"), 1, "has been applied, with other content")
		}
		fill("UPDATE src SET n = n WHERE id = 2")
		rig.Contains(t, f.Do("run", "--at", "1"), "skipped")
		// A new release of an engine must not change it.
		rig.Lists(t, f.Query(t, "SELECT batch_id FROM t__scd2c_ledger WHERE kind = 'events'"),
			"snapshot 1 "+f.Pick("100f07a39365cbdd", "5f36ccede9050f4b", "5b17170cdef613b6"))
	})
}
