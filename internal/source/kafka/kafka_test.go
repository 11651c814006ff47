package kafka

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/sourcetest"
)

var following = source.Limits{Follow: true, Interval: 10 * time.Millisecond}

func open(t *testing.T, topic kafkatest.Topic, position string, limits source.Limits) source.Source {
	t.Helper()
	s, err := Open(t.Context(), topic.Kafka, position, limits)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func expectEnd(t *testing.T, s source.Source) {
	t.Helper()
	if batches, err := sourcetest.Contents(t.Context(), t, s); len(batches) > 0 || !errors.Is(err, io.EOF) {
		t.Errorf("got %q, %v; want the end", batches, err)
	}
}

func TestKafkaResumesAfterAnyBatch(t *testing.T) {
	topic := kafkatest.New(t, 3)
	var want, got []string
	for partition := range int32(3) {
		for i := range 4 {
			want = append(want, fmt.Sprintf("{%d.%d}", partition, i))
		}
		topic.Produce(partition, want[len(want)-4:]...)
	}
	position, ids := "", map[string]bool{}
	for range 3 {
		batch := sourcetest.Next(t, open(t, topic, position, source.Limits{Rows: 5}))
		if offsets, _, _ := strings.Cut(
			batch.ID,
			" ",
		); batch.Position == position || ids[offsets] ||
			len(offsets) > 32 {
			t.Errorf("batch %q reaches %q, want a new id and position", batch.ID, batch.Position)
		}
		got, position = append(got, strings.Fields(sourcetest.Content(t, batch))...), batch.Position
		ids[strings.Fields(batch.ID)[0]] = true
	}
	slices.SortStableFunc(got, func(a, b string) int { return int(a[1]) - int(b[1]) }) // by partition alone
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	expectEnd(t, open(t, topic, position, source.Limits{}))
}

func TestKafkaGivesALineAndAPlaceToEachMessage(t *testing.T) {
	topic := kafkatest.New(t, 2)
	topic.Produce(1, "{\r\n  \"a\": 1\n}", "", "{2}", "")
	s := open(t, topic, "", source.Limits{})
	topic.Produce(1, "{after the start}")
	batch := sourcetest.Next(t, s)
	if got := sourcetest.Content(t, batch); got != "{\t\t  \"a\": 1\t}\nnull\n{2}\nnull\n" ||
		!strings.Contains(batch.Position, `"offsets":[0,4]`) {
		t.Errorf("got %q up to %s", got, batch.Position)
	}
	if got, want := batch.Parts[0].Location(
		3,
	), fmt.Sprintf(
		"topic %q, partition 1, offset 2",
		topic.Topic,
	); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	expectEnd(t, s)
}

func TestKafkaReadsOnlyWhatIsCommitted(t *testing.T) {
	topic := kafkatest.New(t, 1)
	begin := func(message string) *kgo.Client {
		client := topic.Client(kgo.TransactionalID("scd2c-test-" + rand.Text()))
		must(t, client.BeginTransaction())
		topic.ProduceWith(client, 0, message)
		return client
	}
	must(t, begin("{committed}").EndTransaction(t.Context(), kgo.TryCommit))
	// The last stable offset comes to rest just after an aborted message.
	aborted, unfinished := begin("{aborted}"), begin("{later}")
	must(t, aborted.EndTransaction(t.Context(), kgo.TryAbort))
	first := sourcetest.Next(t, open(t, topic, "", source.Limits{}))
	if got := sourcetest.Content(t, first); got != "{committed}\n" {
		t.Errorf("got %q", got)
	}

	must(t, unfinished.EndTransaction(t.Context(), kgo.TryCommit))
	topic.Committed() // waits for the markers
	s := open(t, topic, first.Position, source.Limits{})
	if got := sourcetest.Content(t, sourcetest.Next(t, s)); got != "{later}\nnull\n" {
		t.Errorf("got %q", got)
	}
	expectEnd(t, s)
}

func TestAFollowerWaitsForItsTopic(t *testing.T) {
	topic, cluster := kafkatest.Fake(t, 1)
	topic.Topic = "later"
	_, err := Open(t.Context(), topic.Kafka, "", source.Limits{})
	if err == nil || !strings.Contains(err.Error(), "--follow waits") {
		t.Errorf("got %v", err)
	}
	s := open(t, topic, "", following)
	must(t, cluster.CreateTopic(topic.Topic, 1, nil))
	topic.Produce(0, "{1}")
	if got := sourcetest.Content(t, sourcetest.Next(t, s)); got != "{1}\n" {
		t.Errorf("got %q", got)
	}
}

// lossAt returns why the topic cannot be read on from a position, or nil.
func lossAt(t *testing.T, topic kafkatest.Topic, from string) error {
	t.Helper()
	s, err := Open(t.Context(), topic.Kafka, from, source.Limits{})
	if err == nil {
		_, err = sourcetest.Contents(t.Context(), t, s)
		must(t, s.Close())
	}
	if errors.Is(err, ErrPositionLost) {
		return err
	} else if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return nil
}

func TestAGapIsAcceptedOnlyFromTheStartAndThenForGood(t *testing.T) {
	topic, cluster := kafkatest.Fake(t, 1)
	topic.Produce(0, "{0}", "{1}")
	stored := sourcetest.Next(t, open(t, topic, "", source.Limits{Rows: 1})).Position
	must(t, cluster.DeleteRecords(topic.Topic, 0, 2))
	for _, from := range []string{"", stored} {
		if err := lossAt(t, topic, from); err == nil || !strings.Contains(err.Error(), "--from-start") {
			t.Errorf("from %q, got %v", from, err)
		}
		s := open(t, topic, from, source.Limits{FromStart: true})
		must(t, lossAt(t, topic, sourcetest.Next(t, s).Position))
		expectEnd(t, s)
	}
}

func TestACompactedTopicMustBeReadWithinItsTombstonesRetention(t *testing.T) {
	topic, cluster := kafkatest.Fake(t, 1)
	topic.Topic = "compacted"
	must(t, cluster.CreateTopic(topic.Topic, 1, map[string]string{"cleanup.policy": "compact"}))
	must(t, topic.Client().ProduceSync(t.Context(), &kgo.Record{Key: []byte("stays"), Value: []byte("{0}")}).FirstErr())
	recent, err := parsePosition(sourcetest.Next(t, open(t, topic, "", source.Limits{})).Position)
	must(t, err)
	old := recent
	old.ReadAt -= (25 * time.Hour).Milliseconds()
	renewed := sourcetest.Next(
		t,
		open(t, topic, old.String(), source.Limits{}),
	).Position // a run that finds nothing new

	for _, message := range []string{"{1}", "{2}", "{3}"} {
		topic.Produce(0, message)
	}
	must(t, lossAt(t, topic, old.String()))
	cluster.Compact()
	must(t, lossAt(t, topic, recent.String()))
	must(t, lossAt(t, topic, renewed))
	if err := lossAt(t, topic, old.String()); err == nil || !strings.Contains(err.Error(), "delete.retention.ms") {
		t.Errorf("got %v", err)
	}
}

func TestALogThatWasCutBackAndWrittenAgainIsNoticed(t *testing.T) {
	topic, cluster := kafkatest.Fake(t, 1)
	topic.Produce(0, "{0}")
	stored, err := parsePosition(sourcetest.Next(t, open(t, topic, "", source.Limits{})).Position)
	must(t, err)
	cluster.ShufflePartitionLeaders()
	for _, message := range []string{"{1}", "{2}"} {
		topic.Produce(0, message)
	}
	must(t, lossAt(t, topic, stored.String()))
	stored.Offsets[0]++ // the first leader had a message more, which the second never got
	if err := lossAt(t, topic, stored.String()); err == nil || !strings.Contains(err.Error(), "unclean election") {
		t.Errorf("got %v", err)
	}
}

func TestKafkaFollowsANewPartitionAndTellsTheGroup(t *testing.T) {
	topic := kafkatest.New(t, 1)
	topic.Group = "scd2c-test-" + rand.Text()
	s, admin := open(t, topic, "", following), topic.Client()
	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: topic.Topic, Count: 2}}
	_, err := grow.RequestWith(t.Context(), admin)
	must(t, err)
	topic.Produce(1, "{new}")
	batch := sourcetest.Next(t, s)
	if got := sourcetest.Content(t, batch); got != "{new}\n" {
		t.Errorf("got %q", got)
	}

	s.Committed(t.Context(), batch.Position)
	ask := kmsg.NewPtrOffsetFetchRequest()
	ask.Group = topic.Group
	answer, err := ask.RequestWith(t.Context(), admin)
	must(t, err)
	if len(answer.Topics) != 1 ||
		!slices.ContainsFunc(answer.Topics[0].Partitions, func(p kmsg.OffsetFetchResponseTopicPartition) bool {
			return p.Partition == 1 && p.Offset == 1
		}) {
		t.Errorf("the group has %+v", answer.Topics)
	}
}

