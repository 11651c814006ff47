// Package mirror is the sink that keeps a copy of a table in another database.
//
// A pid's changes are applied in one transaction with a row for the pid in a
// table of receipts, so a replay finds its receipt and does nothing.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/value"
)

type mirror struct {
	spec   flow.Sink
	tables lower.Mirror
	batch  *sink.Batch // the one being delivered
	// shaping keeps partitions from creating or altering the table at once.
	shaping sync.Mutex
}

// Destination returns the sink that spec describes.
func Destination(spec flow.Sink) sink.Destination {
	m := &mirror{spec: spec, tables: lower.NewMirror(spec.Table)}
	return sink.Destination{Name: spec.Name, Partitions: spec.Partitions, Prepare: m.prepare,
		NewWriter: func(int) (sink.Writer, error) { return &writer{mirror: m}, nil }}
}

func (m *mirror) open() (*engine.DB, error) {
	address := m.spec.DB
	if m.spec.DBEnv != "" {
		if address = os.Getenv(m.spec.DBEnv); address == "" {
			return nil, fmt.Errorf("the variable %s is not set\nhint: set it to the mirror's DuckDB file or URL", m.spec.DBEnv)
		}
	}
	return engine.Open(address, engine.Options{Wait: 2 * time.Second})
}

// prepare makes sure that the table is a mirror, and empties it for a batch that holds every row.
func (m *mirror) prepare(ctx context.Context, batch *sink.Batch) error {
	m.batch = batch
	db, err := m.open()
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // no connection is left open
	return db.With(ctx, func(c *engine.Conn) error {
		table := m.tables.Table(nil)
		catalog, err := c.Catalog(ctx, table, m.tables.Receipts)
		if err != nil {
			return err
		}
		if catalog.Has(table) && !slices.Contains(catalog.Columns(table), table.Key[0]) {
			return fmt.Errorf("%s already has a table %s that is no mirror\nhint: give the sink another table", db.Name(), table)
		}
		if batch.Whole && !catalog.Has(m.tables.Receipts) {
			err = c.Exec(ctx, m.tables.CreateReceipts()...)
		} else {
			err = m.checkReceipts(ctx, c, catalog, batch)
		}
		if err != nil {
			return fmt.Errorf("the mirror %s in %s: %w", table, db.Name(), err)
		}
		if !batch.Whole {
			return m.checkPrevious(ctx, c, db, batch.Previous)
		}
		counts, err := c.Row(ctx, m.tables.CountReceipts(batch.Name()))
		if err != nil || engine.Integer(counts[0]) > 0 && counts[0] == counts[1] {
			return err // this very batch has begun to arrive
		}
		return c.Exec(ctx, ir.Drop{Table: table}, ir.Delete{From: m.tables.Receipts})
	})
}

var errNotWhole = errors.New("it lacks the sink's earlier changes, so it would hold only some rows\n" +
	"hint: give the sink a new name in the spec, and it begins again with the present rows")

// checkReceipts refuses another flow's mirror, and one that was dropped or swapped for an empty one.
func (m *mirror) checkReceipts(ctx context.Context, c *engine.Conn, catalog engine.Catalog, batch *sink.Batch) error {
	if !catalog.Has(m.tables.Receipts) {
		return errNotWhole
	}
	counts, err := c.Row(ctx, m.tables.CountReceipts(batch.Origin()))
	switch {
	case err != nil:
		return err
	case counts[0] != counts[1]:
		return fmt.Errorf("it is the copy of another table\nhint: give the sink another table, or drop %s to take this one over", m.tables.Receipts)
	case !batch.Whole && engine.Integer(counts[0]) > 0 && !catalog.Has(m.tables.Table(nil)):
		return errNotWhole
	}
	return nil
}

// checkPrevious refuses a mirror that has missed a batch: one restored from a backup, or taken over by another flow.
func (m *mirror) checkPrevious(ctx context.Context, c *engine.Conn, db *engine.DB, previous *sink.Batch) error {
	if previous == nil {
		return nil
	}
	counts, err := c.Row(ctx, m.tables.CountReceipts(previous.Name()))
	if err != nil {
		return err
	}
	if engine.Integer(counts[1]) == 0 {
		return fmt.Errorf("the mirror %s in %s: %w", m.spec.Table, db.Name(), errNotWhole)
	}
	return c.Exec(ctx, m.tables.Expire(previous.Number))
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
		if !slices.ContainsFunc(catalog.Columns(table), func(name string) bool { return strings.EqualFold(name, column.Name) }) {
			if err := c.Exec(ctx, ir.Alter{Table: table, Do: ir.AddColumn, Column: column}); err != nil {
				return err
			}
		}
	}
	return nil
}

type writer struct {
	*mirror
	pid     string
	db      *engine.DB
	conn    *engine.Conn
	columns []value.Column
	stage   *engine.Stage
}

func (w *writer) Open(ctx context.Context, pid string) (err error) {
	if w.db, err = w.open(); err != nil {
		return err
	}
	var known int64
	if w.conn, err = w.db.Connect(ctx); err == nil {
		known, err = w.conn.Number(ctx, w.tables.FindReceipt(pid))
	}
	if err == nil && known > 0 {
		err = sink.ErrDelivered
	}
	if w.pid = pid; err != nil {
		w.release()
	}
	return err
}

func (w *writer) Process(_ context.Context, _ int64, change sink.Change) (err error) {
	if w.stage == nil {
		w.columns = change.Shape.Columns
		if w.stage, err = w.conn.NewStage(w.tables.Incoming(w.columns)); err != nil {
			return err
		}
	}
	row := make([]value.Value, len(w.columns), len(w.columns)+2)
	copy(row, change.New)
	return w.stage.Add(append(row, value.Of(change.RowID), value.Of(fmt.Sprint(change.New != nil))))
}

func (w *writer) Close(ctx context.Context, failure error) error {
	defer w.release()
	if failure != nil || w.stage == nil {
		return nil
	}
	if err := w.shape(ctx, w.conn, w.tables.Table(w.columns)); err != nil {
		return err
	}
	if err := w.conn.Exec(ctx, ir.Create{Table: w.tables.Incoming(w.columns)}); err != nil {
		return err
	}
	if err := w.conn.Load(ctx, w.stage); err != nil {
		return err
	}
	return w.conn.Transaction(ctx, func() error { return w.conn.Exec(ctx, w.tables.Apply(w.pid, w.batch.Number, w.columns)...) })
}

func (w *writer) release() {
	if w.stage != nil {
		w.stage.Close()
	}
	if w.conn != nil {
		_ = w.conn.Close() // whatever was to be committed has been
	}
	_ = w.db.Close()
	w.stage, w.conn, w.db = nil, nil, nil
}
