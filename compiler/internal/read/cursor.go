package read

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A table's values need not appear in order: a transaction commits late, or one row has a wild value.
// So the cursor stays behind. Rows from it on are read again, and known by their digests.
// Rows below it are only counted, and a count that has grown is refused.

var varReadAt = ir.Var("read_at", ir.BigInt)

// cursor lowers the reading of a table by source.cursor.
type cursor struct {
	program.CursorVariables
	w      *work.Space
	source Foreign
	column ir.Expr // of the source table, under the alias ir.Given
	seen   ir.Expr // the same value in the table of seen rows
}

func newCursor(w *work.Space) cursor {
	source, _ := sourceTable(w)
	seen := w.SeenCursor()
	column := source.sources[cursorAmong(w, source.columns)].In(ir.Given)
	return cursor{program.NewCursorVariables(seen.Type), w, source, column, seen}
}

// cursorAmong is the place of source.cursor among some columns, or -1.
func cursorAmong(w *work.Space, columns ir.Tuple) int {
	return slices.IndexFunc(columns, func(c ir.Expr) bool { return strings.EqualFold(c.Name, w.Flow.Source.Cursor) })
}

// input is the cursor's column in the input table.
func (c cursor) input() ir.Expr { return c.source.columns[cursorAmong(c.w, c.source.columns)] }

func (c cursor) rows(conditions ...ir.Expr) ir.Relation {
	return ir.Where(c.source.Table.As(ir.Given), conditions...)
}

// from holds for the rows from a value on, and for those without one. A NULL value is before all rows.
func (c cursor) from(value ir.Expr) ir.Expr {
	return ir.Or(value.IsNull(), c.column.IsNull(), c.column.Ge(value))
}

// isRipe holds for the remembered rows that the cursor may pass.
func (c cursor) isRipe() ir.Expr {
	overlap := ir.Int(c.w.Flow.Source.Overlap.Microseconds())
	waited := ir.Plus(schema.SeenAt, overlap).Lt(varReadAt)
	return ir.And(program.IsPast(c.seen), ir.Or(schema.SeenSettled, waited))
}

// Cursor gives the steps that come before a read by cursor, or nil.
func Cursor(w *work.Space) *program.Cursor {
	if !w.In.Digest.Exists() {
		return nil
	}
	c := newCursor(w)
	passing := c.rows(ir.Test(ir.OpDiffers, c.Next, c.Settled), c.from(c.Settled), c.column.Lt(c.Next))
	reread := ir.Or(c.Start.IsNull(), c.seen.IsNull(), c.seen.Ge(c.Start))
	return &program.Cursor{
		CursorVariables: c.CursorVariables,
		Find:            append(c.find(), c.recallCensus()...),
		Survey:          underPolicies(w, c.survey(passing)...),
		Passing:         ir.SelectFrom(passing, ir.Set(c.seen, c.column)),
		Reread:          ir.Where(w.Seen.Rows(), reread),
		InRange:         c.from(c.Start),
		Column:          c.input(),
	}
}

func (c cursor) find() []ir.Step {
	w := c.w
	settled := ir.Where(w.Seen.Rows(), schema.SeenSettled, program.IsPast(c.seen)) // format 2 settled future times
	ripe := ir.SelectFrom(ir.Where(w.Seen.Rows(), c.isRipe()), ir.Set(c.seen, c.seen))
	latest := ir.Sort{Input: ripe, Order: ir.Tuple{c.seen}.Descending(), Limit: program.CursorMargin}
	next := ir.When(ir.Count().Eq(ir.Int(program.CursorMargin)), ir.Min(c.seen)).Else(c.Settled)
	return []ir.Step{
		ir.Read.Step(ir.Assign(varReadAt, ir.NowMicros), "note when this read begins"),
		ir.Read.Step(ir.AssignTotal(c.Settled, settled, ir.Max(c.seen)),
			"find the cursor, from which on the table is read"),
		ir.Read.Step(ir.Assign(c.Start, c.Settled), ""),
		ir.Read.Step(ir.AssignTotal(c.Next, ir.With("latest", latest), next),
			"find where it moves to: %d rows behind the last that was first seen over %s ago",
			program.CursorMargin, w.Flow.Source.Overlap),
	}
}

