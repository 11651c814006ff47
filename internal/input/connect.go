package input

import (
	"encoding/base64"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
	"time"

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

// unwrap takes the payload and its schema out of Kafka Connect's wrapper.
func unwrap(members []cell) (payload cell, schema string, wrapped bool) {
	if len(members) != 2 {
		return cell{}, "", false
	}
	payload, described := find(members, "payload"), find(members, "schema")
	fits := func(c cell) bool { return c.name != "" && (c.form == formNull || c.isObject()) }
	return payload, described.text, fits(payload) && fits(described)
}

// connectSchemas remembers the last schema, since every message repeats it.
type connectSchemas struct {
	text   string
	broken bool
	images map[string]map[string]*connectSchema // by image ("" for the payload itself), then by column
}

// apply rewrites the cells of a row image as the schema says they are meant.
func (s *connectSchemas) apply(schema, image string, cells []cell) {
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
			cells[i].form, cells[i].text = formBroken, "the message's schema cannot be read"
		} else if field := fields[cells[i].name]; field != nil {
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

// connectMeanings lists the logical types, with the unit of those that come as counts.
var connectMeanings = map[string]struct {
	kind value.Kind
	unit time.Duration
}{
	"io.debezium.time.Date":                   {value.Date, day},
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
	"org.apache.kafka.connect.data.Date":      {value.Date, day},
	"org.apache.kafka.connect.data.Time":      {value.Time, time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {value.Timestamp, time.Millisecond},
}

func (s *connectSchema) rewrite(c *cell) {
	if c.form == formString {
		c.form = formPrinted
	}
	meaning, known := connectMeanings[s.Name]
	switch {
	case s.Name == "org.apache.kafka.connect.data.Decimal":
		s.rewriteDecimal(c)
	case s.Name == "io.debezium.data.VariableScaleDecimal":
		if digits, ok := variableScaleDecimal(*c); ok {
			c.form, c.text = formNumber, digits
		}
	case s.Name == "io.debezium.time.IsoDate":
		c.native, c.text = value.Date.Type(), strings.TrimSuffix(c.text, "Z")
	case known:
		c.native = meaning.kind.Type()
		if count, err := strconv.ParseInt(c.text, 10, 64); err == nil && meaning.unit != 0 {
			c.form, c.text = formExact, spellCount(count, meaning.unit, meaning.kind)
		}
	default:
		c.native = connectKinds[s.Type].Type()
		if s.Type == "bytes" && c.form == formPrinted {
			if bytes, err := base64.StdEncoding.DecodeString(c.text); err == nil {
				c.form, c.text = formBytes, string(bytes)
			}
		}
	}
}

func (s *connectSchema) rewriteDecimal(c *cell) {
	scale, err := strconv.Atoi(s.Parameters["scale"])
	precision, _ := strconv.Atoi(s.Parameters["connect.decimal.precision"])
	if precision == 0 {
		precision = value.MaxPrecision
	}
	c.native = decimalType(precision, scale)
	if c.form != formPrinted {
		return
	}
	if digits, ok := base64Decimal(c.text, scale); ok && err == nil {
		c.form, c.text = formNumber, digits
	} else {
		c.form, c.text = formBroken, value.Quote(c.text)+" is not the base64 decimal that the schema promises"
	}
}

// decimalType returns the type that holds a source's decimal: text, if no decimal of ours does.
func decimalType(precision, scale int) value.Type {
	if precision < 1 || precision > value.MaxPrecision || scale < 0 || scale > min(precision, value.MaxScale) {
		return value.Text.Type()
	}
	return value.DecimalType(precision, scale)
}

// variableScaleDecimal reads {"scale":2,"value":"B88="}.
func variableScaleDecimal(c cell) (string, bool) {
	if !c.isObject() {
		return "", false
	}
	var parts struct {
		Scale *int
		Value string
	}
	if json.Unmarshal([]byte(c.text), &parts) != nil || parts.Scale == nil {
		return "", false
	}
	return base64Decimal(parts.Value, *parts.Scale)
}

func base64Decimal(text string, scale int) (string, bool) {
	const most = 1000 // far past any type, and short of what would be slow to print
	bytes, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil || len(bytes) == 0 || len(bytes) > most || scale > most || scale < -most {
		return "", false
	}
	return scaled(twosComplement(bytes), scale), true
}

// twosComplement spells a big-endian signed integer.
func twosComplement(bytes []byte) string {
	n := new(big.Int).SetBytes(bytes)
	if len(bytes) > 0 && bytes[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	return n.String()
}

// scaled puts a point before the last scale digits of an integer.
func scaled(integer string, scale int) string {
	if scale <= 0 {
		return integer + strings.Repeat("0", -scale)
	}
	digits := strings.TrimPrefix(integer, "-")
	sign := integer[:len(integer)-len(digits)]
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}
