package semantics

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/scenario"
	"github.com/scd2c/scd2c/internal/command/inspect"
)

// setting reads a whole number from the environment.
func setting(t *testing.T, name string, otherwise uint64) uint64 {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	rig.Must(t, err)
	return n
}

// TestRandomFlowsMatchTheModel plays the same scenarios on each run, and other ones on each engine.
// docs/architecture.md lists its settings.
func TestRandomFlowsMatchTheModel(t *testing.T) {
	t.Parallel()
	var shrinking atomic.Bool // it is slow, so only the first failure is shrunk
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		first, cases := setting(t, "SCD2C_TEST_SEED", uint64(crc32.ChecksumIEEE([]byte(engine)))), uint64(20)
		switch {
		case os.Getenv("SCD2C_TEST_SEED") != "", engine == rig.Trino:
			cases = 1
		case testing.Short():
			cases = 3
		case engine == rig.DuckDB: // where a small batch takes four times as long
			cases = 8
		}
		for i := range setting(t, "SCD2C_TEST_CASES", cases) {
			t.Run(fmt.Sprint(first+i), func(t *testing.T) {
				t.Parallel()
				s := scenario.Draw(first + i)
				transcript, failure := play(engine, s)
				if failure == "" {
					return
				}
				t.Errorf("%sTo play it again: SCD2C_TEST_SEED=%d scripts/test ./integration/semantics "+
					"-run RandomFlows/%s", failure, first+i, engine)
				if shrinking.Swap(true) {
					return
				}
				deadline := time.Now().Add(time.Duration(setting(t, "SCD2C_TEST_SHRINK_SECONDS", 120)) * time.Second)
				scenario.Shrink(s, func(smaller scenario.Scenario) bool {
					if time.Now().After(deadline) {
						return false
					}
					shorter, still := play(engine, smaller)
					if still != "" {
						transcript, failure = shorter, still
					}
					return still != ""
				})
				t.Logf("The smallest scenario found that fails:\n%s%s", transcript, failure)
			})
		}
	})
}

// play runs a scenario up to its first failure, and returns what it did.
func play(engine string, s scenario.Scenario) (transcript, failure string) {
	var log strings.Builder
	failure = rig.Attempt(func(t rig.T) {
		f, spec := rig.NewFlow(t, engine, ""), ""
		steps, lastBatch, reader := s.Steps(), map[int]int64{}, &timesReader{}
		for i, step := range steps {
			if step.Spec != spec {
				spec = step.Spec
				f.SetSpec(f.Localized(spec))
				fmt.Fprintf(&log, "$ cat flow.yaml\n%s", spec)
			}
			for _, statement := range step.SQL {
				fmt.Fprintf(&log, "sql> %s;\n", statement)
				f.Exec(t, statement)
			}
			if i == 0 {
				f.KeepOpen()
				f.UseThreads()
			}
			var names, paths []string
			for _, file := range step.Files {
				names, paths = append(names, file.Name), append(paths, f.Write(file.Name, file.Text))
				if step.Command == "run" {
					fmt.Fprintf(&log, "$ cat %s\n%s", file.Name, file.Text)
				}
			}
			switch step.Command {
			case "reset":
				reader.times = nil // all rows will be written anew
			case "undo":
				step.Args = append(step.Args, "--batch", batchesOf(f, step.Batches))
			case "show":
				step.Args = []string{"--format", "jsonl", "--known-at", fmt.Sprint(lastBatch[step.KnownAfter])}
			}
			fmt.Fprintf(&log, "$ scd2c %s flow.yaml %s\n", step.Command,
				strings.Join(slices.Concat(step.Args, names), " "))
			checkStep(t, f, step, reader, f.Try(step.Command, slices.Concat(step.Args, paths)...))
			if slices.ContainsFunc(steps[i:], func(later scenario.Step) bool {
				return later.Command == "show" && later.KnownAfter == i
			}) {
				lastBatch[i] = int64(len(f.Log()))
			}
		}
	})
	return log.String(), failure
}

// batchesOf names only the first slice of a file that was split.
func batchesOf(f *rig.Flow, files []string) string {
	log := f.Log()
	var numbers []string
	for _, name := range files {
		i := slices.IndexFunc(log, func(l inspect.Logged) bool { return strings.HasSuffix(l.Source, "/"+name) })
		numbers = append(numbers, fmt.Sprint(log[max(i, 0)].Batch))
	}
	return strings.Join(numbers, ",")
}

func checkStep(t rig.T, f *rig.Flow, step scenario.Step, reader *timesReader, r rig.Result) {
	if step.Refusal != "" {
		rig.Exits(t, r, 1, step.Refusal)
	} else {
		rig.Exits(t, r, 0)
	}
	for _, table := range slices.Sorted(maps.Keys(step.Tables)) {
		rows := f.Rows(strings.Fields(table)...)
		if table == "" && strings.Contains(step.Spec, "changed_at") {
			reader.read(t, rows, step.KeepsTimes)
		}
		rig.EqualRows(t, "show "+table, scenario.Normalize(rows), step.Tables[table])
	}
	for _, sink := range slices.Sorted(maps.Keys(step.Sinks)) {
		rig.EqualRows(t, "the sink "+sink, scenario.Normalize(f.SinkRows(sink)), step.Sinks[sink])
	}
	for text, want := range step.Prints {
		if got := strings.Count(r.Stdout, text); got != want {
			t.Fatalf("want %q %d times in:\n%s", text, want, r.Stdout)
		}
	}
	if step.Command == "show" {
		rig.EqualRows(t, "what was known", scenario.Normalize(rig.ParseRows(t, r.Stdout)), step.Known)
	}
	if step.Command != "run" {
		return
	}
	summaries := rig.Lines(r.Stdout)
	if last := len(summaries) - 1; step.Refusal != "" {
		rig.Contains(t, summaries[last], `"status":"failed"`)
		summaries = summaries[:last]
	} else if !hadBatch.MatchString(r.Stdout) {
		rig.Contains(t, summaries[last], `"status":"idle"`)
		summaries = summaries[:last]
	}
	if len(summaries) != len(step.Summaries) {
		t.Fatalf("want %d summaries, got:\n%s", len(step.Summaries), r.Stdout)
	}
	for i, want := range step.Summaries {
		checkSummary(t, summaries[i], want)
	}
}

var hadBatch = regexp.MustCompile(`"batch":[1-9]|"status":"skipped"`)

func checkSummary(t rig.T, printed string, want scenario.Summary) {
	rig.Contains(t, printed, `"status":"`+want.Status+`"`)
	var fields map[string]json.RawMessage
	rig.Must(t, json.Unmarshal([]byte(printed), &fields))
	counts := map[string]int{}
	for name, field := range fields {
		if n, err := strconv.Atoi(string(field)); err == nil {
			counts[name] = n
		}
	}
	counts["repeated+overruled"] = counts["repeated"] + counts["overruled"]
	counts["opened-closed"] = counts["opened"] - counts["closed"]
	for _, name := range slices.Sorted(maps.Keys(want.Counts)) {
		if got, has := counts[name]; !has || got < want.Counts[name].Min || got > want.Counts[name].Max {
			t.Fatalf("%s should be from %d to %d in %s", name, want.Counts[name].Min, want.Counts[name].Max, printed)
		}
	}
}
