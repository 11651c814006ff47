package json

import (
	"regexp"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// bareKey is what a string converter makes of a single value. Its Struct{id=1} is none.
var bareKey = regexp.MustCompile(`^[^\x00-\x1f{}\[\]"]+$`)

// KeyCells reads a message's key: a JSON object, with or without a schema, or the one value of a flow's one key.
func KeyCells(message record.Message, cfg *record.Config) []record.Cell {
	var parser Parser
	var schemas ConnectSchemas
	text := string(message.Key)
	cells, err := parser.Members(text, nil)
	payload, schema, wrapped := UnwrapConnect(cells)
	if wrapped {
		cells, err = parser.Members(payload.Text, nil)
	}
	if err == nil {
		schemas.Apply(schema, keyImage, cells, cfg)
		message.Types.Apply("", cells)
		return cells
	}
	keys := slices.DeleteFunc(slices.Clone(cfg.Columns), func(c record.Column) bool { return !c.Key })
	only := record.Cell{Form: record.Untyped, Text: text}
	if values, err := parser.Elements("["+text+"]", nil); err == nil && len(values) == 1 {
		only = values[0]
	} else if !bareKey.MatchString(text) {
		return nil
	}
	if len(keys) != 1 {
		return nil
	}
	only.Name = cfg.Mappings.Of(keys[0].Name).From[0]
	return []record.Cell{only}
}

// HasKeys reports whether the cells give all the flow's keys.
// A default is no stand-in, since the row may have had a value.
func HasKeys(cells []record.Cell, cfg *record.Config) bool {
	return !slices.ContainsFunc(cfg.Columns, func(column record.Column) bool {
		mapping := cfg.Mappings.Of(column.Name)
		gives := func(c record.Cell) bool { return c.Form != record.Null && mapping.Reads(c.Name) }
		return column.Key && !slices.ContainsFunc(cells, gives)
	})
}

// Tombstone is the delete that a message without a value stands for, given its key's cells.
func Tombstone(line int64, message record.Message, key []record.Cell, cfg *record.Config) *record.Record {
	rec := &record.Record{Line: line, Raw: "tombstone " + string(message.Key), Cells: key}
	rec.Event.Action, rec.Event.Stamp = record.Delete, &record.Stamp{Committed: message.Time, Tombstone: true}
	rec.Event.Time, _ = value.OfTime(message.Time, value.TimestampTZ.Type()) // without one the row is bad
	if !HasKeys(key, cfg) {
		rec.Cells, rec.Problem = nil, UnreadableTombstone(message)
	}
	return rec
}

// UnreadableTombstone is the problem of a tombstone that does not say which of the flow's rows it deletes.
func UnreadableTombstone(message record.Message) *diag.Error {
	key := diag.Quote(string(message.Key))
	return diag.Data.Errorf("the tombstone follows no delete, and its key, %s, is not the flow's", key).
		WithHint("have the producer write keys as JSON or Avro with the flow's keys, " +
			"as Debezium's message.key.columns does")
}
