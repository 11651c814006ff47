package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/parquet"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/logorder"
	"github.com/scd2c/scd2c/internal/program"
	"github.com/scd2c/scd2c/internal/schema"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/store"
	"github.com/scd2c/scd2c/internal/value"
)

// load fills the input table.
func (a *attempt) load(ctx context.Context) (err error) {
	conn := a.run.session.Conn
	if err := conn.Exec(ctx, ir.Create{Table: a.run.tables.input.Table}); err != nil {
		return err
	}
	if a.batch.InDatabase {
		return a.readTable(ctx)
	}
	if a.viewed, err = a.viewParquet(ctx); err != nil || a.viewed {
		return err
	}
	if a.stage == nil {
		if a.stage, err = a.decode(ctx); err != nil {
			return err
		}
	}
	if a.rows = a.stage.Rows; a.rows == 0 && a.run.flow().Source.OnlyTable != "" {
		a.id = a.emptyID()
	}
	a.run.progress(a.batch, "loading", 0, 0)
	return conn.Load(ctx, a.stage)
}

func (a *attempt) readTable(ctx context.Context) error {
	r, conn, in := a.run, a.run.session.Conn, a.run.tables.input
	steps, err := r.tables.batch(false)
	if err != nil {
		return err
	}
	if err := r.checkTable(ctx, a.batch, r.flow()); err != nil {
		return err
	}
	byCursor := in.Digest.Exists()
	if !r.job.Follow || !byCursor { // most polls find nothing, and are no work to show
		r.progress(a.batch, "reading", 0, 0)
	}
	if err := conn.Run(ctx, steps.Read, nil); err != nil {
		return err
	}
	content := ir.Str("")
	if a.batch.ID != "" || r.flow().Snapshots() {
		content = schema.DigestOfRows(append(slices.Clone(in.Values), in.Record))
	}
	if err := conn.Totals(ctx, in.Table.Rows(), engine.Int(ir.Count(), &a.rows), engine.Text(content, &a.content)); err != nil || a.rows > 0 || !byCursor {
		return err
	}
	return cmp.Or(r.committer.commit(ctx, r, func() error { return conn.Run(ctx, steps.Advance, nil) }), errNothingNew)
}

// viewParquet lets an embedded database read a Parquet file by itself, if every value in it is already one of its column's type.
func (a *attempt) viewParquet(ctx context.Context) (viewed bool, err error) {
	r, parts := a.run, a.batch.Parts
	if kind := r.flow().Source.Format; len(parts) != 1 || !r.session.DB.Embedded() || kind != "" && kind != flow.Parquet {
		return false, nil
	}
	file, isFile := parts[0].Data.(files.Local)
	if !isFile {
		return false, nil
	}
	columns, rows, plain := parquet.Schema(parts[0])
	if !plain {
		return false, nil
	}
	outputs, irregular, fits := r.tables.input.Direct(r.flow(), columns, engine.ParquetRow)
	if !fits {
		return false, nil
	}
	if viewed, err := r.session.Conn.ViewParquet(ctx, r.tables.input.Table, file.Path(), outputs, irregular, record.MaxRecordBytes); err != nil || !viewed {
		return false, ctx.Err() // the decoder will say what is wrong with the file
	}
	a.rows = rows
	return true, nil
}

// reading says how to decode rows for a flow.
func (r *run) reading(f *flow.Flow) format.Config {
	config := format.Config{
		Reading: f.Source.Reading, IgnoreUnknown: f.OnNewColumn == flow.IgnoreNewColumns,
		Unavailable: f.Unavailable, OwnOrder: len(f.Sequence) > 0, OldOrder: f.OldOrder(),
		Warn: r.warnings.warn, WarnOnce: r.warnings.once, LeftOut: r.leftOut,
	}
	for _, c := range f.Columns {
		if c.Retired {
			config.Retired = append(config.Retired, c.Name)
			continue
		}
		ordersBy := slices.ContainsFunc(f.Sequence, func(part flow.Expression) bool { return part.Expr.Mentions(c.Name) })
		config.Columns = append(config.Columns, format.Column{
			Column: c.Column, Key: f.IsKey(c), Inferred: r.isInferred(c), Optional: c.Found, Placeholder: f.TakesPlaceholder(c),
			OnDelete: ordersBy || c.Name == f.ValidTime || f.SkipWhen.Expr.Mentions(c.Name),
		})
	}
	return config
}

// decode turns the batch into rows of the input table. A bad row goes in too,
// with its problem, since it is for the plan to skip, quarantine or refuse it.
func (a *attempt) decode(ctx context.Context) (*engine.Stage, error) {
	r, f, in := a.run, a.run.flow(), &a.run.tables.input
	config, cells := r.reading(f), make([]value.Value, 0, len(in.Table.Columns))
	config.Tombstones = true
	log, err := logorder.Open(f, &config, r.storedLog(), a.batch.Location)
	if err != nil {
		return nil, err
	}
	stage, err := r.session.Conn.NewStage(in.Table)
	if err != nil {
		return nil, err
	}
	a.feedTable = r.positions[store.FeedTable]
	progress := func(done, total int64) { r.progress(a.batch, "reading", done, total) }
	err = a.batch.Rows(ctx, config, progress, func(part int, row *format.Row) error {
		if row.Index >= program.MaxRowsInLine {
			return fmt.Errorf("%s: a message has more than %d rows", a.batch.Location(part, row.Line), program.MaxRowsInLine)
		}
		input := a.inputRow(part, row, &config)
		if f.Envelope {
			position, keep, err := a.place(log, part, row)
			if err != nil || !keep {
				return err
			}
			input.Action, input.Time, input.Position = value.Of(string(row.Event.Action)), row.Event.Time, position
		}
		return stage.Add(in.Append(cells[:0], &input))
	})
	if err == nil && f.Envelope {
		a.feedLog, err = log.Close()
		r.warnOfOldOrder(a.feedLog)
	}
	if err != nil {
		stage.Close()
		return nil, err
	}
	return stage, nil
}

func (a *attempt) inputRow(part int, row *format.Row, config *format.Config) program.Row {
	f, bad := a.run.flow(), row.Problem != ""
	input := program.Row{Arrival: program.Arrival(part, row.Line, row.Index), Values: row.Values}
	if bad {
		input.Problem = value.Of(strings.Replace(row.Problem, "\nhint: ", "; ", 1))
		if slices.ContainsFunc(row.Unreadable, func(i int) bool { return f.SkipWhen.Expr.Mentions(config.Columns[i].Name) }) {
			input.Unsure = value.Of("true")
		}
	}
	// The plan can name the location of a row that it finds bad only in a batch of one plain file.
	if f.Quarantine && (bad || part > 0 || a.batch.Parts[part].Location != nil) {
		input.Location = value.Of(a.batch.Location(part, row.Line))
	}
	if f.Quarantine && (bad || lacksKey(row, config)) {
		input.Record = value.Of(strings.ReplaceAll(row.Record(), "\x00", "\uFFFD"))
	}
	return input
}

func lacksKey(row *format.Row, config *format.Config) bool {
	for i := range config.Columns {
		if config.Columns[i].Key && !row.Values[i].Valid {
			return true
		}
	}
	return false
}
