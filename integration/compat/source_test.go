package compat

import (
	"regexp"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// liveSource is the database that a case captures, on a server of its own. A log cannot be dumped. So a restored
// source has the saved table, and a log that begins at the saved position.
type liveSource struct {
	rig.Database
	t *testing.T
}

func startSource(t *testing.T, engine string) *liveSource {
	rig.Need(t, engine)
	var server rig.Server
	binlog := []string{"--log-bin=binlog", "--binlog-row-metadata=FULL", "--server-id=1", "--sync-binlog=0"}
	switch engine {
	case rig.Postgres:
		server = rig.StartPostgres(t, nil, "--wal-level=logical")
	case rig.MySQL:
		server = rig.StartServer(t, engine, append(binlog, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")...)
	default:
		server = rig.StartServer(t, engine, append(binlog, "--binlog-format=ROW")...)
	}
	server.Exec(t, "CREATE DATABASE shop")
	u := server.URL(t)
	u.Path = "/shop"
	return &liveSource{rig.Database{Engine: engine, Address: u.String()}, t}
}

// A stored position is JSON with more JSON in it, in an SQL string. So its quotes have any number of backslashes.
var (
	savedSlot  = regexp.MustCompile(`"name":"(scd2c_\w+)"`)
	savedGTIDs = regexp.MustCompile(`"log":"([^"]+)"`)

	savedLSN     = regexp.MustCompile(`("(?:log|position)":")[0-9A-F]+/[0-9A-F]+`)
	savedTableID = regexp.MustCompile(`(\\"(?:id\\+":|parts\\+":\{\\+"|file\\+":\\+"))\d+`)
	savedStamp   = regexp.MustCompile(`(\\"stamp\\+":\\+")\d+`)
	savedMember  = regexp.MustCompile(`(\\"member\\+":\\+")\d+ \d+`)
)

// resume makes the saved table, and returns the dump of the flow that is to go on with it.
func (s *liveSource) resume(table, dump string) string {
	s.t.Helper()
	if s.Engine == rig.Postgres {
		return s.resumeSlot(table, dump)
	}
	s.Restore(s.t, table)
	gtids := savedGTIDs.FindStringSubmatch(dump)[1]
	if s.Engine == rig.MariaDB {
		s.Exec(s.t, "RESET MASTER", "SET GLOBAL gtid_binlog_state = '"+gtids+"'")
	} else if strings.HasPrefix(s.Query(s.t, "SELECT VERSION()")[0], "8.0.") {
		s.Exec(s.t, "RESET MASTER", "SET GLOBAL gtid_purged = '"+gtids+"'")
	} else {
		s.Exec(s.t, "RESET BINARY LOGS AND GTIDS", "SET GLOBAL gtid_purged = '"+gtids+"'")
	}
	return dump
}

// resumeSlot cannot choose the numbers that PostgreSQL gives out, and so puts the new ones in the place of the saved.
func (s *liveSource) resumeSlot(table, dump string) string {
	slot := savedSlot.FindStringSubmatch(dump)[1]
	publish := "CREATE PUBLICATION " + slot + " FOR TABLE part WITH (publish_via_partition_root = true)"
	rig.Must(s.t, s.Begin(s.t, append(strings.Split(strings.TrimSuffix(table, ";\n"), ";\n"), publish)...).Commit())
	numbers := strings.Split(s.Query(s.t, "SELECT (pg_create_logical_replication_slot('"+slot+"', 'pgoutput')).lsn, "+
		"prrelid::BIGINT, xmin::TEXT, oid || ' ' || xmin FROM pg_publication_rel")[0], "|")
	for i, saved := range []*regexp.Regexp{savedLSN, savedTableID, savedStamp, savedMember} {
		dump = saved.ReplaceAllString(dump, "${1}"+numbers[i])
	}
	return dump
}
