package input

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/value"
)

// envelopeDecoder holds what the change-capture formats share: a message
// names a table, a time and perhaps a position, and yields a record per row.
type envelopeDecoder struct {
	s   *stream
	cfg *Config
	out consumer

	parser  jsonParser
	schemas connectSchemas
	rec     record
	message []cell // the members of the message at hand
	inner   []cell // those of an object within it

	mysqlTypesText string // the last mysqlType of canal-json, which every message repeats
	mysqlTypes     map[string]value.Type

	table      string // the one table whose rows have been read
	otherTable string // some table that OnlyTable left out
	positioned int64  // the line of some event with a log position
	timed      int64  // the line of some event without one

	warnedOfXOffset bool
}

func decodeEnvelopes(s *stream, cfg *Config, out consumer) error {
	d := &envelopeDecoder{s: s, cfg: cfg, out: out}
	decodeMessage := map[flow.Format]func() error{flow.Debezium: d.debezium, flow.Canal: d.canal, flow.Maxwell: d.maxwell}[cfg.Format]
	err := s.eachJSON(func(line int64, text string) (err error) {
		if text == "null" { // a tombstone
			return nil
		}
		d.rec = record{line: line, raw: text, cells: d.rec.cells[:0], old: d.rec.old[:0]}
		if d.message, err = d.parser.members(text, d.message); err != nil {
			return d.badf("%s", notAnObject(text, err))
		}
		return decodeMessage()
	})
	if err == nil && d.table == "" && d.otherTable != "" {
		cfg.warnf("%s: no row is of source.only_table %q; there are rows of %s", s.Name, cfg.OnlyTable, value.Quote(d.otherTable))
	}
	return err
}

// badf yields the message as a bad row.
func (d *envelopeDecoder) badf(format string, args ...any) error {
	d.rec.problem, d.rec.cells, d.rec.old = fmt.Sprintf(format, args...), d.rec.cells[:0], d.rec.old[:0]
	return d.out.record(&d.rec)
}

// foreign deals with a message that lacks the marks of the flow's format.
func (d *envelopeDecoder) foreign() error {
	if other := envelopeOf(d.message); other != "" && other != d.cfg.Format {
		return d.s.errorf(d.rec.line, "this is a %s message, not %s\nhint: set source.format: %[1]s", other, d.cfg.Format)
	}
	return d.badf("%s is not a %s message\nhint: for plain rows, set source.format: jsonl", value.Quote(d.rec.raw), d.cfg.Format)
}

// wanted reports whether the flow reads this table, and refuses a second one.
func (d *envelopeDecoder) wanted(database, schema, table string) (bool, error) {
	name := table
	for _, outer := range []string{schema, database} {
		if outer != "" && table != "" {
			name = outer + "." + name
		}
	}
	if d.cfg.OnlyTable != "" && name != "" && name != d.table && !d.isOnlyTable(name, table, database+"."+table, schema+"."+table) {
		d.otherTable = name
		return false, nil
	}
	if d.rec.event.Table = name; name == "" {
		return true, nil
	}
	if d.table != "" && d.table != name {
		return false, &SeveralTablesError{d.s.place(d.rec.line), d.table, name}
	}
	d.table = name
	return true, nil
}

func (d *envelopeDecoder) isOnlyTable(spellings ...string) bool {
	return slices.ContainsFunc(spellings, func(spelling string) bool { return strings.EqualFold(d.cfg.OnlyTable, spelling) })
}

// warnOfLostRows tells of DDL that removes rows without an event for each, unless it is plainly about another table.
func (d *envelopeDecoder) warnOfLostRows() {
	table := find(d.message, "table").text
	name := find(d.message, "database").text + "." + table
	sql := find(d.message, "sql").text
	another := d.cfg.OnlyTable != "" && !d.isOnlyTable(name, table) || d.table != "" && d.table != name
	// An exchange of partitions changes two tables, and names only one.
	if table == "" || !another || exchangesPartition.MatchString(sql) {
		d.cfg.warnf("%s: passing over %s; the feed does not say which rows it removed, so they stay current", d.s.place(d.rec.line), value.Quote(sql))
	}
}

// stamp is when and where in the log an event happened.
type stamp struct {
	time       time.Time // zero if the message has none
	position   [3]int64
	positioned bool
	setting    string // what makes the producer write a position
}

// emit yields a row image, which a truncate does not have.
func (d *envelopeDecoder) emit(action Action, at stamp) error {
	event := &d.rec.event
	event.Action = action
	var err error
	if event.Time, err = value.OfTime(at.time, value.TimestampTZ.Type()); err != nil || at.time.IsZero() {
		return d.badf("the message has no valid commit time\nhint: pass messages on as the producer wrote them")
	}
	if at.positioned {
		d.positioned = d.rec.line
		for i, part := range at.position {
			event.Position[i] = value.Of(strconv.FormatInt(part, 10))
		}
	} else {
		if d.timed == 0 && !d.cfg.OwnOrder {
			d.cfg.warnf("%s: the messages have no log position, so they are ordered by time and then by arrival\nhint: %s", d.s.Name, at.setting)
		}
		d.timed = d.rec.line
		event.Position = [3]value.Value{value.Of(strconv.FormatInt(at.time.UnixMicro(), 10))}
	}
	if d.positioned != 0 && d.timed != 0 && !d.cfg.OwnOrder {
		return d.s.errorf(d.timed, "this message has no log position but the one at %s has, so they cannot be ordered\nhint: apply the earlier kind first, and raise source.epoch for the later kind", d.s.place(d.positioned))
	}
	d.rec.problem = ""
	return d.out.record(&d.rec)
}

// emitRow yields the row in image, with what an update's old image says of it.
// prepare makes the cells of either mean what the format means by them.
func (d *envelopeDecoder) emitRow(action Action, at stamp, image, old cell, prepare func(image string, cells []cell)) (err error) {
	if d.rec.cells, err = d.parser.members(image.text, d.rec.cells); err != nil || !image.isObject() {
		return d.badf("the message has no row in %q\nhint: have the producer write whole rows", image.name)
	}
	if d.rec.old = d.rec.old[:0]; action == Upsert && old.form != formNull {
		if d.rec.old, err = d.parser.members(old.text, d.rec.old); err != nil {
			return d.badf("the message has no row in %q\nhint: pass messages on as the producer wrote them", old.name)
		}
	}
	prepare(image.name, d.rec.cells)
	prepare(old.name, d.rec.old)
	return d.emit(action, at)
}

// integer reads a JSON number, or a string that holds one.
func integer(c cell) (int64, bool) {
	if c.form == formNull {
		return 0, false
	}
	n, err := strconv.ParseInt(c.text, 10, 64)
	return n, err == nil
}

// timeIn reads the member as a count of units since 1970. Zero, like none, gives the zero time.
func timeIn(members []cell, name string, unit time.Duration) time.Time {
	if count, ok := integer(find(members, name)); ok && count > 0 {
		return fromEpoch(count, unit)
	}
	return time.Time{}
}

// binlogNumber reads 42 from binlog.000042.
func binlogNumber(file string) (int64, bool) {
	n, err := strconv.ParseInt(file[strings.LastIndexByte(file, '.')+1:], 10, 64)
	return n, err == nil
}
