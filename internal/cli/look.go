package cli

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/diag"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/runner"
	"github.com/scd2c/scd2c/internal/value"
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
	if errors.Is(err, runner.ErrNoFlow) {
		a.note(err.Error())
		return nil
	}
	return err
}

func (a *app) showCommand() *cobra.Command {
	var view runner.View
	var format, key string
	var command *cobra.Command
	command = a.onFlow(&cobra.Command{
		Use:     "show SPEC [AGGREGATE]",
		Short:   "Print the rows of the target, or of an aggregate",
		Example: "  scd2c show flow.yaml --key 7\n  scd2c show flow.yaml --as-of 2025-03-04 --format csv\n  scd2c show flow.yaml customers_by_city",
	}, 1, func(ctx context.Context, r *runner.Runner, rest []string) error {
		if !slices.Contains(render.Formats, format) {
			return fault.Usagef("unknown format %q\nhint: %s", format, diag.Choose(format, "formats", render.Formats))
		}
		if len(rest) > 0 {
			view.Aggregate = rest[0]
		}
		if command.Flags().Changed("key") {
			view.Key = splitValues(key)
		}
		draw := isTerminal(a.stdout) && !command.Flags().Changed("format") && !view.Current && view.AsOf == ""
		var rows render.Rows
		err := r.Show(ctx, view, func(h runner.Heading) func([]value.Value) error {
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
	completeWith(command, "format", render.Formats)
	return command
}

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := a.onFlow(&cobra.Command{
		Use:     "status SPEC",
		Short:   "Print the batches applied, the row counts, and how far each sink lags",
		Example: "  scd2c status flow.yaml\n  scd2c status flow.yaml --json",
	}, 0, func(ctx context.Context, r *runner.Runner, _ []string) error {
		status, err := r.Status(ctx)
		if err := a.noFlowYet(err); err != nil {
			return err
		}
		if asJSON {
			a.sayJSON(status)
		} else {
			a.sayStatus(status)
		}
		return nil
	})
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func (a *app) sayStatus(s runner.Status) {
	line := func(label, format string, args ...any) { a.say("%-10s %s", label, fmt.Sprintf(format, args...)) }
	line("flow", "%s in %s", s.Target, s.Database)
	if s.Batches == 0 {
		line("batches", "none applied")
		return
	}
	line("batches", "%d applied, with %s; the last at %s", s.Batches, render.Counted(s.Events, "event"), s.LastApplied[:len("2006-01-02T15:04:05")]+"Z")
	line("target", "%s, %d current", render.Counted(s.Rows, "row"), s.CurrentRows)
	line("state", "%s in aux, %d in the change log, %d quarantined", render.Counted(s.AuxRows, "row"), s.LogRows, s.Quarantined)
	if len(s.CompactedBefore) > 0 {
		line("compacted", "before %s", strings.Join(s.CompactedBefore, ","))
	}
	if s.Position != "" {
		line("position", "%s", s.Position)
	}
	for _, aggregate := range s.Aggregates {
		line("aggregate", "%s: %s, %d waiting to be emitted", aggregate.Name, render.Counted(aggregate.Groups, "group"), aggregate.Waiting)
	}
	for _, sink := range s.Sinks {
		switch {
		case !sink.Started:
			line("sink", "%s: not started; the next run sends it the present rows", sink.Name)
		case sink.LagBatches == 0:
			line("sink", "%s: up to date", sink.Name)
		default:
			line("sink", "%s: %s behind (%s)", sink.Name, render.Counted(sink.LagBatches, "batch"), render.Counted(sink.LagRows, "log row"))
		}
		if sink.Failure != "" && sink.LagBatches > 0 {
			line("", "failing: %s", strings.ReplaceAll(sink.Failure, "\n", "; "))
		}
	}
	for _, change := range s.SpecChanges {
		line("spec", "not applied yet: %s", change)
	}
}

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
	}, -1, func(ctx context.Context, r *runner.Runner, files []string) error {
		if printSQL && len(files) > 0 {
			return fault.Usagef("--sql prints the checks of the stored tables, and takes no files")
		} else if printSQL {
			sql, err := r.VerifySQL(ctx)
			fmt.Fprint(a.stdout, sql)
			return err
		}
		verdict, err := r.Verify(ctx, files, a.stdin, at)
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
