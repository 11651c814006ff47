package cli

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/golden"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/plan"
)

func (a *app) goldenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "golden DIR",
		Short: "Compare each spec's plan and SQL with its saved snapshots",
		Long: "Compare the plan and the SQL of each spec in or below DIR with the snapshots beside it, " +
			"and print the\ndifferences. Commit the snapshots, and run this in CI. " +
			"It needs no database, so the specs must list columns.",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		Example:           examples("golden flows --update", "golden flows"),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one folder of specs")
			}
			return nil
		},
	}
	update := command.Flags().Bool("update", false, "rewrite the snapshots")
	names := command.Flags().StringSlice("dialect", nil,
		"the `ENGINES` whose SQL to pin (default: those with a snapshot, or else that of --db)")
	completeWith(command, "dialect", dialects.Names())
	command.RunE = func(_ *cobra.Command, args []string) error { return a.golden(args[0], *update, *names) }
	return command
}

func (a *app) golden(dir string, update bool, names []string) error {
	var chosen []plan.Dialect
	for _, name := range names {
		dialect, err := dialects.Named(name)
		if err != nil {
			return err
		}
		chosen = append(chosen, dialect)
	}
	if pinned, err := golden.Pinned(dir); len(chosen) == 0 && len(pinned) == 0 && err == nil {
		inUse, err := dialects.OfAddress(a.address())
		if err != nil {
			return err
		}
		chosen = append(chosen, inUse)
	}
	do := golden.CheckWith
	if update {
		do = golden.UpdateWith
	}
	differences, err := do(dir, a.vars, chosen...)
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
		return diag.Difference.Errorf("%s out of date", render.Counted(int64(len(differences)), "snapshot")).
			WithHint("if the change is meant, run scd2c golden %s --update", dir)
	}
	return nil
}
