package logorder

import (
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Two kinds of truncate must wait until more is known. A connector's snapshot is one at its rows' own position,
// which spares those rows, once it has ended and is known to follow other events. And a dropped table is one
// once the flow knows which table is its own.

// cut is a truncate that may be due.
type cut struct {
	At    position `json:"at"`
	Time  int64    `json:"time"`
	Load  uint32   `json:"load,omitempty"`  // as in a mark
	Table string   `json:"table,omitempty"` // of DDL

	// Of a snapshot.
	Open      bool `json:"open,omitempty"` // Maxwell has started it, and its rows take its position
	Ended     bool `json:"ended,omitempty"`
	Scattered bool `json:"scattered,omitempty"` // its rows have no common position
	Done      bool `json:"done,omitempty"`
}

// mostCuts is how many of each kind are stored.
const mostCuts = 8

// Truncate is an event that no one message gave.
type Truncate struct {
	Position [4]value.Value
	Time     time.Time
	Doubted  bool // it must not delete anything
}

func appendCut(cuts []cut, c cut) []cut { return append(cuts[max(0, len(cuts)-mostCuts+1):], c) }

// isOwn reports whether DDL about a table, or about a database, is about the flow's.
func (l *Log) isOwn(table string) bool {
	if strings.HasSuffix(table, ".") {
		return strings.HasPrefix(strings.ToLower(l.Table), strings.ToLower(table))
	}
	return table == "" || l.flow.Source.OnlyTable != "" || strings.EqualFold(table, l.Table)
}

// noteSnapshot hears of each message of a snapshot, and returns the position of its row.
func (l *Log) noteSnapshot(s *record.Stamp, p position) position {
	i := slices.IndexFunc(l.Snapshots, func(c cut) bool { return c.At == p })
	isBootstrap := l.flow.Source.Format == flow.Maxwell
	if isBootstrap && !s.Starts {
		i = slices.IndexFunc(l.Snapshots, func(c cut) bool { return c.Open })
	} else if i < 0 && s.Marked && s.Log != record.Unplaced {
		l.Snapshots = appendCut(l.Snapshots, cut{At: p, Time: s.Committed.UnixMicro()})
		i = len(l.Snapshots) - 1
	}
	if i < 0 {
		l.unmarked = true
		return p
	}
	for other := range l.Snapshots {
		l.Snapshots[other].Open = other == i && isBootstrap && !s.Ends
	}
	c := &l.Snapshots[i]
	if !c.Done {
		c.Load, c.Time, c.Ended = l.load, min(c.Time, s.Committed.UnixMicro()), c.Ended || s.Ends
	}
	if isBootstrap && (len(l.Partitions) > 1 || l.flow.OldOrder() || s.Log != "" && p != c.At) {
		c.Scattered = true
		return p
	}
	return c.At
}

// dueTruncates lets a snapshot wait while the topic is behind, since its rows may be in any partition.
func (l *Log) dueTruncates(behind bool) (due []Truncate, err error) {
	if l.Table != "" {
		for _, c := range l.Drops {
			if l.isOwn(c.Table) {
				due = append(due, Truncate{Position: c.At.values(), Time: time.UnixMicro(c.Time)})
			}
		}
		l.Drops = nil
	}
	for i := range l.Snapshots {
		c := &l.Snapshots[i]
		canCompare := l.flow.TakesMessageTime() && !c.Scattered
		isLater := l.followsEvents(c) || l.Adopted && canCompare
		if c.Done || behind || !l.hasEnded(c) || !isLater {
			continue
		}
		c.Done, c.Load = true, l.load
		switch choice := l.flow.Source.AbsentKeys; {
		case choice == "keep":
		case canCompare:
			due = append(due, Truncate{c.At.values(), time.UnixMicro(c.Time), choice != "delete"})
		default:
			return nil, uncomparable(c.Time, "its rows have no one place in this flow's order")
		}
	}
	return due, nil
}

func uncomparable(at int64, why string) error {
	return diag.Data.Errorf("the connector took another snapshot at %s, and %s, so the keys that it lacks cannot be "+
		"found", spell(at), why).
		WithHint("set source.absent_keys: keep, and apply a delete for each row that the source no longer has")
}

// hasEnded also holds once Debezium has gone on to the log, as it does only after a whole snapshot.
func (l *Log) hasEnded(c *cut) bool {
	next := slices.IndexFunc(l.Marks, func(m mark) bool { return m.At.compare(c.At) > 0 })
	wentOn := next >= 0 && l.Marks[next].At[0] == c.At[0] && !l.Marks[next].Snapshot
	return c.Ended || wentOn && l.flow.Source.Format == flow.Debezium
}

func (l *Log) followsEvents(c *cut) bool {
	isEarlier := func(at position, time int64) bool { return at.compare(c.At) < 0 && time < c.Time }
	return slices.ContainsFunc(l.Marks, func(m mark) bool { return isEarlier(m.At, m.Committed) }) ||
		slices.ContainsFunc(l.Snapshots, func(other cut) bool { return isEarlier(other.At, other.Time) })
}

// postpone keeps DDL that may be about the flow's table, which no row has named yet.
func (l *Log) postpone(row *format.Row, p position) {
	if row.Problem == nil && l.flow.TakesMessageTime() && !l.flow.OldOrder() {
		committed, table := row.Event.Stamp.Committed.UnixMicro(), strings.Clone(row.Event.Table)
		l.Drops = appendCut(l.Drops, cut{At: p, Time: committed, Load: l.load, Table: table})
	}
}
