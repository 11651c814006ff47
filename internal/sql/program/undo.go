package program

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Knowledge says which batches count: those up to Batch that are not Undone.
type Knowledge struct {
	Batch int64
	// Undone takes in the neighbours of undone batches that brought no events, so that the batch next to a span is one
	// that counts.
	Undone Batches
}

// Counts is the condition that a batch counts.
func (k Knowledge) Counts(batch ir.Expr) ir.Expr {
	return ir.And(batch.Le(ir.Int(k.Batch)), ir.Not(k.Undone.Holds(batch)))
}

// Undo asks for batches to be taken back.
type Undo struct {
	Batches Batches
	After   Knowledge // its Batch is the flow's last

	Truncates   bool // the batches brought some
	Quarantined bool // they set rows aside
	Released    bool // they let rows in from the quarantine
	Versions    []VersionChange
}

// VersionChange is a snapshot version that an undo removes, or gives back to the snapshot that was replaced.
type VersionChange struct {
	Version string
	Scope   []string
	Back    Batches // those of that snapshot, if there is one
	Content string  // its digest
	At      int64   // a batch after which the stored events still said what it did
}

// UndoSteps is an undo, whole and as its preview needs it.
type UndoSteps struct {
	Program ir.Program // all of it
	Preview ir.Program // works out what would change
	// Differences has a row for each that leaves the target or enters it, once Preview or Program has run.
	Differences *ir.Table
}

// The roles that an event can play in its key's history.
const (
	Opened     = "opened a version"
	NoChange   = "changed nothing"
	Deleted    = "deleted"
	Truncated  = "truncated"
	Current    = "is the current row"
	Superseded = "superseded"
	LostTie    = "lost a tie"
	Repeated   = "repeated"
	Undone     = "undone"
	Replaced   = "replaced"
)

// Explanation is the queries that list one key's events. Each gives the event's sequence first.
type Explanation struct {
	// Events goes on with the batch, whether the event counts, whether it wins its tie, whether it is a delete, its
	// time or NULL, and its values and flags.
	Events ir.Query
	// Roles goes on with the role of each sequence's winner, and its batch.
	Roles ir.Query
	// Repeats goes on with the first and the last batch that repeated an event. It has no Rows if the flow records
	// none.
	Repeats ir.Query
}

// Question narrows a query about the past to the keys that start with some values.
type Question struct {
	Knowledge
	Key []value.Value
}
