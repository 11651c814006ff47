package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// A reader sees one row at a time, and lists in program.Doubts what only the key's other events can show.
// The steps here settle that before checkRows: a row gets a problem, leaves the input, or stays as it is.
// A batch has only the steps for the doubts that it raised.

func checkDoubts(w *work.Space) []ir.Step {
	steps := append(refuseLostColumns(w), dropOverruledBadRows(w)...)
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

// dropOverruledBadRows keeps a captured change out of the quarantine if its transaction changed the key again.
// Let in later, it would arrive last, and so pass for the outcome.
func dropOverruledBadRows(w *work.Space) []ir.Step {
	if !w.Flow.Source.Captures() || !quarantines(w) {
		return nil
	}
	arrival, isBad, rank := w.In.Arrival, w.WorkColumn("is_bad", ir.Boolean), w.WorkColumn("rank", ir.BigInt)
	tie := inReverse("tie", slices.Concat(w.Keys, w.In.Position), ir.Tuple{arrival})
	keyed := ir.Where(w.In.Table.Rows(), ir.And(w.Keys.Map(ir.Expr.NotNull)...))
	ranked := tie.Over(keyed, ir.Set(arrival, arrival), ir.Set(isBad, bad(w)), ir.Set(rank, tie.RowNumber()))
	overruled := ir.SelectFrom(ir.Where(ir.With("ranked", ranked), isBad, rank.Gt(ir.Int(1))),
		ir.Set(arrival, arrival), ir.Set(w.In.Problem, ir.Null(ir.Text)))
	return judge(w, "overruled", overruled, "find the bad rows that their own transaction overrules")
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
	return ir.InnerJoin(program.Doubts.As("d"), w.In.Table.As("i"), w.In.Arrival.In("i").Eq(program.DoubtRow.In("d")))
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

	keys := keyTable(w, "doubted", "the keys that have a doubt", w.Keys)
	tooOld := w.BeforeHorizon(inputSequence(w))
	wanted := ir.And(isSound(w), ir.Not(isTruncate(w)), isJudgedNow(w), ir.Not(tooOld)).In("i")
	doubted := ir.DistinctFrom(w.NotForgotten(doubtedRows(w), "i", wanted), w.Keys.In("i").Outputs())
	rows := ir.Where(ir.InnerJoin(w.In.Table.As("i"), keys.As("k"), w.Keys.Match("k", "i")), wanted)
	event := qualified(replacing(upsert(w), e.Deleted, isDelete(w)), "i")

	from := slices.Clone(e.Seq)
	if hasDoubt(w, flow.SharedKey, flow.SharedAfterInsert) { // these look back to before their transaction
		from[2] = ir.Int(-1)
	}
	starts := ir.With("starts", ir.SelectFrom(known.Events.Rows(), w.Keys.Outputs(), from.As(e.Seq)))
	return &known, slices.Concat([]ir.Step{
		insert(keys, doubted, "find the keys of the rows that are in doubt"),
		step(ir.InsertInto(known.Events, rows, event), "take their events in the batch"),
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
	all := union("all_truncates", ir.SelectFrom(w.Truncates.Rows(), w.Truncates.All().Outputs()),
		ir.SelectFrom(own, inputSequence(w).As(s.Seq), ir.Set(s.Time, inputTime(w))))
	cuts := ir.With("cuts", distinctTruncates(all, s.Seq, s.Time))
	pairs := ir.Where(ir.Join{Left: cuts.As("c"), Right: w.Reach.As("r")}, pastAnchor(w, s.Seq.In("c"), ir.OpGt))
	deletes := ir.SelectFrom(pairs, impliedDelete(w, "r", s.Seq, s.Time))
	return []ir.Step{insert(w.Events, deletes, "add the deletes that truncates imply for them")}
}

// judge takes arrivals, each with what is wrong with its row, or NULL if that is no event.
// It lists them and marks the bad rows, and its last step drops the others.
func judge(w *work.Space, name string, verdicts ir.Relation, purpose string) []ir.Step {
	arrival, problem := ir.Tuple{w.In.Arrival}, w.In.Problem.In(ir.Given)
	found := keyTable(w, name, "the rows whose doubts have come true", arrival, ir.Optional(w.In.Problem))
	mark := updateMatching(w.In.Table, found, arrival, problem.NotNull(), ir.Set(w.In.Problem, problem))
	isVoid := ir.And(arrival.Match(ir.Written, ir.Given), problem.IsNull())
	return []ir.Step{
		insert(found, verdicts, purpose),
		step(mark, "make them bad rows"),
		step(ir.Delete{From: w.In.Table, Using: found, Where: isVoid}, "drop those that are no events"),
	}
}
