package capture

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestPostgresRows(t *testing.T) {
	server := pgStart(t)
	for name, test := range map[string]func(*testing.T, *rig.Cluster){
		"types": pgTypes, "transactions": pgTransactions, "large values": pgLargeValues, "partitions": pgPartitions,
		"columns": pgColumns, "generated": pgGenerated, "swaps": pgSwaps, "other keys": pgOtherKeys,
		"no type holds it": pgUnheld,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

// pgSamples has a type, and then values of it.
var pgSamples = [][]string{
	{"BOOLEAN", "true", "false"}, {"SMALLINT", "-32768"}, {"INT", "2147483647"}, {"BIGINT", "-9223372036854775808"},
	{"NUMERIC(12,2)", "1.5", "-0.01"}, {"NUMERIC", "1.500", "NaN", "1e40"}, {"REAL", "0.1", "3.4e38", "16777216"},
	{"DOUBLE PRECISION", "0.30000000000000004", "1e-300", "123456789012345678"}, {"MONEY", "12.34"},
	{"TEXT", "é\t\"\\\n😀 ", "", "null"}, {"VARCHAR(5)", "a "}, {"CHAR(5)", "a", ""}, {`"char"`, "x"}, {"NAME", "n"},
	{"BYTEA", `\x00ff5c`, ""}, {"DATE", "2025-01-02", "0001-01-01"}, {"TIME", "23:59:59.999999", "00:00"},
	{"TIMETZ", "12:00+09"}, {"TIMESTAMP", "2025-01-02 03:04:05.678", "9999-12-31 23:59:59"},
	{"TIMESTAMPTZ", "2025-01-02 21:00:00+09", "1883-01-01 00:00:00.000001+00"},
	{"INTERVAL", "1 year -2 days 3 seconds"},
	{"UUID", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"}, {"JSON", `{"b": 1.0,  "a": [null]}`, "null", `"text"`},
	{"JSONB", `{"b": 1.0, "a": "é"}`, "null", "12345678901234567890"}, {"INET", "10.0.0.1", "::1", "10.0.0.1/8"},
	{"CIDR", "10.0.0.1/32"}, {"MACADDR", "08:00:2b:01:02:03"}, {"BIT(3)", "010"}, {"VARBIT", "1"},
	{"POINT", "(0.30000000000000004,2)"}, {"TSVECTOR", "a fat cat"}, {"OID", "4294967295"}, {"PG_LSN", "0/1"},
	{"INT[]", "{1,NULL}", "{}"}, {"BOOLEAN[]", "{t,f}"}, {"BYTEA[]", `{"\\x00"}`}, {"CHAR(2)[]", "{a}"},
	{"TIMESTAMPTZ[]", `{"2025-01-02 21:00:00+09"}`}, {"DATERANGE", "[2025-01-02,)"}, {"INT4MULTIRANGE", "{[1,2]}"},
	{"mood", "sad"}, {"pair", "(1,t)"}, {"flag", "true"}, {"code", "a"}, {"lump", `\x00`},
}

// pgTypes reads as an account whose settings would spell many values in another way.
func pgTypes(t *testing.T, server *rig.Cluster) {
	columns, rows := []string{"id INT PRIMARY KEY"}, [4][]string{{"1"}, {"2"}, {"3"}, {"4"}}
	for i, sample := range pgSamples {
		columns = append(columns, fmt.Sprintf("c%d %s", i, sample[0]))
		for r := range rows {
			literal := "NULL"
			if r+1 < len(sample) {
				literal = "'" + sample[r+1] + "'"
			}
			rows[r] = append(rows[r], literal)
		}
	}
	db := pgDatabase(t, server, `CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE pair AS (a INT, b BOOLEAN);
		CREATE DOMAIN flag AS BOOLEAN; CREATE DOMAIN code AS CHAR(3); CREATE DOMAIN lump AS BYTEA;
		CREATE ROLE abroad LOGIN SUPERUSER PASSWORD 'abroad'; ALTER ROLE abroad SET timezone = 'Asia/Tokyo';
		ALTER ROLE abroad SET datestyle = 'SQL, DMY'; ALTER ROLE abroad SET extra_float_digits = 0;
		ALTER ROLE abroad SET bytea_output = escape; ALTER ROLE abroad SET intervalstyle = iso_8601;
		ALTER ROLE abroad SET client_encoding = LATIN1; CREATE TABLE t (`+strings.Join(columns, ", ")+")")
	for _, row := range rows {
		db.Exec(t, "INSERT INTO t VALUES ("+strings.Join(row, ", ")+")")
	}
	c := newCaptured(t, db, pgAs(t, db, "abroad"), "public.t")
	c.Do("run")
	c.agrees()
	unchanged := []string{"1|open", "2|open", "3|open", "4|open"}
	c.after("UPDATE t SET id = id")
	rig.Equal(t, "the events of the copy and the log", fmt.Sprint(c.Status().Batches), "2")
	c.has("id", unchanged...)
	c.Do("run", "--from-start")
	c.has("id", unchanged...)
	c.after("ALTER TABLE t REPLICA IDENTITY FULL", "UPDATE t SET id = id + 4")
	c.agrees()
	const some = "SELECT c0, c7::TEXT, c11, encode(c14, 'hex'), c19 = '2025-01-02 12:00Z' FROM h WHERE id = 5"
	rig.Lists(t, c.Query(t, some), "true|0.30000000000000004|a|00ff5c|true")
}

func pgUnheld(t *testing.T, server *rig.Cluster) {
	db := pgDatabase(t, server, "CREATE TABLE t (id INT PRIMARY KEY, d DATE, n NUMERIC(5,2))",
		"INSERT INTO t VALUES (1, '2025-01-02', 1)")
	c := newCaptured(t, db, db.Address, "t")
	c.Do("run")
	db.Exec(t, "INSERT INTO t VALUES (2, 'infinity', 'NaN')")
	c.refuses("infinity")
	c = newCaptured(t, db, db.Address, "t", "columns: {id: int, d: text, n: text}")
	c.Do("run")
	c.after("UPDATE t SET id = id")
	c.has("id, d, n", "1|2025-01-02|1.00|open", "2|infinity|NaN|open")
}

func pgTransactions(t *testing.T, server *rig.Cluster) {
	c := pgCaptured(t, server, "", pgPlain)
	// The first to write is the last to commit.
	first := c.source.Begin(t, "UPDATE t SET v = 'late' WHERE id = 1")
	c.after("UPDATE t SET v = 'early' WHERE id = 11")
	_, err := first.Exec("UPDATE t SET v = 'late' WHERE id = 11")
	rig.Must(t, err)
	rig.Must(t, first.Commit())
	c.after(
		"BEGIN; UPDATE t SET v = 'never'; ROLLBACK",
		`BEGIN; INSERT INTO t VALUES (2, 'kept'); SAVEPOINT s; DELETE FROM t; TRUNCATE t; ROLLBACK TO s;
			INSERT INTO t VALUES (3, 'brief'); DELETE FROM t WHERE id = 3;
			UPDATE t SET v = 'outcome' WHERE id = 2; COMMIT`,
		"BEGIN; UPDATE t SET id = 0 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2; COMMIT",
		"BEGIN; INSERT INTO t VALUES (4, 'prepared'); PREPARE TRANSACTION 'no'", "ROLLBACK PREPARED 'no'",
		"BEGIN; INSERT INTO t VALUES (5, 'prepared'); PREPARE TRANSACTION 'yes'", "COMMIT PREPARED 'yes'",
		"SET synchronous_commit = off; DELETE FROM t WHERE id = 5")
	c.has("id, v", "0|late|open", "1|a|closed", "1|late|closed", "1|outcome|open", "2|outcome|closed",
		"5|prepared|closed", "11|b|closed", "11|early|closed", "11|late|open")
	rig.Exits(t, c.source.Pipe(t, "COPY t FROM STDIN;\n6\tx\n7\ty\n\\.\n"), 0) // such rows share one place in the log
	c.after()
	c.agrees()
	committed := c.source.Query(t, "SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin)) FROM t WHERE id = 6")
	rig.Lists(t, c.Query(t, "SELECT extract(epoch FROM valid_from) FROM h WHERE id = 6"), committed...)

	c.after("BEGIN; INSERT INTO t VALUES (8, 'gone'); TRUNCATE t; INSERT INTO t VALUES (6, 'x'), (9, 'new'); COMMIT")
	rig.Lists(t, c.Query(t, "SELECT id FROM h WHERE valid_to IS NULL OR id = 8 ORDER BY id"), "6", "9")
	c.after("TRUNCATE t", "VACUUM FULL t")
	c.agrees()
}

func pgLargeValues(t *testing.T, server *rig.Cluster) {
	for _, identity := range []string{"DEFAULT", "FULL"} {
		c := pgCaptured(t, server, "", `CREATE TABLE t (id INT PRIMARY KEY, n INT, body TEXT, bytes BYTEA, doc JSONB);
			ALTER TABLE t ALTER body SET STORAGE EXTERNAL, ALTER bytes SET STORAGE EXTERNAL,
				ALTER doc SET STORAGE EXTERNAL, REPLICA IDENTITY `+identity+`;
			INSERT INTO t VALUES (1, 0, repeat('a', 9000), repeat('a', 9000)::BYTEA, to_jsonb(repeat('a', 9000)))`)
		c.after("UPDATE t SET n = 1")
		c.after("UPDATE t SET id = 2")
		c.after("BEGIN; UPDATE t SET body = repeat('b', 9000); UPDATE t SET n = 2; COMMIT",
			"BEGIN; UPDATE t SET id = 3; UPDATE t SET id = 4, n = 3; UPDATE t SET n = 4; COMMIT",
			"UPDATE t SET id = 5", "UPDATE t SET body = NULL", "UPDATE t SET n = 5")
		c.has("id, n, left(body, 1), length(bytes)", "1|0|a|9000|closed", "1|1|a|9000|closed", "2|1|a|9000|closed",
			"2|2|b|9000|closed", "4|4|b|9000|closed", "5|4|b|9000|closed", "5|4|NULL|9000|closed", "5|5|NULL|9000|open")
		c.agrees()
	}
	c := pgCaptured(t, server, "", `CREATE TABLE t (id TEXT, n INT); ALTER TABLE t ALTER id SET STORAGE EXTERNAL;
		ALTER TABLE t ADD PRIMARY KEY (id); INSERT INTO t VALUES (repeat('€', 700), 0)`)
	c.after("UPDATE t SET n = 1", "DELETE FROM t")
	c.has("length(id), n", "700|0|closed", "700|1|closed")
}

func pgPartitions(t *testing.T, server *rig.Cluster) {
	// The root's identity makes the server call the old rows whole, though the partitions log only their keys.
	c := pgCaptured(t, server, "", pgPartitioned, `ALTER TABLE t REPLICA IDENTITY FULL, ADD body TEXT;
		ALTER TABLE t ALTER body SET STORAGE EXTERNAL; UPDATE t SET body = repeat('a', 9000);
		CREATE TABLE reordered (body TEXT, v VARCHAR(10), id INT PRIMARY KEY);
		ALTER TABLE t ATTACH PARTITION reordered FOR VALUES FROM (30) TO (40)`)
	c.after("UPDATE t SET id = 2 WHERE id = 1", "UPDATE t SET id = 31 WHERE id = 11",
		"CREATE TABLE more PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO more VALUES (21, 'c')")
	c.has("id, v, length(body)", "1|a|9000|closed", "2|a|9000|open", "11|b|9000|closed", "21|c|NULL|open",
		"31|b|9000|open")
	c.after("TRUNCATE t", "INSERT INTO t VALUES (1, 'x'), (11, 'y')")
	c.agrees()
	c.source.Exec(t, "TRUNCATE low")
	c.recovers("low was truncated")
	c.source.Exec(t, "ALTER TABLE t DETACH PARTITION high")
	c.recovers("high was detached")
	c.source.Exec(t, "CREATE TABLE brief PARTITION OF t DEFAULT", "INSERT INTO t VALUES (99)", "DROP TABLE brief")
	c.recovers("brief was detached or dropped")
}

func pgColumns(t *testing.T, server *rig.Cluster) {
	c := pgCaptured(t, server, "on_new_column: add", pgPlain)
	c.after("UPDATE t SET v = 'c' WHERE id = 1", "ALTER TABLE t ADD w DATE, ALTER v TYPE VARCHAR(20)",
		"UPDATE t SET w = '2025-01-02', v = 'rather longer' WHERE id = 1")
	c.has("id, v, w::TEXT", "1|a|NULL|closed", "1|c|NULL|closed", "1|rather longer|2025-01-02|open", "11|b|NULL|open")
	c.source.Exec(t, "ALTER TABLE t ADD x INT DEFAULT 7")
	c.recovers(`"x" was added with a default`)
	c.source.Exec(t, "ALTER TABLE t ALTER v TYPE TEXT USING upper(v)")
	c.recovers("rewritten")
	c.source.Exec(t, "ALTER TABLE t ALTER x TYPE BIGINT", "UPDATE t SET x = 5000000000")
	rig.Exits(t, c.Try("run", "--from-start"), 1, "give it that type in columns")
	c.SetSpec(captureSpec("h", c.source.Address, "t", "on_new_column: add",
		"columns: {id: int, v: text, w: date, x: bigint}"))
	c.Do("run", "--from-start")
	c.agrees()
	c.source.Exec(t, "ALTER TABLE t DROP v", "UPDATE t SET x = 1")
	c.refuses(`"v"`)

	c = pgCaptured(t, server, "", pgPlain)
	c.source.Exec(t, "ALTER TABLE t ADD w INT", "UPDATE t SET w = 1")
	c.refuses(`"w"`, "on_new_column")
	c.SetSpec(captureSpec("h", c.source.Address, "t", "on_new_column: ignore"))
	c.after("ALTER TABLE t DROP w", "UPDATE t SET v = 'c'")
	c.agrees()
}

func pgGenerated(t *testing.T, server *rig.Cluster) {
	c := pgCaptured(t, server, "", pgPlain,
		"ALTER TABLE t ADD twice INT GENERATED ALWAYS AS (id * 2) STORED, REPLICA IDENTITY FULL")
	c.after("UPDATE t SET v = v", "UPDATE t SET id = 2 WHERE id = 1")
	c.has("id", "1|closed", "2|open", "11|open")
	c.agrees()
	if pgVersion(t, c.source) >= "18" {
		c.has("twice", "2|closed", "4|open", "22|open")
		c.after("ALTER TABLE t REPLICA IDENTITY DEFAULT, ADD thrice INT GENERATED ALWAYS AS (id * 3) VIRTUAL",
			"UPDATE t SET v = 'c'")
		c.agrees()
	}
}

func pgSwaps(t *testing.T, server *rig.Cluster) {
	c := pgCaptured(t, server, "", pgPlain)
	c.source.Exec(t, `CREATE TABLE fresh (LIKE t INCLUDING ALL); INSERT INTO fresh VALUES (1, 'a'), (2, 'new');
		ALTER TABLE t RENAME TO old; ALTER TABLE fresh RENAME TO t`)
	c.recovers("another table has taken the name")
	c.after("UPDATE old SET v = 'stale'", "UPDATE t SET v = 'newer' WHERE id = 2")
	c.has("id, v", "1|a|open", "2|new|closed", "2|newer|open", "11|b|closed")
	c.source.Exec(t, "DROP TABLE t")
	c.refuses("has no table t")
	c.source.Exec(t, pgPlain)
	c.recovers("another table has taken the name")
	c.source.Exec(t, "DROP PUBLICATION "+pgSlot(t, c.source), "UPDATE t SET v = 'unseen'")
	c.recovers("out of its publication")
	c.after("UPDATE t SET v = 'seen'")
	c.agrees()
}

func pgOtherKeys(t *testing.T, server *rig.Cluster) {
	db := pgDatabase(t, server, `CREATE SCHEMA "My Shop"; CREATE TABLE "My Shop"."T" (id INT, code INT NOT NULL UNIQUE);
		INSERT INTO "My Shop"."T" VALUES (1, 10)`)
	c := newCaptured(t, db, db.Address, "My Shop.T")
	c.refuses("keys")
	c.SetSpec(captureSpec("h", db.Address, "My Shop.T", "keys: [code]"))
	db.Exec(t, pgMends(t, c.refuses("replica identity"))...)
	c.Do("run")
	c.after(`UPDATE "My Shop"."T" SET code = 20`)
	c.has("code", "10|closed", "20|open")

	// For a while, the log does not say that a key has changed.
	db.Exec(t, `ALTER TABLE "My Shop"."T" ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT`,
		`UPDATE "My Shop"."T" SET code = 30`, `ALTER TABLE "My Shop"."T" REPLICA IDENTITY FULL`)
	c.recovers("replica identity")
}
