package json

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

// connectSchema is the schema that Kafka Connect's JSON converter puts beside a payload.
type connectSchema struct {
	Type       string            `json:"type"`
	Name       string            `json:"name"`
	Field      string            `json:"field"`
	Fields     []connectSchema   `json:"fields"`
	Items      *connectSchema    `json:"items"`
	Optional   bool              `json:"optional"`
	Default    json.RawMessage   `json:"default"`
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
	// keepsNulls is set once a field with a default has been null, which shows that the converter lets NULL through.
	keepsNulls bool
	converter  *convert.Converter // made for the first array that may be a placeholder
}

// keyImage is the payload of a message's key.
const keyImage = "key"

func (s *ConnectSchemas) fields(schema, image string) map[string]*connectSchema {
	if schema != s.text {
		var root connectSchema
		s.text, s.broken = schema, json.Unmarshal([]byte(schema), &root) != nil
		s.images = map[string]map[string]*connectSchema{"": root.byField(), keyImage: root.byField()}
		for _, field := range root.Fields {
			if field.Field == "before" || field.Field == "after" {
				s.images[field.Field] = field.byField()
			}
		}
	}
	return s.images[image]
}

// Apply gives each cell its type from the schema, and decodes base64 decimals and
// numeric dates. image is "before", "after", or "" for a flattened row.
func (s *ConnectSchemas) Apply(schema, image string, cells []record.Cell, cfg *record.Config) {
	if schema == "" {
		return
	}
	fields := s.fields(schema, image)
	isNewRow := image == "after" ||
		image == "" && record.Text(cells, "__deleted") != "true" && record.Text(cells, "__op") != "d"
	for _, c := range cells {
		s.keepsNulls = s.keepsNulls || c.Form == record.Null && fields[c.Name].hasDefault()
	}
	for i := range cells {
		c, field := &cells[i], fields[cells[i].Name]
		if s.broken {
			*c = c.Failed(diag.Data.Errorf("the message's schema cannot be read"))
		} else if field != nil {
			mayBeNull := field.Optional && field.isDefault(*c) && !strings.HasPrefix(c.Name, "__")
			field.rewrite(c, cfg, s)
			if mayBeNull && isNewRow && !s.keepsNulls && !cfg.TrustDefaults {
				problem := convert.Errorf(c.Text, "is the column's default, which Kafka Connect also writes for NULL")
				*c = c.Failed(problem.WithHint(defaultsHint))
			}
		}
	}
}

const defaultsHint = "set replace.null.with.default=false on the converter and any flattening transform, " +
	"and then source.trust_defaults: true"

func (s *ConnectSchemas) isPlaceholder(c *record.Cell, cfg *record.Config) bool {
	if s.converter == nil {
		s.converter = convert.New(cfg)
	}
	return s.converter.IsPlaceholder(c)
}

func (s *connectSchema) hasDefault() bool {
	return s != nil && s.Default != nil && string(s.Default) != "null"
}

func (s *connectSchema) isDefault(c record.Cell) bool {
	if !s.hasDefault() || c.Form == record.Null {
		return false
	}
	var text string
	if json.Unmarshal(s.Default, &text) != nil {
		text = string(s.Default)
	}
	return c.Text == text
}

// IsDefault reports whether a cell, before Apply, has its field's default.
func (s *ConnectSchemas) IsDefault(schema, image string, c record.Cell) bool {
	return schema != "" && s.fields(schema, image)[c.Name].isDefault(c)
}

