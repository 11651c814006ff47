package scenario

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// format is how a flow's input is written.
type format struct {
	envelope   string // the source.format, if it is a change-capture format
	truncates  bool
	keyChanges bool
	// deletesFirst is set if a commit's deletes come before its upserts, and nothing else orders it.
	deletesFirst bool
	rereads      bool   // it has rows of an incremental snapshot
	settings     string // more keys of source
	write        func(flow, message) string
	// position spells the first column of a sequence as compact takes it.
	position func(flow, int64) string
}

// message is a line of a file.
type message struct {
	model.Event
	skipped bool   // skip_when holds
	oldKey  string // of an update that changes the key
	lacking bool   // the new key has a value that is unavailable, so only the old key's delete counts
}

var (
	plain = &format{truncates: true, write: plainRow, position: func(f flow, n int64) string {
		return f.sequenceText(n) + choose(f.has(twoColumnOrder), fmt.Sprint(",", firstOrdinal), "")
	}}
	snapshots        = &format{write: snapshotRow, position: flow.sequenceText}
	debeziumMySQL    = debezium(mysqlSource, binlogPosition)
	debeziumPostgres = debezium(postgresSource, commitPosition)
	sqlServer        = debezium(sqlServerSource, lsnPosition)
	oracle           = debezium(oracleSource, commitPosition)
	failover         = &format{envelope: "debezium", truncates: true, keyChanges: true, rereads: true,
		write: debeziumMessage(failoverSource), position: failoverPosition,
		settings: "restarts: " + sentAt(failoverAt).Format(time.RFC3339)}
	ticdc = &format{
		envelope: "debezium", truncates: true, deletesFirst: true, write: debeziumMessage(ticdcSource),
		position: commitPosition,
	}
	canal = &format{
		envelope: "canal-json", truncates: true, deletesFirst: true, write: canalMessage, position: commitPosition,
	}
	maxwell = &format{envelope: "maxwell", keyChanges: true, write: maxwellMessage, position: binlogPosition}
)

// The second column of a sequence is 9 or 10, which sort the other way as text.
const firstOrdinal = 9

// rereadOrdinal is that of an incremental snapshot's row, which has the position of the change that follows it.
const rereadOrdinal = firstOrdinal - 1

// fields is a JSON object, with each value as JSON.
type fields map[string]json.RawMessage

func quoted(text string) json.RawMessage { return json.RawMessage(strconv.Quote(text)) }

