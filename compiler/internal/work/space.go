// Package work is what the phases of a batch share: the flow's plan and stored
// layout, and the work tables through which events pass from one phase to the next.
//
// Every stored event is in exactly one of two tables: the target, if it is the
// last of a run, or aux. A batch copies the events that it can affect into
// Events, works out their runs there, and lists in Tagged the rows that differ.
package work

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// Where a gathered event comes from, and where it goes.
const (
	New      = "new"
	Anchor   = "anchor"   // the target row that stands for all before it
	Truncate = "truncate" // a delete that a truncate implies; never stored
	Restored = "restored" // what the snapshot after a late one said, which had been left out as no change
	Revived  = "revived"  // from the undo records
	Target   = "target"
	Aux      = "aux"
	Nowhere  = "nowhere"
)

// Space is one flow, ready to be lowered.
type Space struct {
	*schema.Layout
	Plan    plan.Plan
	Options program.Options
	Use     Use
	In      program.Input
	Event   EventColumns
	Filter  ir.Expr // where, under plan.AfterInheritance
	// InScript is set if the steps run by themselves, in the engine's own client.
	InScript bool

	Events, Reach, Ties, Losers, Tagged *ir.Table
	// Behind exists under plan.HighWater. It stays empty if the batch comes after all stored events.
	Behind  *ir.Table
	Current *ir.Table // under plan.Pairs
}

// EventColumns are the columns of the work tables, besides keys, values and flags.
type EventColumns struct {
	Seq     ir.Tuple
	Origin  ir.Expr
	Arrival ir.Expr // a new event's place in the batch, or the batch that brought a stored one
	Deleted ir.Expr
	Absent  ir.Expr // under absent_keys: keep, the delete only says that a snapshot lacks the key
	Time    ir.Expr
	Row     ir.Expr // a stored event's row id, on an engine that has them

	// What the target held, for a row that comes from it. An open end is NULL.
	OldFirst                   ir.Tuple
	OldStart, OldEnd, OldClock ir.Expr

	Refilled  ir.Expr // a value that is not Remembered has been inherited anew
	Rederived ir.Expr // a Formula has given another value than the event had

	// What tag works out.
	First             ir.Tuple
	Start, End, Clock ir.Expr
	GoesTo            ir.Expr
	Redated           ir.Expr // a new row opened the version at its snapshot's version, not at its own time
	Tied              ir.Expr // in a flow's first batch, the next event has the same sequence
	Replaced          ir.Expr // a row with the same primary key is sure to enter the target

	// Of the loser of a tie.
	Fate        ir.Expr
	Differences ir.Expr // the columns in which it differs from the winner
	Rival       ir.Expr // the winner's arrival, if that is new
	Original    ir.Expr // the winner's batch, if the loser is an exact copy of it
	Previous    ir.Expr // the batch of events before this one

	// Where the undo records of a feed are read.
	Place      ir.Expr // the event's schema.UndoArrival
	RepeatedBy ir.Expr // a batch that repeated it, and counts

	// In Reach.
	Anchor     ir.Tuple // the anchor's sequence, or NULL
	AnchorOpen ir.Expr
}

// Use is what a Space is for.
type Use int

// The uses.
const (
	Applying Use = iota
	Undoing
	Asking // one query, in which the work tables only name columns
)

// NewSpace lays out the work tables.
func NewSpace(l *schema.Layout, p plan.Plan, options program.Options, use Use) *Space {
	w := &Space{Layout: l, Plan: p, Options: options, Use: use, In: program.NewInput(l, options)}
	if w.FiltersLate() {
		w.Filter, _ = RowFilter(l)
	}
	w.nameEventColumns()
	e := w.Event
	if l.Flow.IsJoined() {
		w.layOutJoined()
		return w
	}
	w.Events = w.EventTable("events", "the batch's events, and the stored ones that they can affect")
	if gather := p.Reconcile.Gather; gather == plan.ByEnd || gather == plan.NarrowScan || gather == plan.OneScan {
		w.Events.Reopenable = true
		w.Aux.Reopenable = l.Scratch
	}

	if p.Reconcile.InOrder == plan.HighWater {
		w.Behind = schema.WorkTable("behind", "a stored sequence that is not before all of the batch's", nil,
			l.Indexed(e.Seq))
	}
	if p.Tag.Plain == plan.Pairs {
		w.Current = w.EventTable("current", "the current rows of the batch's keys")
		w.Current.Key = l.Keys.Names()
	}
	w.Reach = schema.WorkTable("reach", "how far back each touched key must be read", l.Keys.Names(),
		l.Indexed(l.Keys), l.Bounds(e.Anchor), ir.Required(e.AnchorOpen))
	w.Ties = schema.WorkTable("ties", "the keys and sequences that several events share", ir.Names(l.Keys, e.Seq),
		l.Indexed(l.Keys, e.Seq))
	w.Losers = w.EventTable("losers", "the events that give way to another",
		ir.Required(e.Fate), ir.Optional(e.Differences, e.Rival, e.Original, e.Previous))
	w.Tagged = w.EventTable("tagged", "the events that must be written or removed",
		l.Bounds(e.First, ir.Present(e.Start, e.End, e.Clock)), ir.Optional(e.Redated),
		choice(e.GoesTo, Aux, Nowhere, Target), ir.Optional(e.Tied), ir.Required(e.Replaced))
	return w
}

