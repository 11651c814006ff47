package flow

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Formula is an entry of derive as a function of a stored row.
type Formula struct {
	Expr ir.Expr
	// Late is set if it reads a value that can be inherited, and so is computed after inheritance.
	Late bool
}

// Formulas has one for each entry of derive that reads only what is stored, and does not place the event.
func (m *Meaning) Formulas() map[string]Formula {
	formulas := map[string]Formula{}
	var inRow []Derivation // those whose results only their columns can tell
	for _, d := range m.Derive {
		expr, computable := m.overStored(d.Expr, inRow)
		if computable && !slices.Contains(m.Keys, d.Name) && !m.Orders(d.Name) {
			readsInherited := func(c Column) bool { return expr.Mentions(c.Name) && m.CanInherit(c) }
			formulas[d.Name] = Formula{expr, slices.ContainsFunc(m.Columns, readsInherited)}
		}
		c, _ := m.Column(d.Name)
		if formula, has := formulas[d.Name]; c.Stored && (!has || c.IgnoreNull && !formula.Late) {
			inRow = append(inRow, d)
		}
	}
	return formulas
}

// ComputesLate reports whether where or an entry of derive may wait for inherited values.
func (m *Meaning) ComputesLate() bool {
	for _, formula := range m.Formulas() {
		if formula.Late {
			return true
		}
	}
	return !m.Where.IsZero() && slices.ContainsFunc(m.Columns, m.CanInherit)
}

// overStored rewrites an expression of the input's columns, reading the results of some entries from their columns.
func (m *Meaning) overStored(e ir.Expr, inRow []Derivation) (rewritten ir.Expr, computable bool) {
	for _, d := range inRow {
		if e.Op != ir.OpLiteral && sameExpr(d.Expr, e) {
			return ir.Col(d.Name, e.Type), true
		}
	}
	if e.Op == ir.OpColumn {
		c, _ := m.Column(e.Name)
		_, replaced := m.Derivation(e.Name)
		return e, c.Stored && !replaced
	}
	computable = true
	e.Args = ir.Tuple(e.Args).Map(func(arg ir.Expr) ir.Expr {
		arg, ok := m.overStored(arg, inRow)
		computable = computable && ok
		return arg
	})
	return e, computable
}

func sameExpr(a, b ir.Expr) bool {
	return a.Op == b.Op && a.Type == b.Type && a.Name == b.Name && a.Value == b.Value &&
		slices.EqualFunc(a.Args, b.Args, sameExpr)
}

// CanInherit reports whether an event can leave a stored column "as before", unless a late Formula gives it.
func (m *Meaning) CanInherit(c Column) bool {
	return c.Stored && (c.IgnoreNull || m.TakesPlaceholder(c) || m.TakesAbsence(c) || m.InheritsByDerive(c))
}
