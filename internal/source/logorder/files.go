package logorder

import (
	"cmp"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

// A message without a position or an offset is placed by its time and then by its rank among the changes
// of that time to its key. So the lines of one file keep their order, and two files tie where nothing orders them.

// lines is what is stored of such messages.
type lines struct {
	// Until is the latest time among the events of format 2, which are placed by time and arrival.
	// A message up to then is still placed so, or a file that came again would move its events.
	Until int64 `json:"until,omitempty"`
	Count int64 `json:"count,omitempty"` // of those whose arrival orders them
	Clock int64 `json:"clock,omitempty"` // the greatest time among those
}

// file is the part that is being read.
type file struct {
	part     int
	rows     int64
	keys     map[string]lastLine
	truncate position
}

type lastLine struct {
	at    position
	after uint32
}

// placesByLine holds for a message of a file that has no position, unless it keeps its time as one.
func (l *Log) placesByLine(s *record.Stamp) bool {
	if s.Log != "" || !l.flow.LogOrdered() || l.flow.OldOrder() {
		return false
	}
	if l.Lines == nil {
		l.Lines = &lines{}
		for _, m := range l.Marks {
			if m.Log == "" && len(l.Partitions) == 0 {
				l.Lines.Until = max(l.Lines.Until, m.Committed)
			}
		}
	}
	return s.Committed.UnixMicro() > l.Lines.Until
}

func (l *Log) placeLine(row *format.Row, epoch int64, at location) (position, error) {
	s := row.Event.Stamp
	if l.file.keys == nil || l.file.part != at.part {
		l.file = file{part: at.part, keys: map[string]lastLine{}}
	}
	l.file.rows++
	p := position{epoch, cmp.Or(s.Queued, s.Committed).UnixMicro(), flow.FileLines + max(s.Batch, 0), 0}
	mayHaveWaited := s.Began && s.Queued.IsZero()
	switch {
	case s.Starts:
		p[3] = flow.SnapshotRow
		return p, nil
	case s.Incremental:
		p[3] = flow.IncrementalRow
		return p, nil
	case l.flow.LastWins || l.InOrder:
	case mayHaveWaited && !s.Snapshot:
		l.doubtBatch(flow.Overtaken)
		fallthrough
	default:
		l.doubtBatch(flow.Unordered)
	}
	if mayHaveWaited && l.InOrder && l.Lines.Clock-p[1] <= flow.LockWait.Microseconds() {
		p[1] = max(p[1], l.Lines.Clock)
	}
	if row.Event.Action == format.Truncate {
		p[3] = l.rank(l.file.rows)
		l.file.truncate = p
		return p, nil
	}
	key := string(l.join(row, true))
	last, known := l.file.keys[key]
	if known && s.Began && slices.Compare(p[:3], last.at[:3]) < 0 {
		switch waited := last.at[1] - p[1]; {
		case !s.HasBefore && mayHaveWaited && !s.Snapshot:
			return p, diag.Data.Errorf("%s: this change has an earlier time than its key's last line, "+
				"and no old row, so their order is unknown", l.where(at, at)).
				WithHint("have the producer write log positions, or read the messages from Kafka; " +
					"if the times give the order, sort the file by them")
		case s.HasBefore && s.Before == last.after && (s.Before != 0 || waited <= flow.LockWait.Microseconds()):
			p[1], p[2] = last.at[1], last.at[2] // it changed the row that the last line left
		default:
			p[3] = l.rank(0)
			return p, nil
		}
	}
	for _, earlier := range []position{last.at, l.file.truncate} {
		if earlier.sharesStatement(p) {
			p[3] = max(p[3], earlier[3]+1)
		}
	}
	p[3] = l.rank(p[3])
	l.file.keys[key] = lastLine{p, s.After}
	if l.InOrder {
		l.Lines.Clock = max(l.Lines.Clock, p[1])
	}
	return p, nil
}

// rank is the last field of a line's position: the one that its file gives it, unless arrival decides.
func (l *Log) rank(inFile int64) int64 {
	if !l.flow.LastWins && !l.InOrder {
		return inFile
	}
	const afterAnyFile = 1 << 40
	l.Lines.Count++
	return afterAnyFile + l.Lines.Count
}
