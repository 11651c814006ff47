package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Config says what to read from a Source.
type Config struct {
	flow.Reading
	Columns         []Column
	Retired         []string // columns that the flow no longer reads; they are skipped without a warning
	IgnoreUnknown   bool     // skip every unknown column
	Unavailable     string   // source.unavailable: the placeholder for a value that did not change
	OwnOrder        bool     // the flow has sequence_by, so messages need no log position
	OldOrder        bool     // positions follow flow.FirstRecipe
	Tombstones      bool     // yield a delete for each tombstone
	AmbiguousAsText bool     // inference warns of an ambiguous column and makes it text, instead of refusing
	// Secrets names the secret columns. With any, messages quote no value, since a malformed row can put one anywhere.
	Secrets []string

	// Each of these may be nil.
	Warn func(*diag.Error)
	// WarnOnce is for a warning that is given only for the first input with its topic.
	WarnOnce func(topic string, warning *diag.Error)
	// LeftOut is told of a table whose rows OnlyTable left out. Without it, an input of only such rows gives a warning.
	LeftOut func(table string)
	// Spelled is told of a column's first value of each spelling in an input. Its error refuses the input.
	Spelled func(Column, Spelling) error
	// FindsFolder says which key=value folders give a field although no column reads it yet.
	FindsFolder func(flow.PathField) bool

	// Placed is set for the decoders: the fields that a record gets from where it was found.
	Placed []Cell
}

// Column is a column to read.
type Column struct {
	value.Column
	Key      bool
	Inferred bool // its type was taken from earlier input, and the user has not confirmed it
	Optional bool // reads as NULL where a header lacks it
	// Placeholder accepts Config.Unavailable in this column, even if it is longer than the type allows.
	Placeholder bool
	// MayLack lets an input lack the column without a warning, since it is then as before.
	MayLack bool
	// OnDelete reads this column from a change-capture delete too. Otherwise a delete gives only its keys.
	OnDelete bool
}

// Spelling is a way to write a value that says how others in its column would have to be read. The values are stored.
type Spelling string

// The spellings.
const (
	LocalTime    Spelling = "local"         // a time without an offset
	OffsetTime   Spelling = "offset"        // a time with one, or a count since 1970
	DecimalComma Spelling = "decimal comma" // 2,5, without source.decimal_mark
	PointOrGroup Spelling = "point"         // 1.234 read as a fraction, without source.decimal_mark
)

// Reads reports whether some column takes its value from a field of this name.
func (c *Config) Reads(field string) bool {
	return c.ReadsInto(field, func(Column) bool { return true })
}

// ReadsInto reports whether some column of the wanted kind takes its value from a field of this name.
func (c *Config) ReadsInto(field string, wanted func(Column) bool) bool {
	return slices.ContainsFunc(c.Columns, func(column Column) bool {
		return wanted(column) && c.Mappings.Of(column.Name).Reads(field)
	})
}

// IsKey reports whether a key column has this name.
func (c *Config) IsKey(name string) bool {
	for i := range c.Columns { // a closure here would be allocated for each update
		if c.Columns[i].Key && strings.EqualFold(c.Columns[i].Name, name) {
			return true
		}
	}
	return false
}

// IsPlaced reports whether the column can take its value from where a record was found.
func (c *Config) IsPlaced(column Column) bool {
	return slices.ContainsFunc(c.Placed, func(field Cell) bool { return c.Mappings.Of(column.Name).Reads(field.Name) })
}

// HeaderlessColumns gives the fields of an input without a header: the columns, or else numbered ones up to its width.
// A folder stands in for a column only if the input is too narrow to hold them all.
func (c *Config) HeaderlessColumns(width int) []Column {
	columns := slices.DeleteFunc(slices.Clone(c.Columns), func(column Column) bool {
		return slices.Contains(flow.PlaceNames, c.Mappings.Of(column.Name).From[0])
	})
	if width < len(columns) {
		columns = slices.DeleteFunc(columns, c.IsPlaced)
	}
	for i := 0; len(c.Columns) == 0 && i < width; i++ {
		columns = append(columns, Column{Column: value.Column{Name: fmt.Sprintf("column%d", i+1)}})
	}
	return columns
}

// RepeatedColumn is the error for a header that has a name twice.
func (c *Config) RepeatedColumn(place diag.Place, name string) error {
	return diag.Data.Errorf("column %s appears twice", c.QuoteName(name)).At(place).
		WithHint("names are matched without regard to case or surrounding spaces; rename one")
}

// IsSecret reports whether the named column is one of Secrets.
func (c *Config) IsSecret(name string) bool { return value.HasName(c.Secrets, name) }

// QuoteName makes an argument for a message of a field's name. A name that the flow does not know is a value,
// since an export may be keyed by the secret.
func (c *Config) QuoteName(name string) any {
	if c.IsSecret(name) || c.Reads(name) {
		return string(diag.Quote(name))
	}
	return diag.Quote(name)
}

// Hidden returns a copy of e without the values that it quotes, if the flow has secrets.
func (c *Config) Hidden(e *diag.Error) *diag.Error {
	shown := *e
	if len(c.Secrets) == 0 {
		return &shown
	}
	return shown.WithoutValues()
}

// Hide is Hidden for any error. Nil stays nil.
func (c *Config) Hide(err error) error {
	if err == nil || len(c.Secrets) == 0 {
		return err
	}
	return diag.From(err).WithoutValues()
}

// Report passes a warning to Warn.
func (c *Config) Report(warning *diag.Error) {
	if c.Warn != nil {
		c.Warn(c.Hidden(warning))
	}
}

// Reason is a bad row's problem as it is stored: on one line, and without its place.
func (c *Config) Reason(problem *diag.Error) string {
	shown := c.Hidden(problem)
	return strings.TrimSuffix(shown.Message+"; "+shown.Hint, "; ")
}
