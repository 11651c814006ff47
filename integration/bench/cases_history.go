//go:build cgo

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Each day one row in a hundred changes, and one in 500 is missing.
const dailyCopies = `CREATE TABLE copies AS
SELECT DATE '2025-01-01' + d::INT AS day, k AS id, 'customer ' || (hash(k) %% 100000) AS name,
  'town ' || (hash(k, (d + k) // 100) %% 1000) AS city, (hash(k, 2) %% 100000)::INT AS score
FROM range(%d) AS days(d), range(%d) AS keys(k) WHERE hash(k, d) %% 500 > 0`

// The history of the copies in one window query. It counts on a copy for every day.
const historyOfCopies = `CREATE TABLE by_hand AS
WITH marked AS (
  SELECT *,
    (name, city, score, day - 1)
      IS DISTINCT FROM (lag(name) OVER w, lag(city) OVER w, lag(score) OVER w, lag(day) OVER w) AS starts,
    lead(day) OVER w IS DISTINCT FROM day + 1 AS lapses
  FROM copies WINDOW w AS (PARTITION BY id ORDER BY day)),
edges AS (
  SELECT *, CASE WHEN lapses THEN day + 1
      WHEN lead(starts) OVER w THEN lead(day) OVER w ELSE lead(day) OVER w + 1 END AS ends
  FROM marked WHERE starts OR lapses WINDOW w AS (PARTITION BY id ORDER BY day))
SELECT id, name, city, score, day AS __START_AT, nullif(ends, (SELECT max(day) + 1 FROM copies)) AS __END_AT
FROM edges WHERE starts`

const specOfCopies = `target: history
keys: [id]
source: {table: copies, snapshots: true, version_from: day}
`

// copies loads a year of daily copies from one table.
func copies() {
	const days = 365
	rows := scaled(100_000)
	s := &subject{workload: newWorkload(narrow, 0, 0)}
	s.site = newDuckDB(s.dir)
	check(os.WriteFile(s.path("flow.yaml"), []byte(specOfCopies), 0o666))
	runInDuckDB(s.address(), fmt.Sprintf(dailyCopies, days, rows))
	var ours, theirs samples
	for round := range min(*rounds, 3) {
		if round > 0 {
			check(s.program("reset", "--yes").Run())
			runInDuckDB(s.address(), "DROP TABLE by_hand")
		}
		ours.add(s.apply())
		theirs.add(timed(func() { runInDuckDB(s.address(), historyOfCopies) }))
	}
	report(fmt.Sprintf("DuckDB, %d daily copies of %s rows in one table", days, count(rows)), ours,
		"a window query", theirs, 2)

	digest := func(table string) string {
		return scratchSQL(s.dir, "ATTACH '"+s.address()+"' AS flow (READ_ONLY)",
			"SELECT count(*) || ' rows, ' ||"+
				" sum(hash(id, name, city, score, __START_AT::DATE, __END_AT::DATE)) FROM flow."+table)
	}
	if got, want := digest("history"), digest("by_hand"); got != want {
		log.Panicf("the history is wrong: it has %s, and the window query %s", got, want)
	}
	check(os.RemoveAll(s.dir))
}

// undoCost gives two flows the same batches, one with undo records and one without, and then undoes a batch.
func undoCost(engine string, open func(string) site, events, size int) func() {
	return func() {
		events, size := scaled(events), scaled(size)
		var flows [2]*subject
		for i, more := range []string{"", "keep_undo: 0\n"} {
			flows[i] = newSubject(open, newWorkload(narrow, events, events/5), more)
			flows[i].command(flows[i].input(flows[i].history()))
			defer flows[i].finish()
			if server, is := flows[i].site.(postgres); is {
				server.run("", "VACUUM ANALYZE")
			}
		}
		var times [2]samples
		for range 3 * *rounds {
			for i, s := range flows {
				times[i] = append(times[i], s.batches(1, size)...)
			}
		}
		report(fmt.Sprintf("%s, %s, with undo records", engine, batchOn(size, events)), times[0],
			"`keep_undo: 0`", times[1], 1.1)

		var undos samples
		s := flows[0]
		for range min(*rounds, 3) {
			undos.add(s.undo(1))
		}
		report("the same, undoing the oldest of those", undos, "applying it", times[0], 0)
	}
}

// undo times taking back the batch of one of the workload's files, which the rebuild then leaves out.
func (s *subject) undo(file int) time.Duration {
	name := strings.TrimSuffix(filepath.Base(s.files[file]), ".parquet") + "."
	s.files = slices.Delete(s.files, file, file+1)
	for line := range bytes.Lines(must(s.program("log", "--json").Output())) {
		var entry struct {
			Batch  int
			Source string
		}
		if check(json.Unmarshal(line, &entry)); strings.HasPrefix(filepath.Base(entry.Source), name) {
			return timed(func() { check(s.program("undo", "--yes", "--batch", strconv.Itoa(entry.Batch)).Run()) })
		}
	}
	panic("the log lacks " + name)
}
