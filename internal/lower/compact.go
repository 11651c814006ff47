package lower

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
)

// Compact drops the aux rows that no event from the flow's Horizon on can need.
// The query counts them, once the program has run.
func (l *Flow) Compact(stored *flow.Meaning) (program ir.Program, spent ir.Query) {
	e := l.event
	place := slices.Concat(l.keys, e.seq)
	doomed := l.workTable("spent", "the aux rows that are no longer needed", place.Names(), l.indexed(place))

	steps := []ir.Step{step(ir.Ledger, l.storeMeaning(&l.Meaning), "note that older events are turned away from now on")}
	if l.history() {
		settled := ir.Where(ir.Join{Left: l.work.reach.As("r"), Right: l.Aux.As("a"), On: l.keys.Match("a", "r")}, l.stored.seq.In("a").Compare(ir.OpLt, e.anchor.In("r")))
		steps = append(steps, l.reachAll(), step(ir.Reconcile, insert(doomed, settled, l.keys.In("a").Outputs(), l.stored.seq.In("a").As(e.seq)), "take the aux rows before that version"))
	} else {
		keys := project(l.Aux.Rows(), l.keys.Outputs(), set(e.anchorOpen, ir.False))
		keys.Distinct = true
		steps = append(steps, step(ir.Reconcile, ir.Insert{Into: l.work.reach, Rows: keys}, "take every key that has aux rows"))
	}
	steps = append(append(steps, l.gatherStored()...),
		step(ir.Reconcile, insert(doomed, l.superfluous(), place.Outputs()), "take the old aux rows that add nothing to their neighbours"),
		step(ir.MergeAux, ir.Delete{From: l.Aux, Using: doomed, Where: ir.And(l.keys.Match(ir.Written, ir.Given), l.stored.seq.In(ir.Written).Eq(e.seq.In(ir.Given)))}, "drop them"))
	return l.program("Compact "+l.Target.String()+" before "+strings.Join(l.Horizon, ", "), []ir.Step{l.expectMeaning(stored)}, steps), CountRows(doomed)
}

// superfluous gives the gathered aux rows without which every later event still gives the same history.
func (l *Flow) superfluous() ir.Relation {
	e := l.event
	around := l.neighbours()
	ahead, behind := around.ahead, around.behind

	// The next event must take over all that this one hands on.
	passedOn := []ir.Expr{l.beforeHorizon(e.seq.Map(ahead))}
	if l.clocked() {
		passedOn = append(passedOn, ir.Test(ir.OpLe, e.time, ahead(e.time)))
	}
	for _, flag := range l.flags() {
		passedOn = append(passedOn, ir.Or(flag, ir.Not(ahead(flag))))
	}
	var drop ir.Expr
	switch {
	case l.prunes():
		drop = l.beforeHorizon(e.seq)
	case !l.history():
		drop = ir.And(passedOn...)
	default:
		// A run's first event gives its start, and the first delete after it its end.
		inside := ir.And(ir.Not(e.deleted), behind(ir.And(l.comesFrom(aux), ir.Not(e.deleted))), ir.And(passedOn...))
		if l.filtersLate() { // an upsert in aux may be one that the filter took out
			inside = ir.False
		}
		again := ir.And(e.deleted, behind(e.deleted).Else(ir.True), l.beforeHorizon(e.seq))
		if l.clocked() {
			again = ir.And(again, passedOn[0], passedOn[1])
		}
		drop = ir.Or(inside, again)
	}
	return ir.Where(around.rows("marked", slices.Concat(l.keys, e.seq, present(e.origin, e.deleted, e.time), l.flags())), l.comesFrom(aux), drop)
}
