package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Deletions gives a row of program.Deletion for each version in a batch of snapshots, once its checks have run.
func Deletions(w *work.Space) ir.Relation {
	e, d := w.Event, program.DeletionColumns(w.Flow)
	events := ir.Where(w.Events.Rows(), ir.Not(ir.Holds(e.Absent)))
	if w.Flow.VersionFrom == "" {
		events = afterFirstBatch(w.Events.Rows(), ir.Not(ir.Holds(e.Absent)))
	}
	frame, hadRow := w.ByKey(), w.WorkColumn("had_row", ir.Boolean)
	compared := ir.Named{Name: "compared", Input: ir.Window{Input: events, Frames: []*ir.Frame{frame},
		Outputs: append(ir.Tuple{e.Seq[0], e.Origin, e.Deleted}.Outputs(), ir.Set(hadRow, ir.Holds(frame.Apply(ir.OpLag, ir.Not(e.Deleted))))...)}}
	changes := ir.Named{Name: "changes", Alias: "c", Input: ir.Aggregate{Input: compared, Groups: e.Seq, Outputs: slices.Concat(e.Seq.Outputs(),
		ir.Set(d.Deleted, ir.CountIf(ir.And(e.Deleted, hadRow, w.From(work.New)))), ir.Set(d.Added, ir.CountIf(ir.And(ir.Not(e.Deleted), ir.Not(hadRow)))))}}

	sizes := ir.Aggregate{Input: ir.Where(w.In.Table.Rows(), usable(w), ir.Not(isDelete(w))),
		Outputs: ir.Tuple{program.Version(w.Flow), ir.Count(), ir.Int(1)}.As(ir.Tuple{d.Version, d.Rows, d.Changed})}
	if !w.Flow.PlainSnapshots() {
		p := newParts(w)
		var rows ir.Relation = p.table.As("p")
		changed := ir.True
		if w.Flow.SeveralSnapshots() {
			rows = ir.Join{Left: rows, Right: w.Snapshots.As("v"), On: p.part.Match("v", "p")}
			changed = ir.Test(ir.OpDiffers, schema.LedgerContent.In("v"), p.oldContent.In("p"))
		}
		version := p.part[:1].In("p")
		sizes = ir.Aggregate{Input: rows, Groups: version,
			Outputs: append(version, ir.Call(ir.OpCast, ir.BigInt, ir.Call(ir.OpSum, ir.BigInt, p.rows.In("p"))), ir.CountIf(changed)).As(ir.Tuple{d.Version, d.Rows, d.Changed})}
	}
	all := ir.Join{Left: ir.Named{Name: "sizes", Alias: "s", Input: sizes}, Right: changes, On: e.Seq[0].In("c").Eq(d.Version.In("s")), Outer: true}
	counts := ir.Tuple{d.Deleted, d.Added}
	return ir.Named{Name: "deletions", Input: ir.SelectFrom(all, ir.Tuple{d.Version, d.Rows, d.Changed}.In("s").Outputs(),
		counts.In("c").Map(func(n ir.Expr) ir.Expr { return n.Else(ir.Int(0)) }).As(counts))}
}

// LimitDeletions is source.max_deletes for a script. Run judges the same rows itself, since it adds up the slices of a split load, and goes on past a refused version.
func LimitDeletions(w *work.Space, deletions ir.Relation) []ir.Step {
	limit, d := w.Flow.Source.MaxDeletes, program.DeletionColumns(w.Flow)
	if !w.Flow.Snapshots() || w.Flow.KeepsAbsent && w.Flow.Where.IsZero() || limit.IsOff() || w.Options.Split {
		return nil
	}
	before := ir.Plus(ir.Minus(d.Rows, d.Added), d.Deleted)
	times := func(e ir.Expr, n int64) ir.Expr { return ir.Call(ir.OpMultiply, ir.BigInt, e, ir.Int(n)) }
	passed := ir.Test(ir.OpGt, d.Deleted, ir.Int(limit.Rows))
	if !limit.Set {
		passed = ir.And(ir.Test(ir.OpGe, before, ir.Int(flow.FewRows)), ir.Test(ir.OpGt, times(d.Deleted, 2), before))
	} else if limit.Rows < 0 {
		passed = ir.Test(ir.OpGt, times(d.Deleted, 1e6), times(before, limit.PartsPerMillion()))
	}
	message := ir.Concat(ir.Str("the snapshot of version "), d.Version.AsText(), ir.Str(" would delete "), d.Deleted.AsText(), ir.Str(" of "), before.AsText(),
		ir.Str(" rows, and source.max_deletes is "+limit.String()))
	return []ir.Step{ir.Reconcile.Step(ir.Refuse(ir.Where(deletions, passed, ir.Not(program.AllowDeletes)), ir.Tuple{d.Version},
		"if the snapshot is whole, set the variable allow_deletes", message), "refuse a snapshot that deletes too much")}
}
