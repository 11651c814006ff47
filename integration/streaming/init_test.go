package streaming

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/cli"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

// By default ExtractNewRecordState gives bare rows, with no order, and a tombstone for a delete.
func TestInitSamplesATopicOfBareRows(t *testing.T) {
	t.Parallel()
	f := topicFlow{rig.NewFlow(t, rig.DuckDB, ""), kafkatest.New(t, 1), t}
	client := f.Client()
	withSchema := func(fields, payload string) []byte {
		return []byte(`{"schema":{"type":"struct","fields":[` + fields + `]},"payload":` + payload + "}")
	}
	const key = `{"type":"int32","optional":false,"field":"part"}`
	const row = `{"type":"int32","field":"id"},` + key + `,{"type":"string","optional":true,"field":"v"}`
	for i, message := range [][2]string{
		{`{"part":1}`, `{"id":9,"part":1,"v":"a"}`}, {`{"part":2}`, `{"id":8,"part":2,"v":"p"}`},
		{`{"part":1}`, `{"id":9,"part":1,"v":"b"}`}, {`{"part":2}`, ""},
	} {
		record := &kgo.Record{Topic: f.Topic.Topic, Key: withSchema(key, message[0]), Timestamp: minute(i)}
		if message[1] != "" {
			record.Value = withSchema(row, message[1])
		}
		if err := client.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	var spec, notes strings.Builder
	args := []string{"init", "--kafka", f.Brokers[0], "--topic", f.Topic.Topic}
	if code := cli.Main(t.Context(), args, strings.NewReader(""), &spec, &notes); code != 0 {
		t.Fatalf("init exited %d: %s", code, notes.String())
	}
	f.SetSpec(spec.String())
	f.runs("9,1,a,00,02 9,1,b,02, 8,2,p,01,03")
}
