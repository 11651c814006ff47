package flow

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Expressions points to the meaning's expressions, apart from those of derive: the conditions, and the others.
func (m *Meaning) Expressions() (conditions, values []*Expression) {
	conditions = []*Expression{&m.DeleteWhen, &m.TruncateWhen, &m.SkipWhen, &m.Where}
	for i := range m.Sequence {
		values = append(values, &m.Sequence[i])
	}
	for i := range m.Aggregates {
		a := &m.Aggregates[i]
		conditions = append(conditions, &a.Where)
		for j := range a.Groups {
			values = append(values, &a.Groups[j].By)
		}
		for j := range a.Measures {
			values = append(values, &a.Measures[j].Of)
		}
	}
	absent := func(e *Expression) bool { return e.IsZero() }
	return slices.DeleteFunc(conditions, absent), slices.DeleteFunc(values, absent)
}

// Label is the expression as a message shows it: a column by its bare name.
func (e Expression) Label() string {
	if e.Expr.Op == ir.OpColumn {
		return e.Expr.Name
	}
	return e.Text
}

// withNames returns a copy that shares nothing with m, with every mention of a column renamed.
func (m Meaning) withNames(rename func(string) string) Meaning {
	m.Columns, m.Keys, m.Scope = slices.Clone(m.Columns), slices.Clone(m.Keys), slices.Clone(m.Scope)
	m.Sequence, m.Derive, m.Horizon = slices.Clone(m.Sequence), slices.Clone(m.Derive), slices.Clone(m.Horizon)
	m.Aggregates, m.Join = slices.Clone(m.Aggregates), m.Join.withNames(rename)
	for i, a := range m.Aggregates {
		m.Aggregates[i].Groups, m.Aggregates[i].Measures = slices.Clone(a.Groups), slices.Clone(a.Measures)
	}
	for i, c := range m.Columns {
		m.Columns[i].Name = rename(c.Name)
	}
	for _, names := range [][]string{m.Keys, m.Scope} {
		for i, name := range names {
			names[i] = rename(name)
		}
	}
	m.ValidTime, m.VersionFrom = rename(m.ValidTime), rename(m.VersionFrom)
	for i, d := range m.Derive {
		m.Derive[i] = Derivation{rename(d.Name), d.withNames(rename)}
	}
	for _, e := range slices.Concat(m.Expressions()) {
		*e = e.withNames(rename)
	}
	return m
}

// quoted matches a string or a column in canonical text, where every column is in double quotes.
var quoted = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"`)

func (e Expression) withNames(rename func(string) string) Expression {
	text := quoted.ReplaceAllStringFunc(e.Text, func(token string) string {
		if token[0] == '\'' {
			return token
		}
		name := strings.ReplaceAll(token[1:len(token)-1], `""`, `"`)
		return `"` + strings.ReplaceAll(rename(name), `"`, `""`) + `"`
	})
	return Expression{text, e.Expr.MapColumns(func(column ir.Expr) ir.Expr {
		column.Name = rename(column.Name)
		return column
	})}
}

// checkRenames records a change for each rename, and keeps the valid ones.
// If the flow has both names already, the rename was noticed late, and the two columns become one.
func (e *comparison) checkRenames(stored, next *Meaning, renames map[string]string) {
	isValue := func(c Column) bool { return c.Stored && !stored.IdentifiesOrOrders(c) }
	for _, from := range slices.Sorted(maps.Keys(renames)) {
		to := renames[from]
		old, isStored := stored.Column(from)
		renamed, isListed := next.Column(to)
		_, stillListed := next.Column(from)
		twin, taken := stored.Column(to)
		var problem string
		switch {
		case !isStored:
			problem = "the flow has no column with the old name; if it was renamed already, leave the rename out"
		case strings.EqualFold(from, to):
			problem = "names match without regard to case, so there is nothing to rename"
		case !isListed:
			problem = "the spec has no column with the new name; put it in columns in place of the old"
		case stillListed:
			problem = "the spec still has a column with the old name; rename first, and add that one afterwards"
		case taken && (!isValue(old) || !isValue(twin) || !renamed.Stored):
			problem = "the flow already has a column with the new name; choose another"
		case taken && (twin.Type != old.Type || renamed.Type != old.Type):
			problem = "the flow has both columns, which must have one type to become one; list both as " +
				renamed.Type.String() + " and migrate first"
		case e.renames[old.Name] != "" || slices.Contains(slices.Collect(maps.Values(e.renames)), renamed.Name):
			problem = "one of these columns is in another rename; give each once"
		}
		if problem != "" {
			e.addChange(Impossible, "columns", from, to, problem)
			continue
		}
		e.renames[old.Name] = cmp.Or(twin.Name, renamed.Name)
		const joined = "the two columns become one, and " + recomputed
		e.addChange(Migration, "columns", old.Name, renamed.Name,
			pick(taken, joined, "the column is renamed and keeps its values"))
	}
}

// FormerNames lists the names that a column has lost since a batch, the oldest first.
func (m *Meaning) FormerNames(column string, batch int64) (names []string) {
	for _, r := range slices.Backward(m.Renames) {
		if r.Batch > batch && r.To == column {
			names, column = slices.Insert(names, 0, r.From), r.From
		}
	}
	return names
}

// WasRenamed reports whether a column has lost a name since a batch.
func (m *Meaning) WasRenamed(name string, batch int64) bool {
	return slices.ContainsFunc(m.Renames, func(r Rename) bool {
		return r.Batch > batch && strings.EqualFold(r.From, name)
	})
}
