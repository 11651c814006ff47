package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

// Record is a change as a sink receives it.
type Record struct {
	PID      string          `json:"pid"`
	RecID    int64           `json:"rec_id"`
	Old, New json.RawMessage `json:",omitempty"`
}

// ParseRecords reads the lines of a dir sink, or the messages of a Kafka sink.
func ParseRecords(t T, lines []string) []Record {
	t.Helper()
	records := make([]Record, len(lines))
	for i, line := range lines {
		Must(t, json.Unmarshal([]byte(line), &records[i]))
	}
	return records
}

// Replay builds a table from a sink's records, as docs/delivery.md tells a consumer to.
// It fails if a record is missing, comes twice, or removes a row that is not there.
func Replay(t T, records []Record) (rows []model.Row) {
	t.Helper()
	slices.SortStableFunc(records, func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.PID, b.PID), cmp.Compare(a.RecID, b.RecID))
	})
	counts, start := map[string]int64{}, ""
	for _, r := range records {
		if r.RecID != counts[r.PID] {
			t.Fatalf("pid %s has record %d where %d belongs", r.PID, r.RecID, counts[r.PID])
		}
		counts[r.PID]++
		if rest, whole := strings.CutSuffix(r.PID, "-whole"); whole && rest[:strings.LastIndex(rest, "-")] != start {
			rows, start = nil, rest[:strings.LastIndex(rest, "-")]
		}
		if old := ParseRow(t, r.Old); old != nil {
			i := slices.IndexFunc(rows, func(row model.Row) bool { return maps.Equal(row, old) })
			if i < 0 { // of a forgotten row, only the key and the interval are sent
				i = slices.IndexFunc(rows, func(row model.Row) bool {
					overlaid := maps.Clone(row)
					maps.Copy(overlaid, old)
					return isBare(t, r.Old, row) && maps.Equal(overlaid, row)
				})
			}
			if i < 0 {
				t.Fatalf("record %d of %s removes %s, which is not there", r.RecID, r.PID, r.Old)
			}
			rows = slices.Delete(rows, i, i+1)
		}
		if row := ParseRow(t, r.New); row != nil {
			rows = append(rows, row)
		}
	}
	return rows
}

// isBare reports whether an object leaves out some of a row's columns, as opposed to giving them as null.
func isBare(t T, object json.RawMessage, row model.Row) bool {
	var members map[string]json.RawMessage
	Must(t, json.Unmarshal(object, &members))
	for name, member := range members {
		if _, has := row[name]; has && string(member) == "null" {
			return false
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(row)), func(name string) bool { return members[name] == nil })
}

// SinkLines returns what the dir sink at out/NAME has written, in the order of its pids. The name may be a glob.
func (f *Flow) SinkLines(name string) (lines []string) {
	f.t.Helper()
	paths, err := filepath.Glob(filepath.Join(f.Dir, "out", name, "*.jsonl"))
	Must(f.t, err)
	for _, path := range paths {
		lines = append(lines, Lines(ReadFile(f.t, path))...)
	}
	return lines
}

// SinkRows replays the dir sink at out/NAME.
func (f *Flow) SinkRows(name string) []model.Row {
	f.t.Helper()
	return Replay(f.t, ParseRecords(f.t, f.SinkLines(name)))
}

// TopicLines returns the value of each committed message of a topic.
func TopicLines(topic kafkatest.Topic) (lines []string) {
	for _, message := range topic.Committed() {
		lines = append(lines, string(message.Value))
	}
	return lines
}

// TopicKeys spells a topic as the kafka key of a spec takes it.
func TopicKeys(topic kafkatest.Topic) string {
	return fmt.Sprintf(`{brokers: ["%s"], topic: %s}`, strings.Join(topic.Brokers, `", "`), topic.Topic)
}
