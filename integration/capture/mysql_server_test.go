package capture

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// The checks in this file change the server, so they run one at a time.

// forward is an address that leads to the source's server of the moment, as a cluster's name does.
// A connection stalls once goOn refuses the number of bytes that the server has sent.
func (s *mysqlSource) forward(goOn func(passed int) bool) string {
	return strings.Replace(s.account, s.URL(s.t).Host, rig.Listen(s.t, func(client net.Conn) {
		defer func() { _ = client.Close() }()
		server, err := net.Dial("tcp", *s.host.Load())
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() {
			for passed := 0; goOn(passed); {
				n, err := io.CopyN(client, server, 1<<16)
				if passed += int(n); err != nil {
					_ = client.Close()
					return
				}
			}
		}()
		_, _ = io.Copy(server, client)
	}), 1)
}

func settingsAreChecked(s *mysqlSource) {
	c := s.captured("CREATE TABLE t (id INT PRIMARY KEY, v JSON)", "INSERT INTO t VALUES (1, '1')")
	s.exec("SET GLOBAL binlog_row_metadata = MINIMAL", "UPDATE t SET v = '2'", "SET GLOBAL binlog_format = MIXED",
		"SET GLOBAL binlog_row_image = MINIMAL", s.either("SET GLOBAL binlog_row_value_options = PARTIAL_JSON", "DO 0"))
	said := c.refuses("binlog_format is MIXED", "binlog_row_image is MINIMAL", "binlog_row_metadata is MINIMAL",
		s.either("PARTIAL_JSON", "option file"))
	s.exec(advice.FindAllString(said, -1)...)
	c.recovers("without binlog_row_metadata = FULL")
}

func xaIsRefused(s *mysqlSource) {
	c := s.captured(mysqlPlain, "CREATE TABLE other LIKE t")
	xa := func(statement string, end ...string) []string {
		return append([]string{"XA START 'x'", statement, "XA END 'x'"}, end...)
	}
	s.exec(xa("INSERT INTO other VALUES (1, 'a')", "XA PREPARE 'x'", "XA COMMIT 'x'")...)
	c.after(xa("INSERT INTO t VALUES (1, 'a')", "XA COMMIT 'x' ONE PHASE")...)
	s.exec(xa("INSERT INTO t VALUES (2, 'b')", "XA PREPARE 'x'")...)
	c.refuses("XA", "--from-start")
	if !s.isMariaDB() {
		r := c.Try("run", "--from-start")
		rig.Exits(s.t, r, 1, "XA_RECOVER_ADMIN")
		s.exec(advice.FindAllString(r.Stderr, -1)...)
	}
	// The rows are in the log before this copy, and in the table only once it has begun.
	copier := c.Spawn("run", "--from-start")
	copier.Says("prepared XA transaction")
	s.exec("XA COMMIT 'x'")
	rig.Exits(s.t, copier.Result(), 0)
	c.after()
	c.has("id, v", "1|a|open", "2|b|open")
}

// otherGTIDsResume has MySQL's tags and gaps, and MariaDB's domains.
func otherGTIDsResume(s *mysqlSource) {
	c := s.captured(mysqlPlain)
	first, second := "SET gtid_next = 'AUTOMATIC:tag'", "SET gtid_next = '00000000-0000-0000-0000-000000000001:5'"
	if s.isMariaDB() {
		first, second = "SET gtid_domain_id = 7", "SET gtid_domain_id = 10, server_id = 5"
	} else if strings.HasPrefix(s.Query(s.t, "SELECT VERSION()")[0], "8.0.") {
		first = "DO 0"
	}
	c.after(first, "INSERT INTO t VALUES (1, 'a')", second, "UPDATE t SET v = 'b'")
	c.after("UPDATE t SET v = 'c'", first, "UPDATE t SET v = 'd'")
	c.has("id, v", "1|a|closed", "1|b|closed", "1|c|closed", "1|d|open")
	if s.isMariaDB() {
		s.exec("SET gtid_domain_id = 7, server_id = 6, gtid_seq_no = 1", "UPDATE t SET v = 'e'",
			"SET gtid_seq_no = 3", "UPDATE t SET v = 'f'")
		c.recovers("gtid_strict_mode")
	}
}

