package capture

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
	"github.com/scd2c/scd2c/internal/source/capture/wal"
)

// pgLog opens a database below the command line, where a case takes a few milliseconds.
func pgLog(t *testing.T, address string) dblog.Server {
	t.Helper()
	log, err := wal.Open(address)
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, log.Close()) })
	return log
}

const (
	pgPublish = "CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root = true)"
	pgClear   = "DROP PUBLICATION IF EXISTS p; DROP SCHEMA public CASCADE; CREATE SCHEMA public"
)

var pgTable = flow.TableName{Name: "t"}

func TestPostgresNoticesWhatTheLogLeavesOut(t *testing.T) {
	db := pgStart(t).Database
	log := pgLog(t, db.Address)
	const (
		loose   = "CREATE TABLE more (LIKE t INCLUDING ALL)"
		attach  = "ALTER TABLE t ATTACH PARTITION more FOR VALUES FROM (20) TO (30)"
		born    = "CREATE TABLE more PARTITION OF t FOR VALUES FROM (20) TO (30)"
		fill    = "INSERT INTO more VALUES (21, 'c')"
		labeled = "CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (id INT PRIMARY KEY, v mood[])"
	)
	for _, c := range []struct {
		table, change string // each line of change is a transaction
		want          string
	}{
		{pgPlain, "ALTER TABLE t ADD w INT", ""},
		{pgPlain, "ALTER TABLE t ADD w INT\nALTER TABLE t ALTER w SET DEFAULT 1", ""},
		{pgPlain, "ALTER TABLE t DROP v\nVACUUM FULL t", ""},
		{pgPlain, "ALTER TABLE t ALTER v TYPE VARCHAR(20)", ""},
		{pgPlain, "ALTER TABLE t ALTER v TYPE TEXT, ALTER v SET NOT NULL\nCREATE INDEX ON t (v)\nANALYZE t", ""},
		{pgPlain, "VACUUM FULL t\nCLUSTER t USING t_pkey", ""},
		{pgPlain, "TRUNCATE t", ""},
		{pgPlain, "CREATE TABLE u (id INT PRIMARY KEY)\nALTER PUBLICATION p ADD TABLE u", ""},
		{pgPlain, "ALTER TABLE t ADD w INT DEFAULT 1", `"w" was added with a default`},
		{pgPlain, "ALTER TABLE t ADD w INT DEFAULT 1\nALTER TABLE t ALTER w DROP DEFAULT", "added with a default"},
		{pgPlain, "ALTER TABLE t ADD w INT DEFAULT 1\nVACUUM FULL t", `"w" was altered and the table rewritten`},
		{pgPlain, "ALTER TABLE t ADD w SERIAL", "rewritten"},
		{pgPlain, "ALTER TABLE t ALTER v TYPE VARCHAR(10) USING upper(v)", `"v" was altered and the table rewritten`},
		{pgPlain, "TRUNCATE t\nINSERT INTO t VALUES (1)\nALTER TABLE t ALTER id TYPE INT USING -id", "rewritten"},
		{pgPlain, "ALTER TABLE t RENAME v TO w", `"w" was renamed or replaced`},
		{pgPlain, "ALTER TABLE t DROP v, ADD v VARCHAR(10)", `"v" was renamed or replaced`},
		{pgPlain, loose + "; ALTER TABLE t RENAME TO old; ALTER TABLE more RENAME TO t", "another table has taken"},
		{pgPlain, "DROP TABLE t\n" + pgPlain + "\nALTER PUBLICATION p ADD TABLE t", "another table has taken"},
		{pgPlain, "ALTER PUBLICATION p DROP TABLE t", "out of its publication"},
		{pgPlain, "ALTER PUBLICATION p DROP TABLE t\nALTER PUBLICATION p ADD TABLE t", "out of its publication"},
		{pgPlain, "DROP PUBLICATION p\n" + pgPublish, "out of its publication"},
		{pgPlain, "ALTER PUBLICATION p SET (publish = 'insert')\n" +
			"ALTER PUBLICATION p SET (publish = 'insert, update, delete, truncate')", "that was altered"},
		{labeled, "ALTER TYPE mood ADD VALUE 'glad'", ""},
		{labeled, "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", `a label of the column "v" was renamed`},
		{pgPartitioned, born + "\n" + fill, ""},
		{pgPartitioned, born + "; " + fill, ""},
		{pgPartitioned, loose + "; " + attach, ""},
		{pgPartitioned, "TRUNCATE t\n" + born, ""},
		{pgPartitioned, "ALTER TABLE low RENAME TO lower\nALTER TABLE t ADD w INT", ""},
		{pgPartitioned, loose + "\n" + fill + "\n" + attach, "more was attached"},
		{pgPartitioned, loose + "; " + fill + "; " + attach, "more was attached"},
		{pgPartitioned, loose + " PARTITION BY RANGE (id); CREATE TABLE below PARTITION OF more DEFAULT\n" +
			fill + "\n" + attach, "more was attached"},
		{pgPartitioned, "ALTER TABLE t DETACH PARTITION low", "low was detached or dropped"},
		{pgPartitioned, "DROP TABLE low", "low was detached or dropped"},
		{pgPartitioned, "ALTER TABLE t DETACH PARTITION low\nDELETE FROM low\n" +
			"ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10)", "low was detached or dropped"},
		{pgPartitioned, "TRUNCATE low", "low was truncated"},
		{pgPartitioned, "TRUNCATE low, high", "was truncated"},
		{pgPartitioned, "TRUNCATE t\nINSERT INTO t VALUES (11)\nTRUNCATE high", "was truncated"},
		{pgPartitioned, born + "\n" + fill + "\nTRUNCATE more", "more was truncated"},
		{pgPartitioned, "VACUUM FULL high", "high was truncated or rewritten"},
		{pgPartitioned, "ALTER TABLE t ADD w INT DEFAULT 1", "added with a default"},
		{pgPartitioned, "ALTER TABLE t ALTER v TYPE TEXT USING upper(v)", "the table rewritten"},
	} {
		db.Exec(t, pgClear, c.table, pgPublish)
		before, err := log.Inspect(t.Context(), "p", pgTable, nil)
		rig.Must(t, err)
		db.Exec(t, rig.Lines(c.change)...)
		now, err := log.Inspect(t.Context(), "p", pgTable, nil)
		rig.Must(t, err)
		err = log.Compare(pgTable, before.State, now.State, strings.HasPrefix(c.change, "TRUNCATE t"))
		if (c.want != "") != errors.Is(err, dblog.ErrLost) || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("after %q: got %v, want %q", c.change, err, c.want)
		}
		rig.Must(t, log.Compare(pgTable, now.State, now.State, false))
	}
}

