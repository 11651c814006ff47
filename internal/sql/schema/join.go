package schema

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// The columns of Inputs and of MetaTables.Readers, besides the batch up to which the flow has been read.
var (
	FlowName   = ir.Col("flow", value.Varchar(200))
	ReaderSpec = ir.Col("spec", ir.Text) // where the reader's last run found it
)

// The table Touched has a row for each key that a batch changed. Its row 0 has no key, and says that the batch was
// recorded. So a batch that was not, or whose record has been dropped, cannot pass for one that changed nothing.
var TouchedRow = hidden("row", ir.BigInt)

// TouchedTimes are the columns of Touched that say when a key's versions changed: from from until to, which is NULL
// for ever. A version that only got another end may have started earlier, at since.
func (l *Layout) TouchedTimes() (since, from, to ir.Expr) {
	if !l.History() {
		return since, from, to
	}
	t := l.Flow.IntervalType()
	return hidden("since", t), hidden("from", t), hidden("to", t)
}

func (l *Layout) layOutJoins() {
	if l.Flow.IsJoined() {
		l.Inputs = l.beside("inputs", "the last batch of each input that the target shows", []string{FlowName.Name},
			ir.Required(FlowName, LedgerBatch, LedgerToken))
	}
	if !l.Scratch {
		l.Touched = l.beside("touched", "the keys that each batch changed, for the joined flows that read this one",
			[]string{Batch.Name, TouchedRow.Name}, ir.Required(Batch, TouchedRow),
			l.Bounds(l.Keys, ir.Present(l.TouchedTimes())))
	}
}

// Touched has only the name of that table.
func (m MetaTables) Touched() *ir.Table { return m.beside("touched", "", nil) }

// InputMeta is the bookkeeping of a flow that this one reads.
func (l *Layout) InputMeta(input flow.TableName) MetaTables {
	return NewMetaTables(input, l.Flow.HomeOf(input))
}

// Records reports whether batches write to Touched.
func (l *Layout) Records() bool { return l.Flow.HasReaders && !l.Scratch }

// JoinIndex is the index by which joined flows find the target's rows that have some value in a column.
// It goes on with the join's other columns, so that it serves whichever of their indexes an engine picks.
func (l *Layout) JoinIndex(column string, all ...string) ir.AddIndex {
	const mostOthers = 2 // three texts fit into an entry
	others := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == column })
	others = others[:min(len(others), mostOthers)]
	sum := sha256.Sum256([]byte(column))
	name := companion(l.Flow.Target.Name, fmt.Sprintf("join_%x", sum[:4]))
	return ir.AddIndex{Table: l.Target, Index: ir.Index{Name: name, Column: column}, Then: others}
}

// ChangesRows holds for the ledger's batches that are not only for sinks.
var ChangesRows = ir.Not(ir.OneOf(LedgerKind, string(Seed), string(Emit)))