// NulledArrays names the null cells that may be arrays for which Debezium has no placeholder: without a schema, all.
func (s *ConnectSchemas) NulledArrays(schema, image string, cells []record.Cell) (names []string) {
	for _, c := range cells {
		if c.Form == record.Null && (schema == "" || s.fields(schema, image)[c.Name].lacksPlaceholder()) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (s *connectSchema) lacksPlaceholder() bool {
	if s == nil || s.Items == nil {
		return false
	}
	return s.Items.Name != "" || !slices.Contains([]string{"string", "int32", "int64", "bytes"}, s.Items.Type)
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

// LogicalType is what a schema's name for a number or a string stands for.
type LogicalType struct {
	Kind value.Kind
	Unit time.Duration // if it arrives as a number
}

// ConnectTypes are the logical types of Kafka Connect and Debezium.
var ConnectTypes = map[string]LogicalType{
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

func (s *connectSchema) rewrite(c *record.Cell, cfg *record.Config, all *ConnectSchemas) {
	if c.Form == record.String {
		c.Form = record.DatabaseText
	}
	logical, known := ConnectTypes[s.Name]
	switch {
	case s.Name == "org.apache.kafka.connect.data.Decimal":
		s.rewriteDecimal(c)
	case s.Name == "io.debezium.data.VariableScaleDecimal":
		c.SchemaType = UnscaledDecimal
		if digits, ok := convert.VariableScaleDecimal(*c); ok {
			c.Form, c.Text = record.Number, digits
		}
	case s.Name == "io.debezium.time.MicroDuration" && !cfg.ReadsInto(c.Name, isNumber):
		c.SchemaType = value.Text.Type()
		if micros, err := strconv.ParseInt(c.Text, 10, 64); err == nil {
			c.Form, c.Text = record.DatabaseText, isoDuration(micros)
		}
	case s.Items != nil && s.Items.isEncoded():
		s.rewriteItems(c, cfg, all)
	case s.Name == "io.debezium.time.IsoDate":
		c.SchemaType, c.Text = value.Date.Type(), strings.TrimSuffix(c.Text, "Z")
	case known:
		c.SchemaType = logical.Kind.Type()
		if count, err := strconv.ParseInt(c.Text, 10, 64); err == nil && logical.Unit != 0 {
			c.Form, c.Text = record.ISO, convert.FormatCount(count, logical.Unit, logical.Kind)
		}
	default:
		c.SchemaType = connectKinds[s.Type].Type()
		if s.Type == "bytes" && c.Form == record.DatabaseText {
			if bytes, err := base64.StdEncoding.DecodeString(c.Text); err == nil {
				c.Form, c.Text = record.Bytes, string(s.inOrder(bytes))
			}
		}
	}
}

// inOrder turns a bit string round, which Debezium writes with its lowest byte first, and without its highest zeros.
func (s *connectSchema) inOrder(bytes []byte) []byte {
	const longestPadded = 1 << 16 // a column of varying length has the greatest int32
	if s.Name != "io.debezium.data.Bits" {
		return bytes
	}
	if bits, _ := strconv.Atoi(s.Parameters["length"]); bits <= longestPadded {
		bytes = append(bytes, make([]byte, max(0, (bits+7)/8-len(bytes)))...)
	}
	slices.Reverse(bytes)
	return bytes
}

// isNumber holds for a column that takes an interval as its count of microseconds.
func isNumber(c record.Column) bool { return c.Type.IsNumber() }

// isoDuration is as in PT93600.5S. Debezium has already turned days and months into time.
func isoDuration(micros int64) string {
	seconds := convert.WithScale(strconv.FormatInt(micros, 10), 6)
	return "PT" + strings.TrimSuffix(strings.TrimRight(seconds, "0"), ".") + "S"
}

// isEncoded holds for the items that JSON does not show as they are.
func (s *connectSchema) isEncoded() bool {
	if s.Items != nil {
		return s.Items.isEncoded()
	}
	return ConnectTypes[s.Name].Unit != 0 || strings.HasSuffix(s.Name, "Decimal")
}

func (s *connectSchema) rewriteItems(c *record.Cell, cfg *record.Config, all *ConnectSchemas) {
	var parser Parser
	c.SchemaType = value.JSON.Type()
	items, err := parser.Elements(c.Text, nil)
	if err != nil || c.Form != record.Nested || all.isPlaceholder(c, cfg) {
		return
	}
	for i := range items {
		item := &items[i]
		switch s.Items.rewrite(item, cfg, all); item.Form {
		case record.Undecodable:
			*c = c.Failed(item.Problem)
			return
		case record.ISO:
			item.Text = convert.CanonicalText(item.Text, item.SchemaType)
		}
	}
	c.Text = record.Nest(items, false)
}

func (s *connectSchema) rewriteDecimal(c *record.Cell) {
	scale, err := strconv.Atoi(s.Parameters["scale"])
	precision, _ := strconv.Atoi(s.Parameters["connect.decimal.precision"])
	c.SchemaType = convert.DecimalType(cmp.Or(precision, value.MaxPrecision), scale)
	if c.Form != record.DatabaseText {
		return
	}
	if digits, ok := convert.Base64Decimal(c.Text, scale); ok && err == nil {
		c.Form, c.Text = record.Number, digits
	} else {
		*c = c.Failed(convert.Errorf(c.Text, "is not the base64 decimal that the schema promises"))
	}
}

// UnscaledDecimal is the type for a NUMERIC without a scale, whose first values say nothing of its later ones.
var UnscaledDecimal = value.DecimalType(value.MaxPrecision, 18)
