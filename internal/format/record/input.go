package record

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

// The limits of an input. Nesting is limited by value.MaxDepth.
const (
	MaxRecordBytes = 32 << 20
	MaxColumns     = 4096
)

// Errors that another flow.Reading may cure. `scd2c init` tries one when it meets them.
var (
	ErrEncoding    = errors.New("the text is not valid")
	ErrDecimalMark = errors.New("may have a thousands mark")
	ErrEscape      = errors.New(`if \" stands for a quote, as Spark writes it, set source.escape: '\'`)
	ErrNoHeader    = errors.New("this line looks like data, not like a header")
)

// ErrUnknownColumn refuses an input with a column that is not in Config.Columns.
var ErrUnknownColumn = errors.New("unknown column")

// ErrTooWide refuses a record with more than MaxColumns fields.
var ErrTooWide = diag.Data.Errorf("the record has more than the limit of %d columns", MaxColumns).
	WithHint("export fewer columns, or check source.format")

// Source is the bytes of one file or micro-batch. It can be read more than once.
type Source struct {
	Name string // shown in messages; its ending hints at the format
	Data io.ReaderAt
	Size int64
	// Location, if set, describes a line where "name:line" would mislead, as for Kafka messages.
	Location func(line int64) string
	// Message is set if the lines are Kafka messages.
	Message func(line int64) Message
	// Place, if set, is the Record.Place of a record that is read again away from its file.
	Place []Cell
}

// At is the place of a line, as in "feed.csv:12". Line 0 is the whole input.
func (s Source) At(line int64) diag.Place {
	if s.Location != nil && line > 0 {
		return diag.Place{File: s.Location(line)}
	}
	return diag.Place{File: s.Name, Line: int(line)}
}

// Errorf returns an error about a line, or with 0 about the whole input.
func (s Source) Errorf(line int64, format string, args ...any) *diag.Error {
	return diag.Data.Errorf(format, args...).At(s.At(line))
}

// Config says what to read from a Source.
type Config struct {
	flow.Reading
	Columns         []Column
	Retired         []string // columns that the flow no longer reads; they are skipped without a warning
	IgnoreUnknown   bool     // skip every unknown column
	Unavailable     string   // source.unavailable: the placeholder for a value that did not change
	OwnOrder        bool     // the flow has sequence_by, so messages need no log position
	OldOrder        bool     // positions follow flow.FirstRecipe
	Tombstones      bool     // yield a delete for each Kafka tombstone
	AmbiguousAsText bool     // inference warns of an ambiguous column and makes it text, instead of refusing
	// Secrets names the secret columns. With any, messages quote no value, since a malformed row can put one anywhere.
	Secrets []string
	Warn    func(*diag.Error)
	// LeftOut, if set, is told of a table whose rows OnlyTable left out of an input. Otherwise an input without any other gives a warning.
	LeftOut func(table string)
	// WarnOnce is for a warning that is given only for the first input with its topic. It may be nil.
	WarnOnce func(topic string, warning *diag.Error)
	// Spelled, if set, is told of a column's first value of each spelling in an input. Its error refuses the input.
	Spelled func(Column, Spelling) error
	// FindsFolder, if set, says which key=value folders give a field although no column reads it yet.
	FindsFolder func(flow.PathField) bool
	// Placed is set for the decoders: the fields that a record gets from where it was found.
	Placed []Cell
}

// Warnf passes a message to Warn, if that is set.
func (c *Config) Warnf(format string, args ...any) {
	if c.Warn != nil {
		c.Warn(c.Hidden(Problem(fmt.Sprintf(format, args...))))
	}
}

// Reads reports whether some column takes its value from a field of this name.
func (c *Config) Reads(field string) bool {
	return slices.ContainsFunc(c.Columns, func(column Column) bool { return c.Mappings.Of(column.Name).Reads(field) })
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

// PartitionsHint ends a hint about a feed of several tables.
const PartitionsHint = "; if they are partitions of one, to a pattern such as orders_*, " +
	"or set Debezium's publish.via.partition.root=true"

// SeveralTablesError reports a feed with rows of more than one table.
type SeveralTablesError struct {
	Location      diag.Place
	First, Second string // as Event.Table spells them
}

func (e *SeveralTablesError) Error() string {
	return fmt.Sprintf("%s: the feed holds rows of both %s and %s\n"+
		"hint: set source.only_table to the one that this flow reads"+PartitionsHint, e.Location, diag.Quote(e.First),
		diag.Quote(e.Second))
}

// QuoteAll lists names for a message: the first eight, and then how many more there are.
func QuoteAll(names []string) string {
	const most = 8
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, string(diag.Quote(name)))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-most)
	}
	return strings.Join(quoted, ", ")
}

// RepeatedColumn is the error for a header that has a name twice.
func RepeatedColumn(location diag.Place, name string) error {
	return diag.Data.Errorf("%s: column %s appears twice", location, diag.Quote(name)).
		WithHint("names are matched without regard to case or surrounding spaces; rename one")
}

// TooLong is the error for a record of more than MaxRecordBytes.
func (s Source) TooLong(line int64) error {
	return s.Errorf(line, "the record is longer than the limit of %d MiB\nhint: look for a quote or a bracket that is never closed, or check source.format; if a JSON document holds the rows, set source.rows", MaxRecordBytes>>20)
}

// Damaged is the error for an input that cannot be read to its end.
// It does not wrap err, so that no caller mistakes it for io.EOF.
func Damaged(err error) error {
	return diag.Data.Errorf("the input is cut short or damaged: %s", err.Error()).WithHint("copy or export it again")
}
