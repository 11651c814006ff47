package flow

import (
	"math"
	"strings"
	"time"
)

// The recipes by which a change-capture message gets its position. Stored events have
// positions of their flow's recipe, so a flow keeps the one that it began with.
const (
	// FirstRecipe reads only the positions of MySQL, PostgreSQL and TiCDC's canal-json, and orders all else by time.
	FirstRecipe = 0
	// FullRecipe reads every position that a message has, and falls back on Kafka's offsets.
	FullRecipe = 2
)

// Values in a position that say what kind of event has it. They are stored.
const (
	// In the third field. The time of these events is when they were read, not when they happened.
	IncrementalRow = -3            // a row of an incremental snapshot, before the change at its position
	SnapshotRow    = -1            // a row of any other snapshot
	AfterPosition  = math.MaxInt64 // an event that follows all at its position; under FirstRecipe, an incremental row

	// KafkaOffsets is added to an offset in the second field. No log has a position as high there.
	KafkaOffsets = 1 << 62
	// FileLines is added to the second field of a message that has no position, and comes from a file.
	FileLines = 1 << 61
)

// LockWait is how long MySQL lets a statement wait for a row, unless it is told otherwise.
const LockWait = 50 * time.Second

// TakesMessageTime reports whether an event that has only a log position and a time can be placed.
// That time then stands for valid_time.
func (m *Meaning) TakesMessageTime() bool {
	_, derived := m.Derivation(m.ValidTime)
	return m.LogOrdered() && !derived && m.IntervalType().IsMoment()
}

// OldOrder reports whether the flow's events are placed by FirstRecipe.
func (m *Meaning) OldOrder() bool { return m.LogOrdered() && m.OrderRecipe == FirstRecipe }

// KeepsAbsentFields reports whether a field that an update lacks is as before.
func (f *Flow) KeepsAbsentFields() bool {
	return f.Source.KeepAbsent || f.PartialUpdates && !f.Source.AbsentAsNull
}

// JoinsTables reports whether source.only_table is a pattern, whose tables are the shards of one.
func (r *Reading) JoinsTables() bool { return strings.Contains(r.OnlyTable, "*") }
