package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
)

// The statements here keep the books. Each query's doc gives its columns.

func lookUp(t *ir.Table, where ir.Expr, columns ...ir.Expr) ir.Query {
	return ir.Query{Rows: project(ir.Where(t.Rows(), where), ir.Tuple(columns).Outputs())}
}

func totals(rows ir.Relation, exprs ...ir.Expr) ir.Query {
	outputs := make([]ir.Output, len(exprs))
	for i, e := range exprs {
		outputs[i] = e.As(string(rune('a' + i)))
	}
	return ir.Query{Rows: ir.Aggregate{Input: rows, Outputs: outputs}}
}

func change(t *ir.Table, where ir.Expr, sets ...[]ir.Output) ir.Update {
	return ir.Update{Table: t, Where: where.In(ir.Written), Set: slices.Concat(sets...)}
}

func remove(t *ir.Table, where ir.Expr) ir.Delete {
	return ir.Delete{From: t, Where: where.In(ir.Written)}
}

func textOrNull(s string) ir.Expr {
	if s == "" {
		return ir.Null(text)
	}
	return ir.Str(s)
}

// CountRows gives the number of rows in a table.
func CountRows(t *ir.Table) ir.Query { return totals(t.Rows(), ir.Count()) }

// FormatOfRecord gives the stored format's version, the one column that every format has.
func (b Books) FormatOfRecord() ir.Query { return totals(b.Record.Rows(), ir.Max(recordFormat)) }

// ReadRecord gives the stored meaning and the migration under way.
func (b Books) ReadRecord() ir.Query {
	return lookUp(b.Record, ir.True, recordMeaning, recordMigration)
}

func (b Books) storeMeaning(m *flow.Meaning) ir.Update {
	return change(b.Record, ir.True, set(recordFingerprint, ir.Str(m.Fingerprint())), set(recordMeaning, ir.Str(m.JSON())))
}

// StoreMigration notes a migration as under way, or none if it is empty.
func (b Books) StoreMigration(migration string) ir.Update {
	return change(b.Record, ir.True, set(recordMigration, textOrNull(migration)))
}

// LastBatch gives the greatest batch number.
func (b Books) LastBatch() ir.Query { return totals(b.Ledger.Rows(), ir.Max(ledgerBatch)) }

// FindBatch gives the number, the content and the Counts of the batch with an id.
func (b Books) FindBatch(id string) ir.Query {
	columns := ir.Tuple{ledgerBatch, ledgerContent}
	for _, name := range Counts {
		columns = append(columns, ir.Col(name, bigint))
	}
	return lookUp(b.Ledger, ledgerID.Eq(ir.Str(id)), columns...)
}

// Applied gives the number of batches of events, the sum of their events, and the time of the last.
func (b Books) Applied() ir.Query {
	return totals(ir.Where(b.Ledger.Rows(), oneOf(ledgerKind, string(Events), string(Adopting))),
		ir.Count(), ir.Call(ir.OpSum, bigint, ir.Col("events", bigint)), ir.Max(ledgerTime))
}

// DescribeBatch gives a batch's token, and the one sink that it is for if there is one.
func (b Books) DescribeBatch(number int64) ir.Query {
	return lookUp(b.Ledger, ledgerBatch.Eq(ir.Int(number)), ledgerToken, ledgerAudience)
}

// Position gives how far a source has been read.
func (b Books) Position(source string) ir.Query {
	return lookUp(b.Positions, positionSource.Eq(ir.Str(source)), positionText)
}

// StorePosition records how far a source has been read.
func (b Books) StorePosition(source, position string) []ir.Statement {
	return []ir.Statement{
		remove(b.Positions, positionSource.Eq(ir.Str(source))),
		insert(b.Positions, nil, set(positionSource, ir.Str(source)), set(positionText, ir.Str(position))),
	}
}

// ListSinks gives each sink's name, its aggregate, the batch that it has
// passed, the batch on its way with its partitions and those done, its last failure,
// its destination, and the last batch that had changes for it.
func (b Books) ListSinks() ir.Query {
	return ir.Query{Rows: ir.Sort{Order: ir.Tuple{sinkName}.Ascending(),
		Input: lookUp(b.Progress, ir.True, sinkName, sinkSubject, sinkDone, sinkPinned, sinkPartitions, sinkDelivered, sinkFailure, sinkTo, sinkSent).Rows}}
}

func isSink(name string) ir.Expr { return sinkName.Eq(ir.Str(name)) }

