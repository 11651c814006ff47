package runner

import (
	"cmp"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/sources"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Job is one call of run.
type Job struct {
	Files     []string // in place of the spec's source; "-" is Stdin
	Stdin     io.Reader
	StdinName string // names Stdin in messages, and hints at its format

	RunID        string // once a run with this id has finished, later ones do nothing
	AfterFailure bool   // a flow before this one has failed, so there may be more to do under RunID

	BatchID      string
	At           string // a snapshot's version
	Replace      bool
	AllowEmpty   bool
	AllowDeletes bool
	DryRun       bool
	Quarantined  bool // try the quarantined rows again, in place of any source
	Again        bool // apply what the ledger has already

	RequireInput bool // fail if the files give no batch, not even one to skip
	AwaitInputs  bool // a joined flow has nothing to do until each input has a batch, as under Follow

	Follow          bool
	FromStart       bool // read the source from its start, whatever position was stored
	BatchRows       int
	BatchInterval   time.Duration
	TransactionRows int64 // split a larger batch by key; 0 leaves it to the engine

	Report   func(Summary)  // hears of each batch; may be nil
	Progress func(Progress) // may be nil

	// These are for a follower, and each may be nil.
	Monitor Monitor
	Started func()          // is called, perhaps often, once the flow has a batch and so has tables to read
	Healthy func()          // is called once, when a batch is applied or the source is found empty
	Wake    <-chan struct{} // has a value once a flow that this one reads has had a batch
	Slots   chan struct{}   // shared by the flows of a process; a batch holds a place in it while it is applied

	noBatch bool // it only makes the flow ready
}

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
	Idle    Outcome = "idle" // of a whole run, which had no batch
)

// Summary tells what a batch did. Its JSON is what run --json prints.
type Summary struct {
	Outcome Outcome `json:"status"`
	Batch   int64   `json:"batch"`
	ID      string  `json:"batch_id"`
	Source  string  `json:"source"`
	Version string  `json:"version,omitempty"`
	Undone  bool    `json:"undone,omitempty"` // it was skipped because its batch was undone

	RunID    string `json:"run_id,omitempty"`
	WholeRun bool   `json:"-"` // it stands for all the batches of a run that had finished
	Joined   bool   `json:"-"` // it is a joined flow's, so its events are the rows that it worked out

	store.Counts
	Redated int64 `json:"redated,omitempty"` // versions that start at their snapshot's, not at their valid_time

	Seconds float64 `json:"seconds"`
}

func (s *Summary) add(entry *store.Entry) {
	s.Batch = entry.Batch
	s.Add(entry.Counts)
}

// For leaves out the flags that are for other kinds of flow, since a folder has several kinds.
func (j *Job) For(s *spec.Spec) Job {
	own := *j
	own.FromStart = j.FromStart && sources.HasPosition(source.Request{Spec: s})
	own.Quarantined = j.Quarantined && !s.IsJoined()
	if !s.Settings.Source.Snapshots {
		own.Again = j.Again && j.At == ""
		own.At, own.Replace, own.AllowEmpty, own.AllowDeletes = "", false, false, false
	}
	return own
}

// check refuses flags that do not go together, or not with the spec. The source has a check of its own.
func (j *Job) check(s *spec.Spec) error {
	const longestID = schema.MaxBatchID - sliceSuffix
	fromFiles := len(j.Files) > 0
	shapesBatches := j.Again || j.FromStart || j.Replace || j.At != "" || j.BatchID != "" || j.TransactionRows > 0
	switch {
	case s.IsJoined() && (j.Quarantined || j.Again):
		return diag.Spec.Errorf("%s is a joined flow, so it has nothing to apply again", s.Target).
			WithHint("give --quarantined or --again to a flow that it reads")
	case j.Quarantined && (fromFiles || j.Follow || shapesBatches):
		return diag.Spec.Errorf("--quarantined reads only the rows that were set aside, as they came").
			WithHint("give it no files, and besides only --dry-run or --json")
	case !s.Settings.Source.Snapshots && (j.At != "" || j.Replace || j.AllowEmpty || j.AllowDeletes):
		return diag.Spec.Errorf("--at, --replace, --allow-empty and --allow-deletes are for snapshots").
			WithHint("if each input is a whole table, set source.snapshots: true")
	case j.Follow && (j.DryRun || j.BatchID != "" || j.At != ""):
		return diag.Spec.Errorf("--follow makes many batches, so it does not go with --dry-run, --batch-id or --at")
	case j.Follow && j.RunID != "":
		return diag.Spec.Errorf("--follow never finishes, so it does not go with --run-id")
	case j.RequireInput && (j.Follow || j.Quarantined):
		return diag.Spec.Errorf("--require-input does not go with --follow or --quarantined").
			WithHint("scd2c status --check --max-age tells of a feed that has gone silent")
	case j.Again && (j.Follow || !fromFiles && j.At == ""):
		return diag.Spec.Errorf("--again is for files that are named, and not followed").
			WithHint("name the file to apply again after the spec")
	case len(j.BatchID) > longestID || strings.HasPrefix(j.BatchID, "scd2c ") || !utf8.ValidString(j.BatchID):
		return diag.Spec.Errorf(`a batch's id is text of at most %d bytes that does not start with "scd2c "`, longestID)
	case j.BatchRows < 0 || j.BatchInterval < 0 || j.TransactionRows < 0:
		return diag.Spec.Errorf("--batch-rows, --batch-interval and --transaction-rows cannot be negative")
	case j.At != "" && s.HasVersionColumn():
		return diag.Spec.Errorf("--at does not go with source.version_from, since the rows have their versions")
	}
	return nil
}

// request is what the job asks of its source.
func (j *Job) request(c session.Config) source.Request {
	limits := source.Limits{
		Rows: j.BatchRows, Interval: j.BatchInterval, Follow: j.Follow, FromStart: j.FromStart, Warn: c.Options.Note,
		Wake: j.Wake,
	}
	if j.Monitor != nil {
		limits.Measured = j.Monitor.SourceLog
	}
	return source.Request{
		Spec: c.Spec, Files: j.Files, Stdin: j.Stdin, StdinName: cmp.Or(j.StdinName, "standard input"),
		BatchID: j.BatchID, At: j.At, Replace: j.Replace, RequireInput: j.RequireInput, Limits: limits.WithDefaults(),
	}
}

// Monitor hears how a follower is doing, beyond the batches that it reports.
type Monitor interface {
	// Behind says that input has come, or that the source has no more for now.
	Behind(behind bool)
	// Retrying says that a failure which may pass is being tried again.
	Retrying()
	// Refused says that a snapshot deletes too much, and is passed over.
	Refused()
	// SourceLog is as source.Limits.Measured.
	SourceLog(behind, held int64)
	// SinkLag says how many batches a sink has yet to receive.
	SinkLag(sink string, batches int64, failing bool)
}

type unmonitored struct{}

func (unmonitored) Behind(bool)                 {}
func (unmonitored) Retrying()                   {}
func (unmonitored) Refused()                    {}
func (unmonitored) SourceLog(_, _ int64)        {}
func (unmonitored) SinkLag(string, int64, bool) {}
