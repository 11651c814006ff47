package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
)

const surrogateDigits = 32

// version is a target row as work columns hold it, before or after the batch.
type version struct {
	in         ir.Expr // holds for the tagged rows that are such a row
	value      func(field) ir.Expr
	first      ir.Tuple
	start, end ir.Expr
}

func (l *Flow) leaving() version {
	e := l.event
	return version{l.wasInTarget(), field.old, e.oldFirst, e.oldStart, e.oldEnd}
}

func (l *Flow) entering() version {
	e := l.event
	return version{l.goesTo(target), func(f field) ir.Expr { return f.value }, e.first, e.start, e.end}
}

func (v version) isCurrent() ir.Expr {
	if !v.end.Exists() {
		return v.in
	}
	return ir.And(v.in, v.end.IsNull())
}

// shown gives the columns that users see, and the rest of the row's primary key.
func (l *Flow) shown(v version) []ir.Output {
	outputs := slices.Concat(l.keys.Outputs(), eachField(l.fields, v.value).As(l.values()), v.first.As(l.stored.first))
	if l.clocked() {
		outputs = append(outputs, set(l.stored.start, v.start)...)
	}
	return append(outputs, l.derived(l.keys, v.first, v.end)...)
}

// derived gives the columns that output shapes, from an end that is NULL while open.
func (l *Flow) derived(keys, first ir.Tuple, end ir.Expr) []ir.Output {
	s, shownEnd := l.stored, end
	if l.Output.OpenEnd != "" {
		shownEnd = end.Else(l.openEnd())
	}
	return slices.Concat(set(s.end, shownEnd), set(s.current, end.IsNull()), set(s.id, prefixOf(digestOf(slices.Concat(keys, first)...), surrogateDigits)))
}

// eventDetails gives what the target and aux both keep of a tagged event.
func (l *Flow) eventDetails() []ir.Output {
	e, s := l.event, l.stored
	return slices.Concat(e.seq.As(s.seq), set(s.time, e.time), l.flags().Outputs(), set(batchColumn, ir.If(l.comesFrom(fromBatch), varBatch, e.arrival)))
}

func (l *Flow) merge() []ir.Step {
	e, s, tagged := l.event, l.stored, l.work.tagged
	sameKey := l.keys.Match(ir.Written, ir.Given)
	return []ir.Step{
		step(ir.MergeAux, ir.Delete{From: l.Aux, Using: tagged, Where: ir.And(l.comesFrom(aux).In(ir.Given), sameKey, s.seq.In(ir.Written).Eq(e.seq.In(ir.Given)))},
			"remove the aux rows that are promoted to the target or no longer needed"),
		step(ir.MergeAux, insert(l.Aux, ir.Where(tagged.Rows(), l.goesTo(aux)),
			l.keys.Outputs(), set(s.deleted, e.deleted), eachField(l.fields, field.raw).As(l.values()), l.eventDetails()),
			"add the no-op upserts and tombstones, and the rows demoted from the target"),
		step(ir.MergeTarget, l.mergeTarget(), "take out the rows that are demoted or changed, and write the new and changed ones"),
	}
}

func (l *Flow) mergeTarget() ir.Replace {
	e, s, tagged := l.event, l.stored, l.work.tagged
	sameRow := ir.And(l.keys.Match(ir.Written, ir.Given), s.first.In(ir.Written).Eq(e.oldFirst.In(ir.Given)))
	worked := append(l.shown(l.entering()), set(s.clock, e.clock)...)
	replace := ir.Replace{
		Old:         ir.Delete{From: l.History, Using: tagged, Where: ir.And(l.wasInTarget().In(ir.Given), sameRow)},
		New:         insert(l.History, ir.Where(tagged.Rows(), l.goesTo(target)), worked, l.eventDetails()),
		Overwritten: e.replaced.In(ir.Given),
	}
	if !l.history() {
		return replace
	}
	// Most old rows only get an end. What can change while a row keeps its first and last event is what tag works out.
	replace.Amended = ir.And(l.wasInTarget(), l.goesTo(target), e.replaced)
	changing := slices.Concat(present(s.end, s.current, s.clock), eachField(l.inheriting(), func(f field) ir.Expr { return f.value })).Names()
	for _, o := range worked {
		if slices.Contains(changing, o.Name) || l.clocked() && o.Name == s.start.Name {
			replace.Amendment = append(replace.Amendment, o.Expr.In(ir.Given).As(o.Name))
		}
	}
	return replace
}

// logChanges hands the tagged rows on to the sinks.
func (l *Flow) logChanges() []ir.Step {
	if l.Changes == nil {
		return nil
	}
	side := func(v version, enters ir.Expr) ir.Insert {
		return insert(l.Changes, ir.Where(l.work.tagged.Rows(), v.in), set(batchColumn, varBatch), set(entering, enters), l.shown(v))
	}
	return []ir.Step{
		step(ir.Log, side(l.leaving(), ir.False), "log the rows that left the target"),
		step(ir.Log, side(l.entering(), ir.True), "log the rows that entered it"),
	}
}

// write stores what is tagged, and keeps all that follows the target in step.
func (l *Flow) write() []ir.Step {
	steps := slices.Concat(l.merge(), l.logChanges())
	for _, a := range l.aggregates {
		steps = append(steps, a.follow()...)
	}
	return append(steps, l.countVersions())
}

// countVersions counts by how much the history and its closed part grew, and the old rows that late events changed.
func (l *Flow) countVersions() ir.Step {
	old, now := l.leaving(), l.entering()
	rows := l.work.tagged.Rows()
	if !l.history() {
		return l.tally(rows, "the rows written and removed", ir.CountIf(now.in).As("opened"), ir.CountIf(old.in).As("closed"))
	}
	growth := func(in, out ir.Expr) ir.Expr {
		return ir.Call(ir.OpGreatest, bigint, minus(ir.CountIf(in), ir.CountIf(out)), ir.Int(0))
	}
	// A current row that only gets an end, or a later event of its run, is in order.
	movedOrLost := ir.Or(l.goesTo(nowhere), ir.And(now.in, ir.Not(now.first.Eq(old.first))))
	return l.tally(rows, "the versions opened, closed and corrected",
		growth(now.in, old.in).As("opened"),
		growth(ir.And(now.in, now.end.NotNull()), ir.And(old.in, old.end.NotNull())).As("closed"),
		ir.CountIf(ir.And(old.in, ir.Or(old.end.NotNull(), movedOrLost))).As("corrected"))
}

// countLate counts the new events that come before a stored one.
func (l *Flow) countLate() []ir.Step {
	e, events := l.event, l.work.events
	newest := l.extreme(ir.OpMax, ir.Where(events.Rows(), l.comesFrom(target, aux)), l.keys, e.seq, e.seq)
	late := ir.Where(ir.Join{Left: l.work.newest.As("n"), Right: events.As("e"), On: l.keys.Match("e", "n")},
		l.comesFrom(fromBatch).In("e"), e.seq.In("e").Compare(ir.OpLt, e.seq.In("n")))
	return []ir.Step{
		step(ir.Summary, ir.Insert{Into: l.work.newest, Rows: newest}, "find the latest stored event of each key that has one after its anchor"),
		l.tally(late, "the late events: those before it", ir.Count().As("late")),
	}
}
