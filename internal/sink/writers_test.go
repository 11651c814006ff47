package sink

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

type record struct {
	Pid   string
	RecID int64 `json:"rec_id"`
	Key   json.RawMessage
	New   struct{ Name string }
}

func parse(t *testing.T, line []byte) (r record) {
	t.Helper()
	must(t, json.Unmarshal(line, &r))
	return r
}

func readDirectory(t *testing.T, dir string) (records []record) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		if strings.HasPrefix(entry.Name(), ".") {
			t.Errorf("the draft %s is left", entry.Name())
		}
		for line := range strings.Lines(string(data)) {
			records = append(records, parse(t, []byte(line)))
		}
	}
	return records
}

func readTopic(t *testing.T, topic kafkatest.Topic) (records []record) {
	for _, message := range topic.Committed() {
		r := parse(t, message.Value)
		got := fmt.Sprintf("%s %s", message.Key, message.Headers)
		if want := fmt.Sprintf("%s [{pid %s} {rec_id %d}]", r.Key, r.Pid, r.RecID); got != want {
			t.Errorf("key and headers are %s, want %s", got, want)
		}
		records = append(records, r)
	}
	return records
}

// checkOnce checks that records are the changes of newLog(batches, keys): each once, each key's in order.
func checkOnce(t *testing.T, records []record, batches, keys int) {
	t.Helper()
	names, recIDs := map[string][]string{}, map[string][]int64{}
	for _, r := range records {
		names[string(r.Key)] = append(names[string(r.Key)], r.New.Name)
		recIDs[r.Pid] = append(recIDs[r.Pid], r.RecID)
	}
	want := map[string][]string{}
	for id := range keys {
		for batch := range batches {
			key := fmt.Sprintf(`{"id":%d}`, id)
			want[key] = append(want[key], fmt.Sprintf("%d@%d", id, batch+1))
		}
	}
	if !maps.EqualFunc(names, want, slices.Equal) {
		t.Errorf("got %.20v, want %.20v", names, want)
	}
	for pid, ids := range recIDs {
		slices.Sort(ids)
		if len(slices.Compact(slices.Clone(ids))) != len(ids) || ids[len(ids)-1] != int64(len(ids)-1) {
			t.Errorf("pid %s has the recIDs %v", pid, ids)
		}
	}
}

func TestExactlyOnceThroughAFailureAtEveryCall(t *testing.T) {
	for name, create := range map[string]func(*testing.T) (Destination, func() []record){
		"directory": func(t *testing.T) (Destination, func() []record) {
			dir := filepath.Join(t.TempDir(), "out", "audit")
			spec := flow.Sink{Name: "s", Dir: dir, Partitions: 2}
			return Directory(spec), func() []record { return readDirectory(t, dir) }
		},
		"kafka": func(t *testing.T) (Destination, func() []record) {
			topic := kafkatest.New(t, 2)
			spec := flow.Sink{Name: "s", Kafka: &topic.Kafka, Partitions: 2}
			return Kafka("people", spec), func() []record { return readTopic(t, topic) }
		},
	} {
		for at, fired := 1, true; fired; at++ {
			fired = false
			t.Run(name+"/"+strconv.Itoa(at), func(t *testing.T) {
				destination, read := create(t)
				log := newLog(2, 4)
				log.tripwire = &tripwire{at: at}
				err := Deliver(t.Context(), log, tripped(t.Context(), destination, log.tripwire))
				fired = log.tripwire.steps >= at
				if fired != errors.Is(err, errInjected) {
					t.Fatalf("got %v", err)
				}
				log.tripwire, destination.Partitions = nil, 3
				must(t, Deliver(t.Context(), log, destination))
				checkOnce(t, read(), 2, 4)
			})
		}
	}
}

