package mirror

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// writer applies one pid.
type writer struct {
	*mirror
	pid     string
	db      *engine.DB
	conn    *engine.Conn
	columns []value.Column
	spool   *engine.Spool
}

func (w *writer) Open(ctx context.Context, pid string) (err error) {
	w.db, err = w.open(true)
	if err != nil {
		return err
	}
	var known bool
	w.pid = pid
	w.conn, err = w.db.Connect(ctx)
	if err == nil {
		known, err = w.hasReceipt(ctx)
	}
	if err == nil && known {
		err = sink.ErrDelivered
	}
	if err != nil {
		w.release()
	}
	return err
}

func (w *writer) hasReceipt(ctx context.Context) (bool, error) {
	found, err := w.conn.Count(ctx, ir.Where(w.tables.Receipts.Rows(), schema.ReceiptPID.Eq(ir.Str(w.pid))))
	return found > 0, err
}

func (w *writer) Process(_ context.Context, _ int64, change sink.Change) (err error) {
	if w.spool == nil {
		w.columns = change.Shape.Columns
		w.spool, err = w.conn.NewSpool(w.tables.Incoming(w.columns))
		if err != nil {
			return err
		}
	}
	row := make([]value.Value, len(w.columns), len(w.columns)+2)
	copy(row, change.New)
	return w.spool.Add(append(row, value.Of(change.RowID), value.Of(fmt.Sprint(change.New != nil))))
}

func (w *writer) Close(ctx context.Context, failure error) error {
	defer w.release()
	if failure != nil || w.spool == nil {
		return nil
	}
	if !w.conn.Capabilities().Transactions {
		w.committing.Lock()
		defer w.committing.Unlock()
		if err := w.conn.CatchUp(ctx, w.tables.Table(nil)); err != nil {
			return err
		}
		if known, err := w.hasReceipt(ctx); err != nil || known { // no key would stop a second attempt
			return err
		}
	}
	table, incoming := w.tables.Table(w.columns), w.tables.Incoming(w.columns)
	if err := w.shape(ctx, w.conn, table); err != nil {
		return err
	}
	if err := w.conn.Exec(ctx, ir.Create{Table: incoming}); err != nil {
		return err
	}
	if err := w.conn.Load(ctx, w.spool); err != nil {
		return err
	}
	receipt := ir.InsertInto(w.tables.Receipts, nil,
		ir.Set(schema.ReceiptPID, ir.Str(w.pid)), ir.Set(schema.LedgerBatch, ir.Int(w.batch.Number)))
	changes := ir.Replace{
		Old: ir.Delete{From: table, Using: incoming, Where: ir.Tuple{schema.MirrorRow}.Match(ir.Written, ir.Given)},
		New: ir.InsertInto(table, ir.Where(incoming.Rows(), schema.Entering), table.All().Outputs()),

		Overwritten: schema.Entering.In(ir.Given),
	}
	return w.conn.Transaction(ctx, func() error { return w.conn.Exec(ctx, receipt, changes) })
}

func (w *writer) release() {
	if w.spool != nil {
		w.spool.Close()
	}
	if w.conn != nil {
		_ = w.conn.Close() // whatever was to be committed has been
	}
	_ = w.db.Close()
	w.spool, w.conn, w.db = nil, nil, nil
}
