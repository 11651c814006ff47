package scaffold

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
)

// These producers copy a table, and then follow its log. The copy's rows carry the time at which they were read.

func (c *column) isDebeziums() bool { return strings.HasPrefix(c.Name, "__") }

// flattenedPostgres is for ExtractNewRecordState with an LSN and a time. No LSN orders a snapshot: a transaction
// that is open during one has lower ones, and an incremental one has none. The commit's time does.
func (d *draft) flattenedPostgres() bool {
	lsn := cmp.Or(d.called("__lsn"), d.called("__source_lsn"))
	at := d.named(timeNames).where((*column).isDebeziums).first()
	if lsn == nil || at == nil {
		return false
	}
	d.guessDeletes()
	lsn.asNumber()
	at.Type = value.TimestampTZ.Type()
	d.orderBy(at)
	d.orderByOptional(lsn)
	d.notef("Flattened rows do not say where a snapshot begins, ends or belongs in the log. " +
		"So a key that a later snapshot lacks stays,\n" +
		"and an incremental snapshot's row counts as of when it was sent. " +
		"Debezium's whole messages have neither limit.")
	return true
}

var (
	dmsLoadName   = regexp.MustCompile(`^LOAD[0-9A-F]{8}\.`)
	dmsChangeName = regexp.MustCompile(`^\d{8}-\d{9}\.`)
	isDMSOp       = regexp.MustCompile(`^[IUD]$`).MatchString
	isDMSTime     = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?$`).MatchString
	// isChangeNumber recognises the 35 digits of AR_H_CHANGE_SEQ, which sort rightly as text.
	isChangeNumber = regexp.MustCompile(`^(\d{35})?$`).MatchString
)

func (d *draft) startsWithOp() bool {
	return len(d.columns) > 1 && d.columns[0].isText() && !d.columns[0].isEmpty() && d.columns[0].all(isDMSOp)
}

// dmsTime is the column of TimestampColumnName, or nil. It comes first, after any Op, and is text even in Parquet.
func (d *draft) dmsTime() *column {
	c := d.columns[0]
	if d.startsWithOp() {
		c = d.columns[1]
	}
	if c.isEmpty() || c.hasNull() || !c.all(isDMSTime) {
		return nil
	}
	return c
}

func (d *draft) isDMS() bool {
	name := filepath.Base(d.sampleName)
	return len(d.source.Files) > 0 && (dmsLoadName.MatchString(name) ||
		d.startsWithOp() && (dmsChangeName.MatchString(name) || d.columns[0].Name == "Op" && d.dmsTime() != nil))
}

// dms puts the full load first, since its times are those of the transfer. The files keep the changes in their order.
func (d *draft) dms() bool {
	if !d.isDMS() {
		return false
	}
	at, op := d.dmsTime(), d.columns[0]
	if !d.startsWithOp() && d.source.Headerless {
		d.notef("This full load lacks the Op field that the changes start with. " +
			"Set IncludeOpForFullLoad or AddColumnName.")
		return false
	} else if !d.startsWithOp() {
		op = d.addColumn("Op", value.Text)
	}
	d.readKnownOps(op, "= 'D'", "I", "U", "D")
	op.optional, d.op = !d.source.Headerless, op
	d.exclude(op)
	if at != nil {
		at.Type, d.validTime, d.clockSkew = value.Timestamp.Type(), at.Name, copySkew
		d.exclude(at)
	}
	if position := d.likelyPosition(op).first(); position != nil {
		d.exclude(position)
		d.orderByOptional(position)
		return true
	}
	d.orderByArrival()
	file, row := d.sequence[len(d.sequence)-2], d.sequence[len(d.sequence)-1] // the file's number may come first
	isChange := fmt.Sprintf("%s IS NOT NULL AND %s NOT LIKE 'LOAD%%'", identifier(op.Name), file)
	if at == nil {
		d.sequence = []string{fmt.Sprintf("IF(%s, %s, '')", isChange, file), row}
		d.notef("The sample has no time of the commit, so versions start and end at the names of files. " +
			"To show times, set TimestampColumnName.")
		return true
	}
	d.sequence, d.order = append([]string{isChange, d.validTime}, d.sequence...), columns{at}
	return true
}

// The names under which the spec reads a message of Google Datastream.
const (
	datastreamTime    = "_source_timestamp"
	datastreamDeleted = "_is_deleted"
	datastreamSortKey = "_sort_key_"
)

// readDatastream has cfg read the columns of the row under payload, and those that order and delete it.
func (d *draft) readDatastream(s *survey, cfg *format.Config) {
	d.ignoresNew, d.keys, cfg.IgnoreUnknown, cfg.Mappings = true, s.primaryKeys, true, flow.Mappings{}
	add := func(name, from string) {
		cfg.Columns = append(cfg.Columns, format.Column{Column: value.Column{Name: name}})
		cfg.Mappings[strings.ToLower(name)] = flow.Mapping{From: []string{from}}
	}
	for _, name := range s.payload {
		add(name, "payload."+name)
	}
	add(datastreamTime, "source_timestamp")
	add(datastreamDeleted, "source_metadata.is_deleted")
	for i := range s.sortKeys {
		add(fmt.Sprint(datastreamSortKey, i+1), fmt.Sprint("sort_keys.", i))
	}
}

func (d *draft) datastream() bool {
	at, deleted := d.called(datastreamTime), d.called(datastreamDeleted)
	if at == nil || deleted == nil || !d.ignoresNew {
		return false
	}
	deleted.Type, d.deleteWhen, d.upsertWins = value.Boolean.Type(), datastreamDeleted, true
	d.exclude(deleted)
	for _, c := range d.columns {
		if strings.HasPrefix(c.Name, datastreamSortKey) {
			d.exclude(c)
			d.orderByOptional(c)
		}
	}
	if len(d.order) == 0 {
		d.orderBy(at)
	}
	d.showTime(at, "")
	d.notef("The spec reads the fields of payload that the sample has. When the table gains a column, " +
		"add it under columns.")
	return true
}

// nameColumns names what TiCDC and AWS DMS put in front of the rows of a file without a header.
func (d *draft) nameColumns() {
	if !d.startsWithOp() {
		return
	}
	is := func(i int, kind value.Kind) bool { return i < len(d.columns) && d.columns[i].Type.Kind == kind }
	isCommitTS := func(text string) bool { return len(text) == 18 }
	names := []string{"op"}
	if is(1, value.Text) && is(2, value.Text) && is(3, value.BigInt) && d.columns[3].all(isCommitTS) {
		names = append(names, "ticdc_table", "ticdc_schema", "ticdc_commit_ts")
		if is(4, value.Boolean) {
			names = append(names, "ticdc_is_update")
		}
	}
	for i, c := range d.columns {
		if i < len(names) {
			c.Name = names[i]
		} else if c.isText() && c.cells[d.rows-1].Text != "" && c.all(isChangeNumber) && d.called("change_seq") == nil {
			c.Name = "change_seq"
		}
	}
}
