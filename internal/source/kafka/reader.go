package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/scd2c/scd2c/internal/remote/kafka"
)

const (
	readCommitted = 1 // an isolation level in Kafka's protocol
	earliest      = -2
	latest        = -1 // under readCommitted, the first offset of any open transaction

	brokerBytes    = 8 << 20 // in one fetch
	partitionBytes = 1 << 20
	refreshEvery   = 5 * time.Second // how soon a new partition is noticed
)

// topicReader fetches every partition of a topic. It issues the fetches itself
// because kgo's consumer does not tell how far it has read past aborted
// messages, nor that it is cut off from the brokers.
type topicReader struct {
	client       *kafka.Client
	decompressor kgo.Decompressor
	topic        kafka.Topic
	refreshed    time.Time
	fetched      position
	ends         []int64 // by partition, where to stop; nil when following
	rounds       int

	hasRead bool // the flow has had messages of the topic, whose keys a lost tombstone would leave current
	behind  bool // the last fetch left something in a partition
	// keepsTombstones is the topic's delete.retention.ms, or 0 if it is not compacted.
	keepsTombstones time.Duration
}

// message is a Kafka message. If its value is nil it is a tombstone or, without
// a key, a jump over transaction markers or aborted messages.
type message struct {
	partition int32
	next      int64 // the offset after it
	value     []byte

	key   []byte
	time  time.Time
	epoch int32 // of its leader
	// clock is the greatest time of its partition's messages in this fetch, up to it.
	clock time.Time
}

func (r *topicReader) refresh(ctx context.Context) error {
	topic, err := r.client.Topic(ctx)
	if err != nil {
		return err
	}
	id := topicID(topic.ID)
	if r.fetched.TopicID != "" && id != "" && id != r.fetched.TopicID {
		return r.fetched.lostError("the offsets start afresh, since it was deleted and made again")
	}
	if len(topic.Leaders) < len(r.fetched.Offsets) {
		return kerr.LeaderNotAvailable // this broker has not heard of the new partitions yet
	}
	r.topic, r.refreshed, r.fetched.TopicID = topic, time.Now(), id
	// A new partition starts at offset 0, not at its earliest, so that expired messages are reported as lost.
	r.fetched.Offsets = append(r.fetched.Offsets, make([]int64, len(topic.Leaders)-len(r.fetched.Offsets))...)
	return nil
}

// offsets returns the earliest or latest offset of each partition.
func (r *topicReader) offsets(ctx context.Context, which int64) ([]int64, error) {
	wanted := kmsg.ListOffsetsRequestTopic{Topic: r.fetched.Topic}
	for partition := range r.topic.Leaders {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = int32(partition), which
		wanted.Partitions = append(wanted.Partitions, p)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = readCommitted, []kmsg.ListOffsetsRequestTopic{wanted}
	response, err := request.RequestWith(ctx, r.client)
	if err != nil {
		return nil, err
	}
	offsets := slices.Repeat([]int64{-1}, len(r.topic.Leaders))
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, err
			}
			if r.has(p.Partition) {
				offsets[p.Partition] = p.Offset
			}
		}
	}
	if slices.Contains(offsets, -1) {
		return nil, kerr.OffsetNotAvailable
	}
	return offsets, nil
}

func (r *topicReader) has(partition int32) bool {
	return partition >= 0 && int(partition) < len(r.topic.Leaders)
}

// unfinished lists the partitions that have more to read. The order rotates with each
// fetch, since a broker fills its response from the first partition on.
func (r *topicReader) unfinished() (partitions []int32) {
	for i := range r.fetched.Offsets {
		p := (i + r.rounds) % len(r.fetched.Offsets)
		if r.ends == nil || p < len(r.ends) && r.fetched.Offsets[p] < r.ends[p] {
			partitions = append(partitions, int32(p))
		}
	}
	return partitions
}

