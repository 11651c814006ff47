package avro

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/hamba/avro/v2"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Schema is the schema that records were written with.
type Schema struct {
	root   *node
	Types  record.Types
	reader *avro.Reader
}

// node says how to read one type of a schema.
type node struct {
	encoding avro.Type
	typ      value.Type    // zero for null, and for a union of several types
	unit     time.Duration // of a date or time that is a number
	size     int           // of a fixed

	isDecimal bool // bytes, or Debezium's record of a scale and bytes
	scale     int
	hasScale  bool // a big-decimal, whose bytes hold its digits and its scale

	names    []string // of fields or symbols
	labels   []string // the names of fields, as JSON
	children []*node  // fields, branches, or the one type of elements
}

var bounded = avro.WithReaderConfig(avro.Config{MaxByteSliceSize: record.MaxRecordBytes}.Freeze())

// Parse reads a record's schema. References are the schemas that it uses by name, each after those that it uses.
func Parse(text string, references ...string) (*Schema, error) {
	var parsed avro.Schema
	names := &avro.SchemaCache{} // its own, since another version of a record has the same name
	for _, text := range append(references, text) {
		var err error
		parsed, err = avro.ParseWithCache(withoutDefaults(text), "", names)
		if err != nil {
			return nil, err
		}
	}
	s := &Schema{root: builder{}.build(parsed), reader: avro.NewReader(nil, 0, bounded)}
	row := s.root.withoutNull()
	switch {
	case row.encoding == avro.Union: // of several kinds of event, whose types inference takes from the values
		return s, nil
	case row.encoding != avro.Record:
		return nil, diag.Data.Errorf("it describes a %s, and a row must be a record", row.encoding)
	case len(row.names) > record.MaxColumns:
		return nil, diag.Data.Errorf("it has more than the limit of %d fields", record.MaxColumns)
	}
	s.Types = record.Types{"": row.fieldTypes()}
	for i, name := range row.names {
		image := row.children[i].withoutNull()
		if image.encoding == avro.Record && (name == "before" || name == "after") {
			s.Types[name] = image.fieldTypes()
		}
	}
	return s, nil
}

// Other readers take any name, such as unit-price. The library has only this global to say so.
func init() { avro.SkipNameValidation = true }

// withoutDefaults takes them out of a schema. Reading with the writer's own schema never uses one,
// and the library refuses those that writers let pass, such as null for ["string", "null"].
func withoutDefaults(text string) string {
	var schema any
	if stdjson.Unmarshal([]byte(text), &schema) != nil {
		return text // for the library to report
	}
	deleteDefaults(schema)
	plain, _ := stdjson.Marshal(schema) // it came from JSON
	return string(plain)
}

func deleteDefaults(schema any) {
	switch s := schema.(type) {
	case []any:
		for _, element := range s {
			deleteDefaults(element)
		}
	case map[string]any:
		delete(s, "default")
		for _, key := range []string{"type", "fields", "items", "values"} {
			deleteDefaults(s[key])
		}
	}
}

// Columns lists the record's fields.
func (s *Schema) Columns() (columns []record.Cell) {
	row := s.root.withoutNull()
	for i, name := range row.names {
		columns = append(columns, record.Cell{Name: name, SchemaType: row.children[i].typ})
	}
	return columns
}

func (n *node) fieldTypes() map[string]value.Type {
	types := map[string]value.Type{}
	for i, name := range n.names {
		types[name] = n.children[i].typ
	}
	return types
}

// withoutNull returns the other branch of an optional type.
func (n *node) withoutNull() *node {
	var others []*node
	for _, branch := range n.children {
		if branch.encoding != avro.Null {
			others = append(others, branch)
		}
	}
	if n.encoding == avro.Union && len(others) == 1 {
		return others[0]
	}
	return n
}

// builder remembers the records by name, since one may hold itself.
type builder map[string]*node

var plainKinds = map[avro.Type]value.Kind{
	avro.Boolean: value.Boolean, avro.Int: value.Int, avro.Long: value.BigInt,
	avro.Float: value.Double, avro.Double: value.Double,
	avro.String: value.Text, avro.Enum: value.Text, avro.Bytes: value.Blob, avro.Fixed: value.Blob,
	avro.Record: value.JSON, avro.Array: value.JSON, avro.Map: value.JSON,
}

