package undo

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Slack is how much longer than keep_undo records may stay. A trim reads all of them, so it is not done for each batch.
func Slack(keep time.Duration) time.Duration { return keep / 30 }

// Trim drops the records that are older than keep_undo, or all if that is 0. Limits are those that are stored.
func Trim(ctx context.Context, s *session.Session, l *schema.Layout, limits map[schema.Limit]int64) error {
	books, keep := s.Store(), l.Flow.KeepUndo
	if l.Undo == nil {
		tables, err := s.OwnTables(ctx, l.UndoTables())
		if err != nil || len(tables) == 0 {
			return err
		}
		return s.Execute(ctx, compiler.For(l).Trim(s.State.LastBatch, s.State.LastBatch, false))
	}
	after := max(limits[schema.Began], limits[schema.Expired])
	if due, err := books.IsOlder(ctx, after+1, keep+Slack(keep)); err != nil || !due {
		return err
	}
	expired, err := books.LastOlder(ctx, after, keep)
	if err != nil {
		return err
	}
	undos, err := books.Undos(ctx)
	if err != nil {
		return err
	}
	// An event that lost to one which was undone later may have lost to a newer one since, and is needed as long as
	// that is.
	needed := expired
	for i := len(undos) - 1; i >= 0 && undos[i].Batch > needed; i-- {
		needed = min(needed, undos[i].Of.First()-1)
	}
	released, err := books.Has(ctx, l.Meta.Released)
	if err != nil {
		return err
	}
	return s.Execute(ctx, compiler.For(l).Trim(expired, needed, released))
}
