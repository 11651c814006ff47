package flow

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// compareDerive is for the columns that both meanings have. An entry that comes or goes is a change to the columns.
func (e *comparison) compareDerive() {
	formulas := e.next.Formulas()
	for _, old := range e.old.Columns {
		next, listed := e.next.Column(old.Name)
		if !listed || old.Retired {
			continue
		}
		was, _ := e.old.Derivation(old.Name)
		now, _ := e.next.Derivation(old.Name)
		note := pick(formulas[old.Name].Late, recomputed, fromNowOn)
		if e.old.IdentifiesOrOrders(old) {
			note += "; new events must still get the keys and the order that stored ones have"
		}
		oldInput, nextInput := old.AsRead().declaration(), next.AsRead().declaration()
		changed := e.compare(Migration, "derive", setting(old.Name, was.Text), setting(old.Name, now.Text), note)
		if !changed && old.ReadType != next.ReadType {
			e.compare(Safe, "columns", oldInput, nextInput, "the column is read as the new type")
		}
		if !changed && old.Computed != next.Computed {
			e.addChange(Safe, "columns", pick(old.Computed, none, oldInput), pick(next.Computed, none, nextInput),
				"derive replaces it")
		}
	}
	// An entry reads the input's column if it comes before the entry that replaces it.
	order := func(of, other *Meaning) (names []string) {
		for _, d := range of.Derive {
			if _, shared := other.Derivation(d.Name); shared {
				names = append(names, d.Name)
			}
		}
		return names
	}
	e.compare(Migration, "derive", list(order(&e.old, &e.next)), list(order(&e.next, &e.old)), fromNowOn)
}

// FillFormulas has a formula for each derived column that is stored from now on, and can be computed from what was
// stored. The columns of old must be the first of m.
func (m *Meaning) FillFormulas(old *Meaning) map[string]ir.Expr {
	during := *m // a column that is to be dropped is still there
	during.Columns = slices.Clone(m.Columns)
	isNew := map[string]bool{}
	for i, now := range m.Columns {
		if i < len(old.Columns) && old.Columns[i].Stored {
			during.Columns[i].Stored = now.Stored || now.Type == old.Columns[i].Type
		} else if _, derived := m.Derivation(now.Name); derived && now.Stored {
			isNew[now.Name], during.Columns[i].Stored = true, false
		}
	}
	fills := map[string]ir.Expr{}
	for name, formula := range during.Formulas() {
		if isNew[name] {
			fills[name] = formula.Expr
		}
	}
	return fills
}

// OpensVersions reports whether a tracked column, filled by a formula, can differ within a stored version.
func (m *Meaning) OpensVersions(c Column, formula ir.Expr) bool {
	return c.Tracked && slices.ContainsFunc(m.Columns, func(input Column) bool {
		return formula.Mentions(input.Name) && !input.Tracked && !m.IsKey(input)
	})
}

// compareFills leaves it to migrate to fill a column that can change the versions.
func (e *comparison) compareFills(merged *Meaning) {
	fills := merged.FillFormulas(&e.old)
	for _, c := range merged.Columns {
		if merged.OpensVersions(c, fills[c.Name]) {
			e.addChange(Migration, "track", "", c.Name,
				"it is derived from a column that is not tracked, so "+recomputed)
		}
	}
}

// HasNewSecret reports whether a column is secret that was not in old, whose columns must be the first of m.
// Even one that old lacks may be in a record or a message, since an input can have columns that the flow does not know.
func (m *Meaning) HasNewSecret(old *Meaning) bool {
	for i, c := range m.Columns {
		if isOld := i < len(old.Columns); c.Secret && (isOld && !old.Columns[i].Secret || !isOld && !c.Computed) {
			return true
		}
	}
	return false
}

func (e *comparison) compareSecrets(merged *Meaning) {
	was, now := list(e.old.Secrets()), list(merged.Secrets())
	if merged.HasNewSecret(&e.old) {
		e.addChange(Migration, "secret", was, now,
			"the records and reasons in the quarantine are erased; what sinks have received stays")
	} else if before := (Meaning{Columns: merged.Columns[:len(e.old.Columns)]}); list(before.Secrets()) != was {
		e.addChange(Migration, "secret", was, now, "messages and the quarantine may show the column from now on")
	}
}

// keepInheriting marks the columns that derive no longer leaves "as before", since their stored events still are.
func (e *comparison) keepInheriting(merged *Meaning) {
	formulas := e.old.Formulas()
	for i, old := range e.old.Columns {
		// Such a column has its values in every event.
		inherited := e.old.InheritsByDerive(old) && !formulas[old.Name].Late
		if now := &merged.Columns[i]; now.Stored && inherited && !merged.InheritsByDerive(*now) {
			now.KeepsInheriting = true
		}
	}
}
