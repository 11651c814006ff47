// Package planner makes every choice of how a batch is done, from the flow and the engine's capabilities.
//
// A layout and capabilities go in, and a plan.Plan comes out. This file picks the strategies, and rules.go puts
// the rest of the spec into words. The phases then switch on the plan, and never see the capabilities.
package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/work"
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

// Choose plans a batch for an engine. With no capabilities, it picks strategies that run on every engine.
func Choose(l *schema.Layout, engine ir.Capabilities) plan.Plan {
	f := l.Flow
	p := plan.Plan{
		Title:       fmt.Sprintf("The SCD type %d flow %s, keyed by %s", f.SCD, f.Target, strings.Join(f.Keys, ", ")),
		Commit:      plan.OneTransaction,
		SliceRows:   engine.TransactionRows,
		DeletesLast: f.DeletesLast(),
		Locate:      chooseLocate(l, engine),
	}
	if !engine.Transactions {
		p.Commit = plan.Staged
	}
	if f.IsJoined() {
		p.Title = strings.Replace(p.Title, " flow ", " joined flow ", 1)
		p.Join, p.SliceRows = planJoin(l, engine), 0
	} else {
		planEvents(l, &p, engine)
	}
	p.Source.Rules = append(p.Source.Rules, orderRules(f)...)
	p.MergeTarget = planMergeTarget(l)
	for _, a := range l.Aggregates {
		p.Aggregates = append(p.Aggregates, planAggregate(l, a))
	}
	if l.Changes != nil {
		p.Log = plan.Stage{Reads: []string{tagged}, Writes: names(l.Changes), Rules: sinkRules(f, "")}
	}
	return p
}

func planEvents(l *schema.Layout, p *plan.Plan, engine ir.Capabilities) {
	f := l.Flow
	p.Source.Rules = sourceRules(f)
	p.Source.UnderPolicies = f.Source.RowSecurity && engine.RowSecurity
	p.Tag = planTag(l)
	p.Reconcile = planReconcile(l)
	p.Reconcile.Keys = chooseKeys(f, engine)
	if p.Reconcile.Keys == plan.ChangedKeys && engine.WritesInQueries && canSift(l, *p) {
		p.Reconcile.Keys = plan.ChangedRows
	}
	p.Reconcile.Gather = chooseGather(l, *p, engine)
	chooseShortcuts(l, p, engine)
	p.MergeAux = planMergeAux(l)
}

// ForAnyEngine is the plan that is true everywhere: it leaves open what capabilities decide.
func ForAnyEngine(l *schema.Layout) plan.Plan {
	p := Choose(l, ir.Capabilities{})
	able := Choose(l, ir.Capabilities{
		Indexes: true, HashJoins: true, SkipsBlocks: true, ReopensWorkTables: true, RowID: "rowid",
	})
	p.Commit, p.Locate = plan.ByEngine, plan.ByEngine
	if able.Reconcile.Keys != p.Reconcile.Keys {
		p.Reconcile.Keys = plan.ByEngine
	}
	if able.Reconcile.Gather != p.Reconcile.Gather {
		p.Reconcile.Gather = plan.ByEngine
	}
	return p
}

// chooseLocate picks how a stored row is found again, to be changed.
func chooseLocate(l *schema.Layout, engine ir.Capabilities) plan.Strategy {
	hidesRowID := func(c ir.Column) bool { return strings.EqualFold(c.Name, engine.RowID) }
	if engine.RowAddress != "" {
		return plan.ByAddress
	}
	if engine.RowID == "" || slices.ContainsFunc(l.Target.Columns, hidesRowID) {
		return plan.ByKey
	}
	return plan.ByRowID
}

// chooseKeys picks how a snapshot's missing and repeated keys are found.
func chooseKeys(f *flow.Flow, engine ir.Capabilities) plan.Strategy {
	// Two rows of a key could differ in such a column, and yet both be as the target shows it.
	filtersUnstored := func(c flow.Column) bool { return !c.Stored && f.Where.Expr.Mentions(c.Name) }
	switch {
	case !f.Snapshots() || f.VersionFrom != "":
		return ""
	case engine.HashJoins && !slices.ContainsFunc(f.Columns, filtersUnstored):
		return plan.ChangedKeys
	}
	return plan.AllKeys
}

