package cdc

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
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

// DecodeChanges feeds the changes of a batch of package capture to out.
func DecodeChanges(src record.Source, cfg *record.Config, out record.Consumer) error {
	d := &decoder{s: &textio.Input{Source: src}, cfg: cfg, out: out, converter: convert.New(cfg)}
	readsMessage := slices.ContainsFunc(cfg.Columns, func(c record.Column) bool {
		isOfMessage := func(from string) bool { return strings.HasPrefix(from, flow.MessagePrefix) }
		return slices.ContainsFunc(cfg.Mappings.Of(c.Name).From, isOfMessage)
	})
	var current *record.Change
	spell := func() string { return record.Nest(asMessage(current), true) }
	return src.Changes(src, func(c *record.Change) error {
		current = c
		d.rec = record.Record{
			Line: c.Line, Spell: spell, Types: src.Message(c.Line).Types,
			Cells: append(d.rec.Cells[:0], c.Row...), Old: append(d.rec.Old[:0], c.Old...),
		}
		if readsMessage {
			d.message = asMessage(c)
		}
		d.prepareCaptured("row", d.rec.Cells)
		d.prepareCaptured("old", d.rec.Old)
		return d.emit(c.Action, capturedStamp(c.Copy, c.Commit, c.Micros))
	})
}

// asMessage gives the members of the line that the quarantine stores for a change.
func asMessage(c *record.Change) []record.Cell {
	number := func(name string, n int64) record.Cell {
		return record.Cell{Name: name, Form: record.Number, Text: strconv.FormatInt(n, 10)}
	}
	members := []record.Cell{
		number("copy", c.Copy), number("commit", c.Commit), number("time", c.Micros),
		{Name: "op", Form: record.String, Text: string(c.Action)},
	}
	if c.Action != record.Truncate {
		members = append(members, record.Cell{Name: "row", Form: record.Nested, Text: record.Nest(c.Row, true)})
	}
	if len(c.Old) > 0 {
		members = append(members, record.Cell{Name: "old", Form: record.Nested, Text: record.Nest(c.Old, true)})
	}
	return members
}

func capturedStamp(ofCopy, commit, micros int64) record.Stamp {
	return record.Stamp{
		Log: record.Counted, Position: [3]int64{ofCopy, commit}, Snapshot: commit == 0,
		Committed: time.UnixMicro(micros).UTC(),
	}
}

// captured reads such a line.
func (d *decoder) captured() error {
	number := func(name string) int64 { n, _ := integer(record.Find(d.message, name)); return n }
	at := capturedStamp(number("copy"), number("commit"), number("time"))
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
