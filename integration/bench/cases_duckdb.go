//go:build cgo

package main

import (
	"fmt"
)

// deepHistory loads an old dimension, whose late events are only a little late.
func deepHistory(sh shape, events int) *subject {
	w := newWorkload(sh, scaled(events), scaled(300_000))
	w.recent = scaled(100_000)
	s, _ := loaded(newDuckDB, w)
	return s
}

func duckdbDeep() {
	size := scaled(10_000)
	short := deepHistory(narrow, 3_000_000)
	onShort := short.batches(*rounds, size)
	short.finish()

	s := deepHistory(narrow, 30_000_000)
	defer s.finish()
	s.startMerge(s.workload)
	ours, theirs := s.race(size)
	report("DuckDB, "+batchOn(size, s.events), ours, "in-order merge", theirs, 0.5)
	report("the same", ours, "on "+count(short.events), onShort, 1.5)

	// The merge takes only ten of these batches, which can only make it faster.
	further := scaled(200)
	stride := further / 10
	ours, theirs = nil, nil
	for range further / stride {
		ours = append(ours, s.batches(stride-1, size)...)
		file := s.input(s.batch(size))
		ours.add(s.apply(file))
		theirs.add(s.merge(s.workload, file))
	}
	report(fmt.Sprintf("the same, mean of %d further batches, upkeep included", further), ours.mean(),
		"in-order merge", theirs.mean(), 0.5)
	ours, theirs = s.race(size)
	report("the same, after those", ours, "in-order merge", theirs, 0.5)
}

func duckdbDebezium() {
	sh := narrow
	sh.debezium = true
	s := deepHistory(sh, 30_000_000)
	defer s.finish()
	s.startMerge(s.workload)
	size := scaled(10_000)
	ours, theirs := s.race(size)
	report("DuckDB, Debezium, "+batchOn(size, s.events), ours, "in-order merge", theirs, 0.5)
}

func duckdbBatch() {
	events, size := scaled(10_000_000), scaled(100_000)
	s, load := loaded(newDuckDB, newWorkload(narrow, events, events/5))
	defer s.finish()
	report("DuckDB, first load of "+count(events)+", once", samples{load}, "rebuild",
		samples{s.startMerge(s.workload)}, 0)
	s.site = duckDB{dir: s.dir, stock: true}
	ours, theirs := s.race(size)
	report("DuckDB, "+batchOn(size, events), ours, "in-order merge in the stock client", theirs, 1.25)
}

// truncates times new keys in a flow that has seen many truncates, all before its first event.
func truncates() {
	old, size := scaled(1000), scaled(5000)
	var times [2]samples
	for i, n := range []int{old, 1} {
		w := newWorkload(narrow, 0, 0)
		s := newSubject(newDuckDB, w, "truncate_when: op = 'T'\n")
		file := w.path("truncates.parquet")
		scratchSQL(w.dir, fmt.Sprintf("COPY (SELECT %s, -1 - i AS seq, 'T' AS op FROM range(%d) AS numbers(i)) TO '%s'",
			each(w.stored(), "CAST(NULL AS $kind) AS $name", ", "), n, file))
		s.command(file)
		for range *rounds {
			times[i].add(s.apply(w.write(size, "i", inOrder)))
		}
		s.finish()
	}
	report(fmt.Sprintf("DuckDB, %s new keys after %s old truncates", count(size), count(old)), times[0],
		"after one", times[1], 2)
}
