package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// BadRows is the query for the quarantined rows.
func BadRows(meta schema.MetaTables) ir.Query {
	shown := ir.Tuple{schema.LedgerBatch, schema.QuarantinePlace, schema.QuarantineReason, schema.QuarantineRecord}
	rows := ir.SelectFrom(meta.Quarantine.Rows(), shown.Outputs())
	return ir.Query{Rows: ir.Sort{Input: rows, Order: quarantineOrder.Ascending()}}
}

var quarantineOrder = ir.Tuple{schema.LedgerBatch, schema.QuarantineArrival}

// BadRow is a row of the quarantine.
type BadRow struct {
	Batch, Arrival        int64
	Place, Reason, Record string
}

// Quarantined returns the rows that some batches set aside in a table of bad rows, in order.
func (s Store) Quarantined(ctx context.Context, table *ir.Table, batches program.Span) ([]BadRow, error) {
	var r BadRow
	return list(ctx, s, ir.Where(table.Rows(), batches.Holds(schema.LedgerBatch)), quarantineOrder, &r,
		engine.Int(schema.LedgerBatch, &r.Batch), engine.Int(schema.QuarantineArrival, &r.Arrival),
		engine.Text(schema.QuarantinePlace, &r.Place), engine.Text(schema.QuarantineReason, &r.Reason),
		engine.Text(schema.QuarantineRecord, &r.Record))
}

// QuarantineSize is how many rows a batch has in the quarantine.
type QuarantineSize struct{ Batch, Rows int64 }

// QuarantineSizes lists the batches that have any, in order.
func (s Store) QuarantineSizes(ctx context.Context, table *ir.Table) ([]QuarantineSize, error) {
	if has, err := s.Has(ctx, table); !has {
		return nil, err
	}
	batch, count := ir.Tuple{schema.LedgerBatch}, ir.Col("bad_rows", ir.BigInt)
	outputs := append(batch.Outputs(), ir.Set(count, ir.Count())...)
	groups := ir.With("sizes", ir.Aggregate{Input: table.Rows(), Groups: batch, Outputs: outputs})
	var size QuarantineSize
	return list(ctx, s, groups, batch, &size, engine.Int(batch[0], &size.Batch), engine.Int(count, &size.Rows))
}

// BadRowContexts names, among the positions, what it takes to read a batch's quarantined records again.
func BadRowContexts(batch int64) string { return fmt.Sprint(schema.ContextPrefix, batch) }

// ContextsWith returns, by batch, the stored contexts whose text has a word.
func (s Store) ContextsWith(ctx context.Context, word string) (map[int64]string, error) {
	contexts := map[int64]string{}
	if has, err := s.Has(ctx, s.meta.Positions); !has {
		return nil, err
	}
	rows := ir.Where(s.meta.Positions.Rows(), schema.IsContext, like(schema.PositionText, "%"+word+"%"))
	var name, text string
	return contexts, s.conn.Each(ctx, rows, nil, func() error {
		batch, err := strconv.ParseInt(strings.TrimPrefix(name, schema.ContextPrefix), 10, 64)
		contexts[batch] = text
		return err
	}, engine.Text(schema.PositionSource, &name), engine.Text(schema.PositionText, &text))
}
