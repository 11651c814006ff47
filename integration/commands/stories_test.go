package commands

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// TestStories runs each script of testdata/stories on every engine, with SCD2C_DB naming an empty database.
func TestStories(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		testscript.Run(t, storyParams("testdata/stories", engine))
	})
}

// TestInputs runs the scripts that are about how a spec or a file is read. They too would pass on every engine.
func TestInputs(t *testing.T) {
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		testscript.Run(t, storyParams("testdata/inputs", engine))
	})
}

// TestCalls runs the scripts that are about the call itself, where the engine plays no part.
func TestCalls(t *testing.T) {
	t.Parallel()
	testscript.Run(t, storyParams("testdata/calls", rig.DuckDB))
}

// TestEdges runs the scripts whose input could pass for something else. Each gives the right history, or a refusal.
func TestEdges(t *testing.T) {
	t.Parallel()
	testscript.Run(t, storyParams("testdata/edges", rig.DuckDB))
}

type storyDatabase struct {
	rig.Database
	t rig.T
}

func storyParams(dir, engine string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			t := env.T().(rig.T)
			db := rig.NewDatabase(t, engine)
			env.Values["db"] = storyDatabase{db, t}
			env.Setenv("SCD2C_DB", db.Address)
			env.Setenv("ENGINE", engine)
			env.Setenv("SCD2C_TEST_ALL", os.Getenv("SCD2C_TEST_ALL"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": storyExits, "sql": storySQL, "tables": storyTables,
		},
	}
}

// exits CODE PROGRAM ARGUMENT... is exec for a program that must fail with that code.
func storyExits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit code %s", err, args[0])
	}
}

// sql STATEMENT runs it as another user of the database would, and prints any rows.
func storySQL(ts *testscript.TestScript, _ bool, args []string) {
	db := ts.Value("db").(storyDatabase)
	printStoryLines(ts, db.Query(db.t, args[0]))
}

// tables prints the names of the database's tables.
func storyTables(ts *testscript.TestScript, _ bool, _ []string) {
	db := ts.Value("db").(storyDatabase)
	printStoryLines(ts, db.Tables(db.t))
}

func printStoryLines(ts *testscript.TestScript, lines []string) {
	_, err := ts.Stdout().Write([]byte(strings.Join(append(lines, ""), "\n")))
	ts.Check(err)
}
