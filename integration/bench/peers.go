//go:build cgo

package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// customer is the table whose history the peers keep. Here k is a row's key, and i the day on which it was written.
var customer = []column{
	{"id", "bigint", "k"},
	{"name", "text", "'customer ' || hash(k, 1) % 100000"},
	{"email", "text", "'c' || k || '@example.com'"},
	{"city", "text", "'town ' || hash(k, i, 2) % 1000"},
	{"segment", "int", "hash(k, 3) % 12"},
	{"visits", "bigint", "hash(k, 4) % 5000 + i"},
	{"balance", "numeric(12,2)", "hash(k, i, 5) % 10000000 / 100"},
	{"active", "boolean", "hash(k, i, 6) % 10 > 0"},
	{"joined", "date", "DATE '2015-01-01' + (hash(k, 7) % 3650)::INT"},
	{"updated_at", "timestamp", "TIMESTAMP '" + dateOf(0) + "' + to_days(i::INT) + to_seconds(k % 86400)"},
}

func dateOf(day int) string {
	return time.Date(2025, 1, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}

func typed(columns []column) string { return each(columns, "CAST($name AS $kind) AS $name", ", ") }

// Each day 20 rows in 1,000 change. One of the 20 is a new key, for which a snapshot loses an old one.
const customerVersions = `(
WITH changes AS (SELECT k, k * 7919 %% 1000 AS place, place // 20 + 1 AS day, place %% 20 = 0 AS replaced
  FROM range(%[1]d) AS keys(k))
SELECT %[2]s, i AS since, until FROM (
  SELECT k, 0 AS i, if(replaced AND NOT %[3]t, NULL, day) AS until FROM changes
  UNION ALL SELECT if(replaced, k + %[1]d, k), day, NULL FROM changes))`

// versions is every version that a customer has in 50 days, with the days on which it starts and ends.
func (j job) versions(keys int) string {
	return fmt.Sprintf(customerVersions, keys, each(customer, "CAST($from AS $kind) AS $name", ", "), j.snapshots)
}

// fill makes the table customers hold a day's rows.
func (j job) fill(db database, keys, day int) {
	rows := fmt.Sprintf("since = %d", day)
	if j.snapshots {
		rows = fmt.Sprintf("since <= %[1]d AND coalesce(until > %[1]d, true)", day)
	}
	parquet := filepath.Join(*folder, "customers.parquet")
	scratchSQL(fmt.Sprintf("COPY (SELECT %s FROM %s WHERE %s) TO '%s'",
		list(customer), j.versions(keys), rows, parquet))
	if server, is := db.(postgres); is {
		server.script(fmt.Sprintf(`CREATE TABLE IF NOT EXISTS customers (%s, PRIMARY KEY (id));
BEGIN; TRUNCATE customers;
\copy customers FROM '%s' (FORMAT csv, HEADER, FREEZE)
COMMIT;`, each(customer, "$name $kind", ", "), asCSV(parquet)))
	} else {
		runInDuckDB(j.address, "CREATE OR REPLACE TABLE customers AS FROM '"+parquet+"'")
	}
	db.settle()
}

// checkHistory compares every version's values, and whether it is current. The tools date versions in different ways.
func (j job) checkHistory(db database, t tool, keys, day int) {
	values := each(customer, "CAST($name AS $kind), ", "")
	want := digest(values+fmt.Sprintf("coalesce(until > %d, true)", day),
		fmt.Sprintf("%s WHERE since <= %d", j.versions(keys), day))
	server, is := db.(postgres)
	if !is {
		mustAgree("the history of "+t.name, digestInFile(j.address, values+t.endTime+" IS NULL", t.table), want)
		return
	}
	file := filepath.Join(*folder, "history.csv")
	server.script(fmt.Sprintf(`\copy (SELECT %s, %s IS NULL AS is_current FROM %s) TO '%s' (FORMAT csv, HEADER)`,
		typed(customer), t.endTime, t.table, file))
	mustAgree("the history of "+t.name, digest(values+"is_current::BOOLEAN", "'"+file+"'"), want)
}

// timing is what one peer took.
type timing struct {
	Name  string
	Times samples
}

// race gives every tool a first load, and then a day for each round.
// A peer that takes over one and a half times as long as the fastest peer gets only one round.
func (j job) race(db database, keys, rounds int) row {
	j.address = db.address()
	if server, is := db.(postgres); is {
		// dlt's merge has a NOT IN, which PostgreSQL hashes only if it fits.
		server.script("ALTER DATABASE " + server.name + " SET work_mem = '256MB'")
	}
	tools := j.tools()
	dirs, times := make([]string, len(tools)), make([]timing, len(tools))
	j.fill(db, keys, 0)
	for i, t := range tools {
		dirs[i], times[i].Name = t.setUp(), t.name
		log.Printf("%s, first load: %s", t.name, samples{t.run(dirs[i], 0)})
	}
	limit := 0.0
	for day := 1; day <= roundsOr(rounds); day++ {
		j.fill(db, keys, day)
		for i, t := range tools {
			if day == 1 || i == 0 || times[i].Times[0] <= limit {
				times[i].Times = append(times[i].Times, t.run(dirs[i], day))
			}
		}
		if day == 1 {
			limit = 1.5 * fastest(times[1:]).Times[0]
		}
	}
	for i, t := range tools {
		j.checkHistory(db, t, keys, len(times[i].Times))
		check(os.RemoveAll(dirs[i]))
	}
	best := fastest(times[1:])
	return row{Ours: times[0].Times, Against: best.Name, Theirs: best.Times, Peers: times[1:]}
}

func byMedian(a, b timing) int      { return cmp.Compare(a.Times.median(), b.Times.median()) }
func fastest(peers []timing) timing { return slices.MinFunc(peers, byMedian) }

// peerGroups has a group for each case, so that each is saved when it is done.
func peerGroups(name, title string, open func() database) []group {
	keys := scaled(1_000_000)
	peers := func(suffix, work string, j job, keys, rounds int, target float64) group {
		return group{cases: []benchCase{{"peers/" + name + "-" + suffix, func(*contest) []row {
			db := open()
			defer db.drop()
			r := j.race(db, keys, rounds)
			r.Work, r.Target = title+", "+work, target
			return []row{r}
		}}}}
	}
	return []group{
		peers("snapshot", "a snapshot of "+count(keys)+" rows, 2% changed", job{snapshots: true}, keys, 3, 0.5),
		peers("changes", count(keys/50)+" changed rows of "+count(keys), job{}, keys, 5, 0.5),
		peers("start-up", "start-up: 20 changed rows of 1,000", job{}, 1000, 3, 0),
	}
}
