package spec

import (
	"cmp"
	"encoding/base64"
	"errors"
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
		put(&c.flow.Source.Mappings, strings.ToLower(name), mapping)
	}
	return t
}

func (c *checker) columnType(name string, n *node) value.Type {
	const typesHint = "the types are " + value.TypeNames
	if n.kind == blankKind {
		c.fail(n, codeBadType, "write name: type, with a space after the colon; "+typesHint, "%s has no type", n.label)
		return value.Type{}
	}
	if c.text(n) == "" {
		return value.Type{}
	}
	text, guessed := strings.CutSuffix(n.text, flow.GuessMark)
	if guessed {
		c.flow.Source.Guessed = append(c.flow.Source.Guessed, strings.ToLower(name))
	}
	t, err := value.ParseType(strings.TrimSpace(text))
	switch {
	case errors.Is(err, value.ErrUnknownType):
		c.fail(n, codeBadType, cmp.Or(suggestType(text), typesHint), "unknown type %s", quote(n.text))
	case err != nil:
		c.fail(n, codeBadType, typesHint, "%v", err)
	}
	return t
}

func suggestType(text string) string {
	names := strings.Split(value.TypeNames, ", ")
	var bare []string
	for _, name := range names {
		bare = append(bare, strings.Split(name, "(")[0])
	}
	if i := slices.Index(bare, diag.Suggest(strings.Split(text, "(")[0], bare)); i >= 0 {
		return "did you mean " + quote(names[i]) + "?"
	}
	return ""
}

func (c *checker) listValues(name string, t value.Type, n *node) {
	if n != nil && t.Kind != 0 && t.Kind != value.Text && !t.IsInteger() {
		c.fail(n, codeBadType, "take it out", "%s applies only to text and integers", n.label)
		return
	}
	source := &c.flow.Source
	for _, item := range c.withinLimit(c.nonEmptyList(n)) {
		put(&source.Values, name, append(source.Values[name], c.columnValue(item, t)))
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
		_, replaced := c.flow.Derivation(e.key.text)
		c.forbid(replaced, e.value, "does not apply to a column that derive replaces",
			"give the derived column a name of its own", "values")
		for _, item := range e.value.get("from").elements() {
			c.checkFrom(e.value, item)
		}
	}
}

func (c *checker) checkFrom(column, item *node) {
	isOfFile, isOfTopic := strings.HasPrefix(item.text, "$file."), strings.HasPrefix(item.text, "$kafka.")
	switch {
	case (isOfFile || isOfTopic) && !slices.Contains(flow.PlaceNames, item.text):
		c.badValue(item, "the choices are "+strings.Join(flow.PlaceNames, ", "))
	case isOfFile && (c.readsTable() || c.source.has("kafka")):
		c.fail(item, codeConflict, "take it out, or read files", "%s applies only to files", item.text)
	case isOfTopic && !c.source.has("kafka"):
		c.fail(item, codeConflict, "take it out, or set source.kafka", "%s applies only to a topic", item.text)
	case c.flow.Source.Headerless && !isOfFile:
		c.forbid(true, column, "does not apply to a file without a header",
			"its fields are the columns, in order; take this out", "from")
	case strings.HasPrefix(item.text, flow.MessagePrefix) && !c.flow.Envelope:
		c.fail(item, codeConflict,
			"set source.format to debezium, canal-json or maxwell; in a plain row, write the path alone",
			"%s applies only to change-capture formats", flow.MessagePrefix+"…")
	}
}
