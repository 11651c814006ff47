package runner

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/value"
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

	Report   func(Summary)  // hears of each batch
	Progress func(Progress) // may be nil
}

// Defaults of a Job.
const (
	DefaultBatchRows     = 100_000
	DefaultBatchInterval = time.Second
	// A transaction's writes stay in one TiDB server's memory, 1 GiB by default, until it commits.
	tidbTransactionRows = 200_000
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

	Events      int64 `json:"events"`
	Skipped     int64 `json:"skipped"`
	Quarantined int64 `json:"quarantined"`
	TooOld      int64 `json:"too_old"`
	Forgotten   int64 `json:"forgotten"`
	Repeated    int64 `json:"repeated"`
	Overruled   int64 `json:"overruled"`
	Late        int64 `json:"late"`
	Opened      int64 `json:"opened"`
	Closed      int64 `json:"closed"`
	Corrected   int64 `json:"corrected"`

	Seconds float64 `json:"seconds"`
}

// add takes in a ledger row as lower.Books.FindBatch gives it.
func (s *Summary) add(entry []value.Value) {
	s.Batch = engine.Integer(entry[0])
	for i, count := range []*int64{
		&s.Events, &s.Skipped, &s.Quarantined, &s.TooOld, &s.Forgotten, &s.Repeated, &s.Overruled, &s.Late, &s.Opened, &s.Closed, &s.Corrected,
	} {
		*count += engine.Integer(entry[2+i])
	}
}

func (j *Job) check(r *Runner) error {
	source := r.spec.Settings.Source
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
	case len(j.BatchID) > lower.MaxBatchID-sliceSuffix || strings.HasPrefix(j.BatchID, "scd2c ") || strings.ToValidUTF8(j.BatchID, "") != j.BatchID:
		return fault.Usagef("a batch's id is text of at most %d bytes that does not start with %q", lower.MaxBatchID-sliceSuffix, "scd2c ")
	case j.BatchRows < 0 || j.BatchInterval < 0 || j.TransactionRows < 0:
		return fault.Usagef("--batch-rows, --batch-interval and --transaction-rows cannot be negative")
	}
	return nil
}

// sliceSuffix is the room that an id leaves for sliceID.
const sliceSuffix = 25

func sliceID(id string, slice, of int64) string {
	if slice == of-1 {
		return id
	}
	return fmt.Sprintf("%s#%d/%d", id, slice+1, of)
}
