package capture

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestPostgresSlots(t *testing.T) {
	server := pgStart(t)
	for name, test := range map[string]func(*testing.T, *rig.Cluster){
		"least privileges": pgLeastPrivileges, "owner": pgOwner, "gone": pgSlotGone, "shared": pgShared,
		"quiet table": pgQuietTable,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func TestPostgresNamesTheSettingsThatItNeeds(t *testing.T) {
	server := pgStart(t, "--wal-level=replica")
	db := pgDatabase(t, server, pgPlain)
	newCaptured(t, db, db.Address, "t").refuses("ALTER SYSTEM SET wal_level = logical;")
	rig.Lists(t, db.Query(t, "SELECT pubname FROM pg_publication"))
}

// pgLeastPrivileges gives an account nothing but what the refusals ask for.
func pgLeastPrivileges(t *testing.T, server *rig.Cluster) {
	db := pgDatabase(t, server, pgPartitioned, "REVOKE ALL ON SCHEMA public FROM PUBLIC",
		"CREATE ROLE reader LOGIN PASSWORD 'reader'")
	c := newCaptured(t, db, pgAs(t, db, "reader")+"&sslmode=verify-full&sslrootcert="+server.CA, "public.t")
	mends := pgMends(t, c.refuses("ALTER ROLE reader REPLICATION;", "GRANT USAGE ON SCHEMA public TO reader;",
		"GRANT SELECT ON public.t TO reader;", "CREATE PUBLICATION scd2c FOR TABLE public.t"))
	if len(mends) != 4 {
		t.Fatalf("it asks for more: %q", mends)
	}
	db.Exec(t, mends...)
	c.Do("run")
	c.after("UPDATE t SET v = 'c'",
		"CREATE TABLE more (LIKE t INCLUDING ALL); ALTER TABLE t ATTACH PARTITION more DEFAULT")
	c.agrees()
	c.Do("status", "--check")

	db.Exec(t, "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (id = 1)")
	db.Exec(t, pgMends(t, c.refuses("a policy may hide rows"))...)
	c.Do("run", "--from-start")
	c.has("id, v", "1|a|closed", "1|c|open", "11|b|closed", "11|c|open")
	c.Do("reset", "--yes")
	rig.Lists(t, db.Query(t, pgKept), "publication scd2c")
}

const pgKept = `SELECT 'slot' FROM pg_replication_slots WHERE database = current_database()
	UNION ALL SELECT 'publication ' || left(pubname, 6) FROM pg_publication`

func pgOwner(t *testing.T, server *rig.Cluster) {
	db := pgDatabase(t, server, pgPlain, "CREATE ROLE app LOGIN REPLICATION PASSWORD 'app'; ALTER TABLE t OWNER TO app")
	db.Exec(t, "GRANT CREATE ON DATABASE "+db.URL(t).Path[1:]+" TO app")
	c := newCaptured(t, db, pgAs(t, db, "app"), "t")
	c.Do("run", "--dry-run")
	rig.Lists(t, db.Query(t, pgKept))
	c.Do("run")
	rig.Lists(t, db.Query(t, pgKept), "slot", "publication scd2c_")
	c.Do("reset", "--yes")
	rig.Lists(t, db.Query(t, pgKept))
}

func pgSlotGone(t *testing.T, server *rig.Cluster) {
	c := pgCaptured(t, server, "", pgPlain)
	slot := pgSlot(t, c.source)
	drop := "SELECT pg_drop_replication_slot('" + slot + "')"
	c.source.Exec(t, "DELETE FROM t WHERE id = 11", drop)
	c.recovers("has no slot " + slot)
	c.source.Exec(t, "UPDATE t SET v = 'c'", drop, "SELECT pg_create_logical_replication_slot('"+slot+"', 'pgoutput')")
	c.recovers("has read only to")
	c.after("UPDATE t SET v = 'd'")
	c.has("id, v", "1|a|closed", "1|c|closed", "1|d|open", "11|b|closed")
}

func TestPostgresGivesUpASlot(t *testing.T) {
	c := pgCaptured(t, pgStart(t, "--max-slot-wal-keep-size=32MB", "--max-replication-slots=2"), "", pgPlain)
	for range 4 {
		c.source.Exec(t, "UPDATE t SET v = v || 'x'", "SELECT pg_switch_wal()")
	}
	if r := c.Try("status", "--check"); r.Code == 0 {
		t.Errorf("status finds nothing wrong with a slot that is about to be lost:\n%s", r.Stdout)
	}
	c.source.Exec(t, "CHECKPOINT")
	c.recovers("max_slot_wal_keep_size")
	c.after("UPDATE t SET v = 'c'")
	c.agrees()

	c.source.Exec(t, "SELECT pg_create_physical_replication_slot('other')")
	rig.Exits(t, c.Try("run", "--from-start"), 1, "raise max_replication_slots")
}

func pgShared(t *testing.T, server *rig.Cluster) {
	db := pgDatabase(t, server, pgPlain)
	c := newCaptured(t, db, db.Address, "t")
	c.Do("run")
	db.Exec(t, "UPDATE t SET v = 'c' WHERE id = 1")
	others := map[string]*rig.Flow{}
	for _, table := range []string{"u", "w"} {
		db.Exec(t, strings.ReplaceAll(pgPlain, " t ", " "+table+" "))
		other := *c.Flow
		other.SpecPath = c.Write(table+".yaml", captureSpec(table, db.Address, table))
		others[table] = &other
	}
	folder := *c.Flow
	folder.SpecPath = filepath.Dir(c.SpecPath)
	folder.Do("run")
	slot := pgSlot(t, db)
	const confirmed = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE database = current_database()"

	// One that runs alone releases nothing that the others need.
	before := db.Query(t, "SELECT pg_current_wal_lsn()")[0]
	for _, v := range []string{"d", "e"} {
		c.after("UPDATE t SET v = '" + v + "'; UPDATE u SET v = '" + v + "'; TRUNCATE w")
	}
	rig.Lists(t, db.Query(t, "SELECT ("+confirmed+") <= '"+before+"'"), "true")
	folder.Do("run")
	rig.Lists(t, db.Query(t, "SELECT ("+confirmed+") > '"+before+"'"), "true")
	c.has("id, v", "1|a|closed", "1|c|closed", "1|d|closed", "1|e|open", "11|b|closed", "11|d|closed", "11|e|open")
	rig.Lists(t, c.Query(t, "SELECT v FROM u WHERE id = 1 ORDER BY valid_from"), "a", "d", "e")
	others["w"].Do("verify", "--source")

	// A second process waits for the slot.
	follower := c.follow()
	pgUntil(t, db, "EXISTS (SELECT FROM pg_replication_slots WHERE active AND slot_name = '"+slot+"')")
	db.Exec(t, "DELETE FROM u")
	waiting := others["u"].Spawn("run")
	waiting.Says("one process at a time")
	stop(t, follower)
	rig.Exits(t, waiting.Result(), 0)
	others["u"].Do("verify", "--source")

	// One flow's gap does not stop the others, and its new copy does not hide theirs.
	db.Exec(t, "ALTER TABLE w ADD x INT DEFAULT 1", "UPDATE t SET v = 'f'")
	rig.Exits(t, folder.Try("run"), 1, "added with a default")
	c.agrees()
	db.Exec(t, "UPDATE t SET v = 'g'; INSERT INTO u VALUES (1)", "SELECT pg_drop_replication_slot('"+slot+"')")
	c.recovers("has no slot")
	rig.Exits(t, others["u"].Try("run"), 1, "--from-start")

	others["u"].Do("reset", "--yes")
	others["w"].Do("reset", "--yes")
	rig.Lists(t, db.Query(t, "SELECT tablename FROM pg_publication_tables"), "t")
	c.after("UPDATE t SET v = 'h'")
	c.agrees()
	c.Do("reset", "--yes")
	rig.Lists(t, db.Query(t, pgKept))
}

func pgQuietTable(t *testing.T, server *rig.Cluster) {
	c := pgCaptured(t, server, "", pgPlain, "CREATE TABLE busy (n INT)")
	released := func(column string) string {
		c.source.Exec(t, "INSERT INTO busy SELECT generate_series(1, 10000)")
		server.Exec(t, "CREATE TABLE elsewhere AS SELECT 1; DROP TABLE elsewhere")
		end := c.source.Query(t, "SELECT pg_current_wal_lsn()")[0]
		return "(SELECT " + column + " >= '" + end + "' FROM pg_replication_slots WHERE database = current_database())"
	}
	isReleased := released("restart_lsn")
	for range 2 { // the server keeps its log from the last checkpoint that the slot has passed
		c.after("CHECKPOINT")
	}
	rig.Lists(t, c.source.Query(t, "SELECT "+isReleased), "true")
	follower := c.follow()
	pgUntil(t, c.source, released("confirmed_flush_lsn"))
	stop(t, follower)
	if batches := c.Status().Batches; batches != 1 {
		t.Errorf("there are %d batches, and only the copy had rows", batches)
	}
}
