package streaming

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

// topicFlow is a change-capture flow that reads a topic of two partitions.
type topicFlow struct {
	*rig.Flow
	kafkatest.Topic
	t *testing.T
}

func eachTopicFlow(t *testing.T, source string, test func(f topicFlow)) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		f := topicFlow{rig.NewFlow(t, engine, ""), kafkatest.New(t, 2), t}
		f.setSource(source)
		f.KeepOpen()
		test(f)
	})
}

func (f topicFlow) setSource(source string) { f.set(idAndV, source) }

func (f topicFlow) set(top, source string) {
	const form = "target: t\nkeys: id\n%s\nsource: {%s, kafka: {brokers: [%q], topic: %s}}\n"
	f.SetSpec(fmt.Sprintf(form, top, source, f.Brokers[0], f.Topic.Topic))
}

// Times are minutes after this one.
var start = time.Date(2025, 3, 4, 10, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }

// runs expects a run without warnings, and then this history, with the times as minutes.
func (f topicFlow) runs(want string, args ...string) {
	f.t.Helper()
	rig.Quiet(f.t, f.Try("run", args...))
	hasHistory(f.t, f.Flow, want)
}

func hasHistory(t *testing.T, f *rig.Flow, want string) {
	t.Helper()
	rows := strings.NewReplacer("2025-03-04T10:", "", ":00Z", "").Replace(f.Do("show", "--format", "csv"))
	rig.Lists(t, rig.Lines(rows)[1:], strings.Fields(want)...)
}

func TestMessagesWithoutAPositionAreOrderedByOffset(t *testing.T) {
	rig.OnOneEngine(t)
	update := func(id int, v string, began int) string {
		return fmt.Sprintf(`{"database":"d","table":"p","isDdl":false,"type":"UPDATE","es":%d,`+
			`"data":[{"id":"%d","v":%q}]}`, minute(began).UnixMilli(), id, v)
	}
	eachTopicFlow(t, "format: canal-json", func(f topicFlow) {
		f.Produce(0, update(1, "a", 0), update(1, "b", 30), update(1, "c", 20))
		f.Produce(1, update(2, "a", 5))
		f.runs("1,a,00,30 1,b,30,30 1,c,30, 2,a,05,")
		f.Produce(0, update(1, "d", 10), update(2, "b", 15)) // the second key has moved to this partition
		const history = "1,a,00,30 1,b,30,30 1,c,30,30 1,d,30, 2,a,05,15 2,b,15,"
		f.runs(history, "--batch-rows", "1")
		f.runs(history, "--from-start", "--batch-rows", "4")
	})
}

func TestABootstrapTakesItsPlaceInTheTopic(t *testing.T) {
	rig.OnOneEngine(t)
	message := func(kind, v string, at int, position string) string {
		return fmt.Sprintf(`{"database":"d","table":"p","type":%q,"ts":%d,%s"data":{"id":1,"v":%q}}`,
			kind, minute(at).Unix(), position, v)
	}
	eachTopicFlow(t, "format: maxwell", func(f topicFlow) {
		f.Produce(0, message("bootstrap-insert", "a", 0, ""),
			message("update", "b", 1, `"position":"b.1:4","commit":true,`),
			message("bootstrap-insert", "c", 2, ""), message("update", "d", 3, `"position":"b.1:9","commit":true,`))
		const history = "1,a,00,01 1,b,01,02 1,c,02,03 1,d,03,"
		f.runs(history, "--batch-rows", "3")
		f.runs(history, "--from-start")
	})
}

func debeziumMessage(op, table string, id int, at int) string {
	return fmt.Sprintf(`{"op":%q,"before":{"id":%d},"after":{"id":%[2]d,"v":"a"},"source":{"connector":"mysql",`+
		`"table":%q,"file":"b.1","pos":%d,"ts_ms":%d}}`,
		op, id, table, 4+at, minute(at).UnixMilli())
}

func (f topicFlow) tombstone(key string, at int) {
	f.send(0, key, "", at)
}

