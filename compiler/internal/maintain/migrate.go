package maintain

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/aggregate"
	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Migration takes a flow's tables from one meaning to another.
//
// MySQL commits each change to a table, so no step may rely on the one before
// having just run: each is left out if the catalog shows it done, and the
// transaction that stores the new meaning comes after all that it needs.
type Migration struct {
	schema.Migration
	From, To *work.Space // of Old and of Next
}

// Migration gives the steps from this layout, which is m.Old, to m.Next.
func (c Commands) Migration(m schema.Migration) Migration {
	return Migration{m, c.Space(work.Applying), Commands{m.Next}.Space(work.Applying)}
}

// recomputes reports whether stored events now form other runs or inherit other values.
func (m Migration) recomputes() bool {
	if m.Next.Flow.IsJoined() {
		return m.rejoins()
	}
	for i, old := range m.Old.Flow.Columns {
		next := m.Next.Flow.Columns[i]
		unites := next.Tracked && old.Type.Kind == value.Text && next.Type.Kind != value.Text // as 1.5 and 1.50
		if old.Stored && (old.Tracked != next.Tracked || old.IgnoreNull != next.IgnoreNull || unites) {
			return true
		}
	}
	reopens := slices.ContainsFunc(m.Fills, func(f schema.Fill) bool {
		return m.Next.Flow.OpensVersions(f.Column, f.Expr) || f.CanChange()
	})
	refilters := !m.isKept(m.From.Filter, m.To.Filter)
	return m.Outdated || m.Merges || m.addsMarkers() || reopens || refilters || m.changesFormulas()
}

// changesFormulas reports whether a column that is derived after inheritance comes to be derived
// otherwise, or the reverse.
func (m Migration) changesFormulas() bool {
	return slices.ContainsFunc(m.Old.Fields, func(old schema.Field) bool {
		next, kept := m.successor(old)
		return kept && !m.isKept(old.Formula, next.Formula)
	})
}

// successor is what becomes of a field, unless it is no longer stored.
func (m Migration) successor(old schema.Field) (schema.Field, bool) {
	return find(m.Next.Fields, func(f schema.Field) bool { return f.Number == old.Number })
}

// isKept reports whether an expression is the old one, but for the names and types of its columns.
func (m Migration) isKept(old, next ir.Expr) bool {
	if old.Op == ir.OpColumn {
		return next.Op == ir.OpColumn && m.Renamed(old.Name) == next.Name
	}
	return old.Op == next.Op && old.Value == next.Value && slices.EqualFunc(old.Args, next.Args, m.isKept)
}

func (m Migration) addsMarkers() bool {
	return !m.Old.Stored.Marker.Exists() && m.Next.Stored.Marker.Exists()
}

// Program gives the steps that are still to do. Once the new meaning is stored, only tidying up is.
// The sinks named in restart lose their place, and so begin again with the present rows.
func (m Migration) Program(catalog program.Catalog, stored bool, restart []string) ir.Program {
	next := m.To
	var before, transaction []ir.Step
	if !stored {
		before = slices.Concat([]ir.Step{setup.ExpectMeaning(m.From, &m.Old.Flow.Meaning)}, dropAll(m.DroppedView()),
			m.reshape(catalog, nil))
		transaction = slices.Concat(m.rewrite(catalog), m.eraseNewSecrets(catalog), m.restartSinks(catalog, restart))
	}
	p := next.Program("Migrate "+next.Flow.Target.String(), before, transaction)
	obsolete := m.obsolete()
	if m.AddsSecret() { // a table that the flow no longer keeps up would keep it
		_, unused := existing(m.Next, catalog)
		obsolete = append(obsolete, unused...)
	}
	p.After = slices.Concat(dropAll(obsolete), m.dropColumns(catalog),
		m.dropBackups(catalog, !stored), makeView(m.Next.View, m.MakesView(), catalog), m.end())
	return p
}

// end is the last step of a migration, and of calling one off.
func (m Migration) end() []ir.Step {
	return []ir.Step{ir.Prepare.Step(m.Next.Meta.SetMigration(""), "note that no migration is under way")}
}

