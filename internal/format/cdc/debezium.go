package cdc

import (
	"cmp"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
)

var debeziumActions = map[string]record.Action{
	"c": record.Upsert, "r": record.Upsert, "u": record.Upsert, "d": record.Delete, "t": record.Truncate,
}

func (d *decoder) debezium() error {
	payload, schema, wrapped := json.UnwrapMessage(d.message)
	if wrapped && payload.Form == record.Null {
		return nil
	} else if wrapped {
		d.message, _ = d.parser.Members(payload.Text, d.message) // if this fails, wrongFormat reports it below
	}
	op := record.Find(d.message, "op")
	d.inner, _ = d.parser.Members(record.Text(d.message, "source"), d.inner)
	source := d.inner
	switch {
	case op.Name == "" && record.Has(d.message, "ddl"):
		return d.debeziumStatement(source)
	case op.Text == "m", op.Name == "" && isDebeziumNotice(d.message):
		return nil
	case op.Name == "" || !record.Find(d.message, "source").IsObject():
		return d.wrongFormat()
	}
	table := cmp.Or(record.Text(source, "table"), record.Text(source, "collection"))
	wanted, err := d.readsTable(record.Text(source, "db"), record.Text(source, "schema"), table)
	d.noteOtherDelete(!wanted && op.Text == "d")
	if !wanted {
		return err
	}
	action, known := debeziumActions[op.Text]
	if !known {
		return d.badRow(diag.Data.Errorf("unknown op %s", diag.Quote(op.Text)).
			WithHint("a Debezium op is c, r, u, d, t or m"))
	}
	at, ok := d.debeziumStamp(source, op.Text)
	if !ok && !d.cfg.OwnOrder {
		return d.badRow(diag.Data.Errorf("the message's source has no readable log position").
			WithHint("keep the source as the connector wrote it, or set sequence_by"))
	}
	image, old := d.image("after"), d.image("before")
	switch {
	case action == record.Truncate:
		return d.emit(action, at)
	case d.isMongoDB(source):
		return d.emitDocument(action, at, image, old)
	case action == record.Delete:
		image = old
	}
	return d.emitRow(action, at, image, old, func(image string, cells []record.Cell) {
		switch event := &d.rec.Event; {
		case at.Log != record.WAL || len(cells) == 0:
		case action == record.Delete:
			event.Suspects = d.fillers(schema, cells)
		case op.Text == "u" && old.Form == record.Null:
			event.Suspects, event.HasSchema = d.schemas.NulledArrays(schema, image, cells), schema != ""
		}
		asDatabaseText(cells)
		d.schemas.Apply(schema, image, cells, d.cfg)
		d.rec.Types.Apply(image, cells)
	})
}

func asDatabaseText(cells []record.Cell) {
	for i := range cells {
		if cells[i].Form == record.String {
			cells[i].Form = record.DatabaseText
		}
	}
}

// debeziumStatement reads a schema change. A snapshot describes each table by dropping and making it, which is none.
func (d *decoder) debeziumStatement(source []record.Cell) error {
	at, ok := d.debeziumStamp(source, "t")
	if snapshot := record.Text(source, "snapshot"); !ok || snapshot != "" && snapshot != "false" {
		return nil
	}
	return d.emitStatement(statement{
		sql: record.Text(d.message, "ddl"), database: record.Text(source, "db"),
		schema: record.Text(source, "schema"), table: record.Text(source, "table"),
	}, at)
}

// isDebeziumNotice recognises heartbeats, schema changes and transaction boundaries.
func isDebeziumNotice(message []record.Cell) bool {
	status := record.Text(message, "status")
	return record.Has(message, "tableChanges") ||
		(status == "BEGIN" || status == "END") && record.Has(message, "event_count") ||
		len(message) == 1 && record.Has(message, "ts_ms")
}

