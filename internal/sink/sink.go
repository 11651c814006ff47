package sink

import (
	"context"
	"errors"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Writer receives one partition of one batch at a time.
type Writer interface {
	// Open may return ErrDelivered.
	Open(ctx context.Context, pid string) error
	Process(ctx context.Context, recID int64, change Change) error
	// Close is called whenever Open succeeded, with the error if there was one.
	// The pid is done only once Close returns nil.
	Close(ctx context.Context, err error) error
}

// ErrDelivered is what Open returns for a pid that the sink already has. The pid
// is then done, without a call of Process or Close.
var ErrDelivered = errors.New("the sink already has this pid")

// Releaser is a Writer that keeps something, such as a connection, from one pid
// to the next. Release is called when no more pids will come.
type Releaser interface {
	Release()
}

// Destination is a sink of a flow.
type Destination struct {
	Name       string
	Partitions int // for batches that have no stored number yet; at least 1
	// NewWriter is called once for each partition that gets changes, so a Writer
	// need not be safe for concurrent use. Calls for different partitions may overlap.
	// An older batch may have more partitions than Partitions.
	NewWriter func(partition int) (Writer, error)
	// Prepare, if set, is called before any partition of a batch is opened, even if the
	// batch is empty. A retry calls it again, perhaps after some partitions are written.
	// So if it must act only once, it has to remember Batch.Name.
	Prepare func(ctx context.Context, batch *Batch) error
}

// Shape describes the rows of one batch of a change log.
type Shape struct {
	Columns []value.Column // as show prints them
	Key     []int          // the indexes in Columns of the flow's keys, or of an aggregate's groups
	// Bare is set in a batch that erases keys. It is the indexes of the key and the interval,
	// which is all of an old row that a folder, a bucket or a topic gets.
	Bare []int
}

// Change is an insert (Old is nil), a delete (New is nil) or an update.
type Change struct {
	Shape    *Shape
	Old, New []value.Value
	// RowID is 64 hex digits that identify the row across changes: one version of a key, a key
	// under scd 1, or a group. The visible columns cannot: two versions may start at the same time.
	RowID string
}

// Log is the stored change log, with each sink's progress through it. Its methods
// are safe for concurrent use, and hold no database open between calls.
type Log interface {
	// Next returns the sink's oldest undelivered batch, or nil. The first call for
	// a batch stores partitions with it; later calls return the stored number.
	Next(ctx context.Context, sink string, partitions int) (*Batch, error)
	// Read passes each change of the batch to each, in an order that is the same on every engine.
	Read(ctx context.Context, sink string, batch *Batch, each func(Change) error) error
	// PartitionDone records that one partition of the batch is delivered.
	PartitionDone(ctx context.Context, sink string, batch *Batch, partition int) error
	// BatchDone moves the sink past the batch, clears its failure and trims the log.
	BatchDone(ctx context.Context, sink string, batch *Batch) error
	// Failed records why the sink is behind, for status.
	Failed(ctx context.Context, sink string, reason string) error
}

// Batch is one batch of the log on its way to one sink.
type Batch struct {
	Flow       string // the name of the target, or of the aggregate
	Number     int64
	Token      string // hex digits that tell this batch from one of the same number before a reset
	Partitions int
	Done       []int // the partitions already delivered
	// Whole marks a batch that holds every row of the table, as a sink's first batch does.
	// A mirror drops its old rows before applying it. Its pids end in -whole.
	Whole bool
	// Erases marks a batch that forget made.
	Erases bool
	// Previous is the last batch that had changes for the sink, or nil.
	Previous *Batch
	// HasChanges is known once the batch has been read.
	HasChanges bool
}
