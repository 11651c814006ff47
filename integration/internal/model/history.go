package model

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// Flow is the part of a spec that decides the history.
type Flow struct {
	SCD1       bool
	Stored     []string // the columns of Event.Values that the target has
	Tracked    []string
	IgnoreNull []string
	// Unavailable, if not empty, is a value that means "as before" in every column.
	Unavailable string
	// Derive, if not nil, adds columns to a row that has inherited its values.
	Derive func(Row)
	// Where, if not nil, makes a delete of each upsert that fails it. In a flow that Inherits, an upsert
	// is judged once it is filled, and hands its values on even if it fails.
	Where    func(Row) bool
	Inherits bool
	// Snapshots is set if a sequence is a snapshot's version. With Days, both it and times count days.
	Snapshots, Days bool
	KeepsAbsent     bool   // source.absent_keys: keep
	Markers         bool   // output.deleted
	Timed           bool   // there is a valid_time
	LastWins        bool   // on_tie: last
	DeleteTie       string // on_delete_tie, if the spec gives it
}

// Version is a row of the target. Under scd 1 it has only a key and values, and is current.
type Version struct {
	Key     string
	Values  Row
	Start   int64
	End     int64 // 0 while Current
	Current bool
	Marker  bool    // it shows a gap
	First   []int64 // the full sequence of the run's first event
}

// Conflict is two upserts of one key and sequence that differ.
type Conflict struct {
	Key      string
	Sequence []int64
	Columns  []string
}

func (c *Conflict) Error() string {
	return fmt.Sprintf("key %q has upserts at %v that differ in %q", c.Key, c.Sequence, c.Columns)
}

