// Package mirror is the sink that keeps a copy of a table in another database.
//
// A pid's changes are applied in one transaction with a row for the pid in a
// table of receipts, so a replay finds its receipt and does nothing.
package mirror

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

type mirror struct {
	opener engine.Opener
	spec   flow.Sink
	tables schema.Mirror
	tokens Tokens
	batch  *sink.Batch // the one being delivered
	// shaping keeps partitions from creating or altering the table at once.
	shaping sync.Mutex
	// committing does the same for their commits, on an engine where only one of those that overlap succeeds.
	committing sync.Mutex
}

func newMirror(open engine.Opener, spec flow.Sink, tokens Tokens) *mirror {
	return &mirror{opener: open, spec: spec, tables: schema.NewMirror(spec.Table), tokens: tokens}
}

// Destination returns the sink that spec describes.
func Destination(open engine.Opener, spec flow.Sink, tokens Tokens) sink.Destination {
	m := newMirror(open, spec, tokens)
	return sink.Destination{Name: spec.Name, Partitions: spec.Partitions, Prepare: m.prepare,
		NewWriter: func(int) (sink.Writer, error) { return &writer{mirror: m}, nil }}
}

func (m *mirror) open(create bool) (*engine.DB, error) {
	address := m.spec.DB
	if m.spec.DBEnv != "" {
		address = os.Getenv(m.spec.DBEnv)
		if address == "" {
			return nil, diag.Connection.Errorf("the variable %s is not set", m.spec.DBEnv).
				WithHint("set it to the mirror's DuckDB file or URL")
		}
	}
	return m.opener(address, engine.Options{Wait: 2 * time.Second, InMemoryIfMissing: !create,
		Home: []*ir.Table{m.tables.Receipts}})
}

// with runs f on a connection of its own. Name is the database's, for messages.
func (m *mirror) with(ctx context.Context, create bool, f func(c *engine.Conn, name string) error) error {
	db, err := m.open(create)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // no connection is left open
	return db.With(ctx, func(c *engine.Conn) error { return f(c, db.Name()) })
}

// prepare makes sure that the table is a mirror, and empties it for a batch that holds every row.
func (m *mirror) prepare(ctx context.Context, batch *sink.Batch) error {
	m.batch = batch
	return m.with(ctx, true, func(c *engine.Conn, db string) error {
		table := m.tables.Table(nil)
		if err := c.CatchUp(ctx, table); err != nil {
			return err
		}
		catalog, err := c.Catalog(ctx, table, m.tables.Receipts)
		if err != nil {
			return err
		}
		if catalog.Has(table) && !slices.Contains(catalog.Columns(table), table.Key[0]) {
			return diag.Schema.Errorf("%s already has a table %s that is no mirror", db, table).
				WithHint("give the sink another table")
		}
		if batch.Whole && !catalog.Has(m.tables.Receipts) {
			err = m.createReceipts(ctx, c)
		} else {
			err = m.checkReceipts(ctx, c, catalog, batch)
		}
		if err == nil && batch.Previous != nil {
			err = m.checkPrevious(ctx, c, batch.Previous)
		}
		if err != nil {
			return fmt.Errorf("the mirror %s in %s: %w", table, db, err)
		} else if !batch.Whole {
			return nil
		}
		all, own, err := m.countReceipts(ctx, c, batch.Name())
		if err != nil || own > 0 || all == 0 && !catalog.Has(table) {
			return err // this very batch has begun to arrive, or nothing has
		}
		return c.Exec(ctx, ir.Drop{Table: table}, ir.Delete{From: m.tables.Receipts})
	})
}

// Only the batch on its way is ever replayed; older receipts guard against a writer that lost its lock.
const receiptsKept = 10000

func (m *mirror) createReceipts(ctx context.Context, c *engine.Conn) error {
	if name := m.spec.Table.Schema; name != "" {
		if err := c.Exec(ctx, ir.CreateSchema{Name: name}); err != nil {
			return err
		}
	}
	return c.Exec(ctx, ir.Create{Table: m.tables.Receipts})
}

// countReceipts counts all receipts, and those whose pid has the given start.
func (m *mirror) countReceipts(ctx context.Context, c *engine.Conn, start string) (all, matching int64, err error) {
	matches := ir.Prefix(schema.ReceiptPID, int64(len(start))).Eq(ir.Str(start))
	err = c.Totals(ctx, m.tables.Receipts.Rows(),
		engine.Int(ir.Count(), &all), engine.Int(ir.CountIf(matches), &matching))
	return all, matching, err
}

var errNotWhole = diag.Schema.Errorf("it lacks the sink's earlier changes, so it would hold only some rows").
	WithHint("give the sink a new name in the spec, and it begins again with the present rows")

