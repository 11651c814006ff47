package logorder

import (
	"cmp"
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

// partition is how far one has come.
type partition struct {
	Offset int64 `json:"offset"` // the highest
	// Clock is the greatest time of its messages. Ordered by this and then by offset, a partition's
	// messages keep their order, and those of different partitions and of files still fall in by time.
	Clock   int64     `json:"clock"`
	Reached *position `json:"reached,omitempty"` // the highest position
	Deleted *uint32   `json:"deleted,omitempty"` // the checksum of the key, if the last message was a delete
	Last    statement `json:"last,omitzero"`
	// Queued is the greatest time at which Canal took a message from the log. It orders them, as it does in files.
	Queued int64 `json:"queued,omitempty"`
}

// use says what becomes of a position that a partition gave.
type use int

const (
	unused         use = iota // the message keeps its own
	leaveOut                  // the message is no event
	asChange                  // it stands for a log position
	betweenChanges            // it is between log positions, and says nothing of the log
)

// follow moves the message's partition on, and places the message there if it has no position.
func (l *Log) follow(row *format.Row, own position, message *format.Message, at location) (position, use) {
	s := row.Event.Stamp
	known := l.Partitions[message.Partition]
	followsOurs := known != nil && known.Offset == message.Offset-1
	state, isRepeat := l.moveTo(message, s.Committed.UnixMicro(), at)
	deleted := state.Deleted
	state.Deleted = nil
	if row.Event.Action == format.Delete {
		state.Deleted = new(l.checksum(row, true))
	}
	l.OtherTables = l.OtherTables || s.AmongOthers
	inEpoch := func(m mark) bool { return m.At[0] == own[0] }
	switch {
	case s.Tombstone && (isRepeat || deleted != nil && (message.Follows || *deleted == *state.Deleted)):
		return own, leaveOut
	case s.Tombstone && message.Follows && !followsOurs && l.OtherTables:
		return own, leaveOut
	case s.Tombstone:
		return l.placeTombstone(state, row, own[0]), betweenChanges
	case s.CountsRows && !s.Snapshot && l.flow.LogOrdered() && !l.flow.OldOrder():
		own = l.numberStatement(state, row, own, message.Offset)
		state.reach(own)
		return own, asChange
	case s.Log != "" || !l.flow.LogOrdered():
		state.reach(own)
		return own, unused
	case l.flow.OldOrder():
		l.Ignored = cmp.Or(l.Ignored, offsetOrder)
		return own, unused
	case isRepeat: // it has its place, which depended on the messages before it
		return own, leaveOut
	// Maxwell's bootstrap has no position, even if its changes have.
	case s.Snapshot && state.Reached != nil && state.Reached[0] == own[0]:
		return state.Reached.after(), betweenChanges
	case s.Snapshot && (!l.hadOnlyFiles || !slices.ContainsFunc(l.Marks, inEpoch)):
		return position{own[0], -1, flow.KafkaOffsets + message.Offset, flow.SnapshotRow}, betweenChanges
	}
	if !s.Queued.IsZero() {
		state.Queued = max(state.Queued, s.Queued.UnixMicro())
	}
	p := position{own[0], max(state.Clock, state.Queued), flow.KafkaOffsets + message.Offset, int64(row.Index)}
	if s.Incremental {
		p[3] = flow.IncrementalRow
	}
	state.reach(p)
	return p, asChange
}

// moveTo returns the message's partition, and reports whether an earlier reading had passed the message.
func (l *Log) moveTo(message *format.Message, micros int64, at location) (state *partition, isRepeat bool) {
	if l.Topic != message.Topic {
		for _, old := range l.Partitions { // the offsets begin again, but the source's log goes on
			old.Offset = -1
		}
		l.Topic = message.Topic
	}
	if l.Partitions == nil {
		l.Partitions = map[int32]*partition{}
	}
	state, l.partition, l.isSpread = l.Partitions[message.Partition], message.Partition, message.Spread
	if state == nil {
		state = &partition{Offset: -1}
		l.Partitions[message.Partition] = state
	}
	if at != l.last { // a message may hold several rows
		// The time tells a topic that was made again, on brokers that give it no id.
		l.last, l.isRepeat = at, message.Offset <= state.Offset && micros <= state.Clock
		if !l.isRepeat {
			state.Offset, state.Clock = message.Offset, max(state.Clock, micros)
		}
	}
	return state, l.isRepeat
}

func (state *partition) reach(p position) {
	if state.Reached == nil {
		state.Reached = new(p)
	} else if p.compare(*state.Reached) > 0 {
		*state.Reached = p
	}
}

func (p *position) after() position { return position{p[0], p[1], p[2], flow.AfterPosition} }

// placeTombstone puts a delete after all that its partition has brought. If its key's last event
// was elsewhere, the plan moves it after that.
func (l *Log) placeTombstone(state *partition, row *format.Row, epoch int64) position {
	const beforeSnapshots = -2
	first, kind := position{epoch, beforeSnapshots}, flow.PlacedTombstone
	reached := cmp.Or(state.Reached, &first)
	if !l.flow.TakesMessageTime() || l.OtherTables {
		reached, kind = &first, flow.UnplacedTombstone
	}
	row.Doubts = append(row.Doubts, record.Doubt{Kind: kind})
	return reached.after()
}
