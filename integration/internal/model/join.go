package model

import (
	"maps"
	"math"
	"slices"
)

// Table is a target that a joined flow reads. The Values of its versions are all the columns that it shows.
type Table struct {
	SCD1     bool
	Versions []Version // each key's in order
}

// Scope holds a row for each join that has found one, and that of from under "".
type Scope map[string]Row

// Expression gives a value, or reports that it is NULL.
type Expression func(Scope) (text string, present bool)

// Join is an entry of a spec's join.
type Join struct {
	Alias   string
	Table   Table
	On      Expression                               // the key, as Version.Key spells it
	At      func(Scope) (time int64, isPresent bool) // nil without at
	Nearest bool
}

// Joined is a flow with from.
type Joined struct {
	From                  Table
	Joins                 []Join
	Where                 func(Scope) bool // may be nil
	Select, First, Latest map[string]Expression
	Previous              map[string]string // the column of Select that each names
	Markers               bool
}

// endOfTime is when just the current versions hold.
const endOfTime = math.MaxInt64

// find returns a key's row at a time, or nil.
func (t Table) find(key string, time int64, nearest bool) Row {
	var near Row
	for _, v := range t.Versions {
		switch {
		case v.Key != key, v.Marker, !v.Current && v.Start == v.End:
		case t.SCD1, v.Start <= time && (v.Current || time < v.End):
			return v.Values
		case nearest && (near == nil || v.Start <= time):
			near = v.Values
		}
	}
	return near
}

// scope joins the flows for one key at one time. It returns nil if no row exists then.
func (j Joined) scope(key string, time int64) Scope {
	s := Scope{"": j.From.find(key, time, false)}
	if s[""] == nil {
		return nil
	}
	for _, join := range j.Joins {
		other, hasKey := join.On(s)
		at, hasTime := time, true
		if join.At != nil {
			at, hasTime = join.At(s)
		}
		if hasKey && hasTime {
			s[join.Alias] = join.Table.find(other, at, join.Nearest)
		}
	}
	if j.Where != nil && !j.Where(s) {
		return nil
	}
	return s
}

func (s Scope) row(columns map[string]Expression) Row {
	row := Row{}
	for name, expression := range columns {
		if text, present := expression(s); present {
			row[name] = text
		}
	}
	return row
}

// History returns the target's rows, by joining at every time from first to last. No input may change at another.
func (j Joined) History(first, last int64) (history []Version) {
	keys := map[string]bool{}
	for _, v := range j.From.Versions {
		keys[v.Key] = true
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !j.From.SCD1 {
			history = append(history, j.versions(key, first, last)...)
		} else if s := j.scope(key, endOfTime); s != nil {
			history = append(history, Version{Key: key, Values: s.row(j.Select), Current: true})
		}
	}
	return history
}

func (j Joined) versions(key string, first, last int64) (versions []Version) {
	var firsts, latest Row
	for time := first; time <= last; time++ {
		s := j.scope(key, time)
		if n := len(versions) - 1; n >= 0 && versions[n].Current &&
			(s == nil || !maps.Equal(s.row(j.Select), versions[n].Values)) {
			versions[n].End, versions[n].Current = time, false
		}
		if s == nil {
			continue
		}
		if n := len(versions) - 1; n < 0 || !versions[n].Current {
			versions = append(versions, Version{Key: key, Values: s.row(j.Select), Start: time, Current: true})
		}
		earlier := firsts
		firsts, latest = s.row(j.First), s.row(j.Latest)
		maps.Copy(firsts, earlier)
	}
	for i, v := range versions {
		maps.Copy(v.Values, firsts)
		maps.Copy(v.Values, latest)
		for name, column := range j.Previous {
			if text, present := lastOther(versions[:i], v, column)[column]; present {
				v.Values[name] = text
			}
		}
	}
	if j.Markers {
		return withMarkers(versions)
	}
	return versions
}

// lastOther returns the last of the earlier rows that differs from a version in a column, or nil.
func lastOther(earlier []Version, v Version, column string) Row {
	for _, other := range slices.Backward(earlier) {
		if len(differences(other.Values, v.Values, []string{column})) > 0 {
			return other.Values
		}
	}
	return nil
}

// withMarkers fills each gap after one of a key's versions.
func withMarkers(versions []Version) (all []Version) {
	for i, v := range versions {
		all = append(all, v)
		gap := Version{Key: v.Key, Values: v.Values, Start: v.End, Current: true, Marker: true}
		if i+1 < len(versions) {
			gap.End, gap.Current = versions[i+1].Start, false
		}
		if !v.Current && (gap.Current || gap.Start < gap.End) {
			all = append(all, gap)
		}
	}
	return all
}
