package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// Migration is a flow's tables before and after a change of meaning.
type Migration struct {
	Old *Layout
	// Next still has the flags of the columns that stop inheriting, which are dropped last.
	Next    *Layout
	Renames map[string]string // from old names of columns to new ones, the output's included
	// Outdated is set if the stored history was computed by rules that have been corrected since.
	Outdated bool
	Merges   bool // two columns become one
	Fills    []Fill
	// remade names a joined flow's columns that are dropped and added, since their values need not fit the new type.
	remade []string
}

// NewMigration compares two meanings. Renames maps old names of the spec's columns to new ones.
func NewMigration(old, next *flow.Flow, renames map[string]string) Migration {
	m := Migration{Old: New(old), Renames: map[string]string{}}
	former := map[string]string{} // of each column that takes in its former self
	for from, to := range renames {
		was, _ := old.Column(from)
		now, _ := next.Column(to)
		if _, hasBoth := old.Column(to); hasBoth {
			former[now.Name] = was.Name
		} else {
			m.Renames[was.Name] = now.Name
		}
	}
	a, b := old.Output, next.Output
	outputs := map[string]string{
		a.Start: b.Start, a.End: b.End, a.Current: b.Current, a.SurrogateKey: b.SurrogateKey, a.Deleted: b.Deleted,
		a.ChangedAt: b.ChangedAt,
	}
	for from, to := range outputs {
		if from != "" && to != "" && from != to {
			m.Renames[from] = to
		}
	}
	var stopping []string
	for i, c := range old.Columns {
		now := next.Columns[i]
		if next.IsJoined() && c.Stored && now.Stored && !c.Type.WidensTo(now.Type) {
			if m.Renames[c.Name] == "" {
				m.remade = append(m.remade, c.Name)
			}
			delete(m.Renames, c.Name)
		}
		inherits := now.IgnoreNull || next.TakesPlaceholder(now) || next.TakesAbsence(now) || next.InheritsByDerive(now)
		if c.Stored && c.IgnoreNull && now.Stored && !inherits {
			stopping = append(stopping, now.Name)
		}
	}
	m.Next = newLayout(next, false, stopping)
	m.Merges, m.Fills = len(former) > 0, m.fills(former)
	return m
}

// Reversed is the migration that gives the tables their old form back.
func (m Migration) Reversed() Migration {
	back := Migration{Old: m.Next, Next: m.Old, Renames: map[string]string{}, remade: m.remade}
	for from, to := range m.Renames {
		back.Renames[to] = from
	}
	return back
}

// Final is the migration to the tables as they are at its very end.
func (m Migration) Final() Migration {
	m.Next = New(m.Next.Flow)
	return m
}

// Renamed is the new name of a column.
func (m Migration) Renamed(name string) string { return cmp.Or(m.Renames[name], name) }

