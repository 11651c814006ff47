package capture

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// beside is another flow with the same database and folder.
func (c *captured) beside(target, table string) *captured {
	other := *c.Flow
	other.SpecPath = c.Write(target+".yaml", captureSpec(target, c.source.Address, table))
	return &captured{&other, c.t, c.source, table}
}

// kept lists the source's slots, and then the tables of its publications.
func (c *captured) kept() []string {
	return c.source.Query(c.t, `SELECT 'slot' FROM pg_replication_slots WHERE database = current_database()
		UNION ALL (SELECT tablename FROM pg_publication_tables ORDER BY 1)`)
}

func (c *captured) hasReleased(lsn string) bool {
	return c.source.Query(c.t, "SELECT count(*) FROM pg_replication_slots WHERE database = current_database() "+
		"AND confirmed_flush_lsn >= '"+lsn+"'")[0] == "1"
}

func TestASharedSlotWaitsForItsSlowestFlow(t *testing.T) {
	first := pgCaptured(t, pgStart(t), "", pgPlain, "CREATE TABLE u (id INT PRIMARY KEY)")
	second, twin := first.beside("second", "u"), first.beside("twin", "u")
	second.Do("run")
	twin.Do("run")
	rig.Lists(t, first.kept(), "slot", "t", "u")

	first.source.Exec(t, "INSERT INTO u VALUES (1)", "DELETE FROM u", "UPDATE t SET v = 'c' WHERE id = 1")
	end := first.source.Query(t, "SELECT pg_current_wal_lsn()")[0]
	for _, c := range []*captured{first, second, twin} {
		if c.hasReleased(end) {
			t.Fatalf("the log is released before %s has read it", c.SpecPath)
		}
		c.Do("run")
	}
	if !first.hasReleased(end) {
		t.Error("all flows have read the log, and the server still keeps it")
	}
	rig.Lists(t, first.Query(t, "SELECT id FROM second UNION ALL SELECT id FROM twin"), "1", "1")

	rig.Contains(t, twin.Do("reset", "--yes"), "leave its log to the other flows")
	rig.Lists(t, first.kept(), "slot", "t", "u")
	second.Do("reset", "--yes")
	rig.Lists(t, first.kept(), "slot", "t")
	rig.Contains(t, first.Do("reset"), "drop the source's slot")
	first.after("DELETE FROM t WHERE id = 11")
	first.agrees()
	first.Do("reset", "--yes")
	rig.Lists(t, first.kept())
}

func TestTwentyTablesShareOneSlot(t *testing.T) {
	source := pgDatabase(t, pgStart(t), pgPlain)
	c := newCaptured(t, source, source.Address, "t")
	var tables, histories []string
	for i := range 19 {
		table := fmt.Sprintf("t%d", i)
		source.Exec(t, "CREATE TABLE "+table+" (id INT PRIMARY KEY)")
		c.beside("h_"+table, table)
		tables, histories = append(tables, table), append(histories, "h_"+table)
	}
	folder := *c.Flow
	folder.SpecPath = filepath.Dir(c.SpecPath)
	follower := folder.Spawn("run", "--follow", "--batch-interval", "50ms")
	c.await(follower, "id, v")
	for _, table := range tables {
		source.Exec(t, "INSERT INTO "+table+" VALUES (1)")
	}
	for _, history := range histories {
		follower.Until(history+" has the row", func() bool {
			return slices.Contains(c.Tables(t), history) && len(c.Query(t, "SELECT id FROM "+history)) == 1
		})
	}
	rig.Lists(t, source.Query(t, "SELECT count(*) FROM pg_replication_slots"), "1")
	stop(t, follower)

	source.Exec(t, "DELETE FROM t7; DELETE FROM t")
	folder.Do("run")
	folder.Do("verify", "--source")
}

func TestARunThatStoresNothingLeavesNothingInTheSource(t *testing.T) {
	source := pgDatabase(t, pgStart(t), pgPlain)
	c := newCaptured(t, source, source.Address, "t", "columns: {id: int, v: int}")
	c.refuses(`column "v"`)
	rig.Lists(t, c.kept())

	c.SetSpec(captureSpec("h", source.Address, "t"))
	rig.Contains(t, c.Do("run", "--dry-run"), "2 versions opened")
	rig.Lists(t, c.kept())

	c.Do("run")
	source.Exec(t, "DELETE FROM t WHERE id = 1")
	rig.Contains(t, c.Do("run", "--dry-run"), "1 closed")
	rig.Contains(t, c.Do("run"), "1 closed")
	c.agrees()
	rig.Lists(t, c.kept(), "slot", "t")
}

func TestEachAccountFollowsTheTableOnItsOwnSearchPath(t *testing.T) {
	source := pgDatabase(t, pgStart(t))
	for _, tenant := range []string{"north", "south"} {
		source.Exec(t, strings.ReplaceAll(`CREATE ROLE X SUPERUSER LOGIN PASSWORD 'X'; CREATE SCHEMA X;
			CREATE TABLE X.t (id INT PRIMARY KEY, v VARCHAR)`, "X", tenant))
	}
	c := newCaptured(t, source, pgAs(t, source, "north"), "t")
	c.Write("south.yaml", captureSpec("south", pgAs(t, source, "south"), "t"))
	c.SpecPath = filepath.Dir(c.SpecPath)
	c.Do("run")
	c.after("INSERT INTO north.t VALUES (1, 'north'); INSERT INTO south.t VALUES (2, 'south')")
	rig.Lists(t, c.Query(t, "SELECT v FROM h"), "north")
	rig.Lists(t, c.Query(t, "SELECT v FROM south"), "south")
}

func TestResetInAnotherDatabaseKeepsTheRecordOfTheSlot(t *testing.T) {
	server := pgStart(t)
	c := pgCaptured(t, server, "", pgPlain)
	c.SetSpec(captureSpec("h", pgDatabase(t, server, pgPlain).Address, "t"))
	rig.Exits(t, c.Try("reset", "--yes"), 2, "is in another database")
	c.SetSpec(captureSpec("h", c.source.Address, "t"))
	c.Do("reset", "--yes")
	rig.Lists(t, c.kept())
}
