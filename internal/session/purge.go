package session

import (
	"context"

	"github.com/scd2c/scd2c/internal/schema"
)

// Purge takes what has been erased from a flow's tables out of the engine's files. Work tables are lost.
func (s *Session) Purge(ctx context.Context, l *schema.Layout) error {
	tables, err := s.OwnTables(ctx, schema.Tables(l.Contents()))
	if err != nil {
		return err
	}
	return s.Conn.Purge(ctx, tables...)
}