// Clash returns a name that the migration would give to a column while another still has it.
func (m Migration) Clash() (string, bool) {
	for _, from := range slices.Sorted(maps.Keys(m.Renames)) {
		for _, c := range m.Old.Target.Columns {
			if c.Name != from && strings.EqualFold(c.Name, m.Renames[from]) {
				return c.Name, true
			}
		}
		if _, reused := m.Next.Target.Column(from); reused {
			return from, true
		}
	}
	old, next := m.Old.Stored.ChangedAt.Name, m.Next.Stored.ChangedAt.Name
	has := func(t *ir.Table, name string) bool {
		return slices.ContainsFunc(t.Columns, func(c ir.Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if name := old + next; (old == "" || next == "") && has(m.Old.Target, name) && has(m.Next.Target, name) {
		return name, true
	}
	return "", false
}

// Altered lists the tables that are changed in place, each as it is before and after.
func (m Migration) Altered() (pairs []TablePair) {
	old, next := m.Old, m.Next
	for _, t := range [][2]*ir.Table{
		{old.Target, next.Target}, {old.Aux, next.Aux}, {old.Changes, next.Changes}, {old.Truncates, next.Truncates},
		{old.Snapshots, next.Snapshots}, {old.Held, next.Held}, {old.Absences, next.Absences},
		{old.Origins, next.Origins}, {old.Undo, next.Undo},
	} {
		if t[0] != nil && t[1] != nil {
			pairs = append(pairs, TablePair{t[0], t[1], m.remade, m.Renamed})
		}
	}
	return pairs
}

// DroppedView has the old view if that must go, before any column that it reads is altered.
// It need not if it only gets more columns, after those that it has.
func (m Migration) DroppedView() []*ir.Table {
	old, next := m.Old.View, m.Next.View
	same := func(a, b ir.Column) bool { return a.Column == b.Column && a.Share == b.Share }
	if old == nil || next != nil && old.Name == next.Name && len(next.Columns) >= len(old.Columns) &&
		slices.EqualFunc(old.Columns, next.Columns[:len(old.Columns)], same) {
		return nil
	}
	return []*ir.Table{old}
}

// MakesView reports whether the next view is other than the old.
func (m Migration) MakesView() bool {
	old, next := m.Old.View, m.Next.View
	return next != nil && (old == nil || m.DroppedView() != nil || len(old.Columns) != len(next.Columns))
}

// NewNames lists the aggregates' tables and the view that the old meaning lacks.
func (m Migration) NewNames() (tables []*ir.Table) {
	if m.Next.View != nil && m.Next.Flow.View != m.Old.Flow.View {
		tables = append(tables, m.Next.View)
	}
	for _, a := range m.Next.Aggregates {
		if m.Old.Aggregate(a.Name) == nil {
			tables = append(tables, a.Table)
		}
	}
	return tables
}

// Rebuilds reports whether an aggregate is new, gone or defined differently.
func (m Migration) Rebuilds(aggregate string) bool {
	old, existed := m.Old.Flow.Aggregate(aggregate)
	next, exists := m.Next.Flow.Aggregate(aggregate)
	old.Logged, next.Logged = false, false
	return !existed || !exists || !old.SameAs(next)
}

// Reshapes reports whether the rows of the target, or of an aggregate, change their form by more
// than new, empty columns.
func (m Migration) Reshapes(aggregate string) bool {
	if aggregate != "" {
		return m.Rebuilds(aggregate)
	}
	if !m.Old.Flow.Output.SameRows(m.Next.Flow.Output) || len(m.Fills) > 0 || len(m.remade) > 0 {
		return true
	}
	return slices.ContainsFunc(m.Old.ShownColumns(), func(c ir.Column) bool {
		now, kept := m.Next.Target.Column(c.Name)
		return !kept || !flow.SameKind(c.Type, now.Type) || now.Type.Scale != c.Type.Scale
	})
}

// ChangesTies reports whether a tie may get another winner.
func (m Migration) ChangesTies() bool {
	return m.Old.Flow.LastWins != m.Next.Flow.LastWins || m.Old.Flow.DeleteTie != m.Next.Flow.DeleteTie
}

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

func (m Migration) fills(former map[string]string) (fills []Fill) {
	formulas := m.Next.Flow.FillFormulas(&m.Old.Flow.Meaning)
	for _, f := range m.Next.Fields {
		fill := Fill{Field: f, Expr: formulas[f.Name], AsBefore: ir.False}
		if name, merges := former[f.Name]; merges {
			fill.Former = ir.Col(name, f.Type)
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
func (m Migration) AddsSecret() bool { return m.Next.Flow.HasNewSecret(&m.Old.Flow.Meaning) }

// TablePair is a table before and after a migration.
type TablePair struct {
	Old, Next *ir.Table
	Remade    []string // the columns that lose their values, though the next table may have their names
	renamed   func(string) string
}

// Was finds the old form of the column with a new name.
func (p TablePair) Was(name string) (ir.Column, bool) {
	i := slices.IndexFunc(p.Old.Columns, func(c ir.Column) bool { return p.renamed(c.Name) == name })
	if i < 0 || slices.Contains(p.Remade, name) {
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
