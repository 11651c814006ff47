// Package cli is the command line: flags go in; results come out on standard output, messages on standard error,
// and the exit code says who must act. The work itself is done by the packages under internal/command.
//
// cli.go lists the commands, and each has a file of its name, but for plan (compile.go), explain (show.go) and those
// that act only with --yes (change.go). dbt.go is init for a dbt project. folder.go runs a command on each flow of a
// folder. usage.go and flags.go check a call, and output.go, json.go, rows.go, summary.go and progress.go print.
package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/folder"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

// version is set by the release script.
var version string

// app is one call of the program, or its work on one flow of a folder.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	db             string
	options        engine.Options
	vars           spec.Vars

	specPath string // once a spec is read
	config   session.Config
	flow     string       // its name
	member   *folder.Flow // if it is one of a folder's
	ready    func()       // in a folder, lets the flows that depend on this one start before it ends
	result   string       // what the folder's summary says of it, if more than ok

	afterFailure bool // a flow of the folder that comes before this one, however far, has failed

	printing sync.Mutex
	progress *progress
	json     bool  // results are lines of JSON, and so is a failure
	timed    bool  // lines say when they were printed
	standing error // the failure that was told last, until the flow works again
}

// Process is Main for a whole process: with its arguments, streams and signals.
func Process() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// Rows stream through a heap so small that the collector would hardly stop. It counts these untouched pages too.
	ballast := make([]byte, 16<<20)
	code := Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

// Main runs the program, and returns its exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, vars: spec.Vars{}}
	root, understood := a.root(), false
	root.SetArgs(args)
	for _, command := range root.Commands() {
		if run := command.RunE; command.GroupID != "" {
			command.RunE = func(c *cobra.Command, rest []string) error {
				if err := a.checkFlags(c, args); err != nil {
					return err
				}
				understood = true
				return run(c, rest)
			}
		}
	}
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !understood {
		a.json = a.json || asksForJSON(args)
		err = diag.Spec.Errorf("%w", err).OrHint("%s --help shows how to call it", command.CommandPath())
	}
	a.fail(err)
	return diag.ExitCode(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "scd2c",
		Short: "Keep a slowly-changing-dimension history from a change feed",
		Long: "scd2c compiles a flow spec into SQL that keeps a history on " + dialects.Engines() + ".\n" +
			"The same events give the same history, in any order, through any crash, on every engine.\n\n" +
			"Exit codes: 0 done; 1 the data or the database refused; 2 the call or the spec is wrong;\n" +
			"3 verify or golden found a difference, or status --check a problem.",
		Example:       examples("init changes.csv -o flow.yaml", "run flow.yaml", "show flow.yaml"),
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		root.Version = info.Main.Version
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.db, "db", "",
		"the `DATABASE`: a DuckDB file, or a "+drivers.Schemes()+" URL (default $SCD2C_DB, or scd2c.duckdb)")
	flags.DurationVar(&a.options.Wait, "wait", engine.DefaultWait,
		"the `TIME` to wait for another process that holds the flow or the file")
	flags.StringVar(&a.options.MemoryLimit, "memory-limit", "", "the `SIZE` of memory that DuckDB may use, such as 4GB")
	flags.Var(varsFlag(a.vars), "var",
		"a value for one of the spec's variables, as `NAME=VALUE`; may be repeated (default $SCD2C_VAR_NAME)")
	flags.BoolVar(&a.json, "json", false, "print each result, and a failure, as a line of JSON")
	flags.Var(envVarsFlag{varsFlag(a.vars)}, "env-var",
		"like --var, for the variable `NAME` whose value must be in $SCD2C_VAR_NAME")
	a.options.Note = a.note
	a.options.CallerPID, _ = strconv.Atoi(os.Getenv("SCD2C_CALLER_PID")) // without one, every holder is waited for

	addGroup(root, "Write and review a flow:", a.initCommand(), a.planCommand(), a.compileCommand(), a.goldenCommand(),
		a.exportCommand())
	addGroup(root, "Run it and look at it:", a.runCommand(), a.showCommand(), a.diffCommand(),
		a.statusCommand(), a.logCommand(), a.explainCommand(), a.verifyCommand())
	addGroup(root, "Change a live flow (each acts only with --yes):",
		a.undoCommand(), a.migrateCommand(), a.adoptCommand(), a.forgetCommand(), a.compactCommand(), a.resetCommand())
	addHelp(root)
	return root
}

func init() { cobra.EnableCommandSorting = false }

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

func (a *app) inFolder() bool { return a.member != nil }

func (a *app) address() string { return cmp.Or(a.db, os.Getenv("SCD2C_DB"), "scd2c.duckdb") }

// open reads a spec, and sets a.config.
func (a *app) open(path string) error {
	s, err := a.load(path)
	if err != nil {
		return err
	}
	return a.configure(s)
}

// load takes "-" for standard input.
func (a *app) load(path string) (*spec.Spec, error) {
	if path != "-" {
		return a.vars.Load(path)
	}
	text, err := io.ReadAll(a.stdin)
	if err != nil {
		return nil, diag.Spec.Errorf("cannot read the spec from standard input: %w", err)
	}
	return a.vars.Parse(path, text)
}

func (a *app) configure(s *spec.Spec) (err error) {
	a.specPath = s.Settings.SpecPath
	a.config, err = session.NewConfig(s, drivers.Open, a.address(), a.options)
	return err
}

// onFlow is onSpec for a command that takes no folder. It opens the spec.
func (a *app) onFlow(command *cobra.Command, most int, do action) *cobra.Command {
	return onSpec(command, most, func(ctx context.Context, args []string) error {
		if err := a.open(args[0]); err != nil {
			return err
		}
		return do(ctx, args)
	})
}
