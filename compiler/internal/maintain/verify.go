package maintain

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/aggregate"
	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Verify checks the stored tables against each other. It writes only work tables.
func (c Commands) Verify() ir.Program {
	w := c.Space(work.Applying)
	steps := checkIntervals(w)
	if w.Flow.IsJoined() {
		steps = append(append(steps, joinAll(w)...),
			work.Finding(w.Tagged.Rows(), w.Keys, "the target differs from the whole join of its inputs"))
	} else {
		steps = slices.Concat(steps, checkEvents(w), merge.FindMarkers(w, false))
	}
	if w.Stored.Marker.Exists() {
		steps = append(steps, work.Finding(merge.Markers(w).Rows(), w.Keys, "a delete marker is missing or wrong"))
	}
	for _, a := range w.Aggregates {
		steps = append(steps, aggregate.Verify(w, a.Name)...)
	}
	return w.Program("Verify "+w.Flow.Target.String()+": each query gives the keys that fail its check", nil, steps)
}

func checkEvents(w *work.Space) []ir.Step {
	var harmless []ir.Expr
	if !w.History() && w.Truncates != nil { // a truncate visits only the keys in the target, and leaves tombstones
		harmless = append(harmless, ir.And(w.From(work.Aux), w.Event.Deleted, ir.Not(w.Event.Replaced)))
	}
	if w.Event.Rederived.Exists() { // format 2 did not store the derived values of aux rows
		harmless = append(harmless, ir.And(w.From(work.Aux), w.GoesTo(work.Aux)))
	}
	differing := ir.Where(w.Tagged.Rows(), ir.Not(ir.Or(harmless...)))
	return append(slices.Concat(reconcile.All(w), tag.Steps(w)),
		work.Finding(differing, w.Keys, "the target and aux differ from a recomputation from the stored events"))
}

func checkIntervals(w *work.Space) []ir.Step {
	s := w.Stored
	current := ir.Where(w.Target.Rows(), w.IsCurrent())
	several := ir.Named{Name: "several", Input: ir.Aggregate{Input: current, Groups: w.Keys,
		Outputs: w.Keys.Outputs(), Having: ir.Count().Gt(ir.Int(1))}}
	steps := []ir.Step{work.Finding(several, w.Keys, "a key has more than one current row")}
	if !w.History() {
		return steps
	}
	shown := s.Start.Type
	start, end, next := w.WorkColumn("from", shown), w.WorkColumn("to", shown), w.WorkColumn("next", shown)
	bounds := slices.Concat(w.Keys.Outputs(), ir.Set(start, s.Start), ir.Set(end, w.EndOrNull()))
	intervals := withNext("intervals", w.Target, w.Keys, s.First, bounds, s.Start, next)
	var differences []ir.Expr
	for _, o := range w.Derived(w.Keys, s.First, w.EndOrNull()) {
		differences = append(differences, ir.Test(ir.OpDiffers, ir.Col(o.Name, o.Expr.Type), o.Expr))
	}
	overlapping := ir.Where(intervals, overlaps(start, end, next))
	wrong := ir.Where(w.Target.Rows(), ir.Or(differences...))
	return append(steps, work.Finding(overlapping, w.Keys, "intervals overlap, or end before they start"),
		work.Finding(wrong, w.Keys, "an open end, a current flag or a surrogate key is wrong"))
}

// Compare checks the target against that of a trial flow. After a compaction it leaves out what had ended by then.
func (c Commands) Compare(trial *schema.Layout) ir.Step {
	w := c.Space(work.Applying)
	columns := slices.Concat(w.Output("").Shown(), w.HiddenFirst())
	side := w.WorkColumn("side", value.Int.Type())
	from := func(t *ir.Table, sign int64) ir.Relation {
		recent := ir.Or(w.IsCurrent(), ir.Not(w.BeforeHorizon(w.Stored.Seq)))
		return ir.SelectFrom(ir.Where(t.Rows(), recent), columns.Outputs(), ir.Set(side, ir.Int(sign)))
	}
	both := ir.Union{Inputs: []ir.Relation{from(w.Target, 1), from(trial.Target, -1)}}
	unmatched := ir.Named{Name: "unmatched", Input: ir.Aggregate{Input: ir.Named{Name: "both_targets", Input: both},
		Groups: columns, Outputs: w.Keys.Outputs(), Having: ir.Not(ir.Call(ir.OpSum, ir.BigInt, side).Eq(ir.Int(0)))}}
	return work.Finding(unmatched, w.Keys, "the target differs from a recomputation from the files")
}

// CopyFrom fills a trial flow's tables from those of the real one, which may lack new columns.
// Only the tables for which wanted holds are copied.
func (c Commands) CopyFrom(live *schema.Layout, wanted func(*ir.Table) bool) []ir.Step {
	w := c.Space(work.Applying)
	var steps []ir.Step
	for _, pair := range [][2]*ir.Table{
		{w.Target, live.Target}, {w.Aux, live.Aux}, {w.Truncates, live.Truncates}, {w.Snapshots, live.Snapshots},
		{w.Held, live.Held}, {w.Absences, live.Absences}, {w.KeptIDs, live.KeptIDs}, {w.Seen, live.Seen},
		{w.Meta.Forgotten, live.Meta.Forgotten}, {w.Meta.Ledger, live.Meta.Ledger},
	} {
		to, from := pair[0], pair[1]
		if !slices.Contains(w.Needed(), to) || from == nil || !wanted(from) {
			continue
		}
		var outputs []ir.Output
		for _, c := range to.All() {
			if old, ok := from.Column(c.Name); ok {
				outputs = append(outputs, ir.Set(c, ir.Widened(ir.Col(old.Name, old.Type), c.Type))...)
			} else if slices.Contains(w.Flags.Names(), c.Name) {
				outputs = append(outputs, ir.Set(c, ir.False)...)
			}
		}
		steps = append(steps, ir.Prepare.Step(ir.InsertInto(to, from.Rows(), outputs), "copy %s", from))
	}
	for _, a := range w.Aggregates {
		steps = append(steps, aggregate.Rebuild(w, a.Name)...)
	}
	return steps
}
