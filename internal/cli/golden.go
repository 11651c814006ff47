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
	snapshots, status := []snapshot{}, statusOK
	for _, d := range differences {
		snapshots = append(snapshots, snapshotOf(d, update))
	}
	if len(snapshots) > 0 && !update {
		status = statusFailed
		err = diag.Difference.Errorf("%s out of date", render.Counted(int64(len(snapshots)), "snapshot")).
			WithHint("if the change is meant, run scd2c golden %s --update", dir)
	}
	if a.json {
		a.sayJSON(struct {
			head
			Snapshots []snapshot `json:"snapshots"`
		}{a.head(status), snapshots})
		return err
	}
	for _, s := range snapshots {
		a.say("%s", s)
	}
	if len(snapshots) == 0 {
		a.say("the snapshots in %s are up to date", dir)
	}
	return err
}

// snapshot is a file that was not up to date.
type snapshot struct {
	Path   string `json:"path"`
	Change string `json:"change"`
	Diff   string `json:"diff,omitempty"`
}

func snapshotOf(d golden.Difference, update bool) snapshot {
	_, err := os.Stat(d.Path)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case update && absent:
		return snapshot{Path: d.Path, Change: "removed"}
	case update:
		return snapshot{Path: d.Path, Change: "updated"}
	case absent: // its diff would be the whole of it
		return snapshot{Path: d.Path, Change: "missing"}
	}
	return snapshot{Path: d.Path, Change: "differs", Diff: d.Diff}
}

func (s snapshot) String() string {
	switch s.Change {
	case "differs":
		return strings.TrimSuffix(s.Diff, "\n")
	case "missing":
		return s.Path + " is missing"
	}
	return s.Change + " " + s.Path
}
