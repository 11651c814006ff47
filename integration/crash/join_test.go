package crash

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/star"
	"github.com/scd2c/scd2c/internal/command/admin"
	"github.com/scd2c/scd2c/internal/engine"
)

// starWrites matches the statements that change a stored table of the joined flows or of their inputs.
var starWrites = regexp.MustCompile(`(?s)^COMMIT|\b(INSERT INTO|UPDATE|DELETE FROM|MERGE INTO|INDEX .* ON|` +
	`(CREATE|ALTER|DROP|TRUNCATE) TABLE( IF NOT EXISTS| IF EXISTS)?) .(dim|fact|customers|addresses|plans|orders)`)

// starCommits has only those after which something lasts, or is told to an input.
var starCommits = regexp.MustCompile(`^(COMMIT|(INSERT INTO|UPDATE|DELETE FROM) .\w+__scd2c_(readers|flow))`)

// newStarSweep takes fewer statements on DuckDB, where each run costs several times as much.
func newStarSweep(on string) *rig.Sweep {
	if on == rig.DuckDB {
		return &rig.Sweep{Only: starCommits}
	}
	return &rig.Sweep{Only: starWrites, Once: true}
}

// failed reports whether a command met the sweep's failure. It ends the test for any other.
func failed(t *testing.T, sweep *rig.Sweep, err error) bool {
	t.Helper()
	if err != nil && !errors.Is(err, rig.ErrInjected) {
		t.Fatalf("after a failure at %s: %v", sweep.At, err)
	}
	return sweep.At != ""
}

func requireFailures(t *testing.T, sweep *rig.Sweep) {
	t.Helper()
	if t.Logf("met %d statements", sweep.Failures()); sweep.Failures() < 4 {
		t.Fatal("too few statements were seen")
	}
}

// sweepDim runs the dimension until a run meets no new statement. Each must leave it as it was, or up to date.
func sweepDim(s *star.Star, sweep *rig.Sweep, afterCommit func()) {
	for before := s.Shown(s.Dim); failed(s.T, sweep, star.Run(s.Dim, sweep.Options())); {
		rows, after := s.Shown(s.Dim), model.Lines(s.WantedDim())
		if !allOrNothing(rows, before, after) {
			s.T.Fatalf("a failure at %s left:\n%s", sweep.At, strings.Join(rows, "\n"))
		} else if slices.Equal(rows, after) {
			before = rows
			afterCommit()
		}
	}
}

// Without a sink, the first batch goes straight to the target.
func TestFailureInAJoinedFlowsFirstBatch(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	for name, outputs := range map[string]string{"alone": "", "with sinks": star.Outputs} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Each(t, func(t *testing.T, on string) {
				s, sweep := star.New(t, on, star.Dimension+outputs, true), newStarSweep(on)
				s.Fill()
				sweepDim(s, sweep, func() {})
				requireFailures(t, sweep)
				s.Addresses.Batch()
				s.Dim.Do("run")
				s.Fact.Do("run")
				if s.Check(); outputs != "" {
					s.CheckOutputs(s.WantedDim())
				}
			})
		})
	}
}

func TestFailureAfterEveryWriteOfAJoinedBatch(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		s, sweep := star.New(t, on, star.Dimension+star.Outputs, true), newStarSweep(on)
		s.Fill()
		s.Dim.Do("run")
		s.Fact.Do("run")
		s.Customers.Batch()
		s.Addresses.Batch()
		sweepDim(s, sweep, s.Addresses.Batch)
		requireFailures(t, sweep)
		s.CheckOutputs(s.WantedDim())
		s.Fact.Do("run") // by the dimension's record, which no failure may have cut short
		s.Check()
	})
}

func TestFailureWhileAJoinedFlowIsMigrated(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	// A column is added, one is dropped, and one gets another type. Migrating back does the same.
	other := strings.NewReplacer("latest: {last_name: name}", "latest: {newest: name}",
		"price: plan.price", `price: "cast(plan.price as char)"`).Replace(star.Dimension)
	rig.Each(t, func(t *testing.T, on string) {
		s, sweep := star.New(t, on, star.Dimension+star.Outputs, true), newStarSweep(on)
		s.Fill()
		s.Dim.Do("run")
		s.Fact.Do("run")
		for _, spec := range []string{other, star.Dimension} {
			s.Addresses.Batch()
			want := s.WantedDim()
			if spec == other {
				for _, row := range want {
					row["newest"] = row["last_name"]
					delete(row, "last_name")
				}
			}
			s.Dim.Write("dim.yaml", spec+star.Outputs)
			for {
				options := sweep.Options()
				options.Wait = engine.DefaultWait
				if _, err := admin.Migrate(t.Context(), s.Dim.Config(options), nil, true); !failed(t, sweep, err) {
					break
				}
			}
			s.CheckOutputs(want)
		}
		requireFailures(t, sweep)
		s.Fact.Do("run")
		s.Check()
	})
}

func TestFailureWhileAForgetGoesDownstream(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	const marker, firstID = "zq7marker", 700
	rig.Each(t, func(t *testing.T, on string) {
		s, sweep := star.New(t, on, star.Dimension+star.Outputs, false), newStarSweep(on)
		s.Fill()
		for id, more := firstID, true; more; id++ {
			key := fmt.Sprint(id)
			s.Customers.Do("run", s.Customers.File(
				star.Event{ID: id, Day: 1, Values: model.Row{"name": marker, "address_id": "1", "plan_id": "1"}}))
			s.Orders.Do("run", s.Orders.File(
				star.Event{ID: id, Day: 1, Values: model.Row{"customer_id": key, "placed": "9"}}))
			s.Dim.Do("run")
			s.Fact.Do("run")
			rig.Contains(t, strings.Join(s.Holders(marker), " ")+" ", "dim ", "dim_cities ", "fact ")
			s.Customers.Drop(id)
			before := sweep.Failures()
			for {
				options := sweep.Options()
				options.Wait = engine.DefaultWait
				_, err := admin.Forget(t.Context(), s.Customers.Config(options), [][]string{{key}}, true)
				if !failed(t, sweep, err) {
					break
				}
			}
			more = sweep.Failures() > before
			rig.Lists(t, s.Holders(marker))
			for _, record := range []string{"customers", "dim"} {
				rig.Lists(t, s.Dim.Query(t, "SELECT id FROM "+record+"__scd2c_touched WHERE id = "+key))
			}
			if on == rig.DuckDB && strings.Contains(rig.ReadFile(t, s.Dim.Address), marker) {
				t.Fatal("the file has the marker")
			}
			s.Check()
			s.CheckOutputs(s.WantedDim())
		}
		requireFailures(t, sweep)
	})
}
