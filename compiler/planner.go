package compiler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// The work tables through which the phases hand events on.
const (
	events  = "<events>"
	tagged  = "<tagged>"
	records = "<records>"
)

// choosePlan picks each phase's strategies. Lowering follows these choices, and does not make them again.
func choosePlan(l *schema.Layout) plan.Plan {
	f := l.Flow
	p := plan.Plan{
		Title:       fmt.Sprintf("The SCD type %d flow %s, keyed by %s", f.SCD, f.Target, strings.Join(f.Keys, ", ")),
		Reconcile:   planReconcile(l),
		Tag:         plan.Tag{Stage: plan.Stage{Reads: []string{events}, Writes: []string{tagged}, Rules: tagRules(l)}, Strategy: plan.Runs},
		MergeAux:    plan.MergeAux{Stage: plan.Stage{Reads: []string{tagged}, Writes: names(l.Aux, l.Undo)}, Strategy: plan.KeepAll},
		MergeTarget: plan.MergeTarget{Stage: plan.Stage{Reads: []string{tagged}, Writes: names(l.Target, l.Changes, l.Meta.Ledger)}, Strategy: plan.Versions},
	}
	if !l.History() {
		p.Tag.Strategy, p.MergeTarget.Strategy = plan.Latest, plan.CurrentRows
		// Where values are inherited, a late event can make any earlier one matter again. So can the undo of a snapshot.
		if len(l.Inheriting) == 0 && (!f.Snapshots() || f.PlainSnapshots() && f.KeepUndo == 0) {
			p.MergeAux.Strategy = plan.KeepLatest
		}
	}
	for _, a := range l.Aggregates {
		p.Aggregates = append(p.Aggregates, planAggregate(l, a))
	}
	return p
}

func planReconcile(l *schema.Layout) plan.Reconcile {
	f := l.Flow
	r := plan.Reconcile{Input: plan.ChangeFeed, BadRows: plan.RefuseBatch, Gather: plan.FromAnchor}
	input := "the batch"
	if f.Source.Table.Name != "" {
		input = f.Source.Table.String()
	}
	r.Reads = append([]string{input}, names(l.Target, l.Aux, l.Truncates, l.Snapshots, l.Held, l.Absences, l.Seen)...)
	r.Writes = append([]string{events}, names(l.Truncates, l.Snapshots, l.Held, l.Absences, l.Origins, l.Seen)...)
	if f.Snapshots() {
		r.Input = plan.Snapshots
	}
	if f.Snapshots() && !f.PlainSnapshots() {
		r.Input = plan.SnapshotSets
	}
	// Scratch tables are temporary, and MySQL cannot look up neighbours in a table that the same statement reads.
	if l.History() && len(l.Stored.Seq) == 1 && !f.Timed() && len(l.Inheriting) == 0 && !f.Snapshots() && !f.Truncating() && len(f.Horizon) == 0 &&
		f.Output.Deleted == "" && !l.Scratch {
		r.Gather = plan.Around
	}
	r.Ties, r.DeleteTies = planTies(f)
	if f.Quarantine {
		r.BadRows, r.Writes = plan.Quarantine, append(r.Writes, names(l.Meta.Quarantine)...)
	}
	order := strings.Join(f.SequenceNames(), ", ")
	if f.LogOrdered() {
		order = "their position in the source's log"
	}
	formulas := f.Formulas()
	for _, d := range f.Derive {
		when := "first, "
		if formulas[d.Name].Late {
			when = "once a row has inherited its values, "
		}
		r.Rules = append(r.Rules, when+d.Name+" is derived as "+d.Text)
	}
	r.Rules = append(r.Rules, rules(
		rule{"these secrets are never stored or printed:", strings.Join(f.Secrets(), ", ")},
		rule{"a key's events are ordered by", order},
		rule{"a snapshot is the rows with one value of", f.VersionFrom},
		rule{"a snapshot speaks only for its values of", strings.Join(f.Scope, ", ")},
		rule{"a key that a snapshot lacks", map[bool]string{true: "stays as it was"}[f.KeepsAbsent]},
		rule{"a row that leaves something out is first checked against", map[bool]string{true: "its key's other events"}[f.Envelope || f.Source.Kafka != nil]},
		rule{"a tie between a delete and an upsert goes to the", f.DeleteTie},
		rule{"a row is skipped when", f.SkipWhen.Text},
		rule{"a row is a delete when", f.DeleteWhen.Text},
		rule{"a row deletes every key when", f.TruncateWhen.Text},
		rule{"an upsert acts as a delete unless", f.Where.Text},
		rule{"an event can leave these values as they were:", listed(l.Inheriting, func(schema.Field) bool { return true })})...)
	return r
}

