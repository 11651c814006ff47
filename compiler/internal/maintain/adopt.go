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
func Adopt(w *work.Space, old program.OldHistory) ir.Program {
	v, problem := newIntervals(w, old), w.In.Problem
	versions, ordered, start, end, next := v.read, v.ordered, v.start, v.end, v.next
	missing := ir.Or(append(w.Keys.Map(ir.Expr.IsNull), start.IsNull())...)
	steps := slices.Concat(w.Enter(schema.Adopt), []ir.Step{
		ir.Reconcile.Step(ir.Refuse(ir.Where(w.Meta.Ledger.Rows(), ir.Test(ir.OpGt, schema.LedgerBatch, ir.Int(1))), nil, "give the spec another target, or scd2c reset this one",
			ir.Str("the flow "+w.Flow.Target.String()+" has batches already, and only a new flow can adopt")), "refuse a flow that is not new"),
	}, copyForgotten(w, old), []ir.Step{
		readOld(v),
		ir.Reconcile.Step(ir.Refuse(ir.Where(versions.Rows(), ir.Or(problem.NotNull(), missing)), ir.Tuple{w.In.Arrival}, "correct the old table, or the types in columns",
			ir.Concat(ir.Str("table "+old.Table.String()+", at "), w.DescribedKey(), ir.Str(": "), problem.Else(ir.Str("a key or the start is NULL")))), "refuse a bad row"),
	}, v.order(), v.check())
	event := func(at, deleted ir.Expr) []ir.Output {
		return slices.Concat(w.NewEvent(w.Keys, adoptedSequence(w, at), w.In.Arrival, deleted, at), w.NoFlags(), ir.Set(w.Event.Absent, ir.False))
	}
	gap, lasting := w.Event.Deleted, ir.Var("lasting", ir.BigInt)
	steps = append(steps,
		ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(ordered.Rows(), ir.Not(gap)), event(start, ir.False), w.Values.Outputs()), "take an upsert at each version's start"),
		ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(ordered.Rows(), gap), event(start, ir.True)), "take a delete for each row that marks one"),
		ir.Reconcile.Step(ir.InsertInto(w.Events, ir.Where(ordered.Rows(), end.NotNull(), ir.Test(ir.OpDiffers, end, next)), event(end, ir.True)), "take a delete at the start of each gap"),
		ir.Summary.Step(ir.AssignTotal(lasting, v.lasting(), ir.Count()), "count the rows that have a length"),
		ir.Summary.Step(ir.Totals(ordered.Rows(), ir.CountIf(ir.Test(ir.OpLt, end, next)), ir.CountIf(gap),
			ir.CountIf(ir.And(ir.Not(gap), v.marked, end.Eq(next))), ir.Count(), ir.Minus(lasting, ir.Count())),
			"count the gaps between versions, the rows that mark one, those of them that end a version, all rows, and repeats"))
	if w.KeptIDs != nil {
		steps = append(steps, keepIDs(w, ir.Where(ordered.Rows(), oldID(w).NotNull()), adoptedSequence(w, start)))
	}
	if w.Flow.Snapshots() {
		adopted := ir.Set(schema.LedgerContent, ir.Str(program.Adopted))
		times := ir.DistinctFrom(w.Events.Rows(), ir.Set(w.Stored.Version, w.Event.Seq[0]), w.Scope.Outputs(), adopted)
		steps = append(steps, ir.Reconcile.Step(ir.Insert{Into: w.Snapshots, Rows: times}, "record the times at which something changed"))
		if w.Origins != nil {
			origins := ir.InsertInto(w.Origins, w.Snapshots.Rows(), ir.Set(w.Stored.Seq[0], w.Stored.Version), w.Scope.Outputs(),
				ir.Set(schema.Batch, work.Batch), adopted)
			steps = append(steps, ir.Reconcile.Step(origins, ""))
		}
	}
	read := work.Counts{Name: "old_rows", Rows: versions.Rows(), Columns: append(ir.Set(schema.CountEvents, ir.Count()), ir.Set(schema.CountSkipped, ir.CountIf(start.Eq(end)))...)}
	steps = slices.Concat(steps, reconcile.Inherit(w), tag.Steps(w), refuseLostIDs(w, old), merge.FindMarkers(w, false), merge.Write(w, read), w.RefuseDisputed(w.Target, w.IsCurrent(), w.AggregateExpressions()...), emitWaiting(w))
	var before []ir.Step
	if !w.Scratch { // scratch tables are there already, with the forgotten keys
		before = setup.Tables(w)
	}
	return w.Program("Adopt "+old.Table.String()+" as "+w.Flow.Target.String(), before, steps)
}

// oldID is the work column of the id that a version had, if the flow keeps those.
func oldID(w *work.Space) ir.Expr {
	if w.KeptIDs == nil {
		return ir.Expr{}
	}
	return w.WorkColumn("old_id", schema.KeptID.Type)
}

