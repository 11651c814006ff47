package crash

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

var (
	creations = regexp.MustCompile(`^(COMMIT|CREATE TABLE|INSERT INTO .people__scd2c_(flow|sinks))`)
	commits   = regexp.MustCompile(`^(COMMIT|INSERT INTO .people. )`)

	distinctWrites = regexp.MustCompile(`^(COMMIT|(INSERT INTO|UPDATE|DELETE FROM|MERGE INTO) .names)`)
)

// sweepFiles runs each file until it is in, and takes new files until a run meets no new statement.
// After each failure, settled must accept the target's rows, given those before and after the file.
func sweepFiles(s *rig.Sweep, p *people.Flow, job runner.Job, next func() string,
	settled func(rows, before, after []string) bool) {
	for more := true; more; {
		before := p.WantedRows()
		job.Files = []string{next()}
		for after := p.WantedRows(); ; {
			_, err := p.Run(s.Options(), job)
			more = s.At != ""
			if err == nil {
				break
			} else if !errors.Is(err, rig.ErrInjected) {
				p.T.Fatalf("after a failure at %s: %v", s.At, err)
			}
			if rows := p.Shown(); !settled(rows, before, after) {
				p.T.Fatalf("a failure at %s left:\n%s", s.At, strings.Join(rows, "\n"))
			}
		}
	}
	p.T.Logf("failed at %d statements", s.Failures())
	if s.Failures() < 4 {
		p.T.Fatalf("only %d statements were seen", s.Failures())
	}
	p.Check()
}

func allOrNothing(rows, before, after []string) bool {
	return slices.Equal(rows, before) || slices.Equal(rows, after)
}

func eachKeyAllOrNothing(rows, before, after []string) bool {
	for id := range 15 {
		of := func(rows []string) []string {
			return slices.DeleteFunc(slices.Clone(rows), func(row string) bool {
				return !strings.Contains(row, fmt.Sprintf(` id="%d" `, id))
			})
		}
		if !allOrNothing(of(rows), of(before), of(after)) {
			return false
		}
	}
	return true
}

func TestFailureAfterEveryStatementOfABatch(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		p.KeepOpen()
		p.Do("run", p.Batch())
		var only *regexp.Regexp
		if on == rig.DuckDB { // where each run costs several times as much
			only = people.StoredWrites
		}
		sweepFiles(&rig.Sweep{Only: only}, p, runner.Job{}, p.Batch, allOrNothing)
	})
}

// A count of holders that went wrong would show only later, when a value's last holder leaves.
func TestFailureWhileDistinctValuesAreCounted(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+
			"  names: {group_by: [city], measures: {n: count(distinct name)}}\n"+people.Sinks)
		p.KeepOpen()
		p.Do("run", p.Batch())
		sweepFiles(&rig.Sweep{Only: distinctWrites}, p, runner.Job{}, p.Batch, allOrNothing)
		for range 3 {
			p.Do("run", p.Batch())
			var want []model.Row
			for _, g := range model.GroupBy(p.History(), nil, "city") {
				want = append(want, model.Row{"city": g.By["city"], "n": fmt.Sprint(g.CountDistinct("name"))})
			}
			rig.EqualLines(t, "the distinct names", p.Shown("names"), model.Lines(want))
		}
		p.Do("verify")
	})
}

func TestFailureInAFirstBatch(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		sweepFiles(&rig.Sweep{Only: creations}, p, runner.Job{}, p.Batch, func(rows, before, after []string) bool {
			if len(rows) == 0 {
				others := slices.DeleteFunc(p.Tables(t), func(table string) bool {
					return table == "people__scd2c_failure"
				})
				rig.EqualLines(t, "the database", others, nil)
			}
			return allOrNothing(rows, before, after)
		})
	})
}

