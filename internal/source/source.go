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
	// Warn, if set, hears of trouble that a followed source waits out.
	Warn func(message string)
}

const (
	defaultRows     = 100_000
	defaultInterval = time.Second
	// MaxBatchBytes ends a batch whatever its rows, since a batch is held in memory.
	MaxBatchBytes = 32 << 20
	// JSONSuffix on a batch's name keeps one that starts with a bad line from being taken for CSV.
	JSONSuffix = ".jsonl"
)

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
	// ID is set where the position names the batch; otherwise its content does.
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
