package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A reader sees one row at a time, and lists in program.Doubts what only the key's other events can show.
// The steps here settle that before validate: a row gets a problem, leaves the input, or stays as it is.
// A batch has only the steps for the doubts that it raised.

func checkDoubts(w *work.Space) []ir.Step {
	steps := refuseLostColumns(w)
	values := hasDoubt(w, flow.LeftAsBefore, flow.LeftOut, flow.NulledArray, flow.NeedsRow)
	shared := hasDoubt(w, flow.SharedKey, flow.SharedAfterInsert)
	if values || shared {
		known, gathering := gatherDoubted(w)
		steps = append(steps, gathering...)
		if values {
			steps = append(steps, judgeValues(known)...)
		}
		if shared {
			steps = append(steps, judgeSharedKeys(known)...)
		}
	}
	return append(steps, settleTombstones(w)...)
}

func hasDoubt(w *work.Space, kinds ...flow.Doubt) bool {
	return slices.ContainsFunc(kinds, func(kind flow.Doubt) bool { return slices.Contains(w.Options.Doubts, kind) })
}

func isDoubt(kinds ...flow.Doubt) ir.Expr {
	words := make([]string, len(kinds))
	for i, kind := range kinds {
		words[i] = string(kind)
	}
	return ir.OneOf(program.DoubtKind, words...)
}

// doubtedRows pairs each doubt, as d, with its input row, as i.
func doubtedRows(w *work.Space) ir.Join {
	own := w.In.Arrival.In("i").Eq(program.DoubtRow.In("d"))
	return ir.Join{Left: program.Doubts.As("d"), Right: w.In.Table.As("i"), On: own}
}

// isJudgedNow holds for the keys whose doubts this transaction settles.
// The first slice of a split batch takes all, since it sets the bad rows aside.
func isJudgedNow(w *work.Space) ir.Expr {
	return ir.Or(inFirstSlice(w), inSlice(w, w.Keys, program.Slice))
}

func isSound(w *work.Space) ir.Expr { return ir.And(kept(w), ir.Not(bad(w))) }

// gatherDoubted returns a space whose events are those of the doubted keys: the batch's, and the stored ones before.
func gatherDoubted(w *work.Space) (*work.Space, []ir.Step) {
	known, reach, e := *w, *w.Reach, w.Event
	reach.Name = flow.ReservedPrefix + "known_reach"
	known.Events, known.Reach = w.EventTable("known", "the events of the keys that have a doubt"), &reach

	keys := schema.WorkTable("doubted", "the keys that have a doubt", w.Keys.Names(), w.Indexed(w.Keys))
	tooOld := w.BeforeHorizon(inputSequence(w))
	wanted := ir.And(isSound(w), ir.Not(isTruncate(w)), isJudgedNow(w), ir.Not(tooOld)).In("i")
	doubted := ir.DistinctFrom(w.NotForgotten(doubtedRows(w), "i", wanted), w.Keys.In("i").Outputs())

	event := upsert(w)
	for i, output := range event {
		if output.Name == e.Deleted.Name {
			output.Expr = isDelete(w)
		}
		event[i].Expr = output.Expr.In("i")
	}
	rows := ir.Where(ir.Join{Left: w.In.Table.As("i"), Right: keys.As("k"), On: w.Keys.Match("k", "i")}, wanted)

	from := slices.Clone(e.Seq)
	if hasDoubt(w, flow.SharedKey, flow.SharedAfterInsert) { // these look back to before their transaction
		from[2] = ir.Int(-1)
	}
	starts := ir.Named{Name: "starts", Input: ir.SelectFrom(known.Events.Rows(), w.Keys.Outputs(), from.As(e.Seq))}
	return &known, slices.Concat([]ir.Step{
		ir.Reconcile.Step(ir.Insert{Into: keys, Rows: doubted}, "find the keys of the rows that are in doubt"),
		ir.Reconcile.Step(ir.InsertInto(known.Events, rows, event), "take their events in the batch"),
		findAnchors(&known, starts),
	}, GatherStored(&known), truncatesOfDoubted(&known))
}

// truncatesOfDoubted adds the deletes that the stored truncates and the batch's imply.
func truncatesOfDoubted(w *work.Space) []ir.Step {
	if w.Truncates == nil {
		return nil
	}
	s := w.Stored
	own := ir.Where(w.In.Table.Rows(), isSound(w), isTruncate(w))
	all := ir.Named{Name: "all_truncates", Input: ir.Union{Inputs: []ir.Relation{
		ir.SelectFrom(w.Truncates.Rows(), w.Truncates.All().Outputs()),
		ir.SelectFrom(own, inputSequence(w).As(s.Seq), ir.Set(s.Time, inputTime(w))),
	}}}
	cuts := ir.Named{Name: "cuts", Alias: "c", Input: distinctTruncates(all, w.Stored.Seq, w.Stored.Time)}
	pairs := ir.Where(ir.Join{Left: cuts, Right: w.Reach.As("r")}, pastAnchor(w, s.Seq.In("c"), ir.OpGt))
	insert := ir.InsertInto(w.Events, pairs, impliedDelete(w, w.Keys.In("r"), w.Stored.Seq, w.Stored.Time), w.NoFlags())
	return []ir.Step{ir.Reconcile.Step(insert, "add the deletes that truncates imply for them")}
}

// verdicts is a work table of rows, each with what is wrong with it, or NULL if it is no event.
func verdicts(w *work.Space, name string) *ir.Table {
	return schema.WorkTable(name, "the rows whose doubts have come true", []string{w.In.Arrival.Name},
		ir.Required(w.In.Arrival), ir.Optional(w.In.Problem))
}

func sameArrival(w *work.Space) ir.Expr { return ir.Tuple{w.In.Arrival}.Match(ir.Written, ir.Given) }

func markBad(w *work.Space, found *ir.Table) ir.Step {
	problem := w.In.Problem.In(ir.Given)
	update := ir.Update{Table: w.In.Table, From: found.As(ir.Given), Set: ir.Set(w.In.Problem, problem),
		Where: ir.And(sameArrival(w), problem.NotNull())}
	return ir.Reconcile.Step(update, "make them bad rows")
}

func dropVoid(w *work.Space, found *ir.Table) ir.Step {
	void := ir.And(sameArrival(w), w.In.Problem.In(ir.Given).IsNull())
	return ir.Reconcile.Step(ir.Delete{From: w.In.Table, Using: found, Where: void}, "drop those that are no events")
}
