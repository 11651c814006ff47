package reconcile

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A captured log leaves out a large value that did not change. Inherit finds it only in an earlier event of the same
// key. The steps here come before ties are settled, and find it under the row's former key, or in a loser.

func fillUnchanged(w *work.Space) (steps []ir.Step) {
	if hasDoubt(w, flow.Moved) {
		steps = fillMoved(w)
	}
	if !hasDoubt(w, flow.Unchanged) || len(w.Inheriting) == 0 {
		return steps
	}
	place := keyAndSequence(w)
	tied := keyTable(w, "unchanged", "the transactions that change a key again, and leave a value out", place)
	groups := sharing(ir.Where(w.Events.Rows(), w.From(work.New)), place, place)
	groups.Having = ir.And(groups.Having, some(hasGap(w.Inheriting)))
	events := ir.Where(ir.InnerJoin(tied.As("t"), w.Events.As("e"), place.Match("e", "t")), w.From(work.New).In("e"))
	steps = append(steps, insert(tied, groups, "find the keys that a transaction changes again, leaving a value out"))
	return append(steps, fillFrom(w, "again", events, chain{of: place, by: ir.Tuple{w.Event.Arrival}}, ir.True)...)
}

// fillMoved strings together, for each source row whose key changes, its events under each key that it has had.
func fillMoved(w *work.Space) []ir.Step {
	if len(w.Inheriting) == 0 {
		return nil
	}
	e, row, since := w.Event, w.WorkColumn("source_row", ir.BigInt), w.WorkColumn("since", ir.BigInt)
	moves := identityTable(w, "moves", "the deletes and upserts of changes of key", ir.Optional(row, since, e.Deleted))
	byRow := inOrder("by_row", ir.Tuple{program.DoubtField.In("d")}, ir.Tuple{e.Arrival.In("e")})
	listed := ir.InnerJoin(program.Doubts.As("d"), w.Events.As("e"), e.Arrival.In("e").Eq(program.DoubtRow.In("d")))
	found := byRow.Over(ir.Where(listed, isDoubt(flow.Moved).In("d"), w.From(work.New).In("e")),
		w.Identity().In("e").Outputs(), ir.Set(row, program.DoubtField.In("d")),
		ir.Set(since, byRow.Apply(ir.OpLag, e.Arrival.In("e"))), ir.Set(e.Deleted, e.Deleted.In("e")))

	arrival, isNew := e.Arrival.In("e"), w.From(work.New).In("e")
	isMove := ir.And(isNew, arrival.Eq(e.Arrival.In("m")))
	inBatch := ir.And(isNew, arrival.Gt(since.In("m").Else(ir.Int(0))), arrival.Lt(e.Arrival.In("m")))
	stored := ir.And(ir.Not(isNew), since.In("m").IsNull(), e.Seq.In("e").Compare(ir.OpLt, e.Seq.In("m")))
	belongs := ir.Or(ir.And(ir.Not(e.Deleted.In("m")), isMove), ir.And(e.Deleted.In("m"), ir.Or(inBatch, stored)))
	pairs := ir.Where(ir.InnerJoin(moves.As("m"), w.Events.As("e"), w.Keys.Match("e", "m")), belongs)
	moving := w.WorkColumn("moving", ir.Boolean)
	events := ir.With("of_moved_rows", ir.SelectFrom(pairs, w.Events.All().In("e").Outputs(),
		ir.Set(row, row.In("m")), ir.Set(moving, isMove)))
	along := chain{of: ir.Tuple{row}, by: slices.Concat(e.Seq, ir.Tuple{e.Arrival})}
	return append([]ir.Step{insert(moves, found, "find the changes of key that leave a value out")},
		fillFrom(w, "moved", events.As("e"), along, moving, row, moving)...)
}

// fillFrom makes what some events inherit along a chain their own. A gap stays where the chain has no value for it.
func fillFrom(w *work.Space, name string, events ir.Relation, along chain, wanted ir.Expr, more ...ir.Expr) []ir.Step {
	var steps []ir.Step
	along.keepsGaps = true
	passed := slices.Concat(w.Identity(), more).In("e").Outputs()
	for i, fields := range slices.Collect(slices.Chunk(w.Inheriting, columnsPerFill/2)) {
		flags := fields.Map(func(f schema.Field) ir.Expr { return f.Inherited })
		columns := slices.Concat(fields.Values(), flags)
		filled := identityTable(w, name+"_"+strconv.Itoa(i+1), "values that were left out", ir.Optional(columns...))
		rows := ir.SelectFrom(ir.Where(along.carry(w, events, passed, fields, i+1), wanted), filled.All().Outputs())
		left := flags.Map(func(flag ir.Expr) ir.Expr { return ir.And(flag.In(ir.Written), flag.In(ir.Given)) })
		update := updateMatching(w.Events, filled, w.Identity(), ir.True,
			fields.Values().In(ir.Given).Outputs(), left.As(flags))
		steps = append(steps, insert(filled, rows, "take each such value from the row's earlier events"),
			step(update, ""))
	}
	return steps
}

// refuseUnknownValues relies on this: a value that was left out for its size is never NULL.
func refuseUnknownValues(w *work.Space) []ir.Step {
	var unknown []ir.Expr
	for _, f := range w.Inheriting.Where(func(f schema.Field) bool { return isAsRead(w, f) }) {
		unknown = append(unknown, ir.And(f.Inherited, f.Value.IsNull()))
	}
	if !hasDoubt(w, flow.Unchanged) || w.Flow.AbsentUnchanged || len(unknown) == 0 {
		return nil
	}
	message := ir.Concat(ir.Str("the log leaves out a large value of "), w.DescribedKey(),
		ir.Str(" that did not change, and the flow does not have it"))
	check := ir.Refuse(ir.Where(w.Events.Rows(), w.From(work.New), ir.Or(unknown...)), w.Identity(),
		"scd2c run --from-start takes a new copy, and keeps the history; "+
			"with REPLICA IDENTITY FULL on the table, the log has all values", message, w.Event.Arrival)
	return []ir.Step{step(check, "refuse the batch if a value that was left out is not known")}
}

func isAsRead(w *work.Space, f schema.Field) bool {
	_, derived := w.Flow.Derivation(f.Name)
	return !derived && !f.Retired
}
