package integration

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/kafkaclient/kafkatest"
	"github.com/scd2c/scd2c/internal/runner"
)

var peopleTable = strings.NewReplacer("{id:", "{n: bigint, id:", "[op]", "[op, n]").Replace(peopleFeed) + "source: {table: changes, cursor: n}\n"

const peopleTableDDL = "CREATE TABLE changes (n BIGINT PRIMARY KEY, id BIGINT, seq BIGINT, name TEXT, city TEXT, spend BIGINT, op TEXT)"

// insertion adds new events to the table changes, with cursor values from first on.
func (p *people) insertion(first, count int) string {
	var rows []string
	for i, line := range p.lines(count) {
		rows = append(rows, fmt.Sprintf("(%d, '%s')", first+i, strings.ReplaceAll(strings.TrimSpace(line), ",", "', '")))
	}
	return "INSERT INTO changes (n, id, seq, name, city, spend, op) VALUES " + strings.Join(rows, ", ")
}

// messages are new events as JSON.
func (p *people) messages(count int) (messages []string) {
	for _, line := range p.lines(count) {
		c := strings.Split(strings.TrimSpace(line), ",")
		messages = append(messages, fmt.Sprintf(`{"id":%s,"seq":%s,"name":%q,"city":%q,"spend":%s,"op":%q}`, c[0], c[1], c[2], c[3], c[4], c[5]))
	}
	return messages
}

// begin runs statements in a transaction that it leaves open.
func (p *people) begin(statements ...string) *sql.Tx {
	p.t.Helper()
	db := p.Open(p.t)
	tx, err := db.Begin()
	rig.Must(p.t, err)
	p.t.Cleanup(func() { _, _ = tx.Rollback(), db.Close() })
	for _, statement := range statements {
		_, err := tx.Exec(statement)
		rig.Must(p.t, err)
	}
	return tx
}

func (p *people) follow(args ...string) *rig.Background {
	return p.Spawn("run", append(args, "--follow", "--json", "--batch-interval", "20ms")...)
}

func summariesIn(t *testing.T, printed string) (summaries []runner.Summary) {
	for line := range strings.Lines(printed[:strings.LastIndex(printed, "\n")+1]) {
		var s runner.Summary
		rig.Must(t, json.Unmarshal([]byte(line), &s))
		summaries = append(summaries, s)
	}
	return summaries
}

func awaitSummaries(t *testing.T, run *rig.Background, count int) {
	t.Helper()
	run.Until(fmt.Sprint(count, " batches are reported"), func() bool { return len(summariesIn(t, run.Stdout.String())) >= count })
}

func eventsIn(t *testing.T, printed string) (events int64) {
	for _, s := range summariesIn(t, printed) {
		events += s.Events
	}
	return events
}

// awaitEvents waits until the run has applied exactly so many.
func awaitEvents(t *testing.T, run *rig.Background, events int64) {
	t.Helper()
	run.Until(fmt.Sprint(events, " events are applied"), func() bool { return eventsIn(t, run.Stdout.String()) >= events })
	if printed := run.Stdout.String(); eventsIn(t, printed) != events {
		t.Fatalf("wanted %d events:\n%s", events, printed)
	}
}

func (p *people) send(run *rig.Background, text string) {
	_, err := io.WriteString(run.Stdin, text)
	rig.Must(p.t, err)
}

func TestFollowADirectory(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+"source: {files: feed/*.csv}\n"+peopleAggregate+peopleSinks)
		p.batch()
		draft := p.Write("feed/.draft.csv", peopleHeader+"1,")
		run := p.follow()
		awaitEvents(t, run, 10)
		p.same("the target, to another process", p.shown(), p.wantedRows())

		p.Write("feed/.draft.csv", p.csv(10))
		rig.Must(t, os.Rename(draft, strings.Replace(draft, ".draft", "renamed", 1)))
		awaitEvents(t, run, 20)
		p.says(run.Stop(syscall.SIGTERM), 0, "")
		p.check()
	})
}

