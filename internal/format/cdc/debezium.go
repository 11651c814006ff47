package cdc

import (
	"cmp"
	stdjson "encoding/json"
	"math"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/value"
)

// Debezium's snapshot rows have one of these as the third part of their position. Their
// time is when they were read, not when they changed. At the same log position, a row
// of the initial snapshot sorts before the changes, and one of an incremental snapshot after them.
const (
	InitialSnapshot     = -1
	IncrementalSnapshot = math.MaxInt64
)

var debeziumActions = map[string]record.Action{"c": record.Upsert, "r": record.Upsert, "u": record.Upsert, "d": record.Delete, "t": record.Truncate}

func (d *decoder) debezium() error {
	payload, schema, wrapped := json.UnwrapConnect(d.message)
	if wrapped && payload.Form == record.Null {
		return nil
	} else if wrapped {
		d.message, _ = d.parser.Members(payload.Text, d.message) // if this fails, wrongFormat reports it below
	}
	op := record.Find(d.message, "op")
	switch {
	case op.Text == "m", op.Name == "" && isDebeziumNotice(d.message):
		return nil
	case op.Name == "" || !record.Find(d.message, "source").IsObject():
		return d.wrongFormat()
	}
	d.inner, _ = d.parser.Members(record.Find(d.message, "source").Text, d.inner)
	source := d.inner
	if wanted, err := d.readsTable(record.Find(source, "db").Text, record.Find(source, "schema").Text, record.Find(source, "table").Text); !wanted {
		return err
	}
	action, known := debeziumActions[op.Text]
	if !known {
		return d.badRow("unknown op %s\nhint: a Debezium op is c, r, u, d, t or m", value.Quote(op.Text))
	}
	at, ok := debeziumStamp(d.message, source, op.Text)
	if !ok && !d.cfg.OwnOrder {
		return d.badRow("the message's source has no readable log position\nhint: keep file, pos and row (MySQL) or sequence and lsn (PostgreSQL) in it, or set sequence_by")
	}
	image, old := record.Cell{Name: "after"}, record.Cell{Name: "before"}
	switch action {
	case record.Truncate:
		return d.emit(action, at)
	case record.Delete:
		image.Name = "before"
	default:
		old = record.Find(d.message, "before")
	}
	image = cmp.Or(record.Find(d.message, image.Name), image)
	return d.emitRow(action, at, image, old, func(image string, cells []record.Cell) {
		for i := range cells {
			if cells[i].Form == record.String {
				cells[i].Form = record.DatabaseText
			}
		}
		d.schemas.Apply(schema, image, cells)
	})
}

// isDebeziumNotice recognises heartbeats, schema changes and transaction boundaries.
func isDebeziumNotice(message []record.Cell) bool {
	status := record.Find(message, "status").Text
	return record.Has(message, "ddl") || record.Has(message, "tableChanges") ||
		(status == "BEGIN" || status == "END") && record.Has(message, "event_count") ||
		len(message) == 1 && record.Has(message, "ts_ms")
}

// debeziumStamp reads the time and the position. It reports false if the connector
// is one that writes positions, but the message has no readable one.
func debeziumStamp(message, source []record.Cell, op string) (at logStamp, ok bool) {
	at.positionHint = "positions are read from Debezium's MySQL, MariaDB and PostgreSQL connectors; with another, set sequence_by"
	at.time = cmp.Or(
		timeIn(source, "ts_us", time.Microsecond), timeIn(source, "ts_ms", time.Millisecond), timeIn(source, "ts_sec", time.Second),
		timeIn(message, "ts_us", time.Microsecond), timeIn(message, "ts_ms", time.Millisecond))
	var noCommitYet bool
	switch connector := record.Find(source, "connector").Text; {
	case connector == "mysql", connector == "mariadb", connector == "" && record.Has(source, "file"):
		file, isFile := binlogNumber(record.Find(source, "file").Text)
		offset, isOffset := integer(record.Find(source, "pos"))
		row, _ := integer(record.Find(source, "row"))
		at.position, at.positioned = [3]int64{file, offset, row}, isFile && isOffset
	case connector == "postgresql", connector == "" && (record.Has(source, "lsn") || record.Has(source, "sequence")):
		at.position, at.positioned = postgresPosition(source)
		noCommitYet = at.position[0] == 0
	default:
		return at, true
	}
	switch snapshot := strings.ToLower(record.Find(source, "snapshot").Text); {
	case snapshot == "incremental":
		at.position[2] = IncrementalSnapshot
	case op == "r", op == "c" && snapshot != "" && snapshot != "false":
		at.position[2] = InitialSnapshot
		if noCommitYet {
			// The first transaction after the snapshot also has 0 for its last commit, and may have
			// a lower LSN than the snapshot. So -1 is needed to sort the snapshot first.
			at.position[0] = InitialSnapshot
		}
	}
	return at, at.positioned
}

// postgresPosition returns the LSN of the last commit before the change (0 if none), then the change's own LSN.
func postgresPosition(source []record.Cell) (position [3]int64, ok bool) {
	position[1], ok = integer(record.Find(source, "lsn"))
	sequence := record.Find(source, "sequence")
	if sequence.Form == record.Null {
		return position, ok
	}
	var parts []stdjson.Number
	if stdjson.Unmarshal([]byte(sequence.Text), &parts) != nil || len(parts) != 2 {
		return position, false
	}
	for i, part := range parts {
		if part == "" {
			continue
		}
		n, err := part.Int64()
		if err != nil {
			return position, false
		}
		position[i], ok = n, true
	}
	return position, ok
}