func TestKafkaNeverSkipsLostMessages(t *testing.T) {
	for want, lose := range map[string]func(*kfake.Cluster, string) error{
		"partition 0 no longer has offset 1": func(c *kfake.Cluster, topic string) error {
			return c.DeleteRecords(topic, 0, 2)
		},
		"deleted and made again": func(c *kfake.Cluster, topic string) error {
			return errors.Join(c.DeleteTopic(topic), c.CreateTopic(topic, 1, nil))
		},
	} {
		for _, limits := range []source.Limits{{}, following} {
			topic, cluster := kafkatest.Fake(t, 1)
			topic.Produce(0, "{0}", "{1}")
			position := sourcetest.Next(t, open(t, topic, "", source.Limits{Rows: 1})).Position
			must(t, lose(cluster, topic.Topic))
			topic.Produce(0, "{2}", "{3}")
			s, err := Open(t.Context(), topic.Kafka, position, limits)
			if err == nil {
				_, err = s.Next(t.Context())
				must(t, s.Close())
			}
			if !errors.Is(err, ErrPositionLost) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			limits.FromStart = true
			if got := sourcetest.Content(t, sourcetest.Next(t, open(t, topic, position, limits))); got != "{2}\n{3}\n" {
				t.Errorf("from the start, got %q", got)
			}
		}
	}
}

