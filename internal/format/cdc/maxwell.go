package cdc

import (
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/record"
)

// maxwellCommit puts the commit row, which has no xoffset, after the others of its transaction.
const maxwellCommit = flow.AfterPosition - 1

var maxwellActions = map[string]record.Action{
	"insert": record.Upsert, "update": record.Upsert, "bootstrap-insert": record.Upsert, "delete": record.Delete,
}

func (d *decoder) maxwell() error {
	kind := record.Text(d.message, "type")
	database, table := record.Text(d.message, "database"), record.Text(d.message, "table")
	isMark := kind == "bootstrap-start" || kind == "bootstrap-complete"
	switch {
	case kind == "heartbeat":
		return nil
	case strings.HasPrefix(kind, "table-"), strings.HasPrefix(kind, "database-"):
		at, _ := maxwellStamp(d.message)
		sql := record.Text(d.message, "sql")
		return d.emitStatement(statement{sql: sql, database: database, table: table, empties: kind == "table-drop"}, at)
	case isMark && !d.cfg.Tombstones:
		return nil
	case kind == "" || !record.Has(d.message, "table") || record.Has(d.message, "isDdl"):
		return d.wrongFormat()
	}
	if wanted, err := d.readsTable(database, "", table); !wanted {
		return err
	}
	action, known := maxwellActions[kind]
	if !known && !isMark {
		return d.badRow(diag.Data.Errorf("unknown type %s", diag.Quote(kind)).
			WithHint("a row's type is insert, update, delete or bootstrap-insert"))
	}
	at, ok := maxwellStamp(d.message)
	if !ok {
		position := diag.Quote(record.Text(d.message, "position"))
		return d.badRow(diag.Data.Errorf(`position %s is not like "binlog.000042:9120"`, position))
	}
	at.Insert, at.Snapshot, at.OmitsNulls = kind == "insert", kind == "bootstrap-insert" || isMark, true
	if isMark {
		at.Marked, at.Starts, at.Ends = true, kind == "bootstrap-start", kind == "bootstrap-complete"
		return d.emit(record.Truncate, at)
	}
	return d.emitRow(action, at, d.image("data"), d.image("old"), func(string, []record.Cell) {})
}

func maxwellStamp(message []record.Cell) (at record.Stamp, ok bool) {
	at.Committed = timeIn(message, "ts", time.Second)
	if at.Committed.Year() > 9999 {
		at.Committed = timeIn(message, "ts", time.Millisecond)
	}
	position := record.Find(message, "position")
	if position.Form == record.Null {
		at.Began = true
		return at, true
	}
	name, place, _ := strings.Cut(position.Text, ":")
	name, file, isFile := binlogFile(name)
	offset, isOffset := integer(record.Cell{Form: record.String, Text: place})
	row, _ := integer(record.Find(message, "xoffset"))
	if record.Text(message, "commit") == "true" {
		row = maxwellCommit
	}
	at.Log, at.Position, at.Server.File = record.Binlog, [3]int64{file, offset, row}, name
	at.Unnumbered = !record.Has(message, "xoffset")
	readServer(&at, message)
	return at, isFile && isOffset
}
