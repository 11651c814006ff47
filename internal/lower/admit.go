package lower

import (
	"encoding/json"
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// The expressions here read an input row.

func (l *Flow) inputSequence() ir.Tuple {
	if l.Snapshots() {
		return ir.Tuple{l.VarVersion()}
	}
	if l.LogOrdered() {
		batch := varBatch
		if l.options.Sliced {
			batch = VarFirstBatch.Else(varBatch)
		}
		// A message without a log position comes after all that arrived before it.
		p := l.in.position
		return ir.Tuple{p[0], p[1], p[2].Else(batch), p[3].Else(l.in.arrival)}
	}
	seq := make(ir.Tuple, len(l.Sequence))
	for i, part := range l.Sequence {
		seq[i] = part.Expr
	}
	return seq
}

func (l *Flow) inputTime() ir.Expr {
	if c, ok := l.Column(l.ValidTime); ok {
		return ir.Col(c.Name, c.Type)
	}
	return l.in.time
}

func (l *Flow) says(action string, condition ir.Expr) ir.Expr {
	if l.Envelope {
		return ir.Or(holds(oneOf(l.in.action, action)), holds(condition))
	}
	return holds(condition)
}

func (l *Flow) isTruncate() ir.Expr { return l.says("truncate", l.TruncateWhen.Expr) }
func (l *Flow) saysDelete() ir.Expr { return l.says("delete", l.DeleteWhen.Expr) }

func (l *Flow) isDelete() ir.Expr {
	if l.Where.IsZero() {
		return l.saysDelete()
	}
	return ir.Or(l.saysDelete(), ir.And(ir.Not(holds(l.Where.Expr)), ir.Not(l.whereMeetsGap(l.isGap))))
}

// isGap holds where the row leaves the field as before.
func (l *Flow) isGap(f field) ir.Expr {
	if f.Retired {
		return ir.False
	}
	var gap []ir.Expr
	if f.IgnoreNull {
		gap = append(gap, f.value.IsNull())
	}
	if l.TakesPlaceholder(f.Column) {
		placeholder := l.Unavailable
		if f.Type.Kind == value.JSON {
			quoted, _ := json.Marshal(placeholder) // a string always can be
			placeholder = string(quoted)
		}
		gap = append(gap, ir.Test(ir.OpSame, f.value, ir.Lit(placeholder, f.Type.Kind.Type())))
	}
	return ir.Or(gap...)
}

// whereMeetsGap holds where the filter reads a value that is still to be
// inherited. Judging such a row at once would delete a key for a partial update, so it waits for tag.
func (l *Flow) whereMeetsGap(gap func(field) ir.Expr) ir.Expr {
	read := slices.DeleteFunc(l.inheriting(), func(f field) bool { return !reads(l.Where.Expr, f.Name) })
	return ir.Or(eachField(read, gap)...)
}

// whereCanWait reports whether the filter can be judged from a stored event.
func (l *Flow) whereCanWait() bool {
	for _, c := range l.Columns {
		if !c.Stored && reads(l.Where.Expr, c.Name) {
			return false
		}
	}
	return true
}

// filtersLate reports whether aux can hold upserts that failed the filter once they were filled.
func (l *Flow) filtersLate() bool { return l.gone().Op != ir.OpColumn }

// given is the field's value as the row gives it.
func (l *Flow) given(f field) ir.Expr {
	switch {
	case f.Retired:
		return ir.Null(f.Type)
	case l.TakesPlaceholder(f.Column):
		return ir.When(ir.Not(l.isGap(f)), f.value)
	}
	return f.value
}

// newEvent is what every event from the batch has.
func (l *Flow) newEvent(keys, seq ir.Tuple, arrival, deleted, time ir.Expr) []ir.Output {
	e := l.event
	return slices.Concat(keys.As(l.keys), seq.As(e.seq), set(e.origin, ir.Str(fromBatch)), set(e.arrival, arrival), set(e.deleted, deleted), set(e.time, time))
}

func (l *Flow) noFlags() []ir.Output {
	return l.flags().Map(func(ir.Expr) ir.Expr { return ir.False }).As(l.flags())
}

func (l *Flow) upsert() []ir.Output {
	return slices.Concat(l.newEvent(l.keys, l.inputSequence(), l.in.arrival, ir.False, l.inputTime()),
		eachField(l.fields, l.given).As(l.values()), eachField(l.inheriting(), l.isGap).As(l.flags()))
}

// admitFeed turns the rows of a change feed into events.
func (l *Flow) admitFeed() []ir.Step {
	rows := func(kind ir.Expr) ir.Relation {
		return ir.Where(l.in.table.Rows(), l.usable(), ir.Not(l.isTruncate()), kind, l.inSlice(l.keys, VarSlice))
	}
	steps := []ir.Step{step(ir.Reconcile, insert(l.work.events, rows(ir.Not(l.isDelete())), l.upsert()), "take the batch's upserts")}
	if !l.isDelete().Is(ir.False) {
		tombstone := l.newEvent(l.keys, l.inputSequence(), l.in.arrival, ir.True, l.inputTime())
		steps = append(steps, step(ir.Reconcile, insert(l.work.events, rows(l.isDelete()), tombstone, l.noFlags()), "take its deletes, without their values"))
	}
	return steps
}

// beforeHorizon holds for a sequence older than compact has left answerable.
func (l *Flow) beforeHorizon(seq ir.Tuple) ir.Expr {
	if len(l.Horizon) == 0 {
		return ir.False
	}
	horizon := make(ir.Tuple, len(l.Horizon))
	for i, part := range l.Horizon {
		horizon[i] = ir.Lit(part, seq[i].Type)
	}
	return seq[:len(horizon)].Compare(ir.OpLt, horizon)
}

// turnAway drops, and counts, the new events that the flow no longer takes.
func (l *Flow) turnAway() (steps []ir.Step) {
	events := l.work.events
	if l.Forgets {
		unwanted := l.workTable("unwanted", "the events of forgotten keys", events.Key, events.Columns[:len(events.Key)])
		rows := ir.Join{Left: events.As("e"), Right: l.Forgotten.As("f"), On: erasedKey.In("f").Eq(keyDigest(l.keys.In("e")))}
		steps = append(steps,
			step(ir.Reconcile, insert(unwanted, rows, l.identity().In("e").Outputs()), "find the events of forgotten keys"),
			step(ir.Reconcile, ir.Delete{From: events, Using: unwanted, Where: l.identity().Match(ir.Written, ir.Given)}, "drop them"),
			l.tally(unwanted.Rows(), "them", ir.Count().As("forgotten")))
	}
	if tooOld := l.beforeHorizon(l.event.seq); !tooOld.Is(ir.False) {
		old := ir.Where(events.Rows(), tooOld)
		if l.truncates() {
			truncates := ir.Where(l.in.table.Rows(), l.usable(), l.isTruncate(), l.beforeHorizon(l.inputSequence()), l.inFirstSlice())
			old = ir.Named{Name: "old_events", Input: ir.Union{Inputs: []ir.Relation{
				project(old, set(l.event.arrival, l.event.arrival)), project(truncates, set(l.event.arrival, l.in.arrival))}}}
		}
		steps = append(steps,
			l.tally(old, "the events from before the last compaction", ir.Count().As("too_old")),
			step(ir.Reconcile, ir.Delete{From: events, Where: tooOld.In(ir.Written)}, "drop the events from before the last compaction"))
	}
	return steps
}