func object(f fields) string {
	text, err := json.Marshal(f)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// image is the message's key and values. They are all strings, unless numbers is set.
func (f flow) image(m message, numbers bool) fields {
	row, image := f.keyRow(m.Key), fields{}
	if m.Action == model.Truncate {
		return image
	}
	maps.Copy(row, m.Values)
	if f.has(tagged) {
		row["tag"] = tagOf(m.Key)
	}
	if f.has(secret) {
		row["pin"] = secretValue
	}
	if f.has(noisy) {
		row["noise"] = "hum"
	}
	for _, column := range valueColumns {
		image[column] = nil
	}
	if f.has(absentFields) && f.readsExtra() {
		image["extra"] = nil
	}
	for column, text := range row {
		image[column] = quoted(text)
		if _, err := strconv.ParseFloat(text, 64); numbers && err == nil {
			image[column] = json.RawMessage(text)
		} else if text == model.Absent {
			delete(image, column)
		}
	}
	return image
}

func (f flow) oldImage(m message) string {
	if m.oldKey == "" {
		return "null"
	}
	m.Key = m.oldKey
	return object(f.image(m, true))
}

func snapshotRow(f flow, m message) string {
	row := f.image(m, false)
	if f.readsExtra() && m.Values["extra"] == "" { // a snapshot in which no record has a column is refused
		row["extra"] = nil
	}
	if f.has(versionFrom) {
		row["day"] = quoted(f.sequenceText(m.Sequence[0]))
	}
	if f.has(validTime) {
		row["at"] = quoted(f.sequenceText(m.Time))
	}
	return object(row)
}

func plainRow(f flow, m message) string {
	row := f.image(m, false)
	row["op"] = quoted(choose(m.skipped, "S", [...]string{"U", "D", "T"}[m.Action]))
	row["seq"] = quoted(f.sequenceText(m.Sequence[0]))
	if f.has(twoColumnOrder) {
		row["ordinal"] = quoted(fmt.Sprint(m.Sequence[1]))
	}
	if f.has(validTime) {
		row["at"] = quoted(f.intervalText(m.Time))
	}
	if f.has(validTime) && f.has(epochTimes) {
		row["at"] = json.RawMessage(fmt.Sprint(moment(m.Time).Unix()))
	}
	if f.has(mapped) {
		row["log"] = json.RawMessage(object(fields{"place": row["seq"]}))
		if delete(row, "seq"); m.Sequence[len(m.Sequence)-1] == firstOrdinal {
			delete(row, "ordinal")
		}
	}
	return object(row)
}

// binlog spreads sequences over several files, whose numbers gain a digit.
func binlog(n int64) (file, offset int64) { return 999_999 + n/4, 50 + n%4*50 }

func binlogPosition(_ flow, n int64) string {
	file, offset := binlog(n)
	return fmt.Sprintf("0,%d,%d,-9", file, offset)
}

func commitPosition(_ flow, n int64) string { return fmt.Sprintf("0,%d,-9,0", n) }

func mysqlSource(n, ordinal int64) string {
	file, offset := binlog(n)
	return fmt.Sprintf(`"source":{"connector":"mysql","file":"binlog.%d","pos":%d,"row":%d`, file, offset, ordinal)
}

func postgresSource(n, ordinal int64) string {
	return fmt.Sprintf(`"source":{"connector":"postgresql","sequence":"[\"%d\",\"%d\"]","lsn":%[2]d`, n, ordinal)
}

// The change's own LSN, like its own SCN below, says nothing of the order of commits.
func sqlServerSource(n, ordinal int64) string {
	return fmt.Sprintf(`"source":{"connector":"sqlserver","commit_lsn":"%08x:%08x:0005",`+
		`"change_lsn":"00000001:%08x:%04x","event_serial_no":1`, 9+n/4, n%4, 1000-n, ordinal)
}

func lsnPosition(_ flow, n int64) string { return fmt.Sprintf("0,%d,0,-9", (9+n/4)<<32+n%4) }

func oracleSource(n, ordinal int64) string {
	return fmt.Sprintf(`"source":{"connector":"oracle","commit_scn":"%d","scn":"%d",`+
		`"rs_id":"0x000024.00004a1e.%04x","ssn":0`, n, n%3, ordinal)
}

func ticdcSource(n, _ int64) string {
	return fmt.Sprintf(`"source":{"connector":"TiCDC","file":"","pos":0,"commit_ts":%d`, n)
}

// From this sequence on, a second server writes, with lower positions.
const failoverAt = 6

func sentAt(n int64) time.Time { return moment(n).Add(time.Hour) }

func failoverPlace(n int64) (epoch, offset int64) {
	return choose[int64](n < failoverAt, 0, 1), choose(n < failoverAt, 1000+n, n)
}

// Both servers compress their transactions, so only total_order tells the statements apart.
func failoverSource(n, ordinal int64) string {
	epoch, offset := failoverPlace(n)
	return fmt.Sprintf(`"ts_ms":%d,"transaction":{"total_order":%d},"source":{"connector":"mysql",`+
		`"server_id":%d,"file":"binlog.3","pos":%d,"row":0`,
		sentAt(n).UnixMilli(), ordinal, 1+epoch, offset)
}

func failoverPosition(_ flow, n int64) string {
	epoch, offset := failoverPlace(n)
	return fmt.Sprintf("%d,3,%d,-9", epoch, offset)
}

func debezium(source func(n, ordinal int64) string, position func(flow, int64) string) *format {
	return &format{
		envelope: "debezium", truncates: true, keyChanges: true, rereads: true, write: debeziumMessage(source),
		position: position,
	}
}

// debeziumMessage takes a function that writes the message's source, but leaves it open.
func debeziumMessage(source func(n, ordinal int64) string) func(flow, message) string {
	return func(f flow, m message) string {
		before, after := f.oldImage(m), "null"
		switch m.Action {
		case model.Upsert:
			after = object(f.image(m, true))
		case model.Delete:
			before = object(f.image(m, true))
		}
		op, snapshot, ordinal := "udt"[m.Action], "false", m.Sequence[1]
		if ordinal == rereadOrdinal {
			op, snapshot, ordinal = 'r', "incremental", firstOrdinal
		}
		return fmt.Sprintf(`{"op":"%c","before":%s,"after":%s,%s,"snapshot":%q,"db":"shop","table":"dim","ts_ms":%d}}`,
			op, before, after, source(m.Sequence[0], ordinal), snapshot, moment(m.Time).UnixMilli())
	}
}

func canalMessage(f flow, m message) string {
	body := fmt.Sprintf(`"isDdl":false,"data":[%s]`, object(f.image(m, false)))
	if m.Action == model.Truncate {
		body = `"isDdl":true,"sql":"TRUNCATE TABLE dim"`
	}
	return fmt.Sprintf(`{"database":"shop","table":"dim","type":%q,"es":%d,%s,"_tidb":{"commitTs":%d}}`,
		[...]string{"INSERT", "DELETE", "TRUNCATE"}[m.Action], moment(m.Time).UnixMilli(), body, m.Sequence[0])
}

func maxwellMessage(f flow, m message) string {
	file, offset := binlog(m.Sequence[0])
	return fmt.Sprintf(`{"database":"shop","table":"dim","type":%q,"ts":%d,"position":"binlog.%d:%d",`+
		`%s,"data":%s,"old":%s}`,
		[...]string{"update", "delete"}[m.Action], moment(m.Time).Unix(), file, offset,
		choose(m.Sequence[1] == firstOrdinal, `"xoffset":0`, `"commit":true`), object(f.image(m, true)), f.oldImage(m))
}
