package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/program"
)

func (a *app) planCommand() *cobra.Command {
	var name string
	var verbose bool
	command := &cobra.Command{
		Use:   "plan SPEC",
		Short: "Print the logical plan of a batch",
		Long: "Print the source and the phases of a batch, with their tables and strategies. It changes nothing.\n" +
			"Without --dialect or --db, the choices that depend on the engine are left open.",
		Example: "  scd2c plan flow.yaml\n  scd2c plan flow.yaml --dialect postgres --verbose",
		RunE: func(c *cobra.Command, args []string) error {
			chosen, err := dialects.Named(name)
			if err != nil && name != "" {
				return err
			}
			config, err := a.open(args[0])
			if err != nil {
				return err
			}
			l, dialect, err := intended(c.Context(), config, a.db != "")
			if err != nil {
				return err
			}
			if name != "" || a.db == "" {
				dialect = emit.Sealed(chosen).Open() // nil without a name
			}
			compiled, err := compiler.For(l).Plan(dialect)
			if err != nil {
				return err
			}
			text := compiled.String()
			if verbose {
				var engine ir.Capabilities
				if dialect != nil {
					engine = dialect.Capabilities()
				}
				text += emit.Trees(compiler.For(l).Script(engine, false, program.Whole))
			}
			_, err = io.WriteString(a.stdout, text)
			return err
		},
	}
	takesSpec(command, 0)
	command.Flags().StringVar(&name, "dialect", "", "plan for this `ENGINE`: "+strings.Join(dialects.Names(), ", "))
	completeWith(command, "dialect", dialects.Names())
	command.Flags().BoolVar(&verbose, "verbose", false, "also print each step as a tree of operators")
	return command
}
