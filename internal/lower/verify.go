package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// Checking is the phase of the queries that verify reports on. The purpose of
// each says what is wrong with the keys that it gives.
const Checking ir.Phase = "verify"

// MostFindings is the most keys that one check gives.
const MostFindings = 21

// finding lists the distinct keys of some rows.
func finding(rows ir.Relation, keys ir.Tuple, problem string, args ...any) ir.Step {
	distinct := project(rows, keys.Outputs())
	distinct.Distinct = true
	bare := columnsOf(distinct.Outputs)
	label := described(bare.Names(), bare)
	if len(keys) == 0 {
		distinct.Outputs, label = []ir.Output{ir.Int(1).As("one")}, ir.Str("its only row")
	}
	listed := project(ir.Named{Name: "wrong", Input: distinct}, []ir.Output{label.As("__scd2c_key")})
	return step(Checking, ir.Query{Rows: ir.Sort{Input: listed, Order: bare.Ascending(), Limit: MostFindings}}, problem, args...)
}

// Verify checks the stored tables against each other. It writes only work tables.
func (l *Flow) Verify() ir.Program {
	steps := append(l.checkIntervals(), l.recompute()...)
	steps = append(steps, finding(l.work.tagged.Rows(), l.keys, "the target and aux differ from a recomputation from the stored events"))
	for _, a := range l.aggregates {
		steps = append(steps, a.verify()...)
	}
	return l.program("Verify "+l.Target.String()+": each query gives the keys that fail its check", nil, steps)
}

func (l *Flow) checkIntervals() []ir.Step {
	s := l.stored
	several := ir.Named{Name: "several", Input: ir.Aggregate{Input: ir.Where(l.History.Rows(), l.isCurrent()), Groups: l.keys,
		Outputs: l.keys.Outputs(), Having: ir.Test(ir.OpGt, ir.Count(), ir.Int(1))}}
	steps := []ir.Step{finding(several, l.keys, "a key has more than one current row")}
	if !l.history() {
		return steps
	}
	frame := &ir.Frame{Name: "by_key", Partition: l.keys, Order: s.first.Ascending()}
	start, end, next := l.workColumn("from", s.start.Type), l.workColumn("to", s.start.Type), l.workColumn("next", s.start.Type)
	intervals := ir.Named{Name: "intervals", Input: ir.Window{Input: l.History.Rows(), Frames: []*ir.Frame{frame},
		Outputs: slices.Concat(l.keys.Outputs(), set(start, s.start), set(end, l.storedEnd()), set(next, frame.Apply(ir.OpLead, s.start)))}}
	overlap := ir.Or(ir.Test(ir.OpLt, end, start), ir.Test(ir.OpLt, next, end), ir.And(end.IsNull(), next.NotNull()))
	derived := l.derived(l.keys, s.first, l.storedEnd())
	var wrong []ir.Expr
	for _, o := range derived {
		wrong = append(wrong, ir.Test(ir.OpDiffers, ir.Col(o.Name, o.Expr.Type), o.Expr))
	}
	return append(steps,
		finding(ir.Where(intervals, overlap), l.keys, "intervals overlap, or end before they start"),
		finding(ir.Where(l.History.Rows(), ir.Or(wrong...)), l.keys, "an open end, a current flag or a surrogate key is wrong"))
}

func (a *aggregate) verify() []ir.Step {
	key := ir.Tuple{groupDigest}
	var differs []ir.Expr
	for _, c := range a.table.All() {
		differs = append(differs, ir.Test(ir.OpDiffers, c.In("a"), c.In("f")))
		if slices.ContainsFunc(a.measures, func(m measure) bool { return m.Name == c.Name && m.recomputed() && m.adds() }) {
			// The order of addition may change the last digits.
			abs := func(e ir.Expr) ir.Expr { return ir.Call(ir.OpAbs, double, e) }
			tolerance := ir.Call(ir.OpMultiply, double, plus(abs(c.In("f")), ir.Lit("1", double)), ir.Lit("1e-09", double))
			differs[len(differs)-1] = ir.And(differs[len(differs)-1], ir.Not(holds(ir.Test(ir.OpLe, abs(minus(c.In("a"), c.In("f"))), tolerance))))
		}
	}
	fresh := ir.Join{Left: a.folded.As("f"), Right: a.table.As("a"), On: key.Match("a", "f"), Outer: true}
	stored := ir.Join{Left: a.table.As("a"), Right: a.folded.As("f"), On: key.Match("f", "a"), Outer: true}
	return []ir.Step{
		step(ir.Fold, ir.Insert{Into: a.folded, Rows: a.fresh(ir.True)}, "%s: group the current rows afresh", a.Name),
		finding(ir.Where(fresh, ir.Or(differs...)), a.groups.In("f"), "%s differs from a fresh GROUP BY", a.Name),
		finding(ir.Where(stored, groupDigest.In("f").IsNull()), a.groups.In("a"), "%s has a group that no current row is in", a.Name),
	}
}

// Compare checks the target against that of a trial flow. After a compaction it leaves out what had ended by then.
func (l *Flow) Compare(trial *Flow) ir.Step {
	columns := slices.Concat(l.Subject("").shown(), l.hiddenFirst(l.stored.first))
	side := l.workColumn("side", value.Int.Type())
	from := func(t *ir.Table, sign int64) ir.Relation {
		recent := ir.Or(l.isCurrent(), ir.Not(l.beforeHorizon(l.stored.seq)))
		return project(ir.Where(t.Rows(), recent), columns.Outputs(), set(side, ir.Int(sign)))
	}
	both := ir.Named{Name: "both_targets", Input: ir.Union{Inputs: []ir.Relation{from(l.History, 1), from(trial.History, -1)}}}
	unmatched := ir.Named{Name: "unmatched", Input: ir.Aggregate{Input: both, Groups: columns, Outputs: l.keys.Outputs(),
		Having: ir.Not(ir.Call(ir.OpSum, bigint, side).Eq(ir.Int(0)))}}
	return finding(unmatched, l.keys, "the target differs from a recomputation from the files")
}

// CopyFrom fills a trial flow's tables from those of the real one, which may lack new columns.
// Only the tables for which wanted holds are copied.
func (l *Flow) CopyFrom(live *Flow, wanted func(*ir.Table) bool) []ir.Step {
	var steps []ir.Step
	for _, pair := range [][2]*ir.Table{
		{l.History, live.History}, {l.Aux, live.Aux}, {l.Truncates, live.Truncates}, {l.Versions, live.Versions},
		{l.Held, live.Held}, {l.Seen, live.Seen}, {l.Forgotten, live.Forgotten}, {l.Ledger, live.Ledger},
	} {
		to, from := pair[0], pair[1]
		if !slices.Contains(l.Needed(), to) || from == nil || !wanted(from) {
			continue
		}
		var outputs []ir.Output
		for _, c := range to.All() {
			if old, ok := from.Column(c.Name); ok {
				outputs = append(outputs, set(c, widened(ir.Col(old.Name, old.Type), c.Type))...)
			} else if slices.Contains(l.flags().Names(), c.Name) {
				outputs = append(outputs, set(c, ir.False)...)
			}
		}
		steps = append(steps, step(ir.Prepare, insert(to, from.Rows(), outputs), "copy %s", from))
	}
	for _, a := range l.aggregates {
		steps = append(steps, a.rebuild()...)
	}
	return steps
}

func widened(e ir.Expr, to value.Type) ir.Expr {
	if e.Type.Kind == to.Kind {
		return e
	}
	return ir.Call(ir.OpCast, to, e)
}
