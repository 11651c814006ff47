package connections

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// cursorLog is a table that a flow reads by its column n.
type cursorLog struct {
	*rig.Flow
	source rig.Database
	t      *testing.T
	spec   string
}

// eachCursorLog runs a test on each engine, with the table in the flow's database and in another.
func eachCursorLog(t *testing.T, kind string, test func(l cursorLog), only ...string) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		for _, place := range []string{"here", "elsewhere"} {
			t.Run(place, func(t *testing.T) {
				l := cursorLog{Flow: rig.NewFlow(t, engine, ""), t: t}
				l.spec = "target: t\nkeys: id\nsequence_by: seq\nscd: 1\non_new_column: ignore\n" +
					"columns: {id: bigint, seq: bigint, n: " + kind +
					"}\nsource:\n  table: log\n  cursor: n\n  overlap: 0s\n"
				l.source = l.Database
				if place == "elsewhere" {
					l.source = rig.NewDatabase(t, engine)
					l.spec += "  db: '" + l.source.Address + "'\n"
				}
				l.SetSpec(l.spec)
				column := strings.Replace(kind, "timestamp", l.Pick("timestamp", "datetime", "timestamp"), 1)
				l.source.Exec(t, "CREATE TABLE log (id BIGINT PRIMARY KEY, seq BIGINT, n "+column+", extra BIGINT)")
				test(l)
			})
		}
	}, only...)
}

// add inserts the rows from first to last, whose n is their id.
func (l cursorLog) add(first, last, seq int) {
	var rows []string
	for id := first; id <= last; id++ {
		rows = append(rows, fmt.Sprintf("(%d, %d, %[1]d, 7)", id, seq))
	}
	l.exec("INSERT INTO log VALUES " + strings.Join(rows, ", "))
}

func (l cursorLog) exec(statements ...string) { l.source.Exec(l.t, statements...) }

// reads runs the flow, and again so that the cursor can settle.
func (l cursorLog) reads(events string, args ...string) {
	l.t.Helper()
	rig.Contains(l.t, l.Do("run", args...), " "+events+" event")
	rig.Contains(l.t, l.Do("run"), " 0 events")
}

func (l cursorLog) remembers() string { return l.Query(l.t, "SELECT count(*) FROM t__scd2c_seen")[0] }

func TestAWildNumberDoesNotMoveTheCursor(t *testing.T) {
	rig.OnEachDriver(t)
	rig.Slow(t)
	eachCursorLog(t, "bigint", func(l cursorLog) {
		l.add(900000000, 900000000, 1)
		l.reads("1")
		l.add(1, 1200, 1)
		l.reads("1200")
		rig.Equal(l.t, "the number of rows that are read again", l.remembers(), "1000")
		l.add(1201, 1202, 1)
		l.reads("2")
		// Neither a purge nor the loss of the last rows is a restart.
		l.exec("DELETE FROM log WHERE n < 100 OR n > 1201")
		l.add(1203, 1205, 1)
		l.reads("3")
	})
}

func TestNoNumberOfFutureTimesMovesTheCursor(t *testing.T) {
	rig.OnEachDriver(t)
	rig.Slow(t)
	eachCursorLog(t, "timestamp", func(l cursorLog) {
		var rows []string
		for id := range 1100 {
			rows = append(rows, fmt.Sprintf("(%d, 1, TIMESTAMP '%d-01-01 00:00:00', 7)", id, 3000+id))
		}
		l.exec("INSERT INTO log VALUES " + strings.Join(rows, ", "))
		l.reads("1100")
		l.exec("INSERT INTO log VALUES (-1, 1, TIMESTAMP '2025-01-01 00:00:00', 7)")
		rig.Contains(l.t, l.Try("status", "--check").Stdout, "table log")
		l.reads("1")

		// Format 2 let such a row settle the cursor, and kept no other.
		l.Exec(l.t, "DELETE FROM t__scd2c_seen WHERE cursor_value < TIMESTAMP '4099-01-01 00:00:00'",
			"UPDATE t__scd2c_seen SET settled = TRUE", "DELETE FROM t__scd2c_positions WHERE source = 'cursor census'")
		l.exec("INSERT INTO log VALUES (-2, 1, TIMESTAMP '2025-01-02 00:00:00', 7)")
		l.reads("1101")
		rig.Lists(l.t, l.Query(l.t, "SELECT count(*) FROM t"), "1102")
	})
}

