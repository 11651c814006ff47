//go:build cgo

package main

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/mysql"
	"github.com/scd2c/scd2c/internal/runner"
)

const eventsPerKey = 5

// loaded is a flow that holds a history.
func loaded(open func(string) site, w *workload, flags ...string) (*subject, time.Duration) {
	s := newSubject(open, w)
	return s, s.command(append(flags, s.input(w.history()))...)
}

func batchOn(size, events int) string { return count(size) + " events on " + count(events) }

func compileWide() {
	var times samples
	text := []byte(wide().spec(""))
	for range 20 * *rounds {
		times.add(timed(func() { must(compiler.Compile("wide.yaml", text)).SQL(mysql.Dialect()) }))
	}
	report("compile 200 columns to SQL, in process", times, "the limit", samples{10 * time.Millisecond}, 1)
}

func duckdbBatch() {
	events, size := scaled(10_000_000), scaled(100_000)
	s, _ := loaded(newDuckDB, newWorkload(narrow, events, eventsPerKey))
	defer s.finish()
	db := s.site.(duckDB)
	rebuild := db.rebuild(s.workload)
	ours, theirs := s.race(size)
	report("DuckDB, "+batchOn(size, events)+", SQL time", ours, "in-order merge", theirs, 1)
	report("the same", ours, "rebuild", samples{rebuild}, 0.2)

	var command, client samples
	for range *rounds {
		file := s.batch(size)
		command.add(s.command(file))
		client.add(db.mergeInClient(s.workload, file))
	}
	report("the same, whole command", command, "stock client's merge", client, 1.25)

	small, _ := loaded(newDuckDB, newWorkload(narrow, events/10, eventsPerKey))
	defer small.finish()
	report("the same, SQL time", ours, "on "+count(events/10), small.batches(size), 3)
}

func duckdbLoad() {
	s := newSubject(newDuckDB, newWorkload(narrow, scaled(10_000_000), eventsPerKey))
	defer s.finish()
	history := s.history()
	var ours, theirs samples
	for range min(*rounds, 3) {
		check(os.RemoveAll(s.address()))
		ours.add(timed(func() { s.apply(history) }))
		theirs.add(s.site.(duckDB).rebuild(s.workload))
	}
	report("DuckDB, first load of "+count(s.events), ours, "rebuild", theirs, 1.5)
}

func duckdbLarge() {
	events, size := scaled(10_000_000), scaled(100_000)
	small, smallLoad := loaded(newDuckDB, newWorkload(narrow, events, eventsPerKey), "--memory-limit", "4GB")
	onSmall := small.batches(size)
	small.finish()
	large, largeLoad := loaded(newDuckDB, newWorkload(narrow, 10*events, eventsPerKey), "--memory-limit", "4GB")
	defer large.finish()
	report("DuckDB, first load of "+count(10*events)+" in 4 GB, once", samples{largeLoad}, count(events), samples{smallLoad}, 13)
	report("DuckDB, "+batchOn(size, 10*events), large.batches(size), "on "+count(events), onSmall, 3)
}

func mysqlBatch() {
	events, size := scaled(1_000_000), scaled(20_000)
	s, _ := loaded(newMySQL, newWorkload(narrow, events, eventsPerKey))
	defer s.finish()
	s.startMerge(s.workload)
	ours, theirs := s.race(size)
	report("MySQL, "+batchOn(size, events)+", with loading", ours, "in-order merge", theirs, 1.25)
	report("MySQL, 100 events in follow mode", s.follow(100), count(size)+" events", ours, 0.1)
}

// follow times small batches from standard input.
func (s *subject) follow(size int) (times samples) {
	feed := must(os.Open(asCSV(s.batch(10 * *rounds * size))))
	defer func() { check(feed.Close()) }()
	s.inProcess(runner.Job{Files: []string{"-"}, Stdin: feed, Follow: true, BatchRows: size, Report: func(done runner.Summary) {
		times.add(time.Duration(done.Seconds * float64(time.Second)))
	}})
	return times
}

// mysqlSplit times a first load that is split as it would be on TiDB.
func mysqlSplit() {
	const transactions = 10
	events := scaled(1_000_000)
	load := func(flags ...string) samples {
		s, took := loaded(newMySQL, newWorkload(narrow, events, eventsPerKey), flags...)
		s.finish()
		return samples{took}
	}
	report(fmt.Sprintf("MySQL, first load of %s in %d transactions, once", count(events), transactions),
		load("--transaction-rows", strconv.Itoa(events/transactions)), "in one", load(), 0)
}