func keepIDs(w *work.Space, versions ir.Relation, first ir.Tuple) ir.Step {
	return ir.Reconcile.Step(ir.InsertInto(w.KeptIDs, versions, ir.Set(schema.DerivedID, schema.SurrogateKey(w.Keys, first)),
		ir.Set(schema.KeptID, oldID(w)), ir.Set(schema.KeptFor, schema.KeyDigest(w.Keys))), "keep each version's id, under the one that it would get")
}

// refuseLostIDs finds an old version that does not end a run, so that the next one joins it.
func refuseLostIDs(w *work.Space, old program.OldHistory) []ir.Step {
	if w.KeptIDs == nil {
		return nil
	}
	e := w.Event
	message := ir.Concat(ir.Str("table "+old.Table.String()+", at "), w.DescribedKey(), ir.Str(": the version from "), ir.Present(e.Time, e.Seq[0])[0].AsText(),
		ir.Str(" differs from the next in no tracked column, so they would become one, and an id would be lost"))
	hint := "list the column that told them apart under track, such as updated_at for dbt's timestamp strategy"
	return []ir.Step{ir.Tag.Step(ir.Refuse(ir.Where(w.Tagged.Rows(), w.GoesTo(work.Aux), ir.Not(e.Deleted)), slices.Concat(w.Keys, e.Seq), hint, message), "refuse to lose an id")}
}

// copyForgotten takes over what the old table's own flow has erased.
func copyForgotten(w *work.Space, old program.OldHistory) []ir.Step {
	if !old.Forgets {
		return nil
	}
	theirs, digest := schema.NewMetaTables(old.Table).Forgotten, ir.Tuple{schema.ForgottenKey}
	fresh := schema.WorkTable("forgotten", "the keys that only the old flow has forgotten", digest.Names(), w.Meta.Forgotten.Columns)
	rows := ir.Where(ir.Join{Left: theirs.As("o"), Right: w.Meta.Forgotten.As("f"), On: digest.Match("f", "o"), Outer: true}, digest[0].In("f").IsNull())
	return []ir.Step{
		ir.Ledger.Step(ir.InsertInto(fresh, rows, digest.In("o").Outputs()), "take over the forgotten keys"),
		ir.Ledger.Step(ir.InsertInto(w.Meta.Forgotten, fresh.Rows(), digest.Outputs()), ""),
	}
}

// notForgotten leaves out the keys that were erased before a reset.
func notForgotten(w *work.Space, versions *ir.Table) ir.Relation {
	if !w.Flow.Forgets {
		return versions.Rows()
	}
	return ir.Named{Name: "not_forgotten", Input: ir.SelectFrom(w.NotForgotten(versions.As("v"), "v", ir.True), versions.All().In("v").Outputs())}
}

func readOld(v intervals) ir.Step {
	w, old, start, end := v.Space, v.old, v.start, v.end
	oldStart, oldEnd := ir.Col(old.Start, start.Type), ir.Col(old.End, end.Type)
	columns := slices.Concat(w.Keys, w.Values, ir.Tuple{oldStart, oldEnd})
	columns = slices.DeleteFunc(columns, func(c ir.Expr) bool { return slices.Contains(old.Absent, c.Name) })
	deleted := ir.False
	if old.Deleted != "" {
		columns = append(columns, ir.Col(old.Deleted, ir.Boolean))
		deleted = ir.Holds(ir.Col(old.Deleted, ir.Boolean))
	}
	id := ir.Col(old.ID, oldID(w).Type)
	if old.ID != "" {
		columns = append(columns, id)
	}
	source := read.NewForeign(w, old.Table, columns)
	rows, problem, _ := source.Converted(source.Table.As(ir.Given), nil, 0)

	values := w.Values.Map(func(c ir.Expr) ir.Expr {
		if !slices.Contains(old.Absent, c.Name) {
			return c
		} else if c.Type == start.Type {
			return oldStart
		}
		return ir.Null(c.Type)
	})
	return ir.Read.Step(ir.InsertInto(v.read, rows, ir.Set(w.In.Arrival, w.In.Arrival), w.Keys.Outputs(), values.As(w.Values),
		ir.Set(start, oldStart), ir.Set(end, v.openEnded(oldEnd)), ir.Set(w.In.Problem, problem), ir.Set(w.Event.Deleted, deleted), ir.Set(oldID(w), id)), "read %s", old.Table)
}

// adoptedSequence places an old version before every real event of the same time.
func adoptedSequence(w *work.Space, at ir.Expr) ir.Tuple {
	if w.Flow.LogOrdered() { // the epoch before the first
		return ir.Tuple{ir.Int(-1), ir.Call(ir.OpMicros, ir.BigInt, at), ir.Int(0), ir.Int(0)}
	}
	seq := ir.Tuple{ir.Widened(at, w.Flow.SequenceTypes()[0])}
	for _, t := range w.Flow.SequenceTypes()[1:] {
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
