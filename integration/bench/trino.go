//go:build cgo

package main

import (
	"database/sql"
	"fmt"
	"log"
	"os"
	"path"
	"time"
)

// trino is a schema on a cluster. Its events are made there, and reach scd2c as a source table.
type trino struct{ cluster }

func newTrino() trino {
	u, schema := newDatabase("SCD2C_TEST_TRINO")
	catalog := path.Dir(u.Path)[1:]
	u.Path = path.Join("/", catalog, schema)
	db := must(sql.Open("trino", fmt.Sprintf("http://%s@%s?catalog=%s&schema=%s", u.User, u.Host, catalog, schema)))
	t := trino{cluster{u.String(), schema, db}}
	t.run("CREATE SCHEMA " + schema)
	return t
}

// feed makes the source table hold events like those of a narrow workload, and adds them to all_events.
func (t trino) feed(first, n, keys int, seq string) {
	const block = 10_000 // the longest sequence that Trino makes
	hash := func(of string) string {
		return "bitwise_right_shift(from_big_endian_64(xxhash64(to_big_endian_64(" + of + "))), 1)"
	}
	t.run(fmt.Sprintf(`CREATE OR REPLACE TABLE feed AS
SELECT k AS id, 'customer ' || CAST(%s %% 100000 AS VARCHAR) AS name, 'town ' || CAST(%s %% 4 AS VARCHAR) AS city,
  CAST(%s %% 100000 AS INTEGER) AS score, %s AS seq, IF(%s %% 50 = 0, 'D', 'U') AS op
FROM (SELECT i, %s %% %d AS k FROM (
  SELECT %d + high * %d + low AS i
  FROM UNNEST(sequence(0, %d)) AS highs(high), UNNEST(sequence(0, %d)) AS lows(low)) WHERE i < %d)`,
		hash("k * 31 + 1"), hash("i * 8 + 1"), hash("i * 8 + 2"), seq, hash("i * 8 + 4"), hash("i * 8 + 3"),
		keys, first, block, n/block, block-1, first+n))
	t.run("CREATE TABLE IF NOT EXISTS all_events AS SELECT * FROM feed WITH NO DATA")
	t.run("INSERT INTO all_events SELECT * FROM feed")
}

// shares says what part of the rows each node has processed for scd2c, in the queries since a time.
func (t trino) shares(since time.Time) string {
	return t.value(`SELECT array_join(array_agg(format('%.0f%%', share) ORDER BY node_id), ' and ') FROM (
SELECT node_id, 100e0 * sum(processed_input_rows) / sum(sum(processed_input_rows)) OVER () AS share
FROM system.runtime.tasks JOIN system.runtime.queries AS q USING (query_id)
WHERE q.source = 'scd2c' AND to_unixtime(q.created) >= ` + fmt.Sprint(since.Unix()) + `
  GROUP BY node_id) WHERE share >= 0.5`)
}

func trinoCluster(*contest) []row {
	if os.Getenv("SCD2C_TEST_TRINO") == "" {
		log.Println("Trino is not measured without scripts/with-trino")
		return nil
	}
	events, size := scaled(10_000_000), scaled(100_000)
	keys, t := events/5, newTrino()
	f := newFlow(*program, t.address, narrow.spec("source: {table: feed}\n"))
	rebuild := func() float64 {
		return t.run("CREATE OR REPLACE TABLE rebuilt AS " + narrow.rebuild("all_events", standardDiffers))
	}

	t.feed(0, events, keys, inOrder)
	began := time.Now()
	load := row{Ours: samples{f.apply()}, Against: "rebuild"}
	load.Work = fmt.Sprintf("Trino, first load of %s; the workers took %s of the rows", count(events), t.shares(began))
	load.Theirs = samples{rebuild()}
	batch := row{Against: "rebuild"}
	for round := range roundsOr(3) {
		t.feed(events+round*size, size, keys*105/100, partlyLate(events))
		began = time.Now()
		batch.Ours = append(batch.Ours, f.apply())
		batch.Work = fmt.Sprintf("Trino, %s; the workers took %s", batchOn(size, events), t.shares(began))
		batch.Theirs = append(batch.Theirs, rebuild())
	}

	digest := func(table, times string) string {
		return t.value(fmt.Sprintf("SELECT format('%%d rows, %%s', count(*), to_hex(checksum(ROW(%s, "+
			"seq, %s)))) FROM %s", list(narrow.stored()), times, table))
	}
	mustAgree("the history", digest("history", "__start_at, __end_at"), digest("rebuilt", "valid_from, valid_to"))
	t.drop()
	return []row{load, batch}
}
