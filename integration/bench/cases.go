//go:build cgo

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/mysql"
)

// groups is every case, in the order of the table. Short cases have more rounds, since they vary more.
func groups() []group {
	// In a shallow history a key has 5 events. In a deep one it has 100, and late events are only a little late.
	shallow := func(title string, open func() database, events, batch int) *history {
		return &history{title: title, open: open, shape: narrow, events: events, keys: events / 5, batch: batch}
	}
	deep := func(title string, s shape) *history {
		return &history{
			title: title, open: newDuckDB, shape: s, events: 30_000_000, keys: 300_000, batch: 10_000, recent: 100_000,
		}
	}
	merges := []group{
		{shallow("PostgreSQL", newPostgres, 1_000_000, 20_000), []benchCase{
			{"postgres/load", firstLoad(3, 1.6)},
			{"postgres/follow", follower(15, 1)},
			{"postgres/batch", batches(11, 1.75)},
			{"postgres/undo", undo},
			{"postgres/with-quarantine", with("quarantine", "on_bad_row: quarantine\n")},
			{"postgres/with-aggregate", withAggregate},
			{"postgres/with-sink", with("a `dir` sink", "sinks: {audit: {dir: out}}\n")},
			{"postgres/with-inherited", withInherited}, // last, since later specs would have to inherit too
		}},
		{shallow("MySQL", newMySQL, 1_000_000, 20_000), []benchCase{
			{"mysql/load", firstLoad(1, 1.5)},
			{"mysql/batch", batches(11, 1.5)},
		}},
		{nil, []benchCase{{"mysql/hot-key", hotKey}}},
		{shallow("DuckDB", newDuckDB, 1_000_000, 0), []benchCase{{"duckdb/follow", followerOnAFile(11, 2)}}},
		{shallow("DuckDB", newStockDuckDB, 10_000_000, 100_000), []benchCase{
			{"duckdb/load", firstLoad(3, 1.75)},
			{"duckdb/batch", batches(9, 1.6)},
		}},
		{deep("DuckDB", narrow), []benchCase{
			{"duckdb/deep", batches(11, 0.5)},
			{"duckdb/deep-upkeep", upkeep},
		}},
		{deep("DuckDB, Debezium", narrow.asMessages()), []benchCase{{"duckdb/debezium", batches(9, 0.85)}}},
		{nil, []benchCase{{"duckdb/copies", copies}}},
		{nil, []benchCase{{"join/postgres-dimension", postgresStar.dimension}}},
		{nil, []benchCase{{"join/postgres-facts", postgresStar.facts}}},
		{nil, []benchCase{{"join/mysql-dimension", mysqlStar.dimension}}},
		{nil, []benchCase{{"join/mysql-facts", mysqlStar.facts}}},
		{nil, []benchCase{{"join/duckdb-dimension", duckDBStar.dimension}}},
		{nil, []benchCase{{"join/duckdb-facts", duckDBStar.facts}}},
		{nil, []benchCase{{"capture/postgres", catchUp(newLivePostgres)}}},
		{nil, []benchCase{{"capture/mysql", catchUp(newLiveMySQL)}}},
		{nil, []benchCase{{"capture/delay", delay}}},
		{nil, []benchCase{{"capture/steady", steady}}},
		{nil, []benchCase{{"trino", trinoCluster}}},
		{nil, []benchCase{{"spark", sparkCluster}}},
		{nil, []benchCase{{"compile", compileWide}}},
	}
	return slices.Concat(merges,
		peerGroups("postgres", "PostgreSQL", newPostgres), peerGroups("duckdb", "DuckDB", newDuckDB))
}

func firstLoad(rounds int, target float64) func(*contest) []row {
	return func(c *contest) []row {
		for len(c.loads.Ours) < roundsOr(rounds) {
			c.load()
		}
		r := c.loads
		r.Work, r.Against, r.Target = c.title+", first load of "+count(c.events), "rebuild", target
		return []row{r}
	}
}

func batches(rounds int, target float64) func(*contest) []row {
	return func(c *contest) []row { return []row{c.race(rounds, target)} }
}

func follower(rounds int, target float64) func(*contest) []row {
	return func(c *contest) []row {
		busy, _ := c.follow(rounds, target)
		return []row{busy}
	}
}

// followerOnAFile also takes batches without a late event, which skip steps there, and those after a pause.
func followerOnAFile(rounds int, target float64) func(*contest) []row {
	return func(c *contest) []row {
		c.neverLate = true
		ordered, _ := c.follow(rounds, target)
		c.neverLate = false
		busy, afterPause := c.follow(rounds, target)
		ordered.Work, busy.Work = ordered.Work+", all in order", "the same, 10% late"
		return []row{ordered, busy, afterPause}
	}
}

