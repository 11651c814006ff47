//go:build cgo

package reconcile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/phasetest"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/internal/core/ir"
)

const (
	columns   = "target: t\nkeys: id\ncolumns: {id: int, v: text, n: bigint}\nkeep_undo: 0\n"
	feed      = columns + "sequence_by: n\n"
	newEvents = "SELECT id, _seq, _deleted, v FROM __scd2c_events WHERE _origin = 'new'"
)

// apply runs a batch of rows, written as (id, v, n), and leaves its events in the work table.
func apply(f *phasetest.Flow, batch int, rows string) error {
	f.Exec(fmt.Sprintf(`SET VARIABLE scd2c_batch = %d; SET VARIABLE scd2c_content = 'digest';
		DELETE FROM __scd2c_input; DELETE FROM __scd2c_events; DELETE FROM __scd2c_losers; DELETE FROM __scd2c_tagged;
		INSERT INTO __scd2c_input (_arrival, id, v, n) SELECT row_number() OVER (), * FROM (VALUES %s)`, batch, rows))
	steps := reconcile.Batch(f.Space)
	return f.Run(slices.Concat(steps.Check, steps.Gather, steps.Refuse, steps.Complete,
		tag.Steps(f.Space), merge.Steps(f.Space)))
}

func TestALateEventGathersFromItsAnchorAndInherits(t *testing.T) {
	t.Parallel()
	f := phasetest.New(t, ir.Capabilities{}, feed+"ignore_null_updates: [v]\ntrack: [v, n]\n")
	f.Must(apply(f, 1, "(1, 'a', 10), (1, 'b', 20), (1, NULL, 40), (2, 'x', 10)"))
	f.Must(apply(f, 2, "(1, 'c', 30)"))
	f.Want("SELECT id, _seq, _origin, v FROM __scd2c_events", "1 20 anchor b", "1 30 new c", "1 40 target c")
}

func TestATieDropsARepeatAndRefusesAConflict(t *testing.T) {
	t.Parallel()
	f := phasetest.New(t, ir.Capabilities{}, feed)
	f.Must(apply(f, 1, "(1, 'a', 10), (1, 'a', 10)"))
	f.Want("SELECT _arrival, _fate FROM __scd2c_losers", "2 repeat")
	const want = `two upserts for id = 1 at n = 10 differ in "v" (one came in an earlier batch)`
	if err := apply(f, 2, "(1, 'b', 10)"); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestOnlyWhatASnapshotChangesBecomesAnEvent(t *testing.T) {
	t.Parallel()
	for name, more := range map[string]string{"plain": "", "timed": "valid_time: n\n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := phasetest.New(t, ir.Capabilities{}, columns+more+"source: {snapshots: true, version_type: bigint}\n")
			f.Exec("SET VARIABLE scd2c_version = 1")
			f.Must(apply(f, 1, "(1, 'a', 1), (2, 'b', 1), (3, 'c', 1)"))
			f.Exec("SET VARIABLE scd2c_version = 2")
			f.Must(apply(f, 2, "(1, 'a', 1), (2, 'B', 2)"))
			f.Want(newEvents, "2 2 false B", "3 2 true NULL")
			f.Want("SELECT id FROM __scd2c_reach", "2", "3")
		})
	}
}

// The second snapshot repeats the first, before and after, and so never has an event.
func TestAReplacedRowAltersEachSnapshotThatItLastsThrough(t *testing.T) {
	t.Parallel()
	f := phasetest.New(t, ir.Capabilities{}, columns+"source: {snapshots: true, version_from: n}\n")
	f.Exec("SET VARIABLE scd2c_replace = true")
	f.Must(apply(f, 1, "(1, 'a', 1), (1, 'a', 2), (1, 'c', 3)"))
	f.Must(apply(f, 2, "(1, 'b', 1), (1, 'b', 2), (1, 'c', 3)"))
	f.Want("SELECT * FROM t__scd2c_snapshots", "1 batch 2", "2 batch 2", "3 batch 1")
}
