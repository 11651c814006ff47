package store

import (
	"context"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// SinkOffset is how far a sink has come in the change log.
type SinkOffset struct {
	Sink, Aggregate string
	Destination     string
	DoneThrough     int64
	LastSent        int64 // the last batch that had changes for it, or 0
	Failure         string

	// The batch on its way, the number of its partitions, and those that have arrived.
	Pinned, Partitions int64
	Delivered          []int
}

// SinkOffsets lists the sinks by name. The table must exist.
func (s Store) SinkOffsets(ctx context.Context) (all []SinkOffset, err error) {
	var o SinkOffset
	var delivered string
	err = s.conn.Each(ctx, s.meta.Sinks.Rows(), ir.Tuple{schema.SinkName}, func() error {
		o.Delivered = nil
		for field := range strings.FieldsSeq(delivered) {
			partition, _ := strconv.Atoi(field) // PartitionDone wrote it
			o.Delivered = append(o.Delivered, partition)
		}
		all = append(all, o)
		return nil
	},
		engine.Text(schema.SinkName, &o.Sink), engine.Text(schema.SinkAggregate, &o.Aggregate),
		engine.Text(schema.SinkDestination, &o.Destination), engine.Int(schema.SinkDoneThrough, &o.DoneThrough),
		engine.Int(schema.SinkLastSent, &o.LastSent), engine.Text(schema.SinkFailure, &o.Failure),
		engine.Int(schema.SinkPinned, &o.Pinned), engine.Int(schema.SinkPartitions, &o.Partitions),
		engine.Text(schema.SinkPartitionsDone, &delivered))
	return all, err
}

var noPartitionDone = ir.Set(schema.SinkPartitionsDone, ir.Str(""))

func isSink(name string) ir.Expr { return schema.SinkName.Eq(ir.Str(name)) }

func (s Store) updateSink(ctx context.Context, name string, also ir.Expr, sets ...[]ir.Output) error {
	return s.conn.Exec(ctx, ir.UpdateWhere(s.meta.Sinks, ir.And(isSink(name), also), sets...))
}

// AddSink enters a sink that needs no batch up to the given one.
func (s Store) AddSink(ctx context.Context, sink flow.Sink, destination string, doneThrough int64) error {
	return s.conn.Exec(ctx, ir.InsertInto(s.meta.Sinks, nil,
		ir.Set(schema.SinkName, ir.Str(sink.Name)), ir.Set(schema.SinkAggregate, ir.StrOrNull(sink.Of)),
		ir.Set(schema.SinkDestination, ir.Str(destination)), ir.Set(schema.SinkDoneThrough, ir.Int(doneThrough))))
}

// RedirectSink gives a sink another destination, which is offered every partition of the batch on its way.
func (s Store) RedirectSink(ctx context.Context, name, destination string) error {
	return s.updateSink(ctx, name, ir.True, ir.Set(schema.SinkDestination, ir.Str(destination)), noPartitionDone)
}

// PinBatch fixes the partitions of the batch that a sink is about to receive, unless they are fixed already.
func (s Store) PinBatch(ctx context.Context, name string, batch int64, partitions int) error {
	return s.updateSink(ctx, name, schema.SinkPinned.Else(ir.Int(0)).Lt(ir.Int(batch)), noPartitionDone,
		ir.Set(schema.SinkPinned, ir.Int(batch)), ir.Set(schema.SinkPartitions, ir.Int(int64(partitions))))
}

// PartitionDone adds a partition to those of the pinned batch that are delivered.
func (s Store) PartitionDone(ctx context.Context, name string, batch int64, partition int) error {
	more := ir.Concat(schema.SinkPartitionsDone.In(ir.Written), ir.Str(" "+strconv.Itoa(partition)))
	return s.updateSink(ctx, name, schema.SinkPinned.Eq(ir.Int(batch)), ir.Set(schema.SinkPartitionsDone, more))
}

// SinkPassed moves a sink past a batch. Sent says whether that had changes for it.
func (s Store) SinkPassed(ctx context.Context, name string, batch int64, sent bool) error {
	passed := ir.Set(schema.SinkDoneThrough, ir.Int(batch))
	if sent {
		passed = append(passed, ir.Set(schema.SinkLastSent, ir.Int(batch))...)
	}
	return s.updateSink(ctx, name, schema.SinkDoneThrough.Lt(ir.Int(batch)), passed,
		ir.Set(schema.SinkFailure, ir.Null(ir.Text)))
}

// SinkFailed records why a sink is behind.
func (s Store) SinkFailed(ctx context.Context, name, reason string) error {
	return s.updateSink(ctx, name, ir.True, ir.Set(schema.SinkFailure, ir.Str(strings.ToValidUTF8(reason, "?"))))
}

// NextLogged is the first batch in a change log after the given one, or 0.
func (s Store) NextLogged(ctx context.Context, log *ir.Table, after int64) (int64, error) {
	return s.total(ctx, ir.Where(log.Rows(), schema.Batch.Gt(ir.Int(after))), ir.Min(schema.Batch))
}

// Lag counts the batches and the rows of a change log that a sink has still to receive. A nil log has none.
func (s Store) Lag(ctx context.Context, log *ir.Table, o SinkOffset) (batches, rows int64, err error) {
	if log == nil {
		return 0, 0, nil
	}
	batch, sink := schema.Batch.In("c"), ir.Str(o.Sink)
	logged := ir.InnerJoin(log.As("c"), s.meta.Ledger.As("l"), schema.LedgerBatch.In("l").Eq(batch))
	waiting := ir.Where(logged, batch.Gt(ir.Int(o.DoneThrough)), schema.LedgerOnlyFor.In("l").Else(sink).Eq(sink))
	err = s.conn.Totals(ctx, waiting,
		engine.Int(ir.Call(ir.OpCountDistinct, ir.BigInt, batch), &batches), engine.Int(ir.Count(), &rows))
	return batches, rows, err
}

// Trim removes a change log up to a batch.
func (s Store) Trim(ctx context.Context, log *ir.Table, through int64) error {
	return s.conn.Exec(ctx, ir.DeleteWhere(log, schema.Batch.Le(ir.Int(through))))
}

// FoldState is one group of a fold that a Go program keeps.
type FoldState struct {
	Group, State string
	Rows         int64
}

func (f *FoldState) bindings() []engine.Binding {
	return []engine.Binding{engine.Text(schema.FoldGroup, &f.Group), engine.Text(schema.FoldState, &f.State),
		engine.Int(schema.FoldRows, &f.Rows)}
}

func isGroup(fold, group string) ir.Expr {
	return ir.And(isSink(fold), schema.FoldGroupDigest.Eq(schema.DigestOf(ir.Str(group))))
}

// EachFoldState passes every group of a fold to each.
func (s Store) EachFoldState(ctx context.Context, fold string, each func(FoldState) error) error {
	var f FoldState
	rows := ir.Where(s.meta.Folds.Rows(), isSink(fold))
	return s.conn.Each(ctx, rows, nil, func() error { return each(f) }, f.bindings()...)
}

// FoldState returns a group's state, or the zero one.
func (s Store) FoldState(ctx context.Context, fold, group string) (f FoldState, err error) {
	_, err = s.conn.Find(ctx, ir.Where(s.meta.Folds.Rows(), isGroup(fold, group)), f.bindings()...)
	return f, err
}

// SetFoldState replaces a group's state, or removes a group without rows.
func (s Store) SetFoldState(ctx context.Context, fold string, f FoldState) error {
	if err := s.conn.Exec(ctx, ir.DeleteWhere(s.meta.Folds, isGroup(fold, f.Group))); err != nil || f.Rows == 0 {
		return err
	}
	return s.conn.Exec(ctx, ir.InsertInto(s.meta.Folds, nil, ir.Set(schema.SinkName, ir.Str(fold)),
		ir.Set(schema.FoldGroupDigest, schema.DigestOf(ir.Str(f.Group))), ir.Set(schema.FoldGroup, ir.Str(f.Group)),
		ir.Set(schema.FoldState, ir.Str(f.State)), ir.Set(schema.FoldRows, ir.Int(f.Rows))))
}

// ClearFold removes every state of a fold.
func (s Store) ClearFold(ctx context.Context, fold string) error {
	return s.conn.Exec(ctx, ir.DeleteWhere(s.meta.Folds, isSink(fold)))
}
