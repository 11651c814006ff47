package model

import (
	"maps"
	"slices"
)

// Range is the values that a count may have. Min and Max differ where docs/how-it-works.md allows two readings.
type Range struct{ Min, Max int }

// Exactly is the range of one value.
func Exactly(n int) Range { return Range{n, n} }

// Counts holds what a batch's summary must say, by the names of run --json.
// It may also have "repeated+overruled" and "opened-closed".
type Counts map[string]Range

// Add raises a count by at least one number and at most another.
func (c Counts) Add(name string, least, most int) {
	c[name] = Range{c[name].Min + least, c[name].Max + most}
}

// CountEvents returns late, repeated and overruled for a batch of a change feed.
func (f Flow) CountEvents(earlier, batch []Event) Counts {
	counts := Counts{"late": {}, "repeated": {}, "overruled": {}, "repeated+overruled": {}}
	keys := map[string]bool{}
	for _, event := range batch {
		keys[event.Key] = true
	}
	for key := range keys {
		old, fresh := f.eventsOf(key, earlier), f.eventsOf(key, batch)
		for _, tie := range groupBySequence(slices.Clone(fresh)) {
			sequence := tie[0].Sequence
			isLater := func(e Event) bool { return slices.Compare(e.Sequence, sequence) > 0 }
			stored, late := at(sequence, old), slices.ContainsFunc(old, isLater)
			truncated := slices.ContainsFunc(earlier, func(e Event) bool { return e.Action == Truncate && isLater(e) })
			if f.SCD1 && len(stored) > 0 && (late || truncated) {
				// scd 1 need not keep a superseded event, and then cannot tell that another ties with it.
				for name := range counts {
					counts.Add(name, 0, len(tie))
				}
				continue
			}
			f.countTie(counts, stored, tie)
			if late {
				// An event that loses a tie may or may not count as late, and so may one that only such a loser
				// follows.
				wins := len(stored) == 0 || !f.sameValues(f.winner(stored), f.winner(slices.Concat(stored, tie)))
				followed := slices.ContainsFunc(old, func(e Event) bool {
					superseded := f.SCD1 && slices.ContainsFunc(old, func(next Event) bool {
						return slices.Compare(next.Sequence, e.Sequence) > 0
					})
					return isLater(e) && !superseded && len(at(e.Sequence, fresh)) == 0
				})
				most := len(tie)
				if !f.LastWins || !slices.ContainsFunc(slices.Concat(stored, tie),
					func(e Event) bool { return !f.same(e, tie[0]) }) {
					most -= repeats(stored, tie, f.same)
				}
				counts.Add("late", oneIf(wins && followed && (!f.SCD1 || !truncated)), most)
			}
		}
	}
	return counts
}

// countTie counts all but one of the events that meet at a key and a sequence: the new ones, and the winner among the
// stored.
func (f Flow) countTie(counts Counts, stored, fresh []Event) {
	rivals := fresh
	if len(stored) > 0 {
		rivals = append([]Event{f.winner(stored)}, fresh...)
	}
	winner, losers, least := f.winner(rivals), len(rivals)-1, -1
	for _, event := range rivals {
		least += oneIf(f.same(event, winner))
	}
	// The copy of a loser is both repeated and overruled, and may count as either. So may a copy with another time.
	most := repeats(stored, fresh, f.sameValues)
	counts.Add("repeated", least, most)
	counts.Add("overruled", losers-most, losers-least)
	counts.Add("repeated+overruled", losers, losers)
}

// repeats counts the fresh events that equal one that arrived before them.
func repeats(stored, fresh []Event, equal func(a, b Event) bool) (n int) {
	for i, event := range fresh {
		n += oneIf(slices.ContainsFunc(slices.Concat(stored, fresh[:i]),
			func(other Event) bool { return equal(event, other) }))
	}
	return n
}

// eventsOf returns a key's upserts and deletes, once filtered.
func (f Flow) eventsOf(key string, events []Event) (own []Event) {
	for _, event := range events {
		if event.Key == key && event.Action != Truncate {
			own = append(own, f.Filter(event))
		}
	}
	return own
}

func at(sequence []int64, events []Event) []Event {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return !slices.Equal(e.Sequence, sequence) })
}

func (f Flow) same(a, b Event) bool { return f.sameValues(a, b) && (!f.Timed || a.Time == b.Time) }

// sameValues reports whether two events are both deletes, or upserts that say the same of each stored column.
func (f Flow) sameValues(a, b Event) bool {
	if a.Action != Upsert || b.Action != Upsert {
		return a.Action == b.Action
	}
	return maps.Equal(f.fill(a, nil), f.fill(b, nil)) &&
		!slices.ContainsFunc(f.Stored, func(column string) bool {
			return f.inherits(a, column) != f.inherits(b, column)
		})
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// CountVersions returns opened and closed for a batch that turns one history into another.
func (f Flow) CountVersions(before, after []Version) Counts {
	if f.SCD1 {
		return countRows(before, after)
	}
	closed := func(history []Version) (n int) {
		for _, version := range history {
			n += oneIf(!version.Current)
		}
		return n
	}
	return Counts{
		"opened": Exactly(max(0, len(after)-len(before))), "closed": Exactly(max(0, closed(after)-closed(before))),
	}
}

// countRows is CountVersions under scd 1.
// A row whose values stay the same may or may not be written again for a new event.
func countRows(before, after []Version) Counts {
	counts := Counts{"opened": {}, "corrected": {}, "opened-closed": Exactly(len(after) - len(before))}
	for _, now := range after {
		kept := slices.ContainsFunc(before, func(old Version) bool {
			return old.Key == now.Key && maps.Equal(old.Values, now.Values)
		})
		counts.Add("opened", oneIf(!kept), 1)
	}
	return counts
}