// fetch asks each leader once, waiting at most wait for news. It may return
// both messages and an error; the reader is past the messages either way.
func (r *topicReader) fetch(ctx context.Context, wait time.Duration) (messages []message, err error) {
	ctx, cancel := context.WithTimeout(ctx, kafka.Timeout)
	defer cancel()
	if time.Since(r.refreshed) > refreshEvery {
		if err := r.refresh(ctx); err != nil {
			return nil, err
		}
	}
	requests, began := r.requests(wait), time.Now()
	r.behind = false
	leaders := slices.Sorted(maps.Keys(requests))
	responses, failures := make([]kmsg.FetchResponse, len(leaders)), make([]error, len(leaders))
	var asking sync.WaitGroup
	for i, leader := range leaders {
		asking.Go(func() { responses[i], failures[i] = r.send(ctx, leader, requests[leader]) })
	}
	asking.Wait()
	for _, response := range responses {
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				messages, err = r.unpack(ctx, messages, &topic.Partitions[i])
				failures = append(failures, err)
			}
		}
	}
	permanent := slices.DeleteFunc(slices.Clone(failures), kafka.Transient)
	err = cmp.Or(append(permanent, failures...)...)
	if err != nil {
		r.refreshed, r.behind = time.Time{}, true
	} else if !r.behind && r.ends == nil && r.keepsTombstones > 0 {
		r.fetched.ReadAt = began.UnixMilli()
	}
	// A key that has moved to a new partition then still has its messages in order.
	slices.SortStableFunc(messages, func(a, b message) int { return a.clock.Compare(b.clock) })
	return messages, err
}

// requests are by the broker that is to get them.
func (r *topicReader) requests(wait time.Duration) map[int32]*kmsg.FetchRequest {
	r.rounds++
	requests := map[int32]*kmsg.FetchRequest{}
	for _, partition := range r.unfinished() {
		leader := r.topic.Leaders[partition]
		if requests[leader] == nil {
			request := kmsg.NewPtrFetchRequest()
			request.ReplicaID, request.IsolationLevel = -1, readCommitted
			request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 1, brokerBytes, int32(wait.Milliseconds())
			request.Topics = []kmsg.FetchRequestTopic{{Topic: r.fetched.Topic, TopicID: r.topic.ID}}
			requests[leader] = request
		}
		p, topic := kmsg.NewFetchRequestTopicPartition(), &requests[leader].Topics[0]
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, r.fetched.Offsets[partition], partitionBytes
		topic.Partitions = append(topic.Partitions, p)
	}
	return requests
}

func (r *topicReader) send(ctx context.Context, leader int32, q *kmsg.FetchRequest) (none kmsg.FetchResponse, _ error) {
	if leader < 0 {
		return none, kerr.LeaderNotAvailable
	}
	response, err := q.RequestWith(ctx, r.client.Broker(int(leader)))
	if _, refused := errors.AsType[*kerr.Error](err); refused {
		return none, err
	} else if err != nil { // count it as transient, since another broker may become the leader
		return none, fmt.Errorf("%w (%w)", err, kerr.BrokerNotAvailable)
	}
	return *response, kerr.ErrorForCode(response.ErrorCode)
}

// unpack appends one partition's committed messages, and moves the reader past them.
func (r *topicReader) unpack(
	ctx context.Context, messages []message, answer *kmsg.FetchResponseTopicPartition,
) ([]message, error) {
	partition := answer.Partition
	if !r.has(partition) {
		return messages, nil
	}
	offset := r.fetched.Offsets[partition]
	found, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: offset, IsolationLevel: kgo.ReadCommitted(), Topic: r.fetched.Topic, Partition: partition,
	}, answer, r.decompressor, nil)
	if errors.Is(found.Err, kerr.OffsetOutOfRange) {
		return messages, r.fetched.lostError("partition %d no longer has offset %d, the next to read",
			partition, offset)
	}
	end := answer.LastStableOffset
	if r.ends != nil {
		end = r.ends[partition]
		next = min(next, end)
	}
	if err := r.checkBatches(ctx, partition, answer.RecordBatches, next); err != nil {
		return messages, err
	}
	r.behind = r.behind || next < end
	var clock time.Time
	for _, record := range found.Records {
		if record.Offset >= next {
			break
		}
		offset = record.Offset + 1
		m := message{partition: partition, next: offset, value: record.Value, key: record.Key, time: record.Timestamp}
		if m.time.After(clock) {
			clock = m.time
		}
		m.epoch, m.clock = record.LeaderEpoch, clock
		if len(bytes.TrimSpace(record.Value)) == 0 {
			m.value = nil
		}
		messages = append(messages, m)
	}
	if next > offset {
		offset = next
		jump := message{partition: partition, next: offset, epoch: r.fetched.Epochs[partition], clock: clock}
		messages = append(messages, jump)
	}
	r.fetched.Offsets[partition] = offset
	return messages, found.Err
}
