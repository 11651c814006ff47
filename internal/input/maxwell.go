package input

import (
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/value"
)

// maxwellCommit puts the commit row, which has no xoffset, after the others of its transaction.
const maxwellCommit = IncrementalSnapshot - 1

var maxwellActions = map[string]Action{"insert": Upsert, "update": Upsert, "bootstrap-insert": Upsert, "delete": Delete}

func (d *envelopeDecoder) maxwell() error {
	kind := find(d.message, "type").text
	switch {
	case kind == "table-drop":
		d.warnOfLostRows()
		return nil
	case kind == "bootstrap-start", kind == "bootstrap-complete", kind == "heartbeat",
		strings.HasPrefix(kind, "table-"), strings.HasPrefix(kind, "database-"):
		return nil
	case kind == "" || !has(d.message, "table") || has(d.message, "isDdl"):
		return d.foreign()
	}
	if wanted, err := d.wanted(find(d.message, "database").text, "", find(d.message, "table").text); !wanted {
		return err
	}
	action, known := maxwellActions[kind]
	if !known {
		return d.badf("unknown type %s\nhint: a row's type is insert, update, delete or bootstrap-insert", value.Quote(kind))
	}
	at, ok := maxwellStamp(d.message)
	if !ok {
		return d.badf("position %s is not like \"binlog.000042:9120\"\nhint: pass messages on as the producer wrote them", value.Quote(find(d.message, "position").text))
	}
	if at.positioned && kind != "bootstrap-insert" && !has(d.message, "xoffset") && !has(d.message, "commit") && !d.cfg.OwnOrder && !d.warnedOfXOffset {
		d.warnedOfXOffset = true
		d.cfg.warnf("%s: the message has no xoffset, so changes to one key within a statement cannot be ordered\nhint: start Maxwell with output_xoffset=true, and leave output_commit_info on", d.s.place(d.rec.line))
	}
	data := find(d.message, "data")
	data.name = "data"
	return d.emitRow(action, at, data, find(d.message, "old"), func(string, []cell) {})
}

func maxwellStamp(message []cell) (at stamp, ok bool) {
	at.setting = "start Maxwell with output_binlog_position=true and output_xoffset=true"
	if at.time = timeIn(message, "ts", time.Second); at.time.Year() > 9999 {
		at.time = timeIn(message, "ts", time.Millisecond)
	}
	position := find(message, "position")
	if position.form == formNull {
		return at, true
	}
	name, place, _ := strings.Cut(position.text, ":")
	file, isFile := binlogNumber(name)
	offset, isOffset := integer(cell{form: formString, text: place})
	row, _ := integer(find(message, "xoffset"))
	if find(message, "commit").text == "true" {
		row = maxwellCommit
	}
	at.position, at.positioned = [3]int64{file, offset, row}, isFile && isOffset
	return at, at.positioned
}