func (m Migration) restartSinks(catalog program.Catalog, names []string) (steps []ir.Step) {
	meta := m.Next.Meta
	for _, sink := range names {
		steps = append(steps, ir.Log.Step(meta.RemoveSink(sink), "let the sink %s begin again with the present rows",
			sink))
		if len(catalog(meta.Folds)) > 0 {
			steps = append(steps, ir.Log.Step(ir.DeleteWhere(meta.Folds, schema.SinkName.Eq(ir.Str(sink))), ""))
		}
	}
	return steps
}

// rewrite brings the rows in line with the new meaning, and stores it.
func (m Migration) rewrite(catalog program.Catalog) []ir.Step {
	next := m.To
	steps := slices.Concat(next.Enter(schema.Migrate), m.assign(catalog))
	if next.KeptIDs != nil && !flow.KeysHashAlike(&m.Old.Flow.Meaning, &next.Flow.Meaning) {
		steps = append(steps, ir.MergeAux.Step(ir.DeleteWhere(next.KeptIDs, ir.True),
			"drop the adopted ids, which no key leads to now"))
	}
	if m.ChangesTies() { // an undo would settle the old ties by the new rule
		steps = append(steps, limitUndo(next, schema.TieRule, work.Batch, work.Batch)...)
	}
	steps = slices.Concat(steps, m.rewriteOutput(), m.retime(), m.recompute(), m.record())
	for _, a := range next.Aggregates {
		if m.Rebuilds(a.Name) {
			disputed := next.RefuseDisputed(next.Target, next.IsCurrent(), next.AggregateExpressions(a.Name)...)
			steps = slices.Concat(steps, disputed, aggregate.Rebuild(next, a.Name))
		} else if m.recomputes() {
			steps = slices.Concat(steps, aggregate.Select(next, a.Name), aggregate.Fold(next, a.Name))
		}
	}
	return append(steps, ir.Ledger.Step(next.Meta.SetMeaning(&next.Flow.Meaning), "store the new meaning"))
}

// rewriteOutput gives the target's rows what the spec's output asks for.
func (m Migration) rewriteOutput() (steps []ir.Step) {
	next := m.To
	if m.Old.Flow.Output.SameRows(next.Flow.Output) {
		return nil
	}
	if old := m.Old.Stored.Marker; old.Exists() && !next.Stored.Marker.Exists() {
		target := *next.Target
		target.Columns = slices.Concat(target.Columns, ir.Optional(old))
		steps = append(steps, ir.MergeTarget.Step(ir.DeleteWhere(&target, old), "take out the delete markers"))
	}
	end := next.Stored.End
	if m.Old.Flow.Output.OpenEnd != "" {
		end = ir.Call(ir.OpNullIf, end.Type, end, converted(m.Old.OpenEnd(), end.Type))
	}
	outputs := next.Derived(next.Keys.In(ir.Written), next.Stored.First.In(ir.Written), end.In(ir.Written))
	slices.Reverse(outputs) // MySQL lets an assignment see those before it, so the end comes last
	if m.addsMarkers() {
		outputs = append(outputs, ir.Set(next.Stored.Marker, ir.False)...)
	}
	update := ir.Update{Table: next.Target, Set: outputs}
	return append(steps, ir.MergeTarget.Step(update, "give every row the new output columns"))
}

// retime sets output.changed_at in every row, if the column is new or the rows change their form.
func (m Migration) retime() []ir.Step {
	changedAt := m.Next.Stored.ChangedAt
	if !changedAt.Exists() || m.Old.Stored.ChangedAt.Exists() && !m.Reshapes("") {
		return nil
	}
	update := ir.Update{Table: m.Next.Target, Set: ir.Set(changedAt, work.Time)}
	return []ir.Step{ir.MergeTarget.Step(update, "give every row the batch's time")}
}

