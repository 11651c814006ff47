package logorder

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

// seen is what is stored in users' databases, as JSON.
type seen struct {
	Marks      []mark               `json:"marks,omitempty"`
	Recent     []change             `json:"recent,omitempty"`
	Topic      string               `json:"topic,omitempty"`
	Partitions map[int32]*partition `json:"partitions,omitempty"`
	Ignored    string               `json:"ignored,omitempty"` // evidence that the flow's recipe does not use
	Lines      *lines               `json:"lines,omitempty"`
	Snapshots  []cut                `json:"snapshots,omitempty"`
	Read       snapshotColumns      `json:"read,omitzero"`
	Drops      []cut                `json:"drops,omitempty"`
	// Inserting has, by partition, the commit time of the last transaction of PostgreSQL that inserted a row.
	Inserting map[int32]int64 `json:"inserting,omitempty"`
	// Adopted says that the flow had rows before its first message,
	// and OtherTables that source.only_table left some out.
	Adopted     bool `json:"adopted,omitempty"`
	OtherTables bool `json:"other_tables,omitempty"`
}

// position is an epoch, and then the three fields of a place in the log.
type position [4]int64

func (p position) compare(other position) int { return slices.Compare(p[:], other[:]) }

// sharesStatement reports whether two positions differ at most in their last field, which counts rows.
func (p position) sharesStatement(other position) bool { return [3]int64(p[:]) == [3]int64(other[:]) }

// location is a line of the batch. It is zero for what an earlier batch brought.
type location struct {
	part int
	line int64
}

func (at location) isNew() bool { return at.line > 0 }

// Log takes the rows of one batch.
type Log struct {
	seen
	Table   string       // the one that the flow's rows have named so far
	InOrder bool         // the batch goes on from the last, as those of a pipe do
	Doubts  []flow.Doubt // about the batch as a whole

	flow    *flow.Flow
	columns []format.Column
	locate  func(part int, line int64) string

	ownOrder     int  // the column that starts the flow's sequence_by, or -1
	hadOnlyFiles bool // earlier batches brought events, but none with an offset
	server       record.Server
	buffer       []byte
	load         uint32
	file         file
	unmarked     bool // the batch has rows of a snapshot whose end nothing shows

	inserts      map[uint32]insert // by the key's checksum
	wasInserting map[int32]int64   // Inserting before this batch

	// Of the last message that had an offset.
	last      location
	partition int32
	isRepeat  bool
	isSpread  bool
}

// How many marks or changes gather before they are checked and thinned out.
const mostPending = 4096

// Open carries on from what Close returned for the last batch, or from "". Locate names a line for a message.
func Open(f *flow.Flow, config *format.Config, stored string, locate func(part int, line int64) string) (*Log, error) {
	l := &Log{flow: f, columns: config.Columns, locate: locate, ownOrder: -1}
	if err := json.Unmarshal([]byte(cmp.Or(stored, "{}")), &l.seen); err != nil {
		return nil, diag.Schema.Errorf("cannot read what is stored of the source's log: %w", err).
			WithHint("it was edited, or written by a later scd2c")
	}
	l.hadOnlyFiles = len(l.Marks) > 0 && len(l.Partitions) == 0
	l.wasInserting, l.Inserting, l.inserts = l.Inserting, map[int32]int64{}, map[uint32]insert{}
	maps.Copy(l.Inserting, l.wasInserting)
	for _, c := range l.Recent {
		if c.Kind == inserted {
			l.inserts[c.Key] = insert{lsn: c.At[2]}
		}
	}
	if len(f.Sequence) > 0 {
		l.ownOrder = slices.IndexFunc(l.columns, func(c format.Column) bool { return c.Name == f.Sequence[0].Label() })
	}
	return l, nil
}

// Begin takes the id of the batch, and those of the batches that were undone, whose evidence it drops.
func (l *Log) Begin(id string, undone []string) {
	l.load = crc32.ChecksumIEEE([]byte(id))
	for _, id := range undone {
		load := crc32.ChecksumIEEE([]byte(id))
		l.Marks = slices.DeleteFunc(l.Marks, func(m mark) bool { return m.Load == load })
		l.Recent = slices.DeleteFunc(l.Recent, func(c change) bool { return c.Load == load })
		isUndone := func(c cut) bool { return c.Load == load }
		l.Snapshots, l.Drops = slices.DeleteFunc(l.Snapshots, isUndone), slices.DeleteFunc(l.Drops, isUndone)
	}
}

