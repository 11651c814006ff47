package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/runner"
	"github.com/scd2c/scd2c/internal/session"
)

func (a *app) runCommand() *cobra.Command {
	var job runner.Job
	var asJSON bool
	command := a.onFlow(&cobra.Command{
		Use:   "run SPEC [FILE...]",
		Short: "Apply each file as one batch, or all that is new in the spec's source",
		Long: "Apply each file as one batch, or all that is new in the spec's source. The file - is standard input.\n" +
			"A batch is one transaction, and one that was applied before is skipped.",
		Example: "  scd2c run flow.yaml feed/*.csv\n  scd2c run flow.yaml --db mysql://me@localhost/shop --follow\n  scd2c run flow.yaml customers.csv --at 2025-03-04 --dry-run",
	}, -1, func(ctx context.Context, config session.Config, files []string) error {
		a.progress = newProgress(a.stderr)
		job.Files, job.Stdin = files, a.stdin
		job.Progress = func(p runner.Progress) {
			a.printing.Lock()
			defer a.printing.Unlock()
			a.progress.show(p)
		}
		job.Report = func(s runner.Summary) { a.report(s, asJSON) }
		return runner.Run(ctx, config, job)
	})
	flags := command.Flags()
	flags.StringVar(&job.BatchID, "batch-id", "", "the batch's `ID` (default: a hash of its content)")
	flags.BoolVar(&job.DryRun, "dry-run", false, "print the summary and write nothing")
	flags.BoolVar(&asJSON, "json", false, "print one line of JSON for each batch")
	flags.StringVar(&job.At, "at", "", "a snapshot's `VERSION` (default: the date, time or number in the file's name)")
	flags.BoolVar(&job.Replace, "replace", false, "let a snapshot take the place of another of the same version")
	flags.BoolVar(&job.AllowEmpty, "allow-empty", false, "let an empty snapshot delete every key")
	flags.BoolVar(&job.Follow, "follow", false, "keep running, and apply what comes")
	flags.IntVar(&job.BatchRows, "batch-rows", runner.DefaultBatchRows, "the most `ROWS` in a batch from a topic, or from a pipe or table that is followed")
	flags.DurationVar(&job.BatchInterval, "batch-interval", runner.DefaultBatchInterval, "the `TIME` that such a batch waits for more rows, and the pause between polls")
	flags.BoolVar(&job.FromStart, "from-start", false, "read the Kafka topic from its earliest messages")
	flags.Int64Var(&job.TransactionRows, "transaction-rows", 0, "split a batch with more `ROWS` than this into several transactions (default: 200000 on TiDB, else never)")
	flags.SortFlags = false
	return command
}

func (a *app) sayJSON(v any) {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // only structs of numbers and text come here
	}
	a.printing.Lock()
	defer a.printing.Unlock()
	a.progress.clear()
	fmt.Fprintf(a.stdout, "%s\n", text)
}

func (a *app) report(s runner.Summary, asJSON bool) {
	name := s.Source
	if s.Version != "" {
		name += " (version " + s.Version + ")"
	}
	switch {
	case asJSON:
		a.sayJSON(s)
	case s.Outcome == runner.Skipped && s.Batch == 0:
		a.say("%s: skipped, already applied", name)
	case s.Outcome == runner.Skipped:
		a.say("%s: skipped, already applied as batch %d", name, s.Batch)
	case s.Batch == 0:
		a.say("%s: 0 events read, nothing to apply", name)
	case s.Outcome == runner.Tried:
		a.say("%s: dry run, nothing written: %s", name, counts(s))
	default:
		a.say("%s: batch %d: %s", name, s.Batch, counts(s))
	}
	if s.TooOld > 0 {
		a.note(fmt.Sprintf("warning: %s: %s from before the last compaction, and left out", name, render.Counted(s.TooOld, "event")))
	}
	if s.Quarantined > 0 && s.Outcome == runner.Applied {
		a.note(fmt.Sprintf("warning: %s: %s set aside; scd2c show --quarantine prints them", name, render.Counted(s.Quarantined, "bad row")))
	}
}

func counts(s runner.Summary) string {
	events := []string{render.Counted(s.Events, "event") + " read", fmt.Sprintf("%d late", s.Late), fmt.Sprintf("%d repeated", s.Repeated)}
	for _, rare := range []struct {
		n    int64
		what string
	}{{s.Overruled, "overruled in a tie"}, {s.Skipped, "left out by skip_when"}, {s.Quarantined, "quarantined"}, {s.TooOld, "too old"}, {s.Forgotten, "of forgotten keys"}} {
		if rare.n > 0 {
			events = append(events, fmt.Sprintf("%d %s", rare.n, rare.what))
		}
	}
	return fmt.Sprintf("%s; %s opened, %d closed, %d corrected", strings.Join(events, ", "), render.Counted(s.Opened, "version"), s.Closed, s.Corrected)
}
