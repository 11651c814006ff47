package logorder

import (
	"encoding/json"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format/record"
)

const kafkaOrder = "the order of the messages in Kafka"

// Latest is the stored event with the highest position.
type Latest struct {
	Position  [4]int64
	Committed int64 // in microseconds; 0 under valid_time
}

// Resume returns what to open a Log with, for a flow that has events from before it kept one.
// ReadTopic says that they came from the flow's Kafka topic.
func Resume(f *flow.Flow, latest Latest, readTopic bool) string {
	p := position(latest.Position)
	m := mark{At: p, Committed: latest.Committed, Sent: latest.Committed, stretch: stretch{Log: unknownLog, Snapshot: p[3] == flow.SnapshotRow}}
	var s seen
	// No log position is as high as these times in microseconds, or else it is much higher.
	if year2001, year2096 := int64(1e15), int64(4e15); p[1] > year2001 && p[1] < year2096 {
		m.Log, m.Committed, m.Sent = "", p[1], p[1]
		if readTopic {
			s.Ignored = kafkaOrder
		} else if f.Source.Format == flow.Debezium {
			s.Ignored = "the log positions of SQL Server, Oracle and TiCDC"
		}
	}
	if m.Committed != 0 && p[3] != flow.AfterPosition {
		s.Marks = []mark{m}
	}
	if readTopic && m.Log != "" {
		s.Floor = &p
	}
	text, _ := json.Marshal(s) // numbers and strings cannot fail
	return string(text)
}

// unknownLog is that of a stored event, which keeps only its position.
const unknownLog record.Log = "unknown"

// Outdated returns a warning if the stored text shows that the flow's recipe may order its events wrongly, or else "".
func Outdated(stored string) string {
	var s seen
	if json.Unmarshal([]byte(stored), &s) != nil || s.Ignored == "" { // Open reports a text that is damaged
		return ""
	}
	return "this flow keeps the order of the scd2c that made it, which ignores " + s.Ignored + ", so a stale row may be current\n" +
		"hint: scd2c reset it and apply all its messages again; if the old ones are gone, give the spec a new target, and scd2c adopt the old one"
}
