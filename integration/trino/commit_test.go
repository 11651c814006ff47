package trino

import (
	"bytes"
	"io"
	"net/http"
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

const wholeFlow = people.Feed + people.Aggregate + people.Sinks

// The statements from a commit's claim to its end.
var committing = regexp.MustCompile(`^(UPDATE "people__scd2c_claims"|MERGE INTO "(people|by_city|` +
	`people__scd2c_ledger)" )`)

// unmet picks the first statement of a run that the sweep has not met.
func unmet(sweep *rig.Sweep) func(sql string) bool {
	met := sweep.Options().AfterStatement
	return func(sql string) bool { return met(sql, 0) != nil }
}

// runUntilKilled kills a run in place of the first fatal statement, and reports whether there was one.
func runUntilKilled(p *people.Flow, file string, fatal func(sql string) bool) bool {
	doomed := make(chan struct{})
	var run *rig.Background
	started := make(chan struct{})
	server, address := gateway(p.T, p.Database, func(r *http.Request) bool {
		<-started
		sql, _ := io.ReadAll(r.Body) // it fails only if the run is dead
		r.Body = io.NopCloser(bytes.NewReader(sql))
		if len(sql) == 0 || !fatal(string(sql)) {
			return true
		}
		run.Kill()
		close(doomed)
		return false
	})
	server.Start()
	run = p.Spawn("run", file, "--db", address)
	close(started)
	if r := run.Result(); r.Code != -1 {
		rig.Exits(p.T, r, 0)
		return false
	}
	<-doomed
	return true
}

func TestKilledBetweenAnyTwoStatements(t *testing.T) {
	p := newFlow(t, wholeFlow)
	p.Do("run", p.Batch())
	sweep := &rig.Sweep{Only: committing, Once: true}
	for more := true; more; {
		before, failures := p.WantedRows(), sweep.Failures()
		file, after := p.Batch(), p.WantedRows()
		for runUntilKilled(p, file, unmet(sweep)) {
			target, delivered := p.Shown(), model.Lines(p.SinkRows("audit"))
			if !slices.Equal(target, before) && !slices.Equal(target, after) {
				t.Fatalf("a kill at %s left:\n%s", sweep.At, strings.Join(target, "\n"))
			}
			if !slices.Equal(delivered, before) &&
				!slices.Equal(p.Query(t, `SELECT done FROM people__scd2c_claims`), []string{"true"}) {
				t.Fatalf("after a kill at %s, the sink has a part of an unfinished batch", sweep.At)
			}
		}
		more = sweep.Failures() > failures
	}
	if t.Logf("killed at %d statements", sweep.Failures()); sweep.Failures() < 5 {
		t.Fatal("too few statements were seen")
	}
	p.Check()
	if status := p.Status(); status.Events != int64(len(p.Events)) {
		t.Errorf("the ledger counts %d events of %d", status.Events, len(p.Events))
	}
	rig.EqualLines(t, "the work tables", workTables(p), nil)
}

// A second writer applies the same batch and another, while the first one stands still.
func TestAWriterIsOvertaken(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		after   *regexp.Regexp
		outcome runner.Outcome
	}{
		"before its claim": {regexp.MustCompile(`'ledger_outcome'`), runner.Skipped},
		"in its commit":    {regexp.MustCompile(`^MERGE INTO "people__scd2c_aux"`), runner.Applied},
	} {
		t.Run(name, func(t *testing.T) {
			p := newFlow(t, wholeFlow)
			contested := p.Batch()
			var once sync.Once
			summaries, err := p.Run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
				if c.after.MatchString(sql) {
					once.Do(func() { p.Do("run", contested, p.Batch()) })
				}
				return nil
			}}, runner.Job{Files: []string{contested}})
			rig.Must(t, err)
			if len(summaries) != 1 || summaries[0].Outcome != c.outcome || p.Status().Batches != 2 {
				t.Fatalf("got %+v, and %+v", summaries, p.Status())
			}
			p.Check()
		})
	}
}

func TestSmallFilesAreCompacted(t *testing.T) {
	p := newFlow(t, people.Feed)
	p.Do("run", p.Batch())
	p.Exec(t, "UPDATE people__scd2c_ledger SET batch = 19")
	rig.Quiet(t, p.Try("run", p.Batch()))
	rig.Lists(t, p.Query(t, `SELECT count(*) FROM "people$files"`), "1")
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
}

func TestAMirrorOnTheCluster(t *testing.T) {
	rig.Need(t, rig.Trino)
	p := people.New(t, rig.DuckDB, "")
	p.Mirror = new(rig.NewDatabase(t, rig.Trino))
	p.SetSpec(wholeFlow + "  copy: {table: people, db: '" + p.Mirror.Address + "', partitions: 2}\n")
	p.Do("run", p.Batch(), p.Batch())
	p.Check()
}