// canSift reports whether a source table's rows can be judged as they are read, and by the target alone.
func canSift(l *schema.Layout, p plan.Plan) bool {
	f := l.Flow
	asRead := len(f.Derive) == 0 && f.SkipWhen.IsZero() && !f.Quarantine && !f.Source.RowSecurity &&
		f.Source.OutOfRange == "" && !f.Source.Elsewhere()
	byTarget := l.History() && !l.Clocked() && p.Reconcile.Filter != plan.AfterInheritance && l.Absences == nil
	return f.Source.Table.Name != "" && !f.SeveralSnapshots() && asRead && byTarget
}

// chooseGather picks how the stored events that a batch can affect are found.
func chooseGather(l *schema.Layout, p plan.Plan, engine ir.Capabilities) plan.Strategy {
	scans := engine.SkipsBlocks && engine.ReopensWorkTables
	switch {
	case l.Flow.Snapshots() || !l.History():
		return plan.FromAnchor
	case p.Tag.Times == plan.CappedClock && len(l.Flow.Horizon) > 0:
		return plan.WholeKeys // passing over a reread could lead to a version whose events are gone
	case affectsOnlyNeighbours(l) && engine.Indexes:
		return plan.Around
	case affectsOnlyNeighbours(l) && scans:
		return plan.ByEnd
	case scans && p.Locate == plan.ByRowID:
		return plan.NarrowScan
	case !engine.Indexes && engine.ReopensWorkTables && l.Flow.Output.Deleted == "": // markers are found by anchors
		return plan.OneScan
	}
	return plan.FromAnchor
}

// chooseShortcuts picks the ways to do less than the general steps, where that gives the same.
func chooseShortcuts(l *schema.Layout, p *plan.Plan, engine ir.Capabilities) {
	if p.Reconcile.Gather == plan.Around {
		p.Tag.Plain = plan.Pairs
		if engine.WalksKeys {
			p.Reconcile.LongKeys = plan.OneByOne
		}
	}
	if p.Reconcile.Gather == plan.ByEnd {
		p.Reconcile.InOrder = plan.HighWater
		if engine.CostlyPartitions {
			p.Tag.Windows = plan.AcrossKeys
		}
	}
	if !settlesOnlyTies(l) {
		return
	}
	if engine.Locks && !l.Flow.Forgets { // without a lock, another writer's batch could come first
		p.Reconcile.FirstBatch = plan.NoGather
	}
	if engine.WritesInQueries {
		p.Steps = plan.OneStatement
	}
}

// settlesOnlyTies reports whether gathered events that do not tie are ready for tag, and only tag reads them.
// Under SCD type 1, whether a tie matters depends on the events after it.
func settlesOnlyTies(l *schema.Layout) bool {
	f := l.Flow
	isChecked := f.Snapshots() || f.LogOrdered() || f.Source.ChecksClock
	isChanged := len(l.Inheriting) > 0 || f.Truncating() || len(f.Horizon) > 0
	return l.History() && !isChecked && !isChanged && f.Output.Deleted == "" && !l.Scratch
}

// affectsOnlyNeighbours reports whether a late event can change only the versions next to it.
// That needs intervals that show the whole sequence, and nothing that one version hands on to later ones.
func affectsOnlyNeighbours(l *schema.Layout) bool {
	f := l.Flow
	showsSequence := len(l.Stored.Seq) == 1 && !f.Timed()
	reachesFar := len(l.Inheriting) > 0 || f.Truncating() || len(f.Horizon) > 0 || f.Output.Deleted != ""
	// Scratch tables are temporary, and MySQL cannot look up neighbours in a table that the same statement reads.
	return showsSequence && !reachesFar && !l.Scratch
}