// recompute passes every stored event through the phases of a batch, if the history can change.
func (m Migration) recompute() (steps []ir.Step) {
	next := m.To
	if !m.recomputes() {
		return nil
	}
	write := slices.Concat(merge.Steps(next), merge.LogChanges(next), []ir.Step{next.Tally(merge.Versions(next))})
	if next.Flow.IsJoined() {
		return append(m.rejoin(), write...)
	}
	if next.FiltersLate() && m.Old.Flow.Where.Text != next.Flow.Where.Text {
		steps = slices.Concat(next.RefuseDisputed(next.Target, ir.True, next.Filter),
			next.RefuseDisputed(next.Aux, ir.True, next.Filter))
	}
	return slices.Concat(steps, reconcile.All(next), tag.Steps(next), merge.FindMarkers(next, false), write,
		m.deleteFiltered())
}

// CallOff gives the tables their old form back, while the old meaning is still the stored one.
func (m Migration) CallOff(catalog program.Catalog, typeOf TypeOf) ir.Program {
	back := Migration{Migration: m.Reversed(), From: m.To, To: m.From}
	var transaction []ir.Step
	if m.Old.Inputs != nil { // a column that was made anew has lost its values
		transaction = []ir.Step{ir.Ledger.Step(ir.Delete{From: m.Old.Inputs}, "have the next batch take all keys")}
	}
	for _, a := range m.Old.Aggregates {
		if slices.Contains(m.remade(), a.Table) {
			transaction = append(transaction, aggregate.Rebuild(m.From, a.Name)...)
		}
	}
	before := append(dropAll(m.DroppedView()), back.reshape(catalog, typeOf)...)
	p := m.From.Program("Call off the migration of "+m.Old.Flow.Target.String(), before, transaction)
	p.After = slices.Concat(dropAll(back.obsolete()), back.dropColumns(catalog), m.dropBackups(catalog, false),
		makeView(m.Old.View, m.DroppedView() != nil, catalog), m.end())
	return p
}

// Removed lists the tables and the view that the migration drops, even if it makes them again.
func (m Migration) Removed() []*ir.Table {
	return slices.Concat(m.remade(), m.obsolete(), m.DroppedView())
}

// remade lists the tables that are made anew, such as those of the aggregates that change.
func (m Migration) remade() []*ir.Table {
	tables := m.outgrownRecord()
	for _, a := range m.Old.Aggregates {
		if m.Next.Aggregate(a.Name) != nil && m.Rebuilds(a.Name) {
			tables = append(tables, a.Tables()...)
		}
	}
	return tables
}

// obsolete lists the aggregates and logs that only the old meaning has.
func (m Migration) obsolete() []*ir.Table {
	tables := []*ir.Table{m.Old.Changes}
	for _, a := range m.Old.Aggregates {
		tables = append(tables, a.Tables()...)
	}
	return slices.DeleteFunc(tables, func(t *ir.Table) bool { return t == nil || isAmong(t, m.Next.Needed()) })
}

// reshape gives the tables the new form, and loses nothing that the old meaning could not make again.
func (m Migration) reshape(catalog program.Catalog, typeOf TypeOf) []ir.Step {
	wasNeverMade := func(t *ir.Table) bool { return t == m.Old.Touched && len(catalog(t)) == 0 }
	remade := slices.DeleteFunc(m.remade(), wasNeverMade)
	steps := slices.Concat(dropAll(remade), m.dropJoinIndexes(catalog), m.alter(catalog, typeOf))
	for _, t := range m.Next.Needed() {
		if isAmong(t, m.remade()) || len(catalog(t)) == 0 {
			steps = append(steps, setup.Create(t))
		}
	}
	if m.Next.Undo == nil { // records that are left would keep their old form
		left := slices.DeleteFunc(m.Next.UndoTables(), func(t *ir.Table) bool { return len(catalog(t)) == 0 })
		steps = append(steps, dropAll(left)...)
	}
	return steps
}

func makeView(view *ir.Table, changed bool, catalog program.Catalog) []ir.Step {
	if view != nil && (changed || len(catalog(view)) == 0) {
		return []ir.Step{setup.Create(view)}
	}
	return nil
}
