package streaming

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

func TestFollowADirectory(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+"source: {files: feed/*.csv}\n"+people.Aggregate+people.Sinks)
		p.Batch()
		draft := p.Write("feed/.draft.csv", people.Header+"1,")
		run := p.Follow()
		people.AwaitEvents(t, run, 10)
		rig.EqualLines(t, "the target, to another process", p.Shown(), p.WantedRows())

		p.Write("feed/.draft.csv", p.CSV(10))
		rig.Must(t, os.Rename(draft, strings.Replace(draft, ".draft", "renamed", 1)))
		people.AwaitEvents(t, run, 20)
		rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
		p.Check()
	})
}

func TestFollowWaitsForAReaderOfTheDuckDBFile(t *testing.T) {
	rig.Slow(t)
	p := people.New(t, rig.DuckDB, people.Feed+people.Aggregate+people.Sinks)
	run := p.Follow("-", "--wait", "100ms")
	run.Send(p.CSV(10))
	people.AwaitEvents(t, run, 10)
	var reader *sql.DB
	run.Until("the file is free", func() bool {
		var err error
		reader, err = sql.Open("duckdb", p.Address+"?access_mode=read_only")
		return err == nil
	})
	run.Send(strings.Join(p.Lines(10), ""))
	run.Says("is locked by another process")
	rig.Must(t, reader.Close())
	people.AwaitEvents(t, run, 20)
	rig.Must(t, run.Stdin.Close())
	rig.Exits(t, run.Result(), 0)
	p.Do("run", p.Batch()) // the sinks may have met the reader too
	p.Check()

	holder := p.Open(t)
	r := p.Spawn("run", p.Write("empty.csv", people.Header), "--wait", "0", "--json").Result()
	rig.Must(t, holder.Close())
	rig.Exits(t, r, 1, "is locked by another process")
	rig.Contains(t, r.Stdout, fmt.Sprintf(`"kind":"lock","retryable":true,"holder_pid":%d,`, os.Getpid()))
}

func TestFollowStandardInput(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		run := p.Follow("-", "--batch-rows", "4")
		run.Send(p.CSV(10) + "5,70000,half a rec")
		people.AwaitEvents(t, run, 10)
		rig.Exits(t, run.Stop(os.Interrupt), 0)
		for _, s := range people.SummariesIn(t, run.Stdout.String()) {
			if s.Events > 4 || s.Outcome != runner.Applied {
				t.Fatalf("a batch was %+v", s)
			}
		}
		p.Check()

		// More than a pipe holds, so the run is surely reading by the time that it is sent.
		once := p.Spawn("run", "-")
		once.Send(people.Header + strings.Repeat("5,70000,Cy,Oslo,1,U\n", 100_000))
		rig.Exits(t, once.Stop(os.Interrupt), 1, "interrupted")
		p.Check()
	})
}

func TestSignalDuringALongStatement(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		p.Do("run", p.Batch())
		p.SetSpec(people.Feed + "source: {table: endless}\n" + people.Aggregate + people.Sinks)
		endless := "CREATE VIEW endless AS SELECT 1 AS id, SLEEP(1000) AS seq, 'a' AS name, " +
			"'b' AS city, 1 AS spend, 'U' AS op"
		if on == rig.DuckDB {
			endless = "CREATE VIEW endless AS SELECT 1 AS id, max(hash(range)) % 9 AS seq, " +
				"'a' AS name, 'b' AS city, 1 AS spend, 'U' AS op FROM range(1000000000000)"
		}
		if on == rig.Postgres {
			endless = strings.Replace(endless, "SLEEP(1000)", "length(pg_sleep(1000)::TEXT)", 1)
		}
		p.Exec(t, endless)
		if on == rig.DuckDB { // which no other process can look into
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := runner.Run(ctx, p.Config(engine.Options{}), runner.Job{Progress: func(runner.Progress) {
				time.AfterFunc(100*time.Millisecond, cancel)
			}})
			if !errors.Is(err, context.Canceled) {
				t.Fatalf("the run ended with %v", err)
			}
		} else {
			run := p.Spawn("run")
			sleepers := func() int {
				return len(p.Query(t, p.Pick("",
					"SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'",
					"SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")))
			}
			run.Until("the statement runs", func() bool { return sleepers() == 1 })
			rig.Exits(t, run.Stop(syscall.SIGTERM), 1, "interrupted")
			rig.Until(t, "the server has stopped it too", func() bool { return sleepers() == 0 })
		}
		p.Do("run", p.Batch())
		p.Check()
	}, rig.DuckDB, rig.MySQL, rig.MariaDB, rig.Postgres)
}

