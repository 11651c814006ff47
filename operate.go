package scd2c

import (
	"context"
	"errors"
	"time"

	"github.com/scd2c/scd2c/internal/command/admin"
	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/session"
)

// RunOptions say how Run reads the source. The zero value applies what is there, and returns.
type RunOptions struct {
	// Follow keeps applying what comes, until the context ends. That is then no error.
	Follow bool
	// BatchRows and BatchInterval are the command's --batch-rows and --batch-interval.
	BatchRows     int
	BatchInterval time.Duration

	// Report, if set, hears of each batch, with the name of its file, table or topic.
	Report func(source string, summary Summary)
	// Log, if set, gets the warnings and notes that the command would print. It may be called from several goroutines.
	Log func(message string)
}

// Run applies all that is new in the spec's source, and delivers to the spec's built-in sinks.
// It stops at the first batch that fails; those before it stay.
func (f *Flow) Run(ctx context.Context, options RunOptions) error {
	config := f.config
	job := runner.Job{Follow: options.Follow, BatchRows: options.BatchRows, BatchInterval: options.BatchInterval}
	config.Options.Note = options.Log
	if options.Report != nil {
		job.Report = func(s runner.Summary) { options.Report(s.Source, summaryOf(s)) }
	}
	return runner.Run(ctx, config, job)
}

// Status is the state of a flow.
type Status struct {
	Batches, Events   int64
	LastApplied       time.Time // zero before the first batch
	Rows, CurrentRows int64     // of the target
	Quarantined       int64
	SinkLag           map[string]int64 // by sink, the batches that it has yet to receive

	// Problems are those that status --check names: a failed run, a spec that needs migrate, input that waits,
	// a sink that fails, or no batch yet.
	Problems []string
}

// Status reads the state of the flow, and looks at its source. It takes no lock.
func (f *Flow) Status(ctx context.Context) (Status, error) {
	s, err := inspect.ReadStatus(ctx, f.config, true)
	if err != nil && !errors.Is(err, session.ErrNoFlow) {
		return Status{}, err
	}
	status := Status{
		Batches: s.Batches, Events: s.Events, LastApplied: s.LastTime(),
		Rows: s.Rows, CurrentRows: s.CurrentRows, Quarantined: s.Quarantined,
		SinkLag: map[string]int64{}, Problems: s.Problems(inspect.Limits{}, time.Now()),
	}
	for _, sink := range s.Sinks {
		status.SinkLag[sink.Name] = sink.LagBatches
	}
	return status, nil
}

// Verify checks the stored tables as the command does, and describes each kind of difference. A sound flow has none.
func (f *Flow) Verify(ctx context.Context) (differences []string, err error) {
	verdict, err := inspect.Verify(ctx, f.config, nil, nil, "")
	if err != nil {
		return nil, err
	}
	for _, finding := range verdict.Findings {
		differences = append(differences, finding.String())
	}
	return differences, nil
}

// Undo makes the flow what it would be had some batches never come, or refuses and changes nothing.
// The numbers are those of Summary.Batch. A follower pauses for it.
func (f *Flow) Undo(ctx context.Context, batches ...int64) error {
	var set program.Batches
	for _, batch := range batches {
		if batch < 1 {
			return diag.Spec.Errorf("%d is no batch number", batch)
		}
		set = set.Add(batch)
	}
	if len(set) == 0 {
		return nil
	}
	_, err := admin.Undo(ctx, f.config, set, true)
	return err
}
