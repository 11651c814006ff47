package source

import (
	"cmp"
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/format"
)

// Limits bound a micro-batch.
type Limits struct {
	Rows      int           // the most records in a batch
	Interval  time.Duration // the longest that a record waits for its batch; also the pause between polls
	Follow    bool          // wait for more instead of ending with what is there
	FromStart bool          // read a topic from the earliest messages that it still has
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

// Chunk is the undecoded records of one micro-batch.
type Chunk struct {
	Source format.Source
	// ID names a batch by its position. It is empty for a source without positions.
	ID string
	// From and To are the source's position before and after the batch. To is
	// stored in the batch's transaction. Both are empty for a source without one.
	From, To string
}

// Stream cuts a pipe or a topic into chunks of whole records.
type Stream interface {
	// Next waits for a batch. It returns io.EOF when the source has ended.
	Next(ctx context.Context) (*Chunk, error)
	// Applied says that the batch is committed.
	Applied(ctx context.Context, chunk *Chunk)
	Close() error
}

// FromStream makes a Source of a stream. Name, if set, names its batches, and position is the name under which its position is stored.
func FromStream(s Stream, name, position string) Source { return streamSource{s, name, position} }

type streamSource struct {
	Stream
	name, position string
}

func (s streamSource) Next(ctx context.Context) (*Batch, error) {
	chunk, err := s.Stream.Next(ctx)
	if err != nil {
		return nil, err
	}
	b := &Batch{
		Name: cmp.Or(s.name, chunk.Source.Name), Parts: []format.Source{chunk.Source}, Position: Position{s.position, chunk.To},
		Unreplayable: chunk.ID == "", Ack: func(ctx context.Context, _ int64) { s.Applied(ctx, chunk) },
	}
	if err := b.Hash(); err != nil {
		return nil, err
	}
	// A pipe may send the same lines twice and mean it; a topic may be made again with the same offsets.
	b.ID = chunk.ID + " " + b.Content[:12]
	if b.Unreplayable {
		b.ID = UniqueID("pipe")
	}
	return b, nil
}
