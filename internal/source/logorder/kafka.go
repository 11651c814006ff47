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
	followsOurs := l.Partitions[message.Partition] != nil && l.Partitions[message.Partition].Offset == message.Offset-1
	part, isRepeat := l.moveTo(message, s.Committed.UnixMicro(), at)
	deleted := part.Deleted
	part.Deleted = nil
	if row.Event.Action == format.Delete {
		part.Deleted = new(l.checksum(row, true))
	}
	l.OtherTables = l.OtherTables || s.AmongOthers
	switch {
	case s.Tombstone && (isRepeat || deleted != nil && (message.Follows || *deleted == *part.Deleted)):
		return own, leaveOut
	case s.Tombstone && message.Follows && !followsOurs && l.OtherTables:
		return own, leaveOut
	case s.Tombstone:
		return l.placeTombstone(part, row, own[0]), betweenChanges
	case s.CountsRows && !s.Snapshot && l.flow.LogOrdered() && !l.flow.OldOrder():
		own = l.numberStatement(part, row, own, message.Offset)
		part.reach(own)
		return own, asChange
	case s.Log != "" || !l.flow.LogOrdered():
		part.reach(own)
		return own, unused
	case l.flow.OldOrder():
		l.Ignored = cmp.Or(l.Ignored, kafkaOrder)
		return own, unused
	case isRepeat: // it has its place, which depended on the messages before it
		return own, leaveOut
	// Maxwell's bootstrap has no position, even if its changes have.
	case s.Snapshot && part.Reached != nil && part.Reached[0] == own[0]:
		return part.Reached.after(), betweenChanges
	case s.Snapshot && !slices.ContainsFunc(l.Marks, func(m mark) bool { return l.hadOnlyFiles && m.At[0] == own[0] }):
		return position{own[0], -1, flow.KafkaOffsets + message.Offset, flow.SnapshotRow}, betweenChanges
	}
	if !s.Queued.IsZero() {
		part.Queued = max(part.Queued, s.Queued.UnixMicro())
	}
	p := position{own[0], max(part.Clock, part.Queued), flow.KafkaOffsets + message.Offset, int64(row.Index)}
	if s.Incremental {
		p[3] = flow.IncrementalRow
	}
	part.reach(p)
	return p, asChange
}

// moveTo returns the message's partition, and reports whether an earlier reading had passed the message.
func (l *Log) moveTo(message *format.Message, micros int64, at location) (part *partition, isRepeat bool) {
	if l.Topic != message.Topic {
		for _, old := range l.Partitions { // the offsets begin again, but the source's log goes on
			old.Offset = -1
		}
		l.Topic = message.Topic
	}
	if l.Partitions == nil {
		l.Partitions = map[int32]*partition{}
	}
	part, l.partition = l.Partitions[message.Partition], message.Partition
	if part == nil {
		part = &partition{Offset: -1}
		l.Partitions[message.Partition] = part
	}
	if at != l.last { // a message may hold several rows
		// The time tells a topic that was made again, on brokers that give it no id.
		l.last, l.isRepeat = at, message.Offset <= part.Offset && micros <= part.Clock
		if !l.isRepeat {
			part.Offset, part.Clock = message.Offset, max(part.Clock, micros)
		}
	}
	return part, l.isRepeat
}

func (part *partition) reach(p position) {
	if part.Reached == nil {
		part.Reached = new(position)
	} else if p.compare(*part.Reached) <= 0 {
		return
	}
	*part.Reached = p
}

func (p *position) after() position { return position{p[0], p[1], p[2], flow.AfterPosition} }

// placeTombstone puts a delete after all that its partition has brought. If its key's last event
// was elsewhere, the plan moves it after that.
func (l *Log) placeTombstone(part *partition, row *format.Row, epoch int64) position {
	const beforeSnapshots = -2
	first, kind := position{epoch, beforeSnapshots}, flow.PlacedTombstone
	reached := cmp.Or(part.Reached, &first)
	if !l.flow.TakesMessageTime() || l.OtherTables {
		reached, kind = &first, flow.UnplacedTombstone
	}
	row.Doubts = append(row.Doubts, record.Doubt{Kind: kind})
	return reached.after()
}
