package model

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Row holds a row's values by column. A column that it does not have is NULL.
type Row map[string]string

// Absent is the value of a field that an upsert lacks, under source.absent_fields: unchanged.
const Absent = "(absent)"

// String spells the row with its columns in order, so that two rows are equal if their spellings are.
func (r Row) String() string {
	var cells []string
	for _, column := range slices.Sorted(maps.Keys(r)) {
		cells = append(cells, column+"="+strconv.Quote(r[column]))
	}
	return "{" + strings.Join(cells, " ") + "}"
}

// Lines spells each row, and sorts the result.
func Lines(rows []Row) (lines []string) {
	for _, row := range rows {
		lines = append(lines, row.String())
	}
	slices.Sort(lines)
	return lines
}

// differences returns the columns, of those listed, in which two rows differ.
func differences(a, b Row, columns []string) (differing []string) {
	for _, column := range columns {
		x, hasX := a[column]
		y, hasY := b[column]
		if x != y || hasX != hasY {
			differing = append(differing, column)
		}
	}
	return differing
}

// Action is what an event does.
type Action int

// The actions.
const (
	Upsert Action = iota
	Delete
	Truncate // has no key
)

// Event is a row of a change feed.
type Event struct {
	Action   Action
	Key      string  // all the key's columns, joined in any way that keeps keys apart
	Sequence []int64 // compared left to right
	Time     int64   // the valid_time, if the flow is Timed
	Values   Row     // of an upsert
	Reread   bool    // it is a row of an incremental snapshot, timed by the connector's clock
}
