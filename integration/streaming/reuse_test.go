package streaming

import (
	"database/sql/driver"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

var makesInput = regexp.MustCompile(`^CREATE .*TEMPORARY TABLE .__scd2c_input`)

// countingInputTables counts how often the input table is made.
func countingInputTables(made *atomic.Int64) engine.Options {
	return engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		if makesInput.MatchString(sql) {
			made.Add(1)
		}
		return nil
	}}
}

func batches(p *people.Flow, count int) (files []string) {
	for range count {
		files = append(files, p.Batch())
	}
	return files
}

// A plan that was prepared must see each batch's own variables, and rows outside the ranges that it was made for.
func TestBatchesShareWorkTablesAndPlans(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		var files []string
		for i := range 12 {
			lines := p.Lines(1 + i)
			if i%2 == 1 { // so that the tables for ties are filled in one batch, and not in the next
				lines = append(lines, lines[0])
			}
			files = append(files, p.Write(fmt.Sprintf("%d.csv", i), people.Header+strings.Join(lines, "")))
		}
		var made atomic.Int64
		summaries, err := p.Run(countingInputTables(&made), runner.Job{Files: files})
		rig.Must(t, err)
		for i, s := range summaries {
			rig.Equal(t, "the batch, its events and its repeats", fmt.Sprint(s.Batch, s.Events, s.Repeated),
				fmt.Sprint(i+1, 1+i+i%2, i%2))
		}
		rig.Equal(t, "the batches and the input tables", fmt.Sprint(len(summaries), made.Load()), "12 1")
		p.Check()
		p.Do("verify")
	})
}

func TestPreparedStatementsOutliveANewColumnAndALostConnection(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+"on_new_column: add\n"+people.Aggregate+people.Sinks)
		files := append(batches(p, 4), p.WiderBatch())
		for i := range 8 {
			text := strings.Replace(strings.ReplaceAll(p.CSV(10), "\n", ",\n"), "op,\n", "op,note\n", 1)
			files = append(files, p.Write(fmt.Sprintf("%d.csv", i), text))
		}
		var writes atomic.Int64
		var notes rig.Transcript
		options := engine.Options{Note: notes.Note, AfterStatement: func(sql string, _ time.Duration) error {
			sql = strings.ReplaceAll(sql, "`", `"`)
			if strings.Contains(sql, `INSERT INTO "people__scd2c_ledger"`) && writes.Add(1) == 11 {
				return driver.ErrBadConn
			}
			return nil
		}}
		_, err := p.Run(options, runner.Job{Files: files})
		rig.Must(t, err)
		rig.Contains(t, notes.String(), "trying again")
		p.Check()
	})
}

func TestWornWorkTablesAreMadeAfresh(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed)
		repeats := strings.Repeat(p.Lines(1)[0], 10_001)
		files := append(batches(p, 4), p.Write("large.csv", people.Header+repeats))
		var made atomic.Int64
		job := runner.Job{Files: append(files, batches(p, 4)...), Report: func(s runner.Summary) {
			if s.Events > 10_000 {
				made.Store(0)
			}
		}}
		rig.Must(t, runner.Run(t.Context(), p.Config(countingInputTables(&made)), job))
		rig.Equal(t, "the input tables after the large batch", fmt.Sprint(made.Load()), "1")
		rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	})
}

func TestWorkTablesWithSecretsServeOneBatch(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, strings.Replace(people.Feed, "except: [op]", "except: [op]\nsecret: [spend]", 1))
		var made atomic.Int64
		_, err := p.Run(countingInputTables(&made), runner.Job{Files: batches(p, 3)})
		rig.Must(t, err)
		rig.Equal(t, "the input tables", fmt.Sprint(made.Load()), "3")
	})
}

func TestARunAsksTheCatalogOnce(t *testing.T) {
	t.Parallel()
	readsCatalog := regexp.MustCompile(`information_schema|pg_attribute|duckdb_columns|pragma_table_info`)
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed)
		p.Do("run", p.Batch())
		asked := 0
		_, err := p.Run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
			if readsCatalog.MatchString(sql) {
				asked++
			}
			return nil
		}}, runner.Job{Files: batches(p, 2)})
		rig.Must(t, err)
		rig.Equal(t, "the queries of the catalog", fmt.Sprint(asked), "1")
		rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	})
}

func TestAFollowerLearnsOfAnUndo(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+"source: {files: feed}\n")
		files := batches(p, 2)
		run := p.Follow()
		people.AwaitSummaries(t, run, 2)
		rig.Exits(t, p.Spawn("undo", "--batch", "2", "--yes", "--wait", "2m").Result(), 0)
		p.Write("feed/copy.csv", rig.ReadFile(t, files[1]))
		people.AwaitSummaries(t, run, 3)
		rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
		copied := people.SummariesIn(t, run.Stdout.String())[2]
		rig.Equal(t, "the copy", fmt.Sprintln(copied.Outcome, copied.Batch, copied.Undone), "skipped 2 true\n")
	})
}

// The first rows of a large batch are loaded while the others are decoded. Its last has the first time to spell.
func TestALargeBatchIsLoadedWholeWhereverItsConnectionIsLost(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	const rows = 1000
	loads := regexp.MustCompile("^(COPY|INSERT INTO) .__scd2c_input")
	text := "id,seq,note,at\n"
	for id := range rows - 1 {
		text += fmt.Sprintf("%d,1,%s,\n", id, strings.Repeat("x", 1000))
	}
	text += fmt.Sprintf("%d,1,last,2025-03-04T10:00:00Z\n", rows)
	rig.Each(t, func(t *testing.T, on string) {
		f := rig.NewFlow(t, on, "{target: notes, keys: id, sequence_by: seq, "+
			"columns: {id: int, seq: int, note: text, at: timestamptz}}")
		f.Do("run", f.Write("first.csv", "id,seq,note,at\n-1,1,first,\n"))
		for _, lostAt := range []int64{0, 1, 2, 4} {
			var seen atomic.Int64
			options := engine.Options{Wait: engine.DefaultWait}
			options.AfterStatement = func(sql string, _ time.Duration) error {
				if loads.MatchString(sql) && seen.Add(1) == lostAt {
					return driver.ErrBadConn
				}
				return nil
			}
			var done runner.Summary
			file := f.Write("large.csv", strings.ReplaceAll(text, ",1,", fmt.Sprintf(",%d,", 2+lostAt)))
			job := runner.Job{Files: []string{file}, Report: func(s runner.Summary) { done = s }}
			rig.Must(t, runner.Run(t.Context(), f.Config(options), job))
			rig.Equal(t, "the events and the repeats", fmt.Sprint(done.Events, done.Repeated), fmt.Sprint(rows, 0))
			if seen.Load() < 2 || seen.Load() <= lostAt {
				t.Fatalf("only %d loads, with a failure at %d", seen.Load(), lostAt)
			}
		}
	}, rig.Servers...)
}