func TestATableThatStartsAgainIsRefused(t *testing.T) {
	rig.OnEachDriver(t)
	rig.Slow(t)
	t.Parallel()
	duckDB := []string{rig.DuckDB}
	for name, size := range map[string]struct {
		before, after int
		engines       []string
	}{
		"small": {5, 2, duckDB}, "small and overtaken": {5, 9, nil}, "large": {1500, 3, nil},
		"large and overtaken": {1500, 1600, duckDB},
	} {
		t.Run(name, func(t *testing.T) {
			eachCursorLog(t, "bigint", func(l cursorLog) {
				l.add(1, size.before, 1)
				l.Do("run")
				l.Do("run")
				l.exec("DELETE FROM log")
				l.add(1, size.after, 2)
				rig.Exits(l.t, l.Try("run"), 1, "has started again below the cursor", "run --from-start")
				l.Do("run", "--from-start", "--dry-run")
				rig.Exits(l.t, l.Try("run"), 1, "has started again")
				l.Do("run", "--from-start")
				l.reads("0")
				rig.Lists(l.t, l.Query(l.t, "SELECT count(*) FROM t WHERE seq = 2"), fmt.Sprint(size.after))
			}, size.engines...)
		})
	}
}

func TestARowBelowTheCursorIsRefused(t *testing.T) {
	rig.Slow(t)
	eachCursorLog(t, "bigint", func(l cursorLog) {
		l.add(10, 1200, 1)
		l.reads("1191")
		l.add(5, 5, 1)
		rig.Exits(l.t, l.Try("run"), 1, "rows that were never read", "run --from-start")

		// Format 2 left no census, and the ledger stands in for it.
		l.Exec(l.t, "DELETE FROM t__scd2c_positions WHERE source = 'cursor census'")
		rig.Exits(l.t, l.Try("run"), 1, "rows that were never read")
		l.exec("DELETE FROM log WHERE n = 5")
		l.reads("0")
		l.add(6, 6, 1)
		l.reads("1192", "--from-start")
	})
}

// The update moves a row from below the cursor to below it, so that no count can show it.
func TestTheCursorWaitsForAnOpenTransaction(t *testing.T) {
	eachCursorLog(t, "bigint", func(l cursorLog) {
		l.add(1, 10, 1)
		l.reads("10")
		open := l.source.Begin(l.t, "UPDATE log SET n = 11, seq = 2 WHERE id = 1")
		l.add(12, 1200, 1)
		l.reads("1189")
		l.reads("0")
		rig.Must(l.t, open.Commit())
		l.reads("1")
		rig.Equal(l.t, "the number of rows that are read again", l.remembers(), "1000")
	}, rig.MySQL, rig.MariaDB, rig.Postgres)
}

func TestANewColumnDoesNotMakeOldRowsNew(t *testing.T) {
	rig.Slow(t)
	eachCursorLog(t, "bigint", func(l cursorLog) {
		l.add(1, 5, 1)
		l.reads("5")
		l.SetSpec(strings.Replace(l.spec, "n: bigint}", "n: bigint, extra: bigint}", 1))
		l.add(6, 6, 1)
		l.reads("1")
	})
}

func TestAFollowerTakesATableInBatchesOfTheGivenSize(t *testing.T) {
	rig.OnEachDriver(t)
	eachCursorLog(t, "bigint", func(l cursorLog) {
		l.SetSpec(strings.Replace(l.spec, "0s", "1h", 1))
		l.add(1, 2500, 1)
		follower := l.Spawn("run", "--follow", "--batch-interval", "50ms", "--batch-rows", "1200")
		follower.Until("all rows are in", func() bool { return strings.Contains(follower.Stdout.String(), "batch 3:") })
		done := follower.Stop(os.Interrupt)
		rig.Exits(l.t, done, 0)
		rig.Contains(l.t, done.Stdout, "batch 1: 1200 events", "batch 2: 1200 events", "batch 3: 100 events")
	})
}

func TestAForgottenKeyIsNoValueOfTheCursor(t *testing.T) {
	rig.Slow(t)
	eachCursorLog(t, "bigint", func(l cursorLog) {
		l.SetSpec(strings.Replace(l.spec, "cursor: n", "cursor: id", 1))
		l.add(1, 1100, 1)
		l.reads("1100")
		l.Do("forget", "--key", "101", "--key", "500", "--yes") // the cursor is at the first
		l.reads("0")
		l.exec("UPDATE log SET seq = 2 WHERE id = 500")
		l.add(1101, 1110, 1)
		l.reads("11")
		rig.Lists(l.t, l.Query(l.t, "SELECT cursor_value FROM t__scd2c_seen WHERE cursor_value IN (101, 500)"))
	})
}
