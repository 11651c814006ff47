package streaming

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

// flowIn writes the spec of a flow of people that reads feed/ beside it.
func flowIn(p *people.Flow, target, more string) {
	p.SetSpec(strings.Replace(people.Feed, "people", target, 1) + "source: {files: feed}\n" + more)
}

// warehouse makes flows that share a folder and a database, each in a folder of its own.
func warehouse(t *testing.T, on string, targets ...string) (root *rig.Flow, flows []*people.Flow) {
	root = rig.NewFlow(t, on, "")
	root.SpecPath = root.Dir
	for i, target := range targets {
		p := people.NewSerial(t, rig.DuckDB, "")
		p.Database, p.Dir = root.Database, filepath.Join(root.Dir, target)
		p.Lines(i) // so that no two flows get the same events
		p.Events = nil
		flowIn(p, target, "sinks: {audit: {dir: out/audit}}\n")
		flows = append(flows, p)
	}
	return root, flows
}

func TestAFolderComesOutRightAfterKills(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		t.Parallel()
		targets := []string{"a", "b", "c", "d"}
		if on == rig.DuckDB || on == rig.Postgres { // whose flows may race to make a schema
			targets = []string{"dim.a", "dim.b", "c", "d"}
		}
		root, flows := warehouse(t, on, targets...)
		for _, p := range flows {
			for range 4 {
				p.Batch()
			}
		}
		for _, after := range []int{1, 3, 5} { // the other flows are then in the middle of a batch
			run := root.Spawn("run", "--follow", "--json", "--parallel", "3", "--wait", "1m")
			run.Until("some batches are in", func() bool {
				printed := run.Stdout.String()
				return strings.Count(printed, `"applied"`) >= after || strings.Count(printed, "\n") == 4*len(flows)
			})
			run.Kill()
			if printed := run.Stdout.String(); strings.Contains(printed, `"failed"`) {
				t.Fatal(printed)
			}
		}
		root.Do("run", "--wait", "1m")
		for _, p := range flows {
			rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
			rig.EqualRows(t, "the sink", p.SinkRows("audit"), p.Rows())
		}
		root.Do("status", "--check")
	})
}

func TestAFollowedFolderIsMonitored(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	root, flows := warehouse(t, rig.DuckDB, "good", "bad")
	good, bad := flows[0], flows[1]
	flowIn(good, "good", "sinks: {audit: {dir: out/audit}, stuck: {dir: blocked/out}}\n")
	good.Write("blocked", "a file where the sink needs a folder")
	root.Write("copy.yaml", "{target: copy, keys: id, sequence_by: seq, on_new_column: ignore, "+
		"columns: {id: bigint, seq: bigint}, source: {table: good, cursor: seq}}")
	good.Batch()
	bad.Batch()
	badFile := bad.Write("feed/wrong.csv", people.Header+",1,Cy,Oslo,1,U\n")

	run := root.Spawn("run", "--follow", "--metrics", "127.0.0.1:0")
	run.Says("/metrics\n")
	url := regexp.MustCompile(`http://\S+`).FindString(run.Stderr.String())
	for _, metric := range []string{
		`flow_up{flow="good"} 1`, `batches_total{flow="good"} 1`, `events_total{flow="good"} 10`,
		`lag_seconds{flow="good"} 0`,
		`flow_up{flow="bad"} 0`, `batches_total{flow="copy"} 1`,
		`sink_lag_batches{flow="good",sink="audit"} 0`, `sink_lag_batches{flow="good",sink="stuck"} 1`,
		`sink_failing{flow="good",sink="stuck"} 1`,
	} {
		run.Until(metric, func() bool { return strings.Contains(scrape(t, url), "\nscd2c_"+metric+"\n") })
	}
	rig.Contains(t, scrape(t, url), `scd2c_errors_total{flow="bad",kind="fatal"} `)
	rig.Exits(t, root.Try("status", "--check", "--wait", "1m"), 3, "bad:   the last run failed",
		"wrong.csv", "good:   the sink stuck fails")
	r := run.Stop(syscall.SIGTERM)
	rig.Exits(t, r, 1, "1 of 3 flows failed")
	for line := range strings.Lines(r.Stdout + r.Stderr) {
		if !regexp.MustCompile(`^20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z `).MatchString(line) {
			t.Errorf("this line has no time: %s", line)
		}
	}

	// A follower that finds the bad file gone clears the failure, though it has nothing to apply.
	rig.Must(t, os.Remove(badFile))
	again := bad.Follow()
	again.Until("the flow is healthy", func() bool { return bad.Try("status", "--check").Code == 0 })
}

