package flow

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// mergeAggregates keeps the stored aggregates in their order, and appends the new ones.
func (e *comparison) mergeAggregates() []Aggregate {
	var merged []Aggregate
	for _, old := range e.old.Aggregates {
		next, listed := e.next.Aggregate(old.Name)
		if !listed {
			e.addChange(Safe, "aggregates", old.describe(), none, "its table is dropped")
			continue
		}
		next.keepStoredCase(old)
		if !old.SameAs(next) {
			now := pick(next.describe() == old.describe(), "the same, over a changed column", next.describe())
			e.addChange(Safe, "aggregates", old.describe(), now, "its table is rebuilt from the current rows")
		}
		e.compareLogged(old.Logged, next.Logged, "the changes of "+old.Name)
		merged = append(merged, next)
	}
	for _, next := range e.next.Aggregates {
		if _, known := e.old.Aggregate(next.Name); !known {
			e.addChange(Safe, "aggregates", none, next.describe(), "its table is filled from the current rows")
			merged = append(merged, next)
		}
	}
	return merged
}

func (a *Aggregate) keepStoredCase(stored Aggregate) {
	a.Name = stored.Name
	for i := range min(len(a.Groups), len(stored.Groups)) {
		a.Groups[i].Name = keepCase(stored.Groups[i].Name, a.Groups[i].Name)
	}
	for i := range min(len(a.Measures), len(stored.Measures)) {
		a.Measures[i].Name = keepCase(stored.Measures[i].Name, a.Measures[i].Name)
	}
}

// SameAs reports whether two aggregates compute the same table from columns of the same types.
func (a Aggregate) SameAs(b Aggregate) bool {
	sameGroup := func(x, y Group) bool { return x.Name == y.Name && x.By.sameAs(y.By) }
	sameMeasure := func(x, y Measure) bool { return x.Name == y.Name && x.Function == y.Function && x.Of.sameAs(y.Of) }
	return a.Name == b.Name && a.Where.sameAs(b.Where) &&
		slices.EqualFunc(a.Groups, b.Groups, sameGroup) && slices.EqualFunc(a.Measures, b.Measures, sameMeasure)
}

func (e Expression) sameAs(other Expression) bool {
	return e.Text == other.Text && sameTypes(e.Expr, other.Expr)
}

func sameTypes(a, b ir.Expr) bool {
	return a.Type == b.Type && slices.EqualFunc(a.Args, b.Args, sameTypes)
}

func (a Aggregate) describe() string {
	var measures, groups []string
	for _, m := range a.Measures {
		call := pick(m.Function == CountDistinct, "count(distinct ", string(m.Function)+"(")
		measures = append(measures, call+pick(m.Of.IsZero(), "*", m.Of.Label())+") AS "+m.Name)
	}
	for _, g := range a.Groups {
		groups = append(groups, g.By.Label()+pick(g.By.Label() == g.Name, "", " AS "+g.Name))
	}
	where := pick(a.Where.IsZero(), "", " where "+a.Where.Text)
	by := pick(len(groups) == 0, "", " by "+strings.Join(groups, ", "))
	return a.Name + ": " + strings.Join(measures, ", ") + where + by
}
