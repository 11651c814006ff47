package record

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// The limits of an input. Nesting is limited by value.MaxDepth.
const (
	MaxRecordBytes = 32 << 20
	MaxColumns     = 4096
)

// Source is the bytes of one file or micro-batch. It can be read more than once.
type Source struct {
	Name string // shown in messages; its ending hints at the format
	Data io.ReaderAt
	Size int64
	// Location, if set, describes a line where "name:line" would mislead, as for the messages of a stream.
	Location func(line int64) string
	// Message is set if each line is a message, with a partition and an offset.
	Message func(line int64) Message
	// Place, if set, is the Record.Place of a record that is read again away from its file.
	Place []Cell
	// Changes is set if Data is in a form of package capture's own, and reads it.
	Changes func(src Source, each func(*Change) error) error
}

// Change is one that package capture has read from a log. It is valid only during the call.
type Change struct {
	Line                 int64
	Copy, Commit, Micros int64 // its place in the log, and its time
	Action               Action
	Row, Old             []Cell // as JSON would give them
}

// Message is the message of a stream that a line came from.
type Message struct {
	Topic     string // differs for a topic that was made again
	Partition int32
	Offset    int64
	Key       []byte
	Time      time.Time
	Follows   bool // of a tombstone, whose line is "null": the message before it in its partition has the same key
	Repeat    bool // the flow has read it before
	Behind    bool // some partition has more than the batch holds; line 0 says this too
	Spread    bool // the topic has several partitions

	Types   Types       // of a message that was decoded from Avro; for a tombstone, of its key
	Problem *diag.Error // why it could not be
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

// Wrap is Errorf with no words of its own. Nil stays nil.
func (s Source) Wrap(line int64, err error) error {
	if err == nil {
		return nil
	}
	return s.Errorf(line, "%w", err)
}

// TooLong is the error for a record of more than MaxRecordBytes.
func (s Source) TooLong(line int64) error {
	return s.Errorf(line, "the record is longer than the limit of %d MiB", MaxRecordBytes>>20).
		WithHint("look for a quote or a bracket that is never closed, or check source.format; " +
			"if a JSON document holds the rows, set source.rows")
}

// Damaged is the error for an input that cannot be read to its end, unless err has a better hint. Nil stays nil.
func Damaged(err error) error {
	if err == nil {
		return nil
	}
	cause := Cause(err)
	if cause.Hint != "" {
		return cause
	}
	return diag.Data.Errorf("the input is cut short or damaged: %w", cause).WithHint("copy or export it again")
}

// Cause makes one value of all that a library says, since it may quote any of the input's bytes.
// It does not wrap such an error, so that no caller mistakes it for io.EOF.
func Cause(err error) *diag.Error {
	if own, is := err.(*diag.Error); is { //nolint:errorlint // what a library wraps it in is the library's text
		return own
	}
	return diag.Data.Errorf("%s", diag.Value(err.Error()))
}

// Errors that another flow.Reading may cure. `scd2c init` tries one when it meets them. ErrEscape is only a hint.
var (
	ErrEncoding    = errors.New("the text is not valid")
	ErrDecimalMark = errors.New("may have a thousands mark")
	ErrNoHeader    = errors.New("this line looks like data, not like a header")
	ErrEscape      = diag.Data.Errorf("").
			WithHint(`if \" stands for a quote, as Spark writes it, set source.escape: '\'`)
)

// ErrUnknownColumn refuses an input with a column that is not in Config.Columns.
var ErrUnknownColumn = errors.New("unknown column")

// ErrTooWide refuses a record with more than MaxColumns fields.
var ErrTooWide = diag.Data.Errorf("the record has more than the limit of %d columns", MaxColumns).
	WithHint("export fewer columns, or check source.format")

// PartitionsHint ends a hint about a feed of several tables.
const PartitionsHint = "; if they are partitions of one, to a pattern such as orders_*, " +
	"or set Debezium's publish.via.partition.root=true"

// SeveralTablesError refuses a feed with rows of more than one table. The names are as Event.Table spells them.
type SeveralTablesError struct{ First, Second string }

func (e *SeveralTablesError) Error() string {
	return fmt.Sprintf("the feed holds rows of both %.60q and %.60q", e.First, e.Second)
}

// QuoteAll lists names for a message: the first eight, and then how many more there are.
// Names that only the input has may be secrets, so make a diag.Value of their list.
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
