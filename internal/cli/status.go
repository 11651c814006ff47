package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
)

func (a *app) statusCommand() *cobra.Command {
	var limits inspect.Limits
	command := &cobra.Command{
		Use:   "status (SPEC | FOLDER)",
		Short: "Print the batches applied, the row counts, what waits and what has failed",
		Long: "Print the batches applied, the row counts, the input that waits, how far each sink lags, " +
			"and why the last run failed.\nWith --check, exit with 3 if the flow needs attention.",
		Example: examples("status flow.yaml", "status flow.yaml --json", "status flows --check --max-age 26h"),
	}
	flags := command.Flags()

	check := flags.Bool("check", false,
		"exit with 3 if the last run failed, the spec needs migrate, input waits, a sink fails, or there is no batch")
	flags.Var((*durationFlag)(&limits.MaxAge), "max-age",
		"with --check, also if there was no batch within this `TIME`, such as 26h or 7d")
	flags.Var((*durationFlag)(&limits.MaxWait), "max-wait", "with --check, let input wait for this `TIME`")
	flags.Var((*sizeFlag)(&limits.MaxLog), "max-log",
		"with --check, let a captured source hold this `SIZE` of log (default 1GiB)")
	return onSpec(command, 0, func(ctx context.Context, args []string) error {
		if !*check && limits != (inspect.Limits{}) {
			return diag.Spec.Errorf("--max-age, --max-wait and --max-log are limits for --check").
				WithHint("add --check")
		}
		printed := false
		return a.eachFlow(args, overFolder{parallel: 1}, func(call *app) error {
			if printed && !a.json {
				call.say("")
			}
			printed = true
			return call.status(ctx, *check, limits)
		})
	})
}

func (a *app) status(ctx context.Context, check bool, limits inspect.Limits) error {
	status, err := inspect.ReadStatus(ctx, a.config, check)
	if err := a.noFlowYet(err); err != nil {
		return err
	}
	checked := struct {
		Outcome string `json:"status,omitempty"`
		stamp
		inspect.Status
		Problems []string `json:"problems,omitempty"`
	}{stamp: a.stamp(a.inFolder()), Status: status}
	if check {
		checked.Outcome, checked.Problems = statusOK, status.Problems(limits, time.Now())
	}
	var failure error
	if problems := strings.Join(checked.Problems, "\n  "); problems != "" {
		checked.Outcome = statusFailed
		failure = diag.Difference.Errorf("the flow %s needs attention:\n  %s", status.Target, problems)
	}
	if a.json {
		a.sayJSON(checked)
	} else {
		a.sayStatus(status)
	}
	return failure
}

func (a *app) sayStatus(s inspect.Status) {
	line := func(label, format string, args ...any) { a.say("%-10s %s", label, fmt.Sprintf(format, args...)) }
	line("flow", "%s in %s", s.Target, s.Database)
	if s.Failure != nil {
		line("failed", "%s", inspect.DescribeFailure(*s.Failure))
	}
	if s.UnfinishedForget {
		line("erasure", "%s", inspect.UnfinishedForget)
	}
	if s.Waiting != nil {
		line("waiting", "%s", inspect.DescribeWaiting(*s.Waiting))
	}
	if s.Behind != nil {
		line("behind", "%s", inspect.DescribeWaiting(*s.Behind))
	}
	if s.Capture != nil {
		line("log", "%s", inspect.DescribeCapture(*s.Capture))
	}
	if s.SourceError != "" {
		line("source", "cannot be read: %s", strings.ReplaceAll(s.SourceError, "\n", "; "))
	}
	if s.Batches == 0 {
		line("batches", "none applied")
		return
	}
	line("batches",
		"%d applied, with %s; the last at %s", s.Batches, a.countEvents(s.Events), toSeconds(s.LastApplied))
	line("target", "%s, %d current", render.Counted(s.Rows, "row"), s.CurrentRows)
	line("state",
		"%s in aux, %d in the change log, %d quarantined", render.Counted(s.AuxRows, "row"), s.LogRows, s.Quarantined)
	if len(s.CompactedBefore) > 0 {
		line("compacted", "before %s", strings.Join(s.CompactedBefore, ","))
	}
	if s.Position != "" {
		line("position", "%s", s.Position)
	}
	if len(s.JoinedBy) > 0 {
		line("joined by", "%s", strings.Join(s.JoinedBy, ", "))
	}
	for _, aggregate := range s.Aggregates {
		line("aggregate", "%s: %s, %d waiting to be emitted", aggregate.Name, render.Counted(aggregate.Groups, "group"),
			aggregate.Waiting)
	}
	for _, sink := range s.Sinks {
		switch {
		case !sink.Started:
			line("sink", "%s: not started; the next run sends it the present rows", sink.Name)
		case sink.LagBatches == 0:
			line("sink", "%s: up to date", sink.Name)
		default:
			line("sink", "%s: %s behind (%s)", sink.Name, render.Counted(sink.LagBatches, "batch"),
				render.Counted(sink.LagRows, "log row"))
		}
		if sink.Failing() {
			line("", "failing: %s", strings.ReplaceAll(sink.Failure, "\n", "; "))
		}
	}
	for _, change := range s.SpecChanges {
		line("spec", "not applied yet: %s", change)
	}
}
