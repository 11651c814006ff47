package input

import (
	"regexp"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/value"
)

var (
	canalActions       = map[string]Action{"INSERT": Upsert, "INIT": Upsert, "UPDATE": Upsert, "DELETE": Delete}
	truncateTable      = regexp.MustCompile(`(?is)^\s*(/\*.*?\*/\s*)*truncate\s`)
	removesPartition   = regexp.MustCompile(`(?i)\b(truncate|drop|exchange)\s+partition\b`)
	exchangesPartition = regexp.MustCompile(`(?i)\bexchange\s+partition\b`)
)

func (d *envelopeDecoder) canal() error {
	kind, sql := strings.ToUpper(find(d.message, "type").text), find(d.message, "sql").text
	isDDL := find(d.message, "isDdl").text == "true"
	dropsRows := isDDL && (kind == "ERASE" || removesPartition.MatchString(sql)) // ERASE is DROP TABLE
	truncates := !dropsRows && (kind == "TRUNCATE" || isDDL && truncateTable.MatchString(sql))
	switch {
	case kind == "TIDB_WATERMARK":
		return nil
	case kind == "" || !has(d.message, "isDdl") && !has(d.message, "es"):
		return d.foreign()
	case dropsRows:
		d.warnOfLostRows()
		return nil
	case !truncates && (isDDL || kind == "QUERY"):
		return nil
	}
	if wanted, err := d.wanted(find(d.message, "database").text, "", find(d.message, "table").text); !wanted {
		return err
	}
	d.inner, _ = d.parser.members(find(d.message, "_tidb").text, d.inner)
	at, ok := canalStamp(d.message, d.inner)
	action, known := canalActions[kind]
	switch {
	case !ok:
		return d.badf("commitTs %s is not a whole number\nhint: it is too large for a tool that reads JSON numbers as doubles; pass messages on unchanged", value.Quote(find(d.inner, "commitTs").text))
	case truncates:
		return d.emit(Truncate, at)
	case !known:
		return d.badf("unknown type %s\nhint: a row's type is INSERT, UPDATE or DELETE", value.Quote(kind))
	case action == Upsert && (find(d.inner, "onlyHandleKey").text == "true" || find(d.inner, "claimCheckLocation").text != ""):
		return d.badf("the row was too large for TiCDC, which sent only its key (onlyHandleKey)\nhint: raise max-message-bytes, and set large-message-handle-option to none")
	case action == Upsert:
		at.position[1] = 1 // an insert outranks the delete of its key in the same commit
	}
	return d.canalRows(action, at)
}

func canalStamp(message, tidb []cell) (at stamp, ok bool) {
	at.setting = "with TiCDC, add enable-tidb-extension=true to the sink's URI; Canal itself writes none"
	at.time = timeIn(message, "es", time.Millisecond)
	commit := find(tidb, "commitTs")
	if at.position[0], at.positioned = integer(commit); at.positioned && at.time.IsZero() {
		const counterBits = 18
		at.time = time.UnixMilli(at.position[0] >> counterBits)
	}
	return at, at.positioned || commit.form == formNull
}

func (d *envelopeDecoder) canalRows(action Action, at stamp) error {
	rows, err := d.parser.elements(find(d.message, "data").text, nil)
	if err != nil {
		return d.badf("the message has no rows in \"data\"\nhint: have the producer write flat messages with whole rows")
	}
	olds, _ := d.parser.elements(find(d.message, "old").text, nil)
	if len(olds) > 0 && len(olds) != len(rows) {
		return d.badf("the message has %d rows in \"data\" but %d in \"old\"\nhint: pass messages on as the producer wrote them", len(rows), len(olds))
	}
	if types := find(d.message, "mysqlType").text; types != d.mysqlTypesText {
		d.inner, _ = d.parser.members(types, d.inner)
		d.mysqlTypesText, d.mysqlTypes = types, map[string]value.Type{}
		for _, c := range d.inner {
			d.mysqlTypes[c.name] = mysqlType(c.text)
		}
	}
	for i, row := range rows {
		var old cell
		if len(olds) > 0 {
			old = olds[i]
		}
		row.name, old.name = "data", "old"
		if err := d.emitRow(action, at, row, old, d.typeCanalCells); err != nil {
			return err
		}
	}
	return nil
}

// typeCanalCells tells apart the values, all of which Canal writes as strings.
func (d *envelopeDecoder) typeCanalCells(_ string, cells []cell) {
	for i := range cells {
		c := &cells[i]
		if c.native = d.mysqlTypes[c.name]; c.form != formString {
			continue
		}
		switch c.form = formPrinted; {
		case c.native.Kind == value.Blob:
			c.form, c.text = latin1Bytes(c.text)
		case c.native.IsNumber():
			c.form = formNumber
			if c.native == value.Decimal.Type() { // no scale is given, so the values must show it
				c.native = value.Type{}
			}
		}
	}
}

// mysqlType returns the type that holds a MySQL column: a decimal without digits if those are left out.
func mysqlType(name string) value.Type {
	name = strings.TrimSuffix(strings.ToLower(name), " zerofill")
	if !strings.Contains(name, "int") {
		name = strings.TrimSuffix(name, " unsigned")
	}
	t, err := value.ParseType(name)
	switch {
	case name == "decimal":
		return value.Decimal.Type()
	case err != nil || t.Kind == value.Text:
		return value.Text.Type()
	}
	return t
}

// latin1Bytes reads binary data that was written as a character for each byte.
func latin1Bytes(text string) (form, string) {
	bytes := make([]byte, 0, len(text))
	for _, char := range text {
		if char > 0xff {
			return formBroken, value.Quote(text) + " is not binary data with one Latin-1 character for each byte"
		}
		bytes = append(bytes, byte(char))
	}
	return formBytes, string(bytes)
}
