package maintain

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// overOld rewrites an expression of a table's new columns as one of its old.
func overOld(pair schema.TablePair, e ir.Expr) ir.Expr {
	return e.MapColumns(func(column ir.Expr) ir.Expr {
		if was, existed := pair.Was(column.Name); existed {
			return converted(ir.Col(was.Name, was.Type), column.Type)
		}
		return ir.Null(column.Type)
	})
}

// asFilled is overOld, with the values that the migration gives the columns which it fills.
func (m Migration) asFilled(pair schema.TablePair, e ir.Expr) ir.Expr {
	fills := m.Fills()
	return overOld(pair, e.MapColumns(func(column ir.Expr) ir.Expr {
		if i := slices.IndexFunc(fills, func(fill schema.Fill) bool { return fill.Name == column.Name }); i >= 0 {
			return fills[i].Expr
		}
		return column
	}))
}

// upserts holds for the rows of a table that have values, if the table has any.
func (m Migration) upserts(pair schema.TablePair) (rows ir.Expr, hasValues bool) {
	switch pair.Old {
	case m.Old.Target:
		return ir.True, true
	case m.Old.Aux, m.Old.Undo:
		return ir.Holds(ir.Not(m.Old.Stored.Deleted)), true
	}
	return ir.False, false
}

// assignments gives a table's rows the columns that the migration fills, and the flags of those that start to inherit.
func (m Migration) assignments(pair schema.TablePair) (sets []ir.Output) {
	upsert, hasValues := m.upserts(pair)
	if !hasValues {
		return nil
	}
	var values []ir.Output // MySQL lets an assignment see those before it, so they come last
	fills := m.Fills()
	for _, f := range m.Next.Fields {
		gap := m.startsToInherit(f)
		if i := slices.IndexFunc(fills, func(fill schema.Fill) bool { return fill.Name == f.Name }); i >= 0 {
			v := ir.When(upsert, fills[i].Expr)
			gap = ir.Holds(fills[i].AsBefore)
			if f.Inherited.Exists() && pair.Old != m.Old.Target {
				v = ir.When(ir.Not(gap), v)
			}
			values = append(values, ir.Set(f.Value, v)...)
			if f.IgnoreNull {
				gap = ir.Or(gap, v.IsNull())
			}
		}
		if gap.Exists() {
			sets = append(sets, ir.Set(f.Inherited, ir.And(upsert, gap))...)
		}
	}
	return append(sets, values...)
}

// startsToInherit is the new flag of a field, or absent if its old flag will do.
// A NULL that was stored may now mean "as before".
func (m Migration) startsToInherit(f schema.Field) ir.Expr {
	i := slices.IndexFunc(m.Old.Fields, func(old schema.Field) bool { return m.Renamed(old.Name) == f.Name })
	if i < 0 {
		return ir.False
	}
	old, gap := m.Old.Fields[i], ir.False
	if f.IgnoreNull {
		gap = f.Value.IsNull()
	}
	switch {
	case !old.Inherited.Exists():
		return gap
	case f.IgnoreNull && !old.IgnoreNull:
		return ir.Or(ir.Holds(old.Inherited), gap)
	}
	return ir.Expr{}
}

func (m Migration) assign(catalog func(*ir.Table) []string) (steps []ir.Step) {
	for _, pair := range m.Altered() {
		sets := m.assignments(pair)
		if len(sets) == 0 || len(catalog(pair.Old)) == 0 {
			continue
		}
		for i := range sets {
			sets[i].Expr = sets[i].Expr.In(ir.Written)
		}
		update := ir.Update{Table: pair.During(), Set: sets}
		steps = append(steps, ir.MergeAux.Step(update, "%s: fill the new columns, and mark the values left as before",
			pair.Next))
	}
	return steps
}

// deleteFiltered is for a flow that no longer inherits, and so judges where on arrival.
// It stores an upsert that fails as a delete.
func (m Migration) deleteFiltered() (steps []ir.Step) {
	next := m.To
	if !next.FiltersLate() || len(schema.New(next.Flow).Inheriting) > 0 {
		return nil
	}
	failed := ir.And(ir.Not(next.Stored.Deleted), ir.Not(ir.Holds(next.Filter)))
	none := next.Values.Map(func(v ir.Expr) ir.Expr { return ir.Null(v.Type) })
	for _, t := range schema.Existing(next.Aux, next.Undo) {
		update := ir.UpdateWhere(t, failed, ir.Set(next.Stored.Deleted, ir.True), none.As(next.Values))
		steps = append(steps, ir.MergeAux.Step(update, "%s: store the upserts that fail where as deletes", t))
	}
	return steps
}
