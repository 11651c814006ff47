package model

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Row holds a row's values by column. A column that is absent is NULL.
type Row map[string]string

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
}

// Snapshot is a whole table at one version.
type Snapshot struct {
	Version int64
	Rows    map[string]Row // by key; nil for a quarantined row, which says nothing of its key
}

// Events spells snapshots out as an upsert for each row and a delete for every
// other key. A snapshot replaces an earlier arrival of the same version.
func Events(snapshots []Snapshot) (events []Event) {
	versions, keys := map[int64]Snapshot{}, map[string]bool{}
	for _, snapshot := range snapshots {
		versions[snapshot.Version] = snapshot
		for key := range snapshot.Rows {
			keys[key] = true
		}
	}
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			event := Event{Action: Delete, Key: key, Sequence: []int64{version}}
			if row, present := versions[version].Rows[key]; present && row == nil {
				continue
			} else if present {
				event.Action, event.Values = Upsert, row
			}
			events = append(events, event)
		}
	}
	return events
}