func mysqlLarge() {
	events, size := scaled(1_000_000), scaled(20_000)
	var times [2]samples
	for i, n := range []int{events, 10 * events} {
		s, _ := loaded(newMySQL, newWorkload(narrow, n, eventsPerKey))
		times[i] = s.batches(size)
		s.finish()
	}
	report("MySQL, "+batchOn(size, 10*events), times[1], "on "+count(events), times[0], 1.5)
}

func shapes(open func(string) site, events, size int) {
	for _, sh := range []shape{
		narrow.keyedBy("text keys", column{"id", "varchar(32)", "md5(k::VARCHAR)"}),
		narrow.keyedBy("a three-column key", column{"shop", "int", "k % 50"}, column{"region", "varchar(8)", "'r' || (k // 50 % 20)"}, column{"id", "bigint", "k // 1000"}),
		wide(),
	} {
		events, size := scaled(events), scaled(size)
		if len(sh.tracked) > len(narrow.tracked) { // about as many cells as the others have
			events, size = events/20, size/10
		}
		s, _ := loaded(open, newWorkload(sh, events, eventsPerKey))
		s.startMerge(s.workload)
		ours, theirs := s.race(size)
		report(fmt.Sprintf("%s, %s, %s", s.engine(), sh.name, batchOn(size, events)), ours, "in-order merge", theirs, 1.5)
		s.finish()
	}
}

// hotKey times one late change near the start of one key's long history.
func hotKey(open func(string) site) {
	for _, kind := range []struct{ name, city string }{{"one run", "'town'"}, {"as many versions", "'town ' || (i % 2)"}} {
		var times [2]samples
		var written [2]int64
		sizes := []int{scaled(100_000), scaled(1_000_000)}
		for n, events := range sizes {
			w := newWorkload(narrow, events, events)
			w.tracked, w.neverDeletes = []column{narrow.tracked[0], {"city", "varchar(24)", kind.city}}, true
			s, _ := loaded(open, w)
			w.tracked = []column{narrow.tracked[0], {"city", "varchar(24)", "'elsewhere'"}}
			for round := range min(*rounds, 3) {
				file := s.input(w.write(w.made, w.made+1, 1, fmt.Sprintf("%d * %d + 1", 10*round+10, sequenceGap)))
				times[n].add(timed(func() {
					s.inProcess(runner.Job{Files: []string{file}, Report: func(done runner.Summary) { written[n] = max(written[n], done.Opened+done.Corrected) }})
				}))
			}
			if n > 0 {
				report(fmt.Sprintf("%s, one late event for a key with %s events in %s; writes %d versions", s.engine(), count(events), kind.name, written[1]),
					times[1], fmt.Sprintf("%s events, writing %d", count(sizes[0]), written[0]), times[0], 10)
			}
			s.finish()
		}
	}
}

// aggregates times batches with and without an aggregate by city, on two sizes of table.
func aggregates(open func(string) site, size int) {
	const sums = "n: count(*), total: sum(score), mean: avg(score)"
	size = scaled(size)
	for _, rows := range []int{scaled(2_000_000), scaled(200_000)} {
		w := newWorkload(narrow, rows, 1)
		w.oneEventEach = true
		s, _ := loaded(open, w)
		for _, measures := range []struct {
			name, spec string
			target     float64
		}{{"count, sum and avg", sums, 1.2}, {"min and max", "low: min(score), high: max(score)", 0}, {"count distinct", "names: count(distinct name)", 0}} {
			if measures.spec != sums && rows != scaled(2_000_000) {
				continue
			}
			var with, without samples
			for range *rounds {
				for _, times := range []*samples{&without, &with} {
					if s.extendSpec(""); times == &with {
						s.extendSpec("aggregates: {by_city: {group_by: city, measures: {" + measures.spec + "}}}\n")
					}
					check(s.program("migrate", "--yes").Run())
					times.add(s.apply(s.input(s.batch(size))))
				}
			}
			report(fmt.Sprintf("%s, %s events on %s keys, with %s", s.engine(), count(size), count(rows), measures.name), with, "without", without, measures.target)
			check(s.program("verify").Run())
		}
		s.finish()
	}
}
