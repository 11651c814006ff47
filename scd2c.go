// Package scd2c runs flows from a Go program: it applies batches or the spec's source, checks and
// repairs a flow, delivers the changes to the program's own writers, and keeps folds that SQL cannot express.
//
// It does what the scd2c command does, on the same tables, so the two can be
// mixed. To compile a spec without running it, use package compiler.
//
// DuckDB files need cgo; the servers do not.
package scd2c

import (
	"context"
	"io"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Flow is a spec together with its database. It is safe for concurrent use, and
// holds no connection or lock between calls, so it needs no closing.
type Flow struct{ config session.Config }

// Open reads the spec in a file. The database is a DuckDB file's path or a
// server's URL, as for the command's --db. Open does not connect to it.
func Open(specPath, database string) (*Flow, error) {
	s, err := spec.Load(specPath)
	if err != nil {
		return nil, err
	}
	return newFlow(s, database)
}

// OpenSpec is Open for the text of a spec. The name stands for its file: errors show it, and
// paths in the spec start from its folder. Vars, which may be nil, are as for the command's --var.
func OpenSpec(name string, text []byte, database string, vars map[string]string) (*Flow, error) {
	s, err := spec.Vars(vars).Parse(name, text)
	if err != nil {
		return nil, err
	}
	return newFlow(s, database)
}

func newFlow(s *spec.Spec, database string) (*Flow, error) {
	config, err := session.NewConfig(s, drivers.Open, database, engine.Options{Wait: engine.DefaultWait})
	if err != nil {
		return nil, err
	}
	return &Flow{config}, nil
}

// Batch is events in any format that the command reads.
type Batch struct {
	Data io.Reader
	// Name stands for the batch in errors, and its ending may tell the format.
	Name string
	// ID keeps the batch from being applied twice. By default it is a hash of Data.
	ID string
	// At is the version of a snapshot, which needs one.
	At string
}

// Summary tells what a batch did.
type Summary struct {
	Batch          int64 // its number in the flow's ledger
	AlreadyApplied bool  // if so, the counts are 0

	// The counts are those of the command's summary.
	Events, Late, Repeated, Overruled       int64
	Skipped, Quarantined, TooOld, Forgotten int64 // the events that were left out
	Opened, Closed, Corrected               int64
}

// Apply applies one batch in one transaction, and then delivers to the spec's
// built-in sinks. If one of those fails, the batch stays, and its Summary comes with the error.
func (f *Flow) Apply(ctx context.Context, batch Batch) (summary Summary, err error) {
	if batch.Data == nil {
		return summary, diag.Spec.Errorf("the batch has no Data").WithHint("Run reads the spec's own source")
	}
	if batch.Name == "" {
		batch.Name = "the batch"
	}
	err = runner.Run(ctx, f.config, runner.Job{
		Files: []string{"-"}, Stdin: batch.Data, StdinName: batch.Name, BatchID: batch.ID, At: batch.At,
		Report: func(s runner.Summary) { summary = summaryOf(s) },
	})
	return summary, err
}

func summaryOf(s runner.Summary) Summary {
	return Summary{
		Batch: s.Batch, AlreadyApplied: s.Outcome == runner.Skipped,
		Events: s.Events, Late: s.Late, Repeated: s.Repeated, Overruled: s.Overruled,
		Skipped: s.Skipped, Quarantined: s.Quarantined, TooOld: s.TooOld, Forgotten: s.Forgotten,
		Opened: s.Opened, Closed: s.Closed, Corrected: s.Corrected,
	}
}
