// Package changelog is a flow's stored change log and its sinks' places in it, as package sink reads them.
//
// The log holds the rows that left and entered a table. Reading pairs those of
// one identity into a change, and leaves out a pair that differs in no shown column.
package changelog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/value"
)

// Place is how far a sink has come.
type Place struct {
	Sink, Aggregate string
	Destination     string
	Passed          int64
	LastSent        int64 // the last batch that had changes for it, or 0
	Failure         string

	pinned     int64
	partitions int
	delivered  []int
}

// Places reads the place of every sink.
func Places(ctx context.Context, c *engine.Conn, books lower.Books) (places []Place, err error) {
	err = c.Query(ctx, books.ListSinks(), func(row []value.Value) error {
		p := Place{Sink: row[0].Text, Aggregate: row[1].Text, Passed: engine.Integer(row[2]), Failure: row[6].Text,
			Destination: row[7].Text, LastSent: engine.Integer(row[8]),
			pinned: engine.Integer(row[3]), partitions: int(engine.Integer(row[4]))}
		for field := range strings.FieldsSeq(row[5].Text) {
			p.delivered = append(p.delivered, int(engine.Integer(value.Of(field))))
		}
		places = append(places, p)
		return nil
	})
	return places, err
}

// Log implements sink.Log.
type Log struct {
	db   *engine.DB
	flow *lower.Flow
	// DuckDB fails the second of two transactions that write one row.
	writing sync.Mutex
	trimmed bool
}

// ErrFlowChanged says that the flow's writer has changed its meaning since the Log was made.
var ErrFlowChanged = errors.New("the flow changed during the delivery")

// New returns the log of a flow.
func New(db *engine.DB, flow *lower.Flow) *Log { return &Log{db: db, flow: flow} }

func (l *Log) place(ctx context.Context, c *engine.Conn, name string) (Place, error) {
	places, err := Places(ctx, c, l.flow.Books)
	if err != nil {
		return Place{}, err
	}
	if i := slices.IndexFunc(places, func(p Place) bool { return p.Sink == name }); i >= 0 {
		return places[i], nil
	}
	return Place{}, fmt.Errorf("the flow %s has no sink %s any more", l.flow.Target, name)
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
			place, err := l.place(ctx, c, name)
			if err != nil {
				return err
			}
			number, err := c.Number(ctx, l.flow.Subject(place.Aggregate).NextLogged(place.Passed))
			if err != nil {
				return err
			} else if number == 0 {
				return l.trimOnce(ctx, c)
			}
			entry, err := c.Row(ctx, l.flow.DescribeBatch(number))
			switch {
			case err != nil:
				return err
			case entry == nil:
				return fmt.Errorf("batch %d is in the change log but not in the ledger", number)
			case entry[1].Valid && entry[1].Text != name:
				err = l.pass(ctx, c, name, number, false)
			case place.pinned != number:
				err = c.Exec(ctx, l.flow.PinBatch(name, number, partitions))
			default:
				if batch, err = l.describe(ctx, c, place, entry[0].Text); err != nil {
					return err
				}
				return l.checkMeaning(ctx, c, name)
			}
			if err != nil {
				return err
			}
		}
	})
	return batch, err
}

// A pid has this many digits of its batch's token.
const tokenDigits = 8

// describe gives the batch that is pinned in a place.
func (l *Log) describe(ctx context.Context, c *engine.Conn, place Place, token string) (*sink.Batch, error) {
	table := l.flow.Subject(place.Aggregate).Table.String()
	batch := &sink.Batch{Flow: table, Number: place.pinned, Token: token[:tokenDigits], Partitions: place.partitions, Done: place.delivered}
	// The batch of present rows that a sink got when it was added is not in the log if there were none.
	if batch.Whole = place.LastSent == 0; batch.Whole {
		return batch, nil
	}
	entry, err := c.Row(ctx, l.flow.DescribeBatch(place.LastSent))
	if entry != nil {
		batch.Previous = &sink.Batch{Flow: table, Number: place.LastSent, Token: entry[0].Text[:tokenDigits]}
	}
	return batch, err
}

// checkMeaning keeps a program, which delivers beside the flow's writer, from sending a batch without a column that it has.
func (l *Log) checkMeaning(ctx context.Context, c *engine.Conn, name string) error {
	if !slices.ContainsFunc(l.flow.Sinks, func(s flow.Sink) bool { return s.Program && s.Name == name }) {
		return nil
	}
	record, err := c.Row(ctx, l.flow.ReadRecord())
	if err == nil && (record == nil || record[0].Text != l.flow.JSON()) {
		return ErrFlowChanged
	}
	return err
}

// trimOnce makes up for a process that ended between a sink's passing a batch and the trim.
func (l *Log) trimOnce(ctx context.Context, c *engine.Conn) error {
	if l.trimmed {
		return nil
	}
	err := Trim(ctx, c, l.flow)
	l.trimmed = err == nil
	return err
}

// PartitionDone implements sink.Log.
func (l *Log) PartitionDone(ctx context.Context, name string, batch *sink.Batch, partition int) error {
	return l.write(ctx, func(c *engine.Conn) error { return c.Exec(ctx, l.flow.PartitionDone(name, batch.Number, partition)) })
}

// BatchDone implements sink.Log.
func (l *Log) BatchDone(ctx context.Context, name string, batch *sink.Batch) error {
	return l.write(ctx, func(c *engine.Conn) error { return l.pass(ctx, c, name, batch.Number, batch.HasChanges) })
}

func (l *Log) pass(ctx context.Context, c *engine.Conn, name string, batch int64, sent bool) error {
	l.trimmed = false
	if err := c.Exec(ctx, l.flow.SinkPassed(name, batch, sent)); err != nil {
		return err
	}
	return l.trimOnce(ctx, c)
}

// Failed implements sink.Log.
func (l *Log) Failed(ctx context.Context, name, reason string) error {
	return l.write(ctx, func(c *engine.Conn) error {
		return c.Exec(ctx, l.flow.SinkFailed(name, strings.ToValidUTF8(reason, "?")))
	})
}

// trimming is shared by all of a process's Logs, as a DuckDB file is.
var trimming sync.Mutex

// Trim removes from each log the batches that all its sinks have passed.
func Trim(ctx context.Context, c *engine.Conn, flow *lower.Flow) error {
	if c.Embedded() {
		trimming.Lock()
		defer trimming.Unlock()
	}
	places, err := Places(ctx, c, flow.Books)
	if err != nil {
		return err
	}
	passed := map[string]int64{}
	for _, p := range places {
		subject := strings.ToLower(p.Aggregate)
		least, seen := passed[subject]
		if !seen {
			least = math.MaxInt64
		}
		passed[subject] = min(least, p.Passed)
	}
	var trims []ir.Statement
	for subject, through := range passed {
		if flow.Follows(subject) {
			trims = append(trims, flow.Subject(subject).Trim(through))
		}
	}
	return c.Exec(ctx, trims...)
}
