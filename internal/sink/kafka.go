package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/remote/kafka"
)

const (
	// transactionTimeout bounds the sending of one pid. Brokers allow 15 minutes by default.
	transactionTimeout = 10 * time.Minute
	// The writer flushes before the client's buffer fills, since only a flush can be given a deadline.
	flushRecords = 5000
	flushBytes   = 8 << 20

	defaultMessageBytes = 1_000_012
	maxMessageBytes     = 64 << 20
)

// Kafka returns the sink that sends each pid to spec.Kafka in one transaction,
// which also records the pid, so that a read_committed consumer sees it once.
func Kafka(flowName string, spec flow.Sink) Destination {
	return Destination{Name: spec.Name, Partitions: spec.Partitions, NewWriter: func(partition int) (Writer, error) {
		id := fmt.Sprintf("scd2c.%s.%s.%s.%d", safeName(flowName), safeName(spec.Name), spec.Kafka.Topic, partition)
		return &kafkaWriter{cfg: *spec.Kafka, id: id}, nil
	}}
}

type kafkaWriter struct {
	cfg flow.Kafka
	// id is the transactional id, and the consumer group that records the committed pids. It is
	// the same in every run, so the broker ends any transaction that a killed run left open.
	id     string
	client *kafka.Client // nil after a failure: a new one starts from a known state

	pid            string
	recentPIDs     []string
	produceErr     *atomic.Pointer[error] // the first record of the pid that failed
	records, bytes int                    // since the last flush
}

func (w *kafkaWriter) Open(ctx context.Context, pid string) error {
	if w.client == nil {
		if err := w.connect(ctx); err != nil {
			return err
		}
	}
	w.pid, w.produceErr, w.records, w.bytes = pid, new(atomic.Pointer[error]), 0, 0
	err := w.begin(ctx)
	if err == nil && slices.Contains(w.recentPIDs, pid) {
		w.abort(ctx)
		return ErrDelivered
	}
	if err != nil {
		err = w.client.Explain(err)
		w.Release()
	}
	return err
}

func (w *kafkaWriter) connect(ctx context.Context) (err error) {
	var limit atomic.Int32
	limit.Store(defaultMessageBytes)
	w.client, err = kafka.Connect(ctx, w.cfg,
		kgo.TransactionalID(w.id), kgo.TransactionTimeout(transactionTimeout), kgo.DefaultProduceTopic(w.cfg.Topic),
		kgo.MaxBufferedRecords(2*flushRecords), kgo.ProducerBatchMaxBytesFn(func(string) int32 { return limit.Load() }))
	if err == nil {
		limit.Store(w.messageLimit(ctx))
	}
	return err
}

// messageLimit returns the topic's max.message.bytes, or Kafka's default if the account may not see it.
func (w *kafkaWriter) messageLimit(ctx context.Context) int32 {
	limit, err := strconv.Atoi(w.client.Settings(ctx)["max.message.bytes"])
	if err != nil {
		return defaultMessageBytes
	}
	return int32(min(max(limit, 1024), maxMessageBytes))
}

// begin takes over the transactional id before it reads the committed pids, so that
// no earlier producer can commit another afterwards.
func (w *kafkaWriter) begin(ctx context.Context) error {
	if err := w.client.BeginTransaction(); err != nil {
		return err
	}
	return kafka.Retry(ctx, func(ctx context.Context) (err error) {
		_, _, err = w.client.ProducerID(ctx)
		if err == nil {
			w.recentPIDs, err = w.readCommittedPIDs(ctx)
		}
		return err
	})
}

func (w *kafkaWriter) Process(ctx context.Context, recID int64, change Change) error {
	record := &kgo.Record{
		Key:   appendKey(nil, change),
		Value: appendRecord(nil, w.pid, recID, change),
		Headers: []kgo.RecordHeader{
			{Key: "pid", Value: []byte(w.pid)},
			{Key: "rec_id", Value: strconv.AppendInt(nil, recID, 10)},
		},
	}
	w.records, w.bytes = w.records+1, w.bytes+len(record.Value)
	produceErr := w.produceErr
	// The record is sent after this call returns, so ctx must not cancel it. Close commits or aborts it.
	w.client.Produce(context.WithoutCancel(ctx), record, func(_ *kgo.Record, err error) {
		if err != nil {
			produceErr.CompareAndSwap(nil, &err)
		}
	})
	if w.records < flushRecords && w.bytes < flushBytes {
		return nil
	}
	return w.client.Explain(w.flush(ctx))
}

func (w *kafkaWriter) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*kafka.Timeout)
	defer cancel()
	w.records, w.bytes = 0, 0
	err := w.client.Flush(ctx)
	if produceErr := w.produceErr.Load(); produceErr != nil {
		return *produceErr
	}
	return err
}

func (w *kafkaWriter) Close(ctx context.Context, failure error) (err error) {
	if failure == nil {
		err = w.client.Explain(w.commit(ctx))
		if err == nil {
			return nil
		}
	}
	w.abort(ctx)
	return err
}

func (w *kafkaWriter) commit(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	if err := kafka.Retry(ctx, w.recordPID); err != nil {
		return err
	}
	ending, cancel := context.WithTimeout(ctx, kafka.Timeout)
	defer cancel()
	if err := w.client.EndTransaction(ending, kgo.TryCommit); err != nil {
		return err
	}
	return kafka.Retry(ctx, w.confirmCommitted)
}

// abort ends the transaction, which unblocks consumers. If that fails, the broker
// aborts it when the next client takes the id, or at the timeout.
func (w *kafkaWriter) abort(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	_ = errors.Join(w.client.AbortBufferedRecords(ctx), w.client.EndTransaction(ctx, kgo.TryAbort))
	w.Release()
}

func (w *kafkaWriter) Release() {
	if w.client != nil {
		w.client.Close()
		w.client = nil
	}
}
