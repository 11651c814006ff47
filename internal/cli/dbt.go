package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/folder"
	"github.com/scd2c/scd2c/internal/command/scaffold"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/spec"
)

// initFromDBT is init --dbt. As in a folder of flows, a snapshot that fails does not hold up the others.
func (a *app) initFromDBT(manifest, dir string) error {
	takeovers, disabled, err := scaffold.FromDBT(manifest)
	if err != nil {
		return err
	}
	for _, name := range disabled {
		a.note("warning: " + name + " is disabled, and gets no spec")
	}
	failed := 0
	for _, t := range takeovers {
		if a.flow = t.Snapshot; a.fail(a.takeOver(t, filepath.Join(dir, t.File))) {
			failed++
		}
	}
	if written := len(takeovers) - failed; written > 0 {
		a.note("wrote " + render.Counted(int64(written), "spec") + " to " + dir + "; stop dbt's snapshots, and run " +
			"the adopt commands. Without --yes, each only shows what it would do")
	}
	if failed == 0 {
		return nil
	}
	a.json = false // each failure has had its own line
	return diag.Spec.Errorf("%d of %s got no spec", failed, render.Counted(int64(len(takeovers)), "snapshot"))
}

func (a *app) takeOver(t scaffold.Takeover, path string) error {
	if t.Err != nil {
		return t.Err
	}
	// The call is repeated once a refused snapshot is mended, and then finds the specs of the others.
	if old, err := os.ReadFile(path); err != nil || string(old) != t.YAML {
		if err := a.writeSpec(t.YAML, path); err != nil {
			return err
		}
	}
	words := slices.Concat([]string{"scd2c", "adopt", path}, t.AdoptFlags)
	if spec.HoldsPassword(a.db) {
		t.Notes = append(t.Notes, "The command lacks --db, which holds a password. Set SCD2C_DB to it.")
	} else if a.db != "" {
		words = append(words, "--db", a.db)
	}
	for i, word := range words {
		words[i] = render.ShellWord(word)
	}
	adopt := strings.Join(words, " ") + " --yes"
	for _, note := range t.Notes {
		a.note("warning: " + t.Snapshot + ": " + note)
	}
	if a.json {
		line := a.initLine(t.Spec, path)
		line.Snapshot, line.Adopt = t.Snapshot, adopt
		a.sayJSON(line)
	} else {
		a.say("%s", adopt)
	}
	return nil
}

func (a *app) exportCommand() *cobra.Command {
	sources := scaffold.DBTSources{WarnAfter: 36 * time.Hour, ErrorAfter: 72 * time.Hour}
	command := &cobra.Command{
		Use:   "export dbt (SPEC | FOLDER)",
		Short: "Print a dbt file of sources, with columns, freshness and tests",
		Long: "Print a file that declares the targets and the aggregates to dbt as sources. It changes nothing.\n" +
			"A source is as fresh as its flow's last batch. The tests need no dbt package.",
		Example:   examples("export dbt flows", "export dbt flow.yaml --warn-after 2h --error-after 1d"),
		ValidArgs: []string{"dbt"},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] != "dbt" {
				return errors.New("write export dbt, and then one spec or folder")
			} else if sources.WarnAfter <= 0 || sources.ErrorAfter <= 0 {
				return errors.New("--warn-after and --error-after must be above zero")
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error { return a.exportDBT(c.Context(), args[1], &sources) },
	}
	flags := command.Flags()
	flags.Var((*durationFlag)(&sources.WarnAfter), "warn-after", "the `TIME` without a batch after which dbt warns")
	flags.Var((*durationFlag)(&sources.ErrorAfter), "error-after", "the `TIME` without a batch after which it fails")
	return command
}

// exportDBT prints nothing unless all flows are in it, since dbt would miss the others only later.
func (a *app) exportDBT(ctx context.Context, path string, sources *scaffold.DBTSources) (err error) {
	flows := []*folder.Flow{{}}
	if isFolder(path) {
		flows, err = folder.Load(path, a.vars)
	} else {
		flows[0].Spec, err = a.load(path)
	}
	if err != nil {
		return err
	}
	for _, f := range flows {
		a.flow = f.Name()
		if f.Err != nil {
			return f.Err
		} else if err := a.configure(f.Spec); err != nil {
			return err
		} else if err := sources.Add(ctx, a.config); err != nil {
			return err
		}
	}
	if !a.json {
		return a.write(sources.YAML(), nil)
	}
	a.sayJSON(struct {
		head
		Sources string `json:"sources"`
	}{a.head(statusOK), sources.YAML()})
	return nil
}
