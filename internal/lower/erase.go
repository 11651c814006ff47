package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

func (l *Flow) program(title string, before, transaction []ir.Step) ir.Program {
	return ir.Program{Title: title, Target: l.History, Before: append(before, l.CreateWork(transaction)...), Transaction: transaction}
}

func (l *Flow) keyLiteral(key []value.Value) ir.Tuple {
	literal := make(ir.Tuple, len(key))
	for i, part := range key {
		literal[i] = ir.Lit(part.Text, l.keys[i].Type)
	}
	return literal
}

// CountKey gives the number of a key's rows in the target or in aux.
func (l *Flow) CountKey(t *ir.Table, key []value.Value) ir.Query {
	return totals(ir.Where(t.Rows(), l.keys.Eq(l.keyLiteral(key))), ir.Count())
}

// Forget erases a key from a flow whose meaning is the stored one with Forgets set.
func (l *Flow) Forget(stored *flow.Meaning, key []value.Value) ir.Program {
	literal := l.keyLiteral(key)
	same := erasedKey.Eq(keyDigest(literal))
	all := l.discard(l.work.events, "send them nowhere")
	steps := slices.Concat(l.enter(Erasing, ""), []ir.Step{
		step(ir.Ledger, l.storeMeaning(&l.Meaning), "note that batches must look out for forgotten keys"),
		step(ir.Ledger, remove(l.Forgotten, same), "make room for the key's digest"),
		step(ir.Ledger, insert(l.Forgotten, nil, set(erasedKey, keyDigest(literal))), "keep the digest, by which its later events are known"),
		step(ir.Ledger, remove(l.BadRows, same), "erase its quarantined rows"),
		step(ir.Reconcile, insert(l.work.reach, nil, literal.As(l.keys), set(l.event.anchorOpen, ir.False)), "take the key, from its first event"),
	}, l.gatherStored(), []ir.Step{all}, l.write())
	if l.Held != nil {
		steps = append(steps, step(ir.MergeAux, remove(l.Held, l.keys.Eq(literal)), "erase it from the held keys"))
	}
	return l.program("Erase one key from "+l.Target.String(), []ir.Step{l.expectMeaning(stored), create(l.Forgotten), create(l.BadRows)}, append(steps, l.emitWaiting()...))
}

// emitWaiting emits at once the aggregates that would wait.
func (l *Flow) emitWaiting() (steps []ir.Step) {
	for _, a := range l.aggregates {
		if l.EmitPeriod(a.Name) > 0 {
			steps = append(steps, a.emit()...)
		}
	}
	return steps
}

// Reset drops the given tables.
func (l *Flow) Reset(tables []*ir.Table) ir.Program {
	return l.program("Drop the tables of "+l.Target.String(), dropAll(tables), nil)
}