func TestFollowATableWithALateCommit(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Table+people.Aggregate+people.Sinks)
		p.Exec(t, people.TableDDL)
		slow := p.Begin(t, p.Insertion(1, 1))
		p.Exec(t, p.Insertion(2, 10))
		run := p.Follow("--batch-rows", "4")
		people.AwaitEvents(t, run, 10)
		p.Exec(t, p.Insertion(12, 1))
		people.AwaitEvents(t, run, 11)
		rig.Must(t, slow.Commit())
		people.AwaitEvents(t, run, 12)
		if summaries := people.SummariesIn(t, run.Stdout.String()); summaries[0].Events != 4 || len(summaries) != 5 {
			t.Fatalf("the batches were %+v", summaries)
		}
		run.Kill()
		p.Exec(t, p.Insertion(13, 3))
		if printed := p.Do("run", "--json"); people.EventsIn(t, printed) != 3 {
			t.Fatalf("the next run did not carry on: %s", printed)
		}
		p.Check()
	}, rig.Servers...)
}

func TestFollowATopic(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, "")
		topic := kafkatest.New(t, 2)
		p.SetSpec(people.Feed + "source: {kafka: " + rig.TopicKeys(topic) + "}\n" + people.Aggregate + people.Sinks)
		topic.Produce(0, p.Messages(6)...)
		run := p.Follow("--batch-rows", "4")
		topic.Produce(1, p.Messages(4)...)
		people.AwaitEvents(t, run, 10)
		run.Kill()

		topic.Produce(0, p.Messages(5)...)
		before := p.Status().Position
		for _, at := range []string{"__scd2c_positions", "COMMIT"} {
			_, err := p.Run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
				if first, _, _ := strings.Cut(sql, "("); strings.Contains(first, at) &&
					people.StoredWrites.MatchString(sql) && !strings.HasPrefix(sql, "DELETE") {
					return rig.ErrInjected
				}
				return nil
			}}, runner.Job{})
			if status := p.Status(); !errors.Is(err, rig.ErrInjected) ||
				(status.Position == before) != (status.Events == 10) {
				t.Fatalf("the position and the batch were not stored together: %v, %+v", err, status)
			}
		}
		p.Do("run")
		if p.Check(); p.Status().Events != 15 {
			t.Fatalf("a message was read twice: %+v", p.Status())
		}

		end := p.Status().Position
		again := people.SummariesIn(t, p.Do("run", "--from-start", "--json"))
		if len(again) != 1 || again[0].Repeated != 15 || p.Status().Position != end {
			t.Fatalf("--from-start gave %+v, and %+v", again, p.Status())
		}
		p.Check()
	})
}

