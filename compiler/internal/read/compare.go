package read

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Compare checks the current rows against those of fresh, a flow that has only read source.table as it is now.
func Compare(w *work.Space, fresh *schema.Layout) []ir.Step {
	const stored, now = "t", "s"
	table, sameKey := w.Flow.Source.Table, w.Keys.Match(stored, now)
	current := func(l *schema.Layout, alias string) ir.Expr { return ir.And(l.IsCurrent(), l.IsVersion()).In(alias) }
	pair := func(left *schema.Layout, leftAlias string, right *schema.Layout, rightAlias string) ir.Relation {
		on := ir.And(sameKey, current(right, rightAlias))
		return ir.LeftJoin(left.Target.As(leftAlias), right.Target.As(rightAlias), on)
	}
	var differences []ir.Expr
	for _, f := range w.Fields {
		differs := ir.Test(ir.OpDiffers, f.Value.In(stored), f.Value.In(now))
		fromInherited := f.Formula.Exists() && len(w.Inheriting) > 0 // the values that it reads are compared instead
		if f.Retired || f.Name == w.Flow.VersionFrom || fromInherited {
			continue
		}
		if f.Inherited.Exists() { // the table does not have the value that the row inherited
			differs = ir.And(differs, f.Value.In(now).NotNull())
		}
		differences = append(differences, differs)
	}
	inSource, isStored := pair(fresh, now, w.Layout, stored), w.Keys[0].In(stored).NotNull()
	steps := []ir.Step{
		work.Finding(ir.Where(inSource, current(fresh, now), ir.Not(isStored)), w.Keys.In(now),
			"a key of %s has no current row", table),
		work.Finding(ir.Where(inSource, current(fresh, now), isStored, ir.Or(differences...)), w.Keys.In(now),
			"the current row differs from that in %s", table),
	}
	if w.Flow.KeepsAbsent {
		return steps
	}
	inTarget := pair(w.Layout, stored, fresh, now)
	if len(w.Scope) > 0 { // a snapshot says nothing of the scopes that it lacks
		scopes := ir.With("scopes", ir.DistinctFrom(fresh.Snapshots.Rows(), w.Scope.Outputs())).As("p")
		inTarget = ir.InnerJoin(inTarget, scopes, w.Scope.Match(stored, "p"))
	}
	gone := ir.Where(inTarget, current(w.Layout, stored), w.Keys[0].In(now).IsNull())
	return append(steps, work.Finding(gone, w.Keys.In(stored), "a current row's key is not in %s", table))
}
