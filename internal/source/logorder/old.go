package logorder

import (
	"encoding/json"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/state/store"
)

// What flow.FirstRecipe ignores.
const (
	offsetOrder     = "the order of the messages in Kafka"
	otherLogs       = "the log positions of SQL Server, Oracle and TiCDC"
	incrementalRows = "that a row of a read-only incremental snapshot is older than the change at its position"
	lostOffsets     = "that the connector began again, after a second snapshot or the loss of its offsets"
)

// Resume returns what to open a Log with, for a flow that has events from before it kept one.
// ReadTopic says that they came from the flow's own topic, with offsets.
func Resume(f *flow.Flow, survey *store.LogSurvey, readTopic bool) string {
	p := position(survey.Latest)
	m := mark{At: p, Committed: survey.Committed, Sent: survey.Committed}
	m.Log, m.Snapshot = unknownLog, p[3] == flow.SnapshotRow
	var s seen
	if survey.Incremental {
		s.Ignored = incrementalRows
	} else if survey.LostOffsets {
		s.Ignored = lostOffsets
	}
	// A message without a position has its time there. A real position is much lower than that, or much higher.
	if year2001, year2096 := int64(1e15), int64(4e15); p[1] > year2001 && p[1] < year2096 {
		m.Log, m.Committed, m.Sent = "", p[1], p[1]
		if readTopic {
			s.Ignored = offsetOrder
		} else if f.Source.Format == flow.Debezium {
			s.Ignored = otherLogs
		}
	}
	if m.Committed != 0 && p[3] != flow.AfterPosition {
		s.Marks = []mark{m}
	}
	text, _ := json.Marshal(s) // numbers and strings cannot fail
	return string(text)
}

// unknownLog is that of a stored event, which keeps only its position.
const unknownLog record.Log = "unknown"

// refuseOldOrder stops a flow whose recipe has been shown to ignore something that orders its events.
func (l *Log) refuseOldOrder() error {
	if l.Ignored == "" {
		return nil
	}
	return diag.Schema.Errorf("this flow has the order of the scd2c that made it, which ignores %s, "+
		"so a stale row could become current", l.Ignored).
		WithHint("scd2c migrate cannot reorder what is stored; " +
			"scd2c reset the flow and apply all its messages again; " +
			"if the old ones are gone, give the spec a new target, and scd2c adopt the old one")
}
