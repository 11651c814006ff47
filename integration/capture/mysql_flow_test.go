package capture

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const (
	mysqlPlain = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(10))"
	mysqlRows  = "INSERT INTO t VALUES (1, 'a'), (2, 'b')"
)

func changesBecomeVersions(s *mysqlSource) {
	c := newCaptured(s.t, s.Database, s.account, "t", "keys: code")
	c.after("CREATE TABLE t (code VARCHAR(9) NOT NULL UNIQUE, n INT)", "INSERT INTO t VALUES ('a', 1), ('b', 1)")
	c.after("UPDATE t SET n = 2 WHERE code = 'a'", "UPDATE t SET code = 'B' WHERE code = 'b'",
		"BEGIN", "INSERT INTO t VALUES ('c', 1), ('d', 1)", "UPDATE t SET n = 5 WHERE code = 'c'",
		"DELETE FROM t WHERE code = 'd'", "COMMIT", "REPLACE INTO t VALUES ('c', 6)")
	const columns = `code COLLATE "C", n`
	rig.Lists(s.t, slices.Sorted(slices.Values(c.versions(columns))),
		"B|1|open", "a|1|closed", "a|2|open", "b|1|closed", "c|5|closed", "c|6|open")
	c.agrees()
	c.after("/* all */ truncate table `"+s.name+"`.`t`", "INSERT INTO t VALUES ('e', 1)")
	rig.Lists(s.t, c.Query(s.t, "SELECT code FROM h WHERE valid_to IS NULL"), "e")
	c.agrees()
}

func noTypeOpensAVersion(s *mysqlSource) {
	fill := s.everyType(false)
	fill(0)
	c := newCaptured(s.t, s.Database, s.account, "typed")
	c.Do("run")
	s.exec("DELETE FROM typed WHERE id > 0") // row 0 stays, and the others come again in the log
	fill(100)
	c.after("BEGIN", "UPDATE typed SET long_key = 'x' WHERE id = 0", "UPDATE typed SET long_key = NULL", "COMMIT")
	rig.Lists(s.t, c.Query(s.t, "SELECT count(*) FROM h WHERE id = 0"), "1")
	rig.Lists(s.t, c.Query(s.t, "SELECT count(*), count(DISTINCT to_jsonb(h) - ARRAY(SELECT k FROM "+
		"jsonb_object_keys(to_jsonb(h)) AS k WHERE k !~ '^c[0-9]')) FROM h"), "20|10")
	c.agrees()
}

func aBinaryKeyCanBeAUUID(s *mysqlSource) {
	c := newCaptured(s.t, s.Database, s.account, "t", "columns: {id: uuid, n: int}")
	c.after("CREATE TABLE t (id BINARY(16) PRIMARY KEY, n BOOLEAN)",
		"INSERT INTO t VALUES (x'a0eebc999c0b4ef8bb6d6bb9bd380000', 1)")
	c.after("UPDATE t SET n = 7")
	c.has("id, n", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380000|1|closed", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380000|7|open")
	c.agrees()
}

// A transaction that also makes a temporary table or writes to MyISAM has its undone rows in MariaDB's log.
func savepointsUndo(s *mysqlSource) {
	c := s.captured(mysqlPlain, "CREATE TABLE loose (id INT) ENGINE MyISAM")
	loose := s.either("CREATE TEMPORARY TABLE IF NOT EXISTS own (id INT)", "INSERT INTO loose VALUES (1)")
	c.after("BEGIN", "INSERT INTO t VALUES (1, 'kept')", "SAVEPOINT `A b`", "INSERT INTO t VALUES (2, 'undone')",
		"SAVEPOINT c", loose, "UPDATE t SET v = 'undone'", "ROLLBACK TO `a B`", "INSERT INTO t VALUES (3, 'kept')",
		"COMMIT",
		"BEGIN", "SAVEPOINT first", "INSERT INTO t VALUES (4, 'undone')", loose, "ROLLBACK TO first",
		"INSERT INTO t VALUES (5, 'kept')", "COMMIT",
		"BEGIN", "DELETE FROM t", loose, "CREATE TEMPORARY TABLE other (id INT)", "ROLLBACK")
	c.has("id, v", "1|kept|open", "3|kept|open", "5|kept|open")
}

