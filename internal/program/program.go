// Package program is what the compiler and its callers agree on: how a batch
// is asked for, the table and the variables that a caller fills, and the steps that come back.
//
// The package imports no driver and no dialect.
package program

import (
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// Options say how batches come, and to what engine.
type Options struct {
	// Engine chooses among the ways to lower a strategy. With no capabilities, the steps run on every engine.
	Engine ir.Capabilities

	FromTable bool // a batch is read from source.table, not loaded by the caller
	BatchRows int  // the most rows that one read by cursor takes; 0 for all
	Split     bool // a batch is split by key into slices, each a transaction
}

// Batch is the steps that apply one batch, in the order in which they run.
type Batch struct {
	Input    Input
	Read     []ir.Step // fills Input from source.table, before the transaction
	Work     []ir.Step // makes the other work tables afresh, before the transaction
	Check    []ir.Step // the part of the transaction that can refuse the batch
	Write    []ir.Step
	Advance  []ir.Step // moves a source table's cursor, in the batch's last transaction
	Position []ir.Step // stores another source's position there; run once for each name that has moved
}

// Part picks from a script.
type Part string

// The parts.
const (
	Whole     Part = ""
	Setup     Part = "setup" // what runs once
	EachBatch Part = "batch"
)

// The variables that a caller sets for a batch.
var (
	BatchID    = ir.Var("batch_id", ir.Text)
	Content    = ir.Var("content", ir.Text)
	Source     = ir.Var("source", ir.Text)
	AllowEmpty = ir.Var("allow_empty", ir.Boolean)
	Slice      = ir.Var("slice", ir.BigInt)
	Slices     = ir.Var("slices", ir.BigInt)
	FirstBatch = ir.Var("first_batch", ir.BigInt) // the number of the first slice's batch

	PositionName = ir.Var("position_name", ir.Text)
	OldPosition  = ir.Var("old_position", ir.Text)
	Position     = ir.Var("position", ir.Text)
)

// Version is the variable that holds a snapshot's version.
func Version(f *flow.Flow) ir.Expr { return ir.Var("version", f.Version) }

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
	Deleted    string      // a column that marks rows which stand for a gap, if there is one
	OpenEnd    value.Value // an end from which on a row counts as current, if not only NULL does
	Absent     []string    // stored columns that it lacks: the sequence, which Start then stands for
}