func TestFollowWaitsForAReaderOfTheDuckDBFile(t *testing.T) {
	p := newPeople(t, rig.DuckDB, peopleFeed+peopleAggregate+peopleSinks)
	run := p.follow("-", "--wait", "100ms")
	p.send(run, p.csv(10))
	awaitEvents(t, run, 10)
	var reader *sql.DB
	run.Until("the file is free", func() bool {
		var err error
		reader, err = sql.Open("duckdb", p.Address+"?access_mode=read_only")
		return err == nil
	})
	p.send(run, strings.Join(p.lines(10), ""))
	run.Says("is locked by another process")
	rig.Must(t, reader.Close())
	awaitEvents(t, run, 20)
	rig.Must(t, run.Stdin.Close())
	p.says(run.Result(), 0, "")
	p.Do("run", p.batch()) // the sinks may have met the reader too
	p.check()

	holder := p.Open(t)
	r := p.Spawn("run", p.Write("empty.csv", peopleHeader), "--wait", "0").Result()
	rig.Must(t, holder.Close())
	p.says(r, 1, "is locked by another process")
}

func TestFollowStandardInput(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks)
		run := p.follow("-", "--batch-rows", "4")
		p.send(run, p.csv(10)+"5,70000,half a rec")
		awaitEvents(t, run, 10)
		p.says(run.Stop(os.Interrupt), 0, "")
		for _, s := range summariesIn(t, run.Stdout.String()) {
			if s.Events > 4 || s.Outcome != runner.Applied {
				t.Fatalf("a batch was %+v", s)
			}
		}
		p.check()

		// More than a pipe holds, so the run is surely reading by the time that it is sent.
		once := p.Spawn("run", "-")
		p.send(once, peopleHeader+strings.Repeat("5,70000,Cy,Oslo,1,U\n", 100_000))
		p.says(once.Stop(os.Interrupt), 1, "interrupted")
		p.check()
	})
}

func TestSignalDuringALongStatement(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks)
		p.Do("run", p.batch())
		p.SetSpec(peopleFeed + "source: {table: endless}\n" + peopleAggregate + peopleSinks)
		endless := "CREATE VIEW endless AS SELECT 1 AS id, SLEEP(1000) AS seq, 'a' AS name, 'b' AS city, 1 AS spend, 'U' AS op"
		if on == rig.DuckDB {
			endless = "CREATE VIEW endless AS SELECT 1 AS id, max(hash(range)) % 9 AS seq, 'a' AS name, 'b' AS city, 1 AS spend, 'U' AS op FROM range(1000000000000)"
		}
		p.Exec(t, endless)
		if on == rig.DuckDB { // which no other process can look into
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := runner.Run(ctx, p.Config(engine.Options{}), runner.Job{Progress: func(runner.Progress) { time.AfterFunc(100*time.Millisecond, cancel) }})
			if !errors.Is(err, context.Canceled) {
				t.Fatalf("the run ended with %v", err)
			}
		} else {
			run := p.Spawn("run")
			sleepers := func() int {
				return len(p.Query(t, "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'"))
			}
			run.Until("the statement runs", func() bool { return sleepers() == 1 })
			p.says(run.Stop(syscall.SIGTERM), 1, "interrupted")
			rig.Until(t, "the server has stopped it too", func() bool { return sleepers() == 0 })
		}
		p.Do("run", p.batch())
		p.check()
	}, rig.DuckDB, rig.MySQL, rig.MariaDB)
}

func TestFollowATableWithALateCommit(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleTable+peopleAggregate+peopleSinks)
		p.Exec(t, peopleTableDDL)
		slow := p.begin(p.insertion(1, 1))
		p.Exec(t, p.insertion(2, 10))
		run := p.follow("--batch-rows", "4")
		awaitEvents(t, run, 10)
		p.Exec(t, p.insertion(12, 1))
		awaitEvents(t, run, 11)
		rig.Must(t, slow.Commit())
		awaitEvents(t, run, 12)
		if summaries := summariesIn(t, run.Stdout.String()); summaries[0].Events != 4 || len(summaries) != 5 {
			t.Fatalf("the batches were %+v", summaries)
		}
		run.Kill()
		p.Exec(t, p.insertion(13, 3))
		if printed := p.Do("run", "--json"); eventsIn(t, printed) != 3 {
			t.Fatalf("the next run did not carry on: %s", printed)
		}
		p.check()
	}, servedEngines...)
}

