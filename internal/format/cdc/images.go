package cdc

import (
	"bytes"
	"hash/crc32"
	"regexp"

	"github.com/scd2c/scd2c/internal/format/record"
)

// sumImages sets the checksums of the row before and after a change. The old row may have only what changed.
func (d *decoder) sumImages(action record.Action, at *record.Stamp) {
	sum := func(c record.Cell) uint32 {
		if c.Form == record.Null {
			return 0
		}
		d.buffer = append(append(append(d.buffer[:0], c.Name...), 0), c.Text...)
		checksum := crc32.ChecksumIEEE(d.buffer)
		return checksum * (checksum>>7 | 1) // so that two columns' changes do not cancel out
	}
	var row uint32
	for _, c := range d.rec.Cells {
		row += sum(c)
	}
	at.HasBefore = action == record.Delete || at.Insert || len(d.rec.Old) > 0
	switch {
	case action == record.Delete:
		at.Before = row
	case len(d.rec.Old) == 0:
		at.After = row
	default:
		at.Before, at.After = row, row
		for i, old := range d.rec.Old {
			if i < len(d.rec.Cells) && d.rec.Cells[i].Name == old.Name {
				at.Before += sum(old) - sum(d.rec.Cells[i])
			} else {
				at.Before += sum(old) - sum(record.Find(d.rec.Cells, old.Name))
			}
		}
	}
}

// filler matches what Debezium makes up for a NOT NULL column of each type.
var filler = regexp.MustCompile(`^(|false|0(\.0*)?|AA==|\{"scale":0,"value":"AA=="\}|\[\]|\{\}|` +
	`1970-01-01(T00:00:00(\.0+)?)?Z?|00:00:00(\.0+)?Z?)$`)

// fillers names the fields of a PostgreSQL delete that may be outside the replica identity.
func (d *decoder) fillers(schema string, cells []record.Cell) (names []string) {
	var key []byte
	if d.s.Message != nil {
		key = d.s.Message(d.rec.Line).Key
	}
	for _, c := range cells {
		isEmpty := c.Form == record.Null || filler.MatchString(c.Text) || d.schemas.IsDefault(schema, "before", c)
		if isEmpty && !bytes.Contains(key, []byte(`"`+c.Name+`":`)) {
			names = append(names, c.Name)
		}
	}
	return names
}
