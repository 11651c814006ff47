package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/dialect/mysql"
	"github.com/scd2c/scd2c/golden"
	"github.com/scd2c/scd2c/internal/diag"
	"github.com/scd2c/scd2c/internal/emit"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/runner"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/plan"
)

var dialectNames = []string{"duckdb", "mysql", "mariadb", "tidb"}

func dialectNamed(name string) (plan.Dialect, error) {
	dialects := []plan.Dialect{duckdb.Dialect(), mysql.Dialect(), mysql.MariaDB(), mysql.TiDB()}
	if i := slices.IndexFunc(dialects, func(d plan.Dialect) bool { return strings.EqualFold(d.Name(), name) }); i >= 0 {
		return dialects[i], nil
	}
	return plan.Dialect{}, fault.Usagef("unknown dialect %q\nhint: %s", name, diag.Choose(name, "dialects", dialectNames))
}

// compile consults the database only if told to, or if the spec leaves types open. It also returns the database's dialect.
func (a *app) compile(ctx context.Context, path string, consult bool) (plan.Plan, plan.Dialect, error) {
	dialect := duckdb.Dialect()
	s, err := spec.Load(path)
	if err != nil {
		return plan.Plan{}, dialect, err
	}
	r, err := runner.New(s, a.address(), a.options)
	if err != nil {
		return plan.Plan{}, dialect, err
	}
	f, found, err := r.Flow(ctx, consult || !s.HasColumns())
	if err != nil {
		return plan.Plan{}, dialect, err
	}
	if found != nil {
		dialect = plan.Dialect(emit.Seal(found))
	}
	program, err := lower.Compile(f)
	return plan.Plan(ir.Seal(program)), dialect, err
}

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "plan SPEC",
		Short:   "Print the logical plan of a batch",
		Long:    "Print the steps of a batch as trees of operators, the same for every engine. It changes nothing.",
		Example: "  scd2c plan flow.yaml",
		RunE: func(c *cobra.Command, args []string) error {
			compiled, _, err := a.compile(c.Context(), args[0], a.db != "")
			if err == nil {
				_, err = io.WriteString(a.stdout, compiled.String())
			}
			return err
		},
	}
	takesSpec(command, 0)
	return command
}

func (a *app) compileCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use:   "compile SPEC",
		Short: "Print the SQL of a batch",
		Long: "Print the SQL that run executes. With source.table, the script does the whole job in the engine's own client.\n\n" +
			"A spec with columns needs no database. Give --db for a flow that has been migrated, compacted or erased\nfrom, since its SQL then depends on what is stored.",
		Example: "  scd2c compile flow.yaml --dialect mysql\n  scd2c compile flow.yaml --dialect duckdb | duckdb -bail scd2c.duckdb",
		RunE: func(c *cobra.Command, args []string) error {
			chosen, err := dialectNamed(name)
			if err != nil && name != "" {
				return err
			}
			onServer := strings.Contains(a.address(), "://")
			compiled, dialect, err := a.compile(c.Context(), args[0], a.db != "" || name == "" && onServer)
			if err != nil {
				return err
			}
			if name != "" {
				dialect = chosen
			}
			_, err = io.WriteString(a.stdout, compiled.SQL(dialect))
			return err
		},
	}
	takesSpec(command, 0)
	command.Flags().StringVar(&name, "dialect", "", "the `ENGINE`: duckdb, mysql, mariadb or tidb (default: that of --db or $SCD2C_DB, or duckdb)")
	completeWith(command, "dialect", dialectNames)
	return command
}

func (a *app) goldenCommand() *cobra.Command {
	var update bool
	var names []string
	command := &cobra.Command{
		Use:   "golden DIR",
		Short: "Compare each spec's plan and SQL with its saved snapshots",
		Long: "Compare the plan and the SQL of each spec in or below DIR with the snapshots beside it, and print the\n" +
			"differences. Commit the snapshots, and run this in CI. It needs no database, so the specs must list columns.",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		Example:           "  scd2c golden flows --update\n  scd2c golden flows",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one folder of specs")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			dialects := make([]plan.Dialect, len(names))
			for i, name := range names {
				var err error
				if dialects[i], err = dialectNamed(name); err != nil {
					return err
				}
			}
			return a.golden(args[0], update, dialects)
		},
	}
	command.Flags().BoolVar(&update, "update", false, "rewrite the snapshots")
	command.Flags().StringSliceVar(&names, "dialect", nil, "the `ENGINES` whose SQL to pin (default: all)")
	completeWith(command, "dialect", dialectNames)
	return command
}

func (a *app) golden(dir string, update bool, dialects []plan.Dialect) error {
	do := golden.Check
	if update {
		do = golden.Update
	}
	differences, err := do(dir, dialects...)
	if err != nil {
		return err
	}
	for _, d := range differences {
		_, err := os.Stat(d.Path)
		switch absent := errors.Is(err, fs.ErrNotExist); {
		case update && absent:
			a.say("removed %s", d.Path)
		case update:
			a.say("updated %s", d.Path)
		case absent: // its diff would be the whole of it
			a.say("%s is missing", d.Path)
		default:
			a.say("%s", strings.TrimSuffix(d.Diff, "\n"))
		}
	}
	if len(differences) == 0 {
		a.say("the snapshots in %s are up to date", dir)
	} else if !update {
		return fault.Differencef("%s out of date\nhint: if the change is meant, run scd2c golden %s --update", render.Counted(int64(len(differences)), "snapshot"), dir)
	}
	return nil
}