// send takes the empty message for a tombstone.
func (f topicFlow) send(partition int32, key, message string, at int) {
	record := &kgo.Record{Partition: partition, Key: []byte(key), Timestamp: minute(at)}
	if message != "" {
		record.Value = []byte(message)
	}
	rig.Must(f.t, f.Client().ProduceSync(f.t.Context(), record).FirstErr())
}

func TestATombstoneStandsForADeleteThatIsGone(t *testing.T) {
	eachTopicFlow(t, "format: debezium", func(f topicFlow) {
		f.tombstone(`{"id":9}`, 0)
		f.Produce(0, debeziumMessage("c", "p", 1, 1), debeziumMessage("c", "p", 2, 2),
			debeziumMessage("c", "p", 3, 3), debeziumMessage("d", "p", 3, 4))
		f.Produce(1, debeziumMessage("c", "p", 4, 50))
		f.runs("1,a,01, 2,a,02, 3,a,03,04 4,a,50,")

		f.tombstone(`{"id":3}`, 5)
		f.tombstone(`{"id":1}`, 6)
		f.tombstone(`{"schema":{"type":"struct"},"payload":{"id":2}}`, 7)
		f.Produce(0, debeziumMessage("c", "p", 1, 8))
		const history = "1,a,01,06 1,a,08, 2,a,02,07 3,a,03,04 4,a,50,"
		f.runs(history)
		f.runs(history, "--from-start")

		f.tombstone("Struct{id=1}", 9)
		rig.Exits(f.t, f.Try("run"), 1, "offset 9: the tombstone follows no delete", "is not the flow's")
	})
}

func TestADeleteIsNotPassedOverWhileATruncateMayBeUnread(t *testing.T) {
	eachTopicFlow(t, "format: debezium", func(f topicFlow) {
		f.Produce(0, inserted(0, row(1, "a")), inserted(0, row(2, "a")))
		f.runs("1,a,00, 2,a,00,")
		f.Produce(0, wal("c", 1, 1, "null", row(2, "b")), wal("d", 1, 2, row(2, "a"), "null"))
		f.runs("1,a,00, 2,a,00,01 2,b,01,") // other values show that the delete is of a displaced row

		f.Produce(0, wal("c", 3, 1, "null", row(1, "a")), wal("d", 3, 2, row(1, "a"), "null"))
		rig.Exits(f.t, f.Try("run"), 1, "if a truncate came between the two")
		f.Produce(1, wal("t", 2, 1, "null", "null"))
		f.runs("1,a,00,02 1,a,03,03 2,a,00,01 2,b,01,02")
	})
}

func TestATopicIsReadAgainOnceOnlyTableIsCorrected(t *testing.T) {
	rig.OnOneEngine(t)
	eachTopicFlow(t, "format: debezium, only_table: prt", func(f topicFlow) {
		f.Produce(0, debeziumMessage("c", "part", 1, 1), debeziumMessage("c", "bin", 2, 2))
		rig.Exits(f.t, f.Try("run"), 0, `"prt"`)
		f.setSource("format: debezium, only_table: part")
		f.runs("1,a,01,")
		f.Produce(0, debeziumMessage("d", "bin", 1, 3))
		f.tombstone(`{"id":1}`, 3)
		f.runs("1,a,01,")
		idle := people.SummariesIn(f.t, f.Do("run", "--json"))
		if len(idle) != 1 || idle[0] != (runner.Summary{Outcome: runner.Idle}) {
			f.t.Fatalf("a run with nothing new said %+v", idle)
		}
	})
}

func TestATombstoneFollowsItsKeyFromAnotherPartition(t *testing.T) {
	rig.Slow(t)
	for _, source := range []string{"format: debezium", "format: debezium, only_table: p"} {
		t.Run(source, func(t *testing.T) {
			eachTopicFlow(t, source, func(f topicFlow) {
				f.send(1, `{"id":1}`, debeziumMessage("c", "p", 1, 1), 1)
				f.runs("1,a,01,")
				f.send(1, `{"id":2}`, debeziumMessage("c", "p", 2, 2), 2)
				f.send(1, `{"id":3}`, debeziumMessage("c", "p", 3, 20), 20)
				f.tombstone(`{"id":1}`, 5)
				f.tombstone(`{"id":2}`, 6)
				f.send(0, `{"id":1}`, debeziumMessage("c", "p", 1, 7), 7)
				f.runs("1,a,01,05 1,a,07, 2,a,02,06 3,a,20,")
			})
		})
	}
}

