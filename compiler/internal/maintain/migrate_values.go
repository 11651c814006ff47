package maintain

import (
	"fmt"
	"math"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/audit"
	"github.com/scd2c/scd2c/compiler/internal/join"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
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

// fill says how the migration computes a column, if it does.
func (m Migration) fill(column string) (schema.Fill, bool) {
	return find(m.Fills, func(fill schema.Fill) bool { return fill.Name == column })
}

// asFilled is overOld, with the values that the migration gives the columns which it fills.
func (m Migration) asFilled(pair schema.TablePair, e ir.Expr) ir.Expr {
	return overOld(pair, e.MapColumns(func(column ir.Expr) ir.Expr {
		if fill, isFilled := m.fill(column.Name); isFilled {
			return fill.Expr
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
	for _, f := range m.Next.Fields {
		gap := m.startsToInherit(f)
		if fill, isFilled := m.fill(f.Name); isFilled {
			v := ir.When(upsert, fill.Expr)
			gap = ir.Holds(fill.AsBefore)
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
	old, existed := find(m.Old.Fields, func(old schema.Field) bool { return m.Renamed(old.Name) == f.Name })
	if !existed {
		return ir.False
	}
	gap := ir.False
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

func (m Migration) assign(catalog program.Catalog) (steps []ir.Step) {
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

// eraseNewSecrets blanks all text that can quote the input when a column becomes secret, since any of it may hold
// a value. The tables that have the column itself lose it with the other columns that are no longer stored.
func (m Migration) eraseNewSecrets(catalog program.Catalog) (steps []ir.Step) {
	if !m.AddsSecret() {
		return nil
	}
	contents, _ := existing(m.Next, catalog)
	for _, c := range contents {
		steps = append(steps, eraseQuotes(c, ir.True)...)
		if c.Rows == schema.ContextRows {
			contexts := ir.DeleteWhere(c.Table, schema.IsContext)
			steps = append(steps, ir.MergeAux.Step(contexts, "erase how to read bad rows again"))
		}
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
	for _, t := range schema.Existing(next.Aux, next.Undo) {
		update := ir.UpdateWhere(t, failed, ir.Set(next.Stored.Deleted, ir.True), nulls(next.Values))
		steps = append(steps, ir.MergeAux.Step(update, "%s: store the upserts that fail where as deletes", t))
	}
	return steps
}

// Preview gives the target's versions as they are and, with schema.Entering set, as the recomputation would leave
// them. It is one query over the tables in their old form. Rows is nil if nothing is recomputed.
func (m Migration) Preview() (rows ir.Relation, columns ir.Tuple) {
	if !m.recomputes() {
		return nil, nil
	}
	l := *m.Next // without what follows from the versions, and without what only earlier batches need
	l.Undo, l.Origins, l.Stored.Marker, l.Stored.ID = nil, nil, ir.Expr{}, ir.Expr{}
	w := work.NewSpace(&l, m.To.Plan, program.Options{}, work.Asking)
	everything := program.Question{Knowledge: program.Knowledge{Batch: math.MaxInt32}}
	after := ir.Named{Name: "recomputed"}
	if l.Flow.IsJoined() {
		after.Input = join.New(w).Whole()
	} else {
		after.Input = audit.Target(w, everything)
	}

	columns = slices.Concat(l.Keys, l.Stored.First, l.Values, ir.Present(l.Stored.End))
	if l.Clocked() {
		columns = append(columns, l.Stored.Start)
	}
	return m.readingOldTables(ir.Named{Name: "both_histories", Input: ir.Union{Inputs: []ir.Relation{
		ir.SelectFrom(l.Target.Rows(), columns.Outputs(), ir.Set(schema.Entering, ir.False)),
		ir.SelectFrom(after, columns.Outputs(), ir.Set(schema.Entering, ir.True)),
	}}}), columns
}

// readingOldTables puts, for each table in its new form, the rows that it would have before the recomputation.
func (m Migration) readingOldTables(rows ir.Relation) ir.Relation {
	pairs, count := m.Altered(), 0
	return ir.Rewriter{Relation: func(r ir.Relation) ir.Relation {
		scan, _ := r.(ir.Scan)
		pair, isAltered := find(pairs, func(p schema.TablePair) bool { return p.Next == scan.Table })
		if !isAltered {
			return r
		}
		count++
		return ir.Named{Name: fmt.Sprintf("migrated_%d", count), Alias: scan.Alias, Input: m.migrated(pair)}
	}}.Rows(rows)
}

func (m Migration) migrated(pair schema.TablePair) ir.Relation {
	outputs := pair.Next.All().Outputs()
	for _, set := range m.assignments(pair) {
		outputs[slices.Index(pair.Next.All().Names(), set.Name)] = set
	}
	for i := range outputs {
		outputs[i].Expr = overOld(pair, outputs[i].Expr)
	}
	if pair.Old != m.Old.Target {
		return ir.SelectFrom(pair.Old.Rows(), outputs)
	}
	if end := m.Next.Stored.End; end.Exists() {
		open := converted(m.Old.EndOrNull(), end.Type)
		if m.Next.Flow.Output.OpenEnd != "" {
			open = open.Else(m.Next.OpenEnd())
		}
		outputs[slices.Index(pair.Next.All().Names(), end.Name)].Expr = open
	}
	return ir.SelectFrom(ir.Where(pair.Old.Rows(), m.Old.IsVersion()), outputs)
}