func (b builder) build(schema avro.Schema) *node {
	n := &node{encoding: schema.Type(), typ: plainKinds[schema.Type()].Type()}
	switch s := schema.(type) {
	case *avro.RefSchema:
		return b.build(s.Schema())
	case *avro.RecordSchema:
		if known := b[s.FullName()]; known != nil {
			return known
		}
		b[s.FullName()] = n
		for _, field := range s.Fields() {
			n.names, n.children = append(n.names, field.Name()), append(n.children, b.build(field.Type()))
			n.labels = append(n.labels, string(value.AppendString(nil, field.Name())))
		}
		if s.FullName() == "io.debezium.data.VariableScaleDecimal" && len(n.children) == 2 &&
			n.children[0].encoding == avro.Int && n.children[1].encoding == avro.Bytes {
			n.isDecimal, n.typ = true, json.UnscaledDecimal
		}
	case *avro.UnionSchema:
		for _, branch := range s.Types() {
			n.children = append(n.children, b.build(branch))
		}
		n.typ = n.withoutNull().typ
	case *avro.ArraySchema:
		n.children = []*node{b.build(s.Items())}
	case *avro.MapSchema:
		n.children = []*node{b.build(s.Values())}
	case *avro.EnumSchema:
		n.names = s.Symbols()
	case *avro.FixedSchema:
		n.size = s.Size()
		n.annotate(s.Logical(), s)
	case *avro.PrimitiveSchema:
		n.annotate(s.Logical(), s)
	}
	return n
}

var logicalTypes = map[string]json.LogicalType{
	"date":                   {Kind: value.Date, Unit: convert.Day},
	"time-millis":            {Kind: value.Time, Unit: time.Millisecond},
	"time-micros":            {Kind: value.Time, Unit: time.Microsecond},
	"timestamp-millis":       {Kind: value.TimestampTZ, Unit: time.Millisecond},
	"timestamp-micros":       {Kind: value.TimestampTZ, Unit: time.Microsecond},
	"timestamp-nanos":        {Kind: value.TimestampTZ, Unit: time.Nanosecond},
	"local-timestamp-millis": {Kind: value.Timestamp, Unit: time.Millisecond},
	"local-timestamp-micros": {Kind: value.Timestamp, Unit: time.Microsecond},
	"local-timestamp-nanos":  {Kind: value.Timestamp, Unit: time.Nanosecond},
	"uuid":                   {Kind: value.UUID},
}

// annotate applies a logical type. Kafka Connect's own comes first, so that a column has the type that it has in JSON.
func (n *node) annotate(logical avro.LogicalSchema, schema avro.PropertySchema) {
	name, _ := schema.Prop("logicalType").(string) // one that the library does not know
	if logical != nil {
		name = string(logical.Type())
	}
	connectName, _ := schema.Prop("connect.name").(string)
	if decimal, is := logical.(*avro.DecimalLogicalSchema); is {
		n.isDecimal, n.scale, n.typ = true, decimal.Scale(), convert.DecimalType(decimal.Precision(), decimal.Scale())
		if connectName != "" && decimal.Precision() == 64 { // what Connect writes if the source has none
			n.typ = convert.DecimalType(value.MaxPrecision, n.scale)
		}
		return
	}
	if name == "big-decimal" && n.encoding == avro.Bytes {
		n.hasScale, n.typ = true, json.UnscaledDecimal
		return
	}
	parameters, _ := schema.Prop("connect.parameters").(map[string]any)
	scale, err := strconv.Atoi(fmt.Sprint(parameters["scale"]))
	if err == nil && connectName == "org.apache.kafka.connect.data.Decimal" && n.encoding == avro.Bytes {
		n.isDecimal, n.scale, n.typ = true, scale, convert.DecimalType(value.MaxPrecision, scale)
		return
	}
	connect, own := json.ConnectTypes[connectName], logicalTypes[name]
	kind, unit := cmp.Or(connect.Kind, own.Kind), cmp.Or(connect.Unit, own.Unit)
	isCount := n.encoding == avro.Int || n.encoding == avro.Long
	switch {
	case connectName == "io.debezium.time.IsoDate" && n.encoding == avro.String:
		n.typ = value.Date.Type()
	case unit != 0 && isCount, kind != 0 && unit == 0 && n.encoding == avro.String, kind == value.UUID && n.size == 16:
		n.typ, n.unit = kind.Type(), unit
	}
}
