package format

import (
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// The types that callers share with the decoders. Package record defines and documents them.
type (
	Source             = record.Source
	Config             = record.Config
	Column             = record.Column
	Event              = record.Event
	Message            = record.Message
	SeveralTablesError = record.SeveralTablesError
)

// The values of Event.Action.
const (
	Upsert   = record.Upsert
	Delete   = record.Delete
	Truncate = record.Truncate
)

// Row is one decoded row. It is valid until the next is read.
type Row struct {
	Values []value.Value // one for each of Config.Columns, in canonical form
	Event  Event         // set for change-capture formats
	Line   int64         // where the record starts, from 1; the row's number in Parquet
	Index  int           // counts the rows of one line from 0; a message can hold several

	// Problem is set on a bad row: the column, the value, what is wrong and what to do.
	Problem *diag.Error
	// Malformed is set if the record as a whole is bad, so that its fields may be under the wrong names.
	Malformed bool
	// Unreadable holds the indexes of the Values that are NULL only because they
	// could not be read, or cannot be trusted, as in a row with a field too many.
	Unreadable []int
	// Absent holds the indexes of the Values that an upsert lacks, under source.absent_fields: unchanged.
	Absent []int
	// Doubts are what may be wrong with a row that has no Problem.
	Doubts []record.Doubt
	// Record returns the record as it came, as valid UTF-8.
	Record func() string
	// Context returns what Reread needs besides.
	Context func() Context
}
