package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// What a key holds in a column, or as a row.
const (
	holdsNothing = iota
	holdsValue
	holdsLargeArray
	holdings
)

// PostgreSQL moves values out of a row of over 2 kB. As JSON, such an array has at least this many characters.
const largeArray = 1000

const (
	acceptNull   = "set source.absent_fields: as_null"
	fullIdentity = "set REPLICA IDENTITY FULL on the source table"

	nothingToKeep = "the value is unavailable, and the key has no earlier one to keep; " +
		"apply the key's earlier messages first, or " + acceptNull + " to store NULL until the source sends it again"
	lostColumn  = "the row lacks it, and its key had a value; " + flow.LeftOutHint
	nulledArray = "the update has NULL for what was a large array, which is how Debezium sends one that did not " +
		"change; " + fullIdentity + "; for the messages so far, list the column in ignore_null_updates " +
		"and scd2c migrate, or " + acceptNull + " if it did become NULL"
	fillerKey = "the delete has only a filler here, and no row has this key; if the column is outside the " +
		"replica identity, " + fullIdentity + " and take a new snapshot, or use the source's primary key as keys; " +
		"if this is the key, " + acceptNull
	partialRow = "the update has only what changed, and its key has no earlier row; set binlog_row_image=FULL; " +
		"apply the key's earlier messages first, or " + acceptNull
)

// byField picks, for the field that a doubt names, an expression of it.
func byField(w *work.Space, number ir.Expr, of func(schema.Field) ir.Expr, otherwise ir.Expr) ir.Expr {
	for _, f := range slices.Backward(w.Fields) {
		otherwise = ir.If(number.Eq(ir.Int(int64(f.Number))), of(f), otherwise)
	}
	return otherwise
}

// holding is what an event, read as e, gives a field. It is NULL if the event leaves the field as before.
func holding(w *work.Space, f schema.Field) ir.Expr {
	held := ir.Int(holdsValue)
	if kind := f.Type.Kind; hasDoubt(w, flow.NulledArray) && (kind == value.JSON || kind == value.Text) {
		text := f.Value.AsText()
		isLong := ir.Call(ir.OpLength, ir.BigInt, text).Ge(ir.Int(largeArray))
		held = ir.If(ir.And(isLong, ir.Prefix(text, 1).Eq(ir.Str("["))), ir.Int(holdsLargeArray), held)
	}
	held = ir.If(f.Value.IsNull(), ir.Int(holdsNothing), held)
	if f.Inherited.Exists() {
		held = ir.When(gives(w, f), held)
	}
	return held.In("e")
}

