package integration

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

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/kafkaclient/kafkatest"
	"github.com/scd2c/scd2c/internal/runner"
)

var servedEngines = []string{rig.MySQL, rig.MariaDB, rig.TiDB}

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, "")
		p.SetSpec(peopleFeed + "source: {files: feed/*.csv}\n" + peopleAggregate + p.everySink())
		// The span settles near a run's length, however busy the machine is.
		span, kills := 200*time.Millisecond, 0
		for kills < 10 {
			if kills%3 == 0 {
				p.batch()
			}
			run := p.Spawn("run", "--transaction-rows", "5")
			deadline := time.Now().Add(time.Duration(p.random.Float64() * float64(span)))
			rig.Until(t, "its moment", func() bool { return run.Ended() || time.Now().After(deadline) })
			run.Kill()
			if r := run.Result(); r.Code == -1 {
				span, kills = span*3/2, kills+1
			} else {
				span /= 2
				p.batch()
				p.says(r, 0, "")
			}
		}
		p.Do("run", "--transaction-rows", "5")
		p.check()
		p.Do("verify")
		if status := p.status(); status.Events != int64(len(p.events)) {
			t.Fatalf("the ledger counts %d events of %d", status.Events, len(p.events))
		}
	})
}

// Every transaction's first COMMIT is cut. Each batch must be reported once, as applied, with its own counts.
func TestConnectionCutAtCommit(t *testing.T) {
	t.Parallel()
	feed := peopleFeed + peopleAggregate + peopleSinks
	sources := map[string]func(p *people) (load func() []string){
		"file": func(p *people) func() []string { return func() []string { return []string{p.batch()} } },
		"split": func(p *people) func() []string {
			return func() []string { return []string{p.batch(), "--transaction-rows", "5"} }
		},
		"snapshot": func(p *people) func() []string {
			p.SetSpec(peopleSnapshots + peopleAggregate + peopleSinks)
			return func() []string { return []string{p.snapshot()} }
		},
		"table": func(p *people) func() []string {
			p.SetSpec(peopleTable + peopleAggregate + peopleSinks)
			p.Exec(p.t, peopleTableDDL)
			return func() []string { p.Exec(p.t, p.insertion(10*len(p.events), 10)); return nil }
		},
		"topic": func(p *people) func() []string {
			topic := kafkatest.New(p.t, 1)
			p.SetSpec(feed + "source: {kafka: " + topicKeys(topic) + "}\n")
			return func() []string { topic.Produce(0, p.messages(10)...); return nil }
		},
	}
	for name, source := range sources {
		for when, cut := range map[string]rig.Cut{"before": rig.CutBefore, "after": rig.CutAfter} {
			t.Run(name+"/"+when, func(t *testing.T) {
				t.Parallel()
				rig.Each(t, func(t *testing.T, on string) {
					p := newPeople(t, on, feed)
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
						if p.says(r, 0, "trying again"); strings.Count(r.Stdout, "\n") != 1 || !strings.Contains(r.Stdout, ": 10 events read") {
							t.Fatalf("the run printed %s", r.Stdout)
						}
					}
					if p.check(); p.status().Events != 20 {
						t.Fatalf("a batch went in twice: %+v", p.status())
					}
				}, servedEngines...)
			})
		}
	}
}

func TestTwoWritersRace(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks)
		a, b, c := p.batch(), p.batch(), p.batch()
		first, second := p.Spawn("run", a, b, c, "--wait", "80s"), p.Spawn("run", c, b, a, "--wait", "80s")
		p.says(first.Result(), 0, "")
		p.says(second.Result(), 0, "")
		if printed := first.Stdout.String() + second.Stdout.String(); strings.Count(printed, "skipped") != 3 || p.status().Batches != 3 {
			t.Fatalf("each batch must be applied once:\n%s", printed)
		}
		p.check()

		following := p.Spawn("run", "--follow", "--json", filepath.Dir(a))
		awaitSummaries(t, following, 3)
		p.says(p.Try("run", a, "--wait", "0"), 1, "another process is writing to the flow people")
	})
}

func entersLedger(sql string) bool {
	return strings.HasPrefix(sql, "INSERT INTO `people__scd2c_ledger`")
}

// The first writer's connection is killed in the middle of a batch, which a second writer then applies.
func TestLostLock(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks)
		p.Do("run", p.batch())
		contested := p.batch()
		var once sync.Once
		summaries, err := p.run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
			if entersLedger(sql) {
				once.Do(func() {
					p.killConnections()
					p.Do("run", contested, p.batch())
				})
			}
			return nil
		}}, runner.Job{Files: []string{contested}})
		rig.Must(t, err)
		if summaries[0].Outcome != runner.Skipped || p.status().Batches != 3 {
			t.Fatalf("the batch was not skipped: %+v", summaries)
		}
		p.check()
	}, servedEngines...)
}

// killConnections ends the sessions on the test's own database.
func (p *people) killConnections() {
	db := p.Open(p.t)
	defer func() { rig.Must(p.t, db.Close()) }()
	for _, id := range p.Query(p.t, "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()") {
		_, _ = db.Exec("KILL " + id) // it may have ended by itself
	}
}

func TestDeadlockIsRetried(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks)
		p.Do("run", p.batch())
		p.Exec(t, "CREATE TABLE ballast (n INT PRIMARY KEY)")
		// InnoDB rolls back the transaction that has written less.
		ballast := "INSERT INTO ballast VALUES (0)"
		for n := range 3000 {
			ballast += fmt.Sprintf(", (%d)", n+1)
		}
		rival := p.begin(ballast, "UPDATE people SET spend = spend + 1")
		var once sync.Once
		var notes rig.Transcript
		var waiting sync.WaitGroup
		_, err := p.run(engine.Options{Note: notes.Note, AfterStatement: func(sql string, _ time.Duration) error {
			if entersLedger(sql) {
				once.Do(func() {
					waiting.Go(func() {
						_, _ = rival.ExecContext(context.Background(), "UPDATE people__scd2c_ledger SET late = 0 WHERE batch = 2")
						_ = rival.Rollback()
					})
				})
			}
			return nil
		}}, runner.Job{Files: []string{p.batch()}})
		waiting.Wait()
		rig.Must(t, err)
		p.says(rig.Result{Stderr: notes.String()}, 0, "Deadlock")
		p.check()
	}, rig.MySQL, rig.MariaDB)
}

// A second try reads the table again, and must not take the first try's slices for its own.
func TestTableGrowsBetweenTriesOfASplitBatch(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleTable+peopleAggregate+peopleSinks)
		p.Exec(t, peopleTableDDL, p.insertion(0, 10))
		p.Do("run")
		p.Exec(t, p.insertion(100, 21))
		var once sync.Once
		_, err := p.run(engine.Options{AfterStatement: func(sql string, _ time.Duration) (err error) {
			if sql == "COMMIT" {
				once.Do(func() {
					p.Exec(t, p.insertion(200, 19))
					err = driver.ErrBadConn
				})
			}
			return err
		}}, runner.Job{TransactionRows: 20})
		rig.Must(t, err)
		p.check()
	}, servedEngines...)
}
