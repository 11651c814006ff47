package spark

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// The commands that no other test runs, on one flow that follows a table.
func TestAFlowsLife(t *testing.T) {
	extra(t)
	w := newTwins(t, "{target: dim, keys: id, sequence_by: seq, except: [seq, n], keep_undo: 0, "+
		"source: {table: src, cursor: n}, columns: {n: int, id: int, seq: int, v: text}}")
	const insert = "INSERT INTO src VALUES "
	w.each(func(f *rig.Flow) {
		f.Exec(t, "CREATE TABLE src (n INT, id INT, seq INT, v TEXT)", insert+"(1, 1, 10, 'a'), (2, 1, 11, 'a')")
		f.Do("run")
		f.Exec(t, insert+"(3, 2, 10, 'b'), (4, 1, 30, 'c'), (4, 2, 30, 'b'), (5, 3, 20, 'd')")
	})
	w.duck.Do("run")
	f := w.spark
	f.Exec(t, "UPDATE dim__scd2c_ledger SET batch = 19") // so that the upkeep is due

	var limitsRows atomic.Bool
	server, address := gateway(t, f.Database, func(_ *http.Request, call string) bool {
		if regexp.MustCompile("ORDER BY s.`n`\\s+LIMIT").MatchString(call) {
			limitsRows.Store(true)
		}
		return true
	})
	server.Start()
	run := f.Spawn("run", "--follow", "--batch-rows", "2", "--db", address)
	run.Until("it has all rows", func() bool { return strings.Contains(run.Stdout.String(), "1 event read") })
	r := run.Stop(os.Interrupt)
	rig.Contains(t, r.Stdout, "3 events read") // with the row that ties
	if limitsRows.Load() || strings.Contains(r.Stderr, "warning") {
		t.Errorf("whole rows were limited: %t; and it ended with %+v", limitsRows.Load(), r)
	}
	rig.Contains(t, strings.Join(f.Query(t, "DESCRIBE HISTORY dim__scd2c_ledger"), " "), "OPTIMIZE")

	for _, args := range [][]string{
		{"diff", "--from", "10", "--to", "30"}, {"show", "--as-of", "20"}, {"compact", "--before", "20", "--yes"},
		{"show"},
	} {
		rig.EqualLines(t, args[0], rig.Lines(f.Do(args[0], args[1:]...)), rig.Lines(w.duck.Do(args[0], args[1:]...)))
	}
	rig.Contains(t, f.Do("explain", "--key", "3"), "20")
	rig.Contains(t, f.Do("log"), "21")
	f.Do("status", "--check")
	f.Do("verify", "--source")
	rig.Contains(t, rig.Spawn(t, nil, "scd2c", "init", "--table", "src", "--db", f.Address).Result().Stdout, "seq: int")
	rig.Contains(t, rig.Spawn(t, nil, "scd2c", "export", "dbt", f.SpecPath, "--db", f.Address).Result().Stdout, "dim")
	f.Do("reset", "--yes")
	rig.Lists(t, f.Tables(t), "src")
}