// judgeValues compares each doubt with what the key held just before the row. An upsert that is in doubt
// gives nothing to the next, so that the verdicts are the same however the rows are cut into batches.
func judgeValues(w *work.Space) []ir.Step {
	e, field, kind := w.Event, program.DoubtField, program.DoubtKind
	ofValues := isDoubt(flow.LeftAsBefore, flow.LeftOut, flow.NulledArray, flow.NeedsRow).In("d")
	isOwn := ir.And(w.From(work.New).In("e"), e.Arrival.In("e").Eq(program.DoubtRow.In("d")), ofValues)

	column := append(slices.Clone(w.Keys), field)
	asked := keyTable(w, "asked", "the columns of each key that are in doubt", column)
	asking := ir.DistinctFrom(ir.InnerJoin(w.Events.As("e"), program.Doubts.As("d"), isOwn),
		w.Keys.In("e").Outputs(), ir.Set(field, field.In("d")))

	events := ir.LeftJoin(ir.InnerJoin(asked.As("q"), w.Events.As("e"), w.Keys.Match("e", "q")),
		program.Doubts.As("d"), isOwn, field.In("d").Eq(field.In("q")))
	given := byField(w, field.In("q"), func(f schema.Field) ir.Expr { return holding(w, f) }, ir.Int(holdsValue))
	given = ir.If(e.Deleted.In("e"), ir.Int(holdsNothing), ir.When(kind.In("d").IsNull(), given))
	held, rank := w.WorkColumn("held", ir.BigInt), w.WorkColumn("rank", ir.BigInt)
	order := w.WorkColumn("order", ir.BigInt)
	inTie := ir.If(w.From(work.Truncate), ir.Int(0), ir.If(w.From(work.New), ir.Int(2), ir.Int(1)))
	listed := ir.With("listed", ir.SelectFrom(events,
		slices.Concat(w.Keys, e.Seq, ir.Tuple{e.Arrival, e.Deleted}).In("e").Outputs(), ir.Set(order, inTie.In("e")),
		ir.Set(field, field.In("q")), ir.Tuple{kind, program.DoubtName}.In("d").Outputs(), ir.Set(held, given)))

	passed := slices.Concat(column, ir.Tuple{e.Arrival, e.Deleted, kind, program.DoubtName}).Outputs()
	sorted := inOrder("in_order", column, slices.Concat(e.Seq, ir.Tuple{order, e.Arrival}))
	tie := inOrder("tie", slices.Concat(column, e.Seq), ir.Tuple{order, e.Arrival})
	place := w.WorkColumn("place_in_order", ir.BigInt)
	ranked := ir.With("ranked", ir.Window{Input: listed, Frames: []*ir.Frame{sorted, tie},
		Outputs: slices.Concat(passed, ir.Set(held, sorted.Apply(ir.OpLag, held)), ir.Set(rank, sorted.RowNumber()),
			ir.Set(place, tie.RowNumber()))})

	// The greatest of these so far has the latest value that was given in its last digit.
	dated, soFar := ir.Plus(times(rank, ir.Int(holdings)), held), inOrder("so_far", column, ir.Tuple{rank})
	carried := ir.With("carried",
		soFar.Over(ranked, passed, ir.Set(place, place), ir.Set(held, soFar.Apply(ir.OpMax, dated))))

	before := ir.Call(ir.OpRemainder, ir.BigInt, held.Else(ir.Int(holdsNothing)), ir.Int(holdings))
	hadNothing, isUpsert := before.Eq(ir.Int(holdsNothing)), ir.Not(e.Deleted)
	about := func(problem string) ir.Expr {
		return ir.Concat(ir.Str("column "), program.DoubtName, ir.Str(": "+problem))
	}
	defects := []defect{
		{ir.And(isDoubt(flow.LeftAsBefore), isUpsert, hadNothing), about(nothingToKeep)},
		{ir.And(isDoubt(flow.LeftOut), isUpsert, ir.Not(hadNothing)), about(lostColumn)},
		{ir.And(isDoubt(flow.NulledArray), isUpsert, before.Eq(ir.Int(holdsLargeArray))), about(nulledArray)},
		{ir.And(isDoubt(flow.NeedsRow), isUpsert, hadNothing), about(partialRow)},
		{ir.And(isDoubt(flow.NeedsRow), hadNothing, place.Eq(ir.Int(1))), about(fillerKey)}, // unless it is a repeat
	}
	wrong := ir.GroupBy(ir.Where(carried, anyOf(defects)), ir.Tuple{e.Arrival},
		ir.Set(w.In.Arrival, e.Arrival), ir.Set(w.In.Problem, ir.Min(firstMessage(defects))))
	return append([]ir.Step{insert(asked, asking, "list the columns that are in doubt")},
		judge(w, "unfounded", wrong, "find the rows at odds with what their keys held")...)
}

// refuseLostColumns refuses a batch in which no record has a column, if that would clear its values.
func refuseLostColumns(w *work.Space) []ir.Step {
	if !hasDoubt(w, flow.LostColumn) {
		return nil
	}
	s, seq := w.Stored, inputSequence(w).In("i")
	wasShown := ir.And(s.Seq.In("t").Order(ir.OpLe, seq), w.IsCurrent().In("t"))
	if w.Flow.Snapshots() && w.History() && !w.Clocked() { // it may be late
		end := w.EndOrNull().In("t")
		wasShown = ir.And(s.Start.In("t").Le(seq[0]), ir.Or(end.IsNull(), end.Ge(seq[0])))
	}
	pairs := ir.InnerJoin(ir.Join{Left: program.Doubts.As("d"), Right: w.In.Table.As("i")}, w.Target.As("t"),
		w.Keys.Match("t", "i"), wasShown, w.IsVersion().In("t"))
	hasValue := func(f schema.Field) ir.Expr { return f.Value.In("t").NotNull() }
	hadValue := byField(w, program.DoubtField.In("d"), hasValue, ir.False)
	isRow := ir.And(kept(w), ir.Not(saysDelete(w)), ir.Not(isTruncate(w))).In("i")
	name := ir.Tuple{program.DoubtName}
	cleared := ir.Where(pairs, isDoubt(flow.LostColumn).In("d"), isRow, hadValue)
	lost := ir.GroupBy(cleared, name.In("d"), name.In("d").Outputs())
	lost.Having = ir.Count().Ge(ir.Int(w.Flow.LeastCleared()))
	message := ir.Concat(ir.Str("no record has the column "), name[0], ir.Str(", in which current rows have values"))
	hint := "if it was renamed, scd2c migrate --rename OLD=NEW keeps its values; if it is gone, take it out of " +
		"columns, or " + acceptNull + "; otherwise correct the export"
	check := ir.Refuse(ir.With("lost", lost), name, hint, message)
	return []ir.Step{step(check, "refuse a batch that has lost a column")}
}
