//go:build cgo

package main

import (
	"fmt"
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
func copies(*contest) []row {
	const days = 365
	rows, db := scaled(100_000), newDuckDB()
	defer db.drop()
	f := newFlow(*program, db.address(), specOfCopies)
	runInDuckDB(f.address, fmt.Sprintf(dailyCopies, days, rows))
	r := row{
		Work:    fmt.Sprintf("DuckDB, %d daily copies of %s rows in one table", days, count(rows)),
		Against: "a window query", Target: 2,
	}
	for round := range roundsOr(3) {
		if round > 0 {
			execute(f.command("reset", "--yes"))
			runInDuckDB(f.address, "DROP TABLE by_hand")
		}
		r.Ours, r.Theirs = append(r.Ours, f.apply()), append(r.Theirs, runInDuckDB(f.address, historyOfCopies))
	}
	const columns = "id, name, city, score, __START_AT::DATE, __END_AT::DATE"
	mustAgree("the history", f.digest(columns), digestInFile(f.address, columns, "by_hand"))
	return []row{r}
}
