package cdc

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// decoder holds the state that the three formats share.
type decoder struct {
	s   *textio.Input
	cfg *record.Config
	out record.Consumer

	parser  json.Parser
	schemas json.ConnectSchemas
	rec     record.Record
	message []record.Cell // the members of the current message
	inner   []record.Cell // the members of an object inside it

	mysqlTypesText string // the last mysqlType of canal-json, which every message repeats
	mysqlTypes     map[string]value.Type

	table       string         // the one table whose rows have been read
	otherTable  string         // some table that OnlyTable left out
	stamp       record.Stamp   // of the current event
	otherDelete map[int32]bool // by partition: its last message was a delete of another table
	buffer      []byte
	converter   *convert.Converter
}

// Decode feeds the rows in the messages of s to out. cfg.Format names their format.
func Decode(s *textio.Input, items json.Items, cfg *record.Config, out record.Consumer) error {
	d := &decoder{s: s, cfg: cfg, out: out, otherDelete: map[int32]bool{}, converter: convert.New(cfg)}
	formats := map[flow.Format]func() error{
		flow.Debezium: d.debezium, flow.Canal: d.canal, flow.Maxwell: d.maxwell, flow.Captured: d.captured,
	}
	decodeMessage := formats[cfg.Format]
	err := items(func(item json.Item) (err error) {
		if item.Text == "null" {
			return d.tombstone(item.Line)
		}
		cells, old := d.rec.Cells[:0], d.rec.Old[:0]
		d.rec = record.Record{Line: item.Line, Raw: item.Text, Types: item.Types, Cells: cells, Old: old}
		if item.Problem != nil {
			return d.badRow(item.Problem)
		}
		d.message, err = d.parser.Members(item.Text, d.message)
		if err != nil {
			return d.badRow(json.NotAnObject(item.Text, err))
		}
		return decodeMessage()
	})
	if d.otherTable != "" && cfg.LeftOut != nil {
		cfg.LeftOut(d.otherTable)
	} else if err == nil && d.table == "" && d.otherTable != "" {
		cfg.Report(s.Errorf(0, "no row is of source.only_table %q; there are rows of %s",
			cfg.OnlyTable, diag.Quote(d.otherTable)))
	}
	return err
}

// badRow yields the message as a bad row. A problem without a hint is one that no producer causes.
func (d *decoder) badRow(problem *diag.Error) error {
	d.rec.Problem = problem.OrHint("pass messages on as the producer wrote them")
	d.rec.Cells, d.rec.Old = d.rec.Cells[:0], d.rec.Old[:0]
	return d.out.Record(&d.rec)
}

// wrongFormat refuses the input if the message is of another change-capture format, and otherwise yields a bad row.
func (d *decoder) wrongFormat() error {
	if other := json.EnvelopeFormat(d.message); other != "" && other != d.cfg.Format {
		return d.s.Errorf(d.rec.Line, "this is a %s message, not %s", other, d.cfg.Format).
			WithHint("set source.format: %s", other)
	}
	return d.badRow(convert.Errorf(d.rec.Raw, "is not a %s message", d.cfg.Format).
		WithHint("for plain rows, set source.format: jsonl"))
}

func qualified(database, schema, table string) string {
	name := table
	for _, outer := range []string{schema, database} {
		if outer != "" && table != "" {
			name = outer + "." + name
		}
	}
	return name
}

// readsTable reports whether the flow reads this table. Rows of a second table are an error, unless source.only_table
// leaves them out, or is a pattern that matches both.
func (d *decoder) readsTable(database, schema, table string) (bool, error) {
	name := qualified(database, schema, table)
	if d.cfg.OnlyTable != "" && name != "" && name != d.table && !record.IsTable(d.cfg.OnlyTable, name) {
		d.otherTable = name
		return false, nil
	}
	d.rec.Event.Table = name
	if name == "" {
		return true, nil
	}
	if d.table != "" && d.table != name && !d.cfg.JoinsTables() {
		return false, d.s.Errorf(d.rec.Line, "%w", &record.SeveralTablesError{First: d.table, Second: name}).
			WithHint("set source.only_table to the one that this flow reads" + record.PartitionsHint)
	}
	d.table = name
	return true, nil
}

