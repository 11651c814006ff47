package crash

import (
	"context"
	"database/sql/driver"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

// Every transaction's first COMMIT is cut. Each batch must be reported once, as applied, with its own counts.
func TestConnectionCutAtCommit(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	feed := people.Feed + people.Aggregate + people.Sinks
	sources := map[string]func(p *people.Flow) (load func() []string){
		"file": func(p *people.Flow) func() []string { return func() []string { return []string{p.Batch()} } },
		"split": func(p *people.Flow) func() []string {
			return func() []string { return []string{p.Batch(), "--transaction-rows", "5"} }
		},
		"snapshot": func(p *people.Flow) func() []string {
			p.SetSpec(people.Snapshots + people.Aggregate + people.Sinks)
			return func() []string { return []string{p.Snapshot()} }
		},
		"table": func(p *people.Flow) func() []string {
			p.SetSpec(people.Table + people.Aggregate + people.Sinks)
			p.Exec(p.T, people.TableDDL)
			return func() []string { p.Exec(p.T, p.Insertion(10*len(p.Events), 10)); return nil }
		},
		"topic": func(p *people.Flow) func() []string {
			topic := kafkatest.New(p.T, 1)
			p.SetSpec(feed + "source: {kafka: " + rig.TopicKeys(topic) + "}\n")
			return func() []string { topic.Produce(0, p.Messages(10)...); return nil }
		},
	}
	for name, source := range sources {
		for when, cut := range map[string]rig.Cut{"before": rig.CutBefore, "after": rig.CutAfter} {
			t.Run(name+"/"+when, func(t *testing.T) {
				t.Parallel()
				rig.Each(t, func(t *testing.T, on string) {
					p := people.New(t, on, feed)
					load := source(p)
					var seen atomic.Int64
					proxy := p.Proxy(t, func(sql string) rig.Cut {
						if sql == "COMMIT" && (seen.Add(1)%2 == 1 || cut == rig.CutAfter) {
							return cut
						}
						return rig.Pass
					})
					for range 2 {
						r := p.Try("run", append(load(), "--db", proxy)...)
						rig.Exits(p.T, r, 0, "trying again")
						if strings.Count(r.Stdout, "\n") != 1 ||
							!strings.Contains(r.Stdout, ": 10 events read") {
							t.Fatalf("the run printed %s", r.Stdout)
						}
					}
					if p.Check(); p.Status().Events != 20 {
						t.Fatalf("a batch went in twice: %+v", p.Status())
					}
				}, rig.Servers...)
			})
		}
	}
}

func TestTwoWritersRace(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		a, b, c := p.Batch(), p.Batch(), p.Batch()
		first, second := p.Spawn("run", a, b, c, "--wait", "80s"), p.Spawn("run", c, b, a, "--wait", "80s")
		rig.Exits(t, first.Result(), 0)
		rig.Exits(t, second.Result(), 0)
		if printed := first.Stdout.String() + second.Stdout.String(); strings.Count(printed, "skipped") != 3 ||
			p.Status().Batches != 3 {
			t.Fatalf("each batch must be applied once:\n%s", printed)
		}
		if p.Check(); on == rig.Trino { // which has no lock
			return
		}

		following := p.Spawn("run", "--follow", "--json", filepath.Dir(a))
		people.AwaitSummaries(t, following, 3)
		rig.Exits(t, p.Try("run", a, "--wait", "0"), 1, "another process is writing to the flow people")
	})
}

// startsWith takes either way to quote a name.
func startsWith(sql, start string) bool {
	return strings.HasPrefix(strings.ReplaceAll(sql, "`", `"`), start)
}

func entersLedger(sql string) bool {
	return strings.Contains(strings.ReplaceAll(sql, "`", `"`), `INSERT INTO "people__scd2c_ledger"`)
}

// The first writer's connection is killed in the middle of a batch, which a second writer then applies.
func TestLostLock(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		p.Do("run", p.Batch())
		contested := p.Batch()
		var once sync.Once
		summaries, err := p.Run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
			if entersLedger(sql) {
				once.Do(func() {
					killConnections(p)
					p.Do("run", contested, p.Batch())
				})
			}
			return nil
		}}, runner.Job{Files: []string{contested}})
		rig.Must(t, err)
		if summaries[0].Outcome != runner.Skipped || p.Status().Batches != 3 {
			t.Fatalf("the batch was not skipped: %+v", summaries)
		}
		p.Check()
	}, rig.Servers...)
}

// killConnections ends the sessions on the test's own database.
func killConnections(p *people.Flow) {
	if p.Engine == rig.Postgres {
		p.Exec(p.T, "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "+
			"WHERE datname = current_database() AND application_name = 'scd2c'")
		return
	}
	db := p.Open(p.T)
	defer func() { rig.Must(p.T, db.Close()) }()
	for _, id := range p.Query(p.T,
		"SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()") {
		_, _ = db.Exec("KILL " + id) // it may have ended by itself
	}
}

func TestDeadlockIsRetried(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		p.Do("run", p.Batch())
		p.Exec(t, "CREATE TABLE ballast (n INT PRIMARY KEY)")
		// InnoDB rolls back the transaction that has written less, but first spares one that has
		// written to a MEMORY table, as a batch does.
		ballast := "INSERT INTO ballast VALUES (0)"
		for n := range 3000 {
			ballast += fmt.Sprintf(", (%d)", n+1)
		}
		// PostgreSQL rolls back the one that looks for a deadlock first.
		rival := p.Begin(t, p.Pick("", ballast, "SET deadlock_timeout = '1h'"), "UPDATE by_city SET top = top + 1",
			p.Pick("", "CREATE TEMPORARY TABLE scratch (n INT) ENGINE = MEMORY",
				"CREATE TEMPORARY TABLE scratch (n INT)"), "INSERT INTO scratch VALUES (1)")
		var once sync.Once
		var notes rig.Transcript
		var waiting sync.WaitGroup
		_, err := p.Run(engine.Options{Note: notes.Note, AfterStatement: func(sql string, _ time.Duration) error {
			if entersLedger(sql) {
				once.Do(func() {
					waiting.Go(func() {
						_, _ = rival.ExecContext(context.Background(), p.Pick("",
							"UPDATE people__scd2c_ledger SET late = 0 WHERE batch = 2", "LOCK people__scd2c_ledger"))
						_ = rival.Rollback()
					})
				})
			}
			return nil
		}}, runner.Job{Files: []string{p.Batch()}})
		waiting.Wait()
		rig.Must(t, err)
		rig.Contains(t, strings.ToLower(notes.String()), "deadlock")
		p.Check()
	}, rig.MySQL, rig.MariaDB, rig.Postgres)
}

// A second try reads the table again, and must not take the first try's slices for its own.
func TestTableGrowsBetweenTriesOfASplitBatch(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Table+people.Aggregate+people.Sinks)
		p.Exec(t, people.TableDDL, p.Insertion(0, 10))
		p.Do("run")
		p.Exec(t, p.Insertion(100, 21))
		var once sync.Once
		_, err := p.Run(engine.Options{AfterStatement: func(sql string, _ time.Duration) (err error) {
			if sql == "COMMIT" {
				once.Do(func() {
					p.Exec(t, p.Insertion(200, 19))
					err = driver.ErrBadConn
				})
			}
			return err
		}}, runner.Job{TransactionRows: 20})
		rig.Must(t, err)
		p.Check()
	}, rig.Servers...)
}
