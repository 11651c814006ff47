package lower

import (
	"math"
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// OldHistory describes a history made by another tool.
type OldHistory struct {
	Table      flow.TableName
	Start, End string
	Deleted    string      // a column that marks rows which stand for a gap, if there is one
	OpenEnd    value.Value // an end from which on a row counts as current, if not only NULL does
	Absent     []string    // stored columns that it lacks: the sequence, which Start then stands for
}

// Adopt makes the first batch of a new flow from an old history.
func (l *Flow) Adopt(old OldHistory) ir.Program {
	start, end := l.workColumn("from", l.IntervalType()), l.workColumn("to", l.IntervalType())
	next, problem := l.workColumn("next", l.IntervalType()), l.in.problem
	versions := l.workTable("adopted", "the old table's versions", []string{l.in.arrival.Name},
		required(l.in.arrival), optional(slices.Concat(l.keys, l.values(), ir.Tuple{start, end, problem, l.event.deleted})...))
	ordered := l.workTable("ordered", "those versions, each with the start of the next", versions.Key, versions.Columns, optional(next))

	frame := &ir.Frame{Name: "by_key", Partition: l.keys, Order: ir.Tuple{start}.Ascending()}
	lasting := ir.Where(versions.Rows(), ir.Test(ir.OpDiffers, start, end))
	missing := ir.Or(append(l.keys.Map(ir.Expr.IsNull), start.IsNull())...)
	overlap := ir.Or(ir.Test(ir.OpLt, end, start), ir.Test(ir.OpLt, next, end), ir.And(end.IsNull(), next.NotNull()))
	steps := slices.Concat(l.enter(Adopting, ""), []ir.Step{
		step(ir.Reconcile, refuse(ir.Where(l.Ledger.Rows(), ir.Test(ir.OpGt, ledgerBatch, ir.Int(1))), nil, "give the spec another target, or scd2c reset this one",
			ir.Str("the flow "+l.Target.String()+" has batches already, and only a new flow can adopt")), "refuse a flow that is not new"),
		l.readOld(old, versions, start, end),
		step(ir.Reconcile, refuse(ir.Where(versions.Rows(), ir.Or(problem.NotNull(), missing)), ir.Tuple{l.in.arrival}, "correct the old table, or the types in columns",
			ir.Concat(ir.Str("table "+old.Table.String()+", at "), l.describedKey(), ir.Str(": "), problem.Else(ir.Str("a key or the start is NULL")))), "refuse a bad row"),
		step(ir.Reconcile, ir.Insert{Into: ordered, Rows: ir.Window{Input: lasting, Frames: []*ir.Frame{frame},
			Outputs: append(versions.All().Outputs(), set(next, frame.Apply(ir.OpLead, start))...)}}, "order each key's versions, leaving out those of no length"),
		finding(ir.Where(ordered.Rows(), overlap), l.keys, "the intervals of %s overlap, or end before they start", old.Table),
		step(ir.Reconcile, refuse(ir.Where(ordered.Rows(), overlap), l.keys, "correct them in a copy of the table, and adopt that",
			ir.Concat(ir.Str("intervals overlap for "), l.describedKey())), "refuse overlaps"),
	})
	event := func(at, deleted ir.Expr) []ir.Output {
		return append(l.newEvent(l.keys, l.adoptedSequence(at), l.in.arrival, deleted, at), l.noFlags()...)
	}
	gap := l.event.deleted
	steps = append(steps,
		step(ir.Reconcile, insert(l.work.events, ir.Where(ordered.Rows(), ir.Not(gap)), event(start, ir.False), l.values().Outputs()), "take an upsert at each version's start"),
		step(ir.Reconcile, insert(l.work.events, ir.Where(ordered.Rows(), gap), event(start, ir.True)), "take a delete for each row that marks one"),
		step(ir.Reconcile, insert(l.work.events, ir.Where(ordered.Rows(), end.NotNull(), ir.Test(ir.OpDiffers, end, next)), event(end, ir.True)), "take a delete at the start of each gap"),
		step(ir.Summary, totals(ordered.Rows(), ir.CountIf(ir.Test(ir.OpLt, end, next))), "count the gaps between versions"))
	if l.Snapshots() {
		all := project(l.work.events.Rows(), set(l.stored.version, l.event.seq[0]))
		all.Distinct = true
		steps = append(steps, step(ir.Reconcile, ir.Insert{Into: l.Versions, Rows: all}, "count each time at which something changed as a snapshot"))
	}
	steps = slices.Concat(steps, l.place(), l.write(), l.emitWaiting(), []ir.Step{
		l.tally(versions.Rows(), "the old rows, and those of no length", ir.Count().As("events"), ir.CountIf(start.Eq(end)).As("skipped"))})
	return l.program("Adopt "+old.Table.String()+" as "+l.Target.String(), l.Prepare(), steps)
}

// AdoptionID is the id of the batch that Adopt makes.
const AdoptionID = "scd2c adopt 1"

func (l *Flow) readOld(old OldHistory, into *ir.Table, start, end ir.Expr) ir.Step {
	oldStart, oldEnd := ir.Col(old.Start, start.Type), ir.Col(old.End, end.Type)
	columns := slices.Concat(l.keys, l.values(), ir.Tuple{oldStart, oldEnd})
	columns = slices.DeleteFunc(columns, func(c ir.Expr) bool { return slices.Contains(old.Absent, c.Name) })
	deleted := ir.False
	if old.Deleted != "" {
		columns = append(columns, ir.Col(old.Deleted, boolean))
		deleted = holds(ir.Col(old.Deleted, boolean))
	}
	source := l.foreign(old.Table, columns)
	rows, problem, _ := source.converted(source.table.As(ir.Given), nil, 0)
	if old.OpenEnd.Valid {
		oldEnd = ir.When(ir.Test(ir.OpLt, oldEnd, ir.Lit(old.OpenEnd.Text, end.Type)), oldEnd)
	}
	values := l.values().Map(func(c ir.Expr) ir.Expr {
		if !slices.Contains(old.Absent, c.Name) {
			return c
		} else if c.Type == start.Type {
			return oldStart
		}
		return ir.Null(c.Type)
	})
	return step(ir.Read, insert(into, rows, set(l.in.arrival, l.in.arrival), l.keys.Outputs(), values.As(l.values()),
		set(start, oldStart), set(end, oldEnd), set(l.in.problem, problem), set(l.event.deleted, deleted)), "read %s", old.Table)
}

// adoptedSequence places an old version before every real event of the same time.
func (l *Flow) adoptedSequence(at ir.Expr) ir.Tuple {
	if l.LogOrdered() { // the epoch before the first
		return ir.Tuple{ir.Int(-1), ir.Call(ir.OpMicros, bigint, at), ir.Int(0), ir.Int(0)}
	}
	seq := ir.Tuple{at}
	for _, t := range l.SequenceTypes()[1:] {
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