func columnsFollowTheUsualRules(s *mysqlSource) {
	c := newCaptured(s.t, s.Database, s.account, "t", "on_new_column: add")
	c.after(mysqlPlain, mysqlRows)
	c.after("UPDATE t SET v = 'c' WHERE id = 1", "ALTER TABLE t ADD ok BOOLEAN AFTER id, MODIFY v TEXT, ADD INDEX (ok)",
		"UPDATE t SET ok = TRUE, v = 'a long text' WHERE id = 2")
	s.exec("ALTER TABLE t MODIFY id BIGINT", "INSERT INTO t VALUES (5000000000, FALSE, 'd')")
	c.refuses("the source's column is now bigint")
	c.SetSpec(captureSpec("h", s.account, "t", "columns: {id: bigint, v: text, ok: boolean}"))
	c.Do("run")
	c.has("id, v, ok", "1|a|NULL|closed", "1|c|NULL|open", "2|b|NULL|closed", "2|a long text|true|open",
		"5000000000|d|false|open")
	c.agrees()
	s.exec("ALTER TABLE t DROP v", "UPDATE t SET ok = TRUE WHERE id = 1")
	c.refuses(`"v"`)
}

func aRefusalLastsUntilANewCopy(s *mysqlSource) {
	c := s.captured(mysqlPlain, mysqlRows)
	s.exec("UPDATE t SET v = 'c' WHERE id = 1", "CREATE TABLE ghost LIKE t",
		"INSERT INTO ghost VALUES (1, 'c'), (3, 'd')", "RENAME TABLE t TO gone, ghost TO t")
	c.recovers("renamed")
	c.has("id, v", "1|a|closed", "1|c|open", "2|b|closed", "3|d|open")
}

func aMissingPrimaryKeyIsNoticed(s *mysqlSource) {
	c := s.captured(mysqlPlain, mysqlRows)
	c.after("ALTER TABLE t DROP PRIMARY KEY", "ALTER TABLE t ADD PRIMARY KEY (id)", "UPDATE t SET v = 'c' WHERE id = 2")
	for _, other := range []struct{ add, drop string }{{}, {", ADD PRIMARY KEY (id, v)", "DROP PRIMARY KEY, "}} {
		s.exec("ALTER TABLE t DROP PRIMARY KEY"+other.add, "INSERT INTO t VALUES (1, 'twin')",
			"DELETE FROM t WHERE v = 'twin'", "ALTER TABLE t "+other.drop+"ADD PRIMARY KEY (id)")
		c.recovers("without its primary key")
	}
	c.has("id, v", "1|a|open", "2|b|closed", "2|c|open")
}

func aLargeTransactionIsWhole(s *mysqlSource) {
	s.counters("t", 15000)
	c := s.captured()
	s.exec(s.either("SET binlog_transaction_compression = ON", "DO 0"), "UPDATE t SET n = 1")
	c.Do("run", "--batch-rows", "1000")
	var events []int64
	for _, batch := range c.Log() {
		events = append(events, batch.Events)
	}
	rig.Lists(s.t, c.Query(s.t, "SELECT n, count(*), count(DISTINCT valid_from) FROM h GROUP BY n ORDER BY n"),
		"0|15000|1", "1|15000|1")
	if len(events) != 2 {
		s.t.Errorf("the copy and the transaction came in batches of %v", events)
	}
}

func killsLoseNothing(s *mysqlSource) {
	const rows = 5000
	s.counters("t", rows)
	s.exec("ALTER TABLE t ADD pad TEXT", "UPDATE t SET pad = REPEAT('x', 200)")
	w := startWriter(s.t, s.Database, "t", 20)

	// The first copy gets half of its rows.
	stalled := make(chan struct{}, 1)
	way := s.forward(func(passed int) bool {
		if passed > 100*rows {
			stalled <- struct{}{}
		}
		return passed <= 100*rows
	})
	c := newCaptured(s.t, s.Database, way, "t")
	follower := c.follow()
	follower.Until("the copy is under way", func() bool { return len(stalled) > 0 })
	follower.Kill()

	c.SetSpec(captureSpec("h", s.account, "t"))
	c.Do("run")
	for range 5 {
		follower = c.follow()
		w.goesOn(s.t, 10)
		time.Sleep(rand.N(400 * time.Millisecond))
		follower.Kill()
	}
	w.stop()
	c.Do("run")
	c.missedNothing()
}

