package schema

import (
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

	merged map[string]string // for a column that takes in its former self, the name of that
}

// NewMigration compares two meanings. Renames maps old names of the spec's columns to new ones.
func NewMigration(old, next *flow.Flow, renames map[string]string) Migration {
	m := Migration{Old: New(old), Renames: map[string]string{}, merged: map[string]string{}}
	for from, to := range renames {
		was, _ := old.Column(from)
		now, _ := next.Column(to)
		if _, hasBoth := old.Column(to); hasBoth {
			m.merged[now.Name] = was.Name
		} else {
			m.Renames[was.Name] = now.Name
		}
	}
	a, b := old.Output, next.Output
	for from, to := range map[string]string{a.Start: b.Start, a.End: b.End, a.Current: b.Current, a.SurrogateKey: b.SurrogateKey, a.Deleted: b.Deleted} {
		if from != "" && to != "" && from != to {
			m.Renames[from] = to
		}
	}
	var stopping []string
	for i, c := range old.Columns {
		if now := next.Columns[i]; c.Stored && c.IgnoreNull && now.Stored && !now.IgnoreNull && !next.TakesPlaceholder(now) && !next.TakesAbsence(now) && !next.InheritsByDerive(now) {
			stopping = append(stopping, now.Name)
		}
	}
	m.Next = newLayout(next, false, stopping)
	return m
}

// Reversed is the migration that gives the tables their old form back.
func (m Migration) Reversed() Migration {
	back := Migration{Old: m.Next, Next: m.Old, Renames: map[string]string{}}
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

// Merges reports whether two columns become one.
func (m Migration) Merges() bool { return len(m.merged) > 0 }

// Renamed is the new name of a column.
func (m Migration) Renamed(name string) string {
	if to, ok := m.Renames[name]; ok {
		return to
	}
	return name
}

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
	return "", false
}

// Tables lists every table that the migration may look at.
func (m Migration) Tables() []*ir.Table { return append(m.Old.Owned(), m.Next.Owned()...) }

// Altered lists the tables that are changed in place, each as it is before and after.
func (m Migration) Altered() (pairs []TablePair) {
	old, next := m.Old, m.Next
	for _, t := range [][2]*ir.Table{
		{old.Target, next.Target}, {old.Aux, next.Aux}, {old.Changes, next.Changes}, {old.Truncates, next.Truncates},
		{old.Snapshots, next.Snapshots}, {old.Held, next.Held}, {old.Absences, next.Absences},
		{old.Origins, next.Origins}, {old.Undo, next.Undo},
	} {
		if t[0] != nil && t[1] != nil {
			pairs = append(pairs, TablePair{t[0], t[1], m.Renamed})
		}
	}
	return pairs
}

// DropsView reports whether the old view must go. It need not if it only gets more columns, after those that it has.
func (m Migration) DropsView() bool {
	old, next := m.Old.View, m.Next.View
	if old == nil || next == nil || old.Name != next.Name || len(next.Columns) < len(old.Columns) {
		return old != nil
	}
	return !slices.EqualFunc(old.Columns, next.Columns[:len(old.Columns)], func(a, b ir.Column) bool {
		return a.Column == b.Column && a.Share == b.Share
	})
}

// MakesView reports whether the next view is other than the old.
func (m Migration) MakesView() bool {
	return m.Next.View != nil && (m.Old.View == nil || m.DropsView() ||
		len(m.Old.View.Columns) != len(m.Next.View.Columns))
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
	if m.Old.Flow.Output != m.Next.Flow.Output || len(m.Fills()) > 0 {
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
