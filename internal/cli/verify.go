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
	var how verifyFlags
	command := &cobra.Command{
		Use:   "verify (SPEC [FILE...] | FOLDER)",
		Short: "Check the stored tables; with files, also against a recomputation from them",
		Long: "Check that intervals do not overlap, that a key has at most one current row, " +
			"that the target and aux agree\n" +
			"with a recomputation from the stored events, and that aggregates equal a fresh GROUP BY.\n" +
			"Given the files of the whole feed, also compare the target with a recomputation from those.",
		Example: examples("verify flow.yaml", "verify flow.yaml feed/*.csv", "verify flow.yaml --source",
			"verify flows"),
	}
	flags, parallel := command.Flags(), parallelFlag(command)
	flags.StringVar(&how.at, "at", "", "the `VERSION` of the snapshot in the files, if their names do not tell it")
	flags.BoolVar(&how.source, "source", false, "also compare the current rows with the source table as it is now")
	flags.BoolVar(&how.sql, "sql", false, "print the SQL of the checks instead of running it")
	return onSpec(command, anyNumber, func(ctx context.Context, args []string) error {
		over := overFolder{parallel: *parallel, labelled: true}
		if how.sql {
			over = overFolder{parallel: 1}
		}
		return a.eachFlow(args, over, func(call *app) error { return call.verify(ctx, args[1:], how) })
	})
}

func (a *app) verify(ctx context.Context, files []string, flags verifyFlags) (err error) {
	var verdict inspect.Verdict
	switch {
	case flags.source && (len(files) > 0 || flags.at != "" || flags.sql):
		return diag.Spec.Errorf("--source reads the source table, and takes no files, no --at and no --sql")
	case flags.sql && len(files) > 0:
		return diag.Spec.Errorf("--sql prints the checks of the stored tables, and takes no files")
	case flags.sql:
		return a.writeSQL(inspect.VerifySQL(ctx, a.config))
	case flags.source && (!a.inFolder() || a.config.Spec.Settings.Source.Table.Name != ""):
		verdict, err = inspect.VerifySource(ctx, a.config)
	default:
		verdict, err = inspect.Verify(ctx, a.config, files, a.stdin, flags.at)
	}
	if err != nil {
		return err
	}
	status, hint := statusOK, ""
	if len(verdict.Findings) > 0 {
		status, hint = statusFailed, a.remedy(verdict, flags)
		err = diag.Difference.Errorf("%d of %d checks found a difference", len(verdict.Findings), verdict.Checks).
			WithHint("%s", hint)
	}
	if a.json {
		a.sayJSON(struct {
			head
			Checks   int               `json:"checks"`
			Findings []inspect.Finding `json:"findings"`
			Horizon  []string          `json:"compacted_before,omitempty"`
			Hint     string            `json:"hint,omitempty"`
		}{a.head(status), verdict.Checks, list(verdict.Findings), verdict.Horizon, hint})
		return err
	}
	if len(verdict.Horizon) > 0 {
		a.say("the flow is compacted, so history is recomputed only from %s on", strings.Join(verdict.Horizon, ","))
	}
	for _, finding := range verdict.Findings {
		a.say("%s", finding)
	}
	if len(verdict.Findings) == 0 {
		a.say("ok: all %d checks passed", verdict.Checks)
	}
	return err
}

// remedy is the next step after a difference.
func (a *app) remedy(verdict inspect.Verdict, flags verifyFlags) string {
	switch {
	case len(verdict.Behind) > 0:
		return fmt.Sprintf("the flow is behind %s; scd2c run brings it up to date", verdict.Behind[0].Target)
	case a.config.Spec.IsJoined():
		return "a table was edited; scd2c reset and then run make a joined flow anew"
	case verdict.Outdated:
		return "an earlier scd2c computed this history, by a rule that has been corrected; " +
			"scd2c migrate shows what that changes"
	case flags.source && a.config.Spec.Settings.Source.Cursor != "":
		return "scd2c run applies the rows that are new, and run --from-start those below the cursor " +
			"too; a cursor sees no row that is removed, for which the flow needs source.snapshots"
	case flags.source:
		return "scd2c run applies the table as it is now"
	}
	return "scd2c explain --key lists a key's events with their files; " +
		"scd2c undo takes back a batch that is wrong, and run --again applies one that is missing; " +
		"only a table that was edited needs scd2c reset and a new load"
}
