// Package store reads and writes scd2c's own bookkeeping, and reads the tables that users see.
//
// A connection and a flow's tables go in, and typed records come out. The
// statements here have no part in what a batch means; those are the compiler's.
package store

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Store is one flow's bookkeeping, on one connection.
type Store struct {
	conn *engine.Conn
	meta schema.MetaTables
}

// New returns the store in the given tables.
func New(conn *engine.Conn, meta schema.MetaTables) Store { return Store{conn, meta} }

// Has reports whether a table exists.
func (s Store) Has(ctx context.Context, t *ir.Table) (bool, error) {
	catalog, err := s.conn.Catalog(ctx, t)
	return catalog.Has(t), err
}

// Format is the number of the stored format, or 0 if no meaning is stored. Every format has this column.
func (s Store) Format(ctx context.Context) (format int64, err error) {
	err = s.conn.Totals(ctx, s.meta.Flow.Rows(), engine.Int(ir.Max(schema.FlowFormat), &format))
	return format, err
}

// Meaning is the JSON of the stored meaning, and that of the migration under way if there is one.
func (s Store) Meaning(ctx context.Context) (meaning, migration string, err error) {
	_, err = s.conn.Find(ctx, s.meta.Flow.Rows(), engine.Text(schema.FlowMeaning, &meaning), engine.Text(schema.FlowMigration, &migration))
	return meaning, migration, err
}

// Position is what is stored of a source under a name, or "".
func (s Store) Position(ctx context.Context, name string) (position string, err error) {
	_, err = s.conn.Find(ctx, ir.Where(s.meta.Positions.Rows(), schema.PositionSource.Eq(ir.Str(name))), engine.Text(schema.PositionText, &position))
	return position, err
}

// SetPosition replaces what is stored of a source under a name.
func (s Store) SetPosition(ctx context.Context, name, position string) error {
	return s.conn.Exec(ctx,
		ir.DeleteWhere(s.meta.Positions, schema.PositionSource.Eq(ir.Str(name))),
		ir.InsertInto(s.meta.Positions, nil, ir.Set(schema.PositionSource, ir.Str(name)), ir.Set(schema.PositionText, ir.Str(position))))
}

// LatestSnapshotAfter is the version of the latest snapshot, or "" unless that is after the given one.
func (s Store) LatestSnapshotAfter(ctx context.Context, l *schema.Layout, version ir.Expr) (latest string, err error) {
	isSnapshot := ir.Test(ir.OpDiffers, schema.LedgerContent, ir.Lit(program.Adopted, ir.Digest))
	later := ir.Where(l.Snapshots.Rows(), ir.Test(ir.OpGt, l.Stored.Version, version), isSnapshot)
	err = s.conn.Totals(ctx, later, engine.Text(ir.Max(l.Stored.Version), &latest))
	return latest, err
}

// SnapshotContent is the digest of the snapshot that was applied at a version.
func (s Store) SnapshotContent(ctx context.Context, l *schema.Layout, version ir.Expr) (content string, found bool, err error) {
	found, err = s.conn.Find(ctx, ir.Where(l.Snapshots.Rows(), l.Stored.Version.Eq(version)), engine.Text(schema.LedgerContent, &content))
	return content, found, err
}
