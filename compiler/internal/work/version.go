package work

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Version is a target row as work columns hold it, before or after the batch.
type Version struct {
	In         ir.Expr // holds for the tagged rows that are such a row
	Value      func(schema.Field) ir.Expr
	First      ir.Tuple
	Start, End ir.Expr
	Marker     ir.Expr // holds for a delete marker
}

// remembers reports whether the work tables keep the value that the target showed beside the new one.
// Only the change log and the aggregates read the old one.
func (w *Space) remembers(f schema.Field) bool {
	reads := func(e ir.Expr) bool { return e.Mentions(f.Name) }
	isLogged := w.Changes != nil || w.Use == Undoing
	return f.CanChange() && w.Use != Asking &&
		(isLogged || f.StopsInheriting || slices.ContainsFunc(w.AggregateExpressions(), reads))
}

// Remembered lists the fields that have a column for their Old value.
func (w *Space) Remembered() schema.Fields {
	return w.Fields.Where(w.remembers)
}

// Old is the value that the target showed for a gathered row, for the change log and the aggregates.
func (w *Space) Old(f schema.Field) ir.Expr {
	if !w.remembers(f) {
		return f.Value
	}
	return w.WorkColumn("was_"+strconv.Itoa(f.Number), f.Type)
}

// Leaving is a tagged row as the target showed it.
func (w *Space) Leaving() Version {
	e := w.Event
	return Version{w.WasInTarget(), w.Old, e.OldFirst, e.OldStart, e.OldEnd, ir.False}
}

// Entering is a tagged row as the target will show it.
func (w *Space) Entering() Version {
	e := w.Event
	return Version{w.GoesTo(Target), func(f schema.Field) ir.Expr { return f.Value }, e.First, e.Start, e.End, ir.False}
}

// IsCurrent holds for the tagged rows that are such a row, and have no end.
func (v Version) IsCurrent() ir.Expr {
	if !v.End.Exists() {
		return v.In
	}
	return ir.And(v.In, v.End.IsNull())
}

// Shown gives the columns that users see, and the rest of the row's primary key.
func (w *Space) Shown(v Version) []ir.Output {
	outputs := slices.Concat(w.Keys.Outputs(), w.Fields.Map(v.Value).As(w.Values), v.First.As(w.Stored.First))
	if w.Clocked() {
		outputs = append(outputs, ir.Set(w.Stored.Start, v.Start)...)
	}
	return slices.Concat(outputs, w.Derived(w.Keys, v.First, v.End), ir.Set(w.Stored.Marker, v.Marker))
}

// Differences lays out a work table of rows that leave the target or enter it.
func (w *Space) Differences(name, purpose string) *ir.Table {
	return schema.WorkTable(name, purpose, ir.Names(w.Keys, w.Stored.First, ir.Tuple{schema.Entering}),
		w.ShownColumns(), w.Indexed(w.HiddenFirst()), ir.Required(schema.Entering))
}
