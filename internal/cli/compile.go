package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// intended is the flow as run would apply it, and its dialect: the named one, the database's, or the default.
// It consults the database only if told to, or if the spec leaves types open.
func (a *app) intended(ctx context.Context, named plan.Dialect, consult bool) (*schema.Layout, emit.Dialect, error) {
	f, dialect, err := inspect.Intended(ctx, a.config, consult || !a.config.Spec.HasColumns())
	if err != nil {
		return nil, nil, err
	}
	return schema.New(f), cmp.Or(emit.Sealed(named).Open(), dialect), nil
}

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan (SPEC | FOLDER)",
		Short: "Print the logical plan of a batch, or the graph of a folder",
		Long: "Print the source and the phases of a batch, with their tables and strategies. It changes nothing.\n" +
			"Without --dialect or --db, the choices that depend on the engine are left open.\n" +
			"If the database in use is of the dialect, it plans for the flow as that has it stored.\n" +
			"For a folder, list its flows in the order of a run, each with what it depends on.",
		Example: examples("plan flow.yaml", "plan flow.yaml --dialect postgres --verbose",
			"plan flows --format mermaid"),
	}
	name := command.Flags().String("dialect", "", "plan for this `ENGINE`: "+strings.Join(dialects.Names(), ", "))
	verbose := command.Flags().Bool("verbose", false, "also print each step as a tree of operators")
	formats := []string{"text", "mermaid"}
	format := command.Flags().String("format", formats[0], "the `FORMAT` of a folder's graph: text or mermaid")
	completeWith(command, "dialect", dialects.Names())
	completeWith(command, "format", formats)
	return onSpec(command, 0, func(ctx context.Context, args []string) error {
		switch err := checkFormat(*format, formats); {
		case err != nil:
			return err
		case isFolder(args[0]) && (*name != "" || *verbose):
			return diag.Spec.Errorf("--dialect and --verbose are for the plan of one flow").WithHint("name its spec")
		case isFolder(args[0]):
			return a.planFolder(args[0], *format)
		}
		if err := a.open(args[0]); err != nil {
			return err
		} else if *format != formats[0] {
			return diag.Spec.Errorf("--format %s draws the graph of a folder", *format).WithHint("name the folder")
		}
		named, err := dialects.Named(*name)
		if err != nil && *name != "" {
			return err
		}
		inUse, err := dialects.OfAddress(a.address())
		namesInUse := err == nil && *name != "" && named.Name() == inUse.Name()
		l, dialect, err := a.intended(ctx, named, a.db != "" || namesInUse)
		if err != nil {
			return err
		}
		engine := dialect.Capabilities()
		if *name == "" && a.db == "" {
			dialect, engine = nil, ir.Capabilities{}
		}
		compiled, err := compiler.For(l).Plan(dialect)
		if err != nil {
			return err
		}
		text := compiled.String()
		if *verbose && dialect == nil {
			text += "\nThese are the steps that run on every engine. With --dialect they are those that it takes.\n"
		}
		if *verbose {
			text += emit.Trees(compiler.For(l).Script(engine, false, program.Whole))
		}
		return a.writePlan(planLine{Plan: text, Input: inputTypes(l.Flow), OnNewColumn: l.Flow.OnNewColumn})
	})
}

func (a *app) compileCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "compile (SPEC | FOLDER)",
		Short: "Print the SQL of a batch",
		Long: "Print the SQL that run executes. With a source.table in the same database, " +
			"the script does the whole job\nin the engine's own client.\n" +
			"For a folder it prints one script after another, in the order in which to run them.\n\n" +
			"A spec with columns needs no database. Give --db for a flow that has been migrated, compacted or " +
			"erased\nfrom, since its SQL then depends on what is stored.",
		Example: examples("compile flow.yaml --dialect mysql",
			"compile flow.yaml --dialect duckdb | duckdb -bail scd2c.duckdb"),
	}
	flags, sections := command.Flags(), []string{string(program.Setup), string(program.EachBatch)}
	names := dialects.Names()
	name := flags.String("dialect", "",
		"the `ENGINE`: "+strings.Join(names, ", ")+" (default: that of --db or $SCD2C_DB, or "+names[0]+")")
	section := flags.String("part", "", "print only this `PART`: setup, which runs once, or batch")
	split := flags.Bool("split", false, "print the SQL of a batch that is split by key, as with run --transaction-rows")
	completeWith(command, "dialect", names)
	completeWith(command, "part", sections)
	return onSpec(command, 0, func(ctx context.Context, args []string) error {
		named, err := dialects.Named(*name)
		if err != nil && *name != "" {
			return err
		}
		if *section != "" && !slices.Contains(sections, *section) {
			return diag.Spec.Errorf("there is no part %q", *section).WithHint("give --part setup or --part batch")
		}
		consult := a.db != "" || *name == "" && strings.Contains(a.address(), "://")
		return a.eachFlow(args, overFolder{parallel: 1}, func(call *app) error {
			l, dialect, err := call.intended(ctx, named, consult)
			if err != nil {
				return err
			}
			if err := compiler.For(l).CheckEngine(dialect.Capabilities()); err != nil {
				return err
			}
			if l.Flow.Source.ReadsTable() && l.Flow.Source.Elsewhere() {
				call.note("the source table is in another database, so this script does not read it by itself; " +
					"scd2c run does")
			}
			script := compiler.For(l).Script(dialect.Capabilities(), *split, program.Section(*section))
			if err := ir.Verify(script.Before, script.Transaction); err != nil {
				return err
			}
			return call.writeSQL(emit.Script(dialect, script), nil)
		})
	})
}
