package reconcile

import (
	"encoding/json"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// The expressions here read an input row.

func inputSequence(w *work.Space) ir.Tuple {
	if c, ok := w.Flow.Column(w.Flow.VersionFrom); ok {
		return ir.Tuple{ir.Widened(ir.Col(c.Name, c.Type), w.Flow.Version)}
	} else if w.Flow.Snapshots() {
		return ir.Tuple{program.Version(w.Flow)}
	}
	if w.Flow.LogOrdered() {
		batch := work.Batch
		if w.Options.Split {
			batch = program.FirstBatch.Else(work.Batch)
		}
		// A message without a log position comes after all that arrived before it.
		p := w.In.Position
		return ir.Tuple{p[0], p[1], p[2].Else(batch), p[3].Else(w.In.Arrival)}
	}
	seq := make(ir.Tuple, len(w.Flow.Sequence))
	for i, part := range w.Flow.Sequence {
		seq[i] = part.Expr
	}
	return seq
}

func inputTime(w *work.Space) ir.Expr {
	if c, ok := w.Flow.Column(w.Flow.ValidTime); ok {
		return ir.Col(c.Name, c.Type)
	}
	return w.In.Time
}

func says(w *work.Space, action string, condition ir.Expr) ir.Expr {
	if w.Flow.Envelope || action == "delete" && w.In.Action.Exists() {
		return ir.Or(ir.Holds(ir.OneOf(w.In.Action, action)), ir.Holds(condition))
	}
	return ir.Holds(condition)
}

func isTruncate(w *work.Space) ir.Expr { return says(w, "truncate", w.Flow.TruncateWhen.Expr) }
func saysDelete(w *work.Space) ir.Expr { return says(w, "delete", w.Flow.DeleteWhen.Expr) }

func isDelete(w *work.Space) ir.Expr {
	if w.Flow.Where.IsZero() || w.FiltersLate() {
		return saysDelete(w)
	}
	return ir.Or(saysDelete(w), ir.Not(ir.Holds(w.Flow.Where.Expr)))
}

// isGap holds where the row leaves the field as before.
func isGap(w *work.Space, f schema.Field) ir.Expr {
	if _, derived := w.Flow.Derivation(f.Name); derived || f.Retired {
		return saysAsBefore(w, f)
	}
	return ir.Or(saysAsBefore(w, f), isAbsent(w, f.Column))
}

// saysAsBefore holds where the field's value stands for "as before".
func saysAsBefore(w *work.Space, f schema.Field) ir.Expr {
	if f.Retired {
		return ir.False
	}
	gap := []ir.Expr{w.In.AsBefore[f.Name]}
	if f.IgnoreNull {
		gap = append(gap, f.Value.IsNull())
	}
	if w.Flow.TakesPlaceholder(f.Column) {
		placeholder := w.Flow.Unavailable
		if f.Type.Kind == value.JSON {
			quoted, _ := json.Marshal(placeholder) // a string always can be
			placeholder = string(quoted)
		}
		gap = append(gap, ir.Test(ir.OpSame, f.Value, ir.Lit(placeholder, f.Type.Kind.Type())))
	}
	return ir.Or(gap...)
}

// isAbsent holds where the row leaves an input column as before by lacking it.
func isAbsent(w *work.Space, c flow.Column) ir.Expr {
	if !w.Flow.TakesAbsence(c) {
		return ir.False
	}
	return w.In.Lacks(1 + slices.IndexFunc(w.Flow.Columns, func(other flow.Column) bool { return other.Name == c.Name }))
}

// given is the field's value as the row gives it.
func given(w *work.Space, f schema.Field) ir.Expr {
	switch {
	case f.Retired:
		return ir.Null(f.Type)
	case w.Flow.TakesPlaceholder(f.Column):
		return ir.When(ir.Not(isGap(w, f)), f.Value)
	}
	return f.Value
}

func upsert(w *work.Space) []ir.Output {
	return slices.Concat(w.NewEvent(w.Keys, inputSequence(w), w.In.Arrival, ir.False, inputTime(w)),
		w.Fields.Map(func(f schema.Field) ir.Expr { return given(w, f) }).As(w.Values), w.Inheriting.Map(func(f schema.Field) ir.Expr { return isGap(w, f) }).As(w.Flags))
}

// admitFeed turns the rows of a change feed into events.
func admitFeed(w *work.Space) []ir.Step {
	rows := func(kind ir.Expr) ir.Relation {
		return ir.Where(w.In.Table.Rows(), usable(w), ir.Not(isTruncate(w)), kind, inSlice(w, w.Keys, program.Slice))
	}
	steps := []ir.Step{ir.Reconcile.Step(ir.InsertInto(w.Events, rows(ir.Not(isDelete(w))), upsert(w)), "take the batch's upserts, and then any deletes without their values")}
	if !isDelete(w).Is(ir.False) {
		tombstone := w.NewEvent(w.Keys, inputSequence(w), w.In.Arrival, ir.True, inputTime(w))
		steps = append(steps, ir.Reconcile.Step(ir.InsertInto(w.Events, rows(isDelete(w)), tombstone, w.NoFlags()), ""))
	}
	return steps
}

// turnAway drops, and counts, the new events that the flow no longer takes.
func turnAway(w *work.Space) (steps []ir.Step) {
	events := w.Events
	if w.Flow.Forgets {
		unwanted := schema.WorkTable("unwanted", "the events of forgotten keys", events.Key, events.Columns[:len(events.Key)])
		rows := ir.Join{Left: events.As("e"), Right: w.Meta.Forgotten.As("f"), On: schema.ForgottenKey.In("f").Eq(schema.KeyDigest(w.Keys.In("e")))}
		steps = append(steps,
			ir.Reconcile.Step(ir.InsertInto(unwanted, rows, w.Identity().In("e").Outputs()), "find the events of forgotten keys"),
			ir.Reconcile.Step(ir.Delete{From: events, Using: unwanted, Where: w.Identity().Match(ir.Written, ir.Given)}, "drop them"),
			w.Tally("them", work.Counts{Rows: unwanted.Rows(), Columns: ir.Set(schema.CountForgotten, ir.Count())}))
	}
	if tooOld := w.BeforeHorizon(w.Event.Seq); !tooOld.Is(ir.False) {
		old := ir.Where(events.Rows(), tooOld)
		if w.Flow.Truncating() {
			truncates := ir.Where(w.In.Table.Rows(), usable(w), isTruncate(w), w.BeforeHorizon(inputSequence(w)), inFirstSlice(w))
			old = ir.Named{Name: "old_events", Input: ir.Union{Inputs: []ir.Relation{
				ir.SelectFrom(old, ir.Set(w.Event.Arrival, w.Event.Arrival)), ir.SelectFrom(truncates, ir.Set(w.Event.Arrival, w.In.Arrival))}}}
		}
		steps = append(steps,
			w.Tally("the events from before the last compaction", work.Counts{Rows: old, Columns: ir.Set(schema.CountTooOld, ir.Count())}),
			ir.Reconcile.Step(ir.Delete{From: events, Where: tooOld.In(ir.Written)}, "drop the events from before the last compaction"))
	}
	return steps
}
