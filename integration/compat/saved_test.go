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
var quickStates = []string{"format1/debezium-mysql", "format1/snapshots", "format2/undo", "format2/derive",
	"format3/joined"}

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
			engine := strings.TrimSuffix(filepath.Base(state), ".state")
			t.Run(format+"/"+name, func(t *testing.T) {
				if !slices.Contains(quickStates, format+"/"+name) {
					rig.Slow(t)
				}
				t.Parallel()
				rig.Each(t, func(t *testing.T, engine string) {
					test(t, newSavedCase(t, name, engine).useFormat(format), rig.ReadFile(t, state))
				}, engine)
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
		c.holds("the saved target", "before.csv")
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
		if filesOf(t, name)["source"] != "" { // it takes a server, and integration/capture has many such flows
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Each(t, func(t *testing.T, engine string) {
				c := newSavedCase(t, name, engine).useFormat(newest)
				c.keepOpenUnlessQueried()
				c.do(rig.Lines(c.files["before"])...)
				c.files["before.csv"] = cmp.Or(c.files["corrected.csv"], c.files["before.csv"])
				c.holds("the target", "before.csv")
				c.carryOn()
			})
		})
	}
}

func TestSavedStatesHoldWhatEachFormatAdded(t *testing.T) {
	t.Parallel()
	const rowsOf, field = `__scd2c_%s" VALUES`, `"%s":`
	for _, added := range []struct{ states, pattern, names string }{
		{"format2/*/ENGINE", rowsOf, "undo undo_limits origins released failure absences kept_ids distinct " +
			"positions seen forgotten"},
		{"format2/*/ENGINE", field, "derive secret computed read_type keeps_inheriting on_delete_tie order_recipe " +
			"absent_unchanged version_from scope keeps_absent deleted view keeps_ids"},
		{"format2/*/trino", rowsOf, "claims"},
		{"format3/*/ENGINE", rowsOf, "readers touched inputs captures default_schema"},
		{"format3/*/ENGINE", field, "join inputs on at nearest select first latest previous changed_at view_added " +
			"version_zone partial_updates only_captured copy commits through finished place epochs " +
			"snapshots read inserting"},
	} {
		for _, engine := range savedEngines {
			paths, err := filepath.Glob("testdata/" + strings.Replace(added.states, "ENGINE", engine, 1) + ".state")
			rig.Must(t, err)
			var states strings.Builder
			for _, path := range paths {
				states.WriteString(rig.ReadFile(t, path))
			}
			for name := range strings.FieldsSeq(added.names) {
				if want := fmt.Sprintf(added.pattern, name); !strings.Contains(states.String(), want) {
					t.Errorf("no state of %s for %s has %s", added.states, engine, want)
				}
			}
		}
	}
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
	c.holds("the target after the late batch", "after.csv")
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
		rows := c.Rows(table...)
		for _, row := range rows {
			delete(row, "changed") // sinks do not get output.changed_at
		}
		rig.EqualRows(c.t, "the sink "+sink, rig.Replay(c.t, records), rows)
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