func TestFollowDebeziumOnATopic(t *testing.T) {
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, "")
		topic := kafkatest.New(t, 1)
		p.SetSpec("target: people\nkeys: [id]\nsource: {format: debezium, kafka: " + rig.TopicKeys(topic) + "}\n")
		message := func(op, before, after string, position int) string {
			return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"mysql",`+
				`"db":"shop","table":"people","file":"binlog.000001","pos":%d,"row":0,"ts_ms":%d000}}`,
				op, before, after, position, position)
		}
		run := p.Follow()
		topic.Produce(0, message("c", "null", `{"id":1,"name":"Ann"}`, 10),
			message("d", `{"id":1,"name":"Bo"}`, "null", 30), "")
		people.AwaitEvents(t, run, 2)
		topic.Produce(0, message("u", `{"id":1,"name":"Ann"}`, `{"id":1,"name":"Bo"}`, 20))
		people.AwaitEvents(t, run, 3)
		rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
		rig.EqualLines(t, "the target", p.Shown(), []string{
			fmt.Sprint(model.Row{
				"id": "1", "name": "Ann", "__START_AT": "1970-01-01T00:00:10Z", "__END_AT": "1970-01-01T00:00:20Z",
			}),
			fmt.Sprint(model.Row{
				"id": "1", "name": "Bo", "__START_AT": "1970-01-01T00:00:20Z", "__END_AT": "1970-01-01T00:00:30Z",
			}),
		})
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+"on_new_column: add\n"+people.Aggregate+people.Sinks)
		// rehearsed does a dry run and then the run, which must count the same.
		rehearsed := func(unchanged func() []string, files ...string) {
			t.Helper()
			before := unchanged()
			tried := people.SummariesIn(t, p.Do("run", append(files, "--json", "--dry-run")...))
			rig.EqualLines(t, "after a dry run, the database", unchanged(), before)
			for i, s := range people.SummariesIn(t, p.Do("run", append(files, "--json")...)) {
				s.Outcome, s.Seconds, s.ID, s.Batch = runner.Tried, tried[i].Seconds, tried[i].ID, tried[i].Batch
				if s != tried[i] {
					t.Fatalf("the dry run said %+v, and the run %+v", tried[i], s)
				}
			}
			p.Check()
		}
		rehearsed(func() []string {
			if on != rig.DuckDB {
				return append(p.Tables(t), p.SinkLines("*")...)
			}
			entries, err := os.ReadDir(strings.TrimSuffix(p.Address, "test.duckdb"))
			return append(p.SinkLines("*"), fmt.Sprint(entries, err))
		}, p.Batch(), p.Batch())
		everything := func() (rows []string) {
			if on == rig.DuckDB {
				file, err := os.ReadFile(p.Address)
				return append(p.SinkLines("*"), fmt.Sprintf("%x %v", sha256.Sum256(file), err))
			}
			for _, table := range p.Tables(t) {
				rows = append(append(rows, table), slices.Sorted(slices.Values(p.Query(t, "SELECT * FROM "+table)))...)
			}
			return append(rows, p.SinkLines("*")...)
		}
		rehearsed(everything, p.Batch(), p.Batch())
		rehearsed(everything, p.WiderBatch(), p.Batch())

		p.SetSpec(people.Table + "on_new_column: add\n" + people.Aggregate + people.Sinks)
		p.Exec(t, people.TableDDL, p.Insertion(0, 10), "ALTER TABLE changes ADD COLUMN note TEXT")
		rehearsed(everything)
		p.Exec(t, p.Insertion(10, 5))
		rehearsed(everything)
	})
}

func TestEmitEvery(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		every := func(period string) string {
			return people.Feed + people.Aggregate + "    emit_every: " + period + people.Sinks
		}
		p := people.New(t, on, every("1h"))
		p.Do("run", p.Batch(), p.Batch(), p.Batch())
		if p.Check(); len(p.SinkLines("totals")) != len(p.WantedGroups()) {
			t.Fatalf("each group must go out once, at the end:\n%s", p.SinkLines("totals"))
		}

		emitted := p.SinkLines("totals")
		for i, op := range []model.Action{model.Upsert, model.Delete} {
			p.Events = append(p.Events, model.Event{
				Action: op, Key: "20", Sequence: []int64{int64(i)},
				Values: model.Row{"seq": "0", "name": "Cy", "city": "Oslo", "spend": "99"},
			})
		}
		p.Do("run", p.Write("in.csv", people.Header+"20,0,Cy,Oslo,99,U\n"),
			p.Write("out.csv", people.Header+"20,1,,,,D\n"))
		rig.EqualLines(t, "after a change that was undone, the sink", p.SinkLines("totals"), emitted)

		run := p.Follow("-")
		run.Send(people.Header + "21,0,Cy,Bern,1,U\n")
		p.Events = append(p.Events, model.Event{
			Key: "21", Sequence: []int64{0}, Values: model.Row{"seq": "0", "name": "Cy", "city": "Bern", "spend": "1"},
		})
		people.AwaitEvents(t, run, 1)
		run.Kill()
		rig.EqualLines(t, "within the period, the sink", p.SinkLines("totals"),
			emitted)
		if p.Status().Aggregates[0].Waiting != 1 {
			t.Fatalf("nothing waits: %+v", p.Status())
		}

		p.SetSpec(every("50ms"))
		run = p.Follow("-")
		run.Until("what waited goes out without a new batch", func() bool {
			return len(p.SinkLines("totals")) == len(emitted)+1
		})
		rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
		p.Check()
	})
}
