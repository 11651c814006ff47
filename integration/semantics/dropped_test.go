package semantics

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestADroppedTableDoesNotComeBackEmpty(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	const plain = "target: dim\nkeys: id\nsource: {snapshots: true}\n"
	const counted = plain + "aggregates: {by_n: {group_by: n, measures: {members: count(*)}}}\n"
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, counted)
		f.Do("run", f.Write("1.csv", "id,n\n1,a\n2,a\n"))
		second := f.Write("2.csv", "id,n\n1,a\n2,b\n")
		refuses := func(table string) {
			t.Helper()
			f.Exec(t, "DROP TABLE "+table)
			for _, r := range []rig.Result{f.Try("run", second), f.Try("verify")} {
				if r.Code != 1 || !strings.Contains(r.Stderr, table+" has been dropped") {
					t.Errorf("without %s: exit %d, %s", table, r.Code, r.Stderr)
				}
			}
		}
		refuses("by_n")
		f.SetSpec(plain)
		f.Do("run", second)
		f.SetSpec(counted)
		f.Do("run", second)
		if got, want := strings.Join(f.Show("by_n"), ""), `{"n":"a","members":1}{"n":"b","members":1}`; got != want {
			t.Errorf("the aggregate, made again, is %s, want %s", got, want)
		}
		refuses("dim__scd2c_snapshots")
	})
}
