package compat

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// quickStates are those that go test -short takes.
var quickStates = []string{"format1/debezium-mysql", "format1/snapshots", "format2/undo", "format2/derive"}

// eachSavedState runs a test on each engine's state in the folders that match a glob, which is FORMAT/CASE.
func eachSavedState(t *testing.T, glob string, test func(t *testing.T, c *savedCase, state string)) {
	folders, err := filepath.Glob(filepath.Join("testdata", glob))
	rig.Must(t, err)
	found := false
	for _, folder := range folders {
		states, err := filepath.Glob(filepath.Join(folder, "*.state"))
		rig.Must(t, err)
		for _, state := range states {
			found = true
			format, name := filepath.Base(filepath.Dir(folder)), filepath.Base(folder)
			t.Run(format+"/"+name, func(t *testing.T) {
				if !slices.Contains(quickStates, format+"/"+name) {
					rig.Slow(t)
				}
				t.Parallel()
				rig.Each(t, func(t *testing.T, engine string) {
					test(t, newSavedCase(t, name, engine).useFormat(format), rig.ReadFile(t, state))
				}, strings.TrimSuffix(filepath.Base(state), ".state"))
			})
		}
	}
	if !found {
		t.Fatalf("there is no saved state for %s", glob)
	}
}

func TestSavedStateCarriesOn(t *testing.T) {
	t.Parallel()
	eachSavedState(t, "format*/*", func(t *testing.T, c *savedCase, state string) {
		c.restore(state)
		c.keepOpenUnlessQueried()
		rig.Equal(t, "the saved target", c.Do("show", "--format", "csv"), c.files["before.csv"])
		_, last, failures := c.before()
		if c.files["corrected.csv"] != "" {
			c.correct(last)
			c.carryOn()
			return
		}
		c.Do("verify")
		c.checkView()
		if len(failures) > 0 {
			rig.Finds(t, c.Try("status", "--check"), rig.Lines(c.files["failure.txt"])...)
		}
		saved := c.Status()
		rig.EqualLines(t, "the changes to the spec", saved.SpecChanges, nil)
		if saved.LogRows == 0 {
			t.Fatal("no change waits for a sink")
		}

		// The last saved batch is known again, so this run only delivers.
		c.do(last)
		if now := c.Status(); now.Batches != saved.Batches || now.Events != saved.Events {
			t.Fatalf("a saved batch was applied again: %+v became %+v", saved, now)
		}
		c.checkSinks()

		if hasOutdatedOrder(t) {
			return
		}
		c.carryOn()
		if len(failures) > 0 {
			c.Do("status", "--check")
		}
	})
}

// correct expects that only migrate rewrites a history to which a corrected rule applies.
func (c *savedCase) correct(run string) {
	c.t.Helper()
	rig.Exits(c.t, c.try(run, c.Try), 2, "scd2c migrate")
	rig.Exits(c.t, c.Try("verify"), 3, "scd2c migrate")
	rig.Contains(c.t, c.Do("migrate"), rig.Lines(c.files["preview.txt"])...)
	rig.Equal(c.t, "the target before migrate", c.Do("show", "--format", "csv"), c.files["before.csv"])
	c.Do("migrate", "--yes")
	rig.Equal(c.t, "the corrected target", c.Do("show", "--format", "csv"), c.files["corrected.csv"])
}

// A flow that was never saved must meet the same expectations. They hold on every engine, so one is enough here.
func TestAFreshFlowAgreesWithTheSavedState(t *testing.T) {
	rig.Slow(t)
	rig.OnOneEngine(t)
	t.Parallel()
	for _, name := range caseNames(t) {
		if name == "maxwell-no-position" { // its two files change a key in one second, which a new flow refuses
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Each(t, func(t *testing.T, engine string) {
				c := newSavedCase(t, name, engine).useFormat("format2").useFormat("format3")
				c.keepOpenUnlessQueried()
				c.do(rig.Lines(c.files["before"])...)
				rig.Equal(t, "the target", c.Do("show", "--format", "csv"),
					cmp.Or(c.files["corrected.csv"], c.files["before.csv"]))
				c.carryOn()
			})
		})
	}
}

