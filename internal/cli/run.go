package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/metrics"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/state/session"
)

func (a *app) runCommand() *cobra.Command {
	var job runner.Job
	command := &cobra.Command{
		Use:   "run (SPEC [FILE...] | FOLDER)",
		Short: "Apply each file as one batch, or all that is new in the spec's source",
		Long: "Apply each file as one batch, or all that is new in the spec's source. The file - is standard input.\n" +
			"A batch is one transaction, and one that was applied before is skipped.\n" +
			"Given a folder, run each of its specs; one that fails stops no other.",
		Example: examples("run flow.yaml feed/*.csv", "run flow.yaml --db mysql://me@localhost/shop --follow",
			"run flow.yaml customers.csv --at 2025-03-04 --dry-run", "run flows --follow --metrics 127.0.0.1:9464"),
	}
	flags := command.Flags()
	flags.StringVar(&job.BatchID, "batch-id", "", "the batch's `ID` (default: a hash of its content)")
	flags.StringVar(&job.RunID, "run-id", "", "the run's `ID`; a flow that has finished a run of this id is skipped")
	flags.BoolVar(&job.Again, "again", false, "apply the files even if they were applied before, or undone")
	flags.BoolVar(&job.Quarantined, "quarantined", false,
		"read the rows that were set aside again, and let in those that now fit")
	flags.BoolVar(&job.DryRun, "dry-run", false, "print the summary and write nothing")

	flags.BoolVar(&job.RequireInput, "require-input", false, "fail if no file matches")
	flags.StringVar(&job.At, "at", "", "a snapshot's `VERSION` (default: the date, time or number in the file's name)")
	flags.BoolVar(&job.Replace, "replace", false, "let a snapshot take the place of another of the same version")
	flags.BoolVar(&job.AllowEmpty, "allow-empty", false, "let an empty snapshot delete every key")
	flags.BoolVar(&job.AllowDeletes, "allow-deletes", false,
		"let a snapshot delete more than source.max_deletes, by default half")
	flags.BoolVar(&job.Follow, "follow", false, "keep running, and apply what comes")
	flags.IntVar(&job.BatchRows, "batch-rows", source.DefaultRows,
		"the most `ROWS` in a batch from a topic, or from a pipe or table that is followed")
	flags.DurationVar(&job.BatchInterval, "batch-interval", source.DefaultInterval,
		"the `TIME` that such a batch waits for more rows, and the pause between polls")
	flags.BoolVar(&job.FromStart, "from-start", false,
		"read a topic, or a table with a cursor, from its start; copy a captured table again")
	flags.Int64Var(&job.TransactionRows, "transaction-rows", 0,
		"split a batch with more `ROWS` than this into several transactions (default: 200000 on TiDB, else never)")
	parallel := parallelFlag(command)
	address := flags.String("metrics", "",
		"with --follow, serve Prometheus metrics at this `ADDRESS`, such as 127.0.0.1:9464")
	flags.SortFlags = false
	return onSpec(command, anyNumber, func(ctx context.Context, args []string) error {
		job.Files, job.Stdin = args[1:], a.stdin
		return a.runFlows(ctx, args, job, *parallel, *address)
	})
}

func (a *app) runFlows(ctx context.Context, args []string, job runner.Job, parallel int, address string) (err error) {
	if address != "" && !job.Follow {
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
	if address != "" {
		server, err = metrics.Serve(address)
		if err != nil {
			return diag.Spec.Errorf("cannot serve metrics: %w", err).
				WithHint("give --metrics a free HOST:PORT, such as 127.0.0.1:9464")
		}
		defer server.Close()
		a.note("serving metrics at " + server.URL)
		how.wrong = func(name string, err error) { server.Add(render.Printable(name, "")).Stopped(err) }
	}
	return a.eachFlow(args, how, func(call *app) error { return call.run(ctx, job, server) })
}

// run takes a nil server if there are no metrics.
func (a *app) run(ctx context.Context, job runner.Job, server *metrics.Server) error {
	if a.inFolder() {
		job = job.For(a.config.Spec)
	}
	a.progress = cmp.Or(a.progress, newProgress(a.stderr))
	job.Started, job.AfterFailure = a.ready, a.afterFailure
	job.Progress = func(p runner.Progress) {
		a.printing.Lock()
		defer a.printing.Unlock()
		a.progress.show(p)
	}
	var measured *metrics.Flow
	if server != nil {
		measured = server.Add(a.flow)
		job.Monitor = measured
	}
	if f := a.member; f != nil {
		job.Wake, job.AwaitInputs = f.Woken(), len(f.Elsewhere()) == 0
	}
	var batches, events int64
	idle := true
	job.Report = func(s runner.Summary) {
		s.RunID = job.RunID
		idle = idle && s.Batch == 0 && s.Outcome != runner.Skipped
		if measured != nil {
			measured.Report(s)
		}
		a.report(s)
		if s.Outcome != runner.Skipped && s.Batch > 0 {
			batches, events = batches+1, events+s.Events
			if a.inFolder() {
				a.member.Wake()
			}
		}
	}
	defer func() { a.result = render.Counted(batches, "new batch") + ", " + a.countEvents(events) }()
	if job.DryRun && a.inFolder() && len(a.member.Before()) > 0 {
		a.note("a dry run sees the flows before this one as they are stored")
	}
	if job.Follow && a.inFolder() {
		return a.keepFollowing(ctx, job, measured)
	}
	err := a.runOnce(ctx, job, measured)
	if err != nil && job.DryRun && diag.From(err).Kind == diag.Schema && a.awaitsWriter(ctx) {
		a.note("nothing to read: " + a.member.Writer().Name() + " has no batch yet")
		err = nil
	}
	if err == nil && idle && a.json && !job.Follow {
		a.report(runner.Summary{Outcome: runner.Idle, RunID: job.RunID})
	}
	return err
}

// awaitsWriter reports whether the flow reads a table that another of its folder has yet to make.
func (a *app) awaitsWriter(ctx context.Context) bool {
	if !a.inFolder() || a.member.Writer() == nil {
		return false
	}
	writer := a.config
	writer.Spec = a.member.Writer().Spec
	err := writer.With(ctx, session.Read, func(s *session.Session) error {
		_, err := s.Live()
		return err
	})
	return errors.Is(err, session.ErrNoFlow) || errors.Is(err, engine.ErrNoFile)
}

func (a *app) runOnce(ctx context.Context, job runner.Job, measured *metrics.Flow) error {
	err := runner.Run(ctx, a.config, job)
	if measured != nil {
		measured.Stopped(err)
	}
	return err
}

// keepFollowing starts one flow of a folder again after each failure, since no supervisor sees it stop.
// It returns the failure that still stands when ctx ends. Measured may be nil.
func (a *app) keepFollowing(ctx context.Context, job runner.Job, measured *metrics.Flow) error {
	pauses := retry.Doubling(time.Second, time.Minute)
	job.Healthy = func() {
		a.standing = nil
		pauses.Reset()
		measured.Started()
	}
	for {
		err := a.runOnce(ctx, job, measured)
		if ctx.Err() != nil {
			return cmp.Or(a.standing, err)
		} else if err == nil {
			return nil
		}
		if a.fail(err) {
			a.note("it is started again from time to time, with its spec as it is then")
		}
		a.ready()
		if retry.Sleep(ctx, pauses.NextBackOff()) != nil {
			return a.standing
		}
		// A spec that is being edited, or that names another flow now, is left for later.
		if last := a.config; a.open(a.specPath) != nil || a.config.Spec.Target != last.Spec.Target {
			a.config = last
		}
	}
}
