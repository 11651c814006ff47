package record

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Form says how a cell was written in the input. It decides which spellings conversion accepts.
type Form uint8

// The forms.
const (
	Null         Form = iota
	Untyped           // a CSV field: text that may stand for any type, such as 1.234,5 or 4 Mar 2025
	String            // a string in a format that also has numbers, such as JSON
	DatabaseText      // a string that a database wrote: JSON text for a json column, base64 for a blob
	Number
	Boolean
	Nested // a JSON object or array
	ISO    // a date, time or uuid from a typed format, in ISO spelling
	Bytes
	Undecodable // the decoder could not read the cell; Problem says why
	Canonical   // a default from the spec, already a value of its column's type
	Rounded     // a number of more digits than its spreadsheet keeps
)

// Cell is a field of a record. The JSON of those in Record.Place is stored, and so are the numbers of their forms.
type Cell struct {
	Name       string
	Text       string
	Form       Form
	SchemaType value.Type  `json:",omitzero"` // from the input's own schema, if it has one
	Problem    *diag.Error `json:"-"`
}

// Record is what a decoder yields. The decoder reuses it for the next one.
type Record struct {
	Line  int64
	Raw   string // the record's text in the input; empty for Parquet and workbooks
	Cells []Cell
	// Spell, if set, makes Raw, which few records need.
	Spell func() string
	// What Raw is read with: the header line of CSV, or the types of Avro.
	Header string
	Types  Types

	Event Event
	Old   []Cell // for an update: the cells before it, or only those that changed
	// Message holds the members of the change-capture message that the cells came in.
	Message []Cell
	// Place holds the fields that say where the record was found, as far as they are read.
	Place []Cell
	// Unshaped holds the cells as they came, if from and default have been applied to Cells.
	Unshaped []Cell

	// Problem is set when the whole record is bad. Its cells, if any, may then be under the wrong names.
	Problem *diag.Error
}

// Consumer is what a decoder feeds.
type Consumer interface {
	// Header is called once, before any record, by the formats that have one list of columns.
	// The delimiter is empty if the names come from a schema, and a tab for a sheet.
	Header(place diag.Place, names []Cell, delimiter string) error
	Record(*Record) error
}

// NormalizeName returns the form in which column names are compared: trimmed and in lower case.
func NormalizeName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Find returns the cell with exactly this name, or else the zero Cell.
func Find(cells []Cell, name string) Cell {
	for i := range cells {
		if cells[i].Name == name {
			return cells[i]
		}
	}
	return Cell{}
}

// Text returns the text of the cell with exactly this name, or else "".
func Text(cells []Cell, name string) string { return Find(cells, name).Text }

// Has reports whether there is a cell with exactly each of the names.
func Has(cells []Cell, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return Find(cells, name).Name == "" })
}

// Named gives the cells of a header. A column without a name has none.
func Named(names []string) (cells []Cell) {
	for _, name := range names {
		if name != "" {
			cells = append(cells, Cell{Name: name})
		}
	}
	return cells
}

// Failed returns c as a cell that could not be read.
func (c Cell) Failed(problem *diag.Error) Cell {
	c.Form, c.Text, c.Problem = Undecodable, problem.Message, problem
	return c
}

// TwiceHint is for a field that a record has more than once.
const TwiceHint = "names are matched without regard to case; keep one"

// Twice stands for such a field. Its name is one that the spec has.
func Twice(name string) Cell {
	return Cell{}.Failed(diag.Data.Errorf("the record has %q twice", name).WithHint(TwiceHint))
}

// IsFilled reports whether the cell holds more than spaces.
func (c Cell) IsFilled() bool { return strings.TrimSpace(c.Text) != "" }

// IsObject reports whether the cell is a JSON object.
func (c Cell) IsObject() bool { return c.Form == Nested && c.Text[0] == '{' }

// AppendJSON appends the cell as a JSON value.
func (c Cell) AppendJSON(dst []byte) []byte {
	kind := value.Text
	switch {
	case c.Form == Bytes:
		kind = value.Blob
	case c.Form == Nested, c.Form == Boolean, c.Form == Rounded,
		c.Form == Number && !strings.ContainsAny(c.Text, "NI"): // NaN and Inf are no JSON numbers
		kind = value.JSON
	}
	return value.AppendJSON(dst, value.Value{Text: c.Text, Valid: c.Form != Null}, kind.Type())
}

// Nest writes cells as the members of a JSON object, or else as the elements of an array.
func Nest(cells []Cell, asObject bool) string {
	var text []byte
	for i, c := range cells {
		if i > 0 {
			text = append(text, ',')
		}
		if asObject {
			text = append(value.AppendString(text, c.Name), ':')
		}
		text = c.AppendJSON(text)
	}
	if asObject {
		return "{" + string(text) + "}"
	}
	return "[" + string(text) + "]"
}

// Types are what a schema says of a record that has been rewritten as JSON: by image ("" for the
// record itself, or a member such as "after"), and then by field.
type Types map[string]map[string]value.Type

// Apply gives the cells of an image their types, and the forms that JSON could not show.
func (t Types) Apply(image string, cells []Cell) {
	fields := t[image]
	for i := 0; fields != nil && i < len(cells); i++ {
		c := &cells[i]
		c.SchemaType = fields[c.Name]
		if c.Form != String && c.Form != DatabaseText {
			continue
		}
		switch c.SchemaType.Kind {
		case value.Text, value.JSON:
			c.Form = DatabaseText
		case value.Date, value.Time, value.Timestamp, value.TimestampTZ, value.UUID:
			c.Form = ISO
		case value.Blob:
			if bytes, err := base64.StdEncoding.DecodeString(c.Text); err == nil {
				c.Form, c.Text = Bytes, string(bytes)
			}
		}
	}
}

// Given returns the cells as they came.
func (r *Record) Given() []Cell {
	if r.Unshaped != nil {
		return r.Unshaped
	}
	return r.Cells
}

// LosesValue reports whether a cell's text is not all of its value.
func (r *Record) LosesValue() bool {
	return slices.ContainsFunc(r.Given(), func(c Cell) bool { return c.Form == Undecodable || c.Form == Rounded })
}

// Original returns the record's text in the input, or its cells as a JSON object if the format is binary.
// If that has lost a value, a note before it keeps it from being read again as a row.
func (r *Record) Original() string {
	if r.Spell != nil {
		return r.Spell()
	}
	if r.Raw != "" {
		return strings.ReplaceAll(r.Raw, "\x00", "\uFFFD")
	}
	object := strings.ToValidUTF8(Nest(r.Given(), true), "\uFFFD")
	if r.LosesValue() {
		return "(not all values could be read) " + object
	}
	return object
}
