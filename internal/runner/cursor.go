package runner

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/schema"
	"github.com/scd2c/scd2c/internal/session"
	"github.com/scd2c/scd2c/internal/store"
)

// restartCursor has a table read from its start if the spec now names another table, database or cursor.
func restartCursor(ctx context.Context, s *session.Session, l *schema.Layout) error {
	if l.Seen == nil {
		return nil
	}
	table, err := s.SourceName()
	if err != nil {
		return err
	}
	column, _ := l.Flow.Column(l.Flow.Source.Cursor)
	cursor := fmt.Sprintf("%s by %s %s", table, column.Name, column.Type)
	stored, err := s.Store().Position(ctx, store.Cursor)
	if err != nil || stored == cursor {
		return err
	}
	if stored != "" {
		s.Notef("the cursor was on %s and is now on %s, so the table is read from its start", stored, cursor)
		if err := s.Conn.Exec(ctx, ir.Drop{Table: l.Seen}, ir.Create{Table: l.Seen}); err != nil {
			return err
		}
	}
	return s.Store().SetPosition(ctx, store.Cursor, cursor)
}

// cursorProgress is what a run knows of its reads by cursor.
type cursorProgress struct{}
