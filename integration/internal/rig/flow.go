package rig

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/cli"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Flow is a spec in a folder of its own, with a database of its own.
type Flow struct {
	Database
	Dir, SpecPath string
	t             T
	kept          *engine.Conn // by KeepOpen
	schemas       []string     // by Schema
	threaded      bool         // by UseThreads
}

// NewFlow writes a spec, and makes a database for it.
func NewFlow(t T, engine, specText string) *Flow {
	t.Helper()
	f := NewDatabase(t, engine).NewFolder(t)
	f.SetSpec(specText)
	return f
}

// NewFolder is a flow in this database that has no spec yet.
func (d Database) NewFolder(t T) *Flow { return &Flow{Database: d, Dir: TempDir(t), t: t} }

// SetSpec replaces the spec.
func (f *Flow) SetSpec(text string) { f.SpecPath = f.Write("flow.yaml", text) }

// Write makes a file in the flow's folder, and returns its path.
func (f *Flow) Write(name, text string) string {
	f.t.Helper()
	path := filepath.Join(f.Dir, name)
	Must(f.t, os.MkdirAll(filepath.Dir(path), 0o777))
	Must(f.t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

// Result is what a command printed, and its exit code.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Args are the program's arguments for a command on this flow.
func (f *Flow) Args(command string, args ...string) []string {
	if slices.Contains(args, "--db") { // they name another database
		return slices.Concat([]string{command, f.SpecPath}, args)
	}
	return slices.Concat([]string{command, f.SpecPath, "--db", f.Address}, args)
}

// Try runs a command in this process.
func (f *Flow) Try(command string, args ...string) Result {
	return f.Call("", f.Args(command, args...)...)
}

// Call is Try with a standard input, and with all of the program's arguments.
func (f *Flow) Call(stdin string, args ...string) Result {
	if args[0] == "forget" || args[0] == "migrate" { // they may write a DuckDB file anew
		defer f.Suspend()()
	}
	var stdout, stderr strings.Builder
	code := cli.Main(context.Background(), args, strings.NewReader(stdin), &stdout, &stderr)
	return Result{code, stdout.String(), stderr.String()}
}

// Do runs a command that must succeed, and returns its standard output.
func (f *Flow) Do(command string, args ...string) string {
	f.t.Helper()
	r := f.Try(command, args...)
	if r.Code != 0 {
		f.t.Fatalf("%s %q exited %d:\n%s%s", command, args, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Show returns the lines of show --format jsonl.
func (f *Flow) Show(args ...string) []string {
	f.t.Helper()
	return Lines(f.Do("show", append(args, "--format", "jsonl")...))
}

// Config opens the flow below the command line, where a test can watch or fail each statement.
func (f *Flow) Config(options engine.Options) session.Config {
	f.t.Helper()
	s, err := spec.Load(f.SpecPath)
	Must(f.t, err)
	config, err := session.NewConfig(s, drivers.Open, f.Address, options)
	Must(f.t, err)
	return config
}
