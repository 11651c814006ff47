package cli

import (
	"context"
	"io"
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
	"github.com/scd2c/scd2c/internal/state/session"
)

// intended lays out the flow as run would apply it. It consults the database only if
// told to, or if the spec leaves types open. It also returns the database's dialect.
func intended(ctx context.Context, config session.Config, consult bool) (*schema.Layout, emit.Dialect, error) {
	f, dialect, err := inspect.Intended(ctx, config, consult || !config.Spec.HasColumns())
	if err != nil {
		return nil, nil, err
	}
	if dialect == nil {
		dialect = emit.Sealed(dialects.All()[0]).Open()
	}
	return schema.New(f), dialect, nil
}

func (a *app) compileCommand() *cobra.Command {
	var name, part string
	var split bool
	parts := []string{string(program.Setup), string(program.EachBatch)}
	command := &cobra.Command{
		Use:   "compile (SPEC | FOLDER)",
		Short: "Print the SQL of a batch",
		Long: "Print the SQL that run executes. With a source.table in the same database, the script does the whole job\nin the engine's own client.\n" +
			"For a folder it prints one script after another, in the order in which to run them.\n\n" +
			"A spec with columns needs no database. Give --db for a flow that has been migrated, compacted or erased\nfrom, since its SQL then depends on what is stored.",
		Example: "  scd2c compile flow.yaml --dialect mysql\n  scd2c compile flow.yaml --dialect duckdb | duckdb -bail scd2c.duckdb",
		RunE: func(c *cobra.Command, args []string) error {
			chosen, err := dialects.Named(name)
			if err != nil && name != "" {
				return err
			}
			if part != "" && !slices.Contains(parts, part) {
				return diag.Spec.Errorf("there is no part %q", part).WithHint("give --part setup or --part batch")
			}
			onServer := strings.Contains(a.address(), "://")
			return a.eachFlow(args, overFolder{parallel: 1}, func(call *flowCall) error {
				l, dialect, err := intended(c.Context(), call.config, a.db != "" || name == "" && onServer)
				if err != nil {
					return err
				}
				if name != "" {
					dialect = emit.Sealed(chosen).Open()
				}
				if err := compiler.For(l).CheckEngine(dialect.Capabilities()); err != nil {
					return err
				}
				if l.Flow.Source.Elsewhere() {
					call.config.Notef("the source table is in another database, so this script does not read it by itself; scd2c run does")
				}
				script := compiler.For(l).Script(dialect.Capabilities(), split, program.Part(part))
				if err := ir.Verify(script.Before, script.Transaction); err != nil {
					return err
				}
				_, err = io.WriteString(call.stdout, emit.Script(dialect, script))
				return err
			})
		},
	}
	takesSpec(command, 0)
	command.Flags().StringVar(&name, "dialect", "", "the `ENGINE`: "+strings.Join(dialects.Names(), ", ")+" (default: that of --db or $SCD2C_DB, or duckdb)")
	completeWith(command, "dialect", dialects.Names())
	command.Flags().StringVar(&part, "part", "", "print only this `PART`: setup, which runs once, or batch")
	completeWith(command, "part", parts)
	command.Flags().BoolVar(&split, "split", false, "print the SQL of a batch that is split by key, as with run --transaction-rows")
	return command
}
