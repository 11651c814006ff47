// Package cli is the command line: flags go in; results come out on standard
// output, messages on standard error, and the exit code says who must act.
// The work itself is done by packages runner, inspect, admin, compiler and golden.
package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"runtime/debug"
	"sync"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

// version is set by the release script.
var version string

// app is one call of the program.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	db             string
	options        engine.Options
	vars           spec.Vars
	args           []string
	specPath       string // once a spec is read

	printing sync.Mutex
	progress *progress
	began    bool // the call was understood, so an error is not cobra's
	json     bool // results are lines of JSON, and so is a failure
	timed    bool // lines say when they were printed
	flow     string
	inFolder bool // it prints for one flow of several
}

// Main runs the program, and returns its exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, vars: spec.Vars{}, args: args}
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.began {
		err = wrongCall(command, err)
	}
	a.fail(err)
	return diag.ExitCode(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "scd2c",
		Short: "Keep a slowly-changing-dimension history from a change feed",
		Long: "scd2c compiles a flow spec into SQL that keeps a history on " + dialects.Engines + ".\n" +
			"The same events give the same history, in any order, through any crash, on every engine.\n\n" +
			"Exit codes: 0 done; 1 the data or the database refused; 2 the call or the spec is wrong;\n3 verify or golden found a difference, or status --check a problem.",
		Example:       "  scd2c init changes.csv -o flow.yaml\n  scd2c run flow.yaml\n  scd2c show flow.yaml",
		Version:       programVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.db, "db", "", "the `DATABASE`: a DuckDB file, or a "+drivers.Schemes+" URL (default $SCD2C_DB, or scd2c.duckdb)")
	flags.DurationVar(&a.options.Wait, "wait", engine.DefaultWait, "the `TIME` to wait for another process that holds the flow or the file")
	flags.StringVar(&a.options.MemoryLimit, "memory-limit", "", "the `SIZE` of memory that DuckDB may use, such as 4GB")
	flags.Var(varsFlag(a.vars), "var", "a value for one of the spec's variables, as `NAME=VALUE`; may be repeated (default $SCD2C_VAR_NAME)")
	a.options.Note = a.note

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Write and review a flow:", []*cobra.Command{a.initCommand(), a.planCommand(), a.compileCommand(), a.goldenCommand()}},
		{"Run it and look at it:", []*cobra.Command{a.runCommand(), a.showCommand(), a.statusCommand(), a.logCommand(), a.explainCommand(), a.verifyCommand()}},
		{"Change a live flow (each acts only with --yes):", []*cobra.Command{a.undoCommand(), a.migrateCommand(), a.adoptCommand(), a.forgetCommand(), a.compactCommand(), a.resetCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			run := command.RunE
			command.RunE = func(c *cobra.Command, args []string) error {
				if err := a.checkFlags(c); err != nil {
					return err
				}
				a.began = true
				return run(c, args)
			}
			root.AddCommand(command)
		}
	}
	addHelp(root)
	return root
}

func init() { cobra.EnableCommandSorting = false }

func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func (a *app) address() string { return cmp.Or(a.db, os.Getenv("SCD2C_DB"), "scd2c.duckdb") }

func (a *app) open(path string) (session.Config, error) {
	s, err := a.vars.Load(path)
	if err != nil {
		return session.Config{}, err
	}
	return a.configure(s)
}

func (a *app) configure(s *spec.Spec) (session.Config, error) {

	a.specPath = s.Settings.SpecPath
	return session.NewConfig(s, a.address(), a.options)
}

// onFlow makes a command whose first argument is a spec, and which takes up to most more; any number if that is negative.
func (a *app) onFlow(command *cobra.Command, most int, run func(ctx context.Context, config session.Config, rest []string) error) *cobra.Command {
	takesSpec(command, most)
	command.RunE = func(c *cobra.Command, args []string) error {
		config, err := a.open(args[0])
		if err != nil {
			return err
		}
		return run(c.Context(), config, args[1:])
	}
	return command
}
