package runner

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/command/quarantine"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/source/kafka"
	"github.com/scd2c/scd2c/internal/source/pipe"
	"github.com/scd2c/scd2c/internal/source/table"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/store"
)

func (r *run) readsTable() bool {
	return len(r.job.Files) == 0 && !r.job.Quarantined && r.session.Spec.Settings.Source.Table.Name != ""
}

func (r *run) openSource(ctx context.Context) (source.Source, error) {
	spec, job := r.session.Spec.Settings.Source, r.job
	limits := source.Limits{Rows: job.BatchRows, Interval: job.BatchInterval, Follow: job.Follow, Warn: r.session.Options.Note}
	switch {
	case job.Quarantined:
		return quarantine.Open(ctx, r.session, job.BatchRows, r.warnings.warn)
	case job.Follow && slices.Contains(job.Files, "-"):
		if len(job.Files) > 1 || spec.Snapshots {
			return nil, diag.Spec.Errorf("--follow reads standard input only by itself, and only as a change feed")
		}
		return source.FromStream(pipe.Open(job.Stdin, job.StdinName, spec.Reading, limits), "", ""), nil
	case len(job.Files) > 0 || len(spec.Files) > 0:
		return r.openFiles(ctx, limits)
	case spec.Kafka != nil:
		limits.FromStart = job.FromStart
		topic, err := kafka.Open(ctx, *spec.Kafka, r.positions[store.Kafka], limits)
		return source.FromStream(topic, "topic "+spec.Kafka.Topic, store.Kafka), err
	}
	return table.Open(spec, limits, job.BatchID, job.At), nil
}

func (r *run) fileOptions() files.Options {
	spec, job := r.session.Spec, r.job
	inRows := spec.HasVersionColumn()
	return files.Options{
		Named: len(job.Files) > 0, Stdin: job.Stdin, StdinName: job.StdinName, BatchID: job.BatchID, At: job.At,
		Snapshots: spec.Settings.Source.Snapshots && !inRows, VersionsInRows: inRows,
		Together: job.Replace && inRows, // or one half of a snapshot would replace the other
		Scoped:   len(spec.Partial().Scope) > 0, InOrder: spec.Partial().LastWins,
		Marker: spec.Settings.Source.Marker, Lazy: true, Note: r.session.Options.Note,
	}
}

// openFiles finds all the files before any is applied, unless it follows them.
func (r *run) openFiles(ctx context.Context, limits source.Limits) (source.Source, error) {
	spec, job, options := r.session.Spec.Settings.Source, r.job, r.fileOptions()
	patterns := job.Files
	if !options.Named {
		patterns = spec.Files
	}

	if job.Follow && options.Together {
		return nil, diag.Spec.Errorf("under source.version_from, --replace takes its files as one batch, so it does " +
			"not go with --follow").
			WithHint("name the files that hold the snapshots to replace in a run of their own")
	} else if job.Follow {
		return files.Follow(patterns, limits, options), nil
	}
	return files.Open(ctx, patterns, options)
}

// readPositions reads what earlier runs stored about the source.
func (r *run) readPositions(ctx context.Context, f *flow.Flow) (err error) {
	for name, wanted := range map[string]bool{store.Kafka: f.Source.Kafka != nil, store.FeedTable: f.Envelope, store.FeedLog: f.Envelope} {
		if wanted && err == nil {
			r.positions[name], err = r.session.Store().Position(ctx, name)
		}
	}
	if err != nil {
		return err
	}
	return r.resumeLog(ctx, f)
}

// movePosition stores a position in the open transaction.
func (r *run) movePosition(ctx context.Context, p source.Position) error {
	if p.Value == "" || p.Value == r.positions[p.Name] || !r.committer.mode().permanent {
		return nil
	}
	steps, err := r.tables.batch(false)
	if err != nil {
		return err
	}
	err = r.session.Conn.Exec(ctx, ir.Assign(program.PositionName, ir.Str(p.Name)),
		ir.Assign(program.OldPosition, ir.Str(r.positions[p.Name])), ir.Assign(program.Position, ir.Str(p.Value)))
	if err != nil {
		return err
	}
	return r.session.Conn.Run(ctx, steps.Position, nil)
}
