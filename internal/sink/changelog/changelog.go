// Package changelog is a flow's stored change log and its sinks' offsets in it, as package sink reads them.
//
// The log holds the rows that left and entered a table. Reading pairs those of
// one identity into a change, and leaves out a pair that differs in no shown column.
package changelog

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Log implements sink.Log.
type Log struct {
	db     *engine.DB
	layout *schema.Layout
	// DuckDB fails the second of two transactions that write one row.
	writing sync.Mutex
	trimmed bool
}

// ErrFlowChanged says that the flow's writer has changed its meaning since the Log was made.
var ErrFlowChanged = errors.New("the flow changed during the delivery")

// New returns the log of a flow.
func New(db *engine.DB, layout *schema.Layout) *Log { return &Log{db: db, layout: layout} }

func (l *Log) store(c *engine.Conn) store.Store { return store.New(c, l.layout.Meta) }

func (l *Log) offset(ctx context.Context, c *engine.Conn, name string) (store.SinkOffset, error) {
	offsets, err := l.store(c).SinkOffsets(ctx)
	if err != nil {
		return store.SinkOffset{}, err
	}
	if i := slices.IndexFunc(offsets, func(o store.SinkOffset) bool { return o.Sink == name }); i >= 0 {
		return offsets[i], nil
	}
	return store.SinkOffset{}, diag.Schema.Errorf("the flow %s has no sink %s any more", l.layout.Flow.Target, name)
}

func (l *Log) write(ctx context.Context, f func(*engine.Conn) error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.db.With(ctx, f)
}

// Next implements sink.Log.
func (l *Log) Next(ctx context.Context, name string, partitions int) (batch *sink.Batch, err error) {
	err = l.write(ctx, func(c *engine.Conn) error {
		for {
			offset, err := l.offset(ctx, c, name)
			if err != nil {
				return err
			}
			number, err := l.store(c).NextLogged(ctx, l.layout.Output(offset.Aggregate).Log, offset.DoneThrough)
			if err != nil {
				return err
			} else if number == 0 {
				return l.trimOnce(ctx, c)
			}
			entry, err := l.store(c).Batch(ctx, number)
			switch {
			case err != nil:
				return err
			case entry == nil && !c.Capabilities().Transactions: // it is unfinished: the ledger's row comes last
				return nil
			case entry == nil:
				return diag.Schema.Errorf("batch %d is in the change log but not in the ledger", number)
			case entry.OnlyFor != "" && entry.OnlyFor != name:
				if err := l.pass(ctx, c, name, number, false); err != nil {
					return err
				}
				continue
			case offset.Pinned != number:
				if err := l.store(c).PinBatch(ctx, name, number, partitions); err != nil {
					return err
				}
				offset, err = l.offset(ctx, c, name) // another process may have pinned it first
				if err != nil {
					return err
				} else if offset.Pinned != number {
					continue
				}
			}
			batch, err = l.describe(ctx, c, offset, entry.Token)
			if err != nil {
				return err
			}
			batch.Erases = entry.Kind == schema.Forget
			return l.checkMeaning(ctx, c, name)
		}
	})
	return batch, err
}

// A pid has this many digits of its batch's token.
const tokenDigits = 8

// describe gives the batch that is pinned in an offset.
func (l *Log) describe(ctx context.Context, c *engine.Conn, o store.SinkOffset, token string) (*sink.Batch, error) {
	table := l.layout.Output(o.Aggregate).Table.String()
	batch := &sink.Batch{Flow: table, Number: o.Pinned, Token: token[:tokenDigits],
		Partitions: int(o.Partitions), Done: o.Delivered}
	// The batch of present rows that a sink got when it was added is not in the log if there were none.
	batch.Whole = o.LastSent == 0
	if batch.Whole {
		return batch, nil
	}
	entry, err := l.store(c).Batch(ctx, o.LastSent)
	if entry != nil {
		batch.Previous = &sink.Batch{Flow: table, Number: o.LastSent, Token: entry.Token[:tokenDigits]}
	}
	return batch, err
}

// checkMeaning keeps a program, which delivers beside the flow's writer, from leaving out a new column.
func (l *Log) checkMeaning(ctx context.Context, c *engine.Conn, name string) error {
	if !slices.ContainsFunc(l.layout.Flow.Sinks, func(s flow.Sink) bool { return s.Program && s.Name == name }) {
		return nil
	}
	meaning, _, err := l.store(c).Meaning(ctx)
	if err == nil && meaning != l.layout.Flow.JSON() {
		return ErrFlowChanged
	}
	return err
}

// trimOnce makes up for a process that ended between a sink's passing a batch and the trim.
func (l *Log) trimOnce(ctx context.Context, c *engine.Conn) error {
	if l.trimmed {
		return nil
	}
	err := Trim(ctx, c, l.layout)
	l.trimmed = err == nil
	return err
}

// Token is that of the flow's batch with a number, or "" if there is none.
func (l *Log) Token(ctx context.Context, number int64) (token string, err error) {
	err = l.db.With(ctx, func(c *engine.Conn) error {
		token, err = l.store(c).Token(ctx, number)
		return err
	})
	return token, err
}

// PartitionDone implements sink.Log.
func (l *Log) PartitionDone(ctx context.Context, name string, batch *sink.Batch, partition int) error {
	return l.write(ctx, func(c *engine.Conn) error {
		return l.store(c).PartitionDone(ctx, name, batch.Number, partition)
	})
}

// BatchDone implements sink.Log.
func (l *Log) BatchDone(ctx context.Context, name string, batch *sink.Batch) error {
	return l.write(ctx, func(c *engine.Conn) error { return l.pass(ctx, c, name, batch.Number, batch.HasChanges) })
}

func (l *Log) pass(ctx context.Context, c *engine.Conn, name string, batch int64, sent bool) error {
	l.trimmed = false
	if err := l.store(c).SinkPassed(ctx, name, batch, sent); err != nil {
		return err
	}
	return l.trimOnce(ctx, c)
}

// Failed implements sink.Log.
func (l *Log) Failed(ctx context.Context, name, reason string) error {
	return l.write(ctx, func(c *engine.Conn) error { return l.store(c).SinkFailed(ctx, name, reason) })
}

// trimming is shared by all of a process's Logs, as a DuckDB file is.
var trimming sync.Mutex

// Trim removes from each log the batches that all its sinks have passed.
func Trim(ctx context.Context, c *engine.Conn, l *schema.Layout) error {
	if c.Embedded() {
		trimming.Lock()
		defer trimming.Unlock()
	}
	s := store.New(c, l.Meta)
	offsets, err := s.SinkOffsets(ctx)
	passed := map[*ir.Table]int64{}
	for _, o := range offsets {
		log := l.Output(o.Aggregate).Log
		if least, seen := passed[log]; log != nil && (!seen || o.DoneThrough < least) {
			passed[log] = o.DoneThrough
		}
	}
	for log, through := range passed {
		err = errors.Join(err, s.Trim(ctx, log, through))
	}
	return err
}
