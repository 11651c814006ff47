package schema

import (
	"math"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// The table Undo holds what target and aux have dropped, so that a batch can be taken back. It has four kinds of row:
//
//   - An event that lost a tie, was superseded, or was undone. Batch brought it, and UndoUntil dropped it.
//   - A repeat, without values. Every batch of events from Batch to UndoUntil also brought the event
//     of batch UndoRepeats.
//   - A key that the snapshot of Batch held, at the version in its sequence.
//   - A row that Absences has dropped.
var (
	UndoArrival = hidden("arrival", ir.BigInt) // an event's place in its batch, or one of the values below
	UndoUntil   = hidden("until", ir.BigInt)
	UndoRepeats = hidden("repeats", ir.BigInt)
)

// The values of UndoArrival that are no place. They are stored.
var (
	WasStored = ir.Int(math.MaxInt64) // the event won among those of its own batch
	IsRepeat  = ir.Int(-1)
	IsHeld    = ir.Int(-2)
	IsAbsence = ir.Int(-3)
)

// Forever is the UndoUntil of a row that is never trimmed.
var Forever = ir.Int(math.MaxInt64)

// Limit is a reason for which the batches up to some number have no undo records.
type Limit string

// The limits. They are stored.
const (
	Began     Limit = "began" // they are of format 1, or came while keep_undo was 0
	Expired   Limit = "expired"
	Compacted Limit = "compacted"
	TieRule   Limit = "tie rule"
)

// Columns of MetaTables.Limits and MetaTables.Released.
var (
	LimitReason = ir.Col("reason", ir.Word)
	ReleasedBy  = ir.Col("released_by", ir.BigInt)
)

func (l *Layout) layOutUndo() {
	if l.Flow.KeepUndo == 0 || l.Scratch {
		return
	}
	s, name := l.Stored, l.Flow.Target.Name
	l.Undo = l.beside("undo", "the events that target and aux have dropped, for undo",
		ir.Names(l.Keys, s.Seq, ir.Tuple{Batch, UndoArrival}), l.Indexed(l.Keys, s.Seq),
		ir.Required(Batch, UndoArrival, UndoUntil), ir.Optional(UndoRepeats, s.Deleted), l.payload())
	origins := func(of string, detail ir.Expr) *ir.Table {
		return l.beside("origins", "the batches that brought each "+of, ir.Names(s.Seq, l.Scope, ir.Tuple{Batch}),
			l.Indexed(s.Seq, l.Scope), ir.Required(Batch), ir.Optional(detail))
	}
	if l.Truncates != nil {
		l.Origins = origins("truncate", s.Time)
	} else if l.Snapshots != nil {
		l.Origins = origins("snapshot", LedgerContent)
	}
	if !l.Flow.Snapshots() { // an undo of a snapshot reads all keys, as the snapshot did
		later := Batch.Gt(ir.Int(1)) // the first batch is often most of the table, and then best found by a scan
		l.Target.Indexes = []ir.Index{{Name: companion(name, "batches"), Column: Batch.Name, Only: later}}
		l.Aux.Indexes = []ir.Index{{Name: companion(l.Stem(), "aux_batches"), Column: Batch.Name}}
	}
}

// UndoTables names all the tables of undo records, whether or not the flow keeps any.
// The limits come first, since they vouch for the rest.
func (l *Layout) UndoTables() []*ir.Table {
	records := l.named(l.Flow.Target.Name, "undo", "origins")
	return []*ir.Table{l.Meta.Limits, records[0], records[1], l.Meta.Released}
}
