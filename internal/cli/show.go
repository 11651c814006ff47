package cli

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/state/session"
)

// splitValues reads V[,V] as a line of CSV, so that a value can hold a comma.
func splitValues(text string) []string {
	reader := csv.NewReader(strings.NewReader(text))
	if parts, err := reader.ReadAll(); err == nil && len(parts) == 1 {
		return parts[0]
	}
	return strings.Split(text, ",")
}

// noFlowYet lets a command that only looks succeed, with a message, on a flow without batches.
func (a *app) noFlowYet(err error) error {
	if errors.Is(err, session.ErrNoFlow) {
		a.note(err.Error())
		return nil
	}
	return err
}

func checkFormat(format string) error {
	if slices.Contains(render.Formats, format) {
		return nil
	}
	return diag.Spec.Errorf("unknown format %q", format).WithHint("%s", diag.Choose(format, "formats", render.Formats))
}

func (a *app) showCommand() *cobra.Command {
	var view inspect.View
	var format, key string
	var printSQL bool
	var command *cobra.Command
	command = a.onFlow(&cobra.Command{
		Use:     "show SPEC [AGGREGATE]",
		Short:   "Print the rows of the target, or of an aggregate",
		Example: "  scd2c show flow.yaml --key 7\n  scd2c show flow.yaml --as-of 2025-03-04 --format csv\n  scd2c show flow.yaml --known-at 12\n  scd2c show flow.yaml customers_by_city",
	}, 1, func(ctx context.Context, config session.Config, rest []string) error {
		if err := checkFormat(format); err != nil {
			return err
		}
		if len(rest) > 0 {
			view.Aggregate = rest[0]
		}
		if command.Flags().Changed("key") {
			view.Key = splitValues(key)
		}
		if printSQL {
			sql, err := inspect.ShowSQL(ctx, config, view)
			if err == nil {
				_, err = fmt.Fprint(a.stdout, sql)
			}
			return err
		}
		draw := isTerminal(a.stdout) && !command.Flags().Changed("format") && !view.Current && view.AsOf == ""
		var rows render.Rows
		err := inspect.Show(ctx, config, view, func(h inspect.Heading) func([]value.Value) error {
			if draw && h.Start != "" && len(view.Key) >= len(h.Key) {
				rows = render.Timeline{Columns: h.Columns, Key: h.Key, Start: h.Start, End: h.End, OpenEnd: h.OpenEnd}.To(a.stdout)
			} else {
				rows = render.New(format, a.stdout, h.Columns)
			}
			return rows.Add
		})
		if err != nil {
			return a.noFlowYet(err)
		}
		return rows.Close()
	})
	flags := command.Flags()
	flags.StringVar(&format, "format", "table", "the `FORMAT`: table, csv or jsonl")
	flags.StringVar(&key, "key", "", "only this key, as `V[,V]`; on a terminal, drawn as a timeline")
	flags.BoolVar(&view.Current, "current", false, "only the current rows")
	flags.StringVar(&view.AsOf, "as-of", "", "only the rows that held at the time or sequence `X`")
	flags.BoolVar(&view.Quarantine, "quarantine", false, "the bad rows that were set aside")
	flags.StringVar(&view.KnownAt, "known-at", "", "the target as it stood after the batch `N`, or at a time")
	flags.BoolVar(&printSQL, "sql", false, "print the query, and do not run it")
	completeWith(command, "format", render.Formats)
	return command
}
