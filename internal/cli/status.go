package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/inspect"
	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/session"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := a.onFlow(&cobra.Command{
		Use:     "status SPEC",
		Short:   "Print the batches applied, the row counts, and how far each sink lags",
		Example: "  scd2c status flow.yaml\n  scd2c status flow.yaml --json",
	}, 0, func(ctx context.Context, config session.Config, _ []string) error {
		status, err := inspect.ReadStatus(ctx, config)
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

func (a *app) sayStatus(s inspect.Status) {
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
