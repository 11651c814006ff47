package semantics

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/graphs"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// TestRandomGraphsMatchTheModel is TestRandomFlowsMatchTheModel for joined flows, and has the same settings.
func TestRandomGraphsMatchTheModel(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	var shrinking atomic.Bool // it is slow, so only the first failure is shrunk
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		first, cases := setting(t, "SCD2C_TEST_SEED", uint64(crc32.ChecksumIEEE([]byte(engine)))), uint64(2)
		switch {
		case os.Getenv("SCD2C_TEST_SEED") != "", engine == rig.Trino, engine == rig.DuckDB:
			cases = 1
		case engine == rig.Postgres:
			cases = 8
		}
		var traced, partial atomic.Int64
		t.Cleanup(func() { checkIncremental(t, traced.Load(), partial.Load()) })
		for i := range setting(t, "SCD2C_TEST_CASES", cases) {
			t.Run(fmt.Sprint(first+i), func(t *testing.T) {
				t.Parallel()
				s := graphs.Draw(first + i)
				p := playGraph(engine, s)
				traced.Add(p.traced)
				partial.Add(p.partial)
				if p.failure == "" {
					return
				}
				t.Errorf("%sTo play it again: SCD2C_TEST_SEED=%d scripts/test ./integration/semantics "+
					"-run RandomGraphs/%s", p.failure, first+i, engine)
				if !shrinking.Swap(true) {
					p = shrinkGraph(t, engine, s, p)
					t.Logf("The smallest scenario found that fails:\n%s%s", &p.transcript, p.failure)
				}
			})
		}
	})
}

// checkIncremental keeps the test from passing because every run takes all keys.
// A batch may well lead to all the keys of a small flow, so only many runs can tell.
func checkIncremental(t *testing.T, traced, partial int64) {
	t.Logf("%d of %d runs after recorded batches worked out only some of their rows", partial, traced)
	if traced >= 80 && partial*3 < traced*2 {
		t.Errorf("too few runs were incremental")
	}
}

func shrinkGraph(t *testing.T, engine string, s graphs.Scenario, failed *graphPlay) *graphPlay {
	deadline := time.Now().Add(time.Duration(setting(t, "SCD2C_TEST_SHRINK_SECONDS", 120)) * time.Second)
	graphs.Shrink(s, func(smaller graphs.Scenario) bool {
		if time.Now().After(deadline) {
			return false
		}
		p := playGraph(engine, smaller)
		if p.failure != "" {
			failed = p
		}
		return p.failure != ""
	})
	return failed
}

// graphPlay is a scenario up to its first failure.
type graphPlay struct {
	*rig.Flow
	t          rig.T
	transcript strings.Builder
	failure    string
	readers    map[string]*timesReader // by flow
	// How many runs of a flow with rows followed a record, and how many of those worked out fewer rows than it has.
	traced, partial int64
}

func playGraph(engine string, s graphs.Scenario) *graphPlay {
	p := &graphPlay{readers: map[string]*timesReader{}}
	p.failure = rig.Attempt(func(t rig.T) {
		p.t, p.Flow = t, rig.NewFlow(t, engine, "")
		p.KeepOpen()
		p.UseThreads()
		for _, step := range s.Steps() {
			p.play(step)
		}
	})
	return p
}

func (p *graphPlay) turnTo(flow string) { p.SpecPath = filepath.Join(p.Dir, flow+".yaml") }

func (p *graphPlay) write(files []graphs.File) (names, paths []string) {
	for _, file := range files {
		fmt.Fprintf(&p.transcript, "$ cat %s\n%s", file.Name, file.Text)
		names, paths = append(names, file.Name), append(paths, p.Write(file.Name, p.Localized(file.Text)))
	}
	return names, paths
}

func (p *graphPlay) play(step graphs.Step) {
	p.turnTo(step.Flow)
	p.write(step.Specs)
	names, paths := p.write(step.Files)
	if step.Undoes != "" {
		step.Args = append(step.Args, "--batch", batchesOf(p.Flow, []string{step.Undoes}))
	}
	fmt.Fprintf(&p.transcript, "$ scd2c %s %s.yaml %s\n", step.Command, step.Flow,
		strings.Join(slices.Concat(step.Args, names), " "))
	sent := 0
	if step.Erased != nil {
		sent = p.timesSent(step.Erased.Value)
	}
	printed := p.Do(step.Command, slices.Concat(step.Args, paths)...)
	for _, want := range step.Targets {
		p.check(want, step.Command)
	}
	if step.Erased != nil {
		p.checkErased(step.Erased, sent)
	}
	if step.Traced && len(step.Targets[0].Rows) > 0 {
		var summary struct{ Events int }
		rig.Must(p.t, json.Unmarshal([]byte(printed), &summary))
		if p.traced++; summary.Events < len(step.Targets[0].Rows) {
			p.partial++
		}
	}
}

func (p *graphPlay) check(want graphs.Target, command string) {
	p.turnTo(want.Flow)
	what := fmt.Sprintf("after %s, %s", command, want.Flow)
	rows := p.Rows()
	if strings.Contains(rig.ReadFile(p.t, p.SpecPath), "changed_at") {
		p.readers[want.Flow] = cmp.Or(p.readers[want.Flow], &timesReader{})
		p.readers[want.Flow].read(p.t, rows, false)
	}
	rig.EqualRows(p.t, what, rows, want.Rows)
	if want.Aggregate != "" {
		rig.EqualRows(p.t, what+"'s aggregate", p.Rows(want.Aggregate), want.Groups)
	}
	if want.Replays {
		rig.EqualRows(p.t, what+"'s sink", p.SinkRows(want.Flow), want.Rows)
	}
}

func (p *graphPlay) timesSent(value string) int {
	return strings.Count(strings.Join(p.SinkLines("*"), ""), value)
}

var recordName = regexp.MustCompile(`([a-z]+\d+)(_[0-9a-f]{8})?__scd2c_touched$`)

func (p *graphPlay) checkErased(erased *graphs.Erasure, sent int) {
	if p.timesSent(erased.Value) != sent {
		p.t.Fatalf("forget has sent %s to a sink", erased.Value)
	}
	for table, rows := range p.Contents() {
		record := recordName.FindStringSubmatch(table)
		checksKey := record != nil && erased.Key != nil && slices.Contains(erased.Flows, record[1])
		for _, row := range rows {
			if strings.Contains(row, erased.Value) ||
				checksKey && strings.Contains(row+"|", "|"+strings.Join(erased.Key, "|")+"|") {
				p.t.Fatalf("after forget of %s, %s still has %s", erased.Value, table, row)
			}
		}
	}
}