// checkReceipts refuses another flow's mirror, and one that was dropped or swapped for an empty one.
func (m *mirror) checkReceipts(ctx context.Context, c *engine.Conn, catalog engine.Catalog, batch *sink.Batch) error {
	if !catalog.Has(m.tables.Receipts) {
		return errNotWhole
	}
	all, own, err := m.countReceipts(ctx, c, batch.TablePrefix())
	switch {
	case err != nil:
		return err
	case all != own:
		return diag.Schema.Errorf("it is the copy of another table").
			WithHint("give the sink another table, or drop %s to take this one over", m.tables.Receipts)
	case !batch.Whole && all > 0 && !catalog.Has(m.tables.Table(nil)):
		return errNotWhole
	case all == 0:
		return nil
	}
	if isOwn, err := m.isOwn(ctx, c); err != nil || isOwn {
		return err
	}
	return diag.Schema.Errorf("its last batch is not one of this flow's: it is the copy of a flow in another "+
		"database, or of an earlier state of this one").
		WithHint("give the sink another table or db; or, to overwrite it, drop %s there and give the sink a new name",
			m.tables.Receipts)
}

// checkPrevious refuses a mirror that has missed a batch: one restored from a backup, or taken over by another flow.
func (m *mirror) checkPrevious(ctx context.Context, c *engine.Conn, previous *sink.Batch) error {
	if _, found, err := m.countReceipts(ctx, c, previous.Name()); err != nil {
		return err
	} else if found == 0 {
		return errNotWhole
	}
	if table := m.tables.Table(nil); previous.Number%engine.CompactEvery == 0 {
		_ = c.Compact(ctx, table, table, m.tables.Receipts) // it can wait, and the batch should not
	}
	return c.Exec(ctx, ir.DeleteWhere(m.tables.Receipts, schema.LedgerBatch.Lt(ir.Int(previous.Number-receiptsKept))))
}

// shape creates the table, or adds the columns that it lacks.
func (m *mirror) shape(ctx context.Context, c *engine.Conn, table *ir.Table) error {
	m.shaping.Lock()
	defer m.shaping.Unlock()
	catalog, err := c.Catalog(ctx, table)
	if err != nil {
		return err
	}
	if !catalog.Has(table) {
		return c.Exec(ctx, ir.Create{Table: table})
	}
	for _, column := range table.Columns {
		if !value.HasName(catalog.Columns(table), column.Name) {
			if err := c.Exec(ctx, ir.Alter{Table: table, Do: ir.AddColumn, Column: column}); err != nil {
				return err
			}
		}
	}
	return nil
}

// A mirror belongs to the flow that made its last batch. Names cannot tell: the same spec may run on
// several databases. But each batch has a random token, which is in its pids and in its flow's ledger.

// Tokens gives the token of the flow's batch with a number, or "" if there is none.
type Tokens func(ctx context.Context, batch int64) (string, error)

func (m *mirror) isOwn(ctx context.Context, c *engine.Conn) (bool, error) {
	var last int64
	var pid string // of one table, so they sort by batch
	err := c.Totals(ctx, m.tables.Receipts.Rows(),
		engine.Int(ir.Max(schema.LedgerBatch), &last), engine.Text(ir.Max(schema.ReceiptPID), &pid))
	if err != nil {
		return false, err
	}
	token, err := m.tokens(ctx, last)
	return sink.HasToken(pid, token), err
}

// withReceipts calls f if the mirror has a table of receipts.
func (m *mirror) withReceipts(ctx context.Context, f func(*engine.Conn) error) error {
	return m.with(ctx, false, func(c *engine.Conn, _ string) error {
		catalog, err := c.Catalog(ctx, m.tables.Receipts)
		if !catalog.Has(m.tables.Receipts) {
			return err
		}
		return f(c)
	})
}

// IsOwn reports whether the sink's mirror belongs to the flow.
func IsOwn(ctx context.Context, open engine.Opener, spec flow.Sink, tokens Tokens) (own bool, err error) {
	m := newMirror(open, spec, tokens)
	err = m.withReceipts(ctx, func(c *engine.Conn) error {
		own, err = m.isOwn(ctx, c)
		return err
	})
	return own, err
}

// Release lets any flow take the sink's mirror over. Its rows stay until then.
func Release(ctx context.Context, open engine.Opener, spec flow.Sink) error {
	m := newMirror(open, spec, nil)
	return m.withReceipts(ctx, func(c *engine.Conn) error { return c.Exec(ctx, ir.Delete{From: m.tables.Receipts}) })
}
