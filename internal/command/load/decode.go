package load

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/command/quarantine"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
	"github.com/scd2c/scd2c/internal/format/parquet"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// Columns returns those of a batch. Before Use they are what a flow takes from its first, and none if that is empty.
func (l *Loader) Columns(ctx context.Context, b *source.Batch) ([]value.Column, error) {
	l.Progress(b, "finding the types", 0, 0)
	switch {
	case b.Columns != nil:
		return b.Columns, nil
	case b.InDatabase:
		return l.Session.SourceColumns(ctx)
	case l.Layout == nil:
		return b.FirstColumns(ctx, l.listening(source.FirstReading(l.Session.Spec)))
	}
	return infer.Columns(ctx, b.Parts, l.reading())
}

func (l *Loader) reading() format.Config {
	return l.listening(source.Reading(l.Session.Spec, l.flow()))
}

// listening has the loader hear what a reader has to say besides rows.
func (l *Loader) listening(config format.Config) format.Config {
	config.Warn = func(warning *diag.Error) { l.Warn(warning.Error(), warning.Error()) }
	config.WarnOnce = func(subject string, warning *diag.Error) { l.Warn(subject, warning.Error()) }
	config.LeftOut = func(table string) { l.otherTable = cmp.Or(l.otherTable, table) }
	return config
}

// viewParquet lets an embedded database read a Parquet file by itself, if every value in it is already one of
// its column's type. If that fails, the decoder will say what is wrong with the file.
func (in *Input) viewParquet(ctx context.Context) (viewed bool) {
	parts := in.batch.Parts
	mayBeParquet := cmp.Or(in.flow().Source.Format, flow.Parquet) == flow.Parquet
	if len(parts) != 1 || !in.Session.DB.Embedded() || !mayBeParquet {
		return false
	}
	file, isLocal := parts[0].Data.(source.Local)
	columns, rows, plain := parquet.Schema(parts[0])
	if !isLocal || !plain {
		return false
	}
	outputs, irregular, fits := in.input.Direct(in.flow(), columns, engine.ParquetRow)
	if !fits || !in.takesTimesAsIs(ctx, columns) {
		return false
	}
	in.Rows = rows
	conn := in.Session.Conn
	viewed, err := conn.ViewParquet(ctx, in.input.Table, file.Path(), outputs, irregular, record.MaxRecordBytes)
	return viewed && err == nil
}

// decode turns the batch into rows of the input table. A bad row goes in too,
// with its problem, since it is for the plan to skip, quarantine or refuse it.
func (in *Input) decode(ctx context.Context, id string) (*engine.Spool, error) {
	f := in.flow()
	config, cells := in.reading(), make([]value.Value, 0, len(in.input.Table.Columns))
	var spool *engine.Spool
	config.Spelled = func(c format.Column, s record.Spelling) error {
		spool.Wait()
		return in.noteSpelling(ctx, c, s)
	}
	if err := in.openFeed(ctx, id, &config); err != nil {
		return nil, err
	}
	spool, err := in.Session.Conn.NewSpool(in.input.Table)
	if err != nil {
		return nil, err
	}
	in.Session.Conn.StartFill(ctx, spool)
	add := func(input *program.Row) error { return spool.Add(in.input.Append(cells[:0], input)) }
	in.Contexts = quarantine.Contexts{Epoch: f.Source.Epoch}
	absent := absentMarker(f, config.Columns)
	progress := func(done, total int64) { in.Progress(in.batch, "reading", done, total) }
	err = in.batch.Rows(ctx, config, progress, func(part int, row *format.Row) error {
		if row.Index >= program.MaxRowsInLine {
			return diag.Data.Errorf("%s: one line holds more than %d rows",
				in.batch.Location(part, row.Line), program.MaxRowsInLine).
				WithHint("put line breaks between them, as `jq .` does")
		}
		position, keep, err := in.feed.take(part, row)
		if err != nil || !keep {
			return err
		}
		input := in.inputRow(part, row, &config)
		input.Absent, input.Position = absent(row), position
		input.Action, input.Time = value.Of(string(row.Event.Action)), row.Event.Time
		if input.Record.Valid {
			in.noteContext(input.Arrival, part, row)
		}
		return add(&input)
	})
	if err == nil {
		err = in.feed.finish(add)
	}
	if err != nil {
		spool.Close()
		return nil, config.Hide(err)
	}
	return spool, nil
}

func (in *Input) inputRow(part int, row *format.Row, config *format.Config) program.Row {
	f, bad := in.flow(), row.Problem != nil
	input := program.Row{Arrival: program.Arrival(part, row.Line, row.Index), Values: row.Values}
	if bad {
		input.Problem = value.Of(config.Reason(row.Problem))
		if slices.ContainsFunc(row.Unreadable, func(i int) bool { return f.FeedsSkip(config.Columns[i].Name) }) {
			input.Unsure = value.Of("true")
		}
	}
	// The plan can name the location of a row that it finds bad only in a batch of one plain file.
	if f.Quarantine && (bad || part > 0 || in.batch.Parts[part].Location != nil) {
		input.Location = value.Of(in.batch.Location(part, row.Line))
	}
	switch hasSecrets := len(config.Secrets) > 0; {
	case hasSecrets && row.Malformed: // any field may hold a secret
		input.Record, input.Unsure = value.Of(program.Withheld), value.Of("true")
		clear(input.Values)
	case hasSecrets: // the plan describes the row by its key
	case f.Quarantine && (bad || len(row.Doubts) > 0 || lacksKey(row, config)):
		input.Record = value.Of(strings.ReplaceAll(row.Record(), "\x00", "\uFFFD"))
	}
	return input
}

// noteContext hears of each row that may be quarantined with its record.
func (in *Input) noteContext(arrival int64, part int, row *format.Row) {
	c, stamp := row.Context(), row.Event.Stamp
	isMessage := in.batch.Parts[part].Message != nil
	placedByOffset := isMessage && in.flow().LogOrdered() && (stamp == nil || stamp.Log == "")
	doubtedByEarlier := row.Event.HasValues && len(row.Doubts) > 0
	c.Lossy = c.Lossy || placedByOffset || doubtedByEarlier
	in.Contexts.Add(arrival, c)
}

func lacksKey(row *format.Row, config *format.Config) bool {
	for i := range config.Columns {
		if config.Columns[i].Key && !row.Values[i].Valid {
			return true
		}
	}
	return false
}

// absentMarker gives a row's value for program.Input.Absent, which goes by the flow's columns and not those read.
func absentMarker(f *flow.Flow, read []format.Column) func(*format.Row) value.Value {
	marks := make([]int, len(read))
	for i, column := range read {
		marks[i] = slices.IndexFunc(f.Columns, func(c flow.Column) bool { return c.Name == column.Name })
	}
	return func(row *format.Row) value.Value {
		var text []byte
		for _, i := range row.Absent {
			for len(text) <= marks[i] {
				text = append(text, '0')
			}
			text[marks[i]] = '1'
		}
		return value.Value{Text: string(text), Valid: text != nil}
	}
}