func TestKafkaWaitsOutPassingTrouble(t *testing.T) {
	topic, cluster := kafkatest.Fake(t, 1)
	var warnings []string
	limits := following
	limits.Warn = func(message string) { warnings = append(warnings, message) }
	s := open(t, topic, "", limits)
	troubles := []func(){
		func() {
			cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.NotLeaderForPartition, Count: 3})
		},
		func() { must(t, cluster.RemoveNode(cluster.LeaderFor(topic.Topic, 0))) },
	}
	for i, trouble := range troubles {
		topic.Produce(0, fmt.Sprintf("{%d}", i))
		trouble()
		if got := sourcetest.Content(t, sourcetest.Next(t, s)); got != fmt.Sprintf("{%d}\n", i) {
			t.Errorf("got %q", got)
		}
	}
	if len(warnings) == 0 || len(warnings) > len(troubles) {
		t.Errorf("got the warnings %q, want at most one for each trouble", warnings)
	}

	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed})
	if _, err := s.Next(t.Context()); err == nil || !strings.Contains(err.Error(), "lacks a permission") {
		t.Errorf("got %v", err)
	}
}

func TestABadFirstMessageDoesNotTurnJSONIntoCSV(t *testing.T) {
	topic := kafkatest.New(t, 1)
	topic.Produce(0, "not,json")
	if got, err := format.Detect(
		sourcetest.Next(t, open(t, topic, "", source.Limits{})).Parts[0],
		flow.Reading{},
	); err != nil ||
		got != flow.JSONLines {
		t.Errorf("the batch is read as %q: %v", got, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
