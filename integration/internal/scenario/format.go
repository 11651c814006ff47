package scenario

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// format is how a flow's input is written.
type format struct {
	envelope   string // the source.format, if it is a change-capture format
	truncates  bool
	keyChanges bool
	write      func(flow, message) string
	// position spells the first part of a sequence as compact takes it.
	position func(flow, int64) string
}

// message is a line of a file.
type message struct {
	model.Event
	skipped bool   // skip_when holds
	oldKey  string // of an update that changes the key
}

var (
	plain = &format{truncates: true, write: plainRow, position: func(f flow, n int64) string {
		return f.sequenceText(n) + choose(f.has(twoPartOrder), fmt.Sprint(",", firstPart), "")
	}}
	snapshots        = &format{write: func(f flow, m message) string { return object(f.image(m, false)) }, position: flow.sequenceText}
	debeziumMySQL    = &format{envelope: "debezium", truncates: true, keyChanges: true, write: debezium(mysqlSource), position: binlogPosition}
	debeziumPostgres = &format{envelope: "debezium", truncates: true, keyChanges: true, write: debezium(postgresSource), position: commitPosition}
	canal            = &format{envelope: "canal-json", truncates: true, write: canalMessage, position: commitPosition}
	maxwell          = &format{envelope: "maxwell", keyChanges: true, write: maxwellMessage, position: binlogPosition}
)

// The second part of a sequence is 9 or 10, which sort the other way as text.
const firstPart = 9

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
	for _, column := range valueColumns {
		image[column] = nil
	}
	for column, text := range row {
		image[column] = quoted(text)
		if _, err := strconv.ParseFloat(text, 64); numbers && err == nil {
			image[column] = json.RawMessage(text)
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

func plainRow(f flow, m message) string {
	row := f.image(m, false)
	row["op"] = quoted(choose(m.skipped, "S", [...]string{"U", "D", "T"}[m.Action]))
	row["seq"] = quoted(f.sequenceText(m.Sequence[0]))
	if f.has(twoPartOrder) {
		row["part"] = quoted(fmt.Sprint(m.Sequence[1]))
	}
	if f.has(validTime) {
		row["at"] = quoted(f.intervalText(m.Time))
	}
	return object(row)
}

// binlog spreads sequences over several files, whose numbers gain a digit.
func binlog(n int64) (file, offset int64) { return 999_999 + n/4, 50 + n%4*50 }

func binlogPosition(_ flow, n int64) string {
	file, offset := binlog(n)
	return fmt.Sprintf("0,%d,%d,0", file, offset)
}

func commitPosition(_ flow, n int64) string { return fmt.Sprintf("0,%d,0,0", n) }

func mysqlSource(sequence []int64) string {
	file, offset := binlog(sequence[0])
	return fmt.Sprintf(`"connector":"mysql","file":"binlog.%d","pos":%d,"row":%d`, file, offset, sequence[1])
}

func postgresSource(sequence []int64) string {
	return fmt.Sprintf(`"connector":"postgresql","sequence":"[\"%d\",\"%d\"]","lsn":%[2]d`, sequence[0], sequence[1])
}

func debezium(source func([]int64) string) func(flow, message) string {
	return func(f flow, m message) string {
		before, after := f.oldImage(m), "null"
		switch m.Action {
		case model.Upsert:
			after = object(f.image(m, true))
		case model.Delete:
			before = object(f.image(m, true))
		}
		return fmt.Sprintf(`{"op":"%c","before":%s,"after":%s,"source":{%s,"db":"shop","table":"dim","ts_ms":%d}}`,
			"udt"[m.Action], before, after, source(m.Sequence), moment(m.Time).UnixMilli())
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
	return fmt.Sprintf(`{"database":"shop","table":"dim","type":%q,"ts":%d,"position":"binlog.%d:%d",%s,"data":%s,"old":%s}`,
		[...]string{"update", "delete"}[m.Action], moment(m.Time).Unix(), file, offset,
		choose(m.Sequence[1] == firstPart, `"xoffset":0`, `"commit":true`), object(f.image(m, true)), f.oldImage(m))
}
