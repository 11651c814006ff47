package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/folder"
	"github.com/scd2c/scd2c/internal/command/scaffold"
)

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
