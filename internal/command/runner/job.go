package runner

import (
	"io"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Job is one call of run.
type Job struct {
	Files     []string // in place of the spec's source; "-" is Stdin
	Stdin     io.Reader
	StdinName string // names Stdin in messages, and hints at its format

	BatchID      string
	At           string // a snapshot's version
	Replace      bool
	AllowEmpty   bool
	AllowDeletes bool
	DryRun       bool
	Quarantined  bool // try the quarantined rows again, in place of any source
	Again        bool // apply what the ledger has already

	RequireInput bool // fail if the files give no batch, not even one to skip

	Follow          bool
	FromStart       bool // read a topic or a table from its start, whatever was stored
	BatchRows       int
	BatchInterval   time.Duration
	TransactionRows int64 // split a larger batch by key; 0 leaves it to the engine

	Report   func(Summary)  // hears of each batch; may be nil
	Progress func(Progress) // may be nil

	// These are for a follower, and each may be nil.
	Monitor Monitor
	Started func()        // is called, perhaps often, once the flow has a batch and so has tables to read
	Healthy func()        // is called once, when a batch is applied or the source is found empty
	Slots   chan struct{} // shared by the flows of a process; a batch holds a place in it while it is applied

	noBatch bool // it only makes the flow ready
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
	Undone  bool    `json:"undone,omitempty"` // it was skipped because its batch was undone

	store.Counts
	Redated int64 `json:"redated,omitempty"` // versions that start at their snapshot's version, not at their valid_time

	Seconds float64 `json:"seconds"`
}

func (s *Summary) add(entry *store.Entry) {
	s.Batch = entry.Batch
	s.Add(entry.Counts)
}

func (j *Job) check(source flow.Source) error {
	fromFiles := len(j.Files) > 0
	switch {
	case j.Quarantined && (fromFiles || j.Follow || j.Again || j.FromStart || j.Replace || j.At != "" || j.BatchID != "" || j.TransactionRows > 0):
		return diag.Spec.Errorf("--quarantined reads only the rows that were set aside, as they came").
			WithHint("give it no files, and besides only --dry-run or --json")
	case !fromFiles && !j.Quarantined && len(source.Files) == 0 && source.Table.Name == "" && source.Kafka == nil:
		return diag.Spec.Errorf("there is nothing to read").
			WithHint("name files after the spec, or give the spec a source")
	case !source.Snapshots && (j.At != "" || j.Replace || j.AllowEmpty || j.AllowDeletes):
		return diag.Spec.Errorf("--at, --replace, --allow-empty and --allow-deletes are for snapshots").
			WithHint("if each input is a whole table, set source.snapshots: true")
	case j.Follow && (j.DryRun || j.BatchID != "" || j.At != ""):
		return diag.Spec.Errorf("--follow makes many batches, so it does not go with --dry-run, --batch-id or --at")
	case j.Follow && !fromFiles && source.Table.Name != "" && source.Cursor == "" && !source.Snapshots:
		return diag.Spec.Errorf("--follow needs to know which rows of %s are new", source.Table).
			WithHint("set source.cursor to a column that grows")
	case j.RequireInput && (j.Follow || j.Quarantined):
		return diag.Spec.Errorf("--require-input does not go with --follow or --quarantined").
			WithHint("scd2c status --check --max-age tells of a feed that has gone silent")
	case j.Again && (j.Follow || !fromFiles && j.At == ""):
		return diag.Spec.Errorf("--again is for files that are named, and not followed").
			WithHint("name the file to apply again after the spec")
	case j.FromStart && (fromFiles || source.Kafka == nil && source.Cursor == ""):
		return diag.Spec.Errorf("--from-start is for a Kafka source, or a table with a cursor")
	case j.BatchID != "" && !fromFiles && source.Kafka != nil:
		return diag.Spec.Errorf("the batches of a topic are named by their offsets, so --batch-id does not apply")
	case len(j.BatchID) > schema.MaxBatchID-sliceSuffix || strings.HasPrefix(j.BatchID, "scd2c ") || strings.ToValidUTF8(j.BatchID, "") != j.BatchID:
		return diag.Spec.Errorf("a batch's id is text of at most %d bytes that does not start with %q", schema.MaxBatchID-sliceSuffix, "scd2c ")
	case j.BatchRows < 0 || j.BatchInterval < 0 || j.TransactionRows < 0:
		return diag.Spec.Errorf("--batch-rows, --batch-interval and --transaction-rows cannot be negative")
	}
	return nil
}
