package trino

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestACursorOnTheCluster(t *testing.T) {
	p := newFlow(t, "target: t\nkeys: id\nsequence_by: seq\nscd: 1\nkeep_undo: 0\n"+
		"source: {table: log, cursor: id, overlap: 0s}")
	p.Exec(t, "CREATE TABLE log AS SELECT id, 1 AS seq, REAL '0.1' AS x FROM UNNEST(sequence(1, 1100)) AS r(id)")
	rig.Contains(t, p.Do("run"), "1100 events read")
	p.Exec(t, "INSERT INTO log VALUES (1101, 1, REAL '3.14')")
	rig.Contains(t, p.Do("run"), "1 event read")
	rig.Lists(t, p.Query(t, "SELECT count(*) FROM t__scd2c_seen"), "1001")
	rig.Lists(t, p.Query(t, "SELECT DISTINCT x FROM t ORDER BY 1"), "0.1", "3.14")
	p.Exec(t, "INSERT INTO log VALUES (0, 1, NULL)")
	rig.Exits(t, p.Try("run"), 1, "rows that were never read")
	rig.Finds(t, p.Try("verify", "--source"), "id = 0")
}

func TestASecretIsNotSentAsText(t *testing.T) {
	p := newFlow(t, "target: t\nkeys: id\nsequence_by: id\nsecret: ssn\ncolumns: {id: int, ssn: text}")
	rig.Exits(t, p.Try("run", p.Write("a.csv", "id,ssn\n1,078-05-1120\n")), 2, "secret cannot be kept")
}

func TestForgetLeavesNoOldSnapshot(t *testing.T) {
	p := newFlow(t,
		"target: t\nkeys: id\nsequence_by: seq\nscd: 1\nkeep_undo: 0\ncolumns: {id: int, seq: int, v: text}")
	p.Do("run", p.Write("a.csv", "id,seq,v\n1,1,kept\n2,1,zelda\n"))
	p.Exec(t, "CREATE TABLE t__scd2c_script_events AS SELECT * FROM t") // as a script that was refused leaves it
	p.Do("forget", "--key", "2", "--yes")
	rig.Lists(t, p.Query(t, "SHOW TABLES LIKE '%script%'"))
	rig.Lists(t, p.Query(t, `SELECT count(*) FROM "t$snapshots"`), "1")
	rig.Lists(t, p.Query(t, `SELECT sum(record_count) FROM "t$files"`), "1")
	rig.Lists(t, workTables(p))
}

func TestInclusiveEndsAreAMicrosecondShort(t *testing.T) {
	p := newFlow(t, "target: t\nkeys: id\ncolumns: {id: int, v: text}\nsource: {snapshots: true}")
	p.Exec(t, "CREATE TABLE old (id INT, v TEXT, valid_from TIMESTAMP(6), valid_to TIMESTAMP(6))",
		`INSERT INTO old VALUES
		(1, 'a', TIMESTAMP '2025-01-01 00:00:00', TIMESTAMP '2025-01-01 23:59:59.999999'),
		(1, 'b', TIMESTAMP '2025-01-02 00:00:00', NULL)`)
	p.Do("adopt", "--table", "old", "--inclusive-ends", "--yes")
	rig.Contains(t, p.Show()[0], `"__END_AT":"2025-01-02T00:00:00"`)
}
