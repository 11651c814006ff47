package input

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/value"
)

// The third part of a position marks Debezium's snapshot rows, whose times say
// when they were read. An initial snapshot precedes the changes at its
// position; an incremental one follows them.
const (
	InitialSnapshot     = -1
	IncrementalSnapshot = math.MaxInt64
)

var debeziumActions = map[string]Action{"c": Upsert, "r": Upsert, "u": Upsert, "d": Delete, "t": Truncate}

func (d *envelopeDecoder) debezium() error {
	payload, schema, wrapped := unwrap(d.message)
	if wrapped && payload.form == formNull {
		return nil
	} else if wrapped {
		d.message, _ = d.parser.members(payload.text, d.message) // without members it is foreign
	}
	op := find(d.message, "op")
	switch {
	case op.text == "m", op.name == "" && isDebeziumNotice(d.message):
		return nil
	case op.name == "" || !find(d.message, "source").isObject():
		return d.foreign()
	}
	d.inner, _ = d.parser.members(find(d.message, "source").text, d.inner)
	source := d.inner
	if wanted, err := d.wanted(find(source, "db").text, find(source, "schema").text, find(source, "table").text); !wanted {
		return err
	}
	action, known := debeziumActions[op.text]
	if !known {
		return d.badf("unknown op %s\nhint: a Debezium op is c, r, u, d, t or m", value.Quote(op.text))
	}
	at, ok := debeziumStamp(d.message, source, op.text)
	if !ok && !d.cfg.OwnOrder {
		return d.badf("the message's source has no readable log position\nhint: keep file, pos and row (MySQL) or sequence and lsn (PostgreSQL) in it, or set sequence_by")
	}
	image, old := cell{name: "after"}, cell{name: "before"}
	switch action {
	case Truncate:
		return d.emit(action, at)
	case Delete:
		image.name = "before"
	default:
		old = find(d.message, "before")
	}
	image = cmp.Or(find(d.message, image.name), image)
	return d.emitRow(action, at, image, old, func(image string, cells []cell) {
		for i := range cells {
			if cells[i].form == formString {
				cells[i].form = formPrinted
			}
		}
		d.schemas.apply(schema, image, cells)
	})
}

// isDebeziumNotice recognises heartbeats, schema changes and transaction boundaries.
func isDebeziumNotice(message []cell) bool {
	status := find(message, "status").text
	return has(message, "ddl") || has(message, "tableChanges") ||
		(status == "BEGIN" || status == "END") && has(message, "event_count") ||
		len(message) == 1 && has(message, "ts_ms")
}

// debeziumStamp fails if a connector that has positions wrote none that can be read.
func debeziumStamp(message, source []cell, op string) (at stamp, ok bool) {
	at.setting = "positions are read from Debezium's MySQL, MariaDB and PostgreSQL connectors; with another, set sequence_by"
	at.time = cmp.Or(
		timeIn(source, "ts_us", time.Microsecond), timeIn(source, "ts_ms", time.Millisecond), timeIn(source, "ts_sec", time.Second),
		timeIn(message, "ts_us", time.Microsecond), timeIn(message, "ts_ms", time.Millisecond))
	var noCommitYet bool
	switch connector := find(source, "connector").text; {
	case connector == "mysql", connector == "mariadb", connector == "" && has(source, "file"):
		file, isFile := binlogNumber(find(source, "file").text)
		offset, isOffset := integer(find(source, "pos"))
		row, _ := integer(find(source, "row"))
		at.position, at.positioned = [3]int64{file, offset, row}, isFile && isOffset
	case connector == "postgresql", connector == "" && (has(source, "lsn") || has(source, "sequence")):
		at.position, at.positioned = postgresPosition(source)
		noCommitYet = at.position[0] == 0
	default:
		return at, true
	}
	switch snapshot := strings.ToLower(find(source, "snapshot").text); {
	case snapshot == "incremental":
		at.position[2] = IncrementalSnapshot
	case op == "r", op == "c" && snapshot != "" && snapshot != "false":
		at.position[2] = InitialSnapshot
		if noCommitYet {
			// The first transaction after it has no last commit either, and may have begun below the snapshot's LSN.
			at.position[0] = InitialSnapshot
		}
	}
	return at, at.positioned
}

// postgresPosition is the last commit before the change, or 0, and then the change's own LSN.
func postgresPosition(source []cell) (position [3]int64, ok bool) {
	position[1], ok = integer(find(source, "lsn"))
	sequence := find(source, "sequence")
	if sequence.form == formNull {
		return position, ok
	}
	var parts []json.Number
	if json.Unmarshal([]byte(sequence.text), &parts) != nil || len(parts) != 2 {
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
