package scaffold

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// These producers copy a table, and then follow its log. The copy's rows carry the time at which they were read.

// How far times may step back along the order: among commits, and where a long copy runs beside them.
const commitSkew, copySkew = "5m", "24h"

// flattenedPostgres is for ExtractNewRecordState with an LSN and a time. No LSN orders a snapshot: a transaction
// that is open during one has lower ones, and an incremental one has none. The commit's time does.
func (d *draft) flattenedPostgres() bool {
	lsn := max(d.index("__lsn"), d.index("__source_lsn"))
	times := slices.DeleteFunc(d.named(timeNames), func(i int) bool {
		return !strings.HasPrefix(d.columns[i].Name, "__")
	})
	if lsn < 0 || len(times) == 0 {
		return false
	}
	d.guessDeletes()
	d.asNumber(lsn)
	d.columns[times[0]].Type = value.TimestampTZ.Type()
	d.orderBy(times[0])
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
	return len(d.columns) > 1 && d.columns[0].Type.Kind == value.Text && !d.isEmpty(0) && d.all(0, isDMSOp)
}

// dmsTime is the column of TimestampColumnName, or -1. It comes first, after any Op, and is text even in Parquet.
func (d *draft) dmsTime() int {
	i := 0
	if d.startsWithOp() {
		i++
	}
	if d.isEmpty(i) || d.hasNull(i) || !d.all(i, isDMSTime) {
		return -1
	}
	return i
}

func (d *draft) isDMS() bool {
	name := filepath.Base(d.sampleName)
	return len(d.source.Files) > 0 && (dmsLoadName.MatchString(name) ||
		d.startsWithOp() && (dmsChangeName.MatchString(name) || d.columns[0].Name == "Op" && d.dmsTime() >= 0))
}

// dms puts the full load first, since its times are those of the transfer. The files keep the changes in their order.
func (d *draft) dms() bool {
	if !d.isDMS() {
		return false
	}
	at, op := d.dmsTime(), 0
	if !d.startsWithOp() && d.source.Headerless {
		d.notef("This full load lacks the Op field that the changes start with. " +
			"Set IncludeOpForFullLoad or AddColumnName.")
		return false
	} else if !d.startsWithOp() {
		op = d.addColumn("Op", value.Text.Type())
	}
	c := &d.columns[op]
	c.values, c.optional, d.op = []string{"I", "U", "D"}, !d.source.Headerless, op
	name := identifier(c.Name)
	d.deleteWhen = name + " = 'D'"
	d.exclude(op)
	if at >= 0 {
		d.columns[at].Type, d.validTime, d.clockSkew = value.Timestamp.Type(), d.columns[at].Name, copySkew
		d.exclude(at)
	}
	if position := d.likelyPosition(op); position != nil {
		d.exclude(position[0])
		d.orderByOptional(position[0])
		return true
	}
	d.orderByArrival()
	file, row := d.sequence[0], d.sequence[1]
	isChange := fmt.Sprintf("%s IS NOT NULL AND %s NOT LIKE 'LOAD%%'", name, file)
	if at < 0 {
		d.sequence = []string{fmt.Sprintf("IF(%s, %s, '')", isChange, file), row}
		d.notef("The sample has no time of the commit, so versions start and end at the names of files. " +
			"To show times, set TimestampColumnName.")
		return true
	}
	d.sequence, d.order = []string{isChange, d.validTime, file, row}, []int{at}
	return true
}

// The names under which the spec reads a message of Google Datastream.
const (
	datastreamTime    = "_source_timestamp"
	datastreamDeleted = "_is_deleted"
	datastreamSortKey = "_sort_key_"
)

// datastreamMappings returns the columns of the row under payload, and those that order and delete it.
func datastreamMappings(s *survey) (columns []column) {
	add := func(name, from string) {
		columns = append(columns, column{Column: value.Column{Name: name}, from: from})
	}
	for _, name := range s.payload {
		add(name, "payload."+name)
	}
	add(datastreamTime, "source_timestamp")
	add(datastreamDeleted, "source_metadata.is_deleted")
	for i := range s.sortKeys {
		add(fmt.Sprint(datastreamSortKey, i+1), fmt.Sprint("sort_keys.", i))
	}
	return columns
}

func (d *draft) datastream() bool {
	at, deleted := d.index(datastreamTime), d.index(datastreamDeleted)
	if at < 0 || deleted < 0 || !d.ignoresNew {
		return false
	}
	d.columns[deleted].Type, d.deleteWhen, d.upsertWins = value.Boolean.Type(), datastreamDeleted, true
	d.exclude(deleted)
	for i, c := range d.columns {
		if strings.HasPrefix(c.Name, datastreamSortKey) {
			d.exclude(i)
			d.orderByOptional(i)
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
	kind := func(i int) value.Kind {
		if i >= len(d.columns) {
			return 0
		}
		return d.columns[i].Type.Kind
	}
	if !d.startsWithOp() {
		return
	}
	names := []string{"op"}
	if kind(1) == value.Text && kind(2) == value.Text && kind(3) == value.BigInt &&
		d.all(3, func(ts string) bool { return len(ts) == 18 }) {
		names = append(names, "ticdc_table", "ticdc_schema", "ticdc_commit_ts")
		if kind(4) == value.Boolean {
			names = append(names, "ticdc_is_update")
		}
	}
	for i, c := range d.columns {
		if i < len(names) {
			d.columns[i].Name = names[i]
		} else if c.Type.Kind == value.Text && len(d.rows) > 0 && d.rows[len(d.rows)-1][i].Text != "" &&
			d.all(i, isChangeNumber) && d.index("change_seq") < 0 {
			d.columns[i].Name = "change_seq"
		}
	}
}
