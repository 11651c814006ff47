package session

import (
	"context"
	"strconv"

	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Purge takes what has been erased from a flow's tables out of the engine's files. Work tables are lost.
func (s *Session) Purge(ctx context.Context, l *schema.Layout) error {
	tables, err := s.OwnTables(ctx, schema.Tables(l.Contents()))
	if err != nil {
		return err
	}
	return s.Conn.Purge(ctx, tables...)
}

// UnfinishedErasure is the batch of a forget that has left copies of its rows, as when it was killed, or 0.
func (s *Session) UnfinishedErasure(ctx context.Context) (int64, error) {
	if !s.State.HasBatches() || !s.State.Meaning.Forgets {
		return 0, nil
	}
	batch, err := s.Position(ctx, schema.UnfinishedErasure)
	if batch == "" {
		return 0, err
	}
	return strconv.ParseInt(batch, 10, 64)
}
