package json

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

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
		// An audit table may have columns such as after and op. Trust a spec that lists them and states the format.
		envelopeIsRow = cfg.Format != "" && (cfg.Reads("after") || cfg.Reads("data"))
		// Flattened Debezium sends a delete as a row with __deleted, so the tombstone after it can be skipped.
		marksDeletes   = cfg.Reads("__deleted")
		payloadIsField = cfg.Reads("payload")
	)
	return items(func(item Item) error {
		line, text := item.Line, item.Text
		if item.Problem != nil {
			return out.Record(&record.Record{Line: line, Raw: text, Problem: item.Problem})
		}
		cells, err := parser.Members(text, rec.Cells)
		item.Types.Apply("", cells)
		tombstone, event := text == "null", record.Event{}
		if payload, schema, wrapped := UnwrapConnect(cells); wrapped && !payloadIsField {
			tombstone = payload.Form == record.Null
			cells, err = parser.Members(payload.Text, cells)
			if record.Text(cells, "__op") == "u" {
				event.Suspects, event.HasSchema = schemas.NulledArrays(schema, "", cells), schema != ""
			}
			schemas.Apply(schema, "", cells, cfg)
		}
		rec = record.Record{Line: line, Raw: text, Cells: cells, Types: item.Types, Event: event}
		switch envelope := EnvelopeFormat(cells); {
		case envelope != "" && !envelopeIsRow:
			return s.Errorf(line, "this is a %s message, not a plain row", envelope).
				WithHint("set source.format: %s", envelope)
		case tombstone && s.Message != nil && len(s.Message(line).Key) > 0:
			if !cfg.Tombstones {
				return nil
			}
			return out.Record(Tombstone(line, s.Message(line), KeyCells(s.Message(line), cfg), cfg))
		case tombstone && marksDeletes:
			return nil
		case tombstone:
			rec.Problem = errTombstone
		case err != nil:
			rec.Problem = NotAnObject(text, err)
		}
		return out.Record(&rec)
	})
}

// A schema registry's serialisers start each message with a zero byte and a 32-bit id.
const registryStart = "\x00\x00"

var errRegistry = diag.Data.Errorf("the message seems to be in a schema registry's binary format").
	WithHint("set source.kafka.registry, or have the producer write plain JSON, " +
		"as org.apache.kafka.connect.json.JsonConverter does")

var errTombstone = diag.Data.Errorf("the record is null: a tombstone, which has no key and no sequence").
	WithHint("have Debezium write deletes as rows (delete.tombstone.handling.mode=rewrite), " +
		"and list __deleted in columns")

// NotAnObject is the problem of a record that Parser.Members refused.
func NotAnObject(text string, err error) *diag.Error {
	if strings.HasPrefix(text, registryStart) {
		return errRegistry
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("%w, at byte %d", record.Cause(syntax.Err), syntax.ByteOffset+1)
	}
	return diag.Data.Errorf("%s is not a JSON object: %w", diag.Quote(text), err).
		WithHint("write one whole object on each line, or one array of objects")
}

// EnvelopeFormat returns the change-capture format of a message, judged by its members, or "" for a plain row.
func EnvelopeFormat(members []record.Cell) flow.Format {
	switch {
	case record.Has(members, "isDdl", "type", "es"):
		return flow.Canal
	case record.Find(members, "source").IsObject() && record.Has(members, "op") &&
		(record.Has(members, "after") || record.Has(members, "before") || record.Text(members, "op") == "t"):
		return flow.Debezium
	case record.Find(members, "data").IsObject() && record.Has(members, "database", "table", "type", "ts"):
		return flow.Maxwell
	}
	return ""
}
