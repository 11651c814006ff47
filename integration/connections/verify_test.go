package connections

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestVerifyFindsWhatACursorCannotSee(t *testing.T) {
	rig.Slow(t)
	eachCursorLog(t, "bigint", func(l cursorLog) {
		l.add(1, 4, 1)
		l.Do("run")
		l.Do("verify", "--source")
		l.exec("DELETE FROM log WHERE id = 2", "UPDATE log SET seq = 2 WHERE id = 3",
			"INSERT INTO log VALUES (5, 1, 5, 7)")
		l.Do("verify")
		rig.Finds(l.t, l.Try("verify", "--source"), "a key of log has no current row:\n  id = 5\n",
			"the current row differs from that in log:\n  id = 3\n", "a current row's key is not in log:\n  id = 2\n")
		l.Do("run")
		rig.Exits(l.t, l.Try("verify", "--source"), 3, "1 of ")
	})
}

func TestVerifyHoldsATableOnlyToWhatTheFlowTakesFromIt(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	const start = "target: t\nkeys: [region, id]\ncolumns: {region: text, id: int, v: text}\n"
	for name, c := range map[string]struct{ spec, source, change string }{
		"deletes":   {"output: {deleted: gone}", "", "DELETE FROM src WHERE id = 2"},
		"untracked": {"track: []", "", "UPDATE src SET v = 'c'"},
		"filtered":  {"where: v = 'a'\nderive: {big: upper(v)}", "", "UPDATE src SET v = 'b' WHERE id = 1"},
		"inherited": {"ignore_null_updates: v\nderive: {big: upper(v)}", "", "UPDATE src SET v = NULL"},
		"kept":      {"", ", absent_keys: keep", "DELETE FROM src WHERE id = 2"},
		"scoped":    {"", ", scope: region", "DELETE FROM src WHERE region = 's'"},
	} {
		t.Run(name, func(t *testing.T) {
			f := rig.NewFlow(t, rig.DuckDB, start+c.spec+"\nsource: {table: src, snapshots: true"+c.source+"}")
			f.Exec(t, "CREATE TABLE src (region TEXT, id INT, v TEXT)",
				"INSERT INTO src VALUES ('n', 1, 'a'), ('s', 2, 'a'), ('n', 3, 'a')")
			f.Do("run")
			f.Exec(t, c.change)
			f.Do("run")
			f.Do("forget", "--key", "n,3", "--yes")
			f.Do("verify", "--source")
			f.Exec(t, "INSERT INTO src VALUES ('n', 9, 'a')")
			rig.Finds(t, f.Try("verify", "--source"), "id = 9")
			f.Do("run")
			f.Do("verify", "--source")
			f.SetSpec(strings.Replace(rig.ReadFile(t, f.SpecPath), "table: src, ", "", 1))
			rig.Exits(t, f.Try("verify", "--source"), 2, "the spec has none")
		})
	}
}