func planReconcile(l *schema.Layout) plan.Reconcile {
	f := l.Flow
	r := plan.Reconcile{Input: plan.ChangeFeed, BadRows: plan.RefuseBatch}
	input := "the batch"
	if f.Source.ReadsTable() {
		input = f.Source.Table.String()
	}
	r.Reads = append([]string{input}, names(l.Target, l.Aux, l.Truncates, l.Snapshots, l.Held, l.Absences, l.Seen)...)
	r.Writes = append([]string{events}, names(l.Truncates, l.Snapshots, l.Held, l.Absences, l.Origins, l.Seen)...)
	if f.Snapshots() {
		r.Input = plan.Snapshots
	}
	if f.SeveralSnapshots() {
		r.Input = plan.SnapshotSets
	}
	if f.Quarantine {
		r.BadRows, r.Writes = plan.Quarantine, append(r.Writes, names(l.Meta.Quarantine)...)
	}
	r.Filter, r.Rules = chooseFilter(l), reconcileRules(l)
	r.Ties, r.DeleteTies = chooseTies(f)
	return r
}

func chooseFilter(l *schema.Layout) plan.Strategy {
	_, readsStoredValues := work.RowFilter(l)
	switch {
	case l.Flow.Where.IsZero():
		return ""
	case readsStoredValues && len(l.Inheriting) > 0:
		return plan.AfterInheritance
	}
	return plan.OnArrival
}

func chooseTies(f *flow.Flow) (ties, deleteTies plan.Strategy) {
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

func planTag(l *schema.Layout) plan.Tag {
	f := l.Flow
	t := plan.Tag{Stage: plan.Stage{Reads: []string{events}, Writes: []string{tagged}}, Strategy: plan.Latest}
	if !l.History() {
		return t
	}
	t.Strategy, t.Rules = plan.Runs, tagRules(l)
	switch {
	case !f.Timed():
		t.Times = plan.Sequence
	case f.Snapshots():
		t.Times = plan.SnapshotClock
	case f.ValidTime == "" && !f.OnlyCaptured:
		t.Times = plan.CappedClock
	default:
		t.Times = plan.Clock
	}
	return t
}

func planMergeAux(l *schema.Layout) plan.MergeAux {
	f := l.Flow
	m := plan.MergeAux{Strategy: plan.KeepAll}
	m.Stage = plan.Stage{Reads: []string{tagged}, Writes: names(l.Aux, l.Undo), Rules: auxRules(f)}
	// Where values are inherited, a late event can make any earlier one matter again. So can the undo of a snapshot.
	if f.MayLackSuperseded() && len(l.Inheriting) == 0 && (!f.Snapshots() || f.KeepUndo == 0) {
		m.Strategy = plan.KeepLatest
	}
	return m
}

func planMergeTarget(l *schema.Layout) plan.MergeTarget {
	m := plan.MergeTarget{Strategy: plan.Versions}
	m.Stage = plan.Stage{Reads: []string{tagged}, Writes: names(l.Target, l.Meta.Ledger), Rules: outputRules(l.Flow)}
	if !l.History() {
		m.Strategy = plan.CurrentRows
	}
	if l.Records() {
		m.Writes = append(m.Writes, names(l.Touched)...)
		m.Rules = append(m.Rules, "the keys that change are noted, for the joined flows that read this one")
	}
	return m
}

func planAggregate(l *schema.Layout, a *schema.Aggregate) plan.Aggregate {
	p := plan.Aggregate{Name: a.Name}
	p.Select = plan.Stage{Reads: []string{tagged}, Writes: []string{records}, Rules: selectRules(a)}
	p.Fold = plan.Stage{Reads: []string{records}, Writes: names(a.Tables()...), Rules: foldRules(l.Flow, a)}
	p.Fold.Reads = append(p.Fold.Reads, names(a.Table, a.Distinct)...)
	readsTarget := false
	for _, m := range a.MeasureColumns {
		strategy := chooseMeasure(m)
		p.Measures = append(p.Measures, plan.Measure{Name: m.Name, Strategy: strategy})
		readsTarget = readsTarget || strategy == plan.KeepExtreme || strategy == plan.Recompute
	}
	if readsTarget {
		p.Fold.Reads = append(p.Fold.Reads, l.Target.String())
	}
	return p
}

func chooseMeasure(m schema.Measure) plan.Strategy {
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

func names(tables ...*ir.Table) (list []string) {
	for _, t := range schema.Existing(tables...) {
		list = append(list, emit.PlanName(t))
	}
	return list
}