// layOutJoined is for a flow without events. A row's start never changes there, since that makes it another row.
func (w *Space) layOutJoined() {
	e := &w.Event
	e.Seq, e.OldFirst = nil, e.First
	w.Tagged = schema.WorkTable("tagged", "the rows that must be written or removed",
		ir.Names(w.Keys, e.First, ir.Tuple{e.Origin}), w.Indexed(w.Keys, e.First),
		choice(e.Origin, New, Anchor, Target), ir.Required(e.Arrival), ir.Optional(w.Values...),
		w.Bounds(ir.Present(e.OldEnd)), ir.Optional(e.Row), w.Bounds(ir.Present(e.End)),
		choice(e.GoesTo, Aux, Nowhere, Target), ir.Required(e.Replaced))
}

func (w *Space) nameEventColumns() {
	e, column, shown := &w.Event, w.WorkColumn, w.Flow.IntervalType()
	e.Seq, e.Anchor = w.WorkSequence("seq"), w.WorkSequence("anchor")
	e.Origin, e.GoesTo = column("origin", ir.Word), column("goes_to", ir.Word)
	e.Arrival, e.Deleted = column("arrival", ir.BigInt), column("deleted", ir.Boolean)
	e.Replaced, e.AnchorOpen = column("replaced", ir.Boolean), column("anchor_open", ir.Boolean)
	e.Fate, e.Differences, e.Rival = column("fate", ir.Word), column("differences", ir.Text), column("rival", ir.BigInt)
	if slices.ContainsFunc(w.Inheriting, func(f schema.Field) bool { return !w.remembers(f) }) {
		e.Refilled = column("refilled", ir.Boolean)
	}
	if len(w.Fields.Computed()) > 0 && w.Use != Asking {
		e.Rederived = column("rederived", ir.Boolean)
	}
	if w.Absences != nil && w.Use != Asking {
		e.Absent = column("absent", ir.Boolean)
	}

	if w.IsFirstBatch() {
		e.Tied = column("tied", ir.Boolean)
	} else if w.Plan.Locate == plan.ByRowID || w.Plan.Locate == plan.ByAddress {
		e.Row = column("row", w.RowID("").Type)
	}
	if w.Flow.Timed() {
		e.Time = column("time", shown)
	}
	if w.History() {
		e.First, e.OldFirst = w.WorkSequence("first"), w.WorkSequence("old_first")
		e.End, e.OldEnd = column("end", shown), column("old_end", shown)
	}
	if w.Clocked() {
		e.Start, e.OldStart = column("start", shown), column("old_start", shown)
		e.Clock, e.OldClock = column("clock", shown), column("old_clock", shown)
	}
	if w.RedatesRows() && w.Use == Applying {
		e.Redated = column("redated", ir.Boolean)
	}
	switch {
	case w.Flow.Snapshots():
	case w.Use != Applying:
		e.Place, e.RepeatedBy = column("place", ir.BigInt), column("repeated_by", ir.BigInt)
	case w.Undo != nil:
		e.Original, e.Previous = column("original", ir.BigInt), column("previous", ir.BigInt)
	}
	if w.Use == Asking {
		e.Refilled = (ir.Expr{})
		if len(w.Flow.Horizon) == 0 { // only an anchor needs what the target holds
			e.OldFirst, e.OldStart, e.OldEnd, e.OldClock = nil, ir.Expr{}, ir.Expr{}, ir.Expr{}
		}
	}
}

