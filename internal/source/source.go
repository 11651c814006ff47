package source

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/retry"
)

// Limits bound a micro-batch.
type Limits struct {
	Rows     int           // the most records in a batch
	Interval time.Duration // the longest that a record waits for its batch; also the pause between polls
	Follow   bool          // wait for more instead of ending with what is there
	// Warn, if set, is told of failures that a followed source keeps retrying.
	Warn func(message string)
}

const (
	defaultRows     = 100_000
	defaultInterval = time.Second
	// MaxBatchBytes ends a batch however few rows it has, since a batch is held in memory.
	MaxBatchBytes = 32 << 20
	// JSONSuffix is added to the name of a JSON batch, so that it is not taken for CSV if its first line is bad.
	JSONSuffix = ".jsonl"
)

// WithDefaults fills in the fields that are zero.
func (l Limits) WithDefaults() Limits {
	if l.Rows <= 0 {
		l.Rows = defaultRows
	}
	if l.Interval <= 0 {
		l.Interval = defaultInterval
	}
	if l.Warn == nil {
		l.Warn = func(string) {}
	}
	return l
}

// Sleep returns early, with its error, if ctx ends.
func Sleep(ctx context.Context, d time.Duration) error { return retry.Sleep(ctx, d) }

// Batch is a micro-batch of undecoded records.
type Batch struct {
	Source format.Source
	// ID names a batch by its position. It is empty for a source without positions.
	ID string
	// From and To are the source's position before and after the batch. To is
	// stored in the batch's transaction. Both are empty for a source without one.
	From, To string
}

// Stream yields the micro-batches of a live source.
type Stream interface {
	// Next waits for a batch. It returns io.EOF when the source has ended.
	Next(ctx context.Context) (*Batch, error)
	// Applied says that the batch is committed.
	Applied(ctx context.Context, batch *Batch)
	Close() error
}
