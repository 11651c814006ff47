package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/sql/program"
)

func checkFormat(format string, formats []string) error {
	if slices.Contains(formats, format) {
		return nil
	}
	return diag.Spec.Errorf("unknown format %q", format).WithHint("%s", diag.Choose(format, "formats", formats))
}

func (a *app) showCommand() *cobra.Command {
	var view inspect.View
	command := &cobra.Command{
		Use:   "show SPEC [AGGREGATE]",
		Short: "Print the rows of the target, or of an aggregate",
		Example: examples("show flow.yaml --key 7", "show flow.yaml --as-of 2025-03-04 --format csv",
			"show flow.yaml --known-at 12", "show flow.yaml customers_by_city --format parquet -o cities.parquet"),
	}
	flags, how := command.Flags(), addRowFlags(command)
	key := flags.String("key", "", "only this key, as `V[,V]`; on a terminal, drawn as a timeline")
	flags.BoolVar(&view.Current, "current", false, "only the current rows")
	flags.StringVar(&view.AsOf, "as-of", "", "only the rows that held at the time or sequence `X`")
	flags.BoolVar(&view.Quarantine, "quarantine", false, "the bad rows that were set aside")
	flags.StringVar(&view.KnownAt, "known-at", "", "the target as it stood after the batch `N`, or at a time")
	how.timeline = func(h inspect.Heading) bool {
		return h.Start != "" && len(view.Key) >= len(h.Key) && !view.Current && view.AsOf == ""
	}
	return a.onFlow(command, 1, func(ctx context.Context, args []string) error {
		if len(args) > 1 {
			view.Aggregate = args[1]
		}
		if flags.Changed("key") {
			view.Key = splitValues(*key)
		}
		return a.list(ctx, how, view)
	})
}

var timelineMarks = map[string]string{
	program.Opened: "●", program.Current: "●", program.NoChange: "├", program.Superseded: "├",
	program.Deleted: "○", program.Truncated: "○",
}

func (a *app) explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "explain SPEC --key V[,V]",
		Short:   "List a key's events and what each did; for a joined flow, the versions behind its rows",
		Example: examples("explain flow.yaml --key 7"),
	}
	key := command.Flags().String("key", "",
		"the key, as `V[,V]` with one value for each of its columns; on a terminal, drawn as a timeline")
	how := addRowFlags(command)
	require(command, "key")
	return a.onFlow(command, 0, func(ctx context.Context, _ []string) error {
		if err := a.checkRowFlags(how); err != nil {
			return err
		}
		x, err := inspect.Explain(ctx, a.config, splitValues(*key), how.sql)
		columns, rows := x.Table()
		switch {
		case err != nil || how.sql:
			return a.noRowsYet(a.writeSQL(x.SQL, err))
		case x.Lineage != nil && len(x.Lineage.Rows) == 0:
			return a.idle("the flow has no row for " + x.Key)
		case x.Lineage != nil:
			columns, rows = x.Lineage.Columns, x.Lineage.Rows
		case len(x.Events) == 0:
			return a.idle("the flow has no event for " + x.Key)
		case a.mayDraw(how):
			return x.Draw(a.stdout, timelineMarks)
		}
		return a.printRows(how, func(start inspect.Start) error {
			add := start(inspect.Heading{Columns: columns})
			for _, row := range rows {
				if err := add(row); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