// reading gives the rows at hand, of the table itself or of its copy, with their value of the cursor and their digest.
func (c cursor) reading() (rows ir.Relation, inRange, value, digest ir.Expr) {
	source, inRange, value := c.source, c.from(c.Start), c.column
	if isCopied(c.w) {
		source, inRange = source.copied(), ir.True
		text := source.sources[cursorAmong(c.w, source.columns)].In(ir.Given)
		value = ir.When(ir.Test(ir.OpFits, text, ir.Null(c.seen.Type)), ir.Call(ir.OpRead, c.seen.Type, text))
	}
	texts := make(ir.Tuple, len(source.columns))
	for i := range texts {
		texts[i] = source.raw(i)
	}
	return source.Table.As(ir.Given), inRange, value, schema.DigestOf(texts...)
}

func (c cursor) withSeen(rows ir.Relation, digest ir.Expr, outer bool) ir.Relation {
	return ir.Join{Left: rows, Right: c.w.Seen.As("seen"), On: schema.SeenDigest.In("seen").Eq(digest), Outer: outer}
}

// unseen gives the rows that are not remembered.
func (c cursor) unseen(also ir.Expr) (_ ir.Relation, digest ir.Expr) {
	rows, inRange, _, digest := c.reading()
	return ir.Where(c.withSeen(rows, digest, true), inRange, schema.SeenDigest.In("seen").IsNull(), also), digest
}

// varBound is NULL if there are too few new rows to need one. A copy's rows go by their numbers.
func (c cursor) varBound() ir.Expr {
	if isCopied(c.w) {
		return ir.Var("bound", ir.BigInt)
	}
	return ir.Var("bound", c.seen.Type)
}

// bound stands in for a limit on the unseen rows in the order of a column, and sorts only that column.
func (c cursor) bound(column ir.Expr) (find ir.Step, within ir.Expr) {
	limit, bound, value := c.w.Options.BatchRows, c.varBound(), c.w.WorkColumn("place", column.Type)
	rows, _ := c.unseen(column.NotNull())
	values := ir.SelectFrom(rows, ir.Set(value, column))
	first := ir.With("first_values", ir.Sort{Input: values, Order: ir.Tuple{value}.Ascending(), Limit: limit})
	last := ir.AssignTotal(bound, first, ir.When(ir.Count().Eq(ir.Int(int64(limit))), ir.Max(value)))
	return ir.Read.Step(last, "find where the first %d new rows end", limit),
		ir.Or(bound.IsNull(), column.IsNull(), column.Le(bound))
}

// renewDigests keeps a change of columns from making the remembered rows look new.
func (c cursor) renewDigests() []ir.Step {
	w := c.w
	if w.Scratch { // it has no census
		return nil
	}
	rows, inRange, value, digest := c.reading()
	ripe := ir.With("ripe", ir.GroupBy(ir.Where(w.Seen.Rows(), c.isRipe()), ir.Tuple{c.seen},
		ir.Set(c.seen, c.seen), ir.Set(schema.SeenAt, ir.Min(schema.SeenAt)))).As("r")
	known := c.withSeen(ir.InnerJoin(rows, ripe, c.seen.In("r").Eq(value)), digest, true)
	changed := ir.Test(ir.OpNe, countedColumns, c.columnsRead())
	renewed := ir.DistinctFrom(ir.Where(known, changed, inRange, schema.SeenDigest.In("seen").IsNull()),
		ir.Set(schema.SeenDigest, digest), ir.Set(schema.SeenSettled, ir.False),
		ir.Tuple{schema.SeenAt, c.seen}.In("r").Outputs())
	const purpose = "if the columns have changed, remember the old rows anew"
	if w.Flow.Source.Table.Query == "" {
		return []ir.Step{ir.Read.Step(ir.Insert{Into: w.Seen, Rows: renewed}, purpose)}
	}
	// A statement that reads a query can write only a work table.
	found := schema.WorkTable("renewed", "the new digests of old rows", w.Seen.Key, w.Seen.Columns)
	return []ir.Step{
		ir.Read.Step(ir.Create{Table: found}, purpose), ir.Read.Step(ir.Insert{Into: found, Rows: renewed}, ""),
		ir.Read.Step(ir.InsertInto(w.Seen, found.Rows(), found.All().Outputs()), ""),
	}
}