// with adds to the spec, in place of what an earlier case added. The merge stays as it is.
func with(feature, more string) func(*contest) []row {
	return func(c *contest) []row {
		for i, f := range c.flows {
			f.writeSpec(c.spec(more))
			execute(f.command("migrate", "--yes"))
			c.databases[i].settle()
		}
		c.rival().settle()
		small, _ := c.follow(7, 0) // first, since its untimed round gives a new sink the rows so far
		large := c.race(5, 0)
		small.Work, large.Work = small.Work+", with "+feature, large.Work+", with "+feature
		return []row{small, large}
	}
}

func withAggregate(c *contest) []row {
	const byCity = "aggregates: {by_city: {group_by: city, measures: {n: count(*), total: sum(score)}}}\n"
	rows := with("an aggregate", byCity)(c)
	const columns = "city, n::BIGINT, total::BIGINT"
	want := digest(columns, "(SELECT city, count(*) AS n, sum(score) AS total FROM ("+c.rebuildAll()+
		") WHERE valid_to IS NULL GROUP BY city)")
	mustAgree("the aggregate", digest(columns, c.flows[0].shown("by_city")), want)
	return rows
}

func withInherited(c *contest) []row {
	c.partial = true
	return with("inherited values", "ignore_null_updates: true\n")(c)
}

// upkeep is the mean of a longer run, which takes in work that only some batches do.
// The merge takes one batch in ten, which can only make it faster.
func upkeep(c *contest) []row {
	const stride = 10
	var r row
	for range roundsOr(6) {
		var files []string
		for range stride {
			files = append(files, c.input(c.batch(c.size)))
		}
		c.round(&r, func(i int) float64 {
			var times samples
			for _, file := range files {
				times = append(times, c.flows[i].apply(file))
			}
			return times.sum() / stride
		}, func() float64 { return c.rival().merge(c.workload, files[0]) })
	}
	mean := func(s samples) samples { return samples{s.sum() / float64(len(s))} }
	return []row{{
		Work: fmt.Sprintf("the same, mean of %d further batches", stride*len(r.Ours)),
		Ours: mean(r.Ours), Against: "in-order merge", Theirs: mean(r.Theirs), Target: 0.5,
	}}
}

// undo applies some batches, and then takes them back, the oldest first. Other builds never get them.
func undo(c *contest) []row {
	r := row{Work: c.title + ", undoing " + batchOn(c.size, c.events), Against: "applying them"}
	f, kept := c.flows[0], len(c.files)
	var names []string
	for range roundsOr(3) {
		file := c.input(c.batch(c.size))
		r.Theirs, names = append(r.Theirs, f.apply(file)), append(names, filepath.Base(file))
	}
	c.files = c.files[:kept]
	numbers := map[string]int{}
	for line := range bytes.Lines(must(f.command("log", "--json").Output())) {
		var entry struct {
			Batch  int
			Source string
		}
		check(json.Unmarshal(line, &entry))
		numbers[filepath.Base(entry.Source)] = entry.Batch
	}
	for _, name := range names {
		r.Ours = append(r.Ours, execute(f.command("undo", "--yes", "--batch", strconv.Itoa(numbers[name]))))
	}
	return []row{r}
}

// hotKey times a late and a new event for one key, with a long history and with a tenth of it.
// In the first half of its history each event is a version; the second half is one run.
func hotKey(*contest) (rows []row) {
	var keys []*contest
	for _, events := range []int{scaled(1_000_000), scaled(100_000)} {
		c := &contest{workload: newWorkload(narrow, events, 1), databases: []database{newMySQL()}}
		defer c.remove()
		c.neverDeletes, c.tracked = true, slices.Clone(c.tracked)
		c.tracked[1].from = fmt.Sprintf("'town ' || CASE WHEN i < %d THEN i %% 2 ELSE 2 END", events/2)
		c.flows = []flow{newFlow(*program, c.databases[0].address(), c.spec(""))}
		c.flows[0].apply(asCSV(c.history()))
		c.tracked[1].from = "'elsewhere ' || i"
		keys = append(keys, c)
	}
	for half, place := range []string{"among its versions", "in its long run"} {
		var times [2]samples
		for round := range roundsOr(9) {
			for i, c := range keys {
				late := (half*c.events/2+10*round+10)*sequenceGap + sequenceGap/2
				file := c.write(2, "0", fmt.Sprintf("CASE WHEN i = %d THEN %d ELSE %s END", c.made, late, inOrder))
				times[i] = append(times[i], c.flows[0].apply(asCSV(file)))
			}
		}
		rows = append(rows, row{
			Work: "MySQL, a key with " + count(keys[0].events) + " events: a new one, and a late one " + place,
			Ours: times[0], Against: "with " + count(keys[1].events), Theirs: times[1], Target: 2,
		})
	}
	for _, c := range keys {
		c.checkHistories()
	}
	return rows
}

func compileWide(*contest) []row {
	r := row{Work: "compile 200 columns to SQL, in process", Against: "the limit", Target: 1}
	text := []byte(wide().spec(""))
	for range roundsOr(50) {
		r.Ours = append(r.Ours, timed(func() { must(compiler.Compile("wide.yaml", text)).SQL(mysql.Dialect()) }))
		r.Theirs = append(r.Theirs, 0.010)
	}
	return []row{r}
}
