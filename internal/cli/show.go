package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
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
			"show flow.yaml --known-at 12", "show flow.yaml customers_by_city"),
	}
	flags := command.Flags()
	format := flags.String("format", "table", "the `FORMAT`: table, csv or jsonl")
	key := flags.String("key", "", "only this key, as `V[,V]`; on a terminal, drawn as a timeline")
	flags.BoolVar(&view.Current, "current", false, "only the current rows")
	flags.StringVar(&view.AsOf, "as-of", "", "only the rows that held at the time or sequence `X`")
	flags.BoolVar(&view.Quarantine, "quarantine", false, "the bad rows that were set aside")
	flags.StringVar(&view.KnownAt, "known-at", "", "the target as it stood after the batch `N`, or at a time")
	printSQL := flags.Bool("sql", false, "print the query, and do not run it")
	completeWith(command, "format", render.Formats)
	return a.onFlow(command, 1, func(ctx context.Context, args []string) error {
		if err := checkFormat(*format, render.Formats); err != nil {
			return err
		}
		if len(args) > 1 {
			view.Aggregate = args[1]
		}
		if flags.Changed("key") {
			view.Key = splitValues(*key)
		}
		if *printSQL {
			return a.write(inspect.ShowSQL(ctx, a.config, view))
		}
		draw := isTerminal(a.stdout) && !flags.Changed("format") && !view.Current && view.AsOf == ""
		var rows render.Rows
		err := inspect.Show(ctx, a.config, view, func(h inspect.Heading) func([]value.Value) error {
			if draw && h.Start != "" && len(view.Key) >= len(h.Key) {
				line := render.Timeline{Columns: h.Columns, Key: h.Key, Start: h.Start, End: h.End, OpenEnd: h.OpenEnd}
				rows = line.To(a.stdout)
			} else {
				rows = render.New(*format, a.stdout, h.Columns)
			}
			return rows.Add
		})
		if err != nil {
			return a.noFlowYet(err)
		}
		return rows.Close()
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
	flags := command.Flags()
	key := flags.String("key", "", "the key, as `V[,V]` with one value for each of its columns")
	format := flags.String("format", "table",
		"the `FORMAT`: table, csv or jsonl; on a terminal the default is a timeline")
	printSQL := flags.Bool("sql", false, "print the queries, and run none")
	require(command, "key")
	completeWith(command, "format", render.Formats)
	return a.onFlow(command, 0, func(ctx context.Context, _ []string) error {
		if err := checkFormat(*format, render.Formats); err != nil {
			return err
		}
		x, err := inspect.Explain(ctx, a.config, splitValues(*key), *printSQL)
		switch {
		case err != nil || *printSQL:
			return a.noFlowYet(a.write(x.SQL, err))
		case x.Lineage != nil && len(x.Lineage.Rows) > 0:
			rows := render.New(*format, a.stdout, x.Lineage.Columns)
			for _, row := range x.Lineage.Rows {
				if err := rows.Add(row); err != nil {
					return err
				}
			}
			return rows.Close()
		case x.Lineage != nil:
			a.note("the flow has no row for " + x.Key)
			return nil
		case len(x.Events) == 0:
			a.note("the flow has no event for " + x.Key)
			return nil
		case isTerminal(a.stdout) && !flags.Changed("format"):
			return x.Draw(a.stdout, timelineMarks)
		}
		return x.Print(*format, a.stdout)
	})
}
