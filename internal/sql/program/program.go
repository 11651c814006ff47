// Package program is what the compiler and its callers agree on: how a batch
// is asked for, the table and the variables that a caller fills, and the steps that come back.
//
// program.go has the options, the steps and the variables of a batch, and snapshot.go those that only snapshots have.
// input.go lays out the input table; direct.go fills it from a typed file, and copy.go and cursor.go from a table.
// batches.go, undo.go and erasure.go say what undo, explain and forget are asked. refresh.go has a joined flow's batch.
//
// The package imports no driver and no dialect.
package program

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Options say how batches come.
type Options struct {
	FromTable bool // a batch is read from source.table, not loaded by the caller
	// SourceColumns are those of source.table, if they are known. They decide among a column's from and default.
	SourceColumns []string
	ExactColumns  []string // the input columns that it holds in their own types, if those are known
	Floats        Floats   // its columns of 32-bit floats, if they are known
	SourceRowIDs  bool     // source.table has them, so that the engine can read it in parallel
	Apart         bool     // source.table is copied as if it were in another database
	BatchRows     int      // the most rows that one read by cursor takes; 0 for all
	BatchByBound  bool     // it takes them by a bound on the cursor, and so also all that tie with the last
	Split         bool     // a batch is split by key into slices, each a transaction
	First         bool     // the flow has no batch yet
	Sift          bool     // source.table is no view and needs no conversion, and Version is set before it is read
	Retry         bool     // a batch is the rows that earlier ones set aside
	LeftOut       []string // the versions to pass over, in a batch of several

	Doubts []flow.Doubt // the kinds that the caller has loaded into the table Doubts
}

// Batch is the steps that apply one batch, in the order in which they run.
type Batch struct {
	Cursor *Cursor   // set if source.table is read by source.cursor
	Copy   *Copy     // set if source.table is in another database
	Read   []ir.Step // fills the input table from source.table, before the transaction
	Sifts  bool      // Read leaves out the rows that the target shows, and fills Sifted
	Work   []ir.Step // makes the other work tables afresh, before the transaction
	Check  []ir.Step // the steps of the transaction that can refuse the batch
	// Deletions, for snapshots, gives a row of Deletion for each version, once Check has run.
	Deletions ir.Relation
	Write     []ir.Step
	// Redated has a row, once Write has run, for each version that starts at its snapshot's version and not at its
	// row's valid_time. It is nil for a flow that has none.
	Redated  ir.Relation
	Release  []ir.Step // takes the rows that Options.Retry has let in out of the quarantine
	Advance  []ir.Step // moves a source table's cursor, in the batch's last transaction
	Position []ir.Step // stores another source's position there; run once for each name that has moved
}

// Reading is all the steps that read source.table.
func (b Batch) Reading() []ir.Step { return slices.Concat(b.Cursor.Steps(), b.Read) }

// Section picks from a script.
type Section string

// The sections.
const (
	Whole     Section = ""
	Setup     Section = "setup" // what runs once
	EachBatch Section = "batch"
)

// The variables that a caller sets for a batch.
var (
	BatchID    = ir.Var("batch_id", ir.Text)
	Content    = ir.Var("content", ir.Text)
	Source     = ir.Var("source", ir.Text)
	Slice      = ir.Var("slice", ir.BigInt)
	Slices     = ir.Var("slices", ir.BigInt)
	FirstBatch = ir.Var("first_batch", ir.BigInt) // the number of the first slice's batch

	RetryFirst = ir.Var("retry_first", ir.BigInt) // the batches whose quarantined rows are tried again
	RetryLast  = ir.Var("retry_last", ir.BigInt)

	PositionName = ir.Var("position_name", ir.Text)
	OldPosition  = ir.Var("old_position", ir.Text)
	Position     = ir.Var("position", ir.Text)
)

// Verifying is the phase of the queries that verify reports on. The purpose of
// each says what is wrong with the keys that it gives.
const Verifying ir.Phase = "verify"

// MostFindings is the most keys that one such query gives.
const MostFindings = 21

// Catalog tells which columns a table has now; none if it does not exist.
type Catalog func(*ir.Table) []string

// OldHistory describes a history made by another tool, for adopt.
type OldHistory struct {
	Table      flow.TableName
	Start, End string
	ID         string      // a column of surrogate keys to keep, if there is one
	Home       flow.Home   // of the flow whose target it is, if it is one
	Forgets    bool        // it is the target of a flow that has forgotten keys
	Deleted    string      // a column that marks rows which stand for a gap, if there is one
	OpenEnd    value.Value // an end from which on a row counts as current, if not only NULL does
	Absent     []string    // stored columns that it lacks: the sequence, for which Start stands, and derived keys

	InclusiveEnds bool // an end is a version's last day, instant or number
	// These are set if nothing says so, and the rows must not suggest otherwise.
	EndsUnknown, OpenEndUnknown bool
}

// ErrSecretAsText refuses rows with secrets on an engine whose capabilities have RowsAsText.
var ErrSecretAsText = diag.Spec.Errorf(
	"this engine takes rows only as part of a statement, which it keeps and shows, so secret cannot be kept",
).WithHint("take the secret columns out before the rows come here, " +
	"or read them from a table of the cluster, with source.table")

// Floats names the input columns that source.table holds as floats.
type Floats struct {
	All    []string
	Stored []string // those of 32 bits that the flow's target already has as doubles
}
