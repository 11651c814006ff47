package record

import (
	"strings"

	"github.com/scd2c/scd2c/internal/value"
)

// Form is how a cell was spelled, which decides how freely it may be read.
type Form uint8

const (
	Null         Form = iota
	Untyped           // text that may stand for any type, as people spell it
	String            // text in a format that has other types too
	DatabaseText      // text that a database printed: a json column's is JSON, a blob's base64
	Number
	Boolean
	Nested // a JSON object or array
	ISO    // a date, time or uuid from a typed format, in ISO spelling
	Bytes
	Undecodable // could not be decoded; the text says why
)

// Cell is a field of a record.
type Cell struct {
	Name       string
	Text       string
	Form       Form
	SchemaType value.Type // from the input's own schema, if it has one
}

// Record is what a decoder yields. It is valid until the next.
type Record struct {
	Line  int64
	Raw   string // as it came; empty if the format is not text
	Cells []Cell

	Event Event
	Old   []Cell // of an update: the cells as they were, or those that changed

	// Problem is set when the record as a whole is bad. Its cells, if it has
	// any, may have slipped into the wrong columns.
	Problem string
}

// Consumer is what a decoder feeds.
type Consumer interface {
	// Header is called first by the formats in which every record has the same names.
	Header(place string, names []Cell, delimiter string) error
	Record(*Record) error
}

// NormalizeName gives the spelling by which names are matched.
func NormalizeName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Find returns the cell with exactly this name, or a NULL one without a name.
func Find(cells []Cell, name string) Cell {
	for i := range cells {
		if cells[i].Name == name {
			return cells[i]
		}
	}
	return Cell{}
}

func Has(cells []Cell, name string) bool { return Find(cells, name).Name != "" }

func (c Cell) IsObject() bool { return c.Form == Nested && c.Text[0] == '{' }

// AppendJSON appends the cell as a JSON value.
func (c Cell) AppendJSON(dst []byte) []byte {
	kind := value.Text
	switch {
	case c.Form == Bytes:
		kind = value.Blob
	case c.Form == Nested, c.Form == Boolean, c.Form == Number && !strings.ContainsAny(c.Text, "NI"): // NaN and Inf are no JSON numbers
		kind = value.JSON
	}
	return value.AppendJSON(dst, value.Value{Text: c.Text, Valid: c.Form != Null}, kind.Type())
}

// text returns the record as it came, or as a JSON object if it came as no text.
func (r *Record) Original() string {
	if r.Raw != "" {
		return strings.ReplaceAll(r.Raw, "\x00", "\uFFFD")
	}
	object := []byte{'{'}
	for i, c := range r.Cells {
		if i > 0 {
			object = append(object, ',')
		}
		object = c.AppendJSON(append(Cell{Form: String, Text: c.Name}.AppendJSON(object), ':'))
	}
	return strings.ToValidUTF8(string(append(object, '}')), "\uFFFD")
}
