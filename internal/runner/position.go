package runner

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
)

// The names under which the positions table holds what is known of the source.
const (
	kafkaPosition = "kafka"
	feedTableNote = "feed table"
	cursorNote    = "cursor"
)

func (s *session) recall(ctx context.Context, name string) (string, error) {
	row, err := s.conn.Row(ctx, s.books.Position(name))
	if row == nil {
		return "", err
	}
	return row[0].Text, err
}

// recallSource reads what earlier runs stored about the source.
func (u *run) recallSource(ctx context.Context, f *lower.Flow) (err error) {
	if f.Source.Kafka != nil {
		if u.position, err = u.recall(ctx, kafkaPosition); err != nil {
			return err
		}
	}
	if f.Envelope {
		if u.feedTable, err = u.recall(ctx, feedTableNote); err != nil {
			return err
		}
	}
	if f.Seen == nil || u.DryRun {
		return nil
	}
	column, _ := f.Column(f.Source.Cursor)
	cursor := fmt.Sprintf("%s by %s %s", f.Source.Table, column.Name, column.Type)
	stored, err := u.recall(ctx, cursorNote)
	if err != nil || stored == cursor {
		return err
	}
	if stored != "" {
		u.notef("the cursor was on %s and is now on %s, so the table is read from its start", stored, cursor)
		if err := u.conn.Exec(ctx, ir.Drop{Table: f.Seen}, ir.Create{Table: f.Seen}); err != nil {
			return err
		}
	}
	return u.conn.Exec(ctx, u.books.StorePosition(cursorNote, cursor)...)
}

// storePosition moves the source's position in the batch's transaction, unless another writer has moved it.
func (a *application) storePosition(ctx context.Context) error {
	u, b := a.run, a.batch
	if u.DryRun || u.onTrial {
		return nil
	}
	if a.staged != nil && a.staged.feedTable != u.feedTable {
		if err := u.conn.Exec(ctx, u.books.StorePosition(feedTableNote, a.staged.feedTable)...); err != nil {
			return err
		}
	}
	if b.position == "" {
		return nil
	}
	if stored, err := u.recall(ctx, kafkaPosition); err != nil {
		return err
	} else if stored != u.position {
		return fmt.Errorf("another process has read on in %s while this one had lost its connection\nhint: run only one", b.name)
	}
	return u.conn.Exec(ctx, u.books.StorePosition(kafkaPosition, b.position)...)
}

// passOver moves the source's position past a batch that was skipped, as one can be after --from-start.
func (a *application) passOver(ctx context.Context) error {
	if a.summary.Outcome != Skipped || a.batch.position == "" || a.DryRun {
		return nil
	}
	err := a.conn.Transaction(ctx, func() error { return a.conn.Exec(ctx, a.books.StorePosition(kafkaPosition, a.batch.position)...) })
	if err == nil {
		a.run.position = a.batch.position
	}
	return err
}
