package reconcile

import (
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
	byKey, hadRow := w.ByKey(), w.WorkColumn("had_row", ir.Boolean)
	compared := ir.With("compared", byKey.Over(events, ir.Tuple{e.Seq[0], e.Origin, e.Deleted}.Outputs(),
		ir.Set(hadRow, ir.Holds(byKey.Apply(ir.OpLag, ir.Not(e.Deleted))))))
	changes := ir.With("changes", ir.GroupBy(compared, e.Seq, e.Seq.Outputs(),
		ir.Set(d.Deleted, ir.CountIf(ir.And(e.Deleted, hadRow, w.From(work.New)))),
		ir.Set(d.Added, ir.CountIf(ir.And(ir.Not(e.Deleted), ir.Not(hadRow))))))

	size, counts := ir.Tuple{d.Version, d.Rows, d.Changed}, ir.Tuple{d.Deleted, d.Added}
	sizes := ir.With("sizes", newSnapshotBatch(w).sizes(size))
	all := ir.LeftJoin(sizes.As("s"), changes.As("c"), e.Seq[0].In("c").Eq(d.Version.In("s")))
	orZero := func(n ir.Expr) ir.Expr { return n.In("c").Else(ir.Int(0)) }
	return ir.With("deletions", ir.SelectFrom(all, size.In("s").Outputs(), counts.Map(orZero).As(counts)))
}

// sizes gives each version, the rows that it leaves current, and how many of its snapshots are new or altered.
func (b *snapshotBatch) sizes(as ir.Tuple) ir.Relation {
	if b.isOne() {
		rows := ir.Where(b.In.Table.Rows(), usable(b.Space), ir.Not(isDelete(b.Space)))
		return ir.GroupBy(rows, nil, ir.Tuple{b.version(), withUnchanged(b.Space, ir.Count()), ir.Int(1)}.As(as))
	}
	changed := ir.Test(ir.OpDiffers, schema.LedgerContent.In("v"), b.oldContent.In("p"))
	size := ir.Tuple{b.version(), sum(b.rows.In("p")), ir.CountIf(changed)}
	return ir.GroupBy(b.own(b.Snapshots), size[:1], size.As(as))
}

// LimitDeletions is source.max_deletes for a script. Run judges the same rows itself, since it adds up the slices of a
// split load, and goes on past a refused version.
func LimitDeletions(w *work.Space, deletions ir.Relation) []ir.Step {
	limit, d := w.Flow.Source.MaxDeletes, program.DeletionColumns(w.Flow)
	canDelete := w.Flow.Snapshots() && (!w.Flow.KeepsAbsent || !w.Flow.Where.IsZero())
	if !canDelete || limit.IsOff() || w.Options.Split {
		return nil
	}
	before := ir.Plus(ir.Minus(d.Rows, d.Added), d.Deleted)
	exceeds := d.Deleted.Gt(ir.Int(limit.Rows))
	if !limit.Set {
		exceeds = ir.And(before.Ge(ir.Int(flow.FewRows)), times(d.Deleted, ir.Int(2)).Gt(before))
	} else if limit.Rows < 0 {
		exceeds = times(d.Deleted, ir.Int(1e6)).Gt(times(before, ir.Int(limit.PartsPerMillion())))
	}
	message := ir.Concat(ir.Str("the snapshot of version "), d.Version.AsText(),
		ir.Str(" would delete "), d.Deleted.AsText(), ir.Str(" of "), before.AsText(),
		ir.Str(" rows, and source.max_deletes is "+limit.String()))
	check := ir.Refuse(ir.Where(deletions, exceeds, ir.Not(program.AllowDeletes)), ir.Tuple{d.Version},
		"if the snapshot is whole, set the variable allow_deletes", message)
	return []ir.Step{step(check, "refuse a snapshot that deletes too much")}
}
