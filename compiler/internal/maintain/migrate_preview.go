package maintain

import (
	"fmt"
	"math"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/audit"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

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
	after := ir.Named{Name: "recomputed", Input: audit.Target(w, everything)}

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