// Advance remembers the rows in the input table, and moves the cursor.
func Advance(w *work.Space) []ir.Step {
	if !w.In.Digest.Exists() {
		return nil
	}
	c := newCursor(w)
	var steps []ir.Step
	if limit := w.Options.BatchRows; limit > 0 {
		readAll := ir.Count().Lt(ir.Int(int64(limit)))
		if w.Options.BatchByBound {
			readAll = c.varBound().IsNull()
		}
		reached := ir.Or(readAll, ir.Max(c.input()).Ge(c.Next))
		next := ir.AssignTotal(c.Next, w.In.Table.Rows(), ir.If(reached, c.Next, c.Settled))
		steps = append(steps, ir.Ledger.Step(next, "leave the cursor where it is if the read stopped short"))
	}
	isCursor := ir.Holds(c.seen.Eq(c.Next))
	move := ir.UpdateWhere(w.Seen, ir.Test(ir.OpNe, schema.SeenSettled, isCursor),
		ir.Set(schema.SeenSettled, isCursor.In(ir.Written)))
	return append(append(steps, c.storeCensus()...),
		ir.Ledger.Step(ir.Assign(varReadAt, ir.NowMicros), "note by when this read had seen its rows"),
		ir.Ledger.Step(ir.Insert{Into: w.Seen, Rows: c.remembered()}, "remember the rows just read"),
		ir.Ledger.Step(move, "move the cursor"),
		ir.Ledger.Step(ir.DeleteWhere(w.Seen, c.seen.Lt(c.Next)), "forget the rows that it has passed"),
	)
}

// remembered leaves out the value of a cursor that is part of a forgotten key.
func (c cursor) remembered() ir.Project {
	w, value := c.w, c.input().In("i")
	var rows ir.Relation = w.In.Table.As("i")
	if w.Flow.Forgets && cursorAmong(w, w.Keys) >= 0 && !w.Flow.DerivesKey() {
		forgotten := schema.ForgottenKey.In("f")
		sameKey := forgotten.Eq(schema.KeyDigest(w.Keys.In("i")))
		rows = ir.LeftJoin(rows, w.Meta.Forgotten.As("f"), sameKey)
		value = ir.When(forgotten.IsNull(), value)
	}
	return ir.DistinctFrom(rows, ir.Set(schema.SeenDigest, w.In.Digest.In("i")), ir.Set(schema.SeenAt, varReadAt),
		ir.Set(schema.SeenSettled, ir.False), ir.Set(c.seen, value))
}

// Forget takes a key out of the seen rows, if the cursor is part of it.
// Their digests stay, so that they are not read again.
func Forget(w *work.Space, key ir.Tuple) []ir.Step {
	i := cursorAmong(w, w.Keys)
	if w.Seen == nil || i < 0 {
		return nil
	}
	seen := w.SeenCursor()
	isKey, heir := seen.Eq(key[i]), ir.Var("cursor", seen.Type)
	wasCursor := ir.CountIf(ir.And(isKey, schema.SeenSettled)).Gt(ir.Int(0))
	above := ir.Min(ir.When(seen.Gt(key[i]), seen))
	staleCensus := ir.And(heir.NotNull(), schema.PositionSource.Eq(censusName))
	erased := append(ir.Set(seen, ir.Null(seen.Type)), ir.Set(schema.SeenSettled, ir.False)...)
	return []ir.Step{
		ir.MergeAux.Step(ir.AssignTotal(heir, w.Seen.Rows(), ir.When(wasCursor, above)),
			"if the cursor is at the key, move it to the next row"),
		ir.MergeAux.Step(ir.UpdateWhere(w.Seen, seen.Eq(heir), ir.Set(schema.SeenSettled, ir.True)), ""),
		ir.MergeAux.Step(ir.DeleteWhere(w.Meta.Positions, staleCensus), ""),
		ir.MergeAux.Step(ir.UpdateWhere(w.Seen, isKey, erased), "erase the key from the seen rows"),
	}
}
