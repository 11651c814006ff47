package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/command/quarantine"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/parquet"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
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
	a.viewed, err = a.viewParquet(ctx)
	if err != nil || a.viewed {
		return err
	}
	if a.stage == nil {
		a.stage, err = a.decode(ctx)
		if err != nil {
			return err
		}
	}
	a.rows = a.stage.Rows
	a.run.progress(a.batch, "loading", 0, 0)
	return conn.Load(ctx, a.stage)
}

func (a *attempt) readTable(ctx context.Context) error {
	r, conn, in := a.run, a.run.session.Conn, a.run.tables.input
	if err := r.checkTable(ctx, a.batch, r.flow()); err != nil {
		return err
	}
	byCursor := in.Digest.Exists()
	if !r.job.Follow || !byCursor { // most polls find nothing, and are no work to show
		r.progress(a.batch, "reading", 0, 0)
	}
	steps, err := r.readRows(ctx, a.batch)
	if err != nil {
		return err
	}
	content := ir.Str("")
	if a.batch.ID == "" && r.flow().SeveralSnapshots() { // the plan compares its parts with the stored ones
		content = ir.Str(fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text()))))
	} else if a.batch.ID != "" || r.flow().Snapshots() {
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
	if kind := r.flow().Source.Format; len(parts) != 1 || a.batch.Read != nil || !r.session.DB.Embedded() || kind != "" && kind != flow.Parquet {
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
	if !fits || !a.spellings.takeAsIs(ctx, r, columns) {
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
		Secrets: r.secrets(f), LeftOut: r.leftOut,
		Warn:     func(warning *diag.Error) { r.warnings.warn(warning.Error()) },
		WarnOnce: func(topic string, warning *diag.Error) { r.warnings.once(topic, warning.Error()) },
	}
	for _, c := range f.Columns {
		if c.Retired || c.Computed {
			config.Retired = append(config.Retired, c.Name)
			continue
		}
		c = c.AsRead()
		config.Columns = append(config.Columns, format.Column{
			Column: c.Column, Key: f.FeedsKey(c.Name), Inferred: r.isInferred(c), Optional: c.Found || f.Source.Mappings.Of(c.Name).HasDefault,
			Placeholder: f.TakesPlaceholder(c), MayLack: f.KeepsAbsentFields() && f.TakesAbsence(c),
			OnDelete: f.FeedsOrder(c.Name) || f.FeedsSkip(c.Name),
		})
	}
	return config
}

// decode turns the batch into rows of the input table. A bad row goes in too,
// with its problem, since it is for the plan to skip, quarantine or refuse it.
func (a *attempt) decode(ctx context.Context) (*engine.Stage, error) {
	r, f, in := a.run, a.run.flow(), &a.run.tables.input
	config, cells := r.reading(f), make([]value.Value, 0, len(in.Table.Columns))
	config.Spelled = func(c format.Column, s record.Spelling) error { return a.spellings.note(ctx, r, c, s) }
	feed, err := a.openFeed(ctx, &config)
	if err != nil {
		return nil, err
	}
	stage, err := r.session.Conn.NewStage(in.Table)
	if err != nil {
		return nil, err
	}
	add := func(input *program.Row) error { return stage.Add(in.Append(cells[:0], input)) }
	a.contexts = quarantine.Contexts{Epoch: f.Source.Epoch}
	absent := newAbsentMarks(f, config.Columns)
	progress := func(done, total int64) { r.progress(a.batch, "reading", done, total) }
	err = a.batch.Rows(ctx, config, progress, func(part int, row *format.Row) error {
		if row.Index >= program.MaxRowsInLine {
			return diag.Data.Errorf("%s: one line holds more than %d rows",
				a.batch.Location(part, row.Line), program.MaxRowsInLine).
				WithHint("put line breaks between them, as `jq .` does")
		}
		position, keep, err := feed.take(part, row)
		if err != nil || !keep {
			return err
		}
		input := a.inputRow(part, row, &config)
		input.Absent = absent.of(row)
		if input.Record.Valid {
			a.noteContext(input.Arrival, part, row)
		}
		input.Action, input.Time, input.Position = value.Of(string(row.Event.Action)), row.Event.Time, position
		return add(&input)
	})
	if err == nil {
		err = feed.finish(add)
	}
	if err != nil {
		stage.Close()
		return nil, config.Hide(err)
	}
	return stage, nil
}

func (a *attempt) inputRow(part int, row *format.Row, config *format.Config) program.Row {
	f, bad := a.run.flow(), row.Problem != nil
	input := program.Row{Arrival: program.Arrival(part, row.Line, row.Index), Values: row.Values}
	if bad {
		input.Problem = value.Of(config.Reason(row.Problem))
		if slices.ContainsFunc(row.Unreadable, func(i int) bool { return f.FeedsSkip(config.Columns[i].Name) }) {
			input.Unsure = value.Of("true")
		}
	}
	// The plan can name the location of a row that it finds bad only in a batch of one plain file.
	if f.Quarantine && (bad || part > 0 || a.batch.Parts[part].Location != nil) {
		input.Location = value.Of(a.batch.Location(part, row.Line))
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
func (a *attempt) noteContext(arrival int64, part int, row *format.Row) {
	c := row.Context()
	if stamp := row.Event.Stamp; a.batch.Parts[part].Message != nil && a.run.flow().LogOrdered() && (stamp == nil || stamp.Log == "") {
		c.Lossy = true // its place came from its offset
	}
	c.Lossy = c.Lossy || row.Event.HasValues && len(row.Doubts) > 0 // the doubt came from the messages before it
	a.contexts.Add(arrival, c)
}

func lacksKey(row *format.Row, config *format.Config) bool {
	for i := range config.Columns {
		if config.Columns[i].Key && !row.Values[i].Valid {
			return true
		}
	}
	return false
}

// absentMarks holds, for each column that is read, its index among the flow's columns.
type absentMarks []int

func newAbsentMarks(f *flow.Flow, read []format.Column) (marks absentMarks) {
	for _, column := range read {
		marks = append(marks, slices.IndexFunc(f.Columns, func(c flow.Column) bool { return c.Name == column.Name }))
	}
	return marks
}

// of gives a row's value for program.Input.Absent.
func (marks absentMarks) of(row *format.Row) value.Value {
	var text []byte
	for _, i := range row.Absent {
		for len(text) <= marks[i] {
			text = append(text, '0')
		}
		text[marks[i]] = '1'
	}
	return value.Value{Text: string(text), Valid: text != nil}
}
