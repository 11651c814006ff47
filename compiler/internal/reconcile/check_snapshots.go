package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A snapshot may repeat a row, and the copies are then an ordinary tie. Rows of one key
// that differ are all bad. Repeats are rare, so only they pay for a comparison of all columns.

// differingRows lists the keys that several rows have. It returns the rows that differ from their key's first, which is their Rival.
func differingRows(w *work.Space, keys ir.Relation) (ir.Step, ir.Relation) {
	repeated := schema.WorkTable("repeated", "the keys that the snapshot lists more than once", w.Keys.Names(), w.Indexed(w.Keys))
	compared := slices.DeleteFunc(slices.Clone(w.In.Values), func(v ir.Expr) bool {
		c, _ := w.Flow.Column(v.Name)
		return w.Flow.IsKey(c) || c.Name == w.Flow.VersionFrom || !c.Stored && c.Name != w.Flow.ValidTime && !w.Flow.Where.Expr.Mentions(c.Name)
	})
	// NULL and "as before" can look alike by now.
	compared = append(compared, w.Inheriting.Map(func(f schema.Field) ir.Expr { return ir.Holds(isGap(w, f)) })...)
	if quarantines(w) {
		compared = append(compared, w.In.Problem)
	}
	frame := &ir.Frame{Name: "by_key", Partition: rowPlace(w).In("i"), Order: ir.Tuple{w.In.Arrival}.In("i").Ascending()}
	first := func(of ir.Expr) ir.Expr { return frame.Apply(ir.OpFirst, of) }
	differs, compared := w.WorkColumn("differs", ir.Boolean), compared.In("i")
	rows := ir.Named{Name: "copies", Input: ir.Window{
		Input:  ir.Where(ir.Join{Left: w.In.Table.As("i"), Right: repeated.As("r"), On: w.Keys.Match("r", "i")}, ir.And(kept(w), ir.And(rowPlace(w)[len(w.Keys):].Map(ir.Expr.NotNull)...)).In("i")),
		Frames: []*ir.Frame{frame},
		Outputs: slices.Concat(append(rowPlace(w), w.In.Arrival).In("i").Outputs(), ir.Set(w.Event.Rival, first(w.In.Arrival.In("i"))),
			ir.Set(differs, ir.Or(compared.Each(ir.OpDiffers, compared.Map(first))...))),
	}}
	return ir.Reconcile.Step(ir.Insert{Into: repeated, Rows: keys}, "find the keys that are listed more than once"), ir.Where(rows, differs)
}

// rowPlace is the input's columns that no two rows may share: the keys, and the version if the rows have it.
func rowPlace(w *work.Space) ir.Tuple {
	place := slices.Clone(w.Keys)
	if c, ok := w.Flow.Column(w.Flow.VersionFrom); ok {
		place = append(place, ir.Col(c.Name, c.Type))
	}
	return place
}

func listedTwice(key ir.Expr) ir.Expr {
	return ir.Concat(ir.Str("the snapshot has the key "), key, ir.Str(" twice, with different values"))
}

// refuseDifferingRows takes the keys that several rows have.
func refuseDifferingRows(w *work.Space, keys ir.Relation) []ir.Step {
	if quarantines(w) {
		return nil
	}
	find, rows := differingRows(w, keys)
	hint := "remove one, add the column that tells them apart to keys, or set on_bad_row: quarantine to leave the key as it was"
	return []ir.Step{find, ir.Reconcile.Step(ir.Refuse(rows, ir.Tuple{w.In.Arrival}, hint, listedTwice(w.DescribedKey()), w.Event.Rival, w.In.Arrival),
		"refuse the snapshot if the rows of such a key differ")}
}

// markDifferingRows gives such rows a problem, so that they are quarantined like any other.
func markDifferingRows(w *work.Space) []ir.Step {
	if !quarantines(w) {
		return nil
	}
	place := rowPlace(w)
	var repeated ir.Relation = ir.Aggregate{Input: ir.Where(w.In.Table.Rows(), kept(w), hasKey(w)), Groups: place,
		Outputs: w.Keys.Outputs(), Having: ir.Test(ir.OpGt, ir.Count(), ir.Int(1))}
	if len(place) > len(w.Keys) {
		repeated = ir.DistinctFrom(ir.Named{Name: "repeats", Input: repeated}, w.Keys.Outputs())
	}
	find, rows := differingRows(w, repeated)
	unclear := schema.WorkTable("unclear", "the keys whose rows in the snapshot differ", place.Names(), w.Indexed(place))
	return []ir.Step{find,
		ir.Reconcile.Step(ir.Insert{Into: unclear, Rows: ir.DistinctFrom(rows, place.Outputs())}, "keep those whose rows differ"),
		ir.Reconcile.Step(ir.Update{Table: w.In.Table, From: unclear.As(ir.Given), Where: ir.And(place.Match(ir.Written, ir.Given), w.In.Problem.In(ir.Written).IsNull()),
			Set: ir.Set(w.In.Problem, listedTwice(w.DescribedKey().In(ir.Given)))}, "mark all their rows as bad"),
	}
}

// hasKey holds for the input rows whose key can be stored. Without quarantine any other has ended the batch.
func hasKey(w *work.Space) ir.Expr {
	if !quarantines(w) {
		return ir.True
	}
	return ir.And(rowPlace(w).Map(func(key ir.Expr) ir.Expr { return ir.And(key.NotNull(), ir.Not(overlong(w, key))) })...)
}
