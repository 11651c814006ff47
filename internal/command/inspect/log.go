package inspect

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Logged is a batch in the ledger. Its JSON is what log --json prints.
type Logged struct {
	Batch  int64       `json:"batch"`
	Time   string      `json:"time"`
	Kind   schema.Kind `json:"kind"`
	Source string      `json:"source"`
	ID     string      `json:"batch_id"`

	store.Counts

	Undone   bool  `json:"undone"`
	UndoneBy int64 `json:"undone_by,omitempty"`
}

// Log passes each batch to each, in order.
func Log(ctx context.Context, config session.Config, each func(Logged) error) error {
	return reading(ctx, config, func(s *session.Session, _ *schema.Layout) error {
		undos, err := s.Store().Undos(ctx)
		if err != nil {
			return err
		}
		return s.Store().EachEntry(ctx, ir.True, func(e store.Entry) error {
			if e.Kind == schema.Undo {
				e.Source = "batch " + e.Source
			}
			by := undos.Of(e.Batch)
			return each(Logged{Batch: e.Batch, Time: e.Time, Kind: e.Kind, Source: e.Source, ID: e.ID,
				Counts: e.Counts, Undone: by > 0, UndoneBy: by})
		})
	})
}
