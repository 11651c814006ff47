//go:build cgo

package main

import (
	"database/sql"
	"fmt"
	"os"
)

// steady follows a log under an even load, for as many minutes as there are rounds, and prints a line for each.
// The target, aux and the ledger hold the history, and so grow with it. Nothing else may.
func steady(*contest) []row {
	const (
		perSecond = 100
		more      = "aggregates: {by_segment: {group_by: segment, measures: {n: count(*), total: sum(balance)}}}\n" +
			"sinks: {audit: {dir: out}}\n"
		sizeOfHistory = "SELECT sum(pg_total_relation_size(name)) " +
			"FROM unnest(ARRAY['history', 'history__scd2c_aux', 'history__scd2c_ledger']) AS name"
		sizeOfAll = "SELECT pg_database_size(current_database())"
		heldLog   = "SELECT max(pg_current_wal_lsn() - restart_lsn) FROM pg_replication_slots " +
			"WHERE database = current_database()"
	)
	t, history := newLivePostgres(1), newPostgres()
	defer t.drop()
	defer history.drop()
	f := t.capture(history)
	f.writeSpec(string(must(os.ReadFile(f.specFile()))) + more)
	execute(f.command("migrate", "--yes"))
	follower := converse(f.command("run", "--follow", "--json"))
	follower.shown(t.commitSteadily(1, perSecond), 1) // it has started

	var memory, rest, held samples
	fmt.Println("minute  changes  resident MB  history MB  rest of the database MB  retained log MB")
	for minute := range roundsOr(3) {
		follower.shown(t.commitSteadily(60*perSecond, perSecond), 60*perSecond)
		resident, _ := megabytesOf(follower.cmd.Process, "VmRSS")
		grown := megabytesIn(history, sizeOfHistory)
		memory, held = append(memory, resident), append(held, megabytesIn(t, heldLog))
		rest = append(rest, megabytesIn(history, sizeOfAll)-grown)
		fmt.Printf("%6d  %7d  %11.1f  %10.1f  %23.1f  %15.1f\n",
			minute+1, t.committed, resident, grown, rest[minute], held[minute])
	}
	check(follower.cmd.Process.Signal(os.Interrupt))
	follower.end()
	t.checkHistory(f)
	title := fmt.Sprintf("following %d commits a second for %d minutes: ", perSecond, len(memory))
	return []row{
		drift(title+"resident memory", memory),
		drift("the same, the database without the history", rest),
		drift("the same, the log that the source retains", held),
	}
}

// drift compares the last third of the minutes with the first.
func drift(work string, minutes samples) row {
	third := max(len(minutes)/3, 1)
	return row{
		Work: work + ", in the last third", Ours: samples{minutes[len(minutes)-third:].median()},
		Against: "in the first", Theirs: samples{minutes[:third].median()}, Target: 1.25, InMegabytes: true,
	}
}

// megabytesIn runs a query for a number of bytes on PostgreSQL.
func megabytesIn(db database, query string) float64 {
	conn := must(sql.Open("pgx", db.address()))
	defer func() { check(conn.Close()) }()
	var bytes float64
	check(conn.QueryRow(query).Scan(&bytes))
	return bytes / 1e6
}
