package cdc

import (
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// What package capture writes in place of a value that it does not have. All others are strings.
const (
	Unchanged = `{"unchanged":true}`
	NotText   = `{"utf8":false}`
)

var (
	errNotText = diag.Data.Errorf("the source has bytes here that are no valid text").
			WithHint("correct the value there; on_bad_row: quarantine lets the flow go on")
	errIsPlaceholder = diag.Data.Errorf("the value is the text that stands for one that did not change").
				WithHint("on_bad_row: quarantine lets the flow go on")
)

// captured reads a line of package capture. The quarantine stores such lines.
func (d *decoder) captured() error {
	number := func(name string) int64 { n, _ := integer(record.Find(d.message, name)); return n }
	at := record.Stamp{
		Log: record.Counted, Position: [3]int64{number("copy"), number("commit")},
		Committed: time.UnixMicro(number("time")).UTC(),
	}
	at.Snapshot = at.Position[1] == 0
	action := record.Action(record.Text(d.message, "op"))
	if action == record.Truncate {
		return d.emit(action, at)
	}
	return d.emitRow(action, at, d.image("row"), d.image("old"), d.prepareCaptured)
}

func (d *decoder) prepareCaptured(_ string, cells []record.Cell) {
	asDatabaseText(cells)
	d.rec.Types.Apply("", cells)
	for i := range cells {
		switch c := &cells[i]; {
		case c.Form == record.Nested && c.Text == Unchanged:
			c.Form, c.Text = record.DatabaseText, d.cfg.Unavailable
		case c.Form == record.Nested:
			*c = c.Failed(errNotText)
		case d.converter.IsPlaceholder(c):
			*c = c.Failed(errIsPlaceholder)
		}
	}
}
