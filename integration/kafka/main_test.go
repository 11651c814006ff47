// Package kafka tests the Kafka source and sink on a real broker, and compares what capture and a real Debezium
// record of one workload. It needs scripts/with-kafka and scripts/with-servers.
package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/remote/kafka"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func needServers(t *testing.T) {
	t.Helper()
	for _, server := range []string{"kafka", "connect", rig.Postgres} {
		rig.Need(t, server)
	}
}

// topic is one on the real broker, with a client that looks at it from outside.
type topic struct {
	kafkatest.Topic
	t          *testing.T
	name       string
	partitions int32
	admin      *kgo.Client
}

func newTopic(t *testing.T, partitions int32) topic {
	t.Helper()
	needServers(t)
	made := kafkatest.New(t, partitions)
	return topic{made, t, made.Topic, partitions, made.Client()}
}

func (topic topic) String() string { return rig.TopicKeys(topic.Topic) }

// spread deals messages of some age out to the partitions.
func (topic topic) spread(client *kgo.Client, age time.Duration, messages []string) {
	topic.t.Helper()
	var records []*kgo.Record
	for i, message := range messages {
		records = append(records, &kgo.Record{
			Partition: int32(i) % topic.partitions, Value: []byte(message), Timestamp: time.Now().Add(-age),
		})
	}
	rig.Must(topic.t, client.ProduceSync(topic.t.Context(), records...).FirstErr())
}

// set changes settings, each given as NAME=VALUE, and waits until the broker shows them.
func (topic topic) set(settings ...string) {
	t := topic.t
	t.Helper()
	resource := kmsg.IncrementalAlterConfigsRequestResource{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.name,
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		resource.Configs = append(resource.Configs,
			kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = append(request.Resources, resource)
	response, err := request.RequestWith(t.Context(), topic.admin)
	rig.Must(t, err)
	rig.Must(t, kerr.ErrorForCode(response.Resources[0].ErrorCode))

	client, err := kafka.Connect(t.Context(), topic.Kafka)
	rig.Must(t, err)
	defer client.Close()
	for _, config := range resource.Configs {
		rig.Until(t, "the broker shows "+config.Name, func() bool {
			return client.Settings(t.Context())[config.Name] == *config.Value
		})
	}
}

// place is what to ask a partition's offset of.
type place struct {
	time      int64
	isolation int8
}

var (
	start     = place{time: -2}
	end       = place{time: -1}
	stableEnd = place{time: -1, isolation: 1} // before any open transaction
)

// offset is the sum over the partitions.
func (topic topic) offset(of place) (sum int64) {
	topic.t.Helper()
	rig.Must(topic.t, kafka.Retry(topic.t.Context(), func(context.Context) (err error) {
		sum, err = topic.tryOffset(of)
		return err
	}))
	return sum
}

func (topic topic) tryOffset(of place) (sum int64, err error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = of.isolation, []kmsg.ListOffsetsRequestTopic{{Topic: topic.name}}
	for partition := range topic.partitions {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.Timestamp = partition, of.time
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, asked)
	}
	response, err := request.RequestWith(topic.t.Context(), topic.admin)
	if err != nil {
		return 0, err
	}
	for _, answer := range response.Topics[0].Partitions {
		sum, err = sum+answer.Offset, errors.Join(err, kerr.ErrorForCode(answer.ErrorCode))
	}
	return sum, err
}

func (topic topic) hasOpenTransaction() bool { return topic.offset(stableEnd) < topic.offset(end) }

// finishCommits waits for the markers that the broker writes after it has answered a commit or an abort.
func (topic topic) finishCommits() {
	topic.t.Helper()
	rig.Until(topic.t, "no transaction is half ended", func() bool {
		request := kmsg.NewPtrListTransactionsRequest()
		request.StateFilters = []string{"PrepareCommit", "PrepareAbort"}
		response, err := request.RequestWith(topic.t.Context(), topic.admin)
		rig.Must(topic.t, err)
		rig.EqualLines(topic.t, "the unknown states", response.UnknownStateFilters, nil)
		return response.ErrorCode == 0 && len(response.TransactionStates) == 0
	})
}

// readUntil reads from the start, aborted messages too, until what it has read is enough.
// That is also asked when nothing has come for a second.
func (topic topic) readUntil(what string, enough func([]*kgo.Record) bool) (records []*kgo.Record) {
	topic.t.Helper()
	client := topic.Client(kgo.ConsumeTopics(topic.name))
	defer client.Close()
	rig.Until(topic.t, what, func() bool {
		ctx, cancel := context.WithTimeout(topic.t.Context(), time.Second)
		defer cancel()
		records = slices.AppendSeq(records, client.PollFetches(ctx).RecordsAll())
		return enough(records)
	})
	return records
}
