package runner

import (
	"io"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/schema"
	"github.com/scd2c/scd2c/internal/store"
)

// Job is one call of run.
type Job struct {
	Files     []string // in place of the spec's source; "-" is Stdin
	Stdin     io.Reader
	StdinName string // names Stdin in messages, and hints at its format

	BatchID    string
	At         string // a snapshot's version
	Replace    bool
	AllowEmpty bool
	DryRun     bool

	Follow          bool
	FromStart       bool // read a topic from its earliest messages, whatever was stored
	BatchRows       int
	BatchInterval   time.Duration
	TransactionRows int64 // split a larger batch by key; 0 leaves it to the engine

	Report   func(Summary)  // hears of each batch; may be nil
	Progress func(Progress) // may be nil
}

// Defaults of a Job.
const (
	DefaultBatchRows     = 100_000
	DefaultBatchInterval = time.Second
)

// Progress says how far a batch has come.
type Progress struct {
	Batch       string
	Doing       string
	Done, Total int64
}

// Outcome is what became of a batch.
type Outcome string

// The outcomes.
const (
	Applied Outcome = "applied"
	Skipped Outcome = "skipped" // it was applied before
	Tried   Outcome = "dry-run"
)

// Summary tells what a batch did. Its JSON is what run --json prints.
type Summary struct {
	Outcome Outcome `json:"status"`
	Batch   int64   `json:"batch"`
	ID      string  `json:"batch_id"`
	Source  string  `json:"source"`
	Version string  `json:"version,omitempty"`

	store.Counts

	Seconds float64 `json:"seconds"`
}

func (s *Summary) add(entry *store.Entry) {
	s.Batch = entry.Batch
	s.Add(entry.Counts)
}

func (j *Job) check(source flow.Source) error {
	fromFiles := len(j.Files) > 0
	switch {
	case !fromFiles && len(source.Files) == 0 && source.Table.Name == "" && source.Kafka == nil:
		return fault.Usagef("there is nothing to read\nhint: name files after the spec, or give the spec a source")
	case !source.Snapshots && (j.At != "" || j.Replace || j.AllowEmpty):
		return fault.Usagef("--at, --replace and --allow-empty are for snapshots\nhint: if each input is a whole table, set source.snapshots: true")
	case j.Follow && (j.DryRun || j.BatchID != "" || j.At != ""):
		return fault.Usagef("--follow makes many batches, so it does not go with --dry-run, --batch-id or --at")
	case j.Follow && !fromFiles && source.Table.Name != "" && source.Cursor == "" && !source.Snapshots:
		return fault.Usagef("--follow needs to know which rows of %s are new\nhint: set source.cursor to a column that grows", source.Table)
	case j.FromStart && (fromFiles || source.Kafka == nil):
		return fault.Usagef("--from-start is for a Kafka source")
	case j.BatchID != "" && !fromFiles && source.Kafka != nil:
		return fault.Usagef("the batches of a topic are named by their offsets, so --batch-id does not apply")
	case len(j.BatchID) > schema.MaxBatchID-sliceSuffix || strings.HasPrefix(j.BatchID, "scd2c ") || strings.ToValidUTF8(j.BatchID, "") != j.BatchID:
		return fault.Usagef("a batch's id is text of at most %d bytes that does not start with %q", schema.MaxBatchID-sliceSuffix, "scd2c ")
	case j.BatchRows < 0 || j.BatchInterval < 0 || j.TransactionRows < 0:
		return fault.Usagef("--batch-rows, --batch-interval and --transaction-rows cannot be negative")
	}
	return nil
}