func tablesShareAConnection(s *mysqlSource) {
	c := newCaptured(s.t, s.Database, s.account, "t")
	s.exec(mysqlPlain, mysqlRows, "CREATE TABLE u LIKE t", "CREATE TABLE w LIKE t")
	c.Write("u.yaml", captureSpec("hu", s.account, s.name+".u"))
	c.Write("w.yaml", captureSpec("hw", s.account, "w"))
	c.Do("run") // which leaves this flow behind the others
	s.exec("UPDATE t SET v = 'c' WHERE id = 1")
	c.SpecPath = c.Dir
	follower := c.follow()
	for _, table := range []string{"hu", "hw"} {
		follower.Until("each is copied", func() bool { return slices.Contains(c.Tables(s.t), table) })
	}
	s.exec("BEGIN", "INSERT INTO u SELECT * FROM t", "INSERT INTO w SELECT * FROM t", "DELETE FROM t WHERE id = 2",
		"COMMIT")
	c.await(follower, "id, v")
	follower.Until("the others have the rows", func() bool {
		return c.Query(s.t, "SELECT count(*) FROM (TABLE hu UNION ALL TABLE hw) AS both_")[0] == "4"
	})
	follower.Until("one connection reads the log", func() bool {
		return s.Query(s.t, "SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%' "+
			"AND user = '"+s.name+"'")[0] == "1"
	})
	stop(s.t, follower)
	c.has("id, v", "1|a|closed", "1|c|open", "2|b|closed")
}

func eachWayToConnectWorks(s *mysqlSource) {
	s.exec(mysqlPlain)
	local := strings.Replace(s.user(), "127.0.0.1", "localhost", 1)
	s.exec("CREATE USER "+local+" IDENTIFIED BY 'secret'",
		"GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+local)
	account := s.account
	for i, way := range []string{"tls=false", "socket=" + url.QueryEscape(s.server.Socket),
		"tls_ca=" + url.QueryEscape(s.server.CA)} {
		if strings.HasPrefix(way, "tls_ca") {
			s.exec("ALTER USER "+s.user()+" REQUIRE SSL", "DROP USER "+local)
		}
		s.account = account + "&" + way
		log := s.log()
		snapshot, _ := copyOf(s.t, log, "t")
		s.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 'a')", i))
		rig.Equal(s.t, "the changes with "+way, fmt.Sprint(len(hear(s.t, log, "t", snapshot.Position).changes)), "1")
	}
}

// The table is emptied, and then changed, between the copy's snapshot and its reading of the log.
func aCopyTakesChangesAroundItsSnapshot(s *mysqlSource) {
	s.exec(mysqlPlain, "INSERT INTO t VALUES (9, 'gone')")
	db := s.Open(s.t)
	defer func() { rig.Must(s.t, db.Close()) }()
	rounds := make(chan []string, 2)
	rounds <- []string{"TRUNCATE t", mysqlRows, "INSERT INTO t VALUES (3, 'c')"}
	rounds <- []string{"DELETE FROM t WHERE id = 1", "UPDATE t SET id = 4 WHERE id = 2",
		"UPDATE t SET v = 'd' WHERE id = 3"}
	way := s.Proxy(s.t, func(sql string) rig.Cut {
		if strings.HasPrefix(sql, "SELECT 1 FROM") && len(rounds) > 0 {
			for _, statement := range <-rounds {
				if _, err := db.Exec(statement); err != nil {
					s.t.Errorf("%s: %v", statement, err)
				}
			}
		}
		return rig.Pass
	})
	c := newCaptured(s.t, s.Database, way, "t")
	c.after()
	c.has("id, v", "3|d|open", "4|b|open")
	c.after("DELETE FROM t WHERE id = 4")
	c.has("id, v", "3|d|open", "4|b|closed")
}

// The history's own writes are in the log that it follows.
func aHistoryBesideItsTableHasAllFeatures(s *mysqlSource) {
	s.exec(mysqlPlain+" PARTITION BY HASH (id) PARTITIONS 2", mysqlRows)
	f := rig.NewFlow(s.t, rig.DuckDB, captureSpec("h", s.account, "t", "sinks: {audit: {dir: out/audit}}",
		"aggregates: {by_v: {group_by: [v], measures: {n: count(*)}}}"))
	f.Database = s.Database
	f.Do("run")
	s.exec("SET timestamp = 1000000000", "UPDATE t SET id = 4, v = 'b' WHERE id = 1")
	f.Do("run")
	f.Do("verify", "--source")
	rig.Lists(s.t, s.Query(s.t, "SELECT v, n FROM by_v"), "b|2")

	s.exec("DELETE FROM t WHERE id = 4")
	f.Do("run")
	batches := f.Log()
	f.Do("undo", "--batch", fmt.Sprint(batches[len(batches)-1].Batch), "--yes")
	f.Do("forget", "--key", "2", "--yes")
	s.exec("INSERT INTO t VALUES (5, 'e')")
	f.Do("run")
	f.Do("verify")
	rig.Lists(s.t, s.Query(s.t, "SELECT id FROM h WHERE valid_to IS NULL ORDER BY id"), "4", "5")
	rig.EqualRows(s.t, "the sink's rows", f.SinkRows("audit"), f.Rows())
}
