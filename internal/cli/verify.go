package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/diag"
)

type verifyFlags struct {
	at          string
	sql, source bool
}

func (a *app) verifyCommand() *cobra.Command {
	var flags verifyFlags
	var parallel int
	command := &cobra.Command{
		Use:   "verify (SPEC [FILE...] | FOLDER)",
		Short: "Check the stored tables; with files, also against a recomputation from them",
		Long: "Check that intervals do not overlap, that a key has at most one current row, that the target and aux agree\n" +
			"with a recomputation from the stored events, and that aggregates equal a fresh GROUP BY.\n" +
			"Given the files of the whole feed, also compare the target with a recomputation from those.",
		Example: "  scd2c verify flow.yaml\n  scd2c verify flow.yaml feed/*.csv\n" +
			"  scd2c verify flow.yaml --source\n  scd2c verify flows",
		RunE: func(c *cobra.Command, args []string) error {
			how := overFolder{parallel: parallel, labelled: true}
			if flags.sql {
				how = overFolder{parallel: 1}
			}
			return a.eachFlow(args, how, func(call *flowCall) error {
				return call.verify(c.Context(), args[1:], flags)
			})
		},
	}
	takesSpec(command, -1)
	addParallel(command, &parallel)
	command.Flags().StringVar(&flags.at, "at", "",
		"the `VERSION` of the snapshot in the files, if their names do not tell it")
	command.Flags().BoolVar(&flags.source, "source", false,
		"also compare the current rows with the source table as it is now")
	command.Flags().BoolVar(&flags.sql, "sql", false, "print the SQL of the checks instead of running it")
	return command
}

func (c *flowCall) verify(ctx context.Context, files []string, flags verifyFlags) error {
	if flags.source && (len(files) > 0 || flags.at != "" || flags.sql) {
		return diag.Spec.Errorf("--source reads the source table, and takes no files, no --at and no --sql")
	} else if flags.sql && len(files) > 0 {
		return diag.Spec.Errorf("--sql prints the checks of the stored tables, and takes no files")
	} else if flags.sql {
		sql, err := inspect.VerifySQL(ctx, c.config)
		fmt.Fprint(c.stdout, sql)
		return err
	}
	var verdict inspect.Verdict
	var err error
	if flags.source {
		verdict, err = inspect.VerifySource(ctx, c.config)
	} else {
		verdict, err = inspect.Verify(ctx, c.config, files, c.stdin, flags.at)
	}
	if err != nil {
		return err
	}
	if len(verdict.Horizon) > 0 {
		c.say("the flow is compacted, so history is recomputed only from %s on", strings.Join(verdict.Horizon, ","))
	}
	for _, finding := range verdict.Findings {
		c.say("%s", finding)
	}
	hint := "scd2c explain --key lists a key's events with their files; scd2c undo takes back a batch that is wrong, " +
		"and run --again applies one that is missing; only a table that was edited needs scd2c reset and a new load"
	if verdict.Outdated {
		hint = "an earlier scd2c computed this history, by a rule that has been corrected; scd2c migrate shows what that changes"
	} else if source := c.config.Spec.Settings.Source; flags.source && source.Cursor != "" {
		hint = "scd2c run applies the rows that are new, and run --from-start those below the cursor too; " +
			"a cursor sees no row that is removed, for which the flow needs source.snapshots"
	} else if flags.source {
		hint = "scd2c run applies the table as it is now"
	}
	if len(verdict.Findings) > 0 {
		return diag.Difference.Errorf("%d of %d checks found a difference", len(verdict.Findings), verdict.Checks).
			WithHint("%s", hint)
	}
	c.say("ok: all %d checks passed", verdict.Checks)
	return nil
}
