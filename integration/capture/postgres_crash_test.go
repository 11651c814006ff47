package capture

import (
	"errors"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

func TestPostgresCrashes(t *testing.T) {
	server := pgStart(t, "--logical-decoding-work-mem=64kB", "--wal-sender-timeout=3s")
	for name, test := range map[string]func(*testing.T, *rig.Cluster){
		"copy": pgKilledCopy, "rewrite": pgRewriteAsCopyBegins, "kills": pgKills,
		"large transaction": pgLargeTransaction, "restarts": pgRestarts,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func pgKilledCopy(t *testing.T, server *rig.Cluster) {
	db := pgDatabase(t, server, pgCounters(30_000))
	c, w := newCaptured(t, db, db.Address, "t"), startWriter(t, db, "t", 50)

	// First while the slot waits for a transaction, and then once the rows have begun to flow.
	open := db.Begin(t, "UPDATE t SET n = 2 WHERE id = 100")
	run := c.Spawn("run")
	run.Until("it waits", func() bool { return len(db.Query(t, "SELECT 1 FROM pg_locks WHERE NOT granted")) > 0 })
	run.Kill()
	rig.Must(t, open.Commit())
	run = c.follow()
	pool := db.Open(t)
	for len(rig.Rows(t, pool, `SELECT 1 FROM pg_stat_activity WHERE query LIKE 'SELECT "id"%'`)) == 0 && !run.Ended() {
		if run.Stdout.String() != "" {
			break // it was too quick to be seen
		}
	}
	run.Kill()
	rig.Must(t, pool.Close())

	c.Do("run")
	w.goesOn(t, 50)
	w.stop()
	c.Do("run")
	c.missedNothing()
	pgSlot(t, db)
}

// pgRewriteAsCopyBegins has the rewrite commit after the snapshot was taken, and before the table is locked.
func pgRewriteAsCopyBegins(t *testing.T, server *rig.Cluster) {
	db := pgDatabase(t, server, pgPlain, pgPublish, "SELECT pg_create_logical_replication_slot('p', 'pgoutput')")
	// To wait for a reader, a transaction takes a number; so it must come after those that the slot waits for.
	first := db.Begin(t, "SELECT pg_current_xact_id()")
	copied := make(chan error)
	go func() {
		_, err := pgLog(t, db.Address).Copy(t.Context(), "p", pgTable, nil, func(*dblog.Change) error { return nil })
		copied <- err
	}()
	waitsFor := func(tx string) string {
		return "EXISTS (SELECT FROM pg_locks WHERE NOT granted AND " + tx + ")"
	}
	pgUntil(t, db, waitsFor("locktype = 'transactionid'"))
	second := db.Begin(t)
	var id string
	rig.Must(t, second.QueryRow("SELECT pg_current_xact_id()::TEXT").Scan(&id))
	rig.Must(t, first.Commit())
	pgUntil(t, db, waitsFor("transactionid::TEXT = '"+id+"'"))
	rewrite := db.Begin(t, "ALTER TABLE t ALTER id TYPE BIGINT")
	rig.Must(t, second.Commit())
	pgUntil(t, db, waitsFor("relation = 't'::REGCLASS"))
	rig.Must(t, rewrite.Commit())
	if err := <-copied; err == nil || !diag.From(err).Retryable || errors.Is(err, dblog.ErrLost) {
		t.Fatalf("the copy of a table that looks empty is not tried again: %v", err)
	}
}

func pgKills(t *testing.T, server *rig.Cluster) {
	c := pgCaptured(t, server, "", pgCounters(20))
	w := startWriter(t, c.source, "t", 20)
	for range 8 {
		follower := c.follow()
		follower.Until("it has a batch", func() bool { return follower.Stdout.String() != "" })
		time.Sleep(rand.N(150 * time.Millisecond))
		follower.Kill()
		rig.Lists(t, c.Query(t, "SELECT sum(n) % 2 FROM h WHERE valid_to IS NULL"), "0")
	}
	w.stop()
	c.Do("run")
	c.missedNothing()
}

// pgLargeTransaction is larger than a batch, and than what the server and the reader hold in memory.
func pgLargeTransaction(t *testing.T, server *rig.Cluster) {
	c := pgCaptured(t, server, "", pgCounters(2))
	c.source.Exec(t, `BEGIN; INSERT INTO t SELECT generate_series(3, 30000), 0;
		SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; UPDATE t SET n = 1; COMMIT`, "UPDATE t SET n = 2 WHERE id = 1")
	run := c.Spawn("run", "--batch-rows", "1000")
	for ended := false; !ended; time.Sleep(50 * time.Millisecond) {
		ended = run.Ended()
		if seen := c.Query(t, "SELECT count(*) FROM h WHERE n = 1")[0]; seen != "0" && seen != "30000" {
			t.Fatalf("a reader has seen %s rows of the transaction", seen)
		}
	}
	rig.Exits(t, run.Result(), 0)
	rig.Lists(t, c.Query(t, "SELECT n, count(*) FROM h GROUP BY n ORDER BY n"), "0|2", "1|30000", "2|1")
}

func pgRestarts(t *testing.T, server *rig.Cluster) {
	c := pgCaptured(t, server, "", pgCounters(2))
	// A flow that lags keeps the follower from releasing the log, which a server that shuts down would wait for.
	lagging := *c.Flow
	lagging.SpecPath = c.Write("lagging.yaml", captureSpec("lagging", c.source.Address, "t"))
	lagging.Do("run")
	follower := c.follow()
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT} {
		c.source.Exec(t, "UPDATE t SET n = n + 1")
		c.await(follower, "id, n")
		c.source.Exec(t, "UPDATE t SET n = n + 1")
		server.Stop(signal)
		server.Start()
	}
	c.await(follower, "id, n")

	// The history's database keeps a batch waiting for longer than the source waits for a reader, and then hangs up.
	pgUntil(t, c.source, "EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming')")
	sender := c.source.Query(t, "SELECT pid FROM pg_stat_replication")
	blocker := c.Begin(t, "LOCK TABLE h")
	c.source.Exec(t, "UPDATE t SET n = n + 1", "SELECT pg_sleep(4)")
	rig.Lists(t, c.source.Query(t, "SELECT pid FROM pg_stat_replication"), sender...)
	c.Exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "+
		"WHERE datname = current_database() AND application_name = 'scd2c'")
	rig.Must(t, blocker.Rollback())
	c.await(follower, "id, n")
	stop(t, follower)
	c.missedNothing()
	lagging.Do("run")
	rig.Lists(t, c.Query(t, "SELECT count(*) FROM lagging"), "12")
}

func TestPostgresFailsOver(t *testing.T) {
	primary := pgStart(t)
	if pgVersion(t, primary.Database) < "17" {
		t.Skip("a standby has its primary's slots from 17 on")
	}
	// Each flow has a slot of its own.
	db := pgDatabase(t, primary, pgCounters(2))
	standby := primary.StartReplica(pgRules, append([]string{"--hot-standby-feedback=on"}, pgSettings...)...)
	moved := db.URL(t)
	moved.Host = standby.URL(t).Host
	synced, ahead, unsynced := newCaptured(t, db, db.Address, "t"), newCaptured(t, db, db.Address, "t"),
		newCaptured(t, db, db.Address, "t")
	replayed := func() {
		pgUntil(t, standby.Database, "pg_last_wal_replay_lsn() >= '"+db.Query(t, "SELECT pg_current_wal_lsn()")[0]+"'")
	}
	pgUntil(t, db, "EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = 'standby' AND xmin IS NOT NULL)")
	synced.Do("run")
	ahead.Do("run")
	rig.Until(t, "the standby has the slots", func() bool {
		synced.after("UPDATE t SET n = n + 1", "CHECKPOINT")
		ahead.Do("run")
		replayed()
		standby.Exec(t, "SELECT pg_sync_replication_slots()")
		return len(standby.Query(t, "SELECT 1 FROM pg_replication_slots WHERE synced AND NOT temporary")) == 2
	})
	unsynced.Do("run")
	synced.after("UPDATE t SET n = n + 1")
	db.Exec(t, "UPDATE t SET n = n + 1")
	replayed()
	standby.Exec(t, "SELECT pg_promote()")
	ahead.after("INSERT INTO t VALUES (3, 0)") // which the new primary never gets
	primary.Stop(syscall.SIGQUIT)

	for _, c := range []*captured{synced, ahead, unsynced} {
		c.source.Address = moved.String()
		c.SetSpec(captureSpec("h", c.source.Address, "t"))
	}
	// The new log grows past the place that was read of the old.
	synced.after("UPDATE t SET n = n + 1", "CREATE TABLE filler AS SELECT generate_series(1, 10000)")
	synced.missedNothing()
	unsynced.recovers("has no slot")
	ahead.recovers("a failover or a restore")
	ahead.after("UPDATE t SET n = n + 1")
	ahead.agrees()
}
