package work

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/schema"
)

// Version is a target row as work columns hold it, before or after the batch.
type Version struct {
	In         ir.Expr // holds for the tagged rows that are such a row
	Value      func(schema.Field) ir.Expr
	First      ir.Tuple
	Start, End ir.Expr
}

// Leaving is a tagged row as the target showed it.
func (w *Space) Leaving() Version {
	e := w.Event
	return Version{w.WasInTarget(), w.Old, e.OldFirst, e.OldStart, e.OldEnd}
}

// Entering is a tagged row as the target will show it.
func (w *Space) Entering() Version {
	e := w.Event
	return Version{w.GoesTo(Target), func(f schema.Field) ir.Expr { return f.Value }, e.First, e.Start, e.End}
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
	return append(outputs, w.Derived(w.Keys, v.First, v.End)...)
}
