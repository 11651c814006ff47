package semantics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// By default InnoDB refuses to make a table of this many text columns, however short their values.
func TestAFlowOfManyTextColumns(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, "target: wide\nkeys: id\nsequence_by: seq\n")
		header := "id,seq"
		for n := range 250 {
			header += fmt.Sprintf(",c%d", n)
		}
		row := func(seq int, last string) string {
			return fmt.Sprintf("\n1,%d%s,%s", seq, strings.Repeat(",same", 249), last)
		}
		f.Do("run", f.Write("first.csv", header+row(10, "a")+row(30, "a")))
		f.Do("run", f.Write("late.csv", header+row(20, "b")))
		got := strings.Join(f.Query(t, `SELECT c249, "__START_AT", "__END_AT" FROM wide ORDER BY 2`), " ")
		if want := "a|10|20 b|20|30 a|30|NULL"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestTheWidestFlowTakesPartialUpdates(t *testing.T) {
	rig.Slow(t)
	const values = 448
	spec, header := "target: wide\nkeys: id\nsequence_by: seq\nignore_null_updates: true\ncolumns:\n"+
		"  id: int\n  seq: int\n", "id,seq"
	for n := range values {
		spec += fmt.Sprintf("  c%d: %s\n", n, []string{"int", "text", "bigint", "varchar(20)"}[n%4])
		header += fmt.Sprintf(",c%d", n)
	}
	row := func(seq int, most, last string) string {
		return fmt.Sprintf("|1,%d%s,%s", seq, strings.Repeat(","+most, values-1), last)
	}
	probeEach(t, spec, func(p *probe) {
		p.feed(header + row(10, "1", "a") + row(30, "", "b"))
		p.feed(header + row(20, "2", "") + row(30, "", "b"))
		rig.Lists(p.t, p.Query(p.t, "SELECT c0, c446, c447 FROM wide ORDER BY seq"), "1|1|a", "2|2|a", "2|2|b")
		rig.Exits(p.t, p.Try("run", p.csv(header+row(30, "3", "b"))), 1, `differ in "c0", "c1"`,
			`"c149", "c150"`, `"c446" (one came`)

		if p.Engine == rig.DuckDB || p.Engine == rig.Postgres {
			return
		}
		p.SetSpec(spec + "sinks: {out: {dir: out}}\n")
		for _, command := range [][]string{
			{"compile", "--dialect", p.Engine}, {"migrate", "--yes"}, {"run", p.csv(header + row(40, "4", ""))},
		} {
			rig.Exits(p.t, p.Try(command[0], command[1:]...), 2, "this engine allows 1017", "ignore_null_updates")
		}
	})
}
