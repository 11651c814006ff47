package cdc

import (
	"cmp"
	"encoding/base64"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
)

// isMongoDB holds for a message whose documents are strings of MongoDB's Extended JSON.
func (d *decoder) isMongoDB(source []record.Cell) bool {
	return record.Text(source, "connector") == "mongodb" &&
		!record.Find(d.message, "after").IsObject() && !record.Find(d.message, "before").IsObject()
}

// mongoPosition is the cluster time: seconds, and the change's number within the second.
func mongoPosition(at *record.Stamp, source []record.Cell) bool {
	millis, _ := integer(record.Find(source, "ts_ms"))
	ord, ok := integer(record.Find(source, "ord"))
	at.Log, at.Position = record.MongoDB, [3]int64{millis / 1000, ord}
	at.Committed = cmp.Or(timeIn(source, "wallTime", time.Millisecond), at.Committed)
	return ok && millis > 0 && ord >= 0
}

func (d *decoder) emitDocument(action record.Action, at record.Stamp, image, old record.Cell) error {
	if action == record.Delete {
		image = old
		if image.Form == record.Null && d.s.Message != nil {
			image = d.keyDocument(string(d.s.Message(d.rec.Line).Key))
		}
	}
	switch {
	case image.Form == record.Null && action == record.Delete:
		return d.badRow(diag.Data.Errorf("the delete does not say which document it removed; only its Kafka key does").
			WithHint("read the messages from Kafka, " +
				"or set Debezium's capture.mode=change_streams_update_full_with_pre_image"))
	case image.Form == record.Null:
		return d.badRow(diag.Data.Errorf("the update does not hold the whole document").
			WithHint("set Debezium's capture.mode=change_streams_update_full, " +
				"and capture.mode.full.update.type=post_image"))
	case strings.HasPrefix(image.Text, "{"):
		image.Form = record.Nested
	}
	return d.emitRow(action, at, image, old, func(_ string, cells []record.Cell) { d.makePlain(cells, 0) })
}

func (d *decoder) makePlain(cells []record.Cell, depth int) {
	for i := range cells {
		cells[i] = d.plainValue(cells[i], depth)
	}
}

// keyDocument turns a message's key, {"id": "1004"}, into {"_id": 1004}. For any other key it gives the zero Cell.
func (d *decoder) keyDocument(key string) record.Cell {
	members, _ := d.parser.Members(key, nil)
	if payload, _, wrapped := json.UnwrapConnect(members); wrapped {
		members, _ = d.parser.Members(payload.Text, nil)
	}
	if id := record.Find(members, "id"); len(members) == 1 && id.Form == record.String {
		return record.Cell{Name: "key", Form: record.Nested, Text: `{"_id":` + id.Text + "}"}
	}
	return record.Cell{}
}

// plainValue replaces the wrappers of Extended JSON, such as {"$numberLong": "7"}, at any depth.
func (d *decoder) plainValue(c record.Cell, depth int) record.Cell {
	if c.Form == record.String {
		c.SchemaType = value.Text.Type() // so that it is not taken for a base64 decimal
	}
	if c.Form != record.Nested || depth > value.MaxDepth || !strings.Contains(c.Text, `"$`) {
		return c
	}
	parse := d.parser.Elements
	if c.IsObject() {
		parse = d.parser.Members
	}
	members, err := parse(c.Text, nil)
	if err != nil {
		return c
	}
	if plain, ok := d.unwrap(members); ok {
		plain.Name = c.Name
		return plain
	}
	d.makePlain(members, depth+1)
	c.Text = record.Nest(members, c.IsObject())
	return c
}

// unwrap reads a wrapper of the strict, the canonical or the relaxed mode.
func (d *decoder) unwrap(members []record.Cell) (record.Cell, bool) {
	if len(members) == 0 || len(members) > 2 {
		return record.Cell{}, false
	}
	content, inner := members[0], members
	if content.IsObject() {
		inner, _ = d.parser.Members(content.Text, nil)
	}
	switch content.Name {
	case "$oid":
		return record.Cell{Form: record.String, Text: content.Text, SchemaType: value.Text.Type()}, true
	case "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal":
		if _, err := value.Parse(content.Text, value.JSON.Type()); err != nil { // NaN and Infinity
			return record.Cell{Form: record.String, Text: content.Text}, true
		}
		return record.Cell{Form: record.Number, Text: content.Text}, true
	case "$date":
		date := record.Cell{Form: record.ISO, Text: content.Text, SchemaType: value.TimestampTZ.Type()}
		if millis, ok := integer(cmp.Or(record.Find(inner, "$numberLong"), content)); ok {
			date.Text = convert.FormatCount(millis, time.Millisecond, value.TimestampTZ)
		}
		date.Text = convert.CanonicalText(date.Text, date.SchemaType)
		return date, true
	case "$binary":
		bytes, err := base64.StdEncoding.DecodeString(cmp.Or(record.Find(inner, "base64"), content).Text)
		subtype := cmp.Or(record.Find(inner, "subType"), record.Find(members, "$type")).Text
		if len(bytes) == 16 && strings.TrimLeft(subtype, "0") == "4" {
			id := value.OfUUID([16]byte(bytes))
			return record.Cell{Form: record.ISO, Text: id.Text, SchemaType: value.UUID.Type()}, true
		}
		return record.Cell{Form: record.Bytes, Text: string(bytes), SchemaType: value.Blob.Type()}, err == nil
	}
	return record.Cell{}, false
}
