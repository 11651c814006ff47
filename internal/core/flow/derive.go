package flow

import (
	"cmp"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Derivation is an entry of derive. Its Expr reads only input columns, with their types as they are read.
type Derivation struct {
	Name string `json:"name"`
	Expression
}

// Derivation finds the entry of derive that gives a column its value.
func (m *Meaning) Derivation(column string) (Derivation, bool) {
	return find(m.Derive, func(d Derivation) bool { return d.Name == column })
}

// AsRead is the column with the type that it has in the input.
func (c Column) AsRead() Column {
	c.Type = cmp.Or(c.ReadType, c.Type)
	return c
}

// OverInput rewrites an expression of the flow's columns as one of the input's.
func (m *Meaning) OverInput(e ir.Expr) ir.Expr {
	if len(m.Derive) == 0 {
		return e
	}
	return e.MapColumns(func(column ir.Expr) ir.Expr {
		if d, derived := m.Derivation(column.Name); derived {
			return d.Expr
		}
		return column
	})
}

// Feeds reports whether the input column is the named column, or is read to derive it.
func (m *Meaning) Feeds(input, column string) bool {
	if d, derived := m.Derivation(column); derived {
		return d.Expr.Mentions(input)
	}
	return input == column
}

// FeedsKey reports whether the key depends on the input column.
func (m *Meaning) FeedsKey(input string) bool {
	return slices.ContainsFunc(m.Keys, func(key string) bool { return m.Feeds(input, key) })
}

// FeedsOrder reports whether the sequence or valid_time depends on the input column.
func (m *Meaning) FeedsOrder(input string) bool {
	reads := func(field Expression) bool { return m.OverInput(field.Expr).Mentions(input) }
	return m.Feeds(input, m.ValidTime) || slices.ContainsFunc(m.Sequence, reads)
}

// FeedsSkip reports whether skip_when depends on the input column.
func (m *Meaning) FeedsSkip(input string) bool { return m.OverInput(m.SkipWhen.Expr).Mentions(input) }

// SelectingSettings spells the settings under which the same bytes are other events: those that pick rows from
// the input, and the defaults that say whose an event is, when it happened, or what it does.
func (f *Flow) SelectingSettings() (settings []string) {
	picks := map[string]string{"only_table": f.Source.OnlyTable, "sheet": f.Source.Sheet, "rows": f.Source.Rows}
	for key, text := range picks {
		if text != "" {
			settings = append(settings, key+"="+text)
		}
	}
	slices.Sort(settings)
	for _, c := range f.InputColumns() {
		decides := func(e Expression) bool { return f.OverInput(e.Expr).Mentions(c.Name) }
		places := f.FeedsKey(c.Name) || f.FeedsOrder(c.Name) || f.Feeds(c.Name, f.VersionFrom)
		given := f.Source.Mappings.Of(c.Name).Default
		if given.Valid && (places || decides(f.DeleteWhen) || decides(f.TruncateWhen)) {
			settings = append(settings, given.Text) // without its name, which a migration may change
		}
	}
	return settings
}

// DerivesKey reports whether a column of the key is derived.
func (m *Meaning) DerivesKey() bool {
	return slices.ContainsFunc(m.Derive, func(d Derivation) bool { return slices.Contains(m.Keys, d.Name) })
}

func (m *Meaning) feedsDerive(input string) bool {
	return slices.ContainsFunc(m.Derive, func(d Derivation) bool { return d.Expr.Mentions(input) })
}

// InheritsByDerive reports whether a stored column is, or was, derived from one that an event can leave "as before".
func (m *Meaning) InheritsByDerive(c Column) bool {
	d, derived := m.Derivation(c.Name)
	if !derived || !c.Stored || m.IdentifiesOrOrders(c) {
		return c.KeepsInheriting
	}
	return c.KeepsInheriting || slices.ContainsFunc(m.Columns, func(input Column) bool {
		isOptional := m.TakesPlaceholder(input.AsRead()) || m.TakesAbsence(input)
		return d.Expr.Mentions(input.Name) && (input.IgnoreNull && input.Name != c.Name || isOptional)
	})
}

// Secrets names the columns that are never stored or printed. An input may still have one that is retired.
func (m *Meaning) Secrets() (names []string) {
	for _, c := range m.Columns {
		if c.Secret {
			names = append(names, c.Name)
		}
	}
	return names
}

// HasSecrets reports whether there are any.
func (m *Meaning) HasSecrets() bool { return len(m.Secrets()) > 0 }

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
