package source

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Source gives the batches of a run, in order.
type Source interface {
	// Next waits for a batch. It returns io.EOF after the last.
	Next(ctx context.Context) (*Batch, error)
	// Committed says that a batch's Position is stored for good, so that what came before it may be let go.
	Committed(ctx context.Context, position string)
	Close() error
}

// Kind is a kind of source. Only Open must be set.
type Kind struct {
	Open func(context.Context, Request) (Source, error)
	// Check refuses a request before the flow's database is touched.
	Check func(context.Context, Request) error
	// Incomplete lists the input that is there, and makes no batch yet.
	Incomplete func(context.Context, Request) ([]Wait, error)

	PositionName string // under which the positions of its batches are stored
	InDatabase   bool   // as its batches are
}

// Request is what a run asks of its source.
type Request struct {
	Spec     *spec.Spec
	Position string        // of the last batch that committed; empty if there is none
	Stored   *flow.Meaning // nil before the flow's first batch
	Sharers  Sharers       // nil if the run stores nothing; not for use in Next

	Files     []string // in place of the spec's source; "-" is Stdin
	Stdin     io.Reader
	StdinName string

	BatchID, At           string // as the flags of these names
	Replace, RequireInput bool
	Limits
}

// Sharers is a list, in the flow's database, of the flows that follow a log.
type Sharers interface {
	// Read gives the flow's own entry, which is zero if it has none, and those of the others.
	Read(ctx context.Context) (own store.Sharer, others []store.Sharer, err error)
	// Write sets its own. The zero entry takes it off the list.
	Write(ctx context.Context, own store.Sharer) error
}

// Limits say how a source is cut into batches.
type Limits struct {
	Rows      int           // the most records in a batch
	Interval  time.Duration // the longest that a record waits for its batch; also the pause between polls
	Follow    bool          // wait for more instead of ending with what is there
	FromStart bool          // read from the earliest that the source still has
	// Wake, if set, has a value once a flow that this one reads has had a batch.
	Wake <-chan struct{}
	// Measured, if set, is told how many bytes of a log are unread, or -1, and how many its server holds for readers.
	Measured func(behind, held int64)
	// Warn, if set, is told of input that waits, and of failures that a followed source keeps retrying.
	Warn func(message string)
}

// Pause waits between two polls.
func (l Limits) Pause(ctx context.Context) error {
	select {
	case <-l.Wake:
	case <-time.After(l.Interval):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// The defaults of Limits.
const (
	DefaultRows     = 100_000
	DefaultInterval = time.Second
)

// MaxBatchBytes ends a batch that is held in memory, however few rows it has.
const MaxBatchBytes = 32 << 20

// JSONSuffix is added to the name of a JSON part, so that it is not taken for CSV if its first line is bad.
const JSONSuffix = ".jsonl"

// WithDefaults fills in the fields that are zero.
func (l Limits) WithDefaults() Limits {
	l.Rows, l.Interval = cmp.Or(l.Rows, DefaultRows), cmp.Or(l.Interval, DefaultInterval)
	if l.Warn == nil {
		l.Warn = func(string) {}
	}
	return l
}

// IsEmpty is the Reason of a file without a byte.
const IsEmpty = "is empty"

// Wait is input that is there, and not yet complete.
type Wait struct {
	Path     string    // of a file, or of a folder
	Reason   string    // reads on from the path, as in "is open for writing"
	Modified time.Time // when it was last written to
}