func TestPostgresRefusesWhatItCannotFollow(t *testing.T) {
	db := pgStart(t).Database
	log := pgLog(t, db.Address)
	const (
		coded     = "CREATE TABLE t (id INT PRIMARY KEY, code INT NOT NULL UNIQUE, v INT)"
		generated = "CREATE TABLE t (id INT PRIMARY KEY, twice INT GENERATED ALWAYS AS (id * 2) "
		full      = "; ALTER TABLE t REPLICA IDENTITY FULL"
		parted    = `CREATE TABLE t (id INT PRIMARY KEY, v INT, UNIQUE (id, v)) PARTITION BY RANGE (id);
			CREATE TABLE low PARTITION OF t DEFAULT`
	)
	type refusal struct{ table, keys, want string }
	cases := []refusal{
		{coded, "", ""},
		{coded, "ID", ""},
		{coded + full, "code", ""},
		{coded + full, "code v", ""},
		{coded + "; ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key", "code", ""},
		{"", "", "has no table t"},
		{"CREATE VIEW t AS SELECT 1 AS id", "id", "unlogged, or no table"},
		{"CREATE UNLOGGED TABLE t (id INT PRIMARY KEY)", "", "ALTER TABLE t SET LOGGED;"},
		{"CREATE TABLE t (id INT UNIQUE)" + full, "id", "make these NOT NULL"},
		{"CREATE TABLE t (id INT NOT NULL UNIQUE)", "id", "ALTER TABLE t REPLICA IDENTITY FULL;"},
		{"CREATE TABLE t (id INT PRIMARY KEY DEFERRABLE)" + full, "", `CREATE UNIQUE INDEX ON public.t ("id");`},
		{"CREATE TABLE t (id INT NOT NULL); CREATE UNIQUE INDEX ON t (id) WHERE id > 0", "id", "can have the same"},
		{coded, "cod", `did you mean "code"?`},
		{coded + full, "v", "can have the same"},
		{coded, "code", "ALTER TABLE t REPLICA IDENTITY FULL;"},
		{coded + "; ALTER TABLE t REPLICA IDENTITY NOTHING", "", "REPLICA IDENTITY FULL;"},
		{coded + "; ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key", "", "REPLICA IDENTITY FULL;"},
		{coded + "; CREATE TABLE child () INHERITS (t)", "", "other tables inherit"},
		{parted + full, "id v", "ALTER TABLE low REPLICA IDENTITY FULL;"},
		{parted + "; ALTER TABLE low SET UNLOGGED", "", "ALTER TABLE low SET LOGGED;"},
		{"CREATE TABLE t (id INT UNIQUE) PARTITION BY RANGE (id)", "id", "would fail on each new partition"},
		{parted + "; " + strings.Replace(pgPublish, "TABLE t", "TABLE low", 1), "", "shares rows with low"},
		{parted + "; " + pgPublish + "; ALTER TABLE t RENAME TO root; ALTER TABLE low RENAME TO t", "", "with root"},
		{coded + "; CREATE PUBLICATION p FOR TABLE t", "", "publish_via_partition_root = true);"},
		{coded + "; " + pgPublish + "; ALTER PUBLICATION p SET (publish = 'insert')", "", "leaves out or renames"},
		{coded + "; " + pgPublish + "; ALTER PUBLICATION p SET TABLE t WHERE (id > 0)", "", "rows or columns"},
		{coded + "; " + pgPublish + "; ALTER PUBLICATION p SET TABLE t (id)", "", "rows or columns"},
		{coded + "; CREATE PUBLICATION p FOR ALL TABLES", "", "DROP PUBLICATION p;"},
		{generated + "STORED)" + full, "", ""},
	}
	if pgVersion(t, db) >= "18" {
		cases = append(cases,
			refusal{generated + "VIRTUAL)", "", ""},
			refusal{generated + "VIRTUAL)" + full, "", "UPDATE and DELETE would fail"},
			refusal{generated + "VIRTUAL, code INT NOT NULL UNIQUE)", "code", "REPLICA IDENTITY USING INDEX"},
			refusal{generated + "STORED)" + full + "; " + strings.Replace(pgPublish, "FOR TABLE t", "", 1), "",
				"UPDATE and DELETE would fail"})
	}
	for _, c := range cases {
		db.Exec(t, pgClear, c.table)
		const published = "SELECT count(*) FROM pg_publication_tables"
		before := db.Query(t, published)
		keys := strings.Fields(cmp.Or(c.keys, "id"))
		_, err := log.Copy(t.Context(), "p", pgTable, keys, func(*dblog.Change) error { return nil })
		if (c.want == "") != (err == nil) || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("with %q and the keys %q: got %v, want %q", c.table, c.keys, err, c.want)
		}
		if err == nil {
			db.Exec(t, "UPDATE t SET id = 1; DELETE FROM t")
		} else {
			rig.EqualLines(t, "the published tables after "+c.table, db.Query(t, published), before)
		}
	}
}
