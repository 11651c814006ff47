package logorder

import (
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

// statement is a partition's last change that has only a row's number after its binlog position.
type statement struct {
	At      position `json:"at"`
	Number  int64    `json:"number,omitempty"` // how often the rows' numbers have started again at this position
	Offset  int64    `json:"offset"`
	Sent    int64    `json:"sent"`
	Key     uint32   `json:"key"`
	Change  uint32   `json:"change"` // checksums of this change, and of the first at its position
	First   uint32   `json:"first"`
	Deleted bool     `json:"deleted,omitempty"`
}

// numberStatement orders the statements of a compressed transaction, which share a position, by their offsets.
// The first, like the only one of any other position, keeps its rows' own numbers.
func (l *Log) numberStatement(state *partition, row *format.Row, own position, offset int64) position {
	s, last := row.Event.Stamp, state.Last
	now := statement{At: own, Offset: offset, Sent: s.Sent.UnixMicro(), Key: l.checksum(row, true)}
	now.Change = now.Key + 3*s.Before + 5*s.After + 7*uint32(own[3])
	now.First, now.Deleted = now.Change, row.Event.Action == format.Delete
	if last.At.sharesStatement(own) && offset >= last.Offset && last.Change != 0 {
		now.Number, now.First = last.Number, last.First
		// A connector sends the rows of one position at once. If it starts again, it sends them later, or as they were.
		gap := time.Duration(now.Sent-last.Sent) * time.Microsecond
		isSentAgain := now.Change == last.First && (gap <= 0 || gap > time.Second)
		isNewKey := last.Deleted && s.Insert && (now.Key != last.Key || l.flow.DeleteTie != "")
		switch {
		case own[3] > last.At[3] || offset == last.Offset || now.Change == last.Change:
		case isSentAgain:
			now.Number = 0
		case own[3] < last.At[3] || !isNewKey:
			now.Number++
		}
	}
	state.Last = now
	own[3] += now.Number << 32
	return own
}

// insert is where a key was inserted. Its transaction is told by its commit time, or is 0 if that is not known.
type insert struct{ lsn, transaction int64 }

// noteSharedKey doubts a delete of PostgreSQL whose own transaction may have inserted its key. Under a deferrable
// key, that insert may have been beside the row that is deleted.
func (l *Log) noteSharedKey(row *format.Row, p position) {
	s := row.Event.Stamp
	transaction := s.Committed.UnixMicro()
	switch {
	case s.Insert:
		l.inserts[l.checksum(row, true)] = insert{p[2], transaction}
		l.Inserting[l.partition] = transaction
	case row.Event.HasValues:
		last, known := l.inserts[l.checksum(row, true)]
		if known && (last.transaction == transaction || last.transaction == 0) {
			row.Doubts = append(row.Doubts, record.Doubt{Kind: flow.SharedAfterInsert, Insert: last.lsn})
			if l.isSpread {
				l.doubtBatch(flow.UnreadTruncate)
			}
		} else if l.wasInserting[l.partition] == transaction {
			row.Doubts = append(row.Doubts, record.Doubt{Kind: flow.SharedKey})
		}
	}
}
