package maintain

import (
	"math"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/read"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Adopt makes the first batch of a new flow from an old history.
func (c Commands) Adopt(old program.OldHistory) ir.Program {
	w := c.Space(work.Applying)
	v := newIntervals(w, old)
	earlier := ir.Where(w.Meta.Ledger.Rows(), schema.LedgerBatch.Gt(ir.Int(1)))
	notNew := ir.Refuse(earlier, nil, "give the spec another target, or scd2c reset this one",
		ir.Str("the flow "+w.Flow.Target.String()+" has batches already, and only a new flow can adopt"))
	counts := slices.Concat(ir.Set(schema.CountEvents, ir.Count()),
		ir.Set(schema.CountSkipped, ir.CountIf(v.start.Eq(v.end))))
	steps := slices.Concat(
		w.Enter(schema.Adopt), []ir.Step{ir.Reconcile.Step(notNew, "refuse a flow that is not new")},
		copyForgotten(w, old), v.readOld(), v.order(), v.check(), v.takeEvents(), v.summarize(), v.record(),
		reconcile.Inherit(w), tag.Steps(w), v.refuseLostIDs(), merge.FindMarkers(w, false),
		merge.Write(w, work.Counts{Name: "old_rows", Rows: v.read.Rows(), Columns: counts}),
		w.RefuseDisputed(w.Target, w.IsCurrent(), w.AggregateExpressions()...), emitWaiting(w))
	var before []ir.Step
	if !w.Scratch { // scratch tables are there already, with the forgotten keys
		before = setup.Tables(w)
	}
	return w.Program("Adopt "+old.Table.String()+" as "+w.Flow.Target.String(), before, steps)
}

// takeEvents makes the events that give the ordered versions.
func (v intervals) takeEvents() []ir.Step {
	take := func(where, at, deleted ir.Expr, values ir.Tuple, purpose string) ir.Step {
		event := v.NewEvent(v.Keys, v.sequence(at), v.In.Arrival, deleted, at)
		return ir.Reconcile.Step(ir.InsertInto(v.Events, ir.Where(v.ordered.Rows(), where),
			event, v.NoFlags(), ir.Set(v.Event.Absent, ir.False), values.Outputs()), "%s", purpose)
	}
	beforeGap := ir.And(v.end.NotNull(), ir.Test(ir.OpDiffers, v.end, v.next))
	return []ir.Step{
		take(ir.Not(v.Event.Deleted), v.start, ir.False, v.Values, "take an upsert at each version's start"),
		take(v.Event.Deleted, v.start, ir.True, nil, "take a delete for each row that marks one"),
		take(beforeGap, v.end, ir.True, nil, "take a delete at the start of each gap"),
	}
}

// summarize gives the one row from which the command says what became of the old rows.
func (v intervals) summarize() []ir.Step {
	isMarker, lasting := v.Event.Deleted, ir.Var("lasting", ir.BigInt)
	totals := ir.Totals(v.ordered.Rows(), ir.CountIf(v.end.Lt(v.next)), ir.CountIf(isMarker),
		ir.CountIf(ir.And(ir.Not(isMarker), v.marked, v.end.Eq(v.next))), ir.Count(), ir.Minus(lasting, ir.Count()))
	return []ir.Step{
		ir.Summary.Step(ir.AssignTotal(lasting, v.lasting(), ir.Count()), "count the rows that have a length"),
		ir.Summary.Step(totals, "count the gaps between versions, the rows that mark one, "+
			"those of them that end a version, all rows, and repeats"),
	}
}

// record keeps the versions' ids, and the times that stand for snapshots.
func (v intervals) record() (steps []ir.Step) {
	if v.KeptIDs != nil {
		ids := ir.InsertInto(v.KeptIDs, ir.Where(v.ordered.Rows(), v.id.NotNull()),
			ir.Set(schema.DerivedID, schema.SurrogateKey(v.Keys, v.sequence(v.start))),
			ir.Set(schema.KeptID, v.id), ir.Set(schema.KeptFor, schema.KeyDigest(v.Keys)))
		steps = append(steps, ir.Reconcile.Step(ids, "keep each version's id, under the one that it would get"))
	}
	if !v.Flow.Snapshots() {
		return steps
	}
	adopted := ir.Set(schema.LedgerContent, ir.Str(program.Adopted))
	times := ir.Insert{Into: v.Snapshots,
		Rows: ir.DistinctFrom(v.Events.Rows(), ir.Set(v.Stored.Version, v.Event.Seq[0]), v.Scope.Outputs(), adopted)}
	steps = append(steps, ir.Reconcile.Step(times, "record the times at which something changed"))
	if v.Origins != nil {
		batches := ir.InsertInto(v.Origins, v.Snapshots.Rows(), ir.Set(v.Stored.Seq[0], v.Stored.Version),
			v.Scope.Outputs(), ir.Set(schema.Batch, work.Batch), adopted)
		steps = append(steps, ir.Reconcile.Step(batches, ""))
	}
	return steps
}

// refuseLostIDs finds an old version that does not end a run, so that the next one joins it.
func (v intervals) refuseLostIDs() []ir.Step {
	if v.KeptIDs == nil {
		return nil
	}
	e := v.Event
	joined := ir.Where(v.Tagged.Rows(), v.GoesTo(work.Aux), ir.Not(e.Deleted))
	message := v.atKey(ir.Str(": the version from "), ir.Present(e.Time, e.Seq[0])[0].AsText(),
		ir.Str(" differs from the next in no tracked column, so they would become one, and an id would be lost"))
	hint := "list the column that told them apart under track, such as updated_at for dbt's timestamp strategy"
	return []ir.Step{ir.Tag.Step(ir.Refuse(joined, slices.Concat(v.Keys, e.Seq), hint, message),
		"refuse to lose an id")}
}

// copyForgotten takes over what the old table's own flow has erased.
func copyForgotten(w *work.Space, old program.OldHistory) []ir.Step {
	if !old.Forgets {
		return nil
	}
	theirs, digest := schema.NewMetaTables(old.Table, old.Home).Forgotten, ir.Tuple{schema.ForgottenKey}
	ours := w.Meta.Forgotten
	fresh := schema.WorkTable("forgotten", "the keys that only the old flow has forgotten", ours.Key, ours.Columns)
	rows := ir.Where(ir.LeftJoin(theirs.As("o"), ours.As("f"), digest.Match("f", "o")), digest[0].In("f").IsNull())
	return []ir.Step{
		ir.Ledger.Step(ir.InsertInto(fresh, rows, digest.In("o").Outputs()), "take over the forgotten keys"),
		ir.Ledger.Step(ir.InsertInto(w.Meta.Forgotten, fresh.Rows(), digest.Outputs()), ""),
	}
}

// readOld fills the table read, and refuses a row that does not fit.
func (v intervals) readOld() []ir.Step {
	old, problem := v.old, v.In.Problem
	start, end, id := ir.Col(old.Start, v.start.Type), ir.Col(old.End, v.end.Type), ir.Col(old.ID, v.id.Type)
	isAbsent := func(c ir.Expr) bool { return slices.Contains(old.Absent, c.Name) }
	columns := slices.DeleteFunc(slices.Concat(v.Keys, v.Values, ir.Tuple{start, end}), isAbsent)
	deleted := ir.False
	if old.Deleted != "" {
		columns = append(columns, ir.Col(old.Deleted, ir.Boolean))
		deleted = ir.Holds(ir.Col(old.Deleted, ir.Boolean))
	}
	if old.ID != "" {
		columns = append(columns, id)
	}
	source := read.NewForeign(v.Space, old.Table, columns)
	rows, misfit, _ := source.Converted(source.Table.As(ir.Given), nil, 0)
	values := v.Values.Map(func(c ir.Expr) ir.Expr {
		if !isAbsent(c) {
			return c
		} else if c.Type == start.Type {
			return start
		}
		return ir.Null(c.Type)
	})
	keys := v.Keys.Map(func(key ir.Expr) ir.Expr {
		if isAbsent(key) {
			return v.Flow.OverInput(key)
		}
		return key
	})
	insert := ir.InsertInto(v.read, rows, ir.Set(v.In.Arrival, v.In.Arrival), keys.As(v.Keys), values.As(v.Values),
		ir.Set(v.start, start), ir.Set(v.end, v.openEnded(end)), ir.Set(problem, misfit),
		ir.Set(v.Event.Deleted, deleted), ir.Set(v.id, id))

	missing := ir.Or(append(v.Keys.Map(ir.Expr.IsNull), v.start.IsNull())...)
	message := v.atKey(ir.Str(": "), problem.Else(ir.Str("a key or the start is NULL")))
	bad := ir.Refuse(ir.Where(v.read.Rows(), ir.Or(problem.NotNull(), missing)), ir.Tuple{v.In.Arrival},
		"correct the old table, or the types in columns", message)
	steps := []ir.Step{ir.Read.Step(insert, "read %s", old.Table), ir.Reconcile.Step(bad, "refuse a bad row")}
	return append(steps, v.RefuseDisputed(v.read, ir.True, keys...)...)
}

// sequence places an old version before every real event of the same time.
func (v intervals) sequence(at ir.Expr) ir.Tuple {
	if v.Flow.LogOrdered() { // the epoch before the first
		return ir.Tuple{ir.Int(-1), ir.Call(ir.OpMicros, ir.BigInt, at), ir.Int(0), ir.Int(0)}
	}
	seq := ir.Tuple{ir.Widened(at, v.Flow.SequenceTypes()[0])}
	for _, t := range v.Flow.SequenceTypes()[1:] {
		seq = append(seq, least(t))
	}
	return seq
}

func least(t value.Type) ir.Expr {
	switch t.Kind {
	case value.Boolean:
		return ir.False
	case value.Int, value.BigInt:
		return ir.Int(math.MinInt32)
	case value.Text:
		return ir.Str("")
	case value.Time:
		return ir.Lit("00:00:00", t)
	case value.Decimal, value.Double:
		return ir.Lit("0", t)
	}
	first, _ := value.Parse("1000-01-01", t) // a date is a value of every moment type
	return ir.Lit(first.Text, t)
}
