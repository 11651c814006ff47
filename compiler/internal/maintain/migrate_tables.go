package maintain

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/aggregate"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// CallOff gives the tables their old form back, while the old meaning is still the stored one.
func (m Migration) CallOff(catalog program.Catalog, typeOf TypeOf) ir.Program {
	back := Migration{Migration: m.Reversed(), From: m.To, To: m.From}
	var transaction []ir.Step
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

// remade lists the tables of the aggregates that change.
func (m Migration) remade() (tables []*ir.Table) {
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
	steps := append(dropAll(m.remade()), m.alter(catalog, typeOf)...)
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
