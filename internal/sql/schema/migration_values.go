package schema

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Fill is a stored column that a migration computes from others: a new derived one, or one that
// takes in its former self.
// Its expressions read columns by their new names, among them those that the migration drops at its end.
type Fill struct {
	Field
	Expr ir.Expr
	// Former is the column that it takes in, if it does.
	Former ir.Expr
	// AsBefore holds where what Expr reads was left as before.
	AsBefore ir.Expr
}

// Fills lists the columns that the migration computes.
func (m Migration) Fills() (fills []Fill) {
	formulas := m.Next.Flow.FillFormulas(&m.Old.Flow.Meaning)
	for _, f := range m.Next.Fields {
		fill := Fill{Field: f, Expr: formulas[f.Name], AsBefore: ir.False}
		if former, merges := m.merged[f.Name]; merges {
			fill.Former = ir.Col(former, f.Type)
			fill.Expr = f.Value.Else(fill.Former)
		}
		if !fill.Expr.Exists() {
			continue
		}
		for _, old := range m.Old.Inheriting {
			if fill.Expr.Mentions(m.Renamed(old.Name)) {
				fill.AsBefore = ir.Or(fill.AsBefore, old.Inherited)
			}
		}
		fills = append(fills, fill)
	}
	return fills
}

// AddsSecret reports whether a column becomes secret.
func (m Migration) AddsSecret() bool {
	return m.Next.Flow.HasNewSecret(&m.Old.Flow.Meaning)
}

// TablePair is a table before and after a migration.
type TablePair struct {
	Old, Next *ir.Table
	renamed   func(string) string
}

// Was finds the old form of the column with a new name.
func (p TablePair) Was(name string) (ir.Column, bool) {
	i := slices.IndexFunc(p.Old.Columns, func(c ir.Column) bool { return p.renamed(c.Name) == name })
	if i < 0 {
		return ir.Column{}, false
	}
	return p.Old.Columns[i], true
}

// Dropped lists the old columns that the next table lacks.
func (p TablePair) Dropped() []ir.Column {
	return slices.DeleteFunc(slices.Clone(p.Old.Columns), func(c ir.Column) bool {
		_, kept := p.Next.Column(p.renamed(c.Name))
		return kept
	})
}

// During is the table while the migration's transaction runs: it has its new form, and still the columns to be dropped.
func (p TablePair) During() *ir.Table {
	t := *p.Next
	t.Columns = slices.Concat(t.Columns, p.Dropped())
	return &t
}

// Retype is a column whose declaration changes.
type Retype struct{ Was, Now ir.Column }

// Retypes lists them.
func (p TablePair) Retypes() (retypes []Retype) {
	for _, now := range p.Next.Columns {
		if was, existed := p.Was(now.Name); existed && (was.Type != now.Type || was.Share != now.Share) {
			retypes = append(retypes, Retype{was, now})
		}
	}
	return retypes
}
