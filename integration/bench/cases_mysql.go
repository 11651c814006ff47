//go:build cgo

package main

import (
	"fmt"
	"log"
)

// mysqlHistory loads a history with scd2c and with the baseline, and races batches on it.
func mysqlHistory(sh shape, kind string, target, loadTarget float64) (*subject, samples) {
	events, size := scaled(1_000_000), scaled(20_000)
	s, load := loaded(newMySQL, newWorkload(sh, events, events/5))
	report(fmt.Sprintf("MySQL, `%s`, first load of %s, once", kind, count(events)),
		samples{load}, "`LOAD DATA` and a rebuild", samples{s.startMerge(s.workload)}, loadTarget)
	ours, theirs := s.race(size)
	report(fmt.Sprintf("MySQL, `%s`, %s", kind, batchOn(size, events)), ours, "in-order merge", theirs, target)
	return s, ours
}

func mysqlVarchar() {
	s, without := mysqlHistory(narrow, "varchar", 1.25, 1.5)
	defer s.finish()
	s.writeSpec("aggregates: {by_city: {group_by: city, measures: {names: count(distinct name)}}}\n")
	check(s.program("migrate", "--yes").Run())
	report("the same, with `count(distinct name)` by city", s.batches(*rounds, scaled(20_000)), "without", without, 1.5)

	const digest = "SELECT string_agg(city || ' ' || names, ', ' ORDER BY city) FROM "
	got := scratchSQL(s.dir, digest+s.shown("by_city"))
	want := scratchSQL(s.dir, digest+"(SELECT city, count(DISTINCT name) AS names FROM ("+s.rebuildAll()+
		") WHERE valid_to IS NULL GROUP BY city)")
	if got != want {
		log.Panicf("the aggregate is wrong: it has %s, and a rebuild %s", got, want)
	}
}

func mysqlText() {
	s, _ := mysqlHistory(narrow.withTexts(), "text", 1.5, 0)
	s.finish()
}

// hotKey times a late and a new event for one key.
// In the first half of its history each event is a version; the second half is one run.
func hotKey() {
	places := []string{"among its versions", "in its long run"}
	sizes := []int{scaled(1_000_000), scaled(100_000)}
	var times [2][2]samples
	for n, events := range sizes {
		w := newWorkload(narrow, events, 1)
		w.tracked, w.neverDeletes = []column{
			narrow.tracked[0], {
				"city", "varchar(24)", fmt.Sprintf("'town ' || CASE WHEN i < %d THEN i %% 2 ELSE 2 END", events/2),
			},
		}, true
		s, _ := loaded(newMySQL, w)
		w.tracked = []column{narrow.tracked[0], {"city", "varchar(24)", "'elsewhere ' || i"}}
		for round := range min(*rounds, 3) {
			for place := range places {
				late := (place*events/2+10*round+10)*sequenceGap + sequenceGap/2
				times[place][n].add(s.apply(s.input(w.write(2, "0",
					fmt.Sprintf("CASE WHEN i = %d THEN %d ELSE %s END", w.made, late, inOrder)))))
			}
		}
		s.finish()
	}
	for i, place := range places {
		report(fmt.Sprintf("MySQL, a key with %s events: a new one, and a late one %s", count(sizes[0]), place),
			times[i][0], "with "+count(sizes[1]), times[i][1], 2)
	}
}
