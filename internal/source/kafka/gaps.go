package kafka

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A broker says when retention has passed a reader. This file finds the losses of which it says nothing.

// tombstoneRetention is how long the topic keeps a tombstone, or 0 if it is not compacted.
// A topic whose settings are not shown may be, with Kafka's default.
func tombstoneRetention(settings map[string]string) time.Duration {
	if policy, shown := settings["cleanup.policy"]; shown && !strings.Contains(policy, "compact") {
		return 0
	}
	millis, err := strconv.ParseInt(settings["delete.retention.ms"], 10, 64)
	if err != nil {
		return 24 * time.Hour
	}
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(max(millis, 1), century.Milliseconds())) * time.Millisecond
}

// checkBatches reads the headers of a partition's record batches up to an offset. Aborted messages and
// transactions' markers are among them, so any offset that they lack was compacted away.
func (r *topicReader) checkBatches(ctx context.Context, partition int32, data []byte, until int64) error {
	const lengthEnd, currentFormat = 12, 2
	from := r.fetched.Offsets[partition]
	epoch, knowsEpoch := r.fetched.Epochs[partition]
	for expected := from; expected < until; {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(data) != nil || batch.Magic != currentFormat {
			break
		}
		hasGap := batch.FirstOffset > expected || batch.NumRecords <= batch.LastOffsetDelta
		if hasGap && r.mayHaveLostTombstones() {
			return r.fetched.lostError("partition %d was compacted after offset %d, and was last read longer ago than "+
				"its delete.retention.ms, so deletes may be gone with their tombstones", partition, expected)
		}
		if expected == from && knowsEpoch && batch.PartitionLeaderEpoch != epoch {
			if err := r.checkNotRewritten(ctx, partition, epoch); err != nil {
				return err
			}
		}
		epoch, knowsEpoch = batch.PartitionLeaderEpoch, batch.PartitionLeaderEpoch >= 0
		expected, data = batch.FirstOffset+int64(batch.LastOffsetDelta)+1, data[lengthEnd+batch.Length:]
	}
	if knowsEpoch {
		r.fetched.Epochs[partition] = epoch
	}
	return nil
}

func (r *topicReader) mayHaveLostTombstones() bool {
	return r.keepsTombstones > 0 && r.hasRead && time.Since(time.UnixMilli(r.fetched.ReadAt)) > r.keepsTombstones
}

// checkNotRewritten asks where the epoch of the last message read ended. After an unclean
// election that may be before the message, and the offsets since then hold others.
func (r *topicReader) checkNotRewritten(ctx context.Context, partition, epoch int32) error {
	asked := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	asked.Partition, asked.LeaderEpoch = partition, epoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: r.fetched.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{asked}},
	}
	response, err := request.RequestWith(ctx, r.client)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return kerr.LeaderNotAvailable
	}
	answer, next := response.Topics[0].Partitions[0], r.fetched.Offsets[partition]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil || answer.EndOffset >= next {
		return err
	}
	return r.fetched.lostError("partition %d was cut back from offset %d and written again, "+
		"as after an unclean election", partition, next)
}
