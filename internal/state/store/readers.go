package store

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Reader is a joined flow that reads this one.
type Reader struct {
	Name     string // its target
	SpecPath string // the path of its spec, if a run has told it
	Through  int64  // the last batch that it is known to show
}

// Readers lists them by name.
func (s Store) Readers(ctx context.Context) ([]Reader, error) {
	var r Reader
	return list(ctx, s, s.meta.Readers.Rows(), ir.Tuple{schema.FlowName}, &r, engine.Text(schema.FlowName, &r.Name),
		engine.Text(schema.ReaderSpec, &r.SpecPath), engine.Int(schema.LedgerBatch, &r.Through))
}

func isReader(reader flow.TableName) ir.Expr { return schema.FlowName.Eq(ir.Str(reader.String())) }

// SetReaderSpec notes where a reader's spec is.
func (s Store) SetReaderSpec(ctx context.Context, reader flow.TableName, path string) error {
	moved := ir.And(isReader(reader), ir.Test(ir.OpDiffers, schema.ReaderSpec, ir.Str(path)))
	return s.conn.Exec(ctx, ir.UpdateWhere(s.meta.Readers, moved, ir.Set(schema.ReaderSpec, ir.Str(path))))
}

// RemoveReader takes one off the list.
func (s Store) RemoveReader(ctx context.Context, reader flow.TableName) error {
	return s.conn.Exec(ctx, ir.DeleteWhere(s.meta.Readers, isReader(reader)))
}

// KeepRecord is how long the keys that a batch touched wait for a reader. One that comes later takes all keys.
const KeepRecord = 7 * 24 * time.Hour

// TrimRecord drops the touched keys of the batches up to one, and of those that are older than KeepRecord.
func (s Store) TrimRecord(ctx context.Context, touched *ir.Table, through int64) error {
	first, err := s.total(ctx, touched.Rows(), ir.Min(schema.Batch))
	if err != nil || first == 0 {
		return err
	}
	expired, err := s.LastOlder(ctx, first-1, KeepRecord)
	if through = max(through, expired); err != nil || through < first {
		return err
	}
	return s.conn.Exec(ctx, ir.DeleteWhere(touched, schema.Batch.Le(ir.Int(through))))
}