func TestATombstoneWithoutAPlaceMustNotLeaveItsRow(t *testing.T) {
	const ownOrder = idAndV + "sequence_by: v\n"
	eachTopicFlow(t, "format: jsonl", func(f topicFlow) {
		f.set(ownOrder+"delete_when: v = 'd'", "format: jsonl")
		f.tombstone(`{"id":9}`, 0)
		f.send(0, "Struct{id=1}", row(1, "a"), 1)
		f.send(0, "Struct{id=1}", row(1, "d"), 2)
		f.tombstone("Struct{id=1}", 2)
		f.send(0, `{"id":2}`, row(2, "d"), 3)
		f.tombstone(`{"id":2}`, 3)
		f.send(0, `{"id":2}`, row(2, "e"), 4)
		const history = "1,a,a,d 2,e,e,"
		f.runs(history)
		f.runs(history, "--from-start", "--batch-rows", "1")

		f.tombstone("2", 5)
		rig.Exits(f.t, f.Try("run"), 1, "offset 7: the tombstone deletes a current row")
		f.set(ownOrder+"delete_when: v = 'd'\non_bad_row: quarantine", "format: jsonl")
		f.Do("run")
		rig.Equal(f.t, "the quarantined rows", fmt.Sprint(f.Status().Quarantined), "1")
	})
}

func TestATombstoneIsADeleteWhereKafkaGivesTheOrder(t *testing.T) {
	rig.OnOneEngine(t)
	eachTopicFlow(t, "format: jsonl", func(f topicFlow) {
		const columns = "columns: {id: int, v: text, at: {type: timestamptz, from: $kafka.timestamp}}\n"
		f.set(columns+"sequence_by: at\nexcept: at", "format: jsonl")
		f.send(0, "1", row(1, "a"), 1)
		f.send(0, "2", row(2, "b"), 2)
		f.tombstone("1", 3)
		f.runs("1,a,01,03 2,b,02,")
	})
}

func TestOffsetsOrderACompressedTransaction(t *testing.T) {
	rig.OnOneEngine(t)
	change := func(op string, at, number, id int, v string) string {
		return binlog(op, "false", at, number, row(id, v))
	}
	eachTopicFlow(t, "format: debezium", func(f topicFlow) {
		f.set(idAndV+"scd: 1", "format: debezium")
		f.Produce(0, change("u", 1, 0, 1, "a"), change("u", 1, 1, 2, "a"), change("u", 1, 0, 2, "b"),
			change("u", 1, 0, 2, "c"), change("d", 2, 0, 1, "a"), change("c", 2, 0, 1, "again"))
		// One statement adds 1 to keys 6 and 5.
		f.Produce(1, change("d", 3, 0, 6, "f"), change("c", 3, 1, 6, "e"))
		f.Produce(0, change("c", 3, 0, 7, "f"), change("d", 3, 1, 5, "e"))
		const current = "1,again 2,c 6,e 7,f"
		f.runs(current, "--batch-rows", "3")
		f.runs(current, "--from-start")
	})
}

func TestASnapshotEndsOnlyWhenEveryPartitionIsRead(t *testing.T) {
	rig.OnOneEngine(t)
	eachTopicFlow(t, "format: debezium", func(f topicFlow) {
		f.Produce(0, snapshotOf(0, 1, 2, 3)...)
		again := snapshotOf(5, 1, 2, 3)
		f.Produce(0, again[2])
		f.Produce(1, again[:2]...)
		f.runs("1,a,00, 2,a,00, 3,a,00,", "--batch-rows", "1")
	})
}
