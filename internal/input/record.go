package input

import (
	"strings"

	"github.com/scd2c/scd2c/internal/value"
)

// form is how a cell was spelled, which decides how freely it may be read.
type form uint8

const (
	formNull    form = iota
	formCSV          // text that may stand for any type, as people spell it
	formString       // text in a format that has other types too
	formPrinted      // text that a database printed: a json column's is JSON, a blob's base64
	formNumber
	formBoolean
	formNested // a JSON object or array
	formExact  // a date, time or uuid from a typed format, in ISO spelling
	formBytes
	formBroken // could not be decoded; the text says why
)

// cell is a field of a record.
type cell struct {
	name   string
	text   string
	form   form
	native value.Type // from the input's own schema, if it has one
}

// record is what a decoder yields. It is valid until the next.
type record struct {
	line  int64
	raw   string // as it came; empty if the format is not text
	cells []cell

	event Event
	old   []cell // of an update: the cells as they were, or those that changed

	// problem is set when the record as a whole is bad. Its cells, if it has
	// any, may have slipped into the wrong columns.
	problem string
}

// consumer is what a decoder feeds.
type consumer interface {
	// header is called first by the formats in which every record has the same names.
	header(place string, names []cell, delimiter string) error
	record(*record) error
}

// fold gives the spelling by which names are matched.
func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// find returns the cell with exactly this name, or a NULL one without a name.
func find(cells []cell, name string) cell {
	for i := range cells {
		if cells[i].name == name {
			return cells[i]
		}
	}
	return cell{}
}

func has(cells []cell, name string) bool { return find(cells, name).name != "" }

func (c cell) isObject() bool { return c.form == formNested && c.text[0] == '{' }

// appendJSON appends the cell as a JSON value.
func (c cell) appendJSON(dst []byte) []byte {
	kind := value.Text
	switch {
	case c.form == formBytes:
		kind = value.Blob
	case c.form == formNested, c.form == formBoolean, c.form == formNumber && !strings.ContainsAny(c.text, "NI"): // NaN and Inf are no JSON numbers
		kind = value.JSON
	}
	return value.AppendJSON(dst, value.Value{Text: c.text, Valid: c.form != formNull}, kind.Type())
}

// text returns the record as it came, or as a JSON object if it came as no text.
func (r *record) text() string {
	if r.raw != "" {
		return strings.ReplaceAll(r.raw, "\x00", "\uFFFD")
	}
	object := []byte{'{'}
	for i, c := range r.cells {
		if i > 0 {
			object = append(object, ',')
		}
		object = c.appendJSON(append(cell{form: formString, text: c.name}.appendJSON(object), ':'))
	}
	return strings.ToValidUTF8(string(append(object, '}')), "\uFFFD")
}