func TestAFailedFlowOfAFollowedFolderStartsAgain(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	root, flows := warehouse(t, rig.DuckDB, "good", "bad")
	bad := flows[1]
	flows[0].Batch()
	badFile := bad.Write("feed/wrong.csv", people.Header+",1,Cy,Oslo,1,U\n")
	run := root.Spawn("run", "--follow")
	run.Says("wrong.csv")

	rig.Must(t, os.Remove(badFile))
	bad.Batch()
	run.Until("its batch is applied", func() bool {
		return strings.Contains(run.Stdout.String(), "bad/feed/0001.csv: batch 1: ")
	})
	rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
	rig.EqualLines(t, "the target", bad.Shown(), bad.WantedRows())
}

func scrape(t *testing.T, url string) string {
	response, err := http.Get(url)
	rig.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	return string(text)
}

// Between them, busy flows would keep the file open for good.
func TestBusyFlowsLeaveTheDuckDBFileToOthers(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	root := rig.NewFlow(t, rig.DuckDB, "")
	root.Exec(t, "CREATE TABLE items AS SELECT 1 AS id")
	for i := range 3 {
		root.SpecPath = root.Write(fmt.Sprint(i, ".yaml"),
			fmt.Sprintf("{target: t%d, keys: id, source: {table: items, snapshots: true}}", i))
	}
	run := rig.Spawn(t, nil, "scd2c", "run", root.Dir, "--db", root.Address, "--follow", "--batch-interval", "1ms")
	run.Until("each flow is at work", func() bool { return strings.Count(run.Stdout.String(), ": batch 2: ") == 3 })
	root.Do("undo", "--batch", "1", "--yes", "--wait", "2m")
	before := strings.Count(run.Stdout.String(), " t2: ")
	run.Until("the flow carries on", func() bool { return strings.Count(run.Stdout.String(), " t2: ") > before })
	rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
}

func TestCheckAsksTheTopic(t *testing.T) {
	p := people.New(t, rig.DuckDB, "")
	topic := kafkatest.New(t, 1)
	p.SetSpec(people.Feed + "source: {kafka: " + rig.TopicKeys(topic) + "}\n")
	topic.Produce(0, p.Messages(2)...)
	p.Do("run")
	p.Do("status", "--check")
	topic.Produce(0, p.Messages(1)...)
	rig.Exits(t, p.Try("status", "--check"), 3, "input waits: topic "+topic.Topic)
	p.Do("status", "--check", "--max-wait", "1h")
}

func TestTheScriptsOfAFolderRunAsOne(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		t.Parallel()
		root := rig.NewFlow(t, on, "{target: later_one, keys: id, sequence_by: seq, on_new_column: ignore, "+
			"columns: {id: int, seq: int}, source: {table: earlier}}")
		root.Write("z.yaml", "{target: earlier, keys: id, sequence_by: seq, columns: {id: int, "+
			"seq: int, v: text}, source: {table: changes}}")
		root.Exec(t, "CREATE TABLE changes (id INT, seq INT, v TEXT)", "INSERT INTO changes VALUES (1, 2, 'x')")
		root.SpecPath = root.Dir
		rig.Exits(t, root.Pipe(t, root.Do("compile", "--dialect", on)), 0)
		rig.Lists(t, root.Query(t, "SELECT id, seq FROM later_one"), "1|2")
	})
}
