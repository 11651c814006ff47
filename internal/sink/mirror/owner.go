package mirror

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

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
