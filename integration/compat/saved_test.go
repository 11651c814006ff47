package compat

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// eachSavedState runs a test on each saved state of the cases that match a glob, in every format and on every engine.
func eachSavedState(t *testing.T, cases string, test func(t *testing.T, c *savedCase, state string)) {
	folders, err := filepath.Glob(filepath.Join("testdata", "format*", cases))
	rig.Must(t, err)
	found := false
	for _, folder := range folders {
		states, err := filepath.Glob(filepath.Join(folder, "*.state"))
		rig.Must(t, err)
		for _, state := range states {
			found = true
			name := filepath.Base(folder)
			t.Run(filepath.Base(filepath.Dir(folder))+"/"+name, func(t *testing.T) {
				t.Parallel()
				rig.Each(t, func(t *testing.T, engine string) {
					test(t, newSavedCase(t, name, engine), rig.ReadFile(t, state))
				}, strings.TrimSuffix(filepath.Base(state), ".state"))
			})
		}
	}
	if !found {
		t.Fatalf("there is no saved state for %s", cases)
	}
}

func TestSavedStateCarriesOn(t *testing.T) {
	t.Parallel()
	eachSavedState(t, "*", func(t *testing.T, c *savedCase, state string) {
		c.restore(state)
		c.KeepOpen()
		rig.Equal(t, "the saved target", c.Do("show", "--format", "csv"), c.files["before.csv"])
		c.Do("verify")
		saved := c.Status()
		rig.EqualLines(t, "the changes to the spec", saved.SpecChanges, nil)
		if saved.LogRows == 0 {
			t.Fatal("no change waits for a sink")
		}

		// The last saved batch is known again, so this run only delivers.
		commands := rig.Lines(c.files["before"])
		c.do(commands[len(commands)-1])
		if now := c.Status(); now.Batches != saved.Batches || now.Events != saved.Events {
			t.Fatalf("a saved batch was applied again: %+v became %+v", saved, now)
		}
		c.checkSinks()

		c.carryOn()
	})
}

// A dir sink is stored with its absolute path and with the path that the spec gives. Each is enough to know it by.
func TestSavedDirSinkIsKnownByEitherPath(t *testing.T) {
	t.Parallel()
	t.Run("the project has moved", func(t *testing.T) {
		t.Parallel()
		eachSavedState(t, "sinks", func(t *testing.T, c *savedCase, state string) {
			c.restore(strings.ReplaceAll(state, "$DIR", filepath.Join(c.Dir, "old")))
			c.carryOn()
		})
	})
	t.Run("the spec gives the absolute path", func(t *testing.T) {
		t.Parallel()
		eachSavedState(t, "sinks", func(t *testing.T, c *savedCase, state string) {
			c.restore(state)
			c.SetSpec(strings.ReplaceAll(rig.ReadFile(t, c.SpecPath), "dir: out/", "dir: "+c.Dir+"/out/"))
			c.carryOn()
		})
	})
}

// carryOn applies the case's late batches, and checks the target and the sinks.
func (c *savedCase) carryOn() {
	c.t.Helper()
	for _, command := range rig.Lines(c.files["after"]) {
		c.do(command)
	}
	rig.Equal(c.t, "the target after the late batch", c.Do("show", "--format", "csv"), c.files["after.csv"])
	c.Do("verify")
	c.checkSinks()
}

// checkSinks expects that each sink has carried on from where it was, and holds what its table does.
func (c *savedCase) checkSinks() {
	c.t.Helper()
	replays := func(sink string, lines []string, table ...string) {
		c.t.Helper()
		records := rig.ParseRecords(c.t, lines)
		for _, r := range records {
			if strings.HasSuffix(r.PID, "-whole") && !strings.Contains(r.PID, "-000000000001-") {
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
		copied := strings.Join(c.mirror.Query(c.t, "SELECT "+columns+" FROM copied ORDER BY id, __START_AT"), "\n") + "\n"
		rig.Equal(c.t, "the mirror", strings.NewReplacer("|", ",", "NULL", "").Replace(copied), rows)
	}
	if status := c.Status(); status.LogRows > 0 {
		c.t.Fatalf("changes still wait: %+v", status)
	}
}
