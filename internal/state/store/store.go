// Package store reads and writes scd2c's own bookkeeping, and reads the tables that users see.
//
// A connection and a flow's tables go in, and typed records come out. The
// statements here have no part in what a batch means; those are the compiler's.
//
//	store.go       the meaning, the positions and the snapshots
//	ledger.go      the batches; identity.go says which of them are the same
//	undo.go        which were undone, and how far back that can go
//	sinks.go       how far each sink has come, and the states of those that are Go folds
//	readers.go     the joined flows that read this one
//	quarantine.go  the bad rows
//	failure.go     why the last run failed
//	runs.go        what the runs that have an id did
//	events.go      what stored events show of their log
//	output.go      queries for the target, the aggregates and their change logs
package store

import (
	"context"
	"time"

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

// list returns a copy of row for each of the rows, which the bindings fill it from.
func list[T any](
	ctx context.Context, s Store, rows ir.Relation, order ir.Tuple, row *T, bindings ...engine.Binding,
) (all []T, err error) {
	err = s.conn.Each(ctx, rows, order, func() error { all = append(all, *row); return nil }, bindings...)
	return all, err
}

// total is an aggregate of some rows, or 0 if that is NULL.
func (s Store) total(ctx context.Context, rows ir.Relation, aggregate ir.Expr) (n int64, err error) {
	err = s.conn.Totals(ctx, rows, engine.Int(aggregate, &n))
	return n, err
}

// ledger is its rows for which the conditions hold.
func (s Store) ledger(where ...ir.Expr) ir.Relation { return ir.Where(s.meta.Ledger.Rows(), where...) }

func like(text ir.Expr, pattern string) ir.Expr { return ir.Test(ir.OpLike, text, ir.Str(pattern)) }

// Has reports whether a table exists.
func (s Store) Has(ctx context.Context, t *ir.Table) (bool, error) {
	catalog, err := s.conn.Recall(ctx, t)
	return catalog.Has(t), err
}

// Format is the number of the stored format, or 0 if no meaning is stored. Every format has this column.
func (s Store) Format(ctx context.Context) (int64, error) {
	return s.total(ctx, s.meta.Flow.Rows(), ir.Max(schema.FlowFormat))
}

// Meaning is the JSON of the stored meaning, and that of the migration under way if there is one.
func (s Store) Meaning(ctx context.Context) (meaning, migration string, err error) {
	_, err = s.conn.Find(ctx, s.meta.Flow.Rows(),
		engine.Text(schema.FlowMeaning, &meaning), engine.Text(schema.FlowMigration, &migration))
	return meaning, migration, err
}

// The positions table has one row of text for each name. Besides those below, the names are:
//
//	a source.Kind's PositionName  how far that source has been read, such as "kafka"
//	"cursor census"               the plan's census of the rows below the cursor, which must not change
//	"objects STAMP"               see Objects
//	"file DIGEST"                 see Identity.Member
//	"bad rows BATCH"              see BadRowContexts
//	"run DIGEST"                  see Run
//	"unfinished erasure"          see schema.UnfinishedErasure
const (
	FeedTable = "feed table" // the one table that a change-capture feed has shown
	FeedLog   = "feed log"   // what package logorder has seen of its log
	Cursor    = "cursor"     // the table and the column by which it is read
	Removal   = "removal"    // set until the flows downstream have followed the dropping of an input
	Spellings = "spellings"  // the flow's format.Spellings
)

// Position is what is stored under a name, or "".
func (s Store) Position(ctx context.Context, name string) (position string, err error) {
	row := ir.Where(s.meta.Positions.Rows(), schema.PositionSource.Eq(ir.Str(name)))
	_, err = s.conn.Find(ctx, row, engine.Text(schema.PositionText, &position))
	return position, err
}

// SetPosition replaces what is stored under a name.
func (s Store) SetPosition(ctx context.Context, name, position string) error {
	return s.conn.Exec(ctx, ir.DeleteWhere(s.meta.Positions, schema.PositionSource.Eq(ir.Str(name))),
		ir.InsertInto(s.meta.Positions, nil,
			ir.Set(schema.PositionSource, ir.Str(name)), ir.Set(schema.PositionText, ir.Str(position))))
}

// PastCursor is the source table's rows whose cursor is above all that were read, leaving out future times.
// It needs no table of the flow's.
func (s Store) PastCursor(ctx context.Context, l *schema.Layout) (ir.Relation, error) {
	source, seen := l.Flow.Source, l.SeenCursor()
	column := ir.Col(source.Mappings.Of(source.Cursor).From[0], seen.Type)
	var highest string
	begun, err := s.Has(ctx, l.Seen)
	if begun {
		err = s.conn.Totals(ctx, ir.Where(l.Seen.Rows(), program.IsPast(seen)),
			engine.Text(ir.Max(seen), &highest), engine.Bool(ir.Max(seen).NotNull(), &begun))
	}
	past := program.IsPast(column)
	if begun {
		past = ir.And(past, column.Gt(ir.Lit(highest, seen.Type)))
	}
	return ir.Where(schema.Foreign(source.Table, column).Rows(), past), err
}

// LatestSnapshotAfter is the version of the latest snapshot, or "" unless that is after the given one.
func (s Store) LatestSnapshotAfter(ctx context.Context, l *schema.Layout, version ir.Expr) (latest string, err error) {
	isSnapshot := ir.Test(ir.OpDiffers, schema.LedgerContent, ir.Lit(program.Adopted, ir.Digest))
	later := ir.Where(l.Snapshots.Rows(), l.Stored.Version.Gt(version), isSnapshot)
	err = s.conn.Totals(ctx, later, engine.Text(ir.Max(l.Stored.Version), &latest))
	return latest, err
}

// AdoptedAhead is the latest time of an adopted history in the day after a version, or "".
// A tool that wrote local times leaves such ones. One further ahead is a wild value of its key.
func (s Store) AdoptedAhead(ctx context.Context, l *schema.Layout, version ir.Expr) (latest string, err error) {
	dayAfter := ir.Plus(ir.Micros(version), ir.Int((24 * time.Hour).Microseconds()))
	ahead := ir.Where(l.Snapshots.Rows(), schema.LedgerContent.Eq(ir.Lit(program.Adopted, ir.Digest)),
		l.Stored.Version.Gt(version), ir.Micros(l.Stored.Version).Le(dayAfter))
	err = s.conn.Totals(ctx, ahead, engine.Text(ir.Max(l.Stored.Version), &latest))
	return latest, err
}

// SnapshotContent is the digest of the snapshot that was applied at a version.
func (s Store) SnapshotContent(ctx context.Context, l *schema.Layout, version ir.Expr) (string, bool, error) {
	row, content := ir.Where(l.Snapshots.Rows(), l.Stored.Version.Eq(version)), ""
	found, err := s.conn.Find(ctx, row, engine.Text(schema.LedgerContent, &content))
	return content, found, err
}
