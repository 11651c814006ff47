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
	if version := versionColumn(w); version.Exists() {
		return ir.Tuple{ir.Widened(version, w.Flow.Version)}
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
	for i, column := range w.Flow.Sequence {
		seq[i] = column.Expr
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
func isUpsert(w *work.Space) ir.Expr   { return ir.And(ir.Not(isTruncate(w)), ir.Not(saysDelete(w))) }

// isDelete also holds for an upsert that fails where, if that is judged on arrival.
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
	index := slices.IndexFunc(w.Flow.Columns, func(other flow.Column) bool { return other.Name == c.Name })
	return w.In.Lacks(index + 1)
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

func inputValues(w *work.Space, fields schema.Fields) ir.Tuple {
	return fields.Map(func(f schema.Field) ir.Expr { return given(w, f) })
}

func inputGaps(w *work.Space) ir.Tuple {
	return w.Inheriting.Map(func(f schema.Field) ir.Expr { return isGap(w, f) })
}

// upsert is the row as an event.
func upsert(w *work.Space) []ir.Output {
	return slices.Concat(w.NewEvent(w.Keys, inputSequence(w), w.In.Arrival, ir.False, inputTime(w)),
		inputValues(w, w.Fields).As(w.Values), inputGaps(w).As(w.Flags), ir.Set(w.Event.Absent, ir.False))
}

// deletion is the event of a row that deletes its key. It has no values.
func deletion(w *work.Space, keys, seq ir.Tuple, arrival, time ir.Expr) []ir.Output {
	return slices.Concat(w.NewEvent(keys, seq, arrival, ir.True, time), w.NoFlags(), ir.Set(w.Event.Absent, ir.False))
}

// admitFeed turns the rows of a change feed into events.
func admitFeed(w *work.Space) []ir.Step {
	take := func(kind ir.Expr, event []ir.Output, purpose string) ir.Step {
		rows := ir.Where(w.In.Table.Rows(), usable(w), ir.Not(isTruncate(w)), kind, inSlice(w, w.Keys, program.Slice))
		return insert(w.Events, ir.SelectFrom(rows, event), purpose)
	}
	upserts := take(ir.Not(isDelete(w)), upsert(w),
		"take the batch's upserts, and then any deletes without their values")
	if isDelete(w).Is(ir.False) {
		return []ir.Step{upserts}
	}
	return []ir.Step{upserts, take(isDelete(w), deletion(w, w.Keys, inputSequence(w), w.In.Arrival, inputTime(w)), "")}
}

func unwantedEvents(w *work.Space) *ir.Table {
	return identityTable(w, "unwanted", "the events of forgotten keys")
}

// dropForgottenEvents drops the new events of the keys that forget has erased.
func dropForgottenEvents(w *work.Space) []ir.Step {
	if !w.Flow.Forgets {
		return nil
	}
	unwanted, digest := unwantedEvents(w), schema.KeyDigest(w.Keys.In("e"))
	rows := ir.InnerJoin(w.Events.As("e"), w.Meta.Forgotten.As("f"), schema.ForgottenKey.In("f").Eq(digest))
	return []ir.Step{
		insert(unwanted, ir.SelectFrom(rows, w.Identity().In("e").Outputs()), "find the events of forgotten keys"),
		step(deleteMatching(w.Events, unwanted, w.Identity()), "drop them"),
	}
}

// dropCompactedEvents drops, and counts, the new events from before the horizon.
func dropCompactedEvents(w *work.Space) []ir.Step {
	tooOld, arrival := w.BeforeHorizon(w.Event.Seq), w.Event.Arrival
	if tooOld.Is(ir.False) {
		return nil
	}
	old := ir.Where(w.Events.Rows(), tooOld)
	if w.Flow.Truncating() {
		isOld := ir.And(usable(w), isTruncate(w), w.BeforeHorizon(inputSequence(w)), inFirstSlice(w))
		old = union("old_events", ir.SelectFrom(old, ir.Set(arrival, arrival)),
			ir.SelectFrom(ir.Where(w.In.Table.Rows(), isOld), ir.Set(arrival, w.In.Arrival)))
	}
	const what = "the events from before the last compaction"
	return []ir.Step{
		step(ir.AssignTotal(tooOldEvents, old, ir.Count()), "count "+what),
		step(ir.DeleteWhere(w.Events, tooOld), "drop "+what),
	}
}
