//go:build cgo

package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the writers' driver
)

// catchUp lets changes gather in a table's log, and times a run that takes them into DuckDB.
func catchUp(newTable func(size int) *liveTable) func(*contest) []row {
	return func(*contest) []row {
		t, history := newTable(100), newDuckDB()
		defer t.drop()
		defer history.drop()
		f, rival, changes := t.capture(history), newDebezium(t), scaled(10_000)*t.size
		speed := row{
			Work:    t.title + " to DuckDB, catching up on " + count(changes) + " changes",
			Against: "Debezium, writing nothing", Target: 1,
		}
		memory := row{Work: "the same, peak resident memory", Against: "the limit", Target: 1, InMegabytes: true}
		for range roundsOr(3) {
			t.script(strings.Join(t.next(changes/t.size), "\n"))
			t.settle()
			seconds, megabytes := executeWatched(f.command("run"))
			speed.Ours, speed.Theirs = append(speed.Ours, seconds), append(speed.Theirs, rival.read(changes))
			memory.Ours, memory.Theirs = append(memory.Ours, megabytes), append(memory.Theirs, 500)
		}
		t.checkHistory(f)
		return []row{speed, memory}
	}
}

// executeWatched also gives the peak of resident memory. What Linux reports at the end would include the parent's.
func executeWatched(cmd *exec.Cmd) (seconds, megabytes float64) {
	cmd.Stderr = os.Stderr
	seconds = timed(func() {
		check(cmd.Start())
		for ; ; time.Sleep(10 * time.Millisecond) {
			peak, runs := megabytesOf(cmd.Process, "VmHWM")
			if !runs {
				break
			}
			megabytes = peak
		}
		check(cmd.Wait())
	})
	return seconds, megabytes
}

// megabytesOf reads a field of a process's status in Linux, which has none once the process has ended.
func megabytesOf(process *os.Process, field string) (megabytes float64, runs bool) {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid)))
	_, amount, runs := strings.Cut(string(status), field+":")
	if !runs {
		return 0, false
	}
	return must(strconv.ParseFloat(strings.Fields(amount)[0], 64)) * 1024 / 1e6, true
}

// delay times each of a steady stream of transactions, from when it is due until a follower reports its batch.
func delay(*contest) []row {
	const perSecond = 1000
	t, history := newLivePostgres(1), newPostgres()
	defer t.drop()
	defer history.drop()
	f := t.capture(history)
	follower := converse(f.command("run", "--follow", "--json", "--batch-interval", "100ms"))
	follower.shown(t.commitSteadily(1, perSecond), 1) // it has started
	r := row{
		Work:    "PostgreSQL to PostgreSQL, " + count(perSecond) + " commits a second: 99th percentile of the delay",
		Against: "the limit", Target: 1,
	}
	for range roundsOr(1) {
		transactions := scaled(40 * perSecond)
		first := t.commitSteadily(transactions, perSecond)
		delays := follower.shown(first, transactions)
		for n := range delays {
			delays[n] -= float64(n) / perSecond
		}
		slices.Sort(delays)
		log.Printf("the median delay is %s, and the longest %s", delays, delays[len(delays)-1:])
		r.Ours, r.Theirs = append(r.Ours, delays[len(delays)*99/100]), append(r.Theirs, 1)
	}
	check(follower.cmd.Process.Signal(os.Interrupt))
	follower.end()
	t.checkHistory(f)
	return []row{r}
}

// shown waits for a follower to report so many events, and gives for each the seconds since a time.
func (c conversation) shown(since time.Time, events int) (seconds samples) {
	for len(seconds) < events {
		var batch struct{ Events int }
		check(json.Unmarshal(must(c.out.ReadBytes('\n')), &batch))
		seconds = append(seconds, slices.Repeat(samples{time.Since(since).Seconds()}, batch.Events)...)
	}
	return seconds
}

// commitSteadily starts on transactions of one change each, and returns when the first is due.
// Those of one key share a connection, which keeps them in order.
func (t *liveTable) commitSteadily(transactions, perSecond int) time.Time {
	const writers = 8
	scripts := t.next(transactions)
	writerOf := texts(fmt.Sprintf("SELECT k %% %d FROM %s WHERE i > %d ORDER BY i",
		writers, t.changes(), t.committed-transactions))
	first := time.Now().Add(100 * time.Millisecond)
	for writer := range writers {
		go func() {
			db := must(sql.Open("pgx", t.address()))
			for n, script := range scripts {
				if writerOf[n] == strconv.Itoa(writer) {
					time.Sleep(time.Until(first.Add(time.Duration(n) * time.Second / time.Duration(perSecond))))
					must(db.Exec(script))
				}
			}
			check(db.Close())
		}()
	}
	return first
}