func TestFailureInASplitBatch(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		p.KeepOpen()
		p.Do("run", p.Batch())
		sweepFiles(&rig.Sweep{Only: commits}, p, runner.Job{TransactionRows: 5}, p.Batch, eachKeyAllOrNothing)
		if status := p.Status(); status.Events != int64(len(p.Events)) {
			t.Fatalf("the ledger counts %d events of %d", status.Events, len(p.Events))
		}
	})
}

func TestFailureInASplitSnapshot(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Snapshots+people.Aggregate+people.Sinks)
		p.KeepOpen()
		p.Do("run", p.Snapshot(), p.Snapshot(), p.Snapshot())
		sweepFiles(&rig.Sweep{Only: commits}, p, runner.Job{TransactionRows: 5}, p.Snapshot, eachKeyAllOrNothing)
	})
}

// On PostgreSQL the table is compared with the target before the transaction, and only its changed rows are read.
func TestFailureAfterEveryStatementOfATablesSnapshot(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Postgres)
	f := rig.NewFlow(t, rig.Postgres, "target: dim\nkeys: id\nsource: {table: items, snapshots: true}\n")
	f.Exec(t, "CREATE TABLE items (id INT, n INT)", "INSERT INTO items VALUES (1, 0), (2, 0), (3, 0)")
	f.Do("run", "--at", "1")
	sweep, version := &rig.Sweep{}, 1
	for more := true; more; more = sweep.At != "" {
		version++
		f.Exec(t, fmt.Sprintf("UPDATE items SET n = %d WHERE id = 1", version))
		job := runner.Job{At: fmt.Sprint(version)}
		if err := runner.Run(t.Context(), f.Config(sweep.Options()), job); !errors.Is(err, rig.ErrInjected) {
			rig.Must(t, err)
		}
		f.Do("run", "--at", job.At)
		const summary = `SELECT COUNT(*) || ' ' || SUM(n) FILTER (WHERE "__END_AT" IS NULL) FROM dim`
		rig.Lists(t, f.Query(t, summary), fmt.Sprint(2+version, " ", version))
	}
	if sweep.Failures() < 10 {
		t.Fatalf("only %d statements were seen", sweep.Failures())
	}
	f.Do("verify")
}

// A run that is retried from within must still set up and deliver every sink.
func TestLostConnectionWhileAFlowOpens(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	for _, at := range []string{
		`CREATE TABLE IF NOT EXISTS "people" `, `INSERT INTO "people__scd2c_sinks"`, `ALTER TABLE "people" `,
		`UPDATE "people__scd2c_flow"`,
	} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			rig.Each(t, func(t *testing.T, on string) {
				p := people.New(t, on, people.Feed+"on_new_column: add\n"+people.Aggregate+people.Sinks)
				var once sync.Once
				var notes rig.Transcript
				options := engine.Options{Note: notes.Note,
					AfterStatement: func(sql string, _ time.Duration) (err error) {
						if startsWith(sql, at) {
							once.Do(func() { err = driver.ErrBadConn })
						}
						return err
					}}
				_, err := p.Run(options, runner.Job{Files: []string{p.Batch(), p.WiderBatch()}})
				rig.Must(t, err)
				rig.Contains(t, notes.String(), "trying again")
				p.Check()
			}, rig.Servers...)
		})
	}
}

func TestASplitLoadIsValidatedWhole(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		p.Do("run", p.Batch())
		good := people.Header
		for id := range 6 {
			good += fmt.Sprintf("%d,60000,Cy,Oslo,1,U\n", id)
		}
		rig.Exits(t, p.Try("run", p.Write("bad.csv", good+"7,60000,Cy,Oslo,much,U\n"), "--transaction-rows", "4"),
			1, "bad.csv:8")
		for id := range 6 { // some of these keys are in the last slice
			rig.Exits(t, p.Try("run", p.Write("bad.csv", good+fmt.Sprintf("%d,60000,Di,Oslo,1,U\n", id)),
				"--transaction-rows", "4"), 1, "on_tie")
		}
		if p.Check(); p.Status().Batches != 1 {
			t.Fatalf("a slice was committed: %+v", p.Status())
		}
	})
}
