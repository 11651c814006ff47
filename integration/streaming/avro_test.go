package streaming

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

type avroRow = map[string]any

// avroTopic is a topic with a schema registry on loopback.
type avroTopic struct {
	topicFlow
	registry *srfake.Registry
}

func eachAvroTopic(t *testing.T, meaning, format string, test func(f avroTopic)) {
	eachTopicFlow(t, "format: debezium", func(topic topicFlow) {
		f := avroTopic{topic, srfake.New()}
		f.t.Cleanup(f.registry.Close)
		f.SetSpec(fmt.Sprintf("target: t\n%s\nsource: {format: %s, kafka: {brokers: [%q], topic: %s, registry: %q}}\n",
			meaning, format, f.Brokers[0], f.Topic.Topic, f.registry.URL()))
		test(f)
	})
}

// encode registers a record of these fields, and frames a row of it.
func (f avroTopic) encode(fields string, row avroRow) []byte {
	text := `{"type":"record","name":"row","fields":[` + fields + `]}`
	schema, err := avro.ParseWithCache(text, "", &avro.SchemaCache{})
	rig.Must(f.t, err)
	id, _, err := f.registry.RegisterSchema("rows", sr.Schema{Schema: text})
	rig.Must(f.t, err)
	body, err := avro.Config{}.Freeze().Marshal(schema, row)
	rig.Must(f.t, err)
	return append([]byte{0, 0, 0, 0, byte(id)}, body...)
}

func TestAvroRowsWhoseSchemaChanges(t *testing.T) {
	rig.OnOneEngine(t)
	const first = `{"name":"id","type":"int"},{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}}`
	const second = `{"name":"made","type":{"type":"int","logicalType":"date"},"default":0},` + first
	eachAvroTopic(t, "keys: id\nsequence_by: at\nexcept: at\non_new_column: add\non_bad_row: quarantine",
		"avro", func(f avroTopic) {
			old := f.encode(first, avroRow{"id": 1, "at": minute(0), "price": big.NewRat(5, 2)})
			f.Produce(0, string(old))
			f.runs("1,2.50,00,")
			f.Produce(1, string(f.encode(second,
				avroRow{"id": 1, "at": minute(5), "price": big.NewRat(3, 1), "made": 20151})), string(old[:8]))
			rig.Contains(f.t, f.Do("run"), "1 quarantined")
			f.runs("1,2.50,,00,05 1,3.00,2025-03-04,05,")
			rig.Contains(f.t, f.Do("show", "--quarantine"), "partition 1, offset 1", "does not fit its Avro schema")

			// A schema that the registry lacks is no bad row, and the topic stays where it was.
			f.Produce(0, "\x00\x00\x00\x00\x63"+
				string(f.encode(first, avroRow{"id": 2, "at": minute(6), "price": big.NewRat(1, 1)})[5:]))
			rig.Exits(f.t, f.Try("run"), 1, "schema 99")
			f.registry.SeedSchema("late", 1, 99,
				sr.Schema{Schema: `{"type":"record","name":"late","fields":[` + first + `]}`})
			f.runs("1,2.50,,00,05 1,3.00,2025-03-04,05, 2,1.00,,06,")
		})
}

func TestDebeziumInAvro(t *testing.T) {
	rig.OnOneEngine(t)
	const key = `{"name":"id","type":{"type":"int","connect.name":"io.debezium.time.Date"}}`
	const envelope = `{"name":"before","type":["null",{"type":"record","name":"Value","fields":[` + key + `,
			{"name":"v","type":"string"}]}]},{"name":"after","type":["null","Value"]},
		{"name":"source","type":{"type":"record","name":"Source","fields":[
			{"name":"connector","type":"string"},{"name":"file","type":"string"},
			{"name":"pos","type":"int"},{"name":"ts_ms","type":"long"}]}},
		{"name":"op","type":"string"}`
	eachAvroTopic(t, "keys: id", "debezium", func(f avroTopic) {
		change := func(op string, id int, v string, at int) *kgo.Record {
			row := avroRow{
				"before": nil, "after": nil, "op": op, "source": avroRow{
					"connector": "mysql", "file": "b.1", "pos": 4 + at, "ts_ms": minute(at).UnixMilli(),
				},
			}
			row[map[bool]string{true: "before", false: "after"}[op == "d"]] = avroRow{
				"Value": avroRow{"id": id, "v": v},
			}
			return &kgo.Record{Key: f.encode(key, avroRow{"id": id}), Value: f.encode(envelope, row)}
		}
		tombstone := func(id, at int) *kgo.Record {
			return &kgo.Record{Key: f.encode(key, avroRow{"id": id}), Timestamp: minute(at)}
		}
		records := []*kgo.Record{
			change("c", 0, "a", 0), change("c", 1, "p", 1), change("u", 0, "b", 2), change("d", 0, "b", 3),
			tombstone(0, 4), tombstone(1, 9),
		}
		rig.Must(f.t, f.Client().ProduceSync(f.t.Context(), records...).FirstErr())
		f.runs("1970-01-01,a,00,02 1970-01-01,b,02,03 1970-01-02,p,01,09")
	})
}

func TestMongoDBDeletesFromKafka(t *testing.T) {
	rig.OnOneEngine(t)
	eachTopicFlow(t, "format: debezium", func(f topicFlow) {
		f.SetSpec(fmt.Sprintf("target: t\nkeys: _id\nsource: {format: debezium, kafka: {brokers: [%q], topic: %s}}\n",
			f.Brokers[0], f.Topic.Topic))
		key := []byte(`{"id":"{\"$oid\": \"ab\"}"}`)
		change := func(op, after string, at, ord int) *kgo.Record {
			return &kgo.Record{
				Key: key, Value: fmt.Appendf(nil, `{"after":%s,"op":%q,"source":{"connector":"mongodb",`+
					`"ts_ms":%d,"ord":%d}}`, after, op, minute(at).UnixMilli(), ord),
			}
		}
		document := func(v string) string { return `"{\"_id\": {\"$oid\": \"ab\"},\"v\": \"` + v + `\"}"` }
		records := []*kgo.Record{
			change("u", document("b"), 0, 2), change("c", document("a"), 0, 1), change("d", "null", 5, 1),
			{Key: key, Timestamp: minute(6)},
		}
		rig.Must(f.t, f.Client().ProduceSync(f.t.Context(), records...).FirstErr())
		f.runs("ab,a,00,00 ab,b,00,05")
	})
}

func TestASecretInATopicIsNotQuarantinedOrPrinted(t *testing.T) {
	const digits, fields = "7351946",
		`{"name":"id","type":"int"},{"name":"seq","type":"int"},{"name":"pin","type":"string"}`
	eachAvroTopic(t, "keys: id\nsequence_by: seq\ncolumns: {id: int, seq: int, pin: int}\nsecret: pin\n"+
		"on_bad_row: quarantine", "avro", func(f avroTopic) {
		sound := string(f.encode(fields, avroRow{"id": 1, "seq": 1, "pin": digits}))
		f.Produce(0, sound, sound+digits, string(f.encode(fields, avroRow{"id": 2, "seq": 1, "pin": digits + "x"})))
		run := f.Try("run")
		rig.Exits(f.t, run, 0)
		rig.Contains(f.t, run.Stdout, "2 quarantined")
		for _, text := range []string{
			run.Stdout, run.Stderr, f.Do("show"), f.Do("show", "--quarantine", "--format", "jsonl"),
		} {
			if strings.Contains(text, digits) || strings.Contains(text, hex.EncodeToString([]byte(digits))) {
				f.t.Errorf("there is a secret in %s", text)
			}
		}
	})
}
