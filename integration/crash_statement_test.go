package integration

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/runner"
)

var (
	errInjected = errors.New("injected failure")

	literals    = regexp.MustCompile(`'[^']*'|\b\d+\b`)
	sliceNumber = regexp.MustCompile(`^SET \S*\s*scd2c_slice = .*`)

	storedWrites = regexp.MustCompile(`^(COMMIT|(INSERT INTO|UPDATE|DELETE FROM) .(people|by_city))`)
	creations    = regexp.MustCompile(`^(COMMIT|CREATE TABLE|INSERT INTO .people__scd2c_(flow|sinks))`)
	commits      = regexp.MustCompile(`^(COMMIT|INSERT INTO .people. )`)
)

// sweep fails each run after the first statement that no run has failed after yet.
type sweep struct {
	// only keeps the suite quick, by passing over the statements that it does not match. SCD2C_TEST_EVERY=1 takes all.
	only *regexp.Regexp

	mu     sync.Mutex
	failed map[string]bool
	counts map[string]int // in this run
	slice  string
	at     string // where this run failed
}

func (s *sweep) options() engine.Options {
	if s.failed == nil {
		s.failed = map[string]bool{}
	}
	s.counts, s.slice, s.at = map[string]int{}, "", ""
	return engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if sliceNumber.MatchString(sql) {
			s.slice = sql
		}
		if s.at != "" || s.only != nil && !s.only.MatchString(sql) && os.Getenv("SCD2C_TEST_EVERY") == "" {
			return nil
		}
		// Sinks run beside the batch, so a statement is known by its text, and not by its number.
		shape := literals.ReplaceAllString(sql, "?")
		if strings.Contains(shape, "VALUES (") {
			shape = "loading"
		}
		s.counts[s.slice+shape]++
		place := fmt.Sprint(s.slice, " ", min(s.counts[s.slice+shape], 3), " ", shape)
		if s.failed[place] {
			return nil
		}
		s.failed[place], s.at = true, place
		return errInjected
	}}
}

// through runs each file until it is in, and takes new files until a run meets no new statement.
// After each failure, settled must accept the target's rows, given those before and after the file.
func (s *sweep) through(p *people, job runner.Job, next func() string, settled func(rows, before, after []string) bool) {
	for more := true; more; {
		before := p.wantedRows()
		job.Files = []string{next()}
		for after := p.wantedRows(); ; {
			_, err := p.run(s.options(), job)
			if more = s.at != ""; err == nil {
				break
			} else if !errors.Is(err, errInjected) {
				p.t.Fatalf("after a failure at %s: %v", s.at, err)
			}
			if rows := p.shown(); !settled(rows, before, after) {
				p.t.Fatalf("a failure at %s left:\n%s", s.at, strings.Join(rows, "\n"))
			}
		}
	}
	p.t.Logf("failed at %d statements", len(s.failed))
	if len(s.failed) < 4 {
		p.t.Fatalf("only %d statements were seen", len(s.failed))
	}
	p.check()
}

func allOrNothing(rows, before, after []string) bool {
	return slices.Equal(rows, before) || slices.Equal(rows, after)
}

func eachKeyAllOrNothing(rows, before, after []string) bool {
	for id := range 15 {
		of := func(rows []string) []string {
			return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return !strings.Contains(row, fmt.Sprintf(` id="%d" `, id)) })
		}
		if !allOrNothing(of(rows), of(before), of(after)) {
			return false
		}
	}
	return true
}

func TestFailureAfterEveryStatementOfABatch(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks)
		p.Do("run", p.batch())
		var only *regexp.Regexp
		if on == rig.DuckDB { // where each run costs several times as much
			only = storedWrites
		}
		(&sweep{only: only}).through(p, runner.Job{}, p.batch, allOrNothing)
	})
}

func TestFailureInAFirstBatch(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks)
		(&sweep{only: creations}).through(p, runner.Job{}, p.batch, func(rows, before, after []string) bool {
			if len(rows) == 0 {
				p.same("the database", p.Tables(t), nil)
			}
			return allOrNothing(rows, before, after)
		})
	})
}

func TestFailureInASplitBatch(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks)
		p.Do("run", p.batch())
		(&sweep{only: commits}).through(p, runner.Job{TransactionRows: 5}, p.batch, eachKeyAllOrNothing)
		if status := p.status(); status.Events != int64(len(p.events)) {
			t.Fatalf("the ledger counts %d events of %d", status.Events, len(p.events))
		}
	})
}

func TestFailureInASplitSnapshot(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleSnapshots+peopleAggregate+peopleSinks)
		p.Do("run", p.snapshot(), p.snapshot(), p.snapshot())
		(&sweep{only: commits}).through(p, runner.Job{TransactionRows: 5}, p.snapshot, eachKeyAllOrNothing)
	})
}

// A run that is retried from within must still set up and deliver every sink.
func TestLostConnectionWhileAFlowOpens(t *testing.T) {
	t.Parallel()
	for _, at := range []string{"CREATE TABLE IF NOT EXISTS `people` ", "INSERT INTO `people__scd2c_sinks`", "ALTER TABLE `people` ", "UPDATE `people__scd2c_flow`"} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			rig.Each(t, func(t *testing.T, on string) {
				p := newPeople(t, on, peopleFeed+"on_new_column: add\n"+peopleAggregate+peopleSinks)
				var once sync.Once
				var notes rig.Transcript
				options := engine.Options{Note: notes.Note, AfterStatement: func(sql string, _ time.Duration) (err error) {
					if strings.HasPrefix(sql, at) {
						once.Do(func() { err = driver.ErrBadConn })
					}
					return err
				}}
				_, err := p.run(options, runner.Job{Files: []string{p.batch(), p.widerBatch()}})
				rig.Must(t, err)
				p.says(rig.Result{Stderr: notes.String()}, 0, "trying again")
				p.check()
			}, rig.MySQL, rig.MariaDB, rig.TiDB)
		})
	}
}

// widerBatch has one more column, which is NULL in all but a delete, so the model need not know of it.
func (p *people) widerBatch() string {
	text := strings.ReplaceAll(p.csv(10), "\n", ",\n")
	return p.Write("wider.csv", strings.Replace(text, "op,\n", "op,note\n", 1)+"99,1,,,,D,gone\n")
}

func TestASplitLoadIsValidatedWhole(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks)
		p.Do("run", p.batch())
		good := peopleHeader
		for id := range 6 {
			good += fmt.Sprintf("%d,60000,Cy,Oslo,1,U\n", id)
		}
		p.says(p.Try("run", p.Write("bad.csv", good+"7,60000,Cy,Oslo,much,U\n"), "--transaction-rows", "4"), 1, "bad.csv:8")
		for id := range 6 { // some of these keys are in the last slice
			p.says(p.Try("run", p.Write("bad.csv", good+fmt.Sprintf("%d,60000,Di,Oslo,1,U\n", id)), "--transaction-rows", "4"), 1, "on_tie")
		}
		if p.check(); p.status().Batches != 1 {
			t.Fatalf("a slice was committed: %+v", p.status())
		}
	})
}
