package reconcile

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// This file compares a source table with the target before it is read. A key whose rows the target already shows
// never reaches the input table, and the later steps know only how many such rows there are.

var unchangedRows = ir.Var("unchanged_rows", ir.BigInt)

// withUnchanged adds those rows to a count of the input table's good ones.
func withUnchanged(w *work.Space, count ir.Expr) ir.Expr {
	if !w.Sifts() {
		return count
	}
	return ir.Plus(count, unchangedRows)
}

// Sift puts what it needs before the read of the keys that differ. All is the whole table, with the input's columns.
// One statement sees the table at one moment, and to scan it three times is quicker than to keep anything of each row.
func Sift(w *work.Space, all ir.Relation, read ir.Step) []ir.Step {
	differing, isMissing := w.Differing()
	listed := ir.SelectFrom(ir.Where(ir.With("all_rows", all), ir.And(w.Keys.Map(ir.Expr.NotNull)...)),
		w.In.Table.All().Outputs())
	pairs, isNews := newSnapshotBatch(w).withShown(ir.With("listed", listed).As("i"), w.Keys.In("i"),
		rowSays(w).In("i"), ir.True)
	pairs.Full = true
	lacks := w.Keys[0].In("i").IsNull()
	keys := w.Keys.Map(func(key ir.Expr) ir.Expr { return key.In("i").Else(key.In("t")) })
	// With a DISTINCT here, the engine would expect every key, and hash the table to find their rows.
	found := ir.SelectFrom(ir.Where(pairs, ir.Or(lacks, isNews, bad(w).In("i"), isDelete(w).In("i"))),
		keys.As(w.Keys), ir.Set(isMissing, lacks))
	totals := ir.GroupBy(ir.With("digested", all), nil, ir.Set(program.SiftedRows, ir.Count()),
		ir.Set(program.SiftedContent, schema.QuickDigestOfRows(w.In.Digested())))
	own := []*ir.Table{differing}
	sift := ir.Combined{Local: own, Kept: own, Steps: []ir.Step{
		insert(differing, found, "find the keys that the target shows otherwise, or that are missing"),
		insert(program.Sifted, totals, "count and digest all rows"),
		read,
	}}
	return []ir.Step{
		ir.Read.Step(ir.Create{Table: differing}, ""), ir.Read.Step(ir.Create{Table: program.Sifted}, ""),
		ir.Read.Step(sift, "read what has changed in %s", w.Flow.Source.Table),
		ir.Read.Step(ir.AssignTotal(unchangedRows, program.Sifted.Rows(), ir.Max(program.SiftedRows)), ""),
		ir.Read.Step(ir.AssignTotal(unchangedRows, w.In.Table.Rows(), ir.Minus(unchangedRows, ir.Count())), ""),
	}
}

// takeSifted is takeUpserts for an input that has been compared already.
func (b *snapshotBatch) takeSifted(wanted ir.Expr) []ir.Step {
	w := b.Space
	differing, isMissing := w.Differing()
	upserts := ir.SelectFrom(ir.Where(b.input(), wanted), qualified(upsert(w), "i"))
	absences := ir.SelectFrom(ir.Where(differing.Rows(), isMissing), absence(w, w.Keys, b.version(), ir.Int(0)))
	return []ir.Step{
		insert(w.Events, upserts, "take an upsert for each row that was read"),
		insert(w.Events, absences, "take a delete for each key that is missing"),
	}
}
