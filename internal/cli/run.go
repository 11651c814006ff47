package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/metrics"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
)

func (a *app) runCommand() *cobra.Command {
	var job runner.Job
	var parallel int
	var metricsAddress string
	command := &cobra.Command{
		Use:   "run (SPEC [FILE...] | FOLDER)",
		Short: "Apply each file as one batch, or all that is new in the spec's source",
		Long: "Apply each file as one batch, or all that is new in the spec's source. The file - is standard input.\n" +
			"A batch is one transaction, and one that was applied before is skipped.\n" +
			"Given a folder, run each of its specs; one that fails stops no other.",
		Example: "  scd2c run flow.yaml feed/*.csv\n  scd2c run flow.yaml --db mysql://me@localhost/shop --follow\n  scd2c run flow.yaml customers.csv --at 2025-03-04 --dry-run\n" +
			"  scd2c run flows --follow --metrics 127.0.0.1:9464",
		RunE: func(c *cobra.Command, args []string) error {
			job.Files, job.Stdin = args[1:], a.stdin
			return a.runFlows(c.Context(), args, job, parallel, metricsAddress)
		},
	}
	takesSpec(command, -1)
	flags := command.Flags()
	flags.StringVar(&job.BatchID, "batch-id", "", "the batch's `ID` (default: a hash of its content)")
	flags.BoolVar(&job.Again, "again", false, "apply the files even if they were applied before, or undone")
	flags.BoolVar(&job.Quarantined, "quarantined", false, "read the rows that were set aside again, and let in those that now fit")
	flags.BoolVar(&job.DryRun, "dry-run", false, "print the summary and write nothing")
	flags.BoolVar(&a.json, "json", false, "print one line of JSON for each batch, and for a failure")
	flags.BoolVar(&job.RequireInput, "require-input", false, "fail if no file matches")
	flags.StringVar(&job.At, "at", "", "a snapshot's `VERSION` (default: the date, time or number in the file's name)")
	flags.BoolVar(&job.Replace, "replace", false, "let a snapshot take the place of another of the same version")
	flags.BoolVar(&job.AllowEmpty, "allow-empty", false, "let an empty snapshot delete every key")
	flags.BoolVar(&job.AllowDeletes, "allow-deletes", false, "let a snapshot delete more than source.max_deletes, by default half")
	flags.BoolVar(&job.Follow, "follow", false, "keep running, and apply what comes")
	flags.IntVar(&job.BatchRows, "batch-rows", runner.DefaultBatchRows, "the most `ROWS` in a batch from a topic, or from a pipe or table that is followed")
	flags.DurationVar(&job.BatchInterval, "batch-interval", runner.DefaultBatchInterval, "the `TIME` that such a batch waits for more rows, and the pause between polls")
	flags.BoolVar(&job.FromStart, "from-start", false, "read the Kafka topic, or the table with a cursor, from its start")
	flags.Int64Var(&job.TransactionRows, "transaction-rows", 0, "split a batch with more `ROWS` than this into several transactions (default: 200000 on TiDB, else never)")
	addParallel(command, &parallel)
	flags.StringVar(&metricsAddress, "metrics", "", "with --follow, serve Prometheus metrics at this `ADDRESS`, such as 127.0.0.1:9464")
	flags.SortFlags = false
	return command
}

func (a *app) runFlows(ctx context.Context, args []string, job runner.Job, parallel int, metricsAddress string) (err error) {
	if metricsAddress != "" && !job.Follow {
		return diag.Spec.Errorf("--metrics is for a run that lasts").
			WithHint("add --follow; after a scheduled run, use scd2c status --check")
	}
	if isTerminal(a.stderr) && !isFolder(args[0]) { // a bar needs the terminal to itself
		a.progress = newProgress(a.stderr)
	}
	if job.Follow {
		a.addTimes()
		job.Slots = make(chan struct{}, max(parallel, 1))
	}
	how := overFolder{parallel: parallel, endless: job.Follow, labelled: true}
	var server *metrics.Server
	if metricsAddress != "" {
		server, err = metrics.Serve(metricsAddress)
		if err != nil {
			return diag.Spec.Errorf("cannot serve metrics: %w", err).
				WithHint("give --metrics a free HOST:PORT, such as 127.0.0.1:9464")
		}
		defer server.Close()
		a.note("serving metrics at " + server.URL)
		how.wrong = func(name string, err error) { server.Add(render.Printable(name, "")).Stopped(err) }
	}
	return a.eachFlow(args, how, func(call *flowCall) error { return call.run(ctx, job, server) })
}

// run takes a nil server if there are no metrics.
func (c *flowCall) run(ctx context.Context, job runner.Job, server *metrics.Server) error {
	if c.progress == nil {
		c.progress = newProgress(c.stderr)
	}
	job.Started = c.ready
	job.Progress = func(p runner.Progress) {
		c.printing.Lock()
		defer c.printing.Unlock()
		c.progress.show(p)
	}
	var measured *metrics.Flow
	if server != nil {
		measured = server.Add(c.flow)
		job.Monitor = measured

	}
	var batches, events int64
	job.Report = func(s runner.Summary) {
		if measured != nil {
			measured.Report(s)
		}
		if c.report(s); s.Outcome != runner.Skipped && s.Batch > 0 {
			batches, events = batches+1, events+s.Events
		}
	}
	defer func() { c.result = render.Counted(batches, "new batch") + ", " + render.Counted(events, "event") }()
	if job.Follow && c.inFolder {
		return c.keepFollowing(ctx, job, measured)
	}
	return c.runOnce(ctx, job, measured)
}

func (c *flowCall) runOnce(ctx context.Context, job runner.Job, measured *metrics.Flow) error {
	err := runner.Run(ctx, c.config, job)
	if measured != nil {
		measured.Stopped(err)
	}
	return err
}

func (a *app) report(s runner.Summary) {
	name := s.Source
	if s.Version != "" {
		name += " (version " + s.Version + ")"
	}
	switch {
	case a.json:
		a.sayJSON(struct {
			runner.Summary
			origin
		}{s, a.origin()})
	case s.Undone:
		a.say("%s: skipped, since batch %d was undone; --again applies it", name, s.Batch)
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
	}{{s.Overruled, "overruled in a tie"}, {s.Skipped, "left out by skip_when"}, {s.Quarantined, "quarantined"}, {s.TooOld, "too old"}, {s.Forgotten, "of forgotten keys"},
		{s.Redated, "dated by the snapshot and not by valid_time"}} {
		if rare.n > 0 {
			events = append(events, fmt.Sprintf("%d %s", rare.n, rare.what))
		}
	}
	return fmt.Sprintf("%s; %s opened, %d closed, %d corrected", strings.Join(events, ", "), render.Counted(s.Opened, "version"), s.Closed, s.Corrected)
}
