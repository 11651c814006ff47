package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/inspect"
	"github.com/scd2c/scd2c/internal/session"
)

func (a *app) verifyCommand() *cobra.Command {
	var at string
	var printSQL bool
	command := a.onFlow(&cobra.Command{
		Use:   "verify SPEC [FILE...]",
		Short: "Check the stored tables; with files, also against a recomputation from them",
		Long: "Check that intervals do not overlap, that a key has at most one current row, that the target and aux agree\n" +
			"with a recomputation from the stored events, and that aggregates equal a fresh GROUP BY.\n" +
			"Given the files of the whole feed, also compare the target with a recomputation from those.",
		Example: "  scd2c verify flow.yaml\n  scd2c verify flow.yaml feed/*.csv",
	}, -1, func(ctx context.Context, config session.Config, files []string) error {
		if printSQL && len(files) > 0 {
			return fault.Usagef("--sql prints the checks of the stored tables, and takes no files")
		} else if printSQL {
			sql, err := inspect.VerifySQL(ctx, config)
			fmt.Fprint(a.stdout, sql)
			return err
		}
		verdict, err := inspect.Verify(ctx, config, files, a.stdin, at)
		if err != nil {
			return err
		}
		if len(verdict.Horizon) > 0 {
			a.say("the flow is compacted, so history is recomputed only from %s on", strings.Join(verdict.Horizon, ","))
		}
		for _, finding := range verdict.Findings {
			a.say("%s", finding)
		}
		if len(verdict.Findings) > 0 {
			return fault.Differencef("%d of %d checks found a difference\nhint: scd2c show --key prints a key's rows; scd2c reset and a replay of the feed rebuild the flow",
				len(verdict.Findings), verdict.Checks)
		}
		a.say("ok: all %d checks passed", verdict.Checks)
		return nil
	})
	command.Flags().StringVar(&at, "at", "", "the `VERSION` of the snapshot in the files, if their names do not tell it")
	command.Flags().BoolVar(&printSQL, "sql", false, "print the SQL of the checks instead of running it")
	return command
}
