package emit

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// RowSecurer is a Dialect whose capabilities have RowSecurity.
type RowSecurer interface {
	RowSecurity(applies bool) string
}

// LockingAssigner is a Dialect whose Assign locks the rows that it reads, and so would wait for a user's own writers.
type LockingAssigner interface {
	AssignUnlocked(variable, expression string) string
}

func (p printer) let(s ir.Let) string {
	variable, expression := variablePrefix+s.Variable.Name, p.scalar(s.Value)
	assigner, locks := p.Dialect.(LockingAssigner)
	isUsers := func(t *ir.Table) bool { return t.Foreign && t != ir.Catalog }
	if locks && slices.ContainsFunc(ir.Scanned(s.Value), isUsers) {
		return assigner.AssignUnlocked(variable, expression)
	}
	return p.Assign(variable, expression)
}
