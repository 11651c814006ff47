package runner

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/parquet"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/value"
)

func (u *run) reading() format.Config {
	f := u.flow
	config := format.Config{
		Reading: f.Source.Reading, IgnoreUnknown: f.OnNewColumn == flow.IgnoreNewColumns,
		Unavailable: f.Unavailable, OwnOrder: len(f.Sequence) > 0, Warn: u.warn,
	}
	for _, c := range f.Columns {
		if c.Retired {
			config.Retired = append(config.Retired, c.Name)
			continue
		}
		config.Columns = append(config.Columns, format.Column{
			Column: c.Column, Key: f.IsKey(c), Optional: c.Found, Placeholder: f.TakesPlaceholder(c), OnDelete: f.DeleteReads(c.Name),
		})
	}
	return config
}

func placeIn(src format.Source, line int64) string {
	if src.Location != nil {
		return src.Location(line)
	}
	return src.Name + ":" + strconv.FormatInt(line, 10)
}

// staged is a batch's rows, decoded and ready to load.
type staged struct {
	*engine.Stage
	feedTable string
}

// stage decodes the batch into rows of the input table. A bad row goes in too,
// with its problem, since it is for the plan to skip, quarantine or refuse it.
func (u *run) stage(ctx context.Context, b *batch) (*staged, error) {
	if u.flow.LogOrdered() && u.flow.ValidTime != "" {
		u.warn("with valid_time, a log that starts again is not noticed; raise source.epoch after each failover")
	}
	rows, err := u.conn.NewStage(u.flow.Input())
	if err != nil {
		return nil, err
	}
	b.release = append(b.release, rows.Close)
	s := &staged{Stage: rows, feedTable: u.feedTable}
	config, cells := u.reading(), make([]value.Value, 0, len(u.flow.Input().Columns))
	for part, src := range b.sources {
		read := &countingReader{ReaderAt: src.Data}
		src.Data = read
		err := format.Read(ctx, src, config, func(row *format.Row) error {
			if rows.Rows%8192 == 0 {
				u.progress(b, "reading", min(read.count.Load(), src.Size), src.Size)
			}
			if row.Index >= lower.MaxRowsInLine {
				return fmt.Errorf("%s: a message has more than %d rows", placeIn(src, row.Line), lower.MaxRowsInLine)
			}
			if err := u.checkFeedTable(s, src, row); err != nil {
				return err
			}
			return rows.Add(u.inputRow(cells[:0], src, part, row, config))
		})
		if err != nil {
			return nil, err
		}
	}
	return s, checkUnchanged(b.sources)
}

// inputRow lays a row out as lower.Flow.Input says.
func (u *run) inputRow(cells []value.Value, src format.Source, part int, row *format.Row, config format.Config) []value.Value {
	var remarks lower.Remarks
	if row.Problem != "" {
		remarks.Problem = value.Of(strings.Replace(row.Problem, "\nhint: ", "; ", 1))
		if slices.ContainsFunc(row.Unreadable, func(i int) bool { return u.flow.SkipReads(config.Columns[i].Name) }) {
			remarks.Unsure = value.Of("true")
		}
	}
	// The plan can name the place of a row that it finds bad only in a batch of one plain file.
	if u.flow.Quarantine && (remarks.Problem.Valid || part > 0 || src.Location != nil) {
		remarks.Place = value.Of(placeIn(src, row.Line))
	}
	if u.flow.Quarantine && (remarks.Problem.Valid || lacksKey(row, config)) {
		remarks.Record = value.Of(strings.ReplaceAll(row.Record(), "\x00", "\uFFFD"))
	}
	cells = append(cells, value.Of(strconv.FormatInt(lower.Arrival(part, row.Line, row.Index), 10)))
	cells = append(u.flow.AppendRemarks(cells, remarks), row.Values...)
	if !u.flow.Envelope {
		return cells
	}
	cells = append(cells, value.Of(string(row.Event.Action)), row.Event.Time, value.Of(strconv.FormatInt(config.Epoch, 10)))
	return append(cells, row.Event.Position[:]...)
}

func lacksKey(row *format.Row, config format.Config) bool {
	for i, c := range config.Columns {
		if c.Key && !row.Values[i].Valid {
			return true
		}
	}
	return false
}

// checkFeedTable keeps the rows of two tables apart even when they come in different batches.
func (u *run) checkFeedTable(s *staged, src format.Source, row *format.Row) error {
	table := row.Event.Table
	if table == "" || table == s.feedTable {
		return nil
	}
	if s.feedTable != "" && u.flow.Source.OnlyTable == "" {
		return fmt.Errorf("%s: this change is to the table %q, but the flow has had those of %q\nhint: set source.only_table to the one that the flow follows",
			placeIn(src, row.Line), table, s.feedTable)
	}
	s.feedTable = table
	return nil
}

type countingReader struct {
	io.ReaderAt
	count atomic.Int64
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	r.count.Add(int64(n))
	return n, err
}

// viewParquet lets an embedded database read a Parquet file by itself, if
// every value in it is already one of its column's type. It returns the number of rows, or -1.
func (u *run) viewParquet(ctx context.Context, b *batch) (int64, error) {
	if len(b.sources) != 1 || !u.db.Embedded() || u.flow.Source.Format != "" && u.flow.Source.Format != flow.Parquet {
		return -1, nil
	}
	if _, isFile := b.sources[0].Data.(stableFile); !isFile {
		return -1, nil
	}
	columns, rows, plain := parquet.Schema(b.sources[0])
	if !plain {
		return -1, nil
	}
	outputs, irregular, fits := u.flow.InputFrom(columns, engine.ParquetRow)
	if !fits {
		return -1, nil
	}
	if viewed, err := u.conn.ViewParquet(ctx, u.flow.Input(), b.sources[0].Name, outputs, irregular); err != nil || !viewed {
		return -1, ctx.Err() // the decoder will say what is wrong with the file
	}
	return rows, nil
}
