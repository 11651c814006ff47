package record

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/value"
)

// The limits of an input. Nesting is limited by value.MaxDepth.
const (
	MaxRecordBytes = 32 << 20
	MaxColumns     = 4096
)

// Faults that a caller may get round by reading again with another flow.Reading.
var (
	ErrEncoding    = errors.New("the text is not valid")
	ErrDecimalMark = errors.New("may have a thousands mark")
	ErrNoHeader    = errors.New("this line looks like data, not like a header")
)

// ErrTooWide refuses a record with more than MaxColumns fields.
var ErrTooWide = fmt.Errorf("the record has more than the limit of %d columns\nhint: export fewer columns, or check source.format", MaxColumns)

// Source is the bytes of one file or micro-batch. It can be read more than once.
type Source struct {
	Name string // shown in messages; its ending hints at the format
	Data io.ReaderAt
	Size int64
	// Location names a line where "name:line" would mislead, as for Kafka messages. It may be nil.
	Location func(line int64) string
}

func (s Source) At(line int64) string {
	if s.Location != nil {
		return s.Location(line)
	}
	return fmt.Sprintf("%s:%d", s.Name, line)
}

func (s Source) Errorf(line int64, format string, args ...any) error {
	return fmt.Errorf("%s: %w", s.At(line), fmt.Errorf(format, args...))
}

// Config says what to read from a Source.
type Config struct {
	flow.Reading
	Columns         []Column
	Retired         []string // columns to pass over in silence
	IgnoreUnknown   bool     // pass over every unknown column
	Unavailable     string   // the "as before" placeholder, if the flow has one
	OwnOrder        bool     // the flow has sequence_by, so envelopes need no log position
	AmbiguousAsText bool     // Infer warns of an ambiguous column and makes it text, instead of refusing
	Warn            func(message string)
}

func (c *Config) Warnf(format string, args ...any) {
	if c.Warn != nil {
		c.Warn(fmt.Sprintf(format, args...))
	}
}

// Column is a column to read.
type Column struct {
	value.Column
	Key      bool
	Optional bool // reads as NULL where a header lacks it
	// Placeholder lets Config.Unavailable through whatever the column's length:
	// as that text, as a JSON string of it, or as its bytes.
	Placeholder bool
	// OnDelete has the column read from an envelope's delete too, which otherwise gives only its keys.
	OnDelete bool
}

// Action is what an envelope says happened.
type Action string

// The actions.
const (
	Upsert   Action = "upsert"
	Delete   Action = "delete"
	Truncate Action = "truncate"
)

// Event is what an envelope adds to a row.
type Event struct {
	Action Action
	Table  string      // database.table, or database.schema.table; empty if the message names none
	Time   value.Value // the commit time, a timestamptz
	// Position is the place in the log, as three bigints compared left to right.
	// Without one, the first is Time in microseconds and the others are NULL: arrival decides.
	Position [3]value.Value
}

// UnknownColumnsError reports input columns that are not in Config.Columns.
type UnknownColumnsError struct {
	Location string
	Names    []string
	Hint     string
}

func (e *UnknownColumnsError) Error() string {
	return e.Location + ": unknown column " + QuoteAll(e.Names) + "\nhint: " + e.Hint
}

// SeveralTablesError reports a feed with rows of more than one table.
type SeveralTablesError struct {
	Location      string
	First, Second string // as Event.Table spells them
}

func (e *SeveralTablesError) Error() string {
	return fmt.Sprintf("%s: the feed holds rows of both %s and %s\nhint: set source.only_table to the one that this flow reads", e.Location, value.Quote(e.First), value.Quote(e.Second))
}

// QuoteAll lists names for a message, and only counts those past the first few.
func QuoteAll(names []string) string {
	const most = 8
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, value.Quote(name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-most)
	}
	return strings.Join(quoted, ", ")
}

func RepeatedColumn(place, name string) error {
	return fmt.Errorf("%s: column %s appears twice\nhint: names are matched without regard to case or surrounding spaces; rename one", place, value.Quote(name))
}

func (s Source) TooLong(line int64) error {
	return s.Errorf(line, "the record is longer than the limit of %d MiB\nhint: look for a quote or a bracket that is never closed, or check source.format", MaxRecordBytes>>20)
}

// Damaged does not wrap err, so that no caller can take it for the end of the input.
func Damaged(err error) error {
	return fmt.Errorf("the input is cut short or damaged: %s\nhint: copy or export it again", err.Error())
}
