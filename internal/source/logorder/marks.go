package logorder

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

// mark is a point of the log. Times are in microseconds.
type mark struct {
	At position `json:"at"`
	stretch
	Committed   int64  `json:"committed"`
	Sent        int64  `json:"sent"` // Committed, if the message does not say
	Transaction int64  `json:"transaction,omitempty"`
	Own         string `json:"own,omitempty"` // the row's value of the first column of sequence_by

	Load uint32 `json:"load,omitempty"` // the checksum of its batch's id

	from   location
	weight int64
}

// stretch is what neighbouring marks have in common, unless something happened between them.
type stretch struct {
	Log          record.Log    `json:"log,omitempty"`
	Server       record.Server `json:"server,omitzero"`
	Snapshot     bool          `json:"snapshot,omitempty"`
	Truncate     bool          `json:"truncate,omitempty"`
	NoLastCommit bool          `json:"no_last_commit,omitempty"`
}

// mostMarks is how many are stored.
const mostMarks = 24

func (l *Log) addMark(row *format.Row, p position, from location) {
	s := row.Event.Stamp
	if s.Server != l.server { // a copy, so that marks do not keep whole messages in memory
		l.server.Name, l.server.ID = strings.Clone(s.Server.Name), strings.Clone(s.Server.ID)
		l.server.GTID, l.server.File = strings.Clone(s.Server.GTID), strings.Clone(s.Server.File)
	}
	m := mark{
		At: p, Committed: s.Committed.UnixMicro(), Sent: cmp.Or(s.Sent, s.Committed).UnixMicro(),
		stretch:     stretch{s.Log, l.server, s.Snapshot, row.Event.Action == format.Truncate, s.NoLastCommit},
		Transaction: s.Transaction, Load: l.load, from: from,
	}
	if l.ownOrder >= 0 {
		m.Own = strings.Clone(row.Values[l.ownOrder].Text)
	}
	l.Marks = append(l.Marks, m)
}

// thinMarks sorts the marks and keeps those that say most: the two ends of each stretch of an epoch,
// then those where one stretch meets another, then those on either side of the greatest jumps in time.
func (l *Log) thinMarks() {
	marks := l.Marks
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Or(a.At.compare(b.At), cmp.Compare(a.Sent, b.Sent)) })
	if len(marks) <= mostMarks {
		return
	}
	const border, end = math.MaxInt64 - 1, math.MaxInt64
	type span struct {
		epoch int64
		stretch
	}
	ends := map[span][2]int{}
	for i := range marks {
		m := &marks[i]
		within := span{m.At[0], m.stretch}
		both, known := ends[within]
		if !known {
			both[0] = i
		}
		ends[within], m.weight = [2]int{both[0], i}, 0
		if i > 0 {
			before := &marks[i-1]
			m.weight = max(m.Committed-before.Committed, before.Committed-m.Committed)
			if m.stretch != before.stretch {
				m.weight = border
			}
			before.weight = max(before.weight, m.weight)
		}
	}
	for _, both := range ends {
		marks[both[0]].weight, marks[both[1]].weight = end, end
	}
	order := make([]int, len(marks))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(marks[b].weight, marks[a].weight), b-a) })
	for to, from := range slices.Sorted(slices.Values(order[:mostMarks])) {
		marks[to] = marks[from]
	}
	l.Marks = marks[:mostMarks]
}

// checkUnmarkedSnapshots refuses a snapshot that is not the start of the log, if nothing will show its end.
func (l *Log) checkUnmarkedSnapshots() error {
	if !l.unmarked || l.flow.Source.AbsentKeys == "keep" {
		return nil
	}
	for i, m := range l.Marks {
		isPlaced := m.Log != record.Unplaced && m.Log != ""
		follows := func(earlier mark) bool {
			return earlier.At != m.At && earlier.Sent < m.Sent && (earlier.At[0] < m.At[0] || isPlaced)
		}
		if m.Snapshot && m.from.isNew() && slices.ContainsFunc(l.Marks[:i], follows) {
			return uncomparable(m.Committed, "nothing marks its end")
		}
	}
	return nil
}

func spell(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