// RowID is the id or the address of the stored row that is read under an alias.
func (w *Space) RowID(alias string) ir.Expr {
	id := ir.Expr{Op: ir.OpRowID, Type: ir.BigInt, Name: "rowid", Of: alias}
	if w.Plan.Locate == plan.ByAddress {
		id.Type = value.Address.Type()
	}
	return id
}

// IsFirstBatch reports whether the steps are only for a flow that has stored nothing.
func (w *Space) IsFirstBatch() bool { return w.Plan.Reconcile.Gather == plan.NoGather }

// Identity is the key of the tables that hold gathered events.
func (w *Space) Identity() ir.Tuple {
	return slices.Concat(w.Keys, w.Event.Seq, ir.Present(w.Event.Origin, w.Event.Arrival, w.Event.Place))
}

// choice declares a column of a few words. Listing them sorted makes it sort as text does.
func choice(column ir.Expr, words ...string) []ir.Column {
	list := ir.Required(column)
	list[0].Choices = slices.Sorted(slices.Values(words))
	return list
}

// EventTable lays out a work table of gathered events.
func (w *Space) EventTable(name, purpose string, more ...[]ir.Column) *ir.Table {
	e, origins := w.Event, []string{New, Anchor, Target, Aux}
	if w.Snapshots != nil {
		origins = append(origins, Restored)
	}
	if w.Truncates != nil {
		origins = append(origins, Truncate)
	}
	if w.Use == Undoing {
		origins = append(origins, Revived)
	}
	return schema.WorkTable(name, purpose, w.Identity().Names(),
		w.Indexed(w.Keys, e.Seq), choice(e.Origin, origins...), ir.Required(e.Arrival, e.Place, e.Deleted),
		ir.Optional(e.RepeatedBy, e.Absent), ir.Optional(w.Values...), ir.Optional(e.Time), ir.Optional(w.Flags...),
		ir.Optional(w.Remembered().Map(w.Old)...), ir.Optional(e.Refilled, e.Rederived),
		w.Bounds(e.OldFirst, ir.Present(e.OldStart, e.OldEnd, e.OldClock)), ir.Optional(e.Row), slices.Concat(more...))
}

// From holds for the events that come from one of the origins.
func (w *Space) From(origins ...string) ir.Expr { return ir.OneOf(w.Event.Origin, origins...) }

// WasInTarget holds for the events that the target showed before the batch.
func (w *Space) WasInTarget() ir.Expr { return w.From(Anchor, Target) }

// GoesTo holds for the tagged events that belong in the given place.
func (w *Space) GoesTo(place string) ir.Expr { return ir.OneOf(w.Event.GoesTo, place) }

// Prunes reports whether only each key's latest event is kept.
func (w *Space) Prunes() bool { return w.Plan.MergeAux.Strategy == plan.KeepLatest }

// NeedsOnlyLatest reports whether a key's earlier events matter only to undo, so that they may be missing.
func (w *Space) NeedsOnlyLatest() bool { return w.Flow.MayLackSuperseded() && len(w.Inheriting) == 0 }

// CreateTables makes afresh the work tables that the steps use.
func (w *Space) CreateTables(steps ...[]ir.Step) (creates []ir.Step) {
	made := w.Owned() // scratch copies of stored tables stay
	for _, s := range slices.Concat(steps...) {
		for _, t := range ir.TablesOf(s.Statement) {
			if t.Work && !slices.ContainsFunc(made, func(other *ir.Table) bool { return other.Name == t.Name }) {
				made = append(made, t)
				creates = append(creates, ir.Prepare.Step(ir.Create{Table: t}, "a work table for %s", t.Purpose))
			}
		}
	}
	return creates
}

// Sifts reports whether the input table gets only the rows of the keys in Differing.
func (w *Space) Sifts() bool { return w.Options.Sift && w.Plan.Reconcile.Keys == plan.ChangedRows }

// Differing lists the keys of which source.table says something else than the target, and marks those that it lacks.
func (w *Space) Differing() (keys *ir.Table, isMissing ir.Expr) {
	isMissing = w.WorkColumn("is_missing", ir.Boolean)
	return schema.WorkTable("differing", "the keys that change", nil, ir.Required(w.Keys...),
		ir.Required(isMissing)), isMissing
}

// Program wraps the steps of a command, and makes the work tables that its transaction needs.
func (w *Space) Program(title string, before, transaction []ir.Step) ir.Program {
	return ir.Program{
		Title: title, Target: w.Target, Home: w.Meta.Landmarks(),
		Before: append(before, w.CreateTables(transaction)...), Transaction: transaction,
	}
}
