//go:build cgo

package main

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// column is made by a DuckDB expression of k, the key's number, and i, the event's.
type column struct{ name, kind, from string }

// shape is the columns of a feed, besides seq and op. A quarter of its updates change nothing that is tracked.
type shape struct {
	keys, tracked, untracked []column
	debezium                 bool // the events come as messages, whose position and time follow seq
}

var narrow = shape{
	keys: []column{{"id", "bigint", "k"}},
	tracked: []column{
		{"name", "varchar(24)", "'customer ' || (hash(k * 31 + 1) % 100000)"},
		{"city", "varchar(24)", "'town ' || (hash(i * 8 + 1) % 4)"},
	},
	untracked: []column{{"score", "int", "hash(i * 8 + 2) % 100000"}},
}

func (s shape) asMessages() shape {
	s.debezium = true
	return s
}

// wide has 200 columns in all: numbers and short texts, all tracked.
func wide() shape {
	s := narrow
	s.tracked = slices.Clone(s.tracked)
	for n := range 194 {
		c := column{fmt.Sprintf("c%d", n), "int", fmt.Sprintf("hash(k * 256 + %d) %% 1000", n)}
		if n%4 == 0 {
			c.kind, c.from = "varchar(12)", "'v' || ("+c.from+")"
		}
		s.tracked = append(s.tracked, c)
	}
	return s
}

func (s shape) stored() []column { return slices.Concat(s.keys, s.tracked, s.untracked) }

// each formats every column, by name and kind, and joins the results.
func each(columns []column, format, separator string) string {
	spelled := make([]string, len(columns))
	for i, c := range columns {
		spelled[i] = strings.NewReplacer("$name", c.name, "$kind", c.kind, "$from", c.from).Replace(format)
	}
	return strings.Join(spelled, separator)
}

func list(columns []column) string { return each(columns, "$name", ", ") }

func (s shape) spec(more string) string {
	if s.debezium {
		return fmt.Sprintf("target: history\nkeys: [%s]\ncolumns: {%s}\ntrack: [%s]\nsource: {format: debezium}\n%s",
			list(s.keys), each(s.stored(), "$name: $kind", ", "), list(s.tracked), more)
	}
	return fmt.Sprintf("target: history\nkeys: [%s]\nsequence_by: seq\ncolumns: {%s, seq: bigint, op: varchar(1)}\n"+
		"except: op\ntrack: [%s]\ndelete_when: op = 'D'\n%s",
		list(s.keys), each(s.stored(), "$name: $kind", ", "), list(s.tracked), more)
}

// workload is a history, and batches that follow it.
type workload struct {
	shape
	events, keys int
	dir          string
	files        []string // all that has been handed out, as Parquet
	made         int      // events so far

	recent       int // how many events back a late one can be, or 0 for anywhere in the history
	neverDeletes bool
	neverLate    bool
	partial      bool // a third of the events from here on leave their score out
}

func newWorkload(s shape, events, keys int) *workload {
	return &workload{shape: s, events: events, keys: keys, dir: must(os.MkdirTemp(*folder, "workload-"))}
}

func (w *workload) path(name string) string { return filepath.Join(w.dir, name) }

// write saves the next events, given expressions for their key's number and their sequence. One in 50 is a delete.
func (w *workload) write(n int, key, seq string) string {
	path, deletes := w.path(fmt.Sprintf("events-%d.parquet", w.made)), "hash(i * 8 + 4) % 50 = 0"
	if w.neverDeletes {
		deletes = "false"
	}
	columns := w.stored()
	if last := &columns[len(columns)-1]; w.partial {
		last.from = "CASE WHEN i % 3 > 0 THEN " + last.from + " END"
	}
	scratchSQL(fmt.Sprintf(`COPY (
SELECT %s, CAST(%s AS BIGINT) AS seq, CASE WHEN %s THEN 'D' ELSE 'U' END AS op
FROM (SELECT i, CAST(%s AS BIGINT) AS k FROM range(%d, %d) AS numbers(i))) TO '%s'`,
		each(columns, "CAST($from AS $kind) AS $name", ", "), seq, deletes, key, w.made, w.made+n, path))
	w.files, w.made = append(w.files, path), w.made+n
	return path
}

const (
	sequenceGap = 10 // a late event falls between two others
	inOrder     = "i * 10"
)

func anyKey(keys int) string { return fmt.Sprintf("hash(i * 8 + 3) %% %d", keys) }

func (w *workload) history() string { return w.write(w.events, anyKey(w.keys), inOrder) }

// batch is the next events, of which 10% are late.
// Each key is late by its own distance, so that no two of its events tie.
// Where late events fall anywhere, 5% of the events are of new keys.
func (w *workload) batch(size int) string {
	keys, place := w.keys*105/100, fmt.Sprintf("(i + (hash(k) %% %[1]d)::BIGINT) %% %[1]d", w.events)
	if w.recent > 0 {
		keys, place = w.keys, fmt.Sprintf("i - 1 - (hash(k) %% %d)::BIGINT", w.recent)
	}
	if w.neverLate {
		return w.write(size, anyKey(keys), inOrder)
	}
	late := fmt.Sprintf("(%s) * %d + 1 + i // %d %% %d", place, sequenceGap, w.events, sequenceGap-1)
	return w.write(size, anyKey(keys), fmt.Sprintf("CASE WHEN i %% 10 = 0 THEN %s ELSE %s END", late, inOrder))
}

func asCSV(parquet string) string {
	path := strings.TrimSuffix(parquet, ".parquet") + ".csv"
	scratchSQL(fmt.Sprintf("COPY (FROM '%s') TO '%s'", parquet, path))
	return path
}

// firstMillisecond is the time of a message whose seq is 0.
const firstMillisecond = "1700000000000"

// asDebezium writes the messages of the MySQL connector, without the fields that scd2c passes over.
func (w *workload) asDebezium(parquet string) string {
	path := strings.TrimSuffix(parquet, ".parquet") + ".jsonl"
	scratchSQL(fmt.Sprintf(`COPY (
SELECT CASE WHEN op = 'D' THEN {%[1]s} END AS before, CASE WHEN op = 'U' THEN {%[1]s} END AS after,
  {connector: 'mysql', ts_ms: %[2]s + seq, server_id: 1, file: 'binlog.000001', pos: seq + 4, "row": 0} AS source,
  lower(op) AS op
FROM '%[3]s') TO '%[4]s' (FORMAT json)`, each(w.stored(), "$name: $name", ", "), firstMillisecond, parquet, path))
	return path
}

// rebuildAll is the query for the history of all that has been handed out.
func (w *workload) rebuildAll() string {
	events := "read_parquet(['" + strings.Join(w.files, "', '") + "'])"
	if w.partial {
		events = `(
SELECT * REPLACE (
  last_value(if(op = 'U', score, NULL) IGNORE NULLS) OVER (PARTITION BY id, deletes ORDER BY seq) AS score)
FROM (SELECT *, count_if(op = 'D') OVER (PARTITION BY id ORDER BY seq) AS deletes FROM ` + events + "))"
	}
	return w.rebuild(events, standardDiffers)
}

// scratch is the DuckDB that makes workloads and checks histories.
var scratch = sync.OnceValue(func() *sql.DB {
	return must(sql.Open("duckdb", "?memory_limit=12GB&temp_directory="+filepath.Join(*folder, "spill")))
})

func scratchSQL(script string) { must(scratch().Exec(script)) }
