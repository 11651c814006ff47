package input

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

// Source is the bytes of one file or micro-batch. It can be read more than once.
type Source struct {
	Name string // shown in messages; its ending hints at the format
	Data io.ReaderAt
	Size int64
	// Place names a line where "name:line" would mislead, as for Kafka messages. It may be nil.
	Place func(line int64) string
}

func (s Source) place(line int64) string {
	if s.Place != nil {
		return s.Place(line)
	}
	return fmt.Sprintf("%s:%d", s.Name, line)
}

func (s Source) errorf(line int64, format string, args ...any) error {
	return fmt.Errorf("%s: %w", s.place(line), fmt.Errorf(format, args...))
}

// Config says what to read from a Source.
type Config struct {
	flow.Reading
	Columns       []Column
	Retired       []string // columns to pass over in silence
	IgnoreUnknown bool     // pass over every unknown column
	Unavailable   string   // the "as before" placeholder, if the flow has one
	OwnOrder      bool     // the flow has sequence_by, so envelopes need no log position
	DoubtAsText   bool     // Infer warns of an ambiguous column and makes it text, instead of refusing
	Warn          func(message string)
}

func (c *Config) warnf(format string, args ...any) {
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

// Row is one decoded row. It is valid until the next is read.
type Row struct {
	Values []value.Value // one per Config.Columns, canonical; NULL where unreadable
	Event  Event         // for formats with an envelope
	Line   int64         // where the record starts, from 1; the row's number in Parquet
	Index  int           // the row's place among those of its line, from 0

	// Problem is set on a bad row: the column, the value, what is wrong and what to do. It has no place.
	Problem string
	// Unreadable lists the Values that are NULL only because they could not be
	// read or, as in a row with a field too many, cannot be trusted.
	Unreadable []int
	// Record returns the record as it came, as valid UTF-8.
	Record func() string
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
	Place string
	Names []string
	Hint  string
}

func (e *UnknownColumnsError) Error() string {
	return e.Place + ": unknown column " + quoteAll(e.Names) + "\nhint: " + e.Hint
}

// SeveralTablesError reports a feed with rows of more than one table.
type SeveralTablesError struct {
	Place         string
	First, Second string // as Event.Table spells them
}

func (e *SeveralTablesError) Error() string {
	return fmt.Sprintf("%s: the feed holds rows of both %s and %s\nhint: set source.only_table to the one that this flow reads", e.Place, value.Quote(e.First), value.Quote(e.Second))
}

// quoteAll lists names for a message, and only counts those past the first few.
func quoteAll(names []string) string {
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
