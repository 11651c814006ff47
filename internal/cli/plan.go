package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/program"
)

func (a *app) planCommand() *cobra.Command {
	var verbose bool
	command := &cobra.Command{
		Use:     "plan SPEC",
		Short:   "Print the logical plan of a batch",
		Long:    "Print the phases of a batch, each with what it reads and writes and the strategy chosen. It changes nothing.",
		Example: "  scd2c plan flow.yaml\n  scd2c plan flow.yaml --verbose",
		RunE: func(c *cobra.Command, args []string) error {
			config, err := a.open(args[0])
			if err != nil {
				return err
			}
			l, _, err := intended(c.Context(), config, a.db != "")
			if err != nil {
				return err
			}
			compiled, err := compiler.For(l).Plan()
			if err != nil {
				return err
			}
			text := compiled.String()
			if verbose {
				text += emit.Trees(compiler.For(l).Script(program.Options{FromTable: l.Flow.Source.Table.Name != ""}, program.Whole))
			}
			_, err = io.WriteString(a.stdout, text)
			return err
		},
	}
	takesSpec(command, 0)
	command.Flags().BoolVar(&verbose, "verbose", false, "also print each step as a tree of operators")
	return command
}
