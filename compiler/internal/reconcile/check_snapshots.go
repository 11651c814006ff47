package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/plan"
)

// checkSnapshots is checkRows, with the checks that only a snapshot needs.
func checkSnapshots(w *work.Space) []ir.Step {
	return slices.Concat(markDifferingRows(w), checkRows(w), refuseUnknownKeys(w), refuseEmptySnapshot(w))
}

// placeOfRow is the input's columns that no two rows may share: the keys, and the version if the rows have it.
func placeOfRow(w *work.Space) ir.Tuple { return slices.Concat(w.Keys, ir.Present(versionColumn(w))) }

// versionColumn is that of source.version_from, or absent.
func versionColumn(w *work.Space) (column ir.Expr) {
	if c, ok := w.Flow.Column(w.Flow.VersionFrom); ok {
		column = ir.Col(c.Name, c.Type)
	}
	return column
}

// isListed holds for the input rows, bad ones included, that name a key of a snapshot.
// Without quarantine, a key that cannot be stored has ended the batch.
func isListed(w *work.Space) ir.Expr {
	if !quarantines(w) {
		return kept(w)
	}
	canBeStored := func(key ir.Expr) ir.Expr { return ir.And(key.NotNull(), ir.Not(overlong(w, key))) }
	return ir.And(kept(w), ir.And(placeOfRow(w).Map(canBeStored)...))
}

func refuseUnknownKeys(w *work.Space) []ir.Step {
	if !quarantines(w) {
		return nil
	}
	problem := w.In.Problem
	unknown := ir.And(problem.NotNull(), ir.Or(w.Keys.Map(ir.Expr.IsNull)...))
	if version := versionColumn(w); version.Exists() {
		problem, unknown = problem.Else(ir.Str("the row's version is NULL")), ir.Or(unknown, version.IsNull())
	}
	hint := "correct the row: without its key it cannot be quarantined, since the snapshot would then delete that key"
	check := refuseInput(w, ir.And(kept(w), unknown), hint, problem)
	return []ir.Step{step(check, "refuse the snapshot if the key of a bad row is unknown")}
}

func refuseEmptySnapshot(w *work.Space) []ir.Step {
	if w.Plan.Reconcile.Input == plan.SnapshotSets || w.Flow.KeepsAbsent { // no rows then delete nothing
		return nil
	}
	good := ir.Var("good_rows", ir.BigInt)
	lacking := ir.And(withUnchanged(w, good).Eq(ir.Int(0)), ir.Not(program.AllowEmpty))
	rows := ir.SelectFrom(ir.Where(w.In.Table.Rows(), usable(w)), ir.Set(w.In.Arrival, w.In.Arrival))
	count := ir.AssignTotal(good, ir.With("one_row", ir.Sort{Input: rows, Limit: 1}), ir.Count())
	steps := []ir.Step{step(count, "refuse a snapshot without a good row")}
	if quarantines(w) {
		message := ir.Concat(ir.Str("every row of the snapshot is bad; in the first, "), firstMessage(defects(w)))
		hint := "correct the rows or the spec; --allow-empty sets them all aside, " +
			"and deletes the keys that are not listed"
		steps = append(steps, step(refuseInput(w, ir.And(lacking, kept(w), bad(w)), hint, message), ""))
	}
	isEmpty := w.WorkColumn("is_empty", ir.Boolean)
	size := ir.With("size", ir.SelectFrom(nil, ir.Set(isEmpty, lacking)))
	hint := "if the table really is empty, run again with --allow-empty"
	return append(steps, step(ir.Refuse(ir.Where(size, isEmpty), nil, hint, ir.Str(program.EmptySnapshot)), ""))
}

// A snapshot may repeat a row, and the copies are then an ordinary tie. Rows of one key
// that differ are all bad. Repeats are rare, so only they pay for a comparison of all columns.

// differingRows takes the keys that several rows have. It gives the rows that differ from their key's first, the Rival.
func differingRows(w *work.Space, keys ir.Relation) (ir.Step, ir.Relation) {
	f, place, arrival := w.Flow, placeOfRow(w).In("i"), w.In.Arrival.In("i")
	compared := slices.DeleteFunc(slices.Clone(w.In.Values), func(v ir.Expr) bool {
		c, _ := f.Column(v.Name)
		matters := c.Stored || c.Name == f.ValidTime || f.Where.Expr.Mentions(c.Name)
		return f.IsKey(c) || c.Name == f.VersionFrom || !matters
	})
	compared = append(compared, inputGaps(w).Map(ir.Holds)...) // NULL and "as before" can look alike by now
	if quarantines(w) {
		compared = append(compared, w.In.Problem)
	}
	repeated := keyTable(w, "repeated", "the keys that the snapshot lists more than once", w.Keys)
	hasVersion := ir.And(place[len(w.Keys):].Map(ir.Expr.NotNull)...)
	rows := ir.InnerJoin(w.In.Table.As("i"), repeated.As("r"), w.Keys.Match("r", "i"))
	byKey, differs := inOrder("by_key", place, ir.Tuple{arrival}), w.WorkColumn("differs", ir.Boolean)
	first := func(of ir.Expr) ir.Expr { return byKey.Apply(ir.OpFirst, of) }
	copies := ir.With("copies", byKey.Over(ir.Where(rows, kept(w).In("i"), hasVersion),
		place.Outputs(), ir.Set(w.In.Arrival, arrival), ir.Set(w.Event.Rival, first(arrival)),
		ir.Set(differs, anyDiffers(compared.In("i"), compared.In("i").Map(first)))))
	return insert(repeated, keys, "find the keys that are listed more than once"), ir.Where(copies, differs)
}

func listedTwice(w *work.Space) ir.Expr {
	return ir.Concat(ir.Str("the snapshot has the key "), w.DescribedKey(), ir.Str(" twice, with different values"))
}

// refuseDifferingRows takes the keys that several rows have.
func refuseDifferingRows(w *work.Space, keys ir.Relation) []ir.Step {
	if quarantines(w) {
		return nil
	}
	find, rows := differingRows(w, keys)
	hint := "remove one, add the column that tells them apart to keys, " +
		"or set on_bad_row: quarantine to leave the key as it was"
	check := ir.Refuse(rows, ir.Tuple{w.In.Arrival}, hint, listedTwice(w), w.Event.Rival, w.In.Arrival)
	return []ir.Step{find, step(check, "refuse the snapshot if the rows of such a key differ")}
}

// markDifferingRows gives such rows a problem, so that they are quarantined like any other.
func markDifferingRows(w *work.Space) []ir.Step {
	if !quarantines(w) {
		return nil
	}
	place := placeOfRow(w)
	var repeated ir.Relation = sharing(ir.Where(w.In.Table.Rows(), isListed(w)), place, w.Keys)
	if len(place) > len(w.Keys) {
		repeated = ir.DistinctFrom(ir.With("repeats", repeated), w.Keys.Outputs())
	}
	find, rows := differingRows(w, repeated)
	unclear := keyTable(w, "unclear", "the keys whose rows in the snapshot differ", place)
	mark := updateMatching(w.In.Table, unclear, place, w.In.Problem.In(ir.Written).IsNull(),
		ir.Set(w.In.Problem, listedTwice(w).In(ir.Given)))
	return []ir.Step{
		find,
		insert(unclear, ir.DistinctFrom(rows, place.Outputs()), "keep those whose rows differ"),
		step(mark, "mark all their rows as bad"),
	}
}
