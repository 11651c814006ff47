package cdc

import (
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/encoding/charmap"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

var (
	canalActions = map[string]record.Action{
		"INSERT": record.Upsert, "INIT": record.Upsert, "UPDATE": record.Upsert, "DELETE": record.Delete,
	}
	spatialType = regexp.MustCompile(`^(geometry|geom(etry)?collection|(multi)?(point|linestring|polygon))\b`)
)

func (d *decoder) canal() error {
	kind, sql := strings.ToUpper(record.Text(d.message, "type")), record.Text(d.message, "sql")
	isDDL := record.Text(d.message, "isDdl") == "true"
	database, table := record.Text(d.message, "database"), record.Text(d.message, "table")
	d.inner, _ = d.parser.Members(record.Text(d.message, "_tidb"), d.inner)
	switch {
	case kind == "TIDB_WATERMARK":
		return nil
	case kind == "" || !record.Has(d.message, "isDdl") && !record.Has(d.message, "es"):
		return d.wrongFormat()
	case isDDL || kind == "QUERY" || kind == "TRUNCATE":
		at, _ := canalStamp(d.message, d.inner, record.Truncate)
		// ERASE is DROP TABLE, but also of a temporary one, so its statement decides.
		empties := kind == "TRUNCATE" || kind == "ERASE" && sql == ""
		return d.emitStatement(statement{sql: sql, database: database, table: table, empties: empties}, at)
	}
	if wanted, err := d.readsTable(database, "", table); !wanted {
		return err
	}
	action, known := canalActions[kind]
	at, ok := canalStamp(d.message, d.inner, action)
	hasOnlyKey := record.Text(d.inner, "onlyHandleKey") == "true" || record.Text(d.inner, "claimCheckLocation") != ""
	switch {
	case !ok:
		commit := diag.Quote(record.Text(d.inner, "commitTs"))
		return d.badRow(diag.Data.Errorf("commitTs %s is not a whole number", commit).
			WithHint("it is too large for a tool that reads JSON numbers as doubles; pass messages on unchanged"))
	case !known:
		return d.badRow(diag.Data.Errorf("unknown type %s", diag.Quote(kind)).
			WithHint("a row's type is INSERT, UPDATE or DELETE"))
	case action == record.Upsert && hasOnlyKey:
		return d.badRow(diag.Data.Errorf("the row was too large for TiCDC, which sent only its key (onlyHandleKey)").
			WithHint("raise max-message-bytes, and set large-message-handle-option to none"))
	}
	at.Insert = kind == "INSERT"
	return d.canalRows(action, at)
}

func canalStamp(message, tidb []record.Cell, action record.Action) (at record.Stamp, ok bool) {
	at.Committed = timeIn(message, "es", time.Millisecond)
	commit := record.Find(tidb, "commitTs")
	if commit.Form == record.Null {
		// TiCDC's id is always 0, and its time is the commit's.
		at.Batch, _ = integer(record.Find(message, "id"))
		at.Began = at.Batch != 0 || !record.Has(message, "id")
		if at.Batch != 0 {
			at.Queued = timeIn(message, "ts", time.Millisecond)
		}
		return at, true
	}
	ok = tidbPosition(&at, commit, action)
	if at.Committed.IsZero() {
		const counterBits = 18
		at.Committed = time.UnixMilli(at.Position[0] >> counterBits)
	}
	return at, ok
}

func (d *decoder) canalRows(action record.Action, at record.Stamp) error {
	rows, err := d.parser.Elements(record.Text(d.message, "data"), nil)
	if err != nil {
		return d.badRow(diag.Data.Errorf(`the message has no rows in "data"`).
			WithHint("have the producer write flat messages with whole rows"))
	}
	olds, _ := d.parser.Elements(record.Text(d.message, "old"), nil)
	if len(olds) > 0 && len(olds) != len(rows) {
		return d.badRow(diag.Data.Errorf(`the message has %d rows in "data" but %d in "old"`, len(rows), len(olds)))
	}
	if types := record.Text(d.message, "mysqlType"); types != d.mysqlTypesText {
		d.inner, _ = d.parser.Members(types, d.inner)
		d.mysqlTypesText, d.mysqlTypes = types, map[string]value.Type{}
		for _, c := range d.inner {
			d.mysqlTypes[c.Name] = mysqlType(c.Text)
		}
	}
	for i, row := range rows {
		var old record.Cell
		if len(olds) > 0 {
			old = olds[i]
		}
		row.Name, old.Name = "data", "old"
		if err := d.emitRow(action, at, row, old, d.typeCanalCells); err != nil {
			return err
		}
	}
	return nil
}

// typeCanalCells applies the message's mysqlType, since Canal writes every value as a string.
func (d *decoder) typeCanalCells(_ string, cells []record.Cell) {
	for i := range cells {
		c := &cells[i]
		c.SchemaType = d.mysqlTypes[c.Name]
		if c.Form != record.String {
			continue
		}
		c.Form = record.DatabaseText
		switch {
		case c.SchemaType.Kind == value.Blob:
			*c = latin1Bytes(*c)
		case c.SchemaType.IsNumber():
			c.Form = record.Number
			if c.SchemaType == value.Decimal.Type() { // no scale is given, so inference takes it from the values
				c.SchemaType = value.Type{}
			}
		}
	}
}

// mysqlType returns our type for a MySQL column. A bare "decimal" gives a decimal with no precision or scale.
func mysqlType(name string) value.Type {
	name = strings.TrimSuffix(strings.ToLower(name), " zerofill")
	if !strings.Contains(name, "int") {
		name = strings.TrimSuffix(name, " unsigned")
	}
	t, err := value.ParseType(name)
	switch {
	case spatialType.MatchString(name):
		return value.Blob.Type()
	case name == "decimal":
		return value.Decimal.Type()
	case err != nil || t.Kind == value.Text:
		return value.Text.Type()
	}
	return t
}

// latin1Bytes reads binary data that was written as a character for each byte.
func latin1Bytes(c record.Cell) record.Cell {
	bytes, err := charmap.ISO8859_1.NewEncoder().String(c.Text)
	if err != nil {
		return c.Failed(convert.Errorf(c.Text, "is not binary data with one Latin-1 character for each byte"))
	}
	c.Form, c.Text = record.Bytes, bytes
	return c
}
