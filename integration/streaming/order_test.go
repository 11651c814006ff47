package streaming

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/kafkaclient/kafkatest"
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

func (f topicFlow) setSource(source string) {
	f.SetSpec(fmt.Sprintf("target: t\nkeys: id\ncolumns: {id: int, v: text}\nsource: {%s, kafka: {brokers: [%q], topic: %s}}\n", source, f.Brokers[0], f.Topic.Topic))
}

// Times are minutes after this one.
var start = time.Date(2025, 3, 4, 10, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }

// runs expects a run without warnings, and then this history, with the times as minutes.
func (f topicFlow) runs(want string, args ...string) {
	f.t.Helper()
	rig.Quiet(f.t, f.Try("run", args...))
	rows := strings.NewReplacer("2025-03-04T10:", "", ":00Z", "").Replace(f.Do("show", "--format", "csv"))
	rig.Lists(f.t, rig.Lines(rows)[1:], strings.Fields(want)...)
}

func TestMessagesWithoutAPositionAreOrderedByOffset(t *testing.T) {
	update := func(id int, v string, began int) string {
		return fmt.Sprintf(`{"database":"d","table":"p","isDdl":false,"type":"UPDATE","es":%d,"data":[{"id":"%d","v":%q}]}`, minute(began).UnixMilli(), id, v)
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
	message := func(kind, v string, at int, position string) string {
		return fmt.Sprintf(`{"database":"d","table":"p","type":%q,"ts":%d,%s"data":{"id":1,"v":%q}}`, kind, minute(at).Unix(), position, v)
	}
	eachTopicFlow(t, "format: maxwell", func(f topicFlow) {
		f.Produce(0, message("bootstrap-insert", "a", 0, ""), message("update", "b", 1, `"position":"b.1:4","commit":true,`),
			message("bootstrap-insert", "c", 2, ""), message("update", "d", 3, `"position":"b.1:9","commit":true,`))
		const history = "1,a,00,01 1,b,01,02 1,c,02,03 1,d,03,"
		f.runs(history, "--batch-rows", "3")
		f.runs(history, "--from-start")
	})
}

func debeziumMessage(op, table string, id int, at int) string {
	return fmt.Sprintf(`{"op":%q,"before":{"id":%d},"after":{"id":%[2]d,"v":"a"},"source":{"connector":"mysql","table":%q,"file":"b.1","pos":%d,"ts_ms":%d}}`,
		op, id, table, 4+at, minute(at).UnixMilli())
}

func (f topicFlow) tombstone(key string, at int) {
	rig.Must(f.t, f.Client().ProduceSync(f.t.Context(), &kgo.Record{Key: []byte(key), Timestamp: minute(at)}).FirstErr())
}

func TestATombstoneStandsForADeleteThatIsGone(t *testing.T) {
	eachTopicFlow(t, "format: debezium", func(f topicFlow) {
		f.tombstone(`{"id":9}`, 0)
		f.Produce(0, debeziumMessage("c", "p", 1, 1), debeziumMessage("c", "p", 2, 2), debeziumMessage("c", "p", 3, 3), debeziumMessage("d", "p", 3, 4))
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

func TestATopicIsReadAgainOnceOnlyTableIsCorrected(t *testing.T) {
	eachTopicFlow(t, "format: debezium, only_table: prt", func(f topicFlow) {
		f.Produce(0, debeziumMessage("c", "part", 1, 1), debeziumMessage("c", "bin", 2, 2))
		rig.Exits(f.t, f.Try("run"), 0, `"prt"`)
		f.setSource("format: debezium, only_table: part")
		f.runs("1,a,01,")
		f.Produce(0, debeziumMessage("d", "bin", 1, 3))
		f.tombstone(`{"id":1}`, 3)
		f.runs("1,a,01,")
		rig.Equal(f.t, "a run with nothing new", f.Do("run", "--json"), "")
	})
}
