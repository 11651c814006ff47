//go:build cgo

package main

import (
	"database/sql"
	"fmt"
	"log"
	"os"

	"github.com/scd2c/scd2c/internal/engine/spark"
)

// sparkSchema is a schema of Delta tables. Its events are made there, and reach scd2c as a source table.
type sparkSchema struct{ cluster }

func newSpark() sparkSchema {
	_, name := newDatabase("SCD2C_TEST_SPARK")
	address := os.Getenv("SCD2C_TEST_SPARK")
	s := sparkSchema{cluster{address + ";schema=" + name, name, sql.OpenDB(must(spark.Connector(address)))}}
	s.run("CREATE SCHEMA " + name)
	check(s.db.Close())
	s.db = sql.OpenDB(must(spark.Connector(s.address)))
	s.db.SetMaxIdleConns(0) // each statement has a new session, as a command of scd2c has
	return s
}

// feed makes the source table hold events like those of a narrow workload, and adds them to all_events.
func (s sparkSchema) feed(first, n, keys int, seq string) {
	s.run(fmt.Sprintf(`CREATE OR REPLACE TABLE feed USING delta AS
SELECT k AS id, 'customer ' || pmod(xxhash64(k * 31 + 1), 100000) AS name,
  'town ' || pmod(xxhash64(i * 8 + 1), 4) AS city, CAST(pmod(xxhash64(i * 8 + 2), 100000) AS INT) AS score,
  %s AS seq, IF(pmod(xxhash64(i * 8 + 4), 50) = 0, 'D', 'U') AS op
FROM (SELECT id AS i, pmod(xxhash64(id * 8 + 3), %d) AS k FROM range(%d, %d))`, seq, keys, first, first+n))
	s.run("CREATE TABLE IF NOT EXISTS all_events USING delta AS SELECT * FROM feed LIMIT 0")
	s.run("INSERT INTO all_events SELECT * FROM feed")
}

func (s sparkSchema) rebuild(table string) float64 {
	const format = " USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') AS "
	return s.run("CREATE OR REPLACE TABLE " + table + format + narrow.rebuild("all_events", standardDiffers))
}

// merge is the in-order merge, as one statement.
func (s sparkSchema) merge() float64 {
	current := `SELECT $old_columns, valid_from, 'current' FROM merged AS old
  LEFT SEMI JOIN feed AS new ON $same_key WHERE valid_to IS NULL`
	return s.run(narrow.fill(`MERGE INTO merged AS old
USING (SELECT * FROM (`+changesFrom(current)+`) WHERE op = 'U' OR op = 'current' AND until IS NOT NULL) AS new
ON new.op = 'current' AND $same_key AND old.valid_from = new.seq AND old.valid_to IS NULL
WHEN MATCHED THEN UPDATE SET valid_to = new.until
WHEN NOT MATCHED THEN INSERT ($columns, seq, valid_from, valid_to) VALUES ($columns, seq, seq, until)`,
		standardDiffers, "$batch", "feed"))
}

func (s sparkSchema) digest(table, times string) string {
	return s.value(fmt.Sprintf("SELECT count(*) || ' rows, ' || bit_xor(xxhash64(%s, seq, %s)) FROM %s",
		list(narrow.stored()), times, table))
}

func sparkCluster(*contest) []row {
	if os.Getenv("SCD2C_TEST_SPARK") == "" {
		log.Println("Spark is not measured without scripts/with-spark")
		return nil
	}
	events, size := scaled(10_000_000), scaled(100_000)
	keys, s := events/5, newSpark()
	f := newFlow(*program, s.address, narrow.spec("source: {table: feed}\n"))

	s.feed(0, events, keys, inOrder)
	load := row{Work: "Spark, first load of " + count(events), Ours: samples{f.apply()}, Against: "rebuild"}
	load.Theirs = samples{s.rebuild("merged")}
	merges := row{Work: "Spark, " + batchOn(size, events), Against: "in-order merge", Target: 3}
	rebuilds := row{Work: "the same", Against: "rebuild", Target: 1}
	for round := range roundsOr(5) {
		s.feed(events+round*size, size, keys*105/100, partlyLate(events))
		merges.Ours = append(merges.Ours, f.apply())
		merges.Theirs = append(merges.Theirs, s.merge())
		rebuilds.Ours, rebuilds.Theirs = merges.Ours, append(rebuilds.Theirs, s.rebuild("rebuilt"))
		log.Println(merges.Ours[round], merges.Theirs[round], rebuilds.Theirs[round])
	}
	mustAgree("the history", s.digest("history", "__START_AT, __END_AT"), s.digest("rebuilt", "valid_from, valid_to"))
	s.drop()
	return []row{load, merges, rebuilds}
}