// emit yields d.rec as an event. For a truncate it has no cells.
func (d *decoder) emit(action record.Action, at record.Stamp) error {
	event := &d.rec.Event
	d.stamp, event.Stamp, event.Action = at, &d.stamp, action
	var err error
	event.Time, err = value.OfTime(at.Committed, value.TimestampTZ.Type())
	if err != nil || at.Committed.IsZero() {
		return d.badRow(diag.Data.Errorf("the message has no valid commit time"))
	}
	if at.Log == record.Binlog && at.Position[1] < 0 && !d.cfg.OwnOrder {
		return d.s.Errorf(d.rec.Line, "the binlog position is %d, which gives no order; "+
			"MariaDB from 11.4 on leaves it out of row events", at.Position[1]).
			WithHint("set binlog_legacy_event_pos=ON on the server; " +
				"messages that are already written need a flow with sequence_by")
	}
	if action == record.Truncate && d.cfg.JoinsTables() && !at.Marked && !strings.HasSuffix(event.Table, ".") {
		d.rec.Problem = diag.Data.Errorf("one of the flow's tables was emptied, " +
			"and the feed does not say which rows it had").
			WithHint("apply a delete for each of them, or a new snapshot")
	}
	d.rec.Message = d.message
	return d.out.Record(&d.rec)
}

// image returns the member of the message that holds a row. One that is absent is null.
func (d *decoder) image(name string) record.Cell {
	return cmp.Or(record.Find(d.message, name), record.Cell{Name: name})
}

// preparer adjusts the cells of an image to the format's conventions, such as Canal's numbers in strings.
type preparer func(image string, cells []record.Cell)

// emitRow yields the row in image. old is the row before an update, which shows a change of key.
func (d *decoder) emitRow(action record.Action, at record.Stamp, image, old record.Cell, prepare preparer) (err error) {
	d.rec.Problem = nil // of the message's last row
	d.rec.Cells, err = d.parser.Members(image.Text, d.rec.Cells)
	if err != nil || !image.IsObject() {
		return d.badRow(diag.Data.Errorf("the message has no row in %q", image.Name).
			WithHint("have the producer write whole rows"))
	}
	d.rec.Old = d.rec.Old[:0]
	if action == record.Upsert && old.Form != record.Null {
		d.rec.Old, err = d.parser.Members(old.Text, d.rec.Old)
		if err != nil {
			return d.badRow(diag.Data.Errorf("the message has no row in %q", old.Name))
		}
	}
	if d.s.Message == nil && at.Log == "" || d.s.Message != nil && at.CountsRows {
		d.sumImages(action, &at)
	}
	prepare(image.Name, d.rec.Cells)
	prepare(old.Name, d.rec.Old)
	return d.emit(action, at)
}

// integer reads a JSON number, or a string that holds one.
func integer(c record.Cell) (int64, bool) {
	if c.Form == record.Null {
		return 0, false
	}
	n, err := strconv.ParseInt(c.Text, 10, 64)
	return n, err == nil
}

// timeIn reads the member as a count of units since 1970. Zero, like none, gives the zero time.
func timeIn(members []record.Cell, name string, unit time.Duration) time.Time {
	if count, ok := integer(record.Find(members, name)); ok && count > 0 {
		return convert.FromEpoch(count, unit)
	}
	return time.Time{}
}

// noteOtherDelete says whether the message is a delete of another table, since the tombstone after it is then too.
func (d *decoder) noteOtherDelete(is bool) {
	if d.s.Message != nil {
		d.otherDelete[d.s.Message(d.rec.Line).Partition] = is
	}
}

// tombstone yields a delete for a tombstone, since its own delete may have been compacted away.
func (d *decoder) tombstone(line int64) error {
	if d.s.Message == nil || !d.cfg.Tombstones {
		return nil
	}
	message := d.s.Message(line)
	ofOtherTable := d.otherDelete[message.Partition]
	d.otherDelete[message.Partition] = false
	if ofOtherTable || len(message.Key) == 0 {
		return nil
	}
	key := json.KeyCells(message, d.cfg)
	asDatabaseText(key)
	if !json.HasKeys(key, d.cfg) && d.cfg.Reads("_id") {
		key, _ = d.parser.Members(d.keyDocument(string(message.Key)).Text, nil)
		d.makePlain(key, 0)
	}
	rec := json.Tombstone(line, message, key, d.cfg)
	rec.Event.Stamp.AmongOthers = d.otherTable != ""
	return d.out.Record(rec)
}