func planTies(f *flow.Flow) (ties, deleteTies plan.Strategy) {
	deleteTies = plan.DeleteWins
	if f.DeleteTie == "upsert" {
		deleteTies = plan.UpsertWins
	}
	switch {
	case !f.Snapshots() && !f.LastWins:
		return deleteTies, deleteTies
	case f.DeleteTie == "":
		return plan.LastWins, plan.LastWins
	}
	return plan.LastWins, deleteTies
}

func tagRules(l *schema.Layout) []string {
	if !l.History() {
		return nil
	}
	return rules(
		rule{"a new version opens on a change to", listed(l.Fields, func(f schema.Field) bool { return f.Tracked })},
		rule{"a version shows its latest value of", listed(l.Fields, func(f schema.Field) bool { return !f.Tracked })},
		rule{"versions start and end at", l.Flow.ValidTime},
		rule{"a gap after a version is a row too, marked by", l.Flow.Output.Deleted})
}

func planAggregate(l *schema.Layout, a *schema.Aggregate) plan.Aggregate {
	var groups []string
	for _, g := range a.Groups {
		groups = append(groups, g.By.Text)
	}
	p := plan.Aggregate{
		Name: a.Name,
		Select: plan.Stage{Reads: []string{tagged}, Writes: []string{records},
			Rules: rules(rule{"current rows are grouped by", strings.Join(groups, ", ")}, rule{"a row counts only when", a.Where.Text})},
		Fold: plan.Stage{Reads: append([]string{records}, names(a.Table, a.Distinct)...), Writes: names(a.Tables()...)},
	}
	for _, m := range a.MeasureColumns {
		p.Measures = append(p.Measures, plan.Measure{Name: m.Name, Strategy: measureStrategy(m)})
	}
	if slices.ContainsFunc(p.Measures, func(m plan.Measure) bool { return m.Strategy == plan.KeepExtreme || m.Strategy == plan.Recompute }) {
		p.Fold.Reads = append(p.Fold.Reads, l.Target.String())
	}
	return p
}

func measureStrategy(m schema.Measure) plan.Strategy {
	switch {
	case m.Function == flow.Min || m.Function == flow.Max:
		return plan.KeepExtreme
	case m.Function == flow.CountDistinct:
		return plan.CountHolders
	case m.Adds() && m.SumType() == ir.Double: // subtraction would let rounding errors add up
		return plan.Recompute
	}
	return plan.AddAndSubtract
}

// rule is a sentence about the flow, which is left out if it has no object.
type rule struct{ start, object string }

func rules(all ...rule) (sentences []string) {
	for _, r := range all {
		if r.object != "" {
			sentences = append(sentences, r.start+" "+r.object)
		}
	}
	return sentences
}

func listed(fields schema.Fields, pick func(schema.Field) bool) string {
	var picked []string
	for _, f := range fields {
		if pick(f) {
			picked = append(picked, f.Name)
		}
	}
	return strings.Join(picked, ", ")
}

func names(tables ...*ir.Table) (list []string) {
	for _, t := range schema.Existing(tables...) {
		list = append(list, emit.PlanName(t))
	}
	return list
}