func lostLogsAreRefused(s *mysqlSource) {
	c := s.captured(mysqlPlain, mysqlRows)
	purge := func() {
		rig.Until(s.t, "the log is purged", func() bool {
			s.exec("FLUSH LOCAL BINARY LOGS")
			logs := s.Query(s.t, "SHOW BINARY LOGS")
			last, _, _ := strings.Cut(logs[len(logs)-1], "|")
			s.exec("PURGE BINARY LOGS TO '" + last + "'")
			return !slices.Contains(s.Query(s.t, "SHOW BINARY LOGS"), logs[max(len(logs)-2, 0)])
		})
	}
	c.after("SET GLOBAL binlog_expire_logs_seconds = 7200", "CREATE TABLE busy (id INT)", "INSERT INTO busy VALUES (1)")
	kept, err := s.log().Retention(context.Background(), "", nil)
	rig.Must(s.t, err)
	rig.Equal(s.t, "how long the log is kept", kept.Expires.String(), "2h0m0s")
	purge() // of nothing that the quiet table needs
	c.after("UPDATE t SET v = 'c' WHERE id = 1")
	s.exec("DELETE FROM t WHERE id = 2")
	purge()
	c.recovers("cannot give its binlog")

	reset := "RESET BINARY LOGS AND GTIDS"
	if s.isMariaDB() || strings.HasPrefix(s.Query(s.t, "SELECT VERSION()")[0], "8.0.") {
		reset = "RESET MASTER"
	}
	s.exec("INSERT INTO t VALUES (3, 'd')", reset)
	c.recovers("lacks transactions")
	c.after("DELETE FROM t WHERE id = 1")
	c.has("id, v", "1|a|closed", "1|c|closed", "2|b|closed", "3|d|open")
}

func restartsAndAFailoverLoseNothing(s *mysqlSource) {
	s.counters("t", 5)
	write := func(commits int64) {
		w := startWriter(s.t, s.Database, "t", 5)
		w.goesOn(s.t, commits)
		w.stop()
	}
	primary, address := s.server, s.forward(func(int) bool { return true })
	live, behind := newCaptured(s.t, s.Database, address, "t"), newCaptured(s.t, s.Database, address, "t")
	live.Do("run")
	behind.Do("run")
	follower := live.follow()
	write(5)
	live.await(follower, "id, n")

	write(5)
	primary.Stop(syscall.SIGKILL)
	replica := primary.Copy("--server-id=2")
	primary.Start()
	port := primary.URL(s.t).Port()
	if s.isMariaDB() {
		replica.Exec(s.t, "SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos",
			"CHANGE MASTER TO master_host = '127.0.0.1', master_port = "+port+
				", master_user = 'root', master_use_gtid = slave_pos", "START REPLICA")
	} else {
		replica.Exec(s.t, "CHANGE REPLICATION SOURCE TO source_host = '127.0.0.1', source_port = "+port+
			", source_user = 'root', source_auto_position = 1", "START REPLICA")
	}
	write(5)
	live.await(follower, "id, n")

	write(5)
	end := s.Query(s.t, s.either("SELECT @@gtid_executed", "SELECT @@gtid_binlog_pos"))[0]
	rig.Lists(s.t, replica.Query(s.t, "SELECT "+s.either("WAIT_FOR_EXECUTED_GTID_SET", "MASTER_GTID_WAIT")+
		"('"+end+"', 120)"), "0")
	replica.Exec(s.t, "STOP REPLICA")
	s.moveTo(replica)
	live.source, behind.source = s.Database, s.Database
	primary.Stop(syscall.SIGKILL)
	write(5)
	live.await(follower, "id, n")
	stop(s.t, follower)
	live.missedNothing()
	behind.Do("run")
	behind.missedNothing()

	// The old primary comes back without the new one's transactions, and gets more of its own.
	primary.Start()
	s.moveTo(primary)
	write(30)
	behind.recovers(s.either("lacks transactions", "cannot give its binlog"))
}

// aPartialLogIsRefused leaves the server stopped.
func aPartialLogIsRefused(s *mysqlSource) {
	s.exec(mysqlPlain, s.either("DO 0", "SET GLOBAL gtid_slave_pos = '99-9-9'"))
	s.server.Stop(syscall.SIGKILL)
	s.moveTo(s.server.Copy("--binlog-ignore-db="+s.name, "--log-slave-updates=OFF", "--loose-gtid-mode=OFF"))
	_, err := s.inspect(s.log(), "t")
	rig.Contains(s.t, fmt.Sprint(err), "--binlog-ignore-db", "--log-slave-updates", s.either("--gtid-mode=ON", ""))
}