// debeziumStamp reads the time and the position. It reports false if the connector
// is one that writes positions, but the message has no readable one.
func (d *decoder) debeziumStamp(source []record.Cell, op string) (at record.Stamp, ok bool) {
	at.Sent = cmp.Or(timeIn(d.message, "ts_us", time.Microsecond), timeIn(d.message, "ts_ms", time.Millisecond))
	at.Committed = cmp.Or(timeIn(source, "ts_us", time.Microsecond), timeIn(source, "ts_ms", time.Millisecond),
		timeIn(source, "ts_sec", time.Second), at.Sent)
	snapshot := strings.ToLower(record.Text(source, "snapshot"))
	at.Incremental = snapshot == "incremental"
	at.Snapshot = at.Incremental || op == "r" || op == "c" && snapshot != "" && snapshot != "false"
	at.Marked = at.Snapshot && !at.Incremental && snapshot != "" && snapshot != "false"
	at.Ends = snapshot == "last" || snapshot == "last_in_data_collection" && !d.cfg.JoinsTables()
	at.Insert = op == "c" && !at.Snapshot
	at.Server.Name = cmp.Or(record.Text(source, "cluster_id"), record.Text(source, "name"))

	log, oldOrder := logOf(source), d.cfg.OldOrder
	if d.isMongoDB(source) {
		log, at.Document = record.MongoDB, true
	}
	switch {
	case log == "":
		at.Snapshot = false // ordered like the changes
		return at, true
	case oldOrder && log != record.Binlog && log != record.WAL:
		at.Ignored, at.Snapshot, at.Incremental = true, false, false
		return at, true
	case log == record.TiDB:
		ok = tidbPosition(&at, record.Find(source, "commit_ts"), debeziumActions[op])
	case log == record.WAL:
		ok = walPosition(&at, source, oldOrder)
	case log == record.Binlog:
		ok = binlogPosition(&at, source)
	case log == record.SQLServer:
		ok = sqlServerPosition(&at, source)
	case log == record.Oracle:
		ok = oraclePosition(&at, source)
	case log == record.MongoDB:
		ok = mongoPosition(&at, source)
	}
	lacksPlace := at.Snapshot && !at.Incremental && lacksPosition(source) && (!ok || !oldOrder && at.Position[1] <= 0)
	switch {
	case lacksPlace, log == record.MongoDB && at.Snapshot && !ok:
		// It goes before every change, and after the rows that were read before it.
		at.Log, at.Position = record.Unplaced, [3]int64{-1, cmp.Or(at.Sent, at.Committed).UnixMicro(), flow.SnapshotRow}
		return at, true
	case at.Incremental && oldOrder:
		at.Position[2] = flow.AfterPosition
	case at.Incremental:
		at.Position[2] = flow.IncrementalRow
	case at.Snapshot:
		at.Position[2] = flow.SnapshotRow
	case !oldOrder && (log == record.Binlog || log == record.Oracle || log == record.MongoDB):
		d.countInTransaction(&at)
	}
	if !ok {
		at.Log = ""
	}
	return at, ok
}

// countInTransaction ends the position in the change's number within its transaction, if the message has one.
func (d *decoder) countInTransaction(at *record.Stamp) {
	if transaction := record.Find(d.message, "transaction"); transaction.IsObject() {
		members, _ := d.parser.Members(transaction.Text, nil)
		if order, ok := integer(record.Find(members, "total_order")); ok && order >= 0 {
			at.Position[2], at.CountsRows = order, false
		}
	}
}

// logOf tells the kind of position from the connector's name, or from the fields of a source that has no name.
func logOf(source []record.Cell) record.Log {
	connector := record.Text(source, "connector")
	mayBeTiCDC := connector == "" || connector == "mysql" || strings.EqualFold(connector, "ticdc")
	switch {
	case mayBeTiCDC && record.Find(source, "commit_ts").Form != record.Null:
		return record.TiDB
	case connector == "mysql", connector == "mariadb", connector == "" && record.Has(source, "file"):
		return record.Binlog
	case connector == "sqlserver", connector == "" && record.Has(source, "event_serial_no"):
		return record.SQLServer
	case connector == "oracle", connector == "" && record.Has(source, "scn"):
		return record.Oracle
	case connector == "postgresql", connector == "" && (record.Has(source, "lsn") || record.Has(source, "sequence")):
		return record.WAL
	}
	return ""
}
