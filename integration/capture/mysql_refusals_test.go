package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

const (
	plainTable = "(id INT PRIMARY KEY, n INT, price DECIMAL(8,2), name VARCHAR(20), old VARCHAR(9) CHARSET latin1, " +
		"seen DATETIME(3), kind ENUM('a', 'b'), f FLOAT, doc JSON)"
	partitioned = "ALTER TABLE $t PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (9), " +
		"PARTITION q VALUES LESS THAN (99)); "
	lax    = "SET sql_mode = ''; "
	asText = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET binlog_format = STATEMENT; "
)

// mysqlStatements has what is refused, with a phrase of the reason, and what passes, with none. $t is the table.
var mysqlStatements = []struct{ engine, statements, reason string }{
	{"", "ALTER TABLE $t ADD note TEXT, ADD COLUMN (a INT NULL, b INT DEFAULT NULL COMMENT 'not null, drop')", ""},
	{"", "ALTER TABLE $t ADD engine INT FIRST, DROP COLUMN f, ADD INDEX (n), ADD UNIQUE KEY u (name); " +
		"ALTER TABLE $t RENAME INDEX u TO v; CREATE INDEX i ON $t (price); DROP INDEX i ON $t", ""},
	{"", "ALTER TABLE $t MODIFY n BIGINT, CHANGE price price NUMERIC(12,4), MODIFY name TEXT, " +
		"MODIFY seen DATETIME(6), MODIFY kind ENUM('a', 'c', 'b'), MODIFY doc JSON, " +
		"MODIFY id BIGINT NOT NULL AUTO_INCREMENT", ""},
	{"", "ALTER TABLE $t MODIFY name VARCHAR(30); ALTER TABLE $t MODIFY name VARCHAR(40) NOT NULL", ""},
	{"", lax + "ALTER TABLE $t MODIFY name VARCHAR(30)", ""},
	{"", "ALTER TABLE $t CONVERT TO CHARACTER SET utf8mb4, ALTER n SET DEFAULT 1, COMMENT 'rename', ENGINE = InnoDB; " +
		"OPTIMIZE TABLE $t; ANALYZE TABLE $t", ""},
	{"", partitioned + "ALTER TABLE $t ADD PARTITION (PARTITION r VALUES LESS THAN (999)); " +
		"ALTER TABLE $t REMOVE PARTITIONING", ""},
	{"", "CREATE TABLE $t_b LIKE $t; ALTER TABLE $t_b ADD FOREIGN KEY (n) REFERENCES $t (id) ON DELETE CASCADE, " +
		"ADD $t INT NOT NULL; TRUNCATE $t_b; RENAME TABLE $t_b TO $t_c; DROP TABLE /* $t, */ $t_c", ""},
	{"", "CREATE TABLE IF NOT EXISTS $t (id INT); CREATE TABLE $t_b AS SELECT * FROM $t; " +
		"CREATE TEMPORARY TABLE $t (id INT); TRUNCATE $t; DROP TABLE $t", ""},
	{"", "CREATE DATABASE $db_b; USE $db_b; CREATE TABLE $t (id INT); " + asText +
		"INSERT INTO $t VALUES (1); TRUNCATE $t; DROP TABLE $t; DROP DATABASE $db_b", ""},
	{rig.MariaDB, "CREATE TABLE $t_b (a TEXT COMPRESSED, b VARCHAR(9)); INSERT INTO $t_b VALUES ('a', 'b')", ""},
	{rig.MySQL, "SET binlog_row_value_options = PARTIAL_JSON; UPDATE $t SET doc = '[1]'", ""},

	{"", asText + "/* a */ update $t SET n = 2", "binlog_format"},
	{"", asText + "USE mysql; DELETE FROM `$db`.$t", "binlog_format"},
	{"", "CREATE VIEW $t_v AS SELECT * FROM $t; " + asText + "DELETE FROM $t_v", "binlog_format"},
	{"", asText + "LOAD DATA LOCAL INFILE 'Reader::ids' INTO TABLE $t (id)", "binlog_format"},
	{"", asText + "CREATE TEMPORARY TABLE $t (id INT)", "temporary"},
	{rig.MariaDB, asText + "ANALYZE FORMAT = JSON DELETE FROM $t", "binlog_format"},
	{"", "SET binlog_row_image = MINIMAL; UPDATE $t SET n = 2", "binlog_row_image"},
	{"", "ALTER TABLE $t ADD b TEXT; SET binlog_row_image = NOBLOB; UPDATE $t SET n = 2", "binlog_row_image"},
	{rig.MySQL, "SET binlog_row_value_options = PARTIAL_JSON; UPDATE $t SET doc = JSON_SET(doc, '$.a', 2, '$.b', 3)",
		"PARTIAL_JSON"},
	{"", "CREATE TABLE $t_b LIKE $t; RENAME TABLE $t TO $t_c, $t_b TO $t", "renamed"},
	{"", "CREATE TABLE $t_b LIKE $t; ALTER TABLE $t RENAME $t_c; ALTER TABLE $t_b RENAME TO $t", "swapped"},
	{"", "USE mysql; DROP TABLE IF EXISTS $db.none, \"$db\".`$t`; CREATE TABLE $db.$t " + plainTable, "dropped"},
	{rig.MariaDB, "CREATE OR REPLACE TABLE $t " + plainTable, "replaced"},
	{"", partitioned + "ALTER TABLE $t DROP PARTITION p", "partition"},
	{"", partitioned + "ALTER TABLE $t /*!50100 TRUNCATE PARTITION p */", "partition"},
	{"", "CREATE TABLE $t_b LIKE $t; " + partitioned + "ALTER TABLE $t EXCHANGE PARTITION p WITH TABLE $t_b",
		"partition"},
	{"", "CREATE TABLE $t_b LIKE $t; " + strings.Replace(partitioned, "$t", "$t_b", 1) +
		"ALTER TABLE $t_b EXCHANGE PARTITION p WITH TABLE $t", "swapped"},
	{"", "ALTER TABLE $t ADD a INT, ADD b INT DEFAULT 7", `"b"`},
	{"", "ALTER TABLE $t ADD COLUMN (a INT, b TEXT NOT NULL)", `"b"`},
	{"", "ALTER TABLE $t ADD b INT GENERATED ALWAYS AS (n + 1) STORED", `"b"`},
	{"", `SET sql_mode = 'NO_BACKSLASH_ESCAPES'; ALTER TABLE $t COMMENT 'a\', ADD b CHAR(1) DEFAULT 'b'`, `"b"`},
	{rig.MariaDB, "SET STATEMENT max_statement_time = 60 FOR ALTER ONLINE TABLE $t WAIT 5 ADD b INT DEFAULT 7", `"b"`},
	{"", "ALTER TABLE $t DROP n; ALTER TABLE $t ADD n INT", "added again"},
	{"", "ALTER TABLE $t RENAME COLUMN n TO m", "renamed"},
	{"", "ALTER TABLE $t CHANGE n m INT", "renamed"},
	{"", "ALTER TABLE $t MODIFY price DECIMAL(8,1)", `"price"`},
	{"", "ALTER TABLE $t MODIFY price INT; ALTER TABLE $t MODIFY price DECIMAL(12,2)", `"price"`},
	{"", "ALTER TABLE $t MODIFY seen DATETIME", `"seen"`},
	{"", "ALTER TABLE $t MODIFY f DOUBLE", `"f"`},
	{"", lax + "ALTER TABLE $t MODIFY name VARCHAR(2); ALTER TABLE $t MODIFY name VARCHAR(20)", `"name"`},
	{"", lax + "ALTER TABLE $t MODIFY n INT NOT NULL", "NOT NULL"},
	{"", lax + "ALTER TABLE $t MODIFY name VARCHAR(20) CHARSET ascii", "ascii"},
	{"", "ALTER TABLE $t MODIFY old BLOB; ALTER TABLE $t MODIFY old TEXT CHARSET utf8mb4", `"old"`},
	{"", "ALTER TABLE $t ENGINE MyISAM; ALTER TABLE $t ENGINE InnoDB", "engine"},
	{rig.MariaDB, "ALTER IGNORE TABLE $t ADD UNIQUE (n)", "IGNORE"},
	{rig.MariaDB, "ALTER TABLE $t ADD CONSTRAINT $t_f FOREIGN KEY (n) REFERENCES $t (id) ON DELETE SET NULL; " +
		"ALTER TABLE $t DROP FOREIGN KEY $t_f", "cascades"},
	{"", "DROP DATABASE $db; CREATE DATABASE $db; CREATE TABLE $db.$t " + plainTable, "database was dropped"},
}