// Place returns a row's epoch and position, or reports that the row is to be left out. It may add to the
// row's doubts. Message is nil for a file.
func (l *Log) Place(part int, row *format.Row, message *format.Message) (placed [4]value.Value, keep bool, err error) {
	stamp, at := row.Event.Stamp, location{part, row.Line}
	isOthers := stamp != nil && stamp.DDL && !l.isOwn(row.Event.Table)
	if stamp == nil || !row.Event.Time.Valid || isOthers && l.Table != "" {
		return placed, !isOthers, nil
	}
	epoch := l.epochAt(cmp.Or(stamp.Sent, stamp.Committed))
	own := position{epoch, stamp.Position[0], stamp.Position[1], stamp.Position[2]}
	if stamp.Log == "" {
		own[1] = stamp.Committed.UnixMicro()
	}
	if stamp.Ignored {
		l.Ignored = cmp.Or(l.Ignored, otherLogs)
	} else if stamp.Incremental && stamp.Log != "" && l.flow.OldOrder() {
		l.Ignored = cmp.Or(l.Ignored, incrementalRows)
	}
	p, how := own, unused
	if message != nil {
		p, how = l.follow(row, own, message, at)
	} else if l.placesByLine(stamp) {
		how = asChange
		p, err = l.placeLine(row, epoch, at)
	}
	if err != nil || how == leaveOut {
		return placed, false, err
	}
	if isOthers {
		l.postpone(row, p)
		return placed, false, nil
	}
	if stamp.Snapshot && !stamp.Incremental {
		p = l.noteSnapshot(stamp, p)
	}
	if stamp.Snapshot && row.Event.Action == format.Truncate { // it only marks a start or an end
		return placed, false, nil
	}
	placed = p.values()
	if how == unused && stamp.Log == "" { // it has at most its time, and then arrival orders it
		clear(placed[1:])
		if !stamp.Committed.IsZero() {
			placed[1] = integer(own[1])
		}
	}
	if row.Problem == nil && l.flow.Source.Format == flow.Debezium && !stamp.Document {
		l.checkColumns(row, p)
	}
	if row.Problem == nil && !stamp.Incremental && how != betweenChanges {
		l.addMark(row, own, at)
		if how == unused {
			l.addChange(row, own, at)
		}
	}
	if len(l.Marks) >= mostPending {
		err = l.checkMarks()
	}
	if len(l.Recent) >= 16*mostPending && err == nil {
		err = l.checkChanges()
	}
	return placed, true, err
}

func (l *Log) doubtBatch(kind flow.Doubt) {
	if !slices.Contains(l.Doubts, kind) {
		l.Doubts = append(l.Doubts, kind)
	}
}

// Close makes the last checks. It returns what to store with the batch, and the truncates to add to it.
// Behind says that a topic has more than the batch in some partition.
func (l *Log) Close(behind bool) (stored string, due []Truncate, err error) {
	if err := cmp.Or(l.refuseOldOrder(), l.checkMarks(), l.checkChanges(), l.checkUnmarkedSnapshots()); err != nil {
		return "", nil, err
	}
	due, err = l.dueTruncates(behind)
	if err != nil {
		return "", nil, err
	}
	text, err := json.Marshal(l.seen)
	return string(text), due, err
}

func (l *Log) epochAt(sent time.Time) int64 {
	epoch := l.flow.Source.Epoch
	for _, restart := range l.flow.Source.Restarts {
		if !sent.Before(restart) {
			epoch++
		}
	}
	return epoch
}

func integer(n int64) value.Value { return value.Of(strconv.FormatInt(n, 10)) }

func (p position) values() [4]value.Value {
	return [4]value.Value{integer(p[0]), integer(p[1]), integer(p[2]), integer(p[3])}
}

// Values is the sequence of an event whose stamp is beyond doubt.
func Values(epoch int64, s *record.Stamp) [4]value.Value {
	return position{epoch, s.Position[0], s.Position[1], s.Position[2]}.values()
}

// where names the lines of those locations that are in the batch.
func (l *Log) where(a, b location) string {
	switch {
	case !b.isNew() || a == b:
		return l.locate(a.part, a.line)
	case !a.isNew():
		return l.locate(b.part, b.line)
	case cmp.Or(a.part-b.part, int(a.line-b.line)) > 0:
		a, b = b, a
	}
	return l.locate(a.part, a.line) + " and " + l.locate(b.part, b.line)
}
