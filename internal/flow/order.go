package flow

import "math"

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
	// In the third part. The time of these events is when they were read, not when they happened.
	IncrementalRow = -3            // a row of an incremental snapshot, before the change at its position
	SnapshotRow    = -1            // a row of any other snapshot
	AfterPosition  = math.MaxInt64 // an event that follows all at its position; under FirstRecipe, an incremental row

	// KafkaOffsets is added to an offset in the second part. No log has a position as high there.
	KafkaOffsets = 1 << 62
)

// OldOrder reports whether the flow's events are placed by FirstRecipe.
func (m *Meaning) OldOrder() bool { return m.LogOrdered() && m.OrderRecipe == FirstRecipe }