// History returns the target's rows, ordered by key and sequence, or a *Conflict.
func (f Flow) History(received []Event) (history []Version, err error) {
	byKey := map[string][]Event{}
	var truncates []Event
	for _, event := range received {
		event = f.Filter(event)
		if event.Action == Truncate {
			truncates = append(truncates, event)
		} else {
			byKey[event.Key] = append(byKey[event.Key], event)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		ties := groupBySequence(withTruncates(byKey[key], truncates))
		events := make([]Event, len(ties))
		for i, tie := range ties {
			events[i] = f.winner(tie)
		}
		for i, tie := range ties {
			if columns := f.conflicting(tie, events[i+1:]); len(columns) > 0 {
				return nil, &Conflict{key, tie[0].Sequence, columns}
			}
		}
		history = append(history, f.versions(key, events)...)
	}
	return history, nil
}

// Filter makes a delete of an upsert that fails Where as it stands.
func (f Flow) Filter(event Event) Event {
	if event.Action == Upsert && f.Where != nil && !f.Inherits && !f.Where(event.Values) {
		event.Action = Delete
	}
	return event
}

// withTruncates adds a delete for each truncate at whose sequence the key has no event of its own.
// Of truncates that share a sequence the latest in time counts, whatever on_tie says.
func withTruncates(own, truncates []Event) []Event {
	events := slices.Clone(own)
	for _, truncate := range truncates {
		tied := func(e Event) bool { return slices.Equal(e.Sequence, truncate.Sequence) }
		later := func(e Event) bool { return tied(e) && e.Time > truncate.Time }
		if !slices.ContainsFunc(own, tied) && !slices.ContainsFunc(truncates, later) {
			truncate.Action = Delete
			events = append(events, truncate)
		}
	}
	return events
}

// groupBySequence returns the events of each sequence, each group in order of arrival.
func groupBySequence(events []Event) (ties [][]Event) {
	slices.SortStableFunc(events, func(a, b Event) int { return slices.Compare(a.Sequence, b.Sequence) })
	for i, event := range events {
		if i == 0 || !slices.Equal(event.Sequence, events[i-1].Sequence) {
			ties = append(ties, nil)
		}
		ties[len(ties)-1] = append(ties[len(ties)-1], event)
	}
	return ties
}

// winner picks the event that counts: by on_delete_tie, and then the last or the one with the greatest time.
func (f Flow) winner(tie []Event) Event {
	best := tie[0]
	for _, event := range tie[1:] {
		switch {
		case event.Action != best.Action && (f.DeleteTie != "" || !f.LastWins):
			if (event.Action == Upsert) == (f.DeleteTie == "upsert") {
				best = event
			}
		case f.LastWins || event.Time > best.Time:
			best = event
		}
	}
	return best
}

// conflicting returns the columns in which a tie's upserts differ, if that is an error.
func (f Flow) conflicting(tie, later []Event) (columns []string) {
	if f.LastWins {
		return nil
	}
	upserts := slices.DeleteFunc(slices.Clone(tie), func(e Event) bool { return e.Action != Upsert })
	for _, column := range f.Stored {
		differs := slices.ContainsFunc(upserts, func(e Event) bool {
			return len(differences(e.Values, upserts[0].Values, []string{column})) > 0
		})
		// Under scd 1 a value matters only if it reaches the present row.
		superseded := f.winner(tie).Action == Delete || slices.ContainsFunc(later, func(e Event) bool {
			return e.Action == Delete || !f.inherits(e, column)
		})
		if differs && (!f.SCD1 || !superseded) {
			columns = append(columns, column)
		}
	}
	return columns
}

// inherits reports whether an upsert says "as before" of the column.
func (f Flow) inherits(upsert Event, column string) bool {
	if text, present := upsert.Values[column]; present {
		return text == Absent || f.Unavailable != "" && text == f.Unavailable
	}
	return slices.Contains(f.IgnoreNull, column)
}

// fill returns an upsert's stored values, given the row before it, which is nil if there is none.
func (f Flow) fill(upsert Event, before Row) Row {
	row := Row{}
	for _, column := range f.Stored {
		from := upsert.Values
		if f.inherits(upsert, column) {
			from = before
		}
		if text, present := from[column]; present {
			row[column] = text
		}
	}
	return row
}

// timeOf is the time that the first of some events counts with, given the key's clock.
func (f Flow) timeOf(events []Event, changes bool, clock int64) int64 {
	event := events[0]
	if version := event.Sequence[0]; f.Snapshots &&
		(changes && event.Time <= clock || f.Days && event.Time > version+1) {
		return version
	}
	if next := slices.IndexFunc(events, func(e Event) bool { return !e.Reread }); next > 0 {
		return min(event.Time, events[next].Time)
	}
	return event.Time
}

// versions forms the runs of one key's events, which have one sequence each and are in order.
func (f Flow) versions(key string, events []Event) (versions []Version) {
	var open *Version
	var before Row
	now := int64(math.MinInt64)
	for i, event := range events {
		row := f.fill(event, before)
		if f.Derive != nil {
			f.Derive(row)
		}
		gone := event.Action == Delete || f.Where != nil && f.Inherits && !f.Where(row)
		hadRow := open != nil && !open.Marker
		changes := gone || !hadRow || len(differences(before, row, f.Tracked)) > 0
		if f.Timed {
			now = max(now, f.timeOf(events[i:], changes, now))
		} else {
			now = event.Sequence[0]
		}
		if open != nil && changes && (hadRow || !gone) {
			open.End, open.Current = now, false
			ended := *open
			versions, open = append(versions, ended), nil
			if gone && f.Markers {
				open = &Version{
					Key: key, Values: ended.Values, Start: now, Current: true, First: event.Sequence, Marker: true,
				}
			}
		}
		before = row
		if event.Action == Delete {
			before = nil
		}
		if !gone {
			if open == nil {
				open = &Version{Key: key, Start: now, Current: true, First: event.Sequence}
			}
			open.Values = row
		}
	}
	switch {
	case f.SCD1 && open == nil:
		return nil
	case f.SCD1:
		return []Version{{Key: key, Values: open.Values, Current: true}}
	case open == nil:
		return versions
	}
	return append(versions, *open)
}
