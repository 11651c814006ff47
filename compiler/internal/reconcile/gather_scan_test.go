//go:build cgo

package reconcile_test

import (
	"testing"

	"github.com/scd2c/scd2c/compiler/internal/phasetest"
	"github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

const storedEvents = "SELECT id, _seq, _origin FROM __scd2c_events WHERE _origin <> 'new'"

func scanning(t *testing.T, gather plan.Strategy, spec string) *phasetest.Flow {
	t.Helper()
	f := phasetest.New(t, emit.Sealed(duckdb.Dialect()).Open().Capabilities(), spec)
	if f.Plan.Reconcile.Gather != gather {
		t.Fatalf("the gather is %s", f.Plan.Reconcile.Gather)
	}
	return f
}

func TestOlderVersionsAreListedOnlyForAKeyWithoutARecentAnchor(t *testing.T) {
	t.Parallel()
	f := scanning(t, plan.NarrowScan, feed+"ignore_null_updates: [v]\ntrack: [v, n]\ndelete_when: v = 'gone'\n")
	f.Must(apply(f, 1, `(1, 'a', 10), (1, 'b', 20), (1, 'c', 70), (1, 'd', 90),
		(2, 'a', 10), (2, 'b', 20), (2, 'gone', 30), (2, 'c', 85), (2, 'd', 95),
		(3, 'a', 10), (3, 'gone', 20)`))
	f.Must(apply(f, 2, "(1, NULL, 80), (2, 'x', 82), (3, 'x', 99), (4, 'x', 99)"))
	f.Want("SELECT id, __scd2c_seq FROM __scd2c_closed", "1 70", "2 10", "2 20", "2 85", "3 10")
	f.Want(storedEvents, "1 70 anchor", "1 90 target", "2 20 anchor", "2 30 aux", "2 85 target", "2 95 target",
		"3 10 anchor", "3 20 aux")
	f.Want("SELECT v FROM t WHERE id = 1 AND n = 80", "c")
}

// The values are the times, of which those from 20 to 40 step back.
func TestAnAnchorIsFoundWhereTimesAndSequencesDisagree(t *testing.T) {
	t.Parallel()
	f := scanning(t, plan.NarrowScan,
		"target: t\nkeys: id\ncolumns: {id: int, v: bigint, n: bigint}\nsequence_by: n\nvalid_time: v\ntrack: [n]\n")
	f.Must(apply(f, 1, `(1, 500, 10), (1, 100, 20), (1, 200, 30), (1, 300, 40), (1, 900, 50),
		(2, 100, 10), (2, 200, 20), (2, 300, 30), (2, 900, 40)`))
	f.Must(apply(f, 2, "(1, 500, 25), (2, 950, 15)"))
	f.Want(storedEvents, "1 20 anchor", "1 30 target", "1 40 target", "1 50 target",
		"2 10 anchor", "2 20 target", "2 30 target", "2 40 target")
	f.Want("SELECT n, __START_AT, __END_AT FROM t WHERE id = 2",
		"10 100 950", "15 950 950", "20 950 950", "30 950 950", "40 950 NULL")
}

func TestRunsDoNotJoinAcrossKeys(t *testing.T) {
	t.Parallel()
	f := scanning(t, plan.ByEnd, feed+"track: [v]\ndelete_when: v = 'gone'\n")
	f.Must(apply(f, 1, "(1, 'a', 10), (1, 'a', 20), (2, 'a', 5), (2, 'a', 30), (3, 'gone', 1), (4, 'a', 2)"))
	f.Must(apply(f, 2, "(1, 'a', 40), (2, 'a', 41), (3, 'a', 42), (4, 'a', 1), (5, 'a', 3)"))
	f.Want("SELECT id, __START_AT, __END_AT, n FROM t",
		"1 10 NULL 40", "2 5 NULL 41", "3 42 NULL 42", "4 1 NULL 2", "5 3 NULL 3")
}

func TestOnlyABatchThatIsBehindLooksForOlderRows(t *testing.T) {
	t.Parallel()
	const stored = "(1, 'a', 10), (1, 'b', 20), (2, 'a', 5), (2, 'gone', 30)"
	for name, c := range map[string]struct{ stored, batch, behind string }{
		"after all":            {stored, "(1, 'c', 31), (2, 'c', 32), (3, 'c', 33)", "0"},
		"at the newest in aux": {stored, "(2, 'gone', 30), (1, 'c', 99)", "1"},
		"at the newest shown":  {stored + ", (1, 'c', 40)", "(1, 'c', 40)", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := scanning(t, plan.ByEnd, feed+"delete_when: v = 'gone'\n")
			f.Must(apply(f, 1, c.stored))
			f.Must(apply(f, 2, c.batch))
			f.Want("SELECT count(*) FROM __scd2c_behind", c.behind)
		})
	}
}
