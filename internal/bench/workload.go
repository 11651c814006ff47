//go:build cgo

package main

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// column is made by a DuckDB expression of k, the key's number, and i, the event's.
type column struct{ name, kind, from string }

// shape is the columns of a feed, besides seq and op. A quarter of its updates change nothing that is tracked.
type shape struct {
	name                     string
	keys, tracked, untracked []column
}

var narrow = shape{
	name: "narrow",
	keys: []column{{"id", "bigint", "k"}},
	tracked: []column{
		{"name", "varchar(24)", "'customer ' || (hash(k * 31 + 1) % 100000)"},
		{"city", "varchar(24)", "'town ' || (hash(i * 8 + 1) % 4)"},
	},
	untracked: []column{{"score", "int", "hash(i * 8 + 2) % 100000"}},
}

func (s shape) keyedBy(name string, keys ...column) shape {
	s.name, s.keys = name, keys
	return s
}

// wide has 200 columns in all: numbers and short texts, all tracked.
func wide() shape {
	s := narrow
	s.name, s.tracked = "200 columns", slices.Clone(s.tracked)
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
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = strings.NewReplacer("$name", c.name, "$kind", c.kind, "$from", c.from).Replace(format)
	}
	return strings.Join(parts, separator)
}

func list(columns []column) string { return each(columns, "$name", ", ") }

func (s shape) spec(more string) string {
	return fmt.Sprintf("target: history\nkeys: [%s]\nsequence_by: seq\ncolumns: {%s, seq: bigint, op: varchar(1)}\nexcept: op\ntrack: [%s]\ndelete_when: op = 'D'\n%s",
		list(s.keys), each(s.stored(), "$name: $kind", ", "), list(s.tracked), more)
}

// workload is a history, and batches that follow it.
type workload struct {
	shape
	events, keys int
	dir          string
	files        []string // all that has been handed out, as Parquet
	made         int      // events so far

	neverDeletes bool
	oneEventEach bool // the history has exactly one event for each key
}

func newWorkload(s shape, events, eventsPerKey int) *workload {
	return &workload{shape: s, events: events, keys: events / eventsPerKey, dir: must(os.MkdirTemp(*folder, "workload-"))}
}

func (w *workload) remove() { check(os.RemoveAll(w.dir)) }

// write saves the events from one number to another; one in 50 is a delete.
func (w *workload) write(from, to, keys int, seq string) string {
	path := filepath.Join(w.dir, fmt.Sprintf("events-%d.parquet", from))
	key, deletes := fmt.Sprintf("hash(i * 8 + 3) %% %d", keys), "hash(i * 8 + 4) % 50 = 0"
	if w.oneEventEach && from == 0 {
		key, deletes = "i", "false"
	} else if w.neverDeletes {
		deletes = "false"
	}
	scratchSQL(w.dir, fmt.Sprintf(`COPY (
SELECT %s, CAST(%s AS BIGINT) AS seq, CASE WHEN %s THEN 'D' ELSE 'U' END AS op
FROM (SELECT i, %s AS k FROM range(%d, %d) AS numbers(i))) TO '%s'`,
		each(w.stored(), "CAST($from AS $kind) AS $name", ", "), seq, deletes, key, from, to, path))
	w.files, w.made = append(w.files, path), to
	return path
}

const sequenceGap = 10 // a late event falls halfway between two others

func (w *workload) history() string {
	return w.write(0, w.events, w.keys, fmt.Sprintf("i * %d", sequenceGap))
}

// batch is the next events: 10% fall anywhere in the history, and 5% are of new keys.
func (w *workload) batch(size int) string {
	late := fmt.Sprintf("(hash(i * 8 + 5) %% %d) * %d + %d", w.events, sequenceGap, sequenceGap/2)
	return w.write(w.made, w.made+size, w.keys*105/100, fmt.Sprintf("CASE WHEN i %% 10 = 0 THEN %s ELSE i * %d END", late, sequenceGap))
}

func asCSV(parquet string) string {
	path := strings.TrimSuffix(parquet, ".parquet") + ".csv"
	scratchSQL(filepath.Dir(path), fmt.Sprintf("COPY (FROM '%s') TO '%s'", parquet, path))
	return path
}

func (w *workload) allEvents() string {
	return "read_parquet(['" + strings.Join(w.files, "', '") + "'])"
}

// scratchSQL runs statements in a DuckDB of their own, and returns the one value of the last.
func scratchSQL(dir string, statements ...string) (result string) {
	db := must(sql.Open("duckdb", "?temp_directory="+filepath.Join(dir, "spill")+"&memory_limit=12GB"))
	defer func() { check(db.Close()) }()
	for _, statement := range statements[:len(statements)-1] {
		must(db.Exec(statement))
	}
	check(db.QueryRow(statements[len(statements)-1]).Scan(&result))
	return result
}
