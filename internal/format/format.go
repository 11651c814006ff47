package format

import (
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/value"
)

// The types that callers share with the decoders. Package record defines and documents them.
type (
	Source              = record.Source
	Config              = record.Config
	Column              = record.Column
	Event               = record.Event
	UnknownColumnsError = record.UnknownColumnsError
	SeveralTablesError  = record.SeveralTablesError
)

// The values of Event.Action.
const (
	Upsert   = record.Upsert
	Delete   = record.Delete
	Truncate = record.Truncate
)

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
