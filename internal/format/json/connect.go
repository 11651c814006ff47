package json

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/value"
)

// connectSchema is the schema that Kafka Connect's JSON converter puts beside a payload.
type connectSchema struct {
	Type       string            `json:"type"`
	Name       string            `json:"name"`
	Field      string            `json:"field"`
	Fields     []connectSchema   `json:"fields"`
	Parameters map[string]string `json:"parameters"`
}

// UnwrapConnect takes the payload and its schema out of Kafka Connect's wrapper.
func UnwrapConnect(members []record.Cell) (payload record.Cell, schema string, wrapped bool) {
	if len(members) != 2 {
		return record.Cell{}, "", false
	}
	payload, described := record.Find(members, "payload"), record.Find(members, "schema")
	fits := func(c record.Cell) bool { return c.Name != "" && (c.Form == record.Null || c.IsObject()) }
	return payload, described.Text, fits(payload) && fits(described)
}

// UnwrapMessage is UnwrapConnect for a change-capture message. TiCDC may leave the schema out of the wrapper.
func UnwrapMessage(members []record.Cell) (payload record.Cell, schema string, wrapped bool) {
	if len(members) == 1 && members[0].Name == "payload" && members[0].IsObject() {
		return members[0], "", true
	}
	return UnwrapConnect(members)
}

// ConnectSchemas remembers the last schema, since every message repeats it.
type ConnectSchemas struct {
	text   string
	broken bool
	images map[string]map[string]*connectSchema // by image ("" for the payload itself), then by column
}

// Apply gives each cell its type from the schema, and decodes base64 decimals and
// numeric dates. image is "before", "after", or "" for a flattened row.
func (s *ConnectSchemas) Apply(schema, image string, cells []record.Cell) {
	if schema == "" {
		return
	}
	if schema != s.text {
		var root connectSchema
		s.text, s.broken = schema, json.Unmarshal([]byte(schema), &root) != nil
		s.images = map[string]map[string]*connectSchema{"": root.byField()}
		for _, field := range root.Fields {
			if field.Field == "before" || field.Field == "after" {
				s.images[field.Field] = field.byField()
			}
		}
	}
	fields := s.images[image]
	for i := range cells {
		if s.broken {
			cells[i].Form, cells[i].Text = record.Undecodable, "the message's schema cannot be read"
		} else if field := fields[cells[i].Name]; field != nil {
			field.rewrite(&cells[i])
		}
	}
}

func (s *connectSchema) byField() map[string]*connectSchema {
	fields := map[string]*connectSchema{}
	for i := range s.Fields {
		fields[s.Fields[i].Field] = &s.Fields[i]
	}
	return fields
}

var connectKinds = map[string]value.Kind{
	"boolean": value.Boolean, "int8": value.Int, "int16": value.Int, "int32": value.Int, "int64": value.BigInt,
	"float": value.Double, "double": value.Double, "float32": value.Double, "float64": value.Double,
	"string": value.Text, "bytes": value.Blob, "array": value.JSON, "map": value.JSON, "struct": value.JSON,
}

// connectLogicalTypes maps Connect's and Debezium's logical types to ours, with the unit of those that arrive as numbers.
var connectLogicalTypes = map[string]struct {
	kind value.Kind
	unit time.Duration
}{
	"io.debezium.time.Date":                   {value.Date, convert.Day},
	"io.debezium.time.Time":                   {value.Time, time.Millisecond},
	"io.debezium.time.MicroTime":              {value.Time, time.Microsecond},
	"io.debezium.time.NanoTime":               {value.Time, time.Nanosecond},
	"io.debezium.time.Timestamp":              {value.Timestamp, time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {value.Timestamp, time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {value.Timestamp, time.Nanosecond},
	"io.debezium.time.ZonedTimestamp":         {value.TimestampTZ, 0},
	"io.debezium.time.IsoTimestamp":           {value.Timestamp, 0},
	"io.debezium.time.IsoTime":                {value.Time, 0},
	"io.debezium.data.Json":                   {value.JSON, 0},
	"io.debezium.data.Uuid":                   {value.UUID, 0},
	"org.apache.kafka.connect.data.Date":      {value.Date, convert.Day},
	"org.apache.kafka.connect.data.Time":      {value.Time, time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {value.Timestamp, time.Millisecond},
}

// ConnectType returns the kind of one of Connect's or Debezium's logical types, and its unit if it arrives as a number. The kind is 0 for any other name.
func ConnectType(name string) (value.Kind, time.Duration) {
	return connectLogicalTypes[name].kind, connectLogicalTypes[name].unit
}

func (s *connectSchema) rewrite(c *record.Cell) {
	if c.Form == record.String {
		c.Form = record.DatabaseText
	}
	logical, known := connectLogicalTypes[s.Name]
	switch {
	case s.Name == "org.apache.kafka.connect.data.Decimal":
		s.rewriteDecimal(c)
	case s.Name == "io.debezium.data.VariableScaleDecimal":
		if digits, ok := convert.VariableScaleDecimal(*c); ok {
			c.Form, c.Text = record.Number, digits
		}
	case s.Name == "io.debezium.time.IsoDate":
		c.SchemaType, c.Text = value.Date.Type(), strings.TrimSuffix(c.Text, "Z")
	case known:
		c.SchemaType = logical.kind.Type()
		if count, err := strconv.ParseInt(c.Text, 10, 64); err == nil && logical.unit != 0 {
			c.Form, c.Text = record.ISO, convert.FormatCount(count, logical.unit, logical.kind)
		}
	default:
		c.SchemaType = connectKinds[s.Type].Type()
		if s.Type == "bytes" && c.Form == record.DatabaseText {
			if bytes, err := base64.StdEncoding.DecodeString(c.Text); err == nil {
				c.Form, c.Text = record.Bytes, string(bytes)
			}
		}
	}
}

func (s *connectSchema) rewriteDecimal(c *record.Cell) {
	scale, err := strconv.Atoi(s.Parameters["scale"])
	precision, _ := strconv.Atoi(s.Parameters["connect.decimal.precision"])
	if precision == 0 {
		precision = value.MaxPrecision
	}
	c.SchemaType = convert.DecimalType(precision, scale)
	if c.Form != record.DatabaseText {
		return
	}
	if digits, ok := convert.Base64Decimal(c.Text, scale); ok && err == nil {
		c.Form, c.Text = record.Number, digits
	} else {
		c.Form, c.Text = record.Undecodable, value.Quote(c.Text)+" is not the base64 decimal that the schema promises"
	}
}

// UnscaledDecimal is the type for a NUMERIC without a scale, whose first values say nothing of its later ones.
var UnscaledDecimal = value.DecimalType(value.MaxPrecision, 18)
