package model

import (
	"fmt"
	"maps"
	"slices"
)

// Snapshot is a whole table, or one scope of it, at one version.
type Snapshot struct {
	Version int64
	Scope   string
	Rows    map[string]Row   // by key; nil for a quarantined row, which says nothing of its key
	Times   map[string]int64 // by key, if the flow is Timed
	// Adopted is set for a time in an old history, which speaks only of its Rows. There a nil row is a delete.
	Adopted bool
}

// Events spells snapshots out as an upsert for each row that is not as in the one before, and a delete for each other
// key of the scope that still had one.
// A snapshot replaces an earlier arrival of the same version and scope.
func (f Flow) Events(snapshots []Snapshot) (events []Event) {
	keys := map[string]string{}
	for _, snapshot := range snapshots {
		for key := range snapshot.Rows {
			keys[key] = snapshot.Scope
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		versions := map[int64]Snapshot{}
		for _, snapshot := range snapshots {
			if snapshot.Scope == keys[key] {
				versions[snapshot.Version] = snapshot
			}
		}
		deleted := !f.KeepsAbsent
		var said *Event // the upsert that stands
		for _, version := range slices.Sorted(maps.Keys(versions)) {
			row, listed := versions[version].Rows[key]
			event := f.Filter(Event{
				Key: key, Sequence: []int64{version}, Time: versions[version].Times[key], Values: row,
			})
			switch adopted := versions[version].Adopted; {
			case adopted && !listed, !adopted && listed && row == nil:
			case !listed && f.KeepsAbsent:
				deleted, said = false, nil
			case row != nil && event.Action == Upsert:
				if adopted || said == nil || !f.same(*said, event) {
					events, deleted, said = append(events, event), false, &event
				}
			case adopted || !deleted:
				events = append(events, Event{Action: Delete, Key: key, Sequence: event.Sequence, Time: version})
				deleted, said = true, nil
			}
		}
	}
	return events
}

// Says spells what a snapshot's row says of its key. It is empty if leaving the row out would say the same.
func (f Flow) Says(row Event) string {
	switch {
	case row.Values == nil:
		return "nothing"
	case f.Filter(row).Action == Delete && f.KeepsAbsent:
		return "deleted"
	case f.Filter(row).Action == Delete:
		return ""
	}
	inherited := slices.DeleteFunc(slices.Clone(f.Stored), func(column string) bool { return !f.inherits(row, column) })
	return fmt.Sprint(f.fill(row, nil), inherited, row.Time*int64(oneIf(f.Timed)))
}