// AddSink enters a sink that has passed the given batch.
func (b Books) AddSink(s flow.Sink, destination string, passed int64) ir.Insert {
	return insert(b.Progress, nil, set(sinkName, ir.Str(s.Name)), set(sinkSubject, textOrNull(s.Of)), set(sinkTo, ir.Str(destination)), set(sinkDone, ir.Int(passed)))
}

// RedirectSink gives a sink another destination, which is offered every partition of the batch on its way.
func (b Books) RedirectSink(name, destination string) ir.Update {
	return change(b.Progress, isSink(name), set(sinkTo, ir.Str(destination)), set(sinkDelivered, ir.Str("")))
}

// RemoveSink forgets a sink's place.
func (b Books) RemoveSink(name string) ir.Delete { return remove(b.Progress, isSink(name)) }

// PinBatch fixes the partitions of the batch that a sink is about to receive, unless they are fixed already.
func (b Books) PinBatch(sink string, batch int64, partitions int) ir.Update {
	unpinned := ir.Test(ir.OpLt, sinkPinned.Else(ir.Int(0)), ir.Int(batch))
	return change(b.Progress, ir.And(isSink(sink), unpinned),
		set(sinkPinned, ir.Int(batch)), set(sinkPartitions, ir.Int(int64(partitions))), set(sinkDelivered, ir.Str("")))
}

// PartitionDone adds a partition to those of the pinned batch that are delivered.
func (b Books) PartitionDone(sink string, batch int64, partition int) ir.Update {
	return change(b.Progress, ir.And(isSink(sink), sinkPinned.Eq(ir.Int(batch))),
		set(sinkDelivered, ir.Concat(sinkDelivered.In(ir.Written), ir.Str(" "), ir.Int(int64(partition)).AsText())))
}

// SinkPassed moves a sink past a batch. Sent says whether that had changes for it.
func (b Books) SinkPassed(sink string, batch int64, sent bool) ir.Update {
	passed := set(sinkDone, ir.Int(batch))
	if sent {
		passed = append(passed, set(sinkSent, ir.Int(batch))...)
	}
	return change(b.Progress, ir.And(isSink(sink), ir.Test(ir.OpLt, sinkDone, ir.Int(batch))), passed, set(sinkFailure, ir.Null(text)))
}

// SinkFailed records why a sink is behind.
func (b Books) SinkFailed(sink, reason string) ir.Update {
	return change(b.Progress, isSink(sink), set(sinkFailure, ir.Str(reason)))
}

// ListBadRows gives the quarantined rows.
func (b Books) ListBadRows() ir.Query {
	return ir.Query{Rows: ir.Sort{Order: ir.Tuple{ledgerBatch, badArrival}.Ascending(),
		Input: lookUp(b.BadRows, ir.True, ledgerBatch, badPlace, badReason, badRecord).Rows}}
}

// FoldStates gives each group of a Go fold with its state and its number of rows, or only the named group.
func (b Books) FoldStates(fold string, only ...string) ir.Query {
	where := isSink(fold)
	for _, group := range only {
		where = ir.And(where, foldGroupDigest.Eq(digestOf(ir.Str(group))))
	}
	return lookUp(b.Folds, where, foldGroup, foldState, foldRows)
}

// StoreFoldState replaces a group's state, or removes a group without rows.
func (b Books) StoreFoldState(fold, group, state string, rows int64) []ir.Statement {
	key := digestOf(ir.Str(group))
	statements := []ir.Statement{remove(b.Folds, ir.And(isSink(fold), foldGroupDigest.Eq(key)))}
	if rows == 0 {
		return statements
	}
	return append(statements, insert(b.Folds, nil, set(sinkName, ir.Str(fold)), set(foldGroupDigest, key), set(foldGroup, ir.Str(group)), set(foldState, ir.Str(state)), set(foldRows, ir.Int(rows))))
}

// ClearFold removes every state of a Go fold.
func (b Books) ClearFold(fold string) ir.Delete { return remove(b.Folds, isSink(fold)) }

// SnapshotContent gives the digest of the snapshot with the version in VarVersion.
func (l *Flow) SnapshotContent() ir.Query {
	return lookUp(l.Versions, l.stored.version.Eq(l.VarVersion()), ledgerContent)
}

// CountCurrent gives the numbers of all target rows and of current ones.
func (l *Flow) CountCurrent() ir.Query {
	return totals(l.History.Rows(), ir.Count(), ir.CountIf(l.isCurrent()))
}