func (s *mysqlSource) inspect(log dblog.Server, table string, keys ...string) (dblog.Table, error) {
	return log.Inspect(context.Background(), "", flow.TableName{Name: table}, keys)
}

func statementsAreJudged(s *mysqlSource) {
	mysql.RegisterReaderHandler("ids", func() io.Reader { return strings.NewReader("7\n") })
	log := s.log()
	for i, c := range mysqlStatements {
		if c.engine != "" && c.engine != s.Engine {
			continue
		}
		table := fmt.Sprint("t", i)
		s.exec("CREATE TABLE "+table+" "+plainTable, "INSERT INTO "+table+" VALUES (1, NULL, 1.25, 'Zoë', 'a', "+
			`'2025-03-04 05:06:07.5', 'b', 0.1, JSON_OBJECT('a', 1, 'b', 1, 'c', REPEAT('c', 200)))`)
		before, err := s.inspect(log, table)
		rig.Must(s.t, err)
		from, err := log.End(context.Background())
		rig.Must(s.t, err)
		s.exec(strings.Split(strings.NewReplacer("$t", table, "$db", s.name).Replace(c.statements), "; ")...)
		now, err := s.inspect(log, table)
		rig.Must(s.t, err)
		h := hear(s.t, log, table, from)
		refusal := cmp.Or(h.refusal, log.Compare(flow.TableName{Name: table}, before.State, now.State, false))
		truncated := slices.ContainsFunc(h.changes, func(c dblog.Change) bool { return c.Action == record.Truncate })
		if truncated || c.reason == "" && refusal != nil ||
			c.reason != "" && (!errors.Is(refusal, dblog.ErrLost) || !strings.Contains(refusal.Error(), c.reason)) {
			s.t.Errorf("%s\nwants %q, and got a truncate: %t, and %v", c.statements, c.reason, truncated, refusal)
		}
	}
}

