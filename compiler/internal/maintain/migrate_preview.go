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

// Preview gives a row for each version that the recomputation removes, changes or adds, with a sign of -1, 0 or 1.
// It is one query over the tables in their old form. Rows is nil if nothing is recomputed.
func (m Migration) Preview() (rows ir.Relation, sign ir.Expr) {
	if !m.recomputes() {
		return nil, sign
	}
	l := *m.Next // without what follows from the versions, and without what only earlier batches need
	l.Undo, l.Origins, l.Stored.Marker, l.Stored.ID = nil, nil, ir.Expr{}, ir.Expr{}
	w := work.NewSpace(&l, m.To.Plan, program.Options{}, work.Asking)
	everything := program.Question{Knowledge: program.Knowledge{Batch: math.MaxInt32}}
	after := ir.Named{Name: "recomputed", Input: audit.Target(w, everything)}

	identity := slices.Concat(l.Keys, l.Stored.First)
	whole := slices.Concat(identity, l.Values, ir.Present(l.Stored.End))
	if l.Clocked() {
		whole = append(whole, l.Stored.Start)
	}
	sign = l.WorkColumn("sign", ir.BigInt)
	total := ir.Call(ir.OpSum, ir.BigInt, sign)
	both := ir.Named{Name: "both_histories", Input: ir.Union{Inputs: []ir.Relation{
		ir.SelectFrom(l.Target.Rows(), whole.Outputs(), ir.Set(sign, ir.Int(-1))),
		ir.SelectFrom(after, whole.Outputs(), ir.Set(sign, ir.Int(1))),
	}}}
	differing := ir.Named{Name: "differing", Input: ir.Aggregate{Input: both, Groups: whole,
		Outputs: append(identity.Outputs(), ir.Set(sign, total)...), Having: ir.Not(total.Eq(ir.Int(0)))}}
	versions := ir.Aggregate{Input: differing, Groups: identity, Outputs: ir.Set(sign, total)}
	return m.readingOldTables(ir.Named{Name: "changed_versions", Input: versions}), sign
}

// readingOldTables puts, for each table in its new form, the rows that it would have before the recomputation.
func (m Migration) readingOldTables(rows ir.Relation) ir.Relation {
	pairs, count := m.Altered(), 0
	return ir.Rewriter{Relation: func(r ir.Relation) ir.Relation {
		scan, _ := r.(ir.Scan)
		i := slices.IndexFunc(pairs, func(p schema.TablePair) bool { return p.Next == scan.Table })
		if i < 0 {
			return r
		}
		count++
		return ir.Named{Name: fmt.Sprintf("migrated_%d", count), Alias: scan.Alias, Input: m.migrated(pairs[i])}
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
