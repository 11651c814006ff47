package sink

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// A writer records its last committed pids in the metadata of a consumer group's
// offset, which is the only thing besides messages that a Kafka transaction can
// write. The offset itself, 0 of partition 0, means nothing.

// pidsKept fits a broker's default of 4,096 bytes of metadata. A crash needs
// only the last pid; the others stop a second process that has fallen behind.
const pidsKept = 16

func (w *kafkaWriter) readCommittedPIDs(ctx context.Context) ([]string, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = w.id
	request.RequireStable = true // wait for a commit that is still being applied
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: w.cfg.Topic, Partitions: []int32{0}}}
	response, err := request.RequestWith(ctx, w.client)
	if err != nil {
		return nil, err
	}
	if response.ErrorCode == kerr.GroupIDNotFound.Code {
		return nil, nil
	}
	err = kerr.ErrorForCode(response.ErrorCode)
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, err
	}
	offset := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(offset.ErrorCode); err != nil || offset.Metadata == nil {
		return nil, err
	}
	return strings.Fields(*offset.Metadata), nil
}

// confirmCommitted checks with the broker that the open pid is committed, instead of trusting the client's result.
func (w *kafkaWriter) confirmCommitted(ctx context.Context) error {
	committed, err := w.readCommittedPIDs(ctx)
	if err == nil && !slices.Contains(committed, w.pid) {
		return diag.Connection.Errorf("the transaction ended without being committed")
	}
	return err
}

// recordPID adds the open pid to the committed ones, inside its transaction.
func (w *kafkaWriter) recordPID(ctx context.Context) error {
	producer, epoch, err := w.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	enlist := kmsg.NewPtrAddOffsetsToTxnRequest()
	enlist.TransactionalID, enlist.Group, enlist.ProducerID, enlist.ProducerEpoch = w.id, w.id, producer, epoch
	enlisted, err := enlist.RequestWith(ctx, w.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(enlisted.ErrorCode); err != nil {
		return err
	}

	earlier := w.recentPIDs[max(0, len(w.recentPIDs)-pidsKept+1):]
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Metadata = new(strings.Join(earlier, " ") + " " + w.pid)
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = w.id, w.id, producer, epoch
	offsets := []kmsg.TxnOffsetCommitRequestTopicPartition{offset}
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: w.cfg.Topic, Partitions: offsets}}
	committed, err := commit.RequestWith(ctx, w.client)
	if err != nil {
		return err
	}
	if len(committed.Topics) != 1 || len(committed.Topics[0].Partitions) != 1 {
		return kerr.UnknownServerError
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}
