package json

import (
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// Decode feeds each item of s to out, as a row.
func Decode(s *textio.Input, items Items, cfg *record.Config, out record.Consumer) error {
	var (
		parser  Parser
		schemas ConnectSchemas
		rec     record.Record
		// An audit table may really have columns such as after and op. Trust a spec that lists them and states the format.
		envelopeIsRow = cfg.Format != "" && (cfg.Reads("after") || cfg.Reads("data"))
		// Flattened Debezium sends a delete as a row with __deleted, so the tombstone after it can be skipped.
		marksDeletes   = cfg.Reads("__deleted")
		payloadIsField = cfg.Reads("payload")
	)
	return items(func(item Item) error {
		line, text := item.Line, item.Text
		if item.Problem != "" {
			return out.Record(&record.Record{Line: line, Raw: text, Problem: item.Problem})
		}
		cells, err := parser.Members(text, rec.Cells)
		item.Types.Apply("", cells)
		tombstone, event := text == "null", record.Event{}
		if payload, schema, wrapped := UnwrapConnect(cells); wrapped && !payloadIsField {
			tombstone = payload.Form == record.Null
			cells, err = parser.Members(payload.Text, cells)
			if record.Find(cells, "__op").Text == "u" {
				event.Suspects, event.HasSchema = schemas.NulledArrays(schema, "", cells), schema != ""
			}
			schemas.Apply(schema, "", cells, cfg)
		}
		rec = record.Record{Line: line, Raw: text, Cells: cells, Types: item.Types, Event: event}
		switch envelope := EnvelopeFormat(cells); {
		case envelope != "" && !envelopeIsRow:
			return s.Errorf(line, "this is a %s message, not a plain row\nhint: set source.format: %[1]s", envelope)
		case tombstone && s.Message != nil && len(s.Message(line).Key) > 0:
			if !cfg.Tombstones {
				return nil
			}
			return out.Record(Tombstone(line, s.Message(line), KeyCells(s.Message(line), cfg), cfg))
		case tombstone && marksDeletes:
			return nil
		case tombstone:
			rec.Problem = "the record is null: a tombstone, which has no key and no sequence\nhint: have Debezium write deletes as rows (delete.tombstone.handling.mode=rewrite), and list __deleted in columns"
		case err != nil:
			rec.Problem = NotAnObject(text, err)
		}
		return out.Record(&rec)
	})
}

// A schema registry's serialisers start each message with a zero byte and a 32-bit id.
const (
	registryStart   = "\x00\x00"
	registryProblem = "the message seems to be in a schema registry's binary format\nhint: set source.kafka.registry, or have the producer write plain JSON, as org.apache.kafka.connect.json.JsonConverter does"
)

// NotAnObject describes a record that Parser.Members refused.
func NotAnObject(text string, err error) string {
	if strings.HasPrefix(text, registryStart) {
		return registryProblem
	}
	return fmt.Sprintf("%s is not a JSON object: %v\nhint: write one whole object on each line, or one array of objects", diag.Quote(text), err)
}

// EnvelopeFormat returns the change-capture format of a message, judged by its members, or "" for a plain row.
func EnvelopeFormat(members []record.Cell) flow.Format {
	switch {
	case record.Has(members, "isDdl") && record.Has(members, "type") && record.Has(members, "es"):
		return flow.Canal
	case record.Find(members, "source").IsObject() && record.Has(members, "op") && (record.Has(members, "after") || record.Has(members, "before") || record.Find(members, "op").Text == "t"):
		return flow.Debezium
	case record.Find(members, "data").IsObject() && record.Has(members, "database") && record.Has(members, "table") && record.Has(members, "type") && record.Has(members, "ts"):
		return flow.Maxwell
	}
	return ""
}
