package trino

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestACursorOnTheCluster(t *testing.T) {
	p := newFlow(t, "target: t\nkeys: id\nsequence_by: seq\nscd: 1\nkeep_undo: 0\nsource: {table: log, cursor: id, overlap: 0s}")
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
