package spec

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

// listedType reads an entry of columns: a type, or the long form, whose mapping it notes.
func (c *checker) listedType(name string, n *node) value.Type {
	if n.kind != mappingKind {
		return c.columnType(name, n)
	}
	section := c.section(n, columnKeys)
	var t value.Type
	if given := c.require(section, "type", "name it, as in {type: text, from: Company}"); given != nil {
		t = c.columnType(name, given)
	}
	var mapping flow.Mapping
	var seen []string
	for _, item := range c.withinLimit(c.nonEmptyList(section.get("from"))) {
		if c.distinct(&seen, item, item.text, item.label) {
			mapping.From = append(mapping.From, item.text)
		}
	}
	if e, given := section.find("default"); given && c.isScalar(e.value) {
		mapping.HasDefault, mapping.Default = true, c.columnValue(e.value, t)
	}
	c.listValues(strings.ToLower(name), t, section.get("values"))
	if len(mapping.From) > 0 || mapping.HasDefault {
		if c.mappings == nil {
			c.mappings = flow.Mappings{}
		}
		c.mappings[strings.ToLower(name)] = mapping
	}
	return t
}

func (c *checker) listValues(name string, t value.Type, n *node) {
	source := &c.flow.Source
	if n != nil && t.Kind != 0 && t.Kind != value.Text && !t.IsInteger() {
		c.fail(n, codeBadType, "take it out", "%s applies only to text and integers", n.label)
		return
	}
	for _, item := range c.withinLimit(c.nonEmptyList(n)) {
		if source.Values == nil {
			source.Values = map[string][]value.Value{}
		}
		source.Values[name] = append(source.Values[name], c.columnValue(item, t))
	}
}

func (c *checker) columnValue(n *node, t value.Type) value.Value {
	if n.null || t.Kind == 0 {
		return value.Value{}
	}
	text := n.text
	if t.Kind == value.Blob {
		bytes, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			c.fail(n, codeBadValue, "write a blob as base64", "%s is not base64", n.label)
		}
		text = string(bytes)
	}
	v, err := value.Parse(text, t)
	if err != nil {
		c.fail(n, codeBadValue, "write a value of the column's type, or null", "%s: %v", n.label, err)
	}
	return v
}

// checkMappings holds each from to what the source can give.
func (c *checker) checkMappings() {
	listed := c.top.get("columns")
	if listed == nil || c.orderUnknown {
		return
	}
	for _, e := range listed.entries {
		if _, replaced := c.flow.Derivation(e.key.text); replaced {
			c.forbid(e.value, "does not apply to a column that derive replaces",
				"give the derived column a name of its own", "values")
		}
		for _, item := range e.value.get("from").elements() {
			c.checkFrom(e.value, item)
		}
	}
}

func (c *checker) checkFrom(column, item *node) {
	isOfFile, isOfTopic := strings.HasPrefix(item.text, "$file."), strings.HasPrefix(item.text, "$kafka.")
	switch {
	case (isOfFile || isOfTopic) && !slices.Contains(flow.PlaceNames, item.text):
		c.fail(item, codeBadValue, "the choices are "+strings.Join(flow.PlaceNames, ", "),
			"%s cannot be %s", item.label, diag.Quote(item.text))
	case isOfFile && (c.source.get("table") != nil || c.source.get("kafka") != nil):
		c.fail(item, codeConflict, "take it out, or read files", "%s applies only to files", item.text)
	case isOfTopic && c.source.get("kafka") == nil:
		c.fail(item, codeConflict, "take it out, or set source.kafka", "%s applies only to a topic", item.text)
	case c.flow.Source.Headerless && !isOfFile:
		c.forbid(column, "does not apply to a file without a header",
			"its fields are the columns, in order; take this out", "from")
	case strings.HasPrefix(item.text, flow.MessagePrefix) && !c.flow.Envelope:
		c.fail(item, codeConflict,
			"set source.format to debezium, canal-json or maxwell; in a plain row, write the path alone",
			"%s applies only to change-capture formats", flow.MessagePrefix+"…")
	}
}