func TestSavedStatesHoldAllThatFormat2Added(t *testing.T) {
	t.Parallel()
	added := map[string]string{
		"__scd2c_%s\" VALUES": "undo undo_limits origins released failure absences kept_ids distinct " +
			"positions seen forgotten",
		`"%s":`: "derive secret computed read_type keeps_inheriting on_delete_tie order_recipe absent_unchanged " +
			"version_from scope keeps_absent deleted view keeps_ids",
	}
	for _, engine := range savedEngines {
		var states strings.Builder
		for _, name := range caseNames(t) {
			states.WriteString(rig.ReadFile(t, filepath.Join("testdata", "format2", name, engine+".state")))
		}
		for pattern, names := range added {
			for name := range strings.FieldsSeq(names) {
				if want := fmt.Sprintf(pattern, name); !strings.Contains(states.String(), want) {
					t.Errorf("no state of %s has %s", engine, want)
				}
			}
		}
	}
	rig.Contains(t, rig.ReadFile(t, filepath.Join("testdata", "format2", trinoCase, "trino.state")),
		`__scd2c_claims" VALUES`)
}

// A dir sink is stored with its absolute path and with the path that the spec gives. Each is enough to know it by.
func TestSavedDirSinkIsKnownByEitherPath(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	t.Run("the project has moved", func(t *testing.T) {
		t.Parallel()
		eachSavedState(t, "format*/sinks", func(t *testing.T, c *savedCase, state string) {
			c.restore(strings.ReplaceAll(state, "$DIR", filepath.Join(c.Dir, "old")))
			c.carryOn()
		})
	})
	t.Run("the spec gives the absolute path", func(t *testing.T) {
		t.Parallel()
		eachSavedState(t, "format*/sinks", func(t *testing.T, c *savedCase, state string) {
			c.restore(state)
			c.SetSpec(strings.ReplaceAll(rig.ReadFile(t, c.SpecPath), "dir: out/", "dir: "+c.Dir+"/out/"))
			c.carryOn()
		})
	})
}

// carryOn applies the case's late batches, and checks the target and the sinks.
func (c *savedCase) carryOn() {
	c.t.Helper()
	c.do(rig.Lines(c.files["after"])...)
	rig.Equal(c.t, "the target after the late batch", c.Do("show", "--format", "csv"), c.files["after.csv"])
	c.Do("verify")
	c.checkView()
	c.checkSinks()
}

// checkView expects that the view, if the case has one, holds the target's rows.
func (c *savedCase) checkView() {
	c.t.Helper()
	if !c.hasView() {
		return
	}
	columns, _, _ := strings.Cut(c.files["before.csv"], "\n")
	target, _, _ := strings.Cut(strings.TrimPrefix(c.files["flow.yaml"], "target: "), "\n")
	rig.EqualLines(c.t, "the view", slices.Sorted(slices.Values(c.Query(c.t, "SELECT * FROM shown"))),
		slices.Sorted(slices.Values(c.Query(c.t, "SELECT "+quoted(columns)+" FROM "+target))))
}

// quoted puts each name of a CSV header in quotes, without which PostgreSQL would fold __START_AT.
func quoted(header string) string { return `"` + strings.ReplaceAll(header, ",", `", "`) + `"` }

// checkSinks expects that each sink has carried on from where it was, and holds what its table does.
func (c *savedCase) checkSinks() {
	c.t.Helper()
	first := "-000000000001-"
	// which delivers nothing: the next run seeds the sinks, as batch 2
	if strings.Contains(c.files["before"], "adopt ") {
		first = "-000000000002-"
	}
	replays := func(sink string, lines []string, table ...string) {
		c.t.Helper()
		records := rig.ParseRecords(c.t, lines)
		for _, r := range records {
			if strings.HasSuffix(r.PID, "-whole") && !strings.Contains(r.PID, first) {
				c.t.Fatalf("the sink %s began again, with %s", sink, r.PID)
			}
		}
		rig.EqualRows(c.t, "the sink "+sink, rig.Replay(c.t, records), c.Rows(table...))
	}
	replays("rows", c.SinkLines("rows"))
	if c.hasSink("totals") {
		replays("totals", c.SinkLines("totals"), "totals")
	}
	if c.hasSink("events") {
		replays("events", rig.TopicLines(*c.topic))
	}
	if c.hasSink("copy") {
		columns, rows, _ := strings.Cut(c.Do("show", "--format", "csv"), "\n")
		copied := strings.Join(c.mirror.Query(c.t, "SELECT "+quoted(columns)+` FROM copied ORDER BY id, "__START_AT"`),
			"\n") + "\n"
		rig.Equal(c.t, "the mirror", strings.NewReplacer("|", ",", "NULL", "").Replace(copied), rows)
	}
	if status := c.Status(); status.LogRows > 0 {
		c.t.Fatalf("changes still wait: %+v", status)
	}
}