func TestDirectoryLines(t *testing.T) {
	dir := t.TempDir()
	log := newLog(0, 0)
	log.batches = [][]Change{{
		{Shape: people, Old: person(7, "A\n\"n\""), New: []value.Value{value.Of("7"), {}}},
		{Shape: people, Old: person(8, "")},
	}}
	must(t, Deliver(t.Context(), log, Directory(flow.Sink{Dir: dir})))
	const pid = "people-000000000001-c0ffee-0000of0001"
	got, err := os.ReadFile(filepath.Join(dir, pid+".jsonl"))
	must(t, err)
	want := `{"pid":"` + pid + `","rec_id":0,"key":{"id":7},"old":{"id":7,"name":"A\n\"n\""},"new":{"id":7,"name":null}}
{"pid":"` + pid + `","rec_id":1,"key":{"id":8},"old":{"id":8,"name":""},"new":null}
`
	if string(got) != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

// abandon leaves the first pid half written, as a killed process does.
func abandon(t *testing.T, destination Destination, log *memoryLog) Writer {
	writer, err := destination.NewWriter(0)
	must(t, err)
	batch, err := log.Next(t.Context(), destination.Name, 1)
	must(t, err)
	must(t, writer.Open(t.Context(), batch.pid(0)))
	must(t, writer.Process(t.Context(), 0, log.batches[0][0]))
	return writer
}

func TestDirectoryClearsAKilledRunsDraft(t *testing.T) {
	dir, log := t.TempDir(), newLog(2, 3)
	destination := Directory(flow.Sink{Dir: dir})
	zombie := abandon(t, destination, log)
	must(t, Deliver(t.Context(), log, destination))
	if zombie.Close(t.Context(), nil) == nil {
		t.Error("the overtaken writer could still publish")
	}
	checkOnce(t, readDirectory(t, dir), 2, 3)
}

func TestDirectoryThatIsAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "out")
	must(t, os.WriteFile(file, nil, 0o600))
	for _, dir := range []string{file, filepath.Join(file, "audit")} {
		err := Deliver(t.Context(), newLog(1, 1), Directory(flow.Sink{Dir: dir}))
		if err == nil || !strings.Contains(err.Error(), "not a directory\nhint: ") {
			t.Errorf("got %v", err)
		}
	}
}

func TestKafkaFencesAKilledRun(t *testing.T) {
	topic, log := kafkatest.New(t, 2), newLog(2, flushRecords+1)
	destination := Kafka("people", flow.Sink{Kafka: &topic.Kafka})
	zombie := abandon(t, destination, log).(*kafkaWriter)
	defer zombie.Release()
	must(t, zombie.flush(t.Context()))
	must(t, Deliver(t.Context(), log, destination))
	if zombie.Close(t.Context(), nil) == nil {
		t.Error("the overtaken writer could still commit")
	}
	// A process that has fallen behind offers both batches again.
	must(t, Deliver(t.Context(), newLog(2, flushRecords+1), destination))
	checkOnce(t, readTopic(t, topic), 2, flushRecords+1)
}

func TestKafkaRefusalAtEachRequest(t *testing.T) {
	for _, key := range []kmsg.Key{
		kmsg.InitProducerID, kmsg.OffsetFetch, kmsg.AddPartitionsToTxn, kmsg.Produce,
		kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn,
	} {
		t.Run(key.Name(), func(t *testing.T) {
			topic, cluster := kafkatest.Fake(t, 2)
			log, destination := newLog(2, 4), Kafka("people", flow.Sink{Kafka: &topic.Kafka})
			fault := cluster.Fault(
				kfake.Fault{Keys: []kmsg.Key{key}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1},
			)
			if err := Deliver(
				t.Context(),
				log,
				destination,
			); err == nil ||
				!strings.Contains(err.Error(), "lacks a permission") {
				t.Errorf("got %v", err)
			}
			fault.Remove()
			must(t, Deliver(t.Context(), log, destination))
			checkOnce(t, readTopic(t, topic), 2, 4)
		})
	}
}

func TestKafkaSendsAgainWhatOnlySeemedCommitted(t *testing.T) {
	topic, cluster := kafkatest.Fake(t, 2)
	log, destination := newLog(2, 4), Kafka("people", flow.Sink{Kafka: &topic.Kafka})
	cluster.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.DropControl()
		request.(*kmsg.EndTxnRequest).Commit = false
		return nil, nil, false
	})
	if err := Deliver(
		t.Context(),
		log,
		destination,
	); err == nil ||
		!strings.Contains(err.Error(), "without being committed") {
		t.Errorf("got %v", err)
	}
	must(t, Deliver(t.Context(), log, destination))
	checkOnce(t, readTopic(t, topic), 2, 4)
}

func TestKafkaKeepsToTheTopicsMessageLimit(t *testing.T) {
	topic, cluster := kafkatest.Fake(t, 1)
	log := newLog(0, 0)
	log.batches = [][]Change{
		{{Shape: people, New: person(1, "small")}, {Shape: people, New: person(2, strings.Repeat("x", 2<<20))}},
	}
	destination := func() Destination { return Kafka("people", flow.Sink{Kafka: &topic.Kafka}) }
	if err := Deliver(
		t.Context(),
		log,
		destination(),
	); err == nil || !strings.Contains(err.Error(), "max.message.bytes") ||
		len(topic.Committed()) != 0 {
		t.Errorf("got %v, want a refusal of the whole pid", err)
	}
	topic.Topic = "roomy"
	must(t, cluster.CreateTopic(topic.Topic, 1, map[string]string{"max.message.bytes": "4000000"}))
	must(t, Deliver(t.Context(), log, destination()))
	if got := len(topic.Committed()); got != 2 {
		t.Errorf("got %d messages, want 2", got)
	}
}
