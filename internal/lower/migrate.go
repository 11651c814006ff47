package lower

import (
	"maps"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
)

// Catalog tells which columns a table has now; none if it does not exist.
type Catalog func(*ir.Table) []string

// Migration takes a flow's tables from one meaning to another.
//
// MySQL commits each change to a table, so no step may rely on the one before
// having just run: each is left out if the catalog shows it done, and the
// transaction that stores the new meaning comes after all that it needs.
type Migration struct {
	old, next *Flow
	renames   map[string]string
}

// NewMigration plans a migration. Renames maps old column names to new ones.
func NewMigration(old, next *flow.Flow, renames map[string]string) Migration {
	m := Migration{old: New(old, Options{}), renames: map[string]string{}}
	for from, to := range renames {
		was, _ := old.Column(from)
		now, _ := next.Column(to)
		m.renames[was.Name] = now.Name
	}
	a, b := old.Output, next.Output
	for from, to := range map[string]string{a.Start: b.Start, a.End: b.End, a.Current: b.Current, a.SurrogateKey: b.SurrogateKey} {
		if from != "" && to != "" && from != to {
			m.renames[from] = to
		}
	}
	var stopping []string
	for i, c := range old.Columns {
		if now := next.Columns[i]; c.Stored && c.IgnoreNull && now.Stored && !now.IgnoreNull && !next.TakesPlaceholder(now) {
			stopping = append(stopping, now.Name)
		}
	}
	m.next = newFlow(next, Options{}, stopping)
	return m
}

// Clash returns a name that the migration would give to a column while another still has it.
func (m Migration) Clash() (string, bool) {
	for _, from := range slices.Sorted(maps.Keys(m.renames)) {
		for _, c := range m.old.History.Columns {
			if c.Name != from && strings.EqualFold(c.Name, m.renames[from]) {
				return c.Name, true
			}
		}
		if _, reused := m.next.History.Column(from); reused {
			return from, true
		}
	}
	return "", false
}

// LeadsTo reports whether the migration ends in the given meaning.
func (m Migration) LeadsTo(meaning *flow.Meaning) bool { return m.next.JSON() == meaning.JSON() }

// Tables lists every table that the migration may look at.
func (m Migration) Tables() []*ir.Table { return append(m.old.Owned(), m.next.Owned()...) }

// NewAggregates lists the tables of the aggregates that the old meaning lacks.
func (m Migration) NewAggregates() (tables []*ir.Table) {
	for _, a := range m.next.aggregates {
		if _, existed := m.old.Aggregate(a.Name); !existed {
			tables = append(tables, a.table)
		}
	}
	return tables
}

// Reshapes reports whether the rows of the target, or of an aggregate, come out in another form than by new columns alone.
func (m Migration) Reshapes(aggregate string) bool {
	if aggregate != "" {
		return m.rebuilds(aggregate)
	}
	if m.old.Output != m.next.Output {
		return true
	}
	return slices.ContainsFunc(m.old.shownColumns(), func(c ir.Column) bool {
		now, kept := m.next.History.Column(c.Name)
		return !kept || now.Type.Kind != c.Type.Kind && !now.Type.IsInteger() || now.Type.Scale != c.Type.Scale
	})
}

func (m Migration) rebuilds(name string) bool {
	old, existed := m.old.Aggregate(name)
	next, exists := m.next.Aggregate(name)
	if !existed || !exists {
		return true
	}
	old.Logged, next.Logged = false, false
	return !old.SameAs(next)
}

// recomputes reports whether stored events now form other runs or inherit other values.
func (m Migration) recomputes() bool {
	for i, old := range m.old.Columns {
		if next := m.next.Columns[i]; old.Stored && (old.Tracked != next.Tracked || old.IgnoreNull != next.IgnoreNull) {
			return true
		}
	}
	return m.old.Where.Text != m.next.Where.Text && (m.old.filtersLate() || m.next.filtersLate())
}

// Program gives the steps that are still to do. Once the new meaning is stored, only tidying up is.
// The sinks named in restart lose their place, and so begin again with the present rows.
func (m Migration) Program(catalog Catalog, stored bool, restart []string) ir.Program {
	next := m.next
	var before, transaction []ir.Step
	if !stored {
		before = slices.Concat([]ir.Step{m.old.expectMeaning(&m.old.Meaning)}, m.Preflight(), m.reshape(catalog))
		transaction = m.rewrite()
		for _, sink := range restart {
			transaction = append(transaction, step(ir.Log, next.RemoveSink(sink), "let the sink %s begin again with the present rows", sink))
		}
	}
	program := next.program("Migrate "+next.Target.String(), before, transaction)
	program.After = m.tidy(catalog)
	return program
}

func (m Migration) tidy(catalog Catalog) []ir.Step {
	return slices.Concat(dropAll(m.obsolete()), m.dropColumns(catalog), []ir.Step{step(ir.Prepare, m.next.StoreMigration(""), "note that no migration is under way")})
}

// rewrite brings the rows in line with the new meaning, and stores it.
func (m Migration) rewrite() []ir.Step {
	next := m.next
	steps := slices.Concat(next.enter(Migrating, ""), m.markInherited())
	if m.old.Output != next.Output {
		end := next.stored.end
		if m.old.Output.OpenEnd != "" {
			end = ir.Call(ir.OpNullIf, end.Type, end, widened(m.old.openEnd(), end.Type))
		}
		// MySQL lets an assignment see those before it, so the end comes last.
		outputs := next.derived(next.keys.In(ir.Written), next.stored.first.In(ir.Written), end.In(ir.Written))
		slices.Reverse(outputs)
		steps = append(steps, step(ir.MergeTarget, ir.Update{Table: next.History, Set: outputs}, "give every row the new output columns"))
	}
	if m.recomputes() {
		steps = slices.Concat(steps, next.recompute(), next.merge(), next.logChanges(), []ir.Step{next.countVersions()})
	}
	for _, a := range next.aggregates {
		if m.rebuilds(a.Name) {
			steps = append(steps, a.rebuild()...)
		} else if m.recomputes() {
			steps = append(steps, a.follow()...)
		}
	}
	return append(steps, step(ir.Ledger, next.storeMeaning(&next.Meaning), "store the new meaning"))
}

// markInherited sets the flags of the columns that start to inherit. A NULL that was stored now means "as before".
func (m Migration) markInherited() (steps []ir.Step) {
	next := m.next
	for _, f := range next.inheriting() {
		i := slices.IndexFunc(m.old.fields, func(o field) bool { return m.renamed(o.Name) == f.Name })
		if i >= 0 && m.old.fields[i].inherited.Exists() && (m.old.fields[i].IgnoreNull || !f.IgnoreNull) {
			continue
		}
		gap := ir.False
		if i >= 0 && f.IgnoreNull {
			gap = f.value.IsNull()
		}
		flag := func(more ir.Expr) []ir.Output {
			return set(f.inherited, ir.Or(holds(f.inherited), ir.And(gap, more)).In(ir.Written))
		}
		steps = append(steps,
			step(ir.MergeTarget, ir.Update{Table: next.History, Set: flag(ir.True)}, "mark the rows that leave %s as before", f.Name),
			step(ir.MergeAux, ir.Update{Table: next.Aux, Set: flag(ir.Not(next.stored.deleted))}, "mark the events that leave %s as before", f.Name))
	}
	return steps
}
