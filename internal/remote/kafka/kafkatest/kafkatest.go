// Package kafkatest gives a test a Kafka topic of its own: on the brokers listed
// in SCD2C_TEST_KAFKA (host:port, separated by commas; no TLS or SASL), or else
// on kfake, franz-go's in-process cluster. Only tests import it.
package kafkatest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/remote/kafka"
)

// Topic is a topic that is deleted when the test ends.
type Topic struct {
	flow.Kafka
	t testing.TB
}

// New makes an empty topic.
func New(t testing.TB, partitions int32) Topic {
	t.Helper()
	brokers := os.Getenv("SCD2C_TEST_KAFKA")
	if brokers == "" || testing.Short() {
		topic, _ := Fake(t, partitions)
		return topic
	}
	topic := Topic{flow.Kafka{Brokers: strings.Split(brokers, ","), Topic: "scd2c-test-" + rand.Text()}, t}
	admin := topic.Client()
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{
		{Topic: topic.Topic, NumPartitions: partitions, ReplicationFactor: -1},
	}
	created, err := create.RequestWith(t.Context(), admin)
	topic.must(err)
	topic.must(kerr.ErrorForCode(created.Topics[0].ErrorCode))
	t.Cleanup(func() {
		drop := kmsg.NewPtrDeleteTopicsRequest()
		drop.TopicNames = []string{topic.Topic}
		drop.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &topic.Topic}}
		_, err := drop.RequestWith(context.Background(), admin)
		topic.must(err)
	})
	topic.must(kafka.Retry(t.Context(), func(ctx context.Context) error {
		client, err := kafka.Connect(ctx, topic.Kafka)
		if err != nil {
			return kerr.UnknownTopicOrPartition // news of a topic takes a moment to reach every broker
		}
		client.Close()
		return nil
	}))
	return topic
}

// Fake makes an empty topic on kfake, for tests that configure or break the cluster.
func Fake(t testing.TB, partitions int32, opts ...kfake.Opt) (Topic, *kfake.Cluster) {
	t.Helper()
	cluster, err := kfake.NewCluster(append(opts, kfake.SeedTopics(partitions, "changes"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return Topic{flow.Kafka{Brokers: cluster.ListenAddrs(), Topic: "changes"}, t}, cluster
}

// Client returns a client that produces to the topic, into the partition that each record names.
func (topic Topic) Client(opts ...kgo.Opt) *kgo.Client {
	topic.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(topic.Brokers...),
		kgo.DefaultProduceTopic(topic.Topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	topic.must(err)
	topic.t.Cleanup(client.Close)
	return client
}

// Produce appends messages to a partition. The empty string is a tombstone.
func (topic Topic) Produce(partition int32, messages ...string) {
	topic.t.Helper()
	client := topic.Client()
	defer client.Close()
	topic.ProduceWith(client, partition, messages...)
}

// ProduceWith is Produce through the given client, which may be in a transaction.
func (topic Topic) ProduceWith(client *kgo.Client, partition int32, messages ...string) {
	topic.t.Helper()
	records := make([]*kgo.Record, len(messages))
	for i, message := range messages {
		records[i] = &kgo.Record{Partition: partition, Key: []byte("key")}
		if message != "" {
			records[i].Value = []byte(message)
		}
	}
	topic.must(client.ProduceSync(topic.t.Context(), records...).FirstErr())
}

// Committed returns every message that a read_committed consumer sees. To know
// that it has them all, it appends a tombstone to each partition and reads up to it.
func (topic Topic) Committed() []*kgo.Record {
	topic.t.Helper()
	ctx, cancel := context.WithTimeout(topic.t.Context(), kafka.Timeout)
	defer cancel()
	client, err := kafka.Connect(ctx, topic.Kafka, kgo.ConsumeTopics(topic.Topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	topic.must(err)
	defer client.Close()
	info, err := client.Topic(ctx)
	topic.must(err)
	end := rand.Text()
	for partition := range info.Leaders {
		last := &kgo.Record{Topic: topic.Topic, Partition: int32(partition), Key: []byte(end)}
		topic.must(client.ProduceSync(ctx, last).FirstErr())
	}
	var messages []*kgo.Record
	for open := len(info.Leaders); open > 0; {
		fetches := client.PollFetches(ctx)
		topic.must(fetches.Err())
		for _, record := range fetches.Records() {
			if string(record.Key) == end {
				open--
			} else if record.Value != nil {
				messages = append(messages, record)
			}
		}
	}
	return messages
}

func (topic Topic) must(err error) {
	topic.t.Helper()
	if err != nil {
		topic.t.Fatal(err)
	}
}
