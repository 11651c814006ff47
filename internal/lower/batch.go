package lower

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
)

// Apply returns the steps that apply the batch in the input table, within one
// transaction: first those that can refuse it, then those that write it.
func (l *Flow) Apply() (check, write []ir.Step) {
	check = slices.Concat(l.enter(Events, ""), l.validate())
	var touching ir.Relation = l.work.events.Rows()
	if l.Snapshots() {
		check = append(check, l.admitSnapshot()...)
	} else {
		check = append(check, l.admitFeed()...)
	}
	check = append(check, l.turnAway()...)
	if l.truncates() {
		cuts, steps := l.admitTruncates()
		check = append(check, steps...)
		touching = ir.Named{Name: "touching", Input: ir.Union{Inputs: []ir.Relation{
			project(touching, l.keys.Outputs(), l.event.seq.Outputs()), l.truncatedKeys(cuts)}}}
	}
	check = slices.Concat(check, []ir.Step{l.findAnchors(touching)}, l.gatherStored())
	if l.Snapshots() {
		check = append(check, l.restoreNext()...)
	}
	check = slices.Concat(check, l.settleTies(), l.refuseConflicts(), l.refuseRestarts())
	if l.Snapshots() {
		write = l.dropUnchanged()
	}
	return check, slices.Concat(write, l.place(), l.write(), []ir.Step{l.countInput(), l.countTies()}, l.countLate())
}

// settleTies leaves one event for each key and sequence, the deletes that truncates imply included.
func (l *Flow) settleTies() []ir.Step {
	if l.truncates() {
		return append([]ir.Step{l.gatherTruncates()}, l.findLosers()...)
	}
	return l.findLosers()
}

// place fills the tagged table from the gathered events.
func (l *Flow) place() []ir.Step {
	return append(l.fill(), l.tag(), l.discard(l.work.losers, "send the stored events that gave way nowhere"))
}

// recompute tags every stored event that is not where a fresh computation would put it.
func (l *Flow) recompute() []ir.Step {
	return slices.Concat([]ir.Step{l.reachAll()}, l.gatherStored(), l.settleTies(), l.place())
}

// Program is the whole job of one batch, as plan and compile print it.
func (l *Flow) Program() ir.Program {
	check, write := l.Apply()
	read, batch := l.Read(), slices.Concat(check, write, l.Advance())
	note := fmt.Sprintf("scd2c run loads each batch into the work table %s, sets the variables, and runs these statements.", l.in.table)
	if l.options.FromTable {
		note = fmt.Sprintf("Each run of this script applies the table %s as one batch, and creates what is missing.", l.Source.Table)
	}
	return ir.Program{
		Title:       fmt.Sprintf("The SCD type %d flow %s, keyed by %s", l.SCD, l.Target, strings.Join(l.Keys, ", ")),
		Target:      l.History,
		Facts:       l.facts(),
		Notes:       append([]string{note}, l.legend()...),
		Before:      slices.Concat(l.Prepare(), l.checkSource(), l.CreateWork(read, batch), l.scriptVariables(), read),
		Transaction: batch,
	}
}

// legend explains the work tables' own columns.
func (l *Flow) legend() []string {
	e := l.event
	notes := []string{fmt.Sprintf("In the work tables, %s says where an event comes from: the batch (new), the target, or aux. "+
		"The anchor is a key's latest target row from before all its new events, and stands for everything earlier. "+
		"%s is a new event's place in the batch, and for a stored one the batch that brought it. In a tie, %s is the arrival of the winner. "+
		"%s is where an event belongs, and %s marks an old row whose primary key a new row takes.",
		e.origin.Name, e.arrival.Name, l.tieColumns().rival.Name, e.goesTo.Name, e.replaced.Name)}
	if l.history() {
		notes = append(notes, fmt.Sprintf("A run is adjacent upserts with equal tracked values. It lasts from %[1]sfirst to %[1]send; %[1]sold_first and %[1]sold_end "+
			"are what the target held. A run starts at the %[1]snext of the run end before it, or else at the key's start, %[1]skey_first.", l.prefix))
	}
	return notes
}

func (l *Flow) facts() []string {
	listed := func(pick func(field) bool) string {
		var names []string
		for _, f := range l.fields {
			if pick(f) {
				names = append(names, f.Name)
			}
		}
		return strings.Join(names, ", ")
	}
	var facts []string
	for _, fact := range [][2]string{
		{"events are ordered by", strings.Join(l.sequenceNames(), ", ")},
		{"intervals show", l.ValidTime},
		{"a new version opens on a change to", listed(func(f field) bool { return f.Tracked })},
		{"the latest value is kept of", listed(func(f field) bool { return !f.Tracked })},
		{"a value can be left as before in", listed(func(f field) bool { return f.inherited.Exists() })},
		{"a row is skipped when", l.SkipWhen.Text},
		{"a row is a delete when", l.DeleteWhen.Text},
		{"a row is a truncate when", l.TruncateWhen.Text},
		{"an upsert acts as a delete unless", l.Where.Text},
	} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+": "+fact[1])
		}
	}
	return facts
}

// Compile is the checked Program of a flow.
func Compile(f *flow.Flow) (ir.Program, error) {
	program := New(f, Options{FromTable: f.Source.Table.Name != ""}).Program()
	return program, ir.Verify(program.Before, program.Transaction)
}

// scriptVariables sets what run would, for a script that runs by itself.
func (l *Flow) scriptVariables() []ir.Step {
	source := ir.Null(text)
	if l.options.FromTable {
		source = ir.Str("table " + l.Source.Table.String())
	}
	steps := []ir.Step{
		step(ir.Prepare, Assign(VarBatchID, ir.Call(ir.OpUnique, text)), "the batch's id"),
		step(ir.Prepare, Assign(VarContent, ir.Null(text)), "the digest of its content, if it has one"),
		step(ir.Prepare, Assign(VarSource, source), "where it comes from"),
	}
	if !l.Snapshots() {
		return steps
	}
	version := ir.Call(ir.OpCast, l.Version, ir.Call(ir.OpNow, instant))
	if !l.Version.IsMoment() {
		version = nowMicros
	}
	return append(steps,
		step(ir.Prepare, Assign(l.VarVersion(), version), "the snapshot's version"),
		step(ir.Prepare, Assign(VarAllowEmpty, ir.False), "whether it may be empty"))
}

// Emit logs the waiting changes of the named aggregates, as a batch of their own.
func (l *Flow) Emit(aggregates []string) []ir.Step {
	steps := l.enter(Emission, "")
	for _, name := range aggregates {
		steps = append(steps, l.aggregate(name).emit()...)
	}
	return steps
}

func (l *Flow) aggregate(name string) *aggregate {
	return l.aggregates[slices.IndexFunc(l.aggregates, func(a *aggregate) bool { return strings.EqualFold(a.Name, name) })]
}
