package streaming

import (
	"strings"
	"syscall"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const (
	citiesFeed = "{target: people, keys: id, sequence_by: t, columns: {id: int, city: text, t: int}, " +
		"source: {files: feed}}"
	loudCities = "{target: loud, from: people.yaml, select: {city: upper(city)}}"
)

func applies(run *rig.Background, text string) {
	run.Until(text, func() bool { return strings.Contains(run.Stdout.String(), text) })
}

// A flow that polls once an hour can only have been woken. A backlog is read without a pause.
func TestABatchWakesTheFlowsThatDependOnIt(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		t.Parallel()
		root := rig.NewFlow(t, on, "{target: quiet, from: loud.yaml, select: {city: lower(city)}}")
		root.SpecPath = root.Dir
		root.Write("loud.yaml", loudCities)
		root.Write("people.yaml", strings.Replace(citiesFeed, "files: feed", "table: moves, cursor: t", 1))
		root.Write("copy.yaml", "{target: copied, keys: id, sequence_by: t, on_new_column: ignore, "+
			"columns: {id: int, t: int}, source: {table: people, cursor: t}}")
		root.Exec(t, "CREATE TABLE moves (id INT, city TEXT, t INT)", "INSERT INTO moves VALUES "+
			"(1, 'Oslo', 1), (2, 'Rome', 2), (3, 'Bern', 3), (4, 'Lyon', 4), (5, 'Graz', 5), (6, 'Pisa', 6)")

		run := root.Spawn("run", "--follow", "--batch-interval", "1h", "--batch-rows", "1", "--parallel", "1")
		for _, name := range []string{"flow.yaml", "copy.yaml"} {
			last := *root
			last.SpecPath = root.Dir + "/" + name
			run.Until(name+" has the last row", func() bool {
				return last.Try("show", "--key", "6", "--format", "jsonl", "--wait", "1m").Stdout != ""
			})
		}
		rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
		root.Do("verify")
	})
}

func TestAJoinedFollowerWaitsForItsInput(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		t.Parallel()
		loud := rig.NewFlow(t, on, loudCities)
		people := *loud
		people.SpecPath = loud.Write("people.yaml", citiesFeed)
		run := loud.Spawn("run", "--follow", "--batch-interval", "50ms")
		run.Says("nothing to join")

		loud.Write("feed/1.csv", "id,city,t\n1,Oslo,1\n")
		people.Do("run", "--wait", "1m")
		applies(run, "people up to batch 1")
		loud.Write("feed/2.csv", "id,city,t\n1,Rome,2\n")
		people.Do("run", "--wait", "1m")
		applies(run, "people up to batch 2")
		r := run.Stop(syscall.SIGTERM)
		rig.Exits(t, r, 0)
		if n := strings.Count(r.Stderr, "nothing to join"); n != 1 {
			t.Errorf("it says %d times that it waits", n)
		}
		rig.Lists(t, loud.Query(t, "SELECT city FROM loud ORDER BY city"), "OSLO", "ROME")
	})
}

func TestTheScriptsOfAGraphRunAsOne(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		t.Parallel()
		root := rig.NewFlow(t, on, loudCities)
		root.SpecPath = root.Dir
		root.Write("people.yaml", strings.Replace(citiesFeed, "files: feed", "table: moves", 1))
		root.Exec(t, "CREATE TABLE moves (id INT, city TEXT, t INT)", "INSERT INTO moves VALUES (1, 'Oslo', 1)")
		script := root.Do("compile", "--dialect", on)
		rig.Exits(t, root.Pipe(t, script), 0)
		root.Exec(t, "INSERT INTO moves VALUES (1, 'Rome', 2)")
		rig.Exits(t, root.Pipe(t, script), 0)
		rig.Lists(t, root.Query(t, "SELECT city FROM loud ORDER BY city"), "OSLO", "ROME")
	})
}
