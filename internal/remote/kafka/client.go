// Package kafka connects to the Kafka topic that a spec names, for the source and the sink.
//
// A flow.Kafka goes in, with the user and password in the environment (options.go). Out comes a client that has
// logged in and found the topic (client.go), or an error that says what to check and holds no secret (explain.go).
package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
)

// Timeout is how long one exchange with the brokers may take, retries included.
const Timeout = 30 * time.Second

// Client is a connection to the cluster that holds one topic.
type Client struct {
	*kgo.Client
	cfg      flow.Kafka
	answered bool // a broker has taken these settings
}

// Topic is what the cluster says of the topic at one moment.
type Topic struct {
	ID      [16]byte // differs for a topic made again under its old name; zero before Kafka 2.8
	Leaders []int32  // the broker that leads each partition, or -1
}

// Connect returns a client once a broker has answered and knows the topic.
func Connect(ctx context.Context, cfg flow.Kafka, extra ...kgo.Opt) (*Client, error) {
	client, err := Dial(ctx, cfg, extra...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if _, err := client.Topic(ctx); err != nil {
		client.Close()
		return nil, client.Explain(err)
	}
	return client, nil
}

// Dial returns a client once a broker has answered.
func Dial(ctx context.Context, cfg flow.Kafka, extra ...kgo.Opt) (*Client, error) {
	opts, err := options(cfg)
	if err != nil {
		return nil, err
	}
	inner, err := kgo.NewClient(append(opts, extra...)...)
	if err != nil {
		return nil, diag.Spec.Errorf("cannot use the Kafka brokers %q: %w", cfg.Brokers, err).
			WithHint("write each as host:port")
	}
	client := &Client{Client: inner, cfg: cfg}
	ping, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if err := client.Ping(ping); err != nil { // it does not retry, so a wrong setting shows at once
		client.Close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, client.Explain(err)
	}
	client.answered = true
	return client, nil
}

// Settings returns the topic's configuration, or nothing if the account may not see it.
func (c *Client) Settings(ctx context.Context) map[string]string {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: c.cfg.Topic},
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil || len(response.Resources) == 0 {
		return nil
	}
	settings := map[string]string{}
	for _, config := range response.Resources[0].Configs {
		if config.Value != nil {
			settings[config.Name] = *config.Value
		}
	}
	return settings
}

// Topic asks for the topic's partitions. It never creates the topic.
func (c *Client) Topic(ctx context.Context) (Topic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.cfg.Topic}}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return Topic{}, err
	}
	if len(response.Topics) != 1 {
		return Topic{}, ErrNoTopic
	}
	found := response.Topics[0]
	if err := kerr.ErrorForCode(found.ErrorCode); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return Topic{}, ErrNoTopic
	} else if err != nil {
		return Topic{}, err
	}
	topic := Topic{ID: found.TopicID, Leaders: make([]int32, len(found.Partitions))}
	for _, partition := range found.Partitions {
		if partition.Partition < 0 || int(partition.Partition) >= len(topic.Leaders) {
			return Topic{}, kerr.LeaderNotAvailable // partitions are still being added
		}
		topic.Leaders[partition.Partition] = partition.Leader
	}
	return topic, nil
}

// Retry calls exchange until it succeeds, fails permanently, or Timeout has passed.
func Retry(ctx context.Context, exchange func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	for pauses := retry.Doubling(10*time.Millisecond, time.Second); ; {
		if err := exchange(ctx); err == nil || !Transient(err) || retry.Sleep(ctx, pauses.NextBackOff()) != nil {
			return err
		}
	}
}