// A row that appears more than overlap after a higher one was first seen is missed: that is the bound.
func TestCursorSettlesAfterTheOverlap(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, strings.Replace(peopleTable, "n}", "n, overlap: 1ms}", 1)+peopleAggregate+peopleSinks)
		p.Exec(t, peopleTableDDL, p.insertion(10, 10))
		run := p.follow("--batch-rows", "3")
		awaitEvents(t, run, 10)
		p.says(run.Stop(os.Interrupt), 0, "")
		rig.Until(t, "the cursor has passed all rows but the last", func() bool {
			p.Do("run")
			return slices.Equal(p.Query(t, "SELECT cursor_value FROM people__scd2c_seen"), []string{"19"})
		})
		p.Exec(t, "INSERT INTO changes VALUES (1, 1, 70000, 'too', 'late', 1, 'U')", p.insertion(20, 2))
		if printed := p.Do("run", "--json"); eventsIn(t, printed) != 2 {
			t.Fatalf("the run read %s", printed)
		}
		p.check()
	})
}

func TestFollowATopic(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, "")
		topic := kafkatest.New(t, 2)
		p.SetSpec(peopleFeed + "source: {kafka: " + topicKeys(topic) + "}\n" + peopleAggregate + peopleSinks)
		topic.Produce(0, p.messages(6)...)
		run := p.follow("--batch-rows", "4")
		topic.Produce(1, p.messages(4)...)
		awaitEvents(t, run, 10)
		run.Kill()

		topic.Produce(0, p.messages(5)...)
		before := p.status().Position
		for _, at := range []string{"__scd2c_positions", "COMMIT"} {
			_, err := p.run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
				if first, _, _ := strings.Cut(sql, "("); strings.Contains(first, at) && storedWrites.MatchString(sql) && !strings.HasPrefix(sql, "DELETE") {
					return errInjected
				}
				return nil
			}}, runner.Job{})
			if status := p.status(); !errors.Is(err, errInjected) || (status.Position == before) != (status.Events == 10) {
				t.Fatalf("the position and the batch were not stored together: %v, %+v", err, status)
			}
		}
		p.Do("run")
		if p.check(); p.status().Events != 15 {
			t.Fatalf("a message was read twice: %+v", p.status())
		}

		end := p.status().Position
		again := summariesIn(t, p.Do("run", "--from-start", "--json"))
		if len(again) != 1 || again[0].Repeated != 15 || p.status().Position != end {
			t.Fatalf("--from-start gave %+v, and %+v", again, p.status())
		}
		p.check()
	})
}

