package delivery

import (
	"context"

	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Lag is what a sink has yet to receive.
type Lag struct {
	store.SinkOffset
	Batches, Rows int64
}

// Lags measures each sink that is registered.
func Lags(ctx context.Context, s *session.Session, l *schema.Layout) ([]Lag, error) {
	offsets, err := Offsets(ctx, s)
	if err != nil {
		return nil, err
	}
	lags := make([]Lag, len(offsets))
	for i, offset := range offsets {
		lags[i].SinkOffset = offset
		lags[i].Batches, lags[i].Rows, err = s.Store().Lag(ctx, l.Output(offset.Aggregate).Log, offset)
		if err != nil {
			return nil, err
		}
	}
	return lags, nil
}
