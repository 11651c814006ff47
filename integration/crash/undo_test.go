package crash

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/admin"
	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
)

func TestFailureAfterEveryStatementOfAnUndo(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		p.KeepOpen()
		p.Do("run", p.Batch())
		s := &rig.Sweep{}
		if on == rig.DuckDB || on == rig.Trino {
			s.Only = people.StoredWrites
		}
		for more := true; more; {
			// The bad batch repeats good events, and another batch comes after it.
			good := p.CSV(4)
			kept := len(p.Events)
			bad := p.Write("bad.csv", good+strings.Join(p.Lines(8), ""))
			p.Do("run", bad, p.Write("good.csv", good))
			log, before := p.Log(), p.WantedRows()
			batch := log[slices.IndexFunc(log, func(l inspect.Logged) bool {
				return l.Source == bad && !l.Undone
			})].Batch
			p.Events = p.Events[:kept]
			for {
				options := s.Options()
				options.Wait = engine.DefaultWait
				_, err := admin.Undo(t.Context(), p.Config(options), program.Batches{{First: batch, Last: batch}}, true)
				more = s.At != ""
				if err == nil {
					break
				} else if !errors.Is(err, rig.ErrInjected) {
					t.Fatalf("after a failure at %s: %v", s.At, err)
				}
				if rows := p.Shown(); !allOrNothing(rows, before, p.WantedRows()) {
					t.Fatalf("a failure at %s left:\n%s", s.At, strings.Join(rows, "\n"))
				}
			}
			p.Check()
		}
		if p.Do("verify"); s.Failures() < 4 {
			t.Fatalf("only %d statements were seen", s.Failures())
		}
	})
}

// The slices that came in are undone, so running the file again must not just add the rest.
func TestUndoOfALoadThatWasCutShort(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	for name, spec := range map[string]string{"feed": people.Feed, "snapshot": people.Snapshots} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Each(t, func(t *testing.T, on string) {
				p := people.New(t, on, spec)
				next := map[string]func() string{"feed": p.Batch, "snapshot": p.Snapshot}[name]
				p.Do("run", next())
				before, file := p.WantedRows(), next()
				_, err := p.Run(failAfterCommit(2), runner.Job{Files: []string{file}, TransactionRows: 3})
				if !errors.Is(err, rig.ErrInjected) {
					t.Fatalf("the load was not cut short: %v", err)
				}
				rig.Contains(t, p.Do("undo", "--batch", "2", "--yes"), "batch 3")
				rig.Contains(t, p.Do("run", file, "--transaction-rows", "3"), "was undone")
				rig.EqualLines(t, "the target", p.Shown(), before)
				p.Do("run", file, "--transaction-rows", "3", "--again")
				rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
			})
		})
	}
}