// detour converts a column and converts it back once the stream runs, so that the catalog never shows it.
type detour struct {
	heard
	convert func() dblog.Position
}

func (d *detour) Commit(commit dblog.Commit) error {
	if d.end == nil {
		d.end = d.convert()
	}
	return d.heard.Commit(commit)
}

func detoursAreRefused(s *mysqlSource) {
	s.exec("CREATE TABLE t " + plainTable)
	log := s.log()
	snapshot, _ := copyOf(s.t, log, "t")
	s.exec("INSERT INTO t (id, price) VALUES (1, 1.25)")
	d := &detour{convert: func() dblog.Position {
		s.exec("ALTER TABLE t MODIFY price DECIMAL(8,0)", "ALTER TABLE t MODIFY price DECIMAL(10,2)")
		end, err := log.End(context.Background())
		rig.Must(s.t, err)
		return end
	}}
	err := log.Stream(context.Background(), "", snapshot.Position, []flow.TableName{{Name: "t"}}, d)
	rig.Contains(s.t, fmt.Sprint(err, d.refusal), errHeardAll.Error(), `"price" was converted`)
}

func unfitTablesAreRefused(s *mysqlSource) {
	s.exec("CREATE TABLE parent (id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b), INDEX (b))",
		"CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)",
		"CREATE TABLE keyless (id INT)", "CREATE TABLE loose (id INT PRIMARY KEY) ENGINE MyISAM",
		"CREATE VIEW shown AS SELECT * FROM parent")
	log := s.log()
	refuses := func(reason, table string, keys ...string) {
		s.t.Helper()
		_, err := s.inspect(log, table, keys...)
		rig.Contains(s.t, fmt.Sprint(err), reason)
	}
	refuses("no unique index", "keyless", "id")
	refuses("MyISAM", "loose")
	refuses("VIEW", "shown")
	refuses("has no table", "missing")
	refuses("has no table", "PARENT")
	refuses("ADD UNIQUE (b)", "parent", "b")
	for _, keys := range [][]string{nil, {"B", "a"}, {"id", "b"}} {
		table, err := s.inspect(log, "parent", keys...)
		rig.Must(s.t, err)
		rig.Lists(s.t, table.PrimaryKey, "id")
	}
	if len(s.Query(s.t, "SHOW VARIABLES LIKE 'innodb_native_foreign_keys'")) == 0 {
		refuses("cascades", "child")
	} else {
		s.exec("INSERT INTO parent (id) VALUES (1)", "INSERT INTO child VALUES (1)")
		snapshot, _ := copyOf(s.t, log, "child")
		s.exec("DELETE FROM parent")
		changes := hear(s.t, log, "child", snapshot.Position).changes
		if len(changes) != 1 || changes[0].Action != record.Delete {
			s.t.Errorf("the cascade gave %v", changes)
		}
	}
	if s.isMariaDB() {
		s.exec("CREATE TABLE versioned (id INT PRIMARY KEY) WITH SYSTEM VERSIONING",
			"CREATE TABLE packed (id INT PRIMARY KEY, a TEXT COMPRESSED)")
		refuses("SYSTEM VERSIONED", "versioned")
		refuses("COMPRESSED", "packed")
	}
}

// advice is the statements in a hint.
var advice = regexp.MustCompile(`(GRANT|SET) [^;]*`)

func eachPrivilegeIsNeeded(s *mysqlSource) {
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "REVOKE SELECT ON "+s.name+".* FROM "+s.user(),
		"GRANT SELECT (id) ON t TO "+s.user())
	for _, revoked := range []string{"", "REPLICATION SLAVE", "REPLICATION CLIENT"} {
		if revoked != "" {
			s.exec("REVOKE " + revoked + " ON *.* FROM " + s.user())
		}
		_, err := s.inspect(s.log(), "t")
		rig.Contains(s.t, fmt.Sprint(err), "GRANT "+cmp.Or(revoked[:min(len(revoked), 11)], "SELECT"))
		s.exec(advice.FindAllString(err.Error(), -1)...)
		log := s.log()
		snapshot, _ := copyOf(s.t, log, "t")
		rig.Must(s.t, log.Check(context.Background(), "", snapshot.Position))
	}
}
