package crash

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/star"
	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/engine"
)

var (
	// readsInputs matches the statements that read what an input's writer changes, and a transaction's two ends.
	readsInputs = regexp.MustCompile(`^(BEGIN|COMMIT)|(customers|addresses)(__scd2c_(ledger|touched))?["` + "`]")
	// readsRows leaves out those that read only a ledger.
	readsRows = regexp.MustCompile(`(customers|addresses)(__scd2c_touched)?["` + "`]")
)

// race is a run of the dimension, beside which its inputs change.
type race struct {
	*star.Star
	moments [][]string // the rows that it may commit
}

// moment notes that the inputs are as the events say.
func (r *race) moment() { r.moments = append(r.moments, model.Lines(r.WantedDim())) }

// sweep does something after each of a batch's statements in turn, each time in a new batch. The batch stands still
// meanwhile, so a writer that it blocked would never end.
func (r *race) sweep(only *regexp.Regexp, before, meanwhile, after func()) {
	sweep := &rig.Sweep{Only: only, Once: true}
	for more := true; more; more = sweep.At != "" {
		before()
		r.moments = nil
		r.moment()
		met := sweep.Options().AfterStatement
		err := star.Run(r.Dim, engine.Options{AfterStatement: func(sql string, took time.Duration) error {
			if met(sql, took) != nil {
				meanwhile()
			}
			return nil
		}})
		if err != nil {
			r.T.Fatalf("with a writer after %.1000s: %v", sweep.At, err)
		}
		rows := r.Shown(r.Dim)
		if !slices.ContainsFunc(r.moments, func(moment []string) bool { return slices.Equal(rows, moment) }) {
			rig.EqualLines(r.T, fmt.Sprintf("with a writer after %.1000s, the dimension", sweep.At), rows, r.moments[0])
		}
		after()
	}
	requireFailures(r.T, sweep)
}

// catchUp requires that the next run leaves nothing missed.
func (r *race) catchUp() {
	r.Dim.Do("run")
	rig.EqualRows(r.T, "the dimension", r.Dim.Rows(), r.WantedDim())
}

func (r *race) writeTwoInputs() {
	for _, in := range []*star.Input{r.Addresses, r.Customers} {
		in.Batch()
		r.moment()
	}
}

func raceEach(t *testing.T, test func(r *race), only ...string) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		r := &race{Star: star.New(t, on, star.Dimension, true)}
		r.Fill()
		r.Dim.Do("run")
		test(r)
	}, only...)
}

func TestAJoinedBatchSeesOneMoment(t *testing.T) {
	raceEach(t, func(r *race) {
		only := readsInputs
		if r.Dim.Engine == rig.DuckDB { // where each run costs several times as much
			only = readsRows
		}
		r.sweep(only, r.Addresses.Batch, r.writeTwoInputs, r.catchUp)
	})
}

func TestAJoinedFlowsFirstBatchSeesOneMoment(t *testing.T) {
	raceEach(t, func(r *race) {
		r.sweep(readsRows, func() { r.Dim.Do("reset", "--yes") }, r.writeTwoInputs, r.catchUp)
	}, rig.MySQL, rig.Postgres)
}

func TestAnUndoLandsInAJoinedBatch(t *testing.T) {
	raceEach(t, func(r *race) {
		r.sweep(readsRows, r.Addresses.Batch, func() {
			r.Addresses.Undo()
			r.moment()
		}, r.catchUp)
	}, rig.MySQL, rig.Postgres)
}

// The record loses the batch that is being read, as it does after a week, or never gets the one that lands.
func TestARecordGoesMissingInAJoinedBatch(t *testing.T) {
	raceEach(t, func(r *race) {
		const drop = "DELETE FROM addresses__scd2c_touched"
		r.sweep(readsRows, r.Addresses.Batch, func() { r.Dim.Exec(r.T, drop) }, r.catchUp)
		r.sweep(readsRows, r.Customers.Batch, func() {
			r.Addresses.Batch()
			r.moment()
			r.Dim.Exec(r.T, drop)
		}, r.catchUp)
	}, rig.MySQL, rig.Postgres)
}

// A new type has the engine write the table anew, and PostgreSQL shows such a table to an older snapshot as empty.
// The migration may have to wait for the batch.
func TestAMigrationLandsInAJoinedBatch(t *testing.T) {
	raceEach(t, func(r *race) {
		waiting := r.Dim.Pick("",
			"SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE '%metadata lock'",
			"SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'")
		var migrated chan rig.Result
		scale := 0
		r.sweep(readsInputs, r.Addresses.Batch, func() {
			scale++
			retyped := fmt.Sprintf(`area: "decimal(%d,%d)"`, 10+scale, scale)
			r.Addresses.Write("addresses.yaml", strings.Replace(r.Addresses.Spec, `area: "decimal(10,0)"`, retyped, 1))
			migrated = make(chan rig.Result, 1)
			go func() { migrated <- r.Addresses.Try("migrate", "--yes") }()
			rig.Until(r.T, "the migration ends or waits", func() bool {
				return len(migrated) > 0 || len(r.Dim.Query(r.T, waiting)) > 0
			})
		}, func() {
			if migrated != nil {
				rig.Exits(r.T, <-migrated, 0)
			}
			migrated = nil
			r.catchUp()
		})
	}, rig.MySQL, rig.Postgres)
}

func TestTwoRunsOfAJoinedFlow(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		s := star.New(t, on, star.Dimension+star.Outputs, true)
		s.Fill()
		for range 3 {
			other := make(chan rig.Result)
			go func() { other <- s.Dim.Try("run") }()
			rig.Exits(t, s.Dim.Try("run"), 0)
			rig.Exits(t, <-other, 0)
			s.CheckOutputs(s.WantedDim())
			s.Addresses.Batch()
		}
		batches := slices.DeleteFunc(s.Dim.Log(), func(l inspect.Logged) bool { return l.Kind != "join" })
		if len(batches) != 3 {
			t.Fatalf("three pairs of runs made the batches %+v", batches)
		}
	})
}