func TestFollowDebeziumOnATopic(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, "")
		topic := kafkatest.New(t, 1)
		p.SetSpec("target: people\nkeys: [id]\nsource: {format: debezium, kafka: " + topicKeys(topic) + "}\n")
		message := func(op, before, after string, position int) string {
			return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"mysql","db":"shop","table":"people","file":"binlog.000001","pos":%d,"row":0,"ts_ms":%d000}}`,
				op, before, after, position, position)
		}
		run := p.follow()
		topic.Produce(0, message("c", "null", `{"id":1,"name":"Ann"}`, 10), message("d", `{"id":1,"name":"Bo"}`, "null", 30), "")
		awaitEvents(t, run, 2)
		topic.Produce(0, message("u", `{"id":1,"name":"Ann"}`, `{"id":1,"name":"Bo"}`, 20))
		awaitEvents(t, run, 3)
		p.says(run.Stop(syscall.SIGTERM), 0, "")
		p.same("the target", p.shown(), []string{
			fmt.Sprint(model.Row{"id": "1", "name": "Ann", "__START_AT": "1970-01-01T00:00:10Z", "__END_AT": "1970-01-01T00:00:20Z"}),
			fmt.Sprint(model.Row{"id": "1", "name": "Bo", "__START_AT": "1970-01-01T00:00:20Z", "__END_AT": "1970-01-01T00:00:30Z"}),
		})
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+"on_new_column: add\n"+peopleAggregate+peopleSinks)
		// rehearsed does a dry run and then the run, which must count the same.
		rehearsed := func(unchanged func() []string, files ...string) {
			t.Helper()
			before := unchanged()
			tried := summariesIn(t, p.Do("run", append(files, "--json", "--dry-run")...))
			p.same("after a dry run, the database", unchanged(), before)
			for i, s := range summariesIn(t, p.Do("run", append(files, "--json")...)) {
				if s.Outcome, s.Seconds, s.ID, s.Batch = runner.Tried, tried[i].Seconds, tried[i].ID, tried[i].Batch; s != tried[i] {
					t.Fatalf("the dry run said %+v, and the run %+v", tried[i], s)
				}
			}
			p.check()
		}
		rehearsed(func() []string {
			if on != rig.DuckDB {
				return append(p.Tables(t), p.written("*")...)
			}
			entries, err := os.ReadDir(strings.TrimSuffix(p.Address, "test.duckdb"))
			return append(p.written("*"), fmt.Sprint(entries, err))
		}, p.batch(), p.batch())
		everything := func() (rows []string) {
			if on == rig.DuckDB {
				file, err := os.ReadFile(p.Address)
				return append(p.written("*"), fmt.Sprintf("%x %v", sha256.Sum256(file), err))
			}
			for _, table := range p.Tables(t) {
				rows = append(append(rows, table), slices.Sorted(slices.Values(p.Query(t, "SELECT * FROM "+table)))...)
			}
			return append(rows, p.written("*")...)
		}
		rehearsed(everything, p.batch(), p.batch())
		rehearsed(everything, p.widerBatch(), p.batch())

		p.SetSpec(peopleTable + "on_new_column: add\n" + peopleAggregate + peopleSinks)
		p.Exec(t, peopleTableDDL, p.insertion(0, 10), "ALTER TABLE changes ADD COLUMN note TEXT")
		rehearsed(everything)
		p.Exec(t, p.insertion(10, 5))
		rehearsed(everything)
	})
}

func TestEmitEvery(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		every := func(period string) string {
			return peopleFeed + peopleAggregate + "    emit_every: " + period + peopleSinks
		}
		p := newPeople(t, on, every("1h"))
		p.Do("run", p.batch(), p.batch(), p.batch())
		if p.check(); len(p.written("totals")) != len(p.wantedGroups()) {
			t.Fatalf("each group must go out once, at the end:\n%s", p.written("totals"))
		}

		emitted := p.written("totals")
		for i, op := range []model.Action{model.Upsert, model.Delete} {
			p.events = append(p.events, model.Event{Action: op, Key: "20", Sequence: []int64{int64(i)}, Values: model.Row{"seq": "0", "name": "Cy", "city": "Oslo", "spend": "99"}})
		}
		p.Do("run", p.Write("in.csv", peopleHeader+"20,0,Cy,Oslo,99,U\n"), p.Write("out.csv", peopleHeader+"20,1,,,,D\n"))
		p.same("after a change that was undone, the sink", p.written("totals"), emitted)

		run := p.follow("-")
		p.send(run, peopleHeader+"21,0,Cy,Bern,1,U\n")
		p.events = append(p.events, model.Event{Key: "21", Sequence: []int64{0}, Values: model.Row{"seq": "0", "name": "Cy", "city": "Bern", "spend": "1"}})
		awaitEvents(t, run, 1)
		run.Kill()
		if p.same("within the period, the sink", p.written("totals"), emitted); p.status().Aggregates[0].Waiting != 1 {
			t.Fatalf("nothing waits: %+v", p.status())
		}

		p.SetSpec(every("50ms"))
		run = p.follow("-")
		run.Until("what waited goes out without a new batch", func() bool { return len(p.written("totals")) == len(emitted)+1 })
		p.says(run.Stop(syscall.SIGTERM), 0, "")
		p.check()
	})
}
