package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/value"
)

// decodeJSON reads objects whose members are the row's cells.
func decodeJSON(s *stream, cfg *Config, out consumer) error {
	declares := func(name string) bool {
		return slices.ContainsFunc(cfg.Columns, func(c Column) bool { return fold(c.Name) == name })
	}
	var (
		parser  jsonParser
		schemas connectSchemas
		rec     record
		// A table of audit records may well have an envelope's fields as its columns.
		envelopeIsRow = cfg.Format != "" && (declares("after") || declares("data"))
		// Flattened Debezium marks a delete in a row, and the tombstone after it adds nothing.
		marksDeletes = declares("__deleted")
	)
	return s.eachJSON(func(line int64, text string) error {
		cells, err := parser.members(text, rec.cells)
		tombstone := text == "null"
		if payload, schema, wrapped := unwrap(cells); wrapped && !declares("payload") {
			tombstone = payload.form == formNull
			cells, err = parser.members(payload.text, cells)
			schemas.apply(schema, "", cells)
		}
		rec = record{line: line, raw: text, cells: cells}
		switch envelope := envelopeOf(cells); {
		case envelope != "" && !envelopeIsRow:
			return s.errorf(line, "this is a %s message, not a plain row\nhint: set source.format: %[1]s", envelope)
		case tombstone && marksDeletes:
			return nil
		case tombstone:
			rec.problem = "the record is null: a tombstone, which has no key and no sequence\nhint: have Debezium write deletes as rows (delete.tombstone.handling.mode=rewrite), and list __deleted in columns"
		case err != nil:
			rec.problem = notAnObject(text, err)
		}
		return out.record(&rec)
	})
}

// A schema registry's serialisers start each message with a zero byte and a 32-bit id.
const (
	registryStart   = "\x00\x00"
	registryProblem = "the message seems to be in a schema registry's binary format\nhint: have the producer write plain JSON, as org.apache.kafka.connect.json.JsonConverter does"
)

func notAnObject(text string, err error) string {
	if strings.HasPrefix(text, registryStart) {
		return registryProblem
	}
	return fmt.Sprintf("%s is not a JSON object: %v\nhint: write one whole object on each line, or one array of objects", value.Quote(text), err)
}

// envelopeOf recognises a change-capture message by its members.
func envelopeOf(members []cell) flow.Format {
	switch {
	case has(members, "isDdl") && has(members, "type") && has(members, "es"):
		return flow.Canal
	case find(members, "source").isObject() && has(members, "op") && (has(members, "after") || has(members, "before") || find(members, "op").text == "t"):
		return flow.Debezium
	case find(members, "data").isObject() && has(members, "database") && has(members, "table") && has(members, "type") && has(members, "ts"):
		return flow.Maxwell
	}
	return ""
}
