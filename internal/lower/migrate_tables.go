package lower

import (
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// Preflight refuses a migration that the stored events rule out. It only reads, and only columns that no migration renames.
func (m Migration) Preflight() (steps []ir.Step) {
	old, next := m.old, m.next
	if next.Output.OpenEnd == "" || next.Output.OpenEnd == old.Output.OpenEnd {
		return nil
	}
	for _, t := range []*ir.Table{old.History, old.Aux, old.Truncates, old.Versions} {
		at := old.stored.seq[0]
		switch {
		case t == nil:
			continue
		case t == old.Versions:
			at = old.stored.version
		case old.Timed():
			at = old.stored.time
		}
		late := ir.Where(t.Rows(), ir.Test(ir.OpGe, widened(at, next.IntervalType()), next.openEnd()))
		message := ir.Concat(ir.Str("output.open_end, "+next.Output.OpenEnd+", is not after the stored event at "), at.AsText())
		steps = append(steps, step(ir.Prepare, refuse(late, nil, "choose an open_end that no event will reach", message), "refuse an open end that an event in %s has reached", t))
	}
	return steps
}

// Undo gives the tables their old form back, while the old meaning is still the stored one.
// typeOf tells a column's present type, since narrowing one may fail for the reason that widening it did.
func (m Migration) Undo(catalog Catalog, typeOf func(*ir.Table, string) value.Type) ir.Program {
	back := Migration{old: m.next, next: m.old, renames: map[string]string{}}
	for from, to := range m.renames {
		back.renames[to] = from
	}
	before := slices.DeleteFunc(back.reshape(catalog), func(s ir.Step) bool {
		alter, ok := s.Statement.(ir.Alter)
		c := alter.Column // a text column may as well stay wide
		return ok && alter.Do == ir.RetypeColumn && (c.Type.Kind == value.Text || typeOf(alter.Table, c.Name) == c.Type)
	})
	var transaction []ir.Step
	for _, a := range m.old.aggregates {
		if slices.Contains(m.remade(), a.table) {
			transaction = append(transaction, a.rebuild()...)
		}
	}
	program := m.old.program("Call off the migration of "+m.old.Target.String(), before, transaction)
	program.After = back.tidy(catalog)
	return program
}

func drops(t *ir.Table) func(ir.Step) bool {
	return func(s ir.Step) bool {
		drop, ok := s.Statement.(ir.Drop)
		return ok && drop.Table.Name == t.Name
	}
}

// remade lists the tables of the aggregates that change.
func (m Migration) remade() (tables []*ir.Table) {
	for _, a := range m.old.aggregates {
		if _, stays := m.next.Aggregate(a.Name); stays && m.rebuilds(a.Name) {
			tables = append(tables, a.table, a.pending, a.changes)
		}
	}
	return tables
}

// obsolete lists the aggregates and logs that only the old meaning has.
func (m Migration) obsolete() []*ir.Table {
	tables := []*ir.Table{m.old.Changes}
	for _, a := range m.old.aggregates {
		tables = append(tables, a.table, a.pending, a.changes)
	}
	return slices.DeleteFunc(tables, func(t *ir.Table) bool {
		return t == nil || slices.ContainsFunc(m.next.Needed(), func(needed *ir.Table) bool { return needed.Name == t.Name })
	})
}

func dropAll(tables []*ir.Table) (steps []ir.Step) {
	for _, t := range tables {
		if t != nil {
			steps = append(steps, step(ir.Prepare, ir.Drop{Table: t}, "drop %s", t))
		}
	}
	return steps
}

// reshape gives the tables the new form, and loses nothing that the old meaning could not make again.
func (m Migration) reshape(catalog Catalog) []ir.Step {
	steps := append(dropAll(m.remade()), m.alter(catalog)...)
	for _, t := range m.next.Needed() {
		if slices.ContainsFunc(steps, drops(t)) || len(catalog(t)) == 0 {
			steps = append(steps, create(t))
		}
	}
	return steps
}

// pairs lists the tables that are changed in place, before and after.
func (m Migration) pairs() [][2]*ir.Table {
	old, next := m.old, m.next
	return slices.DeleteFunc([][2]*ir.Table{
		{old.History, next.History}, {old.Aux, next.Aux}, {old.Changes, next.Changes},
		{old.Truncates, next.Truncates}, {old.Versions, next.Versions}, {old.Held, next.Held},
	}, func(pair [2]*ir.Table) bool { return pair[0] == nil || pair[1] == nil })
}

func (m Migration) renamed(name string) string {
	if to, ok := m.renames[name]; ok {
		return to
	}
	return name
}

func (m Migration) alter(catalog Catalog) (steps []ir.Step) {
	for _, pair := range m.pairs() {
		old, next := pair[0], pair[1]
		has := func(name string) bool { return slices.Contains(catalog(next), name) }
		for _, c := range next.Columns {
			alter := func(do ir.Alteration, was, format string, args ...any) {
				steps = append(steps, step(ir.Prepare, ir.Alter{Table: next, Do: do, Column: c, Was: was}, "%s: %s", next, fmt.Sprintf(format, args...)))
			}
			i := slices.IndexFunc(old.Columns, func(o ir.Column) bool { return m.renamed(o.Name) == c.Name })
			if i < 0 {
				if !has(c.Name) {
					alter(ir.AddColumn, "", "add %s", c.Name)
				}
				continue
			}
			if was := old.Columns[i].Name; was != c.Name && has(was) {
				alter(ir.RenameColumn, was, "rename %s to %s", was, c.Name)
			}
			if old.Columns[i].Type != c.Type {
				alter(ir.RetypeColumn, "", "widen %s to %s", c.Name, c.Type)
			}
		}
	}
	return steps
}

func (m Migration) dropColumns(catalog Catalog) (steps []ir.Step) {
	final := Migration{old: m.old, next: New(m.next.Flow, Options{}), renames: m.renames}
	for _, pair := range final.pairs() {
		for _, c := range pair[0].Columns {
			if _, kept := pair[1].Column(m.renamed(c.Name)); !kept && slices.Contains(catalog(pair[1]), c.Name) {
				steps = append(steps, step(ir.Prepare, ir.Alter{Table: pair[1], Do: ir.DropColumn, Column: c}, "%s: drop %s", pair[1], c.Name))
			}
		}
	}
	return steps
}
